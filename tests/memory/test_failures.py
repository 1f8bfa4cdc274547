"""Storage failures raise clear errors and leave the database unchanged."""

import multiprocessing
import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from beliefkit import BeliefkitError, DatabaseBusy, InvalidInput, StorageError, Store
from beliefkit.memory.policies.pipeline import EvidencePolicy
from beliefkit.memory.store import get_session_factory
from tests.conftest import ROOT


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def test_killed_processes_lose_no_data():
    process = subprocess.run(
        [sys.executable, "-m", "benchmarks.kill_test", "9"], capture_output=True, text=True, cwd=ROOT
    )
    assert process.stdout.endswith("and check passed after each.\n"), process.stderr


def write_to_full_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
    with Store(path) as store, pytest.raises(StorageError) as error_info:
        store.write("e", "k", "x" * 900_000, source="a")
    return str(error_info.value)


def test_write_to_full_disk_fails_without_data_loss(tmp_path):
    with Store(tmp_path / "memory.db") as store:
        store.write("e", "k", "kept", source="a")
        before = store.export(claims=True)
    assert "full" in run_in_subprocess(write_to_full_disk, tmp_path / "memory.db")
    with Store(tmp_path / "memory.db") as store:
        assert store.export(claims=True) == before
        assert store.write("e", "k", "next", source="a").action == "updated"


def export_from_full_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    with Store(path) as store:
        with pytest.raises(StorageError, match="full"):
            store.write("e", "k", "new", source="a")
        with pytest.raises(StorageError, match="could not be saved") as error_info:
            store.export(path.with_name("out.jsonl"))
        return isinstance(error_info.value, OSError), store.export(claims=True)


def test_new_process_can_read_from_full_disk(tmp_path):
    with Store(tmp_path / "memory.db") as store:
        store.write("e", "k", "kept", source="a")
        before = store.export(claims=True)
    assert run_in_subprocess(export_from_full_disk, tmp_path / "memory.db") == (True, before)


def read_without_write_permission(directory):
    path, old_database = Path(directory, "memory.db"), Path(directory, "released.db")
    # Import all modules before dropping privileges, because that user may be unable to read Python's files.
    with Store(shutil.copy(old_database, path)) as warmup_store:
        warmup_store.write("e", "k", "kept", source="a")
        expected = warmup_store.export(claims=True)
    if os.geteuid() == 0:
        for owned_path in (directory, path, old_database):
            os.chown(owned_path, 65534, -1)
        os.setuid(65534)
    for read_only_path, mode in ((path, 0o444), (Path(directory), 0o555)):
        with Store(path) as store:
            read_only_path.chmod(mode)
            with pytest.raises(StorageError, match="read-only"):
                store.write("e", "k", "new", source="a")
            assert store.export(claims=True) == expected
            assert sorted(Path(directory).iterdir()) == [path, old_database]
            if read_only_path != path:
                with Store(old_database) as old_store:
                    assert len(old_store.beliefs()) == len(store.beliefs()) - 1
            read_only_path.chmod(0o755)
            store.write("e", "k", mode, source="a")
            expected = store.export(claims=True)


def test_read_only_file_or_directory_is_readable_and_unchanged():
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(ROOT / "tests/compatibility/stored/0.1.0/memory.db", Path(directory, "released.db"))
        run_in_subprocess(read_without_write_permission, directory)


def test_read_without_wal_fails_if_file_changes(tmp_path, monkeypatch):
    with Store(path := tmp_path / "memory.db") as store:
        store.write("e", "k", "v", source="a")
    monkeypatch.setattr("beliefkit.memory.db.sqlite_storage.is_writable", lambda _: False)
    with (
        Store(path) as store,
        pytest.raises(StorageError, match="changed while"),
        get_session_factory(store)("read"),
    ):
        os.utime(path, (0, 0))


