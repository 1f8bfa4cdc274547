"""The first pass of `forward_filter`, on the columns of many facts at once."""

import numpy as np

from beliefkit.common.arrays import find_distinct, sort_rows
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE
from beliefkit.memory.policies.forward_filter import MAX_CHANGE_PROBABILITY, WEIGHT_PER_NAT
from beliefkit.memory.policies.vote_table import FloatArray, IntArray, VoteTable, has_any

_MAX_NATS = 600
"""`exp` overflows not far above this."""


def compute_age_shares(table: VoteTable, weights: IntArray, spans: IntArray) -> FloatArray | None:
    """Return `TimeShares.age_shares` for every vote, or None if each disputed fact has one date.

    `spans` has the time from each fact's first vote to its last. Step `n` applies each fact's `n`th vote.
    """
    half_lives = np.where(table.half_life, table.half_life, DEFAULT_HALF_LIFE)
    resolutions = np.minimum(MICROSECONDS_PER_DAY, half_lives // 30)
    if not has_any(is_dated := (table.slot_count > 1) & (spans >= resolutions)):
        return None
    order = sort_rows(table.fact, table.verified_at)
    ranks = np.arange(len(order)) - table.first_vote[table.fact]
    current_times, shares = table.verified_at[order[table.first_vote]], np.ones(len(order))
    positions = np.flatnonzero(is_dated[table.fact])
    for step in range(1, table.vote_count.max()):
        positions = positions[table.vote_count[table.fact[positions]] > step]
        new_votes = order[positions[ranks[positions] == step]]
        facts, times = table.fact[new_votes], table.verified_at[new_votes]
        is_later = times - current_times[facts] >= resolutions[facts]
        facts, times = facts[is_later], times[is_later]
        probabilities = np.zeros(table.fact_count)
        probabilities[facts] = -np.expm1(-np.log(2) * (times - current_times[facts]) / half_lives[facts])
        current_times[facts] = times
        votes = order[positions[(ranks[positions] < step) & (probabilities[table.fact[positions]] > 0)]]
        slots, _, slot_index = find_distinct(table.slot[votes])
        slot_weights = np.bincount(slot_index, weights[votes] * shares[votes])
        totals = np.maximum(slot_weights, 1) / WEIGHT_PER_NAT
        excess, fact = np.expm1(np.minimum(totals, _MAX_NATS)), table.slot_fact[slots]
        mean_excess = np.bincount(fact, excess)[fact] / (table.slot_count[fact] + 1)
        probability = np.minimum(probabilities[fact], MAX_CHANGE_PROBABILITY)
        kept_totals = np.log1p(excess * (1 - probability) / (1 + probability * mean_excess))
        shares[votes] *= np.where(slot_weights < 1, 1, kept_totals / totals)[slot_index]
    return shares
