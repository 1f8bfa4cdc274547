"""The hidden states of a DeBERTaV3 cross-encoder, computed with NumPy.

An ONNX export gives only the output of the classification head, and PyTorch is too large a dependency. See He
and others, "DeBERTa: decoding-enhanced BERT with disentangled attention" (ICLR 2021), equation 4.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.special import ndtr, softmax

from beliefkit.models.encoders.hub import (
    fetch_file,
    load_tokenizer,
    replace_surrogates,
    translate_load_errors,
)

Matrix = NDArray[np.float32]

_BATCH_SIZE = 12
_MAX_TOKENS = 128
"""The model puts greater distances into logarithmic buckets, which are not implemented."""


class DebertaPairEncoder:
    """Encodes a pair of texts with the first `layer_count` layers. Long texts are truncated."""

    def __init__(self, repository: str, layer_count: int) -> None:
        with translate_load_errors(repository):
            config = json.loads(Path(fetch_file(repository, "config.json")).read_bytes())
            self._tokenizer = load_tokenizer(repository, _MAX_TOKENS)
            file: Any = safe_open(fetch_file(repository, "model.safetensors"), "numpy")
        self._head_count, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        # The word embeddings are most of the file, so their rows are read when needed.
        self._word_embeddings = file.get_slice("deberta.embeddings.word_embeddings.weight")
        self._weights = {
            name.removeprefix("deberta."): file.get_tensor(name)
            for name in file.keys()  # noqa: SIM118
            if "word_embeddings" not in name
        }
        self._layers = [f"encoder.layer.{index}" for index in range(layer_count)]
        center = config["position_buckets"]
        distances = self._weights["encoder.rel_embeddings.weight"][
            center - _MAX_TOKENS : center + _MAX_TOKENS
        ]
        distances = self._normalize_states("encoder.LayerNorm", distances)
        self._distance_heads = {
            (layer, role): self._project_heads(layer, role, distances)
            for layer in self._layers
            for role in ("query", "key")
        }

    def encode_pairs(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        """Return a vector for each pair: the state of its first token, then the mean state of each text."""
        batches = (pairs[start : start + _BATCH_SIZE] for start in range(0, len(pairs), _BATCH_SIZE))
        return [row.tolist() for batch in batches for row in self._encode_batch(batch)]

    def _encode_batch(self, pairs: Sequence[tuple[str, str]]) -> Iterator[Matrix]:
        """The tokens of all `pairs` are the rows of one matrix, so there is no padding."""
        encodings = [self._tokenizer.encode(replace_surrogates(a), replace_surrogates(b)) for a, b in pairs]
        spans = list(starmap(slice, pairwise(accumulate(map(len, encodings), initial=0))))
        embeddings = [self._word_embeddings[id : id + 1] for encoding in encodings for id in encoding.ids]
        states = self._normalize_states("embeddings.LayerNorm", np.concatenate(embeddings))
        for layer in self._layers:
            heads = [self._project_heads(layer, role, states) for role in ("query", "key", "value")]
            attended = np.concatenate(
                [self._compute_attention(layer, *(h[:, span] for h in heads)) for span in spans]
            )
            states += self._project_states(f"{layer}.attention.output.dense", attended)
            states = self._normalize_states(f"{layer}.attention.output.LayerNorm", states)
            inner = self._project_states(f"{layer}.intermediate.dense", states)
            states += self._project_states(f"{layer}.output.dense", inner * ndtr(inner))
            states = self._normalize_states(f"{layer}.output.LayerNorm", states)
        for encoding, span in zip(encodings, spans, strict=True):
            tokens, is_second = states[span], np.array(encoding.type_ids, np.bool_)
            yield np.concatenate([tokens[0], tokens[~is_second].mean(0), tokens[is_second].mean(0)])

    def _compute_attention(self, layer: str, query: Matrix, key: Matrix, value: Matrix) -> Matrix:
        length = query.shape[1]
        window = slice(_MAX_TOKENS - length, _MAX_TOKENS + length)
        distance_query, distance_key = (
            self._distance_heads[layer, role][:, window] for role in ("query", "key")
        )
        rows, columns = np.indices((length, length))
        distances = rows - columns + length
        scores = query @ key.mT
        scores += (query @ distance_key.mT)[:, rows, distances]
        scores += (key @ distance_query.mT)[:, columns, distances]
        heads = softmax(scores / (3 * query.shape[-1]) ** 0.5, axis=-1) @ value
        return np.asarray(heads.swapaxes(0, 1).reshape(length, -1))

    def _project_heads(self, layer: str, role: str, states: Matrix) -> Matrix:
        projected = self._project_states(f"{layer}.attention.self.{role}_proj", states)
        return projected.reshape(len(states), self._head_count, -1).swapaxes(0, 1)

    def _project_states(self, name: str, states: Matrix) -> Matrix:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalize_states(self, name: str, states: Matrix) -> Matrix:
        centered = states - states.mean(1, keepdims=True)
        scaled = centered / np.sqrt(np.square(centered).mean(1, keepdims=True) + self._epsilon)
        return np.asarray(scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])
