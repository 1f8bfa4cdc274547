"""Remove the remnants of erased rows from a SQLite file and its write-ahead log.

`secure_delete` zeroes a deleted row, but not the copies that earlier page splits left in the unused part of
other pages. Only VACUUM removes those. The WAL keeps old pages until no reader needs them, so a nonzero
`user_version` tells later writers, in any process, that it must still be truncated.
"""

import sqlite3
from contextlib import suppress
from secrets import randbelow
from time import monotonic, sleep
from typing import Any

from beliefkit.common.messages import Message, Parameter

MAX_AUTOMATIC_VACUUM_BYTES = 256 << 20
"""VACUUM blocks all writers while it rewrites the file, so a larger file is rewritten only on request."""
_MAX_READER_WAIT_SECONDS, _POLL_SECONDS = 1, 0.02
_VACUUM_NOTICE = Message(
    "Fragments of erased text may stay in unused parts of the database file, which was too large, too busy "
    "or too short of disk space to rewrite. To rewrite it, run check with ",
    Parameter("rebuild", True),
    ".",
)
_READER_NOTICE = (
    "The erased text is still in the database's files, because another connection is reading them. The "
    "first write after that read ends removes it."
)


def purge_file(cursor: Any, timeout: float, *, ignores_size: bool) -> list[str]:
    """Rewrite the file and truncate its WAL. Return a description of what is pending."""
    cursor.connection.set_busy_timeout(timeout)
    is_small = (
        _read_pragma(cursor, "page_count") * _read_pragma(cursor, "page_size") <= MAX_AUTOMATIC_VACUUM_BYTES
    )
    pending: list[str] = [_VACUUM_NOTICE]
    if is_small or ignores_size:
        with suppress(sqlite3.OperationalError):
            cursor.execute("VACUUM")
            pending = []
    deadline = monotonic() + min(timeout, _MAX_READER_WAIT_SECONDS)
    while not _truncate_wal(cursor):
        if monotonic() >= deadline:
            cursor.connection.set_busy_timeout(timeout)
            cursor.execute(f"PRAGMA user_version = {1 + randbelow(2**30)}")
            return [*pending, _READER_NOTICE]
        sleep(_POLL_SECONDS)
    return pending


def resume_purge(cursor: Any) -> int:
    """Before a write, truncate the WAL if that is pending. Return the completed purge's stamp, or 0."""
    with suppress(sqlite3.OperationalError):
        if (stamp := _read_pragma(cursor, "user_version")) and _truncate_wal(cursor):
            return stamp
    return 0


def clear_purge_stamp(cursor: Any, stamp: int) -> None:
    """In a write transaction, clear `stamp` unless a later erasure has replaced it."""
    if _read_pragma(cursor, "user_version") == stamp:
        cursor.execute("PRAGMA user_version = 0")


def _truncate_wal(cursor: Any) -> bool:
    # A checkpoint holds the write lock while it waits for readers, so it must not wait.
    cursor.connection.set_busy_timeout(0)
    return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]


def _read_pragma(cursor: Any, name: str) -> int:
    return int(cursor.execute(f"PRAGMA {name}").fetchall()[0][0])
