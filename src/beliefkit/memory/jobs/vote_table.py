"""Load a namespace's checkable votes into the arrays that learning takes."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, func, select

from beliefkit.memory.core.comparators import Comparator, ListComparator, NumberComparator, QuantityComparator
from beliefkit.memory.core.comparators.lists import encode_list_token
from beliefkit.memory.core.schema import DEFAULT_SCHEMA, parse_key_schema
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE
from beliefkit.memory.core.typed_verdicts import MAX_VOTE_COUNT
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, facts, keys, source_keys, sources
from beliefkit.memory.jobs.claim_columns import (
    INHERITING,
    SPECIAL,
    ClaimColumns,
    IndexEncoder,
    SpellingEncoder,
    StandingClaims,
    compute_spans,
    load_standing_claims,
)
from beliefkit.memory.jobs.quantity_columns import NumberVotes
from beliefkit.memory.jobs.timing_samples import TimingSamples
from beliefkit.memory.learning.learn import DeclaredCopies, Votes
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.memory.policies.credit import iter_grouped_items
from beliefkit.memory.policies.lists import extract_rejected_members
from beliefkit.memory.policies.value_groups import group_evidence
from beliefkit.memory.policies.vote_table import IntArray as Int64Array
from beliefkit.memory.repository.agents import AgentLookup
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.sources import SourceRow, load_source_rows

_IN_NAMESPACE = sources.c.namespace_id == bindparam("namespace")
_SELECT_SILENCED_KEYS = (
    select(source_keys.c.key)
    .join(sources, sources.c.id == source_keys.c.source_id)
    .where(_IN_NAMESPACE, source_keys.c.trust == 0)
)
_SELECT_RULES = select(keys.c.key, keys.c.rules).where(
    keys.c.namespace_id == bindparam("namespace"), keys.c.rules.is_not(None)
)
_SELECT_LAST_CLAIM_ID = select(func.max(claims.c.id))
_SELECT_FACT_IDS = select(facts.c.id).where(
    facts.c.namespace_id.in_([bindparam("namespace"), bindparam("hidden")])
)
_SELECT_FACT_KEYS = select(facts.c.id, facts.c.key).where(InJsonArray(facts.c.id, "facts"))


class GradedItem(NamedTuple):
    """Votes that can be partially correct, with their ungrouped tokens. `start` is the first's index."""

    start: int
    tokens: list[str]
    truth: str | None
    comparator: QuantityComparator | ListComparator


class QuantityBlock(NamedTuple):
    """Consecutive unruled items of one quantity key, as arrays. `start` is the index of the first vote."""

    start: int
    votes: NumberVotes
    comparator: QuantityComparator

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self.votes.fact))


class EncodedVotes:
    """The input of learning. `keys`, `sources` and `values` encode the indices used in `votes`."""

    votes: Votes

    def __init__(self, records: dict[int, SourceRow]) -> None:
        self.keys, self.sources, self.values = IndexEncoder(), IndexEncoder(), IndexEncoder()
        self.graded_items: list[GradedItem] = []
        self.quantity_blocks: list[QuantityBlock] = []
        self.records = records
        self.declared: DeclaredCopies = {}
        self.timing = TimingSamples()

    def list_tokens(self) -> list[str]:
        """Return the token of each value index."""
        return list(self.values)


class FactSpans(NamedTuple):
    """For each fact, in id order: the index range of its votes, and the sum of its standing claim ids."""

    ids: Int64Array
    starts: Int64Array
    stops: Int64Array
    checksums: Int64Array
    is_ordinary: BoolArray
    """Whether the fact is one item whose votes are its claims, without inheritance or an `AgentGroup`."""

    def find_index(self, fact_id: int) -> int | None:
        index = int(self.ids.searchsorted(fact_id))
        return index if index < len(self.ids) and self.ids[index] == fact_id else None

    def find_ordinary_indexes(self, fact_ids: Sequence[int]) -> Int64Array:
        ids = np.sort(np.array(fact_ids, np.int64))
        indexes = self.ids.searchsorted(ids[ids <= self.ids.max(initial=0)])
        return np.asarray(indexes[(self.ids[indexes] == ids[: len(indexes)]) & self.is_ordinary[indexes]])


class _KeyRules(NamedTuple):
    """What the declared schema of a key means for loading its facts."""

    spellings: SpellingEncoder
    half_life: int
    is_special: bool
    groups_values: bool


