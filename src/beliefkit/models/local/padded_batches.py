"""Generate and score in padded batches, for architectures that do not support prefix trees."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from beliefkit.models.local.batch_sizes import BatchLimits
from beliefkit.models.local.generation_state import GenerationState, generate_next_tokens


def generate_replies(
    model: Any, states: Sequence[GenerationState], limits: BatchLimits
) -> Iterator[GenerationState]:
    """Generate a reply for each state, and yield the finished states."""
    # Batch by token limit. A finished row runs until its batch ends, so a higher limit could overflow its
    # context.
    states_by_limit = defaultdict(list)
    for state in states:
        states_by_limit[state.max_tokens].append(state)
    for limit, group in states_by_limit.items():
        for batch in limits.split_padded_batches(
            [len(state.context) + limit for state in group], limits.cached_tokens
        ):
            yield from _generate_batch(model, [group[index] for index in batch])


def _generate_batch(model: Any, states: list[GenerationState]) -> list[GenerationState]:
    """Generate one batch. transformers manages the model's cache, and `states` sample the tokens."""

    def select_tokens(_: Tensor, logits: Tensor) -> Tensor:
        active_rows = [row for row, state in enumerate(states) if not state.finish_reason]
        forced_logits = torch.full_like(logits, -torch.inf)
        forced_logits[
            active_rows, generate_next_tokens([states[row] for row in active_rows], logits[active_rows])
        ] = 0
        return forced_logits

    def get_finished_mask(tokens: Tensor, *_: Any, **__: Any) -> Tensor:
        return torch.tensor([state.finish_reason is not None for state in states], device=tokens.device)

    contexts = [torch.tensor(state.context) for state in states]
    tokens = pad_sequence(contexts, batch_first=True, padding_value=-1, padding_side="left").to(model.device)
    model.generate(
        tokens.clamp(min=0),
        attention_mask=(tokens >= 0).long(),
        max_new_tokens=states[0].max_tokens,
        logits_processor=[select_tokens],
        stopping_criteria=[get_finished_mask],
    )
    return states


def score_sequences(
    model: Any, sequences: Sequence[list[int]], starts: Sequence[int], limits: BatchLimits
) -> Iterator[tuple[int, float]]:
    """Yield each sequence's index and the log-probability of its tokens from `starts[index]` onward."""
    for batch in limits.split_padded_batches([len(sequence) for sequence in sequences], limits.pass_tokens):
        # Attention is causal, so right padding needs no mask.
        rows = [torch.tensor(sequences[index]) for index in batch]
        tokens = pad_sequence(rows, batch_first=True).to(model.device)
        min_start = min(starts[index] for index in batch)
        logit_count = tokens.shape[1] - min_start + 1
        logits = model(tokens, use_cache=False, logits_to_keep=logit_count).logits[:, -logit_count:-1]
        token_logprobs = logits.float().log_softmax(2).gather(2, tokens[:, min_start:, None])[:, :, 0]
        totals = [
            token_logprobs[row, starts[index] - min_start : len(sequences[index]) - min_start].sum()
            for row, index in enumerate(batch)
        ]
        yield from zip(batch, torch.stack(totals).tolist(), strict=True)
