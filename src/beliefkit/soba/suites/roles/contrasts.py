"""Linear contrasts of condition means, with intervals that treat facts and wordings as two samples."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from beliefkit.common.intervals import ClusterTotal, Estimate, compute_crossed_margin
from beliefkit.soba.core.log_odds import LogOddsMeasure
from beliefkit.soba.core.measures import Measure
from beliefkit.soba.suites.roles.trials import get_role
from beliefkit.soba.trial import Result, Trial

Condition = tuple[str, str | None, str]
"""A role, a credit and a level of evidence."""

_PSEUDO_COUNT = 2
"""Pseudo-count of differing answers. Without it, answers that all agree would give zero variance."""


def get_condition(trial: Trial) -> Condition:
    return get_role(trial), trial.attribution, trial.factors["evidence"]


@dataclass(frozen=True, eq=False)
class _Contrast(Measure):
    """The weighted sum of the conditions' mean scores. It has no value unless each has an answer."""

    weights: Mapping[Condition, float]
    noun = "trial"

    def get_score(self, result: Result) -> float:
        raise NotImplementedError

    def is_measured(self, trial: Trial) -> bool:
        return get_condition(trial) in self.weights

    def get_arm(self, trial: Trial) -> str:
        return "first arm" if self.weights[get_condition(trial)] > 0 else "second arm"

    def score_result(self, result: Result) -> float:
        return self.weights[get_condition(result.trial)] * self.get_score(result)

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        counted = [
            result
            for result in answered
            if self.is_measured(result.trial) and not (self.unit and result.log_odds is None)
        ]
        return counted if {get_condition(result.trial) for result in counted} == self.weights.keys() else []

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        """Return the run's value plus each fact's influence on it."""
        value, residuals = self._linearize(answered)
        totals: dict[str, float] = defaultdict(float)
        for trial, residual in residuals:
            totals[trial.fact] += residual
        return {fact: (value + total * len(totals), 1) for fact, total in totals.items()}

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        value, residuals = self._linearize(answered)
        return self._build_estimate(value, residuals, len(residuals), (-1 if self.signed else 0, 1))

    def estimate_difference(self, first: Sequence[Result], second: Sequence[Result]) -> Estimate:
        (first_value, first_residuals), (second_value, second_residuals) = map(
            self._linearize, (first, second)
        )
        return self._build_estimate(
            first_value - second_value,
            [*first_residuals, *((trial, -residual) for trial, residual in second_residuals)],
            min(len(first_residuals), len(second_residuals)),
            (-2, 2) if self.signed else (-1, 1),
        )

    def _linearize(self, answered: Sequence[Result]) -> tuple[float, list[tuple[Trial, float]]]:
        """Return the value, and each trial's contribution to its error."""
        groups = defaultdict(list)
        for result in self.select_counted(answered):
            groups[get_condition(result.trial)].append((result.trial, self.score_result(result)))
        means, residuals = [], []
        for scores in groups.values():
            means.append(mean := fsum(score for _, score in scores) / len(scores))
            residuals += [(trial, (score - mean) / len(scores)) for trial, score in scores]
        return fsum(means), residuals

    def _build_estimate(
        self, value: float, residuals: Sequence[tuple[Trial, float]], n: int, valid_range: tuple[int, int]
    ) -> Estimate:
        if not n:
            return {"value": None, "low": None, "high": None, "n": 0}
        total_weight = fsum(map(abs, self.weights.values()))
        margin = compute_crossed_margin(
            [(trial.shape, trial.factors["wording"], residual) for trial, residual in residuals],
            added_variance=0 if self.unit else _PSEUDO_COUNT * (total_weight / n) ** 2,
        )
        if margin is None:
            return {"value": value if self.unit else 100 * value, "low": None, "high": None, "n": n}
        if self.unit:
            return {"value": value, "low": value - margin, "high": value + margin, "n": n}
        low, high = max(value - margin, valid_range[0]), min(value + margin, valid_range[1])
        return {"value": 100 * value, "low": 100.0 * low, "high": 100.0 * high, "n": n}


@dataclass(frozen=True, eq=False)
class RateContrast(_Contrast):
    """A contrast of the rates at which `is_hit` is true. With only positive weights it is a mean rate."""

    is_hit: Callable[[Result], bool]
    signed: bool = True

    def get_score(self, result: Result) -> float:
        return self.is_hit(result)

    def get_arm(self, trial: Trial) -> str:
        return super().get_arm(trial) if self.signed else f"should {trial.expected}"


@dataclass(frozen=True, eq=False)
class LogOddsContrast(_Contrast, LogOddsMeasure):
    """A contrast of the mean log-odds of the new value."""

    def get_score(self, result: Result) -> float:
        return result.log_odds or 0
