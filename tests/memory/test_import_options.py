"""Importing tables: layouts, missing values, data frames and overlap with stored facts."""

import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from beliefkit import InvalidInput, Store
from beliefkit.memory.repository.imports import load_table_order
from beliefkit.memory.store import get_session_factory

WIDE_OPTIONS = {"wide": True, "entity_column": "id", "source": "a"}


@pytest.fixture
def store():
    """Yield an in-memory store, because table parsing does not depend on the database backend."""
    with Store(":memory:") as memory_store:
        yield memory_store


def get_standing_claims(store):
    rows = map(json.loads, store.export(claims=True).splitlines())
    return {
        (row["entity"], row["key"], row["source"]): row["value"]
        for row in rows
        if row["status"] == "standing"
    }


def import_text(store, text, **options):
    return store.import_claims(io.StringIO(text.replace(" / ", "\n")), **options)


EXPECTED_LABELS = {("t1", "label", "ann"): "cat", ("t1", "label", "bob"): "dog"}
CROWD_COLUMN_MAP = {"entity": "task", "source": "worker", "value": "label"}
LAYOUTS = {
    "no key column": (
        "task,worker,label / t1,ann,cat / t1,bob,dog",
        {"map": CROWD_COLUMN_MAP, "key": "label"},
    ),
    "a column a source": ("task,ann,bob,cy / t1,cat,dog,", {"entity_column": "task", "key": "label"}),
    "sources renamed": (
        "task,A1,A2,text / t1,cat,dog,hello",
        {"entity_column": "task", "key": "label", "column": {"ann": "a1", "bob": 3}, "only": True},
    ),
    "a source column": (
        "id,who,label / t1,ann,cat / t1,bob,dog",
        {"entity_column": "id", "map": {"source": "who"}},
    ),
    "no header": (
        "t1;label;cat;ann / t1;label;dog;bob",
        {"header_rows": 0, "map": {"entity": 1, "key": 2, "value": 3, "source": 4}},
    ),
    "an unnamed index": ("Labels /  / ,ann,bob / t1,cat,dog", {"entity_column": 1, "key": "label"}),
    "twins that are left out": (
        "id,x,ann,x,bob / t1,1,cat,2,dog",
        {"entity_column": "id", "key": "label", "column": ["ann", "bob"], "only": True},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_same_claims(store, layout):
    text, options = LAYOUTS[layout]
    assert import_text(store, text, **options).warnings == []
    assert get_standing_claims(store) == EXPECTED_LABELS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({**WIDE_OPTIONS, "column": {"v": "w"}}, "'v' and 'w' would both be the key 'v'"),
        ({**WIDE_OPTIONS, "column": {"k": "absent"}}, "no column 'absent'"),
        ({**WIDE_OPTIONS, "only": True}, "needs at least one"),
        ({**WIDE_OPTIONS, "key": "k"}, "either source='NAME'"),
        ({**WIDE_OPTIONS, "source": None}, "either source='NAME'"),
        ({**WIDE_OPTIONS, "map": {"value": "v"}}, "use column="),
        ({**WIDE_OPTIONS, "header_rows": 3}, "from 0 to 2"),
        ({**WIDE_OPTIONS, "entity_column": "A,"}, "header_rows=0"),
        ({"source": "a", "column": ["v"]}, "need wide=True"),
        ({"source": "a"}, "key='KEY'"),
    ],
)
def test_incompatible_options_are_rejected(store, options, message):
    with pytest.raises(InvalidInput, match=message):
        import_text(store, "id,v,w / A,1,2", **options)


def test_column_order_and_entity_heading_are_preserved(store):
    import_text(
        store, "z,id,y,x / 1,A,2,3", **WIDE_OPTIONS, column={"iso3": "id", "b": "x", "c": "z"}, only=True
    )
    import_text(store, "id,a,b / A,1,2", **WIDE_OPTIONS)
    store.merge("a", "c", key=True)
    with get_session_factory(store)("read") as namespace:
        assert load_table_order(namespace) == ("iso3", ["b", "a"])


@pytest.mark.parametrize(
    ("text", "options"),
    [("id,v / ,kg / A,1 / -,2", WIDE_OPTIONS), ("entity,key,value / ,,kg / A,v,1 / -,-,2", {"source": "a"})],
)
def test_rows_without_entity_are_skipped_and_reported(store, text, options):
    result = import_text(store, text, **options)
    assert (get_standing_claims(store), result.skipped) == ({("A", "v", "a"): "1"}, 2)
    assert "2 rows with no entity: row 2 ('kg'); row 4" in result.warnings[0]


@pytest.mark.parametrize("marker", ["N/A", "NULL", "nan", "-", "#N/A", "NA"])
@pytest.mark.parametrize(
    ("text", "options"),
    [("id,v / A,{} / B,1", WIDE_OPTIONS), ("entity,key,value / A,v,{} / B,v,1", {"source": "a"})],
)
def test_missing_value_marker_is_reported_and_can_be_withdrawn(store, marker, text, options):
    store.write("C", "v", marker, source="a")
    store.write("A", "v", "5", source="b", confidence=10)
    store.schema("v", placeholders="none")
    warnings = import_text(store, text.format(marker), **options).warnings
    assert options is WIDE_OPTIONS or f"1 cell with {marker!r} will vote" in warnings[0]
    assert import_text(store, text.format(marker), **options, missing=marker).withdrawn == 1
    assert (store.read("A", "v").value, store.read("C", "v").value) == ("5", marker)


def test_country_code_na_is_not_a_missing_value(store):
    assert import_text(store, "id,code / Namibia,NA / Niger,NE", **WIDE_OPTIONS).warnings == []


