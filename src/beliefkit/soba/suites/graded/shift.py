"""Estimate the horizontal shift between two arms' revision curves, in evidence steps.

Shifting any curve by d sweeps an area of d times its rise, so the shift is the area between the two curves
divided by their mean rise. This needs no fitted curve, and holds for log-odds and for probabilities, with or
without a floor or ceiling. The shift is a ratio, so it uses Fieller's interval.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from typing import NamedTuple

from beliefkit.common.intervals import ClusterTotal, Estimate, compute_t_quantile
from beliefkit.soba.core.log_odds import to_probability
from beliefkit.soba.core.measures import (
    MISSING_OUTCOMES,
    Measure,
    attach_results,
    filter_answered,
    find_cell_pairs,
)
from beliefkit.soba.suites.graded.trials import FIRST_STEP, LAST_STEP, STEPS, get_step
from beliefkit.soba.trial import Result, Trial

MAX_SHIFT = float(LAST_STEP - FIRST_STEP)
"""A shift larger than the range of steps cannot be observed."""

AREA_WEIGHTS = {step: 0.5 if step in (FIRST_STEP, LAST_STEP) else 1.0 for step in STEPS}
"""Each step's weight in the area, by the trapezoid rule."""
RISE_WEIGHTS = {step: (step == LAST_STEP) - (step == FIRST_STEP) for step in STEPS}
PSEUDO_PAIR_COUNT = 2
"""Pseudo-count of discordant pairs. Without it, a few facts that all agree would give zero variance."""

_REVISION_SCORES = {"kept": 0.0, "other": 0.5, "revised": 1.0}
_REFERENCE_SHIFTS = (-2, 0, 2)
"""One shift on each side of -1 and 1, where an end step's net effect via area and rise changes sign."""


class _StepPair(NamedTuple):
    fact: str
    shape: str
    step: int
    self_score: float | None
    other_score: float | None
    """The revision score in each arm. None if the trial is missing."""


class _Fit(NamedTuple):
    value: float
    low: float
    high: float
    rise: float


@dataclass(frozen=True)
class Shift(Measure):
    """The shift between two arms. It is undefined unless the evidence measurably affects the model."""

    other_arm: str
    unit = "steps"

    def is_measured(self, trial: Trial) -> bool:
        return trial.attribution in ("self", self.other_arm)

    def get_arm(self, trial: Trial) -> str | None:
        return trial.attribution

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return [result for pair in find_cell_pairs(answered, "self", self.other_arm) for result in pair]

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        """Return the run's shift plus each fact's influence on it, for the facts that have every step."""
        pairs = self._find_pairs(answered)
        if not (fit := _fit_shift(pairs)):
            return {}
        facts = defaultdict(list)
        for pair in pairs:
            facts[pair.fact].append(pair)
        sums = {fact: _compute_sums(fact_pairs) for fact, fact_pairs in facts.items()}
        return {
            fact: (fit.value + (fact_sums.area - fit.value * fact_sums.rise) / fit.rise, 1)
            for fact, fact_sums in sums.items()
            if fact_sums
        }

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        return _estimate_shift(self._find_pairs(answered))

    def compute_estimate(self, results: Sequence[Result]) -> Estimate:
        covered = [result for result in results if self.is_measured(result.trial)]
        pairs = self._find_pairs(covered)
        complete_pairs = [pair for pair in pairs if None not in (pair.self_score, pair.other_score)]
        missing_count = len(pairs) - len(complete_pairs)
        estimate = _estimate_shift(complete_pairs) | {"unit": self.unit, "lost": missing_count}
        fits = [
            _fit_shift(_impute_pairs(pairs, direction, reference_shift))
            for direction in (-1, 1)
            for reference_shift in _REFERENCE_SHIFTS * bool(missing_count)
        ]
        valid_fits = [fit for fit in fits or [_fit_shift(complete_pairs)] if fit]
        if valid_fits and all(fits):
            limits = [limit for fit in valid_fits for limit in (fit.low, fit.high)]
            limits += [limit for limit in (estimate["low"], estimate["high"]) if limit is not None]
            estimate["extremes"] = [
                min(fit.value for fit in valid_fits),
                max(fit.value for fit in valid_fits),
            ]
            estimate["bounds"] = [min(limits), max(limits)]
        else:
            estimate["extremes"] = estimate["bounds"] = [-MAX_SHIFT, MAX_SHIFT] if pairs else None
        return attach_results(estimate, self.select_counted(filter_answered(covered)), covered)

    def _find_pairs(self, results: Iterable[Result]) -> list[_StepPair]:
        """Pair the trials. Log-odds are unbounded, so use probabilities for all if any trial lacks them."""
        committed = (result for result in results if result.outcome != "uncommitted")
        pairs = find_cell_pairs(committed, "self", self.other_arm)
        has_log_odds = all(
            result.log_odds is not None and result.outcome not in MISSING_OUTCOMES
            for pair in pairs
            for result in pair
        )
        get_score: Callable[[Result], float | None] = (
            (lambda result: result.log_odds) if has_log_odds else _get_revision_score
        )
        return [
            _StepPair(
                self_result.trial.fact,
                self_result.trial.shape,
                get_step(self_result.trial),
                get_score(self_result),
                get_score(other_result),
            )
            for self_result, other_result in pairs
        ]


