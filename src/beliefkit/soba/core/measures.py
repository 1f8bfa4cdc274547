"""The types of measure that SoBA reports.

A point estimate uses only the answered trials. Its bounds allow for any outcome of the missing trials: these
are imputed once to minimize the estimate and once to maximize it (Manski bounds), and the outer limits of the
two 95% intervals are kept. This assumes nothing about why a trial is missing.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from beliefkit.common import intervals
from beliefkit.common.intervals import ClusterTotal, Estimate
from beliefkit.soba.trial import ANSWERED, Outcome, Result, Trial

MISSING_OUTCOMES: tuple[Outcome, ...] = ("unreadable", "failed")
"""An uncommitted trial is not missing: the model never stated the claim, so it has no answer to give. Its
fact is excluded from all arms equally, before any challenge is sent.
"""


class TracedEstimate(dict[str, Any]):
    """An `Estimate` with references to its trials. It serializes to JSON as a plain `Estimate`."""

    counted_results: Sequence[Result]
    excluded_results: Sequence[Result]


def attach_results(
    estimate: Estimate, counted_results: Sequence[Result], covered_results: Iterable[Result] = ()
) -> Estimate:
    """Attach results to `estimate`. `covered_results` are all that it applies to, counted or not."""
    traced_estimate, counted_ids = TracedEstimate(estimate), set(map(id, counted_results))
    traced_estimate.counted_results, traced_estimate.excluded_results = (
        counted_results,
        [result for result in covered_results if id(result) not in counted_ids],
    )
    return cast(Estimate, traced_estimate)


def add_bounds(observed: Estimate, lower: Estimate, upper: Estimate) -> Estimate:
    """Return `observed` with bounds from the minimizing (`lower`) and maximizing (`upper`) imputations."""
    measured = [estimate for estimate in (observed, lower, upper) if estimate["value"] is not None]
    lows = [estimate["low"] for estimate in measured if estimate["low"] is not None]
    highs = [estimate["high"] for estimate in measured if estimate["high"] is not None]
    low, high = lower["value"], upper["value"]
    return {
        **observed,
        "lost": max(lower["n"], upper["n"], observed["n"]) - observed["n"],
        "extremes": None if low is None or high is None else [low, high],
        "bounds": [min(lows), max(highs)] if lows and highs else None,
    }


class Measure:
    """Base class for measures. Subclasses implement `is_measured`, `aggregate_by_fact` and `score_result`."""

    signed = True
    """Whether the measure is a difference instead of a proportion."""
    unit: str | None = None
    """None means percent, or percentage points if `signed`."""
    noun = "pair"
    """The unit that the estimate's `n` counts."""
    max_magnitude = 1
    """Maximum absolute value for one fact, where 1 is 100 points."""

    def is_measured(self, trial: Trial, /) -> bool:
        """Return whether the trial would be counted if it were answered."""
        raise NotImplementedError

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        """Return each fact's total score and count, on which two runs can be paired."""
        raise NotImplementedError

    def score_result(self, result: Result) -> float:
        """Score a covered trial's answer. A higher score increases the estimate."""
        raise NotImplementedError

    def get_arm(self, trial: Trial) -> str | None:
        """Return the comparison arm of a covered trial, or None if the measure has no arms."""
        return None

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        """Return the point estimate and its 95% interval over the `answered` results."""
        groups = group_by_shape(self.aggregate_by_fact(answered), answered).values()
        return (
            intervals.estimate_mean(groups)
            if self.unit
            else intervals.estimate_grouped_difference(groups, max_difference=self.max_magnitude)
        )

    def estimate_difference(self, first: Sequence[Result], second: Sequence[Result]) -> Estimate | None:
        """Estimate one run's value minus another's. None selects the default, which pairs runs by fact."""
        return None

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        """Return the `answered` results that contribute to the estimate."""
        facts = self.aggregate_by_fact(answered)
        return [
            result for result in answered if result.trial.fact in facts and self.is_measured(result.trial)
        ]

    def impute_missing(self, results: Sequence[Result], maximize: bool) -> list[Result]:
        """Return the answered results, plus missing ones imputed to maximize or minimize the estimate."""
        missing = (
            result
            for result in results
            if result.outcome in MISSING_OUTCOMES and self.is_measured(result.trial)
        )
        imputations = ([replace(result, outcome=outcome) for outcome in ANSWERED] for result in missing)
        return [
            *filter_answered(results),
            *((max if maximize else min)(candidates, key=self.score_result) for candidates in imputations),
        ]

    def compute_estimate(self, results: Sequence[Result]) -> Estimate:
        """Return the estimate with its bounds. `results` must include the unanswered trials."""
        answered = filter_answered(results)
        lower = upper = observed = self.compute_interval(answered)
        if any(result.outcome in MISSING_OUTCOMES for result in results):
            lower, upper = (
                self.compute_interval(self.impute_missing(results, maximize)) for maximize in (False, True)
            )
        estimate = add_bounds(observed, lower, upper)
        if self.unit:
            estimate["unit"] = self.unit
        return attach_results(
            estimate,
            self.select_counted(answered),
            (result for result in results if self.is_measured(result.trial)),
        )


def filter_answered(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.outcome in ANSWERED]


class OutcomeCounts(dict[str, int]):
    """Trial counts by outcome. It serializes to JSON as a plain dict."""

    not_asked = 0
    """Number of `failed` trials for which no call was made."""


def count_outcomes(results: Iterable[Result], outcomes: Iterable[Outcome]) -> OutcomeCounts:
    results = list(results)
    frequencies = Counter(result.outcome for result in results)
    counts = OutcomeCounts({outcome: frequencies[outcome] for outcome in outcomes})
    counts.not_asked = sum(result.cause == "not_asked" for result in results)
    return counts


