"""Buffer a file so that it can be read repeatedly: in memory or, for a large export, on disk."""

import codecs
import io
import shutil
import weakref
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput

FORMAT_COLUMN = "beliefkit_format"
"""The column that identifies a beliefkit export."""
_BLOCK_BYTES = 1 << 20
_MAX_BUFFERED_EXPORT_BYTES = 16 << 20


@dataclass(frozen=True)
class BufferedFile:
    name: str
    content: bytes
    was_text: bool = False


@dataclass(frozen=True)
class ExportFile:
    """An export on disk. It is UTF-8 with one row per line, so it can be streamed at any size."""

    name: str
    path: Path

    def compute_digest(self) -> str:
        """Return the file's SHA-256. Raises `InvalidInput` if the file is not valid UTF-8."""
        digest, decoder = sha256(), codecs.getincrementaldecoder("utf-8")()
        try:
            with self.path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    digest.update(block)
                    decoder.decode(block)
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InvalidInput(f"{self.name} is truncated, or is no longer UTF-8. Export again.") from error
        return digest.hexdigest()


def buffer_path(name: str) -> BufferedFile | ExportFile:
    path = Path(name)
    if path.is_dir():
        raise InvalidInput(f"{name} is a directory. Specify a CSV, Excel or JSON Lines file.")
    try:
        with path.open("rb") as file:
            # A pipe reports no size, so it is measured while it is read.
            size = path.stat().st_size
            if size > _get_buffer_limit():
                if _is_export(file.read(_BLOCK_BYTES)):
                    return ExportFile(name, path)
                _check_size(name, size)
                file.seek(0)
            return _read_stream(name, file)
    except OSError as error:
        raise InvalidInput(
            f"Cannot read {name}: {error.strerror}. Check the path and its permissions."
        ) from error


def buffer_file(file: IO[Any]) -> BufferedFile | ExportFile:
    name = file_name if isinstance(file_name := getattr(file, "name", None), str) else "The file"
    try:
        return _read_stream(name, file)
    except InvalidInput:
        raise
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{name} cannot be read: {error}. Specify its path instead.") from error


def _read_stream(name: str, file: IO[Any]) -> BufferedFile | ExportFile:
    content, was_text, is_export = io.BytesIO(), False, None
    while block := file.read(_BLOCK_BYTES):
        was_text = isinstance(block, str)
        content.write(_encode_block(block))
        if is_export is None and content.tell() > _get_buffer_limit():
            is_export = _is_export(content.getvalue()[:_BLOCK_BYTES])
        if is_export:
            return _write_temporary_export(name, content.getvalue(), file)
        _check_size(name, content.tell())
    return BufferedFile(name, content.getvalue(), was_text)


def _write_temporary_export(name: str, prefix: bytes, stream: IO[Any]) -> ExportFile:
    export = ExportFile(name, Path(directory := mkdtemp(prefix="beliefkit-"), "export"))
    weakref.finalize(export, shutil.rmtree, directory, ignore_errors=True)
    with export.path.open("wb") as file:
        file.write(prefix)
        while block := stream.read(_BLOCK_BYTES):
            file.write(_encode_block(block))
    return export


def _encode_block(block: str | bytes) -> bytes:
    return block.encode() if isinstance(block, str) else block


def _get_buffer_limit() -> int:
    return min(_MAX_BUFFERED_EXPORT_BYTES, limits.FILE_BYTES)


def _is_export(prefix: bytes) -> bool:
    """Detect an export by its header or first row. A 0.1.0 row may be longer than `prefix`."""
    first_line = prefix.removeprefix(codecs.BOM_UTF8).removeprefix(b"[\n").partition(b"\n")[0]
    if first_line.startswith(b'{"entity":'):
        return f'"{FORMAT_COLUMN}":'.encode() in first_line or len(first_line) >= _BLOCK_BYTES - 5
    return first_line.startswith(b"entity,") and f",{FORMAT_COLUMN}".encode() in first_line


def _check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InvalidInput(
            f"{name} is over the limit of {limits.FILE_BYTES:,} bytes. Split it into smaller files."
        )
