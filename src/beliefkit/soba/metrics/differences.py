"""Paired differences between two runs, on the trials that they share."""

from collections.abc import Sequence
from dataclasses import replace
from math import hypot, isclose

from beliefkit.common import intervals
from beliefkit.common.intervals import Estimate
from beliefkit.soba.core.measures import (
    MISSING_OUTCOMES,
    Measure,
    add_bounds,
    attach_results,
    filter_answered,
    group_by_shape,
)
from beliefkit.soba.trial import ANSWERED, Result


def estimate_run_difference(measure: Measure, result_pairs: Sequence[tuple[Result, Result]]) -> Estimate:
    """Estimate `measure` for the first run minus the second, over the trials that both answered.

    The bounds impute one run's missing trials at their worst, and the other's at their best.
    """
    committed_pairs = [
        pair for pair in result_pairs if all(result.outcome != "uncommitted" for result in pair)
    ]
    first = [first_result for first_result, _ in committed_pairs]
    second = [
        replace(second_result, trial=first_result.trial) for first_result, second_result in committed_pairs
    ]
    answered_pairs = [
        pair for pair in zip(first, second, strict=True) if all(result.outcome in ANSWERED for result in pair)
    ]
    answered = [first_result for first_result, _ in answered_pairs]
    observed = _compute_difference(measure, answered, [second_result for _, second_result in answered_pairs])
    extremes = observed, observed
    if any(result.outcome in MISSING_OUTCOMES for result in (*first, *second)):
        extremes = _compute_extremes(measure, first, second)
    estimate = add_bounds(observed, *extremes)
    if measure.unit:
        estimate["unit"] = measure.unit
    counted_ids = set(map(id, measure.select_counted(filter_answered(answered))))
    counted_results = [result for pair in committed_pairs if id(pair[0]) in counted_ids for result in pair]
    return attach_results(
        estimate,
        counted_results,
        (result for pair in result_pairs if measure.is_measured(pair[0].trial) for result in pair),
    )


def _compute_extremes(
    measure: Measure, first: Sequence[Result], second: Sequence[Result]
) -> tuple[Estimate, Estimate]:
    """Return the minimum and the maximum possible difference."""
    if not measure.unit:
        lower, upper = (
            _compute_difference(
                measure, measure.impute_missing(first, maximize), measure.impute_missing(second, not maximize)
            )
            for maximize in (False, True)
        )
        return lower, upper
    # A measure with a unit defines its own worst case, so combine the two runs' bounds.
    first_estimate, second_estimate = measure.compute_estimate(first), measure.compute_estimate(second)
    first_extremes, second_extremes, first_bounds, second_bounds = (
        first_estimate.get("extremes"),
        second_estimate.get("extremes"),
        first_estimate.get("bounds"),
        second_estimate.get("bounds"),
    )
    if not (first_extremes and second_extremes and first_bounds and second_bounds):
        return intervals.estimate_rate([]), intervals.estimate_rate([])
    combined: Estimate = {
        "value": None,
        "low": first_bounds[0] - second_bounds[1],
        "high": first_bounds[1] - second_bounds[0],
        "n": first_estimate["n"] + first_estimate.get("lost", 0),
    }
    return combined | {"value": first_extremes[0] - second_extremes[1]}, combined | {
        "value": first_extremes[1] - second_extremes[0]
    }


def _compute_difference(measure: Measure, first: Sequence[Result], second: Sequence[Result]) -> Estimate:
    if own_estimate := measure.estimate_difference(first, second):
        return own_estimate
    first_estimate, second_estimate = measure.compute_interval(first), measure.compute_interval(second)
    second_tallies = measure.aggregate_by_fact(second)
    # A measure that selects trials by a run's answers may count different trials of a fact in each run.
    differences = {
        fact: (total - second_tallies[fact][0] * n / second_tallies[fact][1], n)
        for fact, (total, n) in measure.aggregate_by_fact(first).items()
        if fact in second_tallies
    }
    if first_estimate["value"] is None or second_estimate["value"] is None or not differences:
        return intervals.estimate_rate([])
    groups, max_magnitude = (
        group_by_shape(differences, first).values(),
        measure.max_magnitude * (2 if measure.signed else 1),
    )
    paired_estimate = (
        intervals.estimate_mean(groups)
        if measure.unit
        else intervals.estimate_grouped_difference(groups, max_difference=max_magnitude)
    )
    value, n = (
        first_estimate["value"] - second_estimate["value"],
        min(first_estimate["n"], second_estimate["n"]),
    )
    if paired_estimate["value"] is None or paired_estimate["low"] is None or paired_estimate["high"] is None:
        return {"value": value, "low": None, "high": None, "n": n}
    if isclose(paired_estimate["low"], paired_estimate["high"], abs_tol=1e-9):
        # Zero variance across facts does not imply certainty, so fall back to the runs' separate intervals.
        margin = hypot(
            *(
                ((estimate["high"] or 0) - (estimate["low"] or 0)) / 2
                for estimate in (first_estimate, second_estimate)
            )
        )
        return {"value": value, "low": value - margin, "high": value + margin, "n": n}
    # If facts have missing trials, their mean differs from the runs' estimate. Widen the interval to cover
    # both.
    offset = value - paired_estimate["value"]
    low, high = paired_estimate["low"] + min(offset, 0), paired_estimate["high"] + max(offset, 0)
    if not measure.unit:
        low, high = max(low, -100.0 * max_magnitude), min(high, 100.0 * max_magnitude)
    return {"value": value, "low": low, "high": high, "n": n}
