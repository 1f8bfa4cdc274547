"""Score beliefs by semantic similarity to a query, embedding them on first use."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.common.errors import StorageError
from beliefkit.memory.core.search_text import MAX_EMBEDDING_LENGTH
from beliefkit.memory.repository.index import SHARD_COUNT
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory
from beliefkit.memory.search import vectors
from beliefkit.memory.search.encoder import Encoder, Vectors
from beliefkit.memory.search.similarity import ExhaustiveScorer, SemanticScorer, SemanticScores
from beliefkit.memory.search.vector_index import IndexScorer, select_vector_table, update_index
from beliefkit.models.protocol import Embedder

CACHE_BYTES = 512 << 20
"""Memory limit for cached vectors in all namespaces. Others are read from the database per search."""

_EMBEDDING_BATCH_SIZE = 1_000
_SHARD_OVERHEAD_BYTES = 1_000

logger = logging.getLogger(__name__)


class _Shard(NamedTuple):
    stamp: int
    fact_ids: NDArray[np.int64]
    digests: NDArray[np.int64]
    rows: Vectors

    def estimate_bytes(self) -> int:
        return self.rows.nbytes + 2 * self.fact_ids.nbytes + _SHARD_OVERHEAD_BYTES


class SemanticSearch:
    def __init__(self, embedder: Embedder, name: str | None) -> None:
        self._encoder = Encoder(embedder, name)
        self._cache: OrderedDict[tuple[int, int], _Shard] = OrderedDict()
        self._cached_bytes = 0
        self._lock = threading.Lock()

    def create_scorer(self, open_namespace: SessionFactory, query: str) -> SemanticScorer:
        """Embed `query` and any new beliefs, and return a scorer. Raises `ModelError`."""
        encoder = self._encoder
        (query_vector,) = encoder.encode_texts(
            [query[:MAX_EMBEDDING_LENGTH].encode(errors="replace").decode()], are_queries=True
        )
        with open_namespace("read") as namespace:
            table = select_vector_table(namespace, encoder)
            shards = None if table else self._get_shards(open_namespace, namespace)
        if table and update_index(open_namespace, table, encoder):
            return IndexScorer(table, encoder, query_vector)
        if shards is None:
            with open_namespace("read") as namespace:
                shards = self._get_shards(open_namespace, namespace)
        return ExhaustiveScorer(
            [
                SemanticScores(shard.fact_ids, shard.digests, encoder.score_vectors(shard.rows, query_vector))
                for shard in shards
            ]
        )

    def _get_shards(self, open_namespace: SessionFactory, namespace: NamespaceSession) -> Iterator[_Shard]:
        """Return an iterator over all shards. Uncached ones load lazily, after this transaction ends."""
        # Read stamps before beliefs, so that a concurrent write causes at worst an unnecessary reload.
        stamps = vectors.load_shard_stamps(namespace)
        cached_shards = self._get_cached_shards(namespace.id, stamps)
        stale_shards = vectors.load_shard_fact_ids(
            namespace, [shard_number for shard_number in stamps if shard_number not in cached_shards]
        )
        return chain(
            cached_shards.values(), self._load_shards(open_namespace, namespace.id, stale_shards, stamps)
        )

    def _load_shards(
        self,
        open_namespace: SessionFactory,
        namespace_id: int,
        stale_shards: dict[int, list[int]],
        stamps: dict[int, int],
    ) -> Iterator[_Shard]:
        encoder, can_save = self._encoder, True
        for group in _group_shards(stale_shards):
            with open_namespace("read") as namespace:
                passages = list(
                    vectors.load_passages(
                        namespace,
                        [fact_id for shard_number in group for fact_id in stale_shards[shard_number]],
                    )
                )
                vectors_by_fact = vectors.load_vectors(namespace, encoder.model, passages)
            if new_vectors := vectors.embed_missing(encoder, passages, vectors_by_fact):
                can_save = can_save and self._save_vectors(open_namespace, new_vectors)
            by_shard: dict[int, list[vectors.Passage]] = {shard_number: [] for shard_number in group}
            for passage in passages:
                by_shard[passage.fact_id % SHARD_COUNT].append(passage)
            for shard_number, shard_passages in by_shard.items():
                vector_bytes = b"".join([vectors_by_fact[passage.fact_id] for passage in shard_passages])
                shard = _Shard(
                    stamps[shard_number],
                    np.array([passage.fact_id for passage in shard_passages], np.int64),
                    np.array([passage.digest for passage in shard_passages], np.int64),
                    np.frombuffer(vector_bytes, vectors.STORED_DTYPE).reshape(-1, encoder.width),
                )
                self._cache_shard((namespace_id, shard_number), shard)
                yield shard

    def _save_vectors(
        self, open_namespace: SessionFactory, new_vectors: dict[vectors.Passage, bytes]
    ) -> bool:
        try:
            with open_namespace("cache") as namespace:
                vectors.save_vectors(namespace, self._encoder.model, new_vectors)
        except StorageError as error:
            logger.info("New vectors are kept in memory only. %s", error)
            return False
        return True

    def _get_cached_shards(self, namespace_id: int, stamps: dict[int, int]) -> dict[int, _Shard]:
        """Return the cached shards whose stamps are current."""
        current_shards = {}
        with self._lock:
            for shard_number, stamp in stamps.items():
                if (shard := self._cache.get((namespace_id, shard_number))) and shard.stamp == stamp:
                    self._cache.move_to_end((namespace_id, shard_number))
                    current_shards[shard_number] = shard
        return current_shards

    def _cache_shard(self, cache_key: tuple[int, int], shard: _Shard) -> None:
        with self._lock:
            if replaced := self._cache.pop(cache_key, None):
                self._cached_bytes -= replaced.estimate_bytes()
            self._cache[cache_key] = shard
            self._cached_bytes += shard.estimate_bytes()
            while self._cached_bytes > CACHE_BYTES:
                self._cached_bytes -= self._cache.popitem(last=False)[1].estimate_bytes()


def _group_shards(shards: dict[int, list[int]]) -> Iterator[list[int]]:
    """Group shards into batches of facts, to limit both model calls and the work lost on a failure."""
    group, fact_count = [], 0
    for shard_number, fact_ids in shards.items():
        group.append(shard_number)
        fact_count += len(fact_ids)
        if fact_count >= _EMBEDDING_BATCH_SIZE:
            yield group
            group, fact_count = [], 0
    if group:
        yield group
