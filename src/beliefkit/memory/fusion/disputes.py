"""Suggest a key's schema from the matrix of its value codes."""

from dataclasses import dataclass, replace

import numpy as np

from beliefkit.api.results import Schema
from beliefkit.memory.core.comparators import (
    TEXT_COMPARATOR,
    Comparator,
    NumberComparator,
    QuantityComparator,
)
from beliefkit.memory.core.schema import to_stored_fields, validate_schema
from beliefkit.memory.core.suggestions import FactValues, suggest_from_disputes
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.fusion.grid import NO_VALUE
from beliefkit.memory.fusion.tokens import CellVotes, Tokenizer, find_mixed_rows
from beliefkit.memory.jobs.quantity_columns import NumberVotes, find_group_leaders
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.tables.columns import encode_keys

_ASCII_SYMBOLS = bytes(code for code in range(1, 128) if not chr(code).isalnum())


def suggest_key_schema(current: Schema, matrix: IntArray, tokenizer: Tokenizer) -> Schema:
    """Return the schema that `schema --suggest` would. The rows of `matrix` are in entity name order."""
    disputes = _MatrixDisputes(matrix[find_mixed_rows(matrix)], tokenizer)
    suggestion = suggest_from_disputes(current, disputes)
    return validate_schema(current.key, to_stored_fields(suggestion)) if suggestion else current


@dataclass(frozen=True)
class _MatrixDisputes:
    matrix: IntArray
    tokenizer: Tokenizer
    differs_in_letters: BoolArray | None = None
    """By row: the values differ whichever accents or punctuation are ignored."""

    def __len__(self) -> int:
        return len(self.matrix)

    def sample_facts(self, step: int) -> FactValues:
        values = self.tokenizer.values
        return [
            [encode_json(values[code]) for code in row if code != NO_VALUE]
            for row in self.matrix[::step].tolist()
        ]

    def filter_disputed(self, comparator: Comparator) -> "_MatrixDisputes":
        differs = self._compare_letters() if self.differs_in_letters is None else self.differs_in_letters
        is_disputed = differs & (type(comparator) is Comparator)
        if len(rows := np.flatnonzero(~is_disputed)):
            votes = CellVotes.from_matrix(self.matrix[rows])
            index = self.tokenizer.build_index(votes.code, comparator)
            labels = index.by_code[votes.code]
            if isinstance(comparator, NumberComparator):
                numbers = index.build_number_votes(votes)
                is_quantity = isinstance(comparator, QuantityComparator)
                labels = find_group_leaders(
                    numbers, comparator, _find_medians(numbers) if is_quantity else None
                )
            is_disputed[rows] = votes.find_varying_cells(labels)
        return replace(self, matrix=self.matrix[is_disputed], differs_in_letters=differs[is_disputed])

    def _compare_letters(self) -> BoolArray:
        """Compare only the letters and digits of ASCII text, which is cheaper than each `ignore` option."""
        if not len(self.matrix):
            return np.zeros(0, np.bool_)
        votes = CellVotes.from_matrix(self.matrix)
        index = self.tokenizer.build_index(votes.code, TEXT_COMPARATOR)
        # A value cannot contain NUL. The token of a list or an object has no leading quote.
        letters = "\0".join(index.tokens).encode().translate(None, _ASCII_SYMBOLS).split(b"\0")
        is_other = np.array([token[0] != "'" or not token.isascii() for token in index.tokens])
        tokens = index.by_code[votes.code]
        has_other = np.bincount(votes.cell, is_other[tokens]) > 0
        return votes.find_varying_cells(encode_keys(letters, {})[tokens]) & ~has_other


def _find_medians(votes: NumberVotes) -> IntArray:
    """Return each fact's median token. It will be the belief, so the tolerance is measured from it."""
    bounds, order = votes.get_bounds(), np.lexsort((votes.numbers.number[votes.token], votes.fact))
    return np.asarray(votes.token[order[bounds[:-1] + np.diff(bounds) // 2]])
