"""Generation state of a local model's reply: token sampling and stop conditions."""

import random
import re
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from beliefkit.models.local.chat_tokens import ChatTokenizer
from beliefkit.models.local.schema_constraint import SchemaConstraint
from beliefkit.models.protocol import Prompt, Reply
from beliefkit.models.reply_json import strip_thinking

_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*"?|[{}]', re.S)
# Some tokenizers drop a leading space, so a reply is decoded together with the end of its prompt.
_DECODE_CONTEXT_TOKENS = 4
# A lower temperature would round to zero in float32.
_MIN_TEMPERATURE = 1e-20


class GenerationState:
    """The tokens generated so far for one prompt."""

    def __init__(
        self,
        prompt: Prompt,
        context: list[int],
        *,
        max_tokens: int,
        end_tokens: Collection[int],
        tokenizer: ChatTokenizer,
        temperature: float,
        seed: int,
        constraint: SchemaConstraint | None,
    ) -> None:
        self.constraint = constraint
        self.context = context
        self.max_tokens = max_tokens
        self.temperature = temperature
        self._prompt = prompt
        self._end_tokens = end_tokens
        self._tokenizer = tokenizer
        self._reply_prefix = prompt.prefill or tokenizer.get_open_think_tag(context)
        # Seed by prompt, so that a reply does not depend on its batch or on the order of a resumed run.
        self._seed = repr((seed, prompt.sample, context))
        self.reset_output()

    def reset_output(self) -> None:
        """Discard the generated tokens and reseed the random generator."""
        self.finish_reason: str | None = None
        self.random = random.Random(self._seed)
        self.output_tokens: list[int] = []
        if self.constraint:
            self.constraint.reset_matcher()

    def append_token(self, token: int) -> None:
        """Append `token`, and set `finish_reason` if it ends the reply."""
        self.output_tokens.append(token)
        if self.constraint:
            self.constraint.consume_token(token)
            is_complete = self.constraint.is_complete
        else:
            may_close_json = self._prompt.wants_json and "}" in self._tokenizer.decode_token(token)
            is_complete = may_close_json and is_json_object_closed(self._decode_output())
        if token in self._end_tokens or is_complete:
            self.finish_reason = "stop"
        elif len(self.output_tokens) >= self.max_tokens:
            self.finish_reason = "length"

    def append_forced_tokens(self) -> list[int]:
        """Append and return the next tokens for which the schema leaves no choice."""
        start = len(self.output_tokens)
        for token in self.constraint.compute_forced_tokens() if self.constraint else ():
            if not self.finish_reason:
                self.append_token(token)
        return self.output_tokens[start:]

    def to_reply(self, model: str) -> Reply:
        return Reply(
            self._decode_output(), self.finish_reason, len(self.context), len(self.output_tokens), model
        )

    def _decode_output(self) -> str:
        context_tail = self.context[-_DECODE_CONTEXT_TOKENS:] if self._prompt.prefill else []
        output_tokens = [token for token in self.output_tokens if token not in self._end_tokens]
        return (
            self._reply_prefix
            + self._tokenizer.decode(context_tail + output_tokens)[
                len(self._tokenizer.decode(context_tail)) :
            ]
        )


def generate_next_tokens(states: Sequence[GenerationState], logits: Tensor) -> list[int]:
    """Append one token to each state from its row of `logits`. Only token ids are copied to the host."""
    for row, state in enumerate(states):
        if state.constraint:
            state.constraint.mask_logits(logits[row])
    if temperature := states[0].temperature:
        shifted_logits = logits.float() - logits.amax(1, keepdim=True)
        cumulative = (shifted_logits / max(temperature, _MIN_TEMPERATURE)).exp().cumsum(1)
        samples = torch.tensor([[1 - state.random.random()] for state in states], device=logits.device)
        token_ids = torch.searchsorted(cumulative, samples * cumulative[:, -1:])[:, 0]
    else:
        token_ids = logits.argmax(1)
    tokens: list[int] = token_ids.tolist()
    for state, token in zip(states, tokens, strict=True):
        state.append_token(token)
    return tokens


def is_json_object_closed(text: str) -> bool:
    """Return whether the first JSON object is complete, ignoring braces in strings, thinking and prose."""
    text = strip_thinking(text)
    object_start = re.search(r'\{\s*"', text)
    depth = 0
    for lexeme in _STRING_OR_BRACE.findall(text, object_start.start()) if object_start else ():
        depth += (lexeme == "{") - (lexeme == "}")
        if not depth:
            return True
    return False
