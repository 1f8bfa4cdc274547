"""Normalize numeric cells by the file's locale, or warn if the file needs a locale."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.number_parser import Separators, delocalize_number, get_locale_separators, parse_amount
from beliefkit.tables.columns import (
    ColumnChunk,
    EncodedColumn,
    RowMask,
    iter_chunks,
    repeat_cell,
    zip_columns,
)
from beliefkit.tables.table import ColumnarRows, Row, Table

_SEPARATOR_BETWEEN_DIGITS = re.compile(r"\d[.,'’ \u00a0\u202f\u2009٫٬]\d")
_DECIMAL_POINT_NUMBER = re.compile(r"-?[0-9]{1,30}\.(?:[0-9]{1,2}|[0-9]{4,30})")
"""The most frequent form of `DECIMAL_POINT`, which needs no parsing."""
_DECIMAL_COMMA_NUMBER = re.compile(r"-?(?:[0-9]{1,30}|[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,9}),[0-9]{1,2}")
_MAX_CELL_LENGTH = 100
_MAX_EXAMPLES = 3
_STYLE_COUNT, _UNSEPARATED = 5, -1
DECIMAL_POINT, DECIMAL_COMMA, AMBIGUOUS, LOCALE_INDEPENDENT, NON_NUMERIC = range(_STYLE_COUNT)
"""Number styles, by which decimal separator parses a cell and whether the choice changes its value."""


@dataclass
class _ColumnStatistics:
    counts: list[int] = field(default_factory=lambda: [0] * _STYLE_COUNT)
    examples: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_cells(self, style: int, count: int, first_cells: list[str]) -> None:
        self.counts[style] += count
        self.examples[style] = [*self.examples[style], *first_cells][:_MAX_EXAMPLES]

    def is_mostly(self, *styles: int) -> bool:
        return 2 * sum(self.counts[style] for style in styles) > sum(self.counts)


class NumberNormalizer:
    """Wraps a table so that `table` yields normalized numbers. Call `iter_warnings` after reading it.

    `value_indexes` are the value columns. A value's key is in column `key_index` or, if that is None, is its
    heading. Keys for which `is_verbatim` returns true are left unchanged.
    """

    def __init__(
        self,
        table: Table,
        locale: str | None,
        value_indexes: Sequence[int],
        key_index: int | None = None,
        is_verbatim: Callable[[str], bool] = lambda key: False,
    ) -> None:
        self._locale, self._value_indexes, self._key_index = locale, value_indexes, key_index
        self._is_verbatim = lru_cache(maxsize=None)(is_verbatim)
        self._columns: dict[str, _ColumnStatistics] = defaultdict(_ColumnStatistics)
        self._headings = table.headings
        self._separators = None if locale is None else get_locale_separators(locale)

        def read_chunks() -> Iterator[ColumnChunk]:
            return map(self._process_chunk, iter_chunks(table))

        def iter_rows() -> Iterator[Row]:
            for chunk in read_chunks():
                yield from chunk.iter_rows()

        self.table = replace(
            table, rows=ColumnarRows(iter_rows(), read_chunks) if value_indexes else table.rows
        )

    def _process_chunk(self, chunk: ColumnChunk) -> ColumnChunk:
        columns = chunk.columns.copy()
        for index in self._value_indexes:
            if not _has_separated_cell(columns[index].cells):
                continue
            keys = (
                repeat_cell(self._headings[index], len(chunk.row_numbers))
                if self._key_index is None
                else columns[self._key_index].map_cells(str)
            )
            rows = self._track_styles(columns[index], keys)
            if self._separators:
                columns[index] = self._normalize_cells(columns[index], keys, rows, self._separators)
        return chunk._replace(columns=columns)

    def _track_styles(self, column: EncodedColumn, keys: EncodedColumn) -> RowMask:
        """Count the text cells that have a separator between digits, and return their mask."""
        styles = np.fromiter(map(_find_cell_style, column.cells), np.int32, len(column.cells))[column.codes]
        mask: RowMask = (styles != _UNSEPARATED) & ~keys.test_cells(self._is_verbatim)
        rows = np.flatnonzero(mask)
        codes, groups = zip_columns(
            keys.select_rows(rows), EncodedColumn(styles[rows], list(range(_STYLE_COUNT)))
        )
        rows_by_group, start = rows[np.argsort(codes, kind="stable")], 0
        for (key, style), count in zip(groups, np.bincount(codes).tolist(), strict=True):
            example_rows = rows_by_group[start : start + min(count, _MAX_EXAMPLES)].tolist()
            examples = [column.get_cell(row)[: _MAX_CELL_LENGTH + 1] for row in example_rows]
            self._columns[key].add_cells(style, count, examples)
            start += count
        return mask

    def _normalize_cells(
        self, column: EncodedColumn, keys: EncodedColumn, mask: RowMask, separators: Separators
    ) -> EncodedColumn:
        """Normalize by the counts so far, so that a stray number among addresses is unchanged."""
        styles = DECIMAL_COMMA if separators.decimal == "," else DECIMAL_POINT, AMBIGUOUS, LOCALE_INDEPENDENT
        mask = mask & keys.test_cells(
            lambda key: key in self._columns and self._columns[key].is_mostly(*styles)
        )
        numbers = column.select_rows(mask).map_cells(lambda cell: delocalize_number(cell, separators) or cell)
        return column.replace_rows(mask, numbers).select_rows(slice(None))

    def iter_warnings(self) -> Iterator[str]:
        columns = {
            key: column
            for key, column in self._columns.items()
            if column.is_mostly(DECIMAL_POINT, DECIMAL_COMMA, AMBIGUOUS, LOCALE_INDEPENDENT)
        }

        def list_keys(style: int) -> list[str]:
            return [key for key, column in columns.items() if column.counts[style]]

        def get_example(style: int) -> str:
            return columns[list_keys(style)[0]].examples[style][0]

        if self._locale is not None:
            foreign_style = (
                DECIMAL_POINT if get_locale_separators(self._locale).decimal == "," else DECIMAL_COMMA
            )
            for key in list_keys(foreign_style)[:_MAX_EXAMPLES]:
                yield (
                    f"In {quote_value(key)}, {format_count(columns[key].counts[foreign_style], 'number')} "
                    f"could not be read by the locale {quote_value(self._locale)}, and stayed as text: "
                    f"{quote_names(columns[key].examples[foreign_style])}."
                )
        elif list_keys(DECIMAL_COMMA):
            misread_note = (
                f", so {quote_value(get_example(AMBIGUOUS))} may be misread" if list_keys(AMBIGUOUS) else ""
            )
            yield (
                Message(
                    f"The numbers in {quote_names(list_keys(DECIMAL_COMMA))} have a decimal comma or points "
                    f"between thousands, as in {quote_value(get_example(DECIMAL_COMMA))}. They were kept as "
                    f"text{misread_note}. To read them, import the file with its locale, such as ",
                    Parameter("locale", "de"),
                    ".",
                )
            )
        elif list_keys(AMBIGUOUS) and not list_keys(DECIMAL_POINT):
            cell = get_example(AMBIGUOUS)
            english, german = (
                delocalize_number(cell, separators)
                for separators in (Separators(".", ","), Separators(",", "."))
            )
            yield (
                Message(
                    f"The numbers in {quote_names(list_keys(AMBIGUOUS))} are ambiguous, since no cell shows "
                    f"whether a point or a comma is the decimal mark. As a number, {quote_value(cell)} "
                    f"counts as {english}. If it means {german}, import the file with its locale, such as ",
                    Parameter("locale", "de"),
                    ".",
                )
            )


def _has_separated_cell(cells: Sequence[Any]) -> bool:
    return bool(_SEPARATOR_BETWEEN_DIGITS.search("\n".join([cell for cell in cells if type(cell) is str])))


def _find_cell_style(cell: Any) -> int:
    """Return the number style of `cell`. `NumericText` has none, since it is independent of the locale."""
    if type(cell) is not str:
        return _UNSEPARATED
    if _DECIMAL_POINT_NUMBER.fullmatch(cell):
        return DECIMAL_POINT
    if _DECIMAL_COMMA_NUMBER.fullmatch(cell):
        return DECIMAL_COMMA
    if not _SEPARATOR_BETWEEN_DIGITS.search(cell, 0, _MAX_CELL_LENGTH):
        return _UNSEPARATED
    return _classify_number_style(cell[: _MAX_CELL_LENGTH + 1])


@lru_cache(maxsize=1 << 16)
def _classify_number_style(cell: str) -> int:
    point_amount, comma_amount = (
        parse_amount(cell, separator) if len(cell) <= _MAX_CELL_LENGTH else None for separator in ".,"
    )
    if point_amount and comma_amount:
        return LOCALE_INDEPENDENT if point_amount == comma_amount else AMBIGUOUS
    return DECIMAL_POINT if point_amount else DECIMAL_COMMA if comma_amount else NON_NUMERIC
