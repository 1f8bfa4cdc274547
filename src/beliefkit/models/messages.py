"""Rewrite conversations for models that lack a system role or require alternating roles or tool calls."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from beliefkit.models.protocol import Message

LOOKUP_TOOL = "look_up"


def merge_consecutive_roles(messages: Sequence[Message]) -> list[Message]:
    """Merge consecutive messages with the same role into one message."""
    return [
        Message(role=role, content="\n\n".join(message["content"] for message in group))
        for role, group in groupby(messages, key=lambda message: message["role"])
    ]


def with_system_prompt(text: str | None, messages: Sequence[Message]) -> list[Message]:
    """Prepend `text` as the system message, merged with any existing one, as many templates allow one."""
    if not text:
        return list(messages)
    return [*merge_consecutive_roles([Message(role="system", content=text), *messages[:1]]), *messages[1:]]


def remove_system_role(messages: Sequence[Message]) -> list[Message]:
    """Convert system messages to user messages, and merge consecutive messages with the same role."""
    return merge_consecutive_roles(
        [
            Message(role="user", content=message["content"]) if message["role"] == "system" else message
            for message in messages
        ]
    )


def add_tool_calls(messages: Sequence[Message], no_arguments: object) -> list[dict[str, Any]]:
    """Give each tool result the call that it answers, in OpenAI's format.

    `no_arguments` is the empty object: as JSON text for a server, and as a dict for a chat template.
    """
    expanded_messages: list[dict[str, Any]] = [dict(message) for message in messages]
    for index, message in enumerate(expanded_messages):
        if message["role"] == "tool":
            # Mistral requires an id of nine letters or digits.
            message["tool_call_id"] = call_id = f"call{index:05}"
            function = {"name": LOOKUP_TOOL, "arguments": no_arguments}
            expanded_messages[index - 1]["tool_calls"] = [
                {"id": call_id, "type": "function", "function": function}
            ]
    return expanded_messages
