"""One key's votes as arrays, and the comparison tokens of its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from beliefkit.memory.core.comparators import Comparator, NumberComparator
from beliefkit.memory.fusion.grid import NO_VALUE
from beliefkit.memory.jobs.quantity_columns import NumberTokens, NumberVotes, parse_number_tokens
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.tables.columns import encode_keys


class CellVotes(NamedTuple):
    """The votes in the rows of a matrix of value codes, sorted by cell and then by source."""

    cell: IntArray
    source: IntArray
    code: IntArray
    starts: IntArray
    """The offset of each cell's votes."""

    @classmethod
    def from_matrix(cls, matrix: IntArray) -> Self:
        """Every row of `matrix` must have a value."""
        has_value = matrix != NO_VALUE
        cell, source = np.divmod(indexes := np.flatnonzero(has_value), matrix.shape[1])
        sizes = np.bincount(cell)
        return cls(cell, source, matrix.ravel()[indexes], sizes.cumsum() - sizes)

    def find_varying_cells(self, labels: IntArray) -> BoolArray:
        """Return the mask of the cells whose votes have different `labels`."""
        return np.bincount(self.cell, labels != labels[self.starts][self.cell]) > 0


@dataclass
class TokenIndex:
    tokens: list[str]
    """Those of numbers are sorted, so that indexes compare as their tokens do."""
    by_code: IntArray
    """The token index of each value code that was requested."""

    @cached_property
    def numbers(self) -> NumberTokens:
        return parse_number_tokens(self.tokens)

    def build_number_votes(self, votes: CellVotes) -> NumberVotes:
        return NumberVotes(votes.cell, self.by_code[votes.code], self.numbers)


class Tokenizer:
    """Computes the tokens of one key's values on demand, once for each value and comparator."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values
        self._caches: dict[Comparator, tuple[BoolArray, NDArray[np.object_]]] = {}

    def build_index(self, codes: IntArray, comparator: Comparator) -> TokenIndex:
        if comparator not in self._caches:
            self._caches[comparator] = (
                np.zeros(len(self.values), np.bool_),
                np.empty(len(self.values), object),
            )
        (is_cached, cache), values = self._caches[comparator], self.values
        distinct_codes = np.flatnonzero(np.bincount(codes))
        new_codes = distinct_codes[~is_cached[distinct_codes]]
        cache[new_codes] = comparator.to_tokens(list(map(values.__getitem__, new_codes.tolist())))
        is_cached[new_codes] = True
        tokens = cache[distinct_codes].tolist()
        index_by_token: dict[str, int] = {}
        by_code = np.zeros(len(values), np.int32)
        by_code[distinct_codes] = encode_keys(tokens, index_by_token)
        tokens = list(index_by_token)
        if not isinstance(comparator, NumberComparator):
            return TokenIndex(tokens, by_code)
        order = sorted(range(len(tokens)), key=tokens.__getitem__)
        ranks = np.zeros(len(tokens), np.int32)
        ranks[order] = np.arange(len(tokens))
        return TokenIndex(list(map(tokens.__getitem__, order)), ranks[by_code])


def find_mixed_rows(matrix: IntArray) -> BoolArray:
    """Return the mask of the rows that have more than one distinct value code."""
    return np.asarray(((matrix != matrix.max(axis=1, keepdims=True)) & (matrix != NO_VALUE)).any(axis=1))