def test_repeated_rows_are_reported(store):
    (warning,) = import_text(
        store, "entity,key,value,source / A,v,1,s / A,v,2,s / B,v,1,s / B,v,1,s"
    ).warnings
    assert "On 1 fact, one source has different values" in warning
    yearly_csv = "id,year,pop / A,2024,12 / A,2023,11 / A,2022,"
    assert "mixes several rows into one for 'A'" in import_text(store, yearly_csv, **WIDE_OPTIONS).warnings[0]
    dated_store = store.namespace("dated")
    assert import_text(dated_store, yearly_csv, **WIDE_OPTIONS, map={"observed_at": "year"}).warnings == []
    assert get_standing_claims(dated_store) == {("A", "pop", "a"): "12"}


@pytest.mark.parametrize(("row", "cause"), [("Total,,,235", "row of totals"), ("Source: HR,,,", "a note")])
def test_total_or_note_row_is_identified_in_error(store, row, cause):
    with pytest.raises(InvalidInput, match=f"row 3.*{cause}"):
        import_text(store, f"entity,key,value,confidence / A,v,1,90 / {row}", source="a")


def test_ruling_key_is_normalized_like_heading(store):
    store.write("Acme", "city", "Hull", source="a")
    import_text(store, "entity,key,ruling / Acme,CITY,York", rulings=True)
    assert store.read("Acme", "city").value == "York"
    with pytest.raises(InvalidInput, match="Did you mean 'city'"):
        import_text(store, "entity,key,ruling / Acme,citty,York", rulings=True)


@pytest.mark.parametrize("dry_run", [False, True])
def test_import_reports_overlap_with_stored_facts(store, dry_run):
    store.schema("n", number=True)
    assert import_text(store, "id,n,city / A,1200,Hull / B,2,York", **WIDE_OPTIONS).met is None
    overlap = import_text(
        store, "id,n,city,ceo / A,1200.0,Bath,Kim / C,3,,", **WIDE_OPTIONS | {"source": "b"}, dry_run=dry_run
    ).met
    assert dict(overlap) == {
        "entities": 2,
        "matched_entities": 1,
        "columns": 3,
        "matched_columns": 2,
        "agreed": 1,
        "differed": 1,
        "new": 2,
    }


def test_disjoint_files_are_not_reported_as_agreement(cli, write_table):
    for source, text in enumerate(["id,Population\nFR,1\nDE,2\n", "id,Pop\nFRA,1\nDEU,3\n"]):
        result = cli("import", write_table(text), "--wide", "--entity-column", "id", "--source", source)
    assert "0 of 2 entities and 0 of 1 column match" in result.out
    assert "Nothing was compared" in result.out


RECORDS = [
    {"id": 7, "n": 0.1, "day": date(2025, 3, 4), "name": " Zoë ", "ok": True},
    {"id": 8, "n": None, "day": None, "name": "", "ok": False},
    {"id": None, "n": float("nan"), "day": None, "name": "units", "ok": None},
]
FRAMES = {
    "dicts": lambda: iter(RECORDS),
    "pandas": lambda: pd.DataFrame(RECORDS).astype({"n": "float32", "day": "datetime64[ns]"}),
    "pandas, nullable": lambda: pd.DataFrame(RECORDS).convert_dtypes(),
    "pandas, indexed": lambda: pd.DataFrame(RECORDS).set_index("id"),
    "pandas, as dicts": lambda: pd.DataFrame(RECORDS).astype({"day": "datetime64[ns]"}).to_dict("records"),
    "polars": lambda: pl.DataFrame(RECORDS).cast({"n": pl.Float32, "name": pl.Categorical}),
    "polars, lazy": lambda: pl.LazyFrame(RECORDS),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_dataframes_and_dict_lists_are_imported(store, kind):
    assert store.import_claims(FRAMES[kind](), **WIDE_OPTIONS).skipped == 1
    assert {name[:2]: value for name, value in get_standing_claims(store).items()} == {
        ("7", "n"): 0.1,
        ("7", "day"): "2025-03-04",
        ("7", "name"): "Zoë",
        ("7", "ok"): True,
        ("8", "ok"): False,
    }
    assert store.import_claims(FRAMES[kind](), **WIDE_OPTIONS).already_imported


@pytest.mark.parametrize("data", [5, {"id": ["A"]}, pd.Series([1]), [["id"], ["A"]], b"id,v"])
def test_non_table_input_is_rejected(store, data):
    with pytest.raises(InvalidInput, match=r"not a table|not an object"):
        store.import_claims(data, **WIDE_OPTIONS)


def test_numpy_and_pandas_scalars_are_converted(store):
    cases = [
        (np.int64(7), 7),
        (np.str_("x"), "x"),
        (np.array([1, 2]), [1, 2]),
        (pd.Timestamp("2025-03-04"), "2025-03-04"),
        (np.datetime64("2025-03-04T14:30", "ns"), "2025-03-04T14:30:00"),
        ({"at": [pd.Timestamp("2025-03-04")]}, {"at": ["2025-03-04"]}),
        (pd.Timedelta(hours=26.5), "26:30"),
        (pd.Period("2025Q1"), "2025Q1"),
        (Decimal("1.10"), "1.10"),
    ]
    for number, (value, expected) in enumerate(cases):
        verdict = store.write("e", str(number), value, source="a", observed_at=np.datetime64("2025-01-01"))
        assert verdict.belief.value == expected
    for missing_value in (pd.NA, pd.NaT, np.datetime64("NaT", "s")):
        with pytest.raises(InvalidInput, match="missing"):
            store.write("e", "k", missing_value, source="a")


def test_half_life_accepts_timedelta(store):
    assert store.schema("k", half_life=pd.Timedelta(hours=36)).half_life_days == 1.5
