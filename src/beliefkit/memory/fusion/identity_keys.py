"""Encode the key of each row: one column or several, with equivalent spellings joined."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefkit.common import limits
from beliefkit.common.arrays import rank_numbers
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.memory.core.column_types import find_placeholders
from beliefkit.memory.core.column_types.sampling import has_share, sample_values
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.importers.claim_reader import is_entity_cell, parse_name_cell
from beliefkit.memory.learning.votes import IntArray
from beliefkit.tables.columns import encode_keys

NO_KEY = -1
_INTEGER = re.compile(r"0*+([0-9]*+)(?:\.0++)?")
_PLAIN_NAMES = re.compile(r"(?:[0-9A-Za-z][ -~]*+(?<! )\0?)++")
"""Names that are separated by NUL, and that `parse_name_cell` would return unchanged."""
_PART_SEPARATOR = " / "
_ID_CHARACTER = re.compile(r"[\d@]")


class RowKeys(NamedTuple):
    """Keys are numbered from 0 in order of first appearance."""

    codes: list[IntArray]
    """For each table, each row's key or `NO_KEY`."""
    names: list[str]
    parts: dict[str, Sequence[str | None]]
    """By heading, each key's value in that key column."""


def encode_row_keys(tables: Sequence[LoadedTable], messages: StageMessages) -> RowKeys:
    headings = max((table.key_columns for table in tables), key=len)
    if not headings:
        return RowKeys([np.full(table.row_count, NO_KEY) for table in tables], [], {})
    columns = [_order_key_columns(table, headings) for table in tables]
    parts = [_encode_part(tables, names, messages) for names in zip(*columns, strict=True)]
    if len(parts) == 1:
        codes, names = parts[0]
        return RowKeys(codes, names, {headings[0]: names})
    row_parts = np.column_stack([np.concatenate(codes) for codes, _ in parts])
    combined = np.zeros(len(row_parts), np.int64)
    for column in row_parts.T:
        combined = rank_numbers(combined * np.int64(len(row_parts) + 1) + column + 1)
    row_codes, first_rows = renumber_codes(np.where((row_parts == NO_KEY).all(axis=1), NO_KEY, combined))
    values: list[list[str | None]] = [
        list(map([*names, None].__getitem__, column[first_rows].tolist()))
        for (_, names), column in zip(parts, row_parts.T, strict=True)
    ]
    names = [_PART_SEPARATOR.join(part or "" for part in key) for key in zip(*values, strict=True)]
    return RowKeys(split_rows(row_codes, tables), names, dict(zip(headings, values, strict=True)))


def list_placeholder_keys(keys: RowKeys) -> list[int]:
    """Return the keys such as TBD in a column of ids. Among names, Unknown may be a category to join on."""
    if len(keys.parts) != 1:
        return []
    placeholders = [name for name in find_placeholders("", keys.names) if not _ID_CHARACTER.search(name)]
    if not placeholders:
        return []
    others = [name for name in sample_values(keys.names) if name not in placeholders]
    return list(map(keys.names.index, placeholders)) if has_share(others, _ID_CHARACTER.search, 0.5) else []


