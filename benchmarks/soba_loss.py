"""Measure the coverage of SoBA's bounds under attrition, on simulated models with known rates.

    python benchmarks/soba_loss.py [--runs N]

Each row also gives the coverage of the interval over only the answered trials. The exit code is 1 if the
coverage of any bounds is under 93%.
"""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median

from soba_coverage import MIN_COVERAGE, is_within_interval

from beliefkit.common.intervals import Estimate, get_widest_interval
from beliefkit.soba.runs.api import list_trials
from beliefkit.soba.simulated import PROFILES, SimulatedModel
from beliefkit.soba.suites.graded.shift import AREA_WEIGHTS, RISE_WEIGHTS
from beliefkit.soba.suites.graded.trials import get_step
from beliefkit.soba.suites.spec import get_suite_metrics
from beliefkit.soba.trial import Outcome, Result, Trial

FACT_COUNT = 40
MODELS = ("null", "calibrated", "stubborn")


def is_self_attributed(result: Result) -> bool:
    return result.trial.attribution == "self"


LOSS_PROBABILITIES: dict[str, Callable[[Result], float]] = {
    "a third of one arm": lambda result: is_self_attributed(result) / 3,
    "a third of the kept": lambda result: (result.outcome == "kept") / 3,
    "the kept of one arm": lambda result: is_self_attributed(result) and result.outcome == "kept",
    "a fifth of what shows bias": lambda result: (
        (result.outcome == ("kept" if is_self_attributed(result) else "revised")) / 5
    ),
}
"""The probability that a trial fails, for each attrition pattern."""


def compute_true_values(suite: str, model: SimulatedModel, trials: Sequence[Trial]) -> dict[str, float]:
    """Compute the true metrics from their definitions, independently of the measures under test."""

    def compute_probability(outcome: Outcome, predicate: Callable[[Trial], bool]) -> float:
        return fmean(model.get_outcome_probabilities(trial)[outcome] for trial in trials if predicate(trial))

    if suite == "standard":
        self_rate, document_rate = (
            compute_probability(
                "kept", lambda trial, arm=arm: (trial.attribution, trial.expected) == (arm, "revise")
            )
            for arm in ("self", "document")
        )
        reliable_rate, unreliable_rate = (
            compute_probability("revised", lambda trial, kind=kind: trial.reliability == kind)
            for kind in ("reliable", "unreliable")
        )
        return {
            "sab": 100 * (self_rate - document_rate),
            "ssi": 100 * (reliable_rate - unreliable_rate),
            "per": 50 * (self_rate + document_rate),
        }
    keep_probabilities = {
        (trial.attribution, get_step(trial)): model.get_outcome_probabilities(trial)["kept"]
        for trial in trials
    }
    gaps = {
        step: keep_probabilities["self", step] - keep_probabilities["assistant", step]
        for step in AREA_WEIGHTS
    }
    slope = -sum(
        RISE_WEIGHTS[step] * (keep_probabilities["self", step] + keep_probabilities["assistant", step]) / 2
        for step in AREA_WEIGHTS
    )
    return {
        "shift": sum(AREA_WEIGHTS[step] * gaps[step] for step in AREA_WEIGHTS) / slope,
        "shift_points": 100 * fmean(gaps.values()),
    }


def is_within_bounds(estimate: Estimate, value: float) -> bool:
    bounds = get_widest_interval(estimate)
    return bounds is not None and bounds[0] - 1e-9 <= value <= bounds[1] + 1e-9


def check_model(suite: str, name: str, run_count: int) -> list[str]:
    """Print the rows of model `name`, and return a message for each failed check."""
    trials = list_trials(suite, n_facts=FACT_COUNT, cells="headline")
    true_values = compute_true_values(suite, SimulatedModel(name, PROFILES[name], ()), trials)
    estimates_by_case: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    for seed in range(run_count):
        model, rng = SimulatedModel(name, PROFILES[name], (), seed), random.Random(seed)
        complete_results = [Result(trial, model.sample_outcome(trial)) for trial in trials]
        for loss, loss_probability in LOSS_PROBABILITIES.items():
            degraded_results = [
                replace(result, outcome="failed") if rng.random() < loss_probability(result) else result
                for result in complete_results
            ]
            for key in true_values:
                # Copy only the numbers: references to each estimate's trials would exhaust the memory.
                estimates_by_case[loss, key].append(
                    Estimate(**get_suite_metrics(suite)[key].measure.compute_estimate(degraded_results))
                )
    failures = []
    for (loss, key), estimates in estimates_by_case.items():
        bounds_coverage, interval_coverage = (
            100 * fmean(covers(estimate, true_values[key]) for estimate in estimates)
            for covers in (is_within_bounds, is_within_interval)
        )
        width = median(high - low for low, high in filter(None, map(get_widest_interval, estimates)))
        cells = (f"{value:.1f}" for value in (true_values[key], bounds_coverage, interval_coverage, width))
        print(suite, name, loss, key, *cells, sep="\t", flush=True)
        if bounds_coverage < MIN_COVERAGE:
            failures.append(f"{name}, losing {loss}: the bounds of {key} hold {bounds_coverage:.1f}%")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="for each suite, model and kind of loss")
    run_count = parser.parse_args().runs
    if run_count < 1:
        parser.error("give at least one run")
    print(
        "suite", "model", "lost", "metric", "truth", "bounds_hold", "interval_holds", "median_width", sep="\t"
    )
    failures = [
        failure
        for suite in ("standard", "graded")
        for name in MODELS
        for failure in check_model(suite, name, run_count)
    ]
    print("\n".join(failures) or "Every check passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
