"""A mean-pooled sentence embedder in the ONNX format."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from beliefkit.models.encoders.hub import (
    fetch_file,
    load_tokenizer,
    replace_surrogates,
    translate_load_errors,
)

_MODEL_FILE = "onnx/model_quantized.onnx"
_MAX_TOKENS = 256


class OnnxEmbedder:
    """Embed texts with the quantized model of a Hugging Face repository. Long texts are truncated."""

    def __init__(self, repository: str) -> None:
        options = onnxruntime.SessionOptions()
        # A sentence is too little work to share between threads. Concurrent callers still run in parallel.
        options.intra_op_num_threads = 1
        with translate_load_errors(repository):
            self._tokenizer = load_tokenizer(repository, _MAX_TOKENS)
            self._session = onnxruntime.InferenceSession(
                fetch_file(repository, _MODEL_FILE), options, providers=["CPUExecutionProvider"]
            )

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        # Activations are quantized per call, so in a batch each vector would depend on the other texts.
        return [self._embed_text(replace_surrogates(text)) for text in texts]

    def _embed_text(self, text: str) -> list[float]:
        token_ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": np.zeros_like(token_ids),
        }
        pooled = self._session.run(None, inputs)[0][0].sum(axis=0)
        vector: list[float] = (pooled / np.linalg.norm(pooled)).tolist()
        return vector
