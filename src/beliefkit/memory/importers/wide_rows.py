"""Read claims from a wide table, which has one row per entity and one column per key or source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.core.column_types.headings import is_row_date_heading
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.importers.cell_errors import ErrorCollector
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.importers.claim_reader import RowReader
from beliefkit.memory.importers.options import ROW_FIELDS, ImportOptions
from beliefkit.memory.importers.source_formats import FormatConverter
from beliefkit.tables import Table, normalize_heading
from beliefkit.tables.columns import ColumnChunk, EncodedColumn, RowMask, concatenate_columns, repeat_cell

_FLAG_HEADINGS = ("updated", "modified")
"""Such a column may hold yes or no, which cannot be checked before the rows are streamed."""


def map_date_column(table: Table, options: ImportOptions) -> tuple[Table, ImportOptions]:
    """Map a column such as `updated_at` to `observed_at`, unless the options give either a role."""
    names = [name for name in table.columns if is_row_date_heading(name) and name not in _FLAG_HEADINGS]
    if options.entity_column is None or "observed_at" in options.map or not names:
        return table, options
    index = table.columns.index(names[0])
    if options.only or "observed_at" in table.columns or index in table.column_indexes.values():
        return table, options
    columns = [*table.columns[:index], "observed_at", *table.columns[index + 1 :]]
    return replace(table, columns=columns), replace(
        options, map={**options.map, "observed_at": table.headings[index]}
    )


def read_wide_claims(
    rows: RowReader, known_keys: Sequence[str], converter: FormatConverter
) -> Iterator[ClaimBatch]:
    """Yield non-empty batches, in which each row's claims are consecutive."""
    value_columns, repeat_tracker = resolve_value_columns(rows, known_keys), _RepeatTracker()
    value_indexes, names = [index for index, _ in value_columns], [name for _, name in value_columns]
    fixed_key = rows.options.key
    rows.keys = dict.fromkeys([fixed_key] if fixed_key else names)
    for chunk in rows.iter_entity_chunks():
        chunk = converter.convert_chunk(chunk, value_columns)
        errors, row_count = ErrorCollector(rows.table, chunk), len(chunk.row_numbers)
        row_fields = _parse_row_fields(rows, errors, chunk)
        # `cells` has the value columns one after another.
        cells = concatenate_columns(
            [chunk.columns[index] for index in value_indexes] or [repeat_cell(None, row_count)]
        )
        is_filled = cells.test_cells(lambda cell: cell is not None and cell != "").reshape(-1, row_count).T
        row_indexes, name_codes = np.nonzero(is_filled)
        batch = (
            ClaimBatch(
                {
                    field: EncodedColumn(codes[row_indexes], texts)
                    for field, (codes, texts) in row_fields.items()
                }
            )
            .with_columns(
                key=repeat_cell(fixed_key, len(row_indexes)),
                value=cells.select_rows(name_codes * row_count + row_indexes),
            )
            .with_columns(
                **{"source" if fixed_key else "key": EncodedColumn(name_codes.astype(np.int32), names)}
            )
        )
        if rows.missing and (is_missing := batch["value"].test_cells(rows.is_missing)).any():
            marked = batch.select_rows(is_missing)
            entities, keys, sources = (
                marked[field].list_row_cells() for field in ("entity", "key", "source")
            )
            rows.missing_cells.update(zip(entities, keys, sources, strict=True))
            is_filled[row_indexes[is_missing], name_codes[is_missing]] = False
            batch, row_indexes, name_codes = (
                batch.select_rows(~is_missing),
                row_indexes[~is_missing],
                name_codes[~is_missing],
            )
        row_numbers, column_indexes = (
            chunk.row_numbers[row_indexes],
            np.array(value_indexes, np.int32)[name_codes],
        )
        values = rows.parse_field(errors, row_numbers, "value", batch["value"], column_indexes)
        batch = batch.with_columns(value=values)
        rows.check_notes(errors, row_numbers, batch)
        errors.raise_first_error()
        repeat_tracker.add_rows(row_fields, is_filled)
        if len(batch):
            yield batch.select_rows(slice(None))
    rows.warnings += (*converter.iter_warnings(), *repeat_tracker.iter_warnings())


def _parse_row_fields(
    rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk
) -> dict[str, EncodedColumn]:
    """Parse the entity and the `ROW_FIELDS` of each row."""
    table, row_numbers = rows.table, chunk.row_numbers
    entity_index = table.columns.index("entity")
    fields = {
        "entity": rows.parse_field(errors, row_numbers, "entity", chunk.columns[entity_index], entity_index)
    }
    for field in ROW_FIELDS:
        default = getattr(rows.options, field, None)
        if field not in rows.options.map:
            fields[field] = repeat_cell(default, len(row_numbers))
            continue
        index = table.columns.index(field)
        if field == "observed_at" and is_row_date_heading(table.headings[index]):
            fields[field] = _parse_row_dates(rows, errors, chunk, index)
            continue
        column = chunk.columns[index].map_cells(lambda cell: None if cell == "" else cell)
        fields[field] = rows.parse_field(errors, row_numbers, field, column, index, default)
        if field == "source":
            message = Message(
                "The source is blank. Enter a value, or specify ", Parameter("source", "NAME"), "."
            )
            errors.reject_rows(
                row_numbers, fields[field].test_cells(lambda name: name is None), message, index
            )
    return fields


