"""Measure how the CPU time of each operation grows when its data is ten times as large.

Run `python -m benchmarks.growth [NAME ...]`. It also compares `write_many` with single writes over HTTP, and
exits with 1 if a row grows over 12 times or if `write_many` is under 10 times as fast.
"""

import argparse
import gc
import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, NamedTuple

from beliefkit import Store, connect
from beliefkit.integrations.langgraph import BeliefStore
from beliefkit.memory.core.notes import build_note_key
from beliefkit.server.app import create_app
from beliefkit.server.runner import bind_socket, create_server, format_url
from benchmarks.speed.measure import generate_claims

_SIZE_FACTOR, _MAX_GROWTH = 10, 12
_HTTP_CLAIM_COUNT, _MIN_BATCH_SPEEDUP = 1_000, 10
_FIELDS = ("entity", "key", "value", "source")

Operation = Callable[[], object]


class Workload(NamedTuple):
    label: str
    size: int
    prepare: Callable[[Store, int, Path], Operation]
    """Fills an empty store to the given size, and returns the operation to measure."""


def build_claims(count: int) -> list[dict[str, Any]]:
    return [dict(zip(_FIELDS, claim, strict=True)) for claim in generate_claims(count, 20)]


def add_notes(store: Store, count: int) -> None:
    texts = (f"On day {index} I met colleague {index % 97} in room {index % 13}." for index in range(count))
    store.write_many(
        {"entity": "ada", "key": build_note_key(text), "value": text, "source": "ada"} for text in texts
    )


def prepare_wide_export(store: Store, size: int, directory: Path) -> Operation:
    hub = [("hub", f"key{index}", "x", "crm") for index in range(size)]
    others = [(f"entity{index}", "name", "x", "crm") for index in range(size)]
    store.import_claims([dict(zip(_FIELDS, claim, strict=True)) for claim in hub + others])
    return lambda: store.export(directory / "wide.csv", wide=True)


def prepare_key_match(store: Store, size: int, _: Path) -> Operation:
    add_notes(store, size)
    store.write_many(build_claims(50))
    store.reconcile()
    return lambda: store.match(keys=True)


def prepare_import(store: Store, size: int, _: Path) -> Operation:
    store.import_claims(build_claims(size))
    return lambda: store.import_claims([{"entity": "entity/0", "key": "key0", "value": "x", "source": "new"}])


def prepare_undo(store: Store, size: int, directory: Path) -> Operation:
    prepare_import(store, size, directory)()
    return store.undo


def prepare_item_search(store: Store, size: int, _: Path) -> Operation:
    from langgraph.store.base import PutOp

    items = BeliefStore(store)
    items.batch(PutOp(("users", "ada"), f"item{index}", {"text": f"memo {index}"}) for index in range(size))
    return lambda: items.search(("users", "ada"), limit=10)


def prepare_owner(store: Store, size: int, _: Path) -> Operation:
    add_notes(store, size)
    return lambda: store.owner("ada", entity="ada")


def prepare_batch(store: Store, size: int, _: Path) -> Operation:
    claims = build_claims(size)
    return lambda: store.write_many(claims)


def prepare_single_fact_batch(store: Store, size: int, _: Path) -> Operation:
    claims = [
        {"entity": "launch", "key": "day", "value": f"day {index % 3}", "source": f"source{index % 100}"}
        for index in range(100 + size)
    ]
    store.write_many(claims[:100])
    return lambda: store.write_many(claims[100:])


def prepare_new_sources_batch(store: Store, size: int, _: Path) -> Operation:
    claims = [
        {"entity": "launch", "key": "day", "value": f"day {index % 5 == 0}", "source": f"source{index}"}
        for index in range(size)
    ]
    return lambda: store.write_many(claims)


def prepare_audit(store: Store, size: int, _: Path) -> Operation:
    store.import_claims([claim | {"confidence": 100} for claim in build_claims(size)])
    return store.audit


def prepare_source_erasure(store: Store, size: int, _: Path) -> Operation:
    store.import_claims(build_claims(size))
    return lambda: store.forget(source="source0")


