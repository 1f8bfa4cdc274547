"""Learn per-source confusion tables for keys with few values: Dawid–Skene with shrinkage.

Arrays of counts and of probabilities are indexed `[source, claimed, true]`.
"""

from collections.abc import Iterator
from math import lgamma

import numpy as np

from beliefkit.common.arrays import find_distinct, sort_rows
from beliefkit.memory.core.reliability import DEFAULT_PRIOR, ConfusionModel
from beliefkit.memory.learning.reliabilities import MIN_LOG_BAYES_FACTOR
from beliefkit.memory.learning.vote_counts import (
    VoteIndex,
    VoterGroups,
    compute_group_softmax,
    compute_log_gamma,
    count_distinct_by,
    round_to_grid,
    sum_by_index,
)
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray

MAX_VALUES = 12
MIN_ITEMS = 50
MIN_VOTERS = 3
"""Two disagreeing sources do not show which is wrong, so tables are learned from larger items."""
MAX_ITERATIONS = 20
TOLERANCE = 0.002
PRIOR_STRENGTHS = (2.0, 4.0, 8.0, 16.0, 64.0, 256.0)
"""Candidate pseudo-counts that shrink each column of a table toward its expected values."""


def learn_confusions(
    index: VoteIndex, voters: VoterGroups, probabilities: FloatArray, is_categorical: BoolArray
) -> dict[int, ConfusionModel]:
    """Return the confusion model of each key that needs one, learned from the categorical items.

    `probabilities` has an initial estimate for each option.
    """
    confusions = {}
    for key, vote_indices in _select_eligible_keys(index, voters, is_categorical):
        key_votes = _KeyVotes(index, voters, vote_indices)
        initial = probabilities[key_votes.options]
        if key_votes.should_use_tables(initial):
            confusions[key] = key_votes.fit_model(initial)
    return confusions


def _select_eligible_keys(
    index: VoteIndex, voters: VoterGroups, is_categorical: BoolArray
) -> Iterator[tuple[int, IntArray]]:
    """Yield each key that has few values and many items, with the indices of its training votes."""
    votes = index.votes
    is_informative = (np.bincount(index.item, voters.voter_counts) >= MIN_VOTERS) | (votes.ruled >= 0)
    checked = (is_categorical & is_informative)[votes.item]
    key = votes.key[checked]
    value_counts, item_counts = (
        count_distinct_by(key, column[checked]) for column in (votes.value, votes.item)
    )
    eligible = np.flatnonzero((value_counts > 1) & (value_counts <= MAX_VALUES) & (item_counts >= MIN_ITEMS))
    selected = np.flatnonzero(checked & np.isin(votes.key, eligible))
    by_key = selected[sort_rows(votes.key[selected])]
    groups = np.split(by_key, np.searchsorted(votes.key[by_key], eligible[1:]))
    return zip(eligible.tolist(), groups, strict=False)


