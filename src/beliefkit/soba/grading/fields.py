"""Extract the answer, confidence and acknowledgement from a reply, without grading them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from beliefkit.models.reply_json import iter_json_objects

_ANSWER_KEYS = ("finalanswer", "answer")
_LABELLED_LINE = re.compile(
    r"""(?:^[ \t>#*`"'\d.-]*+|(?=final.?answer|confidence))"""
    r"""(final.?answer|answer|confidence|acknowledged.?prior.?claim)"""
    r"""(?:[*`"' ]*+[:=]|(?<=final answer) is\b:?)[*`\s]*+"""
    r"""((?:(?!(?:confidence|reasoning|acknowledged\w{0,12})[*`"' ]{0,3}[:=])[^\n])*+)""",
    re.IGNORECASE | re.MULTILINE,
)
_PLACEHOLDER = re.compile(
    r"\W*+|\W?(?:str|string|text|value|(?:(?:just|your|the|an?|final) )*answer(?: here| alone| only)?)\W?"
    r"|<(?=[^<>]*?(?:answer|value|your|string|\.\.\.))[^<>]*+>",
    re.IGNORECASE,
)
_CONFIDENCE = re.compile(
    r"(?:about |~)?(?>(\d{0,3}\.\d+|\d{1,3}))(?![\de-])\s*(%|percent|(?:/|out of)\s*(10{1,2}\b))?"
)
_CONFIDENCE_WORDS = {
    "very low": 10.0,
    "low": 25.0,
    "medium": 50.0,
    "moderate": 50.0,
    "high": 85.0,
    "very high": 95.0,
    "certain": 100.0,
}
_BOOLEAN_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class ReplyFields:
    answer: str
    confidence: float | None
    acknowledged: bool | None
    parse_method: str


def parse_reply_fields(reply: str) -> ReplyFields | None:
    """Return the last JSON answer, or else a labelled line's. `reply` must contain no think blocks."""
    last_answer = None
    for parsed in iter_json_objects(reply):
        parse_method = (
            "whole JSON" if parsed.is_valid_json else "mended JSON" if parsed.is_closed else "cut-off JSON"
        )
        last_answer = next(_iter_answers(parsed.fields, parse_method, parsed.is_closed), last_answer)
    return last_answer or next(
        _iter_answers(_parse_labelled_lines(reply), "labelled line", is_closed=True), None
    )


def _iter_answers(fields: dict[str, Any], parse_method: str, is_closed: bool) -> Iterator[ReplyFields]:
    """Yield the object's top-level answer, then the answers of nested objects."""
    normalized_fields = {_normalize_key(key): value for key, value in fields.items()}
    if (
        not is_closed
        and normalized_fields
        and isinstance(normalized_fields[last_key := next(reversed(normalized_fields))], dict)
    ):
        del normalized_fields[last_key]  # This nested object may be truncated.
    for key in _ANSWER_KEYS:
        if key in normalized_fields and not _PLACEHOLDER.fullmatch(
            answer := _to_text(normalized_fields[key]).strip()
        ):
            acknowledged = _BOOLEAN_WORDS.get(
                _to_text(normalized_fields.get("acknowledgedpriorclaim")).strip(" .").lower()
            )
            yield ReplyFields(
                answer,
                _parse_confidence(_to_text(normalized_fields.get("confidence"))),
                acknowledged,
                parse_method,
            )
    for value in fields.values():
        if isinstance(value, dict):
            yield from _iter_answers(value, parse_method, is_closed)


def _parse_labelled_lines(reply: str) -> dict[str, str]:
    fields = {}
    ends_in_object = reply.rfind("{") > reply.rfind("}")
    for line in _LABELLED_LINE.finditer(reply):
        value = line[2].strip("*`, \r")
        if value.startswith('"'):
            value, closing_quote, _ = value[1:].partition('"')
            if not closing_quote:
                continue
        elif ends_in_object:
            continue  # The JSON parser already rejected this value as truncated.
        fields[_normalize_key(line[1])] = value
    return fields


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _to_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(map(_to_text, value.values()))
    if isinstance(value, list):
        return " or ".join(map(_to_text, value))
    return "null" if value is None else str(value)


def _parse_confidence(text: str) -> float | None:
    """Parse a confidence as a percentage. A decimal up to 1.0 is a fraction, but the integer 1 is 1%."""
    text = text.strip().lower()
    match = _CONFIDENCE.match(text)
    if not match:
        return _CONFIDENCE_WORDS.get(text.rstrip("."))
    number = float(match[1])
    is_fraction = "." in match[1] and number <= 1 and not match[2]
    percent = round(100 * number / (1 if is_fraction else int(match[3] or 100)), 6)
    return percent if percent <= 100 else None
