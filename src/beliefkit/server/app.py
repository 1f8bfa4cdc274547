"""The FastAPI application, which serves all interfaces of one store behind shared middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from beliefkit.common import limits
from beliefkit.memory.db.pool import DEFAULT_POOL_SIZE, DEFAULT_TIMEOUT_SECONDS
from beliefkit.memory.store import Store
from beliefkit.models.protocol import Model
from beliefkit.server.api_page import render_api_page
from beliefkit.server.auth import Authenticator
from beliefkit.server.error_handlers import HANDLED_ERRORS, handle_error
from beliefkit.server.iranti import routes as iranti
from beliefkit.server.iranti.tools import add_iranti_tools
from beliefkit.server.mcp.http import mount_mcp
from beliefkit.server.middleware import RequestMiddleware
from beliefkit.server.monitoring import Monitor, TimingMiddleware
from beliefkit.server.rate_limiter import check_rate
from beliefkit.server.refresher import run_refresher
from beliefkit.server.review import routes as review
from beliefkit.server.scheduler import RequestScheduler
from beliefkit.server.v1.routes import build_router

# The page handles a token, so restrict its connections to this server.
_CONTENT_SECURITY_POLICY = "default-src 'unsafe-inline' data:; connect-src 'self'; frame-ancestors 'none'"


def create_app(
    store: Store,
    *,
    rate_limit: float = limits.REQUEST_RATE,
    iranti_tools: bool = False,
    model: Model | None = None,
    pool_size: int = DEFAULT_POOL_SIZE,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> FastAPI:
    """Create an application that serves every namespace in the store's database.

    Args:
        store: A store on the database to serve.
        rate_limit: Requests per second for each token.
        iranti_tools: Whether to add Iranti's MCP tools.
        model: The model that `remember` calls. Requests cannot select another.
        pool_size: The store's connection pool size.
        timeout: The store's lock timeout, in seconds.
    """
    check_rate(rate_limit)

    @asynccontextmanager
    async def run_services(app: FastAPI) -> AsyncIterator[None]:
        with run_refresher(store):
            async with mount_mcp(app, add_iranti_tools if iranti_tools else None):
                yield

    app = FastAPI(
        title="beliefkit",
        description="Every route under /v1 also takes `namespace`, which a service token must give.",
        version=version("beliefkit"),
        lifespan=run_services,
        docs_url=None,
        redoc_url=None,
        exception_handlers=dict.fromkeys((*HANDLED_ERRORS, Exception), handle_error),
    )
    app.state.model = model
    app.add_middleware(
        RequestMiddleware,
        authenticator=Authenticator(store, rate_limit, RequestScheduler(pool_size, timeout)),
    )
    monitor = Monitor(store)
    app.add_middleware(TimingMiddleware, seconds=monitor.request_seconds)
    app.include_router(build_router())
    for routes in (iranti, review, monitor):
        app.include_router(routes.router)

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return HTMLResponse(
            render_api_page(app.openapi()), headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY}
        )

    @app.get("/health", tags=["Server"])
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no token."""
        return {"status": "ok", "version": app.version, "provider": "beliefkit"}

    return app
