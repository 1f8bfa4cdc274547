"""Combine Dask DataFrames: infer and learn from a sample, then run the same pipeline on each partition."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from beliefkit.common.arrays import sort_unique
from beliefkit.common.errors import InvalidInput, quote_value, require_extra
from beliefkit.common.gc_control import disable_gc
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.fusion.frames import ResultConverter
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.pipeline import Plan, run_pipeline
from beliefkit.memory.fusion.reader import read_tables
from beliefkit.memory.fusion.recipe import Recipe
from beliefkit.memory.fusion.results import DecidedTable, build_source_columns
from beliefkit.memory.fusion.sampling import SAMPLE_SIZE, hash_names
from beliefkit.memory.learning.votes import FloatArray, IntArray
from beliefkit.tables import TableInput

_CELLS_PER_PARTITION = 2_000_000
"""Deciding a partition of this many input cells takes a few hundred megabytes."""
_HASH, _POSITION = "__beliefkit_hash", "__beliefkit_position"
_CONFLICT_TYPES = {"probability": "float64", "contested": "bool"}
_EXACT_FLOAT_LIMIT = 2**53


def is_dask_frame(data: object) -> bool:
    return hasattr(type(data), "map_partitions")


class PartitionedRun:
    """Reads the tables twice on construction, to sample them. The results are lazy."""

    def __init__(self, inputs: Sequence[TableInput], plan: Plan, messages: StageMessages) -> None:
        with require_extra("dask", "Combining Dask DataFrames"):
            import dask
            import dask.dataframe as dd
        self._dask: Any = dask
        self._dd: Any = dd
        if plan.recipe.match:
            raise InvalidInput(
                Message(
                    "Dask DataFrames are joined by their keys, so they cannot be combined with ",
                    Parameter("match", True),
                    ". Match a sample in memory, and pass the recipe that it saves with match = false.",
                )
            )
        frames = list(map(self._to_dask_frame, inputs))
        tables = read_tables([frame._meta for frame in frames], plan.recipe, plan.renames, StageMessages())
        if not all(table.key_columns for table in tables):
            raise InvalidInput(Message("Dask DataFrames need a key. Name it with ", Parameter("on"), "."))
        frames = [
            _add_hashes(frame, [table.headings[name] for name in table.key_columns])
            for frame, table in zip(frames, tables, strict=True)
        ]
        sample, cell_count = self._collect_sample(frames)
        with disable_gc():
            result = run_pipeline(sample, replace(plan, rulings=None, is_partial=True), messages)
        self.recipe, self._copies, self._converter = (
            result.recipe,
            result.table.copies,
            ResultConverter(sample),
        )
        self._types = _select_types(
            self._converter.convert_table(result.table), result.table, sample, self.recipe
        )
        self._conflict_types = {
            name: _CONFLICT_TYPES.get(name, "string") for name in result.table.build_conflicts()
        }
        self.partition_count = cell_count // _CELLS_PER_PARTITION + 1
        messages.assumptions.insert(0, f"What follows is from a sample of {len(result.table.names):,} rows.")
        # The records' credits are by vote of the sample, which one partition learns again.
        model = replace(result.model, credit_indexes={}) if self.partition_count > 1 else None
        self._decided = self._decide_partitions(
            frames,
            Plan(
                self.recipe,
                {},
                plan.rulings,
                model,
                True,
                own_id_columns=result.identity.own_id_columns,
                examples=result.examples,
            ),
        )

    def _to_dask_frame(self, data: TableInput) -> Any:
        if not is_dask_frame(data):
            import pandas as pd  # type: ignore[import-untyped]

            if not isinstance(data, pd.DataFrame):
                raise InvalidInput("Beside a Dask DataFrame, each table must be a Dask or pandas DataFrame.")
            data = self._dd.from_pandas(
                data, chunksize=_CELLS_PER_PARTITION // (data.shape[1] + 1), sort=False
            )
        has_key_index = data.index.name is not None and data.index.name not in data.columns
        return data.reset_index(drop=not has_key_index)

    def _collect_sample(self, frames: Sequence[Any]) -> tuple[list[Any], int]:
        """Return the rows with the lowest hashes, which include those that `learn_model` would select."""
        delayed = self._dask.delayed
        summaries = [
            delayed(_summarize_hashes)(partition, len(frame.columns))
            for frame in frames
            for partition in frame[_HASH].to_delayed()
        ]
        while len(summaries) > 1:
            summaries = [
                delayed(_merge_summaries)(summaries[n : n + 32]) for n in range(0, len(summaries), 32)
            ]
        hashes, cell_count = summaries[0].compute()
        if not len(hashes):
            raise InvalidInput("The tables have no rows.")
        parts = self._dask.compute(*(frame[frame[_HASH] <= hashes[-1]] for frame in frames))
        return list(map(_restore_rows, parts)), cell_count

    def _decide_partitions(self, frames: Sequence[Any], plan: Plan) -> list[Any]:
        delayed = self._dask.delayed
        shuffled = [
            frame.shuffle(_HASH, npartitions=self.partition_count, ignore_index=True).to_delayed()
            for frame in frames
        ]
        shared_plan = delayed(plan, traverse=False)
        return [delayed(_decide_partition)(parts, shared_plan) for parts in zip(*shuffled, strict=True)]

    def _build_frame(self, convert: Callable[..., Any], types: Mapping[str, Any]) -> Any:
        import pandas as pd

        meta = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in types.items()})
        parts = [self._dask.delayed(convert)(table, self._converter, meta) for table in self._decided]
        return self._dd.from_delayed(parts, meta, verify_meta=False)

    def build_table(self) -> Any:
        return self._build_frame(_convert_table, self._types)

    def build_conflicts(self) -> Any:
        return self._build_frame(_convert_conflicts, self._conflict_types)

    @cached_property
    def _source_counts(self) -> dict[str, FloatArray]:
        parts = self._dask.compute(*(table.source_counts for table in self._decided))
        return {source: np.sum([part[source] for part in parts], axis=0) for source in parts[0]}

    def build_sources(self) -> Any:
        return self._converter.convert_columns(build_source_columns(self._source_counts, self._copies))


def check_partitioned_output(out: object) -> None:
    """Refuse an `out` that is not a new `.parquet` directory, so that no earlier partition is left in it."""
    if out is None:
        return
    if not isinstance(out, str | os.PathLike) or Path(out).suffix.lower() != ".parquet" or Path(out).exists():
        raise InvalidInput(
            Message(
                "With Dask DataFrames, ",
                Parameter("out"),
                " must be a new directory that ends in .parquet. For any other output, call a method of the "
                "result's table, such as to_csv.",
            )
        )


def _add_hashes(frame: Any, key_headings: Sequence[str]) -> Any:
    """Add the hash of each row's key, and a position that restores the order of the rows."""
    label_by_heading = {str(label).strip(): label for label in frame.columns}
    keys = frame[[label_by_heading[heading] for heading in key_headings]]
    return frame.assign(
        **{
            _HASH: keys.map_partitions(_hash_keys, meta=(_HASH, "int64")),
            _POSITION: keys.map_partitions(_number_rows, meta=(_POSITION, "int64")),
        }
    )


