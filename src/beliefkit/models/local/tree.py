"""Run many token sequences through a causal model together, computing each shared prefix once.

The sequences form a prefix tree whose nodes occupy one row of slots. The attention mask limits each token to
its ancestors, and its position id is its depth, so its logits equal those of a separate sequence.

Most slots of a large tree are masked for any one token. Adjacent tokens have similar ancestors, so a forward
pass is split into blocks, and each block attends only to the slots that its tokens can see.
"""

import inspect
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from beliefkit.models.local.batch_sizes import BatchLimits

_ATTENTION_IMPLEMENTATION = "beliefkit_grouped"
# Above this fraction of visible slots, masking the others is cheaper than gathering the visible ones.
_GATHER_THRESHOLD = 0.7
# Excludes cuDNN, which builds a plan for each new shape. Every forward pass of a tree has a new shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def enable_tree_attention(model: Any) -> bool:
    """Configure `model` for prefix trees, or return False if it is incompatible.

    Sliding windows, recurrence and ALiBi are incompatible, because they depend on slot index instead of
    depth.
    """
    is_compatible = (
        model.is_backend_compatible()
        and model.config._attn_implementation == "sdpa"
        and {"cache", "position_ids", "logits_to_keep"} <= inspect.signature(model.forward).parameters.keys()
        and all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    )
    if is_compatible:
        AttentionInterface.register(_ATTENTION_IMPLEMENTATION, _compute_block_attention)
        AttentionMaskInterface.register(_ATTENTION_IMPLEMENTATION, sdpa_mask)
        model.set_attn_implementation(_ATTENTION_IMPLEMENTATION)
    return bool(is_compatible)


def get_common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    mismatches = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))


def group_by_prefix(
    sequences: Sequence[list[int]], limits: BatchLimits, reserved_slots: int = 0
) -> Iterator[list[int]]:
    """Split sorted sequence indices into groups that fit one tree, with `reserved_slots` per sequence."""
    group: list[int] = []
    slot_count = 0
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        full_length = len(sequences[index]) + reserved_slots
        slot_count += full_length - (
            get_common_prefix_length(sequences[group[-1]], sequences[index]) if group else 0
        )
        if group and (slot_count > limits.cached_tokens or len(group) == limits.max_sequences):
            yield group
            group, slot_count = [], full_length
        group.append(index)
    if group:
        yield group


