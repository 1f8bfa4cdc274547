"""Administrative operations: review, rulings, audit, reset, forget, schema and config."""

import csv
import io
import json
from pathlib import Path

import pytest
from sqlalchemy import inspect

from beliefkit import InvalidInput, Store
from beliefkit.memory.exporters.review_sheet import write_review_sheet
from tests.exports import is_empty

pytestmark = pytest.mark.through_clients


def create_conflict(store, entity, first="X", second="Y", confidence=70):
    store.write(entity, "k", first, source=f"{entity}-a", confidence=90)
    return store.write(entity, "k", second, source=f"{entity}-b", confidence=confidence)


def test_review_lists_contested_or_disputed_facts(store):
    create_conflict(store, "close")
    create_conflict(store, "clear", confidence=20)
    store.write("agreed", "k", "X", source="a")
    assert [belief.entity for belief in store.review()] == ["close"]
    assert [belief.entity for belief in store.review(disputed=True)] == ["close", "clear"]
    assert [belief.entity for belief in store.review(disputed=True, limit=1, offset=1)] == ["clear"]


def test_review_sheet_imports_as_rulings(store, write_table):
    create_conflict(store, "=one", second={"on": True})
    create_conflict(store, "two")
    sheet = io.StringIO()
    write_review_sheet(sheet, store.review())
    header, first_row, second_row = csv.reader(io.StringIO(sheet.getvalue()))
    assert (header[-1], first_row[-1]) == ("ruling", "")
    completed_sheet = io.StringIO()
    csv.writer(completed_sheet).writerows([header, [*first_row[:-1], '{"on": true}'], second_row])
    assert store.import_claims(write_table(completed_sheet.getvalue()), rulings=True).claims == 1
    belief = store.read("=one", "k")
    assert (belief.value, belief.decided_by, belief.source) == ({"on": True}, "person", "reviewer")
    assert [belief.entity for belief in store.review()] == ["two"]


def test_review_sheet_can_rule_on_multi_valued_fact(store, write_table):
    store.schema("k", many=True)
    create_conflict(store, "e")
    store.import_claims(write_table('entity,key,ruling\ne,k,"[""X"", ""Z""]"\n'), rulings=True)
    assert store.read("e", "k").value == ["X", "Z"]


def test_ruling_on_unknown_fact_rejects_whole_sheet(store, write_table):
    create_conflict(store, "007")
    with pytest.raises(InvalidInput, match=r"row 3.*no fact 'k' of '7'"):
        store.import_claims(write_table("entity,key,ruling\n007,k,Y\n7,k,Y\n"), rulings=True)
    assert store.read("007", "k").value == "X"


def test_ruling_lasts_until_next_ruling_and_updates_records(store):
    create_conflict(store, "e")
    store.write("e", "k", "Y", source="judge", force=True)
    assert [record.agreement for record in store.trust()] == [0, 1, None]
    assert store.write("e", "k", "X", source="c").contested
    assert not store.retract("e", "k", source="c").contested
    assert store.write("e", "k", "Z", source="other judge", force=True).belief.value == "Z"
    store.reconcile()
    assert store.read("e", "k").value == "Z"


def test_as_of_excludes_later_claims_and_rulings(store):
    store.write("e", "k", "X", source="a", observed_at="2020")
    store.write("e", "k", "Y", source="a", observed_at="2022")
    store.write("e", "k", "Z", source="judge", force=True, valid_from="2024")
    store.write("e", "late", "L", source="a")
    values_by_year = [
        [belief.value for belief in store.read_all("e", as_of=year)]
        for year in ("2019", "2021", "2023", "2025")
    ]
    assert values_by_year == [[], ["X"], ["Y"], ["Z"]]


def test_audit_finds_overconfident_source(store):
    for n in range(12):
        for source, value, confidence in (
            ("loud", "no", 95),
            ("modest", f"{n}", 10),
            *((s, "yes", 80) for s in "pqr"),
        ):
            store.write(f"e{n}", "k", value, source=source, confidence=confidence)
    store.write("alone", "k", "unchecked", source="loud", confidence=95)
    store.write("shared", "k", "agreed", source="loud")
    store.write("shared", "k", "agreed", source="p")
    audit = store.audit()
    assert [source.source for source in audit.sources] == ["loud"]
    assert [belief.entity for belief in audit.facts] == ["alone"]


def test_audit_flags_only_outvoted_source(store):
    for n in range(20):
        for source, value in (("loud", "no"), ("p", "yes"), ("q", "yes")):
            store.write(f"e{n}", "k", value, source=source, confidence=95)
    for _ in ("on line", "reconciled"):
        assert [(source.source, source.outvoted) for source in store.audit().sources] == [("loud", 20)]
        store.reconcile()


def test_reset_clears_fact_and_keeps_history(store):
    create_conflict(store, "e")
    store.write("e", "k", "Y", source="judge", force=True)
    store.write("e", "other", "kept", source="a")
    assert [verdict.belief for verdict in store.reset("e", "k")] == [None]
    assert [belief.key for belief in store.read_all("e")] == ["other"]
    assert {record.checked for record in store.trust()} == {0}
    assert store.write("e", "k", "Z", source="c", confidence=5).action == "created"
    assert [period.value for period in store.history("e", "k")] == ["X", "Y", "Z"]


def dump_stored_text(store, db):
    with store._context.database._backend.engine.connect() as connection:
        tables = inspect(connection).get_table_names()
        rows = [connection.exec_driver_sql(f"SELECT * FROM {name}").fetchall() for name in tables]
    files = [] if "://" in db else [path.read_bytes() for path in Path(db).parent.glob("memory.db*")]
    return (
        repr([[tuple(row) for row in table] for table in rows]) + repr(files) + store.export(claims=True)
    ).lower()