class VoteTable(EncodedVotes):
    """The votes on a namespace's facts, including staged ones.

    `iter_batches` splits the fact ids. `pop_known_claims` returns all the standing claims of some facts,
    which are then not loaded. It keeps no reference to them, so they are freed before learning.
    """

    def __init__(
        self,
        namespace: NamespaceSession,
        iter_batches: Callable[[Sequence[int]], Iterable[Sequence[int]]],
        pop_known_claims: Callable[[], StandingClaims | None] = lambda: None,
    ) -> None:
        super().__init__(load_source_rows(namespace))
        self._namespace, self.spellings, self._spelling_tokens = namespace, list[str](), array("i")
        self.last_claim_id: int = namespace.tx.fetch_scalar(_SELECT_LAST_CLAIM_ID) or 0
        self.rules: dict[str, str] = dict(namespace.tx.fetch_rows(_SELECT_RULES, namespace=namespace.id))
        self._silenced_keys = set(namespace.tx.fetch_column(_SELECT_SILENCED_KEYS, namespace=namespace.id))
        self._silenced_ids = [id for id, row in self.records.items() if row.trust == 0]
        self._encoders: dict[Comparator, SpellingEncoder] = {}
        self._item_sizes, self._item_keys, self._item_rulings, self._vote_sources, self._vote_values = (
            array("i") for _ in range(5)
        )
        self._vote_confidences = array("d")
        self._claim_columns = [array(code) for code in "qiqqb"]
        rows = namespace.tx.stream_rows(_SELECT_FACT_IDS, namespace=namespace.id, hidden=-namespace.id)
        ids, loader = np.sort(np.fromiter(chain.from_iterable(rows), np.int64)), FactLoader(namespace)
        starts, stops, checksums = np.zeros((3, len(ids)), np.int64)
        self.facts = FactSpans(ids, starts, stops, checksums, np.zeros(len(ids), np.bool_))
        known_claims = pop_known_claims()
        for batch in iter_batches(array("q", ids.tobytes())):
            standing = load_standing_claims(namespace.tx, batch, known_claims)
            for special_ids in split_batches(self._add_simple_facts(batch, standing)):
                self._add_special_facts(loader, special_ids)
        item = np.repeat(np.arange(len(self._item_sizes), dtype=np.int32), np.array(self._item_sizes))
        self.votes = Votes(
            item=item,
            key=np.array(self._item_keys)[item],
            source=np.frombuffer(self._vote_sources, np.intc),
            value=np.frombuffer(self._vote_values, np.intc),
            confidence=np.frombuffer(self._vote_confidences),
            ruled=np.frombuffer(self._item_rulings, np.intc),
        )
        self.claims = ClaimColumns._make(
            np.frombuffer(cells, cells.typecode) for cells in self._claim_columns
        )
        self._encoders.clear()
        declared, agents = CopyGroups(namespace).declared, AgentLookup(namespace)
        # Names that only one agent has written cannot confirm each other, just as copies cannot.
        for source_ids in agents.group_sources(list(self.sources)).values():
            declared.setdefault(None, []).extend(pairwise(source_ids))
        if grouped_sources := [self.sources[id] for id in agents.list_groupable_sources(list(self.sources))]:
            counts = np.concatenate(([0], np.isin(self.votes.source, grouped_sources).cumsum()))
            self.facts.is_ordinary[counts[stops] - counts[starts] > 1] = False
        self.declared = self._encode_declarations(declared)
        self.records |= load_source_rows(namespace, self.sources.keys() - self.records.keys())

    def _encode_declarations(self, declared: Mapping[str | None, list[tuple[int, int]]]) -> DeclaredCopies:
        """Encode declared copies. An original without votes gets an index too, since it links its copies."""
        return {
            None if key is None else self.keys[key]: [(self.sources[a], self.sources[b]) for a, b in pairs]
            for key, pairs in declared.items()
        }

    def _get_key_rules(self, key: str) -> _KeyRules:
        schema = parse_key_schema(self.rules[key], None) if key in self.rules else DEFAULT_SCHEMA
        if (comparator := schema.comparator) not in self._encoders:
            self._encoders[comparator] = SpellingEncoder(
                comparator, self.spellings, self._spelling_tokens, self.values
            )
        return _KeyRules(
            self._encoders[comparator],
            schema.half_life or DEFAULT_HALF_LIFE,
            schema.many
            or isinstance(comparator, QuantityComparator | ListComparator)
            or key in self._silenced_keys,
            isinstance(comparator, NumberComparator),
        )

    def _add_simple_facts(self, fact_ids: Sequence[int], standing: StandingClaims) -> list[int]:
        """Add the facts that are one item whose votes are its claims, and return the other facts with claims.

        Most facts are simple, and need no `FactState`.
        """
        if not len(standing.id):
            return []
        key_by_id = dict(self._namespace.tx.fetch_rows(_SELECT_FACT_KEYS, facts=encode_json_array(fact_ids)))
        ids, starts, sizes = np.unique(standing.fact_id, return_index=True, return_counts=True)
        key_names = IndexEncoder()
        key = np.array([key_names[key_by_id[id]] for id in ids.tolist()])
        rules = list(map(self._get_key_rules, key_names))
        half_life, is_special, groups_values = (
            np.array(cells)[key] for cells in list(zip(*rules, strict=True))[1:]
        )
        category = np.maximum.reduceat(standing.category, starts)
        is_special |= (category == SPECIAL) | (compute_spans(standing.observed_at, starts) > half_life)
        is_special |= np.logical_or.reduceat(np.isin(standing.source_id, self._silenced_ids), starts)

        rows, spelling = np.repeat(~is_special, sizes), np.zeros(len(standing.id), np.intc)
        encoders = map([entry.spellings for entry in rules].__getitem__, np.repeat(key, sizes)[rows].tolist())
        spelling[rows] = list(map(getitem, encoders, standing.value[rows].tolist()))
        value = np.zeros_like(spelling)
        value[rows] = np.frombuffer(self._spelling_tokens, np.intc)[spelling[rows]]
        is_special |= groups_values & (compute_spans(value, starts) > 0)

        is_simple, rows = ~is_special, np.repeat(~is_special, sizes)
        indexes, simple = self.facts.ids.searchsorted(ids[is_simple]), standing.select_rows(rows)
        self.facts.checksums[indexes] = np.add.reduceat(standing.id, starts)[is_simple]
        key, sizes = key[is_simple], sizes[is_simple]
        self.facts.stops[indexes] = len(self._vote_sources) + sizes.cumsum()
        self.facts.starts[indexes] = self.facts.stops[indexes] - sizes
        self.facts.is_ordinary[indexes] = (category[is_simple] < INHERITING) & (sizes <= MAX_VOTE_COUNT)
        self.timing.add_columns(list(key_names), np.repeat(key, sizes), simple)
        key_indexes = _encode_cells(key, lambda index, names=list(key_names): self.keys[names[index]])
        additions: tuple[tuple[array[Any], NDArray[Any]], ...] = (
            (self._item_sizes, sizes),
            (self._item_keys, key_indexes),
            (self._item_rulings, np.full(len(sizes), -1)),
            (self._vote_sources, _encode_cells(simple.source_id, self.sources.__getitem__)),
            (self._vote_values, value[rows]),
            (self._vote_confidences, simple.confidence),
            *zip(
                self._claim_columns,
                (simple.id, spelling[rows], simple.observed_at, simple.repeat_span, simple.category),
                strict=True,
            ),
        )
        for cells, column in additions:
            cells.frombytes(column.astype(cells.typecode).tobytes())
        return list(ids[is_special].tolist())

    def _add_special_facts(self, loader: FactLoader, fact_ids: Sequence[int]) -> None:
        for fact in loader.load_facts(fact_ids):
            start = len(self._vote_sources)
            evidence, comparator = loader.build_base_evidence(fact, {}), fact.schema.comparator
            if not fact.schema.many:
                self.timing.add_votes(fact.key, group_evidence(evidence, comparator).votes)
            for (votes, truth), ungrouped in iter_grouped_items(evidence, fact.schema):
                values = [vote.value for vote in votes]
                if isinstance(comparator, QuantityComparator | ListComparator):
                    self.graded_items.append(GradedItem(len(self._vote_sources), *ungrouped, comparator))
                if isinstance(comparator, ListComparator):
                    values, truth = (
                        extract_rejected_members(values, truth),
                        truth and encode_list_token(set()),
                    )
                self._item_sizes.append(len(votes))
                self._item_keys.append(self.keys[fact.key])
                self._item_rulings.append(-1 if truth is None else self.values[truth])
                self._vote_sources.extend([self.sources[vote.source] for vote in votes])
                self._vote_values.extend([self.values[value] for value in values])
                self._vote_confidences.extend([vote.confidence for vote in votes])
            index = self.facts.find_index(fact.id)
            self.facts.starts[index], self.facts.stops[index] = start, len(self._vote_sources)
            self.facts.checksums[index] = sum([claim.id for claim in fact.claims])
        for cells in self._claim_columns:
            cells.frombytes(bytes(cells.itemsize * (len(self._vote_sources) - len(cells))))


def _encode_cells(column: IntArray, encode: Callable[..., int]) -> IntArray:
    """Apply `encode` to each distinct cell once."""
    cells, indexes = np.unique(column, return_inverse=True)
    return np.array(list(map(encode, cells.tolist())), np.intc)[indexes]
