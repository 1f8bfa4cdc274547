"""Cell validation and warnings shared by the readers of table rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, from_json, to_json

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.strict_json import parse_json
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core import validation
from beliefkit.memory.core.column_types import find_placeholders, sample_values
from beliefkit.memory.core.column_types.placeholders import CANDIDATES
from beliefkit.memory.core.enums import RULING, STANDING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.values import format_value
from beliefkit.memory.exporters import claim_format
from beliefkit.memory.importers.cell_errors import ErrorCollector
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.importers.options import CLAIM_FIELDS, ImportOptions
from beliefkit.tables import Table
from beliefkit.tables.columns import CodeArray, ColumnChunk, EncodedColumn, iter_chunks, zip_columns
from beliefkit.tables.input_buffer import FORMAT_COLUMN

REQUIRED_FIELDS = CLAIM_FIELDS[:4]
_MAX_CACHED_TIMES, _MAX_BULK_NUMBER_LENGTH = 100_000, 300
_MAX_REPORTED_ROWS, _MAX_CHECKED_PLACEHOLDERS = 5, 50
_DASHES = frozenset({"-", "--", "–", "—"})
_PLACEHOLDER_CANDIDATES = frozenset(to_json(cell).decode() for cell in CANDIDATES)
_EXPORT_OPTIONS = {"source", "confidence", "observed_at", "map", "sheet", "missing", "date_order", "locale"}


class RowReader:
    """Reads a table with given options. `warnings` and `settings` are complete after the last row."""

    def __init__(self, table: Table, options: ImportOptions, now: int) -> None:
        self.table, self.options, self.now = table, options, now
        self.warnings: list[str] = []
        self.settings: list[claim_format.Setting] = []
        self.keys: dict[str, None] = {}
        """An ordered set, in file order."""
        self.entity_heading: str | None = None
        self.skipped_count = 0
        self.missing = {word.strip().casefold() for word in options.missing}
        self.missing_cells: set[tuple[str, str, str]] = set()
        """The entity, key and source of each cell that contains one of the `missing` markers."""
        self._skipped_examples: list[str] = []
        self.is_archive = not (options.entity_column or options.rulings) and FORMAT_COLUMN in table.columns
        # A server checks an export's settings before importing it, and both passes must read the same rows.
        if self.is_archive and (unsupported_options := options.get_overrides().keys() - _EXPORT_OPTIONS):
            raise InvalidInput(
                Message(
                    f"{table.name} is an export, which is read without options. Omit ",
                    Parameter(min(unsupported_options)),
                    ".",
                )
            )

        # Chunks share many times, which are slow to parse.
        parse_time_text = lru_cache(_MAX_CACHED_TIMES)(parse_time)

        def parse_time_cell(name: str, cell: Any) -> int | None:
            is_year = type(cell) in (int, float) and 1000 <= cell <= 9999
            cell = f"{cell:g}" if is_year else cell
            time = (parse_time_text if type(cell) is str else parse_time)(cell, options.date_order)
            if name == "observed_at" or options.rulings:
                return validation.check_time(name, time, now)
            # An export's times are exact, so a plan that starts within a day stays a plan.
            return to_micros(time) if self.is_archive else validation.check_valid_from(time, now)

        self._parsers: dict[str, Callable[[Any], Any]] = {
            **{
                name: partial(parse_name_cell, name)
                for name in ("entity", "key", "source", "agent", "request_id")
            },
            **{name: partial(parse_time_cell, name) for name in ("observed_at", "valid_from")},
            "valid_until": lambda cell: validation.check_valid_until(parse_time(cell, options.date_order)),
            "value": validation.check_value,
            "confidence": _parse_confidence,
            "summary": validation.check_summary,
            "metadata": lambda cell: validation.check_metadata(
                parse_json(cell) if isinstance(cell, str) else cell
            ),
        }

    def is_missing(self, cell: Any) -> bool:
        if type(cell) is int:
            return str(cell) in self.missing
        return cell is None or (isinstance(cell, str) and (not cell or cell.casefold() in self.missing))

    def parse_cell(self, field: str, cell: Any) -> Any:
        return self._parsers[field](cell)

    def parse_field(
        self,
        errors: ErrorCollector,
        row_numbers: CodeArray,
        field: str,
        column: EncodedColumn,
        column_indexes: CodeArray | int,
        default: object = None,
    ) -> EncodedColumn:
        """Parse `column` as the claim field `field`. A blank cell becomes `default`."""
        if (parsed_cells := _parse_in_bulk(field, column.cells)) is not None:
            return EncodedColumn(column.codes, parsed_cells)
        parse, is_required = self._parsers[field], field in REQUIRED_FIELDS

        def parse_cell(cell: Any) -> Any:
            return default if cell is None or (cell == "" and not is_required) else parse(cell)

        return errors.parse_column(row_numbers, column, parse_cell, column_indexes)

    def check_notes(self, errors: ErrorCollector, row_numbers: CodeArray, batch: ClaimBatch) -> None:
        """Reject the claims that would deny a note or give it another text, as a write does."""
        is_checked = batch["key"].test_cells(lambda key: key is not None and is_note(key))
        if is_checked.any():
            is_checked &= batch["value"].test_cells(bool)
            is_checked &= batch["kind"].test_cells(lambda kind: kind != RULING)
            is_checked &= batch["role"].test_cells(lambda role: role == STANDING)
            notes = batch.select_rows(is_checked)
            errors.parse_column(
                row_numbers[is_checked],
                zip_columns(notes["key"], notes["value"].map_cells(from_json), notes["kind"]),
                lambda fields: validation.check_note_claim(*fields),
            )

    def iter_entity_chunks(self) -> Iterator[ColumnChunk]:
        """Yield the rows that have an entity, skipping others, such as a row of units."""
        entity_index = self.table.columns.index("entity")
        for chunk in iter_chunks(self.table):
            has_entity = chunk.columns[entity_index].test_cells(is_entity_cell)
            skipped_rows = np.flatnonzero(~has_entity)
            for row in skipped_rows[: _MAX_REPORTED_ROWS - len(self._skipped_examples)].tolist():
                preview = [format_value(cell) for cell in chunk.get_cells(row) if cell is not None][:3]
                self._skipped_examples.append(
                    f"{self.table.row_noun} {chunk.row_numbers[row]} ({quote_value(', '.join(preview))})"
                )
            self.skipped_count += len(skipped_rows)
            if has_entity.any():
                yield chunk.select_rows(has_entity)
        if self.skipped_count:
            suffix = (
                f"; and {self.skipped_count - _MAX_REPORTED_ROWS:,} more"
                if self.skipped_count > _MAX_REPORTED_ROWS
                else ""
            )
            self.warnings.append(
                f"Skipped {format_count(self.skipped_count, 'row')} with no entity: "
                f"{'; '.join(self._skipped_examples)}{suffix}."
            )

    def detect_placeholders(self, batches: Iterable[ClaimBatch]) -> Iterator[ClaimBatch]:
        """Yield `batches` unchanged, then add a warning if some values look like missing-value markers."""
        placeholder_counts = Counter[tuple[str, str]]()
        for batch in batches:
            keys, values = batch["key"], batch["value"]
            is_candidate = values.test_cells(_PLACEHOLDER_CANDIDATES.__contains__)
            codes, pairs = zip_columns(values.select_rows(is_candidate), keys.select_rows(is_candidate))
            counts = zip(pairs, np.bincount(codes).tolist(), strict=True)
            for (value, key), count in islice(counts, _MAX_CHECKED_PLACEHOLDERS):
                key_values = values.select_rows(keys.test_cells(key.__eq__)).cells
                others = [from_json(other) for other in sample_values(key_values) if other != value]
                if find_placeholders(key, [from_json(value), *others]):
                    placeholder_counts[value, key] += count
            yield batch
        if placeholders := list(placeholder_counts):
            markers = list(dict.fromkeys(str(from_json(value)) for value, _ in placeholders))
            key_names = list(dict.fromkeys(key for _, key in placeholders))
            self.warnings.append(
                Message(
                    f"{format_count(sum(map(placeholder_counts.__getitem__, placeholders)), 'cell')} with "
                    f"{quote_names(markers)} will vote like any value, in {quote_names(key_names)}. If that "
                    "means no value, import the file again with ",
                    Parameter("missing", list(markers)),
                    ".",
                )
            )


def _parse_in_bulk(field: str, cells: list[Any]) -> list[str] | None:
    """Parse names or values in a few calls, if all `cells` are certainly valid. Otherwise return None."""
    types = set(map(type, cells))
    if field not in REQUIRED_FIELDS or not cells or not types <= {str, int, float, bool}:
        return None
    if field != "value":
        if types != {str}:
            return None
        names = list(map(str.strip, cells))
        text = "".join(names)
        is_valid = text.isascii() and "\0" not in text and max(map(len, names)) <= limits.NAME_BYTES
        return names if is_valid and all(names) else None
    try:
        # With an indent, each item has a line of its own.
        document = to_json(cells, indent=0, inf_nan_mode="null").decode()
    except PydanticSerializationError:
        return None
    values = document[2:-2].split(",\n")
    max_length = limits.VALUE_BYTES // 4 if types == {str} else _MAX_BULK_NUMBER_LENGTH
    is_valid = "\\u0000" not in document and "null" not in values and max(map(len, values)) <= max_length
    return values if is_valid else None


def is_entity_cell(cell: Any) -> bool:
    return cell is not None and not (type(cell) is str and (cell in _DASHES or not cell.strip()))


def parse_name_cell(field: str, cell: Any) -> str:
    """Validate a name, accepting integral floats: pandas uses floats for integers with missing values."""
    is_integer = type(cell) is int or (type(cell) is float and cell.is_integer() and abs(cell) < 2**53)
    return validation.check_name(field, str(int(cell)) if is_integer else cell)


def _parse_confidence(cell: Any) -> float:
    if not isinstance(cell, str):
        return validation.check_confidence(cell)
    try:
        number = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return validation.check_confidence(cell)
    return validation.check_confidence(number)
