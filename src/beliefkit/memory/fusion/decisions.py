"""The stage of `combine` that decides a column's cells with `decide_facts`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from beliefkit.api.results import DEFAULT_CONFIDENCE, Schema
from beliefkit.common.arrays import find_distinct, sort_rows
from beliefkit.memory.core.comparators import (
    TEXT_COMPARATOR,
    ListComparator,
    NumberComparator,
    QuantityComparator,
)
from beliefkit.memory.core.reliability import build_default_row
from beliefkit.memory.core.schema import hash_value_token
from beliefkit.memory.fusion.column_votes import ColumnVotes, Slots
from beliefkit.memory.fusion.learning import SourceModel
from beliefkit.memory.fusion.list_decisions import ListDecider
from beliefkit.memory.fusion.tokens import TokenIndex, Tokenizer
from beliefkit.memory.fusion.vote_tables import VoteWeights, add_likelihoods, expand_vote_table
from beliefkit.memory.jobs.quantity_columns import NumberVotes, find_group_leaders
from beliefkit.memory.learning.vote_counts import encode_pairs, find_group_max
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray
from beliefkit.memory.policies.base import Vote
from beliefkit.memory.policies.central_values import find_central_votes
from beliefkit.memory.policies.decide import decide_facts
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.evidence import count_votes
from beliefkit.memory.policies.ties import restrict_tied_records
from beliefkit.memory.policies.vote_table import NO_INDEX

_VOTES_PER_BATCH = 100_000


class ColumnDecider:
    """Decides one column. The members that it selects for a list are appended to `values`."""

    def __init__(
        self, schema: Schema, values: list[Any], model: SourceModel, row_times: IntArray | None
    ) -> None:
        self._key, self._values, self._model, self._row_times = schema.key, values, model, row_times
        self._schema = model.build_key_schema(schema)
        self._score_detail = cache(lambda code: self._schema.comparator.score_detail(values[code]))

    def decide_cells(self, votes: ColumnVotes) -> Slots:
        """Return every cell's values. A cell whose votes are identical has one, with probability 1."""
        comparator, is_mixed = self._schema.comparator, votes.find_varying_cells(votes.code)
        mixed_rows = np.flatnonzero(is_mixed[votes.cell])
        mixed, codes = votes.select_votes(mixed_rows), votes.code[votes.starts]
        credits = self._model.credit_indexes.get(self._key, np.zeros(len(votes.cell), np.int8))[mixed_rows]
        if isinstance(comparator, ListComparator):
            list_decider = ListDecider(self._schema, comparator, self._values)
            codes = codes.copy()
            codes[~is_mixed] = list_decider.sort_members(codes[~is_mixed])
        elif len(mixed_rows):
            index = Tokenizer(self._values).build_index(mixed.code, comparator)
        cells, mixed_cells = np.flatnonzero(~is_mixed), np.flatnonzero(is_mixed)
        parts = [(cells, codes[cells], np.ones(len(cells)))]
        by_vote, contested = ((~is_mixed).cumsum() - 1)[votes.cell], np.zeros(len(is_mixed), np.bool_)
        batch_starts = mixed.starts[np.diff(mixed.starts // _VOTES_PER_BATCH, prepend=-1) > 0]
        for start, stop in pairwise([*batch_starts.tolist(), len(mixed_rows)]):
            batch = mixed.select_votes(slice(start, stop))
            weights = self._weigh_votes(batch, credits[start:stop])
            if isinstance(comparator, ListComparator):
                slots = list_decider.decide_cells(batch, weights)
            else:
                slots = self._decide_batch(batch, weights, index)
            cells = mixed_cells[mixed.cell[start] :][: len(batch.starts)]
            by_vote[mixed_rows[start:stop]] = sum(len(part[0]) for part in parts) + slots.by_vote
            contested[cells] = slots.contested
            parts.append((cells[slots.cell], slots.code, slots.probability))
        cell, code, probability = map(np.concatenate, zip(*parts, strict=True))
        return Slots(cell, code, probability, by_vote, contested).reorder(sort_rows(cell))

    def _weigh_votes(self, votes: ColumnVotes, credits: IntArray) -> VoteWeights:
        rows = encode_pairs(votes.source, credits)
        representatives = np.zeros(rows.max() + 1, np.int64)
        representatives[rows] = np.arange(len(rows))
        templates = [
            self._model.build_vote(votes.source.item(n) + 1, self._key, self._model.credits[credits.item(n)])
            for n in representatives.tolist()
        ]
        return VoteWeights(
            [replace(vote, arrived=row) for row, vote in enumerate(templates)],
            rows,
            DEFAULT_CONFIDENCE * _compute_row_shares(votes),
            votes.compute_ages(self._row_times),
        )

    def _decide_batch(self, votes: ColumnVotes, weights: VoteWeights, index: TokenIndex) -> Slots:
        schema, comparator = self._schema, self._schema.comparator
        tokens = claimed = index.by_code[votes.code]
        if isinstance(comparator, NumberComparator):
            tokens = find_group_leaders(
                numbers := NumberVotes(votes.cell, claimed, index.numbers), comparator
            )
        table = expand_vote_table(schema, weights, votes, tokens, index.tokens)
        if isinstance(comparator, QuantityComparator):
            vote_weights = count_votes(restrict_tied_records(table)).weights
            rows = np.flatnonzero(_select_heaviest_units(numbers, vote_weights))
            central_votes = rows[
                find_central_votes(
                    table.fact[rows],
                    np.nan_to_num(index.numbers.number[claimed[rows]]),
                    np.maximum(vote_weights[rows], 1),
                    np.full(table.fact_count, schema.spread.estimates),
                )
            ]
            # The central value leads its group, which changes nothing if no value was grouped.
            if (tokens != claimed).any():
                tokens = find_group_leaders(numbers, comparator, claimed[central_votes])
                table = expand_vote_table(schema, weights, votes, tokens, index.tokens)
            table.central_slot = table.slot[central_votes]
        if log_priors := schema.log_priors:
            order = {digest: position for position, digest in enumerate(log_priors)}
            positions = np.array([order.get(hash_value_token(token), NO_INDEX) for token in index.tokens])
            tables = np.array([self._get_confusion_table(vote, len(order)) for vote in weights.templates])
            priors = np.array(list(log_priors.values()))
            add_likelihoods(table, tables, weights.rows, positions[claimed], positions[tokens], priors)
        decisions = decide_facts(table)
        codes = self._select_spellings(votes, tokens, index, decisions)
        slots = Slots(table.slot_fact, codes, decisions.probabilities, table.slot, decisions.contested)
        return slots.reorder(decisions.ranking.slots)

    def _get_confusion_table(self, vote: Vote, size: int) -> Sequence[Sequence[float]]:
        return self._model.get_key_record(vote.source, self._key).confusion or [
            build_default_row(size, claimed, vote.reliability) for claimed in range(size)
        ]

    def _select_spellings(
        self, votes: ColumnVotes, tokens: IntArray, index: TokenIndex, decisions: DecisionTable
    ) -> IntArray:
        """Return the code of each slot's display value, as `DisplayValueSelector` selects it.

        For plain text, a more frequent spelling also beats that of the strongest vote.
        """
        slot, comparator = decisions.table.slot, self._schema.comparator
        if comparator is TEXT_COMPARATOR:
            spelling = encode_pairs(slot, votes.code)
            counts, best_votes = np.bincount(spelling)[spelling], decisions.ranking.strongest_vote.copy()
            is_better = (counts == find_group_max(slot, counts)) & (counts > counts[best_votes][slot])
            slots, first, _ = find_distinct(slot[is_better])
            best_votes[slots] = np.flatnonzero(is_better)[first]
            return votes.code[best_votes]
        claimed = index.by_code[votes.code]
        rows = np.arange(len(slot))
        if isinstance(comparator, NumberComparator):
            rows = rows[(claimed == tokens) | (index.numbers.number[claimed] == index.numbers.number[tokens])]
        rows = rows[sort_rows(slot[rows], claimed[rows] != tokens[rows], -decisions.count.weights[rows])]
        slot, code = slot[rows], votes.code[rows]
        starts = np.flatnonzero(np.diff(slot, prepend=-1))
        is_mixed = (np.bincount(slot, code != code[starts][slot]) > 0)[slot]
        mixed_codes, _, indexes = find_distinct(code[is_mixed])
        scores = list(map(self._score_detail, mixed_codes.tolist()))
        rank_by_score = {score: rank for rank, score in enumerate(sorted(set(scores)))}
        ranks = np.zeros(len(rows), np.int64)
        ranks[is_mixed] = np.array(list(map(rank_by_score.__getitem__, scores)), np.int64)[indexes]
        best_rows = np.flatnonzero(ranks == np.maximum.reduceat(ranks, starts)[slot])
        return code[best_rows[np.diff(slot[best_rows], prepend=-1) > 0]]


def _compute_row_shares(votes: ColumnVotes) -> FloatArray:
    """Return each vote's share of a full vote, so that duplicate rows give their source no extra weight."""
    run = votes.find_first_votes().cumsum() - 1
    row_counts = np.bincount(run)[run]
    return np.asarray(-votes.find_cell_maxima(-row_counts) / row_counts)


def _select_heaviest_units(votes: NumberVotes, weights: IntArray) -> BoolArray:
    """Return the mask of the votes that `select_heaviest_unit` selects on each fact."""
    unit, is_text = votes.numbers.unit[votes.token], np.isnan(votes.numbers.number[votes.token])
    unit = np.where(is_text, unit.max() + 1 + votes.token, unit * votes.find_multi_unit_facts()[votes.fact])
    group = encode_pairs(votes.fact, unit)
    totals = np.bincount(group, weights)[group]
    leading_votes = np.flatnonzero(totals == find_group_max(votes.fact, totals))
    first_votes = leading_votes[np.diff(votes.fact[leading_votes], prepend=-1) > 0]
    return np.asarray(group == group[first_votes][votes.fact])
