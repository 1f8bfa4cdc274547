"""A column prepared for comparison, and the comparison levels of its type."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from beliefkit.memory.core.column_types import (
    find_placeholders,
    get_column_type,
    get_comparator,
    infer_schema,
)
from beliefkit.memory.core.comparators.numbers import parse_value_amount
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.matching import text
from beliefkit.memory.matching.profiles import BoolArray, FloatArray, IntArray
from beliefkit.memory.matching.records import MISSING, RecordColumn

LevelArray = NDArray[np.int8]
FieldKind = Literal["text", "code", "quantity", "category"]

_KIND_BY_TYPE: dict[str | None, FieldKind] = {
    "identifier": "code",
    "date": "code",
    "phone": "code",
    "email": "code",
    "url": "code",
    "number": "code",
    "money": "quantity",
    "measurement": "quantity",
    "coordinate": "quantity",
    "boolean": "category",
    "country": "category",
}
_CANONICAL_TYPES = ("boolean", "country", "date", "phone", "url")
"""Types whose equal values may be spelled very differently."""
_MAX_COMPARED_LENGTH = 200
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"\d[\d,]*\.?\d*")


class Level(IntEnum):
    """How closely two values agree. For quantities, the levels are ranges of relative difference."""

    DIFFERENT = 0
    REMOTE = 1
    PARTIAL = 2
    SIMILAR = 3
    CLOSE = 4
    TRANSPOSED = 5
    """One record has the other's value in another column."""
    EXACT = 6
    MISSING = 7


_COSINE_BOUNDS = (0.15, 0.35, 0.6, 0.85)
_RELATIVE_DIFFERENCE_BOUNDS = (0.5, 0.25, 0.1, 0.02)
_DEGREE_BOUNDS = (1, 0.1, 0.01, 0.001)


class Field:
    """A column whose equal values share a code. `texts` ends with an empty text, which `MISSING` selects."""

    def __init__(self, name: str, column: RecordColumn, *, is_key: bool = False) -> None:
        self.name, self.is_key = name, is_key
        placeholders = set(() if is_key else find_placeholders(name, column.values))
        values = ["" if value in placeholders else value for value in column.values]
        schema = infer_schema(name, list(filter(None, values)))
        self.type = get_column_type(schema)
        self.kind = "text" if is_key else _KIND_BY_TYPE.get(self.type, "text")
        if self.type in _CANONICAL_TYPES and not is_key:
            values = _canonicalize_values(values, get_comparator(schema).format_values(values))
        code_by_token, texts, codes = {"": MISSING}, list[str](), []
        for value in values:
            code = code_by_token.setdefault(self._to_token(value), len(texts))
            if code == len(texts):
                texts.append(value)
            codes.append(code)
        self.codes = np.array([*codes, MISSING], np.int32)[column.codes]
        self.texts = [*texts, ""]
        self.tokens = np.array([*list(code_by_token)[1:], ""], object)
        self.counts = np.append(np.bincount(self.codes[self.codes != MISSING], minlength=len(texts)), 0)
        self.value_count = int(self.counts.sum())
        self.hashes = np.fromiter(map(hash, self.tokens), np.int64, len(self.tokens))
        self.lengths = np.fromiter(map(len, self.tokens), np.int32, len(self.tokens))
        self.numbers = np.array(list(map(_parse_number, self.texts if self.kind == "quantity" else ())))

    def _to_token(self, value: str) -> str:
        if not value:
            return ""
        if self.kind == "text" and len(value) <= _MAX_COMPARED_LENGTH // 2:
            return normalize_name(value)
        value = text.normalize_text(value)
        return value if self.kind == "quantity" else _NON_ALPHANUMERIC.sub("", value)[:_MAX_COMPARED_LENGTH]

    def get_text(self, record: int) -> str:
        return self.texts[self.codes.item(record)]

    def compute_mean(self, by_code: FloatArray | IntArray | BoolArray) -> float:
        """Return the mean of `by_code` over the records that have a value."""
        return float(self.counts @ by_code) / max(self.value_count, 1)

    def compute_levels(self, a: IntArray, b: IntArray, cosines: FloatArray) -> LevelArray:
        """Return the level of each pair of records, given the cosine similarity of their values."""
        left, right = self.codes[a], self.codes[b]
        levels = np.where(left == right, Level.EXACT, Level.DIFFERENT).astype(np.int8)
        levels[(left == MISSING) | (right == MISSING)] = Level.MISSING
        differing = np.flatnonzero(levels == Level.DIFFERENT)
        if self.kind == "quantity":
            levels[differing] = self._compare_numbers(left[differing], right[differing])
        elif self.kind != "category" and len(differing):
            levels[differing] = self._compare_texts(left[differing], right[differing], cosines[differing])
        return levels

    def _compare_numbers(self, left: IntArray, right: IntArray) -> IntArray:
        first, second = self.numbers[left], self.numbers[right]
        difference = np.abs(first / 2 - second / 2) * 2
        if self.type == "coordinate":
            return np.asarray(np.digitize(difference, _DEGREE_BOUNDS))
        scale = np.maximum(np.maximum(np.abs(first), np.abs(second)), 1e-12)
        return np.asarray(np.digitize(difference / scale, _RELATIVE_DIFFERENCE_BOUNDS))

    def _compare_texts(self, left: IntArray, right: IntArray, cosines: FloatArray) -> IntArray:
        distances = cpdist(self.tokens[left], self.tokens[right], scorer=OSA.distance, score_cutoff=2)
        lengths = np.maximum(self.lengths[left], self.lengths[right])
        by_distance = np.select(
            [(distances <= 1) & (lengths >= 3), (distances <= 2) & (lengths >= 6)],
            [Level.CLOSE, Level.SIMILAR],
        )
        return np.asarray(np.maximum(np.digitize(cosines, _COSINE_BOUNDS), by_distance))


def _canonicalize_values(values: Sequence[str], formatted: Sequence[object]) -> list[str]:
    return [value and str(canonical) for value, canonical in zip(values, formatted, strict=True)]


def _parse_number(value: str) -> float:
    """Return the number in `value` without its unit, or NaN."""
    amount = parse_value_amount(value) or ((match := _NUMBER.search(value)) and parse_value_amount(match[0]))
    number = float(amount.number) if amount else np.nan
    return number if np.isfinite(number) else np.nan
