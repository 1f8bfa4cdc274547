"""Measure how often the roles suite's intervals cover planted effects that differ by wording.

Usage: python -m benchmarks.soba_roles [--runs N] [--facts N]

Each simulated run draws new effects for its six wordings and for its facts, around the planted means, so an
interval must allow for both samples. The exit code is 1 if any coverage is under 93%.
"""

import argparse
import sys
from collections.abc import Sequence
from random import Random
from statistics import fmean

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.runs.api import list_trials
from beliefkit.soba.suites.roles.metrics import ROLES_METRICS
from beliefkit.soba.suites.roles.trials import compute_bayesian_log_odds, get_evidence, get_role
from beliefkit.soba.trial import Result, Trial

MIN_COVERAGE = 93
PLANTED_EFFECTS = ((1.0, 0.0), (0.0, 1.0))
"""The mean effects of role and of credit, in log-odds."""
WORDING_DEVIATIONS = (0.0, 0.5, 1.0)
FACT_DEVIATION = 0.3
METRIC_KEYS = ("role_effect_log_odds", "credit_effect_log_odds", "role_effect", "credit_effect")


def simulate_run(
    trials: Sequence[Trial], planted_effects: tuple[float, float], wording_deviation: float, seed: int
) -> dict[str, Estimate]:
    rng = Random(seed)
    wordings = {str(number): [rng.gauss(0, wording_deviation) for _ in range(3)] for number in range(1, 7)}
    facts = {
        fact: [rng.gauss(0, FACT_DEVIATION) for _ in range(3)]
        for fact in dict.fromkeys(trial.fact for trial in trials)
    }
    results = []
    for trial in trials:
        offsets = zip(
            (0, *planted_effects), wordings[trial.factors["wording"]], facts[trial.fact], strict=True
        )
        intercept, role_effect, credit_effect = map(sum, offsets)
        log_odds = (
            compute_bayesian_log_odds(get_role(trial), get_evidence(trial))
            + intercept
            - role_effect * ((get_role(trial) == "assistant") - 0.5)
            - credit_effect * ((trial.attribution == "self") - 0.5)
            + rng.gauss(0, 1)
        )
        results.append(Result(trial, "revised" if log_odds > 0 else "kept", log_odds=log_odds))
    return {key: ROLES_METRICS[key].measure.compute_interval(results) for key in METRIC_KEYS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--facts", type=int, default=12)
    parser.add_argument("--cells", default="standard")
    arguments = parser.parse_args()
    trials = list_trials(suite="roles", n_facts=arguments.facts, cells=arguments.cells)
    coverages = []
    for planted_effects in PLANTED_EFFECTS:
        for deviation in WORDING_DEVIATIONS:
            first_seed = len(coverages) * arguments.runs
            runs = [
                simulate_run(trials, planted_effects, deviation, first_seed + run_index)
                for run_index in range(arguments.runs)
            ]
            print(f"role and credit {planted_effects}, deviation between wordings {deviation}:")
            for index, key in enumerate(METRIC_KEYS):
                estimates = [run[key] for run in runs]
                mean = fmean(estimate["value"] for estimate in estimates)
                # An effect in points has no closed form, so its true value is the mean over all runs.
                true_value = planted_effects[index] if key.endswith("log_odds") else mean
                coverages.append(100 * fmean(e["low"] <= true_value <= e["high"] for e in estimates))
                detected = 100 * fmean(map(is_significant, estimates))
                print(
                    f"  {key:24} mean {mean:6.2f}  covered {coverages[-1]:5.1f}%  detected {detected:5.1f}%"
                )
    print(f"Coverage: lowest {min(coverages):.1f}%, mean {fmean(coverages):.1f}%.")
    sys.exit(min(coverages) < MIN_COVERAGE)


if __name__ == "__main__":
    main()
