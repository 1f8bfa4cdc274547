"""Send each route its largest requests, and check that a server with a memory cap answers all of them.

Usage: python -m benchmarks.request_memory [--cap-mb 1000] [--large-facts 100] [--interfaces v1 others]

Each field of each route is filled up to the limit on a request, in turn with text and with small items. Then
come valid requests at the limits of their routes. The store holds facts of the largest size, so that a small
request can ask for a large reply.
"""

import argparse
import json
import re
import resource
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from multiprocessing import active_children
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from fastapi import FastAPI

from beliefkit import Store
from beliefkit.api.routes import ALL_ROUTES
from beliefkit.common import limits
from beliefkit.server.app import create_app
from beliefkit.tools.registry import TOOLS
from benchmarks.speed.server import run_server
from tests.serve.test_iranti_serialization import BODIES as IRANTI_BODIES

Call = tuple[str, str, dict[str, Any]]
"""A method, a path and the keyword arguments of `httpx.request`."""

LARGE_VALUE_LENGTH = limits.VALUE_BYTES - 1_000
FILLER_BYTES = limits.BODY_BYTES - 1_000
MAX_URL_LENGTH = 60_000
"""httpx refuses a longer URL."""
TOOL_ARGUMENTS = {"entity": "ship/large", "query": "large key", "value": "v", "text": "t", "source": "hr"}


def create_capped_app(cap_bytes: int, db: str) -> FastAPI:
    resource.setrlimit(resource.RLIMIT_DATA, (cap_bytes, cap_bytes))
    return create_app(Store(db), iranti_tools=True)


def populate_store(db: str, large_fact_count: int) -> str:
    """Store the large facts, each with a rival value, and return an admin token."""
    with Store(db) as store:
        for index in range(large_fact_count):
            store.write("ship/large", f"key {index}", f"{index} ".ljust(LARGE_VALUE_LENGTH, "x"), "hr")
            store.write("ship/large", f"key {index}", "rival", "web")
        return store.tokens.create("admin", any_source=True, admin=True)


