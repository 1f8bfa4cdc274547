"""Detect truncated SQLite files, and read files for which no write-ahead log can be created."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from beliefkit.common.errors import StorageError

_MIN_PAGE_SIZE = 512
_SUPPORTS_EFFECTIVE_IDS = os.access in os.supports_effective_ids

logger = logging.getLogger(__name__)


class Connection(sqlite3.Connection):
    """A connection that remembers its busy timeout, because SQLite recompiles a PRAGMA on every call."""

    _busy_timeout: float | None = None

    def set_busy_timeout(self, seconds: float) -> None:
        if seconds != self._busy_timeout:
            self.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
            self._busy_timeout = seconds


class ImmutableConnection(Connection):
    """A connection that reads the file without the WAL or its locks. It serves one transaction."""

    def __init__(self, path: Path, write_error: sqlite3.Error) -> None:
        self.write_error = write_error
        """The error to raise on a write attempt."""
        self._path, self._fingerprint = path, _get_fingerprint(path)
        super().__init__(
            f"{path.as_uri()}?mode=ro&immutable=1", isolation_level=None, check_same_thread=False, uri=True
        )

    def verify_unchanged(self) -> None:
        """Raise if the file has changed. A concurrent writer is harmless until it checkpoints its WAL."""
        if _get_fingerprint(self._path) != self._fingerprint:
            raise StorageError(f"The database {self._path} changed while it was being read. Try again.")


def is_writable(path: Path) -> bool:
    return all(
        os.access(target, os.W_OK, effective_ids=_SUPPORTS_EFFECTIVE_IDS)
        for target in (path, path.resolve().parent)
    )


def is_checkpointed(path: Path) -> bool:
    """Return whether the WAL is empty or absent, so that the main file contains all data."""
    return not _get_file_size(_get_sidecar_path(path, "wal"))


def is_in_use(path: Path) -> bool:
    return all(_get_sidecar_path(path, suffix).exists() for suffix in ("wal", "shm"))


def list_unwritable_sidecars(path: Path) -> list[str]:
    sidecars = (_get_sidecar_path(path, suffix) for suffix in ("wal", "shm"))
    return [sidecar.name for sidecar in sidecars if sidecar.exists() and not is_writable(sidecar)]


def is_truncated(path: Path, page_size: int = _MIN_PAGE_SIZE) -> bool:
    """Detect truncation, which SQLite hides: it zero-fills a partial page and deletes an empty file's WAL."""
    has_wal_data = not is_checkpointed(path)
    size = _get_file_size(path)
    return (not size) if has_wal_data else bool(size % page_size)


def warn_if_empty(path: Path) -> None:
    """Warn about an empty file. It is not an error, because `mkstemp` and `touch` create such files."""
    if os.path.isfile(path) and not _get_file_size(path):  # noqa: PTH113 - Path.is_file raises without permission.
        logger.warning(
            "%s is empty, so it is treated as a new database. If it was not, restore a backup.", path
        )


def _get_sidecar_path(path: Path, suffix: str) -> Path:
    return Path(f"{os.path.realpath(path)}-{suffix}")


def _get_file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _get_fingerprint(path: Path) -> tuple[int, ...]:
    file_stat = path.stat()
    return file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns


_LOCK_POLL_SECONDS = 0.02


@contextmanager
def acquire_thread_lock(lock: "threading.Lock", timeout: float) -> Iterator[None]:
    if not lock.acquire(timeout=timeout):
        raise TimeoutError
    try:
        yield
    finally:
        lock.release()


@contextmanager
def acquire_file_lock(database_path: Path, namespace: str, timeout: float) -> Iterator[None]:
    """Hold a lock file that exists only while locked or after a crash. Raise TimeoutError or OSError."""
    from filelock import FileLock

    path = Path(f"{database_path.resolve()}-job-{blake2b(namespace.encode(), digest_size=8).hexdigest()}")
    lock = FileLock(path, mode=database_path.stat().st_mode & 0o666 | 0o600, thread_local=False)
    # The previous holder may have deleted the file after it was opened here but before it was locked.
    while lock.acquire(timeout, _LOCK_POLL_SECONDS) and not path.exists():
        lock.release()
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
