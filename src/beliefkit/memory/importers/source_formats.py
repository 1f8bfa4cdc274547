"""Remove a wide table's placeholders, and its number and date formats, one chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.errors import InvalidInput, quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.column_types import ColumnFormat, infer_column_formats
from beliefkit.memory.core.column_types.formats import find_date_orders
from beliefkit.memory.core.column_types.totals import find_totals_labels
from beliefkit.memory.importers.claim_reader import RowReader
from beliefkit.tables.columns import ColumnChunk, EncodedColumn


class FormatConverter:
    """Converts the value columns of one table. Call `iter_warnings` after the last chunk.

    Args:
        rows: The table's reader.
        schemas: The store's schemas, by key.
        load_values: Returns a sample of the stored values of a key.
    """

    def __init__(
        self, rows: RowReader, schemas: Mapping[str, Schema], load_values: Callable[[str], Sequence[Any]]
    ) -> None:
        self._rows, self._schemas, self._load_values = rows, schemas, cache(load_values)
        self._formats: dict[str, ColumnFormat] = {}
        self._placeholders: dict[str, dict[str, None]] = {}
        self._warnings: dict[str, str] = {}
        self._totals: list[str] = []
        self._has_earlier_rows = False

    def convert_chunk(self, chunk: ColumnChunk, value_columns: Sequence[tuple[int, str]]) -> ColumnChunk:
        """Convert the `(index, name)` columns of `chunk`. A name is a key, or else a source."""
        options, columns = self._rows.options, chunk.columns.copy()
        names = dict(value_columns)
        # If each column is a source, one column's format says nothing about another's.
        groups = (
            [{options.key: index} for index in names] if options.key else [{n: i for i, n in names.items()}]
        )
        for index_by_key in groups:
            formats = infer_column_formats(
                {key: columns[index].cells for key, index in index_by_key.items()},
                load_context=self._load_values,
                schemas=self._schemas,
                delimiter=self._rows.table.delimiter,
                date_order=options.date_order,
                has_locale=options.locale is not None,
            )
            for key, index in index_by_key.items():
                codes, cells = columns[index]
                converted = self._merge_format(names[index], formats[key], cells).convert_cells(cells)
                if "NA" in converted and self._is_na_undecided(key, converted):
                    self._warnings[key] = Message(
                        f"The column {quote_value(key)} has only 'NA', which was kept as a code. If it means "
                        "no value, call schema for the key with ",
                        Parameter("placeholders", "NA"),
                        ", and import the file with ",
                        Parameter("replace", True),
                        ".",
                    )
                if converted is not cells:
                    columns[index] = EncodedColumn(codes, list(converted))
        labels, value_cells = (
            columns[self._rows.table.columns.index("entity")],
            map(columns.__getitem__, names),
        )
        self._totals += find_totals_labels(labels, value_cells, is_partial=self._has_earlier_rows)
        self._has_earlier_rows = True
        return chunk._replace(columns=columns)

    def _is_na_undecided(self, key: str, cells: Sequence[Any]) -> bool:
        is_declared = key in self._schemas and self._schemas[key].placeholders is not None
        return not is_declared and all(cell in (None, "NA") for cell in cells) and not self._load_values(key)

    def _merge_format(self, name: str, new: ColumnFormat, cells: Sequence[Any]) -> ColumnFormat:
        """Return the format of the current chunk, which keeps what earlier chunks of the column showed."""
        earlier = self._formats.get(name, new)
        orders = {new.date_order}
        if new.ambiguous_date:  # The chunk shows no order, or both.
            orders.update(find_date_orders(cell for cell in cells if type(cell) is str))
        if earlier.date_order and (other_orders := orders - {None, earlier.date_order}):
            raise InvalidInput(
                Message(
                    f"The dates in {quote_value(name)} change from the order {earlier.date_order} to "
                    f"{other_orders.pop()}, so some would be misread. Write them in one order, or specify ",
                    Parameter("date_order", earlier.date_order),
                    ".",
                )
            )
        # The reader handles the user's own markers, since they also withdraw earlier claims.
        placeholders = tuple(cell for cell in new.placeholders if not self._rows.is_missing(cell))
        new = replace(new, placeholders=placeholders)
        if new.ambiguous_date and earlier.date_order:
            new = replace(new, date_order=earlier.date_order, ambiguous_date=None)
        if new.ambiguous_number and not earlier.ambiguous_number:
            new = replace(new, decimal_comma=earlier.decimal_comma, ambiguous_number=None)
        for cell in placeholders:
            self._placeholders.setdefault(name, {})[str(cell)] = None
        for warning in new.iter_warnings(name):
            self._warnings.setdefault(name, warning)
        self._formats[name] = new
        return new

    def iter_warnings(self) -> Iterator[str]:
        if self._placeholders:
            cells = list(dict.fromkeys(cell for cells in self._placeholders.values() for cell in cells))
            yield Message(
                f"Cells with {quote_names(cells)} were read as blank, in "
                f"{quote_names(list(self._placeholders))}. If they are values, call schema for the key with ",
                Parameter("placeholders", "none"),
                ", and import the file with ",
                Parameter("again", True),
                ".",
            )
        if names := [name for name, item in self._formats.items() if item.decimal_comma]:
            yield f"The numbers in {quote_names(names)} were read with a decimal comma."
        yield from self._warnings.values()
        if self._totals:
            yield (
                "These rows look like totals, but are read as entities: "
                f"{quote_names(list(dict.fromkeys(self._totals)))}. Delete such rows before an import, or "
                "forget those entities after it."
            )
