"""Convert a column of values to one type, as a Parquet file requires."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any, BinaryIO

from beliefkit.api.results import Schema
from beliefkit.memory.exporters.cells import create_cell_converter, format_cell_text
from beliefkit.tables.parquet import write_parquet

_UNIFORM_TYPES = ({int}, {float}, {bool}, {date}, {datetime})


def write_parquet_rows(file: BinaryIO, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write `rows` without parsing their text."""
    columns = list(zip(*rows, strict=True)) or [()] * len(headings)
    typed_columns = (convert_to_one_type(column, Schema(key="", exact=True)) for column in columns)
    write_parquet(file, dict(zip(headings, typed_columns, strict=True)))


def convert_to_one_type(values: Sequence[Any], schema: Schema) -> list[Any]:
    """Return numbers, booleans or dates if a workbook would have them in every cell, and otherwise text."""
    filled = [value for value in values if value is not None]
    if schema.type in ("identifier", "phone") and str in map(type, filled):
        schema = Schema(key=schema.key, exact=True)
    convert_value = create_cell_converter(filled, schema)
    cells: list[Any] = [None if value is None else convert_value(value).value for value in values]
    types = {type(cell) for cell in cells if cell is not None}
    if set(map(type, filled)) in ({float}, {bool}) or _are_int64(filled):
        return list(values)
    if types == {int, float}:
        return [None if cell is None else float(cell) for cell in cells]
    if types in _UNIFORM_TYPES:
        return cells
    return [None if value is None else format_cell_text(value, schema) for value in values]


def _are_int64(values: Sequence[Any]) -> bool:
    return all(type(value) is int and -(2**63) <= value < 2**63 for value in values)
