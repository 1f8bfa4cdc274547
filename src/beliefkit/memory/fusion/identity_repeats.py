"""Keep apart the rows of one table that share a key, and pair them with other tables' rows by value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from beliefkit.common.errors import quote_names
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.values import format_value
from beliefkit.memory.fusion.identity_keys import NO_KEY, RowKeys
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.policies.vote_table import NO_TIME

_MAX_COMPARED_PAIRS = 400
"""If a key has more pairs of rows, only identical rows are joined."""


@dataclass
class _Version:
    """Rows that are one entity. `rows` are indexes among the rows of all tables."""

    values: dict[str, str]
    rows: list[int] = field(default_factory=list)


def split_repeated_keys(tables: Sequence[LoadedTable], keys: RowKeys, messages: StageMessages) -> IntArray:
    """Return a record number, or `NO_KEY`, for each row of `tables`, which have no key columns."""
    records = np.concatenate(keys.codes).astype(np.int64)
    is_repeated = np.zeros(len(keys.names) + 1, np.bool_)
    for codes in keys.codes:
        is_repeated[:-1] |= np.bincount(codes + 1, minlength=len(keys.names) + 1)[1:] > 1
    versions_by_key: dict[int, list[_Version]] = defaultdict(list)
    offset = 0
    for table, codes in zip(tables, keys.codes, strict=True):
        rows_by_key = defaultdict(list)
        for row in np.flatnonzero(is_repeated[codes] & (codes != NO_KEY)).tolist():
            rows_by_key[codes.item(row)].append(row)
        split_keys = []
        for key, rows in rows_by_key.items():
            versions = _group_rows(table, rows, offset)
            split_keys += [keys.names[key]] * (len(versions) > 1)
            _pair_versions(versions_by_key[key], versions)
        if split_keys:
            messages.warnings.append(
                Message(
                    f"{table.source}: Rows with different values repeat the keys {quote_names(split_keys)}, "
                    "so each is an entity of its own. If another column completes the key, add it to ",
                    Parameter("on"),
                    ".",
                )
            )
        offset += table.row_count
    others = (version for versions in versions_by_key.values() for version in versions[1:])
    for record, version in enumerate(others, len(keys.names)):
        records[version.rows] = record
    return records


def _group_rows(table: LoadedTable, rows: Sequence[int], offset: int) -> list[_Version]:
    """Join a row to the only row that has all its values. Rows with distinct dates are one entity."""
    versions: dict[frozenset[tuple[str, str]], _Version] = {}
    for row in rows:
        cells = ((name, cells[codes[row]]) for name, (codes, cells) in table.columns.items())
        values = {name: fold_case(format_value(cell)) for name, cell in cells if cell is not None}
        versions.setdefault(frozenset(values.items()), _Version(values)).rows.append(offset + row)
    if table.times is not None and len(set(table.times[rows].tolist()) - {NO_TIME}) == len(rows):
        return [_Version(next(iter(versions.values())).values, [offset + row for row in rows])]
    for items in sorted(versions, key=len, reverse=True) if len(versions) ** 2 <= _MAX_COMPARED_PAIRS else ():
        if len(supersets := [other for other in versions if items < other]) == 1:
            versions[supersets[0]].rows += versions.pop(items).rows
    return list(versions.values())


def _pair_versions(known: list[_Version], versions: Sequence[_Version]) -> None:
    """Add each of `versions` to the one of `known` with which it alone agrees best, or else append it."""
    partners: dict[int, _Version] = {}
    if len(known) == len(versions) == 1:
        partners[0] = known[0]
    elif len(known) * len(versions) > _MAX_COMPARED_PAIRS:
        by_values = {frozenset(version.values.items()): version for version in known}
        found = (by_values.get(frozenset(version.values.items())) for version in versions)
        partners = {index: partner for index, partner in enumerate(found) if partner}
    elif known:
        scores = np.array([[len(a.values.items() & b.values.items()) for b in known] for a in versions])
        is_row_best, is_column_best = (scores == scores.max(axis=axis, keepdims=True) for axis in (1, 0))
        is_unique = (is_row_best.sum(axis=1, keepdims=True) == 1) & (is_column_best.sum(axis=0) == 1)
        pairs = np.argwhere(is_row_best & is_column_best & is_unique & (scores > 0)).tolist()
        partners = {index: known[known_index] for index, known_index in pairs}
    for index, version in enumerate(versions):
        if partner := partners.get(index):
            partner.rows += version.rows
            partner.values = version.values | partner.values
        else:
            known.append(version)
