"""The `reasoning` setting, which controls whether a model thinks before it answers."""

from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter

EFFORT_LEVELS = ("low", "medium", "high")
REASONING_SETTINGS = ("off", "on", *EFFORT_LEVELS)

MODEL_DEFAULT = "default"
"""Passes no setting to a local model's template. It resumes a run that recorded no setting."""


def validate_reasoning(reasoning: str | None) -> None:
    if reasoning is not None and reasoning not in REASONING_SETTINGS:
        raise InvalidInput(
            Message(
                "Unknown ",
                Parameter("reasoning"),
                f" {quote_value(reasoning)}. Choose from {', '.join(REASONING_SETTINGS)}.",
            )
        )


def is_reasoning_enabled(reasoning: object) -> bool:
    return reasoning in ("on", *EFFORT_LEVELS)


def build_template_variables(reasoning: str | None) -> dict[str, Any]:
    """Return the chat template variables for `reasoning`. A template ignores those that it does not use."""
    if reasoning not in REASONING_SETTINGS:
        return {}
    # Qwen, GLM and SmolLM read `enable_thinking`. DeepSeek and Granite read `thinking`.
    variables: dict[str, Any] = dict.fromkeys(("enable_thinking", "thinking"), reasoning != "off")
    if reasoning in EFFORT_LEVELS:
        variables["reasoning_effort"] = reasoning
    return variables
