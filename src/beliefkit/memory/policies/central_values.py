"""Select the claimed number that is nearest to all votes, for many facts at once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.policies.quantities import select_heaviest_unit
from beliefkit.memory.policies.vote_table import BoolArray, FloatArray, IntArray, has_any

_DISTANCE_EXPONENT = 0.8
"""At 1, the result is the weighted median. Below 1, a number that several sources share gains on it."""
_CANDIDATE_RADIUS = 16
"""A candidate is at most this many distinct numbers from the weighted median, which bounds the cost."""
_TIE_TOLERANCE = 1e-12
"""Costs that differ by less than this fraction are equal but for rounding."""
_MAX_QUANTILE_OFFSET = 0.25
"""The average of estimates is limited to this fraction of the total weight from their median."""
_OUTLIER_FACTOR = 5
"""An estimate is an outlier beyond this multiple of the distance that contains most estimates."""


class _DistinctNumbers(NamedTuple):
    """One row per distinct number of a fact, sorted by fact and then by number."""

    fact: IntArray
    number: FloatArray
    weight: IntArray
    first_vote: IntArray
    """The index of the first vote for the number."""
    bounds: IntArray
    """The offset of each fact's rows, followed by the row count."""

    def find_quantiles(self, share: float) -> IntArray:
        """Return each fact's first row at which the cumulative weight reaches `share` of its total."""
        cumulative = np.concatenate([[0], self.weight.cumsum()])
        start, end = cumulative[self.bounds[:-1]], cumulative[self.bounds[1:]]
        return np.asarray(
            cumulative.searchsorted(start + np.ceil(share * (end - start)).astype(np.int64)) - 1
        )


def find_central_values(evidences: Sequence[Evidence], weights: Iterable[Mapping[int, int]]) -> list[str]:
    """Return each fact's claimed value that is nearest to all the votes of its heaviest unit.

    `weights` has, for each fact, the weight by id of every vote that takes part.
    """
    if not evidences:
        return []
    rows: list[tuple[int, float, int, str]] = []
    for fact, (evidence, weight_by_id) in enumerate(zip(evidences, weights, strict=True)):
        votes = sorted(
            (vote for vote in evidence.votes if vote.id in weight_by_id), key=attrgetter("arrived")
        )
        if not any(weight_by_id.values()):
            weight_by_id = dict.fromkeys(weight_by_id, 1)
        totals: Counter[str] = Counter()
        for vote in votes:
            totals[vote.value] += weight_by_id[vote.id]
        numbers = select_heaviest_unit(totals)
        rows += [(fact, numbers[v.value], weight_by_id[v.id], v.value) for v in votes if v.value in numbers]
    *columns, tokens = zip(*rows, strict=True)
    fact_column, number_column, weight_column = map(np.array, columns)
    is_estimate = np.array([evidence.spread.estimates for evidence in evidences])
    indices = find_central_votes(fact_column, number_column, weight_column, is_estimate)
    return [tokens[index] for index in indices.tolist()]


def find_central_votes(
    fact: IntArray, number: FloatArray, weight: IntArray, is_estimate: BoolArray
) -> IntArray:
    """Return, for each fact, the index of the first vote for its central number.

    Looked-up figures are often exactly right, so the number with the least total distance wins. The errors of
    estimates cancel out, so the number nearest to their mean wins. A tie goes to the lowest vote index.

    Args:
        fact: Each vote's index into `is_estimate`. Every fact must have a vote with a positive weight.
        number: Each vote's number. The numbers of one fact must have the same unit.
        weight: Each vote's weight.
        is_estimate: For each fact, whether its votes are independent estimates.
    """
    order = np.lexsort((weight, number, fact))
    fact, number, weight = fact[order], number[order], weight[order]
    starts = np.concatenate([[True], (fact[1:] != fact[:-1]) | (number[1:] != number[:-1])]).nonzero()[0]
    distinct = _DistinctNumbers(
        fact[starts],
        number[starts],
        np.add.reduceat(weight, starts),
        np.minimum.reduceat(order, starts),
        fact[starts].searchsorted(np.arange(len(is_estimate) + 1)),
    )
    median = distinct.find_quantiles(0.5)
    cost, margin = np.full(len(starts), np.inf), np.zeros(len(starts))
    if has_any(~is_estimate):
        is_near = abs(np.arange(len(starts)) - median[distinct.fact]) <= _CANDIDATE_RADIUS
        rows = (is_near & ~is_estimate[distinct.fact]).nonzero()[0]
        cost[rows], margin[rows] = _sum_distances(distinct, rows, distinct.number[median])
    if has_any(is_estimate):
        low, high = (distinct.find_quantiles(0.5 + sign * _MAX_QUANTILE_OFFSET) for sign in (-1, 1))
        rows = _concatenate_ranges(low[is_estimate], (high - low + 1)[is_estimate])
        offset = number - distinct.number[median][fact]
        cost[rows] = abs(offset[starts] - _compute_robust_means(fact, offset, weight)[distinct.fact])[rows]
        margin[rows] = cost[rows]
    margin *= _TIE_TOLERANCE
    is_best = cost - margin <= np.minimum.reduceat(cost + margin, distinct.bounds[:-1])[distinct.fact]
    return np.minimum.reduceat(np.where(is_best, distinct.first_vote, len(order)), distinct.bounds[:-1])


def _concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    return np.asarray(np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths))


def _sum_distances(
    distinct: _DistinctNumbers, rows: IntArray, medians: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the total distance of each of `rows` less that of the median, and the size of its terms."""
    facts = distinct.fact[rows]
    lengths = distinct.bounds[facts + 1] - distinct.bounds[facts]
    other, candidate = (
        _concatenate_ranges(distinct.bounds[facts], lengths),
        np.arange(len(rows)).repeat(lengths),
    )
    # Subtract the median's term from each term, or a huge claim would absorb the others in rounding.
    terms = distinct.weight[other] * (
        abs(distinct.number[other] - distinct.number[rows][candidate]) ** _DISTANCE_EXPONENT
        - (abs(distinct.number - medians[distinct.fact]) ** _DISTANCE_EXPONENT)[other]
    )
    return np.bincount(candidate, terms), np.bincount(candidate, abs(terms))  # type: ignore[return-value]


def _compute_robust_means(fact: IntArray, offset: FloatArray, weight: IntArray) -> FloatArray:
    """Return weighted means without outliers. Weights scale as 1/error, and a mean needs 1/error²."""
    distance, counts = abs(offset), np.bincount(fact)
    rank = np.where(counts > 4, (3 * counts - 1) // 4, counts // 2)
    cutoff = _OUTLIER_FACTOR * distance[np.lexsort((distance, fact))][counts.cumsum() - counts + rank]
    precision = (distance <= cutoff[fact]) * np.maximum(weight, 1.0) ** 2
    return np.asarray(np.bincount(fact, precision * offset) / np.bincount(fact, precision))
