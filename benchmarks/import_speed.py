"""Measure an import against a bare `executemany` of the same claims, on several shapes of data.

Run `python -m benchmarks.import_speed [--size CLAIMS] [SHAPE ...]`. Each measurement has a process of its
own. It exits with 1 if an import of a million claims or more misses a target.
"""

import argparse
import csv
import logging
import random
import resource
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from beliefkit import Store
from benchmarks.speed.measure import generate_claims
from benchmarks.speed.scale import run_in_subprocess

_MAX_RATIO, _MAX_MEGABYTES_PER_MILLION, _MAX_BYTES_PER_CLAIM = 2.5, 500, 275
_WARM_UP_SIZE = 25_000
_LONG_HEADER = ("entity", "key", "value", "source")


class Shape(NamedTuple):
    label: str
    generate_rows: Callable[[int, random.Random], Iterable[Sequence[object]]]
    """Yields the header, and then rows with about the given number of claims."""
    options: dict[str, Any]
    """Without `entity_column`, the first four columns are those of `_LONG_HEADER`."""


def generate_shuffled_rows(size: int, rng: random.Random) -> Iterable[Sequence[object]]:
    rows = list(generate_claims(size))
    rng.shuffle(rows)
    return [_LONG_HEADER, *rows]


def generate_wide_rows(size: int, rng: random.Random) -> Iterator[Sequence[object]]:
    yield "id", "feed", "name", "city", "revenue", "staff", "founded", "listed", "email", "phone"
    for index in range(size // 24):
        true_cells = [
            *(f"Firm {index}, Ltd", f"City {rng.randrange(500)}", f"{rng.uniform(1, 1e6):.2f}"),
            *(rng.randrange(5_000), f"{rng.randrange(1950, 2020)}-0{rng.randrange(1, 10)}-15"),
            *(rng.choice(["yes", "no"]), f"office@firm{index}.example", f"0{rng.randrange(10**9, 10**10)}"),
        ]
        for feed in ("register", "vendor", "crm"):
            cells = (cell if rng.random() < 0.9 else f"other {rng.randrange(100)}" for cell in true_cells)
            yield f"F{index:07}", feed, *cells


def generate_dated_rows(size: int, rng: random.Random) -> Iterator[Sequence[object]]:
    yield *_LONG_HEADER, "confidence", "observed_at"
    for _ in range(size // 2):
        entity, status = f"order {rng.getrandbits(64):016x}", rng.choice(["open", "paid", "shipped"])
        for source in ("shop", "warehouse"):
            value = status if rng.random() < 0.95 else "cancelled"
            date = f"2024-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
            yield entity, "status", value, source, rng.randrange(60, 100), date


def generate_crowd_rows(size: int, rng: random.Random) -> Iterator[Sequence[object]]:
    yield _LONG_HEADER
    labels, task_count = ["chien", "chat", "oiseau", "écureuil"], size // 10
    votes = [(worker, task) for task in range(task_count) for worker in rng.sample(range(2_000), 10)]
    for worker, task in sorted(votes):
        label = labels[task % len(labels)] if rng.random() < 0.6 + worker / 6_000 else rng.choice(labels)
        yield f"images/{task}.jpg", "label", label, f"worker {worker}"


SHAPES = {
    "shuffled": Shape("long, shuffled: 5 claims a fact, 200 sources", generate_shuffled_rows, {}),
    "wide": Shape(
        "wide: 8 keys, 3 sources, mostly distinct values",
        generate_wide_rows,
        {"entity_column": "id", "map": {"source": "feed"}},
    ),
    "dated": Shape("long, dated: 2 claims an entity", generate_dated_rows, {}),
    "crowd": Shape("long, by worker: 10 labels a task, 2,000 sources", generate_crowd_rows, {}),
}


def write_table(path: Path, shape_name: str, size: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(SHAPES[shape_name].generate_rows(size, random.Random(0)))
    return path


class Measurement(NamedTuple):
    claim_count: int
    seconds: float
    cpu_seconds: float
    megabytes: int
    file_bytes: int


def measure_database(path: Path, fill_database: Callable[[], int]) -> Measurement:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    claim_count = fill_database()
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return Measurement(claim_count, seconds, cpu_seconds, megabytes, path.stat().st_size)


def measure_import(csv_path: Path, warm_up_path: Path, shape_name: str) -> Measurement:
    """Include reading the file and deciding the facts. A warm-up excludes the import of modules."""
    logging.disable(logging.WARNING)
    path, options = csv_path.with_suffix(".db"), SHAPES[shape_name].options
    with Store(":memory:") as warm_up_store:
        warm_up_store.import_claims(warm_up_path, **options)

    def import_file() -> int:
        with Store(path) as store:
            return store.import_claims(csv_path, **options).claims

    return measure_database(path, import_file)


def measure_baseline(csv_path: Path, shape_name: str) -> Measurement:
    """Insert the claims into one table with one index. Reading the file is excluded."""
    with csv_path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    if "entity_column" in SHAPES[shape_name].options:
        claims = [(r[0], key, cell, r[1]) for r in rows for key, cell in zip(header[2:], r[2:], strict=True)]
    else:
        claims = [(row[0], row[1], row[2], row[3]) for row in rows]
    path = csv_path.with_suffix(".bare")

    def insert_claims() -> int:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                "CREATE TABLE t (entity, key, value, source); CREATE INDEX fact ON t (entity, key)"
            )
            with connection:
                connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", claims)
        return len(claims)

    return measure_database(path, insert_claims)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"any of: {', '.join(SHAPES)}")
    parser.add_argument("--size", type=int, default=1_000_000, help="the number of claims")
    arguments = parser.parse_args()
    print(
        "| Shape | Claims | Seconds | Time ratio | CPU ratio | Peak MB | Bytes a claim |\n" + "|---" * 7 + "|"
    )
    has_missed = False
    for name in arguments.shapes or SHAPES:
        with TemporaryDirectory() as directory:
            warm_up_path = run_in_subprocess(write_table, Path(directory, "small.csv"), name, _WARM_UP_SIZE)
            csv_path = run_in_subprocess(write_table, Path(directory, "claims.csv"), name, arguments.size)
            ours = run_in_subprocess(measure_import, csv_path, warm_up_path, name)
            bare = run_in_subprocess(measure_baseline, csv_path, name)
        if ours.claim_count != bare.claim_count:
            raise RuntimeError(f"The import added {ours.claim_count} claims, not {bare.claim_count}.")
        ratio, claim_bytes = ours.seconds / bare.seconds, ours.file_bytes / ours.claim_count
        print(
            f"| {SHAPES[name].label} | {ours.claim_count:,} | {ours.seconds:.1f} | {ratio:.1f} | "
            f"{ours.cpu_seconds / bare.cpu_seconds:.1f} | {ours.megabytes} | {claim_bytes:.0f} |",
            flush=True,
        )
        has_missed |= (
            ratio > _MAX_RATIO
            or claim_bytes > _MAX_BYTES_PER_CLAIM
            or ours.megabytes > _MAX_MEGABYTES_PER_MILLION * arguments.size / 1e6
        )
    return int(has_missed and arguments.size >= 1_000_000)


if __name__ == "__main__":
    sys.exit(main())
