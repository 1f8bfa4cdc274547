"""Learn source reliability from all votes of a namespace."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from beliefkit.memory.core.copies import find_connected_groups
from beliefkit.memory.core.probability import Dispersion
from beliefkit.memory.core.reliability import DEFAULT_PRIOR, ConfusionModel, Prior
from beliefkit.memory.learning.confusion import learn_confusions
from beliefkit.memory.learning.copies import find_copy_groups
from beliefkit.memory.learning.dispersion import learn_dispersions
from beliefkit.memory.learning.reliabilities import estimate_truth
from beliefkit.memory.learning.vote_counts import VoteIndex, VoterGroups
from beliefkit.memory.learning.votes import BoolArray, IntArray, Votes

__all__ = ["LearningResult", "Votes", "learn_from_votes"]

DeclaredCopies = Mapping[int | None, Sequence[tuple[int, int]]]
"""Pairs of sources declared to be copies, by key. The pairs under None apply to all keys."""


class LearningResult(NamedTuple):
    agreed: BoolArray
    """For each vote, whether it was checked and is correct."""
    checked: BoolArray
    """For each vote, whether a ruling or the independent sources determine its item's true value."""
    prior: Prior
    groups: list[list[int]]
    """The sorted groups of sources that were detected as copies."""
    confusions: dict[int, ConfusionModel]
    """Models by key, for the keys where confusion tables fit better than reliabilities."""
    dispersions: dict[int, Dispersion]
    """Dispersion by key, for the keys that have enough items."""
    voter_groups: IntArray
    """For each vote, a label that is equal for copies."""


def learn_from_votes(
    votes: Votes,
    *,
    find_copies: bool = True,
    declared: DeclaredCopies | None = None,
    graded_keys: Collection[int] = (),
    exact_values: IntArray | None = None,
) -> LearningResult:
    """Learn copies, then records, then confusion. The result is independent of vote order and numbering.

    Values of `graded_keys` can be partially correct, so their votes are not checked here. `exact_values`
    replaces `votes.value` in copy detection, if it separates values that are equal only within a tolerance.
    """
    if not len(votes.item):
        return LearningResult(
            np.zeros(0, np.bool_), np.zeros(0, np.bool_), DEFAULT_PRIOR, [], {}, {}, votes.source
        )
    index = VoteIndex(votes)
    group: IntArray = np.arange(index.source_count)
    if find_copies:
        group = find_copy_groups(
            index if exact_values is None else VoteIndex(votes._replace(value=exact_values))
        )
    groups = [np.flatnonzero(group == label).tolist() for label in np.flatnonzero(np.bincount(group) > 1)]
    voters = VoterGroups(index, _label_voters(votes, groups, declared or {}))
    is_categorical = np.ones(len(votes.ruled), np.bool_)
    is_categorical[votes.item[np.isin(votes.key, list(graded_keys))]] = False
    records = estimate_truth(index, voters, is_categorical)
    truth = records.truth[votes.item]
    return LearningResult(
        truth == votes.value,
        truth >= 0,
        records.prior,
        sorted(groups),
        learn_confusions(index, voters, records.probabilities, is_categorical),
        learn_dispersions(index, voters, is_categorical),
        voters.labels,
    )


def _label_voters(votes: Votes, detected: Sequence[Sequence[int]], declared: DeclaredCopies) -> IntArray:
    def label_sources(links: Sequence[tuple[int, int]]) -> IntArray:
        group = find_connected_groups(links)
        return np.array([group.get(source, source) for source in range(votes.source.max() + 1)], np.int32)

    global_links = [
        *((members[0], other) for members in detected for other in members),
        *declared.get(None, ()),
    ]
    labels = label_sources(global_links)[votes.source]
    for key, links in declared.items():
        if key is not None:
            on_key = votes.key == key
            labels[on_key] = label_sources([*global_links, *links])[votes.source[on_key]]
    return labels
