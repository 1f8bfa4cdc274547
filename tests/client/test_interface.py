"""Test that the local store and the clients have the same interface."""

import asyncio
import inspect

import pytest

from beliefkit import AsyncFactStore, FactStore, InvalidInput, Store, connect, connect_async
from beliefkit.api.fact_store import TokenStore
from beliefkit.client.async_client import AsyncTokenStore

LOCAL_ONLY_METHODS = {"check", "backup", "restore", "stats", "journal"}


def list_public_names(owner):
    return {name for name in dir(owner) if not name.startswith("_")} - LOCAL_ONLY_METHODS


@pytest.mark.parametrize(
    ("blocking_class", "async_class"), [(FactStore, AsyncFactStore), (TokenStore, AsyncTokenStore)]
)
def test_async_client_has_every_method_as_coroutine(blocking_class, async_class):
    assert list_public_names(blocking_class) == list_public_names(async_class)
    for name in list_public_names(blocking_class) - {"location", "tokens", "namespace"}:
        async_method = getattr(async_class, name)
        assert inspect.signature(async_method) == inspect.signature(getattr(blocking_class, name)), name
        assert inspect.iscoroutinefunction(async_method)


def test_blocking_and_async_clients_open_path(tmp_path):
    async def follow_path():
        async with await connect_async(tmp_path / "m.db", namespace="ada") as store:
            return await store.follow("ada", "employer", "city")

    with connect(tmp_path / "m.db") as store:
        assert list_public_names(store) == list_public_names(Store)
        store.namespace("ada").write("ada", "employer", "MIT", "hr")
        store.namespace("ada").write("MIT", "city", "Cambridge", "web")
    assert asyncio.run(follow_path()).value == "Cambridge"


def test_close_keeps_borrowed_store_open():
    store = Store(":memory:")
    with connect(store) as client:
        client.write("a", "k", 1, "s")
    assert store.read("a", "k").value == 1


@pytest.mark.parametrize("target", ["localhost:8000", "127.0.0.1:8000/", "http:/host", "ftp://host", 5])
def test_mistyped_url_is_not_opened_as_path(target):
    with pytest.raises(InvalidInput, match="URL"):
        connect(target)
