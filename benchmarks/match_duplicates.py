"""Measure the pairwise F1 and CPU time of `combine --match` without a key, beside Splink's.

Usage: python benchmarks/match_duplicates.py DIRECTORY [PEERS_PYTHON]

Each directory in DIRECTORY has one or more CSV tables, whose first column is an id, and truth.csv, with
each id's cluster. Splink runs if PEERS_PYTHON, such as .venv-peers/bin/python, is given.
"""

import csv
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import beliefkit.memory.matching.linkage  # noqa: F401  Neither side's time includes its imports.
from beliefkit import combine


def read_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def count_pairs(labels: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def format_scores(predicted: Sequence[str], expected: Sequence[str], seconds: float) -> str:
    correct_count = count_pairs(zip(predicted, expected, strict=True))
    predicted_count, expected_count = count_pairs(predicted), count_pairs(expected)
    scores = (
        correct_count / max(predicted_count, 1),
        correct_count / expected_count,
        2 * correct_count / (predicted_count + expected_count),
    )
    return " | ".join([*(f"{100 * score:.1f}" for score in scores), f"{seconds:.1f}"])


def main(directory: str, peers_python: str | None = None) -> None:
    print("| Set | Tool | Precision | Recall | F1 | CPU seconds |\n|---|---|--:|--:|--:|--:|")
    for truth_path in sorted(Path(directory).glob("*/truth.csv")):
        name, cluster_by_id = truth_path.parent.name, {row[0]: row[1] for row in read_rows(truth_path)}
        paths = sorted(set(truth_path.parent.glob("*.csv")) - {truth_path})
        expected = [cluster_by_id[row[0]] for path in paths for row in read_rows(path)]
        start = time.process_time()
        predicted = [link["entity"] for link in combine(paths, match=True).links]
        print(f"| {name} | beliefkit | {format_scores(predicted, expected, time.process_time() - start)} |")
        if peers_python:
            command = [peers_python, Path(__file__).with_name("match_splink.py"), *paths]
            result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            print(f"| {name} | Splink | {format_scores(result['clusters'], expected, result['seconds'])} |")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
