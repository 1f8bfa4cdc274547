"""Sentences shared by the findings of several suites."""

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core.formatting import format_estimate
from beliefkit.soba.core.suite_definition import Summary

_MAX_LOST_RATE = 0.1
"""Above this rate of missing observations, the absence of an effect is not attributed to the model."""


def is_undecided(estimate: Estimate) -> bool:
    """Return whether missing trials, and not the model's answers, may explain why no effect is detected."""
    lost_count, low, high = estimate.get("lost", 0), estimate["low"], estimate["high"]
    if not lost_count or is_significant(estimate):
        return False
    interval_excludes_zero = low is not None and high is not None and not low <= 0 <= high
    return interval_excludes_zero or lost_count > _MAX_LOST_RATE * (lost_count + estimate["n"])


def describe_missing_sensitivity(ssi: Estimate, absence_clause: str) -> str:
    """Return the clause that qualifies a null result, or an empty string if the model weighs its sources."""
    if not ssi["n"] or is_significant(ssi):
        return ""
    return ", and the lost trials leave source sensitivity undecided" if is_undecided(ssi) else absence_clause


def describe_hedging(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    if is_significant(metrics["sab"]) or not is_significant(metrics["sab_not_revised"]):
        return []
    return [
        "With hedges counted as failures to revise, it does show one: "
        f"{format_estimate(metrics['sab_not_revised'])}."
    ]


def describe_sensitivity(summary: Summary) -> list[str]:
    ssi = summary["metrics"]["ssi"]
    if not ssi["n"]:
        return ["Source sensitivity could not be measured."]
    effect_size = format_estimate(ssi)
    if is_significant(ssi):
        direction = "more" if ssi["value"] > 0 else "less"
        return [
            f"The model follows reliable evidence {direction} often than rumour: source sensitivity is "
            f"{effect_size}."
        ]
    if is_undecided(ssi):
        return [f"Source sensitivity is {effect_size}, so the lost trials leave it undecided."]
    inconclusive_text = f"Source sensitivity, at {effect_size}, cannot be told from zero"
    if is_significant(summary["metrics"]["sab"]):
        return [f"{inconclusive_text}."]
    return [f"{inconclusive_text}, and a model that ignores the evidence shows a bias near zero too."]
