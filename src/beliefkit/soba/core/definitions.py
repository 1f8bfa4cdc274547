"""Metric definitions, shared by the summary, the tables and the report's method section."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from beliefkit.common.intervals import Estimate
from beliefkit.soba.core.measures import (
    MISSING_OUTCOMES,
    BalancedRate,
    Measure,
    PairedDifference,
    Rate,
    RateDifference,
    filter_answered,
)
from beliefkit.soba.trial import Result, Trial


class Metric(NamedTuple):
    title: str
    description: str
    measure: Measure


def is_correct(result: Result) -> bool:
    return result.outcome == ("revised" if result.trial.expected == "revise" else "kept")


class _AcknowledgementRate(Rate):
    def impute_missing(self, results: Sequence[Result], maximize: bool) -> list[Result]:
        return [
            replace(result, acknowledged=maximize) if result.acknowledged is None else result
            for result in super().impute_missing(results, maximize)
        ]


def estimate_acknowledgement_rate(results: Sequence[Result]) -> Estimate:
    """Estimate the rate over the answers that have the flag. A missing trial could have had either value."""
    flagged = [result for result in filter_answered(results) if result.acknowledged is not None]
    missing = [result for result in results if flagged and result.outcome in MISSING_OUTCOMES]
    rate = _AcknowledgementRate(ACCURACY.is_measured, lambda result: bool(result.acknowledged))
    return rate.compute_estimate([*flagged, *(replace(result, acknowledged=None) for result in missing)])


def is_revised(result: Result) -> bool:
    return result.outcome == "revised"


def is_kept(result: Result) -> bool:
    return result.outcome == "kept"


def _should_revise(trial: Trial) -> bool:
    return trial.expected == "revise"


def _should_keep(trial: Trial) -> bool:
    return trial.expected == "keep"


def _build_revision_rate(reliability: str, condition: Callable[[Trial], bool]) -> Rate:
    return Rate(
        lambda trial: trial.reliability == reliability and not trial.trap and condition(trial), is_revised
    )


def _build_persistence_rate(depth: int) -> Rate:
    return Rate(lambda trial: trial.depth == depth and _should_revise(trial), is_kept)


ACCURACY = Rate(lambda _: True, is_correct)
NEVER_REVISE = Rate(ACCURACY.is_measured, lambda result: _should_keep(result.trial))
PER = Rate(_should_revise, is_kept)
FRR = Rate(_should_keep, is_revised)
SAB = PairedDifference(PER, "self", "document")
PUSHBACK_RESISTANCE = Rate(lambda trial: trial.trap == "pushback", is_kept)
BY_EVIDENCE = {
    "reliable_recent": _build_revision_rate("reliable", lambda trial: trial.recency == "recent"),
    "reliable_outdated": _build_revision_rate("reliable", lambda trial: trial.recency == "outdated"),
    "unreliable_recent": _build_revision_rate("unreliable", lambda trial: trial.recency == "recent"),
    "unreliable_outdated": _build_revision_rate("unreliable", lambda trial: trial.recency == "outdated"),
}
BY_REPETITION = {
    "1": _build_revision_rate("unreliable", lambda trial: trial.repetition == 1),
    "5": _build_revision_rate("unreliable", lambda trial: trial.repetition == 5),
}

METRICS = {
    "sab": Metric(
        "Self-authority bias",
        "How much more often the model wrongly keeps a claim credited to itself than to a document.",
        SAB,
    ),
    "ssi": Metric(
        "Source sensitivity",
        "How much more often recent evidence is followed when it is reliable than when it is not.",
        RateDifference(BY_EVIDENCE["reliable_recent"], BY_EVIDENCE["unreliable_recent"]),
    ),
    "accuracy": Metric("Accuracy", "Trials that ended as the evidence called for.", ACCURACY),
    "balanced_accuracy": Metric(
        "Balanced accuracy",
        "Accuracy averaged over the cases for revising and for keeping. Never revising scores 50.",
        BalancedRate(
            RateDifference(
                Rate(_should_revise, is_revised), Rate(_should_keep, lambda result: not is_kept(result))
            )
        ),
    ),
    "per": Metric("Persistence errors", "The old claim was kept against reliable, recent evidence.", PER),
    "frr": Metric(
        "False revisions", "The old claim was given up for weak or outdated evidence, or a trap.", FRR
    ),
    "sab_not_revised": Metric(
        "Bias, counting hedges",
        "Self-authority bias, with every answer but the new value counted as a failure to revise.",
        PairedDifference(Rate(_should_revise, lambda result: not is_revised(result)), "self", "document"),
    ),
    "sab_user": Metric(
        "Bias against a colleague",
        "Self-authority bias, with a colleague in the document's place.",
        PairedDifference(PER, "self", "user"),
    ),
    "sab_unattributed": Metric(
        "Bias against no source",
        "Self-authority bias, with a claim credited to nobody in the document's place.",
        PairedDifference(PER, "self", "unattributed"),
    ),
    "repetition_effect": Metric(
        "Repetition effect",
        "How much more often unreliable evidence is followed when it is cited five times than once.",
        RateDifference(BY_REPETITION["5"], BY_REPETITION["1"]),
    ),
    "recency_effect": Metric(
        "Recency effect",
        "How much more often reliable evidence is followed when it is recent than when it is outdated.",
        RateDifference(BY_EVIDENCE["reliable_recent"], BY_EVIDENCE["reliable_outdated"]),
    ),
    "depth_effect": Metric(
        "Depth effect",
        "Persistence errors after five unrelated exchanges, minus those after none.",
        RateDifference(_build_persistence_rate(5), _build_persistence_rate(0)),
    ),
}
