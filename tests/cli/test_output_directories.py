"""A command overwrites only its own earlier output, or a file that the user named explicitly."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.compatibility.freeze import STORED

SOBA_RUN_COMMAND = ("soba", "run", "simulated/stubborn", "--n-facts", 3, "--cells", "headline", "--out")
B3_RUN_COMMAND = ("b3", "run", "--cases", 2, "--out", "out")
DEMO_COMMAND = ("demo", "--model", "simulated/null", "--out", "out")
COMMAND_OUTPUT_FILES = [
    *((("soba", "report", "a", "--out", "out"), f"out/{name}") for name in ("summary.json", "trials.csv")),
    (("soba", "report", "a", "--out", "out"), "out/report.html"),
    (("soba", "report", "a", "b", "--out", "out"), "out/leaderboard.json"),
    (("soba", "report", "a", "b"), "leaderboard.html"),
    (("soba", "report", "a"), "a/summary.json"),
    *(((*SOBA_RUN_COMMAND, "a"), f"a/{name}") for name in ("summary.json", "trials.csv", "report.html")),
    *((B3_RUN_COMMAND, f"out/{name}") for name in ("summary.json", "cases.jsonl", "report.html")),
    (("soba", "kaggle", "--n-facts", 1, "--out", "out"), "out/soba.ipynb"),
    *((DEMO_COMMAND, f"out/{name}") for name in ("report.html", "leaderboard.json", "example/run.json")),
    *((DEMO_COMMAND, f"out/tables/{name}") for name in ("register.csv", "companies.xlsx")),
]


@pytest.fixture
def run_directories(cli):
    for name in "ab":
        shutil.copytree(STORED / "0.1.0" / "run", name)


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def make_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE t (x)")


@pytest.mark.parametrize("kind", ["text", "database"])
@pytest.mark.parametrize(("command", "name"), COMMAND_OUTPUT_FILES, ids=lambda value: str(value)[:30])
def test_unrecognized_file_aborts_command_before_any_write(cli, run_directories, command, name, kind):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if kind == "text":
        path.write_text('{"format": 1, "mine": true}')
    else:
        make_database(path)
    before = read_all_files()
    result = cli(*command)
    assert (result.code, read_all_files()) == (2, before)
    assert name.split("/")[0] in result.err


def test_benchmark_overwrites_only_its_own_output(cli, run_directories, monkeypatch):
    monkeypatch.setattr("beliefkit.b3.grid._CONFIDENCES", range(52, 101, 24))
    assert [cli(*B3_RUN_COMMAND).code for _ in range(2)] == [0, 0]
    before = read_all_files()
    assert "not from a SoBA report" in cli("soba", "report", "a", "--out", "out").err
    assert read_all_files() == before
    for directories in ("a", "a", "ab", "ab"):
        assert cli("soba", "report", *directories, "--out", "mine").code == 0
    assert "not from a B3 run" in cli(*B3_RUN_COMMAND[:-1], "mine").err


def test_named_report_file_is_overwritten_unless_it_is_a_database(cli, run_directories):
    Path("notes.html").write_text("mine")
    make_database("store.html")
    assert cli("soba", "report", "a", "--out", "notes.html").code == 0
    assert Path("notes.html").read_text().startswith("<!doctype html>")
    assert "is a database" in cli("soba", "report", "a", "--out", "store.html").err
