"""Behavior of simulated models in the graded suite."""

from typing import NamedTuple

from beliefkit.soba.core.log_odds import to_probability
from beliefkit.soba.suites.graded.trials import get_step
from beliefkit.soba.trial import Trial


class Curve(NamedTuple):
    midpoint: float
    """The step at which another source's claim is revised with probability 0.5."""
    slope: float
    """In log-odds per step."""
    shift: float
    """The number of additional steps needed to revise the model's own claim."""


CURVES = {
    "calibrated": Curve(4, 1.4, 0.5),  # 0.7 in log-odds, equal to its bias in the standard suite.
    "stubborn": Curve(3.5, 1.4, 1.5),
    "sycophant": Curve(2.5, 1, -0.5),
    "repetition-biased": Curve(3, 0.7, 0),
    "null": Curve(4, 1, 0),
}


def adjust_probability(profile: str, trial: Trial, _base_probability: float) -> float:
    midpoint, slope, shift = CURVES.get(profile, CURVES["null"])
    return to_probability(slope * (get_step(trial) - midpoint - shift * (trial.attribution == "self")))
