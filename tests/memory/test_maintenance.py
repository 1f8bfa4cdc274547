"""Database maintenance: `backup`, `restore`, `check` and `stats`."""

import sqlite3
import stat
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.common.unicode import normalize_unicode


class LengthEmbedder:
    def embed(self, texts):
        return [[len(text), 1] for text in texts]


def fill_store(store):
    for name in ("default", "zoë"):
        namespace_store = store.namespace(name)
        for source, value in zip("abc", ("MIT", "MIT", "Yale\n\t\\"), strict=True):
            namespace_store.write("ada", "employer", value, source=source, summary="She said so.")
        namespace_store.write("ADA", "pet", "cat " * 50, source="a", valid_until="2999")
        namespace_store.merge("ada", "ADA")
        namespace_store.note("Ada cycles.", source="b")
        namespace_store.trust("c", 0.3)
        assert namespace_store.search("mit")
    return store.namespace("zoë").tokens.create("bot", sources=["a"])


def capture_namespace_state(store):
    namespace_stores = map(store.namespace, store.namespaces())
    return [
        (target.export(claims=True), target.trust(), target.search("ada"), target.tokens.list())
        for target in namespace_stores
    ]


def test_backup_round_trips_between_databases(db, tmp_path):
    locations = (tmp_path / "first.db", db, tmp_path / "last.db")
    first, middle, last = (Store(location, embedder=LengthEmbedder()) for location in locations)
    with first, middle, last:
        secret = fill_store(first)
        for old, new in ((first, middle), (middle, last)):
            backup_summary = old.backup(tmp_path / "backup")
            assert new.restore(tmp_path / "backup") == backup_summary
            assert capture_namespace_state(new) == capture_namespace_state(first)
            assert new.stats() == first.stats()
            assert new.tokens.check(secret).namespace == "zoë"
        assert (backup_summary.namespaces, backup_summary.claims, backup_summary.tokens) == (2, 10, 1)
        assert middle.namespace("new").write("bo", "k", 1, source="d").action == "created"
        assert middle.check().problems == []
        with pytest.raises(InvalidInput, match="not empty"):
            middle.restore(tmp_path / "backup")
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("first.db", "backup")} == {0o600}


@pytest.fixture
def populated_store(tmp_path):
    with Store(tmp_path / "filled.db") as store:
        fill_store(store)
        yield store


def test_truncated_or_modified_backup_is_rejected(populated_store, tmp_path):
    path = tmp_path / "backup"
    populated_store.backup(path)
    content = path.read_bytes()
    lines = content.splitlines(keepends=True)
    for corrupt_content in (
        content[:-9],
        b"".join(lines[:-1]),
        content.replace(b"MIT", b"MIS", 1),
        content * 2,
        b"",
        b"[1]\n",
    ):
        path.write_bytes(corrupt_content)
        with Store(":memory:") as empty_store:
            with pytest.raises(InvalidInput, match=r"cut short or was altered|not from beliefkit backup"):
                empty_store.restore(path)
            assert empty_store.namespaces() == []


@pytest.mark.parametrize(
    ("corrupting_sql", "problem"),
    [
        ("DELETE FROM bk_beliefs", "not that of the last verdict"),
        ("UPDATE bk_beliefs SET document = 'x'", "not that of the last verdict"),
        ("DELETE FROM bk_words", "search index"),
        ("DELETE FROM bk_names", "list of names"),
        ("UPDATE bk_claims SET role = 1", "wrong claims stand"),
        ("UPDATE bk_sources SET checked = checked + 1", "not the sum"),
    ],
)
def test_check_detects_corruption_and_rebuilds(populated_store, corrupting_sql, problem):
    before = populated_store.export(), populated_store.trust(), populated_store.search("mit")
    with closing(sqlite3.connect(populated_store.location)) as connection, connection:
        connection.execute(corrupting_sql)
    report = populated_store.check()
    assert not report.ok
    assert any(problem in message for message in report.problems)
    assert populated_store.check(rebuild=True).ok
    assert (
        populated_store.check().problems,
        populated_store.export(),
        populated_store.trust(),
        populated_store.search("mit"),
    ) == ([], *before)


def test_maintenance_commands(cli, populated_store):
    db = ("--db", populated_store.location)
    assert cli("backup", "b", *db).out == "Saved 2 namespaces, 6 facts, 10 claims, 1 token.\n"
    assert cli("restore", "b", "--json").json["claims"] == 10
    assert cli("check").out == "The database is sound.\n"
    assert cli("stats", "--json").json["largest"][0]["key"] in ("employer", "pet")
    assert "employer" in cli("stats").out
    assert cli("backup", populated_store.location, *db).code == 2
    path = Path("beliefkit.db")
    path.write_bytes(path.read_bytes()[:-1000])
    assert cli("check").code == 1


def test_combining_mark_runs_are_bounded_before_sorting():
    for marks in ("\u0301" * 500 + "\u0323" * 500, "\u0f73" * 1000, "\uff9e\u0301" * 500):
        runs = "".join(
            "m" if unicodedata.combining(character) else " "
            for character in normalize_unicode("NFKD", f"a{marks}")
        )
        assert max(map(len, runs.split())) <= 60
    assert normalize_unicode("NFC", "Zoe\u0308 " * 100) == "Zoë " * 100
