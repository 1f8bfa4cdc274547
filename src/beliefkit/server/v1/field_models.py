"""Derive the pydantic model of a route's fields from its request class.

The models check only types. The store checks values, so that all interfaces report the same errors.
"""

import inspect
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from datetime import date, datetime, timedelta
from functools import cache, partial, reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, create_model

from beliefkit.api.requests.base import ClaimInputs, FactInputs, get_fields
from beliefkit.api.requests.reads import ReadRequest
from beliefkit.api.requests.writes import WriteRequest
from beliefkit.api.routes import ALL_ROUTES, Permission, Route, select_route
from beliefkit.common import limits

FieldDefinitions = dict[str, Any]
"""The `(annotation, Field)` of each field, by its HTTP name."""

_MAX_ITEM_FIELDS = 100
_ATTRIBUTED_REQUESTS = {route.request_type for route in ALL_ROUTES if route.permission is Permission.SOURCE}


class QueryFields(BaseModel):
    """Fields that are sent in the query string."""

    model_config = ConfigDict(extra="forbid")


class BodyFields(BaseModel):
    """Fields that are sent as JSON, whose types are not coerced: "9" is not a number."""

    model_config = ConfigDict(extra="forbid", strict=True)


def build_field_model(route: Route) -> type[BaseModel]:
    """Return the model of a GET route's query, or of a POST route's JSON body."""
    if route.method == "GET":
        return build_query_model(route, define_fields(route, in_query=True))
    return _build_body_model(route)


def build_query_model(route: Route, definitions: FieldDefinitions) -> type[BaseModel]:
    return create_model(_get_model_name(route), __base__=QueryFields, **definitions)


def define_fields(route: Route, *, in_query: bool, optional: Sequence[str] = ()) -> FieldDefinitions:
    """Define the fields of `route`, with the types, defaults and descriptions of its request class.

    Args:
        route: The route.
        in_query: Whether the fields are query parameters, which are text or repeated text.
        optional: Fields that default to None although the request class requires them.
    """
    request_fields, descriptions = get_fields(route.request_type), _parse_argument_descriptions(route)
    definitions = {}
    for name in route.field_names:
        annotation, default = request_fields[name].type, request_fields[name].default
        # A token for one source supplies `source`.
        if name in optional or (name == "source" and route.request_type in _ATTRIBUTED_REQUESTS):
            annotation, default = Union[annotation, None], None  # noqa: UP007
        if name in route.required:
            annotation, default = exclude_none(annotation), MISSING
        http_type = _convert_type(annotation, in_query)
        if default == () or (default is None and get_origin(http_type) is list):
            default = []
        definitions[route.aliases.get(name, name)] = (
            http_type,
            Field(
                ... if default is MISSING else default,
                description=descriptions.get(name),
                examples=[route.example[name]] if name in route.example else None,
            ),
        )
    return definitions


def get_route_description(route: Route) -> str:
    """Return the route's own description, or else the first paragraph of its request's docstring."""
    return route.description or (inspect.getdoc(route.request_type) or "").partition("\n\n")[0]


def exclude_none(annotation: Any) -> Any:
    return reduce(operator.or_, [member for member in _split_union(annotation) if member is not NoneType])


@cache
def _build_body_model(route: Route) -> type[BaseModel]:
    return create_model(_get_model_name(route), __base__=BodyFields, **define_fields(route, in_query=False))


def _get_model_name(route: Route) -> str:
    return route.name.title().replace("_", "") + "Fields"


def _parse_argument_descriptions(route: Route) -> dict[str, str]:
    section = (inspect.getdoc(route.request_type) or "").partition("Args:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^ {4}\*?(\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
    return {name: " ".join(description.split()) for name, description in entries}


def _split_union(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _convert_type(annotation: Any, in_query: bool) -> Any:
    """Convert a parameter's Python type to the type that it has in JSON, or in a query string."""
    members = _split_union(annotation)
    if in_query and any(get_origin(member) in (Sequence, Mapping) for member in members):
        return list[str]
    if in_query and str in members:
        return str | None if NoneType in members else str
    return Union[tuple(map(_convert_union_member, members))]  # noqa: UP007


def _convert_union_member(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in (datetime, date, timedelta):
        return str
    if origin is Literal:
        return Annotated[str, WithJsonSchema({"type": "string", "enum": list(arguments)})]
    if annotation == ClaimInputs:
        return _build_batch_type(_build_body_model(select_route(WriteRequest, ())))
    if annotation == FactInputs:
        definitions = define_fields(select_route(ReadRequest, ()), in_query=False)
        fact_fields: FieldDefinitions = {name: definitions[name] for name in ("entity", "key")}
        return _build_batch_type(create_model("Fact", __base__=BodyFields, **fact_fields))
    # The limits and `fail_fast` keep pydantic from building an error for each of a million invalid items.
    if origin is Sequence:
        item_type = dict[str, Any] if arguments[0] is Any else arguments[0]
        return Annotated[list[item_type], Field(fail_fast=True)]  # type: ignore[valid-type]
    if origin is Mapping:
        dict_type = dict.__class_getitem__(arguments)
        if arguments[1] is Any:
            return dict_type
        return Annotated[dict_type, BeforeValidator(partial(_check_entry_count, limits.SAME_PAIRS))]
    return annotation


def _build_batch_type(item_model: Any) -> Any:
    item_type = Annotated[item_model, BeforeValidator(partial(_check_entry_count, _MAX_ITEM_FIELDS))]
    return Annotated[list[item_type], Field(max_length=limits.BATCH, fail_fast=True)]


def _check_entry_count(max_count: int, value: object) -> object:
    if isinstance(value, dict) and len(value) > max_count:
        raise ValueError(f"it has over {max_count:,} entries")
    return value
