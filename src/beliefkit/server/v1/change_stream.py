"""Stream the change feed as server-sent events."""

import json
from collections.abc import AsyncIterator
from time import monotonic
from typing import Annotated, Any

import anyio
from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from beliefkit.api.changes import PAGE_SIZE, POLL_SECONDS, Change
from beliefkit.api.routes import ALL_ROUTES
from beliefkit.common.errors import BeliefkitError, InvalidInput, StorageError, TooLarge, quote_value
from beliefkit.memory.reads.reply_size import limit_reply_size
from beliefkit.server.auth import get_access, schedule_request
from beliefkit.server.error_handlers import format_public_message
from beliefkit.server.v1.field_models import build_field_model

_KEEP_ALIVE_SECONDS = 15
_StreamQuery: Any = build_field_model(next(route for route in ALL_ROUTES if route.name == "stream_changes"))


def stream_changes(request: Request, fields: Annotated[_StreamQuery, Query()]) -> StreamingResponse:
    filters = vars(fields)
    if last_event_id := request.headers.get("last-event-id"):
        if not (last_event_id.isascii() and last_event_id.isdecimal() and len(last_event_id) < 19):
            raise InvalidInput(f"Last-Event-ID must be a change's cursor, not {quote_value(last_event_id)}.")
        filters["after"] = int(last_event_id)
    # Read the first page before the response starts, so that an invalid request gets its HTTP status.
    return StreamingResponse(
        _iter_events(request, filters, _read_page(request, filters)),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
    )


def _read_page(request: Request, filters: dict[str, Any], limit: int = PAGE_SIZE) -> list[Change]:
    """Check the token again for each page, so that revoking it ends the stream."""
    try:
        with limit_reply_size():
            return get_access(request).store.changes(**filters, limit=limit)
    except TooLarge:
        if limit == 1:
            raise
        return _read_page(request, filters, limit // 2)


async def _iter_events(request: Request, filters: dict[str, Any], page: list[Change]) -> AsyncIterator[str]:
    keep_alive_time = 0.0
    while True:
        for change in page:
            filters["after"] = change.cursor
            yield f"id: {change.cursor}\ndata: {change.model_dump_json()}\n\n"
        if not page:
            if monotonic() >= keep_alive_time:
                keep_alive_time = monotonic() + _KEEP_ALIVE_SECONDS
                yield ": waiting\n\n"
            await anyio.sleep(POLL_SECONDS)
        try:
            async with schedule_request(request, "read"):
                page = await run_in_threadpool(_read_page, request, filters)
        except BeliefkitError as error:
            message = format_public_message(error) if isinstance(error, StorageError) else str(error)
            yield f"event: error\ndata: {json.dumps({'error': message})}\n\n"
            return
