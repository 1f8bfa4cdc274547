"""Database connections and transactions."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from beliefkit.common.errors import BeliefkitError, DatabaseBusy, InvalidInput, require_extra
from beliefkit.memory.db.pool import DEFAULT_POOL_SIZE, consume_elapsed_wait
from beliefkit.memory.db.queries import CursorOperations, StatementCache, Transaction
from beliefkit.memory.db.tables import REVISIONS, VERSION_TABLE

logger = logging.getLogger(__name__)

_NEGLIGIBLE_WAIT_SECONDS = 0.02
"""Shorter waits are not deducted from the timeout, because adjusting it costs extra statements."""


class Backend(CursorOperations, Protocol):
    """Database-specific operations. Connections use autocommit, so `begin` must be called explicitly."""

    name: str
    """Location of the database, with any password removed."""
    engine: Engine
    driver_error: type[Exception]

    def has_database(self) -> bool:
        """Return whether the database exists, so that connecting would not create it."""

    def close(self) -> None:
        """Close all connections. Later use opens new ones, if the database still exists."""

    def has_tables(self, cursor: Any) -> bool:
        """Return whether beliefkit's tables exist. Raise if they must not be added to this database."""

    def prepare_database(self, cursor: Any) -> None:
        """Apply the settings that must precede table creation."""

    def acquire_slot(self, *, write: bool, timeout: float | None = None) -> AbstractContextManager[object]:
        """Block until this thread may use a connection, where a process's threads must be serialized."""

    def open_cursor(self, *, write: bool, timeout: float | None = None) -> AbstractContextManager[Any]:
        """Acquire a slot and a pooled connection, and return a cursor on it."""

    def begin(self, cursor: Any, *, write: bool, timeout: float | None = None) -> None:
        """Begin a transaction. `timeout`, in seconds, overrides the default wait for other writers."""

    def commit(self, cursor: Any) -> None: ...

    def use_upgraded_copy(self, cursor: Any, upgrade: Callable[[Path], object]) -> bool:
        """If the database is a read-only file, switch to an upgraded temporary copy and return True."""

    def acquire_job_lock(self, namespace: str, timeout: float) -> AbstractContextManager[object]:
        """Acquire a lock that spans transactions, and is released immediately if the process dies."""

    def yield_lock(self, cursor: Any, max_seconds: float) -> None:
        """Between a job's transactions, let waiting writers run for up to `max_seconds`."""

    def purge_deleted_data(self, cursor: Any, *, is_requested: bool) -> list[str]:
        """Remove remnants of deleted rows from the files, and return a description of what is pending.

        `is_requested` means that the user asked for maintenance, which may block writers for long.
        """

    def translate_error(self, error: Exception) -> BeliefkitError: ...


def _create_backend(location: str, timeout: float, pool_size: int) -> Backend:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        from beliefkit.memory.db.sqlite import SQLiteBackend

        return SQLiteBackend(location, timeout)
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise InvalidInput(f"A database is a file's path or a postgresql:// URL, not a {scheme}:// one.")
    with require_extra("postgres", "PostgreSQL"):
        from beliefkit.memory.db.postgres import PostgreSQLBackend

    return PostgreSQLBackend(location, timeout, pool_size)


@contextmanager
def _record_wait_time(started_at: float) -> Iterator[None]:
    try:
        yield
    except DatabaseBusy as error:
        error.seconds = monotonic() - started_at
        raise


def _upgrade_file(path: Path) -> None:
    with closing(Database(path, timeout=0)) as database:
        database._apply_migrations()


