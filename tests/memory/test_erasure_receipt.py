"""A receipt names every location that still has the erased text, and the bytes that are not yet removed."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from beliefkit import Store
from beliefkit.memory.db import sqlite_purge


def read_database_files(path):
    return b"".join(file.read_bytes() for file in Path(path).parent.glob(f"{Path(path).name}*"))


def test_remains_names_superseded_values_and_metadata(store):
    store.write("Sam", "city", "Porto", "crm")
    store.write("acme", "owner", "Sam", "crm")
    store.write("acme", "owner", "Lee", "crm")
    store.write("acme", "staff", 4, "crm", metadata={"by": "line\nSam"})
    (remainder,) = store.forget("Sam").remains
    assert "'owner' of 'acme', 'staff' of 'acme'." in remainder
    assert store.forget("Sam", mentions=True).remains == []


def test_remains_names_value_in_sibling_metadata(store):
    store.write("sam", "pin", "48213", "app")
    store.write("sam", "card", "visa", "app", metadata={"pin": "48213"})
    assert "'card' of 'sam'" in store.forget("sam", "pin").remains[0]


def test_remains_names_imports_and_tokens(store, write_table):
    store.import_claims(
        write_table("entity,key,value,source\nSam,city,Porto,a\nLee,city,Oslo,a\n", "Sam_1.csv")
    )
    store.tokens.create("sam-phone", any_source=True)
    assert "import 1, an access token." in store.forget("Sam").remains[0]
    preview = store.forget("Sam", mentions=True, dry_run=True)
    (remainder,) = store.forget("Sam", mentions=True).remains
    assert preview.remains == [remainder]
    assert "in: an access token." in remainder
    assert [record.name for record in store.imports()] == ["(erased)"]


def test_remains_reports_value_too_long_to_search(store):
    store.write("sam", "biography", "word " * 300, "app")
    assert "too long" in store.forget("sam", "biography").remains[0]


def test_dry_run_lists_facts(store):
    store.write("Sam", "city", "Porto", "crm")
    store.write("acme", "owner", "Sam", "crm")
    store.write("acme", "owner", "Lee", "web")
    store.write("acme", "staff", 4, "crm", summary="Sam counted them")
    targets = store.forget("Sam", mentions=True, dry_run=True).targets
    assert [(target.entity, target.key, target.action) for target in targets] == [
        ("Sam", "city", "erase fact"),
        ("acme", "owner", "erase claims"),
        ("acme", "staff", "clear annotations"),
    ]
    assert store.forget("Sam", mentions=True).targets == []


def test_write_after_reader_ends_removes_pending_bytes(tmp_path):
    path = tmp_path / "memory.db"
    with (
        Store(path, timeout=0.1) as store,
        Store(path) as other_store,
        closing(sqlite3.connect(path)) as reader,
    ):
        store.write("sam", "pin", "zyg4471", "app")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM bk_claims").fetchall()
        (notice,) = store.forget("sam").pending
        assert "another connection is reading" in notice
        other_store.write("lee", "city", "Oslo", "app")
        reader.rollback()
        other_store.write("lee", "city", "Rome", "app")
        assert reader.execute("PRAGMA user_version").fetchall() == [(0,)]
        assert b"zyg" not in read_database_files(path)


@pytest.mark.parametrize("is_large", [False, True])
def test_stale_copy_in_unused_page_space_is_removed(tmp_path, monkeypatch, is_large):
    path = tmp_path / "memory.db"
    with Store(path) as store:
        store.write("sam", "pin", "zyg4471", "app")
        store.write("lee", "city", "Oslo", "app")
    # A page split leaves a copy of a row between a page's cell pointers and its cells.
    with closing(sqlite3.connect(path)) as connection:
        ((page_size,),) = connection.execute("PRAGMA page_size")
        ((page_number,),) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'bk_facts'")
    with path.open("r+b") as file:
        file.seek((page_number - 1) * page_size + page_size // 2)
        file.write(b"zyg4471")
    if is_large:
        monkeypatch.setattr(sqlite_purge, "MAX_AUTOMATIC_VACUUM_BYTES", 0)
    with Store(path) as store:
        assert len(store.forget("sam").pending) == is_large
        if is_large:
            assert store.check(rebuild=True).ok
        assert b"zyg" not in read_database_files(path)


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
@pytest.mark.parametrize("scope", [{"source": "zygweb"}, {"all": True}])
def test_forget_removes_text_from_planner_statistics(store, db, scope):
    store.write("acme", "city", "Oslo", "crm")
    for index in range(4):
        store.write(f"zygmunt{index}", "pin", "zyg4471", "zygweb")
    count_matches = "SELECT count(*) FROM pg_stats WHERE pg_stats::text LIKE '%zyg%'"
    with psycopg.connect(db, autocommit=True) as connection:
        connection.execute("ANALYZE")
        assert connection.execute(count_matches).fetchone()[0] > 5
        (notice,) = store.forget(**scope).pending
        assert "VACUUM FULL" in notice
        assert connection.execute(count_matches).fetchone()[0] == 0
    store.write("acme", "city", "Rome", "crm")
    assert store.search("Rome")
