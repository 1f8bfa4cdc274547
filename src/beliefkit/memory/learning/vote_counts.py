"""Votes indexed for counting, and exact arithmetic that makes results independent of numbering."""

from functools import cached_property
from math import lgamma

import numpy as np

from beliefkit.common.arrays import rank_numbers, sort_unique
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray, Votes


def round_to_grid(numbers: FloatArray, bits: int = 20) -> FloatArray:
    """Round to a binary grid, on which float64 sums are exact and therefore independent of order."""
    rounded = numbers * 2.0**bits
    np.rint(rounded, out=rounded)
    rounded *= 2.0**-bits
    return rounded


def compute_log_gamma(numbers: FloatArray) -> FloatArray:
    """Return the log-gamma of a vector. Importing `scipy.special` takes as long as a million such calls."""
    return np.fromiter(map(lgamma, numbers.tolist()), np.float64, len(numbers))


def sum_by_index(index: IntArray, weights: FloatArray | BoolArray, size: int = 0) -> FloatArray:
    """Sum the weights that share an index."""
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def encode_pairs(first: IntArray, second: IntArray) -> IntArray:
    """Number the distinct pairs from 0, in sorted order."""
    pairs = first * np.int64(second.max(initial=0) + 1)
    pairs += second
    return rank_numbers(pairs)


def count_distinct_by(first: IntArray, second: IntArray) -> IntArray:
    """For each value in `first`, count the distinct values paired with it in `second`."""
    size = np.int64(second.max(initial=0) + 1)
    return np.bincount(sort_unique(first * size + second) // size)


def find_group_max(index: IntArray, scores: FloatArray | IntArray) -> FloatArray:
    """For each score, return the maximum of the scores that share its index."""
    maxima = np.full(index.max(initial=0) + 1, -np.inf)
    np.maximum.at(maxima, index, scores.astype(np.float64, copy=False))
    return maxima[index]


def compute_group_softmax(index: IntArray, scores: FloatArray) -> FloatArray:
    """Convert log odds to probabilities that sum to 1 within each index."""
    odds = round_to_grid(np.exp(scores - find_group_max(index, scores)))
    return round_to_grid(odds / sum_by_index(index, odds)[index])


class VoteIndex:
    """Votes indexed by *option*: one value claimed on one item. An item's options are adjacent."""

    def __init__(self, votes: Votes) -> None:
        self.votes = votes
        self.source_count = int(votes.source.max()) + 1
        self.option = encode_pairs(votes.item, votes.value)
        self.item = np.zeros(self.option.max() + 1, np.int32)
        self.value = np.zeros_like(self.item)
        self.item[self.option] = votes.item
        self.value[self.option] = votes.value
        self.ruled: BoolArray = votes.ruled[self.item] >= 0
        self.upheld: BoolArray = votes.ruled[self.item] == self.value

    def compute_relative_confidence(self, rows: IntArray) -> FloatArray:
        """Return confidence relative to the source's own mean, so that inflating it earns no reliability."""
        confidence = round_to_grid(self.votes.confidence[rows] + 1.0)
        return np.minimum(confidence / self._mean_confidence[self.votes.source[rows]], 2)

    @cached_property
    def _mean_confidence(self) -> FloatArray:
        totals = sum_by_index(self.votes.source, round_to_grid(self.votes.confidence + 1.0))
        return totals / np.maximum(np.bincount(self.votes.source), 1)

    def compute_probabilities(self, scores: FloatArray) -> FloatArray:
        """Return the probability of each option, from the log odds in `scores` and the rulings."""
        return np.where(self.ruled, self.upheld, compute_group_softmax(self.item, scores))


class VoterGroups:
    """Independent voters: the members of a copy group that claim the same option share one vote."""

    def __init__(self, vote_index: VoteIndex, group_labels: IntArray) -> None:
        """`group_labels` has one label per vote, which is equal for copies."""
        self.labels = group_labels
        self._shared_vote_ids: IntArray | None = None
        self.share: FloatArray = np.broadcast_to(1.0, len(group_labels))
        if np.array_equal(group_labels, vote_index.votes.source):
            counts = np.bincount(vote_index.option)
        else:
            self._shared_vote_ids = ids = encode_pairs(vote_index.option, group_labels)
            self.share = round_to_grid(1 / np.bincount(ids)[ids], 30)
            counts = np.rint(sum_by_index(vote_index.option, self.share)).astype(np.int64)
        self.voter_counts: IntArray = counts
        """The number of independent voters for each option."""

    def split_weights(self, weights: FloatArray) -> FloatArray:
        """Give each shared vote its strongest member's weight, split among the members."""
        if self._shared_vote_ids is None:
            return round_to_grid(weights)
        return round_to_grid(find_group_max(self._shared_vote_ids, weights) * self.share)
