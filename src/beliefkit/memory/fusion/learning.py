"""The stage of `combine` that learns how far to trust each source, from a bounded sample of entities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from math import sqrt
from typing import Any

import numpy as np

from beliefkit.api.results import DEFAULT_CONFIDENCE, Schema
from beliefkit.common.arrays import find_distinct
from beliefkit.memory.core.comparators import Comparator, ListComparator, NumberComparator, QuantityComparator
from beliefkit.memory.core.reliability import (
    DEFAULT_COMPLETENESS,
    NO_CREDIT,
    CheckCounts,
    Credit,
    compute_reliability,
)
from beliefkit.memory.core.schema import KeySchema, get_comparator, parse_key_schema, to_stored_fields
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.fusion.column_votes import ColumnVotes, collect_votes
from beliefkit.memory.fusion.grid import Grid
from beliefkit.memory.fusion.sampling import select_sample
from beliefkit.memory.fusion.tokens import Tokenizer
from beliefkit.memory.jobs.claim_columns import IndexEncoder
from beliefkit.memory.jobs.quantity_columns import NumberVotes, find_group_leaders
from beliefkit.memory.jobs.reconciliation import LearnedRecords
from beliefkit.memory.jobs.vote_table import EncodedVotes, GradedItem, QuantityBlock
from beliefkit.memory.learning.votes import BoolArray, IntArray, Votes
from beliefkit.memory.policies.base import Vote
from beliefkit.memory.policies.lists import extract_rejected_members
from beliefkit.memory.repository.source_cache import LearnedParameters, SourceKeyRecord
from beliefkit.memory.repository.sources import SourceRow

_LIST_SAMPLE_SHARE = 0.1
"""Lists are learned from one cell at a time, so their sample is smaller."""
MIN_Z_SCORE = 2.5
"""The least difference between two sources' records, in standard errors, that breaks a tie."""


@dataclass(frozen=True)
class SourceModel:
    """What was learned about the sources. A source's id is its index in the grid plus 1."""

    parameters: LearnedParameters
    credits: Sequence[Credit] = (NO_CREDIT,)
    credit_indexes: Mapping[str, IntArray] = field(default_factory=dict)
    """By key, the index in `credits` of what each vote added to a record. Empty if learning sampled."""
    _pooled_records: dict[str, dict[int, CheckCounts]] = field(default_factory=dict)

    def build_key_schema(self, schema: Schema) -> KeySchema:
        learned = self.parameters.keys.get(schema.key, (None, None))
        return parse_key_schema(encode_json(to_stored_fields(schema)), *learned)

    def get_key_record(self, source_id: int, key: str) -> SourceKeyRecord:
        return self.parameters.source_key_records.get((source_id, key), SourceKeyRecord())

    def build_vote(self, source_id: int, key: str, excluded: Credit) -> Vote:
        """Return a vote without a value or date, weighted by its source's record less `excluded`."""
        credit, checked, group = self.parameters.sources.get(source_id, (0, 0, None))
        record, prior = self.get_key_record(source_id, key), self.parameters.prior
        counts = record.counts.add_credit(excluded, -1)
        tie_counts = self._pool_similar_records(key).get(source_id, counts)
        return Vote(
            *(source_id, source_id, "", "", DEFAULT_CONFIDENCE, 0, None, source_id),
            reliability=compute_reliability(
                credit - excluded.agreed, checked - excluded.checked, prior, counts
            ),
            key_reliability=compute_reliability(tie_counts.agreed, tie_counts.checked, prior, tie_counts),
            group=group,
            checks=counts.checked,
            completeness=record.completeness or DEFAULT_COMPLETENESS,
        )

    def _pool_similar_records(self, key: str) -> dict[int, CheckCounts]:
        """Return one shared record for the sources whose records on `key` may differ by chance alone.

        Only these records break a tied vote, so among such sources the earlier table wins.
        """
        if key not in self._pooled_records:
            counts = {id: self.get_key_record(id, key).counts for id in self.parameters.sources}
            pools: list[list[int]] = []
            for id in sorted(counts, key=lambda id: -compute_reliability(*counts[id][:2])):
                if pools and _compute_z_score(counts[pools[-1][0]], counts[id]) < MIN_Z_SCORE:
                    pools[-1].append(id)
                else:
                    pools.append([id])
            self._pooled_records[key] = {id: counts[pool[0]] for pool in pools if pool[1:] for id in pool}
        return self._pooled_records[key]

    def list_copies(self, source_id: int) -> list[int]:
        groups = {id: group for id, (_, _, group) in self.parameters.sources.items() if group}
        return [id for id, group in groups.items() if id != source_id and group == groups.get(source_id)]


