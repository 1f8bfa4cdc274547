"""Table files that a naive reader would silently misread."""

import io
from datetime import timedelta

import openpyxl
import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.tables import ExpectedColumns, read_table


def parse_table(content, entity="id", header_rows=1, **options):
    if isinstance(content, str):
        content = content.replace(" / ", "\n").encode()
    expected_columns = ExpectedColumns(["entity"], {"entity": entity}, header_rows=header_rows)
    table = read_table(io.BytesIO(content), expected_columns, **options)
    return table.headings, [cells for _, cells in table], " ".join(table.warnings)


def build_workbook(rows, merges=(), edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    edit(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "text", ['id,city / A,Leeds / B," / C," / D,York', 'id\tsize / A\t"wide / B\t10 / C\t12" / D\t4']
)
def test_stray_quotes_spanning_rows_are_reported(text):
    assert "quotes=False" in parse_table(text)[2]
    _, rows, warnings = parse_table(text, quotes=False)
    assert ([row[0] for row in rows], warnings) == (list("ABCD"), "")


def test_literal_quotes_and_multiline_cells():
    with pytest.raises(InvalidInput, match="quotes=False"):
        parse_table(text := 'id|name / A|"Big" Oak Farm')
    assert parse_table(text, quotes=False)[1] == [["A", '"Big" Oak Farm']]
    assert parse_table('id,note / A,"two\nlines"')[2] == ""


@pytest.mark.parametrize(
    "content",
    [
        "id,staff / A,10 / B,20 /  / id,revenue / C,900",
        "id,staff / A,10 / , / Revenue /  / id,revenue,year / C,900,2024",
        "id,staff / A,10 / staff,id / 20,B",
        build_workbook([["id", "staff"], ["A", 10], [], ["id", "revenue"], ["C", 900]]),
    ],
    ids=["plain", "titled and wider", "reordered", "workbook"],
)
def test_second_table_is_rejected(content):
    with pytest.raises(InvalidInput, match="a second table begins"):
        parse_table(content)


@pytest.mark.parametrize("text", ["id,staff / A,10 / id,revenue", "id,staff / A,10 /  / firm,revenue / C,9"])
def test_possible_second_table_is_reported(text):
    assert "header of another table" in parse_table(text)[2]


def test_entity_equal_to_heading_is_read_as_data():
    assert parse_table("id,name /  / FR,France /  / ID,Indonesia")[1:] == (
        [["FR", "France"], ["ID", "Indonesia"]],
        "",
    )


TWO_ROW_HEADER_RESULT = (["id", "Population 2020", "Population 2024", "Area"], [["A", "1", "2", "3"]], "")
DATA_ROW = ["A", 1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "merges"),
    [
        ([["id", "Population", None, "Area"], [None, 2020, 2024], DATA_ROW], ["A1:A2", "B1:C1", "D1:D2"]),
        ([["Title"], [None, "Population"], ["id", 2020, 2024, "Area"], DATA_ROW], ["A1:D1", "B2:C2"]),
    ],
)
def test_workbook_with_merged_two_row_header(rows, merges):
    assert parse_table(build_workbook(rows, merges)) == TWO_ROW_HEADER_RESULT


def test_csv_with_two_row_header():
    text = "id,Population,,Area / ,2020,2024, / A,1,2,3"
    assert parse_table(text, header_rows=2) == TWO_ROW_HEADER_RESULT
    with pytest.raises(InvalidInput, match="header_rows=2"):
        parse_table(text)
    assert "header_rows=2" in parse_table(",Population, / id,2020,2024 / A,1,2")[2]


def test_merged_title_is_not_a_header():
    assert parse_table(build_workbook([["Title"], ["id", "v", "w"], ["A", 1, 2]], ["A1:C1"]))[::2] == (
        ["id", "v", "w"],
        "",
    )


@pytest.mark.parametrize(
    "content",
    ["A;1,5 / B;2,5", "Title / A\t1,5 /  / B\t2,5", build_workbook([["A", "1,5"], ["B", "2,5"]])],
    ids=["csv", "tsv", "xlsx"],
)
def test_table_without_header_gets_numbered_columns(content):
    assert parse_table(content, "1", header_rows=0) == (
        ["column 1", "column 2"],
        [["A", "1,5"], ["B", "2,5"]],
        "",
    )


def test_column_heading_takes_precedence_over_position():
    assert "heading of column 2" in parse_table("id,1,2 / A,x,y", "1")[2]


def test_codes_and_durations_use_cell_number_format():
    cases = [
        (12345678, "000-00-0000", "012-34-5678"),
        (21341234, r"00000\-0000", "02134-1234"),
        (2134, r"[<=99999]00000;00000\-0000", "02134"),
        (123456789, "0000 000000", "0123 456789"),
        (42, '"ID-"0000', "ID-0042"),
        (123456, '"ID-"0000', "ID-123456"),
        (7, r"00\%", "07%"),
        (1200, "#,##0.00", "1200"),
        (timedelta(hours=26.5), "[h]:mm", "26:30"),
    ]

    def set_number_formats(sheet):
        for row, (_, code, _) in enumerate(cases, 2):
            sheet.cell(row, 2).number_format = code

    _, rows, _ = parse_table(
        build_workbook([["id", "v"], *(["A", value] for value, *_ in cases)], edit=set_number_formats)
    )
    assert [cell for _, cell in rows] == [text for *_, text in cases]


def test_hidden_cells_and_unread_sheets_are_reported():
    def add_hidden_cells_and_sheet(sheet):
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True
        other_sheet = sheet.parent.create_sheet("Sales")
        other_sheet.append(["firm", "sales"])
        other_sheet.append(["A", 1])

    warnings = parse_table(
        build_workbook([["id", "v", "cost"], ["A", 1, 2], ["B", 3, 4]], edit=add_hidden_cells_and_sheet)
    )[2]
    assert "hides row 3 and the cells under 'cost'" in warnings
    assert "and not 'Sales'" in warnings


def test_explicit_encoding():
    polish_text = "id;v\nA;Łódź"
    assert parse_table(polish_text.encode("cp1250"), encoding="Windows-1250")[1:] == ([["A", "Łódź"]], "")
    assert parse_table(polish_text.encode("utf-8-sig"), encoding="UTF8")[1:] == ([["A", "Łódź"]], "")
    assert "encoding='cp1250'" in parse_table(polish_text.encode("cp1250"))[2]
    assert "looks like UTF-8" in parse_table("id;v\nA;ó", encoding="cp1250")[2]
    for encoding, message in (
        ("utf-8", "not in the encoding"),
        ("klingon", "no encoding"),
        ("hex", "no encoding"),
    ):
        with pytest.raises(InvalidInput, match=message):
            parse_table(polish_text.encode("cp1250"), encoding=encoding)
