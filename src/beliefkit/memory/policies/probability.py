"""The probability stage of `decide_facts`. A record can select a value before it justifies certainty."""

import math
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from beliefkit.memory.core import probability as constants
from beliefkit.memory.core.probability import Dispersion
from beliefkit.memory.core.reliability import MIN_CROWD_SIZE, compute_log_odds
from beliefkit.memory.policies.base import Vote
from beliefkit.memory.policies.decision_table import DecisionTable, Ranking, VoteCount
from beliefkit.memory.policies.sentences import CENTRAL, COMMON_ORIGIN
from beliefkit.memory.policies.vote_table import FloatArray, IntArray, VoteTable, cache_single_rows, has_any
from beliefkit.memory.policies.weights import WEIGHT_SCALE

_SMALL_VOTER_COUNT = 3
"""Up to this many voters, only the verified part of a record counts. From `MIN_CROWD_SIZE`, all does."""
_HALF_VERIFIED_CHECKS = 12
"""About this many checks on a key verify half of a record."""
_CHECKS_PER_RULING = 3
"""A ruling counts as this many checks against other sources."""
_MIN_LOG_ODDS = 1e-12
_FLOAT_OPERATIONS = SimpleNamespace(minimum=min, maximum=max, log=math.log)
_MAX_PEER_CHECKS = 8
"""Further checks against other sources add no evidence, because those sources may be copies."""
_LIKELIHOOD_DECAY = 0.1
"""Errors are correlated, so log-likelihoods are divided by 1 plus this much per additional voter."""
_UNINFORMATIVE_PROBABILITY = 0.25
"""Probability that confusion tables are uninformative for a fact, times the root of its voter count."""
_MISFIT_PROBABILITY = 0.5
"""Probability that confusion tables learned from three sources describe their shared biases, not the truth.

Three sources fit any tables exactly, so nothing tests them. It falls as the root of the source count.
"""


class ProbabilityEstimate(NamedTuple):
    probabilities: FloatArray
    """By slot."""
    nominal: FloatArray
    """By fact, the leader's probability if records are not discounted."""


class _FactTerms(NamedTuple):
    """By fact, the terms that do not depend on the weights."""

    exponent: FloatArray
    unclaimed_odds: FloatArray
    discount: FloatArray
    """The share of the probability that comes from the verified records."""


def estimate_probabilities(table: VoteTable, count: VoteCount, ranking: Ranking) -> ProbabilityEstimate:
    """Return the probability of each value.

    A record from other keys or from one ruling is weakly verified, and adds little. A record from outvoting
    other sources adds nothing to a vote count, which is the same evidence.
    """
    leader, totals = ranking.leader, count.totals
    voter_count = table.vote_count if count.is_counted is None else table.count_by_fact(count.is_counted)
    verified = _compute_verified_totals(table, count, voter_count)
    if table.has_disputes:
        verified = _raise_to_maximum(table, verified, leader)
        if has_any(ranking.reason == CENTRAL):
            totals = _raise_to_maximum(table, totals, leader)
    terms = _compute_fact_terms(voter_count, table.slot_count, table.error_rate, table.distinct_value_count)
    nominal = _convert_totals(table, totals if count.uses_confusion is None else np.maximum(totals, 0), terms)
    conservative = _convert_totals(table, verified, terms)
    nominal_lead = nominal[leader]
    discount = table.repeat_by_slot(terms.discount * (conservative[leader] < nominal_lead))
    probabilities = nominal + discount * (conservative - nominal)
    if count.uses_confusion is not None:
        from_likelihoods = _convert_likelihoods(table, totals, voter_count)
        probabilities = np.where(count.uses_confusion[table.slot_fact], from_likelihoods, probabilities)
        nominal_lead = np.where(count.uses_confusion, from_likelihoods[leader], nominal_lead)
    if table.has_disputes and has_any(table.distinct_value_count):
        probabilities = _reserve_unclaimed_values(table, probabilities, voter_count)
    return ProbabilityEstimate(probabilities, nominal_lead)


