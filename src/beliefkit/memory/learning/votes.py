"""The input arrays of learning."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.signedinteger[Any]]
"""Per-vote arrays use 32 bits where possible, since there may be many millions of votes."""
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]


class Votes(NamedTuple):
    """Every standing vote of a namespace, sorted by item. A source has at most one vote per item.

    Each array has one entry per vote, except `ruled`, which has one per item.
    """

    item: IntArray
    """Zero-based index of a fact, or of one period of a fact that a stated change splits."""
    key: IntArray
    source: IntArray
    """Zero-based source index."""
    value: IntArray
    """Zero-based value index. A value has the same index on every item."""
    confidence: FloatArray
    """Confidence from 0 to 100."""
    ruled: IntArray
    """The index of the ruled value, or -1 if there is no ruling."""
