"""Measure the accuracy of `schema --quantity` and `schema --list` against baselines from the same run.

Usage: python benchmarks/kinds_accuracy.py numbers|lists FOLDER

Each subdirectory has claims.csv (entity, key, value, source) and truth.csv (entity, key, value). A list has
one row per member. Every key of every data set gets that one schema option and no other.
"""

import csv
import json
import logging
import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import accumulate
from math import log
from pathlib import Path
from statistics import fmean, geometric_mean, median, pstdev

from beliefkit import Store

Fact = tuple[str, str]
CRH_ROUNDS = 20


def read_rows_by_fact(path: Path) -> dict[Fact, list[dict[str, str]]]:
    rows = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            rows[row["entity"], row["key"]].append(row)
    return rows


def compute_beliefs(path: Path, keys: set[str], **schema_options: bool) -> dict[Fact, object]:
    with Store(":memory:") as store:
        for key in keys:
            store.schema(key, **schema_options)
        store.import_claims(path)
        return {
            (belief["entity"], belief["key"]): belief["value"]
            for belief in json.loads(store.export(format="json"))
        }


def compute_weighted_median(claims: list[tuple[str, float]], weights: dict[str, float]) -> float:
    """Return the weighted median, or the midpoint if the weight splits evenly between two values."""
    sorted_claims = sorted(claims, key=lambda claim: claim[1])
    cumulative_weights = list(accumulate(weights[source] for source, _ in sorted_claims))
    low, high = (
        bisect_left(cumulative_weights, cumulative_weights[-1] / 2 + epsilon) for epsilon in (-1e-9, 1e-9)
    )
    return (sorted_claims[low][1] + sorted_claims[min(high, len(sorted_claims) - 1)][1]) / 2


def run_crh(claims: dict[Fact, list[tuple[str, float]]]) -> dict[Fact, float]:
    """Run CRH (Li et al., SIGMOD 2014), with absolute distances scaled by each fact's standard deviation."""
    estimates = {fact: median(value for _, value in fact_claims) for fact, fact_claims in claims.items()}
    deviations = {
        fact: pstdev([value for _, value in fact_claims]) or 1 for fact, fact_claims in claims.items()
    }
    for _ in range(CRH_ROUNDS):
        distances = defaultdict(list)
        for fact, fact_claims in claims.items():
            for source, value in fact_claims:
                distances[source].append(abs(value - estimates[fact]) / deviations[fact])
        losses = {source: fmean(source_distances) + 1e-9 for source, source_distances in distances.items()}
        max_loss = max(losses.values())
        weights = {source: -log(loss / max_loss) for source, loss in losses.items()}
        estimates = {
            fact: compute_weighted_median(fact_claims, weights) for fact, fact_claims in claims.items()
        }
    return estimates


def evaluate_numbers(paths: list[Path]) -> None:
    print("| Set | Median | CRH | `--quantity` | Over the better |\n|---|--:|--:|--:|--:|")
    ratios = []
    for path in paths:
        claims = {
            fact: [(row["source"], float(row["value"])) for row in rows]
            for fact, rows in read_rows_by_fact(path).items()
        }
        truth = {
            fact: float(rows[0]["value"])
            for fact, rows in read_rows_by_fact(path.with_name("truth.csv")).items()
        }
        medians = {fact: median(value for _, value in fact_claims) for fact, fact_claims in claims.items()}
        method_estimates = (
            medians,
            run_crh(claims),
            compute_beliefs(path, {key for _, key in claims}, quantity=True),
        )
        errors = [
            fmean(abs(float(estimates[fact]) - value) for fact, value in truth.items())
            for estimates in method_estimates
        ]
        ratios.append(errors[2] / min(errors[:2]))
        print(
            f"| {path.parent.name} | {' | '.join(f'{error:,.3f}' for error in errors)} | {ratios[-1]:.3f} |"
        )
    print(f"| **Geometric mean** | | | | {geometric_mean(ratios):.3f} |")


def select_members_by_share(rows: list[dict[str, str]], is_sufficient: Callable[[float], bool]) -> set[str]:
    source_count = len({row["source"] for row in rows})
    member_counts = Counter(member for member, _ in {(row["value"], row["source"]) for row in rows})
    return {member for member, count in member_counts.items() if is_sufficient(count / source_count)}


def evaluate_lists(paths: list[Path]) -> None:
    print("| Set | Method | Precision | Recall | F1 | Whole list |\n|---|---|--:|--:|--:|--:|")
    for path in paths:
        claims = read_rows_by_fact(path)
        truth = {
            fact: {row["value"] for row in rows}
            for fact, rows in read_rows_by_fact(path.with_name("truth.csv")).items()
        }
        methods = {
            name: {fact: select_members_by_share(rows, is_sufficient) for fact, rows in claims.items()}
            for name, is_sufficient in {
                "union": lambda share: True,
                "majority": lambda share: share > 1 / 2,
                "a quarter": lambda share: share >= 1 / 4,
            }.items()
        }
        beliefs = compute_beliefs(path, {key for _, key in claims}, list=True)
        for name, answers in (
            methods | {"`--list`": {fact: set(members) for fact, members in beliefs.items()}}
        ).items():
            answers = defaultdict(set, answers)
            correct_count = sum(len(answers[fact] & members) for fact, members in truth.items())
            predicted_count, true_count = (
                sum(len(answers[fact]) for fact in truth),
                sum(map(len, truth.values())),
            )
            exact_match_rate = fmean(answers[fact] == members for fact, members in truth.items())
            scores = (
                correct_count / predicted_count,
                correct_count / true_count,
                2 * correct_count / (predicted_count + true_count),
                exact_match_rate,
            )
            print(f"| {path.parent.name} | {name} | {' | '.join(f'{100 * score:.1f}' for score in scores)} |")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("numbers", "lists"):
        sys.exit(__doc__)
    # Setting a schema before the import logs a warning that its key has no claims.
    logging.disable(logging.WARNING)
    {"numbers": evaluate_numbers, "lists": evaluate_lists}[sys.argv[1]](
        sorted(Path(sys.argv[2]).glob("*/claims.csv"))
    )
