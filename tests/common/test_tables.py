import io
import json
import random
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.tables import normalize_heading, open_table
from beliefkit.tables.header import check_cell_density

CLEAN_CSV = "entity,key,value\nZoë,code,007\nBo,price,€5\n"
HEADER = ["entity", "key", "value"]
ROWS = [["Zoë", "code", "007"], ["Bo", "price", "€5"]]
JSON_LINES = (
    '{"entity": "Zoë", "key": "code", "value": "007"}\n{"value": "€5", "Key": "price", "entity": "Bo"}\n'
)


@pytest.fixture
def read_content(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read_rows(content, expect=HEADER, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table("t", expect=expect, **options) as table:
            return table, dict(iter(table))

    return read_rows


def build_workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def edit_sheet_xml(content, edit):
    """Return the workbook `content` with `edit` applied to the XML of its first sheet."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for member_name in old.namelist():
            new.writestr(
                member_name,
                edit(old.read(member_name)) if member_name.endswith("sheet1.xml") else old.read(member_name),
            )
    return file.getvalue()


WORKBOOK = build_workbook(claims=[HEADER, *ROWS])
FILE_VARIANTS = {
    **{
        f"separator {separator!r}": CLEAN_CSV.replace(",", separator)
        for separator in (",", ";", "\t", "|", " , ")
    },
    **{encoding: CLEAN_CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    **{
        f"line end {line_ending!r}": CLEAN_CSV.replace("\n", line_ending)
        for line_ending in ("\r\n", "\r", "\n\n,,\n", ",,\n")
    },
    "declared separator": "sep=^\n" + CLEAN_CSV.replace(",", "^"),
    "header case": CLEAN_CSV.replace("entity,key", ' ENTITY ,"Key"'),
    "titles": '"Claims" of March, all; of them\n\nEntity\n' + CLEAN_CSV,
    "empty columns": ",entity,,key,value\n,Zoë,,code,007\n,Bo,,price,€5",
    "row labels": ",entity,key,value\n0,Zoë,code,007\n1,Bo,price,€5",
    "joined files": CLEAN_CSV.replace("Bo", "\ufeffentity,key,value\nBo"),
    "joined files, other case": CLEAN_CSV.replace("Bo", "Entity,Key,Value\nBo"),
    "json lines": JSON_LINES,
    "json lines from Windows": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "json array": "[\n" + JSON_LINES.replace("\n", ",", 1) + "]",
    "workbook": WORKBOOK,
    "workbook with notes": build_workbook(
        notes=[["Read me"]], blank=[], claims=[["Title"], [], HEADER, *ROWS]
    ),
    "workbook with a hidden copy": build_workbook(["old"], claims=[HEADER, *ROWS], old=[HEADER]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_give_same_rows(read_content, variant):
    table, rows = read_content(FILE_VARIANTS[variant])
    assert (table.columns, list(rows.values())) == (HEADER, ROWS)


INVALID_FILES = {
    "has no column 'value'. Found: 'entity', 'key', 'val'": "Title\nentity;key;val\n",
    "same column twice: 'value' and 'Value'": "entity,key,value,Value\n",
    "row 4 has more cells than the header: cell 4, 'Inc'": CLEAN_CSV + "a,b,Acme, Inc\n",
    "row 2 has more cells": "entity,key,value,,\na,b,1,5,\n",
    "row 4: a cell's opening quote": CLEAN_CSV + 'a,b,"open\nc,d,e\n',
    "row 2: a cell's opening quote": 'entity,key,value\na,b,"open\nc,d,"e"\n',
    "is empty": " \n\n",
    "t is empty": "[]",
    "binary": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "encoding": b"\x81\x8d",
    "damaged": WORKBOOK[:500],
    "several sheets that fit: 'a', 'b'.*`sheet`": build_workbook(a=[HEADER], b=[HEADER]),
    "line 3: Not valid JSON": JSON_LINES + "{oops}",
    "line 3: 5 is not an object": JSON_LINES + "5",
    "line 3 has the key 'Key' twice": JSON_LINES + '{"key": 1, "Key": 2}',
    "columns": "entity,key,value" + ",x" * limits.COLUMNS,
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_error_names_location_and_cause(read_content, message):
    with pytest.raises(InvalidInput, match=message):
        read_content(INVALID_FILES[message])


@pytest.mark.parametrize(("name", "message"), [(".", "is a directory"), ("absent.csv", "No such file")])
def test_directory_or_missing_path_is_rejected(tmp_path, name, message):
    with pytest.raises(InvalidInput, match=message), open_table(tmp_path / name, expect=HEADER):
        pass


def test_size_limits(read_content, monkeypatch):
    assert len(read_content(CLEAN_CSV + "a,b," + "x" * limits.VALUE_BYTES)[1][4][2]) == limits.VALUE_BYTES
    monkeypatch.setattr(limits, "FILE_BYTES", len(WORKBOOK))
    with pytest.raises(InvalidInput, match="decompresses to more"):
        read_content(WORKBOOK)
    with pytest.raises(InvalidInput, match="over the limit"):
        read_content(CLEAN_CSV * len(WORKBOOK))


@pytest.mark.parametrize("heading", ["Observed At", " observed-at ", "observedAt", "OBSERVED\xa0 AT"])
def test_column_names_are_normalized(heading):
    assert normalize_heading(heading) == "observed_at"


def test_row_numbers_match_editor_line_numbers(read_content):
    table, rows = read_content('Title\n\nentity,key,value,Observed At\na,b,"two\r\nlines"\n\nc,, \n')
    assert rows == {4: ["a", "b", "two\r\nlines", None], 7: ["c", None, None, None]}
    assert table.format_location(7, "observed_at") == "t, row 7, column 'Observed At'"


def test_title_matching_expected_column_is_not_the_header(read_content):
    table, rows = read_content("Country\nCountry;Area, km²\nPeru;1,3\n", expect=["country"])
    assert (table.headings, rows) == (["Country", "Area, km²"], {3: ["Peru", "1,3"]})


def test_rename_maps_columns(read_content):
    table, _ = read_content("Full Name,key,value,Price\n", rename={"entity": "full name", "value": "PRICE"})
    assert table.columns == ["entity", "key", "unmapped_value", "value"]
    with pytest.raises(InvalidInput, match="no column 'Feed'"):
        read_content(CLEAN_CSV, rename={"source": "Feed"})
    with pytest.raises(InvalidInput, match="mapped to both"):
        read_content(CLEAN_CSV, rename={"source": "key", "agent": "Key"})


def test_json_cells_keep_their_types(read_content):
    _, rows = read_content('{"a": "\'=1", "b": [1.5]}\n\n{"c": false, "a": " \u2028"}', expect=["a"])
    assert rows == {1: ["'=1", [1.5], None], 3: [" \u2028", None, False]}


def test_workbook_cells_become_text(read_content):
    typed_cells = [
        42.0,
        "007",
        0.1 + 0.2,
        True,
        date(2025, 3, 4),
        datetime.fromisoformat("2025-03-04 14:05"),
        None,
    ]
    _, rows = read_content(
        build_workbook(one=[[], [], [None, *"abcdefg"], [None, *typed_cells]]), expect=["a"]
    )
    assert rows == {4: ["42", "007", "0.3", "true", "2025-03-04", "2025-03-04T14:05:00", None]}


def test_vertically_merged_cell_fills_each_row(read_content):
    book = build_workbook(one=[HEADER, ["Bo", "age", 5], [None, "city", "Oslo"], [None, "pet", "cat"]])
    merge = b'</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    _, rows = read_content(edit_sheet_xml(book, lambda xml: xml.replace(b"</sheetData>", merge)))
    assert [cells[0] for cells in rows.values()] == ["Bo", "Bo", None]


def test_distant_cell_is_rejected_unless_it_has_only_formatting(read_content):
    def add_distant_cell(cell):
        row = b'<row r="1048576"><c r="XFD1048576"' + cell + b"</row></sheetData>"
        return edit_sheet_xml(WORKBOOK, lambda xml: xml.replace(b"</sheetData>", row))

    assert list(read_content(add_distant_cell(b' s="0"/>'))[1].values()) == ROWS
    with pytest.raises(InvalidInput, match="column XFD and row 1048576"):
        read_content(add_distant_cell(b"><v>1</v></c>"))


def test_sheet_option_selects_sheet(read_content):
    book = build_workbook(Old=[HEADER], New=[HEADER, *ROWS])
    table, rows = read_content(book, sheet="new")
    assert (table.format_location(2), rows[2]) == ("t, sheet 'New', row 2", ROWS[0])
    with pytest.raises(InvalidInput, match=r"no sheet 'x'.*'Old', 'New'"):
        read_content(book, sheet="x")
    with pytest.raises(InvalidInput, match="not a workbook"):
        read_content(CLEAN_CSV, sheet="x")


@given(
    st.text(
        st.characters(codec="utf-8", categories=["L", "M", "N", "S"], exclude_characters="=+＝＋"), min_size=1
    )
)
def test_any_utf8_is_read_as_utf8(read_content, text):
    assert read_content(f"a,b\nx,{text}", expect=["a"])[1] == {2: ["x", text]}


@pytest.mark.parametrize("text", ["é", "Müller", "£5", "São João", "“œuvre” – ½", "Åse Ødegård"])
def test_short_windows_1252_file_is_detected(read_content, caplog, text):
    assert read_content(f"a,b\nx,{text}".encode("cp1252"), expect=["a"])[1] == {2: ["x", text]}
    assert "Windows-1252" in caplog.text


def assert_rows_or_invalid_input(read_content, content, expect=HEADER):
    try:
        table, rows = read_content(content, expect)
    except InvalidInput as error:
        assert str(error).startswith(("t ", "t,", "t:"))
    else:
        assert all(len(cells) == len(table.columns) for cells in rows.values())


BYTE_FRAGMENTS = [
    b"entity,key,value\n",
    b"sep=",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b'{"entity":1}',
    b"PK\3\4",
    b'{"":1}',
]


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(BYTE_FRAGMENTS + [bytes([b]) for b in b",;\t\"'\r\n\0 []a"]) | st.binary(max_size=4)
    ),
    st.sampled_from([HEADER, ["entity"], []]),
)
def test_any_bytes_give_rows_or_invalid_input(read_content, fragments, expect):
    assert_rows_or_invalid_input(read_content, b"".join(fragments), expect)


def test_corrupt_files_give_rows_or_invalid_input(read_content):
    rng = random.Random(0)

    def mutate_bytes(content):
        offset = rng.randrange(len(content))
        return content[:offset] + rng.randbytes(rng.randrange(3)) + content[offset + rng.randrange(3) :]

    for _ in range(100):
        for content in (
            mutate_bytes(WORKBOOK),
            edit_sheet_xml(WORKBOOK, mutate_bytes),
            mutate_bytes(JSON_LINES.encode()),
        ):
            assert_rows_or_invalid_input(read_content, content)


def test_number_format_preserves_leading_zeros_and_percent_sign(read_content, caplog):
    cases = [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (0.125, "0%", "12.5%"),
        (1, "0.0 %;-0.0 %", "100%"),
        (4.5, '"$"0.00', "4.5"),
        ("n/a", "0%", "n/a"),
        ("=1+1", "0%", None),
    ]
    book = openpyxl.Workbook()
    sheet = book.create_sheet("R&D")
    for column, (value, code, _) in enumerate(cases, 26):
        sheet.cell(2, column, f"c{column}")
        sheet.cell(3, column, value).number_format = code
    book.save(file := io.BytesIO())
    assert read_content(file.getvalue(), expect=["c26"])[1] == {3: [text for *_, text in cases]}
    assert "without a result, which read as blank: 'AF3'" in caplog.text


def test_large_sparse_table_is_rejected(read_content, monkeypatch):
    row = b'<row r="1000000"><c r="AX1000000"><v>1</v></c></row></sheetData>'
    extra_columns = [f"c{n}" for n in range(limits.COLUMNS - 3)]
    monkeypatch.setattr(check_cell_density, "__defaults__", (100_000,))
    for content in (
        edit_sheet_xml(WORKBOOK, lambda xml: xml.replace(b"</sheetData>", row)),
        ",".join([*HEADER, *extra_columns]) + "\n" + "a,b,c\n" * 200,
        json.dumps(dict.fromkeys([*HEADER, *extra_columns], 1)) + "\n" + '{"entity": 1}\n' * 200,
    ):
        with pytest.raises(InvalidInput, match="over 100 are empty for each"):
            read_content(content)


def test_too_many_title_rows_are_rejected(read_content):
    with pytest.raises(InvalidInput, match="At most 100 rows with text"):
        read_content("A title\n" * (limits.TITLE_ROWS + 1) + CLEAN_CSV)
