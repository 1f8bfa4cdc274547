"""A backup restores whatever database revision it was made at."""

import json
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from beliefkit import InvalidInput, Store
from tests.compatibility.freeze import STORED, open_store


def write_backup(path, revision, documents):
    header = {"beliefkit_backup": 1, "database": revision}
    body = "".join(json.dumps(document) + "\n" for document in (header, *documents)).encode()
    path.write_bytes(body + json.dumps({"sha256": sha256(body).hexdigest()}).encode() + b"\n")
    return path


def iter_table_documents(database_path):
    """Yield the backup lines of a SQLite file's tables, without migrating it."""
    with closing(sqlite3.connect(database_path)) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if name.startswith("bk_") and not name.startswith(("bk_words", "bk_version")):
                cursor = connection.execute(f"SELECT * FROM {name}")
                yield {"table": name, "columns": [column[0] for column in cursor.description]}
                for row in cursor:
                    yield [cell.hex() if isinstance(cell, bytes) else cell for cell in row]


def test_backup_of_first_revision_equals_migrated_database(db, tmp_path):
    original_path = shutil.copy(STORED / "0.1.0" / "memory.db", tmp_path / "original.db")
    backup_path = write_backup(tmp_path / "old.backup", "0001", iter_table_documents(original_path))
    with open_store(original_path) as migrated, open_store(db) as restored:
        assert restored.restore(backup_path).claims > 0
        assert restored.export(claims=True) == migrated.export(claims=True)
        assert restored.beliefs() == migrated.beliefs()
        assert restored.search("Acme") == migrated.search("Acme") != []
        assert restored.write("Acme", "motto", "Onward", "web").action == "created"
        assert restored.check().ok


def test_backup_restores_at_first_revision_that_has_its_columns(db, tmp_path):
    documents = list(map(json.loads, (STORED / "0.2.0" / "all.backup").read_text().splitlines()[1:-1]))
    with Store(db) as store:
        store.restore(write_backup(tmp_path / "old.backup", "0001", documents))
        assert len(store.namespace("left").beliefs()) == 6


@pytest.mark.parametrize(
    ("revision", "table", "error"),
    [
        ("9999", "bk_facts", "newer version"),
        ("0001", "bk_facts; --", "altered"),
        ("0002", "other", "altered"),
    ],
)
def test_rejected_backup_leaves_usable_empty_database(db, tmp_path, revision, table, error):
    backup_path = write_backup(tmp_path / "bad.backup", revision, [{"table": table, "columns": ["id"]}, [1]])
    with Store(db) as store:
        with pytest.raises(InvalidInput, match=error):
            store.restore(backup_path)
        assert store.namespaces() == []
        assert store.write("ada", "city", "Oslo", "hr").action == "created"
