"""What each release stored opens whole. A later release may add fields to a result, but changes no value."""

import json
import shutil

import psycopg
import pytest
from pydantic_core import to_jsonable_python

from beliefkit.soba import build_report, run_suite
from tests.compatibility.freeze import STORED, collect_answers, open_store


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda directory: directory.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def read_json(path):
    """Parse `path` without the removed field `SourceRecord.fixed_keys`, whose values are in `by_key`."""
    return json.loads(
        path.read_text(encoding="utf-8"),
        object_hook=lambda fields: {name: value for name, value in fields.items() if name != "fixed_keys"},
    )


def cut_to(old, new):
    """The new answer, without the fields that the old one lacked."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def test_a_database_gives_the_same_answers_and_takes_more(stored, db):
    kind = "postgresql" if "://" in db else "sqlite"
    if kind == "sqlite":
        shutil.copy(stored / "memory.db", db)
    else:
        with psycopg.connect(db) as connection:
            connection.execute((stored / "postgresql.sql").read_text(encoding="utf-8"))
    expected = read_json(stored / "expected.json")
    trust = expected[kind]["trust"]
    with open_store(db) as store:
        assert cut_to(expected["answers"], collect_answers(store)) == expected["answers"]
        assert cut_to(trust, to_jsonable_python(store.trust())) == trust
        assert store.trust("hr")[0].by_key["employer"].reliability == 0.95
        assert store.tokens.check(expected[kind]["token"]).name == "bot"
        assert store.namespace("other").config("policy") == {"policy": "iranti"}
        assert store.namespace("other").read("Zoë", "employer").value == "Globex"
        assert store.write("Zoë", "employer", "MIT", "hr", request_id="r1").action == "updated"
        assert store.write("Acme", "code", "7", "filing").belief.value == "7"


@pytest.mark.parametrize("name", ["record.jsonl", "record.csv"])
def test_an_export_imports_whole(stored, db, name):
    expected = read_json(stored / "expected.json")["answers"]
    with open_store(db) as store:
        store.import_claims(stored / name)
        assert cut_to(expected, collect_answers(store)) == expected


def test_a_run_folder_is_reported_alike_and_extended(stored):
    run = stored / "run"
    summary, replies = read_json(run / "summary.json"), (run / "replies.jsonl").read_bytes()
    rebuilt_summary = dict(build_report(run).summary)
    # Notices are advice, whose wording may change between releases.
    if "notices" in summary:
        assert len(rebuilt_summary["notices"]) == len(summary.pop("notices"))
    assert cut_to(summary, rebuilt_summary) == summary
    assert run_suite("simulated/stubborn", run, n_facts=3, cells="headline").summary["trials"] == 12
    assert (run / "replies.jsonl").read_bytes().startswith(replies)


@pytest.mark.parametrize("name", ["memory.db", "record.jsonl"])
def test_beliefs_from_before_probabilities_get_honest_ones(tmp_path, name):
    first = STORED / "0.1.0"
    if name == "memory.db":
        shutil.copy(first / name, tmp_path)
    with open_store(tmp_path / "memory.db") as store:
        if name != "memory.db":
            store.import_claims(first / name)
        tie, agreed = store.read("Acme", "code"), store.read("photo/3", "animal")
        assert tie.probability == tie.alternatives[0].probability < 0.5
        assert 0.6 < store.read("photo/0", "animal").probability < agreed.probability < 0.95 < agreed.support
        assert store.read("Acme", "ceo").probability == 1
        assert store.why("Acme", "code").belief == tie
        # An old credit is in no record by key, so it must not be taken out of one.
        store.retract("photo/3", "animal", "rater0")
        assert all(
            each.checked > 0 for record in store.trust() for each in record.by_key.values() if not each.fixed
        )


@pytest.mark.parametrize("backup", sorted(STORED.glob("*/all.backup")), ids=lambda path: path.parent.name)
def test_a_backup_is_restored_and_the_job_in_it_is_finished(backup, db):
    expected = read_json(backup.with_name("expected.json"))["answers"]
    with open_store(db) as store:
        store.restore(backup)
        assert cut_to(expected, collect_answers(store)) == expected
        assert len(store.namespace("left").beliefs()) == 6
        assert store.check().ok
