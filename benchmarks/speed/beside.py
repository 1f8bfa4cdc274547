"""Measure the latency of concurrent calls during long jobs on a namespace of 300,000 claims.

Each of these runs in a separate process: the job, a writer on its namespace, and a writer and a reader on
another namespace.
"""

import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import median

from beliefkit import BeliefkitError, Store
from benchmarks.speed.measure import ResultRow, format_duration, write_claims
from tests.postgres import PostgresCluster

CLAIM_COUNT, _PAUSE_SECONDS, _IDLE_SECONDS = 300_000, 0.05, 3
_FORK_CONTEXT = multiprocessing.get_context("fork")
_CONCURRENT_CALLS: dict[str, Callable[[Store, int], object]] = {
    "own": lambda store, n: store.write(f"entity/{random.randrange(CLAIM_COUNT // 25)}", "key0", n, "writer"),
    "other": lambda store, n: store.namespace("other").write(f"e{n % 50}", "k", n, "writer"),
    "read": lambda store, n: store.namespace("other").read("e0", "k"),
}


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    csv_path = write_claims(temporary_directory / "claims.csv", CLAIM_COUNT)
    jobs: dict[str, Callable[[Store], object]] = {
        "`import`": lambda store: store.namespace("new").import_claims(csv_path),
        "`import` on known facts": lambda store: store.import_claims(csv_path),
        "`reconcile`": lambda store: store.reconcile(),
        "`trust`": lambda store: store.trust("source1", 0.9),
        "`schema`": lambda store: store.schema("key1", exact=True),
        "`merge` of keys": lambda store: store.merge("key2", "key3", key=True),
        "`forget` of all": lambda store: store.namespace("new").forget(all=True),
    }
    for backend, db in iter_databases(temporary_directory):
        with Store(db) as store:
            store.namespace("other").write("e0", "k", 0, "writer")
        idle_latency = median(_measure_during_job(db, lambda _: time.sleep(_IDLE_SECONDS))[1]["read"])
        for name, job in jobs.items():
            yield _build_row(f"{name}, on {backend}", idle_latency, *_measure_during_job(db, job))
        with Store(db) as store:
            assert store.check().ok


def iter_databases(temporary_directory: Path) -> Iterator[tuple[str, str]]:
    """Yield the backend name and the location of a new database, for each installed backend."""
    yield "SQLite", str(temporary_directory / "store.db")
    if PostgresCluster.find_bin_directory():
        with PostgresCluster(fsync=True) as cluster:
            yield "PostgreSQL", cluster.create_database()


def _build_row(
    label: str, idle_latency: float, seconds: float, latencies: dict[str, list[float]]
) -> ResultRow:
    own_latency, other_latency, read_ratio = (
        max(latencies["own"]),
        max(latencies["other"]),
        median(latencies["read"]) / idle_latency,
    )
    measured = (
        f"took {format_duration(seconds)}; the longest write {format_duration(own_latency)} in the default "
        f"namespace and {format_duration(other_latency)} in another; reads {read_ratio:.2f}× "
        f"({format_duration(read_ratio * idle_latency)} to {format_duration(idle_latency)})"
    )
    target = "no write fails or waits over 3 s; reads at most 3×"
    return ResultRow(
        label,
        "the other namespace's median read when idle",
        measured,
        target,
        max(own_latency, other_latency, read_ratio) <= 3,
    )


def _measure_during_job(db: str, job: Callable[[Store], object]) -> tuple[float, dict[str, list[float]]]:
    """Return the duration of `job` and the concurrent calls' latencies, infinite for a failed call."""
    stop_event, results = _FORK_CONTEXT.Event(), _FORK_CONTEXT.SimpleQueue()

    def run_call_loop(name: str) -> None:
        latencies = []
        with Store(db) as store:
            for number in count():
                start_time = time.perf_counter()
                try:
                    _CONCURRENT_CALLS[name](store, number)
                    latencies.append(time.perf_counter() - start_time)
                except BeliefkitError:
                    latencies.append(float("inf"))
                if stop_event.wait(_PAUSE_SECONDS):
                    break
        results.put((name, latencies))

    processes = [_FORK_CONTEXT.Process(target=run_call_loop, args=[name]) for name in _CONCURRENT_CALLS]
    for process in processes:
        process.start()
    start_time = time.perf_counter()
    try:
        with Store(db) as store:
            job(store)
    finally:
        seconds = time.perf_counter() - start_time
        stop_event.set()
        latencies = dict(results.get() for _ in processes)
    return seconds, latencies
