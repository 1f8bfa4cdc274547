"""Enforce one-to-one assignment: a name matches at most one name in each other source."""

from collections.abc import Sequence

import numpy as np

from beliefkit.common.arrays import find_distinct, rank_numbers
from beliefkit.memory.matching import text
from beliefkit.memory.matching.profiles import BoolArray, FloatArray, IntArray

_ITERATIONS = 10
_MAX_TOTAL_PROBABILITY = 0.998
"""Below 1, so that neither of two tied candidates reaches the match threshold."""


class Origins:
    """Groups records by origin, meaning their set of sources. Origins are numbered by frequency."""

    def __init__(self, indexes: IntArray, source_sets: Sequence[frozenset[int]]) -> None:
        """Record `i` has the sources `source_sets[indexes[i]]`. Each of `source_sets` must be in use."""
        order = np.argsort(-np.bincount(indexes), kind="stable")
        ordered = [source_sets[index] for index in order.tolist()]
        self.ids = np.argsort(order)[indexes]
        self.sizes = np.bincount(self.ids)
        _, columns = np.unique([source for sources in ordered for source in sources], return_inverse=True)
        starts = np.cumsum([0, *map(len, ordered)])
        self.sources = text.Matrix((np.ones(len(columns)), columns, starts))

    def has_common_source(self, a: IntArray, b: IntArray) -> BoolArray:
        """Return, for each pair, whether some source has claims on both records."""
        origin_pairs, _, pair_indexes = find_distinct(self.ids[a] * len(self.sizes) + self.ids[b])
        return (text.compute_dot_products(self.sources, *np.divmod(origin_pairs, len(self.sizes))) > 0)[
            pair_indexes
        ]


class AssignmentModel:
    """Models competition between pairs. Each name has one slot per source.

    Each endpoint of a pair occupies its slot for every source of the other endpoint. Names with the same
    value in `cluster_ids` are known duplicates and share their slots.
    """

    def __init__(self, origins: Origins, a: IntArray, b: IntArray, cluster_ids: IntArray) -> None:
        names, width = np.concatenate([a, b]), origins.sources.shape[1]
        required_slots = origins.sources[origins.ids[np.concatenate([b, a])]]
        self._starts = required_slots.indptr[:-1]
        self._endpoint = np.repeat(np.arange(len(names)), np.diff(required_slots.indptr))
        self._slot = rank_numbers(cluster_ids[names[self._endpoint]] * width + required_slots.indices)
        origin = origins.ids[names[self._endpoint]]
        self._block = rank_numbers(origin * width + required_slots.indices)
        self._block_size = origins.sizes[origin]
        self._pair_count = len(a)
        self._competition = np.ones(len(names))

    def compute_probabilities(self, odds: FloatArray) -> FloatArray:
        """Convert each pair's independent `odds` to a probability that accounts for competing pairs.

        This is belief propagation over matchings: Williams and Lau, "Approximate evaluation of marginal
        association probabilities with belief propagation", 2014.
        """
        endpoint_odds, pair_count = np.tile(odds, 2), self._pair_count
        for _ in range(_ITERATIONS):
            messages = (endpoint_odds / np.roll(self._competition, pair_count))[self._endpoint]
            competing_total = np.bincount(self._slot, messages)[self._slot] - messages
            self._competition = 1 + np.maximum.reduceat(np.maximum(competing_total, 0), self._starts)
        adjusted_odds = odds / (self._competition[:pair_count] * self._competition[pair_count:])
        probability = adjusted_odds / (1 + adjusted_odds)
        # Messages converge slowly among tied pairs, so rescale any slot whose total probability exceeds 1.
        slot_total = np.bincount(self._slot, np.tile(probability, 2)[self._endpoint])[self._slot]
        excess = np.maximum.reduceat(np.maximum(slot_total / _MAX_TOTAL_PROBABILITY, 1), self._starts)
        return np.asarray(probability / np.maximum(excess[:pair_count], excess[pair_count:]))

    def compute_unmatched_probabilities(self, probabilities: FloatArray) -> FloatArray:
        """Return, for each pair, the probability that two names from its origins are both unmatched."""
        matched = np.bincount(self._block, np.tile(probabilities, 2)[self._endpoint])[self._block]
        unmatched = np.minimum.reduceat(1 - matched / (self._block_size + 3), self._starts).clip(0.02)
        return np.asarray(unmatched[: self._pair_count] * unmatched[self._pair_count :])
