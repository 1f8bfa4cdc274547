"""What the evaluation of facts from objects and from columns have in common."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_WEIGHT_DRIFT = 0.01
"""A belief that is otherwise unchanged gets a new verdict once its weight has moved by this fraction."""


class DecisionCounts(NamedTuple):
    facts: int = 0
    changed: int = 0
    contested: int = 0

    def add_counts(self, other: Sequence[int]) -> "DecisionCounts":
        return DecisionCounts(*map(sum, zip(self, other, strict=True)))
