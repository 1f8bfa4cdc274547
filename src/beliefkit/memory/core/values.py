"""Parsing, formatting and comparison of stored values."""

import json
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from beliefkit.memory.core.comparators import TEXT_COMPARATOR, Comparator

_MAX_LABEL_LENGTH = 60
_MAX_CACHED_LENGTH = 200
Document = dict[str, Any]


class ParsedValue(NamedTuple):
    token: str
    """Comparison token. Equal values have equal tokens."""
    value: Any
    label: str
    """The value formatted for use in a message."""


def encode_json(document: object) -> str:
    return to_json(document).decode()


def format_value(value: Any) -> str:
    """Format `value` for a cell or an output line: strings unchanged, other types as JSON."""
    if isinstance(value, str):
        return value
    is_number = type(value) is int or (type(value) is float and isfinite(value))
    return repr(value) if is_number else json.dumps(value, ensure_ascii=False)


def format_label(value: Any) -> str:
    text = encode_json(value)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def normalize_value(value: Any, comparator: Comparator = TEXT_COMPARATOR) -> str:
    """Return the comparison token of `value`."""
    return comparator.to_token(value)


def parse_stored_value(value_json: str, comparator: Comparator = TEXT_COMPARATOR) -> ParsedValue:
    """Parse a stored JSON value. The result may be cached, so callers must not mutate it."""
    return (_parse_value_cached if len(value_json) <= _MAX_CACHED_LENGTH else _parse_value)(
        value_json, comparator
    )


def _parse_value(value_json: str, comparator: Comparator) -> ParsedValue:
    value = from_json(value_json)
    return ParsedValue(comparator.to_token(value), value, format_label(value))


_parse_value_cached = lru_cache(maxsize=1 << 16)(_parse_value)
