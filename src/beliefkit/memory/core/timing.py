"""Defaults of the time model, and how durations are described. Durations are in microseconds."""

from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY

DEFAULT_HALF_LIFE = 365 * MICROSECONDS_PER_DAY
"""The time in which a value changes with probability 0.5, until its key's rate of change is learned."""
DEFAULT_LAG = 90 * MICROSECONDS_PER_DAY
"""How long a source may repeat an outdated value, until its lag is learned."""
MAX_LAG = 365 * MICROSECONDS_PER_DAY
"""A source that repeats an outdated value for longer is wrong, not late."""

_UNIT_DAYS = (("year", 365), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))


def get_date_resolution(half_life: int) -> int:
    """Return the gap below which two times are one date: a day, or less if `half_life` is under a month."""
    return min(MICROSECONDS_PER_DAY, half_life // 30)


def to_days(duration: int) -> float:
    return round(duration / MICROSECONDS_PER_DAY, 1)


def describe_duration(duration: int) -> str:
    """Describe `duration` in the largest unit of which it has at least two, such as "90 days"."""
    days = duration / MICROSECONDS_PER_DAY
    unit, unit_days = next((pair for pair in _UNIT_DAYS if days >= 2 * pair[1]), _UNIT_DAYS[-1])
    count = round(days / unit_days)
    return f"{count:,} {unit}{'' if count == 1 else 's'}"
