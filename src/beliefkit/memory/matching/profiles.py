"""Input and output types of matching."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.signedinteger[Any]]
FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]

MATCH_THRESHOLD = 0.5
"""A pair with at least this probability counts as a match."""
REPORT_THRESHOLD = 0.1
"""Pairs with a lower probability are not reported."""


class Profile(NamedTuple):
    """An entity with its values by key, or a key with its values by entity."""

    name: str
    sources: frozenset[int]
    values: Mapping[str, Sequence[str]]


def round_probabilities(probabilities: FloatArray) -> FloatArray:
    """Round down, so that a doubtful pair never appears certain, nor an unlikely pair likely."""
    return np.asarray(np.minimum(np.floor(probabilities * 10_000), 9_999) / 10_000)


def encode_origins(profiles: Sequence[Profile]) -> tuple[IntArray, list[frozenset[int]]]:
    """Return each profile's index in the distinct sets of sources, and those sets."""
    index_by_sources: dict[frozenset[int], int] = {}
    indexes = [index_by_sources.setdefault(profile.sources, len(index_by_sources)) for profile in profiles]
    return np.array(indexes, np.intp), list(index_by_sources)


class Pair(NamedTuple):
    """A candidate match between the profiles at indexes `a` and `b`."""

    a: int
    b: int
    probability: float
    reason: str
