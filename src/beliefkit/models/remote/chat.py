"""A chat model on an OpenAI-compatible server, which adapts its requests to the server's rejections."""

import logging
import re
import threading
from collections.abc import Mapping
from typing import Any

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message as ErrorMessage
from beliefkit.common.messages import Parameter
from beliefkit.models.errors import CallFailedError, RequestRejectedError
from beliefkit.models.messages import add_tool_calls, merge_consecutive_roles, remove_system_role
from beliefkit.models.protocol import Message, Prompt, Reply
from beliefkit.models.reasoning import build_template_variables
from beliefkit.models.remote.completion import Completion
from beliefkit.models.remote.endpoint import Endpoint

logger = logging.getLogger(__name__)

_UNSUPPORTED = (
    r"(?=.*(unsupported|n[o']t (be )?(support|permit|allow|accept|enabled)|unknown|unrecogni[sz]ed"
    r"|deprecated|instead|only))"
)
# For each adaptation: the pattern of the rejection that triggers it, and its description in the log.
_ADAPTATIONS = {
    "max_completion_tokens": (_UNSUPPORTED + ".*max_(completion_)?tokens", "sending max_completion_tokens"),
    "no_temperature": (_UNSUPPORTED + ".*temperature", "omitting the temperature, so replies may vary"),
    "no_system_role": (r".*\b(system|developer instruction)\b", "sending system turns as the user's"),
    "alternating_turns": (r".*(alternat|consecutive|successive|in a row)", "joining turns by one speaker"),
    "no_prefill": (r".*(prefill|(last|final) (message|role|turn)|end with)", "omitting the prefill"),
    "fewer_logprobs": (r".*top.?log.?probs", "asking for fewer log-probabilities"),
    "no_logprobs": (r".*log.?prob", "leaving out log-probabilities"),
    "no_template_variables": (r".*chat_template_kwargs", "setting the reasoning with reasoning_effort only"),
    "no_reasoning_effort": (r".*reasoning.effort", "setting the reasoning with chat_template_kwargs only"),
    # Servers' messages for this vary too much to match, so it is tried last.
    "no_schema": (r"", "asking for JSON without a schema"),
}
_RESERVED_FIELDS = ("model", "messages", "stream")
# Hosted APIs read the first field, and servers of open models the second. At least one must be sent.
_REASONING_FIELDS = {
    "reasoning_effort": "no_reasoning_effort",
    "chat_template_kwargs": "no_template_variables",
}
_REASONING_EFFORTS = {"off": "none", "on": "medium"}
_TOKEN_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_CONTEXT_OVERFLOW = re.compile(r"max_(completion_|new_)?tokens|context (length|size|window)|too large", re.I)
_TOP_LOGPROBS, _FEWER_LOGPROBS = 20, 5
_MIN_TOKEN_LIMIT = 256
_MIN_FINISHED_REPLIES, _REPLY_LENGTH_MULTIPLIER = 20, 4
"""After this many finished replies, the token limit may drop to this multiple of the longest one."""


def _get_token_limit(body: Mapping[str, Any]) -> int | None:
    return next((body[name] for name in _TOKEN_LIMIT_FIELDS if isinstance(body.get(name), int)), None)


