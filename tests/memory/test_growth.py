"""Operations do work in proportion to what they affect. Work is counted in calls and rows, never timed."""

import csv
import io
import random
from collections import Counter

import pytest

from beliefkit.memory.core.notes import build_note_key
from beliefkit.memory.db.queries import StatementCache, Transaction
from beliefkit.memory.jobs import column_evaluation
from beliefkit.memory.policies import decide
from beliefkit.memory.reads import audit
from beliefkit.tables.csv_writer import write_csv, write_sparse_csv


@pytest.fixture
def count_work(monkeypatch):
    """Return a function that runs an operation and counts its statements, fetched rows and decisions."""
    counts = Counter()

    def add_counter(owner, name, count_call):
        original = getattr(owner, name)

        def call_counted(*args):
            result = original(*args)
            counts.update(count_call(result))
            return result

        monkeypatch.setattr(owner, name, call_counted)

    add_counter(StatementCache, "bind_statement", lambda _: {"statements": 1})
    add_counter(Transaction, "_fetch_raw_rows", lambda rows: {"rows": len(rows)})
    add_counter(decide, "decide_unanimous", lambda decision: {"decisions": int(decision is not None)})
    for module in (decide, column_evaluation):
        add_counter(
            module,
            "decide_facts",
            lambda result: {"batches": 1, "decisions": result.table.fact_count + len(result.special_results)},
        )

    def run_counted(operation):
        counts.clear()
        operation()
        return counts.copy()

    return run_counted


def build_claims(fact_count):
    return [
        {"entity": f"e{index}", "key": "city", "value": f"v{index}", "source": source}
        for index in range(fact_count)
        for source in ("crm", "hr")
    ]


def import_one_row(store):
    return store.import_claims(
        [{"entity": "e0", "key": "city", "value": "x", "source": "web", "confidence": 5}]
    )


def test_one_row_import_and_its_undo_decide_only_that_fact(store, count_work):
    store.import_claims(build_claims(250))
    before = store.beliefs(), store.trust("crm")
    for operation in (lambda: import_one_row(store), store.undo):
        counts = count_work(operation)
        assert counts["decisions"] == 1
        assert counts["rows"] < 100
    assert (store.beliefs(), store.trust("crm")) == before
    assert store.check().ok


def test_undo_without_relearning_reports_changed_beliefs(store):
    store.import_claims(build_claims(250))
    store.import_claims([{"entity": "new", "key": "city", "value": "x", "source": "web"}])
    assert [(c.entity, c.before, c.after) for c in store.undo().changes] == [("new", "x", None)]


def test_small_imports_of_new_facts_make_a_refresh_due(store, count_work):
    claims = build_claims(400)
    store.import_claims(claims[:500])
    for start in range(500, 800, 20):
        assert store.import_claims(claims[start : start + 20]).reconciliation.facts == 10
    assert count_work(lambda: store.read("e0", "city"))["decisions"] == 400


def test_small_import_still_warns_of_unparsable_values(store):
    store.schema("city", number=True)
    store.import_claims(build_claims(250))
    assert any("could not be read as a number" in warning for warning in import_one_row(store).warnings)


def test_last_page_of_beliefs_fetches_only_its_own_rows(store, count_work):
    store.import_claims(build_claims(100))
    assert count_work(lambda: store.beliefs(limit=5, offset=95))["rows"] < 30
    assert store.beliefs(limit=5, offset=93) == store.beliefs()[93:98]
    assert store.beliefs(source="hr", limit=5, offset=93) == store.beliefs()[93:98]


def test_audit_decides_only_facts_that_stay_disputed(store, count_work):
    wrong_claims = [
        claim | {"source": "web", "value": "x", "confidence": 99} for claim in build_claims(30)[::2]
    ]
    store.import_claims([claim | {"confidence": 70} for claim in build_claims(30)] + wrong_claims)
    store.write("alone", "city", "x", "web", confidence=99)
    for source, value, confidence in (("web", "x", 100), ("a", "y", 2), ("b", "z", 3)):
        store.write("disputed", "city", value, source, confidence=confidence)
    assert [belief.entity for belief in store.audit().facts] == ["alone"]
    assert count_work(store.audit)["decisions"] == 1


def test_audit_shortcut_equals_deciding_every_fact(store, monkeypatch):
    rng = random.Random(0)
    store.import_claims(
        [
            {
                "entity": f"e{index}",
                "key": "k",
                "source": f"s{source}",
                "confidence": 99 if source < 2 else 50,
            }
            | {"value": rng.choice(["a", "A", "b", "c"])}
            for index in range(150)
            for source in rng.sample(range(6), rng.randint(1, 4))
        ]
    )
    store.trust("s5", 0)
    result = store.audit()
    monkeypatch.setattr(audit, "_find_remaining_tokens", lambda *_: None)
    assert len(result.facts) > 10
    assert result == store.audit()


def test_sparse_csv_equals_dense_csv():
    rng, header = random.Random(0), ["entity", "a", "b", "c", "d"]
    texts = ["", "x", "a,b", 'a"b', "a\nb", "a\rb", "=1+1", " a ", "-3", "é;\t|"]
    rows = [
        {index: rng.choice(texts) for index in rng.sample(range(5), rng.randrange(6))} for _ in range(300)
    ]
    for guard in (True, False):
        sparse_file, dense_file = io.StringIO(newline=""), io.StringIO(newline="")
        write_sparse_csv(sparse_file, header, rows, guard=guard)
        write_csv(dense_file, header, [map(row.get, range(5)) for row in rows], guard=guard)
        assert sparse_file.getvalue() == dense_file.getvalue()


def test_wide_export_of_hub_leaves_other_cells_blank(store, tmp_path):
    store.write_many([{"entity": "hub", "key": key, "value": key, "source": "crm"} for key in "abc"])
    store.write("leaf", "b", "x", "crm")
    store.export(tmp_path / "wide.csv", wide=True, marks=True)
    assert list(csv.reader((tmp_path / "wide.csv").read_text(encoding="utf-8-sig").splitlines())) == [
        ["entity", "a", "b", "c", "contested"],
        ["hub", "a", "b", "c", ""],
        ["leaf", "", "x", "", ""],
    ]


def test_key_match_ignores_notes(store):
    for text, source in (("I am allergic to nuts.", "ada"), ("I am not allergic to nuts.", "clinic")):
        store.write("ada", build_note_key(text), text, source)
    store.write("ada", "home_city", "Porto", "ada")
    store.write("ada", "Home City", "Porto", "clinic")
    assert [{match.a, match.b} for match in store.match(keys=True, apply=True)] == [
        {"home_city", "Home City"}
    ]
    assert len(store.read_all("ada")) == 3


def test_write_many_on_one_fact_loads_it_once_and_decides_in_batches(store, count_work):
    claims = [
        {"entity": "e", "key": "k", "value": "x", "source": f"s{index}", "agent": "bot"}
        for index in range(40)
    ]
    counts = count_work(lambda: store.write_many(claims))
    assert counts["batches"] <= 4
    assert counts["decisions"] == 40
    assert counts["rows"] < 6 * len(claims)
