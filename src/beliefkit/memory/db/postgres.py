"""PostgreSQL backend: supports multiple servers and concurrent writes to different facts."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import blake2b
from itertools import repeat
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from sqlalchemy import Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from beliefkit.common.errors import BeliefkitError, DatabaseBusy, InvalidInput, StorageError, quote_value
from beliefkit.memory.db.pool import compute_max_writers
from beliefkit.memory.db.postgres_purge import DEAD_ROWS_NOTICE, purge_tables
from beliefkit.memory.db.queries import RawRow
from beliefkit.memory.db.tables import VERSION_TABLE

_MIN_COPY_ROWS = 20
"""For fewer rows, the overhead of starting a COPY exceeds its benefit."""
_DRAW_IDS = (
    "SELECT array_agg(nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass))) "
    "FROM generate_series(1, %s::integer)"
)
_PLANNER_SETTINGS = "SET LOCAL jit = off; SET LOCAL enable_seqscan = off"
"""Every query has an index, but during an import stale statistics would select sequential scans."""
_FORCE_SYNCHRONOUS_COMMIT = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)
"""An acknowledged claim must survive a crash, regardless of the server's default."""


def _select_preparing(setting: object) -> Callable[[Any, object], None]:
    """Return the connect hook for the URL's `prepare_threshold`: a count, `none`, or absent for automatic."""
    if setting is None:
        return _disable_preparing_behind_pooler
    if not re.fullmatch(r"(?i)none|[0-9]{1,9}", text := str(setting)):
        raise InvalidInput(
            f"prepare_threshold in the database URL must be a count or none, got {quote_value(text)}."
        )
    threshold = int(text) if text.isdigit() else None
    return lambda connection, _record: setattr(connection, "prepare_threshold", threshold)


def _disable_preparing_behind_pooler(connection: psycopg.Connection[Any], _record: object) -> None:
    """Turn off prepared statements, which belong to a server session, if a pooler shares that session.

    A pooler reports a process id of its own in the handshake, so it differs from the server's.
    """
    server_pid = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0]
    if server_pid != connection.info.backend_pid:
        connection.prepare_threshold = None


