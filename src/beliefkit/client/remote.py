"""`RemoteStore`, which sends each request to its route. It imports no database driver."""

import json
from functools import cache, partial
from typing import Any, Self, cast

from pydantic import TypeAdapter

from beliefkit.api.fact_store import FactStore
from beliefkit.api.requests.base import Request, ResultT, get_fields
from beliefkit.api.requests.files import ExportRequest, ImportClaimsRequest
from beliefkit.api.requests.reads import ExistsRequest, ReadManyRequest, ReadRequest
from beliefkit.api.requests.review import ReviewRequest
from beliefkit.api.requests.tokens import CreateTokenRequest
from beliefkit.api.routes import Permission, Route, select_route
from beliefkit.client import files
from beliefkit.client.http import HttpTransport
from beliefkit.client.request_ids import IDEMPOTENT_WRITES
from beliefkit.client.serialization import (
    Fields,
    check_body_size,
    check_query_fields,
    encode_json,
    get_explicit_arguments,
    serialize_fields,
)
from beliefkit.common.errors import NotFound
from beliefkit.memory.core.validation import check_name, check_optional_name


class RemoteStore(FactStore):
    """One namespace of a server.

    Args:
        transport: The connection to the server.
        namespace: The namespace, or None for the token's own.
        owns_transport: Whether `close` closes `transport`.
    """

    def __init__(
        self, transport: HttpTransport, namespace: str | None, *, owns_transport: bool = False
    ) -> None:
        self._transport, self._owns_transport = transport, owns_transport
        self._namespace = check_optional_name("namespace", namespace)

    def execute_request(self, request: Request[ResultT]) -> ResultT:
        return cast(ResultT, self._dispatch_request(request))

    def namespace(self, name: str) -> Self:
        return type(self)(self._transport, check_name("namespace", name))

    def close(self) -> None:
        if self._owns_transport:
            self._transport.close()

    @property
    def location(self) -> str:
        return self._transport.url

    def _dispatch_request(self, request: Request[Any]) -> Any:
        """Only a request that involves a file, or whose result is not the response body, has a case."""
        fields = get_explicit_arguments(request)
        route = select_route(type(request), fields)
        match request:
            case ExistsRequest():
                return bool(self._send_request(route, fields))
            case ReadRequest() if fields.keys() <= {"entity", "key", *get_fields(ReadManyRequest)}:
                # For a missing belief, `read_many` avoids the server's search for similar names.
                fact = check_name("entity", fields.pop("entity")), check_name("key", fields.pop("key"))
                return self.read_many([fact], **fields)[0]
            case CreateTokenRequest():
                return json.loads(self._send_request(route, fields))["token"]
            case ImportClaimsRequest():
                return self._fetch_result(route, *files.prepare_upload(fields))
            case ExportRequest():
                return files.download_export(fields, partial(self._send_request, route))
            case ReviewRequest():
                return files.download_review_queue(fields, partial(self._fetch_result, route))
        return self._fetch_result(route, fields)

    def _fetch_result(self, route: Route, fields: Fields, file_content: bytes | None = None) -> Any:
        try:
            return _get_result_adapter(route).validate_json(self._send_request(route, fields, file_content))
        except NotFound:
            if route.is_result_optional:
                return None
            raise

    def _send_request(self, route: Route, fields: Fields, file_content: bytes | None = None) -> bytes:
        fields = serialize_fields(fields)
        http_fields = {route.aliases.get(name, name): value for name, value in fields.items()}
        query = {} if self._namespace is None else {"namespace": self._namespace}
        if route.method == "GET" or file_content is not None:
            check_query_fields(route.request_type, fields)
            query, body = query | http_fields, file_content
        else:
            body = encode_json(http_fields)
        check_body_size(body or b"")
        is_read = route.method == "GET" or route.permission is Permission.READ
        return self._transport.send_request(
            route.method,
            route.path,
            query,
            body,
            is_idempotent=is_read or route.request_type in IDEMPOTENT_WRITES,
            is_slow=route.is_slow,
        )


@cache
def _get_result_adapter(route: Route) -> TypeAdapter[Any]:
    return TypeAdapter(route.result_type)
