"""Represent records as TF-IDF vectors, per field and overall."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from beliefkit.memory.matching import text
from beliefkit.memory.matching.fields import Field
from beliefkit.memory.matching.profiles import FloatArray, IntArray

_IDF_SMOOTHING = 20
"""Added to the record count for IDF, since every term is frequent in a very small sample."""
_ROW_BATCH_SIZE = 50_000
_WORD = re.compile(r"\S*[^\W\d_]{2}\S*")


class RecordVectors:
    """Each field has one unit vector per distinct value. `overall` has one per record."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields, size = fields, len(fields[0].codes)
        self._matrices = text.build_term_matrices(field.texts for field in fields)
        batches = [slice(start, start + _ROW_BATCH_SIZE) for start in range(0, size, _ROW_BATCH_SIZE)]
        frequencies = sum(
            text.count_document_frequencies(self._sum_fields(self._matrices, rows)) for rows in batches
        )
        idf = np.log((size + _IDF_SMOOTHING) / np.maximum(frequencies, 1)).astype(np.float32)
        self.weights = []
        """By field and value, the square root of the vector's norm, so that long text does not dominate."""
        for index, matrix in enumerate(self._matrices):
            matrix.data *= idf[matrix.indices]
            self.weights.append(np.sqrt(text.compute_row_norms(matrix)))
            self._matrices[index] = text.normalize_rows(matrix)
        weighted = list(map(text.scale_rows, self._matrices, self.weights))
        self.overall = text.Matrix(
            sparse.vstack([text.normalize_rows(self._sum_fields(weighted, rows)) for rows in batches])
        )
        self.term_counts = np.diff(self.overall.indptr)

    def _sum_fields(self, matrices: Sequence[text.Matrix], rows: slice) -> text.Matrix:
        parts = (matrix[field.codes[rows]] for field, matrix in zip(self._fields, matrices, strict=True))
        return sum(parts, next(parts))

    def compare_fields(self, a: IntArray, b: IntArray) -> NDArray[np.float32]:
        """Return a cosine per pair and field. It is NaN where either record lacks the field."""
        cosines = np.full((len(a), len(self._fields)), np.nan, np.float32)
        for index, (field, matrix) in enumerate(zip(self._fields, self._matrices, strict=True)):
            left, right = field.codes[a], field.codes[b]
            is_present = np.minimum(left, right) >= 0
            cosines[is_present, index] = 1
            differing = np.flatnonzero(is_present & (left != right))
            cosines[differing, index] = text.compute_dot_products(matrix, left[differing], right[differing])
        return cosines

    def combine_cosines(self, a: IntArray, b: IntArray, cosines: NDArray[np.float32]) -> FloatArray:
        """Return the cosine over the fields that both records have, or NaN if there is none."""
        product, left_norm, right_norm = np.zeros((3, len(a)))
        for field, weights, cosine in zip(self._fields, self.weights, cosines.T, strict=True):
            left, right = weights[field.codes[a]], weights[field.codes[b]]
            product += np.nan_to_num(cosine) * left * right
            left_norm += left**2 * (right > 0)
            right_norm += right**2 * (left > 0)
        return np.where(left_norm > 0, product / np.sqrt(left_norm * right_norm + 1e-9), np.nan)

    def measure_overlaps(self, rows: IntArray) -> FloatArray:
        """Return, for each two fields, the mean cosine of their values within each of `rows`."""
        samples = [
            matrix[field.codes[rows]] for field, matrix in zip(self._fields, self._matrices, strict=True)
        ]
        flattened = sparse.vstack([sample.reshape((1, -1)) for sample in samples]).tocoo()
        compact = text.Matrix(
            (flattened.data, (flattened.row, np.unique(flattened.col, return_inverse=True)[1])),
            shape=(len(samples), flattened.nnz + 1),
        )
        products = (compact @ compact.T).toarray()
        return np.asarray(products / np.maximum(np.diag(products), 1e-9)[:, None])

    def measure_free_text_share(self, rows: IntArray) -> float:
        """Return, from 0 to 1, how far `rows` are identified by a field of many words, such as a title."""
        totals, shares = np.zeros((2, len(self._fields)))
        for index, (field, weights) in enumerate(zip(self._fields, self.weights, strict=True)):
            if codes := [code for code in field.codes[rows].tolist() if code >= 0]:
                word_count = np.mean([len(_WORD.findall(field.texts[code][:200])) for code in codes])
                totals[index], shares[index] = (
                    (weights[codes] ** 2).sum(),
                    np.clip((word_count - 3) / 2, 0, 1),
                )
        return float((shares * np.minimum(5 * totals / max(totals.sum(), 1e-9), 1)).max())
