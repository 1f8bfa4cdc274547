"""Infer how one source writes each column: its decimal separator, date order and placeholders."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.number_parser import Separators, delocalize_number, parse_amount
from beliefkit.common.time_parser import DateOrder
from beliefkit.memory.core.column_types.headings import get_heading_types
from beliefkit.memory.core.column_types.placeholders import find_placeholders
from beliefkit.memory.core.column_types.sampling import sample_values
from beliefkit.memory.core.comparators.numbers import parse_value_amount
from beliefkit.memory.core.comparators.text import fold_scalar

_SAMPLE_SIZE = 500
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})((?: [0-9]{1,2}:.{2,20})?)")
_SEPARATED_DIGITS = re.compile(r"\d[.,]\d")
_DECIMAL_POINT_NUMBER = re.compile(r"-?[0-9]{1,30}\.(?:[0-9]{1,2}|[0-9]{4,30})")
"""The most frequent form that shows a decimal point, which needs no parsing."""
_ADDRESS_OR_LIST = re.compile(r"(?:[12]?[0-9]{1,2}\.){3}[12]?[0-9]{1,2}|[0-9]+(?:,[0-9]{1,2}){2,}")
"""An IPv4 address or a list such as 1,2,3, which shows that the column's other cells are not numbers."""
_MAX_CELL_LENGTH = 100
_DECIMAL_COMMA = Separators(",", ".")
_DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")