class RemoteModel:
    """Remote chat model. `default_max_tokens` is lowered automatically for a small or slow server."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        temperature: float,
        max_tokens: int | None,
        extra_body: Mapping[str, Any],
        default_max_tokens: int | None = None,
        reasoning: str | None = None,
    ) -> None:
        if reserved_fields := [key for key in _RESERVED_FIELDS if key in extra_body]:
            raise InvalidInput(
                ErrorMessage(Parameter("extra_body"), f" cannot set {reserved_fields[0]!r}. Omit it.")
            )
        if reasoning and (fields := [key for key in (*_REASONING_FIELDS, "reasoning") if key in extra_body]):
            raise InvalidInput(
                ErrorMessage(
                    Parameter("reasoning"),
                    f" conflicts with {fields[0]!r} in ",
                    Parameter("extra_body"),
                    ". Omit one of them.",
                )
            )
        self._name = name
        self._reasoning = reasoning
        self._endpoint = endpoint
        self._temperature = temperature
        self._max_tokens = max_tokens
        self._default_max_tokens = default_max_tokens
        self._extra_body = dict(extra_body)
        self._adaptations: frozenset[str] = frozenset()
        self._finished_count, self._longest_reply_tokens, self._is_limit_reduced = 0, 0, False
        self._lock = threading.Lock()

    def describe(self) -> dict[str, Any]:
        return {
            "backend": "openai",
            "base_url": self._endpoint.url,
            "adaptations": sorted(self._adaptations),
            **({"reasoning": self._reasoning} if self._reasoning else {}),
        }

    def ask(self, prompt: Prompt) -> Reply:
        # Each call adapts its own copy, so that a rejection is matched to the request that caused it.
        adaptations = self._adaptations
        explicit_limit = prompt.max_tokens or self._max_tokens
        token_limit = explicit_limit or self._default_max_tokens
        attempted_limit, timed_out = token_limit, False

        def build_attempt_body() -> dict[str, Any]:
            nonlocal attempted_limit
            attempted_limit = explicit_limit or (token_limit and self._compute_effective_limit(token_limit))
            return self._build_request_body(prompt, adaptations, attempted_limit)

        while True:
            try:
                completion = self._endpoint.post("/chat/completions", build_attempt_body, Completion)
                break
            except RequestRejectedError as rejection:
                if adaptation := self._find_adaptation(rejection, prompt, adaptations, token_limit):
                    adaptations |= {adaptation}
                elif (
                    attempted_limit
                    and not explicit_limit
                    and attempted_limit > _MIN_TOKEN_LIMIT
                    and _CONTEXT_OVERFLOW.search(rejection.reason)
                ):
                    token_limit = attempted_limit // 2
                else:
                    self._raise_for_rejected_setting(rejection)
                    raise
            except CallFailedError as failure:
                if not (
                    attempted_limit
                    and not explicit_limit
                    and attempted_limit > _MIN_TOKEN_LIMIT
                    and failure.cause == "timeout"
                ):
                    raise
                token_limit, timed_out = max(attempted_limit // 4, _MIN_TOKEN_LIMIT), True
        # A timeout implies that the limit was too high only if the reply then reaches the lower limit.
        keep_limit = not timed_out or completion.choices[0].finish_reason == "length"
        self._save_adaptations(adaptations, token_limit if keep_limit and not explicit_limit else None)
        sent_body = self._build_request_body(prompt, adaptations, attempted_limit)
        reply = completion.to_reply(
            prompt.prefill, "no_prefill" not in adaptations, _get_token_limit(sent_body)
        )
        if reply.finish_reason == "stop" and reply.output_tokens:
            with self._lock:
                self._finished_count, self._longest_reply_tokens = (
                    self._finished_count + 1,
                    max(self._longest_reply_tokens, reply.output_tokens),
                )
        return reply

    def build_batch_body(self, prompt: Prompt) -> dict[str, Any]:
        """Return the request body for a batch file, which cannot be adapted after a rejection."""
        adaptations = frozenset({"no_template_variables"} if self._endpoint.is_openai else ())
        token_limit = prompt.max_tokens or self._max_tokens or self._default_max_tokens
        return self._build_request_body(prompt, adaptations, token_limit)

    def parse_batch_response(self, prompt: Prompt, status: int, body: str) -> Reply:
        """Convert the response to `build_batch_body(prompt)`, or raise `ModelError`."""
        completion = self._endpoint.parse_batch_response(status, body, self._name, Completion)
        return completion.to_reply(prompt.prefill, True, _get_token_limit(self.build_batch_body(prompt)))

    def _compute_effective_limit(self, token_limit: int) -> int:
        """Reduce `token_limit` after a timeout, because a looping reply blocks a slow server until it
        expires.
        """
        with self._lock:
            sufficient_limit = max(_REPLY_LENGTH_MULTIPLIER * self._longest_reply_tokens, _MIN_TOKEN_LIMIT)
            if (
                not self._endpoint.has_timed_out
                or self._finished_count < _MIN_FINISHED_REPLIES
                or sufficient_limit >= token_limit
            ):
                return token_limit
            if not self._is_limit_reduced:
                self._is_limit_reduced = True
                logger.warning(
                    "To suit %s, capping replies at %d times the longest that has finished: now %d tokens.",
                    *(self._endpoint.url, _REPLY_LENGTH_MULTIPLIER, sufficient_limit),
                )
            return sufficient_limit

    def _build_request_body(
        self, prompt: Prompt, adaptations: frozenset[str], token_limit: int | None
    ) -> dict[str, Any]:
        messages = list(prompt.messages)
        if "no_system_role" in adaptations and any(message["role"] == "system" for message in messages):
            messages = remove_system_role(messages)
        if prompt.prefill and "no_prefill" not in adaptations:
            messages.append(Message(role="assistant", content=prompt.prefill))
        if "alternating_turns" in adaptations:
            messages = merge_consecutive_roles(messages)
        body: dict[str, Any] = {"model": self._name, "messages": add_tool_calls(messages, "{}")}
        if "no_temperature" not in adaptations:
            body["temperature"] = self._temperature
        if token_limit and self._extra_body.keys().isdisjoint(_TOKEN_LIMIT_FIELDS):
            body["max_completion_tokens" if "max_completion_tokens" in adaptations else "max_tokens"] = (
                token_limit
            )
        if prompt.wants_logprobs and "no_logprobs" not in adaptations:
            body["logprobs"] = True
            body["top_logprobs"] = _FEWER_LOGPROBS if "fewer_logprobs" in adaptations else _TOP_LOGPROBS
        if prompt.schema and "no_schema" not in adaptations:
            json_schema = {"name": "reply", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if self._reasoning and "no_reasoning_effort" not in adaptations:
            body["reasoning_effort"] = _REASONING_EFFORTS.get(self._reasoning, self._reasoning)
        if self._reasoning and "no_template_variables" not in adaptations:
            body["chat_template_kwargs"] = build_template_variables(self._reasoning)
        return body | self._extra_body

    def _find_adaptation(
        self,
        rejection: RequestRejectedError,
        prompt: Prompt,
        adaptations: frozenset[str],
        token_limit: int | None,
    ) -> str | None:
        """Return an adaptation that matches `rejection` and changes the request, or None."""
        candidates = [
            name for name, (pattern, _) in _ADAPTATIONS.items() if re.match(pattern, rejection.reason, re.I)
        ]
        if "alternating_turns" in candidates:
            # Templates without a system role often report that as "roles must alternate".
            candidates.insert(-1, "no_system_role")
        rejected_body = self._build_request_body(prompt, adaptations, token_limit)
        for name in candidates:
            if (adaptations | {name}).issuperset(_REASONING_FIELDS.values()):
                continue
            if self._build_request_body(prompt, adaptations | {name}, token_limit) != rejected_body:
                return name
        return None

    def _raise_for_rejected_setting(self, rejection: RequestRejectedError) -> None:
        if self._reasoning and re.search("reasoning.effort|chat_template_kwargs", rejection.reason, re.I):
            raise InvalidInput(
                ErrorMessage("Change or omit ", Parameter("reasoning", self._reasoning), f". {rejection}")
            ) from rejection
        for setting in ("temperature", *self._extra_body):
            if re.search(rf"\b{re.escape(setting)}\b", rejection.reason):
                raise InvalidInput(f"Change or omit the setting {setting!r}. {rejection}") from rejection

    def _save_adaptations(self, adaptations: frozenset[str], token_limit: int | None) -> None:
        """Save adaptations after a successful call, so that a misread rejection cannot affect later calls."""
        with self._lock:
            for name in sorted(adaptations - self._adaptations):
                logger.warning("To suit %s, %s.", self._endpoint.url, _ADAPTATIONS[name][1])
            self._adaptations |= adaptations
            if token_limit and self._default_max_tokens and token_limit < self._default_max_tokens:
                logger.warning("To suit %s, capping replies at %d tokens.", self._endpoint.url, token_limit)
                self._default_max_tokens = token_limit