class PostgreSQLBackend:
    driver_error: type[Exception] = psycopg.Error

    def __init__(self, location: str, timeout: float, pool_size: int) -> None:
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            # The parser's error message would include the password.
            raise InvalidInput(
                "The database's URL is malformed. Write postgresql://USER@HOST:PORT/NAME."
            ) from None
        self.name = url.difference_update_query(["password", "sslpassword"]).render_as_string(
            hide_password=True
        )
        self._timeout = timeout
        self._writer_semaphore = threading.Semaphore(compute_max_writers(pool_size))
        configure_preparing = _select_preparing(url.query.get("prepare_threshold"))
        build_engine = partial(
            create_engine,
            url.set(drivername="postgresql+psycopg").difference_update_query(["prepare_threshold"]),
            paramstyle="format",
            isolation_level="AUTOCOMMIT",
            pool_use_lifo=True,
            pool_pre_ping=True,
            client_encoding="utf8",
            connect_args={} if "connect_timeout" in url.query else {"connect_timeout": 10},
        )
        self.engine = build_engine(pool_size=pool_size, max_overflow=0, pool_timeout=timeout)
        # Job locks use a separate pool, or jobs that each hold one connection could deadlock on a second.
        self._job_lock_engine = build_engine(pool_size=1, max_overflow=-1)
        for created_engine in (self.engine, self._job_lock_engine):
            event.listen(created_engine, "connect", configure_preparing)

    def has_database(self) -> bool:
        return True

    def close(self) -> None:
        self.engine.dispose()
        self._job_lock_engine.dispose()

    def has_tables(self, cursor: Any) -> bool:
        """Check only for beliefkit's tables, whose name prefix lets them share a database."""
        return cursor.execute("SELECT to_regclass(%s)", [VERSION_TABLE]).fetchone()[0] is not None

    def prepare_database(self, cursor: Any) -> None:
        if (encoding := cursor.execute("SHOW server_encoding").fetchone()[0]) != "UTF8":
            raise InvalidInput(
                f"{self.name} has the encoding {encoding}. Create a database with ENCODING 'UTF8'."
            )

    @contextmanager
    def acquire_slot(self, *, write: bool, timeout: float | None = None) -> Iterator[None]:
        """Limit concurrent writers, which hold a connection while waiting and could exhaust the pool."""
        if write and not self._writer_semaphore.acquire(
            timeout=self._timeout if timeout is None else timeout
        ):
            raise DatabaseBusy.from_timeout(self.name, self._timeout)
        try:
            yield
        finally:
            if write:
                self._writer_semaphore.release()

    @contextmanager
    def open_cursor(self, *, write: bool, timeout: float | None = None) -> Iterator[Any]:
        with self.acquire_slot(write=write, timeout=timeout):
            connection = self.engine.raw_connection()
            try:
                yield connection.cursor()
            finally:
                # Invalidate a closed connection, or the pool would try to reset it and log a traceback.
                if getattr(connection.dbapi_connection, "closed", False):
                    connection.invalidate()
                connection.close()

    def begin(self, cursor: Any, *, write: bool, timeout: float | None = None) -> None:
        # A lock_timeout of 0 disables the timeout.
        milliseconds = max(1, round((self._timeout if timeout is None else timeout) * 1000))
        write_isolation = (
            f"READ COMMITTED; SET LOCAL lock_timeout = {milliseconds}; {_FORCE_SYNCHRONOUS_COMMIT}"
        )
        isolation = write_isolation if write else "REPEATABLE READ READ ONLY"
        cursor.execute(f"BEGIN ISOLATION LEVEL {isolation}; {_PLANNER_SETTINGS}", prepare=False)

    def commit(self, cursor: Any) -> None:
        cursor.execute("COMMIT")

    def use_upgraded_copy(self, cursor: Any, upgrade: Callable[[Path], object]) -> bool:
        return False

    def acquire_lock(self, cursor: Any, names: Sequence[object], *, shared: bool) -> None:
        """Acquire an advisory lock, because the protected object, such as a new fact, may have no row yet."""
        lock_id = int.from_bytes(blake2b(repr(list(names)).encode(), digest_size=8).digest(), signed=True)
        cursor.execute(f"SELECT pg_advisory_xact_lock{'_shared' if shared else ''}(%s::bigint)", [lock_id])

    def insert_many(self, cursor: Any, table: Table, columns: Sequence[str], rows: Sequence[RawRow]) -> None:
        target = f"{table.name} ({', '.join(columns)})"
        if len(rows) < _MIN_COPY_ROWS:
            params = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))
            cursor.execute(f"INSERT INTO {target} VALUES {params}", [cell for row in rows for cell in row])
            return
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def insert_columns(
        self, cursor: Any, table: Table, columns: Mapping[str, list[Any]], constants: Mapping[str, Any]
    ) -> Sequence[int]:
        """Draw the ids from the table's sequence first, because COPY returns none."""
        row_count = len(next(iter(columns.values())))
        ids = sorted(cursor.execute(_DRAW_IDS, [table.name, row_count]).fetchone()[0])
        rows = zip(ids, *columns.values(), *map(repeat, constants.values()), strict=False)
        self.insert_many(cursor, table, ["id", *columns, *constants], list(rows))
        return ids

    def stream_rows(self, cursor: Any, sql: str, values: Sequence[Any]) -> Iterator[RawRow]:
        yield from cursor.stream(sql, values)

    @contextmanager
    def acquire_job_lock(self, namespace: str, timeout: float) -> Iterator[None]:
        """Hold the lock in an idle transaction, which a connection pooler pins to one connection."""
        with self._job_lock_engine.connect() as connection:
            cursor: Any = connection.connection.cursor()
            try:
                self.begin(cursor, write=True, timeout=timeout)
                self.acquire_lock(cursor, ["job", namespace], shared=False)
                # This statement must be last. The lock query retains its snapshot until the next statement,
                # and an old snapshot prevents the server from vacuuming dead rows.
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0", prepare=False)
                yield
            finally:
                try:
                    cursor.execute("ROLLBACK")
                except psycopg.Error:
                    connection.invalidate()

    def yield_lock(self, cursor: Any, max_seconds: float) -> None:
        """Do nothing: the server grants locks to waiters in order."""

    def purge_deleted_data(self, cursor: Any, *, is_requested: bool) -> list[str]:
        return [*([] if is_requested else [DEAD_ROWS_NOTICE]), *purge_tables(cursor, self._timeout)]

    def translate_error(self, error: Exception) -> BeliefkitError:
        detail = " ".join(str(error).split()).rstrip(".")
        match error:
            case errors.LockNotAvailable() | errors.DeadlockDetected():
                return DatabaseBusy.from_timeout(self.name, self._timeout)
            case errors.QueryCanceled():
                problem = f"canceled the work ({detail}). Raise the server's statement_timeout, or try again"
            case errors.DiskFull():
                problem = "cannot grow, because its disk is full. Free some space and try again"
            case errors.ReadOnlySqlTransaction() | errors.InsufficientPrivilege():
                problem = f"is read-only here ({detail}). Connect to the primary, as a role that may write"
            case psycopg.OperationalError() if error.pgconn or isinstance(error, errors.ConnectionTimeout):
                problem = f"could not be reached ({detail}). Check the URL, and that the server is running"
            case psycopg.OperationalError() | psycopg.InterfaceError():
                return StorageError(
                    f"The connection to {self.name} was lost ({detail}). The work was applied whole or not "
                    "at all: try again, with the same request_id or observed_at if it was a write."
                )
            case _:
                problem = f"refused the work: {detail}"
        return StorageError(f"The database {self.name} {problem}.").set_outcome("Nothing was changed.")
