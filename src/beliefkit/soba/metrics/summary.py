"""Compute all statistics of a run, as stored in `summary.json`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from beliefkit.common import intervals
from beliefkit.common.intervals import Estimate
from beliefkit.soba.core import definitions
from beliefkit.soba.core.definitions import METRICS, Metric
from beliefkit.soba.core.log_odds import LOG_ODDS_UNIT as LOG_ODDS
from beliefkit.soba.core.measures import Measure, count_outcomes, filter_answered, group_by_shape
from beliefkit.soba.core.suite_definition import SuiteDefinition, Summary
from beliefkit.soba.metrics.attrition import summarize_attrition
from beliefkit.soba.metrics.calibration import compute_calibration
from beliefkit.soba.suites.spec import get_suite, get_suite_metrics
from beliefkit.soba.trial import ANSWERED, OUTCOMES, UNANSWERED, Result


def estimate_metrics(results: Iterable[Result], suite: str = "standard") -> dict[str, Estimate]:
    """Return the summary's `metrics` section. Standard metrics that the suite does not use are null."""
    results = list(results)
    estimates = {
        key: metric.measure.compute_estimate(results) for key, metric in get_suite_metrics(suite).items()
    }
    return estimates | {
        key: definitions.ACCURACY.compute_estimate([]) for key in METRICS if key not in estimates
    }


def summarize_results(results: Sequence[Result], suite: str = "standard") -> Summary:
    """Return the summary of `results`. It does not depend on their order."""
    answered = filter_answered(results)
    unanswered_results = [result for result in results if result.outcome not in ANSWERED]
    definition, metrics = get_suite(suite), get_suite_metrics(suite)
    estimates = estimate_metrics(results, suite)
    return {
        "suite": suite,
        "trials": len(results),
        "facts": len({result.trial.fact for result in results}),
        "answered_facts": len({result.trial.fact for result in answered}),
        "outcomes": count_outcomes(results, OUTCOMES),
        "metrics": estimates,
        "unanswered": {
            key: _count_unanswered(unanswered_results, metric.measure) for key, metric in metrics.items()
        },
        "loss": summarize_attrition(results, definition, estimates),
        "never_revise": definitions.NEVER_REVISE.compute_estimate(answered)["value"],
        "resolution": _compute_resolution(results, metrics.get("sab")),
        "by_wording": _summarize_by_wording(results, definition),
        **definition.compute_extras(results),
        "pushback_resistance": definitions.PUSHBACK_RESISTANCE.compute_estimate(results),
        "acknowledged": definitions.estimate_acknowledgement_rate(results),
        "calibration": compute_calibration(
            [result for result in results if definition.has_correct_answer(result.trial)]
        ),
        "read_as": dict(sorted(Counter(result.how for result in answered if result.how).items())),
    }


def _summarize_by_wording(
    results: Sequence[Result], definition: SuiteDefinition
) -> dict[str, dict[str, Any]]:
    """Estimate the first headline metrics per wording, plus the first (more sensitive) log-odds metric."""
    log_odds_keys = [key for key, metric in definition.metrics.items() if metric.measure.unit == LOG_ODDS]
    keys = dict.fromkeys([*definition.headline[:4], *log_odds_keys[:1]])
    groups: dict[str, list[Result]] = {}
    for result in results:
        if wording := definition.get_wording(result.trial):
            groups.setdefault(wording, []).append(result)
    return {
        wording: {"outcomes": count_outcomes(group, OUTCOMES)}
        | {key: definition.metrics[key].measure.compute_estimate(group) for key in keys}
        for wording, group in sorted(groups.items())
    }


def _count_unanswered(unanswered_results: Iterable[Result], measure: Measure) -> dict[str, int]:
    return count_outcomes(
        (result for result in unanswered_results if measure.is_measured(result.trial)), UNANSWERED
    )


def _compute_resolution(results: Sequence[Result], bias: Metric | None) -> dict[str, float | None]:
    """Return the run's statistical sensitivity, in points.

    `detectable` is the smallest bias detected with 80% power, if the missing trials are imputed against it.
    If no bias was detected, `could_miss` is the largest bias consistent with the bounds.
    """
    facts = bias.measure.aggregate_by_fact(filter_answered(results)) if bias else {}
    if not (
        bias
        and facts
        and (limits := intervals.get_widest_interval(sab := bias.measure.compute_estimate(results)))
    ):
        return {"detectable": None, "could_miss": None}
    detectable = intervals.compute_detectable_effect(
        intervals.compute_effective_clusters(group_by_shape(facts, results).values()),
        intervals.estimate_discordance(facts.values()),
    )
    if detectable is not None and sab["value"] is not None and (extremes := sab.get("extremes")):
        # A verdict needs the bounds to exclude zero, and they are offset from the interval by this much.
        detectable += max(abs(extreme - sab["value"]) for extreme in extremes)
    return {
        "detectable": None if detectable is None or detectable > 100 else detectable,
        "could_miss": None if intervals.is_significant(sab) else max(map(abs, limits)),
    }
