"""Serialize arguments as the fields of a route, rejecting what JSON or a URL cannot represent."""

import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from beliefkit.api.requests.base import Request, get_fields
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, TooLarge
from beliefkit.common.scalars import JSON_SCALARS, convert_scalar
from beliefkit.memory.core import validation
from beliefkit.memory.core.batches import add_error_context, to_fact_names

Fields = dict[str, Any]


def get_explicit_arguments(request: Request[Any]) -> Fields:
    """Return the arguments of `request` that differ from their defaults."""
    fields = get_fields(type(request))
    return {
        name: value for name, value in vars(request).items() if not _is_default(value, fields[name].default)
    }


def _is_default(value: Any, default: Any) -> bool:
    return not value if default is False else type(value) is type(default) and value == default


def serialize_fields(fields: Mapping[str, Any]) -> Fields:
    """Convert each value to JSON types."""
    return {name: _SERIALIZERS.get(name, _serialize_argument)(value, name) for name, value in fields.items()}


def check_query_fields(request_type: type[Request[Any]], fields: Fields) -> None:
    """Validate text fields here, since in a URL the server cannot tell 5 from "5", or None from ""."""
    text_names = {name for name, field in get_fields(request_type).items() if field.type in (str, str | None)}
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if item is None:
                validation.check_name(name, item)
            elif name in text_names or isinstance(item, str):
                validation.check_text(name, item)


def encode_json(document: Any) -> bytes:
    # A lone surrogate is escaped, so the server rejects it with the same error as a local store.
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"), default=_convert_to_json_scalar)
    return text.encode(errors="backslashreplace")


def _convert_to_json_scalar(value: Any) -> Any:
    if (scalar := convert_scalar(value)) is value:
        raise InvalidInput(
            f"A {type(value).__name__} is not JSON. Use text, numbers, booleans, lists and dicts."
        )
    return scalar


def check_body_size(body: bytes) -> None:
    """Check the size here, since the server may close the connection before the client reads its 413."""
    if len(body) > limits.BODY_BYTES:
        raise TooLarge(
            f"A request may have {limits.BODY_BYTES:,} bytes, and this has {len(body):,}. Split it."
        )


def _serialize_argument(value: Any, name: str, depth: int = 0) -> Any:
    if isinstance(value, timedelta):
        return f"{value / timedelta(days=1):.12f}d"
    if type(value := convert_scalar(value)) in JSON_SCALARS or isinstance(value, str | int | float):
        return value
    if depth < limits.NESTING and isinstance(value, Mapping):
        return {str(key): _serialize_argument(item, name, depth + 1) for key, item in value.items()}
    if depth < limits.NESTING and isinstance(value, list | tuple | set | frozenset):
        return [_serialize_argument(item, name, depth + 1) for item in value]
    raise InvalidInput(f"`{name}` contains a {type(value).__name__}, which cannot be sent to a server.")


def _serialize_value(value: Any, name: str) -> Any:
    return json.loads(validation.check_value(value))


def _serialize_metadata(metadata: Any, name: str) -> Any:
    return json.loads(validation.check_metadata(metadata) or "null")


def _serialize_claims(claims: Any, name: str) -> Any:
    """Serialize the list that `write_many` takes, or the flag that `export` takes under the same name."""
    if not isinstance(claims, list):
        return _serialize_argument(claims, name)
    serialized_claims = []
    for index, claim in enumerate(claims):
        with add_error_context(name, index):
            serialized_claims.append(
                serialize_fields({field: value for field, value in claim.items() if value is not None})
            )
    return serialized_claims


def _serialize_facts(facts: Any, name: str) -> Any:
    return [{"entity": entity, "key": key} for entity, key in to_fact_names(facts, name)]


def _serialize_messages(messages: Any, name: str) -> Any:
    """Serialize only the attributes that `remember` reads, since an SDK's message may be any object."""
    if isinstance(messages, list | tuple):
        return [_serialize_message(message, name) for message in messages]
    return _serialize_argument(messages, name)


def _serialize_message(message: Any, name: str) -> Fields:
    fields = {field: _get_field(message, field) for field in ("role", "type", "name", "id", "content")}
    if isinstance(parts := fields["content"], list | tuple):
        fields["content"] = [part if isinstance(part, str) else _get_field(part, "text") for part in parts]
    return {field: _serialize_argument(value, name) for field, value in fields.items() if value is not None}


def _get_field(message: Any, name: str) -> Any:
    return message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)


def _reject_model(model: Any, name: str) -> None:
    raise InvalidInput("A server uses the model that it was started with, so omit `model`.")


_SERIALIZERS: dict[str, Callable[[Any, str], Any]] = {
    "value": _serialize_value,
    "metadata": _serialize_metadata,
    "confidence": lambda confidence, _: validation.check_confidence(confidence),
    "claims": _serialize_claims,
    "facts": _serialize_facts,
    "depends_on": _serialize_facts,
    "messages": _serialize_messages,
    "text": _serialize_messages,
    "model": _reject_model,
}
