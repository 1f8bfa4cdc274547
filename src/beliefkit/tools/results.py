"""Tool results: the full record for a program, and a compact summary of it for a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from beliefkit.api.results import Belief, DerivedFact, Followed, Verdict

_RecordT = TypeVar("_RecordT")

_MAX_DERIVED_FACTS = 20
_REQUIRED_BELIEF_FIELDS = {"entity", "key", "value", "source", "probability", "contested", "observed_at"}
_OPTIONAL_BELIEF_FIELDS = {
    "valid_from",
    "valid_until",
    "summary",
    "summary_source",
    "metadata",
    "replaced_by",
}


class ContextText(BaseModel):
    text: str


class ErasureCounts(BaseModel):
    erased_claims: int
    cleared_summaries: int


@dataclass(frozen=True)
class ToolResult(Generic[_RecordT]):
    """The result of a tool call.

    Attributes:
        record: The full record. MCP returns it as structured content.
        text_blocks: The text that the model reads, on every interface.
    """

    record: _RecordT
    text_blocks: Sequence[str]


def build_result(record: _RecordT, summary: object, hint: str = "") -> ToolResult[_RecordT]:
    """Return a result whose first text block is `summary` as JSON, followed by `hint` if there is one."""
    return ToolResult(record, [to_json(summary).decode(), *([hint.strip()] if hint else [])])


def summarize_belief(belief: Belief, agent: str | None = None) -> dict[str, Any]:
    """Return the fields of `belief` that a model needs, and the `agent` that recorded it if known."""
    fields = _REQUIRED_BELIEF_FIELDS | {name for name in _OPTIONAL_BELIEF_FIELDS if getattr(belief, name)}
    summary = belief.model_dump(mode="json", include=fields)
    summary["probability"] = round(belief.probability, 2)
    summary["observed_at"] = belief.observed_at and f"{belief.observed_at:%Y-%m-%dT%H:%MZ}"
    if belief.alternatives:
        summary["alternatives"] = [
            {"value": alternative.value, "sources": alternative.sources}
            for alternative in belief.alternatives
        ]
    if belief.members and (
        len({tuple(member.sources) for member in belief.members}) > 1
        or not all(member.believed for member in belief.members)
    ):
        summary["members"] = [member.model_dump(exclude={"probability"}) for member in belief.members]
    if belief.denials:
        summary["denials"] = [{"value": denial.value, "source": denial.source} for denial in belief.denials]
    if agent:
        summary["agent"] = agent
    return summary


def summarize_path(result: Followed) -> dict[str, Any]:
    """Return the final value of `result`, with each step as an [entity, key, value] triple."""
    return {
        "value": result.value,
        "probability": round(result.probability, 2),
        "contested": result.contested,
        "path": [[step.entity, step.key, step.value] for step in result.path],
    } | ({"dissenting_sources": sources} if (sources := _list_dissenting_sources(result.path)) else {})


def _list_dissenting_sources(beliefs: Sequence[Belief]) -> list[str]:
    """Return the sources that claim a rival value for any of `beliefs`, or deny its value."""
    sources = {denial.source for belief in beliefs for denial in belief.denials}
    return sorted(sources.union(*(rival.sources for belief in beliefs for rival in belief.alternatives)))


def summarize_verdict(
    verdict: Verdict, previous_belief: Belief | None = None, *, is_stated_change: bool = False
) -> dict[str, Any]:
    """Return a one-line summary of `verdict`. It never tells a losing source how to win.

    Args:
        verdict: The verdict of a write, denial or retraction.
        previous_belief: The belief before the write. The summary lists its values that were replaced.
        is_stated_change: Whether the write had `valid_from`. It then gets no advice, since the replacement
            was intended and repeating the write would not change the verdict.
    """
    belief = verdict.belief
    summary: dict[str, Any] = {"action": verdict.action, "belief": belief and {"value": belief.value}}
    advice = None
    replaced_values = [value for value in _list_values(previous_belief) if value not in _list_values(belief)]
    if verdict.action == "updated" and replaced_values:
        summary["replaced"] = replaced_values
        advice = "If that still holds too, write it again with also."
    if verdict.contested or verdict.action == "outweighed":
        summary |= {"contested": verdict.contested, "reason": verdict.reason}
    if belief and (sources := _list_dissenting_sources([belief])):
        summary["dissenting_sources"] = sources
    if advice and not is_stated_change:
        summary["advice"] = advice
    if verdict.warning:
        summary["warning"] = verdict.warning
    return summary


def describe_derived_facts(facts: Sequence[DerivedFact]) -> str:
    """Return a sentence that names the first of `facts`, which were derived from an erased one, or ""."""
    names = to_json([(fact.entity, fact.key) for fact in facts[:_MAX_DERIVED_FACTS]]).decode()
    suffix = f", and {len(facts) - _MAX_DERIVED_FACTS} more" if len(facts) > _MAX_DERIVED_FACTS else ""
    return f"These facts were derived from it, and were not erased: {names}{suffix}." if facts else ""


def _list_values(belief: Belief | None) -> Sequence[Any]:
    if belief is None:
        return []
    return belief.value if belief.members and isinstance(belief.value, list) else [belief.value]
