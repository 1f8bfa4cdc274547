"""Compare the server CPU time of one HTTP write with empty FastAPI routes that accept the same body."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from fastapi import FastAPI

from beliefkit import Store
from beliefkit.api.requests.writes import WriteRequest
from beliefkit.api.routes import select_route
from beliefkit.server.app import create_app
from beliefkit.server.v1.field_models import build_field_model
from benchmarks.speed.measure import ResultRow, build_overhead_row
from benchmarks.speed.server import run_server

_VARIANTS = ("beliefkit", "def", "async def")
_ROUNDS, _CALLS_PER_ROUND = 9, 200


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    with Store(temporary_directory / "store.db") as store:
        token = store.tokens.create("bench", any_source=True)
    with ExitStack() as stack:
        clients = {}
        for variant in _VARIANTS:
            listener = stack.enter_context(run_server(store.location, partial(_build_app, variant)))
            clients[variant] = HTTPConnection(*listener.getsockname(), timeout=60)
        # Discard the first round, which imports modules and opens the database.
        rounds = [
            {
                variant: _measure_cpu_per_write(client, token, round_index)
                for variant, client in clients.items()
            }
            for round_index in range(1 + _ROUNDS)
        ][1:]
    durations = {variant: median(timings[variant] for timings in rounds) for variant in _VARIANTS}
    for variant in ("def", "async def"):
        baseline_label = f"an empty `{variant}` FastAPI route, same body"
        yield build_overhead_row(
            "Server CPU for one HTTP write", baseline_label, durations["beliefkit"], durations[variant], 4
        )


def _measure_cpu_per_write(client: HTTPConnection, token: str, round_index: int) -> float:
    def send_request(method: str, path: str, body: bytes | None = None) -> bytes:
        client.request(
            method, path, body, {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        )
        response = client.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {response.read()!r}")
        return response.read()

    # Reconnect for each round: the server closes a connection that is idle while the other variants run.
    with closing(client):
        cpu_before = float(send_request("GET", "/cpu"))
        for n in range(round_index * _CALLS_PER_ROUND, (round_index + 1) * _CALLS_PER_ROUND):
            claim = {"entity": f"new/{n}", "key": "key", "value": f"value {n}", "source": "source0"}
            send_request("POST", "/v1/claims", json.dumps(claim).encode())
        return (float(send_request("GET", "/cpu")) - cpu_before) / _CALLS_PER_ROUND


def _build_app(variant: str, db: str) -> FastAPI:
    claim_model = build_field_model(select_route(WriteRequest, ()))

    def handle_in_thread(claim: claim_model) -> None: ...  # type: ignore[valid-type]

    async def handle_in_event_loop(claim: claim_model) -> None: ...  # type: ignore[valid-type]

    if variant == "beliefkit":
        app = create_app(Store(db, load_models=True), rate_limit=1e9)
    else:
        app = FastAPI()
        app.post("/v1/claims")(handle_in_thread if variant == "def" else handle_in_event_loop)

    @app.get("/cpu")
    async def get_cpu_time() -> float:
        """Return the user and system time of all threads of the process."""
        return time.process_time()

    return app
