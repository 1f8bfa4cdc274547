"""Middleware that checks each request's token, rate limit and body size, and limits its reply's size."""

from functools import partial
from urllib.parse import quote, unquote_to_bytes

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beliefkit.common import limits
from beliefkit.common.api_constants import API_HEADER, WARNING_HEADER
from beliefkit.common.errors import BeliefkitError, InvalidInput, TooLarge
from beliefkit.common.warning_capture import capture_warnings
from beliefkit.memory.reads.reply_size import limit_reply_size
from beliefkit.server.auth import Authenticator, set_requested_namespace
from beliefkit.server.error_handlers import IRANTI_PATHS, handle_error

_NATIVE_PATHS = ("/v1", "/mcp")
_AUTHENTICATED_PATHS = (*_NATIVE_PATHS, *IRANTI_PATHS)
_MAX_WARNINGS, _MAX_WARNING_BYTES = 3, 1_000
"""Some proxies limit response headers to 4 kB."""


class RequestMiddleware:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with capture_warnings() as warnings, limit_reply_size():
            await self._handle_request(scope, receive, partial(_send_with_headers, send, warnings))

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope, receive)
            request.state.authenticator = self._authenticator
            try:
                if scope["path"].startswith(_AUTHENTICATED_PATHS):
                    await self._authenticator.check_request(request)
                if scope["path"].startswith(_NATIVE_PATHS):
                    _extract_namespace(request)
                receive = await _limit_body_size(request)
            except (BeliefkitError, ClientDisconnect) as error:
                response = await handle_error(request, error)
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)


async def _send_with_headers(send: Send, warnings: list[str], message: Message) -> None:
    if message["type"] == "http.response.start":
        headers = [*message.get("headers", ()), (API_HEADER.encode(), b"1")]
        for warning in warnings[:_MAX_WARNINGS]:
            encoded = quote(warning, safe=" ',:?", errors="replace")[:_MAX_WARNING_BYTES]
            headers.append((WARNING_HEADER.encode(), encoded.strip().encode()))
        message = {**message, "headers": headers}
    await send(message)


def _extract_namespace(request: Request) -> None:
    """Move `namespace` from the query string to the request scope, before a route validates its fields."""
    other_pairs = []
    for pair in request.scope["query_string"].split(b"&"):
        name, _, value = pair.partition(b"=")
        if name != b"namespace":
            other_pairs.append(pair)
            continue
        try:
            set_requested_namespace(request, unquote_to_bytes(value.replace(b"+", b" ")).decode())
        except UnicodeDecodeError as error:
            raise InvalidInput("The namespace must be percent-encoded UTF-8.") from error
    request.scope["query_string"] = b"&".join(other_pairs)


async def _limit_body_size(request: Request) -> Receive:
    """Enforce `BODY_BYTES` on the declared length, which the server upholds, or else on the stream."""
    declared_length = request.headers.get("content-length")
    if declared_length is not None and "transfer-encoding" not in request.headers:
        _check_size(float(declared_length))
        request.state.body_size = int(declared_length)
        return request.receive
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    request.state.body_size = len(body)
    buffered_messages: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay_body() -> Message:
        return buffered_messages.pop() if buffered_messages else await request.receive()

    return replay_body


def _check_size(size: float) -> None:
    if size > limits.BODY_BYTES:
        raise TooLarge(
            f"The body is over {limits.BODY_BYTES:,} bytes. Split it, or for a large file run "
            "beliefkit import on the database."
        )
