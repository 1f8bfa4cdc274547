"""Pack all the decisions of a table in the layout of `core.typed_verdicts`, one column at a time."""

from struct import calcsize
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.common.arrays import find_distinct
from beliefkit.memory.core import typed_verdicts as layout
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE
from beliefkit.memory.jobs.claim_columns import HAS_METADATA, HAS_SUMMARY
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.timeline import compute_kept_percents, find_aged_votes
from beliefkit.memory.policies.vote_table import BoolArray, IntArray, sort_within_segments

_Section = tuple[tuple[IntArray, IntArray, IntArray], str, tuple[NDArray[Any], ...]]
"""Each fact's row count, each row's fact and index in it; then the `struct` codes and the columns."""


class PackedVerdicts(NamedTuple):
    verdicts: list[bytes]
    belief_lengths: list[int]
    """The length of the first part of each verdict, which determines the belief."""
    summary_ids: list[int]
    """The claim with each belief's summary, or 0."""


def pack_decisions(
    decisions: DecisionTable, claim_ids: IntArray, reliabilities: IntArray, categories: IntArray
) -> PackedVerdicts:
    """Return what `pack_verdict` returns for each fact. The other arguments are by vote."""
    table, count, ranking = decisions.table, decisions.count, decisions.ranking
    ranked, slot_fact = ranking.slots, table.slot_fact
    vote_index = np.arange(len(table.fact)) - table.first_vote[table.fact]
    value_index = np.arange(len(ranked)) - table.first_slot[slot_fact]
    rank = np.empty_like(ranked)
    rank[ranked] = value_index
    totals = np.maximum(count.totals[ranked], 0)
    sums = np.add.reduceat(totals, table.first_slot)[slot_fact]
    shares = np.rint(
        layout.SHARE_SCALE * np.where(sums, totals / np.maximum(sums, 1), 1 / table.slot_count[slot_fact])
    )
    display_order = sort_within_segments(
        slot_fact, 1 * (value_index == 0), shares, -_rank_tokens(decisions)[ranked]
    )
    display_ids = claim_ids[ranking.strongest_vote[ranked]]

    is_copy = np.zeros(len(claim_ids)) if count.is_copy is None else count.is_copy
    probabilities = np.floor(decisions.probabilities[ranked] * layout.PROBABILITY_SCALE + 1e-9)
    by_fact = (
        np.ones(table.fact_count, np.int64),
        np.arange(table.fact_count),
        np.zeros(table.fact_count, np.int64),
    )
    by_vote, by_value = (table.vote_count, table.fact, vote_index), (table.slot_count, slot_fact, value_index)
    summary_ids, metadata_ids = (
        _find_annotation_ids(decisions, claim_ids, categories & flag > 0)
        for flag in (HAS_SUMMARY, HAS_METADATA)
    )
    is_annotated = (summary_ids > 0) | (metadata_ids > 0)
    annotated = is_annotated.nonzero()[0]
    zeros = np.zeros_like(annotated)
    header = (
        table.vote_count,
        table.slot_count,
        decisions.contested * layout.IS_CONTESTED | is_annotated * layout.HAS_ANNOTATIONS,
        display_ids[table.first_slot],
    )
    is_aged, aging_sections = _build_aging_sections(decisions, vote_index)
    sections: list[_Section] = [
        (by_fact, layout.BELIEF_HEADER.format[1:], header),
        (by_vote, layout.VOTE_COLUMNS, (claim_ids, rank[table.slot])),
        (by_value, layout.VALUE_COLUMNS, (display_ids, shares, probabilities, value_index[display_order])),
        (
            (is_annotated.astype(np.int64), annotated, zeros),
            layout.ANNOTATIONS.format[1:],
            (summary_ids[annotated], metadata_ids[annotated], zeros, zeros),
        ),
        *aging_sections,
        (
            by_fact,
            layout.WEIGHT_HEADER.format[1:],
            (ranking.reason, decisions.flags | is_aged * layout.IS_AGED),
        ),
        (by_value, layout.VALUE_WEIGHT_COLUMNS, (totals,)),
        (by_vote, layout.VOTE_WEIGHT_COLUMNS, (count.weights, reliabilities, is_copy)),
    ]
    lengths = np.array([counts * calcsize(f"<{codes}") for (counts, _, _), codes, _ in sections])
    stops = lengths.sum(0).cumsum()
    starts = stops - lengths.sum(0)
    buffer, offsets = bytearray(stops.item(-1)), starts.copy()
    for (counts, fact, index), codes, columns in sections:
        for code, column in zip(codes, columns, strict=True):
            size = calcsize(f"<{code}")
            # With a stride of one byte, the view has an element at every offset.
            view: NDArray[Any] = np.ndarray(len(buffer) - size + 1, f"<{code}", buffer, strides=(1,))
            view[offsets[fact] + index * size] = column
            offsets += counts * size
    data = bytes(buffer)
    verdicts = [data[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    return PackedVerdicts(verdicts, lengths[:4].sum(0).tolist(), summary_ids.tolist())


def _find_annotation_ids(
    decisions: DecisionTable, claim_ids: IntArray, has_annotation: BoolArray
) -> IntArray:
    """Return, by fact, the claim of the strongest vote for the leader that `has_annotation`, or 0."""
    table, ids = decisions.table, np.zeros(decisions.table.fact_count, np.int64)
    votes = (has_annotation & (table.slot == decisions.ranking.leader[table.fact])).nonzero()[0]
    ranked = votes[
        sort_within_segments(table.fact[votes], decisions.count.weights[votes], table.confidence[votes])
    ]
    facts, first_indexes, _ = find_distinct(table.fact[ranked])
    ids[facts] = claim_ids[ranked[first_indexes]]
    return ids


def _build_aging_sections(decisions: DecisionTable, vote_index: IntArray) -> tuple[BoolArray, list[_Section]]:
    """Return the mask of the facts that have `AgingFields`, and the sections with those fields."""
    table, timeline = decisions.table, decisions.count.timeline
    if timeline is None:
        return np.zeros(table.fact_count, np.bool_), []
    is_aged = table.max_by_fact(find_aged_votes(timeline))
    facts, votes = is_aged.nonzero()[0], is_aged[table.fact]
    half_lives = np.where(table.half_life, table.half_life, DEFAULT_HALF_LIFE)[facts]
    columns = (
        timeline.base_weights,
        timeline.weights,
        compute_kept_percents(timeline.shares),
        table.verified_at,
    )
    by_vote = table.vote_count * is_aged, table.fact[votes], vote_index[votes]
    return is_aged, [
        (
            (is_aged.astype(np.int64), facts, np.zeros_like(facts)),
            layout.AGING_HEADER.format[1:],
            (half_lives,),
        ),
        (by_vote, layout.AGING_COLUMNS, tuple(column[votes] for column in columns)),
    ]


def _rank_tokens(decisions: DecisionTable) -> IntArray:
    """Return, by slot, a number that sorts as its token does, on the facts with several alternatives."""
    table = decisions.table
    slots, ranks = (
        (table.slot_count > 2)[table.slot_fact].nonzero()[0],
        np.zeros(len(table.slot_fact), np.int64),
    )
    ranks[sorted(slots.tolist(), key=table.tokens.__getitem__)] = np.arange(len(slots))
    return ranks
