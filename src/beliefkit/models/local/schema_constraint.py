"""Constrain a local model's reply to a JSON schema, with llguidance."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch import Tensor

from beliefkit.common.errors import ModelError


class SchemaConstraint:
    """Tracks which tokens can continue one reply."""

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher
        self._raise_for_error()

    @property
    def is_complete(self) -> bool:
        return self._matcher.is_stopped()

    def reset_matcher(self) -> None:
        self._matcher.reset()

    def consume_token(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._raise_for_error()

    def compute_forced_tokens(self) -> list[int]:
        """Return the tokens that must come next.

        They exclude forced text that could merge with later text into one token, such as the `":` in `":[{"`.
        Forcing that text would decide what follows it.
        """
        return self._matcher.compute_ff_tokens()

    def mask_logits(self, logits: Tensor) -> None:
        """Set the logit of each token that the schema forbids to minus infinity, in place."""
        bias = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        self._raise_for_error()
        logits.masked_fill_((bias[: len(logits)] == 0).to(logits.device), -torch.inf)

    def _raise_for_error(self) -> None:
        if self._matcher.is_error():
            raise ModelError(f"The reply cannot be constrained to the schema: {self._matcher.get_error()}")


class SchemaCompiler:
    """Creates constraints for a model with `logit_count` logits per token."""

    def __init__(self, tokenizer: Any, logit_count: int) -> None:
        self._tokenizer, self._logit_count = tokenizer, logit_count

    def create_constraint(self, schema: Mapping[str, Any]) -> SchemaConstraint:
        # Without optional whitespace, punctuation and field names are forced and need no decoding step.
        grammar = LLMatcher.grammar_from_json_schema(dict(schema), defaults={"whitespace_flexible": False})
        return SchemaConstraint(LLMatcher(self._vocabulary, grammar, log_level=0))

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        try:
            return from_tokenizer(self._tokenizer, n_vocab=max(self._logit_count, len(self._tokenizer)))
        except ValueError as error:
            raise ModelError(f"The model's tokenizer does not support a JSON schema: {error}") from error
