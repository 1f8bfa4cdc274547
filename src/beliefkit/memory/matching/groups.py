"""Cluster matched pairs, without joining what is known or likely to be distinct."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from beliefkit.common.arrays import sort_unique
from beliefkit.memory.matching.profiles import MATCH_THRESHOLD, BoolArray, IntArray, Pair, Profile


class Clusters:
    """Disjoint sets of indexes. A merge never joins a pair in `cannot_link`."""

    def __init__(
        self, get_sources: Callable[[int], frozenset[int]], cannot_link: Iterable[tuple[int, int]]
    ) -> None:
        self._get_sources = get_sources
        self._members: dict[int, list[int]] = {}
        self._cannot_link: dict[int, list[int]] = defaultdict(list)
        self.forbid_pairs(cannot_link)

    def forbid_pairs(self, pairs: Iterable[tuple[int, int]]) -> None:
        for a, b in pairs:
            self._cannot_link[a].append(b)
            self._cannot_link[b].append(a)

    def merge_pair(self, a: int, b: int, *, is_source_checked: bool = True) -> bool:
        """Merge the clusters of `a` and `b` if that is allowed, and return whether they are now one.

        With `is_source_checked`, two members from one source are joined only by a pair from one source.
        """
        members = self._members
        smaller, larger = sorted((members.setdefault(a, [a]), members.setdefault(b, [b])), key=len)
        if smaller is larger:
            return True
        if any(
            members.get(other) is larger for member in smaller for other in self._cannot_link.get(member, ())
        ):
            return False
        if is_source_checked and self._get_sources(a).isdisjoint(self._get_sources(b)):
            sources = frozenset[int]().union(*map(self._get_sources, smaller))
            if not all(sources.isdisjoint(self._get_sources(member)) for member in larger):
                return False
        larger += smaller
        members.update(dict.fromkeys(smaller, larger))
        return True

    def list_targets(self) -> dict[int, int]:
        """Map each index that was in a pair to the lowest index in its cluster."""
        clusters = {id(members): members for members in self._members.values()}.values()
        return {member: target for members in clusters for target in [min(members)] for member in members}

    def build_labels(self, size: int) -> IntArray:
        """Return the lowest index in the cluster of each index below `size`."""
        labels, targets = np.arange(size), self.list_targets()
        labels[list(targets)] = list(targets.values())
        return labels


def select_unambiguous_pairs(pairs: IntArray, has_name: BoolArray, clusters: Clusters) -> IntArray:
    """Return `pairs` without those of a nameless record that matches several clusters of named ones.

    Such a record, as a row with only a postcode is, would otherwise join them all.
    """
    labels = clusters.build_labels(len(has_name))
    directed = np.concatenate([pairs, pairs[:, ::-1]])
    directed = directed[has_name[directed[:, 1]]]
    records = sort_unique(directed[:, 0] * np.int64(len(labels)) + labels[directed[:, 1]]) // len(labels)
    is_ambiguous = np.bincount(records, minlength=len(has_name)) > 1
    return np.asarray(pairs[~is_ambiguous[pairs].any(axis=1)])


def select_merge_targets(
    profiles: Sequence[Profile], pairs: Iterable[Pair], rejected_pairs: Iterable[tuple[int, int]]
) -> dict[int, int]:
    """Map the index of each name in a probable match to the first index in its group.

    Pairs are merged in order of decreasing probability. Transitive merging never joins a rejected pair, or
    two names from the same source that were not matched directly.
    """
    clusters = Clusters(lambda index: profiles[index].sources, rejected_pairs)
    for pair in sorted(pairs, key=lambda pair: -pair.probability):
        if pair.probability >= MATCH_THRESHOLD:
            clusters.merge_pair(pair.a, pair.b)
    return clusters.list_targets()
