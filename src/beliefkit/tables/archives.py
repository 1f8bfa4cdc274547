"""Unpack a table from a gzip file or a zip archive, within a limit on its size."""

import gzip
import io
import zipfile
from pathlib import PurePosixPath
from typing import IO

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_names
from beliefkit.common.messages import Message, Parameter
from beliefkit.tables.input_buffer import BufferedFile

_GZIP_SIGNATURE, _ZIP_SIGNATURES = b"\x1f\x8b\x08", (b"PK\x03\x04", b"PK\x05\x06")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype", "content.xml", "xl/workbook.xml"}
_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson", ".parquet"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
_EXEMPT_BYTES = 20_000_000
_BLOCK_BYTES = 1 << 20


def get_unpacked_size_limit(packed_size: int) -> int:
    return min(limits.FILE_BYTES, _EXEMPT_BYTES + limits.UNPACKING * packed_size)


def unpack_file(file: BufferedFile, sheet: str | None = None) -> tuple[BufferedFile, str | None]:
    """Return the table in `file`, or `file` if it is no archive, and `sheet` unless that chose a member.

    Raises:
        InvalidInput: If the archive is damaged, encrypted, too large or nested, or has several tables.
    """
    if not _is_archive(file.content):
        return file, sheet
    try:
        if file.content.startswith(_GZIP_SIGNATURE):
            with gzip.open(io.BytesIO(file.content)) as stream:
                unpacked = BufferedFile(file.name, _read_bounded(file, stream))
        else:
            with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
                member, sheet = _select_member(file.name, archive.namelist(), sheet)
                # For other methods, zipfile decompresses a whole block at once, whatever its size.
                if archive.getinfo(member).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InvalidInput(f"{file.name} is not compressed with Deflate. Unpack it first.")
                _check_unpacked_size(file, archive.getinfo(member).file_size)
                with archive.open(member) as member_stream:
                    unpacked = BufferedFile(f"{file.name}/{member}", _read_bounded(file, member_stream))
    except InvalidInput:
        raise
    except Exception as error:  # Each decompressor has its own errors, and a password raises RuntimeError.
        raise InvalidInput(
            f"{file.name} is a damaged or encrypted archive ({error}). Unpack it, and specify the table."
        ) from error
    if _is_archive(unpacked.content) or unpacked.content[257:262] == b"ustar":
        raise InvalidInput(f"{file.name} contains another archive. Unpack it, and specify the table.")
    return unpacked, sheet


def _is_archive(content: bytes) -> bool:
    if not content.startswith(_ZIP_SIGNATURES):
        return content.startswith(_GZIP_SIGNATURE)
    try:
        return _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(content)).namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False  # The workbook reader reports it as damaged.


def _read_bounded(file: BufferedFile, stream: IO[bytes] | gzip.GzipFile) -> bytes:
    """Count the bytes that are read, since an archive's declared sizes can be false."""
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        content.write(block)
        _check_unpacked_size(file, content.tell())
    return content.getvalue()


def _check_unpacked_size(file: BufferedFile, size: int) -> None:
    if size > (max_bytes := get_unpacked_size_limit(len(file.content))):
        raise InvalidInput(
            f"{file.name} decompresses to more than the limit of {max_bytes:,} bytes. Unpack it, and "
            "specify the table."
        )


def _select_member(name: str, members: list[str], sheet: str | None) -> tuple[str, str | None]:
    paths = {
        member: path
        for member in members
        if not (member.endswith("/") or (path := PurePosixPath(member)).name.startswith("."))
    }
    chosen = [member for member, path in paths.items() if sheet in (member, path.name, path.stem)]
    if len(chosen) == 1:
        return chosen[0], None
    tables = [member for member, path in paths.items() if path.suffix.lower() in _TABLE_SUFFIXES] or [*paths]
    if not tables:
        raise InvalidInput(f"{name} is an archive that contains no file.")
    if len(tables) > 1:
        raise InvalidInput(
            Message(
                f"{name} contains several tables: {quote_names(tables)}. Choose one with ",
                Parameter("sheet", tables[0]),
                ".",
            )
        )
    return tables[0], sheet
