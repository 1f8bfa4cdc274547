"""Select the candidate pairs of records, and compare each field of each pair."""

from collections.abc import Collection, Iterator
from itertools import permutations

import numpy as np

from beliefkit.common.arrays import find_members
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.matching import calibration, text
from beliefkit.memory.matching.assignment import Origins
from beliefkit.memory.matching.candidates import find_candidate_pairs, get_neighbour_count
from beliefkit.memory.matching.fields import Field, Level, LevelArray
from beliefkit.memory.matching.profiles import BoolArray, FloatArray, IntArray
from beliefkit.memory.matching.records import MISSING, RecordColumn, Records, detect_serial_patterns
from beliefkit.memory.matching.vectors import RecordVectors
from beliefkit.tables.columns import encode_keys

MAX_COMPARED_COLUMNS = 32
"""This many of the fullest columns are compared. Further columns would add time, but little evidence."""
_PAIR_BATCH_SIZE = 200_000
_RANDOM_PAIR_COUNT, _SAMPLE_ROW_COUNT = 30_000, 500
_BACKGROUND_RANKS = range(1, 6)
_MIN_MARGIN, _MIN_SCORE = 0.02, 0.4
"""A candidate below both is not compared further."""


class ComparedPairs:
    """The arrays have an entry, or a row with one column per field, for each pair `a[i]`, `b[i]`."""

    def __init__(self, records: Records, rejected_pairs: Collection[tuple[int, int]]) -> None:
        self.size = size = len(records.names)
        self.origins = Origins(records.origins, records.source_sets)
        self.series = np.array(detect_serial_patterns(records.names, records.origins), object)
        self.fields = _build_fields(records, self.series != "")
        self.vectors = RecordVectors(self.fields)
        names = [name and normalize_name(name) for name in records.names]
        name_codes, key_codes = encode_keys(names, {}), encode_keys(records.names, {})
        a, b = find_candidate_pairs(self.vectors.overall, self.origins.ids, names)
        if rejected_pairs:
            is_allowed = ~np.isin(a * size + b, [min(pair) * size + max(pair) for pair in rejected_pairs])
            a, b = a[is_allowed], b[is_allowed]
        scores, overlap = np.zeros(len(a), np.float32), np.zeros(len(a), np.bool_)
        is_same_name = overlap.copy()
        for batch in _iter_batches(len(a)):
            scores[batch] = self._compute_scores(a[batch], b[batch])
            overlap[batch] = self.origins.has_common_source(a[batch], b[batch])
            left, right = a[batch], b[batch]
            # Records with one key were kept apart because their values conflict.
            is_same_name[batch] = (name_codes[left] == name_codes[right]) & (
                key_codes[left] != key_codes[right]
            )
        # Duplicates within a source may be many, so their background is the most distant neighbours.
        farthest, margins = get_neighbour_count(self.origins.ids) - 1, np.zeros(len(a), np.float32)
        for scope, ranks in ((overlap, range(farthest - 3, farthest)), (~overlap, _BACKGROUND_RANKS)):
            margins[scope] = calibration.compute_margins(size, a[scope], b[scope], scores[scope], ranks)
        is_kept = (
            (margins >= _MIN_MARGIN) | (scores >= _MIN_SCORE) | is_same_name | (size < _SAMPLE_ROW_COUNT)
        )
        self.a, self.b, self.scores, self.margins = a[is_kept], b[is_kept], scores[is_kept], margins[is_kept]
        self.is_same_source, self.is_same_name = overlap[is_kept], is_same_name[is_kept]
        self.cosines = self.vectors.compare_fields(self.a, self.b)
        self.levels = self._compute_levels(self.a, self.b, self.cosines)
        rng = np.random.default_rng(0)
        first, second = rng.integers(size, size=(2, min(_RANDOM_PAIR_COUNT, size * size // 2)))
        # A candidate may be a match, and matches would inflate u in a small table.
        is_unrelated = (first != second) & ~find_members(
            np.minimum(first, second) * size + np.maximum(first, second),
            (self.a * size + self.b)[self.margins > calibration.EVEN_ODDS_MARGIN],
        )
        first, second = first[is_unrelated], second[is_unrelated]
        self.random_levels = self._compute_levels(first, second, self.vectors.compare_fields(first, second))
        self.sample_rows = rng.permutation(size)[:_SAMPLE_ROW_COUNT]

    def _compute_scores(self, a: IntArray, b: IntArray) -> FloatArray:
        """Return the mean of the cosine over all text and of that over the shared fields."""
        overall = text.compute_dot_products(self.vectors.overall, a, b)
        shared = self.vectors.combine_cosines(a, b, self.vectors.compare_fields(a, b))
        return np.where(np.isnan(shared), overall, (overall + shared) / 2)

    def _compute_levels(self, a: IntArray, b: IntArray, cosines: FloatArray) -> LevelArray:
        levels = np.zeros(cosines.shape, np.int8, order="F")
        for batch in _iter_batches(len(a)):
            for index, field in enumerate(self.fields):
                levels[batch, index] = field.compute_levels(a[batch], b[batch], cosines[batch, index])
        texts = [(index, field) for index, field in enumerate(self.fields) if field.kind == "text"]
        for (index, field), (other_index, other) in permutations(texts, 2):
            rows = np.flatnonzero(
                (levels[:, index] < Level.SIMILAR) & (levels[:, other_index] != Level.EXACT)
            )
            for left, right in ((a[rows], b[rows]), (b[rows], a[rows])):
                is_equal = field.hashes[field.codes[left]] == other.hashes[other.codes[right]]
                levels[rows[is_equal], index] = Level.TRANSPOSED
        return levels


def _build_fields(records: Records, is_serial: BoolArray) -> list[Field]:
    """Return the field of the keys that are not serial, and then those of the fullest columns."""
    names = ["" if serial else name for name, serial in zip(records.names, is_serial.tolist(), strict=True)]
    columns = sorted(records.columns.items(), key=lambda item: np.count_nonzero(item[1].codes == MISSING))
    kept = {name for name, _ in columns[:MAX_COMPARED_COLUMNS]}
    return [
        Field("", RecordColumn(np.arange(len(names)), names), is_key=True),
        *(Field(name, column) for name, column in records.columns.items() if name in kept),
    ]


def _iter_batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _PAIR_BATCH_SIZE) for start in range(0, count, _PAIR_BATCH_SIZE))
