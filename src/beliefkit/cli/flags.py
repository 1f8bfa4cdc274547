"""Render the parameter references of library messages as command-line flags."""

import copy
import logging
import shlex
from collections.abc import Mapping
from typing import Any

from beliefkit.common.messages import Message, Parameter, get_message, render_message

_FLAG_NAMES = {"sources": "source", "to": "out"}
"""The parameters whose flag has a different name."""


def format_flag(parameter: Parameter) -> str:
    """Return `parameter` as it is typed in a shell, such as `--no-quotes` or `--map entity=Name`."""
    name, value = _FLAG_NAMES.get(parameter.name, parameter.name).replace("_", "-"), parameter.value
    if value is None or value is True:
        return f"--{name}"
    if value is False:
        return f"--no-{name}"
    if isinstance(value, Mapping):
        value = [key if name == "column" and key == item else f"{key}={item}" for key, item in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    arguments = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return " ".join(f"--{name} {shlex.quote(argument)}" for argument in arguments)


def render_flags(text: str) -> str:
    """Return `text` with its parameter references as flags. Literal text is never rewritten."""
    return render_message(text, format_flag)


def render_nested_flags(value: Any) -> Any:
    """Return a copy of `value` in which every `Message`, at any depth, is rendered with flags."""
    if isinstance(value, Message):
        return render_flags(value)
    if isinstance(value, dict):
        return {key: render_nested_flags(item) for key, item in value.items()}
    if isinstance(value, list):
        return [render_nested_flags(item) for item in value]
    # Recognized by its method, because importing pydantic would slow down `--help`.
    if hasattr(value, "model_copy"):
        return value.model_copy(update=render_nested_flags(vars(value)))
    return value


class FlagFormatter(logging.Formatter):
    """Format a log record with flags for the parameter references in its message and arguments."""

    def format(self, record: logging.LogRecord) -> str:
        record = copy.copy(record)
        record.msg = _render_log_argument(record.msg)
        if isinstance(record.args, tuple):
            record.args = tuple(map(_render_log_argument, record.args))
        return super().format(record)


def _render_log_argument(argument: object) -> object:
    text = get_message(argument) if isinstance(argument, Exception) else argument
    return render_flags(text) if isinstance(text, Message) else argument
