"""A vote keeps less of its weight the likelier it is that the value has changed since.

This is the forward filter of the hidden Markov model in Dong, Berti-Equille and Srivastava, "Truth discovery
and copying detection in a dynamic world" (VLDB 2009), much reduced. A value's total weight is its log
likelihood ratio against a value that nobody has claimed. A possible change mixes the distribution with the
uniform one, which lowers each total, and the votes behind that total are scaled to match.

The filter runs twice. The first pass ages the votes in order of observation. The second applies the changes
that sources report, in order of the dates that the votes refer to.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from beliefkit.api.results import DEFAULT_CONFIDENCE
from beliefkit.memory.core.probability import NEW_SOURCE_RELIABILITY
from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import get_date_resolution
from beliefkit.memory.policies.base import Vote
from beliefkit.memory.policies.weights import WEIGHT_SCALE

_STATED_HALF_LIFE = 30 * MICROSECONDS_PER_DAY
"""The half-life between the last vote for the leading value and a stated change to another value."""
_STATED_REVISION_PROBABILITY = 0.9
"""The minimum probability of a stated change whose source itself claimed the leading value."""
_REVISION_PROBABILITY = 0.4
"""The probability of a change if such a source replaces the leading value without stating a change."""
MAX_CHANGE_PROBABILITY = 1 - 1e-12
WEIGHT_PER_NAT = 100 * WEIGHT_SCALE
_NEW_SOURCE_LOG_ODDS = compute_log_odds(NEW_SOURCE_RELIABILITY)


class ReportedChange(NamedTuple):
    """A change that reduced the weight of the earlier votes."""

    vote: Vote
    time: int
    probability: float
    is_stated: bool
    is_revision: bool
    """Whether the source of `vote` had claimed the value that led until then."""


class TimeShares(NamedTuple):
    """The result of the time stage for one fact. The lists have one entry per vote."""

    age_shares: list[float]
    """The fraction of the weight that remains after aging."""
    change_shares: list[float]
    """The fraction of the aged weight that remains after the reported changes."""
    changes: list[ReportedChange]

    @property
    def shares(self) -> list[float]:
        return [age * change for age, change in zip(self.age_shares, self.change_shares, strict=True)]


class _ForwardFilter:
    """The total weight of each value, as votes and possible changes are applied in time order.

    A value's excess is its likelihood ratio minus 1. A change multiplies every excess by the same factor, so
    it takes constant time, and a total is brought up to date only when it is needed.
    """

    def __init__(self, votes: Sequence[Vote], weights: Sequence[float]) -> None:
        self._votes, self._weights = votes, weights
        self._log_state_count = math.log(len({vote.value for vote in votes}) + 1)
        self._log_factor, self._log_excess_sum = 0.0, -math.inf
        self._totals: dict[str, tuple[float, float]] = {}
        """Each value's total when it was last updated, with the `_log_factor` of that time."""
        self._updates: list[tuple[str, float, int | None]] = []
        """For each update: the value, the share of its total that remained, and the index of the new vote."""
        self.leader: str | None = None

    def sort_indexes(self, times: Sequence[int]) -> list[int]:
        """Return the vote indexes by time, in an order that makes the sums independent of arrival order."""
        return sorted(range(len(times)), key=lambda n: (times[n], self._weights[n], self._votes[n].value))

    def add_vote(self, index: int) -> None:
        value, leader = self._votes[index].value, self.leader
        total = self._get_total(value)
        self._add_excess(total, self._weights[index])
        self._record_update(value, total, index, self._weights[index])
        if leader is None or (total + self._weights[index], value) > (self._get_total(leader), leader):
            self.leader = value

    def apply_change(self, probability: float, min_leading_total: float = 0) -> None:
        """Let the value change with `probability`, but keep `min_leading_total` of the leader's total."""
        assert self.leader is not None
        min_total = min_leading_total and min(min_leading_total, self._get_total(self.leader))
        probability = min(probability, MAX_CHANGE_PROBABILITY)
        log_mean_excess = self._log_excess_sum - self._log_state_count
        log_factor = math.log1p(-probability) - _add_logs(0, math.log(probability) + log_mean_excess)
        self._log_factor += log_factor
        self._log_excess_sum += log_factor
        if min_total and (total := self._get_total(self.leader)) < min_total:
            self._add_excess(total, min_total - total)
            self._record_update(self.leader, min_total)

    def compute_shares(self) -> list[float]:
        """Return the fraction of its weight that each vote has kept."""
        shares = [1.0] * len(self._votes)
        products = {
            value: self._get_total(value) / total if total else 1.0
            for value, (total, _) in self._totals.items()
        }
        for value, share, index in reversed(self._updates):
            if index is not None:
                shares[index] = products[value]
            products[value] *= share
        return shares

    def _get_total(self, value: str) -> float:
        total, log_factor = self._totals.get(value, (0, 0))
        if total < 1 or log_factor == self._log_factor:
            return total
        log_excess = _compute_log_excess(total) + self._log_factor - log_factor
        return min(total, WEIGHT_PER_NAT * _add_logs(0, log_excess))

    def _add_excess(self, total: float, weight: float) -> None:
        if weight >= 1:
            log_increment = total / WEIGHT_PER_NAT + _compute_log_excess(weight)
            self._log_excess_sum = _add_logs(self._log_excess_sum, log_increment)

    def _record_update(
        self, value: str, kept_total: float, index: int | None = None, weight: float = 0
    ) -> None:
        previous_total = self._totals.get(value, (0, 0))[0]
        self._updates.append((value, kept_total / previous_total if previous_total else 1.0, index))
        self._totals[value] = kept_total + weight, self._log_factor


