"""Detect sources that copy each other, from the minority values that they share.

Agreement on the true value is not evidence of copying, but independent sources rarely make the same errors.
"""

from typing import TYPE_CHECKING

import numpy as np

from beliefkit.memory.learning.vote_counts import (
    VoteIndex,
    VoterGroups,
    encode_pairs,
    find_group_max,
    round_to_grid,
    sum_by_index,
)
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

COPY_RATES = (0.9, 0.99)
"""The rates at which a loose copy and a close copy repeat the original."""
EVIDENCE_MARGIN = 3.0
"""The log-likelihood ratio that a pair needs, in addition to the log of the number of pairs."""
MIN_COINCIDENCE_RATE = 0.05
"""Lower bound on the probability that independent sources share a value."""
SIMILARITY_CUTOFFS = (0.75, 0.5, 0.25)
"""Candidate groups link the pairs whose similarity is at least this fraction of the maximum."""
MAX_COMPARISONS = 8_000_000
"""The maximum number of vote comparisons held in memory at once."""


class _CandidatePairs:
    """Candidate pairs of sources, with the evidence that each pair are copies."""

    def __init__(self, index: VoteIndex, first: IntArray, second: IntArray, contested: BoolArray) -> None:
        self.first, self.second, self._source_count = first, second, index.source_count
        self._shared, self._differences = _compare_pairs(index, first, second, contested)
        self.threshold = EVIDENCE_MARGIN + np.log(index.source_count * (index.source_count - 1) / 2)

    def compute_evidence(self, mask: BoolArray, probability: FloatArray) -> FloatArray:
        """Return each pair's log-likelihood ratio over the options in `mask`.

        `probability` is each option's probability under independence.
        """
        # Shared bias cannot explain perfect agreement, so cap the probability at 0.5 for close copies.
        ratios = [
            self._shared @ (round_to_grid(np.log(f / p + 1 - f)) * mask) + self._differences * np.log(1 - f)
            for f, p in zip(COPY_RATES, (probability, np.minimum(probability, 0.5)), strict=True)
        ]
        return np.asarray(np.max(ratios, axis=0))

    def cluster_sources(self, scores: FloatArray) -> IntArray:
        return _cluster_sources(self._source_count, self.first, self.second, scores)


def find_copy_groups(index: VoteIndex) -> IntArray:
    """Return one label per source, which is equal for sources that are copies."""
    counts = np.bincount(index.option)
    # These options would be minority values if all their sources were one source.
    contested = _find_minority(index, np.ones_like(counts), counts)
    if not np.any(contested & (counts > 1)):
        return np.arange(index.source_count)
    first, second = _find_candidate_pairs(index, contested, counts)
    if not len(first):
        return np.arange(index.source_count)
    pairs = _CandidatePairs(index, first, second, contested)
    scores = _score_pairs(index, pairs)
    return pairs.cluster_sources(np.maximum(scores, _score_groups(index, pairs, contested, scores > 0)))


def _score_pairs(index: VoteIndex, pairs: _CandidatePairs) -> FloatArray:
    """Test each pair separately, and return its evidence score, or 0 if it is not a copy."""
    counts = np.bincount(index.option)
    # The tested pair counts once, so a value that needs both of them to tie is a minority value.
    minority = _find_minority(index, counts - 1, counts)
    probability = _estimate_coincidence(index, counts - 1, counts, index.votes.source)
    pending = pairs.compute_evidence(minority, probability)
    scores = np.zeros(len(pending))
    if pending.max() < pairs.threshold:
        return scores
    # Count a suspected group once for its own value, or its size would make that value a majority.
    merged_counts = _count_voters(index, pairs.cluster_sources(pending * (pending >= pairs.threshold)))
    # If copies are the majority, the independent sources share a minority value. So accept the strongest
    # pairs first, and test the others again with those pairs counted once.
    while pending.max() >= pairs.threshold:
        strongest = pending >= max(pairs.threshold, 0.75 * pending.max())
        scores[strongest] = pending[strongest]
        counts = _count_voters(index, pairs.cluster_sources(scores))
        pending = pairs.compute_evidence(_find_minority(index, merged_counts, counts), probability) * (
            scores == 0
        )
    # Two groups that always oppose each other give no evidence of which one copies.
    return scores * (pairs.compute_evidence(_find_minority(index, counts, counts), probability) > 0)


