"""The interface for semantic scoring of one query, and its exhaustive implementation."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.search.encoder import Vectors

Ids = NDArray[np.int64]
Scores = NDArray[np.float64]


class SemanticScores(NamedTuple):
    """Parallel arrays of each belief's fact id, embedded-text digest and score."""

    fact_ids: Ids
    digests: Ids
    scores: Vectors


class SemanticScorer(Protocol):
    def find_candidates(
        self,
        namespace: NamespaceSession,
        term_matches: tuple[Ids, Scores],
        allowed_ids: Ids | None,
        limit: int,
    ) -> SemanticScores:
        """Return a superset of the allowed beliefs that can rank in the top `limit`."""

    def score_facts(self, namespace: NamespaceSession, fact_ids: Ids) -> Scores:
        """Return the score of each of `fact_ids`, or 0 for a fact that has no vector."""


class ExhaustiveScorer:
    """Serves precomputed scores of all beliefs."""

    def __init__(self, shard_scores: Sequence[SemanticScores]) -> None:
        empty_scores = SemanticScores(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))
        self._all_scores = SemanticScores(*map(np.concatenate, zip(empty_scores, *shard_scores, strict=True)))

    def find_candidates(
        self,
        namespace: NamespaceSession,
        term_matches: tuple[Ids, Scores],
        allowed_ids: Ids | None,
        limit: int,
    ) -> SemanticScores:
        return self._all_scores

    def score_facts(self, namespace: NamespaceSession, fact_ids: Ids) -> Scores:
        return look_up_scores(*self._sorted_scores, fact_ids)

    @cached_property
    def _sorted_scores(self) -> tuple[Ids, Vectors]:
        order = np.argsort(self._all_scores.fact_ids, kind="stable")
        return self._all_scores.fact_ids[order], self._all_scores.scores[order]


def look_up_scores(sorted_ids: Ids, scores: Scores | Vectors, fact_ids: Ids) -> Scores:
    """Return the score of each of `fact_ids`, or 0 for an id that is not in `sorted_ids`."""
    if not len(sorted_ids):
        return np.zeros(len(fact_ids))
    indexes = np.minimum(np.searchsorted(sorted_ids, fact_ids), len(sorted_ids) - 1)
    return np.where(sorted_ids[indexes] == fact_ids, scores[indexes], 0).astype(np.float64)
