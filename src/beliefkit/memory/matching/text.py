"""Represent texts as sparse vectors of words and character trigrams."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from rapidfuzz.distance import LCSseq
from scipy import sparse

from beliefkit.common.unicode import ACCENTS, normalize_unicode
from beliefkit.memory.matching.profiles import FloatArray, IntArray

Matrix = sparse.csr_matrix

_MAX_TEXT_LENGTH = 1_000
"""Longer values are truncated, since identifying information usually comes first."""
_PUNCTUATION = re.compile(r"[\W_]+")
_PADDING = re.compile(r"(?<![\w.,/-])0+(?=\d+(?![\w/-]))|(?<=\d)\.0+(?![\w.])")
_PAIR_BATCH_SIZE = 20_000


def normalize_text(text: str) -> str:
    """Remove case, accents and zero padding from `text`."""
    text = text[:_MAX_TEXT_LENGTH]
    text = text.lower() if text.isascii() else ACCENTS.sub("", normalize_unicode("NFKD", text.casefold()))
    return _PADDING.sub("", text) if "0" in text else text


def split_words(text: str) -> list[str]:
    return [part for part in _PUNCTUATION.split(text) if part]


def is_contraction(short: str, word: str) -> bool:
    """Return whether `short` is `word` without some letters and all later vowels, as amt is amount."""
    is_shortened = len(short) > 1 and short[0] == word[0] and set(short[1:]).isdisjoint("aeiou")
    return is_shortened and LCSseq.similarity(short, word) == len(short)


def _extract_terms(word: str) -> set[str]:
    """Return the word's parts, its joined form and its trigrams, so FX-820 matches FX820 and FX 820."""
    pieces = split_words(word) or [word]
    padded = f" {''.join(pieces)} "
    return {padded, *(f" {piece} " for piece in pieces), *(padded[i : i + 3] for i in range(len(padded) - 2))}


class _Vocabulary(dict[str, int]):
    def __missing__(self, text: str) -> int:
        self[text] = index = len(self)
        return index


def _build_incidence(rows: Iterable[Iterable[str]], vocabulary: _Vocabulary) -> tuple[IntArray, IntArray]:
    columns, starts = array("q"), array("q", [0])
    for row in rows:
        columns.extend(map(vocabulary.__getitem__, row))
        starts.append(len(columns))
    return np.array(columns, dtype=np.intp), np.array(starts, dtype=np.intp)


def _build_binary_matrix(columns: IntArray, starts: IntArray, width: int) -> Matrix:
    return Matrix((np.ones(len(columns), np.float32), columns, starts), shape=(len(starts) - 1, width))


def build_term_matrices(fields: Iterable[Sequence[str]]) -> list[Matrix]:
    """Return a binary text-by-term matrix for each field. All matrices share their columns."""
    words, terms = _Vocabulary(), _Vocabulary()
    by_field = [_build_incidence((normalize_text(text).split() for text in texts), words) for texts in fields]
    by_word = _build_binary_matrix(
        *_build_incidence((sorted(_extract_terms(word)) for word in words), terms), len(terms)
    )
    matrices = [_build_binary_matrix(*incidence, len(words)) @ by_word for incidence in by_field]
    for matrix in matrices:
        matrix.data[:] = 1
        matrix.sort_indices()
    return matrices


def build_count_matrix(rows: Sequence[Mapping[str, int]]) -> Matrix:
    words = _Vocabulary()
    matrix = _build_binary_matrix(*_build_incidence(rows, words), len(words))
    matrix.data[:] = [count for row in rows for count in row.values()]
    return matrix


def count_document_frequencies(matrix: Matrix) -> IntArray:
    """Return the number of rows that contain each term."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def compute_row_norms(matrix: Matrix) -> FloatArray:
    return np.asarray(np.sqrt(matrix.power(2).sum(axis=1)), dtype=np.float64).ravel()


def scale_rows(matrix: Matrix, factors: FloatArray) -> Matrix:
    """Multiply each row by its element of `factors`."""
    data = matrix.data * np.repeat(factors.astype(np.float32), np.diff(matrix.indptr))
    return Matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def normalize_rows(matrix: Matrix) -> Matrix:
    return scale_rows(matrix, 1 / np.maximum(compute_row_norms(matrix), 1e-9))


def compute_dot_products(matrix: Matrix, a: IntArray, b: IntArray) -> FloatArray:
    """Return the dot product of rows `a[i]` and `b[i]` for each `i`."""
    result = np.zeros(len(a))
    for start in range(0, len(a), _PAIR_BATCH_SIZE):
        batch = slice(start, start + _PAIR_BATCH_SIZE)
        result[batch] = np.asarray(matrix[a[batch]].multiply(matrix[b[batch]]).sum(axis=1)).ravel()
    return result
