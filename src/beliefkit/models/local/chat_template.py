"""Render a conversation with a model's chat template, at a given reasoning setting and date."""

import json
import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import TemplateError

from beliefkit.common.errors import InvalidInput, ModelError
from beliefkit.common.messages import Message as ErrorMessage
from beliefkit.common.messages import Parameter
from beliefkit.models.messages import add_tool_calls, remove_system_role
from beliefkit.models.protocol import Message
from beliefkit.models.reasoning import EFFORT_LEVELS, MODEL_DEFAULT, build_template_variables
from beliefkit.models.reply_json import find_trailing_think_tag

_PROBE_MESSAGES = (Message(role="user", content="Hello."),)
_CLOCK_CALL = re.compile(r"""\bstrftime_now\(\s*(["'])(.*?)\1\s*\)""")


class ChatTemplate:
    """A tokenizer's chat template. Its features are detected by comparing renderings of one message.

    `reasoning=None` disables reasoning if the template allows that. `today=None` uses the system clock.
    """

    def __init__(self, tokenizer: Any, reasoning: str | None = None, today: date | None = None) -> None:
        self._tokenizer = tokenizer
        source = tokenizer.get_chat_template()
        self.today = today if _CLOCK_CALL.search(source) else None
        """The fixed date, if the template reads the clock."""
        # Template variables must be plain data, so the clock calls are replaced with string literals.
        self._source = (
            _CLOCK_CALL.sub(lambda call: json.dumps(today.strftime(call[2])), source) if today else source
        )
        supported_settings = self._detect_reasoning_settings()
        if reasoning not in (None, MODEL_DEFAULT, *(supported_settings or ["off"])):
            raise InvalidInput(
                ErrorMessage(
                    "The model's chat template does not support ",
                    Parameter("reasoning", reasoning),
                    f". Choose from: {', '.join(supported_settings or ['off'])}.",
                )
            )
        self._can_disable_reasoning = "off" in supported_settings
        self.reasoning = (
            reasoning or supported_settings[0] if supported_settings and reasoning != MODEL_DEFAULT else None
        )
        """The setting in effect. None if the template has no reasoning mode, or uses its own default."""

    def render(self, messages: Sequence[Message], *, starts_with_answer: bool = False) -> str:
        """Return the text that precedes the reply."""
        # A prefilled or schema-constrained reply has no reasoning, so the prompt must not ask for any.
        is_disabled = starts_with_answer and self.reasoning and self._can_disable_reasoning
        text = self._apply_template(messages, "off" if is_disabled else self.reasoning)
        if (starts_with_answer or self.reasoning == "off") and (tag := find_trailing_think_tag(text)):
            # The answer starts here, so close the think block that the template opened.
            text += f"{tag[0]}/{tag[1:]}\n\n"
        return text

    def _detect_reasoning_settings(self) -> list[str]:
        """Return the supported settings, with the default first."""
        enabled_text = self._render_probe("on")
        can_disable = self._render_probe("off") != enabled_text or bool(find_trailing_think_tag(enabled_text))
        has_levels = self._render_probe("low") != self._render_probe("high")
        if not (can_disable or has_levels):
            return []
        return [*["off"] * can_disable, "on", *EFFORT_LEVELS * has_levels]

    def _render_probe(self, reasoning: str | None) -> str:
        try:
            return self._apply_template(_PROBE_MESSAGES, reasoning)
        except ModelError:
            return ""

    def _apply_template(self, messages: Sequence[Message], reasoning: str | None) -> str:
        for variant in (list(messages), remove_system_role(messages)):
            try:
                return str(
                    self._tokenizer.apply_chat_template(
                        add_tool_calls(variant, {}),
                        chat_template=self._source,
                        tokenize=False,
                        add_generation_prompt=True,
                        **build_template_variables(reasoning),
                    )
                )
            except (TemplateError, ValueError) as error:
                error_message = str(error)
        raise ModelError(f"The model's chat template refused the conversation: {error_message}")
