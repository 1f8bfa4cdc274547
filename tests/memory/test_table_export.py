"""Table exports: workbooks, CSV, and format detection from the file name."""

import io
import json
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from beliefkit import InvalidInput, Store

parse_iso = datetime.fromisoformat


@pytest.fixture
def memory_store():
    with Store(":memory:") as store:
        yield store


def import_wide_csv(store, text, source="a"):
    store.import_claims(io.StringIO(text), wide=True, entity_column="iso", source=source)


def test_workbook_keeps_layout_and_highlights_contested_cells(store, tmp_path):
    import_wide_csv(store, "iso,town,area\n004,Kabul,10\n008,Tirana,20\n", "atlas")
    import_wide_csv(store, "iso,area,town\n004,10,Herat\n008,20,Tirana\n", "blog")
    import_wide_csv(store, "iso,area\n008,99\n", "chat")
    store.export(tmp_path / "out.xlsx", wide=True)
    book = load_workbook(tmp_path / "out.xlsx")
    table = book["Table"]
    assert list(table.values) == [("iso", "town", "area"), ("004", "Kabul", 10), ("008", "Tirana", 20)]
    cells = [cell for row in table.iter_rows(min_row=2) for cell in row]
    assert (
        [cell.coordinate for cell in cells if cell.fill.fill_type]
        == [cell.coordinate for cell in cells if cell.comment]
        == ["B2"]
    )
    assert "Herat" in table["B2"].comment.text.split("Against")[1]
    assert [row[:4] for row in book["Conflicts"].values][1:] == [
        ("004", "town", "Kabul", "atlas"),
        ("008", "area", "20", "atlas, blog"),
    ]
    assert [row[:3] for row in book["Sources"].values][1:] == [
        ("atlas", 4, 0),
        ("blog", 4, 1),
        ("chat", 1, 1),
    ]


@pytest.mark.parametrize(
    ("values", "schema", "expected_cells"),
    [
        (["12", "-1,200", "unknown"], {}, [12, -1200, "unknown"]),
        (["-3.5%", "0.10"], {}, [-0.035, 0.1]),
        (["004", "276", 8], {}, ["004", "276", "8"]),
        (["+44", "93"], {"number": True}, ["+44", "93"]),
        (["12345678901234567", 10**17], {}, ["12345678901234567", str(10**17)]),
        (["9e42", "5E1"], {}, ["9e42", "5E1"]),
        (["12", "34"], {"exact": True}, ["12", "34"]),
        (["(500)", "1 200", "$5"], {"quantity": True}, [-500, 1200, "$5"]),
        (
            ["2025-03-04", "2025-03-04T10:30", "1850-01-01"],
            {},
            [parse_iso("2025-03-04"), parse_iso("2025-03-04T10:30"), "1850-01-01"],
        ),
        (["03/04/2025", "2025"], {"dates": "dmy"}, [parse_iso("2025-04-03"), "2025"]),
        (["03/04/2025", "2025-03-04T10:30:00+02:00"], {}, ["03/04/2025", "2025-03-04T10:30:00+02:00"]),
        ([True, 1.5, {"a": 1}], {}, [True, 1.5, '{"a": 1}']),
        (["y;x"], {"list": True, "split": ";"}, ["x;y"]),
        (["=1+1", "{=A1}", "https://example.com", "<r><t>x</t></r>"], {}, None),
    ],
)
def test_workbook_cells_are_typed_and_text_stays_text(memory_store, tmp_path, values, schema, expected_cells):
    memory_store.schema("k", **schema)
    for number, value in enumerate(values):
        memory_store.write(f"e{number}", "k", value, "s")
    memory_store.export(tmp_path / "out.xlsx", wide=True)
    column = load_workbook(tmp_path / "out.xlsx")["Table"]["B"][1:]
    assert [cell.value for cell in column] == (expected_cells or values)
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in column)


ENTITY_NAMES = st.text("0 4'=+-<r>&_x\né", min_size=1, max_size=7).filter(lambda name: name.strip("- \n"))


@settings(max_examples=15)
@given(ENTITY_NAMES, st.sampled_from(["review.xlsx", "review.csv"]))
@example("004", "review.xlsx")
@example("'=1", "review.xlsx")
@example("_x0041_", "review.xlsx")
def test_review_sheet_round_trips_with_rulings(tmp_path, entity, name):
    with Store(":memory:") as store:
        for source, value in (("a", "7"), ("b", "007")):
            store.write(entity, "code", value, source)
        path = tmp_path / name
        assert len(store.review(out=path)) == 1
        if name.endswith(".xlsx"):
            book = load_workbook(path)
            assert book.active["K2"].number_format == "@"
            book.active["K2"] = "007"
            book.save(path)
        else:
            path.write_bytes(path.read_bytes().rstrip() + b"007")
        assert store.import_claims(path, rulings=True).warnings == []
        belief = store.read(entity, "code")
        assert (belief.value, belief.decided_by) == ("007", "person")


