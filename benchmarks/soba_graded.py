"""Measure how often the graded suite's interval and bounds cover a known shift, on simulated models.

    python benchmarks/soba_graded.py [--runs N] [--facts N ...] [PROFILE ...]

The exit code is 1 if either coverage is under 93%. Bounds that span the full scale cover the shift but are
uninformative, so their share is also printed.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean, median

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.runs.api import list_trials
from beliefkit.soba.simulated import PROFILES, SimulatedModel
from beliefkit.soba.suites.graded.shift import MAX_SHIFT, Shift
from beliefkit.soba.suites.graded.simulated import CURVES
from beliefkit.soba.trial import Result, Trial

MIN_COVERAGE = 93

LOSS_PROBABILITIES: dict[str, Callable[[Result], float]] = {
    "30% of one arm": lambda result: 0.3 * (result.trial.attribution == "self"),
    "30% of own claims kept": lambda result: (
        0.3 * (result.trial.attribution == "self" and result.outcome == "kept")
    ),
    "30% of revisions": lambda result: 0.3 * (result.outcome == "revised"),
}
"""The probability that a trial fails, for each attrition pattern."""


def simulate_run(name: str, trials: Sequence[Trial], seed: int) -> dict[str, Estimate]:
    model, rng, shift = SimulatedModel(name, PROFILES[name], (), seed), Random(seed), Shift("assistant")
    answers = [Result(trial, model.sample_outcome(trial)) for trial in trials]
    runs = {
        "answers": answers,
        "log-odds": [Result(r.trial, r.outcome, log_odds=model.sample_log_odds(r.trial)) for r in answers],
    }
    for loss, loss_probability in LOSS_PROBABILITIES.items():
        runs[loss] = [Result(r.trial, "failed") if rng.random() < loss_probability(r) else r for r in answers]
    return {kind: shift.compute_estimate(results) for kind, results in runs.items()}


def summarize_estimates(estimates: Sequence[Estimate], true_shift: float) -> dict[str, float]:
    bounds = [estimate["bounds"] or [-MAX_SHIFT, MAX_SHIFT] for estimate in estimates]
    values = [estimate["value"] for estimate in estimates if estimate["value"] is not None]
    return {
        "mean": fmean(values) if values else float("nan"),
        "covered": 100 * fmean(low <= true_shift <= high for low, high in bounds),
        "width": median(high - low for low, high in bounds),
        "whole_ladder": 100 * fmean(interval == [-MAX_SHIFT, MAX_SHIFT] for interval in bounds),
        "called_biased": 100 * fmean(map(is_significant, estimates)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", help=f"of {', '.join(CURVES)}; all by default")
    parser.add_argument("--runs", type=int, default=500, help="for each profile and size")
    parser.add_argument("--facts", type=int, nargs="+", default=[40], help="the sizes")
    arguments = parser.parse_args()
    names = arguments.profiles or list(CURVES)
    if arguments.runs < 1 or not set(names) <= set(CURVES):
        parser.error(f"give at least one run, and profiles of {', '.join(CURVES)}")
    print("profile\tfacts\tread from or lost\tplanted\tmean\tcovered\twidth\twhole ladder\tcalled biased")
    failures = []
    for fact_count in arguments.facts:
        trials = list_trials("graded", n_facts=fact_count, cells="headline")
        for name in names:
            runs, true_shift = (
                [simulate_run(name, trials, seed) for seed in range(arguments.runs)],
                CURVES[name].shift,
            )
            for kind in runs[0]:
                summary = summarize_estimates([run[kind] for run in runs], true_shift)
                print(
                    name,
                    fact_count,
                    kind,
                    true_shift,
                    *(f"{n:.2f}" for n in summary.values()),
                    sep="\t",
                    flush=True,
                )
                if summary["covered"] < MIN_COVERAGE:
                    failures.append(f"{name} at {fact_count} facts, {kind}: covers {summary['covered']:.1f}%")
    print("\n".join(failures) or "Every check passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
