"""Parse a server's chat completion into a `Reply`."""

import json
import math
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from beliefkit.models.errors import CallFailedError
from beliefkit.models.protocol import Reply, Token

# OpenAI returns -9999 for a token whose log-probability is unavailable.
_MIN_LOGPROB = -1000


def _validate_or_none(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    try:
        return handler(value)
    except ValidationError:
        return None


# An optional field with an unexpected type becomes None, so that the reply is not discarded.
_Lenient = WrapValidator(_validate_or_none)
_LenientText = Annotated[str | None, _Lenient]


class _ContentPart(BaseModel):
    text: str = ""
    thinking: Annotated["str | list[_ContentPart] | None", _Lenient] = None


class _Message(BaseModel):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning: _LenientText = None
    reasoning_content: _LenientText = None


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: Annotated[_Logprobs | None, _Lenient] = None


class _CompletionTokenDetails(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: Annotated[int | None, _Lenient] = None
    completion_tokens_details: Annotated[_CompletionTokenDetails | None, _Lenient] = None

    @property
    def thinking_tokens(self) -> int | None:
        return (self.completion_tokens_details or self).reasoning_tokens

    @property
    def output_tokens(self) -> int | None:
        """Output tokens including reasoning, which some gateways count only in `total_tokens`."""
        non_prompt_tokens = self.total_tokens - (self.prompt_tokens or 0) if self.total_tokens else None
        counts = (self.completion_tokens, self.thinking_tokens, non_prompt_tokens)
        return max((count for count in counts if count is not None), default=None)


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None
    provider: _LenientText = None
    system_fingerprint: _LenientText = None
    timings: Any = None
    """Identifies llama.cpp, which continues a prefill and also echoes it."""

    def to_reply(self, prefill: str, prefill_sent: bool, max_tokens: int | None) -> Reply:
        """Convert to a `Reply`. Raise `CallFailedError` if the completion has no text."""
        choice, usage = self.choices[0], self.usage or _Usage()
        message, finish_reason = choice.message, choice.finish_reason
        text = _join_content(message.content)
        if not text and message.refusal:
            text, finish_reason = message.refusal, "refusal"
        is_continuation = (
            prefill_sent and bool(text.strip()) and _is_prefill_continuation(prefill, text, finish_reason)
        )
        echoes_prefill = prefill_sent and self.timings is not None and text.startswith(prefill)
        parts = message.content if isinstance(message.content, list) else []
        thinking = (
            message.reasoning_content
            or message.reasoning
            or "".join(_join_content(part.thinking) for part in parts)
        )
        details = {
            "provider": self.provider,
            "system_fingerprint": self.system_fingerprint,
            "reasoning_tokens": usage.thinking_tokens,
            "prefill_ignored": bool(prefill and text.strip()) and not (is_continuation or echoes_prefill),
            "max_tokens": max_tokens,
        }
        reply = Reply(
            prefill + text if is_continuation else text,
            finish_reason,
            usage.prompt_tokens,
            usage.output_tokens,
            self.model,
            thinking or None,
            [_convert_token(token) for token in (choice.logprobs and choice.logprobs.content) or ()],
            {name: value for name, value in details.items() if value},
        )
        if finish_reason == "error":
            raise CallFailedError(
                "The server sent no complete reply (finish reason: error).", "server_error", reply
            )
        if not text.strip():
            raise CallFailedError.from_empty_reply(reply)
        return reply


def _join_content(content: str | list[_ContentPart] | None) -> str:
    return "".join(part.text for part in content) if isinstance(content, list) else content or ""


def _convert_token(token: _Token) -> Token:
    top_logprobs: dict[str, float] = {}
    for candidate in (token, *(token.top_logprobs or ())):
        if candidate.logprob is not None and _MIN_LOGPROB < candidate.logprob < math.inf:
            top_logprobs.setdefault(candidate.token, candidate.logprob)
    return Token(token.token, top_logprobs)


def _is_prefill_continuation(prefill: str, text: str, finish_reason: str | None) -> bool:
    """Return whether `text` continues `prefill`, instead of repeating or ignoring it."""
    if text.lstrip().startswith(prefill.strip()):
        return False
    if not prefill.startswith("{"):
        return True
    try:
        json.JSONDecoder(strict=False).raw_decode(prefill + text)
    except (ValueError, RecursionError):
        # Malformed or truncated JSON is a continuation, unless it opens a new object or is complete prose.
        return (
            "{" not in text
            and "<think>" not in text
            and (finish_reason == "length" or text.rstrip().endswith("}"))
        )
    return True
