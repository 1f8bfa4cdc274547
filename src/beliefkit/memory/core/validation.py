"""Input validation, shared by every interface and by every imported row."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_core import to_json

from beliefkit.api.requests.base import TimeInput
from beliefkit.api.results import DEFAULT_CONFIDENCE, Verdict
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.scalars import JSON_SCALARS, convert_nested, convert_scalar
from beliefkit.common.time_parser import parse_time
from beliefkit.common.unicode import normalize_unicode
from beliefkit.memory.core.enums import ADDITION, CLAIM, CLAIM_KINDS, DENIAL, OVERWRITE, RULING, STANDING
from beliefkit.memory.core.notes import build_note_key, is_note
from beliefkit.memory.core.reliability import MAX_RELIABILITY
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY, to_micros, to_short_iso_string

_INVALID_CHARACTER_PATTERN = re.compile("[\x00\ud800-\udfff]")
_MAX_INTEGER_BITS = 1024
_MAX_TIMEOUT_SECONDS = 1_000_000
"""Both databases represent a timeout as a 32-bit number of milliseconds."""


class NewClaim(NamedTuple):
    """A validated claim, with `value` and `metadata` encoded as JSON."""

    entity: str
    key: str
    source: str
    value: str
    confidence: float = DEFAULT_CONFIDENCE
    observed_at: int | None = None
    valid_from: int | None = None
    agent: str | None = None
    summary: str | None = None
    metadata: str | None = None
    request_id: str | None = None
    valid_until: int | None = None
    kind: int = CLAIM
    role: int = STANDING
    recorded_at: int | None = None
    verdicts: Sequence[Verdict] = ()
    """Like `role` and `recorded_at`, set only for a claim that was read from an export."""
    made_under: str | None = None
    """The original entity and key, as JSON, if a merge has renamed them."""
    batch: int | None = 1
    """For an imported row, the number of its list on the fact. Only an export has several lists."""
    premises: str | None = None
    """The `RecordedPremise` entries, as JSON."""
    has_new_premises: bool = False
    """Whether the write must fill in the values of `premises`."""


def check_claim(
    now: int,
    entity: object,
    key: object,
    value: object,
    source: object,
    *,
    kind: int = CLAIM,
    confidence: object = DEFAULT_CONFIDENCE,
    observed_at: TimeInput | None = None,
    valid_from: TimeInput | None = None,
    valid_until: TimeInput | None = None,
    summary: object = None,
    metadata: object = None,
    agent: object = None,
    request_id: object = None,
) -> NewClaim:
    """Validate the arguments of a write, and return them as a `NewClaim`."""
    if valid_until is not None and kind in (RULING, DENIAL):
        raise InvalidInput(
            Message(
                f"A {CLAIM_KINDS[kind]} holds until it is replaced, so it does not accept ",
                Parameter("valid_until"),
                ".",
            )
        )
    claim = NewClaim(
        check_name("entity", entity),
        check_name("key", key),
        check_name("source", source),
        check_value(value),
        check_confidence(confidence),
        check_time("observed_at", observed_at, now),
        start_time := check_time("valid_from", valid_from, now)
        if kind in (RULING, OVERWRITE)
        else check_valid_from(valid_from, now),
        check_optional_name("agent", agent),
        check_summary(summary),
        check_metadata(metadata),
        check_optional_name("request_id", request_id),
        check_valid_until(valid_until, start_time),
        kind,
    )
    if kind != RULING and is_note(claim.key):
        check_note_claim(claim.key, value, kind)
    return claim


def check_note_claim(key: str, value: object, kind: int) -> None:
    """Reject a claim that would compete with a note. Only the note's own text may be asserted."""
    if kind == DENIAL or not (isinstance(value, str) and value.strip() and build_note_key(value) == key):
        raise InvalidInput(
            f"The key {quote_value(key)} identifies a note, which cannot be denied or given another text. "
            "Store a new note, or have the note's source retract it."
        )


