"""Learn each key's half-life and each source's lag, from how sources revise their own claims."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, DEFAULT_LAG, MAX_LAG
from beliefkit.memory.jobs.claim_columns import StandingClaims
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.policies.base import Vote

_PRIOR_REVISION_COUNT = 2
"""Pseudo-count of revisions that shrinks a key's half-life toward the default."""
_PRIOR_DELAY_COUNT = 2
"""Pseudo-count of delays that shrinks a source's lag toward the default."""
_LAG_QUANTILE = 0.9
"""A lag covers this fraction of a source's delays, since a lag that is too short revives an old value."""
_MAX_HALF_LIFE = 1000 * DEFAULT_HALF_LIFE


@dataclass(slots=True)
class _Exposure:
    """The periods for which one source has maintained its claims on one key."""

    latest_time: int
    claim_count: int = 0
    first_time_sum: int = 0
    last_time_sum: int = 0
    revision_count: int = 0
    revision_gap_sum: int = 0

    def compute_duration(self) -> int:
        """Sum the periods. A source that revises is assumed to maintain all its claims while it is active."""
        end_sum = self.claim_count * self.latest_time if self.revision_count else self.last_time_sum
        return end_sum - self.first_time_sum + self.revision_gap_sum // 2


class TimingSamples:
    """Accumulates standing claims. The estimates do not depend on their order, nor on any weight."""

    def __init__(self) -> None:
        self._exposures: dict[tuple[str, int], _Exposure] = {}
        self._delays: dict[int, list[int]] = defaultdict(list)

    def _add_exposure(
        self,
        key: str,
        source: int,
        latest_time: int,
        claim_count: int,
        first_time_sum: int,
        last_time_sum: int,
    ) -> None:
        if (exposure := self._exposures.get((key, source))) is None:
            self._exposures[key, source] = _Exposure(latest_time, claim_count, first_time_sum, last_time_sum)
            return
        exposure.latest_time = max(exposure.latest_time, latest_time)
        exposure.claim_count += claim_count
        exposure.first_time_sum += first_time_sum
        exposure.last_time_sum += last_time_sum

    def add_columns(self, key_names: Sequence[str], key: IntArray, claims: StandingClaims) -> None:
        """Add claims that revise nothing. `key` has the index in `key_names` of each."""
        pairs = claims.source_id * len(key_names) + key
        order = pairs.argsort()
        codes, starts, counts = np.unique(pairs[order], return_index=True, return_counts=True)
        times = claims.observed_at[order]
        columns = (
            np.maximum.reduceat(times, starts).tolist(),
            counts.tolist(),
            _sum_segments(times - claims.repeat_span[order], starts),
            _sum_segments(times, starts),
        )
        for code, *sums in zip(codes.tolist(), *columns, strict=True):
            self._add_exposure(key_names[code % len(key_names)], code // len(key_names), *sums)

    def add_votes(self, key: str, votes: Sequence[Vote]) -> None:
        """Add the votes on one fact, with their revisions."""
        for vote in votes:
            self._add_exposure(
                key, vote.source, vote.observed_at, 1, vote.first_observed_at, vote.observed_at
            )
        source_counts = Counter(vote.value for vote in votes)
        change_times: dict[str, int] = {}
        for vote in votes:
            if vote.changed_at is not None or vote.is_later_revision:
                time = vote.first_observed_at if vote.changed_at is None else vote.changed_at
                change_times[vote.value] = min(time, change_times.get(vote.value, time))
        for vote in votes:
            if not vote.is_later_revision or vote.replaced_date is None:
                continue
            is_confirmed = source_counts[vote.value] > 1
            # A lone departure from a value that others still claim is likelier an error than a change.
            if is_confirmed or vote.changed_at is not None or vote.replaced_value not in source_counts:
                exposure = self._exposures[key, vote.source]
                exposure.revision_count += 1
                exposure.revision_gap_sum += vote.first_observed_at - vote.replaced_date
            delay = vote.first_observed_at - change_times[vote.value]
            if is_confirmed and delay <= MAX_LAG:
                repeated_old_value = vote.replaced_date >= change_times[vote.value]
                self._delays[vote.source].append(delay if repeated_old_value else 0)

    def estimate_half_lives(self) -> dict[str, int]:
        """Return the half-life of each key whose claims have been maintained for a day or more."""
        durations, revision_counts = Counter[str](), Counter[str]()
        for (key, _), exposure in self._exposures.items():
            duration = exposure.compute_duration()
            # Many claims that were each repeated within a day say nothing about longer periods.
            if duration >= exposure.claim_count * MICROSECONDS_PER_DAY / 2 or exposure.revision_count:
                durations[key] += duration
                revision_counts[key] += exposure.revision_count
        return {
            key: _round_duration(
                (_PRIOR_REVISION_COUNT * DEFAULT_HALF_LIFE + math.log(2) * duration)
                / (_PRIOR_REVISION_COUNT + revision_counts[key])
            )
            for key, duration in durations.items()
        }

    def estimate_lags(self) -> dict[int, int]:
        """Return the lag of each source that has followed a change."""
        lags = {}
        for source, delays in self._delays.items():
            quantile = sorted(delays)[math.ceil(_LAG_QUANTILE * len(delays)) - 1]
            prior_share = _PRIOR_DELAY_COUNT / (_PRIOR_DELAY_COUNT + len(delays))
            lag = quantile + prior_share * max(0, DEFAULT_LAG - quantile)
            lags[source] = math.ceil(lag / MICROSECONDS_PER_DAY) * MICROSECONDS_PER_DAY
        return lags


def _sum_segments(times: IntArray, starts: IntArray) -> list[int]:
    """Return exact sums. The halves are summed separately, since a few thousand times overflow 64 bits."""
    high, low = (np.add.reduceat(half, starts).tolist() for half in np.divmod(times, 2**32))
    return [high_sum * 2**32 + low_sum for high_sum, low_sum in zip(high, low, strict=True)]


def _round_duration(duration: float) -> int:
    """Round to two significant digits in days, so that small drifts do not cause new verdicts."""
    return round(float(f"{min(duration, _MAX_HALF_LIFE) / MICROSECONDS_PER_DAY:.2g}") * MICROSECONDS_PER_DAY)
