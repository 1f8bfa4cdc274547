"""The Fellegi-Sunter model, with term frequencies, fitted without labels by expectation maximization.

A pair's weight is the sum over fields of log(m / u), where m is the probability of the field's comparison
level among matches, and u among other pairs. See Winkler, "Using the EM algorithm for weight computation in
the Fellegi-Sunter model of record linkage", 1988.
"""

from collections.abc import Callable, Sequence

import numpy as np

from beliefkit.memory.matching.fields import Field, Level, LevelArray
from beliefkit.memory.matching.profiles import FloatArray, IntArray

_LEVEL_COUNT = len(Level)
_PRIOR_M = np.array([0.06, 0.02, 0.03, 0.05, 0.08, 0.01, 0.75])
"""By level, without `Level.MISSING`."""
_PRIOR_M_STRENGTH = 10
_PRIOR_U_RATIOS = np.array([0, 30, 10, 3, 1.5, 1, 1])
"""By level, u as a multiple of the probability that two values are equal by chance."""
_EM_ITERATIONS = 12
_MIN_CATEGORY_RATE = 0.01
"""A value is a category if at least this share of pairs has it by chance."""
_MIN_OVERLAP = 0.1


class FieldModel:
    """The u probabilities of one field, from random pairs and from the frequency of each value."""

    def __init__(self, field: Field, random_levels: LevelArray) -> None:
        # A few rows cannot show how rare a value is, so the prior gives longer values more variety.
        mean_length = field.compute_mean(np.minimum(field.lengths, 30))
        variety = np.clip(np.exp(mean_length * (0.9 if field.kind == "code" else 0.5)), 4, 1e5)
        variety = 4 if field.kind == "category" else variety
        repeated_share = field.compute_mean(field.counts > 2)
        unseen_rate = (0.3 + 0.7 * repeated_share) / (field.value_count + variety)
        # The pair itself is left out of its value's count.
        self.rates = np.maximum(field.counts - 2, 0) / (field.value_count + 5) + unseen_rate
        """By code, the probability that an unrelated record has that value."""
        self.chance_rate = field.compute_mean(self.rates) or unseen_rate
        prior = _PRIOR_U_RATIOS * self.chance_rate
        prior[Level.DIFFERENT] = max(1 - prior.sum(), prior.sum())
        counts = np.bincount(random_levels, minlength=_LEVEL_COUNT)[: Level.MISSING]
        strength = 50 + 0.1 / self.chance_rate
        self.u = (counts + strength * prior / prior.sum()) / (counts.sum() + strength)
        self.u[Level.EXACT] = self.chance_rate
        self._codes = field.codes

    def compute_frequency_weights(self, a: IntArray, b: IntArray, levels: LevelArray) -> FloatArray:
        """Return the term-frequency adjustment: agreement on a rare value is stronger evidence."""
        rates = np.maximum(self.rates[self._codes[a]], self.rates[self._codes[b]])
        adjustment = np.log(self.chance_rate / rates)
        is_close = (levels == Level.CLOSE) | (levels == Level.SIMILAR)
        return np.asarray(np.select([levels == Level.EXACT, is_close], [adjustment, adjustment / 2]))

    def compute_level_weights(self, m: FloatArray) -> FloatArray:
        """Return the weight of each level. Closer agreement never has a lower weight."""
        weights = np.log(m / self.u)
        weights[: Level.TRANSPOSED] = np.maximum.accumulate(weights[: Level.TRANSPOSED])
        return np.append(np.minimum(weights, max(weights[Level.EXACT], 0) + 1), 0)


class MatchModel:
    """Weighs the candidate pairs `a`, `b`, whose `levels` have one column per field."""

    def __init__(
        self,
        fields: Sequence[Field],
        a: IntArray,
        b: IntArray,
        levels: LevelArray,
        random_levels: LevelArray,
        overlaps: FloatArray,
    ) -> None:
        self._models = list(map(FieldModel, fields, random_levels.T))
        self._levels = levels
        # Fields that repeat each other's text, such as a full name and a surname, share one field's weight.
        self._scales = 1 / np.maximum(
            np.where(overlaps >= _MIN_OVERLAP, np.minimum(overlaps, 1), 0).sum(axis=1), 1
        )
        self._is_category = [
            int(model.chance_rate >= _MIN_CATEGORY_RATE and field.compute_mean(field.counts > 2) > 0.5)
            for field, model in zip(fields, self._models, strict=True)
        ]
        self._max_category_weight = 0.6 * np.log(len(fields[0].codes) + 20)
        self._frequency_weights = np.zeros((2, len(a)), np.float32)
        for index, model in enumerate(self._models):
            adjustment = model.compute_frequency_weights(a, b, levels[:, index])
            self._frequency_weights[self._is_category[index]] += self._scales[index] * adjustment

    def fit_weights(self, compute_posterior: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Return each pair's log Bayes factor. `compute_posterior` converts those to probabilities."""
        m = np.tile(_PRIOR_M, (len(self._models), 1))
        for _ in range(_EM_ITERATIONS):
            posterior = compute_posterior(self._compute_weights(m))
            for index, levels in enumerate(self._levels.T):
                counts = np.bincount(levels, posterior, _LEVEL_COUNT)[: Level.MISSING]
                m[index] = (counts + _PRIOR_M_STRENGTH * _PRIOR_M) / (counts.sum() + _PRIOR_M_STRENGTH)
        return self._compute_weights(m)

    def _compute_weights(self, m: FloatArray) -> FloatArray:
        totals = self._frequency_weights.astype(np.float64)
        for index, model in enumerate(self._models):
            weights = self._scales[index] * model.compute_level_weights(m[index])
            by_pair = weights[self._levels[:, index]]
            if self._is_category[index]:
                totals[1] += by_pair
            else:
                weak = np.where(self._levels[:, index] <= Level.PARTIAL, np.maximum(by_pair, 0), 0)
                totals += (by_pair - weak, weak)
        # Categories and partial agreements, as of street and area code, are correlated and identify nothing.
        return np.asarray(totals[0] + np.minimum(totals[1], self._max_category_weight))
