"""Fit a `Calibration` to the outcomes of sampled rulings.

This is Platt scaling with random effects for patterns and keys. Each coefficient has a normal prior around
zero, so a few rulings move the default probabilities only a little.
"""

from collections.abc import Sequence

import numpy as np

from beliefkit.memory.core.ruling_calibration import PATTERN_COUNT, Calibration, Observation
from beliefkit.memory.core.schema import hash_value_token

_OVERALL_DEVIATION, _PATTERN_DEVIATION, _KEY_DEVIATION, _SLOPE_DEVIATION = 0.6, 0.4, 0.4, 0.3
"""Prior standard deviations, in log odds. Together they allow a default of 70% to be 30% to 93%."""
_MIN_SLOPE = -0.9
"""Above -1, more weight always means a higher probability."""
_MAX_ITERATIONS, _TOLERANCE = 500, 1e-6


def fit_calibration(observations: Sequence[Observation]) -> Calibration:
    """Return the maximum a posteriori fit. It is independent of the order of `observations`."""
    key_names, patterns, probabilities, outcomes = map(np.array, zip(*sorted(observations), strict=True))
    keys, key_indexes = np.unique(key_names, return_inverse=True)
    probabilities = probabilities.clip(0.01, 0.99)
    log_odds = np.log(probabilities / (1 - probabilities))
    ones, single_group = np.ones(len(log_odds)), np.zeros(len(log_odds), np.int64)
    # Centering makes the slope's prior independent of the overall offset.
    center = log_odds.mean()
    slope, overall, by_pattern, by_key = (np.zeros(size) for size in (1, 1, PATTERN_COUNT, len(keys)))
    terms = (
        (overall, single_group, ones, _OVERALL_DEVIATION),
        (slope, single_group, log_odds - center, _SLOPE_DEVIATION),
        (by_pattern, patterns, ones, _PATTERN_DEVIATION),
        (by_key, key_indexes, ones, _KEY_DEVIATION),
    )
    for _ in range(_MAX_ITERATIONS):
        largest_step = 0.0
        for coefficients, group, feature, deviation in terms:
            # Block coordinate ascent. The logistic curvature is at most 1/4, so no step can overshoot.
            residuals, size = outcomes - 1 / (1 + np.exp(-log_odds)), len(coefficients)
            gradient = np.bincount(group, residuals * feature, size) - coefficients / deviation**2
            step = gradient / (np.bincount(group, feature**2, size) / 4 + 1 / deviation**2)
            coefficients += step
            log_odds = log_odds + step[group] * feature
            largest_step = max(largest_step, np.abs(step).max())
        if largest_step < _TOLERANCE:
            break
    bounded_slope = max(_MIN_SLOPE, slope.item())
    return Calibration(
        round(bounded_slope, 3),
        (overall + by_pattern - bounded_slope * center).round(3).tolist(),
        dict(zip(map(hash_value_token, keys.tolist()), by_key.round(3).tolist(), strict=True)),
    )
