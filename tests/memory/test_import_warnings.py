"""Common spreadsheet conventions and mistakes give either the correct result or a diagnostic."""

from pathlib import Path

import pytest

from beliefkit import InvalidInput

WIDE_OPTIONS = {"wide": True, "entity_column": "Firm", "source": "a"}


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("similar_name", ["CAFÉ NOËL", "Café\xa0Noël", "Café Noël.", "Ｃafé Noël"])
def test_similar_names_are_reported(store, write_table, similar_name, dry_run):
    store.write("Café Noël", "city", "Hull", source="b")
    path = write_table(f"entity,key,value\n{similar_name},City,Derby\nC,x,1\nC++,x,1\n")
    entity_warning, key_warning = store.import_claims(path, source="a", dry_run=dry_run).warnings
    assert f"kept apart: 'Café Noël' and {similar_name!r}. " in entity_warning
    assert "'city' and 'City'" in key_warning


def test_totals_row_is_reported(store, write_table):
    (warning,) = store.import_claims(
        write_table("Firm,Staff\nTotal Oil,5\nGrand Total,5\n"), **WIDE_OPTIONS
    ).warnings
    assert "read as entities: 'Grand Total'." in warning


def test_file_older_than_source_claims_is_reported(store, write_table):
    store.import_claims(write_table("Firm,Staff\nAcme,5\n"), **WIDE_OPTIONS)
    assert store.import_claims(write_table("Firm,Staff\nAcme,6\n"), **WIDE_OPTIONS).warnings == []
    (warning,) = store.import_claims(
        write_table("Firm,Staff\nAcme,7\nBo,1\n"), **WIDE_OPTIONS, observed_at="2020"
    ).warnings
    assert warning.startswith("On 1 fact, a claim has no vote")


def test_wide_table_without_wide_option_suggests_it(store, write_table):
    with pytest.raises(InvalidInput, match=r"Found: 'Firm', 'Staff', 'City'.*wide=True entity_column="):
        store.import_claims(write_table("As of,2025,\nFirm,Staff,City\nAcme,5,Hull\n"), source="a")


def test_review_sheet_requires_rulings_flag_and_reports_unclaimed_values(cli):
    for key in ("code", "city"):
        cli("write", "Acme", key, "012", "--source", "a")
        cli("write", "Acme", key, "013", "--source", "b")
    header, city, code = cli("review", "--format", "csv").out.splitlines()
    Path("sheet.csv").write_text(f"{header}\n{city}013\n{code}13\n")
    result = cli("import", "sheet.csv", "--source", "me")
    assert (result.code, "--rulings" in result.err) == (2, True)
    assert cli("import", "sheet.csv", "--rulings").err.endswith("no source claims: 'Acme code = 13'.\n")


@pytest.mark.parametrize(
    ("schema", "equal_values", "different_value"),
    [
        ({"number": True}, [0.125, "12.5%", "12.50 %"], "12.5"),
        ({"number": True}, [90000, "£90,000.00", "90000 £"], "£9,000"),
        ({"dates": "dmy"}, ["1999-04-03", "03/04/1999", "3.4.1999", "3 Apr 1999"], "04/03/1999"),
        ({"dates": "mdy"}, ["1999-04-03", "04/03/1999"], "unknown"),
    ],
)
def test_schema_makes_equivalent_formats_agree(store, schema, equal_values, different_value):
    for source, value in enumerate([*equal_values, different_value]):
        store.write("e", "k", value, source=str(source))
    store.schema("k", **schema)
    assert [len(group.sources) for group in store.why("e", "k").values] == [len(equal_values), 1]
    store.schema("k", number=False, dates="none")
    assert len(store.why("e", "k").values) == len(equal_values) + 1


def test_misspelled_setting_or_wrong_scale_gives_warning(cli, caplog):
    cli("write", "Acme", "Staff", "5", "--source", "register", "--confidence", "1.0")
    cli("schema", "staff", "--number")
    assert ["scale is 0 to 100" in caplog.text, "Did you mean 'Staff'" in caplog.text] == [True, True]
    assert "no claim yet" in cli("trust", "regster", "0.9").err
    assert cli("trust", "Register", "0.9").err == ""
