"""Keep beliefs that rest on a distrusted source, or that imitate an owner's fact, out of a prompt."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from beliefkit.api.results import Belief, FactValue
from beliefkit.memory.context.query_cues import extract_key_stems, extract_stems
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.names import fold_name
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.search_text import flatten_value
from beliefkit.memory.dependencies.reports import list_conflicting_facts
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.repository.names import find_all_similar_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession
from beliefkit.memory.repository.sources import load_reliability
from beliefkit.memory.repository.verdicts import load_latest_verdict

_MIN_TRUSTED_RELIABILITY = 0.5
"""A source with a lower reliability is wrong more often than it is right."""
_MAX_SPELLINGS = 30
"""Maximum number of spellings of an entity, and of a key, that are searched for an owner's belief."""
_AUTHORITATIVE_DECIDERS = ("owner", "person")


class ContextEntry(NamedTuple):
    """A belief, with the doubts that its stored fields do not show."""

    belief: Belief
    distrusted_sources: frozenset[str] = frozenset()
    """The distrusted sources among those that `belief` names."""
    is_distrusted: bool = False
    """Whether only distrusted sources claim the believed value."""
    look_alikes: Sequence[Belief] = ()
    """For an owner's belief, the conflicting beliefs under other spellings of its entity and key."""
    omitted_members: Sequence[object] = ()
    """The believed members that only distrusted sources claim, and that the query does not ask for."""
    current_text: str | None = None
    """For a note that is replaced in part, its text without the replaced statements."""
    conflicts: Sequence[FactValue] = ()
    """The other beliefs with which this one violates a constraint."""
    rival_keys: Sequence[str] = ()
    """For a note, the keys of the notes that dispute its relevant statements."""


class DoubtFilter:
    """Converts the beliefs that were selected for `query` to the entries that a prompt may contain."""

    def __init__(self, namespace: NamespaceSession, query: str) -> None:
        self._namespace, self._query_stems = namespace, set(extract_stems(query))
        self._entries: dict[FactName, ContextEntry | None] = {}
        self._reliabilities: dict[tuple[str, str], float] = {}
        self._spellings: dict[tuple[int, str], list[str]] = {}

    def filter_groups(self, groups: Iterable[Sequence[Belief]]) -> Iterator[list[ContextEntry]]:
        """Yield the entries of each group. A path that passes through an omitted belief is omitted whole."""
        for group in groups:
            for belief in group:
                if (belief.entity, belief.key) not in self._entries:
                    self._entries[belief.entity, belief.key] = self._build_entry(belief)
            entries = [self._entries[belief.entity, belief.key] for belief in group]
            if None not in entries:
                yield list(filter(None, entries))

    def _build_entry(self, belief: Belief) -> ContextEntry | None:
        belief, look_alikes = self._resolve_look_alikes(belief)
        sources = {belief.source, *(other.source for other in look_alikes)}
        sources.update(*(claimed.sources for claimed in belief.alternatives))
        sources.update(*(member.sources for member in belief.members))
        distrusted = frozenset(source for source in sources if self.is_distrusted(source, belief.key))
        entry = ContextEntry(
            belief,
            distrusted,
            look_alikes=look_alikes,
            conflicts=list_conflicting_facts(self._namespace, belief),
        )
        if not distrusted or belief.decided_by in _AUTHORITATIVE_DECIDERS:
            return entry
        members = [member for member in belief.members if member.believed]
        distrusted_members = [member.value for member in members if distrusted.issuperset(member.sources)]
        is_distrusted = (
            len(distrusted_members) == len(members) if members else self._has_no_trusted_source(belief)
        )
        if self._is_requested(belief):
            return entry._replace(is_distrusted=is_distrusted)
        return None if is_distrusted else entry._replace(omitted_members=distrusted_members)

    def is_distrusted(self, source: str, key: str) -> bool:
        return self.get_reliability(source, key) < _MIN_TRUSTED_RELIABILITY

    def get_reliability(self, source: str, key: str) -> float:
        if (source, key) not in self._reliabilities:
            self._reliabilities[source, key] = load_reliability(self._namespace, source, key)
        return self._reliabilities[source, key]

    def _has_no_trusted_source(self, belief: Belief) -> bool:
        if not self.is_distrusted(belief.source, belief.key):
            return False
        fact_id = self._namespace.find_fact_id(belief.entity, belief.key)
        verdict = load_latest_verdict(self._namespace, fact_id or 0)
        votes = verdict.weights[0].votes if verdict and verdict.weights else []
        return all(self.is_distrusted(vote.source, belief.key) for vote in votes)

    def _is_requested(self, belief: Belief) -> bool:
        """Return whether the query names the source or the whole key, or is mostly about the belief."""
        stems = self._query_stems.difference(extract_stems(belief.entity))
        key_stems = set() if is_note(belief.key) else set(extract_key_stems(belief.key))
        if any(name and name <= stems for name in (key_stems, set(extract_stems(belief.source)))):
            return True
        matched_stems = stems & key_stems.union(extract_stems(flatten_value(belief.value)))
        return 2 * len(matched_stems) > len(stems)

    def _resolve_look_alikes(self, belief: Belief) -> tuple[Belief, list[Belief]]:
        """Return the owner's belief under any spelling, else `belief`, and the beliefs that contradict it."""
        if not self._namespace.has_owners or is_note(belief.key) or belief.decided_by == "person":
            return belief, []
        names = list(
            product(self._list_spellings(ENTITY, belief.entity), self._list_spellings(KEY, belief.key))
        )
        if len(names) < 2:
            return belief, []
        fact_ids = list(self._namespace.map_fact_ids(names).values())
        siblings = [Belief.model_validate_json(text) for _, text in load_beliefs(self._namespace, fact_ids)]
        owned = next((other for other in (belief, *siblings) if other.decided_by == "owner"), None)
        if owned is None:
            return belief, []
        return owned, [
            other
            for other in siblings
            if other.decided_by not in _AUTHORITATIVE_DECIDERS and other.value != owned.value
        ]

    def _list_spellings(self, kind: int, name: str) -> list[str]:
        if (kind, name) not in self._spellings:
            similar_names = find_all_similar_names(self._namespace, kind, [name]) | {name}
            spellings = (other for other in similar_names if fold_name(other) == fold_name(name))
            self._spellings[kind, name] = sorted(spellings, key=lambda other: (len(other), other))[
                :_MAX_SPELLINGS
            ]
        return self._spellings[kind, name]