def check_claim_kind(*, force: bool = False, overwrite: bool = False, also: bool = False) -> int:
    """Return the claim kind that the write flags select."""
    if also and (force or overwrite):
        raise InvalidInput(
            Message(
                "A ruling or an overwrite sets the whole value, so it cannot be combined with ",
                Parameter("also", True),
                ".",
            )
        )
    return RULING if force else OVERWRITE if overwrite else ADDITION if also else CLAIM


def check_text(field: str, text: object) -> str:
    if not isinstance(text, str):
        raise InvalidInput(f"The {field} must be text, not {type(text).__name__}.")
    if ("\0" in text or not text.isascii()) and (invalid_match := _INVALID_CHARACTER_PATTERN.search(text)):
        description = "a NUL character" if invalid_match[0] == "\x00" else "a lone surrogate (broken Unicode)"
        raise InvalidInput(
            f"The {field} contains {description} at position {invalid_match.start()}. Remove it."
        )
    return text


def check_name(field: str, name: object) -> str:
    """Validate an entity, key, source or other name, and return it stripped and in NFC."""
    if name is None or not (text := check_text(field, name).strip()):
        raise InvalidInput(f"The {field} is blank. Specify a non-empty name.")
    if len(text) <= limits.NAME_BYTES * 3:
        text = normalize_unicode("NFC", text)
    if len(text.encode()) > limits.NAME_BYTES:
        raise InvalidInput(
            f"The {field} {quote_value(text)} is over {limits.NAME_BYTES:,} bytes. Shorten it."
        )
    return text


def check_optional_name(field: str, name: object) -> str | None:
    return None if name is None else check_name(field, name)


def check_prefix(prefix: object) -> str:
    """Validate a name prefix. Unlike a name, it may be empty or end with a space."""
    text = "" if prefix is None else check_text("prefix", prefix)
    if len(text) > limits.NAME_BYTES:
        raise InvalidInput(f"The prefix is longer than a name can be, which is {limits.NAME_BYTES:,} bytes.")
    return normalize_unicode("NFC", text)


def check_summary(summary: object) -> str | None:
    if summary is None:
        return None
    text = check_text("summary", summary)
    if len(text) > limits.SUMMARY_LENGTH:
        raise InvalidInput(f"The summary is over {limits.SUMMARY_LENGTH:,} characters. Shorten it.")
    return text or None


def check_value(value: object, field: str = "value") -> str:
    """Validate `value`, and return it encoded as JSON."""
    if (value := convert_scalar(value)) is None:
        raise InvalidInput(
            f"The {field} is missing or null. Specify one, or use retract to withdraw a claim."
        )
    if _check_json_size(field, value, 0, limits.VALUE_BYTES) >= 0:
        text = to_json(value if type(value) in JSON_SCALARS else convert_nested(value)).decode()
        if len(text.encode()) <= limits.VALUE_BYTES:
            return text
    raise InvalidInput(
        f"The {field} is over {limits.VALUE_BYTES:,} bytes. Split it among keys, or store a reference to it."
    )


def _check_json_size(field: str, value: object, depth: int, budget: int) -> int:
    """Validate that `value` is JSON, and return the remaining size `budget`. Stop once it is negative."""
    if isinstance(value, str):
        return -1 if len(value) > budget else budget - len(check_text(field, value)) - 1
    if isinstance(value, list | tuple | dict):
        if depth >= limits.NESTING:
            raise InvalidInput(f"The {field} is nested more than {limits.NESTING} levels deep. Flatten it.")
        for item in value:
            if isinstance(value, dict):
                budget -= len(check_text(f"name of each field in the {field}", item))
                item = value[item]
            if (budget := _check_json_size(field, item, depth + 1, budget)) < 0:
                break
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(
                f"The {field} contains {value}, which JSON cannot represent. Write it as text."
            )
    elif isinstance(value, int):
        if value.bit_length() > _MAX_INTEGER_BITS:
            raise InvalidInput(f"The {field} contains a number of over 300 digits. Write it as text.")
    elif (converted := convert_scalar(value)) is not value:
        return _check_json_size(field, converted, depth, budget)
    elif value is not None:
        raise InvalidInput(
            f"The {field} contains a {type(value).__name__}, which is not JSON. Use text, numbers, "
            "booleans, lists and dicts."
        )
    return budget - 1