class Database:
    """A lazily opened database. Only a write creates the tables."""

    def __init__(
        self, location: str | os.PathLike[str], timeout: float, pool_size: int = DEFAULT_POOL_SIZE
    ) -> None:
        self._backend = _create_backend(os.fspath(location), timeout, pool_size)
        self.timeout = timeout
        self._statements = StatementCache(self._backend.engine.dialect)
        self._open_lock = threading.Lock()
        self._is_ready = False
        self.name = self._backend.name

    def close(self) -> None:
        self._backend.close()
        self._is_ready = False

    def exists(self) -> bool:
        return self._is_ready or self._open_database(create=False)

    @contextmanager
    def transaction(self, *, write: bool, timeout: float | None = None) -> Iterator[Transaction]:
        """Open an atomic transaction. A read transaction sees a single snapshot."""
        backend = self._backend
        if not (self._is_ready or self._open_database(create=write)):
            yield Transaction(None, self._statements, backend)
            return
        started_at = monotonic() - (consume_elapsed_wait() if write and timeout is None else 0)

        def get_remaining_time() -> float | None:
            """Share one timeout among the waits for a slot, a connection and the write lock."""
            elapsed = monotonic() - started_at
            if not write or elapsed < _NEGLIGIBLE_WAIT_SECONDS:
                return timeout
            return max(0, (self.timeout if timeout is None else timeout) - elapsed)

        # Every read and write runs this, so it handles errors itself instead of nesting context managers.
        try:
            with backend.open_cursor(write=write, timeout=get_remaining_time()) as cursor:
                backend.begin(cursor, write=write, timeout=get_remaining_time())
                try:
                    yield Transaction(cursor, self._statements, backend)
                    backend.commit(cursor)
                except BaseException:
                    # The database may already have rolled back. Report the original error.
                    with suppress(backend.driver_error):
                        cursor.execute("ROLLBACK")
                    raise
        except Exception:
            with _record_wait_time(started_at), self._translate_errors():
                raise

    @contextmanager
    def acquire_job_lock(
        self, namespace: str, *, create: bool, timeout: float | None = None
    ) -> Iterator[None]:
        """Hold the exclusive job lock of `namespace`, or raise `DatabaseBusy`."""
        with ExitStack() as stack:
            if self._is_ready or self._open_database(create=create):
                started_at = monotonic() - (consume_elapsed_wait() if timeout is None else 0)
                remaining = max(
                    0, (self.timeout if timeout is None else timeout) - (monotonic() - started_at)
                )
                with _record_wait_time(started_at), self._translate_errors():
                    stack.enter_context(self._backend.acquire_job_lock(namespace, remaining))
            yield

    def yield_lock(self, max_seconds: float) -> None:
        with self._open_cursor(write=False) as cursor:
            self._backend.yield_lock(cursor, max_seconds)

    def purge_deleted_data(self, *, is_requested: bool) -> list[str]:
        with self._open_cursor(write=True) as cursor:
            return self._backend.purge_deleted_data(cursor, is_requested=is_requested)

    @contextmanager
    def _open_cursor(self, *, write: bool) -> Iterator[Any]:
        with self._translate_errors(), self._backend.open_cursor(write=write) as cursor:
            yield cursor

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except PoolTimeout as error:
            raise DatabaseBusy.from_timeout(self.name, self.timeout) from error
        except DBAPIError as error:
            raise self._backend.translate_error(
                error.orig if isinstance(error.orig, Exception) else error
            ) from error
        except self._backend.driver_error as error:
            raise self._backend.translate_error(error) from error

    def _open_database(self, *, create: bool) -> bool:
        with self._open_lock:
            if not (create or self._backend.has_database()):
                return False
            with self._open_cursor(write=False) as cursor:
                revision = self._read_revision(cursor)
                if revision is None and not create:
                    return False
                if revision is None:
                    self._backend.prepare_database(cursor)
                elif revision != REVISIONS[-1] and self._backend.use_upgraded_copy(cursor, _upgrade_file):
                    logger.warning(
                        "%s is read-only and has the older format %s, so a temporary upgraded copy is read.",
                        self.name,
                        revision,
                    )
                    revision = REVISIONS[-1]
            if revision in REVISIONS[:-1]:
                logger.warning(
                    "Upgrading %s from format %s to %s. Earlier versions of beliefkit will not open it.",
                    *(self.name, revision, REVISIONS[-1]),
                )
            if revision != REVISIONS[-1]:
                self._apply_migrations()
            self._is_ready = True
            return True

    def _read_revision(self, cursor: Any) -> str | None:
        if not self._backend.has_tables(cursor):
            return None
        revisions = [row[0] for row in cursor.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchall()]
        if len(revisions) != 1 or revisions[0] not in REVISIONS:
            raise InvalidInput(
                f"{self.name} was written by a newer version of beliefkit (format {', '.join(revisions)}; "
                f"this version reads up to {REVISIONS[-1]}). Upgrade beliefkit. The database was not "
                "changed."
            )
        return str(revisions[0])

    def _apply_migrations(self) -> None:
        """Upgrade in one transaction, under a lock, since other processes may be opening the database."""
        from beliefkit.memory.db.migrate import upgrade_database

        with self.open_schema_transaction() as (connection, _):
            upgrade_database(connection)

    @contextmanager
    def open_schema_transaction(self) -> Iterator[tuple[Connection, Transaction]]:
        """Open a write transaction that holds the migration lock, for Alembic and for plain statements."""
        backend = self._backend
        with (
            self._translate_errors(),
            backend.acquire_slot(write=True),
            backend.engine.connect() as connection,
        ):
            cursor = connection.connection.cursor()
            with connection.begin():
                backend.begin(cursor, write=True)
                backend.acquire_lock(cursor, ["migration"], shared=False)
                yield connection, Transaction(cursor, self._statements, backend)
                backend.commit(cursor)

    def create_tables(self) -> None:
        """Create or upgrade the tables, if that has not been done."""
        self._open_database(create=True)