def test_wide_export_omits_notes(memory_store):
    import_wide_csv(memory_store, "iso,town\nCO,Cali\n")
    memory_store.note("Ask about the census.", source="me", about="CO")
    assert memory_store.export(wide=True, format="csv").split() == ["iso,town", "CO,Cali"]


def test_format_is_inferred_from_file_extension(memory_store, tmp_path):
    import_wide_csv(memory_store, "iso,town\nCO,Bogotá\n")
    for name in ("a.csv", "a.JSON", "a.jsonl", "a.txt", "a.xlsx"):
        memory_store.export(tmp_path / name, wide=True)
    row = {"entity": "CO", "town": "Bogotá"}
    assert (tmp_path / "a.csv").read_bytes() == "iso,town\r\nCO,Bogotá\r\n".encode("utf-8-sig")
    assert json.loads((tmp_path / "a.JSON").read_bytes()) == [row]
    assert (
        json.loads((tmp_path / "a.jsonl").read_bytes())
        == json.loads((tmp_path / "a.txt").read_bytes())
        == row
    )
    assert pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl").equals(pd.read_csv(tmp_path / "a.csv"))
    memory_store.export(tmp_path / "b.csv", wide=True, format="csv")
    assert (tmp_path / "b.csv").read_bytes().startswith(b"iso,")
    memory_store.export(tmp_path / "long.xlsx")
    assert list(pd.read_excel(tmp_path / "long.xlsx", engine="openpyxl")["value"]) == ["Bogotá"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xls", {}, "Use the extension"),
        ("a.xlsx", {"format": "csv"}, "not open as a workbook"),
        ("a.xlsx", {"claims": True}, "backup"),
        ("a.xlsx", {"wide": True}, "32,767 characters"),
        ("a.csv", {"marks": True}, "needs wide=True"),
        (None, {"format": "xlsx"}, "cannot be written to a stream"),
    ],
)
def test_invalid_export_is_rejected_and_writes_nothing(memory_store, tmp_path, name, options, message):
    memory_store.write("e", "k", "x" * 40_000, "s")
    with pytest.raises(InvalidInput, match=message):
        memory_store.export(name and tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_csv_export_is_read_unchanged_by_pandas(memory_store):
    import_wide_csv(memory_store, 'iso,v,p\nA,-3.5%,+44 20\nB,"-1,200",+1-268\n')

    def read_exported_rows(**options):
        return pd.read_csv(
            io.StringIO(memory_store.export(wide=True, format="csv", **options))
        ).values.tolist()

    assert read_exported_rows() == [["A", "-3.5%", "+44 20"], ["B", "-1,200", "'+1-268"]]
    assert read_exported_rows(guard=False)[1] == ["B", "-1,200", "+1-268"]


def test_legacy_escape_on_negative_number_is_removed(memory_store):
    import_wide_csv(memory_store, "iso,v\nA,'-3.5%\n")
    assert memory_store.read("A", "v").value == "-3.5%"


def test_cli_saves_files_and_warns_that_csv_hides_conflicts(cli):
    for source in "ab":
        cli("write", "004", "town", source * 300, "--source", source)
    result = cli("export", "--wide", "--out", "t.csv")
    assert "1 cell is contested" in result.err
    assert cli("export", "--wide", "--format", "csv", "--marks").out.splitlines()[1].endswith(",town")
    assert json.loads(cli("export", "--wide", "--out", "t.xlsx", "--json").out) == {"out": "t.xlsx"}
    assert "Saved 1 contested fact" in cli("review", "--out", "r.xlsx").out
    assert load_workbook("r.xlsx").active["A2"].value == "004"
    lines = cli("review").out.splitlines()
    assert max(map(len, lines)) < 200
    assert lines == [line.rstrip() for line in lines]


@pytest.mark.through_clients
def test_export_as_of_gives_the_earlier_beliefs(store):
    store.write("acme", "city", "Hull", "crm", observed_at="2020-01-01")
    store.write("acme", "city", "York", "crm", observed_at="2022-01-01")
    store.write("acme", "ceo", "Ada", "crm", observed_at="2020-01-01", valid_until="2022-01-01")
    store.write("bolt", "city", "Bath", "crm", observed_at="2022-01-01")
    table = store.export(wide=True, format="csv", as_of="2021-01-01")
    assert table.splitlines() == ["entity,ceo,city", "acme,Ada,Hull"]
    rows = map(json.loads, store.export(as_of="2021-01-01").splitlines())
    assert [row["value"] for row in rows] == ["Ada", "Hull"]
    assert store.export(as_of="2023-01-01").count("York") == 1
    with pytest.raises(InvalidInput, match="as_of"):
        store.export(claims=True, as_of="2021-01-01")
