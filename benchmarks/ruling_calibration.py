"""Measure calibration error on trios of sources, before and after rulings on a random sample.

Usage: python -m benchmarks.ruling_calibration DIRECTORY [SEED_COUNT]

DIRECTORY has the layout that truth_accuracy.py reads. Each trio is imported separately, keeping at most 1,000
of the facts that have a true value. 50 facts from `review(sample=...)` are ruled with their true values, or
half of the disputed facts if that is fewer. The other disputed facts are scored, with a data set's trios
together. "Covered" counts the trios on which the interval of `audit` contains the share that is right.
"""

import csv
import random
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from beliefkit import Store
from benchmarks.truth_accuracy import (
    Answers,
    Claims,
    Predictions,
    compute_brier_score,
    compute_calibration_error,
    read_rows,
    split_by_source_group,
)

SAMPLE_SIZE, MAX_FACTS = 50, 1_000


def import_trio(store: Store, claims: Claims, truth: Answers) -> None:
    known_facts = sorted({(claim["entity"], claim["key"]) for claim in claims} & truth.keys())
    kept_facts = set(random.Random(0).sample(known_facts, min(MAX_FACTS, len(known_facts))))
    with TemporaryDirectory() as directory:
        path = Path(directory, "claims.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(claims[0]))
            writer.writeheader()
            writer.writerows(claim for claim in claims if (claim["entity"], claim["key"]) in kept_facts)
        if kept_facts:
            store.import_claims(path)


def score_beliefs(store: Store, truth: Answers) -> Predictions:
    return [
        (belief.probability, belief.value == truth[belief.entity, belief.key])
        for belief in store.review(disputed=True)
        if belief.decided_by != "person"
    ]


def measure_trio(claims: Claims, truth: Answers, seed: int) -> tuple[Predictions, Predictions, list[bool]]:
    """Return the predictions before and after the rulings, and whether the interval, if any, covers."""
    with Store(":memory:") as store:
        import_trio(store, claims, truth)
        before = score_beliefs(store, truth)
        if len(before) < 2:
            return before, before, []
        for belief in store.review(sample=min(SAMPLE_SIZE, len(before) // 2), seed=seed):
            store.write(belief.entity, belief.key, truth[belief.entity, belief.key], "reviewer", force=True)
        after, accuracy = score_beliefs(store, truth), store.audit().accuracy
    return before, after, [accuracy.low <= mean(is_right for _, is_right in after) <= accuracy.high]


def main(directory: Path, seed_count: int) -> None:
    print("| Set | Scored | Error before | Error after | Brier before | Brier after | Covered |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows, all_covered = [], []
    for path in sorted(directory.glob("*/claims.csv")):
        truth = {(row["entity"], row["key"]): row["value"] for row in read_rows(path.with_name("truth.csv"))}
        trios, scores, covered = split_by_source_group(read_rows(path), 3), [], []
        for seed in range(seed_count):
            results = [measure_trio(trio, truth, seed) for trio in trios]
            before, after, flags = ([item for result in results for item in result[n]] for n in range(3))
            covered += flags
            if after:
                metrics = (compute_calibration_error, compute_brier_score)
                scores.append([metric(predictions) for metric in metrics for predictions in (before, after)])
        if scores:
            rows.append([*map(mean, zip(*scores, strict=True))])
            all_covered += covered
            print_row(path.parent.name, f"{len(after):,}", rows[-1], covered)
    print_row("**mean**", "", [*map(mean, zip(*rows, strict=True))], all_covered)


def print_row(name: str, scored: str, scores: list[float], covered: list[bool]) -> None:
    figures = "{:.1f} | {:.1f} | {:.3f} | {:.3f}".format(*scores)
    print(f"| {name} | {scored} | {figures} | {sum(covered)} of {len(covered)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int([*sys.argv, 1][2])) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
