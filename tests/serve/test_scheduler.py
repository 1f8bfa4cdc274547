"""Test that namespaces do not block each other, and that rejecting a request uses little memory."""

import asyncio
import json
import re
import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from beliefkit import DatabaseBusy, Store
from beliefkit.common import limits
from beliefkit.memory.store import get_session_factory
from beliefkit.server.scheduler import FairQueue, QueueFull
from tests.common.test_tables import WORKBOOK, edit_sheet_xml
from tests.serve.conftest import run_server

CLAIM = {"entity": "p/ada", "key": "k", "value": 1, "source": "s"}
IRANTI_CLAIM = CLAIM | {"summary": "", "confidence": 80, "agent": "a"}
sqlite_only = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def make_tool_call(name, arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


WRITE_REQUESTS = [
    ("/v1/claims", CLAIM),
    ("/kb/write", IRANTI_CLAIM),
    ("/mcp", make_tool_call("write_fact", CLAIM)),
]


def make_client(server, token=None, **permissions):
    headers = {
        "Authorization": f"Bearer {token or server.create_token(**permissions)}",
        "Accept": "application/json, text/event-stream",
    }
    return httpx.Client(base_url=server.url, headers=headers, timeout=60, limits=httpx.Limits())


def test_queued_writers_do_not_exhaust_threads_or_connections(db, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 60)
    with (
        Store(db, pool_size=4) as store,
        run_server(store, pool_size=4) as server,
        ThreadPoolExecutor(63) as pool,
    ):
        busy_client, other_client = (
            make_client(server, namespace="big"),
            make_client(server, namespace="other"),
        )
        other_client.post("/v1/claims", json=CLAIM).raise_for_status()
        with Store(db, namespace="big") as importer, get_session_factory(importer)("namespace"):
            # Two requests run and sixty are queued, so the first rejection means that all have arrived.
            futures = [pool.submit(busy_client.post, path, json=body) for path, body in WRITE_REQUESTS * 21]
            while not (rejected := [future for future in futures if future.done()]):
                time.sleep(0.01)
            assert "refused at once" in rejected[0].result().text
            for reader in (busy_client, other_client):
                assert reader.get("/v1/entities").status_code == 200
                assert reader.get("/kb/query/p/ada/k").status_code == 200
                response = reader.post("/mcp", json=make_tool_call("read_facts", {"entity": "p/ada"}))
                assert not response.json()["result"]["isError"]
            if "://" in db:
                assert all(
                    "reason" in other_client.post(path, json=body).text for path, body in WRITE_REQUESTS
                )
            assert sum(future.done() for future in futures) == 1
        assert sum("reason" in future.result().text for future in futures) == 62


def test_write_timeout_reports_total_wait_and_hides_database(db, caplog):
    options = {"pool_size": 2, "timeout": 0.3}
    with Store(db, **options) as store, run_server(store, **options) as server, ThreadPoolExecutor(3) as pool:
        api = make_client(server)
        with Store(db) as importer, get_session_factory(importer)("namespace"):
            replies = list(pool.map(lambda write: api.post(write[0], json=write[1]), WRITE_REQUESTS))
        assert [response.status_code for response in replies] == [503, 503, 200]
        for reply in replies:
            assert (
                0.3
                <= float(re.search(r"waited ([\d.]+) s", reply.text)[1])
                <= reply.elapsed.total_seconds() + 0.05
            )
            assert store.location not in reply.text
        assert len([record for record in caplog.records if record.name.startswith("beliefkit")]) == 3


def test_blocked_writer_threads_leave_connection_for_reads(postgres):
    with Store(postgres.reset_database(), pool_size=2) as store:
        store.write(**CLAIM)
        writers = [threading.Thread(target=store.write, kwargs=CLAIM) for _ in range(4)]
        with Store(store.location) as importer, get_session_factory(importer)("namespace"):
            for writer in writers:
                writer.start()
            assert all(store.read("p/ada", "k") for _ in range(20))
        for writer in writers:
            writer.join()


def test_blocked_queues_leave_slots_and_cancelled_waiters_are_removed(monkeypatch):
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 20)
    queue, started_namespaces = FairQueue(15, timeout=0.05), []

    async def acquire_slot(namespace, size=0):
        async with queue.acquire_slot(namespace, size):
            started_namespaces.append(namespace)
            await asyncio.sleep(0.1)

    async def fill_queue():
        tasks = [asyncio.create_task(acquire_slot(namespace)) for namespace in "abc" for _ in range(10)]
        await asyncio.sleep(0)
        with pytest.raises(QueueFull):
            await acquire_slot("a", 18 * limits.WAITING_BYTES)
        tasks[9].cancel()
        await acquire_slot("d")
        return await asyncio.gather(*tasks, return_exceptions=True)

    for _ in range(2):
        started_namespaces.clear()
        results = asyncio.run(fill_queue())
        assert [started_namespaces.count(namespace) for namespace in "abcd"] == [8, 4, 2, 1]
        assert sum(isinstance(result, DatabaseBusy) for result in results) == 15


