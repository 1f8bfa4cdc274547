"""A chat model that runs locally through transformers."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import islice
from typing import Any, TypeVar

import torch
import transformers

from beliefkit.common.errors import InvalidInput, ModelError, quote_value
from beliefkit.models.local import padded_batches, prefix_batches, tree
from beliefkit.models.local.batch_sizes import BatchLimits
from beliefkit.models.local.chat_template import ChatTemplate
from beliefkit.models.local.chat_tokens import ChatTokenizer
from beliefkit.models.local.generation_state import GenerationState
from beliefkit.models.local.pretrained import Checkpoint, is_out_of_memory, translate_memory_errors
from beliefkit.models.local.schema_constraint import SchemaCompiler
from beliefkit.models.protocol import Choice, Prompt, Reply

logger = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")

DEFAULT_MAX_TOKENS = 256
"""Token limit for a reply when `max_tokens` is not set."""


class LocalModel:
    runs_locally = True

    def __init__(
        self,
        source: str,
        temperature: float,
        max_tokens: int | None,
        seed: int,
        device: str | None,
        dtype: str | None,
        reasoning: str | None,
        template_date: date | None,
    ) -> None:
        self._checkpoint = checkpoint = Checkpoint.from_source(source)
        if not checkpoint.tokenizer.chat_template:
            raise InvalidInput(
                f"{quote_value(source)} has no chat template, so it cannot hold a conversation. "
                "Use an instruction-tuned model: their names often end in -Instruct."
            )
        self._template = ChatTemplate(checkpoint.tokenizer, reasoning, template_date)
        self._model = checkpoint.load_weights(transformers.AutoModelForCausalLM, device, dtype)
        self._tokenizer = ChatTokenizer(checkpoint.tokenizer, self._template)
        self._schema_compiler = SchemaCompiler(
            checkpoint.tokenizer, checkpoint.config.get_text_config().vocab_size
        )
        self._temperature = temperature
        self._max_tokens = max_tokens or DEFAULT_MAX_TOKENS
        self._seed = seed
        self._context_length = getattr(
            checkpoint.config.get_text_config(), "max_position_embeddings", math.inf
        )
        eos_token_ids = self._model.generation_config.eos_token_id
        self._end_tokens = {
            *(eos_token_ids if isinstance(eos_token_ids, list) else [eos_token_ids]),
            checkpoint.tokenizer.eos_token_id,
        }
        # Discard the repository's sampling penalties and cutoffs, which would make models incomparable.
        self._model.generation_config = transformers.GenerationConfig()  # type: ignore[no-untyped-call]
        self._shares_prefixes = tree.enable_tree_attention(self._model)
        self._engine = prefix_batches if self._shares_prefixes else padded_batches
        self._batch_limits = BatchLimits.from_model(self._model)

    def describe(self) -> dict[str, Any]:
        return {
            "backend": "transformers",
            "revision": self._checkpoint.revision,
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "device": self._model.device.type,
            "shared_prefixes": self._shares_prefixes,
            "transformers": transformers.__version__,
            "torch": str(torch.__version__),
            **({"reasoning": self._template.reasoning} if self._template.reasoning else {}),
            **({"template_date": self._template.today.isoformat()} if self._template.today else {}),
        }

    def render_prompt(self, prompt: Prompt) -> str:
        return self._tokenizer.render_prompt(prompt)

    def ask(self, prompt: Prompt) -> Reply:
        [(_, reply)] = self.ask_many([prompt])
        return reply

    @torch.inference_mode()
    def ask_many(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply]]:
        """Yield `(index, reply)` as each finishes. An invalid prompt raises after all other replies."""
        texts, pending, prompt_error = {}, {}, None
        for index, prompt in enumerate(prompts):
            try:
                [texts[index]] = self._tokenizer.render_escaped(prompt)
            except ModelError as error:
                prompt_error = error
        for index, context in zip(texts, self._tokenizer.encode_texts(list(texts.values())), strict=True):
            try:
                pending[self._create_generation_state(prompts[index], context)] = index
            except ModelError as error:
                prompt_error = error

        def generate_pending() -> Iterator[GenerationState]:
            for state in pending:
                state.reset_output()
            return self._engine.generate_replies(self._model, list(pending), self._batch_limits)  # type: ignore[no-any-return]

        for state in self._retry_on_out_of_memory(generate_pending):
            yield pending.pop(state), state.to_reply(self._checkpoint.source)
        if prompt_error:
            raise prompt_error

    @torch.inference_mode()
    def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        """Return each option's log-probability, summed over its tokens.

        An option may merge with the last token of the prefill. All options of that choice are then scored
        from before that token, so that they remain comparable.
        """
        sequences: list[list[int]] = []
        starts: list[int] = []
        texts = [
            text
            for choice in choices
            for text in self._tokenizer.render_escaped(choice.prompt, ["", *choice.options])
        ]
        encoded_texts = iter(self._tokenizer.encode_texts(texts))
        for choice in choices:
            prompt_tokens, *option_sequences = islice(encoded_texts, 1 + len(choice.options))
            self._check_context_length(max(map(len, (prompt_tokens, *option_sequences))))
            start = min(
                (tree.get_common_prefix_length(prompt_tokens, tokens) for tokens in option_sequences),
                default=0,
            )
            sequences += option_sequences
            starts += [max(start, 1)] * len(option_sequences)
        totals = dict(
            self._retry_on_out_of_memory(
                lambda: self._engine.score_sequences(self._model, sequences, starts, self._batch_limits)
            )
        )
        ordered_totals = (totals[index] for index in range(len(sequences)))
        return [[next(ordered_totals) for _ in choice.options] for choice in choices]

    def _retry_on_out_of_memory(self, operation: Callable[[], Iterator[ResultT]]) -> Iterator[ResultT]:
        """Run `operation`. After each out-of-memory error, halve the batch limits permanently and retry."""
        with translate_memory_errors():
            while True:
                try:
                    yield from operation()
                    return
                except RuntimeError as error:
                    if not is_out_of_memory(error) or not (
                        reduced_limits := self._batch_limits.halve_limits()
                    ):
                        raise
                    self._batch_limits = reduced_limits
                    logger.warning("Out of memory: continuing with half the batch size.")

    def _check_context_length(self, length: int) -> None:
        if length >= self._context_length:
            raise ModelError(
                f"The prompt has {length} tokens, and {quote_value(self._checkpoint.source)} has a context "
                f"length of {self._context_length}, including the reply. Shorten it, or use a model with a "
                "longer context."
            )

    def _create_generation_state(self, prompt: Prompt, context: list[int]) -> GenerationState:
        self._check_context_length(len(context))
        schema = None if prompt.prefill else prompt.schema
        return GenerationState(
            prompt,
            context,
            max_tokens=int(min(prompt.max_tokens or self._max_tokens, self._context_length - len(context))),
            end_tokens=self._end_tokens,
            tokenizer=self._tokenizer,
            temperature=self._temperature,
            seed=self._seed,
            constraint=self._schema_compiler.create_constraint(schema) if schema else None,
        )
