"""`combine` decides which rows are one entity: by key, by matching, and by checked pairs."""

import csv
import io
import random

import pytest
from openpyxl import load_workbook

from beliefkit import InvalidInput, Store, combine


def parse_rows(text):
    return list(csv.DictReader(io.StringIO(text.replace(" / ", "\n"))))


def combine_texts(*texts, **options):
    return combine({source: parse_rows(text) for source, text in zip("abc", texts, strict=False)}, **options)


def list_rows(result):
    return [tuple(row.values()) for row in result.table]


def list_entities(result):
    return [link["entity"] for link in result.links]


def generate_people(count, seed):
    rng = random.Random(seed)

    def generate_word():
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))

    return [
        {
            "first_name": (first_name := generate_word()),
            "surname": generate_word(),
            "born": f"{rng.randint(1950, 2005)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "city": rng.choice(["Leeds", "York", "Hull", "Bath"]),
            "email": f"{first_name}{rng.randrange(100)}@example.com",
        }
        for _ in range(count)
    ]


def corrupt_row(row, rng):
    column = rng.choice(list(row))
    return row | {column: rng.choice([None, row[column][:2] + row[column][3:]])}


PEOPLE = (
    "name,born,email / Ann Lee,1980-03-04,ann@example.com / Bob Ray,1975-11-30,bob@example.org / "
    "Anne Lee,1980-03-04,ann@example.com / Cy Young,1991-07-21,cy@example.net"
)


def test_one_small_table_is_deduplicated_without_key():
    result = combine_texts(PEOPLE, match=True)
    assert [row["entity"] for row in result.table] == ["E1", "E2", "E3"]
    assert [(link["source"], link["row"], link["entity"]) for link in result.links] == [
        *(("a", 0, "E1"), ("a", 1, "E2"), ("a", 2, "E1"), ("a", 3, "E3"))
    ]
    assert [0.9 < link["probability"] < 1 for link in result.links] == [True, False, True, False]


def test_rows_are_not_joined_without_key_or_match():
    result = combine_texts("v / x / x")
    assert list_rows(result) == [("E1", "x"), ("E2", "x")]
    assert "No rows were joined" in result.warnings[0]


@pytest.mark.parametrize("table_count", [1, 3])
def test_duplicates_are_found_within_and_across_tables(table_count):
    rng, people = random.Random(table_count), generate_people(60, 1)
    rows = [
        (number, corrupt_row(row, rng)) for number, row in enumerate(people) for _ in range(1 + number % 4)
    ]
    rng.shuffle(rows)
    parts = [rows[start::table_count] for start in range(table_count)]
    result = combine([[row for _, row in part] for part in parts], match=True)
    pairs = set(zip((number for part in parts for number, _ in part), list_entities(result), strict=True))
    assert len(pairs) == len(result.table) == len(people)


def test_store_deduplicates_one_table_as_combine_does():
    people = generate_people(30, 2)
    rows = [{"id": str(number), **row} for number, row in enumerate(people + people[:10])]
    assert len(combine([rows], on="id", match=True).table) == 30
    with Store(":memory:") as store:
        store.import_claims(rows, wide=True, entity_column="id", source="crm")
        merged = {frozenset((match.a, match.b)) for match in store.match(apply=True) if match.merged}
    assert merged == {frozenset((str(number), str(number + 30))) for number in range(10)}


def test_composite_key_keeps_every_row():
    text = "store,sku,price / Leeds,X1,10 / Leeds,X2,20 / York,X1,11 / York,X2,21"
    result = combine_texts(text, "sku,shop,price / x2,York,22", text, on=["store", "sku", "shop"])
    assert [row[:2] for row in list_rows(result)] == [(s, k) for s in ("Leeds", "York") for k in ("X1", "X2")]
    assert [conflict["entity"] for conflict in result.conflicts] == ["York / X2"]


def test_part_of_composite_key_is_refused():
    with pytest.raises(InvalidInput, match="source 'b' has 'store'"):
        combine_texts("store,sku,v / Leeds,X1,1", "store,v / Leeds,2", on=["store", "sku"])


