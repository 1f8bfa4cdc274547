"""An embedding model on an OpenAI-compatible server."""

import math
from collections.abc import Sequence

from pydantic import BaseModel, FiniteFloat

from beliefkit.common.errors import ModelError
from beliefkit.models.errors import CallFailedError, RequestRejectedError
from beliefkit.models.remote.endpoint import Endpoint

# The default maximum of Hugging Face's embedding server.
BATCH_SIZE = 32
_MIN_TRUNCATED_LENGTH = 64
"""Every model accepts this many characters, so a shorter text was rejected for another reason."""


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat]


class _EmbeddingResponse(BaseModel):
    data: list[_Embedding]


class RemoteEmbedder:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self._name = name
        self._endpoint = endpoint
        self._batch_size = BATCH_SIZE

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        texts, batch_size = list(texts), self._batch_size
        is_truncated = False
        while len(vectors) < len(texts):
            # OpenAI rejects an empty text.
            batch = [text or " " for text in texts[len(vectors) : len(vectors) + batch_size]]
            body = {"model": self._name, "input": batch, "encoding_format": "float"}
            try:
                data = self._endpoint.post("/embeddings", body, _EmbeddingResponse).data
            except CallFailedError as error:
                # llama.cpp reports a text that exceeds its batch as HTTP 500.
                if not (isinstance(error, RequestRejectedError) or "too large to process" in str(error)):
                    raise
                if len(batch) > 1:
                    batch_size = len(batch) // 2
                elif len(batch[0]) > _MIN_TRUNCATED_LENGTH:
                    # The server's token limit is unknown, so halve the text until it fits.
                    texts[len(vectors)] = batch[0][: len(batch[0]) // 2]
                    is_truncated = True
                else:
                    raise
                continue
            if is_truncated:
                # The rejections came from that text, and imply nothing about the batch limit.
                batch_size, is_truncated = self._batch_size, False
            if len(data) != len(batch):
                raise ModelError(f"{self._endpoint.url} sent {len(data)} vectors for {len(batch)} texts.")
            for item in sorted(data, key=lambda item: item.index):
                norm = math.hypot(*item.embedding) or 1.0
                vectors.append([component / norm for component in item.embedding])
        if not all(vector and len(vector) == len(vectors[0]) for vector in vectors):
            raise ModelError(f"{self._endpoint.url} sent vectors that are empty or differ in size.")
        self._batch_size = batch_size
        return vectors
