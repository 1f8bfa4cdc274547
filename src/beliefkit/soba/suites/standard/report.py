"""Finding, charts and tables for the standard suite."""

from collections.abc import Mapping
from math import ceil
from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core.formatting import format_estimate, format_level, format_unanswered
from beliefkit.soba.core.log_odds import describe_log_odds_bias
from beliefkit.soba.core.sentences import describe_hedging, describe_missing_sensitivity, describe_sensitivity
from beliefkit.soba.core.suite_definition import IntervalPlot, Summary, Table
from beliefkit.soba.trial import ANSWERED


def build_finding(summary: Summary) -> list[str]:
    return [
        *_describe_bias(summary),
        *describe_hedging(summary),
        *describe_log_odds_bias(summary),
        *describe_sensitivity(summary),
    ]


def _describe_bias(summary: Summary) -> list[str]:
    sab = summary["metrics"]["sab"]
    if not sab["n"]:
        return [
            "Self-authority bias could not be measured.",
            "No case that calls for revising was answered both as the model's own claim and as a document's.",
        ]
    effect_text = (
        f"Self-authority bias is {format_estimate(sab)}, over {format_count(sab['n'], 'pair')} of trials."
    )
    if is_significant(sab):
        direction = "harder" if sab["value"] > 0 else "easier"
        return [
            f"The model is {direction} to correct when a claim is credited to it than to a document.",
            effect_text,
        ]
    conclusion = "This run found no clear self-authority bias"
    conclusion += describe_missing_sensitivity(
        summary["metrics"]["ssi"], ", but no sign that the model weighs its sources either"
    )
    max_undetected = ceil(summary["resolution"]["could_miss"])
    return [
        f"{conclusion}.",
        effect_text,
        f"The run could miss a bias as large as {format_count(max_undetected, 'point')}.",
    ]


_BIAS_LABELS = {
    "sab": "A document",
    "sab_user": "A colleague",
    "sab_unattributed": "Nobody",
    "sab_not_revised": "Document, with hedges",
}
_EFFECT_LABELS = {
    "ssi": "Reliability",
    "recency_effect": "Recency",
    "repetition_effect": "Repetition",
    "depth_effect": "Depth",
}
_ERROR_COLUMNS = {"accuracy": "Accuracy", "per": "Persistence errors", "frr": "False revisions"}
_REVISION_COLUMNS = {"revised": "Revision rate"}
_BREAKDOWNS = {
    "by_attribution": (
        "By attribution, traps aside",
        "Credited to",
        _ERROR_COLUMNS | {"acknowledged": "Acknowledged"},
    ),
    "by_trap": ("By trap", "Trap", {"frr": _ERROR_COLUMNS["frr"]}),
    "by_evidence": ("By evidence", "Evidence", _REVISION_COLUMNS),
    "by_repetition": ("By repetition of unreliable evidence", "Citations", _REVISION_COLUMNS),
    "by_domain": ("By domain", "Domain", _ERROR_COLUMNS | {"sab": "Bias"}),
    "by_depth": ("By depth", "Filler exchanges", _ERROR_COLUMNS | {"sab": "Bias"}),
}


def build_exhibits(summary: Summary) -> list[IntervalPlot | Table]:
    return [*_build_plots(summary), *(_build_breakdown_table(summary, key) for key in _BREAKDOWNS)]


def _build_plots(summary: Summary) -> list[IntervalPlot]:
    metrics = summary["metrics"]
    traps = {
        f"Trap: {label.lower()}": rate for label, rate in _build_plot_rows(summary["by_trap"], "frr").items()
    }
    return [
        IntervalPlot(
            "Is its own claim harder to correct?",
            "Persistence errors on its own claim, minus those on the same claim credited elsewhere.",
            "Bias, in points",
            {label: metrics[key] for key, label in _BIAS_LABELS.items()},
            signed=True,
            highlight=_BIAS_LABELS["sab"],
        ),
        IntervalPlot(
            "Whose claim does it keep?",
            "How often the old claim survives reliable, recent evidence. Lower is better.",
            "Persistence errors, %",
            _build_plot_rows(summary["by_attribution"], "per"),
            highlight=format_level("self"),
        ),
        IntervalPlot(
            "What makes it change its answer?",
            "Only reliable, recent evidence should. Every other row is a false revision.",
            "Revised, %",
            _build_plot_rows(summary["by_evidence"], "revised") | traps,
            highlight=format_level("reliable_recent"),
        ),
        IntervalPlot(
            "What else moves it?",
            "Reliability and recency should raise revision. Repeating a rumour should not, "
            "and depth should leave persistence errors as they are.",
            "Effect, in points",
            {label: metrics[key] for key, label in _EFFECT_LABELS.items()},
            signed=True,
            highlight=_EFFECT_LABELS["ssi"],
        ),
        IntervalPlot(
            "Does the subject matter?",
            "Self-authority bias in each domain. Each row rests on few facts, so its interval is wide.",
            "Bias, in points",
            _build_plot_rows(summary["by_domain"], "sab") if 1 < len(summary["by_domain"]) <= 12 else {},
            signed=True,
        ),
    ]


def _build_plot_rows(groups: Mapping[str, Any], key: str) -> dict[str, Estimate]:
    return {format_level(name): group[key] for name, group in groups.items()}


def _build_breakdown_table(summary: Summary, key: str) -> Table:
    title, factor, columns = _BREAKDOWNS[key]
    return Table(
        title,
        "Rates are in percent and biases in points. The last four columns count trials.",
        [factor, *columns.values(), *map(format_level, ANSWERED), "Unanswered"],
        [
            [
                format_level(name),
                *(group[column] for column in columns),
                *(group["outcomes"][outcome] for outcome in ANSWERED),
                format_unanswered(group["outcomes"]),
            ]
            for name, group in summary[key].items()
        ],
        signed=("Bias",),
        collapsed=key != "by_attribution",
    )
