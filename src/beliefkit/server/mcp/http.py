"""The MCP endpoint at /mcp. It is stateless, so any server process can handle any request."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from typing import Any, cast

from fastapi import FastAPI, Request
from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.concurrency import run_in_threadpool
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from beliefkit.common import limits
from beliefkit.common.errors import Forbidden, quote_value
from beliefkit.server.auth import get_access, schedule_request
from beliefkit.server.mcp.server import FactServer, ToolRegistrar
from beliefkit.server.permissions import Access
from beliefkit.server.scheduler import Workload

_LOOPBACK_ORIGIN_PATTERN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
"""The allowed origins. Comparing `Origin` with `Host` would admit a DNS rebinding page, which sets both."""
_ACCESS_SCOPE_KEY = "beliefkit.access"
_CALLER_SOURCES: ContextVar[Sequence[str]] = ContextVar("sources", default=())
"""The sources that the current caller may write as. The SDK passes no context to `list_tools`."""


class _AuthenticationMiddleware:
    """Checks the origin and the token before the SDK reads the request. The app renders failures as JSON."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        for origin in request.headers.getlist("origin"):
            if not _LOOPBACK_ORIGIN_PATTERN.fullmatch(origin):
                raise Forbidden(
                    f"/mcp refuses the Origin {quote_value(origin)}. Send no Origin header, or a loopback "
                    "origin such as http://localhost."
                )
        access = await run_in_threadpool(get_access, request)
        _CALLER_SOURCES.set(access.sources or ())
        await self._app({**scope, _ACCESS_SCOPE_KEY: access}, receive, send)


class _LabeledRoute(Route):
    """Stores itself in the request's scope, as FastAPI's routes do, so that metrics have its path."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self
        await super().handle(scope, receive, send)


def _get_access(ctx: Context) -> Access:
    return cast(Access, cast(Request, ctx.request_context.request).scope[_ACCESS_SCOPE_KEY])


def _acquire_slot(ctx: Context[Any, Any] | None, request_kind: Workload) -> AbstractAsyncContextManager[None]:
    assert ctx is not None
    return schedule_request(cast(Request, ctx.request_context.request), request_kind)


@asynccontextmanager
async def mount_mcp(app: FastAPI, add_tools: ToolRegistrar | None = None) -> AsyncIterator[None]:
    """Serve /mcp while the context is open. Enter it in the app's lifespan."""
    server = FactServer(
        _get_access,
        get_caller_sources=_CALLER_SOURCES.get,
        add_tools=add_tools,
        uses_tokens=True,
        acquire_slot=_acquire_slot,
        get_feed_access=lambda ctx: get_access(cast(Request, ctx.request_context.request)),
    )
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=limits.BODY_BYTES,
        # The SDK's check includes the Host header, which would reject proxied requests.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    route = _LabeledRoute(
        "/mcp", _AuthenticationMiddleware(server.session_manager.handle_request), include_in_schema=False
    )
    app.router.routes.insert(0, route)
    try:
        async with server.session_manager.run():
            yield
    finally:
        app.router.routes.remove(route)
