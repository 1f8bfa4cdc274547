"""Fixtures that give each type of client a new database. All tests share one server and event loop."""

import asyncio
import inspect
import shutil
import threading
from contextlib import contextmanager

import pytest

import beliefkit

CLIENTS = ("local", "remote", "async")


class StoreProxy:
    """Forwards attribute access to the current test's store."""

    store = None

    def __getattr__(self, name):
        return getattr(self.store, name)


class BlockingAdapter:
    """Runs each call of an async client on `loop`, so that a blocking test can use the client."""

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def __getattr__(self, name):
        member = getattr(self._client, name)
        if name == "tokens":
            return BlockingAdapter(member, self._loop)
        if name == "namespace":
            return lambda name: BlockingAdapter(member(name), self._loop)
        if not inspect.iscoroutinefunction(member):
            return member
        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(
            member(*args, **kwargs), self._loop
        ).result()


class Clients:
    def __init__(self, server, token, template, loop):
        self.url, self.token = server.url, token
        self._proxy, self._template, self._loop = server.store, template, loop
        self._remote = beliefkit.connect(self.url, token=token)

    @contextmanager
    def serve_store(self, db, **options):
        """Yield a new store that the server uses within the block. `token` has all permissions in it."""
        shutil.copy(self._template, db)
        with beliefkit.Store(db, **options) as self._proxy.store:
            yield self._proxy.store

    @contextmanager
    def open_client(self, client_type, db, clock):
        with self.serve_store(db, clock=clock) as store:
            if client_type == "async":
                yield BlockingAdapter(beliefkit.connect_async(store), self._loop)
            else:
                yield (
                    self._remote.namespace("default") if client_type == "remote" else beliefkit.connect(store)
                )


@pytest.fixture(scope="session")
def clients(tmp_path_factory):
    from tests.serve.conftest import run_server

    template = tmp_path_factory.mktemp("clients") / "template.db"
    with beliefkit.Store(template, namespace="service") as store:
        token = store.tokens.create("backend", any_source=True, admin=True, prefix="")
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with run_server(StoreProxy()) as server:
        yield Clients(server, token, template, loop)
    loop.call_soon_threadsafe(loop.stop)
