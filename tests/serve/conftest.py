import itertools
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from fastapi import FastAPI

from beliefkit import Store
from beliefkit.server.app import create_app
from beliefkit.server.runner import bind_socket, create_server, format_url

_token_numbers = itertools.count(1)


@dataclass
class RunningServer:
    url: str
    store: Store
    app: FastAPI

    def create_token(self, sources=None, admin=False, namespace="default", name=None):
        tokens = self.store.namespace(namespace).tokens
        name = name or f"token-{next(_token_numbers)}"
        return tokens.create(name, sources=sources or (), any_source=sources is None, admin=admin)


@contextmanager
def run_server(store, **options):
    """Run an HTTP server for `store` on a free port, in a thread."""
    app = create_app(store, **options)
    http_server = create_server(app)
    with bind_socket("127.0.0.1", 0) as listener:
        url = format_url(listener)
        thread = threading.Thread(target=http_server.run, args=([listener],), daemon=True)
        thread.start()
        while not http_server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.005)
        try:
            yield RunningServer(url, store, app)
        finally:
            http_server.should_exit = True
            thread.join()


@pytest.fixture
def server(db):
    with Store(db) as store, run_server(store) as running_server:
        yield running_server