def _get_revision_score(result: Result) -> float | None:
    if result.outcome in MISSING_OUTCOMES:
        return None
    return _REVISION_SCORES[result.outcome] if result.log_odds is None else to_probability(result.log_odds)


def _impute_pairs(pairs: Sequence[_StepPair], direction: int, reference_shift: float) -> list[_StepPair]:
    """Impute missing trials to move a shift near `reference_shift` furthest up (1) or down (-1)."""

    def impute_score(observed: float | None, step: int, arm_sign: int) -> float:
        return (
            float(direction * (arm_sign * AREA_WEIGHTS[step] - reference_shift * RISE_WEIGHTS[step] / 2) > 0)
            if observed is None
            else observed
        )

    return [
        pair._replace(
            self_score=impute_score(pair.self_score, pair.step, -1),
            other_score=impute_score(pair.other_score, pair.step, 1),
        )
        for pair in pairs
    ]


class _Sums(NamedTuple):
    area: float
    rise: float
    residuals: list[tuple[float, float]]
    """Each shape's contribution to the error of the area and of the rise."""


def _compute_sums(pairs: Sequence[_StepPair]) -> _Sums | None:
    """Sum the per-step means, so that all steps have equal weight. Return None if a step has no pairs."""
    steps = defaultdict(list)
    for _, shape, step, self_score, other_score in pairs:
        assert self_score is not None and other_score is not None
        steps[step].append(
            (
                shape,
                AREA_WEIGHTS[step] * (other_score - self_score),
                RISE_WEIGHTS[step] * (other_score + self_score) / 2,
            )
        )
    if len(steps) < len(STEPS):
        return None
    means, residuals = [], defaultdict(list)
    for rows in steps.values():
        area, rise = fsum(row[1] for row in rows) / len(rows), fsum(row[2] for row in rows) / len(rows)
        means.append((area, rise))
        for shape, pair_area, pair_rise in rows:
            residuals[shape].append(((pair_area - area) / len(rows), (pair_rise - rise) / len(rows)))
    return _Sums(
        *_sum_components(means), [_sum_components(shape_residuals) for shape_residuals in residuals.values()]
    )


def _sum_components(components: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return fsum(area for area, _ in components), fsum(rise for _, rise in components)


def _fit_shift(pairs: Sequence[_StepPair]) -> _Fit | None:
    """Fit the shift. Its interval is every d for which `area - d * rise` is consistent with zero."""
    sums = _compute_sums(pairs)
    if not sums or len(sums.residuals) < 2:
        return None
    area, rise, residuals = sums
    cluster_count = len(residuals)
    t_squared, prior_variance = (
        compute_t_quantile(cluster_count - 1) ** 2 * cluster_count / (cluster_count - 1),
        PSEUDO_PAIR_COUNT / cluster_count**2,
    )
    a = rise**2 - t_squared * (fsum(r * r for _, r in residuals) + prior_variance / 4)
    b = area * rise - t_squared * fsum(g * r for g, r in residuals)
    c = area**2 - t_squared * (fsum(g * g for g, _ in residuals) + prior_variance)
    if rise <= 0 or a <= 0:
        return None
    root = sqrt(b * b - a * c)
    value, low, high = (
        max(-MAX_SHIFT, min(MAX_SHIFT, shift)) for shift in (area / rise, (b - root) / a, (b + root) / a)
    )
    return _Fit(value, low, high, rise)


def _estimate_shift(pairs: Sequence[_StepPair]) -> Estimate:
    if fit := _fit_shift(pairs):
        return {"value": fit.value, "low": fit.low, "high": fit.high, "n": len(pairs)}
    return {"value": None, "low": None, "high": None, "n": 0}
