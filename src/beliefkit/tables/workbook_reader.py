"""Read Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import islice
from typing import IO

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_row_numbers
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.scalars import convert_scalar
from beliefkit.tables.archives import get_unpacked_size_limit
from beliefkit.tables.cell_formats import CellFormats, parse_column_letters, read_formats
from beliefkit.tables.header import ExpectedColumns, Header, build_empty_error, check_cell_density
from beliefkit.tables.stacking import collect_spanned_columns
from beliefkit.tables.table import NumericText, Table
from beliefkit.tables.text_rows import iter_body_rows

_EXEMPT_CELLS = 2_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,10})"[^<>/]*>')


def read_workbook(name: str, content: bytes, expected: ExpectedColumns, sheet_name: str | None) -> Table:
    """Read `sheet_name` or, if it is None, the only visible sheet that has the expected columns."""
    with _translate_workbook_errors(name):
        _check_size(name, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [_load_sheet(workbook, title) for title in _select_sheet_names(name, workbook, sheet_name)]
        candidates = [
            (header, sheet)
            for sheet in sheets
            if (header := expected.find_header(_iter_sheet_rows(sheet), _get_merged_spans(sheet)))
        ]
    if not candidates:
        raise build_empty_error(name if sheet_name is None else f"{name}, sheet {quote_value(sheet_name)}")
    matching_names = [sheet.name for header, sheet in candidates if not header.missing]
    if len(matching_names) > 1:
        raise InvalidInput(
            Message(
                f"{name} has several sheets that fit: {quote_names(matching_names)}. Choose one with ",
                Parameter("sheet"),
                ".",
            )
        )
    header, selected_sheet = max(candidates, key=lambda pair: pair[0].score)
    warnings: list[str] = []
    if other_names := [
        sheet.name
        for _, sheet in candidates
        if sheet is not selected_sheet and min(sheet.height, sheet.width) > 1
    ]:
        warnings.append(
            Message(
                f"{name}: only the sheet {quote_value(selected_sheet.name)} was read, and not "
                f"{quote_names(other_names)}. Import another with ",
                Parameter("sheet"),
                ".",
            )
        )
    if len(workbook.sheet_names) > 1:
        name = f"{name}, sheet {quote_value(selected_sheet.name)}"

    def iter_data_rows() -> Iterator[tuple[int, list[str]]]:
        with _translate_workbook_errors(name):
            formats = read_formats(content, selected_sheet.name)
            warnings.extend(_iter_visibility_warnings(name, header, formats))
            rows = islice(
                _iter_sheet_rows(selected_sheet), header.row_number - (not header.is_explicit), None
            )
            yield from _fill_merged_cells(
                selected_sheet, ((number, formats.apply_to_row(number, cells)) for number, cells in rows)
            )

    return expected.build_table(
        name, header, iter_body_rows(name, header, iter_data_rows(), warnings), warnings
    )


def _iter_visibility_warnings(name: str, header: Header, formats: CellFormats) -> Iterator[str]:
    """Yield warnings about cells that are read differently from how a spreadsheet displays them."""
    if formats.uncomputed_cells:
        yield (
            f"{name} has formulas that were saved without a result, which read as blank: "
            f"{quote_names(formats.uncomputed_cells)}. Open it in a spreadsheet, and save it again."
        )
    rows = [number for number in formats.hidden_rows if number > header.row_number]
    hidden_columns = collect_spanned_columns(formats.hidden_columns, len(header.cells))
    columns = [heading for index, heading in enumerate(header.cells) if heading and index in hidden_columns]
    descriptions = [format_row_numbers(rows)] * bool(rows) + [
        f"the cells under {quote_names(columns)}"
    ] * bool(columns)
    if descriptions:
        yield f"{name} hides {' and '.join(descriptions)}, which were read like the rest."


def _get_merged_spans(sheet: CalamineSheet) -> dict[int, list[range]]:
    spans: dict[int, list[range]] = {}
    for (top, left), (_, right) in sorted(_get_merged_ranges(sheet)):
        row = spans.setdefault(top + 1, [])
        # Merged cells overlap only in a corrupt file.
        if right > left and not (row and left < row[-1].stop):
            row.append(range(left, right + 1))
    return spans


@contextmanager
def _translate_workbook_errors(name: str) -> Iterator[None]:
    try:
        yield
    except PasswordError as error:
        raise InvalidInput(f"{name} is protected by a password. Save a copy without one.") from error
    except (InvalidInput, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    # A panic in calamine raises a BaseException subclass that cannot be imported.
    except BaseException as error:
        raise InvalidInput(
            f"{name} is damaged, or is not a workbook ({quote_value(str(error))}). "
            f"Open it in a spreadsheet and save it again as .xlsx or CSV; if it is an archive, unpack it."
        ) from error


def _check_size(name: str, content: bytes) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        max_bytes = get_unpacked_size_limit(len(content))
        if sum(part.file_size for part in archive.infolist()) > max_bytes:
            raise InvalidInput(
                f"{name} decompresses to more than the limit of {max_bytes:,} bytes. Split it into smaller "
                "files, or save it as CSV."
            )
        cell_count = filled_count = 0
        for part in archive.namelist():
            if part.startswith("xl/worksheets/"):
                with archive.open(part) as xml:
                    sheet_cell_count, sheet_filled_count = _measure_sheet(name, xml)
                cell_count, filled_count = cell_count + sheet_cell_count, filled_count + sheet_filled_count
        check_cell_density(name, cell_count, filled_count, _EXEMPT_CELLS)


def _measure_sheet(name: str, xml: IO[bytes]) -> tuple[int, int]:
    """Return a sheet's total and filled cell counts.

    calamine allocates every cell, so an oversized sheet could abort the process.
    """
    last_row, last_column, filled_count, tail = 0, "", 0, b""
    while block := xml.read(1 << 20):
        if cells := _FILLED_CELL.findall(tail + block):
            filled_count += len(cells)
            last_row = max(last_row, *(int(row) for _, row in cells))
            last_column = max(last_column, *{column.decode().rjust(3) for column, _ in cells})
        tail = block[-200:]
    last_column = last_column.strip()
    if parse_column_letters(last_column) * last_row > limits.SHEET_CELLS:
        raise InvalidInput(
            f"{name} has a sheet that reaches to column {last_column} and row {last_row}, over the limit of "
            f"{limits.SHEET_CELLS:,} cells. Delete any stray cells outside the table, or save the table as "
            "CSV."
        )
    return parse_column_letters(last_column) * last_row, filled_count


def _select_sheet_names(name: str, workbook: CalamineWorkbook, sheet_name: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if sheet_name is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    titles = [sheet.name for sheet in sheets]
    if sheet_name in titles:
        return [sheet_name]
    if similar_titles := [
        title for title in titles if title.strip().casefold() == sheet_name.strip().casefold()
    ]:
        return similar_titles
    raise InvalidInput(f"{name} has no sheet {quote_value(sheet_name)}. Choose one of {quote_names(titles)}.")


def _iter_sheet_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    # `iter_rows` includes the empty rows above the data, but not the empty columns to its left.
    margin = [""] * sheet.start[1]
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, margin + [cell if isinstance(cell, str) else _format_cell(cell) for cell in cells]


def _fill_merged_cells(
    sheet: CalamineSheet, rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    """Copy the value of each vertically merged cell into every row that it spans."""
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in _get_merged_ranges(sheet):
        merges.setdefault(top + 1, []).append((column, bottom + 1))
    active_merges: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        active_merges = {column: merge for column, merge in active_merges.items() if merge[0] >= number}
        active_merges |= {
            column: (end, cells[column]) for column, end in merges.get(number, ()) if column < len(cells)
        }
        for column, (_, text) in active_merges.items():
            cells[column] = text
        yield number, cells


def _format_cell(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        # Keep 15 digits, as a spreadsheet does. Further digits are floating-point error, as in 0.1 + 0.2.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else NumericText(f"{cell:.15g}")
    if isinstance(cell, timedelta):
        return str(convert_scalar(cell))
    return cell.isoformat() if isinstance(cell, (date, time)) else str(cell)


def _load_sheet(workbook: CalamineWorkbook, title: str) -> CalamineSheet:
    """Load a sheet with its merged ranges, except from OpenDocument, for which calamine cannot read them."""
    try:
        return workbook.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(title, load_merged_cells=False)


def _get_merged_ranges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Return the zero-based (row, column) corners of each merged range. OpenDocument sheets report none."""
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []
