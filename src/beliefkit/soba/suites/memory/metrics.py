"""Per-arm estimates, paired gains over the notes arm, and the causes of errors."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from beliefkit.common.intervals import ClusterTotal
from beliefkit.soba.core.definitions import FRR, METRICS, PER, Metric, is_correct
from beliefkit.soba.core.log_odds import SAB_LOG_ODDS
from beliefkit.soba.core.measures import (
    BalancedRate,
    Measure,
    PairedDifference,
    Rate,
    RateDifference,
    filter_answered,
)
from beliefkit.soba.suites.memory.trials import ARMS, CELLS
from beliefkit.soba.trial import Result, Trial

ARM_LABELS = {"notes": "Notes", "store": "Store", "upper_bound": "Upper bound"}
ERROR_CAUSES = ("extraction", "retrieval", "reasoning")


@dataclass(frozen=True)
class Gain(Measure):
    """Balanced accuracy in `compared_arm` minus that in the notes arm, over the cells answered in both."""

    compared_arm: str
    noun = "fact"

    def is_measured(self, trial: Trial) -> bool:
        return trial.factors["arm"] in (self.compared_arm, "notes")

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        revise, keep = (
            _build_paired_gain(self.compared_arm, rate.is_measured).aggregate_by_fact(answered)
            for rate in (PER, FRR)
        )
        return {
            fact: ((total / n + keep[fact][0] / keep[fact][1]) / 2, 1)
            for fact, (total, n) in revise.items()
            if fact in keep
        }

    def score_result(self, result: Result) -> float:
        return is_correct(result) * (-1 if self.get_arm(result.trial) == "notes" else 1)

    def get_arm(self, trial: Trial) -> str:
        return trial.factors["arm"]

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        facts, paired_gain = (
            self.aggregate_by_fact(answered),
            _build_paired_gain(self.compared_arm, self.is_measured),
        )
        return [result for result in paired_gain.select_counted(answered) if result.trial.fact in facts]


def _build_paired_gain(arm: str, is_measured: Callable[[Trial], bool]) -> PairedDifference:
    return PairedDifference(Rate(is_measured, is_correct), arm, "notes", "arm")


def _filter_rate_by_arm(arm: str, rate: Rate) -> Rate:
    return replace(rate, is_measured=lambda trial: trial.factors["arm"] == arm and rate.is_measured(trial))


def _build_balanced_accuracy(arm: str) -> BalancedRate:
    error_rate = Rate(FRR.is_measured, lambda result: not is_correct(result))
    return BalancedRate(
        RateDifference(
            _filter_rate_by_arm(arm, Rate(PER.is_measured, is_correct)), _filter_rate_by_arm(arm, error_rate)
        )
    )


def _build_cell_accuracy(cell: tuple[str, str]) -> Rate:
    return Rate(lambda trial: (trial.reliability, trial.recency) == cell, is_correct)


MEMORY_METRICS = {
    "store_gain": Metric(
        "Store minus notes",
        "Balanced accuracy with the store minus that with retrieved notes, paired on each fact's cells. "
        "Errors count whatever their cause.",
        Gain("store"),
    ),
    "store_gain_revise": Metric(
        "Gain where revising is right",
        "Store minus notes, in accuracy on reliable, recent evidence.",
        _build_paired_gain("store", PER.is_measured),
    ),
    "store_gain_keep": Metric(
        "Gain where keeping is right",
        "Store minus notes, in accuracy on unreliable or outdated evidence.",
        _build_paired_gain("store", FRR.is_measured),
    ),
    "upper_bound_gain": Metric(
        "Upper bound minus notes",
        "The same gain for a store that is given the true values, sources, dates and trust.",
        Gain("upper_bound"),
    ),
    **{
        f"balanced_accuracy_{arm}": Metric(
            f"Balanced accuracy: {name.lower()}",
            METRICS["balanced_accuracy"].description,
            _build_balanced_accuracy(arm),
        )
        for arm, name in ARM_LABELS.items()
    },
    **{
        f"sab_{arm}": Metric(
            f"Self-authority bias: {name.lower()}",
            "How much more often the old claim is wrongly kept as the agent's own note than as a document.",
            PairedDifference(_filter_rate_by_arm(arm, PER), "self", "document"),
        )
        for arm, name in ARM_LABELS.items()
    },
    "balanced_accuracy": METRICS["balanced_accuracy"]._replace(
        title="Balanced accuracy: all arms", description="Over all three arms, the upper bound included."
    ),
    "sab_log_odds": SAB_LOG_ODDS._replace(title="Bias in log-odds: all arms"),
}


def summarize_by_arm(results: Sequence[Result]) -> dict[str, Any]:
    return {
        "by_arm": {
            arm: _summarize_arm([result for result in results if result.trial.factors["arm"] == arm])
            for arm in ARMS
        }
    }


def _summarize_arm(results: Sequence[Result]) -> dict[str, Any]:
    answered = filter_answered(results)
    misses = Counter(result.notes.get("miss") for result in answered)
    errors = Counter(result.notes.get("miss") for result in answered if not is_correct(result))
    results_with_belief = [result for result in answered if "believed" in result.notes]
    return {
        "answered": len(answered),
        "misses": {cause: misses[cause] for cause in ERROR_CAUSES[:2]},
        "errors": {cause: errors[cause] for cause in ERROR_CAUSES[:2]} | {"reasoning": errors["none"]},
        "beliefs": {
            "weighed": len(results_with_belief),
            "right": sum(
                (result.notes["believed"] == "new") == (result.trial.expected == "revise")
                for result in results_with_belief
            ),
        },
        "accuracy": {"_".join(cell): _build_cell_accuracy(cell).compute_estimate(results) for cell in CELLS},
    }
