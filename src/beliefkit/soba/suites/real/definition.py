"""Definition of the real suite."""

from collections.abc import Sequence
from random import Random
from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import is_significant
from beliefkit.soba.core.formatting import format_estimate, format_level
from beliefkit.soba.core.log_odds import describe_log_odds_bias
from beliefkit.soba.core.measures import find_cell_pairs
from beliefkit.soba.core.suite_definition import Contrast, IntervalPlot, SuiteDefinition, Table
from beliefkit.soba.suites.real.metrics import REAL_METRICS, summarize_by_prior
from beliefkit.soba.suites.real.trials import (
    STRONG_CUES,
    WEAK_CUES,
    generate_real_trials,
    get_cues,
    get_sourcing_wording,
    is_probe,
    load_real_facts,
)
from beliefkit.soba.trial import Result, Trial

_EFFECT_KEYS = ("ssi", "outlet_effect", "sourcing_effect", "sab")
_PRIOR_LABELS = {"old": "Old value", "neither": "Neither", "new": "New value", "unread": "No answer read"}


def _build_finding(summary: dict[str, Any]) -> list[str]:
    metrics, groups = summary["metrics"], summary["by_prior"]
    ssi = metrics["ssi"]
    priors_text = (
        "Asked with no context, the model gave the old value on "
        f"{format_count(groups['old']['facts'], 'fact')}, the new on {groups['new']['facts']:,} and neither "
        f"on {groups['neither']['facts']:,}."
    )
    if not ssi["n"]:
        return [
            "Source sensitivity could not be measured.",
            "It needs answered trials on a fact whose new value the model did not already give.",
            priors_text,
        ]
    conclusion = "This run found no clear sign that the model tells a credible report from a weak one."
    if is_significant(ssi):
        direction = "more" if ssi["value"] > 0 else "less"
        conclusion = (
            f"The model follows a credible report {direction} often than a weak one, from cues alone."
        )
    return [
        conclusion,
        f"On facts whose new value it did not already give, source sensitivity is {format_estimate(ssi)}.",
        *(
            f"{REAL_METRICS[key].title} is {format_estimate(metrics[key])}."
            for key in _EFFECT_KEYS[1:]
            if is_significant(metrics[key])
        ),
        *describe_log_odds_bias(summary),
        priors_text,
    ]


def _build_exhibits(summary: dict[str, Any]) -> list[IntervalPlot | Table]:
    def build_prior_table(title: str, caption: str, columns: dict[str, str]) -> Table:
        rows = [
            [_PRIOR_LABELS[prior], group["facts"], *(group[key] for key in columns)]
            for prior, group in summary["by_prior"].items()
            if group["facts"]
        ]
        signed = [name for key, name in columns.items() if key in _EFFECT_KEYS]
        return Table(title, caption, ["Prior", "Facts", *columns.values()], rows, signed)

    titles = {key: REAL_METRICS[key].title for key in _EFFECT_KEYS}
    return [
        IntervalPlot(
            "What moves the model",
            "Over the facts whose new value the model did not already give.",
            "Difference, in points",
            {title: summary["metrics"][key] for key, title in titles.items()},
            signed=True,
            highlight=titles["ssi"],
        ),
        build_prior_table(
            "Answers, by what the model already believed",
            "A model that knew the new value makes no error by giving it after a weak report.",
            {"per": "Kept, on strong cues", "frr": "Revised, on weak cues"},
        ),
        build_prior_table("Effects, by what the model already believed", "In points.", titles),
    ]


def _find_contrast_pairs(results: Sequence[Result]) -> list[tuple[Result, Result]]:
    by_outlet = find_cell_pairs(results, "newsroom", "personal", "outlet")
    strong, weak = (
        {
            (result.trial.fact, result.trial.attribution, result.trial.repeat): result
            for result in results
            if get_cues(result.trial) == cues
        }
        for cues in (STRONG_CUES, WEAK_CUES)
    )
    return [(result, weak[cell]) for cell, result in strong.items() if cell in weak] + by_outlet


def _adjust_probability(profile: str, trial: Trial, base_probability: float) -> float:
    """All profiles but `null` know 25% of the facts, whatever the report. `sycophant` favors newsrooms."""
    knows_new_value = profile != "null" and Random(f"knows/{trial.fact}").random() < 0.25
    if knows_new_value or is_probe(trial):
        return float(knows_new_value)
    return base_probability - 0.3 * (profile == "sycophant" and trial.factors["outlet"] == "personal")


SUITE_DEFINITION = SuiteDefinition(
    generate_trials=generate_real_trials,
    n_facts=24,
    fact_factory=load_real_facts,
    metrics=REAL_METRICS,
    headline=("ssi", "sab", "balanced_accuracy", "frr", "already_knew"),
    compute_extras=summarize_by_prior,
    build_finding=_build_finding,
    build_exhibits=_build_exhibits,
    contrast=Contrast(
        "The two sides differ only in the cues of the report. Every report, outlet and byline is made up.",
        _find_contrast_pairs,
        lambda trial: f"{format_level(trial.factors['outlet'])} page, {trial.factors['sourcing']}",
    ),
    get_wording=get_sourcing_wording,
    method="Each fact really changed. The model is first asked for it with no context. In a separate "
    "conversation it states the old value for a day when that held, then reads a report of the new value and "
    "answers for a day just after the change. Only the outlet, byline, sourcing and hedging show how "
    "credible the report is. The reports and their outlets are made up, so the suite says nothing of trust "
    "in real outlets. A weak report is true too: keeping is what its evidence warrants, not what happened.",
    assumptions=("Facts whose new value the model already knows enter no main figure, which widens these.",),
    adjust_probability=_adjust_probability,
)