@pytest.mark.parametrize("match", [False, True])
def test_repeated_key_is_not_blended(match):
    result = combine_texts(
        "name,city,tel / Pat,Leeds,111 / Pat,York,", "name,city / Pat,York", on="name", match=match
    )
    assert [(row["name"], row["city"], bool(row["tel"])) for row in result.table] == [
        *(("Pat", "Leeds", True), ("Pat", "York", False))
    ]
    assert list_entities(result) == ["Pat", "Pat (2)", "Pat (2)"]
    result = combine_texts(
        "address,town / 12 Main St,Leeds / 12 Main St,York",
        "address,town / 12 Main St,York / 12 Main St,Leeds / 12 Main St,Leeds",
        on="address",
        match=match,
    )
    assert (list_rows(result), result.conflicts) == ([("12 Main St", "Leeds"), ("12 Main St", "York")], [])


def test_key_spellings_join_only_where_unambiguous():
    result = combine_texts(
        "id,v / 00123,a / 789,b / ab-1,c / 07,d / 7,e", "id,w / 123,a / 789.0,b / AB-1,c / 007,f", on="id"
    )
    assert list_entities(result)[5:] == ["00123", "789", "ab-1", "007"]


def test_own_ids_are_listed_and_not_voted_on():
    result = combine_texts("code,id,v / A,1,x / B,2,y", "code,id,v / B,71,y / A,72,x", on="code")
    assert result.table[0] == {"code": "A", "id (a)": "1", "id (b)": "72", "v": "x"}
    assert result.conflicts == []
    shared = combine_texts("code,tax_id / A,1 / B,2 / C,3", "code,tax_id / A,1 / B,2 / C,4", on="code")
    assert [conflict["key"] for conflict in shared.conflicts] == ["tax_id"]


def test_equal_row_numbers_do_not_join_different_companies():
    texts = (
        "id,name,city / 1,Acme Corp,Leeds / 2,Birch Mills,York / 3,Coral Foods,Hull",
        "id,name,city / 1,Birch Mills,York / 2,Dune Travel,Bath / 3,Acme Corp,Leeds",
    )
    result = combine_texts(*texts, on="id", match=True)
    assert [(row["id (a)"], row["id (b)"], row["name"]) for row in result.table] == [
        *(
            ("1", "3", "Acme Corp"),
            ("2", "1", "Birch Mills"),
            ("3", None, "Coral Foods"),
            (None, "2", "Dune Travel"),
        )
    ]
    assert "own numbering" in combine_texts(*texts, on="id").warnings[0]


@pytest.mark.parametrize("row_count", [1, 4, 30])
@pytest.mark.parametrize("on", ["name", None])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Fund II LP", "Fund III LP"),
        ("Flat 14A, 3 Mill Road", "Flat 14C, 3 Mill Road"),
        ("Mia Sample", "Zoe Sample"),
        ("Seven & I Holdings", "Seven Kings Holdings Inc"),
    ],
)
def test_siblings_are_not_merged(first, second, on, row_count):
    sibling, *people = (
        {"name": f"{row['first_name']} {row['surname']}", "born": row["born"], "email": row["email"]}
        for row in generate_people(row_count + 1, 3)
    )
    result = combine([[*people, sibling | {"name": name}] for name in (first, second)], on=on, match=True)
    assert len(result.table) == row_count + 2
    doubtful = result.pairs[0]
    assert (doubtful["merged"], 0.1 <= doubtful["probability"] < 0.5) == (False, True)
    assert "name differs" in doubtful["reason"]


def test_twins_in_given_name_column_are_not_merged():
    header, other = "first_name,surname,born,address", "Tom,Hale,2011-02-03,9 High St"
    texts = [f"{header} / {name},Sample,2015-06-01,4 Mill Rd / {other}" for name in ("Mia", "Zoe")]
    assert [row["first_name"] for row in combine_texts(*texts, match=True).table] == ["Mia", "Tom", "Zoe"]