def _score_groups(
    index: VoteIndex, pairs: _CandidatePairs, contested: BoolArray, accepted: BoolArray
) -> FloatArray:
    """Test groups of the most similar sources, each counted once, and return the score of each pair.

    Pairwise tests miss a large group, because its other members make its errors common, or even the majority.
    """
    scores = np.zeros(len(pairs.first))
    similarity = pairs.compute_evidence(contested, np.full(len(contested), MIN_COINCIDENCE_RATE))
    if similarity.max() < pairs.threshold:
        return scores
    for cutoff in SIMILARITY_CUTOFFS:
        group = pairs.cluster_sources(
            similarity * (similarity >= max(pairs.threshold, cutoff * similarity.max()))
        )
        label, inside = group[pairs.first], group[pairs.first] == group[pairs.second]
        # Accepted pairs also count once, or they could outvote a group of independent sources.
        linked = inside | accepted
        counts = _count_voters(
            index, _find_components(index.source_count, pairs.first[linked], pairs.second[linked])
        )
        minority = _find_minority(index, counts, counts)
        # The majority may be a shared bias, so only the choice among minority values is evidence.
        stratum = 2 * index.votes.source + minority[index.option]
        evidence = pairs.compute_evidence(minority, _estimate_coincidence(index, counts, counts, stratum))
        mean = sum_by_index(label, round_to_grid(evidence) * inside)[label] / np.maximum(
            sum_by_index(label, inside)[label], 1
        )
        # Accurate sources are also similar, and counted once they lose whenever two others err together. So a
        # group must also be outvoted more often than the average voter on its items.
        baseline = round_to_grid(np.bincount(index.item, counts * minority) / np.bincount(index.item, counts))
        excess = sum_by_index(group[index.votes.source], (minority - baseline[index.item])[index.option])
        scores = np.maximum(scores, mean * (inside & (mean >= pairs.threshold) & (excess[label] > 0)))
    return scores


def _count_voters(index: VoteIndex, group: IntArray) -> IntArray:
    return VoterGroups(index, group[index.votes.source]).voter_counts


def _find_minority(index: VoteIndex, own_counts: IntArray, rival_counts: IntArray) -> BoolArray:
    """Flag the options that a ruling rejects, or whose own count is below another's rival count."""
    max_count = find_group_max(index.item, rival_counts)
    is_sole_leader = (rival_counts == max_count) & (
        sum_by_index(index.item, rival_counts == max_count)[index.item] == 1
    )
    best_other = np.where(
        is_sole_leader, find_group_max(index.item, rival_counts * ~is_sole_leader), max_count
    )
    return np.where(index.ruled, ~index.upheld, own_counts < best_other)


def _build_incidence(index: VoteIndex, columns: IntArray, mask: BoolArray) -> "csr_array[np.int32]":
    """Build a sparse matrix with a 1 at `(source, column)` for each vote in `mask`."""
    from scipy.sparse import csr_array

    cells = (index.votes.source[mask].astype(np.int32), columns[mask].astype(np.int32))
    return csr_array((np.ones(len(cells[0]), np.int32), cells), shape=(index.source_count, len(index.item)))


