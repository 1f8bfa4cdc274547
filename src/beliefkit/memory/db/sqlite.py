"""SQLite backend: one file, concurrent readers, a single writer and durable commits."""

import os
import shutil
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from sqlalchemy import NullPool, StaticPool, Table, create_engine

from beliefkit.common.errors import BeliefkitError, DatabaseBusy, InvalidInput, StorageError
from beliefkit.memory.db import sqlite_purge
from beliefkit.memory.db import sqlite_storage as files
from beliefkit.memory.db.queries import RawRow
from beliefkit.memory.db.sqlite_storage import acquire_file_lock, acquire_thread_lock
from beliefkit.memory.db.tables import VERSION_TABLE

MEMORY_LOCATION = ":memory:"
_CORRUPTION_MESSAGE = "is damaged. Restore it from a backup or an export"
_WAL_UNAVAILABLE_CODES = (
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)
_ROWS_PER_INSERT = 50
_INSERT_INTO = "INSERT OR FAIL INTO"
"""OR FAIL needs no statement journal. An error rolls back the whole transaction in any case."""
_MAX_IDLE_CONNECTIONS = 5
_POLL_SECONDS = 0.003


class SQLiteBackend:
    driver_error: type[Exception] = sqlite3.Error

    def __init__(self, location: str, timeout: float) -> None:
        if not location.strip():
            raise InvalidInput("The database's path is blank. Specify a file name, such as memory.db.")
        self.name = location
        # Path.expanduser raises if the text after a leading tilde is not a user name.
        self._path = None if location == MEMORY_LOCATION else Path(os.path.expanduser(location)).absolute()  # noqa: PTH111
        self._timeout = timeout
        if self._path:
            files.warn_if_empty(self._path)
        self._is_discarded = False
        self._upgraded_copy: Path | None = None
        self._writer_lock = threading.RLock()
        self._job_locks: dict[str, threading.Lock] = {}
        # SQLAlchemy's pool costs a fifth of a read, so `engine` serves only migrations.
        self._idle_connections: list[files.Connection] = []
        self._memory_connection: files.Connection | None = None
        self.engine = create_engine(
            "sqlite://", creator=self._open_connection, poolclass=NullPool if self._path else StaticPool
        )

    def _open_connection(self) -> files.Connection:
        if self._is_discarded:
            raise StorageError(
                "This store was in memory, and closing it erased it. Open a new Store, or use a database "
                "file."
            )
        if self._path is None:
            self._memory_connection = self._memory_connection or self._connect_read_write()
            return self._memory_connection
        if self._upgraded_copy:
            return files.ImmutableConnection(self._upgraded_copy, _build_read_only_error())
        if not self._path.exists():
            # SQLite creates the WAL with the file's permissions, and reports an invalid path itself.
            with suppress(OSError):
                self._path.touch(0o600, exist_ok=False)
        if not (path := self._path).is_file():
            return self._connect_read_write()
        if not files.is_checkpointed(path) and files.is_truncated(path):
            raise self._build_storage_error(_CORRUPTION_MESSAGE)
        connection = self._connect_with_fallback(path)
        try:
            connection.execute("SELECT 1 FROM sqlite_master").fetchone()
            if files.is_truncated(path, connection.execute("PRAGMA page_size").fetchone()[0]):
                raise self._build_storage_error(_CORRUPTION_MESSAGE)
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect_with_fallback(self, path: Path) -> files.Connection:
        # A reader without write permission would create a WAL file that no writer can use.
        if not files.is_writable(path) and files.is_checkpointed(path) and not files.is_in_use(path):
            return files.ImmutableConnection(path, _build_read_only_error())
        try:
            return self._connect_read_write()
        except sqlite3.Error as error:
            # On a full disk the WAL index cannot be created, but the data must remain readable.
            if _get_result_code(error) not in _WAL_UNAVAILABLE_CODES or not files.is_checkpointed(path):
                raise
            return files.ImmutableConnection(path, error)

    def _connect_read_write(self) -> files.Connection:
        connection = sqlite3.connect(
            self._path or MEMORY_LOCATION,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
            factory=files.Connection,
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            # Zero freed pages, so that `forget` leaves no text in the file.
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA cache_size = -65536")
            connection.execute("PRAGMA journal_size_limit = 16777216")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def has_database(self) -> bool:
        return self._path is None or self._path.exists()

    def close(self) -> None:
        self._close_connections()
        self._is_discarded = self._path is None

    def _close_connections(self) -> None:
        """Close the idle connections. Those in use are closed when they are released."""
        connections, self._idle_connections = self._idle_connections, []
        self.engine.dispose()
        with suppress(IndexError):
            while True:
                connections.pop().close()

    def has_tables(self, cursor: Any) -> bool:
        names = {name for (name,) in cursor.execute("SELECT name FROM sqlite_master").fetchall()}
        if names and VERSION_TABLE not in names:
            raise self._build_foreign_file_error()
        return bool(names)

    def prepare_database(self, cursor: Any) -> None:
        # SQLite ignores the busy timeout when it changes the journal mode.
        _retry_while_busy(lambda: cursor.execute("PRAGMA journal_mode = WAL").fetchall(), self._timeout)

    def acquire_slot(self, *, write: bool, timeout: float | None = None) -> AbstractContextManager[object]:
        # Threads queue here instead of polling SQLite's lock. An in-memory database has one connection, so
        # its readers queue too.
        return self._acquire_writer_lock(timeout) if write or not self._path else nullcontext()

    @contextmanager
    def _acquire_writer_lock(self, timeout: float | None) -> Iterator[None]:
        if not self._writer_lock.acquire(timeout=self._timeout if timeout is None else timeout):
            raise DatabaseBusy.from_timeout(self.name, self._timeout)
        try:
            yield
        finally:
            self._writer_lock.release()

    @contextmanager
    def open_cursor(self, *, write: bool, timeout: float | None = None) -> Iterator[sqlite3.Cursor]:
        with self.acquire_slot(write=write, timeout=timeout):
            pool = self._idle_connections
            try:
                connection = pool.pop()
            except IndexError:
                connection = self._open_connection()
            try:
                if not write:
                    connection.set_busy_timeout(self._timeout)
                yield connection.cursor()
            finally:
                if (
                    pool is self._idle_connections
                    and len(pool) < _MAX_IDLE_CONNECTIONS
                    and not (isinstance(connection, files.ImmutableConnection) or connection.in_transaction)
                ):
                    pool.append(connection)
                elif self._path:
                    connection.close()
                else:
                    connection.rollback()

    def begin(self, cursor: Any, *, write: bool, timeout: float | None = None) -> None:
        if write and isinstance(cursor.connection, files.ImmutableConnection):
            raise cursor.connection.write_error
        if not write:
            cursor.execute("BEGIN")
            return
        # SQLite's busy handler backs off, and would miss the gaps between a job's transactions.
        cursor.connection.set_busy_timeout(0)
        purge_stamp = sqlite_purge.resume_purge(cursor)
        _retry_while_busy(
            partial(cursor.execute, "BEGIN IMMEDIATE"), self._timeout if timeout is None else timeout
        )
        if purge_stamp:
            sqlite_purge.clear_purge_stamp(cursor, purge_stamp)

    def commit(self, cursor: Any) -> None:
        # In a file without a WAL, a commit waits for readers.
        _retry_while_busy(partial(cursor.execute, "COMMIT"), self._timeout)
        if isinstance(cursor.connection, files.ImmutableConnection):
            cursor.connection.verify_unchanged()

    def use_upgraded_copy(self, cursor: Any, upgrade: Callable[[Path], object]) -> bool:
        if self._path is None or files.is_writable(self._path):
            return False
        temp_directory = mkdtemp(prefix="beliefkit-")
        weakref.finalize(self, shutil.rmtree, temp_directory, ignore_errors=True)
        with closing(sqlite3.connect(copy_path := Path(temp_directory, self._path.name))) as target:
            cursor.connection.backup(target)
        upgrade(copy_path)
        self._upgraded_copy = copy_path
        self._close_connections()
        return True

    @contextmanager
    def acquire_job_lock(self, namespace: str, timeout: float) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                if self._path:
                    stack.enter_context(acquire_file_lock(self._path, namespace, timeout))
                else:
                    stack.enter_context(
                        acquire_thread_lock(self._job_locks.setdefault(namespace, threading.Lock()), timeout)
                    )
            except TimeoutError as error:
                raise DatabaseBusy.from_timeout(self.name, self._timeout) from error
            except OSError as error:
                raise StorageError(
                    f"The database {self.name} needs a lock file beside it: {error.strerror}. Check that "
                    "its directory is not read-only or full."
                ).set_outcome("Nothing was changed.") from error
            yield

    def yield_lock(self, cursor: Any, max_seconds: float) -> None:
        deadline, last_version = time.monotonic() + max_seconds, None
        while (version := cursor.execute("PRAGMA data_version").fetchall()) != last_version:
            if time.monotonic() > deadline:
                return
            last_version = version
            time.sleep(_POLL_SECONDS * 4)

    def acquire_lock(self, cursor: Any, names: Sequence[object], *, shared: bool) -> None:
        """Do nothing: a writer already locks the whole file."""

    def insert_many(self, cursor: Any, table: Table, columns: Sequence[str], rows: Sequence[RawRow]) -> None:
        """Insert several rows per statement, since statements are costly, especially with triggers."""
        target, placeholders = _format_insert(table.name, tuple(columns))
        chunked_count = len(rows) - len(rows) % _ROWS_PER_INSERT
        if chunked_count:
            chunks = (
                rows[start : start + _ROWS_PER_INSERT] for start in range(0, chunked_count, _ROWS_PER_INSERT)
            )
            cursor.executemany(
                f"{target} {', '.join([placeholders] * _ROWS_PER_INSERT)}",
                map(list, map(chain.from_iterable, chunks)),
            )
        cursor.executemany(f"{target} {placeholders}", rows[chunked_count:])

    def insert_columns(
        self, cursor: Any, table: Table, columns: Mapping[str, list[Any]], constants: Mapping[str, Any]
    ) -> Sequence[int]:
        """Bind each constant once per statement. The only writer's rows get consecutive ids."""
        width, row_count = len(columns), len(next(iter(columns.values())))
        cells: list[Any] = [None] * (width * row_count)
        for index, column in enumerate(columns.values()):
            cells[index::width] = column
        prefix, step = list(constants.values()), width * _ROWS_PER_INSERT
        for start in range(0, len(cells), step):
            values = cells[start : start + step]
            sql = _format_column_insert(table.name, tuple(constants), tuple(columns), len(values) // width)
            cursor.execute(sql, prefix + values)
        return range(cursor.lastrowid - row_count + 1, cursor.lastrowid + 1)

    def stream_rows(self, cursor: Any, sql: str, values: Sequence[Any]) -> Iterator[RawRow]:
        yield from cursor.execute(sql, values)

    def purge_deleted_data(self, cursor: Any, *, is_requested: bool) -> list[str]:
        return sqlite_purge.purge_file(cursor, self._timeout, ignores_size=is_requested) if self._path else []

    def translate_error(self, error: Exception) -> BeliefkitError:
        match _get_result_code(error):
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return DatabaseBusy.from_timeout(self.name, self._timeout)
            case sqlite3.SQLITE_NOTADB:
                return self._build_foreign_file_error()
            case sqlite3.SQLITE_CANTOPEN if self._path and self._path.is_dir():
                return InvalidInput(f"{self.name} is a directory. Specify a database file inside it.")
            case sqlite3.SQLITE_CANTOPEN if self._path and not self._path.parent.is_dir():
                return InvalidInput(
                    f"The directory of {self.name} does not exist. Create it, or fix the path."
                )
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                locations = ["the file", *(files.list_unwritable_sidecars(self._path) if self._path else ())]
                problem = (
                    f"is read-only or may not be opened. Check the permissions of {', '.join(locations)} and "
                    "its directory"
                )
            case sqlite3.SQLITE_FULL:
                problem = "cannot grow, because the disk is full. Free some space and try again"
            case sqlite3.SQLITE_IOERR:
                problem = "could not be read or written. Check that the disk is not full or failing"
            case sqlite3.SQLITE_CORRUPT:
                problem = _CORRUPTION_MESSAGE
            case _:
                problem = f"refused the work: {error}"
        return self._build_storage_error(problem)

    def _build_storage_error(self, problem: str) -> StorageError:
        return StorageError(f"The database {self.name} {problem}.").set_outcome("Nothing was changed.")

    def _build_foreign_file_error(self) -> InvalidInput:
        return InvalidInput(
            f"{self.name} is not a beliefkit database, and was not modified. Specify another file."
        )


@cache
def _format_insert(table_name: str, columns: tuple[str, ...]) -> tuple[str, str]:
    """Return an INSERT statement up to VALUES, and the placeholders of one row."""
    return f"{_INSERT_INTO} {table_name} ({', '.join(columns)}) VALUES", f"({', '.join('?' * len(columns))})"


@cache
def _format_column_insert(
    table_name: str, constant_names: tuple[str, ...], column_names: tuple[str, ...], row_count: int
) -> str:
    """Return an INSERT whose parameters are the constants, and then each row's other cells."""
    selected = [*"?" * len(constant_names), "*"]
    rows = ", ".join([f"({', '.join('?' * len(column_names))})"] * row_count)
    return (
        f"{_INSERT_INTO} {table_name} ({', '.join(constant_names + column_names)}) "
        f"SELECT {', '.join(selected)} FROM (VALUES {rows})"
    )


def _build_read_only_error() -> sqlite3.Error:
    error = sqlite3.OperationalError()
    error.sqlite_errorcode = sqlite3.SQLITE_READONLY
    return error


def _retry_while_busy(operation: Callable[[], object], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        try:
            operation()
            return
        except sqlite3.OperationalError as error:
            if _get_result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
            time.sleep(_POLL_SECONDS)


def _get_result_code(error: Exception) -> int:
    """Return the primary result code, which is the low byte of an extended code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