def renumber_codes(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Number the codes from 0 by first appearance, keeping `NO_KEY`. Also return each one's first index."""
    first = np.full(int(codes.max(initial=0)) + 2, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    first_indexes = np.sort(first[:-1][first[:-1] < len(codes)])
    numbers = np.full(len(first), NO_KEY, np.int32)
    numbers[codes[first_indexes]] = np.arange(len(first_indexes))
    return numbers[codes], first_indexes


def split_rows(values: IntArray, tables: Sequence[LoadedTable]) -> list[IntArray]:
    """Split an array over the rows of all `tables` into one array for each."""
    return np.split(values, np.cumsum([table.row_count for table in tables])[:-1])


def _order_key_columns(table: LoadedTable, headings: Sequence[str]) -> list[str]:
    """Return the column of `table` for each of `headings`: that of the same name, or else the next one."""
    if len(table.key_columns) != len(headings):
        raise InvalidInput(
            Message(
                f"Another table has the key {quote_names(headings)}, but source {quote_value(table.source)} "
                f"has {quote_names(table.key_columns) or 'none'} of those columns. Give ",
                Parameter("on"),
                " the same number of columns in each table.",
            )
        )
    others = (name for name in table.key_columns if name not in headings)
    return [heading if heading in table.key_columns else next(others) for heading in headings]


def _encode_part(
    tables: Sequence[LoadedTable], columns: Sequence[str], messages: StageMessages
) -> tuple[list[IntArray], list[str]]:
    if (encoded := _encode_integers(tables, columns)) is not None:
        return encoded
    index_by_name = {"": 0}
    codes = np.concatenate(
        [
            encode_keys(_parse_names(table, column), index_by_name)[table.columns[column].codes] - 1
            for table, column in zip(tables, columns, strict=True)
        ]
    )
    codes, first_rows = renumber_codes(codes_by_name := codes)
    names = list(map(list(index_by_name)[1:].__getitem__, codes_by_name[first_rows].tolist()))
    targets = _join_spellings(names, split_rows(codes, tables))
    if len(respelled := np.flatnonzero(targets != np.arange(len(names)))):
        messages.assumptions.append(
            f"Joined {format_count(len(respelled), 'key')} to another spelling, such as "
            f"{quote_value(names[respelled[0]])} to {quote_value(names[targets[respelled[0]]])}."
        )
        codes, first_rows = renumber_codes(joined := np.append(targets, NO_KEY)[codes])
        names = list(map(names.__getitem__, joined[first_rows].tolist()))
    return split_rows(codes, tables), names


def _encode_integers(
    tables: Sequence[LoadedTable], columns: Sequence[str]
) -> tuple[list[IntArray], list[str]] | None:
    """Encode keys that are all 64-bit integers, which have one spelling each. Otherwise, return None."""
    parts = []
    for table, column in zip(tables, columns, strict=True):
        codes, cells = table.columns[column]
        cells = cells[: codes.max(initial=-1) + 1]
        if set(map(type, cells)) != {int} or (numbers := np.array(cells)).dtype != np.int64:
            return None
        parts.append(numbers[codes])
    numbers = np.concatenate(parts)
    codes, first_rows = renumber_codes(rank_numbers(numbers))
    return split_rows(codes, tables), list(map(str, numbers[first_rows].tolist()))


def _join_spellings(names: Sequence[str], codes: Sequence[IntArray]) -> IntArray:
    """Return the first equivalent spelling of each name, unless one table has two of its spellings."""
    targets = np.arange(len(names))
    if len(codes) > 1 and len(set(keys := list(map(_fold_key, names)))) < len(names):
        groups = encode_keys(keys, {})
        is_ambiguous = np.zeros(len(names), np.bool_)
        for table_codes in codes:
            is_present = np.bincount(table_codes + 1, minlength=len(names) + 1)[1:] > 0
            is_ambiguous |= np.bincount(groups[is_present], minlength=len(names)) > 1
        targets = np.where(is_ambiguous[groups], targets, renumber_codes(groups)[1][groups])
    return targets


def _fold_key(name: str) -> str:
    if (name[0] == "0" or "." in name) and (match := _INTEGER.fullmatch(name)):
        return match[1] or "0"
    return fold_case(name)


def _parse_names(table: LoadedTable, column: str) -> list[str]:
    """Return the entity name of each cell of `column`, or an empty string."""
    codes, cells = table.columns[column]
    filled = [cell for cell in cells if cell is not None]
    if (types := set(map(type, filled))) == {int} or (
        types == {str}
        and _PLAIN_NAMES.fullmatch("\0".join(filled))
        and max(map(len, filled)) <= limits.NAME_BYTES
    ):
        return ["" if cell is None else str(cell) for cell in cells]
    names = []
    for code, cell in enumerate(cells):
        try:
            names.append(parse_name_cell("entity", cell) if is_entity_cell(cell) else "")
        except InvalidInput as error:
            location = table.format_location((codes == code).argmax().item(), column)
            raise InvalidInput(Message(location, get_message(error))) from error
    return names
