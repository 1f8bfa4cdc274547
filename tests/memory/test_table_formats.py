"""Parquet, archives, and JSON that is wrapped, keyed or nested."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date

import pandas as pd
import polars as pl
import pytest
from openpyxl import Workbook

from beliefkit import InvalidInput, Store, combine
from beliefkit.tables import archives

ROWS = [{"id": "A", "city": "Leeds"}, {"id": "B", "city": "York"}]
CSV = b"id,city\nA,Leeds\nB,York\n"


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_workbook():
    book, buffer = Workbook(), io.BytesIO()
    for line in CSV.decode().splitlines():
        book.active.append(line.split(","))
    book.save(buffer)
    return buffer.getvalue()


def build_parquet(rows):
    pl.DataFrame(rows).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def encode_json(document, indent=None):
    return json.dumps(document, indent=indent).encode()


NESTED_ROWS = [{"id": row["id"], "address": {"city": row["city"]}} for row in ROWS]
KEYED_ROWS = {row["id"]: {"city": row["city"]} for row in ROWS}
FILES = {
    "a.csv.gz": lambda: gzip.compress(CSV),
    "a.zip": lambda: build_zip({"d/a.csv": CSV, "README.txt": "Notes", "__MACOSX/d/._a.csv": "x"}),
    "workbook.zip": lambda: build_zip({"a.xlsx": build_workbook()}),
    "a.parquet": lambda: build_parquet(ROWS),
    "struct.parquet": lambda: build_parquet(NESTED_ROWS),
    "wrapped.json": lambda: encode_json({"count": 2, "results": ROWS}),
    "indented.json": lambda: encode_json({"meta": {"page": 1}, "data": {"items": ROWS}}, indent=2),
    "two_arrays.json": lambda: encode_json({"id": 7, "links": [{"rel": "next"}], "results": ROWS}),
    "keyed.json": lambda: encode_json(KEYED_ROWS, indent=2),
    "wrapped_keyed.json": lambda: encode_json({"count": 2, "firms": KEYED_ROWS}),
    "pandas.json": lambda: pd.DataFrame(ROWS).to_json().encode(),
    "nested.jsonl.gz": lambda: gzip.compress(b"\n".join(map(encode_json, NESTED_ROWS))),
}


@pytest.mark.parametrize("name", FILES)
def test_file_is_read_like_the_plain_table(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name]())
    assert combine([path], on="id").table == ROWS
    with Store(":memory:") as store:
        assert store.import_claims(path, wide=True, entity_column="id", source="a").claims == 2
        assert store.read("B", "city").value == "York"


@pytest.mark.parametrize("name", ["a.csv.gz", "workbook.zip", "struct.parquet", "keyed.json"])
def test_store_imports_and_exports_file(store, tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name]())
    store.import_claims(path, wide=True, entity_column="id", source="a")
    store.export(tmp_path / "out.parquet", wide=True)
    assert pl.read_parquet(tmp_path / "out.parquet").to_dicts() == ROWS


def test_fields_of_another_entity_keep_their_prefix():
    record = {"id": "A", "name": "Acme", "owner": {"email": "ada@example.org"}, "details": {"name": "x"}}
    rows = [record, {"id": "B", "name": "Birch", "owner": None}]
    assert list(combine([rows], on="id").table[0]) == ["id", "name", "owner.email", "details.name"]


def test_object_is_a_value_in_a_table_of_claims():
    claim = {"entity": "A", "key": "address", "value": {"city": "Leeds"}, "source": "a"}
    with Store(":memory:") as store:
        store.import_claims(io.BytesIO(encode_json(claim)))
        assert store.read("A", "address").value == {"city": "Leeds"}


@pytest.mark.parametrize(
    ("content", "sheet"),
    [
        (build_zip({"old.csv": b"id,city\nC,Hull\n", "new.csv": CSV}), "new.csv"),
        (encode_json({"old": [{"id": "C", "city": "Hull"}], "new": ROWS}), "new"),
    ],
    ids=["zip", "json"],
)
def test_several_tables_are_named_and_chosen_by_sheet(content, sheet):
    with pytest.raises(InvalidInput, match=r"several tables: 'old.*'new.*sheet="):
        combine([io.BytesIO(content)], on="id")
    assert combine([io.BytesIO(content)], on="id", sheet=sheet).table == ROWS


@pytest.mark.parametrize("compress", [gzip.compress, lambda content: build_zip({"a.csv": content})])
def test_decompression_is_bounded(monkeypatch, compress):
    monkeypatch.setattr(archives, "_EXEMPT_BYTES", 0)
    with pytest.raises(InvalidInput, match="decompresses to more than the limit"):
        combine([io.BytesIO(compress(b"0" * 3_000_000))], on="id")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CSV)[:-9], "damaged or encrypted archive"),
        (gzip.compress(gzip.compress(CSV)), "another archive"),
        (build_zip({}), "contains no file"),
        (build_parquet(ROWS)[:-9], "damaged Parquet file"),
        (b'<?xml version="1.0"?>\n<rows><row id="A"/></rows>', "is XML or HTML.*read_xml"),
        (b"<rows>\n  <row><id>A</id></row>\n</rows>", "is XML or HTML"),
        (b'{\n  "results": [\n    {"id": "A"},\n  ]\n}', "Not valid JSON at line"),
    ],
    ids=["truncated", "nested", "empty", "parquet", "xml", "bare xml", "json"],
)
def test_unreadable_file_is_described(content, message):
    with pytest.raises(InvalidInput, match=message):
        combine([io.BytesIO(content)], on="id")


def test_sqlite_file_is_described(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute("CREATE TABLE firms (id)")
    with pytest.raises(InvalidInput, match=r"is a SQLite database.*read_sql"):
        combine([tmp_path / "a.db"], on="id")


def test_parquet_output_has_typed_columns(tmp_path):
    content = b"id,zip,staff,price,day,open\n1,00123,5,1.5,25/12/2024,Y\n2,45000,,2,2024-01-02,false\n"
    combine([io.BytesIO(content)], on="id", out=tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").drop("id").rows() == [
        ("00123", 5, 1.5, date(2024, 12, 25), True),
        ("45000", None, 2.0, date(2024, 1, 2), False),
    ]


def test_beliefs_and_review_sheet_are_written_as_parquet(tmp_path):
    with Store(":memory:") as store:
        store.write("A", "code", "007", source="a")
        store.write("A", "code", "008", source="b")
        store.export(tmp_path / "beliefs.parquet")
        store.review(disputed=True, out=tmp_path / "review.parquet")
        assert pl.read_parquet(tmp_path / "beliefs.parquet")["value"].to_list() == [
            store.read("A", "code").value
        ]
        assert pl.read_parquet(tmp_path / "review.parquet")["entity"].to_list() == ["A"]
        with pytest.raises(InvalidInput, match="must read back exactly"):
            store.export(tmp_path / "claims.parquet", claims=True)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_time_zone_survives_a_clock_change(convert):
    times = pd.to_datetime(["2025-01-15 12:00", "2025-07-15 12:00"]).tz_localize("Europe/London")
    frame = convert(pd.DataFrame({"id": ["A", "B"], "seen": times}))
    column = combine([frame, frame], on="id").table["seen"]
    assert "Europe/London" in str(column.dtype) and column.to_list() == times.to_list()