LARGE_LIST = [1] * 100_000
LARGE_OBJECT = {f"a{n}": 1 for n in range(50_000)}


@sqlite_only
def test_many_invalid_fields_produce_bounded_error(server):
    agent = {"agentId": "a", "name": "a", "description": "a"}
    api = make_client(server, server.store.tokens.create("t", any_source=True, admin=True, prefix=""))
    api.get("/v1/token")
    for path, body in [
        ("/kb/write", LARGE_OBJECT),
        ("/agents/register", agent | {"capabilities": LARGE_LIST}),
        *(("/v1/remember", {name: LARGE_LIST}) for name in ("messages", "text")),
        *(
            ("/v1/schema", body)
            for body in ({"ignore": LARGE_LIST}, {"same": LARGE_LIST}, {"same": LARGE_OBJECT})
        ),
        ("/v1/context", {"query": "a", "about": LARGE_LIST}),
        ("/v1/tokens", {"name": "a", "sources": LARGE_LIST}),
        ("/mcp", make_tool_call("follow_facts", {"entity": "a", "keys": LARGE_LIST})),
        ("/mcp", make_tool_call("get_context", {"query": "a", "about": LARGE_LIST})),
    ]:
        if path.startswith("/v1"):
            body = body | {"namespace": "default"}
        content = json.dumps(body)
        sender = api if path.startswith("/v1") else make_client(server)
        tracemalloc.start()
        try:
            reply = sender.post(path, content=content, headers={"Content-Type": "application/json"})
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert reply.status_code in (400, 422) or reply.json()["result"]["isError"], path
        assert (len(reply.text) < 1_000, peak < 20_000_000) == (True, True), (path, list(body)[:3], peak)


@sqlite_only
def test_longest_query_fits_and_oversized_headers_are_rejected(server):
    def fetch_status(request_head):
        url = httpx.URL(server.url)
        with socket.create_connection((url.host, url.port)) as connection:
            connection.sendall(request_head.encode())
            return connection.recv(12).split()[1]

    request_line = f"GET /v1/search?q={'%F0%A0%80%80' * limits.QUERY_LENGTH} HTTP/1.1\r\n"
    assert fetch_status(f"{request_line}Authorization: Bearer {server.create_token()}\r\n\r\n") == b"200"
    assert fetch_status(f"{request_line}Filler: ".ljust(limits.HEAD_BYTES + 1, "a")) == b"431"


@sqlite_only
def test_workbook_exceeding_memory_limit_is_rejected(server):
    # Only the workbook library parses the cell's attributes in this order.
    row = b'<row r="1000000"><c t="n" r="AX1000000"><v>1</v></c></row></sheetData>'
    api = make_client(server, admin=True)
    reply = api.post(
        "/v1/import?source=s", content=edit_sheet_xml(WORKBOOK, lambda xml: xml.replace(b"</sheetData>", row))
    )
    assert (reply.status_code, "MB or 60 s to open" in reply.text) == (422, True)
    assert api.post("/v1/import?source=s", content=WORKBOOK).json()["claims"] == 2
    assert "damaged" in api.post("/v1/import?source=s", content=WORKBOOK[:300]).text