def _parse_row_dates(
    rows: RowReader, errors: ErrorCollector, chunk: ColumnChunk, index: int
) -> EncodedColumn:
    def parse_date(cell: Any) -> int | None:
        try:
            return rows.options.observed_at if rows.is_missing(cell) else rows.parse_cell("observed_at", cell)
        except InvalidInput as error:
            hint = " This column dates each row. To import it as a key instead, add "
            column = Parameter("column", [rows.table.headings[index]])
            raise InvalidInput(Message(get_message(error), hint, column, ".")) from error

    return errors.parse_column(chunk.row_numbers, chunk.columns[index], parse_date, index)


def resolve_value_columns(rows: RowReader, known_keys: Sequence[str]) -> list[tuple[int, str]]:
    """Return the index of each value column, with its key or source."""
    table, options = rows.table, rows.options
    names_by_index: dict[int, list[str]] = {}
    for name, heading in options.column.items():
        names_by_index.setdefault(table.column_indexes[heading], []).append(name)
    entity_index = table.columns.index("entity")
    rows.entity_heading = names_by_index.get(entity_index, [table.headings[entity_index]])[0]
    noun = "source" if options.key else "key"
    keys_by_normalized_name: dict[str, list[str]] = {}
    for key in () if options.key else known_keys:
        keys_by_normalized_name.setdefault(normalize_heading(key), []).append(key)
    names, index_by_name = [], dict[str, int]()
    for index in options.get_value_indexes(table)[0]:
        for raw_name in names_by_index.get(index, [table.headings[index]]):
            name = _match_existing_key(rows, check_name(noun, raw_name), keys_by_normalized_name)
            if (
                other_index := index_by_name.setdefault(fold_case(name) if options.key else name, index)
            ) != index:
                raise InvalidInput(
                    Message(
                        f"{table.name}: the columns {quote_value(table.headings[other_index])} and "
                        f"{quote_value(table.headings[index])} would both be the {noun} "
                        f"{quote_value(name)}. Rename one with ",
                        Parameter("column"),
                        ", or add ",
                        Parameter("only", True),
                        ".",
                    )
                )
            names.append((index, name))
    if not names:
        rows.warnings.append(
            f"{table.name} has no column of values beside {quote_value(table.headings[entity_index])}."
        )
    if "source" not in options.map and "source" in (normalize_heading(name) for _, name in names):
        rows.warnings.append(
            Message(
                "The column 'source' was read as a key. If it contains each row's source, add ",
                Parameter("map", {"source": "source"}),
                ".",
            )
        )
    return names


def _match_existing_key(rows: RowReader, name: str, keys_by_normalized_name: dict[str, list[str]]) -> str:
    """Return the existing key that `name` matches, so that 'Net Sales' and 'net_sales' are one key."""
    matching_keys = keys_by_normalized_name.get(normalize_heading(name), [])
    if len(matching_keys) != 1 or name in matching_keys:
        return name
    rows.warnings.append(
        f"The column {quote_value(name)} was read as the existing key {quote_value(matching_keys[0])}."
    )
    return matching_keys[0]


class _RepeatTracker:
    """Detects entities that have several rows with the same source and time."""

    def __init__(self) -> None:
        self._filled_masks: dict[tuple[Any, ...], int] = {}
        self._is_mixed_by_row: dict[tuple[Any, ...], bool] = {}

    def add_rows(self, row_fields: dict[str, EncodedColumn], is_filled: RowMask) -> None:
        """Record a chunk's rows. `is_filled` has a row for each of them, and a column for each name."""
        fields = (
            row_fields[field].list_row_cells() for field in ("entity", "source", "observed_at", "valid_from")
        )
        packed_masks = np.ascontiguousarray(np.packbits(is_filled, axis=1))
        masks = map(int.from_bytes, packed_masks.view(f"V{packed_masks.shape[1]}").ravel().tolist())
        for row, filled_mask in zip(zip(*fields, strict=True), masks, strict=True):
            if row in self._filled_masks:
                self._is_mixed_by_row[row] = bool(self._filled_masks[row] & ~filled_mask)
                filled_mask |= self._filled_masks[row]
            self._filled_masks[row] = filled_mask

    def iter_warnings(self) -> Iterator[str]:
        if self._is_mixed_by_row:
            repeated_entities = list(dict.fromkeys(row[0] for row in self._is_mixed_by_row))
            mixed_entities = list(
                dict.fromkeys(row[0] for row, is_mixed in self._is_mixed_by_row.items() if is_mixed)
            )
            yield (
                f"These entities are repeated, and each column's last value has the vote: "
                f"{quote_names(repeated_entities)}."
                + (
                    f" That mixes several rows into one for {quote_names(mixed_entities)}."
                    if mixed_entities
                    else ""
                )
                + Message(
                    " If the rows are of different times, add ",
                    Parameter("map", {"observed_at": "COLUMN"}),
                    ".",
                )
            )
