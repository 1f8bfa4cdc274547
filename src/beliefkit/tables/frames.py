"""Read in-memory tables: a DataFrame of any library that narwhals supports, or a list of dicts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.scalars import convert_scalar
from beliefkit.tables.header import ExpectedColumns, build_empty_error
from beliefkit.tables.json_rows import read_records
from beliefkit.tables.table import ColumnarRows, Table

FRAME_NAME, LIST_NAME = "The frame", "The list"


def is_frame(data: object) -> bool:
    """Return whether `data` is a DataFrame. Checks the class first: a lazy frame computes `columns`."""
    return hasattr(type(data), "columns") or hasattr(data, "columns")


def read_frame(data: Any, expected: ExpectedColumns, name: str = FRAME_NAME) -> Table:
    """Read a DataFrame. Rows are numbered from 1, regardless of its index."""
    from beliefkit.tables.columns import split_cell_lists

    headings, series = _split_frame(data)
    table, series = _build_empty_table(headings, series, expected, name)
    columns = list(map(_convert_series, series))
    numbered_rows = enumerate(map(list, zip(*columns, strict=True)), 1)
    rows = (row for row in numbered_rows if row[1].count(None) < len(columns))
    digest = _compute_digest([headings, *columns])
    return replace(table, rows=ColumnarRows(rows, lambda: split_cell_lists(columns)), digest=digest)


def open_frame(data: Any, expected: ExpectedColumns) -> tuple[Table, list[Any]]:
    """Return a frame's table without rows, and the narwhals series of each of the table's columns."""
    return _build_empty_table(*_split_frame(data), expected)


def extract_frame_columns(data: Any) -> tuple[list[str], list[list[Any]]]:
    """Return a frame's headings and columns as JSON values, with text trimmed and None for missing."""
    headings, series = _split_frame(data)
    return headings, list(map(_convert_series, series))


def _split_frame(data: Any) -> tuple[list[str], list[Any]]:
    """Return the headings and series. A pandas index comes first, unless it contains only row numbers."""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(data):
        data, headings = _flatten_pandas_frame(data)
    else:
        headings = None
    try:
        frame = nw.from_native(data)
    except TypeError as error:
        raise build_not_table_error(data) from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return headings or frame.columns, list(frame.iter_columns())


def _build_empty_table(
    headings: list[str], series: list[Any], expected: ExpectedColumns, name: str = FRAME_NAME
) -> tuple[Table, list[Any]]:
    if not headings:
        raise build_empty_error(name)
    header = expected.build_header(0, headings)
    named_series = [column for column, heading in zip(series, header.cells, strict=False) if heading]
    return expected.build_table(name, header, iter(()), []), named_series


def _convert_series(series: Any) -> list[Any]:
    import narwhals as nw

    cells = series.to_numpy() if series.dtype == nw.Float32 else series.to_list()
    is_non_null_integer = series.dtype.is_integer() and not series.null_count()
    return cells if is_non_null_integer else list(map(convert_cell, cells))


def read_dicts(records: Iterable[Any], expected: ExpectedColumns) -> Table:
    items = convert_records(records)
    table = read_records(LIST_NAME, "item", lambda: enumerate(items, 1), expected)
    return replace(table, digest=_compute_digest(items))


def convert_records(records: Iterable[Any]) -> list[Any]:
    """Convert the values of each record as `extract_frame_columns` does."""
    return [
        {str(name): convert_cell(value) for name, value in item.items()}
        if isinstance(item, Mapping)
        else item
        for item in records
    ]


def build_not_table_error(data: object) -> InvalidInput:
    return InvalidInput(
        f"A {quote_value(type(data).__name__)} is not a table. Specify a path, an open file, a pandas or "
        "Polars DataFrame, or a list of dicts."
    )


def _flatten_pandas_frame(frame: Any) -> tuple[Any, list[str]]:
    """Move the index into columns and make the column names unique strings, as narwhals requires."""
    index = frame.index
    if any(name is not None for name in index.names) or index.dtype.kind not in "iu":
        repeats_columns = all(name in frame.columns for name in index.names)
        frame = frame.reset_index(drop=repeats_columns, allow_duplicates=True)
    headings = [
        " ".join(str(convert_scalar(part)) for part in (name if isinstance(name, tuple) else [name])).strip()
        for name in frame.columns
    ]
    return frame.set_axis([str(position) for position in range(len(headings))], axis=1), headings


def convert_cell(value: Any) -> Any:
    if type(value) is str:
        return value.strip() or None
    value = convert_scalar(value)
    return None if type(value) is float and value != value else value


def _compute_digest(parts: Iterable[object]) -> str:
    digest = sha256()
    for part in parts:
        digest.update(ascii(part).encode())
    return digest.hexdigest()
