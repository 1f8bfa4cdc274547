"""The stages of `decide_facts` that weigh votes: by source record, by copy group and by confusion table."""

from typing import NamedTuple

import numpy as np

from beliefkit.memory.policies.vote_table import (
    NO_INDEX,
    NO_TIME,
    BoolArray,
    FloatArray,
    IntArray,
    VoteTable,
    has_any,
    sort_within_segments,
    sum_by_index,
)
from beliefkit.memory.policies.weights import WEIGHT_SCALE


def scale_weights(weights: FloatArray) -> IntArray:
    """Convert weights to integer units, so that sums are exact and independent of order."""
    return np.rint(weights * WEIGHT_SCALE).astype(np.int64)


def weigh_votes(table: VoteTable, decay: FloatArray | None = None) -> IntArray:
    weights = table.log_odds * table.confidence
    return scale_weights(weights if decay is None else weights * decay)


def find_copied_votes(table: VoteTable, weights: IntArray) -> BoolArray | None:
    """Return the mask of the votes that repeat a stronger vote from the same copy group, or None."""
    if not table.has_agreements or len(grouped := (table.group != NO_INDEX).nonzero()[0]) < 2:
        return None
    keys = table.group, weights, table.date, np.where(table.changed_at == NO_TIME, 0, 1), table.confidence
    ordered = grouped[sort_within_segments(table.slot[grouped], *(key[grouped] for key in keys))]
    slot, group = table.slot[ordered], table.group[ordered]
    is_copy = np.zeros(len(weights), np.bool_)
    is_copy[ordered[1:]] = (slot[1:] == slot[:-1]) & (group[1:] == group[:-1])
    return is_copy if has_any(is_copy) else None


class ConfusionWeights(NamedTuple):
    applies: BoolArray
    """By fact. The other columns are meaningful only for these facts."""
    weights: IntArray
    totals: IntArray


def compute_confusion_weights(
    table: VoteTable, is_counted: BoolArray | None, decay: FloatArray | None
) -> ConfusionWeights | None:
    """Return weights and totals from per-source confusion tables (Dawid and Skene, 1979), or None.

    The model does not apply to a fact with a single value, an unseen value, a stated change, or a source with
    a fixed reliability. Totals after the top two may be negative.
    """
    if table.likelihoods is None:
        return None
    vote, slot, log_likelihood, log_prior = table.likelihoods
    is_excluded = table.fixed | (table.changed_at != NO_TIME)
    is_excluded[vote[np.isnan(log_likelihood)]] = True
    if is_counted is not None:
        is_excluded &= is_counted
        log_likelihood = log_likelihood * is_counted[vote]
    applies = (table.slot_count > 1) & ~table.max_by_fact(is_excluded)
    applies[table.slot_fact[np.isnan(log_prior)]] = False
    if not has_any(applies):
        return None

    scale = (table.confidence if decay is None else table.confidence * decay) * WEIGHT_SCALE
    terms = np.rint(np.nan_to_num(log_likelihood) * scale[vote]).astype(np.int64)
    priors = scale_weights(np.nan_to_num(log_prior) * 100)
    scores = priors + sum_by_index(slot, terms, len(priors))
    ranked = sort_within_segments(table.slot_fact, scores)
    first, second = ranked[table.first_slot], ranked[table.first_slot + applies]

    def select_terms(slot_by_vote: IntArray) -> IntArray:
        return sum_by_index(vote, terms * (slot == slot_by_vote[vote]), len(table.slot))

    # Log-likelihoods have no natural zero. Subtracting the lower of the two leading values from each vote's
    # terms preserves the ranking, and makes their totals the evidence for one over the other.
    floors = np.minimum(select_terms(first[table.fact]), select_terms(second[table.fact]))
    fact_floors = np.add.reduceat(floors, table.first_vote) + np.minimum(priors[first], priors[second])
    return ConfusionWeights(
        applies, np.maximum(select_terms(table.slot) - floors, 0), scores - fact_floors[table.slot_fact]
    )
