"""Batch size limits for a device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

_MIN_PASS_TOKENS = 16
# A tree's masks grow with the square of its size, and a GPU is already saturated at this size.
_MAX_TREE_TOKENS = 131_072
_GPU_BLOCK_TOKENS = 32


@dataclass(frozen=True)
class BatchLimits:
    """Limits on one batch. The defaults suit a CPU."""

    pass_tokens: int = 384
    """Tokens per forward pass: enough for efficient matrix products, with little masked computation."""
    cached_tokens: int = 8192
    """Maximum number of tokens in the key-value cache. A longer sequence runs alone."""
    max_sequences: int = 128
    block_tokens: int = 384
    """Tokens of a pass that attend to one gathered set of keys. Small blocks skip more masked keys, but copy
    shared keys more often."""

    @classmethod
    def from_model(cls, model: Any) -> "BatchLimits":
        if model.device.type != "cuda":
            return cls()
        free_bytes, _ = torch.cuda.mem_get_info(model.device)
        return cls.from_free_memory(free_bytes, model.config.get_text_config(), model.dtype.itemsize)

    @classmethod
    def from_free_memory(cls, free_bytes: int, config: Any, dtype_bytes: int) -> "BatchLimits":
        """Allocate half of `free_bytes` to the key-value cache, and the rest to the forward pass."""
        head_count = getattr(config, "num_attention_heads", 1)
        head_dim = getattr(config, "head_dim", None) or config.hidden_size // head_count
        key_value_heads = getattr(config, "num_key_value_heads", None) or head_count
        token_bytes = 2 * config.num_hidden_layers * key_value_heads * head_dim * dtype_bytes
        cached_tokens = min(free_bytes // 2 // token_bytes, _MAX_TREE_TOKENS)
        pass_tokens = max(cached_tokens // 16, _MIN_PASS_TOKENS)
        return cls(pass_tokens, cached_tokens, max(cached_tokens // 64, 1), _GPU_BLOCK_TOKENS)

    def halve_limits(self) -> "BatchLimits | None":
        """Return halved limits, or None if they are already at the minimum."""
        if self.max_sequences == 1 and self.pass_tokens <= _MIN_PASS_TOKENS:
            return None
        return replace(
            self,
            pass_tokens=max(self.pass_tokens // 2, _MIN_PASS_TOKENS),
            cached_tokens=self.cached_tokens // 2,
            max_sequences=max(self.max_sequences // 2, 1),
        )

    def split_padded_batches(self, lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
        """Group indices by similar length into batches of at most `max_tokens`, including padding."""
        batch: list[int] = []
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and ((len(batch) + 1) * lengths[index] > max_tokens or len(batch) == self.max_sequences):
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch
