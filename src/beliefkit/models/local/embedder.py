"""A sentence-transformers model that runs locally, using only transformers."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel
from transformers.utils.hub import cached_file

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.models.local.pretrained import Checkpoint, translate_memory_errors

BATCH_SIZE = 32

_SUPPORTED_MODULES = {"Transformer", "Pooling", "Normalize"}
_POOLING_MODES = {"mean_tokens": "mean", "cls_token": "cls"}


class LocalEmbedder:
    """Embed texts locally. A text longer than the model's maximum length is truncated."""

    def __init__(self, source: str) -> None:
        checkpoint = Checkpoint.from_source(source)
        self._pooling = _read_pooling_mode(checkpoint.source)
        settings = _read_config_file(checkpoint.source, "config_sentence_transformers.json")
        self.prompts: dict[str, str] = settings.get("prompts") or {}
        """The prefixes that the repository declares, by the role of a text."""
        self._max_length = _read_config_file(checkpoint.source, "sentence_bert_config.json").get(
            "max_seq_length"
        ) or min(
            checkpoint.tokenizer.model_max_length, getattr(checkpoint.config, "max_position_embeddings", 512)
        )
        self._tokenizer = checkpoint.tokenizer
        self._tokenizer.padding_side = "right"
        self._model = checkpoint.load_weights(AutoModel)
        # A tokenizer stores its options as mutable state, so calls must be serialized.
        self._lock = threading.Lock()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        # Sort by length, so that each batch needs little padding.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        vectors: dict[int, list[float]] = {}
        for start in range(0, len(order), BATCH_SIZE):
            batch = order[start : start + BATCH_SIZE]
            with self._lock, translate_memory_errors():
                pooled = self._embed_batch(
                    [texts[index].encode(errors="replace").decode() for index in batch]
                )
            vectors.update(zip(batch, torch.nn.functional.normalize(pooled).tolist(), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _embed_batch(self, texts: list[str]) -> Tensor:
        inputs = self._tokenizer(
            texts,
            padding=True,
            truncation=True,
            max_length=self._max_length,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self._model.device)
        states: Tensor = self._model(**inputs).last_hidden_state.float()
        if self._pooling == "cls":
            return states[:, 0]
        # After normalization, the sum equals the mean.
        return torch.sum(states * inputs["attention_mask"][..., None], dim=1)


def _read_pooling_mode(source: str) -> str:
    """Return the pooling mode that the repository configures: "mean" (the default) or "cls"."""
    modules = {
        module["type"].rpartition(".")[2]: module["path"]
        for module in _read_config_file(source, "modules.json")
    }
    settings = _read_config_file(source, f"{modules['Pooling']}/config.json") if "Pooling" in modules else {}
    flags = [
        key.removeprefix("pooling_mode_")
        for key, is_enabled in settings.items()
        if is_enabled is True and "_mode_" in key
    ]
    mode = str(
        settings.get("pooling_mode") or "+".join(_POOLING_MODES.get(flag, flag) for flag in flags) or "mean"
    )
    if unsupported := sorted(modules.keys() - _SUPPORTED_MODULES | {mode} - {"mean", "cls"}):
        raise InvalidInput(
            f"{quote_value(source)} needs {' and '.join(unsupported)}, and only mean or CLS pooling runs "
            "here. Choose another model, or serve this one and use openai/NAME."
        )
    return mode


def _read_config_file(source: str, name: str) -> Any:
    path = cached_file(source, name, _raise_exceptions_for_missing_entries=False)
    return json.loads(Path(path).read_bytes()) if path else {}
