"""The change feed as an MCP resource, to which clients can subscribe."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.context import ServerRequestContext
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ResourceError
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated
from pydantic_core import to_json

from beliefkit.api.changes import POLL_SECONDS
from beliefkit.common.errors import BeliefkitError, StorageError
from beliefkit.memory.reads.reply_size import limit_reply_size
from beliefkit.memory.store import load_cursor_range
from beliefkit.server.error_handlers import format_public_message
from beliefkit.server.mcp.tools import AccessResolver

_PAGE_SIZE = 100
FEED_RESOURCE = types.Resource(
    uri="beliefkit://changes",
    name="changes",
    description=f"The latest {_PAGE_SIZE} changes of beliefs. Add ?after=CURSOR to page through them.",
    mime_type="application/json",
)
RequestContext = ServerRequestContext[Any, Any]


class FeedResource:
    """Serves the resource and its subscriptions. A subscription polls, since any process may write."""

    def __init__(self, server: MCPServer, get_access: AccessResolver, *, has_session: bool) -> None:
        self._server, self._get_access = server, get_access
        self._session_task: asyncio.Task[None] | None = None
        server.resource(
            FEED_RESOURCE.uri + "{?after}",
            name=FEED_RESOURCE.name,
            description=FEED_RESOURCE.description,
            mime_type=FEED_RESOURCE.mime_type,
        )(self._read_changes)
        add_handler = server._lowlevel_server.add_request_handler
        add_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        # Protocol versions before 2026-07-28 subscribe for a session, which a stateless server does not have.
        if has_session:
            add_handler("resources/subscribe", types.SubscribeRequestParams, self._subscribe)
            add_handler("resources/unsubscribe", types.UnsubscribeRequestParams, self._unsubscribe)

    def _read_changes(self, ctx: Context, after: int | None = None) -> str:
        try:
            store = self._get_access(ctx).store
            if after is None:
                after = next(iter(load_cursor_range(store)[-_PAGE_SIZE - 1 :]), None)
            with limit_reply_size():
                return to_json(store.changes(after=after, limit=_PAGE_SIZE)).decode()
        except StorageError as error:
            raise ResourceError(format_public_message(error)) from error
        except BeliefkitError as error:
            raise ResourceError(str(error)) from error

    async def _listen(
        self, ctx: RequestContext, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        handler = ListenHandler(bus := InMemorySubscriptionBus())
        if FEED_RESOURCE.uri not in (params.notifications.resource_subscriptions or ()):
            return await handler(ctx, params)
        notify = partial(bus.publish, ResourceUpdated(uri=FEED_RESOURCE.uri))
        task = await self._start_polling(ctx, notify)
        task.add_done_callback(lambda _: handler.close())
        try:
            return await handler(ctx, params)
        finally:
            task.cancel()

    async def _subscribe(
        self, ctx: RequestContext, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        if params.uri == FEED_RESOURCE.uri and self._session_task is None:
            notify = partial(ctx.session.send_resource_updated, params.uri)
            self._session_task = await self._start_polling(ctx, notify)
        return types.EmptyResult()

    async def _unsubscribe(
        self, _: RequestContext, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        if params.uri == FEED_RESOURCE.uri and self._session_task:
            self._session_task.cancel()
            self._session_task = None
        return types.EmptyResult()

    async def _start_polling(
        self, ctx: RequestContext, notify: Callable[[], Awaitable[None]]
    ) -> asyncio.Task[None]:
        """Start a task that calls `notify` after each later change. It ends if the caller loses access."""

        def load_cursors() -> range:
            return load_cursor_range(
                self._get_access(Context(request_context=ctx, mcp_server=self._server)).store
            )

        async def poll_feed(cursors: range) -> None:
            with suppress(BeliefkitError):
                while True:
                    await anyio.sleep(POLL_SECONDS)
                    with suppress(StorageError):
                        previous_cursors, cursors = cursors, await asyncio.to_thread(load_cursors)
                        if cursors != previous_cursors:
                            await notify()

        return asyncio.create_task(poll_feed(await asyncio.to_thread(load_cursors)))
