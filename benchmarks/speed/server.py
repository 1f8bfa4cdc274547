"""Run a server in a separate process, so that it does not share an interpreter with its clients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from socket import socket

from fastapi import FastAPI

from beliefkit import Store
from beliefkit.server.app import create_app
from beliefkit.server.runner import bind_socket, create_server


def _create_default_app(db: str) -> FastAPI:
    return create_app(Store(db))


@contextmanager
def run_server(db: str, make_app: Callable[[str], FastAPI] = _create_default_app) -> Iterator[socket]:
    """Yield the listening socket immediately. The first request blocks until the server starts."""
    with bind_socket("127.0.0.1", 0) as listener:
        server = get_context("spawn").Process(target=_serve_app, args=(db, make_app, listener))
        server.start()
        try:
            yield listener
        finally:
            server.terminate()
            server.join()


def _serve_app(db: str, make_app: Callable[[str], FastAPI], listener: socket) -> None:
    create_server(make_app(db)).run([listener])
