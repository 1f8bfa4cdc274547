"""The table type that all readers return."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, get_message

if TYPE_CHECKING:
    from beliefkit.tables.columns import ColumnChunk

Row = tuple[int, list[Any]]


@dataclass
class ColumnarRows(Iterator[Row]):
    """Rows that `iter_chunks` can read as columns, without a list for each row. Use only one of the two."""

    rows: Iterator[Row]
    read_chunks: Callable[[], Iterator["ColumnChunk"]]

    def __iter__(self) -> Iterator[Row]:
        return self.rows

    def __next__(self) -> Row:
        return next(self.rows)

    def take_chunks(self) -> Iterator["ColumnChunk"]:
        """Return the chunks, and drop the references to the input, so that it is freed after the last."""
        chunks, self.rows, self.read_chunks = self.read_chunks(), iter(()), lambda: iter(())
        return chunks


class NumericText(str):
    """The text of a numeric workbook cell. It uses a decimal point, regardless of the locale."""

    def strip(self, chars: str | None = None) -> str:
        return self


@dataclass(frozen=True)
class Table:
    """A single-pass iterable of `(row number, cells)`, with one cell per column and no empty rows.

    The row number is the row in a sheet, the first line in a text file, or the position in a JSON array. A
    cell is trimmed text or, in JSON or a frame, any value. A blank or absent cell is None. Iteration raises
    `InvalidInput` at a malformed row.
    """

    name: str
    columns: list[str]
    """The headings after `normalize_heading` and renaming."""
    headings: list[str]
    """The original headings."""
    rows: Iterator[Row]
    row_noun: str = "row"
    digest: str = ""
    """The SHA-256 of the file's bytes, or of a frame's cells."""
    column_indexes: dict[str, int] = field(default_factory=dict)
    """Index of each required column, keyed by the requested heading or position."""
    warnings: list[str] = field(default_factory=list)
    """Possible misreadings. The list is complete only after all rows have been read."""
    delimiter: str | None = None
    """The delimiter of a delimited text file."""

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def get_other_headings(self, known_columns: Collection[str]) -> list[str]:
        """Return the original headings of the columns that are not in `known_columns`."""
        return [
            name
            for name, column in zip(self.headings, self.columns, strict=True)
            if column not in known_columns
        ]

    def build_row_error(self, row_number: int, cause: InvalidInput) -> InvalidInput:
        """Return an error with the location of the row, followed by the message of `cause`."""
        return InvalidInput(Message(f"{self.format_location(row_number)}: ", get_message(cause)))

    def format_location(self, row_number: int, column: str | None = None) -> str:
        """Format a row or cell location for a message, such as "claims.csv, row 7, column 'Observed At'"."""
        row = f"{self.name}, {self.row_noun} {row_number}"
        if column is None:
            return row
        heading = self.headings[self.columns.index(column)] if column in self.columns else column
        return f"{row}, column {quote_value(heading)}"
