"""Convert entity similarity to match odds, calibrated on the candidate pairs themselves.

Raw similarity depends on the domain: any two cameras are similar, but few restaurants are. The useful signal
is a pair's margin over the other neighbours of its two entities.
"""

import numpy as np
from scipy.special import expit

from beliefkit.memory.matching.assignment import AssignmentModel
from beliefkit.memory.matching.profiles import FloatArray, IntArray

_PRIOR_BACKGROUND, _SMALL_SAMPLE_SIZE = 0.6, 6
"""A small sample cannot estimate the similarity of non-matches, so the prior assumes it is high."""
_EM_ITERATIONS = 12
"""Stops early on purpose: at convergence, EM treats every nearest neighbour as a match."""

# Prior for cross-source pairs: the margin at which the odds are even, and the log-odds slope.
EVEN_ODDS_MARGIN, _SLOPE = 0.3, 20
_PRIOR_STDDEVS = (0.5, 2.0)
"""Prior standard deviations of the intercept and the slope. That of each field weight is 1."""
_PRIOR_PRECISION_PER_PAIR = 0.1
"""Keeps a feature near its prior weight. Training on the model's own output would otherwise erase it."""

# For same-source pairs: the distribution of duplicates' margins, and the minimum margin considered.
_DUPLICATE_MARGIN, _DUPLICATE_STDDEV, _MIN_MARGIN = 0.75, 0.15, 0.15
_OUTLIER_EVEN_ODDS_MARGIN, _OUTLIER_SLOPE = 0.58, 7
SAME_SOURCE_FACTOR = 0.2
"""Multiplies the odds of same-source pairs, since a source rarely lists an entity twice."""


def compute_margins(size: int, a: IntArray, b: IntArray, similarity: FloatArray, ranks: range) -> FloatArray:
    """Return each pair's similarity, rescaled so that its background is 0 and identity is about 1.

    An entity's background is the mean similarity of its neighbours at the 0-based `ranks`.
    """
    # The bits of a non-negative float32 sort as its value does.
    bits = np.abs(similarity).astype(np.float32).view(np.uint32)
    entries = np.concatenate([endpoints.astype(np.int64) << 32 | bits for endpoints in (a, b)])
    entries.sort()
    counts = np.bincount(a, minlength=size) + np.bincount(b, minlength=size)
    stops, observed_background = counts.cumsum(), np.zeros(size)
    for rank in ranks:
        scores = entries[stops[counts > rank] - rank - 1].astype(np.uint32).view(np.float32)
        observed_background[counts > rank] += scores / len(ranks)
    prior_weight = 1 / (1 + (size / _SMALL_SAMPLE_SIZE) ** 2)
    background = (
        prior_weight * _PRIOR_BACKGROUND
        + (1 - prior_weight) * (observed_background[a] + observed_background[b]) / 2
    )
    return np.asarray((similarity - background) / (1.05 - background))


def compute_same_name_odds(similarity: FloatArray) -> FloatArray:
    """Return the minimum odds for names that differ only in case, punctuation or similar details."""
    return 3 + 100 * similarity**3


def estimate_cross_source_odds(
    margin: FloatArray,
    text_features: tuple[FloatArray, FloatArray],
    text_share: float,
    offsets: FloatArray,
    min_odds: FloatArray,
    assignment: AssignmentModel,
) -> tuple[FloatArray, FloatArray]:
    """Return each pair's odds without competing pairs: `text_share` of this model's log odds, plus `offsets`.

    The first odds assume that a record has at most one match in a source, and the second do not.

    `text_features` has further features of each pair, and their prior weights. As in the Fellegi-Sunter model
    fitted by EM, the odds are the density ratio of matches to non-matches. No labels are needed: a pair that
    loses to a competitor is a negative example. If most names have a match, the others need less similarity.
    """
    features = np.column_stack([np.ones(len(margin)), margin - EVEN_ODDS_MARGIN, text_features[0]])
    prior, precision = np.array([0, _SLOPE, *text_features[1]]), np.ones(features.shape[1])
    precision[prior != 0] += _PRIOR_PRECISION_PER_PAIR * len(margin)
    precision[:2] = 1 / np.square(_PRIOR_STDDEVS)
    weights, unmatched = prior, np.ones(len(margin))
    for _ in range(_EM_ITERATIONS):
        odds = np.exp((text_share * (features @ weights) + offsets).clip(-30, 20)) / unmatched
        odds = np.maximum(odds, min_odds)
        probability = assignment.compute_probabilities(odds)
        unmatched[:] = assignment.compute_unmatched_probabilities(probability)
        # Take one Newton step of a logistic regression on those probabilities, damped to avoid overshooting.
        fitted = expit(features @ weights)
        gradient = features.T @ (probability - fitted) - precision * (weights - prior)
        step = np.linalg.solve(
            (features.T * (fitted * (1 - fitted))) @ features + np.diag(precision), gradient
        )
        weights = weights + step / max(1, np.abs(features @ step).max() / 4)
    return odds, np.maximum(odds * unmatched, min_odds)


def estimate_duplicate_odds(margin: FloatArray) -> FloatArray:
    """Return the odds for same-source pairs, where any number of rows may be the same entity.

    Fits a mixture: an exponential distribution for the margins of non-matches, and a normal one for
    duplicates. A catalogue of near variants has a long tail but no second mode.
    """
    is_candidate = margin > _MIN_MARGIN
    excess_margin = margin[is_candidate] - _MIN_MARGIN
    z_score = np.minimum(margin[is_candidate] - _DUPLICATE_MARGIN, 0) / _DUPLICATE_STDDEV
    duplicate_density = np.exp(-(z_score**2) / 2) / (_DUPLICATE_STDDEV * np.sqrt(2 * np.pi))
    duplicate = (margin[is_candidate] > _DUPLICATE_MARGIN).astype(float)
    for _ in range(3 * _EM_ITERATIONS):
        # Add five long-tailed pseudo-observations, so that a few rows are not mistaken for a mode.
        non_match_count = (1 - duplicate).sum() + 5
        mean = ((1 - duplicate) @ excess_margin + 5 * 0.2) / non_match_count
        ratio = (
            (duplicate.sum() + 0.2)
            * duplicate_density
            / (non_match_count * np.exp(-excess_margin / mean) / mean)
        )
        duplicate = ratio / (1 + ratio)
    # A single duplicate forms no mode. Treat it as an outlier, unless many non-matches are as close.
    close_non_match_count = (1 - duplicate)[margin[is_candidate] > _OUTLIER_EVEN_ODDS_MARGIN].sum()
    outlier_odds = np.exp(_OUTLIER_SLOPE * (margin[is_candidate] - _OUTLIER_EVEN_ODDS_MARGIN)) / (
        1 + close_non_match_count / 10
    )
    odds = np.zeros(len(margin))
    odds[is_candidate] = np.maximum(ratio, outlier_odds)
    return SAME_SOURCE_FACTOR * odds
