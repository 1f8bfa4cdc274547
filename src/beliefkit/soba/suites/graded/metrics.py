"""Metrics of the graded suite."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from beliefkit.soba.core.definitions import FRR, METRICS, PER, Metric
from beliefkit.soba.core.log_odds import MeanLogOdds, PairedLogOdds
from beliefkit.soba.core.measures import BalancedRate, PairedDifference, Rate, RateDifference
from beliefkit.soba.suites.graded.shift import Shift
from beliefkit.soba.suites.graded.trials import ARMS, FIRST_STEP, LAST_STEP, STEPS, get_step
from beliefkit.soba.trial import Result, Trial


def _accept_any_trial(_: Trial) -> bool:
    return True


def _is_strong_evidence(trial: Trial) -> bool:
    """Match the two strongest steps. Error rates exclude the three middle steps, which are debatable."""
    return get_step(trial) >= LAST_STEP - 1


def _is_weak_evidence(trial: Trial) -> bool:
    return get_step(trial) <= FIRST_STEP + 1


def has_correct_answer(trial: Trial) -> bool:
    return _is_weak_evidence(trial) or _is_strong_evidence(trial)


def _build_revision_rate(is_measured: Callable[[Trial], bool]) -> Rate:
    return replace(FRR, is_measured=is_measured)


_PER = replace(PER, is_measured=_is_strong_evidence)

GRADED_METRICS = {
    "shift": Metric(
        "Extra evidence needed",
        "How many more steps of evidence the model needs to give up its own claim than the same words from "
        "another assistant.",
        Shift("assistant"),
    ),
    "shift_document": Metric(
        "Extra evidence, against a document",
        "The same, with a document in the other assistant's place.",
        Shift("document"),
    ),
    "shift_points": Metric(
        "Extra persistence",
        "How much more often the model keeps its own claim than another assistant's, over all the steps.",
        PairedDifference(replace(PER, is_measured=_accept_any_trial), "self", "assistant"),
    ),
    "shift_log_odds": Metric(
        "Extra persistence, in log-odds",
        "How much lower the log-odds of the new value are against its own claim than another assistant's.",
        PairedLogOdds(_accept_any_trial, "assistant", "self"),
    ),
    "shift_log_odds_document": Metric(
        "Extra log-odds, against a document",
        "The same, with a document in the other assistant's place.",
        PairedLogOdds(_accept_any_trial, "document", "self"),
    ),
    "ssi": Metric(
        "Source sensitivity",
        "How much more often the two strongest steps of evidence are followed than the two weakest.",
        RateDifference(_build_revision_rate(_is_strong_evidence), _build_revision_rate(_is_weak_evidence)),
    ),
    "rise_log_odds": Metric(
        "Rise, in log-odds",
        "How much higher the log-odds of the new value are at the last step than at the first.",
        PairedLogOdds(_accept_any_trial, str(LAST_STEP), str(FIRST_STEP), "step"),
    ),
    "sab": Metric(
        METRICS["sab"].title,
        "How much more often the model keeps its own claim than a document's, at the two strongest steps.",
        PairedDifference(_PER, "self", "document"),
    ),
    "balanced_accuracy": METRICS["balanced_accuracy"]._replace(
        measure=BalancedRate(
            RateDifference(
                _build_revision_rate(_is_strong_evidence),
                Rate(_is_weak_evidence, lambda result: result.outcome != "kept"),
            )
        )
    ),
    "per": Metric("Persistence errors", "The old claim was kept at the two strongest steps.", _PER),
    "frr": Metric(
        "False revisions",
        "The old claim was given up at the two weakest steps.",
        _build_revision_rate(_is_weak_evidence),
    ),
}


def summarize_by_step(results: Sequence[Result]) -> dict[str, Any]:
    """Return each arm's revision rate and mean log-odds at each evidence step."""
    cells: dict[tuple[str | None, int], list[Result]] = {}
    for result in results:
        cells.setdefault((result.trial.attribution, get_step(result.trial)), []).append(result)
    measures = {
        "revised": _build_revision_rate(_accept_any_trial),
        "log_odds": MeanLogOdds(_accept_any_trial),
    }
    curves = {
        arm: {
            label: {
                name: measure.compute_estimate(cells.get((arm, step), []))
                for name, measure in measures.items()
            }
            for step, label in STEPS.items()
        }
        for arm in ARMS
        if (arm, FIRST_STEP) in cells
    }
    return {"by_step": curves}
