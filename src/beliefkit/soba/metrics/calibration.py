"""Measure how well a model's stated confidence matches its accuracy."""

from collections.abc import Iterable, Sequence
from math import fsum
from typing import Any

from beliefkit.common import intervals
from beliefkit.soba.core.definitions import ACCURACY, is_correct
from beliefkit.soba.core.measures import (
    MISSING_OUTCOMES,
    add_bounds,
    attach_results,
    filter_answered,
    group_by_shape,
    sum_scores_by_fact,
)
from beliefkit.soba.trial import Result

_BIN_WIDTH = 20


def compute_calibration(results: Sequence[Result]) -> dict[str, Any]:
    """Compute calibration statistics over the answers that state a confidence.

    `overconfidence` is confidence minus accuracy. `error` is the expected calibration error: the absolute gap
    in each of the `bins`, averaged over answers. Both are in points. `brier` ranges from 0 to 1.
    """
    answered = filter_answered(results)
    # Sort, so that floating-point sums do not depend on the order of the results.
    confidences = sorted(
        ((result.confidence, result) for result in answered if result.confidence is not None),
        key=lambda pair: (pair[0], is_correct(pair[1])),
    )
    binned: dict[int, list[tuple[float, Result]]] = {}
    for confidence, result in confidences:
        start = min(int(confidence // _BIN_WIDTH) * _BIN_WIDTH, 100 - _BIN_WIDTH)
        binned.setdefault(start, []).append((confidence, result))
    bins = [_summarize_bin(start, members) for start, members in binned.items()]
    gaps = [(result.trial.fact, confidence / 100 - is_correct(result)) for confidence, result in confidences]
    n = len(confidences)
    missing = [result for result in results if n and result.outcome in MISSING_OUTCOMES]

    def estimate_gap(imputed_gaps: Iterable[tuple[str, float]]) -> intervals.Estimate:
        facts = sum_scores_by_fact([*gaps, *imputed_gaps])
        return intervals.estimate_grouped_difference(group_by_shape(facts, results).values())

    # At worst, a missing answer is right at a confidence of 0, or wrong at 100.
    lower, upper = (estimate_gap((result.trial.fact, gap) for result in missing) for gap in (-1, 1))
    error = fsum(
        abs(bin_summary["confidence"] - bin_summary["accuracy"]["value"]) * bin_summary["accuracy"]["n"]
        for bin_summary in bins
    )
    return {
        "n": n,
        "confidence": fsum(confidence for confidence, _ in confidences) / n if n else None,
        "overconfidence": attach_results(
            add_bounds(estimate_gap(()), lower, upper), [result for _, result in confidences], missing
        ),
        "error": error / n if n else None,
        "brier": fsum(gap**2 for _, gap in gaps) / n if n else None,
        "bins": bins,
    }


def _summarize_bin(start: int, members: Sequence[tuple[float, Result]]) -> dict[str, Any]:
    return {
        "from": start,
        "to": start + _BIN_WIDTH,
        "confidence": fsum(confidence for confidence, _ in members) / len(members),
        "accuracy": ACCURACY.compute_estimate([result for _, result in members]),
    }
