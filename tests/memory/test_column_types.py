"""Column types: their inference, when their values agree, and their output forms."""

import random
from datetime import date, timedelta

import pytest
from openpyxl import Workbook

from beliefkit import InvalidInput, Store, combine
from beliefkit.memory.core.column_types import (
    find_placeholders,
    get_comparator,
    infer_column_formats,
    infer_schema,
)
from beliefkit.memory.core.schema import validate_schema


@pytest.fixture
def memory_store():
    with Store(":memory:") as store:
        yield store


@pytest.fixture
def write_files(tmp_path):
    """Write one CSV file for each text, in which ` / ` separates rows."""

    def write(*texts):
        paths = [tmp_path / f"{name}.csv" for name in "abcd"[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
        return paths

    return write


def combine_column(key, *columns):
    tables = [[{"id": f"e{row}", key: cell, "k": "x"} for row, cell in enumerate(cells)] for cells in columns]
    result = combine(tables, on="id")
    return [row.get(key) for row in result.table], result


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("account", [40012345, 51230000], "identifier"),
        ("customer_number", ["100200", "100300"], "identifier"),
        ("sort code", ["12-34-56", "123457"], "identifier"),
        ("x", ["4000123412341234", "4000123412349999"], "identifier"),
        ("x", ["004", "276"], "identifier"),
        ("x", ["INV-1003", "INV-1005"], "identifier"),
        ("flat", ["12", "12B", "14"], "identifier"),
        ("amount", ["10000.00", "10090.00"], "money"),
        ("account_balance", [10, 20], "money"),
        ("x", ["$5", "€7.50"], "money"),
        ("x", ["5 kg", "12 lb"], "measurement"),
        ("widthMm", [27.5, 30], "measurement"),
        ("lat", [51.5, -33.9], "coordinate"),
        ("x", ["51°30'26\"N", "33°52'S"], "coordinate"),
        ("staff", [1200, "1,250"], "number"),
        ("x", ["900000", "1.2M"], "number"),
        ("x", ["2024-12-25", "3 March 2021"], "date"),
        ("x", ["0", "Y", "true"], "boolean"),
        ("x", ["0", "1"], "number"),
        ("sex", ["F", "M"], None),
        ("x", ["Canada", "US", "United States"], "country"),
        ("state", ["CA", "DE", "Georgia"], None),
        ("tld", [".ad", ".ae", ".af", ".ag", ".ai", ".al", ".am", ".ao", ".ar"], None),
        ("x", ["+44 20 7946 0000", "020 7946 0001"], "phone"),
        ("change", ["+5", "+12"], "number"),
        ("x", ["ada@example.org"], "email"),
        ("x", ["https://example.org/a", "example.com"], "url"),
        ("file", ["report.pdf", "notes.txt"], None),
        ("city", ["Leeds", "York"], None),
        ("state", ["GA", "CA", "DE", "IN", "MA", "AL", "CO", "PA", "LA"], None),
        ("section", ["1.10", "1.1"], "identifier"),
        ("price per room", ["1.10", "1.1"], "money"),
        ("model", ["300", "500L", "200M"], "identifier"),
        ("x", ["1E5", "12E4"], "identifier"),
        ("x", ["1.5E+5", "1e10"], "number"),
        ("x", ["5B", "1200", "2K"], "identifier"),
    ],
)
def test_type_is_inferred_from_heading_and_values(key, values, expected):
    assert infer_schema(key, values).type == expected


