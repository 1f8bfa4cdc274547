"""Validate the arguments that several handlers share."""

from beliefkit.api.requests.base import TimeInput
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.validation import check_count, check_name

MAX_COUNT = 2**31 - 1


def check_fact_name(entity: str, key: str) -> tuple[str, str]:
    return check_name("entity", entity), check_name("key", key)


def check_limit(limit: int | None) -> int:
    return MAX_COUNT if limit is None else check_count("limit", limit, MAX_COUNT)


def check_offset(offset: int) -> int:
    return check_count("offset", offset, MAX_COUNT, minimum=0)


def parse_optional_time(time: TimeInput | None) -> int | None:
    """Return `time` in microseconds since the epoch, or None if it is None."""
    return None if time is None else to_micros(parse_time(time))
