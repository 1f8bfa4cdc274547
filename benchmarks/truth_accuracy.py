"""Measure the accuracy and calibration of a default import on truth-discovery data sets.

Usage: python benchmarks/truth_accuracy.py FOLDER

Each directory in FOLDER contains claims.csv (entity, key, value, source, and optionally observed_at) and
truth.csv. Probabilities are scored on the disputed facts that have a true value: on each complete data set,
and on subsets of two and three sources. Each subset is imported separately, and the subsets of one data set
are scored together.
"""

import csv
import json
import sys
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from beliefkit import Store

Fact = tuple[str, str]
Answers = dict[Fact, str]
Claims = list[dict[str, str]]
Predictions = list[tuple[float, bool]]
"""Each belief's probability, and whether the belief is correct."""

SUBSET_SIZES = {"pairs": 2, "trios": 3}
MAX_GROUPS, MAX_CANDIDATES = 3, 40
"""The maximum number of source groups per size, and of the largest sources to choose them from."""
BIN_COUNT, HIGH_PROBABILITY = 5, 0.95


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def compute_majority_accuracy(claims: list[dict[str, str]], truth: Answers) -> float:
    """Score a majority vote over each source's latest claim. A tie scores its share of correct values."""
    votes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for claim in sorted(claims, key=lambda claim: claim.get("observed_at", "")):
        votes[claim["entity"], claim["key"]][claim["source"]] = claim["value"]
    scores = []
    for fact, value in truth.items():
        counts = Counter(votes[fact].values())
        leaders = [claimed for claimed, count in counts.items() if count == max(counts.values())]
        scores.append(1 / len(leaders) if value in leaders else 0)
    return 100 * mean(scores)


def compute_beliefs(claims: Claims) -> dict[Fact, dict[str, Any]]:
    """Import `claims` with default settings, and return the beliefs by fact."""
    with TemporaryDirectory() as temporary_directory, Store(":memory:") as store:
        path = Path(temporary_directory, "claims.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(claims[0]))
            writer.writeheader()
            writer.writerows(claims)
        store.import_claims(path)
        beliefs = {(b["entity"], b["key"]): b for b in map(json.loads, (store.export() or "").splitlines())}
    if missing := {(claim["entity"], claim["key"]) for claim in claims} - beliefs.keys():
        sys.exit(f"{len(missing)} facts have no belief")
    return beliefs


def split_by_source_group(claims: Claims, size: int) -> list[Claims]:
    """Return the claims of the disjoint groups of `size` sources that share the most facts."""
    facts: dict[str, set[Fact]] = defaultdict(set)
    for claim in claims:
        facts[claim["source"]].add((claim["entity"], claim["key"]))
    top_sources = sorted(facts, key=lambda source: (-len(facts[source]), source))[:MAX_CANDIDATES]
    overlap = {
        g: len(set.intersection(*(facts[source] for source in g))) for g in combinations(top_sources, size)
    }
    groups: list[set[str]] = []
    for group in sorted(overlap, key=lambda group: -overlap[group]):
        if overlap[group] and len(groups) < MAX_GROUPS and all(other.isdisjoint(group) for other in groups):
            groups.append(set(group))
    return [[claim for claim in claims if claim["source"] in group] for group in groups]


def collect_predictions(beliefs: dict[Fact, dict[str, Any]], truth: Answers) -> Predictions:
    return [
        (belief["probability"], belief["value"] == truth[fact])
        for fact, belief in beliefs.items()
        if belief["alternatives"] and fact in truth
    ]


def compute_calibration_error(predictions: Predictions) -> float:
    """Return the expected calibration error in points, over equal-width bins weighted by size."""
    gaps: dict[int, float] = defaultdict(float)
    for probability, is_correct in predictions:
        gaps[min(int(probability * BIN_COUNT), BIN_COUNT - 1)] += probability - is_correct
    return 100 * sum(map(abs, gaps.values())) / len(predictions)


def compute_brier_score(predictions: Predictions) -> float:
    return mean((probability - is_correct) ** 2 for probability, is_correct in predictions)


def print_probabilities(by_subset: dict[str, dict[str, Predictions]]) -> None:
    print(
        f"\n| Cut | Set | Disputed | Calibration error | Brier | At {HIGH_PROBABILITY} or more | Of those, "
        "wrong |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, by_dataset in by_subset.items():
        scored = {title: [predictions] for title, predictions in by_dataset.items() if predictions}
        for title, datasets in (
            scored | {"**mean**": [predictions for (predictions,) in scored.values()]}
        ).items():
            confident_outcomes = [
                is_correct
                for predictions in datasets
                for probability, is_correct in predictions
                if probability >= HIGH_PROBABILITY
            ]
            error_rate = f"{1 - mean(confident_outcomes):.1%}" if confident_outcomes else "-"
            print(
                f"| {name} | {title} | {sum(map(len, datasets)):,} | "
                f"{mean(map(compute_calibration_error, datasets)):.1f} | "
                f"{mean(map(compute_brier_score, datasets)):.4f} | {len(confident_outcomes):,} | "
                f"{error_rate} |"
            )


def main(directory: Path) -> None:
    print("| Set | Claims | Majority | beliefkit | Difference |\n|---|--:|--:|--:|--:|")
    scores = []
    by_subset: dict[str, dict[str, Predictions]] = defaultdict(dict)
    for path in sorted(directory.glob("*/claims.csv")):
        name, claims = path.parent.name, read_rows(path)
        truth = {(row["entity"], row["key"]): row["value"] for row in read_rows(path.with_name("truth.csv"))}
        beliefs = compute_beliefs(claims)
        majority = compute_majority_accuracy(claims, truth)
        accuracy = 100 * mean(
            fact in beliefs and beliefs[fact]["value"] == value for fact, value in truth.items()
        )
        scores.append((majority, accuracy))
        print(
            f"| {name} | {len(claims):,} | {majority:.1f} | {accuracy:.1f} | {accuracy - majority:+.1f} |",
            flush=True,
        )
        by_subset["whole"][name] = collect_predictions(beliefs, truth)
        for title, size in SUBSET_SIZES.items():
            by_subset[title][name] = [
                prediction
                for subset in split_by_source_group(claims, size)
                for prediction in collect_predictions(compute_beliefs(subset), truth)
            ]
    majority, accuracy = map(mean, zip(*scores, strict=True))
    print(f"| **mean** | | {majority:.1f} | {accuracy:.1f} | {accuracy - majority:+.1f} |")
    print_probabilities(by_subset)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