def _compute_z_score(first: CheckCounts, second: CheckCounts) -> float:
    """Return the difference between two rates of agreement, in standard errors."""
    if not (first.checked and second.checked):
        return 0
    rate = (first.agreed + second.agreed + 1) / (first.checked + second.checked + 2)
    variance = rate * (1 - rate) * (1 / first.checked + 1 / second.checked)
    return abs(first.agreed / first.checked - second.agreed / second.checked) / sqrt(variance)


def learn_model(grid: Grid, schemas: Mapping[str, Schema]) -> SourceModel:
    is_sampled = select_sample(grid.entity_hashes) is not None
    encoded, masks = _GridVotes(grid.sources), {}
    for key, schema in schemas.items():
        sample = select_sample(grid.entity_hashes, _LIST_SAMPLE_SHARE if schema.list else 1)
        votes = collect_votes(grid, key, sample)
        masks[key] = mask = _select_comparable_votes(grid, votes)
        if mask.any():
            encoded.add_column(
                key, votes.select_votes(mask), grid.columns[key].values, get_comparator(schema)
            )
    encoded.join_columns()
    records = LearnedRecords(encoded, copies=True)
    if is_sampled:
        return SourceModel(records.parameters)
    _, first_votes, indexes = find_distinct(records.get_credit_codes())
    credits = [
        next(iter(records.get_span_credits(n, n + 1).values()), NO_CREDIT) for n in first_votes.tolist()
    ]
    credit_indexes, offset = {}, 0
    for key, mask in masks.items():
        credit_indexes[key] = np.zeros(len(mask), np.int32)
        credit_indexes[key][mask] = 1 + indexes[offset : (offset := offset + int(mask.sum()))]
    return SourceModel(records.parameters, [NO_CREDIT, *credits], credit_indexes)


def _select_comparable_votes(grid: Grid, votes: ColumnVotes) -> BoolArray:
    """Select one vote for each source. A much older value may differ without being an error."""
    mask = votes.find_first_votes() & grid.find_claims(votes.source)
    ages = votes.compute_ages(grid.row_times) if len(mask) else None
    return np.asarray(mask if ages is None else mask & (ages <= DEFAULT_HALF_LIFE))


class _GridVotes(EncodedVotes):
    def __init__(self, sources: Sequence[str]) -> None:
        super().__init__({id: SourceRow(id, name, 0, 0, None, None) for id, name in enumerate(sources, 1)})
        self.sources.update((id, id - 1) for id in self.records)
        self._tokens: list[str] = []
        self._parts: list[IntArray] = [np.zeros((4, 0), np.int32)]
        self._item_count = self._vote_count = 0

    def list_tokens(self) -> list[str]:
        return self._tokens

    def add_column(self, key: str, votes: ColumnVotes, values: Sequence[Any], comparator: Comparator) -> None:
        index = Tokenizer(values).build_index(votes.code, comparator)
        tokens, labels = index.tokens, index.by_code[votes.code]
        if isinstance(comparator, ListComparator):
            tokens, labels = self._encode_lists(votes, [tokens[n] for n in labels.tolist()], comparator)
        elif isinstance(comparator, NumberComparator):
            numbers = NumberVotes(votes.cell, labels, index.numbers)
            if isinstance(comparator, QuantityComparator):
                self.quantity_blocks.append(QuantityBlock(self._vote_count, numbers, comparator))
            labels = find_group_leaders(numbers, comparator)
        keys = np.full(len(labels), self.keys[key])
        fields = [self._item_count + votes.cell, keys, votes.source, len(self._tokens) + labels]
        self._parts.append(np.array(fields, np.int32))
        self._tokens += tokens
        self._item_count += len(votes.starts)
        self._vote_count += len(labels)

    def join_columns(self) -> None:
        item, key, source, value = np.concatenate(self._parts, axis=1)
        confidence = np.broadcast_to(np.float64(DEFAULT_CONFIDENCE), len(item))
        self.votes = Votes(item, key, source, value, confidence, np.full(self._item_count, -1, np.int32))

    def _encode_lists(
        self, votes: ColumnVotes, tokens: list[str], comparator: ListComparator
    ) -> tuple[list[str], IntArray]:
        items = [
            GradedItem(self._vote_count + start, tokens[start:stop], None, comparator)
            for start, stop in pairwise([*votes.starts.tolist(), len(tokens)])
        ]
        self.graded_items += items
        rejected = IndexEncoder()
        members = chain.from_iterable(extract_rejected_members(item.tokens, None) for item in items)
        labels = np.fromiter(map(rejected.__getitem__, members), np.int32)
        return list(rejected), labels
