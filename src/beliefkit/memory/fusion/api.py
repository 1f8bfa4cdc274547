"""The `combine` function and its result."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, TextIO, TypeAlias, TypeVar

from beliefkit.common.errors import InvalidInput
from beliefkit.common.formatting import format_count
from beliefkit.common.gc_control import disable_gc
from beliefkit.common.time_parser import DateOrder
from beliefkit.memory.fusion import arguments, recipe_writer
from beliefkit.memory.fusion.frames import ResultConverter
from beliefkit.memory.fusion.identity import RowIdentity
from beliefkit.memory.fusion.identity_links import read_previous_links
from beliefkit.memory.fusion.identity_pairs import read_checked_pairs
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.output import write_sheet, write_table
from beliefkit.memory.fusion.partitions import PartitionedRun, check_partitioned_output, is_dask_frame
from beliefkit.memory.fusion.pipeline import Plan, run_pipeline
from beliefkit.memory.fusion.recipe import Recipe, load_recipe
from beliefkit.memory.fusion.results import DecidedTable
from beliefkit.memory.fusion.rulings import read_rulings
from beliefkit.tables import TableInput
from beliefkit.tables.output_formats import Output

Value = TypeVar("Value")
PerSource: TypeAlias = Value | Mapping[str, Value] | None
"""One value for all tables, or a mapping from source to value."""

_NO_PARTITIONED_LINKS = "Dask DataFrames are joined only by their keys, so they have no links or pairs."

logger = logging.getLogger(__name__)


class Combined:
    """The result of `combine`.

    `table`, `conflicts`, `sources`, `links` and `pairs` are DataFrames of the same library as the first
    input frame, or lists of dicts if no input was a frame. For Dask DataFrames, `table` and `conflicts` are
    lazy and unordered, `sources` is a pandas DataFrame, which takes a pass over the data, and there are no
    links.
    """

    def __init__(
        self, table: DecidedTable, identity: RowIdentity, converter: ResultConverter, messages: StageMessages
    ) -> None:
        self._table, self._converter, self._messages = table, converter, messages
        self._identity = identity

    def __repr__(self) -> str:
        return self._table.describe_size()

    @cached_property
    def table(self) -> Any:
        """The believed value of each cell. Rows and columns are in order of first appearance."""
        return self._converter.convert_table(self._table)

    @cached_property
    def conflicts(self) -> Any:
        """One row per cell on which the sources differ, with contested cells first."""
        return self._converter.convert_columns(self._table.build_conflict_arrays())

    @cached_property
    def sources(self) -> Any:
        """One row per source, with its reliability and counts."""
        return self._converter.convert_columns(self._table.build_sources())

    @cached_property
    def links(self) -> Any:
        """One row per input row: its `source`, `row` from 0, `entity` and `probability`.

        Its `key` and `fingerprint` let a later run recognize the row.
        """
        return self._converter.convert_columns(self._identity.build_links())

    @cached_property
    def pairs(self) -> Any:
        """The pairs that `match` gave 10% or more, with those that were not merged first."""
        return self._converter.convert_columns(self._identity.build_pairs())

    @property
    def assumed(self) -> list[str]:
        """Sentences that describe the merges, the tables' overlap, and how each column was compared."""
        return list(self._messages.assumptions)

    @property
    def warnings(self) -> list[str]:
        """Possible misreadings of the input. They are also logged."""
        return list(self._messages.warnings)


class _PartitionedCombined(Combined):
    def __init__(self, run: PartitionedRun, messages: StageMessages) -> None:
        self._run, self._messages = run, messages

    def __repr__(self) -> str:
        return f"A table in {format_count(self._run.partition_count, 'partition')}, not yet computed."

    @cached_property
    def table(self) -> Any:
        return self._run.build_table()

    @cached_property
    def conflicts(self) -> Any:
        return self._run.build_conflicts()

    @cached_property
    def sources(self) -> Any:
        return self._run.build_sources()

    @cached_property
    def links(self) -> Any:
        raise InvalidInput(_NO_PARTITIONED_LINKS)

    @cached_property
    def pairs(self) -> Any:
        raise InvalidInput(_NO_PARTITIONED_LINKS)


