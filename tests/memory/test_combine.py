"""`combine` merges several tables into one, with the same result as a store."""

import json
import random
from datetime import date

import pandas as pd
import polars as pl
import pytest
from openpyxl import load_workbook

from beliefkit import InvalidInput, Store, combine
from beliefkit.memory.core.column_types import get_comparator, infer_schema
from beliefkit.memory.core.schema import to_stored_fields
from beliefkit.memory.fusion import learning

TABLE_A = {"id": ["004", "008", "012"], "city": ["Kabul", "Tirana", "Oran"], "staff": [1200, 85, None]}
TABLE_B = {"ID": ["004", "008", "016"], "City": ["Kabúl", "Durrës", "Apia"], "Staff": ["1,200", "85", "7"]}
TABLE_C = {"id": ["008", "012"], "city": ["Durres", "Algiers"]}


def generate_tables(seed):
    """Generate tables with every column type, missing cells, a copied source and varying error rates."""
    rng, row_count = random.Random(seed), (6, 25, 60)[seed % 3]
    towns = ["Bogotá", "St. John's", "Lomé", "Leeds", "São Tomé", "York"]
    generators = {
        "label": lambda: rng.choice("abc"),
        "town": lambda: rng.choice(towns),
        "area": lambda: rng.randint(900, 5000),
        "zip": lambda: f"{rng.randint(1, 300):03}",
        "tags": lambda: rng.sample("uvwxyz", rng.randint(1, 3)),
        "price": lambda: rng.randint(1, 9),
    }
    formatters = {
        "town": lambda value: rng.choice(
            [value, value.upper(), value.encode("ascii", "ignore").decode(), value.replace("á", "a")]
        ),
        "area": lambda value: rng.choice([value, f"{value:,}", value + 2, float(value)]),
        "zip": lambda value: rng.choice([value, int(value)]),
        "tags": lambda value: ",".join(rng.sample(value, rng.choice([len(value), len(value), 1]))),
        "price": lambda value: rng.choice([value, f"${value}", f"{value}.00"]),
    }
    truth = [{key: generate() for key, generate in generators.items()} for _ in range(row_count)]
    tables = {}
    for source in "pqrst"[: 2 + seed % 4]:
        error_rate = rng.choice([0.02, 0.1, 0.3])
        tables[source] = [
            {"id": f"e{number}"}
            | {
                key: formatters.get(key, str)(generators[key]() if rng.random() < error_rate else value)
                for key, value in row.items()
                if rng.random() < 0.9
            }
            for number, row in enumerate(truth)
            if rng.random() < 0.9
        ]
    return tables | ({"copy": tables["p"]} if seed % 2 else {})


def apply_column_types(store, tables):
    """Set the inferred types in `store`, and return `tables` with each value in its output form."""
    tables = {source: [dict(row) for row in rows] for source, rows in tables.items()}
    rows = [row for rows in tables.values() for row in rows]
    for key in {key for row in rows for key in row} - {"id"}:
        values = {repr(row[key]): row[key] for row in rows if row.get(key) is not None}
        if (schema := infer_schema(key, list(values.values()))).type:
            store.schema(key, **to_stored_fields(schema))
            forms = dict(
                zip(values, get_comparator(schema).format_values(list(values.values())), strict=True)
            )
            for row in rows:
                if row.get(key) is not None:
                    row[key] = forms[repr(row[key])]
    return tables


def combine_with_store(tables, tmp_path, match=False):
    with Store(":memory:") as store:
        for source, rows in apply_column_types(store, tables).items():
            store.import_claims(rows, wide=True, entity_column="id", source=source)
        if match:
            store.match(keys=True, apply=True)
            store.match(apply=True)
        store.schema(suggest=True, apply=True)
        store.export(tmp_path / "store.xlsx", wide=True)
    return load_sheets(tmp_path / "store.xlsx")


def load_sheets(path):
    """Return each sheet's rows in sorted order, with cells keyed by heading. Case is ignored."""
    book, rows_by_sheet = load_workbook(path), {}
    # For a list that no source gave, the store names the sources of each member.
    for row in book["Conflicts"].rows:
        row[3].value = None if row[1].value == "tags" else row[3].value
        row[6].value = "; ".join(sorted(row[6].value.split("; ")))
    for column in book["Table"].columns:
        for cell in column if column[0].value == "tags" else ():
            cell.comment = None
    for name in ("Table", "Conflicts"):
        header, *rows = book[name].rows
        rows_by_sheet[name] = sorted(
            json.dumps(
                {
                    heading.value: [cell.value, cell.comment and cell.comment.text]
                    for heading, cell in zip(header, row, strict=True)
                    if heading.value != "ruling"
                },
                sort_keys=True,
                ensure_ascii=False,
            ).casefold()
            for row in rows
        )
    return rows_by_sheet


def test_combine_matches_store_result(tmp_path, monkeypatch):
    # A store lets any difference between two records break a tie.
    monkeypatch.setattr(learning, "MIN_Z_SCORE", 0)
    assumptions, copy_count = "", 0
    for seed in range(6):
        result = combine(tables := generate_tables(seed), on="id", out=tmp_path / "combined.xlsx")
        assert load_sheets(tmp_path / "combined.xlsx") == combine_with_store(tables, tmp_path), seed
        assumptions += " ".join(result.assumed)
        copy_count += any(source["copies"] for source in result.sources)
    assert copy_count
    kinds = ["as measurements", "as identifiers", "as monetary amounts", "whole lists", "accents"]
    assert [kind for kind in kinds if kind in assumptions] == kinds


