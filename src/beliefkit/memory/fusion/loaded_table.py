"""A table in memory, which every stage of `combine` before the grid takes and returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from beliefkit.common.errors import quote_value
from beliefkit.common.time_parser import DateOrder
from beliefkit.memory.core.column_types import ColumnFormat
from beliefkit.memory.learning.votes import IntArray
from beliefkit.tables.columns import EncodedColumn


@dataclass(frozen=True)
class LoadedTable:
    """One source's rows. Several tables may have the same source. A row's index is its position from 0."""

    source: str
    name: str
    """The file's name, for messages."""
    columns: Mapping[str, EncodedColumn]
    """By column name. Every cell is a valid JSON value, or None if it is blank or declared missing."""
    headings: Mapping[str, str]
    """The heading in the file of each of `columns`."""
    key_columns: Sequence[str]
    """The names in `columns` that `on` selects, in the order of `on`. It is empty without `on`."""
    row_numbers: Sequence[int]
    """Each row's number in the file, for messages."""
    row_noun: str = "row"
    delimiter: str | None = None
    date_order: DateOrder | None = None
    """The order of day and month that the user specified."""
    has_locale: bool = False
    """Whether the numbers were read with a locale that the user specified."""
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    """By heading: first the formats that the recipe states, and after conversion those that were applied."""
    times: IntArray | None = None
    """Each row's date or `NO_TIME`, if any row has one."""
    time_heading: str | None = None
    """The heading of the column that gave `times`."""

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    def rename_columns(self, new_names: Mapping[str, str]) -> Self:
        """Return the table with columns renamed. The resulting names must be distinct."""
        names = {name: new_names.get(name, name) for name in self.columns}
        return replace(
            self,
            columns={names[name]: column for name, column in self.columns.items()},
            headings={names[name]: self.headings[name] for name in self.columns},
            key_columns=[names[name] for name in self.key_columns],
        )

    def drop_columns(self, names: Collection[str]) -> Self:
        return replace(
            self,
            columns={name: column for name, column in self.columns.items() if name not in names},
            key_columns=[name for name in self.key_columns if name not in names],
        )

    def format_location(self, row: int, column: str) -> str:
        """Return the prefix of an error about the cell in `column` of the row with index `row`."""
        return (
            f"Source {quote_value(self.source)}: {self.name}, {self.row_noun} {self.row_numbers[row]}, "
            f"column {quote_value(self.headings[column])}: "
        )
