"""Small inputs that a naive merge gets wrong, with the result that `combine` gives without options."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from beliefkit import InvalidInput, combine


@pytest.fixture
def run(tmp_path):
    """Return a function that combines CSV texts, in which " / " separates rows."""

    def run_combine(*texts, on="id", **options):
        paths = [tmp_path / f"{name}.csv" for name in "abcde"[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace(" / ", "\n") + "\n")
        result = combine(paths, on=on, out=tmp_path / "out.csv", **options)
        result.lines = " / ".join((tmp_path / "out.csv").read_text("utf_8_sig").splitlines()[1:])
        return result

    return run_combine


CASES = {
    "first_file_wins_tie": (
        [f"id,country,revenue / {rows}" for rows in ("A,USA, / B,France,500", "A,US, / B,France,300")]
        + ["id,country,revenue / A,US, / B,France,"],
        "A,United States, / B,France,500",
        1,
    ),
    "account_numbers_have_no_tolerance": (
        [f"id,account / A,{number} / B,40099999 / C,51230000" for number in (40012345, 40012399)],
        "A,40012345 / B,40099999 / C,51230000",
        1,
    ),
    "money_has_no_tolerance": (["id,amount / A,10000.00", "id,amount / A,10090.00"], "A,10000.00", 1),
    "coordinates_have_no_tolerance": (["id,latitude / A,51.47", "id,latitude / A,51.15"], "A,51.47", 1),
    "newer_row_beats_two_stale_rows": (
        ["id,email,updated_at / A,old@example.org,2019-03-01"] * 2
        + ["id,email,updated_at / A,new@example.org,2026-03-01"],
        "A,new@example.org,2026-03-01",
        1,
    ),
    "code_na_stays_and_count_na_goes": (
        ["id,region,staff / A,NA,NA", "id,region,staff / A,NA,7"],
        "A,NA,7",
        0,
    ),
    "codes_that_resemble_placeholders": (["id,iata / A,NAN / B,NAT"] * 2, "A,NAN / B,NAT", 0),
    "equal_values_in_other_forms": (
        [f"id,revenue,listed,country / A,{row}" for row in ("900000,0,Canada", "1.2M,Y,US")]
        + ["id,revenue,listed,country / A,1200000,true,United States"],
        "A,1200000,true,United States",
        3,
    ),
    "date_order_by_source": (
        [f"id,day / A,{day}" for day in ("25/12/2024", "12/25/2024", "2024-12-25")],
        "A,2024-12-25",
        0,
    ),
    "address_comes_from_one_row": (
        ["id,street,city,zip / A,1 Mill Rd,,", "id,street,city,zip / A,9 High St,York,YO1"],
        "A,9 High St,York,YO1",
        1,
    ),
    "thousands_point_in_semicolon_file": (["id;staff / A;1.200", "id,staff / A,1200"], "A,1200", 0),
    "decimal_comma_is_not_written": (["id;price / A;10500,50", "id,price / A,10500.50"], "A,10500.50", 0),
    "spellings_of_key": (
        ["id,v / 00123,x / 789,y / ab-1,z", "id,v / 123,x / 789.0,y / AB-1,z"],
        "00123,x / 789,y / ab-1,z",
        0,
    ),
    "namesakes_are_not_blended": (
        ["id,city,pin / Pat,Leeds,111 / Pat,York,"] * 2,
        "Pat,Leeds,111 / Pat,York,",
        0,
    ),
    "repeated_address_keeps_both_rows": (
        ["id,city / 12 Main St,Leeds / 12 Main St,York", "id,city / 12 Main St,Leeds"],
        "12 Main St,Leeds / 12 Main St,York",
        0,
    ),
    "most_frequent_spelling": ([f"id,city / A,{city}" for city in ("LEEDS", "Leeds", "Leeds")], "A,Leeds", 0),
    "separator_line": (["sep=; / id;v / A;x", "id,v / A,x"], "A,x", 0),
}


@pytest.mark.parametrize(("texts", "expected", "dispute_count"), CASES.values(), ids=CASES)
def test_default_result(run, texts, expected, dispute_count):
    result = run(*texts)
    assert (result.lines, len(result.conflicts)) == (expected, dispute_count)


@pytest.mark.parametrize(
    ("heading", "value", "placeholder"),
    [
        *(("city", "Leeds", text) for text in ("N/A", "TBD", "Not available", "null", r"\N")),
        ("phone", "01134960000", "0000000000"),
        ("born", "1984-05-06", "1900-01-01"),
        ("born", "1984-05-06", "0000-00-00"),
        ("staff", "12", "-999"),
    ],
)
def test_placeholder_never_beats_value(run, heading, value, placeholder):
    result = run(*(f"id,{heading} / A,{cell}" for cell in (placeholder, placeholder, value)))
    assert (result.lines, result.conflicts) == (f"A,{value}", [])


def test_two_column_key_keeps_every_row(run):
    rows = "Leeds,X1,10 / Leeds,X2,20 / York,X1,11 / York,X2,21"
    assert run(*[f"store,sku,price / {rows}"] * 2, on=["store", "sku"]).lines == rows


def test_company_named_total_is_no_totals_row(run):
    assert run(*["id,staff / Shell,90 / Total,100 / BP,70"] * 2).warnings == []


def test_two_sources_are_checked_on_their_disputes(run):
    result = run("id,v / A,x / B,y / C,z / D,w", "id,v / A,x / B,y / C,q")
    assert [(row["checked"], row["agreed"]) for row in result.sources] == [(3, 2), (3, 2)]
    assert "a tie goes to a" in result.assumed[-1]


def test_one_table_is_deduplicated(run):
    people = ["Ann Lee,1980-01-02,Leeds", "Bob Ray,1975-06-07,York", "Cy Fox,1991-11-12,Hull"]
    rows = (f"{number},{person}" for number, person in enumerate([*people, *people[:2]], 1))
    result = run(" / ".join(["id,name,born,city", *rows]), match=True)
    assert [row["name"] for row in result.table] == ["Ann Lee", "Bob Ray", "Cy Fox"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("INV-1003", "INV-1005"),
        ("Fund II LP", "Fund III LP"),
        ('"Flat 14A, 3 Mill Road"', '"Flat 14C, 3 Mill Road"'),
        ("Mia Sample", "Zoe Sample"),
    ],
)
def test_match_keeps_distinct_names_apart(run, first, second):
    shared = "id,plan,city / Acme,free,York / Birch,team,Hull / Coral,basic,Bath / Dune,trial,Ely"
    assert len(run(*(f"{shared} / {name},gold,Leeds" for name in (first, second)), match=True).table) == 6


def test_own_ids_are_not_joined_or_voted_on(run):
    result = run(
        "id,name,city / 1,Acme Tools,Leeds / 2,Birch Mills,York / 3,Coral Foods,Hull",
        "id,name,city / 1,Birch Mills,York / 2,Dune Travel,Bath / 3,Acme Tools,Leeds",
        match=True,
    )
    assert [row["name"] for row in result.table] == [
        "Acme Tools",
        "Birch Mills",
        "Coral Foods",
        "Dune Travel",
    ]
    assert result.conflicts == []


def test_headerless_file_needs_only_advised_option(run):
    with pytest.raises(InvalidInput, match="header_rows=0"):
        run("A,x / B,y", on="id")
    assert run("A,x / B,y", "B,y / C,z", on="1", header_rows=0).lines == "A,x / B,y / C,z"


@pytest.mark.parametrize(
    "document",
    [
        {"count": 1, "results": [{"id": "A", "city": "Leeds"}]},
        {"A": {"city": "Leeds"}, "B": {"city": None}},
        [{"id": "A", "address": {"city": "Leeds"}}],
    ],
    ids=["wrapped", "keyed", "nested"],
)
def test_json_is_compared_with_compressed_csv(tmp_path, document):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id,city\nA,York\n"))
    (tmp_path / "b.json").write_text(json.dumps(document))
    (conflict,) = combine([tmp_path / "a.csv.gz", tmp_path / "b.json"], on="id").conflicts
    assert (conflict["key"], conflict["sources"], conflict["alternatives"][:5]) == ("city", "a", "Leeds")


def test_unsupported_format_is_named(tmp_path):
    (tmp_path / "a.xml").write_text('<?xml version="1.0"?>\n<rows><row id="A"/></rows>')
    with closing(sqlite3.connect(tmp_path / "b.db")) as connection:
        connection.execute("CREATE TABLE firms (id)")
    for name, message in (("a.xml", "XML"), ("b.db", "SQLite")):
        with pytest.raises(InvalidInput, match=message):
            combine([tmp_path / name], on="id")