class PrefixTree:
    """Prefix tree over sorted sequences, so each is adjacent to the one with the longest common prefix."""

    def __init__(
        self, model: Any, sequences: Sequence[list[int]], limits: BatchLimits, reserved_slots: int = 0
    ) -> None:
        self._model = model
        self._pass_tokens, self._block_tokens = limits.pass_tokens, limits.block_tokens
        # (token, depth, a row whose path contains the node)
        self._nodes: list[tuple[int, int, int]] = []
        self.paths: list[list[int]] = []
        for row, sequence in enumerate(sequences):
            prefix_length = get_common_prefix_length(sequences[row - 1], sequence) if row else 0
            self.paths.append(self.paths[-1][:prefix_length] if row else [])
            for token in sequence[prefix_length:]:
                self._add_node(row, token)
        capacity = len(self._nodes) + reserved_slots * len(sequences)
        on_path = torch.zeros(len(sequences), capacity, dtype=torch.bool)
        for row, path in enumerate(self.paths):
            on_path[row, path] = True
        self._on_path = on_path.to(model.device)
        self._cache = _SlotCache(capacity)

    def compute_logits(self, output_slots: set[int]) -> Iterator[tuple[list[int], Tensor]]:
        """Run the whole tree. For each pass, yield its sorted `output_slots` and their next-token logits."""
        slots, node_count = sorted(output_slots), len(self._nodes)
        pass_count = -(-node_count // self._pass_tokens)
        for pass_index in range(pass_count):
            start, end = node_count * pass_index // pass_count, node_count * (pass_index + 1) // pass_count
            pass_slots = slots[bisect_left(slots, start) : bisect_left(slots, end)]
            yield pass_slots, self._run_forward_pass(start, end, pass_slots)

    def extend_rows(self, tokens: dict[int, list[int]]) -> Tensor:
        """Append `tokens` to their rows and return the next logits. Call `compute_logits` first."""
        start = len(self._nodes)
        for row, row_tokens in tokens.items():
            for token in row_tokens:
                self._add_node(row, token)
        end = len(self._nodes)
        self._on_path[[row for _, _, row in self._nodes[start:]], list(range(start, end))] = True
        return self._run_forward_pass(start, end, [self.paths[row][-1] for row in tokens])

    def _add_node(self, row: int, token: int) -> None:
        self._nodes.append((token, len(self.paths[row]), row))
        self.paths[row].append(len(self._nodes) - 1)

    def _run_forward_pass(self, start: int, end: int, output_slots: Sequence[int]) -> Tensor:
        device = self._model.device
        tokens, depths, rows = torch.tensor(self._nodes[start:end], device=device).T
        mask, block_slots = _split_mask(self._on_path[rows, :end].tril_(start), self._block_tokens)
        self._cache.write_range = slice(start, end)
        with sdpa_kernel(_ATTENTION_BACKENDS):
            logits: Tensor = self._model(
                input_ids=tokens[None],
                position_ids=depths[None],
                attention_mask=torch.where(mask, 0.0, -torch.inf)[:, None].to(self._model.dtype),
                cache=self._cache,
                use_cache=True,
                logits_to_keep=torch.tensor(output_slots, dtype=torch.long, device=device) - start,
                block_slots=block_slots,
            ).logits
        return logits[0]


def _split_mask(mask: Tensor, block_tokens: int) -> tuple[Tensor, Tensor | None]:
    """Split a (token, slot) mask into blocks of tokens, and drop the slots that a whole block cannot see.

    Return the (block, token, column) mask and the (block, column) slot indices. The indices are None if there
    is one block that keeps every slot.
    """
    token_count, slot_count = mask.shape
    block_count = -(-token_count // block_tokens)
    block_masks = pad(mask, (0, 0, 0, -token_count % block_count)).view(block_count, -1, slot_count)
    is_visible = block_masks.any(1)
    column_count = int(is_visible.sum(1).max())
    if column_count >= _GATHER_THRESHOLD * slot_count:
        return mask[None], None
    # A block with fewer visible slots is padded with slots that its mask hides.
    block_slots = is_visible.argsort(dim=1, descending=True, stable=True)[:, :column_count]
    return block_masks.take_along_dim(block_slots[:, None], dim=2), block_slots.contiguous()


class _SlotCache(Cache):
    """Key-value cache updated in place. Each slot is contiguous, so that it is cheap to gather."""

    def __init__(self, capacity: int) -> None:
        super().__init__(layers=[])
        self._capacity = capacity
        self._layer_states: dict[int, list[Tensor]] = {}
        self.write_range = slice(0, 0)

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return int(self.write_range.start)

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        if layer_idx not in self._layer_states:
            self._layer_states[layer_idx] = [
                states.new_empty(1, self._capacity, states.shape[1], states.shape[3]).transpose(1, 2)
                for states in (key_states, value_states)
            ]
        keys, values = self._layer_states[layer_idx]
        keys[:, :, self.write_range], values[:, :, self.write_range] = key_states, value_states
        return keys[:, :, : self.write_range.stop], values[:, :, : self.write_range.stop]


def _compute_block_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    block_slots: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Compute attention with each block of tokens, and the slots that it sees, as one batch element."""
    if block_slots is None:
        return _compute_grouped_attention(module, query, key, value, attention_mask, **options)
    block_count, token_count = len(block_slots), query.shape[2]
    padded_query = pad(query[0].transpose(0, 1), (0, 0, 0, 0, 0, -token_count % block_count))
    key, value = (states[0].transpose(0, 1).index_select(0, block_slots.flatten()) for states in (key, value))
    query, key, value = (
        torch.unflatten(states, 0, (block_count, -1)).transpose(1, 2) for states in (padded_query, key, value)
    )
    attention_output, _ = _compute_grouped_attention(module, query, key, value, attention_mask, **options)
    return attention_output.flatten(0, 1)[None, :token_count], None


def _compute_grouped_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Compute attention with the heads that share keys stacked as additional queries.

    With a mask, transformers copies the keys and values for every head, which dominates a decoding step.
    """
    batch, heads, length, head_dim = query.shape
    group_size = heads // key.shape[1]
    if attention_mask is None or group_size == 1:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    attention_output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(batch, -1, group_size * length, head_dim),
        key,
        value,
        attn_mask=attention_mask.repeat(1, 1, group_size, 1),
        scale=options.get("scaling"),
    )
    return attention_output.reshape(batch, heads, length, -1).transpose(1, 2).contiguous(), None