def iter_filled_bodies(body: object) -> Iterator[dict[str, Any]]:
    """Yield the options of requests in which the text FILLER of `body` is replaced by a maximal value."""
    fillers = (
        json.dumps("ab " * (FILLER_BYTES // 3)),
        "[" + "{}," * (FILLER_BYTES // 3) + "{}]",
        "[" + '["a"],' * (FILLER_BYTES // 6) + '["a"]]',
    )
    return ({"content": json.dumps(body).replace('"FILLER"', filler)} for filler in fillers)


def iter_filled_calls() -> Iterator[Call]:
    for route in ALL_ROUTES:
        example = {route.aliases.get(name, name): value for name, value in route.example.items()}
        for name in (route.aliases.get(name, name) for name in route.field_names):
            if route.method == "GET":
                yield "GET", route.path, {"params": example | {name: "a" * MAX_URL_LENGTH}}
            elif route.name != "import_claims":
                for options in iter_filled_bodies(example | {name: "FILLER"}):
                    yield "POST", route.path, options


def iter_iranti_calls() -> Iterator[Call]:
    for path in (
        "kb/query/ship/large",
        "kb/history/ship/large/key 0",
        "memory/whoknows/ship/large",
        "agents",
    ):
        yield "GET", f"/{path}", {}
    yield "GET", "/kb/search", {"params": {"query": "large key", "limit": 50}}
    yield "GET", "/kb/related/ship/large/deep", {}
    for path, body in IRANTI_BODIES.items():
        for name in body:
            yield from (("POST", path, options) for options in iter_filled_bodies(body | {name: "FILLER"}))


def iter_mcp_calls() -> Iterator[Call]:
    """Call each tool with the large facts as its subject, and then with each parameter filled."""
    for tool in TOOLS:
        arguments = {name: value for name, value in TOOL_ARGUMENTS.items() if name in tool.parameters}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        if tool.effect == "read":
            yield "POST", "/mcp", {"json": request | {"params": {"name": tool.name, "arguments": arguments}}}
        for name in tool.parameters:
            parameters = {"name": tool.name, "arguments": arguments | {name: "FILLER"}}
            for options in iter_filled_bodies(request | {"params": parameters}):
                yield "POST", "/mcp", options


def iter_valid_calls(large_fact_count: int) -> Iterator[Call]:
    large_facts = [{"entity": "ship/large", "key": f"key {index}"} for index in range(large_fact_count)]
    yield "POST", "/beliefs/many", {"json": {"facts": large_facts}}
    yield "POST", "/beliefs/many", {"json": {"facts": large_facts[:1] * limits.BATCH}}
    yield "GET", "/beliefs", {"params": {"entity": "ship/large"}}
    yield "GET", "/search", {"params": {"q": "large key", "limit": limits.SEARCH_RESULTS}}
    context = {"query": "large key", "about": "ship/large", "max_tokens": limits.CONTEXT_TOKENS}
    yield "POST", "/context", {"json": context}
    for route in ALL_ROUTES:
        if route.method == "GET" and not route.example:
            yield "GET", route.path, {}
    yield "GET", "/export", {"params": {"claims": True}}
    yield "POST", "/reconcile", {"json": {}}
    yield "POST", "/reset", {"json": {"entity": "ship/large"}}
    yield "POST", "/forget", {"json": {"entity": "ship/large"}}

    value = "v" * (FILLER_BYTES // limits.BATCH - 100)
    claims = [{"entity": f"e{n}", "key": "k", "value": value, "source": "hr"} for n in range(limits.BATCH)]
    yield "POST", "/claims/many", {"json": {"claims": claims}}
    words = " ".join(f"w{n}" for n in range(LARGE_VALUE_LENGTH // 8))
    yield "POST", "/claims", {"json": {"entity": "e", "key": "k", "value": words, "source": "hr"}}
    yield "POST", "/notes", {"json": {"text": words, "source": "hr"}}
    yield "POST", "/search", {"json": {"q": words[: limits.QUERY_LENGTH], "limit": limits.SEARCH_RESULTS}}
    rows = "".join(f"{n:x},k,1,s\n" for n in range(FILLER_BYTES // 12))
    yield "POST", "/import", {"content": "entity,key,value,source\n" + rows}
    yield "GET", "/beliefs", {}


def read_peak_mb(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap-mb", type=int, default=1000, help="the limit on the server's data segment")
    parser.add_argument("--large-facts", type=int, default=100, help="the number of facts of 1 MB")
    parser.add_argument("--interfaces", nargs="+", choices=("v1", "others"), default=["v1", "others"])
    arguments = parser.parse_args()
    v1_calls = chain(iter_valid_calls(arguments.large_facts), iter_filled_calls())
    calls = {
        # These come first, because the calls under /v1 erase the large facts.
        "others": chain(iter_iranti_calls(), iter_mcp_calls()),
        "v1": ((method, f"/v1{path}", options) for method, path, options in v1_calls),
    }
    status_counts: Counter[int] = Counter()
    with TemporaryDirectory() as directory:
        token = populate_store(db := str(Path(directory, "memory.db")), arguments.large_facts)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"
        with (
            run_server(db, partial(create_capped_app, arguments.cap_mb * 10**6)) as listener,
            httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", headers=headers, timeout=900
            ) as client,
        ):
            (server,), peak_mb = active_children(), 0
            for method, path, options in chain(
                *(calls[name] for name in calls if name in arguments.interfaces)
            ):
                with client.stream(method, path, **options) as response:
                    is_endless = response.headers.get("content-type", "").startswith("text/event-stream")
                    reply_bytes = sum(map(len, islice(response.iter_bytes(), 1 if is_endless else None)))
                status_counts[response.status_code] += 1
                previous_peak_mb, peak_mb = peak_mb, read_peak_mb(server.pid or 0)
                if peak_mb > previous_peak_mb or response.is_server_error:
                    print(f"{method} {path}: {response.status_code}, {reply_bytes:,} bytes, {peak_mb} MB")
    print(f"{status_counts.total()} requests, by status: {dict(status_counts)}. Peak: {peak_mb} MB.")
    sys.exit(any(status >= 500 for status in status_counts))


if __name__ == "__main__":
    main()
