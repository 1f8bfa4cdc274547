"""Reading delimited text as chunks of columns gives the same cells, warnings and errors as reading rows."""

import io
import random

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.tables import ExpectedColumns, read_table, text_blocks
from beliefkit.tables.columns import iter_chunks, transpose_table

REGULAR_CELLS = ["a", "b c", "12", " x ", "", "é", "'=1", "' a '", '"q"', '"a,;b"', '"say ""x"""', '""', "#"]
IRREGULAR_CELLS = ['"two\nlines"', '5" pipe', ' "a"', '"a" ', '"open', "a\rb", "\0", "id", "```", "\ufeff"]


def generate_text(rng):
    separator, newline = rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
    headings = rng.choice([["id"], ["id", "x", "y"], ["", "id", "x"], ["id", "", '"x"'], ["id", '"x\ny"']])
    lines = [*rng.choice([[], ["Title", ""]]), separator.join(headings)]
    irregular_rate = rng.choice([0, 0, 0.02, 0.1])
    for _ in range(rng.randrange(25)):
        cells = [rng.choice(REGULAR_CELLS) if heading else "" for heading in headings]
        cells[headings.index("id")] = str(rng.randrange(9))
        if rng.random() < irregular_rate:
            cells[rng.randrange(len(cells))] = rng.choice(IRREGULAR_CELLS)
        if rng.random() < irregular_rate:
            cells = rng.choice([[], [""] * len(cells), cells[:-1], [*cells, ""], [*cells, "z"], headings])
        lines.append(separator.join(cells))
    return newline.join(lines) + newline * rng.randrange(3)


def iter_chunk_rows(table):
    return (row for chunk in iter_chunks(table) for row in chunk.iter_rows())


def read_outcome(text, quotes, iter_rows):
    rows = []
    try:
        table = read_table(io.StringIO(text, newline=""), ExpectedColumns(["id"]), quotes=quotes)
        rows.extend(iter_rows(table))
    except InvalidInput as error:
        return rows, str(error)
    return rows, table.warnings


@pytest.fixture
def parsed_blocks(monkeypatch):
    """Use blocks of a few lines, and return the list of the results of parsing them."""
    monkeypatch.setattr(text_blocks, "_MIN_FILE_CHARACTERS", 1)
    monkeypatch.setattr(text_blocks, "_BLOCK_CHARACTERS", 60)
    results, parse_block = [], text_blocks.BlockReader._parse_block

    def record_block(reader, text):
        results.append(parse_block(reader, text))
        return results[-1]

    monkeypatch.setattr(text_blocks.BlockReader, "_parse_block", record_block)
    return results


def test_chunks_equal_rows(parsed_blocks):
    rng = random.Random(0)
    for _ in range(300):
        text, quotes = generate_text(rng), rng.random() < 0.8
        assert read_outcome(text, quotes, iter_chunk_rows) == read_outcome(text, quotes, iter), text
    assert parsed_blocks.count(None) < len(parsed_blocks) / 2


def test_transposed_table_has_each_cell_once(parsed_blocks):
    text = "id,x\n" + "".join(f"{number},{'ab'[number % 2]}\n" for number in range(100))
    columns = transpose_table(read_table(io.StringIO(text), ExpectedColumns(["id"])))
    assert len(parsed_blocks) > 1
    assert list(columns.row_numbers) == list(range(2, 102))
    assert columns.columns[1].cells == ["a", "b"]
    assert columns.columns[1].list_row_cells() == ["a", "b"] * 50
