"""Build prompts whose reply must be one JSON object with a given schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from beliefkit.models.protocol import Message, Model, Prompt, is_local

SHORT_REPLY_TOKENS = 16
"""A token limit that is enough for an object with one boolean or one word."""


def build_object_schema(**fields: object) -> dict[str, Any]:
    """Return a schema that requires exactly `fields`, as servers' strict structured output demands."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def build_json_prompt(
    model: Model,
    messages: Sequence[Message],
    schema: Mapping[str, Any],
    local_max_tokens: int = SHORT_REPLY_TOKENS,
) -> Prompt:
    """A served model keeps its own token limit, because it may reason before it replies."""
    max_tokens = local_max_tokens if is_local(model) else None
    return Prompt(messages, wants_json=True, max_tokens=max_tokens, schema=schema)
