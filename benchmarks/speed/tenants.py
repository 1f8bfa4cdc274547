"""Measure one tenant's HTTP read latency during another tenant's import and concurrent writes."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx

from beliefkit import Store
from beliefkit.server.runner import format_url
from benchmarks.speed.beside import CLAIM_COUNT, iter_databases
from benchmarks.speed.measure import ResultRow, format_duration, write_claims
from benchmarks.speed.server import run_server

_WRITER_COUNT, _WRITER_PAUSE, _READER_PAUSE, _IDLE_SECONDS = 45, 0.5, 0.05, 5
_TOOL_CALL = {"name": "read_facts", "arguments": {"entity": "p/ada"}}
_READS: dict[str, Callable[[httpx.Client], httpx.Response]] = {
    "`/v1`": lambda client: client.get("/v1/entities"),
    "Iranti's route": lambda client: client.get("/kb/query/p/ada/k"),
    "MCP": lambda client: client.post(
        "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": _TOOL_CALL}
    ),
}


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    csv_path = write_claims(temporary_directory / "claims.csv", CLAIM_COUNT)
    for backend, db in iter_databases(temporary_directory):
        with Store(db) as store:
            store.namespace("other").write("p/ada", "k", 1, "writer")
            big_token, other_token = (
                store.namespace(name).tokens.create("t", any_source=True) for name in ("big", "other")
            )
        with ExitStack() as stack:
            url = format_url(stack.enter_context(run_server(db)))
            reader = stack.enter_context(_create_client(url, other_token))
            # Warm up: the first requests wait for the server to start and import its modules.
            _read_during(reader, time.sleep, 1)
            idle_latencies = _read_during(reader, time.sleep, _IDLE_SECONDS)
            load_pool = stack.enter_context(multiprocessing.get_context("spawn").Pool(1))
            busy_latencies = _read_during(
                reader, load_pool.apply, _import_with_concurrent_writes, (db, csv_path, url, big_token)
            )
        for name, latencies in busy_latencies.items():
            ratio = median(latencies) / median(idle_latencies[name])
            yield ResultRow(
                f"A read by {name} beside an import and {_WRITER_COUNT} writers, on {backend}",
                "the same when idle",
                f"{ratio:.2f}× ({format_duration(median(latencies))} to "
                f"{format_duration(median(idle_latencies[name]))}); the longest "
                f"{format_duration(max(latencies))}",
                "at most 3×",
                ratio <= 3,
            )


def _create_client(url: str, token: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, limits=httpx.Limits())


def _read_during(client: httpx.Client, workload: Callable, *arguments: object) -> dict[str, list[float]]:
    latencies: dict[str, list[float]] = {name: [] for name in _READS}
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(workload, *arguments)
        while not future.done():
            for name, read in _READS.items():
                start_time = time.perf_counter()
                read(client).raise_for_status()
                latencies[name].append(time.perf_counter() - start_time)
                time.sleep(_READER_PAUSE)
        future.result()
    return latencies


def _import_with_concurrent_writes(db: str, csv_path: Path, url: str, token: str) -> None:
    """Import `csv_path` while threads write over HTTP. Raise if a write fails."""
    stop_event = threading.Event()

    def write_until_stopped(number: int) -> None:
        claim = {"entity": f"p/{number}", "key": "k", "value": number, "source": "writer"}
        while not stop_event.wait(_WRITER_PAUSE):
            client.post("/v1/claims", json=claim).raise_for_status()

    with _create_client(url, token) as client, ThreadPoolExecutor(_WRITER_COUNT) as pool:
        writers = pool.map(write_until_stopped, range(_WRITER_COUNT))
        try:
            with Store(db, namespace="big") as store:
                store.import_claims(csv_path)
        finally:
            stop_event.set()
        list(writers)
