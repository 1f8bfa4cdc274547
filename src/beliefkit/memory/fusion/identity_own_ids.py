"""Detect the ids that each source assigns for itself. They identify nothing across sources."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from rapidfuzz import fuzz

from beliefkit.memory.core.column_types.headings import is_item_code_heading
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.values import format_value
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.learning.votes import IntArray
from beliefkit.tables.columns import EncodedColumn, encode_keys

_ID_HEADING = re.compile(r"(?i:(?:.*[\W_])?(?:id|uid|uuid|guid|pk|rowid))|.*[a-z](?:Id|ID)")
_NUMBERED_KEY = re.compile(r"\D{0,12}\d+")
_WORD = re.compile(r"[^\W\d_]{3}")
_SAMPLE_SIZE = 200
_MIN_TEXT_SIMILARITY = 70


def has_numbered_keys(names: Sequence[str]) -> bool:
    return bool(names) and all(map(_NUMBERED_KEY.fullmatch, names[:_SAMPLE_SIZE]))


def is_contradicted(tables: Sequence[LoadedTable], codes: Sequence[IntArray]) -> bool:
    """Return whether most rows of two tables that share a code differ in every distinctive text column."""
    for first, second, left_rows, right_rows in _iter_shared_rows(tables, codes):
        similarities = []
        for name in first.columns.keys() & second.columns.keys():
            if all(_is_distinctive_text(table.columns[name]) for table in (first, second)):
                left = _list_texts(first.columns[name], left_rows)
                right = _list_texts(second.columns[name], right_rows)
                similarities.append(
                    [fuzz.token_set_ratio(a, b) if a and b else -1 for a, b in zip(left, right, strict=True)]
                )
        best = np.max(similarities, axis=0) if similarities else np.zeros(0)
        differing_count = np.count_nonzero((best >= 0) & (best < _MIN_TEXT_SIMILARITY))
        if differing_count >= 2 and differing_count > np.count_nonzero(best >= _MIN_TEXT_SIMILARITY):
            return True
    return False


def list_id_columns(tables: Sequence[LoadedTable], declared: Sequence[str]) -> list[str]:
    """Return the `declared` columns, and those headed as ids in which no table repeats a value."""
    names = dict.fromkeys(name for table in tables for name in table.columns)
    return [
        name
        for name in names
        if name in declared
        or (
            _ID_HEADING.fullmatch(name)
            and all(_is_unique(table.columns[name]) for table in tables if name in table.columns)
        )
    ]


def is_comparable_id(name: str, tables: Sequence[LoadedTable]) -> bool:
    """Return whether the id column `name` tells one table's items apart, or has values that tables share."""
    tables = [table for table in tables if name in table.columns]
    if len(tables) == 1:
        return is_item_code_heading(name)
    index_by_text = {"": 0}
    codes = [
        encode_keys([fold_case(format_cell(cell)) for cell in cells], index_by_text)[row_codes] - 1
        for row_codes, cells in (table.columns[name] for table in tables)
    ]
    return any(_iter_shared_rows(tables, codes)) and not is_contradicted(
        [table.drop_columns([name]) for table in tables], codes
    )


def is_own_id(name: str, tables: Sequence[LoadedTable], entities: Sequence[IntArray]) -> bool:
    """Return whether the id column `name` mostly differs among the rows of one entity."""
    indexes = [index for index, table in enumerate(tables) if name in table.columns]
    balance = 0
    for first, second, left_rows, right_rows in _iter_shared_rows(
        [tables[i] for i in indexes], [entities[i] for i in indexes]
    ):
        left, right = (
            _list_texts(first.columns[name], left_rows),
            _list_texts(second.columns[name], right_rows),
        )
        balance += sum(
            -1 if a.lstrip("0") == b.lstrip("0") else 1 for a, b in zip(left, right, strict=True) if a and b
        )
    return balance > 0 or (
        balance == 0 and any(np.bincount(entities[i] + 1)[1:].max(initial=0) > 1 for i in indexes)
    )


def build_id_columns(
    name: str, tables: Sequence[LoadedTable], entities: Sequence[IntArray], entity_count: int
) -> dict[str, list[Any]]:
    """Return a column for each source that has the column `name`, with all its ids for each entity."""
    by_source: dict[str, list[Any]] = {}
    for table, table_entities in zip(tables, entities, strict=True):
        if name in table.columns:
            ids = by_source.setdefault(table.source, [None] * (entity_count + 1))
            codes, cells = table.columns[name]
            for entity, code in zip(table_entities.tolist(), codes.tolist(), strict=True):
                if entity >= 0 and (text := format_cell(cells[code])):
                    ids[entity] = text if ids[entity] in (None, text) else f"{ids[entity]}; {text}"
    return {
        name if len(by_source) == 1 else f"{name} ({source})": ids[:-1] for source, ids in by_source.items()
    }


def format_cell(cell: Any) -> str:
    if type(cell) is float and cell.is_integer():  # pandas stores integers as floats if one is missing.
        cell = int(cell)
    return cell if type(cell) is str else "" if cell is None else format_value(cell)


def _iter_shared_rows(
    tables: Sequence[LoadedTable], codes: Sequence[IntArray]
) -> Iterator[tuple[LoadedTable, LoadedTable, IntArray, IntArray]]:
    """Yield each two tables that share a code, with a sample of their rows that have the same codes."""
    size = max((int(table_codes.max(initial=0)) for table_codes in codes), default=0) + 2
    for (first, first_codes), (second, second_codes) in combinations(zip(tables, codes, strict=True), 2):
        row_by_code = np.full(size, -1)
        row_by_code[second_codes] = np.arange(len(second_codes))
        if len(rows := np.flatnonzero((first_codes >= 0) & (row_by_code[first_codes] >= 0))):
            rows = rows[:: len(rows) // _SAMPLE_SIZE + 1]
            yield first, second, rows, row_by_code[first_codes[rows]]


def _list_texts(column: EncodedColumn, rows: IntArray) -> list[str]:
    return [fold_case(format_cell(column.cells[code])[:200]) for code in column.codes[rows].tolist()]


def _is_distinctive_text(column: EncodedColumn) -> bool:
    texts = list(filter(None, _list_texts(column, np.arange(min(len(column.codes), _SAMPLE_SIZE)))))
    return 4 * len(set(filter(_WORD.search, texts))) >= 3 * len(texts) > 0


def _is_unique(column: EncodedColumn) -> bool:
    repeated = np.flatnonzero(np.bincount(column.codes) > 1).tolist()
    return all(column.cells[code] is None for code in repeated)
