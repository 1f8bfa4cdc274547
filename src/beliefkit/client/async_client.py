"""The async client, which runs each request of a blocking client on a worker thread."""

import asyncio
import contextvars
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from beliefkit.api.fact_store import FactStore, StoreOperations, TokenOperations
from beliefkit.api.operation import AsyncExecutor
from beliefkit.api.requests.base import Request, ResultT
from beliefkit.client.wrapper import Client

_THREAD_POOL = ThreadPoolExecutor(40, "beliefkit")
"""Larger than the event loop's default pool, because these calls mostly wait for I/O."""


class AsyncTokenStore(TokenOperations, AsyncExecutor):
    """The access tokens of one namespace. Get it from `AsyncFactStore.tokens`."""

    def __init__(self, store: "AsyncFactStore") -> None:
        self.execute_request = store.execute_request


class AsyncFactStore(StoreOperations, AsyncExecutor):
    """The methods of `FactStore` as coroutines, except `namespace`. Get an instance from `connect_async`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def __await__(self) -> Generator[Any, None, Self]:
        """Allow `await connect_async(...)`, although connecting does no I/O."""
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def execute_request(self, request: Request[ResultT]) -> ResultT:
        """Execute one request, like `FactStore.execute_request`."""
        # A cancelled write may still commit in its thread. Assigning the id here keeps it for a retry.
        with self._client._assign_request_id(request) as prepared_request:
            context = contextvars.copy_context()
            return await asyncio.wrap_future(
                _THREAD_POOL.submit(lambda: context.run(self._client._execute_prepared, prepared_request))
            )

    def namespace(self, name: str) -> "AsyncFactStore":
        """Return a view of the same store on the namespace `name`. It does not need to be closed."""
        return AsyncFactStore(self._client.namespace(name))

    async def close(self) -> None:
        """Close the connections that this object opened. An `async with` block calls this on exit."""
        await asyncio.to_thread(self._client.close)

    @property
    def location(self) -> str:
        """The path or URL of the database or server, without any password."""
        return self._client.location

    @property
    def tokens(self) -> AsyncTokenStore:
        """The namespace's access tokens, with the methods `create`, `list` and `revoke`."""
        return AsyncTokenStore(self)


def get_blocking_store(store: FactStore | AsyncFactStore) -> FactStore:
    """Return `store` itself, or the blocking client that it wraps."""
    return store._client if isinstance(store, AsyncFactStore) else store
