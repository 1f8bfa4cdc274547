"""Describe who disagrees with a belief, for the terminal and for spreadsheets."""

from collections.abc import Callable
from typing import Any

from beliefkit.api.results import Alternative, Belief, Member
from beliefkit.memory.core.values import format_value

ValueFormatter = Callable[[Any], str]


def list_rivals(belief: Belief) -> list[Alternative | Member]:
    """Return the alternatives, and the rejected members whose sources no alternative names."""
    named_sources = {source for alternative in belief.alternatives for source in alternative.sources}
    members = (m for m in belief.members if not m.believed and not named_sources.issuperset(m.sources))
    return [*belief.alternatives, *members]


def describe_denials(belief: Belief, formatter: ValueFormatter = format_value) -> list[str]:
    """Return one phrase for each denied value, with the sources that deny it."""
    sources_by_value: dict[str, list[str]] = {}
    for denial in belief.denials:
        sources_by_value.setdefault(formatter(denial.value), []).append(denial.source)
    return [f"{value} denied by {', '.join(sources)}" for value, sources in sources_by_value.items()]


def format_dissent(belief: Belief) -> str:
    """Return the denials and the rivals with their sources, or "" if the belief is undisputed."""
    rivals = (
        f"{format_value(rival.value)} ({rival.probability:.0%}: {', '.join(rival.sources)})"
        for rival in list_rivals(belief)
    )
    return "; ".join([*describe_denials(belief), *rivals])


def list_common_sources(belief: Belief) -> list[str]:
    """Return the sources that claim every believed member."""
    member_sources = [set(member.sources) for member in belief.members if member.believed]
    return sorted(set.intersection(*member_sources)) if member_sources else []


def describe_member_sources(belief: Belief) -> list[str]:
    """Return one phrase for each group of believed members with the same sources.

    Return no phrase if `belief.source` accounts for every member.
    """
    members = [member for member in belief.members if member.believed]
    if belief.decided_by == "person" or all(belief.source in member.sources for member in members):
        return []
    values_by_sources: dict[str, list[str]] = {}
    for member in members:
        values_by_sources.setdefault(" and ".join(member.sources), []).append(format_value(member.value))
    return [f"{' + '.join(values)} from {sources}" for sources, values in values_by_sources.items()]