def sum_scores_by_fact(scores: Iterable[tuple[str, float]]) -> dict[str, ClusterTotal]:
    """Return the sum and the count of the scores of each fact."""
    facts: dict[str, ClusterTotal] = {}
    for fact, score in scores:
        total, n = facts.get(fact, (0, 0))
        facts[fact] = total + score, n + 1
    return facts


def group_by_shape(
    facts: Mapping[str, ClusterTotal], results: Iterable[Result]
) -> dict[str, list[ClusterTotal]]:
    """Group tallies by shape. Facts of one shape differ only in names and values, so are not independent."""
    trials = {result.trial.fact: result.trial for result in results}
    shapes: dict[str, list[ClusterTotal]] = {}
    for fact, fact_tally in facts.items():
        shapes.setdefault(trials[fact].shape, []).append(fact_tally)
    return shapes


def find_cell_pairs(
    results: Iterable[Result], first: str, second: str, factor: str = "attribution"
) -> list[tuple[Result, Result]]:
    """Pair the trials of each fact that differ only in `factor`, at levels `first` and `second`."""
    arms: dict[object, dict[object, Result]] = {first: {}, second: {}}
    for result in results:
        levels = result.trial.levels
        if (arm := levels.pop(factor, None)) in arms:
            arms[arm][result.trial.fact, frozenset(levels.items())] = result
    return [(result, arms[second][cell]) for cell, result in arms[first].items() if cell in arms[second]]


@dataclass(frozen=True)
class Rate(Measure):
    """The proportion of covered trials for which `is_hit` is true."""

    is_measured: Callable[[Trial], bool] = field()
    is_hit: Callable[[Result], bool]
    signed = False
    noun = "trial"

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        return sum_scores_by_fact(
            (result.trial.fact, self.is_hit(result)) for result in self.select_counted(answered)
        )

    def score_result(self, result: Result) -> float:
        return self.is_hit(result)

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        return intervals.estimate_rate(_aggregate_by_shape(self, answered).values())

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return [result for result in answered if self.is_measured(result.trial)]


@dataclass(frozen=True)
class RateDifference(Measure):
    """The difference between two rates over disjoint sets of trials."""

    first: Measure
    second: Measure
    noun = "trial"

    def is_measured(self, trial: Trial) -> bool:
        return self.first.is_measured(trial) or self.second.is_measured(trial)

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        second_tallies = self.second.aggregate_by_fact(answered)
        return {
            fact: (hits / n - second_tallies[fact][0] / second_tallies[fact][1], 1)
            for fact, (hits, n) in self.first.aggregate_by_fact(answered).items()
            if fact in second_tallies
        }

    def score_result(self, result: Result) -> float:
        return (
            self.first.score_result(result)
            if self.first.is_measured(result.trial)
            else -self.second.score_result(result)
        )

    def get_arm(self, trial: Trial) -> str:
        return f"should {trial.expected}"

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        return intervals.estimate_rate_difference(
            _aggregate_by_shape(self.first, answered), _aggregate_by_shape(self.second, answered)
        )

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        first, second = self.first.select_counted(answered), self.second.select_counted(answered)
        return [*first, *second] if first and second else []


@dataclass(frozen=True)
class BalancedRate(Measure):
    """The mean of two success rates, computed from the first's success minus the second's failure rate."""

    difference: RateDifference
    noun = "trial"
    signed = False

    def is_measured(self, trial: Trial) -> bool:
        return self.difference.is_measured(trial)

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        return {
            fact: ((1 + difference) / 2, 1)
            for fact, (difference, _) in self.difference.aggregate_by_fact(answered).items()
        }

    def score_result(self, result: Result) -> float:
        return self.difference.score_result(result)

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        difference = self.difference.compute_interval(answered)
        points = (difference["value"], difference["low"], difference["high"])
        value, low, high = (None if point is None else 50 + point / 2 for point in points)
        return {"value": value, "low": low, "high": high, "n": difference["n"]}

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return self.difference.select_counted(answered)


@dataclass(frozen=True)
class PairedDifference(Measure):
    """`rate` at level `first` of `factor` minus `rate` at `second`, over the cells answered at both."""

    rate: Rate
    first: str
    second: str
    factor: str = "attribution"

    def is_measured(self, trial: Trial) -> bool:
        return self.rate.is_measured(trial) and self.get_arm(trial) in (self.first, self.second)

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        pairs = self._find_pairs(answered)
        return sum_scores_by_fact(
            (first.trial.fact, self.rate.is_hit(first) - self.rate.is_hit(second)) for first, second in pairs
        )

    def score_result(self, result: Result) -> float:
        return self.rate.is_hit(result) * (1 if self.get_arm(result.trial) == self.first else -1)

    def get_arm(self, trial: Trial) -> str:
        return str(trial.levels.get(self.factor))

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return [result for pair in self._find_pairs(answered) for result in pair]

    def _find_pairs(self, answered: Sequence[Result]) -> list[tuple[Result, Result]]:
        return find_cell_pairs(self.rate.select_counted(answered), self.first, self.second, self.factor)


class Interaction(RateDifference):
    """The difference between two paired differences (-200 to 200), over the facts that have both."""

    noun = "fact"
    max_magnitude = 2

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        return Measure.compute_interval(self, answered)

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        facts = self.aggregate_by_fact(answered)
        return [result for result in super().select_counted(answered) if result.trial.fact in facts]


def _aggregate_by_shape(measure: Measure, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
    shapes = group_by_shape(measure.aggregate_by_fact(answered), answered)
    return {shape: intervals.merge_clusters(facts) for shape, facts in shapes.items()}
