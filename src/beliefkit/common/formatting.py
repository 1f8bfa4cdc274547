"""Format counts with singular or plural nouns."""

from math import floor, log10


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_row_numbers(numbers: list[int], noun: str = "row") -> str:
    """Format row numbers as "row 2" or "rows 2, 5, 6, 7, 9 and 12 more"."""
    suffix = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{suffix}"


_ZERO_TOLERANCE = 1e-9


def format_decimal(value: float, *, signed: bool = False, precision: int = 1) -> str:
    """Format `value` with `precision` decimals.

    A signed value that would round to zero gets more decimals, so that -0.02 is not shown as zero.
    """
    if abs(value) < _ZERO_TOLERANCE:
        return f"{0:.{precision}f}"
    if not signed:
        return f"{value:z.{precision}f}"
    if round(value, precision) == 0:
        precision = -floor(log10(abs(value)))
    return f"{value:+.{precision}f}"
