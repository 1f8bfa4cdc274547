"""The default policy, as stages over columns: the value with the greatest total weight wins.

See docs/conflicts.md. A write runs these stages on one fact, where each NumPy call costs more than its
arithmetic, so a stage returns early if it applies to no fact.
"""

import numpy as np

from beliefkit.memory.core.probability import CONTESTED_THRESHOLD
from beliefkit.memory.policies.decision_table import DecisionTable, Ranking, VoteCount
from beliefkit.memory.policies.overrides import find_single_source_leads, mark_overrides
from beliefkit.memory.policies.probability import discount_common_origins, estimate_probabilities
from beliefkit.memory.policies.ruling_calibration import apply_ruling_calibration
from beliefkit.memory.policies.sentences import (
    ARBITRATED,
    CENTRAL,
    UNTESTED_RECORDS,
    USES_CONFUSION,
    USES_KEY_RECORDS,
)
from beliefkit.memory.policies.ties import restrict_tied_records
from beliefkit.memory.policies.timeline import apply_timeline
from beliefkit.memory.policies.vote_table import NO_INDEX, IntArray, VoteTable, has_any, sort_within_segments
from beliefkit.memory.policies.vote_weights import compute_confusion_weights, find_copied_votes, weigh_votes

_MIN_UNCONTESTED_PROBABILITY = CONTESTED_THRESHOLD - 1e-11
"""The lowest probability that `floor_probability` rounds to `CONTESTED_THRESHOLD`."""


def decide_columns(table: VoteTable) -> DecisionTable:
    """Decide the facts that have rows in `table`."""
    table = restrict_tied_records(table)
    decisions = _decide_by_weight(table, count_votes(table))
    if table.has_disputes:
        discount_common_origins(decisions)
        _apply_override_doubts(decisions)
        apply_ruling_calibration(decisions)
        _preserve_arbitrations(decisions)
    return decisions


def _decide_by_weight(table: VoteTable, count: VoteCount) -> DecisionTable:
    ranking = rank_values(table, count)
    probabilities, nominal = estimate_probabilities(table, count, ranking)
    if not table.has_disputes:
        contested, flags = np.zeros(table.fact_count, np.bool_), np.zeros(table.fact_count, np.int64)
        return DecisionTable(table, count, ranking, probabilities, ranking.leader, contested, flags)
    contested = ranking.is_disputed & (probabilities[ranking.leader] < _MIN_UNCONTESTED_PROBABILITY)
    flags = (contested & (nominal >= CONTESTED_THRESHOLD)) * UNTESTED_RECORDS
    if count.uses_confusion is not None:
        flags |= count.uses_confusion * USES_CONFUSION
    if table.uses_key_records is not None:
        flags |= table.uses_key_records * USES_KEY_RECORDS
    return DecisionTable(table, count, ranking, probabilities, ranking.leader, contested, flags)


def count_votes(table: VoteTable, *, uses_dates: bool = True) -> VoteCount:
    """Weigh the votes, discount copies, apply time and confusion tables, and total each value."""
    weights, is_counted = weigh_votes(table), None
    if (is_copy := find_copied_votes(table, weights)) is not None:
        is_counted = ~is_copy
        weights *= is_counted
    if timeline := apply_timeline(table, weights) if uses_dates else None:
        weights = timeline.weights
    if confusion := compute_confusion_weights(table, is_counted, timeline.shares if timeline else None):
        weights = np.where(confusion.applies[table.fact], confusion.weights, weights)
    totals = table.sum_by_slot(weights)
    if confusion:
        totals = np.where(confusion.applies[table.slot_fact], confusion.totals, totals)
    return VoteCount(weights, totals, is_counted, is_copy, confusion.applies if confusion else None, timeline)


def rank_values(table: VoteTable, count: VoteCount) -> Ranking:
    """Rank each fact's values by total. A tie goes to the first to arrive, and a central quantity leads."""
    totals, is_disputed = count.totals, table.slot_count > 1
    strongest_vote = _find_strongest_votes(table, count.weights)
    if not table.has_disputes:
        slots, reason = table.first_slot, np.zeros(table.fact_count, np.int64)
        return Ranking(slots, slots, slots, is_disputed, strongest_vote, reason)
    slots = sort_within_segments(table.slot_fact, totals)
    leader, is_promoted = slots[table.first_slot], None
    if has_any(has_central := table.central_slot != NO_INDEX):
        is_promoted = has_central & (table.central_slot != leader)
        is_central = table.central_slot[table.slot_fact] == np.arange(len(totals))
        slots = sort_within_segments(table.slot_fact, is_central.astype(np.int64), totals)
        leader = slots[table.first_slot]
    runner_up = slots[table.first_slot + is_disputed]
    reason = is_disputed * (1 + (totals[leader] == totals[runner_up]))
    if is_promoted is not None:
        reason[is_promoted] = CENTRAL
    return Ranking(slots, leader, runner_up, is_disputed, strongest_vote, reason)


def _find_strongest_votes(table: VoteTable, weights: IntArray) -> IntArray:
    """Return the vote of each slot that has the greatest weight, then confidence, and arrived first."""
    if not table.has_agreements:
        return table.slot
    votes = sort_within_segments(table.slot, weights, table.confidence)
    if not table.has_disputes:
        return votes[table.first_vote]
    return votes[table.slot[votes].searchsorted(np.arange(len(table.tokens)))]


def _apply_override_doubts(decisions: DecisionTable) -> None:
    """Repeat the vote without dates, if they changed a weight and a lead rests on one source."""
    table, count = decisions.table, decisions.count
    if count.timeline and has_any(mask := find_single_source_leads(decisions)):
        mark_overrides(decisions, mask, _decide_by_weight(table, count_votes(table, uses_dates=False)))


def _preserve_arbitrations(decisions: DecisionTable) -> None:
    """Keep an arbiter's choice while the fact is contested."""
    ranking, arbitrated = decisions.ranking, decisions.table.arbitrated_slot
    if not has_any(arbitrated != NO_INDEX):
        return
    is_arbitrated = decisions.contested & ((arbitrated == ranking.leader) | (arbitrated == ranking.runner_up))
    decisions.winner = np.where(is_arbitrated, arbitrated, ranking.leader)
    decisions.flags |= is_arbitrated * ARBITRATED
