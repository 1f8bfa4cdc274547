"""Convert a column of believed values to typed cells: numbers, dates and text.

The type is inferred per column, so that 276 remains text in a column of codes such as 004.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from beliefkit.api.results import Schema
from beliefkit.common.errors import InvalidInput
from beliefkit.common.number_parser import parse_amount
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.values import format_value
from beliefkit.tables.workbook_writer import Cell

_MAX_DIGITS = 15
"""The precision of a spreadsheet number."""
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?%?")
_NUMERIC_CODE = re.compile(rf"[0+][0-9]+|[0-9]{{{_MAX_DIGITS + 1},}}")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?")
_FULL_DATE = re.compile(r"[^\W_]+([\W_]+[^\W_]+){2}")
_MIN_DATE = date(1900, 3, 1)
"""Spreadsheet programs interpret earlier dates inconsistently."""


def format_cell_text(value: Any, schema: Schema) -> str:
    """Format `value` as text or JSON. A list is joined with the schema's `split` separator if possible."""
    if schema.split and isinstance(value, list):
        members = [format_value(member) for member in value]
        if members and not any(schema.split in member for member in members):
            return schema.split.join(members)
    return format_value(value)


def format_cell_texts(values: Collection[Any], schema: Schema) -> list[str]:
    """Return `format_cell_text` of each of `values`. Floats must be finite, as valid values are."""
    if set(map(type, values)) <= {str, int, float}:
        return list(map(str, values))
    return [format_cell_text(value, schema) for value in values]


def create_cell_converter(values: Collection[Any], schema: Schema) -> Callable[[Any], Cell]:
    """Return a converter that parses text as numbers or dates only if at least half the column parses."""
    texts = [value for value in values if type(value) is str]
    parsers = [] if schema.exact or not texts else [_parse_date_cell]
    if parsers and not schema.dates and not _contains_codes(texts, schema):
        parsers.append(_parse_number_cell)
    parse_results = [
        {text: cell for text in set(texts) if (cell := parser(text, schema))} for parser in parsers
    ]
    parsed_cells = max(parse_results, key=len, default={})
    if 2 * sum(text not in parsed_cells for text in texts) > len(values):
        return lambda value: Cell(format_cell_text(value, schema))
    return lambda value: (
        (type(value) is str and parsed_cells.get(value)) or _build_literal_cell(value, schema)
    )


def _contains_codes(texts: Collection[str], schema: Schema) -> bool:
    return not schema.quantity and any(map(_NUMERIC_CODE.fullmatch, texts))


def _build_literal_cell(value: Any, schema: Schema) -> Cell:
    if type(value) in (bool, float):
        return Cell(
            value, "#,##0.0#########" if schema.quantity and value % 1 else _get_integer_format(value, schema)
        )
    if type(value) is int and abs(value) < 10**_MAX_DIGITS:
        return Cell(value, _get_integer_format(value, schema))
    return Cell(format_cell_text(value, schema))


def _get_integer_format(number: float, schema: Schema) -> str | None:
    if type(number) is bool or number % 1 or abs(number) >= 10**_MAX_DIGITS:
        return None
    return "#,##0" if schema.quantity else "0"


def _parse_number_cell(text: str, schema: Schema) -> Cell | None:
    """Parse a number, preserving its decimal places. An amount with a unit remains text."""
    amount = parse_amount(text) if schema.number or schema.quantity or _PLAIN_NUMBER.fullmatch(text) else None
    if amount is None or amount.unit or not _is_representable(amount.number):
        return None
    is_percent = "%" in text
    decimals = max(0, -int(amount.number.as_tuple().exponent) - 2 * is_percent)
    number_format = "#,##0" if schema.quantity or "," in text else "0"
    number_format += f".{'0' * decimals}" * bool(decimals) + "%" * is_percent
    return Cell(float(amount.number) if decimals or is_percent else int(amount.number), number_format)


def _is_representable(number: Decimal) -> bool:
    return len(number.as_tuple().digits) <= _MAX_DIGITS and abs(number.adjusted()) < _MAX_DIGITS


def _parse_date_cell(text: str, schema: Schema) -> Cell | None:
    """Parse a date. A zoned time or a bare month or year remains text, since no cell type fits it."""
    with suppress(ValueError, InvalidInput):
        if match := _ISO_DATE.fullmatch(text):
            timestamp = datetime.fromisoformat(text)
            return (
                Cell(timestamp if match[1] else timestamp.date()) if timestamp.date() >= _MIN_DATE else None
            )
        if schema.dates and _FULL_DATE.fullmatch(text):
            day = parse_time(text, schema.dates).date()
            return Cell(day) if day >= _MIN_DATE else None
    return None
