"""Open a path, file or DataFrame as a table, detecting its encoding and format."""

import codecs
import io
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple, TextIO

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.common.strict_json import parse_json
from beliefkit.tables.archives import unpack_file
from beliefkit.tables.delimited import build_not_text_error, read_delimited
from beliefkit.tables.frames import build_not_table_error, is_frame, read_dicts, read_frame
from beliefkit.tables.header import ExpectedColumns
from beliefkit.tables.input_buffer import BufferedFile, ExportFile, buffer_file, buffer_path
from beliefkit.tables.json_documents import read_json_object
from beliefkit.tables.json_rows import read_json_array, read_json_lines
from beliefkit.tables.parquet import is_parquet, read_parquet_frame
from beliefkit.tables.table import Table

logger = logging.getLogger(__name__)

TableInput = Any
"""A path, an open file, a DataFrame or a list of dicts."""

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# In order of preference. Windows-1252 is last, because almost any byte sequence is valid in it.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SQLITE_SIGNATURE = b"SQLite format 3\0"
_MARKUP_PREFIX = re.compile(r"\s*<(\?xml|!doctype|!--|[\w:.-]+(\s[^<>]*)?>\s*<)", re.IGNORECASE)


class DecodedFile(NamedTuple):
    name: str
    text: str
    warnings: list[str]