WORKLOADS = {
    "export": Workload("`export --wide`: keys of a hub, and other entities", 500, prepare_wide_export),
    "match": Workload("`match --keys`: notes", 300, prepare_key_match),
    "import": Workload("`import` of one row: stored claims", 1_500, prepare_import),
    "undo": Workload("`undo` of one row: stored claims", 1_500, prepare_undo),
    "langgraph": Workload("LangGraph `search` for ten: items", 500, prepare_item_search),
    "owner": Workload("`owner` of an entity: notes", 300, prepare_owner),
    "batch": Workload("`write_many`: claims", 300, prepare_batch),
    "fact": Workload("`write_many` on one fact with 100 sources: claims", 20, prepare_single_fact_batch),
    # Each verdict lists every source so far, so the result itself is 100 times as large.
    "sources": Workload("`write_many` on one fact: claims and sources", 25, prepare_new_sources_batch),
    "audit": Workload("`audit`: claims", 1_000, prepare_audit),
    "forget": Workload("`forget --source`: claims", 1_000, prepare_source_erasure),
}


def measure_cpu_time(operation: Operation) -> float:
    gc.collect()
    start_time = time.process_time()
    operation()
    return time.process_time() - start_time


def measure_workload(workload: Workload, size: int) -> float:
    with TemporaryDirectory() as directory, Store(Path(directory) / "store.db") as store:
        return measure_cpu_time(workload.prepare(store, size, Path(directory)))


def measure_http_writes(round_count: int) -> tuple[float, float]:
    """Return the CPU time of the client and the server for one `write_many`, and for single writes."""
    claims = [dict(zip(_FIELDS, claim, strict=True)) for claim in generate_claims(_HTTP_CLAIM_COUNT)]
    with TemporaryDirectory() as directory, Store(Path(directory) / "store.db") as store:
        token, server = (
            store.tokens.create("bench", any_source=True, prefix=""),
            create_server(create_app(store)),
        )
        with bind_socket("127.0.0.1", 0) as listener:
            url, thread = format_url(listener), Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with connect(url, token=token) as client:
                    client.namespace("warm").write_many(claims[:50])
                    single_client = client.namespace("single")
                    batch_times = [
                        measure_cpu_time(partial(client.namespace(f"many/{index}").write_many, claims))
                        for index in range(round_count)
                    ]
                    single_time = measure_cpu_time(lambda: [single_client.write(**claim) for claim in claims])
            finally:
                server.should_exit = True
                thread.join()
    return median(batch_times), single_time


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(WORKLOADS)}, http")
    parser.add_argument("--rounds", type=int, default=3, help="the number of runs at each size")
    arguments = parser.parse_args()
    names, is_met = arguments.names or [*WORKLOADS, "http"], True
    logging.disable(logging.WARNING)
    print("| Work: what grows | Size | CPU ms | At ten times | Growth |\n|---|--:|--:|--:|--:|")
    for workload in (WORKLOADS[name] for name in names if name != "http"):
        # The first run loads modules and compiles statements.
        measure_workload(workload, workload.size)
        rounds = [
            (
                measure_workload(workload, workload.size),
                measure_workload(workload, workload.size * _SIZE_FACTOR),
            )
            for _ in range(arguments.rounds)
        ]
        small, large = map(median, zip(*rounds, strict=True))
        is_met &= large / small <= _MAX_GROWTH
        cells = workload.label, f"{workload.size:,}", f"{small * 1000:,.0f}", f"{large * 1000:,.0f}"
        print(f"| {' | '.join(cells)} | {large / small:.1f}× |", flush=True)
    if "http" in names:
        batch_time, single_time = measure_http_writes(arguments.rounds)
        is_met &= single_time / batch_time >= _MIN_BATCH_SPEEDUP
        print(
            f"\n{_HTTP_CLAIM_COUNT:,} claims over HTTP: `write_many` takes {batch_time:.2f} s of CPU, and "
            f"single writes {single_time:.2f} s, which is {single_time / batch_time:.1f}× as much."
        )
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
