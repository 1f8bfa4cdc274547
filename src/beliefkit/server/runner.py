"""Bind a port and run the server."""

import errno
import ipaddress
import os
import socket
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from beliefkit.common.errors import BeliefkitError, InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.server.protocol import LimitedHttpProtocol

_KEEP_ALIVE_SECONDS = 75
"""Longer than the 60 s for which proxies commonly reuse an idle connection, so that they close it first."""
METRICS_DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Environment variable for the directory where workers share metrics, so that any can report totals."""


def bind_socket(host: str, port: int) -> socket.socket:
    """Bind before uvicorn starts, to report a failure as one clear error and to resolve port 0."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise BeliefkitError(
                Message(
                    f"Port {port} is in use. Choose another with ",
                    Parameter("port"),
                    ", or let ",
                    Parameter("port", 0),
                    " find a free one.",
                )
            ) from error
        raise InvalidInput(
            f"Cannot listen on {quote_value(host)}, port {port}: {error}. Check both."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_exposed(address: str) -> bool:
    return not ipaddress.ip_address(address).is_loopback


def create_server(app: ASGIApp, *, access_log: bool = False) -> uvicorn.Server:
    return uvicorn.Server(_build_config(app, access_log))


def run_workers(
    make_app: Callable[[], ASGIApp], listener: socket.socket, workers: int, *, access_log: bool
) -> None:
    """Run `workers` processes, each with a pickled copy of `make_app`. A dead worker is restarted."""
    # A busy worker can answer health checks slowly. This timeout also delays replacing a dead worker.
    config = _build_config(make_app, access_log, factory=True, workers=workers, timeout_worker_healthcheck=20)
    with TemporaryDirectory(prefix="beliefkit-metrics-") as metrics_directory:
        os.environ.setdefault(METRICS_DIRECTORY_VARIABLE, metrics_directory)
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise BeliefkitError("A worker could not start. Its message is above.")


def _build_config(app: ASGIApp | Callable[[], ASGIApp], access_log: bool, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=LimitedHttpProtocol,
        log_config=None,
        log_level="info" if access_log else "warning",
        access_log=access_log,
        lifespan="on",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        **options,
    )
