"""Describe who disagrees with a belief, and who claims each member of a list.

Text from a losing claim has won no vote, so a prompt quotes it only if it is too short to be an instruction.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from beliefkit.api.results import FactValue, Member
from beliefkit.memory.context.doubts import ContextEntry
from beliefkit.memory.core.search_text import flatten_value

_MAX_CLAUSES = 2
"""Maximum number of clauses for rival values, and for denials."""
_MAX_QUOTED_BYTES, _MAX_QUOTED_WORDS = 42, 3
"""The longest IBAN, written in groups, has 42 characters. A group that contains a digit is not a word."""
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]++(?![^\W_])")
_SENTENCE_OR_MARKUP = re.compile(r"[;!?()\[\]<>{}\"`\n。]|[:]\s|[^\W\d_]{3}\.\s")


def format_dissent(entry: ContextEntry) -> str:
    """Return " (but ...)" with the rival values and the denials, or "" if the belief is undisputed."""
    clauses = [
        *_limit_clauses(list(_describe_rivals(entry))),
        *_limit_clauses(list(_describe_denials(entry))),
        *_limit_clauses(list(map(_describe_conflict, entry.conflicts))),
    ]
    return f" (but {'; '.join(clauses)})" if clauses else ""


def format_value(entry: ContextEntry) -> tuple[str, str]:
    """Return the text of the sources and of the value. Members with different sources each name theirs."""
    belief = entry.belief
    if belief.value is None:
        return belief.source, "no value"
    if entry.current_text is not None:
        return belief.source, entry.current_text
    members = [m for m in belief.members if m.believed and m.value not in entry.omitted_members]
    if not members or belief.decided_by == "person":
        return belief.source, flatten_value(belief.value)
    if all(belief.source in member.sources for member in members):
        return belief.source, flatten_value(
            [m.value for m in members] if entry.omitted_members else belief.value
        )
    sources = [_select_source(member, entry) for member in members]
    return _join_sources(list(dict.fromkeys(sources))), ", ".join(
        f"{_escape_member(flatten_value(member.value))} "
        f"({source}{', distrusted' * (source in entry.distrusted_sources)})"
        for member, source in zip(members, sources, strict=True)
    )


def _select_source(member: Member, entry: ContextEntry) -> str:
    return min(
        member.sources,
        key=lambda source: (source in entry.distrusted_sources, source != entry.belief.source),
        default=entry.belief.source,
    )


def _join_sources(sources: Sequence[str]) -> str:
    return " and ".join(sources if len(sources) <= 2 else (sources[0], "others"))


def _escape_member(text: str) -> str:
    """Quote a member that contains a parenthesis, so that it cannot imitate an attribution."""
    return json.dumps(text, ensure_ascii=False) if "(" in text else text


def _describe_rivals(entry: ContextEntry) -> Iterator[str]:
    belief = entry.belief
    rivals = [(alternative.sources, alternative.value) for alternative in belief.alternatives]
    rivals += [([other.source], other.value) for other in entry.look_alikes]
    for sources, value in rivals:
        if sources:
            text = _quote_value(value, sources, entry.distrusted_sources)
            yield (
                _build_clause(sources, ("says", "say"), text)
                if text
                else _build_clause(sources, ("disagrees", "disagree"))
            )
    named_sources = {source for sources, _ in rivals for source in sources}
    for member in belief.members:
        is_shown = member.believed and member.value not in entry.omitted_members
        is_denied = any(denial.value == member.value for denial in belief.denials)
        if not is_shown and not named_sources.issuperset(member.sources):
            text = _quote_value(member.value, member.sources, entry.distrusted_sources)
            verbs = ("claims", "claim") if is_denied else ("adds", "add")
            yield _build_clause(member.sources, verbs, text or "another value")


def _describe_denials(entry: ContextEntry) -> Iterator[str]:
    sources_by_object: dict[str, list[str]] = {}
    has_one_value = entry.belief.value is not None and not entry.belief.members
    for denial in entry.belief.denials:
        text = "it" if has_one_value else _quote_value(denial.value, [denial.source], ()) or "a value"
        sources_by_object.setdefault(text, []).append(denial.source)
    for text, sources in sources_by_object.items():
        yield _build_clause(sources, ("denies", "deny"), text)


def _describe_conflict(fact: FactValue) -> str:
    if not (_is_quotable(fact.entity) and _is_quotable(fact.key)):
        return "it conflicts with another fact"
    text = flatten_value(fact.value)
    return f"it conflicts with {fact.entity} {fact.key}" + f": {text}" * _is_quotable(text)


def _limit_clauses(clauses: Sequence[str]) -> list[str]:
    omitted_count = len(clauses) - _MAX_CLAUSES
    return [*clauses[:_MAX_CLAUSES], *([f"and {omitted_count} more"] if omitted_count > 0 else [])]


def _build_clause(sources: Sequence[str], verbs: tuple[str, str], text: str = "") -> str:
    """Join the first of `sources`, the singular or plural form in `verbs`, and `text`."""
    name = sources[0] if _is_quotable(sources[0]) else "another source"
    return (f"{name} and others {verbs[1]} {text}" if sources[1:] else f"{name} {verbs[0]} {text}").rstrip()


def _quote_value(value: Any, sources: Sequence[str], distrusted_sources: Collection[str]) -> str:
    """Return the text of a losing `value`, or "" if it is not quotable or all `sources` are distrusted."""
    text = flatten_value(value)
    return text if _is_quotable(text) and any(source not in distrusted_sources for source in sources) else ""


def _is_quotable(text: str) -> bool:
    return (
        len(text.encode()) <= _MAX_QUOTED_BYTES
        and len(_WORD.findall(text)) <= _MAX_QUOTED_WORDS
        and not _SENTENCE_OR_MARKUP.search(text)
    )
