"""The tools' implementations. A method's name and signature are the tool's name and parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from beliefkit.api.fact_store import FactStore
from beliefkit.api.results import DEFAULT_CONFIDENCE, Belief, Explanation, Followed, Hit, Period, Verdict
from beliefkit.common import limits
from beliefkit.common.errors import Forbidden, InvalidInput, NotFound, RequestIdConflict, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter, join_messages
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.validation import check_count
from beliefkit.tools import parameters as params
from beliefkit.tools.queries import StoreQueries
from beliefkit.tools.results import (
    ContextText,
    ErasureCounts,
    ToolResult,
    build_result,
    describe_derived_facts,
    summarize_belief,
    summarize_path,
    summarize_verdict,
)

_EMPTY_CONTEXT_HINT = "Nothing in memory is relevant. search_facts with an empty query lists what is stored."
_MORE_RESULTS_HINT = "These are the latest. For more, raise limit, or give an entity or prefix."
_LOW_CONFIDENCE_WARNING = "confidence=1 is almost zero on the scale of 0 to 100. It is not a fraction."


@dataclass(frozen=True)
class ToolHandlers:
    """Runs the tools for one caller. Every method blocks.

    Attributes:
        store: The caller's namespace.
        queries: Supplementary queries on `store`.
        resolve_source: Maps a call's `source` argument, or None if omitted, to the source to record. It
            raises if the caller may not write as that source.
        agent: Recorded as the agent of each claim.
        erases_only_own_claims: Whether `forget_fact` is limited to the claims that `agent` wrote.
    """

    store: FactStore
    queries: StoreQueries
    resolve_source: Callable[[str | None], str]
    agent: str | None
    erases_only_own_claims: bool = False

    def get_context(
        self, query: params.Query, about: params.ContextEntities = None, max_tokens: params.MaxTokens = 400
    ) -> ToolResult[ContextText]:
        text = self.store.context(query, about=about, max_tokens=max_tokens).text
        return ToolResult(ContextText(text=text), [text or _EMPTY_CONTEXT_HINT])

    def search_facts(
        self,
        query: params.Query = "",
        entity: params.EntityFilter = None,
        limit: params.Limit = 10,
        prefix: params.Prefix = None,
        since: params.Since = None,
    ) -> ToolResult[list[Hit]]:
        limit, start_time = check_count("limit", limit, limits.SEARCH_RESULTS), self._parse_time(since)
        if query.strip() not in ("", "*"):
            hits = self.store.search(query, entity=entity, prefix=prefix, since=start_time, limit=limit)
            return build_result(hits, self._summarize_current_beliefs(hits))
        beliefs = self.queries.list_latest_beliefs(
            entity=entity, prefix=prefix, since=start_time, limit=limit
        )
        hits = [Hit(**dict(belief), score=0, words_score=0, meaning_score=None) for belief in beliefs]
        hint = _MORE_RESULTS_HINT if len(hits) == limit else ""
        return build_result(hits, self._summarize_current_beliefs(hits), hint)

    def read_facts(
        self, entity: params.Entity, key: params.OptionalKey = None, as_of: params.AsOf = None
    ) -> ToolResult[Belief | list[Belief] | None]:
        time = self._parse_time(as_of)
        record: Belief | list[Belief] | None = (
            self.store.read_all(entity, as_of=time)
            if key is None
            else self.store.read(entity, key, as_of=time)
        )
        if not record:
            return build_result(record, record, self.queries.suggest_names(entity, key))
        beliefs = record if isinstance(record, list) else [record]
        summaries = (
            self._summarize_current_beliefs(beliefs) if time is None else list(map(summarize_belief, beliefs))
        )
        return build_result(record, summaries if key is None else summaries[0])

    def follow_facts(
        self, entity: params.Entity, keys: params.KeyPath, as_of: params.AsOf = None
    ) -> ToolResult[Followed | None]:
        result = self.store.follow(entity, *keys, as_of=self._parse_time(as_of))
        hint = "" if result else self.queries.suggest_names(entity, keys[0])
        return build_result(result, result and summarize_path(result), hint)

    def explain_fact(self, entity: params.Entity, key: params.Key) -> ToolResult[Explanation | None]:
        explanation = self.store.why(entity, key)
        hint = "" if explanation else self.queries.suggest_names(entity, key)
        # `would_change` is for a person. It would tell a losing source how to win.
        explanation = explanation and explanation.model_copy(update={"would_change": []})
        return build_result(
            explanation, explanation and explanation.model_dump(exclude={"would_change"}), hint
        )

    def fact_history(self, entity: params.Entity, key: params.Key) -> ToolResult[list[Period]]:
        periods = self.store.history(entity, key)
        return build_result(periods, periods, "" if periods else self.queries.suggest_names(entity, key))

    def write_fact(
        self,
        entity: params.Entity,
        key: params.Key,
        value: params.Value,
        source: params.Source = None,
        confidence: params.Confidence = DEFAULT_CONFIDENCE,
        observed_at: params.ObservedAt = None,
        valid_from: params.ValidFrom = None,
        summary: params.Summary = None,
        metadata: params.Metadata = None,
        request_id: params.RequestId = None,
        also: params.Also = False,
        deny: params.Deny = False,
        valid_until: params.ValidUntil = None,
        depends_on: params.DependsOn = None,
    ) -> ToolResult[Verdict]:
        now = self.queries.get_current_time()
        common_arguments: dict[str, Any] = {
            "source": self.resolve_source(source),
            "confidence": confidence,
            "observed_at": _parse_time_argument(observed_at, now),
            "summary": summary,
            "metadata": metadata,
            "agent": self.agent,
            "request_id": request_id,
        }
        write_only_arguments: dict[str, Any] = {
            "valid_from": _parse_time_argument(valid_from, now),
            "valid_until": _parse_time_argument(valid_until, now),
            "also": also,
            "depends_on": depends_on,
        }
        if deny:
            _reject_for_denial(write_only_arguments)
            previous_belief, verdict = None, self.store.deny(entity, key, value, **common_arguments)
        else:
            previous_belief = self.store.read(entity, key)
            verdict = self.store.write(entity, key, value, **common_arguments, **write_only_arguments)
        if verdict.refused:
            raise RequestIdConflict(verdict.warning)
        if confidence == 1:
            warning = f"{verdict.warning or ''} {_LOW_CONFIDENCE_WARNING}".lstrip()
            verdict = verdict.model_copy(update={"warning": warning})
        return build_result(
            verdict, summarize_verdict(verdict, previous_belief, is_stated_change=valid_from is not None)
        )

    def write_note(
        self,
        text: params.NoteText,
        about: params.NoteEntity = None,
        source: params.Source = None,
        pin: params.NotePin = None,
    ) -> ToolResult[Verdict]:
        verdict = self.store.note(
            text, about=about, pin=pin, source=self.resolve_source(source), agent=self.agent
        )
        summary = verdict.model_dump(include={"action", "entity", "key", "warning"}, exclude_none=True)
        if verdict.contested or verdict.action in ("updated", "outweighed"):
            summary |= {"contested": verdict.contested, "reason": verdict.reason}
        return build_result(verdict, summary)

    def retract_fact(
        self,
        entity: params.Entity,
        key: params.Key,
        source: params.Source = None,
        value: params.RetractedValue = None,
    ) -> ToolResult[Verdict]:
        verdict = self.store.retract(entity, key, source=self.resolve_source(source), value=value)
        return build_result(verdict, summarize_verdict(verdict))

    def forget_fact(
        self, entity: params.Entity, key: params.Key, source: params.Source = None
    ) -> ToolResult[ErasureCounts]:
        source = self.resolve_source(source)
        agent = self.agent if self.erases_only_own_claims else None
        erasure = self.store.forget(entity, key, source=source, agent=agent)
        if agent and self.store.forget(entity, key, source=source, dry_run=True).claims:
            raise Forbidden(
                f"Source {quote_value(source)} has claims on this fact that you did not write, and they "
                "remain. The user can erase them with: beliefkit forget."
            ).set_outcome(f"Erased {format_count(erasure.claims, 'claim')} that you wrote.")
        if not erasure.claims:
            raise NotFound(
                f"Source {quote_value(source)} has no claim on key {quote_value(key)} of entity "
                f"{quote_value(entity)}." + self.queries.suggest_names(entity, key)
            )
        counts = ErasureCounts(erased_claims=erasure.claims, cleared_summaries=erasure.cleared)
        hint = "Other sources' claims on it remain." if self.store.why(entity, key) else ""
        return build_result(counts, counts, f"{hint} {describe_derived_facts(erasure.derived)}")

    def _parse_time(self, text: str | None) -> datetime | None:
        return _parse_time_argument(text, self.queries.get_current_time())

    def _summarize_current_beliefs(self, beliefs: Sequence[Belief]) -> list[dict[str, Any]]:
        return list(map(summarize_belief, beliefs, self.queries.load_agents(beliefs)))


def _parse_time_argument(text: str | None, now: datetime) -> datetime | None:
    """Parse `text` as a time. A model may not know the date, so "now" is accepted and errors state it."""
    if text is None:
        return None
    if text.strip().lower() in ("now", "today"):
        return now
    try:
        return parse_time(text)
    except InvalidInput as error:
        raise InvalidInput(f"{error} Today is {now:%Y-%m-%d}.") from error


def _reject_for_denial(arguments: dict[str, Any]) -> None:
    """Raise `InvalidInput` if any of `arguments` is set, since `FactStore.deny` does not accept them."""
    if conflicts := [Parameter(name) for name, value in arguments.items() if value]:
        raise InvalidInput(
            Message(
                Parameter("deny", True),
                " cannot be combined with ",
                join_messages(" or ", conflicts),
                ": a denial applies immediately, and holds until it is replaced. Omit one of them.",
            )
        )