@pytest.mark.parametrize("command", [["read", "e", "k"], ["write", "e", "k", "v", "--source", "a"]])
def test_non_beliefkit_file_is_not_modified(cli, command):
    Path("notes.txt").write_text("entity,key,value\n" * 50)
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for path in before:
        result = cli(*command, "--db", path)
        assert (result.code, "not a beliefkit database" in result.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("location", "message"),
    [
        (".", "is a directory"),
        ("absent/memory.db", "does not exist"),
        ("mysql://x/y", "postgresql://"),
        (" ", "blank"),
        ("~nobody-here/x.db", "does not exist"),
    ],
)
def test_invalid_database_location_is_rejected(cli, location, message):
    result = cli("write", "e", "k", "v", "--source", "a", "--db", location)
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize(
    "get_truncated_size", [lambda size: size // 2, lambda size: size - 1000, lambda size: size - 4096]
)
def test_truncated_database_is_reported_as_damaged(cli, get_truncated_size):
    cli("write", "e", "k", "v", "--source", "a")
    content = Path("beliefkit.db").read_bytes()
    Path("beliefkit.db").write_bytes(content[: get_truncated_size(len(content))])
    result = cli("read", "e", "k")
    assert (result.code, "damaged" in result.err) == (1, True)


def test_empty_file_is_new_database_unless_wal_exists(tmp_path, caplog):
    (path := tmp_path / "memory.db").touch()
    with Store(path) as store:
        store.write("e", "k", "v", source="a")
        wal_path = Path(shutil.copy(f"{path}-wal", tmp_path / "cut.db-wal"))
    assert "is treated as a new database" in caplog.text
    (tmp_path / "cut.db").touch()
    with Store(tmp_path / "cut.db") as store, pytest.raises(StorageError, match="damaged"):
        store.read("e", "k")
    assert wal_path.stat().st_size


def test_database_from_newer_version_is_rejected(db):
    with Store(db) as store:
        store.write("e", "k", "v", source="a")
        with store._context.database._backend.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE bk_version SET version_num = '9999'")
    with Store(db) as store:
        for operation in (lambda: store.read("e", "k"), lambda: store.write("e", "k", "w", source="a")):
            with pytest.raises(InvalidInput, match=r"newer version.*Upgrade beliefkit"):
                operation()


def test_namespace_lock_times_out_writers_but_not_readers(store, db):
    store.write("e", "k", "v", source="a")
    with Store(db, timeout=0.1) as other, get_session_factory(store)("namespace"):
        assert other.read("e", "k").value == "v"
        with pytest.raises(DatabaseBusy, match="long job"):
            other.write("e", "k", "w", source="a")
    assert store.read("e", "k").value == "v"


def test_dropped_connection_raises_and_rolls_back(postgres, caplog):
    url = postgres.create_database()

    def kill_connections():
        query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
        postgres.execute(query, url.rpartition("/")[2])

    class DisconnectingPolicy:
        def decide(self, evidence):
            kill_connections()
            return EvidencePolicy().decide(evidence)

    with Store(url) as store, Store(url, policy=DisconnectingPolicy()) as failing_store:
        store.write("e", "k", "kept", source="a")
        with pytest.raises(StorageError, match=r"connection.*was lost.*try again"):
            failing_store.write("e", "k", "lost", source="a")
        assert store.read("e", "k").value == failing_store.read("e", "k").value == "kept"
        assert "lost" not in store.export(claims=True)
    assert not any(record.exc_info for record in caplog.records)


def test_connection_errors_do_not_expose_password(postgres):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    for url, message in (
        (f"postgresql://me:hunter2@127.0.0.1:{port}/x", "could not be reached"),
        (f"postgresql://test@127.0.0.1:{postgres.port}/absent?password=hunter2", "does not exist"),
        ("postgresql://me:hunter2@127.0.0.1:port/x", "malformed"),
    ):
        with pytest.raises(BeliefkitError, match=message) as error_info, Store(url) as store:
            store.read("e", "k")
        assert "hunter2" not in str(error_info.value)
        assert "was lost" not in str(error_info.value)