class _KeyVotes:
    """One key's votes. As in the policy, only a value that is claimed on an item can be true."""

    def __init__(self, index: VoteIndex, voters: VoterGroups, selected: IntArray) -> None:
        from scipy.sparse import csr_array

        votes = index.votes
        self.values, _, claimed = find_distinct(votes.value[selected])
        self.sources, _, source = find_distinct(votes.source[selected])
        items, _, item = find_distinct(votes.item[selected])
        self.options, first_vote, _ = find_distinct(index.option[selected])
        self.item, self.value = item[first_vote], claimed[first_vote]
        self.value_count = len(self.values)
        self.confidence = max(1.0, float(round_to_grid(votes.confidence[selected] * 1.0).mean()))
        self.is_ruled = index.ruled[self.options]

        cells, shape = (
            (item, source * self.value_count + claimed),
            (len(items), len(self.sources) * self.value_count),
        )
        weights = round_to_grid(voters.share[selected] * index.compute_relative_confidence(selected), 10)
        self.weights = csr_array((weights, cells), shape=shape)
        self.claims = csr_array((np.ones(len(selected)), cells), shape=shape).T

    def compute_counts(self, probabilities: FloatArray) -> FloatArray:
        truth = np.zeros((self.weights.shape[0], self.value_count))
        truth[self.item, self.value] = probabilities
        return np.asarray(self.claims @ truth).reshape(-1, self.value_count, self.value_count)

    def compute_log_prior(self, probabilities: FloatArray) -> FloatArray:
        counts = sum_by_index(self.value, probabilities, self.value_count) + 1
        return round_to_grid(np.log(counts / counts.sum()))

    def should_use_tables(self, probabilities: FloatArray) -> bool:
        """Return whether tables and base rates fit the votes better than one reliability per source.

        The shared table and the base rates are fitted, so they incur the Schwarz (BIC) penalty.
        """
        counts = self.compute_counts(probabilities)
        uniform = _compute_expected_tables(counts, np.ones((self.value_count, self.value_count)))
        table_score = max(
            _compute_log_likelihood(counts, _compute_expected_tables(counts, counts.sum(0) + 1), strength)
            for strength in PRIOR_STRENGTHS
        )
        prior_score = round_to_grid(
            probabilities * (self.compute_log_prior(probabilities)[self.value] + np.log(self.value_count))
        ).sum()
        gain = table_score + prior_score - round_to_grid(counts * np.log(uniform)).sum()
        return bool(
            gain > MIN_LOG_BAYES_FACTOR + (self.value_count**2 - 1) / 2 * np.log(self.weights.shape[0])
        )

    def fit_model(self, probabilities: FloatArray) -> ConfusionModel:
        """Run expectation–maximization, starting from the options' `probabilities`."""
        for iteration in range(MAX_ITERATIONS):
            counts = self.compute_counts(probabilities)
            expected = _compute_expected_tables(counts, counts.sum(0) + 1)
            if iteration % 10 == 0:
                # Fractional counts have less variance than real counts, and would make sources look similar.
                hard_counts = self.compute_counts(
                    compute_group_softmax(self.item, probabilities * 2.0**20) * (probabilities > 0)
                )
                strength = PRIOR_STRENGTHS[
                    np.argmax([_compute_log_likelihood(hard_counts, expected, s) for s in PRIOR_STRENGTHS])
                ]
            tables = round_to_grid(
                np.log((counts + strength * expected) / (counts.sum(1, keepdims=True) + strength))
            )
            log_prior = self.compute_log_prior(probabilities)
            scores = self.weights @ tables.reshape(-1, self.value_count) + log_prior
            previous = probabilities
            probabilities = np.where(
                self.is_ruled, previous, compute_group_softmax(self.item, scores[self.item, self.value])
            )
            if np.abs(probabilities - previous).max() < TOLERANCE:
                break
        return self._build_model(tables, log_prior)

    def _build_model(self, tables: FloatArray, log_prior: FloatArray) -> ConfusionModel:
        # Claiming a value must never count against it, or a supporting claim could displace a belief.
        tables = np.minimum(tables, tables.diagonal(axis1=1, axis2=2)[:, :, None])
        # A row's offset cancels between values. Scale so that a vote at mean confidence counts in full.
        tables = (tables - tables.min(2, keepdims=True)) * 100 / self.confidence
        by_source = dict(zip(self.sources.tolist(), tables.round(4).tolist(), strict=True))
        return ConfusionModel(self.values.tolist(), log_prior.round(4).tolist(), by_source)


def _compute_expected_tables(counts: FloatArray, pattern: FloatArray) -> FloatArray:
    """Return each source's table under the shared error `pattern`, at its own overall accuracy."""
    correct, totals = counts.trace(axis1=1, axis2=2), counts.sum((1, 2))
    mean = (correct.sum() + 1) / (totals.sum() + 2)
    rate = (correct + DEFAULT_PRIOR.checked * mean) / (totals + DEFAULT_PRIOR.checked)
    skill = rate / (1 - rate) * (pattern.sum() - pattern.trace()) / pattern.trace()
    odds = pattern / pattern.sum(0) * np.where(np.eye(len(pattern)), skill[:, None, None], 1)
    odds = round_to_grid(odds) + 2.0**-20
    return np.asarray(odds / odds.sum(1, keepdims=True))


def _compute_log_likelihood(counts: FloatArray, expected: FloatArray, strength: float) -> float:
    """Return the Dirichlet–multinomial log-likelihood of `counts`, for tables centered on `expected`."""
    nonzero = counts > 0
    pseudo_counts = strength * expected[nonzero]
    cells = compute_log_gamma(counts[nonzero] + pseudo_counts) - compute_log_gamma(pseudo_counts)
    totals = compute_log_gamma(counts.sum(1).ravel() + strength) - lgamma(strength)
    return float(round_to_grid(cells).sum() - round_to_grid(totals).sum())
