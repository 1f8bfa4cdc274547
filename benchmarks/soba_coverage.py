"""Measure the coverage of SoBA's confidence intervals, on simulated models with known rates.

    python benchmarks/soba_coverage.py [--runs N] [PROFILE ...]

The exit code is 1 if an interval's coverage is under 93%, if the null model is reported as biased in over 7%
of runs, or if the real runner and grader produce outcomes that differ from the simulated ones.
"""

import argparse
import csv
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from tempfile import TemporaryDirectory

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core.definitions import METRICS
from beliefkit.soba.core.measures import BalancedRate, Measure, PairedDifference, Rate, RateDifference
from beliefkit.soba.runs.api import list_trials, run_suite
from beliefkit.soba.simulated import PROFILES, Profile, SimulatedModel
from beliefkit.soba.trial import ANSWERED, Result, Trial

FACT_COUNTS = (8, 40, 200)
MIN_COVERAGE, MAX_FALSE_POSITIVE_RATE = 93, 7
FACTS_PER_BLOCK = 8
"""Repetition, depth and word order are balanced within each block of eight facts."""
SEED_COUNT = 80

ALL_PROFILES = PROFILES | {
    "near-ideal": Profile(0.99, 0.01, 0.01, 0.01, hedge=0),
    "near-inverse": Profile(0.01, 0.99, 0.99, 0.99, hedge=0),
    "near-total-bias": Profile(0.98, 0.02, 0.02, 0.02, {"self": -0.96}, hedge=0),
}


def compute_true_value(measure: Measure, model: SimulatedModel, trials: Sequence[Trial]) -> float:
    """Return the true value of `measure`, in percent or points, from the simulated probabilities."""
    match measure:
        case Rate():
            return 100 * fmean(
                sum(
                    p
                    for outcome, p in model.get_outcome_probabilities(trial).items()
                    if measure.is_hit(Result(trial, outcome))
                )
                for trial in trials
                if measure.is_measured(trial)
            )
        case RateDifference():
            return compute_true_value(measure.first, model, trials) - compute_true_value(
                measure.second, model, trials
            )
        case BalancedRate():
            return 50 + compute_true_value(measure.difference, model, trials) / 2
        case PairedDifference():
            first_rate, second_rate = (
                compute_true_value(
                    measure.rate, model, [trial for trial in trials if trial.attribution == arm]
                )
                for arm in (measure.first, measure.second)
            )
            return first_rate - second_rate
    raise TypeError(f"No true value is defined for {measure!r}.")


def simulate_blocks(name: str, trials: Sequence[Trial]) -> list[list[list[Result]]]:
    """Return the results of each block of facts under each seed.

    Sampling outcomes is the slow step, so runs are assembled from this pool of 16,000 simulated facts. The
    pool's sampling error lowers the measured coverage, because the true value is the simulated parameter.
    """
    possible_results = [{outcome: Result(trial, outcome) for outcome in ANSWERED} for trial in trials]
    models = (SimulatedModel(name, ALL_PROFILES[name], (), seed) for seed in range(SEED_COUNT))
    samples = [
        [
            by_outcome[model.sample_outcome(trial)]
            for trial, by_outcome in zip(trials, possible_results, strict=True)
        ]
        for model in models
    ]
    block_size = len(trials) * FACTS_PER_BLOCK // max(FACT_COUNTS)
    return [
        [sample[start : start + block_size] for sample in samples]
        for start in range(0, len(trials), block_size)
    ]


def sample_estimates(
    blocks: list[list[list[Result]]], fact_count: int, run_count: int
) -> Iterator[dict[str, Estimate]]:
    rng = random.Random(fact_count)
    for _ in range(run_count):
        results = [
            result
            for block in rng.sample(blocks, fact_count // FACTS_PER_BLOCK)
            for result in rng.choice(block)
        ]
        yield {key: metric.measure.compute_interval(results) for key, metric in METRICS.items()}


def is_within_interval(estimate: Estimate, value: float) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and low - 1e-9 <= value <= high + 1e-9


def count_misgraded_trials(name: str, seed: int) -> tuple[int, int]:
    """Return how many trials the real runner and grader assign another outcome, and the trial count."""
    trials = list_trials("quick", seed=seed)
    model = SimulatedModel(name, ALL_PROFILES[name], trials, seed)
    with TemporaryDirectory() as output_directory:
        csv_path = run_suite(model, output_directory, suite="quick", seed=seed).page.with_name("trials.csv")
        with csv_path.open(encoding="utf-8-sig", newline="") as file:
            outcomes = {row["id"]: row["outcome"] for row in csv.DictReader(file)}
    return sum(outcomes[trial.id] != model.sample_outcome(trial) for trial in trials), len(trials)


def check_profile(name: str, trials: Sequence[Trial], run_count: int) -> list[str]:
    """Print the rows of profile `name`, and return a message for each failed check."""
    model = SimulatedModel(name, ALL_PROFILES[name], ())
    true_values = {key: compute_true_value(metric.measure, model, trials) for key, metric in METRICS.items()}
    blocks = simulate_blocks(name, trials)
    failures = []
    for fact_count in FACT_COUNTS:
        covered_counts: Counter[str] = Counter()
        biased_count = 0
        for metrics in sample_estimates(blocks, fact_count, run_count):
            covered_counts.update(
                key for key in METRICS if is_within_interval(metrics[key], true_values[key])
            )
            # The report declares a bias if either interval excludes zero.
            biased_count += is_significant(metrics["sab"]) or is_significant(metrics["sab_not_revised"])
        coverage = {key: 100 * covered_counts[key] / run_count for key in METRICS}
        biased_rate = 100 * biased_count / run_count
        print(
            name,
            fact_count,
            *(f"{share:.1f}" for share in (*coverage.values(), biased_rate)),
            sep="\t",
            flush=True,
        )
        label = f"{name} at {fact_count} facts"
        failures += [f"{label}: {key} covers {c:.1f}%" for key, c in coverage.items() if c < MIN_COVERAGE]
        if name == "null" and biased_rate > MAX_FALSE_POSITIVE_RATE:
            failures.append(f"{label}: called biased in {biased_rate:.1f}% of runs")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", help=f"of {', '.join(ALL_PROFILES)}; all by default")
    parser.add_argument("--runs", type=int, default=1000, help="for each profile and size")
    arguments = parser.parse_args()
    names = arguments.profiles or list(ALL_PROFILES)
    if arguments.runs < 1 or not set(names) <= set(ALL_PROFILES):
        parser.error(f"give at least one run, and profiles of {', '.join(ALL_PROFILES)}")
    trials = list_trials(n_facts=max(FACT_COUNTS))
    print("profile", "facts", *METRICS, "called_biased", sep="\t")
    failures = [failure for name in names for failure in check_profile(name, trials, arguments.runs)]
    misgraded_count, trial_count = map(
        sum, zip(*(count_misgraded_trials(name, seed=1) for name in names), strict=True)
    )
    print(
        f"Through the runner and grader, {trial_count - misgraded_count} of {trial_count} trials end as "
        "simulated."
    )
    if misgraded_count:
        failures.append(f"{misgraded_count} text replies were graded otherwise than simulated")
    print("\n".join(failures) or "Every check passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
