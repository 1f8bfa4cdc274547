"""Read the data rows of formats whose cells are text."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_row_numbers
from beliefkit.common.messages import Message, Parameter
from beliefkit.tables.csv_writer import unescape_cell
from beliefkit.tables.header import Header, TextRow, check_cell_density, normalize_heading
from beliefkit.tables.table import Row

CODE_FENCE = "```"
_NUMBER = re.compile(r"[-+$€£]?\d[\d.,]*%?")
_WORD = re.compile(r"[^\W\d_]{3}")
_ROWS_CHECKED_AFTER_GAP = 2


def iter_body_rows(
    name: str, header: Header, rows: Iterable[TextRow], warnings: list[str], *, has_escapes: bool = True
) -> Iterator[Row]:
    """Yield trimmed rows aligned with the headings, skipping blank rows and repeated headers.

    Pass `has_escapes=False` if no cell contains an apostrophe, to skip unescaping.
    """
    width = len(header.cells)
    has_gaps = not all(header.cells)
    padded_cell_count = input_cell_count = 0
    for row_number, raw_cells in _iter_single_table(name, header, rows, warnings):
        if has_gaps or len(raw_cells) != width:
            padded_cell_count, input_cell_count = padded_cell_count + width, input_cell_count + len(raw_cells)
            check_cell_density(name, padded_cell_count, input_cell_count)
            raw_cells = _align_with_headings(f"{name}, row {row_number}", header, raw_cells)
        if has_escapes and "'" in "".join(raw_cells):
            cells = [unescape_cell(cell.strip()) or None for cell in raw_cells]
        else:
            cells = [cell.strip() or None for cell in raw_cells]
        if cells[-1] is not None or any(cells):
            yield row_number, cells


def find_header_anchor(header: Header) -> tuple[int, set[str]]:
    """Return the index of the column that is checked for a repeated header, and the cells that suggest one.

    For speed, only this column of a row is checked, unless the row follows a blank row.
    """
    return next(iter(header.column_indexes.values()), len(header.cells) - 1), {
        byte_order_mark + spelling
        for heading in header.headings
        for spelling in (
            heading,
            heading.lower(),
            heading.upper(),
            heading.title(),
            normalize_heading(heading),
        )
        for byte_order_mark in ("", "\ufeff")
    }


def _iter_single_table(
    name: str, header: Header, rows: Iterable[TextRow], warnings: list[str]
) -> Iterator[TextRow]:
    """Yield the non-blank, non-header rows. Raises `InvalidInput` where a second table begins."""
    names = [normalize_heading(heading) for heading in header.headings]
    anchor_index, spellings = find_header_anchor(header)
    previous_row: list[str] = []
    row_before_gap, rows_to_check, suspected_headers = previous_row, 0, []
    for row_number, raw_cells in rows:
        cell = raw_cells[anchor_index].strip() if anchor_index < len(raw_cells) else ""
        if not cell and not any(map(str.strip, raw_cells)):
            row_before_gap, rows_to_check = (
                row_before_gap if rows_to_check and _count_filled_cells(previous_row) < 2 else previous_row,
                _ROWS_CHECKED_AFTER_GAP,
            )
            continue
        if rows_to_check or cell in spellings:
            cell_names = [
                normalize_heading(unescape_cell(text.strip())) for text in raw_cells if text.strip()
            ]
            # Concatenated files repeat the header, sometimes with its byte order mark.
            if cell_names == names:
                continue
            is_heading = cell == header.cells[anchor_index] and len(cell_names) > 1
            if (is_heading and rows_to_check and row_before_gap) or (sorted(cell_names) == sorted(names)):
                raise InvalidInput(
                    f"{name}, row {row_number}: a second table begins here, headed "
                    f"{quote_names([text.strip() for text in raw_cells if text.strip()])}. Move it to a "
                    "file or sheet of its own, or its values would be read under the first one's headings."
                )
            if is_heading or (rows_to_check and _has_words_under_numbers(raw_cells, row_before_gap)):
                suspected_headers.append(row_number)
            rows_to_check = max(rows_to_check - 1, 0) if len(cell_names) < 2 else 0
        previous_row = raw_cells
        if raw_cells[0] != CODE_FENCE or any(raw_cells[1:]):
            yield row_number, raw_cells
    if suspected_headers:
        warnings.append(
            f"{name}, {format_row_numbers(suspected_headers)}: this looks like the header of another table, "
            "but was read as data. If it is one, undo the import, and move that table to a file or sheet "
            "of its own."
        )


def _count_filled_cells(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_words_under_numbers(row: list[str], earlier_row: list[str]) -> bool:
    """Return whether `row` has words in every column where `earlier_row` has a number."""
    cells_under_numbers = [
        cell for cell, above in zip(row, earlier_row, strict=False) if _NUMBER.fullmatch(above.strip())
    ]
    return (
        bool(cells_under_numbers)
        and _count_filled_cells(row) > 1
        and all(map(_WORD.search, cells_under_numbers))
    )


def _align_with_headings(location: str, header: Header, raw_cells: list[str]) -> list[str]:
    cells = []
    for index, (heading, cell) in enumerate(zip_longest(header.cells, raw_cells, fillvalue="")):
        if heading:
            cells.append(cell)
        # pandas and R write row labels in a first column without a heading.
        elif index and cell.strip():
            raise InvalidInput(
                Message(
                    f"{location} has more cells than the header: cell {index + 1}, {quote_value(cell)}, has "
                    "no heading. Name that column, or put double quotes around a value that contains the "
                    "separator. If the headings take two rows, add ",
                    Parameter("header_rows", 2),
                    ".",
                )
            )
    return cells
