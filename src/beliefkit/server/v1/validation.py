"""The route class under `/v1`, which validates input strictly and schedules each request."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qs

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from beliefkit.api.routes import ALL_ROUTES, Permission
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, TooLarge, quote_value
from beliefkit.common.strict_json import parse_json
from beliefkit.server.auth import (
    can_set_namespace,
    get_access,
    get_token,
    schedule_request,
    set_requested_namespace,
)
from beliefkit.server.scheduler import Workload
from beliefkit.server.v1.field_models import BodyFields, QueryFields

_MAX_QUERY_FIELDS = 1_000
_REVOCATION_QUEUE = ("revoking",)
"""A separate queue, so that a leaked token cannot delay its revocation by filling its namespace's queue."""


class ValidatedRoute(APIRoute):
    """Rejects what FastAPI accepts: NaN, a duplicate name, and a body field in the query string.

    The annotation of the endpoint's parameter `fields` is the model of its JSON body or its query.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._model: type[BaseModel] = get_type_hints(endpoint).get("fields", QueryFields)
        self._route = next(route for route in ALL_ROUTES if route.name == options["name"])
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        call_endpoint = super().get_route_handler()
        is_write = self._route.method == "POST" and self._route.permission is not Permission.READ
        workload: Workload = "model" if self.name == "remember" else "write" if is_write else "read"
        queue_key = _REVOCATION_QUEUE if self.name == "revoke_token" else None

        async def handle_request(request: Request) -> Response:
            # The body is received before scheduling, so that a slow sender holds no slot. It is parsed
            # afterwards, since that enlarges it, unless it may name the namespace to schedule in.
            parse = partial(run_in_threadpool, self._parse_request, request, await request.body())
            parsed_request = await parse() if can_set_namespace(request) else None
            async with schedule_request(request, workload, queue_key):
                return await call_endpoint(await parse() if parsed_request is None else parsed_request)

        return handle_request

    def _parse_request(self, request: Request, body: bytes) -> Request:
        try:
            if issubclass(self._model, BodyFields):
                return _ParsedRequest(
                    request, b"application/json", body or b"{}", self._parse_body(request, body)
                )
            self._check_query(request)
            return _ParsedRequest(request, b"application/octet-stream", body, None)
        except InvalidInput:
            # Report a missing permission first, as happens when FastAPI's validation fails.
            if not get_token(request).admin and self._route.permission.needs_admin:
                get_access(request).require_admin()
            raise

    def _parse_body(self, request: Request, body: bytes) -> dict[str, Any]:
        if request.scope["query_string"]:
            raise InvalidInput("This route takes its fields in a JSON body. Move them there from the URL.")
        if body.count(b"[") + body.count(b"{") > limits.BODY_CONTAINERS:
            raise TooLarge(f"The body has over {limits.BODY_CONTAINERS:,} arrays and objects. Split it.")
        fields = parse_json(body) if body else {}
        if not isinstance(fields, dict):
            raise InvalidInput(f"The body must be one JSON object. {self._describe_fields()}")
        if (namespace := fields.pop("namespace", None)) is not None:
            set_requested_namespace(request, namespace)
        self._check_names(fields)
        return fields

    def _check_query(self, request: Request) -> None:
        try:
            query = request.scope["query_string"].decode()
            parameters = parse_qs(
                query, keep_blank_values=True, errors="strict", max_num_fields=_MAX_QUERY_FIELDS
            )
        except ValueError as error:
            raise InvalidInput(
                f"The query must be percent-encoded UTF-8, with at most {_MAX_QUERY_FIELDS:,} parameters."
            ) from error
        self._check_names(parameters)
        for name, values in parameters.items():
            if len(values) > 1 and get_origin(self._model.model_fields[name].annotation) is not list:
                raise InvalidInput(f"The parameter {quote_value(name)} is given twice. Remove one.")

    def _check_names(self, fields: dict[str, Any]) -> None:
        # pydantic would build an error for each of a million unknown fields.
        if unknown_names := fields.keys() - self._model.model_fields.keys():
            raise InvalidInput(
                f"There is no field {quote_value(min(unknown_names))}. {self._describe_fields()}"
            )

    def _describe_fields(self) -> str:
        return f"This route takes: {', '.join(self._model.model_fields) or 'none'}."


class _ParsedRequest(Request):
    """A request whose body is already parsed. `media_type` overrides the caller's Content-Type."""

    def __init__(self, request: Request, media_type: bytes, body: bytes, document: Any) -> None:
        # Of two headers with one name, the first is read.
        request.scope["headers"] = [(b"content-type", media_type), *request.scope["headers"]]
        super().__init__(request.scope, request.receive)
        self._bytes, self._document = body, document

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._document
