import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput, StorageError, Store
from beliefkit.common import limits
from tests.exports import export_rows

pytestmark = pytest.mark.through_clients

CLEAN_CSV = """entity,key,value,source,confidence,observed_at
Zoë,code,007,hr,90,2025-03-25
Zoë,code,7,blog,40,2025-03-26
Zoë,note,"two
lines",hr,,2025-03-25
"""
VARIANTS = {
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bom": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "windows-1252": CLEAN_CSV.encode("cp1252"),
    "headings": CLEAN_CSV.replace("entity,key", " Entity ,KEY").replace("observed_at", "Observed At"),
    "title and gaps": "Staff list\n\n" + CLEAN_CSV.replace("\nZoë,note", "\n,,,,,\n\nZoë,note"),
    "dates": CLEAN_CSV.replace("2025-03-25", "25 Mar 2025").replace("2025-03-26", "26/03/2025"),
    "percent": CLEAN_CSV.replace(",90,", ",90%,").replace(",40,", ",40.0,"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_import_identically(make_store, write_table, variant):
    clean_store, variant_store = make_store(), make_store()
    clean_store.import_claims(write_table(CLEAN_CSV))
    variant_store.import_claims(write_table(VARIANTS[variant], "other.csv"))
    assert variant_store.read("Zoë", "code").value == "007"
    assert variant_store.export(claims=True, format="csv") == clean_store.export(claims=True, format="csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("e,k,v,s,0.9,", r"row 6, column 'confidence'.*did you mean 90"),
        ("e,k,v,s,high,", r"row 6, column 'confidence'.*not a number"),
        ("e,k,v,s,,03/04/2025", r"row 6, column 'observed_at'.*date.order"),
        ("e,k,,s,,", r"row 6.*value is blank"),
        ("e,k,v,,,", r"row 6.*source is blank"),
        ("e,k,v\0,s,,", r"row 6, column 'value'.*NUL"),
    ],
)
def test_invalid_row_is_identified_and_nothing_is_imported(store, write_table, row, message):
    with pytest.raises(InvalidInput, match=message):
        store.import_claims(write_table(CLEAN_CSV + row))
    assert (export_rows(store), store.trust()) == ([], [])


def test_missing_option_skips_blank_values(store, write_table):
    assert store.import_claims(write_table(CLEAN_CSV + "e,k,,s,,"), missing=[""]).claims == 3


def test_reimporting_same_file_is_reported_no_op(store, write_table, clock):
    path = write_table("entity,key,value\ne,k,X\n")
    store.import_claims(path, source="a")
    clock.advance(days=1)
    store.write("e", "k", "corrected", source="a")
    assert store.import_claims(path, source="A").already_imported
    assert store.read("e", "k").value == "corrected"
    assert store.import_claims(path, source="b").claims == 1
    assert store.import_claims(path, source="a", again=True).claims == 1


@pytest.mark.store_only("a token is the agent of its writes")
def test_duplicate_rows_are_skipped(store, write_table):
    store.import_claims(write_table(CLEAN_CSV))
    result = store.import_claims(write_table(CLEAN_CSV + "Al,code,1,hr,,2025-01-01\n"))
    assert (result.claims, result.duplicates) == (1, 3)
    csv_with_request_ids = "entity,key,value,source,request_id\ne,k,X,a,r1\ne,k,Y,a,r1\n"
    assert store.import_claims(write_table(csv_with_request_ids)).duplicates == 1
    assert store.write("e", "k", "X", source="a", request_id="r1").cause == "import"


def test_last_undated_row_is_the_source_vote(store, write_table):
    store.import_claims(write_table("entity,key,value,source\ne,k,X,a\ne,k,Y,a\ne,k,X,a\n"))
    assert store.read("e", "k").value == "X"


def test_columns_are_mapped_and_unused_columns_reported(store, write_table):
    path = write_table("Company,Field,Said,Colour\nAcme,ceo,Kim,red\n")
    result = store.import_claims(path, source="s", map={"entity": "company", "key": "Field", "value": "Said"})
    assert store.read("Acme", "ceo").value == "Kim"
    assert "'Colour'" in result.warnings[0]


@pytest.mark.store_only("a server has a database")
def test_dry_run_validates_file_and_creates_no_database(store, write_table):
    assert store.import_claims(write_table(CLEAN_CSV), dry_run=True).claims == 3
    assert not store.exists()


def test_wide_tables_share_normalized_keys(store, write_table):
    wide_options = {"wide": True, "entity_column": "firm", "missing": ["N/A"]}
    first_result = store.import_claims(
        write_table("Firm,Net Sales,CEO\nAcme,10,\nBolt,n/a,Kim\nAcme,11,\n"), source="a", **wide_options
    )
    assert (first_result.claims, "'Acme'" in first_result.warnings[0]) == (3, True)
    store.import_claims(write_table("firm,net_sales\nAcme,12\n"), source="b", **wide_options)
    assert store.read("Acme", "Net Sales").alternatives[0].value == "12"
    assert store.export(wide=True, format="csv").splitlines() == [
        "Firm,Net Sales,CEO",
        "Acme,11,",
        "Bolt,,Kim",
    ]


TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
FORMULA_LIKE_TEXTS = st.builds(
    str.__add__, st.sampled_from(["", "=", "+", "-", "@", "'", "'=", "\t", " ="]), TEXTS
)
JSON_VALUES = st.recursive(
    FORMULA_LIKE_TEXTS | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(TEXTS, children, max_size=2),
    max_leaves=3,
)


@settings(max_examples=25)
@given(
    st.lists(JSON_VALUES, min_size=1, max_size=5), st.sampled_from(["csv", "jsonl", "json"]), st.booleans()
)
def test_exported_values_are_escaped_and_round_trip(make_store, tmp_path, values, format, claims):
    store, copy = make_store(), make_store()
    for number, value in enumerate(values):
        store.write("=e", f"@k{number}", value, source="+s")
    export_text = store.export(claims=claims, format=format)
    if format == "csv":
        for cell in (cell for row in csv.reader(io.StringIO(export_text, newline="")) for cell in row):
            assert cell[:1] not in ("=", "@", "\t", "\r")
            assert cell[:1] not in ("+", "-") or float(cell) is not None
    (tmp_path / "out").write_bytes(export_text.encode())
    copy.import_claims(tmp_path / "out")
    assert [belief.value for belief in copy.read_all("=e")] == values


def test_maximally_nested_value_round_trips(store, make_store, write_table):
    nested_value = "core"
    for _ in range(limits.NESTING):
        nested_value = [nested_value]
    store.write("e", "k", "X", source="a")
    store.write("e", "k", nested_value, source="b")
    copy = make_store()
    copy.import_claims(write_table(store.export(claims=True), "record.jsonl"))
    assert copy.read("e", "k").alternatives[0].value == nested_value


def test_edited_export_is_reevaluated(store, make_store, write_table):
    store.write("e", "k", "X", source="a", confidence=90)
    store.write("e", "k", "Y", source="b")
    copy = make_store()
    copy.import_claims(write_table(store.export(claims=True).splitlines()[1], "record.jsonl"))
    assert copy.read("e", "k").value == "Y"


def test_export_from_newer_version_is_rejected(store, write_table):
    row = '{"entity": "e", "key": "k", "value": 1, "source": "a", "beliefkit_format": 4}'
    with pytest.raises(InvalidInput, match="Upgrade beliefkit"):
        store.import_claims(write_table(row, "record.jsonl"))


@pytest.mark.parametrize("dry_run", [False, True])
def test_dry_run_rejects_invalid_settings_like_import(store, make_store, write_table, dry_run):
    store.trust("a", 0.25)
    edited_path = write_table(store.export(claims=True).replace("0.25", "25"), "record.jsonl")
    with pytest.raises(InvalidInput, match="trust row for 'a' was refused"):
        make_store().import_claims(edited_path, dry_run=dry_run)


def test_failed_export_keeps_previous_export_and_database(tmp_path):
    db, backup = tmp_path / "memory.db", tmp_path / "backup.jsonl"
    with Store(db) as store:
        store.write("e", "k", "v", source="a")
        store.export(backup, claims=True)
        for invalid_path in (db, tmp_path, tmp_path / "absent" / "backup.jsonl"):
            with pytest.raises(InvalidInput, match=r"Specify another|Specify a path"):
                store.export(invalid_path)
        export_text = store.export(claims=True)
    db.write_bytes(db.read_bytes()[:5000])
    with Store(db) as store, pytest.raises(StorageError):
        store.export(backup, claims=True)
    assert backup.read_text() == export_text
    assert not list(tmp_path.glob(".beliefkit*"))


@pytest.mark.parametrize(
    "edit", [{"entity": "f"}, {"key": "j"}, {"summary": "gone"}, {"metadata": {}}, {"confidence": 5}]
)
def test_restored_belief_reflects_edited_claim(store, make_store, write_table, edit):
    store.write("e", "k", "X", source="a", summary="secret", metadata={"secret": 1})
    row, copy = json.loads(store.export(claims=True)) | edit, make_store()
    copy.import_claims(write_table(json.dumps(row), "record.jsonl"))
    belief = copy.read(row["entity"], row["key"])
    assert {name: getattr(belief, name) for name in edit} == edit


def test_restored_naive_timestamp_is_utc(store, make_store, write_table):
    verdict, copy = store.write("e", "k", "X", source="a"), make_store()
    copy.import_claims(write_table(store.export(claims=True).replace('00Z"', '00"'), "record.jsonl"))
    assert copy.history("e", "k")[0].held_from == verdict.at


def test_imported_retracted_claim_can_be_explained_and_replayed(store, make_store, write_table):
    store.write("e", "k", "X", source="a", request_id="r")
    store.retract("e", "k", source="a")
    other = make_store()
    other.write("f", "k", "Y", source="b")
    other.import_claims(write_table(store.export(claims=True), "record.jsonl"))
    assert [claim.status for claim in other.why("e", "k").earlier_claims] == ["retracted"]
    assert other.write("e", "k", "X", source="a", request_id="r").belief is None


@pytest.mark.parametrize(
    "options", [{"map": {"summary": "Value"}}, {"map": {"source": "key"}, "rulings": True}]
)
def test_map_cannot_consume_required_column(store, write_table, options):
    with pytest.raises(InvalidInput, match=r"Add `?map"):
        store.import_claims(write_table("entity,key,value,ruling\ne,k,v,v\n"), source="a", **options)


def test_last_row_is_the_source_vote_despite_duplicates(store, write_table):
    path = write_table("entity,key,value\ne,k,X\ne,k,X\ne,k,Y\ne,k,X\n")
    for expected_count in (3, 0):
        assert store.import_claims(path, source="a", observed_at="2025", again=True).claims == expected_count
        assert store.read("e", "k").value == "X"


@pytest.mark.store_only("no URL can hold broken Unicode")
def test_duplicate_import_detection_ignores_option_order(store, write_table):
    path, missing_markers = write_table("a,b,value\ne,k,X\n"), ["N/A", "\udcff"]
    store.import_claims(path, source="s", map={"entity": "a", "key": "b"}, missing=missing_markers)
    result = store.import_claims(
        path, source="S", map={"key": "b", "entity": "a"}, missing=missing_markers[::-1]
    )
    assert result.already_imported


def test_rows_with_conflicting_request_id_are_reported(store, write_table):
    store.write("e", "k", "X", source="a", request_id="1")
    result = store.import_claims(
        write_table("entity,key,value,request_id\ne,k,Y,1\nf,k,X,2\nf,k,X,2\n"), source="a"
    )
    assert (result.claims, [text.partition("other claims: ")[2] for text in result.warnings]) == (1, ["'1'."])