def discount_common_origins(decisions: DecisionTable) -> None:
    """Move two votes against one toward even odds, as far as the two may share an origin.

    The majority still stands, so this contests no fact. Rulings on the key verify the pair's records.
    """
    table, count, probabilities = decisions.table, decisions.count, decisions.probabilities
    if not has_any(table.common_origin):
        return
    is_counted = np.ones(len(table.fact), np.bool_) if count.is_counted is None else count.is_counted
    backer_count = table.count_by_fact(is_counted & (table.slot == decisions.ranking.leader[table.fact]))
    applies = (backer_count == 2) & (table.count_by_fact(is_counted) == 3) & (table.slot_count == 2)
    checks = _CHECKS_PER_RULING * np.minimum.reduceat(table.rulings, table.first_vote)
    share = table.common_origin * _HALF_VERIFIED_CHECKS / (_HALF_VERIFIED_CHECKS + checks)
    share *= applies & ~table.max_by_fact(table.fixed)
    mean = np.add.reduceat(probabilities, table.first_slot) / table.slot_count
    probabilities += share[table.slot_fact] * (mean[table.slot_fact] - probabilities)
    decisions.flags |= (share >= 0.5) * COMMON_ORIGIN


def _reserve_unclaimed_values(
    table: VoteTable, probabilities: FloatArray, voter_count: IntArray
) -> FloatArray:
    """Give the unclaimed values of a key with few values their share of a dispute in which no two agree.

    If errors are independent and uniform, their total odds against one claimed value are those of an error,
    times the fraction of wrong values that are unclaimed.
    """
    error_rate = np.minimum(table.error_rate, 0.5)
    odds = (
        error_rate / (1 - error_rate) * _compute_unclaimed_share(table.distinct_value_count, table.slot_count)
    )
    odds *= (voter_count == table.slot_count) & (voter_count > 1)
    return np.asarray(
        probabilities / (1 + odds * np.minimum.reduceat(probabilities, table.first_slot))[table.slot_fact]
    )


def _compute_unclaimed_share(value_count: IntArray, slot_count: IntArray) -> FloatArray:
    """Return, by fact, the fraction of the key's wrong values that nobody claims, or 0 if it has many."""
    return np.asarray(np.maximum(value_count - slot_count, 0) / np.maximum(value_count - 1, 1))


def _raise_to_maximum(table: VoteTable, totals: IntArray, leader: IntArray) -> IntArray:
    """Return `totals` with each fact's highest total in its `leader` slot."""
    totals = totals.copy()
    totals[leader] = np.maximum.reduceat(totals, table.first_slot)
    return totals


def _compute_verified_totals(table: VoteTable, count: VoteCount, voter_count: IntArray) -> IntArray:
    """Return the totals that result from shrinking each learned reliability toward a new source's."""
    value_count = table.slot_count
    if count.is_counted is not None:
        has_votes = table.sum_by_slot(count.is_counted.astype(np.int64)) > 0
        value_count = np.add.reduceat(has_votes, table.first_slot, dtype=np.int64)
    max_peer_checks = _get_max_peer_checks(voter_count, value_count)[table.fact]
    shares = _compute_verified_share(
        np, table.reliability, table.log_odds, table.checks, table.rulings, max_peer_checks
    )
    shares[table.fixed] = 1
    return table.sum_by_slot(np.rint(count.weights * shares).astype(np.int64))


def _compute_verified_share(
    operations: Any, reliability: Any, log_odds: Any, checks: Any, rulings: Any, max_peer_checks: Any
) -> Any:
    """Return the verified share of a weight. `operations` is NumPy for columns, or `_FLOAT_OPERATIONS`."""
    checks = _CHECKS_PER_RULING * rulings + operations.minimum(checks - rulings, max_peer_checks)
    prior = constants.NEW_SOURCE_RELIABILITY
    shrunk = prior + (reliability - prior) * (checks + 1) / (checks + _HALF_VERIFIED_CHECKS)
    verified_log_odds = operations.maximum(0.1 * shrunk, operations.log(2 * shrunk / (1 - shrunk)))
    # Where `log_odds` is 0, so is the weight.
    return verified_log_odds / operations.maximum(log_odds, _MIN_LOG_ODDS)


