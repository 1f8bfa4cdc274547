"""The stage of `combine` that gives one name to the columns that hold the same thing."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from beliefkit.common.errors import quote_value
from beliefkit.memory.core.column_types import (
    get_column_type,
    get_comparator,
    infer_schema,
)
from beliefkit.memory.core.names import build_similar_name_warnings, fold_case
from beliefkit.memory.fusion.identity_keys import NO_KEY, encode_row_keys, split_rows
from beliefkit.memory.fusion.identity_own_ids import format_cell
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.source_formats import infer_table_formats
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.matching.profiles import Profile
from beliefkit.tables import normalize_heading
from beliefkit.tables.columns import EncodedColumn

_SAMPLE_SIZE, _MAX_INDEXED_ROWS = 2_000, 50_000
_MIN_LINKING_LENGTH = 7
_PHONE_SEPARATORS = re.compile(r"[-. ()/]")
_MIN_ALIGNED_COLUMNS, _POSITION_LOG_ODDS = 3, 1.5
"""The log odds that two columns gain from their position are this times the log of the aligned columns."""


def align_columns(tables: Sequence[LoadedTable], match: bool, messages: StageMessages) -> list[LoadedTable]:
    """Rename columns to the first name that differs only in case or spacing, or with `match` in any way."""
    name_by_normalized: dict[str, str] = {}
    aligned = []
    for table in tables:
        names = {name: name_by_normalized.setdefault(normalize_heading(name), name) for name in table.columns}
        aligned.append(_rename_distinct_columns(table, names))
    if match and len(tables) > 1:
        names = _match_columns(aligned)
        messages.assumptions += (
            f"The column {quote_value(name)} was taken for {quote_value(target)}."
            for name, target in names.items()
        )
        aligned = [_rename_distinct_columns(table, names) for table in aligned]
    keys = [name for table in aligned for name in table.columns if name not in table.key_columns]
    messages.warnings += build_similar_name_warnings("keys", set(), keys)
    return aligned


def _rename_distinct_columns(table: LoadedTable, names: dict[str, str]) -> LoadedTable:
    used, renames = set(table.columns), {}
    for name in table.columns:
        if (target := names.get(name, name)) not in used:
            used.add(target)
            renames[name] = target
    return table.rename_columns(renames)


def _match_columns(tables: Sequence[LoadedTable]) -> dict[str, str]:
    """Return the earlier name of each column that probably has one. This is `match --keys --apply`."""
    from beliefkit.memory.matching.groups import select_merge_targets
    from beliefkit.memory.matching.keys import match_keys

    profiles = _build_profiles(list(map(_normalize_table, tables)))
    pairs = match_keys(profiles)
    # If the columns that match are in the same order in two tables, so probably are the others.
    indexes = {profile.name: index for index, profile in enumerate(profiles)}
    targets, hints = select_merge_targets(profiles, pairs, ()), dict[tuple[int, int], float]()
    for first, second in combinations(tables, 2):
        left, right = (
            [indexes[name] for name in table.columns if name in indexes] for table in (first, second)
        )
        groups = [[targets.get(index, index) for index in side] for side in (left, right)]
        same_position_count = sum(a == b for a, b in zip(*groups, strict=False))
        matched_count = len(set(groups[0]) & set(groups[1]))
        if len(left) == len(right) and same_position_count >= max(_MIN_ALIGNED_COLUMNS, 0.8 * matched_count):
            hints |= {
                (min(pair), max(pair)): _POSITION_LOG_ODDS * math.log(same_position_count)
                for pair in zip(left, right, strict=True)
                if pair[0] != pair[1]
            }
    if hints:
        targets = select_merge_targets(profiles, match_keys(profiles, hints=hints), ())
    return {
        profiles[index].name: profiles[target].name
        for index, target in sorted(targets.items())
        if target != index
    }


def _build_profiles(tables: Sequence[LoadedTable]) -> list[Profile]:
    """Return each value column's profile, with the values of a sample of the rows, by row label."""
    values, sources = defaultdict[str, dict[str, list[str]]](dict), defaultdict[str, set[int]](set)
    key_names = {name for table in tables for name in table.key_columns}
    for table_index, (table, labels) in enumerate(zip(tables, _label_rows(tables), strict=True)):
        # Every table samples the lowest of the labels that tables share, so the samples overlap.
        rows = np.argsort(labels, kind="stable")[:_SAMPLE_SIZE]
        row_labels = list(map(str, labels[rows].tolist()))
        for name, (codes, cells) in table.drop_columns(key_names).columns.items():
            sources[name].add(table_index)
            by_label = values[name]
            for label, code in zip(row_labels, codes[rows].tolist(), strict=True):
                if cells[code] is not None:
                    by_label.setdefault(label, [format_cell(cells[code])])
    return [Profile(name, frozenset(sources[name]), values[name]) for name in values]


def _normalize_table(table: LoadedTable) -> LoadedTable:
    """Give one form to equal values that may look unrelated, such as 25.12.2024 and 2024-12-25."""
    columns = table.drop_columns(table.key_columns).columns
    formats = infer_table_formats(table)
    normalized = {
        name: EncodedColumn(codes, _normalize_cells(name, formats[name].convert_cells(cells)))
        for name, (codes, cells) in columns.items()
    }
    return replace(table, columns={**table.columns, **normalized})


def _normalize_cells(name: str, cells: Sequence[Any]) -> list[Any]:
    schema = infer_schema(name, [cell for cell in cells if cell is not None])
    match get_column_type(schema):
        case "date":
            return list(get_comparator(schema).format_values(cells))
        case "country":
            return [cell and get_comparator(schema).to_token(cell) for cell in cells]
        case "phone":
            return [cell and _PHONE_SEPARATORS.sub("", format_cell(cell)) for cell in cells]
    return list(cells)


def _label_rows(tables: Sequence[LoadedTable]) -> list[IntArray]:
    """Give one label to rows that are probably one entity, whatever their columns are called.

    These have the same key or, if keys are absent or contradicted, a long value that is unique in each table.
    Labels that several rows have are the lowest.
    """
    keys = np.concatenate(encode_row_keys(tables, StageMessages()).codes)
    labels = np.arange(len(keys))
    row_by_text: dict[str, int] = {}
    for table, rows in zip(tables, split_rows(labels.copy(), tables), strict=True):
        own_rows = {}
        for codes, cells in table.drop_columns(table.key_columns).columns.values():
            for row in np.flatnonzero(np.bincount(codes)[codes] == 1)[:_MAX_INDEXED_ROWS].tolist():
                if len(text := fold_case(format_cell(cells[codes[row]]))) >= _MIN_LINKING_LENGTH:
                    own_rows[text] = rows[row]
        # The longest shared value of a row decides its label, and no two rows of a table get the same one.
        linked_rows, used_labels = set(), set()
        for text in sorted(own_rows.keys() & row_by_text.keys(), key=lambda text: (-len(text), text)):
            if (row := own_rows[text]) not in linked_rows and labels[row_by_text[text]] not in used_labels:
                labels[row] = labels[row_by_text[text]]
                linked_rows.add(row)
                used_labels.add(labels[row])
        row_by_text = own_rows | row_by_text
    linked = np.flatnonzero(labels != np.arange(len(keys)))
    if 2 * np.count_nonzero((keys[linked] == keys[labels[linked]]) & (keys[linked] != NO_KEY)) >= len(linked):
        labels = np.where(keys == NO_KEY, len(keys) + np.arange(len(keys)), keys)
    return split_rows(labels + 2 * len(keys) * (np.bincount(labels)[labels] == 1), tables)
