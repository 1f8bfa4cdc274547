"""Measure the import of a million claims, and the cost of reads and writes on the resulting store."""

import csv
import multiprocessing
import random
import resource
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import ResultRow, build_overhead_row, measure_interleaved, write_claims

SMALL, MEDIUM, LARGE = 10_000, 100_000, 1_000_000


def measure_store_import(csv_path: Path) -> tuple[float, int]:
    """Return seconds and peak megabytes. Module import time is excluded, as it is for the baseline."""
    with Store(":memory:") as warm_up_store:
        warm_up_store.import_claims(csv_path.with_name(f"{SMALL}.csv"))
    start_time = time.perf_counter()
    with Store(csv_path.with_suffix(".db")) as store:
        store.import_claims(csv_path)
    return time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure_baseline_import(csv_path: Path) -> float:
    with csv_path.open(encoding="utf-8", newline="") as file:
        claims = list(csv.reader(file))[1:]
    start_time = time.perf_counter()
    with closing(sqlite3.connect(csv_path.with_name("bare.db"))) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
            "CREATE TABLE t (entity, key, value, source); CREATE INDEX fact ON t (entity, key)"
        )
        with connection:
            connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", claims)
    return time.perf_counter() - start_time


def run_in_subprocess(function: Callable, *arguments: object):
    """Call `function` in a new process, so that its peak memory is measured in isolation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    csv_paths = {
        size: run_in_subprocess(write_claims, temporary_directory / f"{size}.csv", size)
        for size in (SMALL, MEDIUM, LARGE)
    }
    measurements = {
        size: run_in_subprocess(measure_store_import, csv_path) for size, csv_path in csv_paths.items()
    }
    seconds, megabytes = measurements[LARGE]
    label = "`import` of a million claims, `reconcile` included"
    yield build_overhead_row(
        label,
        "a bare `executemany` into one indexed table",
        seconds,
        run_in_subprocess(measure_baseline_import, csv_paths[LARGE]),
        8,
    )
    yield build_overhead_row("The same", "a tenth of the rows", seconds, measurements[MEDIUM][0], 12)
    yield ResultRow("Its peak memory", "", f"{megabytes} MB", "under 1 GB", megabytes < 1000)

    rng = random.Random(0)

    def call_method(name: str, store: Store, size: int, number: int) -> None:
        fact = f"entity/{rng.randrange(size // 25)}", f"key{number % 5}"
        claim = (f"value {rng.randrange(1000)}", f"source{rng.randrange(200)}") if name == "write" else ()
        assert getattr(store, name)(*fact, *claim)

    with (
        Store(temporary_directory / f"{SMALL}.db") as small,
        Store(temporary_directory / f"{LARGE}.db") as large,
    ):
        for name in ("read", "why", "write"):
            workloads = {
                "small": partial(call_method, name, small, SMALL),
                "large": partial(call_method, name, large, LARGE),
            }
            durations = measure_interleaved(workloads, rounds=9, calls=100)
            yield build_overhead_row(
                f"`{name}` at a million claims",
                "the same at ten thousand",
                durations["large"],
                durations["small"],
                1.5,
            )