def estimate_unanimous_probability(
    votes: Sequence[Vote], weights: Sequence[int], spread: Dispersion
) -> float:
    """Return what `estimate_probabilities` does for one fact whose `votes` agree and are not copies."""
    max_peer_checks, exponent, unclaimed_odds, discount = _compute_unanimous_terms(len(votes), spread.errors)
    verified_total = 0
    for vote, weight in zip(votes, weights, strict=True):
        record = vote.reliability, compute_log_odds(vote.reliability), vote.checks, vote.rulings
        share = 1 if vote.fixed else _compute_verified_share(_FLOAT_OPERATIONS, *record, max_peer_checks)
        verified_total += round(weight * share)
    # NumPy's power can differ from Python's in the last bit.
    odds, verified_odds = _compute_odds(np.array([sum(weights), verified_total]), exponent).tolist()
    nominal, conservative = odds / (odds + unclaimed_odds), verified_odds / (verified_odds + unclaimed_odds)
    return float(nominal + discount * min(conservative - nominal, 0))


@lru_cache(maxsize=1024)
def _compute_unanimous_terms(vote_count: int, error_rate: float) -> list[float]:
    voter_count, slot_count = np.array([vote_count]), np.array([1])
    terms = _compute_fact_terms(voter_count, slot_count, np.array([error_rate]), np.array([0]))
    return [column.item() for column in (_get_max_peer_checks(voter_count, slot_count), *terms)]


def _compute_odds(totals: IntArray, exponent: FloatArray | float) -> FloatArray:
    weights = totals / (WEIGHT_SCALE * constants.DEFAULT_VOTE_WEIGHT) + constants.CLAIMED_VALUE_BONUS
    return np.asarray(weights**exponent)


@cache_single_rows
def _get_max_peer_checks(voter_count: IntArray, value_count: IntArray) -> FloatArray:
    """Checks against other sources count only for a single vote, or for one vote against one."""
    return np.where(voter_count == np.minimum(value_count, 2), float(_MAX_PEER_CHECKS), 0)


@cache_single_rows
def _compute_fact_terms(
    voter_count: IntArray, slot_count: IntArray, error_rate: FloatArray, value_count: IntArray
) -> _FactTerms:
    exponent = constants.ODDS_EXPONENT * (
        1 + constants.EXPONENT_GROWTH_RATE * np.log(np.maximum(voter_count / 3, 1))
    )
    error_ratio = np.minimum(error_rate, 0.5) / constants.DEFAULT_DISPERSION.errors
    unclaimed = constants.UNCLAIMED_ODDS * error_ratio**constants.ERROR_RATE_EXPONENT
    unclaimed_share = _compute_unclaimed_share(value_count, slot_count)
    unclaimed *= np.where((value_count > 0) & (slot_count > 1), unclaimed_share, 1)
    unclaimed += np.where(slot_count == 1, constants.UNDISPUTED_EXTRA_ODDS, 1 - constants.MAX_PROBABILITY)
    discount = np.interp(voter_count, (_SMALL_VOTER_COUNT, MIN_CROWD_SIZE), (1, 0))
    return _FactTerms(exponent, unclaimed, discount)


def _convert_totals(table: VoteTable, totals: IntArray, terms: _FactTerms) -> FloatArray:
    """Return `compute_probabilities` of every fact."""
    odds = _compute_odds(totals, table.repeat_by_slot(terms.exponent))
    claimed_odds = np.add.reduceat(odds, table.first_slot) if table.has_disputes else odds
    probabilities: FloatArray = odds / table.repeat_by_slot(claimed_odds + terms.unclaimed_odds)
    return probabilities


def _convert_likelihoods(table: VoteTable, totals: IntArray, voter_count: IntArray) -> FloatArray:
    """Convert `totals`, which are 100 times the log-likelihoods under confusion tables, to probabilities."""
    fact = table.slot_fact
    scale = 1 / (1 + _LIKELIHOOD_DECAY * (voter_count - 1)) / 100
    odds = np.exp((totals - np.maximum.reduceat(totals, table.first_slot)[fact]) / WEIGHT_SCALE * scale[fact])
    peer_share = 1 - np.minimum.reduceat(table.rulings / np.maximum(table.checks, 1), table.first_vote)
    misfit = _MISFIT_PROBABILITY * peer_share * np.sqrt(3 / np.maximum(table.source_count, 3))
    uniform_share = (1 - (1 - misfit) * (1 - _UNINFORMATIVE_PROBABILITY / np.sqrt(voter_count)))[fact]
    shares = odds / np.add.reduceat(odds, table.first_slot)[fact]
    probabilities: FloatArray = constants.MAX_PROBABILITY * (
        (1 - uniform_share) * shares + uniform_share / table.slot_count[fact]
    )
    return probabilities
