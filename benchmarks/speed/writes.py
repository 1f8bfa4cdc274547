"""Compare a durable write with a plain SQLite commit, and with writes that have a long history."""

import csv
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import ResultRow, build_overhead_row, measure_interleaved


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    history_path = temporary_directory / "past.csv"
    with history_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["entity", "key", "value", "source"])
        writer.writerows(["old", "key", f"value {n % 3}", f"source{n % 10}"] for n in range(10_000))
        writer.writerows([f"entity/{n}", "key", f"value {n}", "prolific"] for n in range(100_000))

    with (
        closing(sqlite3.connect(temporary_directory / "bare.db")) as connection,
        Store(temporary_directory / "store.db") as store,
    ):
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (a, b, c, d)"
        )
        store.import_claims(history_path)

        def insert_row(n: int) -> None:
            with connection:
                connection.execute(
                    "INSERT INTO t VALUES (?, ?, ?, ?)", (f"new/{n}", "key", f"value {n}", "source0")
                )

        durations = measure_interleaved(
            {
                "bare": insert_row,
                "new": lambda n: store.write(f"new/{n}", "key", f"value {n}", "source0"),
                "fact": lambda n: store.write("old", "key", f"value {n % 3}", f"source{n % 10}"),
                "source": lambda n: store.write(f"more/{n}", "key", f"value {n}", "prolific"),
            },
            rounds=9,
            calls=200,
        )
    baseline_label = "a write to a new fact"
    yield build_overhead_row(
        "One durable `Store.write`",
        "a bare `sqlite3` insert and commit",
        durations["new"],
        durations["bare"],
        4,
    )
    yield build_overhead_row(
        "A write to a fact with 10,000 past claims, ten sources",
        baseline_label,
        durations["fact"],
        durations["new"],
        2,
    )
    yield build_overhead_row(
        "A write by a source with 100,000 claims", baseline_label, durations["source"], durations["new"], 2
    )