def test_match_merges_like_store_and_reports_merges(tmp_path):
    firms = ["Acme Corp", "Birch Mills", "Coral Foods", "Dune Travel", "Elm Motors", "Fern Books", "Gale Air"]
    tables = {
        "a": [{"id": name, "phone": f"{7 ** (n + 4)}", "city": f"Town {n}"} for n, name in enumerate(firms)],
        "b": [{"id": name, "tel": f"{7 ** (n + 4)}", "city": f"Town {n}"} for n, name in enumerate(firms)],
    }
    tables["b"][0] |= {"id": "ACME Corporation"}
    assert len(combine(tables, on="id").table) == 8
    result = combine(tables, on="id", match=True, out=tmp_path / "combined.xlsx")
    assert result.table == tables["a"]
    assert "The column 'tel' was taken for 'phone'." in result.assumed
    assert "The row 'ACME Corporation' was taken for 'Acme Corp'." in result.assumed
    assert load_sheets(tmp_path / "combined.xlsx") == combine_with_store(tables, tmp_path, match=True)


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_result_uses_input_dataframe_type(frame_type):
    result = combine({"a": frame_type(TABLE_A), "b": frame_type(TABLE_B), "c": frame_type(TABLE_C)}, on="id")
    assert {type(table) for table in (result.table, result.conflicts, result.sources)} == {frame_type}
    assert list(result.table.columns) == ["id", "city", "staff"]
    assert list(result.table["id"]) == ["004", "008", "012", "016"]
    assert list(result.table["city"]) == ["Kabúl", "Durrës", "Oran", "Apia"]
    assert result.table["staff"].sum() == 1292
    assert list(result.conflicts["entity"]) == ["012", "008"]
    assert list(result.conflicts["contested"]) == [True, False]
    assert list(result.sources["values"]) == [5, 6, 2]
    assert "city: values compare ignoring accents, case and spacing." in result.assumed


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_column_types_are_preserved(frame_type):
    days = [date(2024, 3, 1), date(2025, 1, 2)]
    input_frame = frame_type(
        {
            "id": [10, 9],
            "day": pd.to_datetime(days) if frame_type is pd.DataFrame else days,
            "count": [2**60 + 1, 3],
            "share": [0.5, 2.0],
            "open": [True, False],
            "code": ["1", "2"],
        }
    )
    table = combine([input_frame, input_frame], on="id").table
    assert all(list(table[name]) == list(input_frame[name]) for name in input_frame.columns)
    extended_table = combine([input_frame, frame_type({"id": [1], "share": [1.5]})], on="id").table
    assert next(iter(extended_table["count"])) == 2**60 + 1


def test_dataframe_index_can_be_entity_column():
    frame = pd.DataFrame({"v": ["x", "y"]}, index=pd.Index([2, 1], name="n"))
    result = combine([frame, frame], on="n")
    assert result.table.set_index("n").equals(frame)
    assert (len(result.conflicts), list(result.sources["source"])) == (0, ["table 1", "table 2"])


def test_cli_combines_mixed_formats_and_headings(cli, tmp_path):
    (tmp_path / "a.csv").write_text("Title\n\niso;Fläche;note\nDE;1.200,5;x\nFR;N/A;y\n")
    (tmp_path / "b.json").write_text('[{"code": "DE", "size": 1200.5}, {"code": "FR", "size": -3}]')
    result = cli(
        *("combine", "a.csv", "shop=b.json", "--on", "iso", "--on", "code", "--locale", "a=de", "--only"),
        *("--column", "area=Fläche", "--column", "area=size", "--missing", "N/A"),
    )
    assert result.out.splitlines() == ["iso,area", "DE,1200.5", "FR,-3"]
    assert "shop: 1 of 2 rows and 1 of 1 column are also in another source." in result.err
    assert "2 rows by 1 column: 0 cells disputed" in result.err
    assert not (tmp_path / "beliefkit.db").exists()
    assert json.loads(cli("combine", "b.json", "x=b.json", "--on", "code", "--json").out)["conflicts"] == []


def test_disjoint_tables_give_warning():
    result = combine([[{"id": "FR", "pop": 1}], [{"id": "FRA", "pop": 2}]], on="id")
    assert "0 of 1 row" in result.warnings[0]
    assert "none of its values was compared" in result.warnings[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv", "gone.csv"], "Cannot read gone.csv"),
        (["a.csv", "other.csv"], "Source 'other'"),
        (["a.csv", "b=a.csv", "--column", "v=w"], "No table has a column 'w'"),
        (["a.csv", "b=a.csv", "--only"], "at least one"),
        (["a.csv", "b=a.csv", "--locale", "c=de"], "No source is called 'c'"),
        (["a.csv", "b=a.csv", "--out", "a.csv"], "one of the tables"),
        (["a.csv", "b=a.csv", "--out", "a.xls"], "No .xls file"),
    ],
)
def test_invalid_input_is_rejected_and_writes_nothing(cli, tmp_path, arguments, message):
    files = {"a.csv": "id,v\nA,1\n", "other.csv": "name,v\nA,1\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = cli("combine", *arguments, "--on", "id")
    assert (result.code, message in result.err) == (2, True), result.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_single_table_needs_no_list():
    rows = [{"id": "A", "v": 1}]
    assert combine(rows, on="id").table == combine(pl.DataFrame(rows), on="id").table.to_dicts() == rows
    with pytest.raises(InvalidInput, match="as a list, or by source"):
        combine(3, on="id")
