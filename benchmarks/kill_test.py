"""Send SIGKILL at random times, and check that no data is lost and no operation is partially applied.

Usage: python -m benchmarks.kill_test [KILLS [SEED]] [--postgres]

The kills are distributed over the workloads in `iter_kill_outcomes`. Long jobs are configured to commit every
few facts, as they do in a large store. A kill counts only if it arrives before the workload finishes. This
tests a process crash, not a machine crash.
"""

import argparse
import json
import logging
import multiprocessing
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from itertools import count, cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

from beliefkit import Store
from beliefkit.memory.importers import external_sort
from beliefkit.memory.jobs import runner
from beliefkit.memory.repository import step_queue
from tests.postgres import PostgresCluster

Workload = Callable[[Store, Connection], object]
FORK_CONTEXT = multiprocessing.get_context("fork")
RELEASES_DIRECTORY = Path(__file__).parent.parent / "tests/compatibility/stored"
BASE_CLAIM_NUMBERS = range(120)


class DatabaseFactory:
    """Create databases that are empty or copied from a template."""

    def __init__(self, directory: Path, cluster: PostgresCluster | None) -> None:
        self._directory, self._cluster, self._counter = directory, cluster, count()

    def create_database(self, template: str | None = None) -> str:
        name = f"db{next(self._counter)}_"
        if self._cluster:
            self._cluster.execute(
                f"CREATE DATABASE {name} TEMPLATE {(template or 'template1').split('/')[-1]}"
            )
            return self._cluster.get_url(name)
        path = str(self._directory / name)
        return shutil.copy(template, path) if template else path

    def create_released_database(self, version: str) -> str:
        if not self._cluster:
            return self.create_database(str(RELEASES_DIRECTORY / version / "memory.db"))
        import psycopg

        with psycopg.connect(db := self.create_database()) as connection:
            connection.execute((RELEASES_DIRECTORY / version / "postgresql.sql").read_text(encoding="utf-8"))
        return db

    def drop_database(self, db: str) -> None:
        if self._cluster:
            self._cluster.execute(f"DROP DATABASE {db.split('/')[-1]} WITH (FORCE)")
        for path in self._directory.glob(f"{Path(db).name}*"):
            path.unlink()


def open_store(db: str) -> Store:
    return Store(db, clock=lambda: datetime(2026, 1, 1, tzinfo=UTC))


def make_claim(number: int, entities: range = range(20)) -> dict[str, object]:
    rng = random.Random(number)
    fact = {"entity": f"e{rng.choice(entities)}", "key": rng.choice("km"), "value": rng.choice("RRGB")}
    return {**fact, "source": f"s{rng.randrange(8)}", "request_id": f"r{number}"}


def load_state(db: str) -> list[tuple[object, ...]]:
    """Assert that `check` passes, and return the user-visible state of each namespace with claims."""
    # A refresh would add verdicts after a kill, at a point where an uninterrupted run has none.
    with open_store(db) as store, patch("beliefkit.memory.transactions.is_refresh_due", return_value=False):
        assert (check_result := store.check()).ok, check_result.problems
        namespaces = map(store.namespace, store.namespaces())
        return [
            (claims, namespace.export(), namespace.trust())
            for namespace in namespaces
            if (claims := export_claims(namespace))
        ]


def export_claims(store: Store) -> list[dict]:
    return [row for row in map(json.loads, str(store.export(claims=True)).splitlines()) if row["entity"]]


def run_workload(workload: Workload, db: str, kill_after: float | None) -> tuple[bool, float, list[int]]:
    """Return whether the process was killed, the elapsed seconds, and the acknowledged claim numbers."""
    parent_connection, child_connection = FORK_CONTEXT.Pipe()
    process = FORK_CONTEXT.Process(
        target=lambda: (child_connection.send("started"), workload(open_store(db), child_connection))
    )
    process.start()
    parent_connection.recv()
    start_time = time.perf_counter()
    process.join(kill_after)
    if process.exitcode is None:
        os.kill(process.pid, signal.SIGKILL)
        process.join()
    seconds = time.perf_counter() - start_time
    assert process.exitcode in (0, -signal.SIGKILL)
    acknowledged = []
    while parent_connection.poll():
        acknowledged.append(parent_connection.recv())
    return process.exitcode != 0, seconds, acknowledged


