"""Read CSV and other delimiter-separated text."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import TextIOBase
from itertools import islice
from typing import TYPE_CHECKING

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.formatting import format_row_numbers
from beliefkit.common.messages import Message, Parameter
from beliefkit.tables.header import ExpectedColumns, Header, TextRow, build_empty_error
from beliefkit.tables.table import ColumnarRows, Row, Table
from beliefkit.tables.text_rows import iter_body_rows

if TYPE_CHECKING:
    from beliefkit.tables.columns import ColumnChunk

_SEPARATORS = ",;\t|"
_SEPARATOR_DECLARATION = re.compile(r'"?sep=([^"\r\n ])"?[,;\s]*', re.IGNORECASE)
_ESCAPE_LENGTH = 2


def read_delimited(
    name: str,
    open_lines: Callable[[], Iterator[str]],
    expected: ExpectedColumns,
    *,
    has_escapes: bool,
    quotes: bool,
) -> Table:
    """Read a table with the separator that gives the best header. `open_lines` reopens the file."""
    # This limit is process-wide, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), limits.VALUE_BYTES + _ESCAPE_LENGTH))
    declaration = _SEPARATOR_DECLARATION.fullmatch(next(open_lines(), "")[:100])
    candidates = [
        (header, separator)
        for separator in (declaration[1] if declaration else _SEPARATORS)
        if (
            header := _find_header(
                name, open_lines(), separator, expected, skip_count=1 if declaration else 0, quotes=quotes
            )
        )
    ]
    if not candidates:
        # Either the file has no rows, or its first row is malformed and this call raises.
        next(_iter_records(name, open_lines(), ",", 1, quotes), None)
        raise build_empty_error(name)
    header, separator = max(candidates, key=lambda candidate: _score_separator(*candidate))
    if "\0" in "".join(header.cells) or (header.missing and "\0" in "".join(islice(open_lines(), 100))):
        raise build_not_text_error(name)
    warnings: list[str] = []

    def iter_data_rows(lines: Iterator[str], first_row_number: int, skip_count: int) -> Iterator[TextRow]:
        multiline_rows: list[int] = []
        records = _iter_records(name, lines, separator, first_row_number, quotes, multiline_rows)
        yield from islice(records, skip_count, None)
        if multiline_rows:
            warnings.append(
                Message(
                    f"{name}, {format_row_numbers(multiline_rows)}: a quoted cell runs over several lines "
                    "that look like rows, which were read as part of it. If the quotes are ditto marks or "
                    "inches, add ",
                    Parameter("quotes", False),
                    ".",
                )
            )

    def iter_rows(lines: Iterator[str], first_row_number: int, skip_count: int = 0) -> Iterator[Row]:
        data_rows = iter_data_rows(lines, first_row_number, skip_count)
        return iter_body_rows(name, header, data_rows, warnings, has_escapes=has_escapes)

    def iter_all_rows() -> Iterator[Row]:
        lines = islice(open_lines(), header.row_number - 1, None)
        yield from iter_rows(lines, header.row_number, header.is_explicit)

    def read_chunks() -> Iterator["ColumnChunk"]:
        from beliefkit.tables.columns import transpose_rows
        from beliefkit.tables.text_blocks import BlockReader, has_regular_quotes

        file, width = open_lines(), len(header.headings)
        header_line = next(islice(open_lines(), header.row_number - 1, None))
        if not (isinstance(file, TextIOBase) and has_regular_quotes(header_line, separator, quotes)):
            yield from transpose_rows(iter_all_rows(), width)
            return
        row_number = header.row_number + header.is_explicit
        deque(islice(file, row_number - 1), maxlen=0)
        blocks = BlockReader(file, header, separator, row_number, has_escapes=has_escapes, quotes=quotes)
        yield from blocks.iter_regular_chunks()
        yield from transpose_rows(iter_rows(blocks.iter_remaining_lines(), blocks.row_number), width)

    table = expected.build_table(name, header, ColumnarRows(iter_all_rows(), read_chunks), warnings)
    return replace(table, delimiter=separator)


def _score_separator(header: Header, separator: str) -> tuple[object, ...]:
    """Return a sort key for a separator. On a tie, commas are assumed to be decimal marks."""
    return (
        header.score,
        header.width_consistency,
        len(header.headings),
        bool(header.width_consistency) and separator != ",",
    )


def build_not_text_error(name: str) -> InvalidInput:
    return InvalidInput(
        Message(
            f"{name} is not a table: it is binary, or text in an encoding that cannot be detected. Specify "
            "it with ",
            Parameter("encoding"),
            ", or save it as CSV in UTF-8, as an Excel workbook or as JSON Lines.",
        )
    )


def _find_header(
    name: str,
    lines: Iterator[str],
    separator: str,
    expected: ExpectedColumns,
    skip_count: int,
    *,
    quotes: bool,
) -> Header | None:
    def iter_parsable_rows() -> Iterator[TextRow]:
        # A quoting error only means that this separator is wrong.
        with suppress(InvalidInput):
            remaining_lines = islice(lines, skip_count, None)
            yield from _iter_records(name, remaining_lines, separator, skip_count + 1, quotes, strict=False)

    return expected.find_header(iter_parsable_rows())


def _iter_records(
    name: str,
    lines: Iterator[str],
    separator: str,
    first_row_number: int,
    quotes: bool,
    multiline_rows: list[int] | None = None,
    *,
    strict: bool = True,
) -> Iterator[TextRow]:
    """Yield numbered records. Those whose lines each look like a row are added to `multiline_rows`."""
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    row_number = first_row_number
    try:
        for cells in reader:
            yield row_number, cells
            next_row_number = first_row_number + reader.line_num
            if (
                next_row_number > row_number + 1
                and multiline_rows is not None
                and _contains_multiple_rows(cells, separator)
            ):
                multiline_rows.append(row_number)
            row_number = next_row_number
    except csv.Error as error:
        cause = (
            f"a cell is over the limit of {limits.VALUE_BYTES:,} bytes, or its quote is never closed. "
            f"Shorten the cell or close the quote."
            if "field limit" in str(error)
            else Message(
                "a cell's opening quote is not closed at the end of that cell. Close it, and write a "
                'quote inside a quoted cell twice (""). To read quotes as text, add ',
                Parameter("quotes", False),
                ".",
            )
        )
        raise InvalidInput(Message(f"{name}, row {row_number}: ", cause)) from error


def _contains_multiple_rows(cells: list[str], separator: str) -> bool:
    lines = [line for line in separator.join(cells).splitlines() if line.strip()]
    return len(lines) > 1 and all(line.count(separator) >= max(len(cells) - 1, 1) for line in lines)
