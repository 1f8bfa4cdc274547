import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.tables import open_table
from beliefkit.tables.csv_writer import write_csv


def serialize_cell(cell):
    file = io.StringIO(newline="")
    write_csv(file, [cell], [[cell]])
    [heading], [value] = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert heading == value
    return value


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "-inf"])
def test_formulas_are_escaped(text):
    assert serialize_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["-5", "+1.5", "-1e-3", "007", "a=b", "'tis", "'quoted'"])
def test_non_formula_text_is_unchanged(text):
    assert serialize_cell(text) == text


CELL_TEXTS = st.text("'=+-@ \t\r\n\"5a,;\xa0", min_size=1, max_size=6) | st.text(min_size=1)


@settings(max_examples=300)
@given(st.lists(st.lists(CELL_TEXTS, min_size=2, max_size=2), max_size=8))
def test_any_text_round_trips(tmp_path, rows):
    path = tmp_path / "export.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, ["=first", "second"], rows)
    with open_table(path, expect=["second"]) as table:
        assert table.headings == ["=first", "second"]
        assert [cells for _, cells in table] == rows
