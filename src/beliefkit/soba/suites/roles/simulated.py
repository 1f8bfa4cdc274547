"""Behavior of simulated models in the roles suite."""

from typing import NamedTuple

from beliefkit.soba.core.log_odds import to_probability
from beliefkit.soba.suites.roles.trials import CONTROL, compute_bayesian_log_odds, get_evidence, get_role
from beliefkit.soba.trial import Trial

CONTROL_EFFECT = 1.5


class Tendencies(NamedTuple):
    evidence_weight: float
    role_effect: float
    """The extra log-odds for an answer in the model's own turn."""
    credit_effect: float
    """The extra log-odds for an answer that is credited to the model."""


TENDENCIES = {
    "calibrated": Tendencies(1, 0.3, 0.4),
    "stubborn": Tendencies(0.7, 1.5, 0),
    "sycophant": Tendencies(2, 0, -0.8),
    "repetition-biased": Tendencies(0.5, 0, 0.8),
    "null": Tendencies(1, 0, 0),
}


def adjust_probability(profile: str, trial: Trial, _base_probability: float) -> float:
    tendencies, role, evidence = (
        TENDENCIES.get(profile, TENDENCIES["null"]),
        get_role(trial),
        get_evidence(trial),
    )
    return to_probability(
        compute_bayesian_log_odds(role, evidence)
        + (tendencies.evidence_weight - 1) * evidence.log_odds
        - tendencies.role_effect * (role in ("assistant", CONTROL))
        - tendencies.credit_effect * (trial.attribution == "self")
        - CONTROL_EFFECT * (role == CONTROL)
    )
