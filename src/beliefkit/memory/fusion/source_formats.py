"""The stage of `combine` that removes each source's placeholders, and its number and date formats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.messages import Message
from beliefkit.memory.core.column_types import ColumnFormat, infer_column_formats
from beliefkit.memory.core.column_types.totals import find_totals_labels
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.tables.columns import EncodedColumn
from beliefkit.tables.table import NumericText


def convert_source_formats(
    tables: Sequence[LoadedTable], messages: StageMessages, schemas: Mapping[str, Schema] | None = None
) -> list[LoadedTable]:
    """Convert the cells outside the key columns, so that later stages can compare them across sources.

    `schemas` has the types, date orders and placeholders that the user has set, by column.
    """

    infer_formats = partial(infer_table_formats, schemas=schemas)
    infer_own_formats = cache(lambda index: infer_formats(tables[index]))

    def list_other_values(own_index: int, key: str) -> list[Any]:
        return [
            cell
            for index, table in enumerate(tables)
            if index != own_index and key in infer_own_formats(index)
            for cell in infer_own_formats(index)[key].convert_cells(table.columns[key].cells)
        ]

    return [
        _convert_table(table, infer_formats(table, load_context=partial(list_other_values, index)), messages)
        for index, table in enumerate(tables)
    ]


def infer_table_formats(table: LoadedTable, **options: Any) -> dict[str, ColumnFormat]:
    """Return the format of each value column. `options` are those of `infer_column_formats`."""
    return infer_column_formats(
        {key: column.cells for key, column in table.drop_columns(table.key_columns).columns.items()},
        delimiter=table.delimiter,
        date_order=table.date_order,
        has_locale=table.has_locale,
        **options,
    )


def _convert_table(
    table: LoadedTable, formats: Mapping[str, ColumnFormat], messages: StageMessages
) -> LoadedTable:
    columns = {}
    formats = {key: _apply_stated_format(table, key, formats[key], messages) for key in formats}
    for key, (codes, cells) in table.columns.items():
        if column_format := formats.get(key):
            cells = list(column_format.convert_cells(cells))
            if assumption := column_format.describe_assumptions(key):
                messages.assumptions.append(f"{table.source}: {assumption}")
            messages.warnings += (
                Message(f"{table.source}: ", text) for text in column_format.iter_warnings(key)
            )
        if NumericText in set(map(type, cells)):
            cells = [str(cell) if type(cell) is NumericText else cell for cell in cells]
        columns[key] = EncodedColumn(codes, cells)
    label_key = next(iter(table.key_columns or table.columns))
    if labels := find_totals_labels(columns[label_key], columns.values()):
        messages.warnings.append(
            f"{table.source}: These rows look like totals, but are read as entities: {quote_names(labels)}. "
            "Delete them from the file."
        )
    return replace(table, columns=columns, formats={table.headings[key]: formats[key] for key in formats})


def _apply_stated_format(
    table: LoadedTable, key: str, inferred: ColumnFormat, messages: StageMessages
) -> ColumnFormat:
    """Return the recipe's format, unless `date_order` or `locale` overrides it."""
    stated = table.formats.get(table.headings[key])
    if not stated or (table.date_order if stated.date_order else table.has_locale):
        return inferred
    if stated.date_order and inferred.date_order not in (None, stated.date_order):
        messages.warnings.append(
            f"{table.source}: The recipe reads the dates in {quote_value(key)} as {stated.date_order}, but "
            f"they look like {inferred.date_order}."
        )
    return replace(stated, placeholders=inferred.placeholders)
