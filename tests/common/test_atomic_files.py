import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from beliefkit.common.atomic_files import check_output_directory, open_atomic_file
from beliefkit.common.errors import InvalidInput


def write_atomically(path, text="new"):
    with open_atomic_file(Path(path)) as file:
        file.write(text)


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("my #1?.csv", isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode=wal; CREATE TABLE t (x); INSERT INTO t VALUES (7)")
        yield connection


@pytest.mark.parametrize("suffix", ["", "-wal", "-shm", "-journal"])
@pytest.mark.parametrize("path_style", ["relative", "absolute", "roundabout", "link", "linked folder"])
def test_database_and_sidecar_files_are_not_replaced(database, tmp_path, suffix, path_style):
    name = f"my #1?.csv{suffix}"
    Path("sub").mkdir()
    Path("link").symlink_to(name)
    Path("here").symlink_to(tmp_path)
    before = sorted(tmp_path.iterdir())
    paths = {"absolute": tmp_path / name, "roundabout": f"sub/../{name}", "linked folder": f"here/{name}"}
    with pytest.raises(InvalidInput, match=r"database.*Specify another file"):
        write_atomically({"relative": name, "link": "link", **paths}[path_style])
    assert sorted(tmp_path.iterdir()) == before
    assert database.execute("SELECT x FROM t").fetchall() == [(7,)]


def test_hard_linked_or_corrupt_database_is_not_replaced(database):
    os.link("my #1?.csv", "twin")
    database.close()
    Path("damaged").write_bytes(Path("twin").read_bytes()[:3000])
    for name in ("twin", "damaged"):
        with pytest.raises(InvalidInput, match="is a database"):
            write_atomically(name)


def test_rejected_write_preserves_database_locks(database):
    for name in ("my #1?.csv", "my #1?.csv-shm"):
        with pytest.raises(InvalidInput):
            write_atomically(name)
    # On exit, a process deletes the write-ahead log unless another process holds a lock on the database.
    script = "import sqlite3; c = sqlite3.connect('my #1?.csv'); c.execute('SELECT * FROM t'); c.close()"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("my #1?.csv-wal").exists()


def test_database_created_during_write_is_not_replaced(tmp_path):
    with pytest.raises(InvalidInput, match="is a database"), open_atomic_file(tmp_path / "out"):
        sqlite3.connect(tmp_path / "out").executescript("CREATE TABLE t (x)").connection.close()
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


@pytest.mark.parametrize("old_content", ["", "x", "a,b\n1,2\n", "SQLite format 3 is a format\n" * 500])
@pytest.mark.parametrize("name", ["notes", "notes-journal"])
def test_non_database_file_is_replaced(tmp_path, name, old_content):
    for file_name in ("notes", name):
        (tmp_path / file_name).write_text(old_content)
    write_atomically(tmp_path / name)
    assert (tmp_path / name).read_text() == "new"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_file_mode_is_preserved_and_temporary_file_is_private(tmp_path, mode):
    path = tmp_path / "out"
    path.touch()
    path.chmod(mode)
    with open_atomic_file(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
    assert path.stat().st_mode & 0o777 == mode


def test_new_file_gets_default_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_atomically(tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_write_follows_symlink(tmp_path):
    (tmp_path / "link").symlink_to("real")
    for text in ("first", "second"):
        write_atomically(tmp_path / "link", text)
        assert (tmp_path / "link").is_symlink()
        assert (tmp_path / "real").read_text() == text


@pytest.mark.parametrize("name", ["folder", "pipe", "loop", "missing/out"])
def test_non_regular_file_is_rejected(tmp_path, name):
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InvalidInput, match="No file can be saved"):
        write_atomically(tmp_path / name)


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path):
    write_atomically(tmp_path / "out", "earlier")
    with pytest.raises(UnicodeError):
        write_atomically(tmp_path / "out", "\ud800")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "earlier")]


def test_unrecognized_file_in_output_directory_is_rejected(tmp_path):
    prefixes = {"a": "ours", "b": "ours"}
    check_output_directory(tmp_path / "not" / "yet", prefixes, "us")
    (tmp_path / "a").write_text("ours, from before")
    check_output_directory(tmp_path, prefixes, "us")
    (tmp_path / "b").write_bytes(b"\xff theirs")
    with pytest.raises(InvalidInput, match="b is not from us"):
        check_output_directory(tmp_path, prefixes, "us")
    with pytest.raises(InvalidInput, match="a is a file"):
        check_output_directory(tmp_path / "a" / "below", prefixes, "us")