@dataclass(frozen=True)
class ColumnFormat:
    """How one source writes one column."""

    decimal_comma: bool = False
    date_order: DateOrder | None = None
    placeholders: tuple[Any, ...] = ()
    ambiguous_number: str | None = None
    """A cell such as 1.200, if nothing shows the decimal separator."""
    ambiguous_date: str | None = None
    """A cell such as 03/04/2025, if nothing shows the date order."""

    def convert_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Return `cells` with None for placeholders, decimal points, and numeric dates in ISO 8601."""
        if self.placeholders or self.decimal_comma or self.date_order:
            return list(map(self.convert_cell, cells))
        return cells

    def convert_cell(self, cell: Any) -> Any:
        if cell in self.placeholders:
            return None
        if type(cell) is not str:  # A numeric workbook cell is a subclass.
            return cell
        if self.date_order:
            return (len(cell) <= _MAX_CELL_LENGTH and _convert_date(cell, self.date_order)) or cell
        return delocalize_number(cell, _DECIMAL_COMMA) or cell if self.decimal_comma else cell

    def describe_assumptions(self, key: str) -> str | None:
        clauses = [
            *["numbers have a decimal comma"] * self.decimal_comma,
            *[f"dates are in the order {self.date_order}"] * bool(self.date_order),
        ]
        if self.placeholders:
            verb = "means" if len(self.placeholders) == 1 else "mean"
            clauses.append(f"{quote_names(list(map(str, self.placeholders)))} {verb} no value")
        return f"In {quote_value(key)}, {', and '.join(clauses)}." if clauses else None

    def iter_warnings(self, key: str) -> Iterator[str]:
        if cell := self.ambiguous_number:
            english, german = (
                delocalize_number(cell, item) for item in (Separators(".", ","), _DECIMAL_COMMA)
            )
            yield Message(
                f"The numbers in {quote_value(key)} are ambiguous, since no cell shows whether a point or a "
                f"comma is the decimal mark. As a number, {quote_value(cell)} counts as {english}. If it "
                f"means {german}, read the file with its locale, such as ",
                Parameter("locale", "de"),
                ".",
            )
        if cell := self.ambiguous_date:
            yield Message(
                f"The dates in {quote_value(key)} are ambiguous, since the cells do not show whether the day "
                f"or the month is first in {quote_value(cell)}. Such dates are kept as text. Specify ",
                Parameter("date_order", "dmy"),
                " or ",
                Parameter("date_order", "mdy"),
                ".",
            )


def infer_column_formats(
    columns: Mapping[str, Sequence[Any]],
    *,
    load_context: Callable[[str], Sequence[Any]] = lambda key: (),
    schemas: Mapping[str, Schema] | None = None,
    delimiter: str | None = None,
    date_order: DateOrder | None = None,
    has_locale: bool = False,
) -> dict[str, ColumnFormat]:
    """Return the format of each column of one source's table.

    A column that does not show its own format takes the one under which it agrees with other sources, or
    else that of the table's other columns.

    Args:
        columns: The distinct cells of each key.
        load_context: Returns the values that other sources have for a key. It is called only if needed.
        schemas: The schemas that a user has set, by key.
        delimiter: The delimiter of a text file. A semicolon suggests that a point separates thousands.
        date_order: The order that the user specified for the table.
        has_locale: Whether the user's locale has already been applied to the numbers.
    """
    schemas = schemas or {}
    evidence = {key: _FormatEvidence(key, cells, schemas.get(key)) for key, cells in columns.items()}
    table_decimals = {decimal for column in evidence.values() for decimal in column.decimals}
    table_orders = {order for column in evidence.values() for order in column.orders}
    formats = {}
    for key, column in evidence.items():
        load_others, schema = partial(load_context, key), schemas.get(key) or Schema(key=key)
        column_format = ColumnFormat(placeholders=_select_placeholders(schema, columns[key], load_others))
        if column.dates:
            orders = (
                ({date_order} if date_order else column.orders)
                or ({schema.dates} if schema.dates else _match_date_orders(column.dates, load_others()))
                or table_orders
                or ({"dmy"} if all("." in cell[:3] for cell in column.dates) else set())
            )
            column_format = (
                replace(column_format, date_order=next(iter(orders)))
                if len(orders) == 1
                else replace(
                    column_format, ambiguous_date=next(filter(_is_ambiguous_date, column.dates), None)
                )
            )
        elif not has_locale and (column.decimals or column.ambiguous):
            decimals = column.decimals or _match_decimals(column.ambiguous, load_others()) or table_decimals
            if not decimals and delimiter == ";" and all("," not in cell for cell in column.ambiguous):
                decimals = {","}
            is_ambiguous = len(decimals) != 1 and bool(column.ambiguous)
            column_format = replace(
                column_format,
                decimal_comma=decimals == {","},
                ambiguous_number=column.ambiguous[0] if is_ambiguous else None,
            )
        formats[key] = column_format
    return formats


def find_date_orders(texts: Iterable[str]) -> set[DateOrder]:
    """Return the orders that are shown by a numeric date whose day is above 12."""
    orders: set[DateOrder] = set()
    matches = filter(None, map(_NUMERIC_DATE.fullmatch, texts))
    for first_text, second_text in set(map(itemgetter(1, 3), matches)):
        first, second = int(first_text), int(second_text)
        if min(first, second) <= 12 < max(first, second) <= 31:
            orders.add("dmy" if first > second else "mdy")
    return orders


class _FormatEvidence:
    """What a column's own cells show. It is empty unless they are mostly dates or mostly numbers."""

    def __init__(self, key: str, cells: Sequence[Any], schema: Schema | None) -> None:
        self.dates: list[str] = []
        self.orders: set[DateOrder] = set()
        self.decimals: set[str] = set()
        self.ambiguous: list[str] = []
        if schema and (schema.exact or schema.type in ("text", "identifier", "phone")):
            return
        sample = sample_values(cells, _SAMPLE_SIZE)
        texts = [cell for cell in sample if type(cell) is str and len(cell) <= _MAX_CELL_LENGTH]
        texts = [text for text in texts if text[:1].isdigit() or _SEPARATED_DIGITS.search(text)]
        if 2 * len(texts) < len(sample) - len(find_placeholders(key, sample)):
            return
        hints = frozenset() if schema and schema.type else get_heading_types(key)
        dates = [text for text in texts if any(_convert_date(text, order) for order in _DATE_ORDERS)]
        if (
            dates
            and (2 * len(dates) >= len(texts) or "date" in hints)
            and not hints & {"identifier", "phone"}
        ):
            # The sample may lack the few cells that contradict it, so all cells are checked.
            self.dates, self.orders = dates, find_date_orders(cell for cell in cells if type(cell) is str)
        elif not (hints & {"identifier", "phone"} or (schema and schema.split in (",", ".", " "))):
            self._classify_numbers(list(filter(_SEPARATED_DIGITS.search, texts)))
            if "coordinate" in hints and self.ambiguous:  # A coordinate has no thousands.
                self.decimals = {"," if "," in self.ambiguous[0] else "."}

    def _classify_numbers(self, texts: Sequence[str]) -> None:
        if any(map(_ADDRESS_OR_LIST.fullmatch, texts)):
            return
        counts, ambiguous = Counter[str](), []
        for text in texts:
            if _DECIMAL_POINT_NUMBER.fullmatch(text):
                counts["."] += 1
                continue
            point, comma = parse_amount(text, "."), parse_amount(text, ",")
            if point and comma:
                ambiguous += [text] * (point != comma)
            elif point or comma:
                counts["." if point else ","] += 1
        if 2 * (counts.total() + len(ambiguous)) > len(texts):
            # A few cells in the other format are typing errors, and stay as they are.
            self.decimals = {decimal for decimal, count in counts.items() if 4 * count > counts.total()}
            self.ambiguous = ambiguous