@contextmanager
def open_table(
    data: TableInput,
    *,
    expect: Sequence[str],
    sheet: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> Iterator[Table]:
    """Read a table like `read_table`, and log its warnings on exit."""
    table = read_table(data, ExpectedColumns(expect, rename), sheet=sheet)
    yield table
    for warning in table.warnings:
        logger.warning("%s", warning)


def read_table(
    data: TableInput,
    expected: ExpectedColumns,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    quotes: bool = True,
) -> Table:
    """Read a table, detecting its format from its content. With `quotes=False`, CSV quotes are text.

    Raises:
        InvalidInput: If the input cannot be read, either here or during iteration.
    """
    data = buffer_input(data)
    if not isinstance(data, BufferedFile):
        _reject_sheet(data.name if isinstance(data, ExportFile) else "The table", sheet)
        if isinstance(data, ExportFile):
            return _read_export(data, expected)
        return read_frame(data, expected) if is_frame(data) else read_dicts(data, expected)
    file, sheet = unpack_file(data, sheet)
    if file.content.startswith(WORKBOOK_SIGNATURES):
        from beliefkit.tables.workbook_reader import read_workbook

        table = read_workbook(file.name, file.content, expected, sheet)
    elif is_parquet(file.content):
        _reject_sheet(file.name, sheet)
        table = read_frame(read_parquet_frame(file, flatten=expected.flatten), expected, file.name)
    elif file.content.startswith(_SQLITE_SIGNATURE):
        raise InvalidInput(
            f"{file.name} is a SQLite database, not a table. Save a query's result as CSV, with sqlite3 "
            "-header -csv, or pass it as a DataFrame, from pandas.read_sql or polars.read_database."
        )
    else:
        table = _read_text_table(file, expected, "utf_8" if file.was_text else encoding, quotes, sheet)
    return replace(table, digest=sha256(file.content).hexdigest())


def _reject_sheet(name: str, sheet: str | None) -> None:
    if sheet is not None:
        raise InvalidInput(
            Message(f"{name} is not a workbook, so it has no sheets. Omit ", Parameter("sheet"), ".")
        )


def read_text(data: TableInput, encoding: str | None = None) -> DecodedFile:
    """Read a path or an open file as text, detecting the encoding as `read_table` does."""
    if isinstance(buffered := buffer_input(data), ExportFile):
        raise InvalidInput(
            Message(
                f"{buffered.name} looks like an export of beliefkit. Import it without ",
                Parameter("format"),
                ".",
            )
        )
    if not isinstance(buffered, BufferedFile):
        raise InvalidInput(f"A {type(data).__name__} is not a file. Specify a path, or an open file.")
    buffered, _ = unpack_file(buffered)
    name, content, requested_encoding = (
        buffered.name,
        buffered.content,
        "utf_8" if buffered.was_text else encoding,
    )
    resolved_encoding = (
        _detect_encoding(name, content)
        if requested_encoding is None
        else _validate_encoding(name, content, requested_encoding)
    )
    text = content.decode(resolved_encoding).removeprefix("\ufeff")
    return DecodedFile(
        name, text, _get_encoding_warnings(name, content, resolved_encoding, requested_encoding)
    )


def buffer_input(data: TableInput) -> TableInput:
    """Return `data` in a form that can be read repeatedly, unlike a pipe or an open file."""
    if isinstance(data, str | os.PathLike):
        return buffer_path(os.fsdecode(data))
    if isinstance(data, BufferedFile | ExportFile) or is_frame(data):
        return data
    if hasattr(data, "read"):
        return buffer_file(data)
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise build_not_table_error(data)
    return list(data)


def _detect_encoding(name: str, content: bytes) -> str:
    from charset_normalizer import from_bytes

    # An infinite threshold keeps every encoding that decodes the file: a table of names, codes or emoji need
    # not look like prose.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    candidates = [encoding for match in matches for encoding in match.could_be_from_charset]
    if not candidates:
        raise build_not_text_error(name)
    return min(candidates, key=_ENCODINGS.index)


def _validate_encoding(name: str, content: bytes, encoding: str) -> str:
    try:
        content.decode(encoding)
    except UnicodeError as error:
        raise InvalidInput(
            Message(
                f"{name} is not in the encoding {quote_value(encoding)} ({error}). Specify another ",
                Parameter("encoding"),
                ".",
            )
        ) from error
    except (LookupError, ValueError) as error:
        raise InvalidInput(
            f"There is no encoding {quote_value(encoding)}. Specify one such as utf-8, cp1250 or shift_jis."
        ) from error
    return codecs.lookup(encoding).name.replace("-", "_").removesuffix("_sig")


def _get_encoding_warnings(
    name: str, content: bytes, encoding: str, requested_encoding: str | None
) -> list[str]:
    if requested_encoding is None and encoding == "cp1252":
        return [
            Message(
                f"{name} is not UTF-8, so it is read as Windows-1252. If letters look wrong, specify its "
                "encoding, as in ",
                Parameter("encoding", "cp1250"),
                ".",
            )
        ]
    if encoding != "utf_8" and not content.isascii():
        with suppress(UnicodeError):
            content.decode()
            return [
                Message(
                    f"{name} was read as {requested_encoding}, but looks like UTF-8. If it is, specify ",
                    Parameter("encoding", "utf-8"),
                    ".",
                )
            ]
    return []


def _read_export(export: ExportFile, expected: ExpectedColumns) -> Table:
    def iter_lines() -> Iterator[str]:
        with export.path.open(encoding="utf_8_sig", newline="") as file:
            yield from file

    def iter_array_items() -> Iterator[str]:
        return (
            "" if line.strip() in ("[", "]") else line.rstrip().removesuffix(",") for line in iter_lines()
        )

    digest, first_character = export.compute_digest(), next(iter_lines())[0]
    if first_character in "[{":
        table = read_json_lines(
            export.name, iter_array_items if first_character == "[" else iter_lines, expected
        )
    else:
        table = read_delimited(export.name, iter_lines, expected, has_escapes=True, quotes=True)
    return replace(table, digest=digest)


def _parse_single_object(name: str, open_text: Callable[[], TextIO]) -> dict[str, Any] | None:
    """Return the file's object, or None for JSON Lines, whose second line starts another object."""
    first_line, *other_lines = islice(filter(str.strip, open_text()), 2)
    if other_lines and (first_line.rstrip().endswith("}") or other_lines[0].startswith("{")):
        return None
    try:
        document: dict[str, Any] = parse_json(open_text().read())
    except InvalidInput as error:
        if not other_lines:
            return None  # The reader of JSON Lines reports the error.
        raise InvalidInput(Message(f"{name}: ", get_message(error))) from error
    return document


def _read_text_table(
    file: BufferedFile,
    expected: ExpectedColumns,
    requested_encoding: str | None,
    quotes: bool,
    sheet: str | None,
) -> Table:
    name, content = file.name, file.content
    encoding = (
        _detect_encoding(name, content)
        if requested_encoding is None
        else _validate_encoding(name, content, requested_encoding)
    )

    def open_text() -> TextIO:
        return io.TextIOWrapper(io.BytesIO(content), encoding.replace("utf_8", "utf_8_sig"), newline="")

    prefix = open_text().read(4096)
    if _MARKUP_PREFIX.match(prefix):
        raise InvalidInput(
            f"{name} is XML or HTML, not a table. Save it as CSV or JSON, or pass it as a DataFrame, from "
            "pandas.read_xml or pandas.read_html."
        )
    starts_with_object = re.match(r'\s*\{\s*["}]', prefix)
    document = _parse_single_object(name, open_text) if starts_with_object else None
    if document is None:
        _reject_sheet(name, sheet)
    if document is not None:
        table = read_json_object(name, document, expected, sheet)
    elif re.match(r"\s*\[\s*[{\]]", prefix):
        table = read_json_array(name, open_text().read(), expected)
    elif starts_with_object or name.lower().removesuffix(".gz").endswith(_JSON_SUFFIXES):
        table = read_json_lines(name, open_text, expected)
    else:
        table = read_delimited(name, open_text, expected, has_escapes=b"'" in content, quotes=quotes)
    table.warnings.extend(_get_encoding_warnings(name, content, encoding, requested_encoding))
    return table
