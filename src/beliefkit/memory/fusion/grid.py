"""Columnar storage of each source's value for each cell, without history."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, repeat
from operator import is_not
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from beliefkit.memory.core.values import encode_json
from beliefkit.memory.fusion.identity import NO_ENTITY, RowIdentity
from beliefkit.memory.fusion.sampling import hash_names
from beliefkit.memory.learning.votes import BoolArray, IntArray
from beliefkit.tables.columns import encode_keys

NO_VALUE = -1
"""The code of a blank cell."""


class Block(NamedTuple):
    """The values that one table has for one key. The arrays have an entry for each value."""

    source: int
    table: int
    rows: IntArray
    entities: IntArray
    codes: IntArray


class KeyColumn:
    """One key's claims. A value's code is its index in `values`."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.blocks: list[Block] = []
        self._indexes_by_type: dict[type, tuple[dict[Any, int], list[int]]] = {}

    def encode_values(self, values: Sequence[Any]) -> IntArray:
        """Return the code of each JSON value. Equal values of different types have different codes."""
        codes, types = np.zeros(len(values), np.int32), dict.fromkeys(map(type, values))
        for value_type in types:
            rows: Any = slice(None)
            keys = values
            if len(types) > 1:
                rows = [row for row, value in enumerate(values) if type(value) is value_type]
                keys = [values[row] for row in rows]
            is_nested = value_type in (list, dict)
            index_by_key, code_by_index = self._indexes_by_type.setdefault(value_type, ({}, []))
            indexes = encode_keys(list(map(encode_json, keys)) if is_nested else keys, index_by_key)
            new_keys = list(islice(index_by_key, len(code_by_index), None))
            code_by_index += range(len(self.values), len(self.values) + len(new_keys))
            self.values += map(from_json, new_keys) if is_nested else new_keys
            codes[rows] = np.array(code_by_index, np.int32)[indexes]
        return codes


class Grid:
    """Values by key, entity and source, in insertion order."""

    def __init__(self, sources: Iterable[str], entities: Sequence[str]) -> None:
        self.sources = list(sources)
        self.entities = entities
        """The name of each entity index."""
        self.columns: dict[str, KeyColumn] = {}
        self.table_sources: list[int] = []
        self.row_offsets = [0]
        """The number of rows before each table, followed by the number of all rows."""
        self.row_times: IntArray | None = None
        """The date of each row or `NO_TIME`, if any row has one."""
        self.ruling_source: int | None = None
        """The index of the last source, if it stands for the user's rulings."""

    @cached_property
    def entity_hashes(self) -> IntArray:
        return hash_names(self.entities)

    def find_claims(self, sources: IntArray) -> BoolArray:
        """Return the mask of the `sources` that are not the user's rulings."""
        return np.asarray(sources != (-1 if self.ruling_source is None else self.ruling_source))

    def build_matrix(self, key: str) -> IntArray:
        """Return the value codes of `key`, with one row per entity and one column per source."""
        matrix = np.full((len(self.entities), len(self.sources)), NO_VALUE, np.int32)
        for block in self.columns[key].blocks:
            matrix[block.entities, block.source] = block.codes
        return matrix


def build_grid(identity: RowIdentity) -> Grid:
    """Collect the values of the rows that belong to an entity. Columns are in order of first appearance."""
    grid = Grid(dict.fromkeys(table.source for table in identity.tables), identity.names)
    for table_index, (table, entities) in enumerate(zip(identity.tables, identity.entities, strict=True)):
        grid.table_sources.append(source := grid.sources.index(table.source))
        grid.row_offsets.append(grid.row_offsets[-1] + table.row_count)
        for key, (codes, cells) in table.columns.items():
            is_value = np.fromiter(map(is_not, cells, repeat(None)), np.bool_, len(cells))
            if len(rows := np.flatnonzero(is_value[codes] & (entities != NO_ENTITY)).astype(np.int32)):
                column = grid.columns.setdefault(key, KeyColumn())
                value_codes = np.zeros(len(cells), np.int32)
                value_codes[is_value] = column.encode_values([cell for cell in cells if cell is not None])
                column.blocks.append(
                    Block(source, table_index, rows, entities[rows], value_codes[codes[rows]])
                )
    return grid
