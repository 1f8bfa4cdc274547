"""Dictionary-encoded columns, which let a reader process each distinct cell once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.common.arrays import find_distinct, sort_rows
from beliefkit.common.errors import InvalidInput
from beliefkit.tables.frames import convert_cell, open_frame
from beliefkit.tables.header import ExpectedColumns
from beliefkit.tables.table import ColumnarRows, NumericText, Row, Table

CodeArray = NDArray[np.signedinteger[Any]]
RowMask = NDArray[np.bool_]
RowSelection = CodeArray | RowMask | slice

_CHUNK_CHARACTERS, _CELL_OVERHEAD, _MIN_CHUNK_ROWS = 2_000_000, 16, 500
"""The size of a chunk that is built from rows, in which each cell counts as its length plus the overhead."""
_FRAME_CHUNK_CELLS = 1_000_000


class EncodedColumn(NamedTuple):
    """Row `i` has the cell `cells[codes[i]]`. A blank cell is None, and `cells` may have duplicates."""

    codes: CodeArray
    cells: list[Any]

    def select_rows(self, rows: RowSelection) -> "EncodedColumn":
        """Return the column of `rows`, without the cells that only other rows use."""
        codes = self.codes[rows]
        if len(self.cells) == 1 and len(codes):
            return EncodedColumn(codes, self.cells)
        if len(self.cells) > 8 * len(codes):
            used_codes, _, codes = find_distinct(codes)
        else:
            is_used = np.bincount(codes, minlength=len(self.cells)) > 0
            used_codes, codes = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
        return EncodedColumn(codes.astype(np.int32), list(map(self.cells.__getitem__, used_codes.tolist())))

    def replace_rows(self, rows: RowSelection, replacement: "EncodedColumn") -> "EncodedColumn":
        codes = self.codes.copy()
        codes[rows] = replacement.codes + len(self.cells)
        return EncodedColumn(codes, [*self.cells, *replacement.cells])

    def merge_cells(self) -> "EncodedColumn":
        """Return the same column, with one code for equal cells."""
        codes, cells = encode_cells(self.cells)
        return EncodedColumn(codes[self.codes], cells)

    def map_cells(self, function: Callable[[Any], Any]) -> "EncodedColumn":
        return EncodedColumn(self.codes, list(map(function, self.cells)))

    def test_cells(self, predicate: Callable[[Any], object]) -> RowMask:
        """Return the mask of the rows whose cell satisfies `predicate`."""
        return np.fromiter(map(predicate, self.cells), np.bool_, len(self.cells))[self.codes]

    def get_cell(self, row: int) -> Any:
        return self.cells[self.codes[row]]

    def list_row_cells(self) -> list[Any]:
        """Return the cell of each row."""
        row_cells: list[Any] = np.fromiter(self.cells, object, len(self.cells))[self.codes].tolist()
        return row_cells

    def find_first_rows(self) -> CodeArray:
        """Return the rows, in order, whose code no earlier row has."""
        first_rows = np.full(len(self.cells), row_count := len(self.codes))
        np.minimum.at(first_rows, self.codes, np.arange(row_count))
        return np.sort(first_rows[first_rows < row_count])

    def list_used_cells(self) -> list[Any]:
        """Return the cells that some row has, in the order of their first rows."""
        return list(map(self.cells.__getitem__, self.codes[self.find_first_rows()].tolist()))


class ColumnChunk(NamedTuple):
    """Consecutive rows of a `Table`."""

    row_numbers: CodeArray
    columns: list[EncodedColumn]

    def select_rows(self, mask: RowMask) -> "ColumnChunk":
        if mask.all():
            return self
        return ColumnChunk(self.row_numbers[mask], [column.select_rows(mask) for column in self.columns])

    def get_cells(self, row: int) -> list[Any]:
        return [column.get_cell(row) for column in self.columns]

    def iter_rows(self) -> Iterator[Row]:
        rows = zip(*(column.list_row_cells() for column in self.columns), strict=True)
        return zip(self.row_numbers.tolist(), map(list, rows), strict=True)

    def find_filled_rows(self) -> RowMask:
        is_filled = np.zeros(len(self.row_numbers), np.bool_)
        for column in self.columns:
            if is_filled.all():
                break
            is_filled |= column.test_cells(lambda cell: cell is not None)
        return is_filled


class ColumnarTable(NamedTuple):
    table: Table
    """The name, headings and warnings. Its rows are exhausted."""
    row_numbers: Sequence[int]
    columns: list[EncodedColumn]


def repeat_cell(cell: Any, row_count: int) -> EncodedColumn:
    return EncodedColumn(np.zeros(row_count, np.int32), [cell])


def concatenate_columns(columns: Sequence[EncodedColumn]) -> EncodedColumn:
    """Stack `columns`, without looking for cells that several of them have."""
    offsets = accumulate((len(column.cells) for column in columns), initial=0)
    codes = [column.codes + offset for column, offset in zip(columns, offsets, strict=False)]
    return EncodedColumn(np.concatenate(codes), list(chain.from_iterable(column.cells for column in columns)))


def zip_columns(*columns: EncodedColumn) -> EncodedColumn:
    """Return a column of tuples, with one cell for each combination of codes, in the order of first rows."""
    codes = columns[0].codes
    for column in columns[1:]:
        combined_codes = codes.astype(np.int64) * len(column.cells) + column.codes
        _, first_rows, codes = find_distinct(combined_codes)
    order = sort_rows(first_rows)
    parts = (map(cells.__getitem__, part_codes[first_rows[order]].tolist()) for part_codes, cells in columns)
    return EncodedColumn(sort_rows(order).astype(np.int32)[codes], list(zip(*parts, strict=True)))


def encode_keys(keys: Sequence[Any], code_by_key: dict[Any, int]) -> CodeArray:
    """Return the code of each of `keys`. New keys are added to `code_by_key` with consecutive codes."""
    next_codes = iter(code_by_key.__len__, -1)
    return np.fromiter(map(code_by_key.setdefault, keys, next_codes), np.int32, len(keys))


def encode_cells(cells: Sequence[Any]) -> EncodedColumn:
    """Encode `cells`, keeping apart equal cells of different types, such as 1, 1.0 and True."""
    with suppress(TypeError):  # A cell is not hashable.
        codes = encode_keys(cells, code_by_cell := dict[Any, int]())
        other_types = set(map(type, cells)) - {str, type(None)}
        if other_types in (set(), {int}, {float}, {bool}) or (
            NumericText not in other_types
            and all(convert_cell(cell) is None for cell in code_by_cell if type(cell) is not str)
        ):
            return EncodedColumn(codes, list(code_by_cell))
    # Other objects may be equal with different spellings, as decimals and zoned times are.
    keys = [(type(cell), cell) if isinstance(cell, str | int | float) else id(cell) for cell in cells]
    codes = encode_keys(keys, {})
    return EncodedColumn(codes, [cells[row] for row in find_distinct(codes).first_rows.tolist()])


def iter_chunks(table: Table) -> Iterator[ColumnChunk]:
    """Read the rows of `table` as non-empty chunks of bounded size."""
    rows = table.rows
    return rows.take_chunks() if isinstance(rows, ColumnarRows) else transpose_rows(rows, len(table.columns))


def transpose_rows(rows: Iterable[Row], width: int) -> Iterator[ColumnChunk]:
    """Group `rows` into chunks. A malformed row raises only after the rows before it have been yielded."""
    row_numbers: list[int] = []
    cells: list[Any] = []

    def flush_rows() -> Iterator[ColumnChunk]:
        if row_numbers:
            columns = [encode_cells(cells[index::width]) for index in range(width)]
            chunk = ColumnChunk(np.array(row_numbers), columns)
            row_numbers.clear()
            cells.clear()
            yield chunk

    row_overhead, size = _CELL_OVERHEAD * width, 0
    max_size = max(_CHUNK_CHARACTERS, _MIN_CHUNK_ROWS * row_overhead)
    try:
        for row_number, row in rows:
            row_numbers.append(row_number)
            cells += row
            if (size := size + row_overhead + sum(map(length_hint, row))) >= max_size:
                yield from flush_rows()
                size = 0
    except InvalidInput:
        yield from flush_rows()
        raise
    yield from flush_rows()


def split_cell_lists(columns: Sequence[list[Any]]) -> Iterator[ColumnChunk]:
    """Encode a frame's columns as chunks without empty rows. Rows are numbered from 1."""
    row_count, step = len(columns[0]), max(_MIN_CHUNK_ROWS, _FRAME_CHUNK_CELLS // len(columns))
    for start in range(0, row_count, step):
        stop = min(start + step, row_count)
        chunk = ColumnChunk(
            np.arange(start, stop) + 1, [encode_cells(cells[start:stop]) for cells in columns]
        )
        if (is_filled := chunk.find_filled_rows()).any():
            yield chunk.select_rows(is_filled)


def transpose_table(table: Table) -> ColumnarTable:
    """Read all rows of `table` into columns."""
    if not (chunks := list(iter_chunks(table))):
        return ColumnarTable(table, [], [encode_cells([]) for _ in table.columns])
    row_numbers = np.concatenate([chunk.row_numbers for chunk in chunks]).tolist()
    if len(chunks) == 1:
        return ColumnarTable(table, row_numbers, chunks[0].columns)
    parts_by_column = zip(*(chunk.columns for chunk in chunks), strict=True)
    return ColumnarTable(
        table, row_numbers, [concatenate_columns(parts).merge_cells() for parts in parts_by_column]
    )


def read_frame_columns(data: Any, expected: ExpectedColumns) -> ColumnarTable:
    """Read a DataFrame as `read_frame` does, but keep its empty rows."""
    table, series = open_frame(data, expected)
    return ColumnarTable(table, range(1, len(series[0]) + 1), list(map(_encode_series, series)))


def _encode_series(series: Any) -> EncodedColumn:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_numeric() or dtype in (nw.Boolean, nw.Date, nw.Datetime):
        is_null, filled = series.is_null().to_numpy(), series.drop_nulls()
        if (array := filled.to_numpy()).dtype.kind in "biufM":
            distinct, codes = np.unique(array, return_inverse=True)
            if array.dtype.kind in "biu" or (array.dtype == np.float64 and not np.isnan(distinct).any()):
                cells = distinct.tolist()
            elif array.dtype.kind == "M" and _is_date_array(distinct, dtype):
                cells = np.datetime_as_string(distinct, "D").tolist()
            elif array.dtype.kind == "M" and _is_date_array(distinct, dtype, "s"):
                texts = np.datetime_as_string(distinct, "s").tolist()
                cells = [text.removesuffix("T00:00:00") for text in texts]
            else:
                rows = np.zeros(len(distinct), np.int64)
                rows[codes] = np.arange(len(codes))
                cells = list(map(convert_cell, distinct if dtype == nw.Float32 else filled[rows].to_list()))
            row_codes = np.full(len(is_null), len(cells), np.int32)
            row_codes[~is_null] = codes
            return EncodedColumn(row_codes, [*cells, None])
    if dtype == nw.String and getattr(getattr(series.to_native(), "dtype", None), "storage", "") == "pyarrow":
        codes, distinct = series.to_native().factorize()
        texts = [cell or None for cell in map(str.strip, np.asarray(distinct).tolist())]
        return EncodedColumn(np.where(codes < 0, len(texts), codes).astype(np.int32), [*texts, None])
    codes, cells = encode_cells(series.to_list())
    return EncodedColumn(
        codes, [cell.strip() or None if type(cell) is str else convert_cell(cell) for cell in cells]
    )


def _is_date_array(times: NDArray[Any], dtype: Any, unit: str = "D") -> bool:
    """Return whether all `times` are naive and whole in `unit`. A frame represents a date as its midnight."""
    return getattr(dtype, "time_zone", None) is None and bool((times.astype(f"M8[{unit}]") == times).all())
