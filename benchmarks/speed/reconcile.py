"""Compare `reconcile` with crowd-kit's Dawid-Skene on crowd labels, and across source counts."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from beliefkit import Store
from beliefkit.memory.core.validation import DEFAULT_CONFIDENCE
from beliefkit.memory.learning.learn import Votes, learn_from_votes
from benchmarks.speed.measure import (
    ROOT,
    ResultRow,
    build_overhead_row,
    build_speedup_row,
    measure_interleaved,
    write_claims,
)
from benchmarks.speed.peers import run_peer
from benchmarks.truth_accuracy import read_rows

DATASET_NAMES = ("product", "dog", "web")
ROUNDS = 3
CLAIM_COUNT, SMALL_SOURCE_COUNT, LARGE_SOURCE_COUNT = 200_000, 200, 10_000


class LabelDataset:
    """Integer-encoded crowd labels, with one key and at most one vote per source and entity."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "claims.csv"
        self.truth = read_rows(directory / "truth.csv")
        claims = sorted(read_rows(self.path), key=lambda claim: claim["entity"])
        (self.entities, item), (_, source), (self.values, value) = (
            np.unique([claim[column] for claim in claims], return_inverse=True)
            for column in ("entity", "source", "value")
        )
        self.triples = np.column_stack([item, source, value]).tolist()
        self.votes = Votes(
            item=item,
            key=np.zeros_like(item),
            source=source,
            value=value,
            confidence=np.full(len(item), float(DEFAULT_CONFIDENCE)),
            ruled=np.full(len(self.entities), -1),
        )

    def compute_accuracy(self, answers: dict[str, str]) -> float:
        return 100 * sum(answers[row["entity"]] == row["value"] for row in self.truth) / len(self.truth)


def compare_with_crowd_kit(
    name: str, labels: LabelDataset, peer_result: dict, temporary_directory: Path
) -> Iterator[ResultRow]:
    with Store(temporary_directory / f"{name}.db") as store:
        store.import_claims(labels.path)
        workloads = {
            "whole": lambda _: store.reconcile(),
            "learning": lambda _: learn_from_votes(labels.votes),
        }
        durations = measure_interleaved(workloads, ROUNDS, calls=1)
        beliefs = {row["entity"]: str(store.read(row["entity"], row["key"]).value) for row in labels.truth}
    label = f"`reconcile` on `{name}`, {len(labels.triples):,} votes"
    yield build_speedup_row(label, "crowd-kit's `DawidSkene`", durations["whole"], peer_result["seconds"], 1)
    learning_row = build_speedup_row(
        "Its learning step alone", "the same", durations["learning"], peer_result["seconds"], 1
    )
    yield learning_row._replace(target="", met=None)
    accuracy = labels.compute_accuracy(beliefs)
    baseline_accuracy = labels.compute_accuracy(
        dict(zip(labels.entities, labels.values[peer_result["labels"]], strict=True))
    )
    measured = f"{accuracy:.1f}% to {baseline_accuracy:.1f}%"
    yield ResultRow(
        "Its accuracy", "the same", measured, "at most a point lower", accuracy >= baseline_accuracy - 1
    )


def compare_source_counts(temporary_directory: Path) -> ResultRow:
    with Store(temporary_directory / "few.db") as few, Store(temporary_directory / "many.db") as many:
        few.import_claims(write_claims(temporary_directory / "few.csv", CLAIM_COUNT, SMALL_SOURCE_COUNT))
        many.import_claims(write_claims(temporary_directory / "many.csv", CLAIM_COUNT, LARGE_SOURCE_COUNT))
        durations = measure_interleaved(
            {"few": lambda _: few.reconcile(), "many": lambda _: many.reconcile()}, ROUNDS, 1
        )
    label = f"`reconcile` of {CLAIM_COUNT:,} claims from {LARGE_SOURCE_COUNT:,} sources"
    return build_overhead_row(
        label, f"the same from {SMALL_SOURCE_COUNT}", durations["many"], durations["few"], None
    )


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    data_directory = Path(os.environ.get("BELIEFKIT_DATA", ROOT.parent / "shared" / "data")) / "truth"
    datasets = {
        name: LabelDataset(data_directory / name)
        for name in DATASET_NAMES
        if (data_directory / name).is_dir()
    }
    peer_input = {"rounds": ROUNDS, "sets": {name: labels.triples for name, labels in datasets.items()}}
    peer_results = run_peer("dawid_skene.py", temporary_directory, peer_input) if datasets else {}
    for name in DATASET_NAMES:
        if name in datasets:
            yield from compare_with_crowd_kit(name, datasets[name], peer_results[name], temporary_directory)
        else:
            yield ResultRow(
                f"`reconcile` on `{name}`", "crowd-kit's `DawidSkene`", "skipped: set BELIEFKIT_DATA"
            )
    yield compare_source_counts(temporary_directory)