def _find_candidate_pairs(
    index: VoteIndex, contested: BoolArray, counts: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the pairs in which one source shares at least half of its contested values with the other.

    Pairs are generated from shared values, so sources that share none are never compared. If that would
    exceed `MAX_COMPARISONS`, the most common values, which are the weakest evidence, are skipped.
    """
    sizes = np.bincount(counts[contested])
    largest = (
        np.searchsorted(np.cumsum(sizes * np.arange(len(sizes)) ** 2), MAX_COMPARISONS, side="right") - 1
    )
    incidence = _build_incidence(index, index.option, (contested & (counts <= largest))[index.option])
    row_counts = np.diff(incidence.indptr)
    overlap = (incidence @ incidence.T).tocoo()
    repeated = (overlap.row < overlap.col) & (overlap.data > 1)
    first, second = overlap.row[repeated].astype(np.int64), overlap.col[repeated].astype(np.int64)
    is_similar = 2 * overlap.data[repeated] >= np.minimum(row_counts[first], row_counts[second])
    return first[is_similar], second[is_similar]


def _compare_pairs(
    index: VoteIndex, first: IntArray, second: IntArray, contested: BoolArray
) -> tuple["csr_array[np.int32]", FloatArray]:
    """For each pair, return the options that both claim and the number of items on which they differ."""
    from scipy.sparse import vstack

    votes = index.votes
    disputed = np.bincount(index.item)[votes.item] > 1
    options = _build_incidence(index, index.option, disputed)
    items = _build_incidence(index, votes.item, disputed)
    incidence = _build_incidence(index, index.option, contested[index.option])
    item_counts = np.diff(items.indptr)
    boundaries = (
        np.flatnonzero(np.diff(np.cumsum(item_counts[first] + item_counts[second]) // MAX_COMPARISONS)) + 1
    )
    shared, differences = [], []
    for left, right in zip(np.split(first, boundaries), np.split(second, boundaries), strict=True):
        common, agreed = (np.diff((table[left] * table[right]).indptr) for table in (items, options))
        differences.append(common - agreed)
        shared.append(incidence[left] * incidence[right])
    return vstack(shared, format="csr"), np.concatenate(differences).astype(np.float64)


def _estimate_coincidence(
    index: VoteIndex, own_counts: IntArray, counts: IntArray, stratum: IntArray
) -> FloatArray:
    """Return the probability that an independent source claims each option.

    `own_counts` is the option's voter count if it is copied. An independent source may claim a minority value
    because the item misleads many sources, or because it often substitutes that value for that leader. The
    likelier explanation is used. Substitution rates are measured within one `stratum`.
    """
    votes = index.votes
    item_rate = (own_counts - 0.5) / np.maximum(
        np.bincount(index.item, counts)[index.item] - counts + own_counts, 1
    )

    is_leading = ~_find_minority(index, own_counts, counts)
    leader = sum_by_index(index.item, is_leading * (index.value + 1.0)).astype(np.int64)
    context = encode_pairs(encode_pairs(votes.key, leader[votes.item]), stratum)
    response = encode_pairs(context, votes.value)
    vote_rate = (np.bincount(response)[response] - 1) / np.bincount(context)[context]
    substitution_rate = sum_by_index(index.option, round_to_grid(vote_rate)) / np.bincount(index.option)
    return np.asarray(np.maximum(np.maximum(item_rate, substitution_rate), MIN_COINCIDENCE_RATE))


def _find_components(source_count: int, first: IntArray, second: IntArray) -> IntArray:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    links = csr_array((np.ones(len(first)), (first, second)), shape=(source_count, source_count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _cluster_sources(source_count: int, first: IntArray, second: IntArray, scores: FloatArray) -> IntArray:
    """Group sources so that each is an accepted copy of more than half of the others in its group."""
    mask = scores > 0
    while True:
        first, second, scores = first[mask], second[mask], scores[mask]
        group = _find_components(source_count, first, second)
        partners = np.bincount(np.concatenate([first, second]), minlength=source_count)
        chained = sum_by_index(group, (partners > 0) & (2 * partners < np.bincount(group)[group])) > 0
        if not chained.any():
            return group
        weakest = np.full(source_count, np.inf)
        np.minimum.at(weakest, group[first], scores)
        mask = ~chained[group[first]] | (scores > 1.1 * weakest[group[first]])
