"""Write the result of `combine` as CSV, JSON, Parquet or a formatted workbook."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from beliefkit.common.formatting import format_count
from beliefkit.memory.exporters.cells import create_cell_converter, format_cell_text, format_cell_texts
from beliefkit.memory.exporters.json_writer import write_json
from beliefkit.memory.exporters.typed_columns import convert_to_one_type
from beliefkit.memory.exporters.wide_table import format_support
from beliefkit.memory.fusion.results import DecidedColumn, DecidedTable
from beliefkit.tables.csv_writer import write_csv
from beliefkit.tables.output_formats import Output
from beliefkit.tables.parquet import write_parquet
from beliefkit.tables.workbook_writer import TEXT_FORMAT, Cell, Sheet, write_workbook

Columns = Mapping[str, Sequence[Any]]

_PERCENT_HEADINGS = ("probability", "reliability")
_LEGEND = (
    "Conflicts lists each cell on which the rows differ. A percentage is the chance that a value is true. To "
    "overrule a value, type the right one under ruling, save a copy of this workbook, and name the copy as "
    "the rulings of the next run.",
    "Sources counts each source's values and those that were outvoted. A value is checked if another row has "
    "a value for its cell, and agreed if another row has the same value. Copies share one vote.",
)


def write_table(
    output: Output, table: DecidedTable, assumptions: Sequence[str], sheets: Mapping[str, Columns]
) -> None:
    """Write `table`. Only a workbook has its conflicts, sources, `assumptions` and further `sheets`."""
    with output.open() as file:
        if output.format == "xlsx":
            _write_workbook(file.buffer, table, assumptions, sheets)
        elif output.format == "parquet":
            columns = {
                key: column.list_values(partial(convert_to_one_type, schema=column.schema))
                for key, column in table.columns.items()
            }
            write_parquet(file.buffer, columns)
        elif output.format == "csv":
            texts = map(_format_column, table.columns.values())
            write_csv(file, list(table.columns), zip(*texts, strict=True))
        else:
            rows = zip(*(column.list_values() for column in table.columns.values()), strict=True)
            documents = (
                {key: value for key, value in zip(table.columns, row, strict=True) if value is not None}
                for row in rows
            )
            write_json(file, documents, as_array=output.format == "json")


def write_sheet(output: Output, name: str, columns: Columns) -> None:
    """Write one of a workbook's further sheets as a file of its own."""
    rows = zip(*columns.values(), strict=True)
    with output.open() as file:
        if output.format == "xlsx":
            write_workbook(file.buffer, [Sheet(name, list(columns), _iter_sheet_rows(columns))])
        elif output.format == "csv":
            write_csv(file, list(columns), rows)
        elif output.format == "parquet":
            write_parquet(file.buffer, columns)
        else:
            write_json(
                file, (dict(zip(columns, row, strict=True)) for row in rows), as_array=output.format == "json"
            )


def _format_column(column: DecidedColumn) -> list[str | None]:
    return column.list_values(partial(format_cell_texts, schema=column.schema))


def _write_workbook(
    file: BinaryIO, table: DecidedTable, assumptions: Sequence[str], sheets: Mapping[str, Columns]
) -> None:
    columns = [
        _build_cells(column, is_key=index < table.key_count)
        for index, column in enumerate(table.columns.values())
    ]
    rows = ({index: cell for index, cell in enumerate(row) if cell} for row in zip(*columns, strict=True))
    disputed_count, contested_count = table.count_disputes()
    about_lines = [
        f"Table has one row for each entity. Of {format_count(disputed_count, 'disputed cell')}, "
        f"{contested_count:,} could go either way: those are shaded, and a note on each gives its rivals.",
        *_LEGEND,
        *assumptions,
    ]
    conflicts = table.build_conflicts() | {"ruling": [Cell(None, TEXT_FORMAT)] * disputed_count}
    other_sheets = {"Conflicts": conflicts, "Sources": table.build_sources(), **sheets}
    write_workbook(
        file,
        [
            Sheet("Table", list(table.columns), rows),
            *(Sheet(name, list(sheet), _iter_sheet_rows(sheet)) for name, sheet in other_sheets.items()),
            Sheet("About", ["How to read this workbook"], ([line] for line in about_lines), is_prose=True),
        ],
    )


def _iter_sheet_rows(columns: Columns) -> Iterator[Sequence[Any]]:
    cells = (
        [Cell(value, "0%") for value in values] if heading in _PERCENT_HEADINGS else values
        for heading, values in columns.items()
    )
    return zip(*cells, strict=True)


def _build_cells(column: DecidedColumn, *, is_key: bool) -> list[Cell | None]:
    def convert_values(values: list[Any]) -> list[Cell]:
        if is_key:
            return [Cell(format_cell_text(value, column.schema), TEXT_FORMAT) for value in values]
        all_values = [value for value in column.list_values() if value is not None]
        return list(map(create_cell_converter(all_values, column.schema), values))

    cells, notes = column.list_values(convert_values), dict[int, list[str]]()
    contested_rows = np.flatnonzero(column.candidates.contested)
    for entity, code, probability, source_list, _ in zip(
        *(field[contested_rows].tolist() for field in column.candidates), strict=True
    ):
        text = "nothing, since the group's row has no value"
        if sources := column.source_lists[source_list]:
            value = format_cell_text(column.values[code], column.schema)
            text = f"{value} {format_support(probability, sources)}"
        notes.setdefault(entity, []).append(text)
    for entity, (shown, *rivals) in notes.items():
        note = "\n".join([f"Shown: {shown}", "Against:", *rivals])
        cells[entity] = (cells[entity] or Cell(None))._replace(shaded=True, note=note)
    return cells