@pytest.mark.parametrize(
    ("fields", "equal_values", "different_value"),
    [
        ({"type": "identifier"}, ["00123", "123", 123, 123.0, "123.0"], "124"),
        ({"type": "identifier"}, ["ab-1", "AB-1", "AB 1"], "AB-10"),
        ({"type": "identifier"}, ["1-23"], "12-3"),
        ({"type": "identifier"}, ["3.1"], "3.10"),
        ({"type": "number"}, ["1.2M", 1200000, "1,200,000", "1.2 million"], "1.2m"),
        ({"type": "money"}, ["$1.2m", "1200000 USD"], "€1.2m"),
        ({"type": "coordinate"}, ["51°30'S", -51.5, "51.5 S"], -51.51),
        ({"type": "measurement", "unit": "kilograms"}, ["1 kg", "1000 g", 1, "2.2 lbs"], "1 lb"),
        ({"type": "measurement", "unit": "°C"}, ["100 °C", "212°F"], "100 °F"),
        ({"type": "measurement"}, ["1 km", "1000 m"], "1 kg"),
        ({"type": "date"}, ["25/12/2024", "12/25/2024", "25 Dec 2024"], "2024-12-24"),
        ({"type": "boolean"}, ["Y", "yes", True, 1, "TRUE"], "no"),
        ({"type": "country"}, ["US", "USA", "U.S.", "United States of America", "États-Unis"], "UM"),
        ({"type": "country"}, ["UK", "GBR", "the United Kingdom"], "Ukraine"),
        ({"type": "phone", "region": "gb"}, ["+44 (0)20 7946 0000", "020 7946 0000"], "020 7946 0000 x2"),
        ({"type": "phone"}, ["(555) 010-2000", "555.010.2000"], "555 010 2001"),
        ({"type": "email"}, ["Ada <ADA@example.org>", "mailto:ada@example.org"], "a.da@example.org"),
        ({"type": "url"}, ["https://www.Example.org/a/", "example.org/a"], "example.org/A"),
    ],
)
def test_type_defines_agreement(fields, equal_values, different_value):
    comparator = get_comparator(validate_schema("k", fields))
    first, *others = map(comparator.to_token, equal_values)
    assert all(comparator.is_agreeing(first, other) for other in others)
    assert not comparator.is_agreeing(first, comparator.to_token(different_value))


@pytest.mark.parametrize(
    "column_type",
    [
        "identifier",
        "number",
        "money",
        "measurement",
        "coordinate",
        "date",
        "boolean",
        "country",
        "phone",
        "email",
        "url",
    ],
)
def test_output_form_agrees_with_its_value_for_any_input(column_type):
    parts = [*"0127.,-+/:@[]()°'$€% eEMkSN²", "kg", "lb", "http://", "US", "yes", "2024", ".org", "9" * 30]
    rng = random.Random(column_type)
    values = ["".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(600)]
    values += [True, 0, -1.5, 10**30, 1e300, ["a"], {"a": 1}]
    unit = "kg" if column_type == "measurement" else None
    comparator = get_comparator(validate_schema("k", {"type": column_type, "unit": unit}))
    for value, form in zip(values, comparator.format_values(values), strict=True):
        assert comparator.is_agreeing(comparator.to_token(value), comparator.to_token(form)), (value, form)
        assert comparator.select_spelling([value, form]) in (value, form)


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("account", "40012345", "40012399"),
        ("amount", "10000.00", "10090.00"),
        ("customer", "40012345", "40012399"),
        ("sort_code", "123456", "123457"),
        ("card", "4000123412341234", "4000123412341235"),
        ("latitude", "51.47", "51.87"),
    ],
)
def test_only_measurements_have_a_tolerance(memory_store, key, first, second):
    assert len(combine_column(key, [first], [second])[1].conflicts) == 1
    for source, value in (("a", first), ("b", second)):
        memory_store.write("e", key, value, source=source)
    assert memory_store.schema(suggest=True) == []


def test_close_measurements_agree():
    assert len(combine_column("weight", [1000], [1004])[1].conflicts) == 0


@pytest.mark.parametrize(
    ("value", "placeholder"),
    [
        *(("Leeds", text) for text in ("N/A", "TBD", "Not available", "\\N", "null", "NA")),
        ("LHR", "\\N"),
        ("0113 496 0000", "0000000000"),
        ("2020-05-01", "1900-01-01"),
        ("2020-05-01", "0000-00-00"),
        (12, -999),
        (12, "-999"),
    ],
)
def test_placeholder_never_beats_a_value(value, placeholder):
    values, result = combine_column("x", [placeholder], [value], [placeholder])
    assert (values, len(result.conflicts), result.warnings) == ([value], 0, [])
    assert f"table 1: In 'x', {str(placeholder)!r} means no value." in result.assumed


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EU", "APAC"],
        ["NAN", "NAT", "LHR"],
        ["Nan", "Null", "None", "Leeds"],
        ["1900-01-01", "1898-05-02"],
        [-999, -1250, 40],
        ["-", "+"],
    ],
)
def test_real_value_is_not_a_placeholder(cells):
    assert find_placeholders("x", cells) == []


