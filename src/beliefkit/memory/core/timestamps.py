"""Timestamp conversion.

The store keeps times as integer microseconds since the Unix epoch, in UTC, so that they compare identically
on every database.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from beliefkit.common.time_parser import format_time

Clock = Callable[[], datetime]

MICROSECONDS_PER_DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAYS_PER_UNIT = {"m": 1 / 1440, "h": 1 / 24, "d": 1, "w": 7, "y": 365}
_DURATION_PATTERN = r"(\d+(?:\.\d+)?) ?(m(?:in(?:ute)?s?)|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?)"


def get_system_time() -> datetime:
    return datetime.now(UTC)


def to_micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


@lru_cache(maxsize=1024)
def to_iso_string(micros: int) -> str:
    return format_time(to_datetime(micros))


def to_optional_iso_string(micros: int | None) -> str | None:
    return None if micros is None else to_iso_string(micros)


def to_short_iso_string(micros: int) -> str:
    """Format a timestamp for a message, omitting the time of day if it is midnight."""
    return to_iso_string(micros).removesuffix("T00:00:00Z")


def parse_days(duration: object) -> float | None:
    """Return `duration` in days, or None if it is not a duration.

    Accepts a timedelta or a string such as 30min, 12h, 180d, 2w or 1y.
    """
    if isinstance(duration, timedelta):
        return duration / timedelta(days=1)
    match = re.fullmatch(_DURATION_PATTERN, str(duration).strip().lower())
    return float(match[1]) * _DAYS_PER_UNIT[match[2][0]] if match else None
