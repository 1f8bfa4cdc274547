"""Read claims from a long table, which has one row per claim."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.strict_json import parse_json
from beliefkit.memory.core.column_types.totals import TOTAL_ROW_PATTERN
from beliefkit.memory.exporters import claim_format
from beliefkit.memory.importers.cell_errors import ErrorCollector
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.importers.claim_reader import REQUIRED_FIELDS, RowReader
from beliefkit.memory.importers.options import CLAIM_FIELDS
from beliefkit.tables.columns import ColumnChunk, EncodedColumn, iter_chunks, repeat_cell
from beliefkit.tables.input_buffer import FORMAT_COLUMN

_BELIEF_EXPORT_COLUMNS = {
    *("value_type", "support", "probability", "contested", "decided_by"),
    *("alternatives", "members", "denials"),
}
"""The extra columns in an export of beliefs."""


def read_long_claims(rows: RowReader, *, is_restore: bool = False) -> Iterator[ClaimBatch]:
    """Yield non-empty batches. With `is_restore`, an export's notes are kept as they were stored."""
    table = rows.table
    _check_columns(rows)
    entity_index = table.columns.index("entity")
    rows.entity_heading = table.headings[entity_index] if "entity" in rows.options.map else None
    for chunk in (
        iter_chunks(replace(table, rows=claim_format.iter_verified_rows(table)))
        if rows.is_archive
        else rows.iter_entity_chunks()
    ):
        errors = ErrorCollector(table, chunk)
        chunk = _decode_json_values(rows, errors, _drop_missing_values(rows, errors, chunk))
        if rows.is_archive:
            chunk = _extract_settings(rows, errors, chunk)
        batch = _parse_claims(rows, errors, chunk)
        if not is_restore:
            rows.check_notes(errors, chunk.row_numbers, batch)
        errors.raise_first_error(partial(_describe_non_claim_row, entity_index=entity_index))
        if len(batch):
            yield batch


def _parse_fields(
    rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk, fields: tuple[str, ...]
) -> dict[str, EncodedColumn]:
    """Parse the columns of `fields`, and fill in the options that stand for blank or absent cells."""
    defaults = {name: getattr(rows.options, name) for name in ("key", "source", "confidence", "observed_at")}
    return {name: repeat_cell(default, len(chunk.row_numbers)) for name, default in defaults.items()} | {
        name: rows.parse_field(
            errors, chunk.row_numbers, name, chunk.columns[index], index, defaults.get(name)
        )
        for index, name in enumerate(rows.table.columns)
        if name in fields
    }


def _drop_missing_values(rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk) -> ColumnChunk:
    if not rows.missing:
        return chunk
    values = chunk.columns[rows.table.columns.index("value")]
    is_missing = values.test_cells(rows.is_missing)
    marked = chunk.select_rows(is_missing & values.test_cells(bool))
    marked = marked._replace(
        columns=[column.map_cells(lambda cell: cell or None) for column in marked.columns]
    )
    names = _parse_fields(rows, errors, marked, REQUIRED_FIELDS[:3])
    entities, keys, sources = (names[field].map_cells(str).list_row_cells() for field in REQUIRED_FIELDS[:3])
    rows.missing_cells.update(zip(entities, keys, sources, strict=True))
    return chunk.select_rows(~is_missing)


def _decode_json_values(rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk) -> ColumnChunk:
    if "value_type" not in rows.table.columns:
        return chunk
    columns, value_index = chunk.columns.copy(), rows.table.columns.index("value")
    is_json = columns[rows.table.columns.index("value_type")].test_cells(lambda cell: cell == "json")
    decoded = errors.parse_column(
        chunk.row_numbers[is_json],
        columns[value_index].select_rows(is_json),
        lambda cell: parse_json(cell) if isinstance(cell, str) else cell,
    )
    columns[value_index] = columns[value_index].replace_rows(is_json, decoded).select_rows(slice(None))
    return chunk._replace(columns=columns)


def _extract_settings(rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk) -> ColumnChunk:
    """Move an export's settings to `rows.settings`, and return its other rows."""
    columns = dict(zip(rows.table.columns, chunk.columns, strict=True))
    errors.parse_column(chunk.row_numbers, columns[FORMAT_COLUMN], claim_format.check_format_version)
    if "kind" not in columns:
        return chunk
    is_setting = columns["kind"].test_cells(claim_format.SETTING_KINDS.__contains__)
    for row in np.flatnonzero(is_setting).tolist():
        cells = dict(zip(columns, chunk.get_cells(row), strict=True))
        rows.settings.append(claim_format.Setting(*map(cells.get, claim_format.Setting._fields)))
    return chunk.select_rows(~is_setting)


def _parse_claims(rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk) -> ClaimBatch:
    columns = _parse_fields(rows, errors, chunk, CLAIM_FIELDS)
    for field in REQUIRED_FIELDS:
        if None in columns[field].cells:
            skip_hint = Message(" To skip such rows, add ", Parameter("missing", [""]), ".")
            errors.reject_rows(
                chunk.row_numbers,
                columns[field].test_cells(lambda cell: cell is None),
                Message(
                    f"The {field} is blank. Enter a value, or delete the row.",
                    skip_hint if field == "value" else "",
                ),
            )
    for name, (field, parse) in claim_format.HISTORY_PARSERS.items() if rows.is_archive else ():
        if name in rows.table.columns:
            cells = chunk.columns[rows.table.columns.index(name)]
            columns[field] = errors.parse_column(chunk.row_numbers, cells, parse)
    return ClaimBatch(columns)


def _check_columns(rows: RowReader) -> None:
    table = rows.table
    if {"ruling", "alternatives"} <= set(table.columns):
        raise InvalidInput(
            Message(f"{table.name} is a review sheet. Import it with ", Parameter("rulings", True), ".")
        )
    if "source" not in table.columns and rows.options.source is None:
        raise InvalidInput(
            Message(
                f"{table.name} has no 'source' column. Specify the source with ",
                Parameter("source", "NAME"),
                ", or its column with ",
                Parameter("map", {"source": "COLUMN"}),
                ".",
            )
        )
    if unused_headings := table.get_other_headings(
        {*CLAIM_FIELDS, *_BELIEF_EXPORT_COLUMNS, *(claim_format.COLUMNS if rows.is_archive else ())}
    ):
        rows.warnings.append(
            f"These columns are not fields of a claim, and were ignored: {quote_names(unused_headings)}."
        )


def _describe_non_claim_row(cells: list[Any], entity_index: int) -> str:
    """Return a hint, with a trailing space, if a rejected row looks like a total or a note."""
    if TOTAL_ROW_PATTERN.fullmatch(str(cells[entity_index])):
        return "This looks like a row of totals, which must be deleted. "
    if cells.count(None) == len(cells) - 1 > 1:
        return f"This row holds only {quote_value(cells[entity_index])}, so it looks like a note. "
    return ""