def combine(
    tables: Mapping[str, TableInput] | Iterable[TableInput] | TableInput = None,
    on: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    *,
    match: bool = False,
    prefer: str | Sequence[str] = (),
    column: Mapping[str, str | Sequence[str]] | Sequence[str] = (),
    only: bool = False,
    missing: str | Sequence[str] = (),
    map: Mapping[str, str] | None = None,
    observed_at: PerSource[str | date] = None,
    locale: PerSource[str] = None,
    date_order: PerSource[DateOrder] = None,
    sheet: PerSource[str] = None,
    encoding: PerSource[str] = None,
    header_rows: PerSource[int] = None,
    quotes: PerSource[bool] = None,
    rulings: TableInput = None,
    checked_pairs: TableInput = None,
    previous: TableInput = None,
    recipe: str | os.PathLike[str] | None = None,
    save_recipe: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | TextIO | None = None,
    links: str | os.PathLike[str] | TextIO | None = None,
    pairs: str | os.PathLike[str] | TextIO | None = None,
) -> Combined:
    """Combine conflicting tables into one, with one row for each entity. Nothing is stored.

    An option from `observed_at` to `quotes` is one value for all tables, or a mapping by source. An argument
    overrides the same setting of `recipe`.

    Args:
        tables: DataFrames, lists of dicts or files, as a mapping from source name or as a list. A list item
            may be a `(source, table)` pair. The earlier table wins a tie. Default: the recipe's files.
        on: The key columns. A table uses all of them that it has, as one key. A mapping gives each source's
            columns. Without a key, only `match` joins rows.
        match: Whether to merge probable duplicate columns, and then rows, within and across tables.
        prefer: The sources whose values win whatever the evidence, in order of precedence.
        column: Maps each key to the heading or headings that represent it.
        only: Whether to drop the columns that `column` does not name.
        missing: Cell values that mean no value in any column.
        map: `{"observed_at": HEADING}` names the column that dates each row. Default: one like `updated_at`.
        observed_at: The date of the rows that have none.
        locale: The locale of the numbers.
        date_order: Whether 03/04/2025 has the day first ("dmy") or the month ("mdy").
        sheet: The workbook sheet to read.
        encoding: The text encoding.
        header_rows: The number of header rows: 0, 1 or 2.
        quotes: False reads the double quotes of a CSV file as text.
        rulings: A table with the columns `entity`, `key` and `ruling`, whose values overrule the sources.
        checked_pairs: A table with the columns `a`, `b` and `same`, such as `pairs` with yes or no filled in.
        previous: The links of an earlier run, or its workbook. Its entities keep their names.
        recipe: The path of a recipe to follow.
        save_recipe: A path to save this run's recipe to, with everything that was inferred.
        out: A path or open file to write the table to. The suffix selects the format.
        links: A path or open file to write each input row's entity to.
        pairs: A path or open file to write the pairs that `match` considered to.

    Returns:
        The combined table, with its conflicts, sources, assumptions and warnings.

    Raises:
        InvalidInput: If an argument or the recipe is invalid, or a table cannot be read.
    """
    messages, settings = StageMessages(), Recipe() if recipe is None else load_recipe(recipe)
    inputs = arguments.bind_sources(tables, settings, messages)
    arguments.apply_key_columns(settings, on)
    arguments.apply_reading_options(
        settings,
        {"updated_at": arguments.parse_time_heading(map), "observed_at": observed_at, "locale": locale}
        | {"date_order": date_order, "sheet": sheet, "encoding": encoding}
        | {"header_rows": header_rows, "quotes": quotes},
    )
    arguments.apply_flags(settings, match=match, only=only, missing=missing, prefer=prefer)
    if isinstance(rulings := settings.rulings if rulings is None else rulings, str | os.PathLike):
        settings.rulings = os.fspath(rulings)
    checked_pairs = settings.checked_pairs if checked_pairs is None else checked_pairs
    if isinstance(checked_pairs, str | os.PathLike):
        settings.checked_pairs = os.fspath(checked_pairs)
    sheet_outputs = {
        name: Output(path, default_format="csv")
        for name, path in (("Links", links), ("Pairs", pairs))
        if path is not None
    }
    arguments.check_output_paths(
        {"out": out, "links": links, "pairs": pairs, "save_recipe": save_recipe},
        [*inputs, rulings, checked_pairs],
    )
    arguments.check_output_paths({"out": out, "links": links, "pairs": pairs}, [recipe])
    renames = arguments.parse_column_headings(column)
    plan = Plan(
        settings,
        renames,
        None if rulings is None else read_rulings(rulings),
        checked_pairs=() if checked_pairs is None else read_checked_pairs(checked_pairs),
        previous=() if previous is None else read_previous_links(previous),
    )
    run = _combine_partitions if any(is_dask_frame(data) for data in inputs) else _combine_in_memory
    result, inferred_recipe = run(inputs, plan, messages, out, sheet_outputs)
    for warning in messages.warnings:
        logger.warning("%s", warning)
    if save_recipe is not None:
        recipe_writer.save_recipe(inferred_recipe, save_recipe)
    return result


def _combine_in_memory(
    inputs: Sequence[TableInput],
    plan: Plan,
    messages: StageMessages,
    out: Any,
    sheet_outputs: Mapping[str, Output],
) -> tuple[Combined, Recipe]:
    output = None if out is None else Output(out, default_format="csv")
    with disable_gc():
        result = run_pipeline(inputs, plan, messages)
    builders = {"Links": result.identity.build_links, "Pairs": result.identity.build_pairs}
    if output:
        names = ["Links", *["Pairs"] * plan.recipe.match] if output.format == "xlsx" else []
        write_table(output, result.table, messages.assumptions, {name: builders[name]() for name in names})
    for name, sheet_output in sheet_outputs.items():
        write_sheet(sheet_output, name, builders[name]())
    return Combined(result.table, result.identity, ResultConverter(inputs), messages), result.recipe


def _combine_partitions(
    inputs: Sequence[TableInput],
    plan: Plan,
    messages: StageMessages,
    out: Any,
    sheet_outputs: Mapping[str, Output],
) -> tuple[Combined, Recipe]:
    check_partitioned_output(out)
    if sheet_outputs or plan.checked_pairs or plan.previous:
        raise InvalidInput(_NO_PARTITIONED_LINKS)
    result = _PartitionedCombined(run := PartitionedRun(inputs, plan, messages), messages)
    if out is not None:
        result.table.to_parquet(out, write_index=False)
    return result, run.recipe
