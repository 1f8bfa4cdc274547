"""Remove erased text from PostgreSQL's planner statistics, and release its dead rows for reuse."""

from typing import Any

from psycopg import errors, sql

from beliefkit.memory.db.tables import metadata
from beliefkit.memory.db.term_index import TERM_TABLE

_TABLE_NAMES = sorted([*metadata.tables, TERM_TABLE.name])
_TABLE_LIST = sql.SQL(", ").join(map(sql.Identifier, _TABLE_NAMES))
_EXCLUSIVE_LOCK_MILLISECONDS = 200
"""Readers queue behind a request for an exclusive lock, so its timeout is short."""
_SELECT_IS_OWNER = (
    "SELECT bool_and(pg_has_role(relowner, 'USAGE')) FROM pg_class WHERE oid = ANY(%s::text[]::regclass[])"
)
_SELECT_ANALYZED_COLUMNS = (
    "SELECT relname, attname, collname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
    "JOIN pg_collation ON pg_collation.oid = attcollation "
    "WHERE pg_class.oid = ANY(%s::text[]::regclass[]) AND reltuples = 0 AND atttypid = 'text'::regtype "
    "AND EXISTS (SELECT FROM pg_stats WHERE schemaname::text = (SELECT nspname::text FROM pg_namespace "
    "WHERE oid = relnamespace) AND tablename = relname AND pg_stats.attname = pg_attribute.attname)"
)
DEAD_ROWS_NOTICE = (
    "The erased bytes can stay in PostgreSQL's files until their space is reused, and in its write-ahead "
    "log. To rewrite the files now, run VACUUM FULL, which locks the tables."
)
_STATISTICS_NOTICE = (
    "Erased text may still be readable in pg_stats, because the tables were locked or belong to another "
    "role. Run forget again as their owner."
)


def purge_tables(cursor: Any, timeout: float) -> list[str]:
    """Vacuum the tables and replace their statistics. Return a description of what is pending."""
    if not cursor.execute(_SELECT_IS_OWNER, [_TABLE_NAMES]).fetchone()[0]:
        return [_STATISTICS_NOTICE]
    cursor.execute(sql.SQL("VACUUM (SKIP_LOCKED, TRUNCATE false) {}").format(_TABLE_LIST), prepare=False)
    is_complete = _run_with_timeout(cursor, sql.SQL("ANALYZE {}").format(_TABLE_LIST), round(timeout * 1000))
    # ANALYZE keeps the statistics of an empty table. Declaring a column's type again deletes them.
    for table, *column_and_collation in cursor.execute(_SELECT_ANALYZED_COLUMNS, [_TABLE_NAMES]).fetchall():
        statement = sql.SQL("ALTER TABLE {} ALTER COLUMN {} TYPE text COLLATE {}").format(
            *map(sql.Identifier, (table, *column_and_collation))
        )
        is_complete = is_complete and _run_with_timeout(cursor, statement, _EXCLUSIVE_LOCK_MILLISECONDS)
    return [] if is_complete else [_STATISTICS_NOTICE]


def _run_with_timeout(cursor: Any, statement: sql.Composed, lock_milliseconds: int) -> bool:
    """Run `statement` in a transaction of its own. Return False if it could not acquire a lock."""
    try:
        with cursor.connection.transaction():
            cursor.execute(f"SET LOCAL lock_timeout = {max(1, lock_milliseconds)}", prepare=False)
            cursor.execute(statement, prepare=False)
    except (errors.LockNotAvailable, errors.DeadlockDetected):
        return False
    return True
