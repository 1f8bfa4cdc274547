"""Wrap an embedding model to validate its output and to fingerprint the model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beliefkit.common.errors import ModelError
from beliefkit.memory.core.search_text import hash_embedding_text
from beliefkit.models.embedding_prefixes import embed_queries
from beliefkit.models.protocol import Embedder

Vectors = NDArray[np.float32]

_PROBE_TEXTS = (
    "The ferry leaves the harbour at dawn.",
    "invoice 2291 status: overdue",
    "Which enzyme breaks down starch?",
    "guitar tuning: drop D",
)


class Encoder:
    """A validated embedder. The constructor embeds four probe texts. All failures raise `ModelError`."""

    def __init__(self, embedder: Embedder, name: str | None) -> None:
        self._embedder = embedder
        self.width = 0
        probes = self.encode_texts(_PROBE_TEXTS)
        self.width = probes.shape[1]
        # Fingerprint with coarse projections. Rounding rarely changes them, and then only causes
        # re-embedding.
        directions = np.sin(np.outer(np.arange(1, probes.size + 1), np.arange(1, 13)))
        fingerprint = np.rint(4 * probes.ravel() @ directions).astype(int).tolist()
        digest = hash_embedding_text(str([self.width, fingerprint])) % 2**64
        self.model = f"{name or type(embedder).__name__}#{digest:x}"
        # The cosine of unrelated texts is near 0 for some models and near 0.7 for others.
        mean_cosine = float(np.mean((probes @ probes.T)[np.triu_indices(len(_PROBE_TEXTS), 1)]))
        self._baseline = mean_cosine if 0 < mean_cosine < 0.9 else 0.0

    def encode_texts(self, texts: Sequence[str], *, are_queries: bool = False) -> Vectors:
        """Return one unit vector per text, or a zero vector where the model returned zeros."""
        try:
            vectors = embed_queries(self._embedder, texts) if are_queries else self._embedder.embed(texts)
            rows = np.array(vectors, dtype=np.float32)
        except Exception as error:  # A user-supplied embedder can raise any exception.
            raise ModelError(str(error) or type(error).__name__) from error
        width = self.width or (rows.shape[-1] if rows.ndim else 0)
        if not width or rows.shape != (len(texts), width) or not np.isfinite(rows).all():
            raise ModelError(
                "The embedder must return one finite vector per text, all of the same dimension."
            )
        norms = np.linalg.norm(rows, axis=1, keepdims=True)
        rows /= np.where(norms > 0, norms, 1)
        return rows

    def score_vectors(self, rows: Vectors, query: Vectors) -> Vectors:
        return self.rescale_cosines(rows @ query)

    def rescale_cosines(self, cosines: Vectors) -> Vectors:
        """Rescale `cosines` so that unrelated texts score about 0 and identical texts score 1."""
        scores: Vectors = np.clip((cosines - self._baseline) / (1 - self._baseline), 0, 1)
        return scores