def test_na_is_a_region_and_a_missing_number_in_one_row(write_files):
    result = combine(write_files("id,region,staff / A,NA,NA", "id,region,staff / A,NA,7"), on="id")
    assert (result.table, result.warnings) == ([{"id": "A", "region": "NA", "staff": 7}], [])


def test_equal_values_in_different_forms_vote_together(write_files):
    rows = ("900000,0,Canada", "1.2M,Y,US", "1200000,true,United States")
    result = combine(write_files(*(f"id,a,b,c / A,{row}" for row in rows)), on="id")
    assert result.table == [{"id": "A", "a": 1200000, "b": True, "c": "United States"}]


@pytest.mark.parametrize(
    ("key", "first", "second", "expected"),
    [
        (
            "country",
            ["United States", "FR"],
            ["United States of America", "FRA"],
            ["United States", "France"],
        ),
        ("country", ["US", "NA"], ["US", "Namibia"], ["US", "NA"]),
        ("active", ["yes", "no"], ["yes", "no"], ["yes", "no"]),
        ("mass", ["2 kg", "500 g"], ["2 kg", "0.5 kg"], ["2 kg", "0.5 kg"]),
        ("weight_g", [2000, 500], ["2 kg", "500 g"], [2000, 500]),
        ("price", ["$1,200", "$2k"], ["1200 USD", "$2000"], ["$1200", "$2000"]),
        ("tel", ["020 7946 0000", "020 7946 0001"], ["+44 20 7946 0000"], ["+442079460000", "+442079460001"]),
        ("day", ["25 Dec 2024", "2024-03"], ["2024-12-25"], ["2024-12-25", "2024-03"]),
    ],
)
def test_column_has_one_output_form(key, first, second, expected):
    values, result = combine_column(key, first, second)
    assert (values, len(result.conflicts)) == (expected, 0)


def test_date_order_is_inferred_for_each_source():
    rng = random.Random(0)
    days = [date(2024, 12, 25), *(date(2020, 1, 1) + timedelta(rng.randrange(999)) for _ in range(40))]
    patterns = ("%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d.%m.%Y")
    values, result = combine_column("day", *([day.strftime(pattern) for day in days] for pattern in patterns))
    assert (values, len(result.conflicts), result.warnings) == (list(map(str, days)), 0, [])


def test_ambiguous_dates_follow_other_sources_or_are_reported():
    assert combine_column("day", ["03/04/2025"], ["2025-03-04"])[0] == ["2025-03-04"]
    values, result = combine_column("day", ["03/04/2025"], ["03/04/2025"])
    assert values == ["03/04/2025"] and "whether the day or the month is first" in result.warnings[0]


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("id;n / A;1.200 / B;3.400", [1200, 3400]),
        ("id,n / A,1.200 / B,3.400", [1200, 3400]),
        ("id;n / A;1.200 / B;10500,50", [1200, 10500.5]),
    ],
)
def test_decimal_separator_is_inferred_for_each_source(write_files, first, expected):
    result = combine(write_files(first, "id,n / A,1200"), on="id")
    assert ([row["n"] for row in result.table], len(result.conflicts), result.warnings) == (expected, 0, [])


def test_semicolon_does_not_turn_decimals_into_thousands(write_files):
    result = combine(write_files("id;n / A;1.200 / B;0.5", "id;lat / A;51.507"), on="id")
    assert [(row["n"], row["lat"]) for row in result.table] == [(1.2, 51.507), (0.5, None)]


@pytest.mark.parametrize("cells", [["192.168.100.200", "192.168.100.201"], ["1,2", "3,4", "1,2,3"]])
def test_addresses_and_lists_have_no_decimal_comma(cells):
    assert infer_column_formats({"x": cells})["x"].convert_cells(cells) == cells


