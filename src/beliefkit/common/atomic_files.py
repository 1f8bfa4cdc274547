"""Write files atomically, and check which files may be overwritten.

A file that the user named may be replaced. A file whose name a command chose may be replaced only if it is
that command's earlier output: see `check_output_directory`. A database is never replaced.
"""

import os
import re
import sqlite3
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from beliefkit.common.errors import InvalidInput, StorageError
from beliefkit.common.messages import Message, Parameter

TEMPORARY_PREFIX = ".beliefkit-"
"""Name prefix of lock files and partially written files."""

_SQLITE_SIDECAR_PATTERN = re.compile(r"(.+)-(?:wal|shm|journal)", re.IGNORECASE | re.DOTALL)
_PREFIX_LENGTH = 4096

_BUFFER_BYTES = 1 << 17
"""With the default buffer, each row of a very wide table takes a system call."""


class _SaveError(StorageError, OSError):
    hint = "Free disk space, or specify another path."


class _SavePermissionError(_SaveError, PermissionError):
    hint = "Check the directory's permissions."


@contextmanager
def open_atomic_file(path: Path, *, private: bool = False) -> Iterator[TextIO]:
    """Open a temporary file that replaces `path` on success, following links and keeping permissions.

    Raises:
        InvalidInput: If `check_replaceable` rejects `path`, or its directory does not exist.
    """
    target = check_replaceable(path)
    if not target.parent.is_dir():
        raise InvalidInput(f"No file can be saved as {path}. Specify a path in a directory that exists.")
    original_stat = target.stat() if target.exists() else None
    temporary_path = target.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}.tmp")
    try:
        # Create it with restricted permissions, so that private content is never readable by others.
        temporary_path.touch(0o600 if original_stat or private else 0o666, exist_ok=False)
        with temporary_path.open("w", buffering=_BUFFER_BYTES, encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if original_stat:
            _copy_permissions(temporary_path, original_stat)
        # Check again: writing can take minutes, during which a database may be created at this path.
        temporary_path.replace(check_replaceable(target))
    except OSError as error:
        error_class = _SavePermissionError if isinstance(error, PermissionError) else _SaveError
        save_error = error_class(
            f"{path} could not be saved, and is unchanged: {error.strerror or error}. {error_class.hint}"
        )
        save_error.errno = error.errno
        raise save_error from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def check_replaceable(path: Path) -> Path:
    """Resolve `path`, rejecting a database, a database's sidecar file, or a non-regular file."""
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not target.is_file():
        raise InvalidInput(
            f"No file can be saved as {path}, which is not a regular file. Specify another path."
        )
    for candidate in (path, target):
        if (match := _SQLITE_SIDECAR_PATTERN.fullmatch(candidate.name)) and _is_database(
            database_path := candidate.parent / match[1]
        ):
            raise InvalidInput(f"{path} is a part of the database {database_path}. Specify another file.")
    if _is_database(target):
        raise InvalidInput(f"{path} is a database, and is never replaced. Specify another file.")
    return target


def check_output_directory(directory: Path, prefix_patterns: Mapping[str, str], command_name: str) -> None:
    """Reject `directory` if any named file in it is not earlier output of `command_name`.

    `prefix_patterns` maps each file name to a regular expression for the start of that output. Call this
    before writing any of the files. The directory need not exist.
    """
    existing_ancestor = next(
        ancestor for ancestor in (directory, *directory.absolute().parents) if os.path.lexists(ancestor)
    )
    if not existing_ancestor.is_dir():
        raise InvalidInput(
            Message(f"{existing_ancestor} is a file. Set ", Parameter("out"), " to a directory.")
        )
    for name, pattern in prefix_patterns.items():
        if (target := check_replaceable(directory / name)).exists():
            with target.open(encoding="utf-8", errors="replace") as file:
                prefix = file.read(_PREFIX_LENGTH)
            if not re.match(pattern, prefix, re.DOTALL):
                raise InvalidInput(
                    Message(
                        f"{directory / name} is not from {command_name}, and would be replaced. Move it, or "
                        "set ",
                        Parameter("out"),
                        " to a new directory.",
                    )
                )


def build_page_pattern(title: str) -> str:
    """Return the `check_output_directory` pattern for a generated page whose title starts with `title`."""
    return (
        rf'<!doctype html>.*<title>{re.escape(title)}[^<]*(?:\Z|</title>\s*<link rel="icon" href="data:,">)'
    )


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    # Open it only through SQLite: closing any other handle on a database releases this process's locks.
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN:
            raise InvalidInput(
                f"{path} cannot be read, so it may be a database. Specify another file."
            ) from error
        return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB


def _copy_permissions(path: Path, original_stat: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # Any group member can set the group, but only root can assign another user's ownership.
        for owner in (-1, original_stat.st_uid):
            with suppress(OSError):
                os.chown(path, owner, original_stat.st_gid)
    path.chmod(stat.S_IMODE(original_stat.st_mode))
