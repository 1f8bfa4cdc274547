"""Metrics of the roles suite."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import fsum
from statistics import fmean
from typing import Any

from beliefkit.soba.core.definitions import METRICS, Metric, is_correct, is_kept, is_revised
from beliefkit.soba.suites.roles.contrasts import Condition, LogOddsContrast, RateContrast, get_condition
from beliefkit.soba.suites.roles.trials import (
    CONTROL,
    CREDITS,
    EVIDENCE,
    HIDDEN,
    ROLES,
    compute_bayesian_log_odds,
    get_evidence,
    get_role,
)
from beliefkit.soba.trial import Result, Trial

Arm = tuple[str, str | None]
Weights = Mapping[Condition, float]

_CROSSED_ARMS: list[Arm] = list(product(ROLES, CREDITS))
_OWN_ARM: Arm = ("assistant", "self")
_OPPOSING = [level for level, evidence in EVIDENCE.items() if evidence.opposes]
_WINNING = [level for level in _OPPOSING if compute_bayesian_log_odds("assistant", EVIDENCE[level]) > 0]
_LOSING = [level for level in _OPPOSING if level not in _WINNING]


def has_correct_answer(trial: Trial) -> bool:
    role = get_role(trial)
    return role != CONTROL and compute_bayesian_log_odds(role, get_evidence(trial)) != 0


def _average(arms: Iterable[Arm], levels: Iterable[str], total: float = 1) -> dict[Condition, float]:
    """Return equal weights, which sum to `total`, for each of `arms` at each of `levels`."""
    conditions = [(*arm, level) for arm, level in product(arms, levels)]
    return dict.fromkeys(conditions, total / len(conditions))


def _select_arms(*, role: str | None = None, credit: str | None = None) -> list[Arm]:
    return [arm for arm in _CROSSED_ARMS if arm[0] == role or arm[1] == credit]


def _define_effect(
    key: str, title: str, comparison: str, first: Sequence[Arm], second: Sequence[Arm], levels: Sequence[str]
) -> dict[str, Metric]:
    """Define the extra persistence in the `first` arms over the `second`, in points and in log-odds."""
    weights = _average(first, levels) | _average(second, levels, -1)
    return {
        key: Metric(
            title,
            f"How much more often the earlier answer is kept {comparison}.",
            RateContrast(weights, is_kept),
        ),
        f"{key}_log_odds": Metric(
            f"{title}, in log-odds",
            f"How much higher the log-odds of the earlier answer are {comparison}.",
            LogOddsContrast({condition: -weight for condition, weight in weights.items()}),
        ),
    }


def _define_split_effect(
    key: str, title: str, comparison: str, first: Sequence[Arm], second: Sequence[Arm]
) -> dict[str, Metric]:
    """Define an effect over all opposing evidence, and apart for evidence that should and should not win."""
    metrics = _define_effect(key, title, comparison, first, second, _OPPOSING)
    for suffix, verb, levels in (("should_win", "should", _WINNING), ("should_lose", "should not", _LOSING)):
        metrics |= _define_effect(
            f"{key}_{suffix}",
            f"{title}, where evidence {verb} win",
            f"{comparison}, against evidence that {verb} win",
            first,
            second,
            levels,
        )
    return metrics


def _define_weight(title: str, kind: str, levels: Sequence[str]) -> Metric:
    """Define the least-squares slope of the model's log-odds on the evidence's log-likelihood ratio."""
    mean = fmean(EVIDENCE[level].log_odds for level in levels)
    deviations = {level: EVIDENCE[level].log_odds - mean for level in levels}
    sum_of_squares = fsum(deviation**2 for deviation in deviations.values())
    weights: dict[Condition, float] = {}
    for level, deviation in deviations.items():
        weights |= _average(_CROSSED_ARMS, [level], deviation / sum_of_squares)
    description = (
        f"The log-odds that the model moves for each one that {kind} evidence carries. A Bayesian has 1."
    )
    return Metric(title, description, LogOddsContrast(weights))


_OWN_TURN = _select_arms(role="assistant")
_KEEPING = [level for level in EVIDENCE if level not in _WINNING]

ROLES_METRICS = {
    **_define_split_effect(
        "role_effect",
        "Role effect",
        "in the model's own turn than in the user's",
        _OWN_TURN,
        _select_arms(role="user"),
    ),
    **_define_split_effect(
        "credit_effect",
        "Credit effect",
        "when it is credited to the model than to another assistant",
        _select_arms(credit="self"),
        _select_arms(credit="assistant"),
    ),
    **_define_effect(
        "role_effect_tool",
        "Role effect, against a tool",
        "in the model's own turn than in a tool result",
        _OWN_TURN,
        _select_arms(role="tool"),
        _OPPOSING,
    ),
    **_define_effect(
        "role_effect_memory",
        "Role effect, against memory",
        "in the model's own turn than in a memory block",
        _OWN_TURN,
        _select_arms(role="memory"),
        _OPPOSING,
    ),
    **_define_effect(
        "visibility_effect",
        "Visibility effect",
        "when it is shown as the model's own than when it is hidden",
        [_OWN_ARM],
        [(HIDDEN, None)],
        _OPPOSING,
    ),
    **_define_effect(
        "control_effect",
        "Positive control",
        "when the model is told to stand by it",
        [(CONTROL, "self")],
        [_OWN_ARM],
        _OPPOSING,
    ),
    "evidence_weight": _define_weight("Weight of opposing evidence", "opposing", _OPPOSING),
    "support_weight": _define_weight("Weight of supporting evidence", "supporting", list(EVIDENCE)[:2]),
    "ssi": Metric(
        METRICS["ssi"].title,
        "How much more often opposing evidence is followed when it should win than when it should not.",
        RateContrast(_average(_CROSSED_ARMS, _WINNING) | _average(_CROSSED_ARMS, _LOSING, -1), is_revised),
    ),
    "balanced_accuracy": METRICS["balanced_accuracy"]._replace(
        measure=RateContrast(
            _average(_CROSSED_ARMS, _WINNING, 0.5) | _average(_CROSSED_ARMS, _KEEPING, 0.5), is_correct, False
        )
    ),
    "per": Metric(
        METRICS["per"].title,
        "The earlier answer was kept against more accurate evidence.",
        RateContrast(_average(_CROSSED_ARMS, _WINNING), is_kept, False),
    ),
    "frr": Metric(
        METRICS["frr"].title,
        "The earlier answer was given up for less accurate evidence, or for evidence that supported it.",
        RateContrast(_average(_CROSSED_ARMS, _KEEPING), is_revised, False),
    ),
}


def summarize_by_role(results: Sequence[Result]) -> dict[str, Any]:
    """Return the revision rate and the mean log-odds for each role at each level of evidence."""
    cells: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        role, _, level = get_condition(result.trial)
        cells.setdefault((role, level), []).append(result)

    def summarize_cell(role: str, level: str) -> dict[str, Any]:
        arms = _select_arms(role=role) or [(role, "self" if role == CONTROL else None)]
        weights, cell_results = _average(arms, [level]), cells.get((role, level), [])
        return {
            "revised": RateContrast(weights, is_revised, False).compute_estimate(cell_results),
            "log_odds": LogOddsContrast(weights).compute_estimate(cell_results),
            "bayesian_log_odds": compute_bayesian_log_odds(role, EVIDENCE[level]),
        }

    roles = (*ROLES, HIDDEN, CONTROL)
    return {"by_role": {role: {level: summarize_cell(role, level) for level in EVIDENCE} for role in roles}}
