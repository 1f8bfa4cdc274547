"""Measure the F1 of `match` on pairs of tables, against the cosine similarity of trigram tf-idf.

Usage: python benchmarks/match_accuracy.py FOLDER

Each directory in FOLDER contains a.csv and b.csv, which have an `id` column, and matches.csv (a, b).
"""

import csv
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np
from sparse_dot_topn import sp_matmul_topn

from beliefkit import Store
from beliefkit.memory.matching.text import build_count_matrix, count_document_frequencies, normalize_rows

Pairs = set[frozenset[str]]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def count_trigrams(row: dict[str, str]) -> Counter[str]:
    text = " ".join(cell for column, cell in row.items() if column not in ("id", "description")).lower()
    return Counter(f" {word} "[start : start + 3] for word in text.split() for start in range(len(word)))


def match_with_tf_idf(directory: Path) -> Pairs:
    """Match rows greedily by descending cosine similarity, each at most once, with a threshold of 0.5."""
    rows_a, rows_b = read_rows(directory / "a.csv"), read_rows(directory / "b.csv")
    counts = build_count_matrix([count_trigrams(row) for row in rows_a + rows_b])
    counts.data *= (1 + np.log((1 + counts.shape[0]) / (1 + count_document_frequencies(counts))))[
        counts.indices
    ]
    vectors = normalize_rows(counts)
    similarities = sp_matmul_topn(
        vectors[: len(rows_a)], vectors[len(rows_a) :].T.tocsr(), top_n=20, threshold=0.5
    ).tocoo()
    pairs: Pairs = set()
    matched_ids: set[str] = set()
    for index in np.argsort(-similarities.data):
        if matched_ids.isdisjoint(
            pair := frozenset((rows_a[similarities.row[index]]["id"], rows_b[similarities.col[index]]["id"]))
        ):
            pairs.add(pair)
            matched_ids |= pair
    return pairs


def match_with_beliefkit(directory: Path) -> Pairs:
    with Store(":memory:") as store:
        for source in "ab":
            store.import_claims(directory / f"{source}.csv", wide=True, entity_column="id", source=source)
        return {frozenset((match.a, match.b)) for match in store.match() if match.probability >= 0.5}


def main(directory: Path) -> None:
    print("| Set | tf-idf | `match` | Wrong | Missed |\n|---|--:|--:|--:|--:|")
    scores = []
    for path in sorted(directory.glob("*/matches.csv")):
        truth = {frozenset((row["a"], row["b"])) for row in read_rows(path)}
        baseline_pairs, beliefkit_pairs = match_with_tf_idf(path.parent), match_with_beliefkit(path.parent)
        scores.append(
            [
                200 * len(predicted & truth) / (len(predicted) + len(truth))
                for predicted in (baseline_pairs, beliefkit_pairs)
            ]
        )
        cells = [
            path.parent.name,
            *(f"{f1:.1f}" for f1 in scores[-1]),
            len(beliefkit_pairs - truth),
            len(truth - beliefkit_pairs),
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print("| **Mean** | {:.1f} | {:.1f} | | |".format(*map(mean, zip(*scores, strict=True))))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