def write_claims(store: Store, connection: Connection) -> None:
    for number in range(1000, 1030):
        store.write(**make_claim(number))
        connection.send(number)


def iter_kill_outcomes(
    databases: DatabaseFactory, directory: Path, rng: random.Random
) -> Iterator[tuple[str, str]]:
    """Yield the workload name and the outcome of each kill."""
    with open_store(base_db := databases.create_database()) as store:
        store.write_many([make_claim(number) for number in BASE_CLAIM_NUMBERS])
        store.backup(directory / "base.backup")
    known_claims, new_claims = (
        [make_claim(n, entities) for n in range(2000, 2150)] for entities in (range(30), range(50, 80))
    )
    workloads: dict[str, tuple[Callable[[], str], Workload]] = {
        "writes": (lambda: databases.create_database(base_db), write_claims),
        "import of new facts": (
            lambda: databases.create_database(base_db),
            lambda store, _: store.import_claims(new_claims),
        ),
        "import on known facts": (
            lambda: databases.create_database(base_db),
            lambda store, _: store.import_claims(known_claims),
        ),
        "reconcile": (lambda: databases.create_database(base_db), lambda store, _: store.reconcile()),
        "merge": (
            lambda: databases.create_database(base_db),
            lambda store, _: store.merge("k", "m", key=True),
        ),
        "forget": (lambda: databases.create_database(base_db), lambda store, _: store.forget(source="s1")),
        "restore": (
            databases.create_database,
            lambda store, _: store.namespaces() or store.restore(directory / "base.backup"),
        ),
        **{
            f"migration from {revision}": (
                partial(databases.create_released_database, version),
                lambda store, _: store.namespaces(),
            )
            for revision, version in (("0001", "0.1.0"), ("0002", "0.2.0"))
        },
    }
    initial_states, final_states, durations, unread_pipe = {}, {}, {}, FORK_CONTEXT.Pipe()
    for name, (create_db, workload) in workloads.items():
        initial_states[name] = load_state(create_db())
        # Run once in this process, so that kills interrupt the workload and not Python's imports.
        with open_store(create_db()) as store:
            workload(store, unread_pipe[0])
        durations[name] = run_workload(workload, db := create_db(), None)[1]
        final_states[name] = load_state(db)

    for name, (create_db, workload) in cycle(workloads.items()):
        while not (run_result := run_workload(workload, db := create_db(), rng.uniform(0, durations[name])))[
            0
        ]:
            databases.drop_database(db)
        state = load_state(db)
        if name in ("writes", "reconcile"):
            stored_request_ids = {row["request_id"] for row in state[0][0]}
            assert stored_request_ids >= {f"r{number}" for number in (*BASE_CLAIM_NUMBERS, *run_result[2])}, (
                "a claim was lost"
            )
            outcome = "every acknowledged claim kept"
        else:
            assert state in (initial_states[name], final_states[name]), f"the {name} was half applied"
            outcome = "whole" if state == final_states[name] else "not applied"
        if state != final_states[name]:
            run_workload(workload, db, None)
            assert load_state(db) == final_states[name], f"the {name} did not end the same when run again"
        databases.drop_database(db)
        yield name, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument(
        "--postgres", action="store_true", help="on a throwaway PostgreSQL, and not on SQLite"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    (
        runner.MAX_LOCK_SECONDS,
        runner._INITIAL_BATCH_SIZE,
        runner._MAX_BATCH_SIZE,
        step_queue._FACTS_PER_STEP,
    ) = 0, 15, 15, 15
    external_sort.CHUNK_SIZE = external_sort._MAX_UNSORTED_SIZE = 50
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        databases = DatabaseFactory(
            directory, stack.enter_context(PostgresCluster()) if arguments.postgres else None
        )
        outcome_counts = Counter(
            islice(iter_kill_outcomes(databases, directory, random.Random(arguments.seed)), arguments.kills)
        )
    for (name, outcome), kill_count in sorted(outcome_counts.items()):
        print(f"{name}: {kill_count} kills, {outcome}")
    print(f"{outcome_counts.total()} kills: nothing lost, nothing half applied, and check passed after each.")


if __name__ == "__main__":
    main()
