"""Read and write Parquet files with Polars, which is imported on first use."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.tables.header import build_too_wide_error
from beliefkit.tables.input_buffer import BufferedFile
from beliefkit.tables.nested_records import FieldPath, name_nested_columns

_SIGNATURE = b"PAR1"
_EXEMPT_CELLS = 50_000_000
_PANDAS_INDEX_PREFIX = "__index_level_"


def is_parquet(content: bytes) -> bool:
    """The first page header follows the signature, which a CSV heading such as PAR1 cannot imitate."""
    return content.startswith(_SIGNATURE) and (content.endswith(_SIGNATURE) or content[4:5] == b"\x15")


def read_parquet_frame(file: BufferedFile, *, flatten: bool) -> Any:
    """Return `file` as a Polars frame. With `flatten`, each field of a struct becomes a column."""
    import polars as pl

    try:
        query = pl.scan_parquet(io.BytesIO(file.content))
        schema, row_count = query.collect_schema(), query.select(pl.len()).collect().item()
        if len(schema) > limits.COLUMNS:
            raise build_too_wide_error(file.name)
        if (cell_count := row_count * len(schema)) > _EXEMPT_CELLS + limits.UNPACKING * len(file.content):
            raise InvalidInput(
                f"{file.name} decompresses to {cell_count:,} cells. Split it into smaller files."
            )
        frame = query.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InvalidInput(f"{file.name} is a damaged Parquet file: {error}") from error
    pending: list[tuple[FieldPath, pl.Series]] = [
        (tuple[str, ...]((series.name,)), series)
        for series in frame.iter_columns()
        if not (series.name.startswith(_PANDAS_INDEX_PREFIX) and series.dtype.is_integer())
    ][::-1]
    series_by_path: dict[FieldPath, pl.Series] = {}
    while pending:
        path, series = pending.pop()
        if flatten and series.dtype == pl.Struct:
            pending += [((*path, field.name), field) for field in series.struct.unnest().iter_columns()][::-1]
        else:
            series_by_path[path] = series
    names = name_nested_columns(file.name, series_by_path)
    return pl.DataFrame({names[path]: series for path, series in series_by_path.items()})


def write_parquet(file: BinaryIO, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write `columns`. The cells of each have one type, or are None."""
    import polars as pl

    # Polars would write to the file's descriptor, and would wrap an error such as a full disk.
    buffer = io.BytesIO()
    frame = pl.DataFrame([pl.Series(name, cells) for name, cells in columns.items()])
    frame.cast({pl.Null: pl.String}).write_parquet(buffer)
    file.write(buffer.getbuffer())
