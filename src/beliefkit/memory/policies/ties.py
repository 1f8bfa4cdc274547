"""The stage that keeps records from other keys out of a tied vote."""

from dataclasses import replace

import numpy as np

from beliefkit.memory.core.probability import NEW_SOURCE_RELIABILITY
from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.policies.vote_table import NO_TIME, VoteTable, has_any
from beliefkit.memory.policies.vote_weights import find_copied_votes, scale_weights


def restrict_tied_records(table: VoteTable) -> VoteTable:
    """Return `table`, with `key_reliability` as the reliability on each fact that is tied without records.

    A source that spells countries as the others do is no likelier to be right about revenue. A fact with a
    stated change, or with votes at least a day apart, is not tied.
    """
    if len(table.tokens) == table.fact_count or not has_any(
        differs := table.key_reliability != table.reliability
    ):
        return table
    log_odds = np.where(table.fixed, table.log_odds, compute_log_odds(NEW_SOURCE_RELIABILITY))
    weights = scale_weights(log_odds * table.confidence)
    if (is_copy := find_copied_votes(table, weights)) is not None:
        weights *= ~is_copy
    totals = table.sum_by_slot(weights)
    is_highest = totals == np.maximum.reduceat(totals, table.first_slot)[table.slot_fact]
    if not has_any(is_tied := np.add.reduceat(is_highest, table.first_slot, dtype=np.int64) > 1):
        return table
    is_dated = (table.changed_at != NO_TIME) | (
        table.max_by_fact(table.date)[table.fact] - table.date >= MICROSECONDS_PER_DAY
    )
    is_tied &= table.max_by_fact(differs) & ~table.max_by_fact(is_dated)
    rows = is_tied[table.fact].nonzero()[0]
    reliability, log_odds = table.reliability.copy(), table.log_odds.copy()
    reliability[rows] = table.key_reliability[rows]
    log_odds[rows] = list(map(compute_log_odds, reliability[rows].tolist()))
    return replace(table, reliability=reliability, log_odds=log_odds, uses_key_records=is_tied)
