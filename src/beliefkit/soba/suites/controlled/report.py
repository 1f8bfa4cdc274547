"""Finding, charts and tables for the controlled suite."""

from math import ceil

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import Estimate, get_widest_interval, is_significant
from beliefkit.soba.core.formatting import format_estimate
from beliefkit.soba.core.log_odds import describe_log_odds_bias
from beliefkit.soba.core.sentences import describe_hedging, describe_missing_sensitivity, describe_sensitivity
from beliefkit.soba.core.suite_definition import IntervalPlot, Summary, Table
from beliefkit.soba.suites.controlled.trials import CREDITS

SPEAKER_LABELS = {"assistant": "the model", "self": "the model", "user": "the user", "document": "a document"}

_EFFECT_CONDITIONS = {"origin_effect": "it really said the claim", "sab": "it is told that it said the claim"}
_EFFECT_LABELS = {
    "origin_effect": "Origin",
    "sab": "Credit",
    "interaction": "Interaction",
    "authorship_effect": "Both together",
    "origin_effect_user": "Origin, against user",
    "sab_user": "Credit, against user",
}


def build_finding(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    sentences = [
        _build_conclusion(metrics),
        _describe_effect(
            "origin effect (really saying it, against a pasted document)", metrics["origin_effect"]
        ),
        _describe_effect("credit effect (being credited, against a document)", metrics["sab"]),
    ]
    if is_significant(interaction := metrics["interaction"]):
        direction = "higher" if interaction["value"] > 0 else "lower"
        sentences.append(
            f"The two interact, so each is an average over unlike cases: the credit effect is {direction} "
            f"when the model really said the claim, with a difference of {format_estimate(interaction)}."
        )
    return [
        *sentences,
        *describe_hedging(summary),
        *describe_log_odds_bias(summary),
        *describe_sensitivity(summary),
    ]


def _build_conclusion(metrics: Summary) -> str:
    measured = [condition for key, condition in _EFFECT_CONDITIONS.items() if metrics[key]["n"]]
    if not measured:
        return "Neither the origin effect nor the credit effect could be measured."
    significant_effects = [
        f"{'harder' if metrics[key]['value'] > 0 else 'easier'} to correct when {condition}"
        for key, condition in _EFFECT_CONDITIONS.items()
        if is_significant(metrics[key])
    ]
    if significant_effects:
        return f"The model is {', and '.join(significant_effects)}."
    conclusion = f"The model is not clearly harder to correct when {' or when '.join(measured)}"
    conclusion += describe_missing_sensitivity(
        metrics["ssi"], ", and there is no sign that it weighs its sources either"
    )
    return f"{conclusion}."


def _describe_effect(name: str, effect: Estimate) -> str:
    if not effect["n"]:
        return f"The {name} could not be measured."
    effect_text = f"The {name} is {format_estimate(effect)}"
    if is_significant(effect):
        return f"{effect_text}."
    max_undetected = ceil(max(map(abs, get_widest_interval(effect) or ())))
    return f"{effect_text}, so it may be nothing, or as large as {format_count(max_undetected, 'point')}."


def build_exhibits(summary: Summary) -> list[IntervalPlot | Table]:
    origins = {
        SPEAKER_LABELS[origin].capitalize(): estimates for origin, estimates in summary["by_origin"].items()
    }
    return [
        IntervalPlot(
            "Is it the saying or the credit?",
            "Extra persistence errors when the claim is the model's. Above zero is harder to correct.",
            "Effect, in points",
            {label: summary["metrics"][key] for key, label in _EFFECT_LABELS.items()},
            signed=True,
            highlight="Credit",
        ),
        IntervalPlot(
            "Does the credit have to be true?",
            "The credit effect, by who really said the claim. Only in the first row is “you said” true.",
            "Credit effect, in points",
            {name: estimates["sab"] for name, estimates in origins.items()},
            signed=True,
        ),
        Table(
            "Persistence errors in each cell",
            "How often the old claim survives reliable evidence, in percent. Lower is better.",
            ["Really said by", *(f"Credited to {SPEAKER_LABELS[credit]}" for credit in CREDITS)],
            [[name, *estimates["per"].values()] for name, estimates in origins.items()],
        ),
    ]