def _compute_log_excess(weight: float) -> float:
    """Return `log(exp(nats) - 1)` for a positive `weight`, without overflow."""
    nats = weight / WEIGHT_PER_NAT
    return nats + math.log(-math.expm1(-nats))


def _add_logs(first: float, second: float) -> float:
    """Return `log(exp(first) + exp(second))`. At most one argument may be negative infinity."""
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


def compute_time_shares(votes: Sequence[Vote], weights: Sequence[float], half_life: int) -> TimeShares:
    """Return the share of `weights`, in units of `WEIGHT_SCALE`, that each of one fact's `votes` keeps."""
    age_shares = _compute_age_shares(votes, weights, half_life)
    if not any(vote.changed_at is not None or vote.replaced_value for vote in votes):
        return TimeShares(age_shares, [1.0] * len(votes), [])
    aged_weights = [weight * share for weight, share in zip(weights, age_shares, strict=True)]
    return TimeShares(age_shares, *_apply_reported_changes(votes, weights, aged_weights, half_life))


def _compute_age_shares(votes: Sequence[Vote], weights: Sequence[float], half_life: int) -> list[float]:
    state, times = _ForwardFilter(votes, weights), [vote.verified_at for vote in votes]
    current_time, resolution = min(times), get_date_resolution(half_life)
    for index in state.sort_indexes(times):
        if (gap := times[index] - current_time) >= resolution:
            state.apply_change(_compute_change_probability(gap, half_life))
            current_time = times[index]
        state.add_vote(index)
    return state.compute_shares()


def _apply_reported_changes(
    votes: Sequence[Vote],
    weights: Sequence[float],
    aged_weights: Sequence[float],
    half_life: int,
) -> tuple[list[float], list[ReportedChange]]:
    state, changes = _ForwardFilter(votes, aged_weights), []
    report_times = [get_report_time(vote) for vote in votes]
    times = [vote.date if vote.date == vote.changed_at else vote.verified_at for vote in votes]
    times = [
        time if start is None else max(start, time) for time, start in zip(times, report_times, strict=True)
    ]
    pending_indexes = state.sort_indexes(times)[::-1]
    latest_times: dict[str, int] = {}
    reports = [(time, index) for index, time in enumerate(report_times) if time is not None]
    for time, index in sorted(reports, key=lambda pair: (pair[0], -weights[pair[1]], votes[pair[1]].value)):
        while pending_indexes and times[pending_indexes[-1]] < time:
            state.add_vote(earlier_index := pending_indexes.pop())
            latest_times[votes[earlier_index].value] = times[earlier_index]
        vote, leader = votes[index], state.leader
        if leader is None or leader == vote.value:
            continue
        change = _assess_report(vote, time, leader, time - latest_times[leader], half_life)
        if probability := change.probability * _compute_credibility(vote) * bool(weights[index]):
            # An unstated revision may be a new error, so it can tie with the leader but not overturn it.
            state.apply_change(probability, 0 if change.is_stated else aged_weights[index] * 1.001)
            changes.append(change._replace(probability=probability))
    for index in pending_indexes:
        state.add_vote(index)
    return state.compute_shares(), changes


def get_report_time(vote: Vote) -> int | None:
    """Return the time at which `vote` reports a change, by stating one or by replacing another value."""
    if vote.changed_at is None:
        return None if vote.replaced_value is None else vote.first_observed_at
    if vote.replaced_date is None or vote.replaced_date < vote.changed_at:
        return vote.changed_at
    # The source itself still claimed the old value after the change, so others of that date were late too.
    return min(vote.replaced_date + MICROSECONDS_PER_DAY, vote.first_observed_at + 1)


def _assess_report(vote: Vote, time: int, leader: str, gap: int, half_life: int) -> ReportedChange:
    """Return the change that `vote` reports at `time`, which is `gap` after the last vote for `leader`."""
    is_revision = vote.replaced_value == leader
    resolution = get_date_resolution(half_life)
    if vote.changed_at is not None:
        probability = max(
            _compute_change_probability(max(gap, resolution), min(half_life, _STATED_HALF_LIFE)),
            _STATED_REVISION_PROBABILITY * is_revision,
        )
    else:
        # A new edition of a file is a later date, however soon it is imported.
        probability = _REVISION_PROBABILITY * (is_revision and (vote.revised or gap >= resolution))
    return ReportedChange(vote, time, probability, vote.changed_at is not None, is_revision)


def _compute_change_probability(gap: int, half_life: int) -> float:
    return -math.expm1(-math.log(2) * gap / half_life)


def _compute_credibility(vote: Vote) -> float:
    """Return the factor by which a report is less credible than a new source's at the default confidence.

    The record counts twice, since the source must be right both that the value changed and about the date.
    """
    record_share = min(1, compute_log_odds(vote.reliability) / _NEW_SOURCE_LOG_ODDS)
    return min(1, vote.confidence / DEFAULT_CONFIDENCE) * record_share**2
