"""Equivalent numbers, dates and spellings, and the schemas that the store suggests for them."""

import json

import openpyxl
import pytest

from beliefkit import InvalidInput


def write_values(store, *values, key="k", entity="e"):
    return [store.write(entity, key, value, source=f"s{n}") for n, value in enumerate(values)][-1]


def get_value_groups(store):
    return [sorted(str(backing.value) for backing in group.sources) for group in store.why("e", "k").values]


def import_wide_table(store, path, source, **options):
    return store.import_claims(path, wide=True, entity_column="id", source=source, **options)


@pytest.mark.parametrize("kind", ["number", "quantity"])
def test_unitless_number_agrees_with_sole_currency(store, kind):
    store.schema("k", **{kind: True})
    verdict = write_values(store, 100, "$100", "100.00 USD")
    assert (verdict.action, verdict.belief.value, verdict.belief.alternatives) == ("confirmed", "$100", [])
    assert [record.agreed for record in store.trust()] == [1, 1, 1]
    store.write("e", "k", "¥100", source="tokyo")
    assert get_value_groups(store) == [["$100", "100.00 USD"], ["100"], ["¥100"]]
    store.retract("e", "k", "tokyo")
    assert get_value_groups(store) == [["$100", "100", "100.00 USD"]]
    assert write_values(store, "-$5", -5, "(5)", "−5", entity="debt").belief.alternatives == []
    assert write_values(store, "$100", "€100", entity="price").contested


@pytest.mark.parametrize(
    ("schema", "spellings", "expected"),
    [
        ({"number": True}, ["4", "004", "4.0"], "004"),
        ({"dates": "dmy"}, ["2025", "2025-01", "2025-01-01"], "2025-01-01"),
        ({"dates": "dmy"}, ["45750", "03/04/2025"], "03/04/2025"),
        ({"ignore": "accents"}, ["Bogota", "Bogotá", "BOGOTA"], "Bogotá"),
        ({"ignore": ["accents"]}, ["Lodz", "Łódź"], "Łódź"),
        ({"ignore": "punctuation"}, ["1268", "1-268", "+1-268"], "+1-268"),
        ({"ignore": "Accents, punctuation"}, ["El Aaiun", "El-Aaiún"], "El-Aaiún"),
        ({"same": {"Wien": "Vienna"}}, ["wien", "Vienna"], "Vienna"),
        ({"same": ["Wien=Vienne", "Vienne=Vienna"]}, ["Wien", "Vienne", "Vienna"], "Vienna"),
        ({"many": True, "number": True}, ["5", "$5"], ["$5"]),
    ],
)
def test_belief_uses_most_complete_spelling(store, schema, spellings, expected):
    write_values(store, *spellings)
    store.schema("k", **schema)
    assert store.read("e", "k").value == expected
    assert get_value_groups(store) == [sorted(spellings)]


def test_ruling_and_owner_keep_their_spelling(store):
    store.schema("k", ignore="accents")
    write_values(store, "Bogotá", "Bogota")
    store.owner("s1")
    assert store.read("e", "k").value == "Bogota"
    assert store.write("e", "k", "BOGOTA", source="me", force=True).belief.value == "BOGOTA"


def test_ignore_punctuation_keeps_significant_symbols(store):
    store.schema("k", ignore="punctuation")
    values = ["15", "1.5", "1,5", "-15", "15%", "C", "C++", "C#", "?", "!"]
    write_values(store, *values)
    assert len(get_value_groups(store)) == len(values)


def test_schema_options_accumulate_and_can_be_cleared(store):
    store.schema("k", same={"Wien": "Vienna"}, ignore="accents")
    assert store.schema("k", same=["Roma=Rome"]).same == {"Wien": "Vienna", "Roma": "Rome"}
    assert store.schema("k", same=["wien="]).same == {"Roma": "Rome"}
    cleared_schema = store.schema("k", same="none", ignore="none", number=True, digits=2)
    assert (cleared_schema.same, cleared_schema.ignore) == ({}, [])
    assert store.schema("k", quantity=True).model_dump(exclude_defaults=True, exclude={"warning"}) == {
        "key": "k",
        "quantity": True,
        "within": "1%",
    }
    assert store.schema("k", within=0.50).within == "0.5"
    assert store.schema("k", quantity=False).within is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "1%"}, "needs quantity=True"),
        ({"quantity": True, "within": "close"}, "tolerance 'close'"),
        ({"quantity": True, "within": -1}, "tolerance -1"),
        ({"quantity": True, "within": float("nan")}, "tolerance nan"),
        ({"quantity": True, "within": "100%"}, "under 100%"),
        ({"quantity": True, "list": True}, "Turn one off"),
        ({"split": ","}, "needs list=True"),
        ({"list": True, "split": ""}, "split is invalid"),
        ({"ignore": "vowels"}, "not 'vowels'"),
        ({"ignore": "accents", "exact": True}, "exact=True cannot be combined with `ignore`"),
        ({"same": ["Wien"]}, "has no ="),
        ({"same": {"": "x"}}, "blank"),
        ({"same": {str(n): "x" for n in range(10_001)}}, "10,000 pairs"),
        ({"apply": True}, "needs suggest=True"),
        ({"suggest": True, "number": True}, "Use it alone"),
    ],
)
def test_invalid_schema_is_rejected(store, options, message):
    with pytest.raises(InvalidInput, match=message):
        store.schema("k", **options)
    assert store.schema("k") == store.schema("other").model_copy(update={"key": "k"})


