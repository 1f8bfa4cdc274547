"""Detect a table's header row and name its columns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from statistics import median_low

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.unicode import normalize_unicode
from beliefkit.tables.csv_writer import unescape_cell
from beliefkit.tables.stacking import Spans, has_group_headings, join_headings
from beliefkit.tables.table import Row, Table

_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")
_POSITION = re.compile(r"[1-9][0-9]{0,4}")
TextRow = tuple[int, list[str]]


def normalize_heading(text: str) -> str:
    """Normalize a heading: `Observed At`, `observed-at` and `observedAt` all become `observed_at`."""
    return _WORD_BREAK.sub("_", normalize_unicode("NFC", text.lstrip("\ufeff").strip())).casefold()


def build_empty_error(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is empty. It needs column names, and a row for each record.")


def build_too_wide_error(location: str) -> InvalidInput:
    return InvalidInput(f"{location} is over the limit of {limits.COLUMNS:,} columns. Split the table.")


def check_cell_density(
    name: str, cell_count: int, filled_count: int, exempt_count: int = limits.SHEET_CELLS
) -> None:
    """Reject a very sparse table. Rows are read at full width, so a small file could take hours."""
    if cell_count > exempt_count + limits.EMPTY_CELLS * filled_count:
        raise InvalidInput(
            f"{name} has {cell_count:,} cells, and over {limits.EMPTY_CELLS} are empty for each that is "
            "filled. Delete any stray cells far from the table, or use one row per value."
        )


@dataclass(frozen=True)
class Header:
    row_number: int
    """The header's last row or, in a file without a header, the first data row."""
    cells: list[str]
    missing: list[str]
    column_indexes: dict[str, int] = field(default_factory=dict)
    """Index in `cells` of each required column, keyed by the requested heading or position."""
    is_explicit: bool = True
    width_consistency: float = 0
    """Proportion of the top rows that are as wide as the header. Set only if no heading is expected."""
    warning: str | None = None
    hit_search_limit: bool = False
    """Whether no required column was found and some rows were not searched."""

    @property
    def headings(self) -> list[str]:
        return [unescape_cell(cell) for cell in self.cells if cell]

    @property
    def score(self) -> tuple[int, bool]:
        """Sort key, higher for a likelier header. A title fills one or two cells, so it loses a tie."""
        return -len(self.missing), len(self.headings) > (2 if self.missing else 1)


