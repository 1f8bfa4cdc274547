"""Features that distinguish a product from its close variants, for the model of free text."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from beliefkit.memory.matching import text
from beliefkit.memory.matching.comparison import ComparedPairs
from beliefkit.memory.matching.fields import Field
from beliefkit.memory.matching.profiles import FloatArray, IntArray

_NAME_WEIGHT, _QUANTITY_WEIGHT, _CONTAINMENT_WEIGHT, _CODE_WEIGHT, _NUMBER_CONFLICT_WEIGHT = 2, 1, 3, 2, -1
_DIGITS = re.compile(r"\d+")
_MAX_SCANNED_LENGTH = 200
_MIN_CODE_LENGTH, _MAX_CODE_FREQUENCY = 4, 4
_CLOSENESS_BY_LEVEL = np.array([-1, -0.3, 0.3, 0.6, 0.6, 0, 0.6, 0])


def build_text_features(pairs: ComparedPairs, indexes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the features, with one row per pair, and their prior weights in log odds."""
    a, b, cosines = pairs.a[indexes], pairs.b[indexes], pairs.cosines[indexes]
    shared = pairs.vectors.combine_cosines(a, b, cosines)
    features, priors = [], []
    for index, field in enumerate(pairs.fields):
        if field.kind == "quantity":
            features.append(_CLOSENESS_BY_LEVEL[pairs.levels[indexes, index]])
            priors.append(_QUANTITY_WEIGHT)
        else:
            features.append(np.nan_to_num(cosines[:, index] - shared))
            priors.append(_NAME_WEIGHT * field.is_key)
    # One source often adds words to the title of another, so measure how far one contains the other.
    title = int(
        np.argmax(
            [field.value_count * field.compute_mean(np.minimum(field.lengths, 40)) for field in pairs.fields]
        )
    )
    left, right = (pairs.vectors.weights[title][pairs.fields[title].codes[rows]] ** 2 for rows in (a, b))
    cosine = np.nan_to_num(cosines[:, title])
    containment = np.minimum(cosine * np.maximum(left, right) / np.maximum(np.minimum(left, right), 1e-9), 1)
    fields = [field for field in pairs.fields if field.kind != "quantity"]
    codes = _build_token_matrix(fields, _list_codes)
    codes.data *= text.count_document_frequencies(codes)[codes.indices] <= _MAX_CODE_FREQUENCY
    codes.eliminate_zeros()
    has_code, has_shared_code = np.diff(codes.indptr) > 0, text.compute_dot_products(codes, a, b) > 0
    numbers = _build_token_matrix([pairs.fields[title]], _DIGITS.findall)
    number_counts = np.minimum(np.diff(numbers.indptr)[a], np.diff(numbers.indptr)[b])
    features += [
        containment - cosine,
        has_shared_code,
        has_code[a] & has_code[b] & ~has_shared_code,
        number_counts > text.compute_dot_products(numbers, a, b),
    ]
    priors += [_CONTAINMENT_WEIGHT, _CODE_WEIGHT, 0, _NUMBER_CONFLICT_WEIGHT]
    return np.column_stack(features), np.array(priors, np.float64)


def _list_codes(value: str) -> list[str]:
    """Return the words that have a digit, such as model numbers, without their punctuation."""
    words = ("".join(text.split_words(word)) for word in value.split() if _DIGITS.search(word))
    return [word for word in words if len(word) >= _MIN_CODE_LENGTH]


def _build_token_matrix(fields: Sequence[Field], list_tokens: Callable[[str], list[str]]) -> text.Matrix:
    """Return a binary matrix of records by the tokens in any of `fields`."""
    values = (text.normalize_text(value[:_MAX_SCANNED_LENGTH]) for field in fields for value in field.texts)
    by_value = text.build_count_matrix([dict.fromkeys(list_tokens(value), 1) for value in values])
    starts = np.cumsum([0, *(len(field.texts) for field in fields)])
    parts = (
        by_value[start + field.codes % len(field.texts)] for start, field in zip(starts, fields, strict=False)
    )
    matrix = sum(parts, next(parts))
    matrix.data[:] = 1
    return text.Matrix(matrix)
