"""Parse untrusted JSON, accepting only what every database and parser can represent."""

import json
import math
from typing import Any

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value

# Allow extra levels for the enclosing document, such as an alternative in a belief in an export.
_MAX_DEPTH = limits.NESTING + 8
_TOO_DEEP_MESSAGE = f"The JSON is nested too deeply. Keep each value within {limits.NESTING} levels."
# An integer with at most this many digits also fits in a float.
_MAX_INTEGER_DIGITS = 308


def parse_json(text: str | bytes) -> Any:
    """Parse one JSON document.

    Raises:
        InvalidInput: For malformed text, NaN, Infinity, a number too large for a float, a duplicate object
            key, or excessive nesting.
    """
    try:
        if isinstance(text, bytes):
            text = text.decode("utf-8-sig")
        value = _DECODER.decode(text)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The JSON is not UTF-8 at byte {error.start}. Encode it as UTF-8.") from error
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        excerpt = error.doc[error.pos : error.pos + 20]
        raise InvalidInput(
            f"Not valid JSON at {line}character {error.colno} "
            f"({quote_value(excerpt) if excerpt else 'the end'}): {error.msg.removesuffix(' at')}. Check "
            "the quotes, commas and brackets there."
        ) from error
    except RecursionError as error:
        raise InvalidInput(_TOO_DEEP_MESSAGE) from error
    if text.count("[") + text.count("{") > _MAX_DEPTH:
        _check_depth(value)
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise InvalidInput(_TOO_DEEP_MESSAGE)


def _parse_finite_float(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise InvalidInput(
            f"{quote_value(text)} is not a finite number. Use null, or put it in quotes as text."
        )
    return number


def _parse_integer(text: str) -> int:
    if len(text) > _MAX_INTEGER_DIGITS:
        raise InvalidInput(f"The number {quote_value(text)} is too long. Put it in quotes as text.")
    return int(text)


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen_keys = set()
        for key, _ in pairs:
            if key in seen_keys:
                raise InvalidInput(
                    f"The key {quote_value(key)} appears twice in one JSON object. Remove one."
                )
            seen_keys.add(key)
    return members


_DECODER = json.JSONDecoder(
    parse_float=_parse_finite_float,
    parse_constant=_parse_finite_float,
    parse_int=_parse_integer,
    object_pairs_hook=_build_object,
)