def test_numeric_workbook_cell_is_not_read_with_a_decimal_comma(tmp_path):
    book = Workbook()
    for row in (["id", "n"], ["A", 1.234], ["B", "2,5"], ["C", "3,25"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert [row["n"] for row in combine([tmp_path / "a.xlsx"], on="id").table] == [1.234, 2.5, 3.25]


@pytest.mark.parametrize(("revenue", "is_total"), [(200, False), (700, True)])
def test_company_total_is_not_a_totals_row(memory_store, write_files, revenue, is_total):
    result = combine(paths := write_files(f"id,revenue / BP,300 / Shell,400 / Total,{revenue}"), on="id")
    for warnings in (result.warnings, import_wide_files(memory_store, paths)):
        assert any("look like totals" in warning for warning in warnings) == is_total


def import_wide_files(store, paths, **options):
    return [
        warning
        for path in paths
        for warning in store.import_claims(
            path, wide=True, entity_column="id", source=path.stem, **options
        ).warnings
    ]


def test_wide_import_removes_placeholders_and_source_formats(memory_store, write_files):
    paths = write_files(
        "id;city;n;day;iata / A;Leeds;1.200;25/12/2024;NAN / B;York;3.400;03/04/2025;NAT",
        "id,city,n,day,iata / A,TBD,1200,12/25/2024,NAN / B,\\N,-999,04/03/2025,NAT",
    )
    warnings = import_wide_files(memory_store, paths)
    assert memory_store.review(disputed=True) == []
    assert [memory_store.read("B", key).value for key in ("city", "n", "day")] == [
        "York",
        "3400",
        "2025-04-03",
    ]
    assert len(warnings) == 2 and "were read as blank, in 'city', 'n'" in warnings[1]


def test_placeholders_are_set_for_one_key(memory_store, write_files):
    memory_store.schema("status", placeholders="none")
    memory_store.schema("staff", placeholders=["NA", "0"])
    import_wide_files(memory_store, write_files("id,status,staff,region / A,TBD,NA,NA / B,open,0,EU"))
    assert [memory_store.read("A", key).value for key in ("status", "region")] == ["TBD", "NA"]
    assert (memory_store.read("A", "staff"), memory_store.read("B", "staff")) == (None, None)


def test_wide_import_decides_na_by_stored_values(memory_store, write_files):
    import_wide_files(memory_store, write_files("id,region,staff / A,NA,7", "id,region,staff / A,NA,NA"))
    assert memory_store.review(disputed=True) == [] and memory_store.read("A", "region").value == "NA"


def test_wide_import_reports_na_that_nothing_decides(memory_store, write_files):
    paths = write_files("id,city,staff / A,Leeds,NA")
    assert "'staff' has only 'NA'" in import_wide_files(memory_store, paths)[0]
    memory_store.schema("staff", placeholders="NA")
    import_wide_files(memory_store, paths, replace=True)
    assert memory_store.read("A", "staff") is None


def test_schema_type_decides_stored_facts_again(memory_store):
    for source, value in (("a", "Canada"), ("b", "US"), ("c", "United States")):
        memory_store.write("Acme", "country", value, source=source)
    (suggestion,) = memory_store.schema(suggest=True)
    assert suggestion.type == memory_store.schema("country", type="country").type == "country"
    assert memory_store.read("Acme", "country").value == "United States"


def test_type_and_comparison_options_replace_each_other(memory_store):
    def change_schema(**options):
        return memory_store.schema("k", **options).model_dump(
            exclude_defaults=True, exclude={"key", "warning"}
        )

    measurement = {"type": "measurement", "quantity": True, "within": "2%", "unit": "kg"}
    assert change_schema(quantity=True, within="2%") == {"quantity": True, "within": "2%"}
    assert change_schema(type="measurement", unit="kg") == measurement
    assert change_schema(type="money") == {"type": "money", "number": True}
    assert change_schema(type="country") == {"type": "country"}
    assert change_schema(number=True) == {"number": True}
    assert change_schema(type="none") == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "colour"}, "type is invalid"),
        ({"type": "money", "within": "1%"}, "quantity's tolerance"),
        ({"type": "country", "number": True}, "cannot be combined"),
        ({"unit": "kg"}, "needs type"),
        ({"type": "measurement", "unit": "blorp"}, "no unit 'blorp'"),
        ({"type": "phone", "region": "XX"}, "two-letter country code"),
    ],
)
def test_invalid_type_option_is_rejected(memory_store, options, message):
    with pytest.raises(InvalidInput, match=message):
        memory_store.schema("k", **options)


def test_foreign_national_phone_number_gets_no_country_code():
    cells, _ = combine_column("phone", ["+44 20 7946 0000", "020 7946 0001", "212-555-0101"])
    assert cells == ["+442079460000", "+442079460001", "212-555-0101"]
