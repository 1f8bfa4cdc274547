"""The stages of `combine`, in order, on tables that fit in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from beliefkit.api.results import Schema
from beliefkit.common.errors import quote_names
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.exporters.wide_table import make_unique_name
from beliefkit.memory.fusion.alignment import align_columns
from beliefkit.memory.fusion.cells import remove_placeholders
from beliefkit.memory.fusion.evaluation import decide_grid
from beliefkit.memory.fusion.grid import NO_VALUE, Grid, build_grid
from beliefkit.memory.fusion.groups import build_rules, resolve_groups
from beliefkit.memory.fusion.identity import RowIdentity, identify_rows
from beliefkit.memory.fusion.identity_links import PreviousLinks
from beliefkit.memory.fusion.identity_pairs import CheckedPair
from beliefkit.memory.fusion.inference import infer_types
from beliefkit.memory.fusion.learning import SourceModel, learn_model
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.overlap import describe_overlap
from beliefkit.memory.fusion.reader import Renames, check_has_values, read_tables
from beliefkit.memory.fusion.recipe import GroupSettings, Recipe
from beliefkit.memory.fusion.recipe_writer import infer_recipe
from beliefkit.memory.fusion.results import DecidedColumn, DecidedTable
from beliefkit.memory.fusion.row_dates import build_time_column, date_rows, drop_time_column, join_row_times
from beliefkit.memory.fusion.rulings import Rulings, add_rulings
from beliefkit.memory.fusion.source_formats import convert_source_formats
from beliefkit.tables import TableInput

_MAX_EXAMPLES = 1_000


@dataclass(frozen=True)
class Plan:
    """Everything but the tables that determines a result."""

    recipe: Recipe
    renames: Renames = field(default_factory=dict)
    rulings: Rulings | None = None
    model: SourceModel | None = None
    """What was learned from a sample, or None to learn from the tables."""
    is_partial: bool = False
    """Whether the tables are a part of larger ones, so that one may be empty or lack dates."""
    examples: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The `examples` of a sample's result."""
    checked_pairs: Sequence[CheckedPair] = ()
    previous: PreviousLinks = ()
    own_id_columns: Sequence[str] | None = None
    """The columns of each source's own ids, as detected in a sample, or None to detect them."""


class PipelineResult(NamedTuple):
    table: DecidedTable
    identity: RowIdentity
    recipe: Recipe
    """The recipe with everything that was inferred."""
    model: SourceModel
    examples: Mapping[str, Sequence[Any]]
    """The first values of each column, as they were read."""


def run_pipeline(inputs: Sequence[TableInput], plan: Plan, messages: StageMessages) -> PipelineResult:
    """Combine `inputs`, which has a table for each of `plan.recipe.sources`."""
    recipe = plan.recipe
    declared = {key: column.build_schema(key) for key, column in recipe.columns.items()}

    tables = read_tables(inputs, recipe, plan.renames, messages)
    for table in () if plan.is_partial else tables:
        check_has_values(table)
    tables = align_columns(tables, recipe.has_unknown_columns(), messages)
    tables = [remove_placeholders(table, recipe.columns) for table in tables]
    tables = convert_source_formats(tables, messages, declared)
    tables = [date_rows(*pair, messages) for pair in zip(tables, recipe.sources, strict=True)]
    identity = identify_rows(
        list(map(drop_time_column, tables)),
        recipe.match,
        messages,
        plan.checked_pairs,
        plan.previous,
        plan.own_id_columns,
        recipe.own_ids,
    )

    grid = build_grid(identity)
    grid.row_times = join_row_times(identity.tables)
    describe_overlap(grid, messages)
    if plan.rulings is not None:
        add_rulings(grid, plan.rulings, messages)
    examples = {key: column.values[:_MAX_EXAMPLES] for key, column in grid.columns.items()}
    schemas = infer_types(grid, messages, declared, plan.examples)
    groups = resolve_groups(recipe, schemas)
    rules = build_rules(recipe, groups, grid.row_times is not None or plan.is_partial)

    model = plan.model or learn_model(grid, schemas)
    result = decide_grid(grid, identity.key_columns, schemas, model, rules)
    result = _arrange_columns(result, tables, identity, plan)
    _describe_rules(grid, recipe, groups, tables, result, messages)
    return PipelineResult(
        result,
        identity,
        infer_recipe(recipe, tables, schemas, groups, result.abbreviated_keys, identity.own_id_columns),
        model,
        examples,
    )


def _arrange_columns(
    result: DecidedTable, tables: Sequence[LoadedTable], identity: RowIdentity, plan: Plan
) -> DecidedTable:
    """Add the blank columns and the rows' dates. A saved recipe keeps the columns in its order."""
    recipe, blank_codes = plan.recipe, np.full(len(result.names), NO_VALUE, np.int32)
    keys = dict.fromkeys(name for table in identity.tables for name in table.columns)
    leading = [
        *(recipe.columns if recipe.match_columns is False else ()),
        *(plan.renames if recipe.only else ()),
    ]
    order = [*list(result.columns)[: result.key_count], *filter(keys.__contains__, leading), *keys]
    columns = {
        key: result.columns.get(key) or DecidedColumn(Schema(key=key), [], blank_codes) for key in order
    }
    names = [name for table in tables for name in table.columns if table.headings[name] == table.time_heading]
    if names:
        name = make_unique_name(names[0], columns)
        columns[name] = build_time_column(name, identity)
    return replace(result, columns=columns)


def _describe_rules(
    grid: Grid,
    recipe: Recipe,
    groups: Mapping[str, GroupSettings],
    tables: Sequence[LoadedTable],
    result: DecidedTable,
    messages: StageMessages,
) -> None:
    known_keys = {*result.columns, *(name for table in tables for name in table.columns)}
    named_keys = {"columns": list(recipe.columns)} | {
        f"groups.{name}.columns": group.columns for name, group in groups.items()
    }
    messages.warnings += (
        f"The recipe's key {location} names {quote_names(unknown_keys)}, which no table has."
        for location, keys in named_keys.items()
        if (unknown_keys := [key for key in keys if key not in known_keys])
    )
    messages.assumptions += (f"{quote_names(group.columns)} come from one row." for group in groups.values())
    messages.assumptions += (
        f"{key}: sources often omit words, so a shortened value also supports the full one."
        for key in result.abbreviated_keys
    )
    if recipe.prefer:
        messages.assumptions.append(f"Values from {quote_names(recipe.prefer)} are preferred, in that order.")
    if len(result.source_counts) == 2 and grid.row_times is None and result.count_disputes()[1]:
        first, second = result.source_counts
        messages.assumptions.append(
            Message(
                f"Two sources cannot show which of them is right, so a tie goes to {first} and is contested. "
                "To settle ties, add a third source, or choose one with ",
                Parameter("prefer", first),
                " or ",
                Parameter("prefer", second),
                ".",
            )
        )