def _select_placeholders(
    schema: Schema, cells: Sequence[Any], load_others: Callable[[], Sequence[Any]]
) -> tuple[Any, ...]:
    if schema.placeholders is None:
        return () if schema.exact else tuple(dict.fromkeys(find_placeholders(schema.key, cells, load_others)))
    texts = {text.casefold() for text in schema.placeholders}
    scalars = (cell for cell in cells if isinstance(cell, str | int | float))
    return tuple(dict.fromkeys(cell for cell in scalars if fold_scalar(cell) in texts))


@lru_cache(maxsize=1 << 16)
def _convert_date(text: str, order: DateOrder) -> str | None:
    if match := _NUMERIC_DATE.fullmatch(text):
        day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
        try:
            return date(int(match[4]), int(month), int(day)).isoformat() + match[5]
        except ValueError:
            return None
    return None


def _is_ambiguous_date(text: str) -> bool:
    readings = {_convert_date(text, order) for order in _DATE_ORDERS}
    return len(readings - {None}) == 2


def _match_date_orders(dates: Sequence[str], others: Sequence[Any]) -> set[DateOrder]:
    """Return the order under which clearly more of `dates` occur among the unambiguous `others`."""
    known = {
        _convert_date(value, "dmy") or _convert_date(value, "mdy") or value
        for value in others
        if isinstance(value, str) and not _is_ambiguous_date(value)
    }
    dates = list(filter(_is_ambiguous_date, dates))
    return _select_clear_winner(
        {order: sum(_convert_date(text, order) in known for text in dates) for order in _DATE_ORDERS}
    )


def _match_decimals(cells: Sequence[str], others: Sequence[Any]) -> set[str]:
    """Return the separator under which clearly more of `cells` occur among the unambiguous `others`."""
    known = {
        amount.number
        for value in sample_values(others, 20 * _SAMPLE_SIZE)
        if (amount := parse_value_amount(value))
        and not (type(value) is str and (comma := parse_amount(value, ",")) and comma != amount)
    }
    return _select_clear_winner(
        {
            decimal: sum(
                (amount := parse_amount(cell, decimal)) is not None and amount.number in known
                for cell in cells
            )
            for decimal in ".,"
        }
    )


def _select_clear_winner(match_counts: Mapping[Any, int]) -> set[Any]:
    return {option for option, count in match_counts.items() if count > 3 * min(match_counts.values())}