def _hash_keys(keys: Any) -> Any:
    columns = [
        column.astype("string").fillna("").str.replace("\0", "").tolist() for _, column in keys.items()
    ]
    return keys.assign(**{_HASH: hash_names(list(map("".join, zip(*columns, strict=True))))})[_HASH]


def _number_rows(keys: Any, partition_info: Mapping[str, Any] | None = None) -> Any:
    start = (partition_info or {"number": 0})["number"] << 32
    return keys.assign(**{_POSITION: start + np.arange(len(keys), dtype=np.int64)})[_POSITION]


def _restore_rows(part: Any) -> Any:
    return part.sort_values(_POSITION).drop(columns=[_HASH, _POSITION]).reset_index(drop=True)


def _summarize_hashes(hashes: Any, column_count: int) -> tuple[IntArray, int]:
    """Return the lowest distinct hashes, one more than a sample has, and the number of cells."""
    return sort_unique(hashes.to_numpy())[: SAMPLE_SIZE + 1].copy(), len(hashes) * column_count


def _merge_summaries(summaries: Sequence[tuple[IntArray, int]]) -> tuple[IntArray, int]:
    hashes, cell_counts = zip(*summaries, strict=True)
    return sort_unique(np.concatenate(hashes))[: SAMPLE_SIZE + 1].copy(), sum(cell_counts)


def _decide_partition(parts: Sequence[Any], plan: Plan) -> DecidedTable:
    return run_pipeline(list(map(_restore_rows, parts)), plan, StageMessages()).table


def _select_types(frame: Any, table: DecidedTable, inputs: Sequence[Any], recipe: Recipe) -> dict[str, Any]:
    """Return nullable types for the sample's result `frame` that the other partitions can share."""
    inexact_columns = {
        source.columns.get(str(label).strip())
        for data, source in zip(inputs, recipe.sources, strict=True)
        for label, dtype in data.dtypes.items()
        if dtype.kind not in "iu"
    }
    types: dict[str, Any] = {}
    for index, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "iu":
            # A row outside the sample may have a fraction.
            may_be_float = index >= table.key_count and name in inexact_columns
            types[name] = "Float64" if may_be_float and column.abs().max() < _EXACT_FLOAT_LIMIT else "Int64"
        else:
            has_objects = column.dtype == object and column.notna().any()
            default = column.dtype if has_objects or column.dtype.kind == "M" else "string"
            types[name] = {"f": "Float64", "b": "boolean"}.get(column.dtype.kind, default)
    return types


def _convert_table(table: DecidedTable, converter: ResultConverter, meta: Any) -> Any:
    frame = converter.convert_table(table).reindex(columns=meta.columns)
    for name, dtype in meta.dtypes.items():
        try:
            frame[name] = frame[name].astype(dtype)
        except (TypeError, ValueError) as error:
            raise InvalidInput(
                f"The column {quote_value(name)} has the type {dtype} in the sample, but not in every row: "
                f'{error}. In a recipe, add the value to its placeholders, or set its type to "text".'
            ) from error
    return frame


def _convert_conflicts(table: DecidedTable, converter: ResultConverter, meta: Any) -> Any:
    return converter.convert_columns(table.build_conflicts()).astype(meta.dtypes.to_dict())
