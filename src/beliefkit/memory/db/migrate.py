"""Bringing a database up to today's format."""

import sqlite3
import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, MetaData, Table

# Alembic keeps the running migration in module globals.
_ALEMBIC = threading.Lock()
_TABLE_PREFIX = "bk_"
_CASCADE = {"postgresql": " CASCADE"}
_EMPTY_SQLITE: list[str] = []
"""What the migrations made of this process's first new database. It is far quicker to run again."""


def upgrade(connection: Connection) -> None:
    """Run the missing migrations inside the caller's transaction."""
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection) or driver.execute("SELECT 1 FROM sqlite_master").fetchall():
        _run_migrations(connection)
    elif _EMPTY_SQLITE:
        for statement in _EMPTY_SQLITE:
            driver.execute(statement)
    else:
        _run_migrations(connection)
        _begin, *statements, _commit = driver.iterdump()
        _EMPTY_SQLITE[:] = statements


def recreate_tables(connection: Connection, revision: str) -> None:
    """Drop beliefkit's tables, and create those of `revision`, inside the caller's transaction."""
    for name in reflect_tables(connection):
        # Dropping a virtual table also drops its shadow tables.
        connection.exec_driver_sql(
            f'DROP TABLE IF EXISTS "{name}"{_CASCADE.get(connection.dialect.name, "")}'
        )
    _run_migrations(connection, revision)


def reflect_tables(connection: Connection) -> dict[str, Table]:
    """Return beliefkit's tables as the database has them now, by name."""
    reflected = MetaData()
    reflected.reflect(connection, only=lambda name, _: name.startswith(_TABLE_PREFIX))
    return dict(reflected.tables)


def _run_migrations(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, revision)