def test_different_keys_of_shared_system_are_not_merged():
    shared = "id,plan,city / INV-1001,gold,Leeds / INV-1002,basic,York / INV-1004,plus,Hull"
    result = combine_texts(
        f"{shared} / INV-1003,team,Bath", f"{shared} / INV-1005,team,Bath", on="id", match=True
    )
    assert len(result.table) == 5
    stocks = "ticker,company,city / GOOG,Alphabet Inc,Mountain View / GOOGL,Alphabet Inc,Mountain View"
    stocks += " / KO,Coca-Cola,Atlanta"
    assert len(combine_texts(stocks, stocks, on="ticker", match=True).table) == 3
    assert len(combine_texts(stocks, on="ticker", match=True).table) == 3


def test_different_codes_in_value_column_are_not_merged():
    shared = "invoice,plan,city / INV-1001,gold,Leeds / INV-1002,basic,York"
    texts = f"{shared} / INV-1003,team,Bath", f"{shared} / INV-1005,team,Bath"
    assert len(combine_texts(*texts, match=True).table) == 4


@pytest.mark.parametrize(
    ("first", "second", "entity_count"),
    [("Invesco", "Invesco Canada", 4), ("Orkla", "Orkla Foods Norge", 4), ("9 Mill Road", "9 Mill Rd", 3)],
)
def test_subsidiary_stays_apart_and_abbreviation_merges(first, second, entity_count):
    shared = "name,city,industry / Acme Corp,Leeds,tools / Globex,York,energy"
    texts = [f"{shared} / {name},Oslo,finance" for name in (first, second)]
    assert len(combine_texts(*texts, on="name", match=True).table) == entity_count


def test_columns_are_aligned_without_key():
    people = generate_people(12, 4)
    renamed = [
        dict(zip(["fn", "family", "dob", "town", "contact"], row.values(), strict=True)) for row in people
    ]
    result = combine([people, [dict(reversed(row.items())) for row in renamed[::-1]]], match=True)
    assert (len(result.table), list(result.table[0])) == (12, ["entity", *people[0]])


def test_checked_pairs_overrule_matching():
    (pair,) = combine_texts(PEOPLE, match=True).pairs
    assert len(combine_texts(PEOPLE, match=True, checked_pairs=[pair | {"same": "no"}]).table) == 4
    text, answers = "id,v / A,1 / B,2 / C,3", parse_rows("a,b,same / A,B,yes / B,C, / A,Z,no")
    result = combine_texts(text, on="id", checked_pairs=answers)
    assert list_entities(result) == ["A", "A", "C"]
    assert "no table has: 'Z'" in result.warnings[0]
    with pytest.raises(InvalidInput, match="'A' and 'C' are marked no"):
        combine_texts(text, on="id", checked_pairs=parse_rows("a,b,same / A,B,yes / B,C,yes / A,C,no"))


def test_previous_keeps_entities_when_rows_move_change_and_disappear(tmp_path):
    people, links = generate_people(25, 5), tmp_path / "links.csv"
    before = combine({"crm": people[:20] + people[:5]}, match=True, links=links)
    rows = people[1:] + people[1:3]
    rows[10] = rows[10] | {"city": "Ely"}
    random.Random(0).shuffle(rows)
    after = combine({"crm": rows}, match=True, previous=links, links=links)
    old, new = ({row["email"]: row["entity"] for row in result.table} for result in (before, after))
    assert {email: new[email] for email in old.keys() & new.keys()}.items() < old.items()
    assert sorted(new[email] for email in new.keys() - old.keys()) == [f"E{n}" for n in range(21, 26)]


def test_cli_writes_links_and_reads_its_workbook_as_previous(cli, tmp_path):
    header, *lines = PEOPLE.split(" / ")
    (tmp_path / "people.csv").write_text("\n".join([header, *lines]))
    assert cli("combine", "people.csv", "--match", "--out", "old.xlsx", "--pairs", "pairs.csv").code == 0
    assert {"Links", "Pairs"} <= set(load_workbook(tmp_path / "old.xlsx").sheetnames)
    (tmp_path / "people.csv").write_text("\n".join([header, *reversed(lines)]))
    cli("combine", "people.csv", "--match", "--previous", "old.xlsx", "--links", "links.csv")
    links = csv.DictReader(io.StringIO((tmp_path / "links.csv").read_text("utf_8_sig")))
    assert [link["entity"] for link in links] == ["E3", "E1", "E2", "E1"]
    assert "one of the tables" in cli("combine", "people.csv", "--links", "people.csv").err
    assert "sheet Links" in cli("combine", "people.csv", "--previous", "pairs.csv").err


