"""Error and warning text that carries parameter names as data, for each interface to spell its own way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Parameter:
    """A reference to a caller's argument inside a `Message`.

    Attributes:
        name: The Python name, such as `valid_until`.
        value: The value that the message recommends or rejects, or None to mention only the name.
    """

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"


class Message(str):
    """Text made of literal strings and `Parameter` references.

    As a `str` it spells parameters as Python arguments. Concatenation keeps the references; an f-string
    flattens them.
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, *parts: str | Parameter) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(
            leaf for part in parts for leaf in (part.parts if isinstance(part, Message) else (part,))
        )
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def join_messages(separator: str, items: Iterable[str | Parameter]) -> Message:
    """Join `items` like `str.join`, keeping their parameter references."""
    parts = [part for item in items for part in (separator, item)]
    return Message(*parts[1:])


def render_message(text: str, format_parameter: Callable[[Parameter], str]) -> str:
    """Return `text` with each parameter reference spelled by `format_parameter`."""
    if not isinstance(text, Message):
        return text
    return "".join(part if isinstance(part, str) else format_parameter(part) for part in text.parts)


def replace_text(text: str, transform: Callable[[str], str]) -> str:
    """Apply `transform` to each literal part of `text`, keeping its parameter references."""
    if not isinstance(text, Message):
        return transform(text)
    return Message(*(transform(part) if isinstance(part, str) else part for part in text.parts))


def get_message(error: BaseException) -> str:
    """Return `str(error)`, as a `Message` if the error was raised with one."""
    return error.args[0] if len(error.args) == 1 and isinstance(error.args[0], Message) else str(error)