@pytest.mark.parametrize("scope", [("zebraperson", "zebrakey"), ("zebraperson",), ()])
def test_forgotten_text_is_in_no_table_index_file_or_export(store, db, scope):
    other = store.namespace("other")
    other.write("e", "k", "survivor", source="a")
    extra_fields = {
        "summary": "zebrasummary",
        "metadata": {"zebra": 1},
        "agent": "zebraagent",
        "request_id": "zebrarequest",
    }
    store.write("zebraperson", "zebrakey", "zebraold", source="zebrasource", **extra_fields)
    store.write("zebraperson", "zebrakey", "zebranew" * 2000, source="a", confidence=99)
    store.write("zebraperson", "zebrakey", "zebraruling", source="a", force=True)
    store.write("kept", "k", "v", source="a")
    assert "zebraold" in dump_stored_text(store, db)
    assert store.forget(*scope, all=not scope).facts == (1 if scope else 2)
    assert "zebra" not in dump_stored_text(store, db)
    assert (store.search("zebraruling"), store.history("zebraperson", "zebrakey")) == ([], [])
    assert [(record.source, record.checked) for record in store.trust()] == ([("a", 0)] if scope else [])
    assert other.search("survivor")[0].value == "survivor"


def test_forget_requires_valid_scope(store):
    for arguments in ({}, {"entity": "e", "all": True}, {"key": "k"}):
        with pytest.raises(InvalidInput, match="all=True"):
            store.forget(**arguments)


def test_multi_valued_claims_do_not_conflict(store):
    for source, value in (("a", "tea"), ("a", "coffee"), ("b", "Tea")):
        store.write("e", "likes", value, source=source)
    store.schema("likes", many=True)
    belief = store.read("e", "likes")
    assert (belief.value, belief.contested) == (["coffee", "tea"], False)
    assert [store.write("e", "likes", value, source="b").action for value in ("mate", "coffee")] == [
        "updated",
        "confirmed",
    ]
    assert store.retract("e", "likes", source="b", value="MATE").belief.value == ["coffee", "tea"]
    assert {record.checked for record in store.trust()} == {0}
    store.schema("likes", many=False)
    assert store.read("e", "likes").value == "coffee"


def test_claims_decay_by_half_life(store):
    store.write("e", "k", "X", source="a", confidence=90, observed_at="2025-01-01")
    store.write("e", "k", "Y", source="b", confidence=75, observed_at="2025-02-01")
    assert store.schema("k", half_life="30d").half_life_days == 30
    belief = store.read("e", "k")
    assert (belief.value, belief.contested) == ("Y", True)
    store.schema("k", half_life="none")
    assert store.read("e", "k").value == "X"


@pytest.mark.parametrize(
    ("schema", "first", "second", "is_equal"),
    [
        ({"exact": True}, "MIT", "mit", False),
        ({"exact": True}, "42", 42, False),
        ({"number": True}, "3.10", 3.1, True),
        ({"number": True}, "1,200", "1.2e3", True),
        ({"number": True}, "1,5", "15", False),
        ({"number": True}, "-0", 0, True),
        ({"number": True}, "n/a", "N/A", True),
        ({"number": True, "digits": 3}, 582049, "581,800", True),
        ({"number": True, "digits": 3}, 582049, 583000, False),
    ],
)
def test_schema_defines_value_equality(store, schema, first, second, is_equal):
    store.schema("k", **schema)
    verdict = create_conflict(store, "e", first, second)
    assert (verdict.action == "confirmed", verdict.belief.value) == (is_equal, first)


@pytest.mark.parametrize(
    "invalid_options",
    [
        {"exact": True, "number": True},
        {"digits": 3},
        {"half_life": "180"},
        {"half_life": "0d"},
        {"many": "yes"},
    ],
)
def test_invalid_schema_is_rejected(store, invalid_options):
    with pytest.raises(InvalidInput):
        store.schema("k", **invalid_options)
    assert is_empty(store)


def test_policy_is_persisted_in_database(store, db):
    create_conflict(store, "e")
    store.write("e", "k", "Y", source="c", confidence=70)
    assert store.config("policy", "iranti") == {"policy": "iranti"}
    with Store(db) as other:
        assert other.read("e", "k").value == "X"
        assert other.write("e", "k", "Y", source="d", confidence=70).action == "outweighed"
        assert other.namespace("elsewhere").config()["policy"] == "evidence"
    store.config("policy", "evidence")
    assert store.read("e", "k").value == "Y"
    for name, value in (("policy", "loudest"), ("colour", "red"), ("arbiter", "gpt")):
        with pytest.raises(InvalidInput):
            store.config(name, value)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.store_only("no request can name a model")
def test_claims_export_includes_rulings_and_settings(store, make_store, tmp_path, format):
    store.config("arbiter", "openai/judge")
    store.schema("likes", many=True, half_life="1y")
    store.trust("e-a", 0.4)
    store.trust("e-b", 0.8, key="k")
    for entity in ("e", "ruled", "reset"):
        create_conflict(store, entity, first=1.5, second=["y"])
    store.write("ruled", "k", "Z", source="judge", force=True, metadata={"why": "=seen"})
    store.reset("reset")
    for value in ("tea", "coffee"):
        store.write("e", "likes", value, source="a")
    store.reconcile()
    store.export(tmp_path / "record", claims=True, format=format)
    copy = make_store()
    assert copy.import_claims(tmp_path / "record").settings == 4
    assert (copy.export(), copy.config(), copy.trust()) == (store.export(), store.config(), store.trust())
    assert copy.export(claims=True, format="csv") == store.export(claims=True, format="csv")
    assert json.loads(copy.export().splitlines()[1])["value"] == ["coffee", "tea"]
