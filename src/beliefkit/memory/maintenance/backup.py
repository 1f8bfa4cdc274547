"""Back up and restore all tables as JSON Lines that both SQLite and PostgreSQL can load.

The first line identifies the format. Each table has one line with its columns, then one array per row. The
last line holds the SHA-256 of all preceding lines, so that a truncated or altered file is rejected.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any, BinaryIO, TextIO

from pydantic_core import from_json
from sqlalchemy import Connection, LargeBinary, Table, text

from beliefkit.api.results import Backup
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db import migrate, tables
from beliefkit.memory.db.database import Database
from beliefkit.memory.db.queries import RawRow, Transaction
from beliefkit.memory.db.term_index import TERM_TABLE
from beliefkit.memory.repository.feed import discard_feeds

FORMAT_VERSION = 1
_TABLES = {table.name: table for table in (*tables.metadata.sorted_tables, TERM_TABLE)}
_SELECT_ROWS = {name: table.select() for name, table in _TABLES.items()}
_SELECT_ANY_NAMESPACE = tables.namespaces.select().limit(1)
_BATCH_BYTES = 8_000_000
_MAX_LINE_BYTES = 1_000_000_000
_CORRUPT_MESSAGE = "The backup is cut short or was altered, so nothing was restored. Use another copy."


def write_backup(tx: Transaction, file: TextIO) -> Backup:
    """Write a backup of the snapshot that `tx` sees. Other writers are not blocked."""
    digest, counts = sha256(), Counter[str]()

    def write_line(document: object) -> None:
        line = encode_json(document) + "\n"
        digest.update(line.encode())
        file.write(line)

    write_line({"beliefkit_backup": FORMAT_VERSION, "database": tables.REVISIONS[-1]})
    for name, table in _TABLES.items():
        write_line({"table": name, "columns": table.c.keys()})
        binary_indexes = _find_binary_indexes(table, table.c.keys())
        for row in tx.stream_rows(_SELECT_ROWS[name]):
            write_line(
                [cell.hex() if cell and index in binary_indexes else cell for index, cell in enumerate(row)]
                if binary_indexes
                else row
            )
            counts[name] += 1
    write_line({"sha256": digest.hexdigest()})
    return _summarize_counts(counts)


def restore_backup(database: Database, file: BinaryIO) -> Backup:
    """Restore `file` into the empty `database` in one transaction.

    The rows of an earlier format go into that format's tables, which are then migrated.
    """
    start = file.tell()
    revision, backup_columns = _verify_backup(file)
    file.seek(start)
    database.create_tables()
    with database.open_schema_transaction() as (connection, tx):
        tx.lock_table(tables.namespaces)
        if tx.fetch_first(_SELECT_ANY_NAMESPACE):
            raise InvalidInput(
                Message(
                    f"The database {database.name} is not empty, and a restore replaces nothing. "
                    "Name a new one with ",
                    Parameter("db"),
                    ".",
                )
            )
        target_tables = _prepare_tables(connection, revision, backup_columns)
        counts = Counter[str]()
        for table, columns, rows in _read_batches(file, target_tables):
            tx.insert_many(table, columns, rows)
            counts[table.name] += len(rows)
        if tx.dialect == "postgresql":
            for name in counts:
                if "id" in target_tables[name].c:
                    tx.fetch_scalar(
                        text(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}")
                    )
        migrate.upgrade_database(connection)
        # A reader may hold a cursor from after the backup, which the restored feed would assign again.
        discard_feeds(tx)
    return _summarize_counts(counts)


def _prepare_tables(
    connection: Connection, revision: str, backup_columns: Mapping[str, list[str]]
) -> Mapping[str, Table]:
    """Put the empty database in the first format from `revision` on that has all of `backup_columns`.

    The backup's table and column names go into SQL statements, so only names of that format are accepted.
    """
    for candidate in tables.REVISIONS[tables.REVISIONS.index(revision) :]:
        target_tables = _TABLES
        if revision != tables.REVISIONS[-1]:
            migrate.recreate_tables(connection, candidate)
            target_tables = migrate.reflect_tables(connection)
        if all(
            name in target_tables and set(columns) <= set(target_tables[name].c.keys())
            for name, columns in backup_columns.items()
        ):
            return target_tables
    raise InvalidInput(_CORRUPT_MESSAGE)


def _verify_backup(file: BinaryIO) -> tuple[str, dict[str, list[str]]]:
    """Check the header and checksum. Return the revision and each table's columns."""
    last_line = file.readline(200)
    header = _parse_line(last_line)
    if not isinstance(header, dict) or "beliefkit_backup" not in header:
        raise InvalidInput("This file is not from beliefkit backup. To load an export, use import.")
    if header["beliefkit_backup"] != FORMAT_VERSION or header.get("database") not in tables.REVISIONS:
        raise InvalidInput("This backup was made by a newer version of beliefkit. Upgrade beliefkit.")
    digest, backup_columns = sha256(), dict[str, list[str]]()
    while line := file.readline(_MAX_LINE_BYTES):
        digest.update(last_line)
        last_line = line
        if (
            not line.startswith(b"[")
            and isinstance(section := _parse_line(line), dict)
            and "table" in section
        ):
            backup_columns.setdefault(str(section["table"]), []).extend(map(str, section.get("columns", ())))
    if _parse_line(last_line) != {"sha256": digest.hexdigest()}:
        raise InvalidInput(_CORRUPT_MESSAGE)
    return header["database"], backup_columns


def _read_batches(
    lines: Iterable[bytes], target_tables: Mapping[str, Table]
) -> Iterator[tuple[Table, list[str], list[RawRow]]]:
    table, columns, binary_indexes = TERM_TABLE, list[str](), set[int]()
    rows: list[RawRow] = []
    batch_bytes = 0
    for line in lines:
        document = _parse_line(line)
        if rows and (batch_bytes > _BATCH_BYTES or isinstance(document, dict)):
            yield table, columns, rows
            rows, batch_bytes = [], 0
        if isinstance(document, list) and len(document) == len(columns):
            rows.append(
                tuple(
                    bytes.fromhex(cell) if cell and index in binary_indexes else cell
                    for index, cell in enumerate(document)
                )
            )
            batch_bytes += len(line)
        elif not isinstance(document, dict):
            raise InvalidInput(_CORRUPT_MESSAGE)
        elif "table" in document:
            table, columns = target_tables[document["table"]], document["columns"]
            binary_indexes = _find_binary_indexes(table, columns)


def _parse_line(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:
        return None


def _find_binary_indexes(table: Table, columns: Iterable[str]) -> set[int]:
    return {index for index, name in enumerate(columns) if isinstance(table.c[name].type, LargeBinary)}


def _summarize_counts(counts: Counter[str]) -> Backup:
    return Backup(**{name: counts[f"bk_{name}"] for name in Backup.model_fields})
