"""Bounded samples of a column's values."""

from collections.abc import Callable, Sequence
from typing import Any

SAMPLE_SIZE = 300


def sample_values(values: Sequence[Any], size: int = SAMPLE_SIZE) -> list[Any]:
    """Return at most `size` evenly spaced values, without blanks."""
    return [value for value in values[:: len(values) // size + 1] if value is not None and value != ""]


def has_share(sample: Sequence[Any], predicate: Callable[[Any], object], share: float) -> bool:
    """Return whether at least `share` of a non-empty `sample` satisfies `predicate`. It stops early."""
    allowed_failures = len(sample) * (1 - share) + 1e-9
    for value in sample:
        allowed_failures -= not predicate(value)
        if allowed_failures < 0:
            return False
    return bool(sample)
