"""Estimate the disagreement on each key, which indicates how often no source has the true value."""

import numpy as np

from beliefkit.memory.core.probability import DEFAULT_DISPERSION, Dispersion
from beliefkit.memory.learning.confusion import MAX_VALUES, MIN_ITEMS
from beliefkit.memory.learning.vote_counts import (
    VoteIndex,
    VoterGroups,
    count_distinct_by,
    encode_pairs,
    round_to_grid,
    sum_by_index,
)
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray

PRIOR_ITEM_COUNT = 10
"""Pseudo-count that shrinks a key's dispersion toward the default, and its minimum item count."""
_COMMON_ORIGIN_RATIO = 20
"""A common origin has even odds if a pair outvotes a third source this many times per other dispute."""


def learn_dispersions(
    index: VoteIndex, voters: VoterGroups, is_categorical: BoolArray
) -> dict[int, Dispersion]:
    votes, counts = index.votes, voters.voter_counts
    item_size = np.bincount(index.item, counts)
    pair_agreement = np.bincount(index.item, counts * (counts - 1)) / np.maximum(
        item_size * (item_size - 1), 1
    )
    key = np.zeros(len(item_size), np.int64)
    key[votes.item] = votes.key
    compared = sum_by_index(key, item_size > 1)
    # Two sources with error rate e and distinct errors agree on (1 - e)² of their items.
    agreement = (
        sum_by_index(key, round_to_grid(pair_agreement))
        + PRIOR_ITEM_COUNT * (1 - DEFAULT_DISPERSION.errors) ** 2
    )
    errors = 1 - np.sqrt(agreement / (compared + PRIOR_ITEM_COUNT))
    value_counts = count_distinct_by(votes.key, votes.value)
    has_few_values = (value_counts <= MAX_VALUES) & (np.bincount(key) >= MIN_ITEMS)
    source_key = encode_pairs(votes.key, voters.labels)
    sources = _count_effective_sources(votes.key, source_key, voters)
    common_origin = _estimate_common_origin(index, voters, source_key, key, is_categorical)
    return {
        k: Dispersion(
            round(float(errors[k]), 2),
            int(value_counts[k]) if has_few_values[k] else None,
            sources=round(float(sources[k]), 1),
            common_origin=round(float(common_origin[k]), 2),
        )
        for k in np.flatnonzero(compared >= PRIOR_ITEM_COUNT).tolist()
    }


def _count_effective_sources(key: IntArray, source_key: IntArray, voters: VoterGroups) -> FloatArray:
    """Return each key's inverse Simpson index. `source_key` numbers each vote's pair of voter and key."""
    pair_key = np.zeros(source_key.max() + 1, np.int64)
    pair_key[source_key] = key
    vote_counts = np.rint(sum_by_index(source_key, voters.share))
    return sum_by_index(pair_key, vote_counts) ** 2 / np.maximum(sum_by_index(pair_key, vote_counts**2), 1)


def _estimate_common_origin(
    index: VoteIndex, voters: VoterGroups, source_key: IntArray, item_key: IntArray, is_categorical: BoolArray
) -> FloatArray:
    """Return, by key, the probability that a majority of two is one source under two names.

    Independent sources each make errors, so each is sometimes outvoted. If only one of three ever is, the
    other two are either both faultless or copies, and copy detection has no outvoted value to test.
    """
    votes, option_counts = index.votes, np.bincount(index.item)
    item_size = np.bincount(index.item, voters.voter_counts)
    is_outvoted = ((item_size == 3) & (option_counts == 2) & is_categorical)[index.item] & (
        voters.voter_counts == 1
    )
    rows = np.flatnonzero(is_outvoted[index.option])
    dispute_counts = sum_by_index(item_key, (item_size >= 3) & (option_counts > 1))
    max_losses = np.zeros(len(dispute_counts))
    losses = np.rint(sum_by_index(source_key[rows], voters.share[rows]))
    np.maximum.at(max_losses, votes.key[rows], losses[source_key[rows]])
    odds = (max_losses / (_COMMON_ORIGIN_RATIO * (dispute_counts - max_losses + 1))) ** 2
    return odds / (1 + odds)