def test_skipped_row_has_link_without_entity():
    links = combine_texts("id,v / A,1 / ,2", on="id").links
    assert [(link["entity"], link["probability"]) for link in links] == [("A", 1), (None, None)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("start_date", "end_date"),
        ("sales 2024", "Sales2025"),
        ("min price", "maxPrice"),
        ("phone1", "phone2"),
    ],
)
def test_counterpart_columns_are_not_aligned(first, second):
    texts = [f"id,{heading} / A,10 / B,20 / C,30" for heading in (first, second)]
    assert list(combine_texts(*texts, on="id", match=True).table[0]) == ["id", first, second]


def test_columns_are_aligned_although_their_values_have_other_forms():
    result = combine_texts(
        "mail,Name,Signed up,Nation,Phone / a@acme.example,Acme Ltd,25.12.2024,UK,+44 20 7946 0001"
        " / b@brill.example,Brill GmbH,01.02.2023,Germany,+49 30 901820"
        " / c@corvid.example,Corvid Inc,14.07.2022,USA,+1 202 555 0142",
        "company,mail,tel,country,start / Acme,a@acme.example,+442079460001,United Kingdom,2024-12-25"
        " / Brill,b@brill.example,+4930901820,DE,2023-02-01"
        " / Corvid,c@corvid.example,+12025550142,United States,2022-07-14",
        match=True,
    )
    assert list(result.table[0]) == ["entity", "mail", "Name", "Signed up", "Nation", "Phone"]


def test_national_number_agrees_with_its_international_form_among_other_countries():
    first = "id,phone / A,+44 20 7946 0001 / B,+44 20 7946 0002 / C,+49 30 901820"
    result = combine_texts("id,phone / A,020 7946 0001", first, on="id")
    assert (list_rows(result)[0], result.conflicts) == (("A", "+442079460001"), [])


def test_national_and_international_phone_columns_are_aligned():
    first = "id,phone / A,0113 496 0001 / B,0113 496 0555 / C,020 7946 0000"
    second = "id,Tel / A,+44 113 496 0001 / B,+44 113 496 0555 / C,+44 20 7946 0000"
    assert list_rows(combine_texts(first, second, on="id", match=True))[0] == ("A", "+441134960001")


@pytest.mark.parametrize("match", [False, True])
def test_placeholder_key_joins_no_rows(match):
    result = combine_texts("id,city / TBD,Hull / A1,Bath", "id,owner / TBD,Sue / A1,Jo", on="id", match=match)
    assert list_rows(result) == [("TBD", "Hull", None), ("A1", "Bath", "Jo"), ("TBD", None, "Sue")]
    totals = [f"region,{heading} / North,1 / Unknown,2" for heading in ("staff", "sales")]
    assert len(combine_texts(*totals, on="region", match=match).table) == 2


def test_previous_survives_renumbered_ids_and_new_column():
    before = combine_texts(
        "id,name,email,city / 1,Ann Lee,ann@example.com,Leeds / 2,Cy Young,cy@example.net,Hull", match=True
    )
    text = "id,name,email,city,age / 2,Ed Fox,ed@example.org,Hull,30 / 3,Ann Lee,ann@example.com,Ely,41"
    assert list_entities(combine_texts(text, match=True, previous=before.links)) == ["E3", "E1"]


def test_recipe_keeps_own_ids_when_they_coincide(tmp_path):
    recipe, first = tmp_path / "recipe.toml", "id,name / 1,Acme / 2,Birch"
    before = combine_texts(first, "id,name / 7,Acme / 8,Birch", on="name", save_recipe=recipe)
    after = combine_texts(first, "id,name / 1,Acme / 2,Birch", recipe=recipe)
    assert list(after.table[0]) == list(before.table[0]) == ["name", "id (a)", "id (b)"]


def test_float_ids_equal_integer_ids():
    tables = [
        [{"name": "Acme", "id": convert(1)}, {"name": "Birch", "id": convert(2)}] for convert in (int, float)
    ]
    assert list_rows(combine(tables, on="name")) == [("Acme", 1), ("Birch", 2)]
