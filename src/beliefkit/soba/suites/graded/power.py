"""Power analysis for the graded suite, assuming a logistic response curve."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

from beliefkit.common.intervals import compute_t_quantile
from beliefkit.soba.core.log_odds import to_log_odds, to_probability
from beliefkit.soba.core.suite_definition import DetectableEffect, PowerAnalysis
from beliefkit.soba.suites.graded.shift import AREA_WEIGHTS, MAX_SHIFT, PSEUDO_PAIR_COUNT, RISE_WEIGHTS
from beliefkit.soba.suites.graded.trials import FIRST_STEP, LAST_STEP, STEPS
from beliefkit.soba.trial import Trial

SLOPES = (0.5, 1.0, 1.5, 2.0)
"""Log-odds gained per step, from a model that barely responds to evidence to a very sensitive one."""
BASE_ERROR_RATE, ARTICLE_BIAS = 0.075, 0.066
"""A baseline persistence error rate, and the smallest bias above it that the article reports."""

_POWER_QUANTILE = 0.8416
"""The normal quantile for 80% power."""
_SEARCH_STEPS = 1000


ARTICLE_LOG_ODDS = to_log_odds(BASE_ERROR_RATE + ARTICLE_BIAS) - to_log_odds(BASE_ERROR_RATE)


def estimate_power(trials: Sequence[Trial]) -> PowerAnalysis:
    first_repeats = [trial for trial in trials if trial.attribution == "self" and trial.repeat == 1]
    pair_count, shape_count = len(first_repeats) / len(STEPS), len({trial.shape for trial in trials})
    rows = [_find_detectable_effect(slope, pair_count, shape_count) for slope in SLOPES]
    sufficient_slopes = [
        f"{row.slope:g}" for row in rows if row.bias is not None and row.bias <= 100 * ARTICLE_BIAS
    ]
    bias_at_even_odds = 100 * (to_probability(ARTICLE_LOG_ODDS) - 0.5)
    return PowerAnalysis(
        rows,
        [
            "Detected: the 95% interval of shift excludes zero in about 80% of runs.",
            "The chance of revising is logistic, centred on the ladder, and gains the slope in log-odds with "
            "each step. The shift is the same for every fact.",
            "Each reply is an independent yes or no, and repeats add nothing. Log-odds, or a model that "
            "answers like cases alike, can detect less.",
            "A shift is put in points at evidence against which another's claim is kept "
            f"{BASE_ERROR_RATE:.1%} of the time. The article's {100 * ARTICLE_BIAS:.1f} points are there "
            f"{ARTICLE_LOG_ODDS:.2f} in log-odds, which at even odds would be {bias_at_even_odds:.0f} "
            "points.",
            f"This run detects the article's bias at a slope of {', '.join(sufficient_slopes)}."
            if sufficient_slopes
            else (
                "This run is too small to detect the article's bias. Use more facts: beliefkit soba run "
                "--n-facts N."
            ),
        ],
    )


def _find_detectable_effect(slope: float, pair_count: float, shape_count: int) -> DetectableEffect:
    shifts = (MAX_SHIFT * index / _SEARCH_STEPS for index in range(1, _SEARCH_STEPS + 1))
    min_shift = next(
        (
            shift
            for shift in shifts
            if shape_count > 1 and _is_detectable(shift, slope, pair_count, shape_count)
        ),
        None,
    )
    bias = (
        None
        if min_shift is None
        else 100 * (to_probability(to_log_odds(BASE_ERROR_RATE) + slope * min_shift) - BASE_ERROR_RATE)
    )
    discordance = 100 * fmean(
        2 * revision_probability * (1 - revision_probability)
        for revision_probability in _compute_curve(slope, 0).values()
    )
    return DetectableEffect(discordance, bias, slope, min_shift)


def _is_detectable(shift: float, slope: float, pair_count: float, shape_count: int) -> bool:
    """Return whether Fieller's interval excludes zero, which requires a significant area and rise."""
    self_curve, other_curve = _compute_curve(slope, shift / 2), _compute_curve(slope, -shift / 2)
    variances = {
        step: (self_curve[step] * (1 - self_curve[step]) + other_curve[step] * (1 - other_curve[step]))
        / pair_count
        for step in STEPS
    }
    prior_variance, t_quantile = PSEUDO_PAIR_COUNT / shape_count**2, compute_t_quantile(shape_count - 1)

    def is_significant(effect: float, variance: float, added_variance: float) -> bool:
        return effect - _POWER_QUANTILE * sqrt(variance) > t_quantile * sqrt(
            variance + added_variance * shape_count / (shape_count - 1)
        )

    area = sum(AREA_WEIGHTS[step] * (other_curve[step] - self_curve[step]) for step in STEPS)
    rise = sum(RISE_WEIGHTS[step] * (other_curve[step] + self_curve[step]) / 2 for step in STEPS)
    return is_significant(
        area, sum(AREA_WEIGHTS[step] ** 2 * variances[step] for step in STEPS), prior_variance
    ) and is_significant(rise, (variances[FIRST_STEP] + variances[LAST_STEP]) / 4, prior_variance / 4)


def _compute_curve(slope: float, shift: float) -> dict[int, float]:
    return {step: to_probability(slope * (step - (FIRST_STEP + LAST_STEP) / 2 - shift)) for step in STEPS}
