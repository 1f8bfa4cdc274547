"""Sort and deduplicate integer arrays with `np.sort`, which is vectorized.

On a million integers it is ten times as fast as a stable `np.argsort`, and fifty times as fast as the hash
table that `np.unique` and the set routines use since NumPy 2.3.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.signedinteger[Any]]

_MIN_PACKED_ROWS = 1_000
"""On fewer rows, the NumPy calls that pack the keys cost more than they save."""
_MAX_TABLE_RATIO = 2
"""Numbers below this multiple of their count are deduplicated with a lookup table instead of a sort."""


class DistinctNumbers(NamedTuple):
    values: IntArray
    """The distinct numbers, in ascending order."""
    first_rows: IntArray
    """For each of `values`, the index of its first occurrence."""
    codes: IntArray
    """For each input number, its index in `values`."""


def sort_rows(*keys: NDArray[Any]) -> IntArray:
    """Return the row indexes in ascending order of `keys`, of which the first is primary. It is stable."""
    row_count = len(keys[0])
    if row_count < _MIN_PACKED_ROWS:
        return np.lexsort(keys[::-1])
    packed, width = np.arange(row_count), row_count.bit_length()
    index_mask = (1 << width) - 1
    for key in reversed(keys):
        if (low := key.min().item()) == (high := key.max().item()):
            continue
        if key.dtype.kind not in "bi" or width + (high - low).bit_length() > 63:
            return np.lexsort(keys[::-1])
        offsets = np.subtract(key, low, dtype=np.int64)
        offsets <<= width
        packed |= offsets
        width += (high - low).bit_length()
    packed.sort()
    packed &= index_mask
    return packed


def sort_unique(numbers: IntArray) -> IntArray:
    """Return the distinct `numbers` in ascending order."""
    if (is_present := _mark_present(numbers)) is not None:
        return np.flatnonzero(is_present)
    ordered = np.sort(numbers)
    return ordered[_mark_run_starts(ordered)]


def rank_numbers(numbers: IntArray) -> IntArray:
    """Return the index of each of `numbers` in `sort_unique(numbers)`."""
    if (is_present := _mark_present(numbers)) is not None:
        return np.asarray((is_present.cumsum(dtype=np.int32) - 1)[numbers])
    return find_distinct(numbers).codes


def find_distinct(numbers: IntArray) -> DistinctNumbers:
    order = sort_rows(numbers)
    ordered = numbers[order]
    is_first, codes = _mark_run_starts(ordered), np.empty(len(numbers), np.int32)
    codes[order] = is_first.cumsum(dtype=np.int32) - 1
    return DistinctNumbers(ordered[is_first], order[is_first], codes)


def encode_rows(matrix: NDArray[Any]) -> tuple[IntArray, IntArray]:
    """Number the distinct rows of a matrix of small integers.

    Returns:
        The index of one row for each number, and each row's number.
    """
    labels: IntArray = np.zeros(len(matrix), np.int32)
    for column in matrix.T:
        offsets = np.subtract(column, column.min(initial=0), dtype=np.int64)
        labels = rank_numbers(labels * (offsets.max(initial=0) + 1) + offsets)
    representatives = np.zeros(labels.max(initial=-1) + 1, np.int64)
    representatives[labels] = np.arange(len(labels))
    return representatives, labels


def find_members(numbers: IntArray, members: IntArray) -> NDArray[np.bool_]:
    """Return the mask of the `numbers` that are in `members`."""
    if not len(members):
        return np.zeros(len(numbers), np.bool_)
    ordered = np.sort(members)
    return np.asarray(ordered[ordered[:-1].searchsorted(numbers)] == numbers)


def _mark_present(numbers: IntArray) -> NDArray[np.bool_] | None:
    """Return a mask that is indexed by number, or None if it would be too large."""
    if not len(numbers) or (size := int(numbers.max()) + 1) > _MAX_TABLE_RATIO * len(numbers):
        return None
    if numbers.min() < 0:
        return None
    is_present = np.zeros(size, np.bool_)
    is_present[numbers] = True
    return is_present


def _mark_run_starts(ordered: IntArray) -> NDArray[np.bool_]:
    is_first = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first