def check_metadata(metadata: object) -> str | None:
    if metadata is None:
        return None
    if not isinstance(metadata, Mapping):
        raise InvalidInput('The metadata must be a JSON object, such as {"url": "https://example.org"}.')
    return check_value(dict(metadata), "metadata") if metadata else None


def check_confidence(confidence: object) -> float:
    confidence = convert_scalar(confidence)
    if isinstance(confidence, bool) or not isinstance(confidence, int | float):
        raise InvalidInput(
            f"Confidence {quote_value(confidence)} is not a number. Specify one from 0 to 100."
        )
    if 0 < confidence < 1:
        raise InvalidInput(
            f"Confidence {confidence} looks like a fraction. The scale is 0 to 100: "
            f"did you mean {confidence * 100:g}?"
        )
    if not 0 <= confidence <= 100:
        formatted = f"{confidence:g}" if isinstance(confidence, float) else quote_value(confidence)
        raise InvalidInput(f"Confidence {formatted} is out of range. Specify a number from 0 to 100.")
    return float(confidence)


def check_time(field: str, time: TimeInput | None, now: int) -> int | None:
    """Validate a time that cannot be in the future, and return it as `check_valid_from` does."""
    micros = check_valid_from(time, now)
    if micros is not None and micros > now:
        raise InvalidInput(
            f"The {field} {to_short_iso_string(micros)} is in the future. Check the date. To record a plan, "
            "write an ordinary claim with a future valid_from."
        )
    return micros


def check_valid_from(time: TimeInput | None, now: int) -> int | None:
    """Validate `valid_from`, which is in the future for a plan, and return it in microseconds.

    A time up to one day ahead, as clock skew or a time zone can cause, is clamped to `now`.
    """
    if time is None:
        return None
    micros = to_micros(parse_time(time if type(time) is datetime else convert_scalar(time)))
    return micros if micros > now + MICROSECONDS_PER_DAY else min(micros, now)


def check_valid_until(valid_until: TimeInput | None, valid_from: int | None = None) -> int | None:
    """Validate `valid_until`, which may be in the future, and return it in microseconds."""
    if valid_until is None:
        return None
    end = to_micros(parse_time(valid_until))
    if valid_from is not None and end <= valid_from:
        raise InvalidInput(
            f"The valid_until {to_short_iso_string(end)} is not after the valid_from. Check both dates."
        )
    return end


def check_query(query: object) -> str:
    """Validate the length of `query`. Any content is accepted, because search uses only its terms."""
    if not isinstance(query, str) or len(query) > limits.QUERY_LENGTH:
        raise InvalidInput(f"The query must be text of at most {limits.QUERY_LENGTH:,} characters.")
    return _INVALID_CHARACTER_PATTERN.sub(" ", query)


def check_timeout(seconds: object) -> float:
    seconds = convert_scalar(seconds)
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float)
        or not 0 <= seconds <= _MAX_TIMEOUT_SECONDS
    ):
        raise InvalidInput(
            f"The timeout must be from 0 to {_MAX_TIMEOUT_SECONDS:,} seconds, not {quote_value(seconds)}."
        )
    return seconds


def check_count(field: str, count: Any, maximum: int, minimum: int = 1) -> int:
    count = convert_scalar(count)
    if isinstance(count, bool) or not isinstance(count, int) or not minimum <= count <= maximum:
        raise InvalidInput(f"The {field} must be a whole number from {minimum} to {maximum:,}.")
    return count


def check_reliability(value: object) -> float:
    value = convert_scalar(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_RELIABILITY:
        is_percentage = isinstance(value, int | float) and 1 < value < 100
        hint = f": did you mean {value / 100:g}?" if is_percentage and isinstance(value, int | float) else "."
        raise InvalidInput(
            f"Reliability {quote_value(value)} is out of range. The range is 0 to {MAX_RELIABILITY}{hint}"
        )
    return float(value)
