"""Generate the routes under `/v1` from the table in `beliefkit.api.routes`."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from fastapi import Request as HttpRequest
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from beliefkit.api.requests import reads
from beliefkit.api.requests.tokens import CreateTokenRequest
from beliefkit.api.results import Belief, Token, Verdict
from beliefkit.api.routes import ALL_ROUTES, ROUTES, Route, select_route
from beliefkit.common.errors import InvalidInput, NotFound, RequestIdConflict, quote_value
from beliefkit.memory.core.permissions import can_access_namespace
from beliefkit.memory.core.validation import check_prefix
from beliefkit.memory.store import suggest_similar_names
from beliefkit.server.auth import BearerToken, CallerAccess, RootStore
from beliefkit.server.error_handlers import Failure
from beliefkit.server.permissions import Access
from beliefkit.server.v1 import files
from beliefkit.server.v1.authorization import authorize_arguments, build_request, require_admin
from beliefkit.server.v1.change_stream import stream_changes
from beliefkit.server.v1.field_models import (
    build_field_model,
    build_query_model,
    define_fields,
    exclude_none,
    get_route_description,
)
from beliefkit.server.v1.validation import ValidatedRoute

Endpoint = Callable[..., Any]


class Secret(BaseModel):
    """A new token's secret, which cannot be shown again."""

    token: str


def build_router() -> APIRouter:
    """Return a router with one endpoint per route name."""
    router = APIRouter(
        prefix="/v1",
        route_class=ValidatedRoute,
        # This only documents the header. The middleware checks the token.
        dependencies=[Depends(HTTPBearer(scheme_name="token", auto_error=False))],
        responses={"default": {"model": Failure, "description": "The request failed."}},
    )
    for tag, routes in ROUTES.items():
        for route in routes:
            if route is not next(other for other in ALL_ROUTES if other.name == route.name):
                continue
            router.add_api_route(
                route.path,
                _CUSTOM_ENDPOINTS.get(route.name) or _build_endpoint(route),
                methods=[route.method],
                name=route.name,
                operation_id=route.name,
                tags=[tag],
                description=get_route_description(route) + route.permission.requirement,
                dependencies=[Depends(require_admin)] if route.permission.needs_admin else [],
            )
    return router


def _build_endpoint(route: Route) -> Endpoint:
    """Return an endpoint that authorizes and executes the route's request."""
    python_names = {alias: name for name, alias in route.aliases.items()}

    def execute_route(access: CallerAccess, fields: BaseModel, http_request: HttpRequest) -> Any:
        arguments = {python_names.get(name, name): value for name, value in vars(fields).items()}
        arguments = authorize_arguments(route, access, arguments, http_request.app.state.model)
        result = access.store.execute_request(build_request(route.request_type, arguments))
        if result is None:
            raise _build_not_found_error(route, access, arguments)
        if isinstance(result, Verdict) and result.refused:
            raise RequestIdConflict(result.warning)
        return Secret(token=result) if route.request_type is CreateTokenRequest else result

    model = build_field_model(route)
    execute_route.__annotations__ |= {
        "fields": Annotated[model, Query()] if route.method == "GET" else model,
        "return": Secret if route.request_type is CreateTokenRequest else exclude_none(route.result_type),
    }
    return execute_route


def _build_not_found_error(route: Route, access: Access, arguments: dict[str, Any]) -> NotFound:
    entity = quote_value(arguments["entity"])
    if route.request_type is reads.FollowRequest:
        return NotFound(f"The path from {entity} has a hop with no belief.")
    fact = f"{quote_value(arguments['key'])} of {entity}"
    hint = suggest_similar_names(access.store, arguments["entity"], arguments["key"])
    if route.request_type is reads.WhyRequest:
        return NotFound(f"Nothing is on record about {fact}.{hint}")
    time_clause = f" as of {quote_value(arguments['as_of'])}" if arguments["as_of"] else ""
    return NotFound(f"There is no belief about {fact}{time_clause}.{hint}")


_READ_ONE, _READ_ENTITY, _LIST_BELIEFS = (
    select_route(request_type, ())
    for request_type in (reads.ReadRequest, reads.ReadAllRequest, reads.BeliefsRequest)
)
_BeliefsQuery: Any = build_query_model(
    _READ_ONE,
    define_fields(_READ_ONE, in_query=True)
    | define_fields(_LIST_BELIEFS, in_query=True)
    | define_fields(_READ_ENTITY, in_query=True, optional=["entity"]),
)
_NamespacesQuery: Any = build_field_model(select_route(reads.NamespacesRequest, ()))


def _read_beliefs(access: CallerAccess, fields: Annotated[_BeliefsQuery, Query()]) -> Belief | list[Belief]:
    """Three requests share this route. The fields that are set select one."""
    arguments = fields.model_dump(exclude_defaults=True)
    route = _LIST_BELIEFS if fields.entity is None else _READ_ENTITY if fields.key is None else _READ_ONE
    if arguments.keys() - route.field_names:
        raise InvalidInput(
            "Pass `entity`, optionally with `key` and `as_of`, or else only filters for a list."
        )
    result: Belief | list[Belief] | None = access.store.execute_request(
        build_request(route.request_type, arguments)
    )
    if result is None:
        raise _build_not_found_error(route, access, vars(fields))
    return result


def _get_own_token(token: BearerToken) -> Token:
    return token


def _list_namespaces(
    token: BearerToken, store: RootStore, fields: Annotated[_NamespacesQuery, Query()]
) -> list[str]:
    """A service token calls this without a namespace, so it uses the root store and filters the names."""
    prefix = check_prefix(fields.prefix)
    token_prefix = token.namespace if token.prefix is None else token.prefix
    names = store.namespaces(**vars(fields) | {"prefix": max(prefix, token_prefix, key=len)})
    return [name for name in names if name.startswith(prefix) and can_access_namespace(token, name)]


_CUSTOM_ENDPOINTS: dict[str, Endpoint] = {
    "read": _read_beliefs,
    "token": _get_own_token,
    "namespaces": _list_namespaces,
    "stream_changes": stream_changes,
    "export": files.export_file,
    "import_claims": files.import_file,
}
"""By route name, the endpoints that do more than execute one request."""
