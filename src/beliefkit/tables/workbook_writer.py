"""Write formatted Excel workbooks in which text is never interpreted as a formula or link."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import cache
from itertools import chain, islice
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value

TEXT_FORMAT = "@"
"""The number format that makes a spreadsheet preserve typed input, such as 004."""

_MAX_ROWS, _MAX_CELL_LENGTH, _MAX_NOTE_LENGTH = 1_048_576, 32_767, 4_000
_MEASURED_ROWS, _MIN_WIDTH, _MAX_WIDTH, _PROSE_WIDTH = 1_000, 8, 60, 110
_SHADE_COLOR, _HEADING_STYLE = "#FFE699", {"bold": True, "bg_color": "#E7ECF2", "bottom": 1}
# Without a format, LibreOffice can show a boolean as 1 or 0.
_BOOLEAN_STYLE = {"num_format": '"TRUE";"TRUE";"FALSE"', "align": "center"}
_RIGHT_ALIGNED: dict[str, object] = {"align": "right", "indent": 2}
"""The indent separates numbers from the next column's text and headings from the filter button."""


class Cell(NamedTuple):
    value: str | float | date | None
    number_format: str | None = None
    shaded: bool = False
    note: str | None = None


class Sheet(NamedTuple):
    name: str
    headings: Sequence[str | Cell]
    rows: Iterable[Sequence[Cell | str | float | date | None] | Mapping[int, Cell]]
    """A mapping is a sparse row, with its cells by ascending column index."""
    is_prose: bool = False
    """Whether the sheet is a single wide column of wrapped text."""


def write_workbook(file: BinaryIO, sheets: Iterable[Sheet]) -> None:
    """Write `sheets` to `file`. Raises `InvalidInput` if they exceed Excel's limits."""
    from xlsxwriter import Workbook

    with TemporaryDirectory() as temporary_directory:
        workbook = Workbook(file, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True})
        get_format = cache(lambda **properties: workbook.add_format(properties))
        with workbook:
            for sheet in sheets:
                _write_sheet(workbook.add_worksheet(sheet.name), sheet, get_format)


def _write_sheet(worksheet: Any, sheet: Sheet, get_format: Any) -> None:
    if len(sheet.headings) > limits.COLUMNS:
        raise _build_too_large_error(f"over {limits.COLUMNS:,} columns")
    rows = (
        row
        if isinstance(row, Mapping)
        else {column: cell if isinstance(cell, Cell) else Cell(cell) for column, cell in enumerate(row)}
        for row in sheet.rows
    )
    headings = [heading if isinstance(heading, Cell) else Cell(heading) for heading in sheet.headings]
    sample_rows = list(islice(rows, _MEASURED_ROWS))
    sample_columns: dict[int, list[Cell]] = defaultdict(list)
    for row in sample_rows:
        for column, cell in row.items():
            sample_columns[column].append(cell)
    for column, heading in enumerate(headings):
        sample_cells = sample_columns[column]
        width = max(_estimate_width(heading) + 3, _MIN_WIDTH, *map(_estimate_width, sample_cells)) + 2
        if sheet.is_prose:
            worksheet.set_column(column, column, _PROSE_WIDTH, get_format(text_wrap=True, valign="top"))
        else:
            worksheet.set_column(column, column, min(width, _MAX_WIDTH))
        is_numeric_column = 2 * sum(map(_is_numeric, sample_cells)) > len(sample_rows)
        _write_cell(
            worksheet,
            0,
            column,
            heading,
            get_format(**_HEADING_STYLE, **(_RIGHT_ALIGNED if is_numeric_column else {})),
        )
    row_index = 0
    for row_index, row in enumerate(chain(sample_rows, rows), 1):
        if row_index == _MAX_ROWS:
            raise _build_too_large_error(f"over {_MAX_ROWS - 1:,} rows")
        if sheet.is_prose:
            # Some spreadsheet programs do not fit the row height to wrapped text.
            worksheet.set_row(row_index, 4 + 15 * (1 + _estimate_width(row[0]) // _PROSE_WIDTH))
        for column, cell in row.items():
            properties: dict[str, object] = (
                {"num_format": number_format} if (number_format := _get_number_format(cell)) else {}
            )
            properties |= {"bg_color": _SHADE_COLOR} if cell.shaded else {}
            properties |= _RIGHT_ALIGNED if _is_numeric(cell) else {}
            properties |= _BOOLEAN_STYLE if isinstance(cell.value, bool) else {}
            _write_cell(worksheet, row_index, column, cell, get_format(**properties) if properties else None)
    if not sheet.is_prose:
        worksheet.freeze_panes(1, 1)
        worksheet.autofilter(0, 0, row_index, len(headings) - 1)
        # Otherwise Excel flags every numeric code and offers to remove its leading zeros.
        worksheet.ignore_errors({"number_stored_as_text": f"A1:XFD{_MAX_ROWS}"})
    worksheet.print_area(0, 0, row_index, len(headings) - 1)
    worksheet.set_landscape()
    worksheet.fit_to_pages(1, 0)
    worksheet.repeat_rows(0)


def _write_cell(worksheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    value = cell.value
    if not isinstance(value, str):
        worksheet.write(row, column, value, style)
    elif _count_utf16_units(value) > _MAX_CELL_LENGTH:
        raise _build_too_large_error(f"a cell of over {_MAX_CELL_LENGTH:,} characters, {quote_value(value)}")
    elif value.startswith("<r>"):
        # XlsxWriter would interpret this text as rich-text XML.
        worksheet.write_rich_string(row, column, value[0], value[1], value[2:], *filter(None, [style]))
    else:
        worksheet.write_string(row, column, value, style)
    if cell.note:
        note = "".join(c if c.isprintable() or c == "\n" else " " for c in cell.note[:_MAX_NOTE_LENGTH])
        line_count = sum(1 + len(line) // 48 for line in note.splitlines())
        worksheet.write_comment(
            row, column, note, {"width": 340, "height": 20 + 18 * line_count, "font_size": 10}
        )


def _count_utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _get_number_format(cell: Cell) -> str | None:
    if cell.number_format or not isinstance(cell.value, date):
        return cell.number_format
    return "yyyy-mm-dd hh:mm:ss" if isinstance(cell.value, datetime) else "yyyy-mm-dd"


def _is_numeric(cell: Cell) -> bool:
    return not isinstance(cell.value, str | bool | None)


def _estimate_width(cell: Cell) -> int:
    """Estimate a cell's width. Numbers get extra space, since one that does not fit is shown as ###."""
    length = 0 if cell.value is None else len(str(cell.value))
    return length + length // 3 + 3 if _is_numeric(cell) else length


def _build_too_large_error(description: str) -> InvalidInput:
    return InvalidInput(f"The workbook format cannot hold {description}. Save it as .csv or .jsonl instead.")
