"""Monitoring endpoints: database readiness and Prometheus request metrics."""

import os
from time import perf_counter

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beliefkit.memory.store import Store
from beliefkit.server.runner import METRICS_DIRECTORY_VARIABLE

_METHODS = {"GET", "POST", "PUT", "DELETE", "HEAD"}


class Monitor:
    """Serves `/ready` and `/metrics`. Labels never contain caller text, so their cardinality is bounded."""

    def __init__(self, store: Store) -> None:
        registry = CollectorRegistry()
        self.request_seconds = Histogram(
            "beliefkit_request_seconds", "Time to answer.", ["method", "route", "status"], registry=None
        )
        if METRICS_DIRECTORY_VARIABLE in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self.request_seconds)
            ProcessCollector(registry=registry)
        self.router = APIRouter(tags=["Server"])

        @self.router.get("/ready")
        def ready() -> dict[str, str]:
            """Whether the database answers; 503 if not. It needs no token."""
            store.config()
            return {"status": "ready"}

        @self.router.get("/metrics", response_class=Response)
        def metrics() -> Response:
            """The server's requests, and a lone process's resources, for Prometheus. It needs no token."""
            return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


class TimingMiddleware:
    def __init__(self, app: ASGIApp, seconds: Histogram) -> None:
        self._app, self._request_seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, status = perf_counter(), 500

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_record_status)
        finally:
            if scope["type"] == "http":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._request_seconds.labels(method, route, status).observe(perf_counter() - start_time)
