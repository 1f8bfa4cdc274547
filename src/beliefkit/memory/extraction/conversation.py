"""Parse a text or OpenAI-style messages into one speaker's messages and their preceding turns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import check_name, check_text
from beliefkit.memory.extraction.recalled_blocks import remove_recalled_blocks

_FORMAT_HINT = 'Pass a text, or a list such as [{"role": "user", "content": "I live in Porto."}].'
_IGNORED_ROLES = ("system", "developer", "tool", "function")
_MAX_PREVIOUS_TURNS = 4
_MAX_TURN_LENGTH = 600


class Turn(NamedTuple):
    role: str
    text: str


class SourceMessage(NamedTuple):
    """One message from the speaker. Only `text` counts as evidence."""

    text: str
    previous_turns: Sequence[Turn] = ()
    """The last few turns, truncated."""
    message_id: str | int | None = None
    """The message's `id`, or else its index in the list. None for a plain text."""

    @property
    def question(self) -> str:
        """The assistant turn that this message answers, or ""."""
        return (
            self.previous_turns[-1].text
            if self.previous_turns and self.previous_turns[-1].role == "assistant"
            else ""
        )


def parse_source_messages(conversation: object, speaker: str) -> list[SourceMessage]:
    if isinstance(conversation, str):
        if not check_text("text", conversation).strip():
            raise InvalidInput("The text is blank. Pass a text to remember.")
        text = _check_length("text", remove_recalled_blocks(conversation))
        return [SourceMessage(text)] if text else []
    if not isinstance(conversation, list | tuple):
        raise InvalidInput(f"There is nothing to remember in a {type(conversation).__name__}. {_FORMAT_HINT}")
    if len(conversation) > limits.REMEMBER_MESSAGES:
        raise InvalidInput(f"There are over {limits.REMEMBER_MESSAGES:,} messages. Pass only the new ones.")
    dialogue = [
        (index, message, role)
        for index, message in enumerate(conversation)
        if (role := _parse_role(message, index))
    ]
    names = {str(_get_field(message, "name") or "") for _, message, role in dialogue if role == "user"} - {""}
    if len(names) > 1 and fold_case(speaker) not in map(fold_case, names):
        raise InvalidInput(
            f"The messages are from several users, and none has the name {quote_value(speaker)}."
        )
    source_messages, turns = [], list[Turn]()
    for index, message, role in dialogue:
        text = remove_recalled_blocks(_extract_text(_get_field(message, "content"), index))
        name = str(_get_field(message, "name") or speaker)
        if role == "user" and len(names) > 1 and fold_case(name) != fold_case(speaker):
            role = "someone else"
        if not text.strip():
            continue
        if role == "user":
            raw_id = _get_field(message, "id")
            message_id = index if raw_id is None else check_name(f"id of message {index}", str(raw_id))
            source_messages.append(
                SourceMessage(
                    _check_length(f"message {index}", text), turns[-_MAX_PREVIOUS_TURNS:], message_id
                )
            )
        turns.append(Turn(role, text[-_MAX_TURN_LENGTH:]))
    return source_messages


def _parse_role(message: object, index: int) -> str | None:
    """Return "user" or "assistant", or None for instructions, tool calls and tool results."""
    role = _get_field(message, "role")
    role = role.strip().lower() if isinstance(role, str) else role
    if role in ("user", "assistant"):
        return str(role)
    if role in _IGNORED_ROLES or (
        role is None and _get_field(message, "type") and _get_field(message, "content") is None
    ):
        return None
    problem = "no role" if role is None else f"the unknown role {quote_value(role)}"
    raise InvalidInput(f"Message {index} has {problem}. {_FORMAT_HINT}")


def _get_field(message: object, name: str) -> Any:
    return message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)


def _extract_text(content: object, index: int) -> str:
    """Return the text of `content`, joining its parts and ignoring images and files."""
    if isinstance(content, list | tuple):
        parts = (part if isinstance(part, str) else _get_field(part, "text") for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return check_text(f"content of message {index}", "" if content is None else content)


def _check_length(field: str, text: str) -> str:
    if len(check_text(field, text)) > limits.REMEMBER_LENGTH:
        raise InvalidInput(
            f"The {field} is over {limits.REMEMBER_LENGTH:,} characters. Split it across several calls."
        )
    return text
