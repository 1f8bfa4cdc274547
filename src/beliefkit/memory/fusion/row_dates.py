"""The stage of `combine` that dates each row, from a column such as `updated_at` or from its table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from beliefkit.api.results import Schema
from beliefkit.common.arrays import find_distinct
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, get_message
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.column_types.headings import is_row_date_heading
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY, get_system_time, to_micros
from beliefkit.memory.fusion.grid import NO_VALUE
from beliefkit.memory.fusion.identity import NO_ENTITY, RowIdentity
from beliefkit.memory.fusion.loaded_table import LoadedTable
from beliefkit.memory.fusion.messages import StageMessages
from beliefkit.memory.fusion.recipe import SourceSettings
from beliefkit.memory.fusion.results import DecidedColumn
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.policies.vote_table import NO_TIME
from beliefkit.tables import normalize_heading

_ZERO_DIGITS = str.maketrans("123456789", "0" * 9)
_NAIVE_ISO_FORMS = frozenset({"0000-00-00", "0000-00-00T00:00:00", "0000-00-00 00:00:00"})
_UNIX_SECONDS = range(10**9, 10**10)


def date_rows(table: LoadedTable, source: SourceSettings, messages: StageMessages) -> LoadedTable:
    """Set `times` and `time_heading`. A detected column is used only if most of its cells are dates."""
    times, time_heading = np.full(table.row_count, NO_TIME), None
    names = table.drop_columns(table.key_columns).columns
    if name := next((name for name in names if is_time_heading(table.headings[name], source)), None):
        codes, cells = table.columns[name]
        cell_times, errors = _parse_cells(cells, source)
        if errors and source.updated_at:
            row = np.isin(codes, list(errors)).argmax().item()
            raise InvalidInput(Message(table.format_location(row, name), errors[codes.item(row)]))
        if source.updated_at or len(errors) < np.count_nonzero(cell_times != NO_TIME):
            times, time_heading = cell_times[codes], table.headings[name]
            messages.assumptions.append(
                f"{table.source}: {quote_value(time_heading)} dates each row, so newer rows count for more."
            )
        if errors:
            outcome = "These rows have no date" if time_heading else "It does not date the rows"
            messages.warnings.append(
                Message(
                    f"{table.source}: {quote_value(table.headings[name])} has "
                    f"{quote_names([str(cells[code]) for code in errors])}. {outcome}. ",
                    next(iter(errors.values())),
                )
            )
    if source.observed_at is not None:
        try:
            times[times == NO_TIME] = _parse_cell(source.observed_at, source, _get_time_limit())
        except InvalidInput as error:
            prefix = f"Source {quote_value(table.source)}: observed_at is invalid. "
            raise InvalidInput(Message(prefix, get_message(error))) from error
        messages.assumptions.append(f"{table.source}: rows without a date are dated {source.observed_at}.")
    return replace(table, times=times if (times != NO_TIME).any() else None, time_heading=time_heading)


def is_time_heading(heading: str, source: SourceSettings) -> bool:
    if source.updated_at is None:
        return is_row_date_heading(heading)
    return normalize_heading(heading) == normalize_heading(source.updated_at)


def _get_time_limit() -> int:
    return to_micros(get_system_time()) + MICROSECONDS_PER_DAY


def _parse_cells(cells: Sequence[Any], source: SourceSettings) -> tuple[IntArray, dict[int, str]]:
    """Return each cell's time or `NO_TIME`, and the error of each invalid cell by index."""
    times, errors, time_limit = [], {}, _get_time_limit()
    if _are_naive_iso_times([cell for cell in cells if cell is not None]):
        with suppress(ValueError):  # A field is out of range.
            array = np.array(cells, "M8[us]")
            if (micros := np.where(np.isnat(array), NO_TIME, array.view(np.int64))).max(
                initial=0
            ) <= time_limit:
                return micros, {}
    for index, cell in enumerate(cells):
        try:
            times.append(NO_TIME if cell is None else _parse_cell(cell, source, time_limit))
        except InvalidInput as error:
            times.append(NO_TIME)
            errors[index] = get_message(error)
    return np.array(times, np.int64), errors


def _are_naive_iso_times(cells: Sequence[Any]) -> bool:
    """Return whether all `cells` have the form of an ISO date or time with no zone, from the year 1000."""
    if set(map(type, cells)) != {str} or min(cells) < "1":
        return False
    return _NAIVE_ISO_FORMS.issuperset("\0".join(cells).translate(_ZERO_DIGITS).split("\0"))


def _parse_cell(cell: Any, source: SourceSettings, time_limit: int) -> int:
    if type(cell) in (int, float) and cell == int(cell):
        cell = str(int(cell))
    if type(cell) is str and len(cell) in (10, 13) and cell.isdecimal() and int(cell[:10]) in _UNIX_SECONDS:
        time = int(cell.ljust(16, "0"))
    else:
        time = to_micros(parse_time(cell, source.date_order))
    if time > time_limit:
        raise InvalidInput(f"{quote_value(cell)} is in the future.")
    return time


def drop_time_column(table: LoadedTable) -> LoadedTable:
    return table.drop_columns([name for name in table.columns if table.headings[name] == table.time_heading])


def join_row_times(tables: Sequence[LoadedTable]) -> IntArray | None:
    if all(table.times is None for table in tables):
        return None
    parts = [np.full(table.row_count, NO_TIME) if table.times is None else table.times for table in tables]
    return np.concatenate(parts)


def build_time_column(heading: str, identity: RowIdentity) -> DecidedColumn:
    """Return the column with the date of each entity's newest row, in UTC."""
    newest = np.full(len(identity.names), NO_TIME)
    for table, entities in zip(identity.tables, identity.entities, strict=True):
        if table.time_heading and table.times is not None:
            np.maximum.at(newest, entities[entities != NO_ENTITY], table.times[entities != NO_ENTITY])
    times, _, indexes = find_distinct(newest[newest != NO_TIME])
    codes = np.full(len(newest), NO_VALUE)
    codes[newest != NO_TIME] = indexes
    texts = np.datetime_as_string(
        times.astype("M8[us]"), "s" if (times % MICROSECONDS_PER_DAY).any() else "D"
    )
    return DecidedColumn(Schema(key=heading), texts.tolist(), codes)
