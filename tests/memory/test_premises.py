"""Claims that depend on other facts: suspension, probability, cycles, erasure and export."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from beliefkit import InvalidInput, Store
from beliefkit.memory.core.notes import build_note_key
from beliefkit.memory.transactions import TransactionManager

sqlite_only = pytest.mark.parametrize("db", ["sqlite"], indirect=True)
CITY, TAX, FORM = ("sam", "city"), ("sam", "tax residence"), ("sam", "form")


def write_chain(store):
    store.write(*CITY, "Lisbon", source="web", confidence=40)
    store.write(*TAX, "Portugal", source="planner", confidence=100, depends_on=[CITY])
    claim = {"entity": "sam", "key": "form", "value": "Modelo 3", "source": "filer", "depends_on": [TAX]}
    store.write_many([claim])


def read_values(store, **options):
    return {belief.key: belief.value for belief in store.read_all("sam", **options)}


def list_suspended(store):
    return [(claim.key, claim.premises[0].status) for claim in store.audit().suspended]


@pytest.mark.through_clients
def test_conclusions_are_suspended_while_a_premise_has_another_value(store):
    write_chain(store)
    weak_probability = store.read(*CITY).probability
    assert store.read(*FORM).probability == store.read(*TAX).probability == weak_probability
    store.write(*CITY, "Berlin", source="sam", confidence=100)
    assert read_values(store) == {"city": "Berlin"}
    assert list_suspended(store) == [("form", "changed"), ("tax residence", "changed")]
    explanation = store.why(*FORM)
    assert [(p.key, p.value, p.current_value) for p in explanation.premises] == [
        ("tax residence", "Portugal", None),
        ("city", "Lisbon", "Berlin"),
    ]
    assert explanation.earlier_claims[0].status == "suspended" and "suspended" in explanation.reason
    store.write(*CITY, "LISBON", source="sam", confidence=100)
    assert len(read_values(store)) == 3 and list_suspended(store) == []
    assert weak_probability < store.read(*FORM).probability <= store.read(*CITY).probability


@sqlite_only
def test_conclusion_does_not_corroborate_its_premise(store):
    store.write(*CITY, "Lisbon", source="web")
    belief = store.read(*CITY)
    for source in "abc":
        store.write(*TAX, "Portugal", source=source, depends_on=[CITY])
    store.reconcile()
    assert store.read(*TAX).probability <= store.read(*CITY).probability <= belief.probability
    assert store.trust("web")[0].checked == 0


@sqlite_only
def test_independent_claim_decides_while_a_conclusion_is_suspended(store, clock):
    write_chain(store)
    store.write(*TAX, "Spain", source="rumour", confidence=20)
    earlier = clock.now
    clock.advance(days=10)
    store.write(*CITY, "Madrid", source="web", valid_from=clock.now, valid_until="2027-01-01")
    assert read_values(store) == {"city": "Madrid", "tax residence": "Spain"}
    assert read_values(store, as_of=earlier)["form"] == "Modelo 3"
    clock.advance(days=30)
    assert read_values(store)["form"] == "Modelo 3"


@sqlite_only
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"depends_on": [FORM]}, "would form a cycle"),
        ({"depends_on": [CITY]}, "that same fact"),
        ({"depends_on": [("sam", "age")]}, "has no belief"),
        ({"depends_on": TAX}, r"depends_on\[0\]"),
        ({"depends_on": [TAX], "force": True}, "A ruling holds"),
        ({"depends_on": [("e", str(n)) for n in range(101)]}, "over 100 facts"),
    ],
)
def test_invalid_premises_record_nothing(store, arguments, message):
    write_chain(store)
    with pytest.raises(InvalidInput, match=message):
        store.write(*CITY, "Porto", source="planner", **arguments)
    assert store.read(*CITY).alternatives == []


@sqlite_only
def test_merge_that_closes_a_cycle_suspends_the_claim_until_it_is_undone(store):
    store.write(*CITY, "Lisbon", source="web")
    store.write("sam", "town", "Lisbon", source="summariser", depends_on=[CITY])
    probability = store.read(*CITY).probability
    store.merge("city", "town", key=True)
    assert list_suspended(store) == [("city", "circular")] and store.read(*CITY).probability == probability
    store.unmerge("town", key=True)
    assert read_values(store) == {"city": "Lisbon", "town": "Lisbon"}


@sqlite_only
@pytest.mark.parametrize(
    "scope", [{"entity": "zelda"}, {"entity": "zelda", "key": "diagnosis"}, {"source": "clinic"}]
)
def test_forget_lists_conclusions_and_erases_their_premises(store, db, scope):
    store.schema("diagnosis", unique=True)
    store.write("zelda", "diagnosis", "quinsy", source="clinic")
    store.write("zelda", "diagnosis", "nothing", source="web", confidence=10)
    store.write("rota", "cover", "needed", source="planner", depends_on=[("zelda", "diagnosis")])
    store.write("rota", "cost", 100, source="planner", depends_on=[("rota", "cover")])
    assert [fact.key for fact in store.forget(**scope).derived] == ["cost", "cover"]
    content = b"".join(path.read_bytes() for path in Path(db).parent.iterdir())
    assert b"quinsy" not in content and (b"zelda" in content) == ("source" in scope)
    assert list_suspended(store) == [("cost", "changed"), ("cover", "erased")]


@sqlite_only
@pytest.mark.parametrize("name", ["claims.jsonl", "claims.csv"])
def test_premises_and_constraints_survive_export(store, tmp_path, name):
    write_chain(store)
    store.write(*CITY, "Berlin", source="sam", confidence=100)
    store.constraint("rule", forbid=["city == 'Lisbon'", "form"])
    store.export(tmp_path / name, claims=True)
    copy = store.namespace("copy")
    copy.import_claims(tmp_path / name)
    assert copy.audit().suspended == store.audit().suspended and copy.constraint() == store.constraint()
    copy.retract(*CITY, source="sam")
    assert copy.read(*FORM).contested


@sqlite_only
def test_read_finishes_the_propagation_of_a_writer_that_died(store, monkeypatch):
    write_chain(store)
    with monkeypatch.context() as patch:
        patch.setattr(TransactionManager, "_propagate_after_commit", lambda *_: None)
        store.write(*CITY, "Berlin", source="sam", confidence=100)
    assert store.read(*FORM) is None


@pytest.mark.parametrize("table", ["bk_premise_edges", "bk_violations", "bk_value_index"])
def test_check_finds_and_repairs_lost_rows_after_a_restore(cli, table):
    with Store("old.db") as store:
        write_chain(store)
        store.schema("city", unique=True)
        store.write("kim", "city", "Lisbon", source="web")
    cli("backup", "backup.jsonl", "--db", "old.db")
    assert cli("restore", "backup.jsonl").code == cli("check").code == 0
    with closing(sqlite3.connect("beliefkit.db")) as connection, connection:
        connection.execute(f"DELETE FROM {table}")
    assert cli("check").code == 1
    cli("check", "--rebuild")
    assert cli("check").code == 0 and len(cli("review", "--json").json) == 2
    cli("write", *CITY, "Berlin", "--source", "web")
    assert "sam form = Modelo 3 (filer) depends on sam tax residence = Portugal" in cli("audit").out


def test_command_takes_each_premise_as_an_entity_and_a_key(cli):
    for key in "ab":
        cli("write", "e", key, "1", "--source", "s")
    cli("write", "--depends-on", "e", "a", "e", "c", "-2", "--depends-on=e", "b", "--source", "s")
    assert [premise["key"] for premise in cli("why", "e", "c", "--json").json["premises"]] == ["a", "b"]
    assert "two values" in cli("write", "e", "d", "1", "--depends-on", "e", "--source", "s").err
    assert "- e c" in cli("forget", "e", "a").out


@sqlite_only
@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_suspension_removes_only_the_conclusion_from_a_fact(store, policy):
    store.config("policy", policy)
    store.write(*CITY, "Lisbon", source="web", confidence=40)
    store.write(*TAX, "Spain", source="rumour", confidence=50)
    store.write(*TAX, "Portugal", source="planner", confidence=95, depends_on=[CITY])
    store.write("sam", "language", "English", source="sam")
    store.write("sam", "language", ["Portuguese"], source="planner", also=True, depends_on=[CITY])
    before = read_values(store)
    store.write(*CITY, "Berlin", source="sam", confidence=100)
    assert read_values(store) == {"city": "Berlin", "language": "English", "tax residence": "Spain"}
    store.retract(*CITY, source="sam")
    assert store.read(*TAX).value == "Portugal" and set(store.read("sam", "language").value) == set(
        before["language"]
    )


@sqlite_only
def test_suspended_claim_returns_after_a_merge_into_a_fact_without_a_belief(store):
    write_chain(store)
    store.write("samuel", "tax residence", "Peru", source="web", valid_until="2020-01-01")
    store.write(*CITY, "Berlin", source="sam", confidence=100)
    store.merge("samuel", "sam")
    store.retract(*CITY, source="sam")
    assert read_values(store)["form"] == "Modelo 3"


@sqlite_only
def test_undo_removes_an_imported_conclusion_that_is_suspended(store, tmp_path):
    write_chain(source := store.namespace("source"))
    source.write(*CITY, "Berlin", source="sam", confidence=100)
    source.export(tmp_path / "claims.jsonl", claims=True)
    store.import_claims(tmp_path / "claims.jsonl")
    store.undo(store.imports()[0].number)
    assert store.check().problems == [] and list_suspended(store) == []


OLD_NOTE, NEW_NOTE = "I live in Lisbon.", "We moved to Berlin last month."


def write_note_conclusion(store, clock):
    premise = "sam", store.note(OLD_NOTE, source="sam").key
    store.write(*TAX, "Portugal", source="planner", depends_on=[premise])
    store.write(*FORM, "Modelo 3", source="filer", depends_on=[TAX])
    clock.advance(days=30)
    return premise


@pytest.mark.parametrize("restoration", ["retract", "forget", "separate", "repeat"])
def test_conclusion_is_suspended_while_its_note_is_replaced(store, clock, restoration):
    write_note_conclusion(store, clock)
    cursor = store.changes()[-1].cursor
    key = store.note(NEW_NOTE, source="sam").key
    assert [(c.key, c.belief) for c in store.changes(after=cursor)[1:]] == [(TAX[1], None), (FORM[1], None)]
    assert list_suspended(store) == [("form", "changed"), ("tax residence", "replaced")]
    assert store.check().problems == []
    clock.advance(days=30)
    {
        "retract": lambda: store.retract("sam", key, "sam"),
        "forget": lambda: store.forget("sam", key),
        "separate": lambda: store.separate("sam", OLD_NOTE, NEW_NOTE),
        "repeat": lambda: store.note(OLD_NOTE, source="sam"),
    }[restoration]()
    assert store.read(*FORM).value == "Modelo 3"
    assert store.check().problems == []


@sqlite_only
def test_replacement_of_premise_follows_trust_and_export(store, clock, tmp_path):
    store.trust("wiki", 0.6)
    premise = "pia", store.note("Pia lives in Lisbon.", source="wiki", about="pia").key
    store.write(*TAX, "Portugal", source="planner", depends_on=[premise])
    store.trust("hr", 0.99)
    store.note("Pia lives in Berlin.", source="hr", about="pia")
    assert store.read(*TAX) is None
    store.export(tmp_path / "claims.jsonl", claims=True)
    with Store(":memory:", clock=clock) as copy:
        copy.import_claims(tmp_path / "claims.jsonl")
        assert copy.read(*TAX) is None
    store.trust("hr", 0.1)
    assert store.read(*TAX).value == "Portugal"


@sqlite_only
def test_note_that_replaces_its_own_premise_suspends_nothing(store, clock):
    write_note_conclusion(store, clock)
    store.write("sam", build_note_key(NEW_NOTE), NEW_NOTE, source="sam", depends_on=[FORM])
    assert list_suspended(store) == []


@sqlite_only
def test_write_is_refused_if_an_expiry_has_suspended_its_premise(store, clock):
    store.write(*CITY, "Lisbon", source="web", valid_until=clock.now + timedelta(days=1))
    store.write(*TAX, "Portugal", source="planner", depends_on=[CITY])
    clock.advance(days=2)
    with pytest.raises(InvalidInput, match="has no belief"):
        store.write(*FORM, "Modelo 3", source="filer", depends_on=[TAX])


def test_request_id_with_other_premises_is_refused(store):
    store.write("ada", "city", "Porto", "hr")
    store.write("ada", "team", "Sales", "hr")
    claim = {"entity": "ada", "key": "zone", "value": "WET", "source": "bot", "request_id": "r1"}
    first = store.write(**claim, depends_on=[("ada", "city")])
    retry = store.write(**claim, depends_on=[("ada", "city")])
    assert (retry.id, retry.refused) == (first.id, False)
    assert store.write(**claim, depends_on=[("ada", "team")]).refused
    assert store.write(**claim).refused
    store.forget("ada", "city")
    assert not store.write(**claim, depends_on=[("ada", "city")]).refused


def test_suspension_changes_no_source_record(store):
    store.write(*CITY, "Lisbon", source="sam")
    store.write(*TAX, "Portugal", source="planner", depends_on=[CITY])
    store.write(*TAX, "Spain", source="auditor", force=True)
    records = store.trust("planner")
    assert records[0].checked == 1
    store.write(*CITY, "Berlin", source="sam")
    assert store.trust("planner") == records


def test_propagation_ends_if_a_conclusion_has_a_ruling_and_its_premises_violate_a_constraint(store):
    store.schema("code", unique=True)
    store.write("c", "code", "B", source="s1", confidence=30)
    store.write("b", "code", "B", source="s3", confidence=30)
    store.write("a", "kind", "B", source="s1", depends_on=[("c", "code"), ("b", "code")])
    store.deny("c", "code", "A", source="s1")
    store.write("c", "code", "A", source="s3")
    store.write("b", "code", "D", source="s1")
    store.write("a", "kind", "C", source="s3", confidence=95, force=True)
    store.deny("b", "code", "D", source="s2", confidence=95)
    assert store.check().problems == []
