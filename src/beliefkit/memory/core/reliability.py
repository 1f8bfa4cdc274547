"""Source records, and the vote weights derived from them.

Every write runs this module, so it must not import NumPy.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

Value = TypeVar("Value", bound=Hashable)

MAX_RELIABILITY = 0.99
MIN_CROWD_SIZE = 6
"""Voter count from which source records take precedence over a simple majority."""
MAX_EFFECTIVE_CHECKS = 30
"""Errors are correlated, so all checks against other sources count as at most this many rulings."""
MAX_CROSS_KEY_CHECKS = 10
"""On one key, a source's record on all other keys counts as at most this many checks."""
DEFAULT_COMPLETENESS = 2 / 3
"""Assumed fraction of list members after the first that a source without a record reports."""


class Credit(NamedTuple):
    """The contribution of one fact to the record of a source that it checks."""

    agreed: float
    checked: float = 1
    ruled: bool | None = None
    """Whether the check is a ruling. None for a credit of format 0001, which no per-key record includes."""


Credits = dict[int, Credit]
"""Credits by source id."""
NO_CREDIT = Credit(0, 0)


class CheckCounts(NamedTuple):
    """A source's record on one key: all checks, and the subset that were rulings."""

    agreed: float = 0
    checked: float = 0
    upheld: float = 0
    ruled: float = 0

    def add_credit(self, credit: Credit, multiplier: int = 1) -> "CheckCounts":
        if credit.ruled is None:
            return self
        agreed, checked = multiplier * credit.agreed, multiplier * credit.checked
        return CheckCounts(
            self.agreed + agreed,
            self.checked + checked,
            self.upheld + agreed * credit.ruled,
            self.ruled + checked * credit.ruled,
        )


class Prior(NamedTuple):
    """The pseudo-counts that every source's record starts with."""

    credit: float
    checked: float


DEFAULT_PRIOR = Prior(credit=2.8, checked=4.0)


def find_majority_value(
    values: Sequence[Value], voters: Sequence[Hashable], weights: Sequence[int] | None = None
) -> Value | None:
    """Return the value that the votes on one item are checked against, or None if there is none.

    The value needs at least two voters, so that no source confirms itself, and more voters (or more
    `weights`) than any other value. Copies count as one voter for each value that they claim.
    """
    vote_weights: dict[tuple[Value, Hashable], int] = dict.fromkeys(zip(values, voters, strict=True), 1)
    if weights:
        ascending_weights = sorted(zip(weights, range(len(values)), strict=True))
        vote_weights = {(values[index], voters[index]): weight for weight, index in ascending_weights}
    totals = dict.fromkeys(values, 0)
    for (value, _), weight in vote_weights.items():
        totals[value] += weight
    max_total = max(totals.values(), default=0)
    leaders = [value for value, total in totals.items() if total == max_total]
    return (
        leaders[0]
        if len(leaders) == 1 and [value for value, _ in vote_weights].count(leaders[0]) > 1
        else None
    )


def compute_reliability(
    agreed: float, checked: float, prior: Prior = DEFAULT_PRIOR, key_counts: CheckCounts | None = None
) -> float:
    """Return the probability that a source is correct, overall or, given `key_counts`, on one key."""
    upheld = ruled = 0.0
    if key_counts is not None:
        cross_key_scale = MAX_CROSS_KEY_CHECKS / max(MAX_CROSS_KEY_CHECKS, checked - key_counts.checked)
        upheld, ruled = key_counts.upheld, key_counts.ruled
        agreed = key_counts.agreed - upheld + cross_key_scale * (agreed - key_counts.agreed)
        checked = key_counts.checked - ruled + cross_key_scale * (checked - key_counts.checked)
    check_scale = MAX_EFFECTIVE_CHECKS / max(MAX_EFFECTIVE_CHECKS, checked)
    return min(
        MAX_RELIABILITY,
        (prior.credit + check_scale * agreed + upheld) / (prior.checked + check_scale * checked + ruled),
    )


@lru_cache(maxsize=4096)
def compute_log_odds(reliability: float) -> float:
    """Return the weight of a full-confidence vote, for `reliability` in [0, 1).

    The weight is the log odds of the claimed value against one of two wrong values. The lower bound prevents
    an unreliable source's claim from counting against its own value.
    """
    if reliability <= 0:
        return 0.0
    return max(0.1 * reliability, math.log(2 * reliability / (1 - reliability)))


class ConfusionModel(NamedTuple):
    """Per-source confusion tables for a key with few distinct values.

    A value's score is its `log_prior` plus, for each vote, `table[claimed][value] * confidence / 100`. All
    indices follow `values`. No row favors another value over the claimed one.
    """

    values: Sequence[int]
    log_prior: Sequence[float]
    tables: Mapping[int, Sequence[Sequence[float]]]
    """Tables by source id, each indexed `[claimed][true]`."""


def build_default_row(size: int, claimed_index: int, reliability: float) -> list[float]:
    """Return the confusion row of a source with no table: its log odds at `claimed_index`, else 0."""
    return [compute_log_odds(reliability) if index == claimed_index else 0.0 for index in range(size)]
