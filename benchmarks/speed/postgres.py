"""Compare durable write throughput on a temporary PostgreSQL cluster with plain inserts."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import ResultRow
from tests.postgres import PostgresCluster

_CLIENT_COUNTS = (1, 4, 16)
_DURATION_SECONDS = 3.0
_WARM_UP_WRITES = 10
"""Number of untimed writes. psycopg prepares a statement on its sixth use."""


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    baseline_label = "a bare psycopg insert and commit"
    if not (PostgresCluster.find_bin_directory() and find_spec("psycopg")):
        yield ResultRow(
            "Durable writes on PostgreSQL", baseline_label, "skipped: PostgreSQL or psycopg is not installed"
        )
        return
    import psycopg

    # The clients fork from one process that has already imported everything.
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "beliefkit.memory.db.postgres"])
    with PostgresCluster(fsync=True) as cluster:
        for client_count in _CLIENT_COUNTS:
            url = cluster.create_database()
            with Store(url) as store, psycopg.connect(url) as connection:
                store.write("first", "key", "value", "first")
                connection.execute("CREATE TABLE bare (a text, b text, c text, d text)")
            barrier = context.Barrier(client_count, timeout=60)
            with ProcessPoolExecutor(client_count, context, _initialize_worker, (barrier.wait,)) as pool:
                store_rate, baseline_rate = (
                    sum(pool.map(measure, [url] * client_count, range(client_count)))
                    for measure in (_measure_store_rate, _measure_baseline_rate)
                )
            yield ResultRow(
                f"Durable writes on PostgreSQL, {client_count} client{'s' * (client_count > 1)}",
                f"{baseline_label}, as many clients",
                f"{baseline_rate / store_rate:.2f}× ({store_rate:,.0f} a second to {baseline_rate:,.0f})",
            )


def _initialize_worker(wait: Callable[[], object]) -> None:
    """Store the barrier's `wait` method. A barrier can be passed to a process only at startup."""
    global _wait_for_all
    _wait_for_all = wait


def _measure_store_rate(url: str, client: int) -> float:
    with Store(url) as store:
        return _measure_write_rate(client, store.write)


def _measure_baseline_rate(url: str, client: int) -> float:
    import psycopg

    with psycopg.connect(url) as connection:

        def insert_row(*claim: str) -> None:
            connection.execute("INSERT INTO bare VALUES (%s, %s, %s, %s)", claim)
            connection.commit()

        return _measure_write_rate(client, insert_row)


def _measure_write_rate(client: int, write: Callable[[str, str, str, str], object]) -> float:
    """Return writes per second. Each client is a separate source, and each write creates a fact."""
    for n in range(_WARM_UP_WRITES):
        write(f"warm/{client}/{n}", "key", f"value {n}", f"source{client}")
    _wait_for_all()
    start_time, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start_time) < _DURATION_SECONDS:
        write(f"new/{client}/{count}", "key", f"value {count}", f"source{client}")
        count += 1
    return count / elapsed
