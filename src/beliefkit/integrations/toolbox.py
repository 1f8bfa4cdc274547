"""Adapts the tool definitions to agent frameworks, which call tools with strict JSON schemas."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError, create_model
from pydantic_core import from_json

from beliefkit.api.fact_store import FactStore
from beliefkit.client.async_client import AsyncFactStore, get_blocking_store
from beliefkit.common import limits
from beliefkit.common.errors import (
    BeliefkitError,
    Forbidden,
    InvalidInput,
    StorageError,
    quote_names,
    quote_value,
)
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import check_name
from beliefkit.tools.handlers import ToolHandlers
from beliefkit.tools.queries import StoreQueries
from beliefkit.tools.registry import TOOLS, ToolDefinition, check_argument_names, format_validation_error

_HIDDEN_PARAMETERS = {"about", "max_tokens", "request_id", "metadata"}
"""The application or the client sets the first three. A strict schema cannot describe `metadata`."""

_STRICT_VALUE_TYPES = [
    {"type": "string"},
    {"type": "number"},
    {"type": "boolean"},
    {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}]}},
]
"""A strict schema cannot describe an arbitrary object, or an array of arbitrary items."""


class ToolCallError(Exception):
    """An invalid tool call, to be reported to the model. Storage errors go to the application instead."""


class Toolbox:
    """The tools and the prompt context of one `AgentMemory`, whose arguments it takes."""

    def __init__(
        self,
        memory: FactStore | AsyncFactStore,
        source: str | Sequence[str] | None,
        about: str | Sequence[str] | None,
        max_tokens: int,
    ) -> None:
        names = () if source is None else source if isinstance(source, list | tuple) else [source]
        self._sources = tuple(dict.fromkeys(check_name("source", name) for name in names))
        if source is not None and not self._sources:
            raise InvalidInput(
                Message(
                    Parameter("source"), " is an empty list. Name a source, or pass None for read-only tools."
                )
            )
        self._store = get_blocking_store(memory)
        self._fixed_arguments: dict[str, dict[str, Any]] = {
            "get_context": {"about": about, "max_tokens": max_tokens},
            "write_note": {"about": about if isinstance(about, str) else None},
        }

    def load_context(self, message: str) -> str:
        """Return the context for a user's `message`. A long one is cut to its end, where questions are."""
        query = message[-limits.QUERY_LENGTH :]
        return self._store.context(query, **self._fixed_arguments["get_context"]).text

    def list_tools(self) -> list[ToolDefinition]:
        """Return all tools, or only those that read if there is no source to write as."""
        return [tool for tool in TOOLS if self._sources or tool.effect == "read"]

    def build_schema(self, tool: ToolDefinition) -> dict[str, Any]:
        """Return the strict schema of `tool`: all properties are required, and optional ones accept null."""
        schema = _build_arguments_model(tool).model_json_schema()
        properties = {
            name: _make_strict(name, property_schema, is_required=name in schema.get("required", ()))
            for name, property_schema in schema["properties"].items()
            if name != "source" or len(self._sources) > 1
        }
        if "source" in properties:
            description = properties["source"]["description"]
            properties["source"] = {"type": "string", "enum": [*self._sources], "description": description}
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    def call_tool(self, tool: ToolDefinition, arguments: str | Mapping[str, Any], agent: str | None) -> str:
        """Run `tool` and return the text for the model. This call blocks.

        Args:
            tool: One of `list_tools()`.
            arguments: The model's arguments, as a mapping or as JSON text.
            agent: Recorded as the agent of any claim.

        Raises:
            ToolCallError: If the call is invalid or not permitted.
            StorageError: If the store cannot be read or written.
        """
        handlers = ToolHandlers(self._store, StoreQueries(self._store), self._resolve_source, agent)
        try:
            result = tool.handler(
                handlers, **_validate_arguments(tool, arguments), **self._fixed_arguments.get(tool.name, {})
            )
        except StorageError:
            raise
        except BeliefkitError as error:
            raise ToolCallError(str(error)) from error
        return "\n".join(result.text_blocks)

    def _resolve_source(self, source: str | None) -> str:
        if source is None and len(self._sources) == 1:
            return self._sources[0]
        choices = quote_names(self._sources)
        if source is None:
            raise InvalidInput(Message(Parameter("source"), f" is required, and must be one of: {choices}."))
        if fold_case(check_name("source", source)) not in map(fold_case, self._sources):
            raise Forbidden(
                Message(Parameter("source"), f" must be one of {choices}, got {quote_value(source)}.")
            )
        return source


@cache
def _build_arguments_model(tool: ToolDefinition) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in tool.parameters.items()
        if name not in _HIDDEN_PARAMETERS
    }
    return create_model(tool.name, **fields)


def _make_strict(name: str, schema: dict[str, Any], *, is_required: bool) -> dict[str, Any]:
    variants: Sequence[Any] = _STRICT_VALUE_TYPES if name == "value" else schema.get("anyOf", [schema])
    types = [
        {keyword: variant[keyword] for keyword in ("type", "items") if keyword in variant}
        for variant in variants
        if variant["type"] != "null"
    ]
    if not is_required:
        types.append({"type": "null"})
    return (types[0] if len(types) == 1 else {"anyOf": types}) | {"description": schema["description"]}


def _validate_arguments(tool: ToolDefinition, arguments: str | Mapping[str, Any]) -> dict[str, Any]:
    try:
        decoded = from_json(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError as error:
        raise InvalidInput(f"The arguments of {tool.name} are not valid JSON: {error}.") from error
    if not isinstance(decoded, Mapping):
        raise InvalidInput(f"The arguments of {tool.name} must be a JSON object, got {quote_value(decoded)}.")
    model = _build_arguments_model(tool)
    check_argument_names(tool.name, decoded, model.model_fields)
    # With a strict schema, the model passes null for an optional argument instead of omitting it.
    supplied = {
        name: value
        for name, value in decoded.items()
        if value is not None or model.model_fields[name].is_required()
    }
    try:
        return vars(model.model_validate(supplied))
    except ValidationError as error:
        raise InvalidInput(format_validation_error(error)) from error
