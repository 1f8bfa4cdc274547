"""Generate and score with prefix trees, so that shared prefixes are computed once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from beliefkit.models.local.batch_sizes import BatchLimits
from beliefkit.models.local.generation_state import GenerationState, generate_next_tokens
from beliefkit.models.local.tree import PrefixTree, group_by_prefix


def generate_replies(
    model: Any, states: Sequence[GenerationState], limits: BatchLimits
) -> Iterator[GenerationState]:
    """Generate a reply for each state, and yield each state as it finishes."""
    reserved_slots = max((state.max_tokens for state in states), default=0)
    for state in states:
        state.append_forced_tokens()
    yield from (state for state in states if state.finish_reason)
    states = [state for state in states if not state.finish_reason]
    sequences = [state.context + state.output_tokens for state in states]
    for group in group_by_prefix(sequences, limits, reserved_slots):
        yield from _generate_group(model, [states[index] for index in group], limits, reserved_slots)


def _generate_group(
    model: Any, states: list[GenerationState], limits: BatchLimits, reserved_slots: int
) -> Iterator[GenerationState]:
    tree = PrefixTree(
        model, [state.context + state.output_tokens for state in states], limits, reserved_slots
    )
    end_slots = [path[-1] for path in tree.paths]
    index_by_slot = {slot: index for index, slot in enumerate(sorted(set(end_slots)))}
    logits = torch.cat([logits for _, logits in tree.compute_logits(set(end_slots))])[
        [index_by_slot[slot] for slot in end_slots]
    ]
    active_rows = list(range(len(states)))
    while active_rows:
        sampled_tokens = generate_next_tokens([states[row] for row in active_rows], logits)
        # Forced tokens need no logits, so they share the forward pass of the sampled token before them.
        next_tokens = {
            row: [token, *states[row].append_forced_tokens()]
            for row, token in zip(active_rows, sampled_tokens, strict=True)
        }
        yield from (states[row] for row in active_rows if states[row].finish_reason)
        if active_rows := [row for row in active_rows if not states[row].finish_reason]:
            logits = tree.extend_rows({row: next_tokens[row] for row in active_rows})


def score_sequences(
    model: Any, sequences: Sequence[list[int]], starts: Sequence[int], limits: BatchLimits
) -> Iterator[tuple[int, float]]:
    """Yield each sequence's index and the log-probability of its tokens from `starts[index]` onward."""
    for group in group_by_prefix(sequences, limits):
        totals = _score_group(model, [sequences[i] for i in group], [starts[i] for i in group], limits)
        yield from zip(group, totals, strict=True)


def _score_group(
    model: Any, sequences: list[list[int]], starts: list[int], limits: BatchLimits
) -> list[float]:
    # The logits after the last token are not needed, so that token is omitted.
    tree = PrefixTree(model, [sequence[:-1] for sequence in sequences], limits)
    targets_by_slot = defaultdict(list)
    for row, path in enumerate(tree.paths):
        for depth in range(starts[row], len(sequences[row])):
            targets_by_slot[path[depth - 1]].append((row, sequences[row][depth]))
    totals = torch.zeros(len(sequences), device=model.device)
    for slots, logits in tree.compute_logits(set(targets_by_slot)):
        if targets := [
            (index, *target) for index, slot in enumerate(slots) for target in targets_by_slot[slot]
        ]:
            indices, rows, tokens = torch.tensor(targets, device=model.device).T
            totals.index_add_(0, rows, logits.float().log_softmax(1)[indices, tokens])
    return totals.tolist()