def test_unparsable_values_are_counted_and_listed(store, write_table):
    write_values(store, "N/A", "about 5", "N/A", "1 200")
    assert store.schema("k", number=True).warning == (
        "3 values of 'k' could not be read as a number, and will compare as text: 'N/A', 'about 5'."
    )
    assert "is not a number" in store.write("e", "k", "lots", source="s0").warning
    (warning,) = import_wide_table(store, write_table("id,k\nA,5\nB,lots\n"), "file").warnings
    assert warning.startswith("1 value of 'k'") and warning.endswith("'lots'.")


GERMAN_CSV = """id;sales;host;since
A;1.200,50 €;10.0.0.1;1.2.2020
B;3.400;192.168.100.200;3.4.2021
C;(7,5);10.0.0.2;
"""


def test_locale_sets_number_format(store, write_table):
    assert import_wide_table(store, write_table(GERMAN_CSV), "de", locale="de").warnings == []
    assert [store.read(entity, "sales").value for entity in "ABC"] == ["1200.50 €", "3400", "(7.5)"]
    assert [belief.value for belief in store.read_all("B")] == ["192.168.100.200", "3400", "2021-04-03"]
    long_table = write_table("entity;key;value\nD;n;1.000\nE;n;2,5\nF;n;3.25\n")
    (warning,) = store.import_claims(long_table, source="de", locale="de-DE").warnings
    assert "1 number could not be read" in warning and "'3.25'" in warning
    assert store.read("D", "n").value == "1000"


def test_locale_does_not_affect_numeric_workbook_cells(store, tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "n"], ["A", 1.234], ["B", "1.234"]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    import_wide_table(store, tmp_path / "book.xlsx", "de", locale="de")
    assert [store.read(entity, "n").value for entity in "AB"] == ["1.234", "1234"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GERMAN_CSV, "'sales' were read with a decimal comma"),
        ("id;n\nA;1.200\nB;17\n", "'n' were read with a decimal comma"),
        ("id,n\nA,1.200\nB,17\n", "'n' are ambiguous"),
        ("id;n\nA;1,200\n", "counts as 1200. If it means 1.200"),
        ("id;n;m\nA;1.200;0.5\n", None),
        ("id;n\nA;1,200\nB;1,200,000\n", None),
    ],
)
def test_locale_dependent_numbers_give_warning(store, write_table, content, cause):
    warnings = import_wide_table(store, write_table(content), "s", dry_run=True).warnings
    assert [cause in warning for warning in warnings] == [True] * bool(cause)


FIRST_CSV = """id;area;phone;city;tags;founded;zip;year;staff;name
A;443;+93;Bogotá;red#blue;2020-03-25;10115;2019;"1,200";Smith, Ann
B;1000;+971;St. John's;red;2021-01-02;20095;2001;15;Lee, Bo
C;50;+1-268;Rome;green#red;2019-05-06;80331;1999;30;Ray, Cy
"""
SECOND_CSV = """id;area;phone;city;tags;founded;zip;year;staff;name
A;442.00;93;Bogota;blue#red;25/03/2020;10117;2020;1200;Smith, Al
B;1004;972;St Johns;red;2 Jan 2021;20097;2001;15.0;Lee, Bo
C;80;1268;Roma;red#green;06/05/2019;80331;1999;31;Ray, Di
"""


def test_suggestions_remove_only_formatting_disputes(store, write_table):
    import_wide_table(store, write_table(FIRST_CSV), "one", locale="en")
    (hint,) = import_wide_table(store, write_table(SECOND_CSV), "other").warnings
    assert "schema with suggest=True" in hint
    dispute_count, suggestions = len(store.review(disputed=True)), store.schema(suggest=True)
    assert {
        suggestion.key: suggestion.model_dump(exclude_defaults=True, exclude={"key"})
        for suggestion in suggestions
    } == {
        "area": {"type": "measurement", "quantity": True, "within": "1%", "disputes": 3, "removed": 2},
        "phone": {"type": "phone", "disputes": 3, "removed": 2},
        "city": {"ignore": ["accents", "punctuation"], "disputes": 3, "removed": 2},
        "tags": {"list": True, "split": "#", "disputes": 2, "removed": 2},
        "founded": {"type": "date", "disputes": 1, "removed": 1},
        "staff": {"type": "number", "number": True, "disputes": 2, "removed": 1},
    }
    assert len(store.review(disputed=True)) == dispute_count
    assert store.schema("area", suggest=True) == [
        suggestion for suggestion in suggestions if suggestion.key == "area"
    ]
    assert store.schema(suggest=True, apply=True) == suggestions
    assert len(store.review(disputed=True)) == dispute_count - 10
    assert store.schema(suggest=True) == []


def test_schema_command_shows_and_applies_suggestions(cli):
    assert cli("schema").code == 2
    for source, area in (("a", "443"), ("b", "442")):
        cli("write", "Antigua", "area", area, "--source", source)
    assert "--type measurement --within 1%" in cli("schema", "--suggest").out
    assert json.loads(cli("schema", "--suggest", "--apply", "--json").out)[0]["removed"] == 1
    assert "agree within 1%" in cli("schema", "area").out
    assert cli("schema", "--suggest").out == "No schema would remove a dispute.\n"
    output = cli("schema", "tags", "--list", "--split", ",", "--ignore", "accents", "--same", "a=b").out
    assert "split at ','" in output and "ignoring accents, case" in output and "'a' is 'b'" in output