class ExpectedColumns:
    """The columns that a caller requires, under the headings that this file uses.

    Args:
        expect: Required columns, which are used to detect the header, separator and sheet.
        rename: Maps a field to its heading, which is then required. A number that matches no heading is a
            1-based position.
        hint: Text appended to the error for a missing column.
        pick: Additional required headings.
        only: Whether all other columns are unused.
        header_rows: 0, 1 or 2. In a workbook, merged cells extend a header of 1 row to 2.
        flatten: Whether each field of a nested object in JSON or Parquet becomes a column.
    """

    def __init__(
        self,
        expect: Sequence[str],
        rename: Mapping[str, str] | None = None,
        hint: str = "Add what is missing, or correct the headings.",
        *,
        pick: Sequence[str] = (),
        only: bool = False,
        header_rows: int = 1,
        flatten: bool = False,
    ) -> None:
        self.flatten = flatten
        self._hint, self._only, self._header_rows = hint, only, header_rows
        self._rename = rename = dict(rename or {})
        fields: dict[str, str] = {}
        for name, heading in rename.items():
            if (other_field := fields.setdefault(normalize_heading(heading), name)) != name:
                raise _build_mapped_twice_error(heading, other_field, name)
        for name in expect:
            if name not in rename and (other_field := fields.get(normalize_heading(name), "")):
                raise InvalidInput(
                    Message(
                        f"The column {quote_value(name)} is mapped to {quote_value(other_field)}, which "
                        f"leaves the {name} without one. Add ",
                        Parameter("map"),
                        f" {name}=COLUMN.",
                    )
                )
        required_headings = [*(rename.get(name, name) for name in expect), *rename.values(), *pick]
        self._required = {heading: normalize_heading(heading) for heading in required_headings}
        self._by_position = bool(required_headings) and all(map(_POSITION.fullmatch, self._required.values()))

    @property
    def has_required_columns(self) -> bool:
        return bool(self._required)

    def build_header(self, row_number: int, cells: Iterable[str]) -> Header:
        """Build a candidate header from one row, locating the required columns in it."""
        trimmed_cells = [cell.strip() for cell in islice(cells, limits.COLUMNS + 1)]
        index_by_name = {
            normalize_heading(unescape_cell(cell)): index for index, cell in enumerate(trimmed_cells) if cell
        }
        column_indexes = {}
        for requested, name in self._required.items():
            if name in index_by_name:
                column_indexes[requested] = index_by_name[name]
            elif _POSITION.fullmatch(name) and int(name) <= len(trimmed_cells):
                column_indexes[requested] = index = int(name) - 1
                trimmed_cells[index] = trimmed_cells[index] or _format_default_heading(index)
        return Header(
            row_number,
            trimmed_cells,
            [requested for requested in self._required if requested not in column_indexes],
            column_indexes,
        )

    def find_header(
        self, rows: Iterable[TextRow], merged_spans: Mapping[int, Spans] | None = None
    ) -> Header | None:
        """Return the first best-scoring header among the top rows, or None if all rows are blank."""
        top_rows = list(islice((row for row in rows if any(map(str.strip, row[1]))), limits.TITLE_ROWS + 1))
        best_header = None
        for header in self._iter_candidates(top_rows, merged_spans or {}) if top_rows else ():
            if best_header is None or header.score > best_header.score:
                best_header = header
            if best_header.score == (0, True):
                break
        if best_header and not best_header.column_indexes and len(top_rows) > limits.TITLE_ROWS:
            best_header = replace(best_header, hit_search_limit=True)
        if best_header and (self._by_position or not best_header.is_explicit):
            best_header = replace(
                best_header,
                width_consistency=sum(len(cells) == len(best_header.cells) for _, cells in top_rows)
                / len(top_rows),
            )
        return best_header

    def build_table(self, name: str, header: Header, rows: Iterator[Row], warnings: list[str]) -> Table:
        """Build a table with named columns. Raises `InvalidInput` if `header` is invalid or incomplete."""
        if len(header.cells) > limits.COLUMNS:
            raise build_too_wide_error(name)
        if header.missing:
            title_hint = f" At most {limits.TITLE_ROWS} rows with text may precede the header."
            raise InvalidInput(
                Message(
                    f"{name} has no column{'s' * (len(header.missing) > 1)} {quote_names(header.missing)}. "
                    f"Found: {quote_names(header.headings) or 'none'}. ",
                    self._hint,
                    f"{title_hint * header.hit_search_limit}",
                )
            )
        if header.warning:
            warnings.append(Message(f"{name}: ", header.warning))
        filled_indexes = [index for index, cell in enumerate(header.cells) if cell]
        column_indexes = {
            requested: filled_indexes.index(index) for requested, index in header.column_indexes.items()
        }
        warnings += (
            f"{name}: {requested} was interpreted as the heading of column {index + 1}, not as a position."
            for requested, index in header.column_indexes.items()
            if _POSITION.fullmatch(requested) and index + 1 != int(requested) <= len(header.cells)
        )
        columns = self._resolve_column_names(name, header.headings, column_indexes)
        return Table(name, columns, header.headings, rows, column_indexes=column_indexes, warnings=warnings)

    def _iter_candidates(
        self, top_rows: list[TextRow], merged_spans: Mapping[int, Spans]
    ) -> Iterator[Header]:
        if self._header_rows == 0:
            first_row_number = next(
                (number for number, cells in top_rows if _get_filled_width(cells) > 1), top_rows[0][0]
            )
            width = max(len(cells) for _, cells in top_rows)
            yield replace(
                self.build_header(first_row_number, map(_format_default_heading, range(width))),
                is_explicit=False,
            )
            return
        # If columns are requested only by position, treat rows narrower than the median as titles.
        min_width = median_low(_get_filled_width(cells) for _, cells in top_rows) if self._by_position else 0
        for index, (number, cells) in enumerate(top_rows):
            spans = merged_spans.get(number, ())
            for next_number, next_cells in top_rows[index + 1 : index + 2]:
                if self._header_rows == 2 or (
                    next_number == number + 1 and has_group_headings(cells, next_cells, spans)
                ):
                    headings = join_headings(cells, next_cells, spans)
                    if _get_filled_width(headings) >= min_width:
                        yield self.build_header(next_number, headings)
            if (self._header_rows == 1 or len(top_rows) == 1) and _get_filled_width(cells) >= min_width:
                warning = self._describe_skipped_row(top_rows[index - 1], number, cells) if index else None
                yield replace(self.build_header(number, cells), warning=warning)

    def _describe_skipped_row(self, row_above: TextRow, row_number: int, cells: list[str]) -> str | None:
        """Return a warning if the row above the header looks like part of the header."""
        texts = [cell.strip() for cell in row_above[1] if cell.strip()]
        first_index = next(index for index, cell in enumerate(cells) if cell.strip())
        spans_columns = _get_filled_width(row_above[1]) > first_index + 1 and (
            len(texts) > 2 or not row_above[1][first_index].strip()
        )
        if (spans_columns and row_above[0] == row_number - 1) or (self._by_position and len(texts) > 1):
            return Message(
                f"row {row_number} was read as the header, and row {row_above[0]} was left out: "
                f"{quote_names(texts)}. If the headings take both rows, add ",
                Parameter("header_rows", 2),
                ".",
            )
        return None

    def _resolve_column_names(
        self, name: str, headings: list[str], column_indexes: Mapping[str, int]
    ) -> list[str]:
        fields: dict[int, str] = {}
        for field_name, heading in self._rename.items():
            if (other_field := fields.setdefault(column_indexes[heading], field_name)) != field_name:
                raise _build_mapped_twice_error(heading, other_field, field_name)
        columns: dict[str, str] = {}
        heading_by_column: dict[str, str] = {}
        for index, heading in enumerate(headings):
            column = normalize_heading(heading)
            if column in heading_by_column and (not self._only or column in self._required.values()):
                raise InvalidInput(
                    Message(
                        f"{name} has the same column twice: {quote_value(heading_by_column[column])} and "
                        f"{quote_value(heading)}. Rename or remove one. If the row above tells them apart, "
                        "add ",
                        Parameter("header_rows", 2),
                        ".",
                    )
                )
            heading_by_column[column] = heading
            if index in fields:
                column = fields[index]
            # Another column is mapped to this field, so rename the column that has the field's name.
            while index not in fields and (column in self._rename or column in columns):
                column = f"unmapped_{column}"
            columns[column] = heading
        return list(columns)


def _format_default_heading(index: int) -> str:
    return f"column {index + 1}"


def _get_filled_width(cells: Sequence[str]) -> int:
    """Return the 1-based position of the last non-blank cell, or 0."""
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _build_mapped_twice_error(heading: str, first_field: str, second_field: str) -> InvalidInput:
    return InvalidInput(
        f"The column {quote_value(heading)} is mapped to both {quote_value(first_field)} and "
        f"{quote_value(second_field)}. Map it to one."
    )
