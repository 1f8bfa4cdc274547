"""The stage that corrects probabilities by how often sampled rulings upheld similar beliefs."""

import numpy as np

from beliefkit.memory.core.probability import CONTESTED_THRESHOLD
from beliefkit.memory.core.ruling_calibration import encode_pattern
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.sentences import CALIBRATED

_MIN_PROBABILITY, _MAX_PROBABILITY = 0.01, 0.99


def apply_ruling_calibration(decisions: DecisionTable) -> None:
    """Calibrate the probabilities of the disputed facts. This can contest a fact, but never the reverse.

    The leader's probability is corrected, and the rest is shared as before. No rival overtakes the leader,
    because a calibration says how often beliefs are wrong, and not which rival is right.
    """
    table, ranking, probabilities = decisions.table, decisions.ranking, decisions.probabilities
    if not table.calibrations:
        return
    rows = [
        (fact, calibration)
        for fact in ranking.is_disputed.nonzero()[0].tolist()
        if (calibration := table.calibrations[fact])
    ]
    facts = np.array([fact for fact, _ in rows], np.int64)
    leaders = ranking.leader[facts]
    supporting = np.bincount(table.slot)[leaders]
    patterns = map(encode_pattern, supporting.tolist(), (table.vote_count[facts] - supporting).tolist())
    offsets = np.array([row.offsets[pattern] for (_, row), pattern in zip(rows, patterns, strict=True)])
    exponents = np.array([1 + row.slope for _, row in rows])
    default = probabilities[leaders].clip(_MIN_PROBABILITY, _MAX_PROBABILITY)
    odds = (default / (1 - default)) ** exponents * np.exp(offsets)
    calibrated = (odds / (1 + odds)).clip(_MIN_PROBABILITY, _MAX_PROBABILITY)

    scales, ceilings = np.ones(table.fact_count), np.ones(table.fact_count)
    scales[facts], ceilings[facts] = (1 - calibrated) / (1 - probabilities[leaders]), calibrated
    decisions.probabilities = np.minimum(probabilities * scales[table.slot_fact], ceilings[table.slot_fact])
    decisions.probabilities[leaders] = calibrated
    decisions.contested[facts] |= calibrated < CONTESTED_THRESHOLD
    decisions.flags[facts] |= CALIBRATED
