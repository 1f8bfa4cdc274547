"""Convert results to the input's table type: a DataFrame of the same library, or a list of dicts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beliefkit.api.results import Schema
from beliefkit.common.number_parser import parse_amount
from beliefkit.memory.exporters.cells import create_cell_converter, format_cell_text
from beliefkit.memory.fusion.results import DecidedTable
from beliefkit.tables import TableInput, normalize_heading
from beliefkit.tables.columns import EncodedColumn
from beliefkit.tables.frames import is_frame

_Column = list[Any] | NDArray[Any] | EncodedColumn
_INT64_LIMIT = 2**63


class ResultConverter:
    """Converts results to the first input frame's library. Retains only that and the column types."""

    def __init__(self, tables: Iterable[TableInput]) -> None:
        self._library: Any = None
        self._types: dict[str, Any] = {}
        self._numeric_columns: set[str] = set()
        for frame in filter(is_frame, tables):
            self._record_types(frame)

    def convert_table(self, table: DecidedTable) -> Any:
        columns: dict[str, _Column] = {}
        for index, (heading, column) in enumerate(table.columns.items()):
            convert = self._convert_keys if index < table.key_count else self._convert_values
            columns[heading] = encoded = column.encode_values(partial(convert, column.schema))
            # Cells share one object for each distinct value, and a list is mutable.
            if list in set(map(type, encoded.cells)):
                columns[heading] = [value and list(value) for value in encoded.list_row_cells()]
        return self._restore_time_zones(self.convert_columns(columns))

    def _restore_time_zones(self, result: Any) -> Any:
        """Convert each zoned column of `result` from UTC to the zone that it had in the input."""
        if self._library is None:
            return result
        import narwhals as nw

        frame = nw.from_native(result, eager_only=True)
        for name, dtype in frame.schema.items():
            zone = getattr(self._types.get(normalize_heading(name)), "time_zone", None)
            if zone and getattr(dtype, "time_zone", None):
                frame = frame.with_columns(frame.get_column(name).dt.convert_time_zone(zone))
        return frame.to_native()

    def _convert_keys(self, schema: Schema, names: list[Any]) -> list[Any]:
        if (dtype := self._types.get(normalize_heading(schema.key))) is not None and dtype.is_integer():
            with suppress(ValueError, TypeError):
                numbers = list(map(int, names))
                names = numbers if list(map(str, numbers)) == names else names
        return self._restore_dates(schema.key, _coerce_to_common_type(names, schema, is_numeric=False))

    def _convert_values(self, schema: Schema, values: list[Any]) -> list[Any]:
        is_numeric = (
            schema.number or schema.quantity or normalize_heading(schema.key) in self._numeric_columns
        )
        return self._restore_dates(schema.key, _coerce_to_common_type(values, schema, is_numeric=is_numeric))

    def _record_types(self, frame: Any) -> None:
        import narwhals as nw

        if nw.dependencies.is_pandas_like_dataframe(frame):
            frame = frame.head(100).reset_index(allow_duplicates=True)
            frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
            frame = frame.loc[:, ~frame.columns.duplicated()]
        wrapped_frame = nw.from_native(frame)
        for name, dtype in wrapped_frame.collect_schema().items():
            self._types.setdefault(normalize_heading(name), dtype)
            if dtype.is_numeric():
                self._numeric_columns.add(normalize_heading(name))
        if self._library is None:
            self._library = wrapped_frame.head(0).lazy().collect().implementation

    def _restore_dates(self, heading: str, values: list[Any]) -> list[Any]:
        """Parse `values` back to dates if the input column had a date type. The store keeps dates as text."""
        if (dtype := self._types.get(normalize_heading(heading))) is None:
            return values
        import narwhals as nw

        with suppress(ValueError, TypeError):
            if dtype in (nw.Date, nw.Datetime):
                times = [None if value is None else datetime.fromisoformat(value) for value in values]
                if dtype == nw.Date and not any(value and len(value) > len("2025-01-31") for value in values):
                    return [time and time.date() for time in times]
                if len({time.tzinfo is None for time in times if time}) == 1:
                    # pandas has no type for a column of different offsets.
                    return [time.astimezone(UTC) if time and time.tzinfo else time for time in times]
        return values

    def convert_columns(self, columns: Mapping[str, _Column]) -> Any:
        if self._library is None:
            rows = zip(*map(_list_cells, columns.values()), strict=True)
            return [dict(zip(columns, row, strict=True)) for row in rows]
        import narwhals as nw

        convert = self._build_pandas_column if self._library.is_pandas_like() else _list_cells
        converted = {name: convert(column) for name, column in columns.items()}
        return nw.from_dict(converted, backend=self._library).to_native()

    def _build_pandas_column(self, column: _Column) -> Any:
        """Return a list or an array. The type of an encoded column is inferred from its distinct cells."""
        pandas = self._library.to_native_namespace()
        if isinstance(column, np.ndarray):
            return column if len(column) else []
        if isinstance(column, EncodedColumn):
            cells = self._build_pandas_column(list(column.cells))
            return pandas.Series(cells).array.take(column.codes) if len(cells) else []
        # Use nullable arrays, or a missing value would convert an integer column to floats.
        is_nullable = set(map(type, column)) in ({int, type(None)}, {bool, type(None)})
        return pandas.array(column) if is_nullable else column


def _list_cells(column: _Column) -> list[Any]:
    if isinstance(column, EncodedColumn):
        return column.list_row_cells()
    return column if isinstance(column, list) else list(column.tolist())


def _coerce_to_common_type(values: list[Any], schema: Schema, *, is_numeric: bool) -> list[Any]:
    """Return `values` unchanged if they share a type, or else as numbers if possible, or else as text.

    If `is_numeric`, numbers are preferred even when all the winning values are text.
    """
    non_null_values = [value for value in values if value is not None]
    types = set(map(type, non_null_values))
    if (
        types == {list}
        and not schema.split
        and _has_uniform_type([member for members in non_null_values for member in members])
    ):
        return values
    if _has_uniform_type(non_null_values) and not (is_numeric and types == {str}):
        return values
    # One value that stays text makes the column text.
    has_text = types == {str} and not all(
        (amount := parse_amount(value)) and not amount.unit for value in non_null_values[:10]
    )
    if has_text:
        return values
    if types <= {int, float, str} and types != {int}:
        convert_value = create_cell_converter(non_null_values, schema)
        numbers: list[Any] = [
            value if type(value) is not str else convert_value(value).value for value in values
        ]
        non_null_numbers = [number for number in numbers if number is not None]
        if set(map(type, non_null_numbers)) == {int} and _has_uniform_type(non_null_numbers):
            return numbers
        if all(
            type(number) is float or (type(number) is int and abs(number) < 2**53)
            for number in non_null_numbers
        ):
            return [None if number is None else float(number) for number in numbers]
    return [None if value is None else format_cell_text(value, schema) for value in values]


def _has_uniform_type(values: Sequence[Any]) -> bool:
    types = set(map(type, values))
    if types == {int}:
        return all(-_INT64_LIMIT <= extreme < _INT64_LIMIT for extreme in (min(values), max(values)))
    return len(types) <= 1 and types <= {str, float, bool}
