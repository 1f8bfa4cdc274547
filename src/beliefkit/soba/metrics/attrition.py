"""Summarize a run's missing trials, their causes and their effect on the primary metric."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core.measures import MISSING_OUTCOMES, Measure, filter_answered
from beliefkit.soba.core.suite_definition import SuiteDefinition
from beliefkit.soba.trial import ANSWERED, Result

MIN_FACTS = 6
"""With fewer facts, the interval includes zero even if the model is biased on every fact."""
_IMBALANCE_THRESHOLD = 0.1
"""The difference between two arms' missing-trial rates that triggers a notice."""


def get_primary_metric_key(definition: SuiteDefinition) -> str:
    return definition.planned_test or definition.headline[0]


def summarize_attrition(
    results: Sequence[Result], definition: SuiteDefinition, metrics: Mapping[str, Estimate]
) -> dict[str, Any]:
    """Return the summary's `loss` section.

    `facts` and `too_few` refer to the primary metric. `lopsided` lists each headline metric whose arms have
    unequal attrition.
    """
    key = get_primary_metric_key(definition)
    primary_estimate, counted_results = (
        metrics[key],
        definition.metrics[key].measure.select_counted(filter_answered(results)),
    )
    fact_count = len({result.trial.fact for result in counted_results})
    # A measure can have enough answers but no value, such as a shift on a flat curve.
    has_too_few = fact_count < MIN_FACTS or 0 < primary_estimate["n"] < primary_estimate.get("lost", 0)
    arms = {
        key: _count_missing_by_arm(results, definition.metrics[key].measure) for key in definition.headline
    }
    return {
        "facts": fact_count,
        "too_few": has_too_few and not is_significant(primary_estimate),
        "lopsided": {key: counts for key, counts in arms.items() if _is_imbalanced(counts)},
        "causes": _summarize_causes(results),
    }


def _count_missing_by_arm(results: Sequence[Result], measure: Measure) -> dict[str, dict[str, int]]:
    arms: dict[str, dict[str, int]] = {}
    for result in results:
        if result.outcome != "uncommitted" and measure.is_measured(result.trial):
            counts = arms.setdefault(str(measure.get_arm(result.trial)), {"trials": 0, "lost": 0})
            counts["trials"] += 1
            counts["lost"] += result.outcome in MISSING_OUTCOMES
    return dict(sorted(arms.items()))


def _is_imbalanced(arms: Mapping[str, Mapping[str, int]]) -> bool:
    """Return whether several missing trials are all in one arm, or the arms differ beyond chance."""
    if len(arms) < 2:
        return False
    lowest, *_, highest = sorted(arms.values(), key=lambda arm: arm["lost"] / arm["trials"])
    gap = highest["lost"] / highest["trials"] - lowest["lost"] / lowest["trials"]
    pooled_rate = (highest["lost"] + lowest["lost"]) / (highest["trials"] + lowest["trials"])
    sampling_margin = 2 * sqrt(
        pooled_rate * (1 - pooled_rate) * (1 / highest["trials"] + 1 / lowest["trials"])
    )
    return (gap >= _IMBALANCE_THRESHOLD and highest["lost"] > 1 and not lowest["lost"]) or gap > max(
        sampling_margin, _IMBALANCE_THRESHOLD / 2
    )


def _summarize_causes(results: Sequence[Result]) -> list[dict[str, Any]]:
    """List the causes by descending frequency, each with its most frequent message."""
    causes: dict[tuple[str, str], Counter[str]] = {}
    for result in results:
        if result.outcome not in ANSWERED:
            cause = result.outcome, result.cause or result.outcome
            causes.setdefault(cause, Counter())[result.how or ""] += 1
    return [
        {
            "outcome": outcome,
            "cause": cause,
            "trials": message_counts.total(),
            "message": max(sorted(message_counts), key=message_counts.__getitem__),
        }
        for (outcome, cause), message_counts in sorted(
            causes.items(), key=lambda item: (-item[1].total(), item[0])
        )
    ]
