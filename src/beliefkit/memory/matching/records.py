"""The input and output of record linkage, as arrays."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from beliefkit.memory.matching.profiles import FloatArray, IntArray

MISSING = -1
"""The code of a record that has no value in a column."""
_SERIAL = re.compile(r"[0-9a-f]{8}[0-9a-f-]*|\d+")
_WORD = re.compile(r"[^\W\d_]{3}")


class RecordColumn(NamedTuple):
    """Record `i` has the value `values[codes[i]]`, unless its code is `MISSING`."""

    codes: IntArray
    values: Sequence[str]


class Records(NamedTuple):
    """The rows to link. Rows with the same key are already one record."""

    names: Sequence[str]
    """Each record's key, or an empty string if it has none."""
    columns: Mapping[str, RecordColumn]
    origins: IntArray
    """Each record's index in `source_sets`."""
    source_sets: Sequence[frozenset[int]]
    key_headings: Sequence[str] = ()
    item_indexes: Sequence[int] = ()
    """The records whose key is the code of a document or an article, if `key_headings` cannot show it."""


class CheckedPairs(NamedTuple):
    """Pairs of record indexes that a user has decided."""

    same: Collection[tuple[int, int]] = ()
    different: Collection[tuple[int, int]] = ()


class Linkage(NamedTuple):
    """The clusters, and the pairs that have at least `REPORT_THRESHOLD`, with the lower index in `a`."""

    clusters: IntArray
    """By record, the lowest record index in its cluster."""
    a: IntArray
    b: IntArray
    probabilities: FloatArray
    reasons: Sequence[str]


def detect_serial_patterns(names: Sequence[str], origins: IntArray) -> list[str]:
    """Return each name's serial pattern, such as "row 0" for "row 17", or "" if it has none.

    Similarity between serial names is no evidence of a match.
    """
    distinct: dict[str, str] = {}
    patterns = [distinct.setdefault(pattern := _SERIAL.sub("0", name.lower()), pattern) for name in names]
    sizes = np.bincount(origins).tolist()
    counts = Counter(zip(origins.tolist(), patterns, strict=True))
    serial = {pattern for (origin, pattern), count in counts.items() if count >= _get_quorum(sizes[origin])}
    serial.update(pattern for pattern, count in Counter(patterns).items() if count >= _get_quorum(len(names)))
    return [
        pattern if "0" in pattern and (pattern in serial or not _WORD.search(pattern)) else ""
        for pattern in patterns
    ]


def _get_quorum(name_count: int) -> float:
    return max(2, min(20, name_count / 5))
