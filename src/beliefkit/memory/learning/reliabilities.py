"""Compute source records from majority votes. A verdict never affects the record that it depends on."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from beliefkit.common.arrays import find_distinct
from beliefkit.memory.core.reliability import (
    DEFAULT_PRIOR,
    MIN_CROWD_SIZE,
    Prior,
    compute_log_odds,
    compute_reliability,
)
from beliefkit.memory.learning.vote_counts import (
    VoteIndex,
    VoterGroups,
    compute_log_gamma,
    encode_pairs,
    find_group_max,
    round_to_grid,
    sum_by_index,
)
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray

MIN_ITEMS_FOR_PRIOR = 200
"""The minimum number of checked items for fitting the prior."""
# No mean exceeds the default's, so a new source never starts higher than it would in an empty store.
CANDIDATE_PRIORS = [
    Prior(mean * size, size) for mean in (0.5, 0.6, 0.7) for size in (4.0, 8.0, 16.0, 32.0, 64.0)
]
MIN_LOG_BAYES_FACTOR = 5.0
"""The margin by which a model must outperform the simpler model that it would replace."""


class TruthEstimate(NamedTuple):
    truth: IntArray
    """For each item, the value that its votes are checked against, or -1 if they are unchecked."""
    probabilities: FloatArray
    """For each option, the approximate probability that it is true."""
    prior: Prior


def estimate_truth(index: VoteIndex, voters: VoterGroups, is_categorical: BoolArray) -> TruthEstimate:
    """Check each vote against the ruling, or else against the majority value.

    Items with at least `MIN_CROWD_SIZE` voters are then recounted once, with each voter weighted by its
    first-pass record on the other items. This lets an accurate minority outweigh an inaccurate majority. Only
    categorical items are checked.
    """
    votes = index.votes
    voter_counts = np.bincount(index.item, voters.voter_counts)
    unruled = is_categorical & (votes.ruled < 0)
    truth = np.where(is_categorical, votes.ruled, -1)
    # Most items have one option and need no count: it is true if two voters claim it.
    is_split = np.bincount(index.item) > 1
    unanimous = (unruled & ~is_split & (voter_counts > 1))[index.item]
    truth[index.item[unanimous]] = index.value[unanimous]
    _assign_majority(truth, index, voters, unruled & is_split)

    checked, agreed = truth[votes.item] >= 0, truth[votes.item] == votes.value
    checks, credit = sum_by_index(votes.source, checked), sum_by_index(votes.source, agreed)
    prior = (
        _fit_prior(credit, checks) if np.count_nonzero(truth >= 0) >= MIN_ITEMS_FOR_PRIOR else DEFAULT_PRIOR
    )
    # Excluding an item removes nothing, a miss or a hit from a record.
    exclusions = [(0, 0), (0, 1), (1, 1)]
    log_odds = [
        [
            compute_log_odds(compute_reliability(max(0, hits - hit), max(0, count - check), prior))
            for hit, check in exclusions
        ]
        for hits, count in zip(credit.tolist(), checks.tolist(), strict=True)
    ]
    weights = round_to_grid(np.array(log_odds))[votes.source, checked.astype(np.int8) + agreed]
    _assign_majority(truth, index, voters, unruled & is_split & (voter_counts >= MIN_CROWD_SIZE), weights)
    return TruthEstimate(
        truth, index.compute_probabilities(sum_by_index(index.option, voters.split_weights(weights))), prior
    )


def _assign_majority(
    truth: IntArray, index: VoteIndex, voters: VoterGroups, mask: BoolArray, weights: FloatArray | None = None
) -> None:
    """Set `truth` for the items in `mask`, by the rule of `find_majority_value`."""
    if not len(options := np.flatnonzero(mask[index.item])):
        return
    totals: IntArray | FloatArray = voters.voter_counts[options]
    if weights is not None:
        rows = np.flatnonzero(mask[index.votes.item])
        voter = encode_pairs(index.option[rows], voters.labels[rows])
        rows, voter_weights = (
            rows[first := find_distinct(voter).first_rows],
            find_group_max(voter, weights[rows])[first],
        )
        totals = sum_by_index(index.option[rows], voter_weights)[options]
    item = index.item[options]
    is_leader = totals == find_group_max(item, totals)
    is_winner = is_leader & (sum_by_index(item, is_leader)[item] == 1) & (voters.voter_counts[options] > 1)
    truth[item] = -1
    truth[item[is_winner]] = index.value[options[is_winner]]


def _fit_prior(credit: FloatArray, checked: FloatArray) -> Prior:
    """Return the beta prior that maximizes the likelihood of the records (empirical Bayes).

    If sources differ no more than sampling noise explains, a strong prior wins and votes get similar weights.
    """
    terms = [np.unique(term, return_inverse=True) for term in (credit, checked - credit, checked)]

    def score_prior(prior: Prior) -> float:
        offsets = (prior.credit, prior.checked - prior.credit, prior.checked)
        agreed, disagreed, total = (
            (compute_log_gamma(distinct + offset) - lgamma(offset))[indexes]
            for (distinct, indexes), offset in zip(terms, offsets, strict=True)
        )
        return float(round_to_grid(agreed + disagreed - total).sum())

    best = max(CANDIDATE_PRIORS, key=score_prior)
    return best if score_prior(best) > score_prior(DEFAULT_PRIOR) + MIN_LOG_BAYES_FACTOR else DEFAULT_PRIOR
