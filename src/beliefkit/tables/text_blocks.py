"""Parse large blocks of regular delimited text with Polars.

A block is regular if each line is one data row and every quote encloses a whole cell. Any other block, and
the rest of its file, is left to the row reader, which defines the errors and warnings.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from beliefkit.common import limits
from beliefkit.tables.columns import ColumnChunk, EncodedColumn
from beliefkit.tables.csv_writer import unescape_cell
from beliefkit.tables.header import Header
from beliefkit.tables.text_rows import CODE_FENCE, find_header_anchor

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CHARACTERS = 4_000_000
_MIN_FILE_CHARACTERS = limits.BODY_BYTES
"""Polars aborts a process that is short of address space, so no upload to a server is large enough for it."""


def has_regular_quotes(line: str, separator: str, quotes: bool) -> bool:
    return not quotes or re.fullmatch(_build_line_pattern(separator), line.rstrip("\r\n")) is not None


def _build_line_pattern(separator: str) -> str:
    escaped_separator = f"\\U{ord(separator):08x}"
    cell = f'(?:"(?:[^"\\r\\n]|"")*"|[^"\\r\\n{escaped_separator}]*)'
    return f"{cell}(?:{escaped_separator}{cell})*"


class BlockReader:
    """Reads `file` from the data row `row_number` on."""

    def __init__(
        self,
        file: io.TextIOBase,
        header: Header,
        separator: str,
        row_number: int,
        *,
        has_escapes: bool,
        quotes: bool,
    ) -> None:
        self._file, self._header, self._separator = file, header, separator
        self._has_escapes, self._quotes = has_escapes, quotes
        self._unparsed_text = ""
        self.row_number = row_number
        """The number of the first line that no chunk contains."""

    def iter_regular_chunks(self) -> Iterator[ColumnChunk]:
        """Yield a chunk for each block before the first irregular one."""
        text = self._unparsed_text = self._read_block(max(_MIN_FILE_CHARACTERS, _BLOCK_CHARACTERS))
        # A very long line is left to the row reader, which reports it.
        if not (0 <= len(text) - _MIN_FILE_CHARACTERS < limits.VALUE_BYTES and self._separator.isascii()):
            return
        while text:
            next_text = self._read_block(_BLOCK_CHARACTERS)
            self._unparsed_text = text + next_text
            body = text.rstrip("\r\n")
            # Hold back the last row, with which the row reader compares the rows after a blank line.
            stop = body.rfind("\n") + 1 if next_text else len(text)
            if (chunk := self._parse_block(text[:stop] if next_text else f"{body}\n")) is None:
                return
            self.row_number += len(chunk.row_numbers)
            text = self._unparsed_text = self._unparsed_text[stop:]
            yield chunk

    def iter_remaining_lines(self) -> Iterator[str]:
        return chain(io.StringIO(self._unparsed_text, newline=""), self._file)

    def _read_block(self, length: int) -> str:
        return self._file.read(length) + self._file.readline()

    def _parse_block(self, text: str) -> ColumnChunk | None:
        """Return the rows of `text`, which ends with a line feed, or None if it is irregular."""
        headings, line_count = self._header.cells, text.count("\n")
        if not (line_count and self._is_regular_text(text, line_count)):
            return None
        frame = self._read_frame(text)
        if frame is None or frame.height != line_count:
            return None
        columns = list(map(_encode_text_series, frame.iter_columns()))
        if any(max(map(len, column.cells)) > limits.VALUE_BYTES for column in columns):
            return None
        columns = [column.map_cells(str.strip) for column in columns]
        anchor_index, header_spellings = find_header_anchor(self._header)
        if (
            CODE_FENCE in columns[0].cells
            or not header_spellings.isdisjoint(columns[anchor_index].cells)
            or any(any(columns[index].cells) for index in range(1, len(headings)) if not headings[index])
        ):
            return None
        chunk = ColumnChunk(
            np.arange(self.row_number, self.row_number + line_count),
            [self._clean_cells(column) for column, heading in zip(columns, headings, strict=True) if heading],
        )
        return chunk if chunk.find_filled_rows().all() else None

    def _is_regular_text(self, text: str, line_count: int) -> bool:
        import polars as pl

        # Short rows are padded, so counting separators bounds the number of cells by the size of the text.
        if 2 * text.count(self._separator) < line_count * (len(self._header.cells) - 1):
            return False
        if "\0" in text or ("\r" in text and text.count("\r") != text.count("\r\n")):
            return False
        pattern = f"\\A(?:{_build_line_pattern(self._separator)}\\r?\\n)*\\z"
        return not (self._quotes and '"' in text) or bool(pl.Series([text]).str.contains(pattern).item())

    def _read_frame(self, text: str) -> "pl.DataFrame | None":
        import polars as pl

        # With a header of our own, no data row sets the width or is taken for compressed data.
        header_line = self._separator.join(f"c{index}" for index in range(len(self._header.cells)))
        try:
            return pl.read_csv(
                f"{header_line}\n{text}".encode(),
                separator=self._separator,
                quote_char='"' if self._quotes else None,
                infer_schema=False,
            )
        except pl.exceptions.PolarsError:
            return None

    def _clean_cells(self, column: EncodedColumn) -> EncodedColumn:
        if self._has_escapes and "'" in "".join(column.cells):
            column = column.map_cells(unescape_cell)
        return column.map_cells(lambda cell: cell or None) if "" in column.cells else column


def _encode_text_series(series: "pl.Series") -> EncodedColumn:
    import polars as pl

    series = series.fill_null("")
    cells = series.unique(maintain_order=True)
    return EncodedColumn(
        series.cast(pl.Enum(cells)).to_physical().to_numpy().astype(np.int32), cells.to_list()
    )
