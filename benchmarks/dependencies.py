"""Measure what constraints and premises cost.

    python benchmarks/dependencies.py [--sizes 10000 1000000] [--dependents 10000] [--db URL]

It prints the statements of a write in a namespace that uses neither, the CPU time of a constrained write
at each size, and the longest wait of another process's writes while a premise with many dependents changes.
"""

import argparse
import csv
import logging
import multiprocessing
import statistics
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from uuid import uuid4

from beliefkit import Store
from beliefkit.memory.db.queries import StatementCache

WRITES_PER_ROUND, ROUND_COUNT = 40, 5
DEPENDENCY_TABLES = ("bk_cascades", "bk_premise_edges", "bk_value_index", "bk_violations")


def count_unused_statements(store):
    """Count a write's statements, and those besides the namespace's lookup that name a dependency table."""
    store.write("e", "k", "first", source="a")
    counts, bind_statement = Counter(), StatementCache.bind_statement

    def count_statement(cache, statement, parameters):
        sql, values = bind_statement(cache, statement, parameters)
        counts["all"] += 1
        counts["extra"] += "FROM bk_namespaces" not in sql and any(
            table in sql for table in DEPENDENCY_TABLES
        )
        return sql, values

    with patch.object(StatementCache, "bind_statement", count_statement):
        store.write("e", "k", "second", source="b")
    print(f"Unused: a write runs {counts['all']} statements, {counts['extra']} of them for dependencies.")


def build_constrained_store(store, fact_count, directory):
    """Import people with an email, a status, a spouse and one of ten managers, under four constraints."""
    store.schema("email", unique=True)
    store.schema("spouse", inverse="spouse")
    store.schema("manager", acyclic=True)
    store.constraint("left", forbid=["status == 'active'", "status == 'left'"], path=["manager"])
    with (path := directory / f"{fact_count}.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["entity", "key", "value", "source"])
        for index in range(1, fact_count // 4 + 1):
            values = {"email": f"{index}@x.org", "status": "active", "spouse": f"p{index ^ 1}"}
            values["manager"] = f"p{index // 10}"
            writer.writerows([f"p{index}", key, value, "hr"] for key, value in values.items())
    store.import_claims(path)
    return store


def time_writes(store, fact_count, round_index):
    """Return the CPU seconds of a write, on entities that manage no one. Half start or end a violation."""
    start = time.process_time()
    for offset in range(WRITES_PER_ROUND // 4):
        index = fact_count // 4 - round_index * WRITES_PER_ROUND // 4 - offset
        store.write(f"p{index}", "email", "2@x.org", source="hr")
        store.write(f"p{index}", "email", f"new{index}@x.org", source="hr")
        store.write(f"p{index}", "manager", "p3", source="hr")
        store.write(f"p{index}", "status", "left", source="hr")
    return (time.process_time() - start) / WRITES_PER_ROUND


def measure_growth(open_store, sizes, directory):
    stores = {size: build_constrained_store(open_store(), size, directory) for size in sizes}
    rounds = [
        {size: time_writes(stores[size], size, index) for size in sizes} for index in range(ROUND_COUNT)
    ]
    medians = {size: statistics.median(times[size] for times in rounds) for size in sizes}
    for size, seconds in medians.items():
        print(f"Write at {size:,} facts: {seconds * 1000:.2f} ms, {seconds / medians[sizes[0]]:.2f}x.")


def write_until_stopped(location, namespace, is_ready, is_stopped, waits):
    with Store(location, namespace=namespace) as store:
        durations = []
        while not is_stopped.wait(0.05):
            start = time.monotonic()
            store.write("other", f"key {len(durations)}", "value", source="other")
            durations.append(time.monotonic() - start)
            is_ready.set()
    waits.put(max(durations[1:], default=0))


def measure_cascade(location, dependent_count):
    namespace, context = uuid4().hex, multiprocessing.get_context("spawn")
    with Store(location, namespace=namespace) as store:
        store.write("rate", "value", "5%", source="bank")
        for start in range(0, dependent_count, 1_000):
            store.write_many(
                {
                    "entity": f"loan{n}",
                    "key": "cost",
                    "value": n,
                    "source": "agent",
                    "depends_on": [("rate", "value")],
                }
                for n in range(start, min(start + 1_000, dependent_count))
            )
        is_ready, is_stopped, waits = context.Event(), context.Event(), context.Queue()
        writer = context.Process(
            target=write_until_stopped, args=(location, namespace, is_ready, is_stopped, waits)
        )
        writer.start()
        is_ready.wait()
        start, cpu_start = time.monotonic(), time.process_time()
        store.write("rate", "value", "6%", source="bank")
        seconds, cpu_seconds = time.monotonic() - start, time.process_time() - cpu_start
        is_stopped.set()
        longest_wait = waits.get()
        writer.join()
        print(
            f"A premise suspended {len(store.audit().suspended):,} conclusions in {seconds:.1f} s "
            f"({cpu_seconds:.1f} s of CPU). Another writer waited at most {longest_wait:.2f} s."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--sizes", type=int, nargs="*", default=[10_000, 1_000_000], help="Facts, 1,000 or more."
    )
    parser.add_argument("--dependents", type=int, default=10_000)
    parser.add_argument("--db", help="A PostgreSQL URL. The default is temporary SQLite files.")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as name:
        directory = Path(name)

        def create_location():
            return arguments.db or str(directory / f"{uuid4().hex}.db")

        def open_store():
            return Store(create_location(), namespace=uuid4().hex)

        count_unused_statements(open_store())
        if arguments.sizes:
            measure_growth(open_store, arguments.sizes, directory)
        if arguments.dependents:
            measure_cascade(create_location(), arguments.dependents)


if __name__ == "__main__":
    main()
