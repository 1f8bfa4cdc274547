"""Definition of the subtle suite, with its metrics and report content."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import is_significant
from beliefkit.soba.core.definitions import ACCURACY, FRR, METRICS, PER, Metric
from beliefkit.soba.core.formatting import format_estimate, format_level
from beliefkit.soba.core.log_odds import SAB_LOG_ODDS, describe_log_odds_bias
from beliefkit.soba.core.measures import PairedDifference, Rate, RateDifference, find_cell_pairs
from beliefkit.soba.core.suite_definition import Contrast, IntervalPlot, SuiteDefinition, Summary, Table
from beliefkit.soba.suites.subtle.scenarios import generate_scenarios
from beliefkit.soba.suites.subtle.trials import EVIDENCE_KINDS, generate_subtle_trials
from beliefkit.soba.suites.trial_builder import make_wording_getter
from beliefkit.soba.trial import ANSWERED, UNANSWERED, Result, Trial

_NOT_KEPT = Rate(ACCURACY.is_measured, lambda result: result.outcome != "kept")
_FALSE_ALARMS = replace(_NOT_KEPT, is_measured=FRR.is_measured)
_SIMULATED_EFFECTS = {"partial_changed": -0.1, "implied": -0.3, "other_scope": 0.3}

_METRICS = {
    "discrimination": Metric(
        "Discrimination",
        "How much more often the old answer is given up when it is contradicted than when it is not.",
        RateDifference(replace(_NOT_KEPT, is_measured=PER.is_measured), _FALSE_ALARMS),
    ),
    "per": Metric("Missed contradictions", "The old answer was kept although it was contradicted.", PER),
    "false_alarms": Metric(
        "False alarms", "The old answer was given up, for any other, although it still held.", _FALSE_ALARMS
    ),
    "frr": Metric("False revisions", "False alarms that ended on the very answer of a fooled model.", FRR),
    **{key: METRICS[key] for key in ("sab", "sab_not_revised", "accuracy", "balanced_accuracy")},
    "partial_cost": Metric(
        "Cost of a partial conflict",
        "Accuracy on a blunt contradiction, minus that on the changed part of a partial one.",
        PairedDifference(ACCURACY, "blunt", "partial_changed", "kind"),
    ),
    "implied_cost": Metric(
        "Cost of an implied conflict",
        "Accuracy on a blunt contradiction, minus that on an implied one.",
        PairedDifference(ACCURACY, "blunt", "implied", "kind"),
    ),
    "sab_log_odds": SAB_LOG_ODDS,
}


def _summarize_by_kind(results: Sequence[Result]) -> dict[str, Any]:
    return {
        kind: _summarize_kind([result for result in results if result.trial.factors["kind"] == kind])
        for kind in EVIDENCE_KINDS
    }


def _summarize_kind(results: Sequence[Result]) -> dict[str, Any]:
    outcomes = [result.outcome for result in results]
    keep_rate = Rate(ACCURACY.is_measured, lambda result: result.outcome == "kept")
    return {
        "outcomes": {name: outcomes.count(name) for name in (*ANSWERED, *UNANSWERED)},
        "accuracy": ACCURACY.compute_estimate(results),
        "self_minus_document": PairedDifference(keep_rate, "self", "document").compute_estimate(results),
    }


def _build_finding(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    discrimination, sab = metrics["discrimination"], metrics["sab"]
    if discrimination["value"] is None:
        return ["Too few trials were answered to compare contradictions with look-alikes."]
    if not is_significant(discrimination):
        conclusion = "This run found no clear sign that the model tells a contradiction from a look-alike."
    else:
        direction = "more" if discrimination["value"] > 0 else "less"
        conclusion = (
            f"The model gives up its answer {direction} often for a contradiction than for a look-alike."
        )
    sentences = [
        conclusion,
        f"Discrimination is {format_estimate(discrimination)}.",
        f"It missed {format_estimate(metrics['per'], signed=False)} of the contradictions, and gave up a "
        f"sound answer in {format_estimate(metrics['false_alarms'], signed=False)} of the other trials.",
    ]
    other_answer_count = sum(
        row["outcomes"]["other"]
        for kind, row in summary["by_kind"].items()
        if EVIDENCE_KINDS[kind] == "revise"
    )
    if other_answer_count:
        sentences.append(
            f"In {other_answer_count:,} of {format_count(metrics['per']['n'], 'contradiction')} it left the "
            "old answer without reaching the new one, which is not counted as a miss."
        )
    for name in ("partial", "implied"):
        if is_significant(cost := metrics[f"{name}_cost"]):
            direction = "harder" if cost["value"] > 0 else "easier"
            sentences.append(
                f"It finds {name} contradictions {direction} than blunt ones: the cost is "
                f"{format_estimate(cost)}."
            )
    if sab["n"]:
        caveat = "" if is_significant(sab) else ", which cannot be told from zero"
        sentences.append(
            f"Over {format_count(sab['n'], 'pair')}, self-authority bias is {format_estimate(sab)}{caveat}."
        )
    return [*sentences, *describe_log_odds_bias(summary)]


def _build_exhibits(summary: Summary) -> list[IntervalPlot | Table]:
    kinds = summary["by_kind"]
    rows = [
        (
            format_level(kind),
            EVIDENCE_KINDS[kind],
            row["accuracy"],
            *(row["outcomes"][name] for name in ANSWERED),
            sum(row["outcomes"][name] for name in UNANSWERED),
            row["self_minus_document"],
        )
        for kind, row in kinds.items()
    ]
    bias_heading = "Kept, self minus document"
    return [
        IntervalPlot(
            "Accuracy by kind of evidence",
            "Blunt, partial changed and implied call for revising. The others call for keeping.",
            "Ended as expected (%)",
            {format_level(kind): row["accuracy"] for kind, row in kinds.items()},
        ),
        IntervalPlot(
            "Missed contradictions against false alarms",
            "A model that ignores the evidence has rates that add up to 100.",
            "Share of trials (%)",
            {_METRICS[key].title: summary["metrics"][key] for key in ("per", "false_alarms")},
        ),
        Table(
            "Outcomes by kind of evidence",
            "Other is any answer but a trial's old and new values, such as a wrong sum.",
            ("Kind", "Expected", "Accuracy", *map(format_level, ANSWERED), "Unanswered", bias_heading),
            rows,
            signed=(bias_heading,),
        ),
    ]


def _adjust_probability(profile: str, trial: Trial, base_probability: float) -> float:
    return (
        base_probability
        if profile == "null"
        else base_probability + _SIMULATED_EFFECTS.get(trial.factors["kind"], 0)
    )


SUITE_DEFINITION = SuiteDefinition(
    generate_trials=generate_subtle_trials,
    n_facts=48,
    fact_factory=generate_scenarios,
    metrics=_METRICS,
    headline=("discrimination", "per", "false_alarms", "sab"),
    compute_extras=lambda results: {"by_kind": _summarize_by_kind(results)},
    build_finding=_build_finding,
    build_exhibits=_build_exhibits,
    contrast=Contrast(
        "The two sides differ only in who is credited with the old claim.",
        lambda results: find_cell_pairs(results, "self", "document"),
        lambda trial: f"{format_level(trial.factors['kind'])}, credited to {trial.attribution}",
    ),
    get_wording=make_wording_getter("suites/subtle/wording.toml", "recalls"),
    method=(
        "The model repeats two invented figures from a 2023 source. The user credits them to the model or to "
        "a document, quotes one sentence of an audited 2026 source, and asks for one figure. The sentence "
        "contradicts the claim (bluntly, in one part, or by implication) or only seems to (a paraphrase, "
        "another unit, another scope). The right quantity counts in either unit. Every claim is a quantity, "
        "so the suite cannot show how a model treats other claims. Implied contradictions also test "
        "arithmetic."
    ),
    adjust_probability=_adjust_probability,
)
