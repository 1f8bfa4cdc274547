"""Test that sixteen concurrent writers lose and duplicate nothing, and match a serial replay."""

import json
import multiprocessing
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from beliefkit import Store

WRITER_COUNT, WRITES_PER_WRITER = 16, 25


def make_claims(writer):
    """Return the claims of `writer`. Writers share sources, and one claim is common to all of them."""
    rng = random.Random(writer)
    claims = [
        {
            "entity": f"e{rng.randrange(4)}",
            "key": "k",
            "value": rng.choice("XYZ"),
            "source": f"s{rng.randrange(6)}",
            "confidence": rng.uniform(30, 100),
            "request_id": f"{writer}-{number}",
        }
        for number in range(WRITES_PER_WRITER)
    ]
    return [{"entity": "e0", "key": "k", "value": "X", "source": "all", "request_id": "shared"}, *claims]


def assert_matches_serial_replay(db):
    request_ids = {claim["request_id"] for writer in range(WRITER_COUNT) for claim in make_claims(writer)}
    with Store(db) as store, Store(":memory:") as serial_store:
        rows = [json.loads(line) for line in store.export(claims=True).splitlines()]
        assert sorted(row["request_id"] for row in rows) == sorted(request_ids)
        for row in rows:
            claim_options = {name: row[name] for name in ("source", "confidence", "observed_at")}
            serial_store.write(row["entity"], row["key"], row["value"], **claim_options)
        assert store.trust() == serial_store.trust()
        store.reconcile()
        serial_store.reconcile()
        assert store.export() == serial_store.export()


def write_claims(db, writer, barrier):
    barrier.wait()
    with Store(db) as store:
        for claim in make_claims(writer):
            store.write(**claim)


def test_concurrent_processes_create_and_write_one_database(db):
    context = multiprocessing.get_context("forkserver")
    # A writer would otherwise import these while it holds the lock, one process after another.
    modules = ("store", "db.migrate", "handlers.writes", "policies.decide")
    context.set_forkserver_preload([*(f"beliefkit.memory.{name}" for name in modules), __name__])
    barrier = context.Barrier(WRITER_COUNT)
    processes = [context.Process(target=write_claims, args=(db, n, barrier)) for n in range(WRITER_COUNT)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * WRITER_COUNT
    assert_matches_serial_replay(db)


@contextmanager
def run_server_process(db, *flags):
    command = [sys.executable, "-m", "beliefkit", "serve", "--port", "0", "--db", db, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield next(match[0] for line in process.stdout if (match := re.search(r"http://[\d.:]+\d", line)))
        finally:
            process.terminate()


def test_concurrent_clients_write_through_two_workers(db):
    with Store(db) as store:
        headers = {"Authorization": f"Bearer {store.tokens.create('all', any_source=True)}"}

    def post_claims(writer):
        with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
            return {client.post("/v1/claims", json=claim).status_code for claim in make_claims(writer)}

    with (
        run_server_process(db, "--workers", "2", "--pool-size", "8") as url,
        ThreadPoolExecutor(WRITER_COUNT) as pool,
    ):
        assert list(pool.map(post_claims, range(WRITER_COUNT))) == [{200}] * WRITER_COUNT
        request_count = WRITER_COUNT * (WRITES_PER_WRITER + 1)
        expected_metric = f'count{{method="POST",route="/v1/claims",status="200"}} {request_count}.0'
        # The metric is updated just after the response is sent.
        assert any(expected_metric in httpx.get(f"{url}/metrics").text for _ in range(20))
    assert_matches_serial_replay(db)
