"""Decide every column of a grid, apply the rules, and pivot the result to one row for each entity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from beliefkit.api.results import Schema
from beliefkit.memory.core.schema import get_column_type
from beliefkit.memory.exporters.wide_table import make_unique_name
from beliefkit.memory.fusion.abbreviations import detect_abbreviations, support_full_values
from beliefkit.memory.fusion.column_votes import collect_votes
from beliefkit.memory.fusion.decisions import ColumnDecider
from beliefkit.memory.fusion.grid import Grid
from beliefkit.memory.fusion.learning import SourceModel
from beliefkit.memory.fusion.results import (
    DecidedColumn,
    DecidedTable,
    build_decided_column,
    count_source_votes,
)
from beliefkit.memory.fusion.rules import Rule, apply_group, apply_priorities, apply_rulings


@dataclass(frozen=True)
class Rules:
    default: Rule = field(default_factory=Rule)
    by_column: Mapping[str, Rule] = field(default_factory=dict)
    groups: Sequence[Sequence[str]] = ()
    """The columns of each group. They all have the group's rule in `by_column`."""
    abbreviated: Mapping[str, bool] = field(default_factory=dict)
    """Whether a text column's sources omit words. It is detected for the other columns."""


def decide_grid(
    grid: Grid,
    key_columns: Mapping[str, Sequence[Any]],
    schemas: Mapping[str, Schema],
    model: SourceModel,
    rules: Rules,
) -> DecidedTable:
    """Return the finished table. It starts with `key_columns`."""
    rank_rows = cache(lambda rule: rule.rank_rows(grid))
    group_by_key = {key: group for group in rules.groups for key in group}
    decided: dict[str, DecidedColumn] = {}
    abbreviated_keys = []
    counts = np.zeros((len(grid.sources), 5))
    for first_key in schemas:
        if first_key in decided:
            continue
        columns = {}
        for key in filter(schemas.__contains__, group_by_key.get(first_key, [first_key])):
            decider = ColumnDecider(schemas[key], grid.columns[key].values, model, grid.row_times)
            slots, values = decider.decide_cells(votes := collect_votes(grid, key)), grid.columns[key].values
            is_text = get_column_type(schemas[key]) == "text" and not (
                schemas[key].list or schemas[key].exact
            )
            if is_text and (
                rules.abbreviated[key] if key in rules.abbreviated else detect_abbreviations(slots, values)
            ):
                slots = support_full_values(slots, values)
                abbreviated_keys.append(key)
            columns[key] = votes, slots
        priorities = rank_rows(rules.by_column.get(first_key, rules.default))
        if len(columns) > 1:
            slots_by_key = apply_group(grid, columns, priorities)
        else:
            slots_by_key = {first_key: apply_priorities(*columns[first_key], priorities)}
        for key, (votes, _) in columns.items():
            slots = apply_rulings(votes, slots_by_key[key], grid.ruling_source)
            decided[key] = build_decided_column(grid, schemas[key], votes, slots)
            counts += count_source_votes(len(grid.sources), votes, slots)
    leading = {
        make_unique_name(heading, schemas): DecidedColumn.from_values(heading, values)
        for heading, values in key_columns.items()
    }
    sources = grid.sources[: grid.ruling_source]
    return DecidedTable(
        grid.entities,
        leading | {key: decided[key] for key in schemas},
        len(leading),
        dict(zip(sources, counts, strict=False)),
        {source: [sources[id - 1] for id in model.list_copies(n)] for n, source in enumerate(sources, 1)},
        abbreviated_keys,
    )
