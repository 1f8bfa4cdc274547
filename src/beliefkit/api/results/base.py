"""The base class and the shared field types of results."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, WrapValidator

from beliefkit.common.messages import Message


def _preserve_message(value: object, validate: Callable[[object], str]) -> str:
    return value if isinstance(value, Message) else validate(value)


MessageText = Annotated[str, WrapValidator(_preserve_message)]
"""Text that may be a `Message`. Plain `str` validation would drop its parameter references."""


def _shorten_description(schema: dict[str, Any]) -> None:
    """Omit a docstring's `Attributes` section from JSON schemas, which every MCP client downloads."""
    if "description" in schema:
        schema["description"] = schema["description"].partition("\n\nAttributes:")[0]


class Record(BaseModel):
    """Base class of results: an immutable pydantic model."""

    # A command uses few of these classes, so their validators are built on first use.
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_extra=_shorten_description)
