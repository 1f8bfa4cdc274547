"""Resolve a table's output destination and format, from an explicit format or the file suffix."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, get_args

from beliefkit.common.api_constants import Format
from beliefkit.common.atomic_files import open_atomic_file
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter

BINARY_FORMATS = {"xlsx": "workbook", "parquet": "Parquet file"}

_FORMAT_BY_SUFFIX: dict[str, Format] = {
    ".ndjson": "jsonl",
    **{f".{format_name}": format_name for format_name in get_args(Format)},
}
_UNSUPPORTED_SUFFIXES = {
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".numbers",
    ".tsv",
    ".gz",
    ".zip",
    ".feather",
    ".pdf",
    ".html",
}


class Output:
    """An output path or open text file. `default_format` applies if `format` and the suffix give none."""

    def __init__(
        self,
        destination: str | os.PathLike[str] | TextIO,
        format: Format | None = None,
        default_format: Format = "jsonl",
    ) -> None:
        self._destination = Path(destination) if isinstance(destination, str | os.PathLike) else destination
        suffix = self._destination.suffix.lower() if isinstance(self._destination, Path) else ""
        if format is not None and format not in get_args(Format):
            raise InvalidInput(
                f"There is no export format {quote_value(format)}. Choose csv, jsonl, xlsx or parquet."
            )
        if format is None and suffix in _UNSUPPORTED_SUFFIXES:
            raise InvalidInput(
                f"No {suffix} file can be written. Use the extension .xlsx, .csv, .jsonl or .parquet."
            )
        self.format: Format = format or _FORMAT_BY_SUFFIX.get(suffix, default_format)
        if suffix[1:] in BINARY_FORMATS and self.format != suffix[1:]:
            raise InvalidInput(
                Message(
                    f"{destination} would contain {format}, and would not open as a "
                    f"{BINARY_FORMATS[suffix[1:]]}. Omit ",
                    Parameter("format"),
                    ".",
                )
            )
        if self.format in BINARY_FORMATS and not isinstance(self._destination, Path):
            raise InvalidInput(
                Message(
                    f"A {BINARY_FORMATS[self.format]} cannot be written to a stream. Specify a file, "
                    "such as ",
                    Parameter("to", f"table.{self.format}"),
                    ".",
                )
            )
        # Without a byte order mark, Excel decodes CSV in the system encoding. Omit it when `format` is
        # explicit, since a program may read the file as plain UTF-8.
        self._writes_bom = format is None and suffix == ".csv"

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open the destination. A path is written atomically. Write binary formats to the file's `buffer`."""
        if not isinstance(self._destination, Path):
            yield self._destination
            return
        with open_atomic_file(self._destination) as file:
            file.write("\ufeff" * self._writes_bom)
            yield file
