"""Write a wide table as CSV, JSON, Parquet or a formatted workbook."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO, TextIO

from beliefkit.api.results import Schema
from beliefkit.common.api_constants import Format
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.schema import describe_schema
from beliefkit.memory.exporters.cells import create_cell_converter, format_cell_text
from beliefkit.memory.exporters.json_writer import write_json
from beliefkit.memory.exporters.typed_columns import convert_to_one_type
from beliefkit.memory.exporters.wide_table import (
    CONFLICT_COLUMNS,
    SOURCE_COLUMNS,
    Column,
    WideRow,
    WideTable,
    make_unique_name,
)
from beliefkit.tables.csv_writer import write_sparse_csv
from beliefkit.tables.parquet import write_parquet
from beliefkit.tables.workbook_writer import TEXT_FORMAT, Cell, Sheet, write_workbook

_LEGEND = (
    "Conflicts lists each cell on which sources differ. A percentage is the chance that a value is true.",
    "Sources gives each source's record: how many values it gave and how many were outvoted, and on how many "
    "of those that independent sources or a ruling could check it agreed. Copies share one vote.",
)


def write_rows(
    file: TextIO,
    heading: str,
    schemas: Mapping[str, Schema],
    rows: Iterable[WideRow],
    format: Format,
    *,
    marks: bool = False,
    guard: bool = True,
) -> None:
    """Write `rows` with the keys of `schemas`, in order. `marks` adds a column of contested keys."""
    contested_heading = make_unique_name("contested", {heading, *schemas})
    index_by_key = {key: index for index, key in enumerate(schemas, 1)}

    def list_contested_keys(row: WideRow) -> list[str]:
        return [key for key in row.values if key in row.contested]

    def build_cells(row: WideRow) -> dict[int, str]:
        cells = {
            index_by_key[key]: format_cell_text(value, schemas[key]) for key, value in row.values.items()
        }
        cells[0] = row.entity
        if marks:
            cells[len(schemas) + 1] = "; ".join(list_contested_keys(row))
        return cells

    if format == "csv":
        header = [heading, *schemas, *[contested_heading] * marks]
        write_sparse_csv(file, header, map(build_cells, rows), guard=guard)
    elif format == "parquet":
        rows = list(rows)
        columns: dict[str, list[Any]] = {heading: [row.entity for row in rows]}
        for key, schema in schemas.items():
            columns[key] = convert_to_one_type([row.values.get(key) for row in rows], schema)
        if marks:
            columns[contested_heading] = ["; ".join(list_contested_keys(row)) for row in rows]
        write_parquet(file.buffer, columns)
    else:
        documents = (
            {
                heading: row.entity,
                **row.values,
                **({contested_heading: list_contested_keys(row)} if marks else {}),
            }
            for row in rows
        )
        write_json(file, documents, as_array=format == "json")


def write_table_workbook(file: BinaryIO, table: WideTable) -> None:
    cell_builders = {
        key: (index, _create_cell_builder(column))
        for index, (key, column) in enumerate(table.columns.items(), 1)
    }
    keys_by_entity: dict[str, list[str]] = defaultdict(list)
    for key, column in table.columns.items():
        for entity in column.values:
            keys_by_entity[entity].append(key)
    rows = (
        {0: Cell(entity, TEXT_FORMAT)}
        | {
            index: build_cell(entity)
            for index, build_cell in map(cell_builders.__getitem__, keys_by_entity[entity])
        }
        for entity in table.entities
    )
    conflicts = table.list_conflicts()
    contested_count = sum(row[CONFLICT_COLUMNS.index("contested")] for row in conflicts)
    about_lines = [
        "Table has the value that the evidence favours in each cell. Of "
        f"{format_count(len(conflicts), 'disputed cell')}, {contested_count:,} could go either way: those "
        "are shaded, and a note on each gives its rivals.",
        *_LEGEND,
        *(table.assumptions or _describe_schemas(table)),
    ]
    write_workbook(
        file,
        [
            Sheet("Table", [table.heading, *table.columns], rows),
            Sheet(
                "Conflicts",
                CONFLICT_COLUMNS,
                _format_percent_column(conflicts, CONFLICT_COLUMNS.index("probability")),
            ),
            Sheet(
                "Sources",
                SOURCE_COLUMNS,
                _format_percent_column(table.list_sources(), SOURCE_COLUMNS.index("reliability")),
            ),
            Sheet("About", ["How to read this workbook"], ([line] for line in about_lines), is_prose=True),
        ],
    )


def _describe_schemas(table: WideTable) -> list[str]:
    column_schemas = (column.schema for column in table.columns.values())
    return [describe_schema(schema) for schema in column_schemas if schema != Schema(key=schema.key)]


def _create_cell_builder(column: Column) -> Callable[[str], Cell]:
    convert_value = create_cell_converter(column.values.values(), column.schema)

    def build_cell(entity: str) -> Cell:
        cell, dispute = convert_value(column.values[entity]), column.disputes.get(entity)
        if not (dispute and dispute.contested):
            return cell
        shown, dissent = column.format_candidate(dispute.believed), column.describe_dissent(dispute)
        lines = [f"Shown: {shown}", *(["Against:", *dissent] if dissent else [])]
        return cell._replace(shaded=True, note="\n".join(lines))

    return build_cell


def _format_percent_column(rows: Iterable[tuple[Any, ...]], index: int) -> Iterator[list[Any]]:
    return ([*row[:index], Cell(row[index], "0%"), *row[index + 1 :]] for row in rows)
