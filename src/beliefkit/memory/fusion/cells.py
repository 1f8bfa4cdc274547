"""Validate a table's cells and apply the user's options, once for each distinct cell."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
from pydantic_core import from_json

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, get_message
from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.validation import check_text, check_value
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.recipe import ColumnSettings
from beliefkit.memory.importers.number_cells import NumberNormalizer
from beliefkit.tables import Table
from beliefkit.tables.columns import ColumnChunk, EncodedColumn, iter_chunks
from beliefkit.tables.table import ColumnarRows, NumericText

_MAX_BYTES_PER_CHARACTER = 6
"""The length of a JSON escape sequence."""
_INTEGER_LIMIT = 2**64
"""An integer below it in magnitude is a valid value."""


def validate_cells(table: LoadedTable, missing: Collection[str]) -> LoadedTable:
    """Return `table` with JSON values as cells, and with None for `missing` outside the key columns.

    Raises:
        InvalidInput: If a cell is not a valid value. The message names its row and column.
    """
    markers = {marker.strip().casefold() for marker in missing}
    columns = {}
    for name, (codes, cells) in table.columns.items():
        if markers and name not in table.key_columns:
            cells = [None if isinstance(cell, str) and cell.casefold() in markers else cell for cell in cells]
        if "" in cells:
            cells = [None if cell == "" else cell for cell in cells]
        if not _are_valid_scalars([cell for cell in cells if cell is not None]):
            cells = _convert_cells(table, name, EncodedColumn(codes, cells))
        columns[name] = EncodedColumn(codes, cells)
    return replace(table, columns=columns)


def remove_placeholders(table: LoadedTable, settings: Mapping[str, ColumnSettings]) -> LoadedTable:
    """Return `table` with None for the placeholders that `settings` lists by column. Case is significant."""
    columns = dict(table.columns)
    for name, (codes, cells) in table.drop_columns(table.key_columns).columns.items():
        if name in settings and (texts := set(settings[name].placeholders)):
            cells = [
                None if (fold_scalar(cell) if type(cell) in (int, float) else str(cell)) in texts else cell
                for cell in cells
            ]
            columns[name] = EncodedColumn(codes, cells)
    return replace(table, columns=columns)


def apply_locale(table: LoadedTable, locale: str, messages: StageMessages) -> LoadedTable:
    """Return `table` with the numbers outside its key columns read by `locale`."""
    names, headings = list(table.columns), [table.headings[name] for name in table.columns]
    chunks = [ColumnChunk(np.arange(table.row_count), list(table.columns.values()))]
    rows = ColumnarRows(iter(()), lambda: iter(chunks))
    value_indexes = [index for index, name in enumerate(names) if name not in table.key_columns]
    normalizer = NumberNormalizer(Table(table.name, names, headings, rows), locale, value_indexes)
    (chunk,) = iter_chunks(normalizer.table)
    messages.warnings += (Message(f"{table.source}: ", text) for text in normalizer.iter_warnings())
    return replace(table, columns=dict(zip(names, chunk.columns, strict=True)))


def _convert_cells(table: LoadedTable, name: str, column: EncodedColumn) -> list[Any]:
    values: list[Any] = []
    errors = {}
    for code, cell in enumerate(column.cells):
        try:
            values.append(cell if cell is None or type(cell) is NumericText else from_json(check_value(cell)))
        except InvalidInput as error:
            errors[code] = error
    if errors:
        row = np.isin(column.codes, list(errors)).argmax().item()
        cause = errors[column.codes.item(row)]
        raise InvalidInput(Message(table.format_location(row, name), get_message(cause))) from cause
    return values


def _are_valid_scalars(cells: Sequence[Any]) -> bool:
    """Return whether `check_value` certainly accepts all `cells`, and preserves their types."""
    types = set(map(type, cells))
    if types == {str}:
        try:
            check_text("value", "".join(cells))
        except InvalidInput:
            return False
        return _MAX_BYTES_PER_CHARACTER * (max(map(len, cells)) + 1) <= limits.VALUE_BYTES
    if types == {float}:
        return all(map(isfinite, cells))
    return types <= {int, bool} and max(map(abs, cells), default=0) < _INTEGER_LIMIT
