"""Value comparators. Each defines value equality and selects the most detailed spelling."""

from beliefkit.memory.core.comparators.dates import DateComparator
from beliefkit.memory.core.comparators.lists import ListComparator
from beliefkit.memory.core.comparators.numbers import NumberComparator, QuantityComparator, Tolerance
from beliefkit.memory.core.comparators.text import TEXT_COMPARATOR, Comparator, ExactComparator

__all__ = [
    "TEXT_COMPARATOR",
    "Comparator",
    "DateComparator",
    "ExactComparator",
    "ListComparator",
    "NumberComparator",
    "QuantityComparator",
    "Tolerance",
]
