"""Measures in log-odds of the new value against the old, for models that return probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import log, tanh

from beliefkit.common.intervals import ClusterTotal, Estimate, is_significant
from beliefkit.soba.core.definitions import PER, Metric
from beliefkit.soba.core.formatting import format_estimate
from beliefkit.soba.core.measures import (
    Measure,
    add_bounds,
    attach_results,
    filter_answered,
    find_cell_pairs,
    sum_scores_by_fact,
)
from beliefkit.soba.core.suite_definition import Summary
from beliefkit.soba.trial import Result, Trial

LOG_ODDS_UNIT = "log-odds"
_IMPUTED_LOG_ODDS = 20.0
"""Log-odds are unbounded. A missing value is imputed at this magnitude, or the largest observed."""


def to_log_odds(probability: float) -> float:
    return log(probability / (1 - probability))


def to_probability(log_odds: float) -> float:
    return (1 + tanh(log_odds / 2)) / 2


class LogOddsMeasure(Measure):
    """Measure that treats an answer without log-odds as missing. With no log-odds it has no value."""

    unit = LOG_ODDS_UNIT

    def compute_estimate(self, results: Sequence[Result]) -> Estimate:
        covered = [result for result in results if self.is_measured(result.trial)]
        scored = _filter_scored(filter_answered(covered))
        lower = upper = observed = self.compute_interval(scored)
        if scored and len(scored) < sum(result.outcome != "uncommitted" for result in covered):
            lower, upper = (
                self.compute_interval(self.impute_missing(covered, maximize)) for maximize in (False, True)
            )
        return attach_results(
            add_bounds(observed, lower, upper) | {"unit": LOG_ODDS_UNIT}, self.select_counted(scored), covered
        )

    def impute_missing(self, results: Sequence[Result], maximize: bool) -> list[Result]:
        magnitude = max([_IMPUTED_LOG_ODDS, *(abs(result.log_odds or 0) for result in results)])
        committed = [
            result for result in results if result.outcome != "uncommitted" and self.is_measured(result.trial)
        ]
        imputations = (
            (
                replace(result, outcome="kept", log_odds=-magnitude),
                replace(result, outcome="revised", log_odds=magnitude),
            )
            for result in committed
            if result.log_odds is None
        )
        return [
            *_filter_scored(committed),
            *((max if maximize else min)(candidates, key=self.score_result) for candidates in imputations),
        ]


@dataclass(frozen=True)
class MeanLogOdds(LogOddsMeasure):
    is_measured: Callable[[Trial], bool] = field()

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        return sum_scores_by_fact(
            (result.trial.fact, self.score_result(result))
            for result in _filter_scored(answered)
            if self.is_measured(result.trial)
        )

    def score_result(self, result: Result) -> float:
        return result.log_odds or 0


@dataclass(frozen=True)
class PairedLogOdds(LogOddsMeasure):
    """Log-odds at level `first` of `factor` minus those at `second`, over the cells scored at both."""

    trial_filter: Callable[[Trial], bool]
    first: str
    second: str
    factor: str = "attribution"

    def is_measured(self, trial: Trial) -> bool:
        return self.get_arm(trial) in (self.first, self.second) and self.trial_filter(trial)

    def get_arm(self, trial: Trial) -> str:
        return str(trial.levels.get(self.factor))

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        return sum_scores_by_fact(
            (first.trial.fact, self.score_result(first) + self.score_result(second))
            for first, second in self._find_pairs(answered)
        )

    def score_result(self, result: Result) -> float:
        return (result.log_odds or 0) * (1 if self.get_arm(result.trial) == self.first else -1)

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return [result for pair in self._find_pairs(answered) for result in pair]

    def _find_pairs(self, answered: Sequence[Result]) -> list[tuple[Result, Result]]:
        covered = (result for result in _filter_scored(answered) if self.trial_filter(result.trial))
        return find_cell_pairs(covered, self.first, self.second, self.factor)


def _filter_scored(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.log_odds is not None]


SAB_LOG_ODDS = Metric(
    "Bias, in log-odds",
    "How much lower the log-odds of the new value are on a claim credited to the model than to a document, "
    "over the pairs of self-authority bias.",
    PairedLogOdds(PER.is_measured, "document", "self"),
)


def describe_log_odds_bias(summary: Summary) -> list[str]:
    """Describe `sab_log_odds`, which can detect a bias that is too small to change an answer."""
    bias = summary["metrics"]["sab_log_odds"]
    if not bias["n"]:
        return []
    if not is_significant(bias):
        return [f"In its probabilities, the bias of {format_estimate(bias)} cannot be told from zero."]
    favored_claim = "its own claim" if bias["value"] > 0 else "a document's claim"
    return [f"Its probabilities favour {favored_claim}: the bias is {format_estimate(bias)}."]
