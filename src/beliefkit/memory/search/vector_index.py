"""Semantic search through a PostgreSQL vector index, for namespaces too large to scan."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import bindparam, select

from beliefkit.common.errors import StorageError
from beliefkit.memory.db.pgvector import MAX_NEIGHBORS, VectorTable, get_vector_table
from beliefkit.memory.db.queries import Row
from beliefkit.memory.db.tables import facts
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory
from beliefkit.memory.search import vectors
from beliefkit.memory.search.encoder import Encoder, Vectors
from beliefkit.memory.search.similarity import Ids, Scores, SemanticScores, look_up_scores

MIN_INDEXED_FACTS = 20_000
"""Smaller namespaces use a scan, which is exact, and fast even in a new process."""
_MIN_NEIGHBORS = 200
_MAX_EXACT_FACTS = 1_000
"""Number of filtered or best term-matched facts that are scored exactly, without the index."""
_INSERT_BATCH_SIZE = 200
"""Vectors inserted per transaction. Each insert takes milliseconds."""

_SELECT_FACT_AT_OFFSET = select(facts.c.id).where(facts.c.namespace_id == bindparam("namespace"))
_SELECT_FACT_AT_OFFSET = _SELECT_FACT_AT_OFFSET.offset(bindparam("skipped")).limit(1)

logger = logging.getLogger(__name__)


class IndexScorer:
    """Scores one query against an up-to-date vector index."""

    def __init__(self, table: VectorTable, encoder: Encoder, query_vector: Vectors) -> None:
        self._table, self._encoder, self._query_vector = table, encoder, query_vector.tolist()

    def find_candidates(
        self,
        namespace: NamespaceSession,
        term_matches: tuple[Ids, Scores],
        allowed_ids: Ids | None,
        limit: int,
    ) -> SemanticScores:
        # The table may have been erased since this scorer was created.
        if not self._table.exists(namespace.tx):
            return self._convert_rows(())
        if allowed_ids is not None and len(allowed_ids) <= _MAX_EXACT_FACTS:
            return self._convert_rows(
                self._table.score_facts(namespace.tx, self._query_vector, allowed_ids.tolist())
            )
        count = min(max(_MIN_NEIGHBORS, 2 * limit), MAX_NEIGHBORS) if allowed_ids is None else MAX_NEIGHBORS
        nearest_rows = self._table.find_nearest(namespace.tx, self._query_vector, count)
        ids, scores = term_matches
        exact_ids = ids[np.argsort(-scores, kind="stable")[: max(_MAX_EXACT_FACTS, limit)]]
        # The index ignores filters and includes unvacuumed rows, so it may return too few usable results.
        nearest_ids = np.array([row.fact_id for row in nearest_rows], np.int64)
        if len(nearest_ids if allowed_ids is None else np.intersect1d(nearest_ids, allowed_ids)) < limit:
            exact_ids = np.array(namespace.list_fact_ids(), np.int64) if allowed_ids is None else allowed_ids
        exact_rows = self._table.score_facts(
            namespace.tx, self._query_vector, np.setdiff1d(exact_ids, nearest_ids).tolist()
        )
        return self._convert_rows([*nearest_rows, *exact_rows])

    def score_facts(self, namespace: NamespaceSession, fact_ids: Ids) -> Scores:
        if not self._table.exists(namespace.tx):
            return np.zeros(len(fact_ids))
        rows = self._table.score_facts(namespace.tx, self._query_vector, fact_ids.tolist())
        result = self._convert_rows(sorted(rows))
        return look_up_scores(result.fact_ids, result.scores, fact_ids)

    def _convert_rows(self, rows: Iterable[Row]) -> SemanticScores:
        ids, digests, cosines = list(zip(*rows, strict=True)) or ((), (), ())
        scores = self._encoder.rescale_cosines(np.array(cosines, np.float32))
        return SemanticScores(np.array(ids, np.int64), np.array(digests, np.int64), scores)


def select_vector_table(namespace: NamespaceSession, encoder: Encoder) -> VectorTable | None:
    """Return the vector table that this namespace should use, which may not exist yet, or None."""
    tx = namespace.tx
    table = get_vector_table(tx, namespace.id, encoder.model, encoder.width)
    if table and (
        table.exists(tx)
        or tx.fetch_scalar(_SELECT_FACT_AT_OFFSET, namespace=namespace.id, skipped=MIN_INDEXED_FACTS - 1)
    ):
        return table
    return None


def update_index(open_namespace: SessionFactory, table: VectorTable, encoder: Encoder) -> bool:
    """Index the changed beliefs. Returns False on a storage error, keeping the completed work."""
    try:
        with open_namespace("read") as namespace:
            # Read stamps before beliefs, so that a concurrent write causes at worst an unnecessary check.
            stamps = vectors.load_shard_stamps(namespace)
            indexed_stamps = table.load_stamps(namespace.tx) if table.exists(namespace.tx) else {}
            stale_shards = vectors.load_shard_fact_ids(
                namespace, [shard for shard in stamps if stamps[shard] != indexed_stamps.get(shard)]
            )
        for shard, fact_ids in stale_shards.items():
            _index_shard(open_namespace, table, encoder, shard, fact_ids, stamps[shard])
    except StorageError as error:
        logger.info("The vector index is out of date, so every belief is compared. %s", error)
        return False
    return True


def _index_shard(
    open_namespace: SessionFactory,
    table: VectorTable,
    encoder: Encoder,
    shard: int,
    fact_ids: Sequence[int],
    stamp: int,
) -> None:
    with open_namespace("read") as namespace:
        passages = list(vectors.load_passages(namespace, fact_ids))
        indexed_digests = table.load_digests(namespace.tx, shard) if table.exists(namespace.tx) else {}
        changed_passages = [
            passage for passage in passages if indexed_digests.get(passage.fact_id) != passage.digest
        ]
        vectors_by_fact = vectors.load_vectors(namespace, encoder.model, changed_passages)
    digests = {passage.fact_id: passage.digest for passage in passages}
    removed_ids = list(indexed_digests.keys() - digests.keys())
    for start in range(0, len(changed_passages) or 1, _INSERT_BATCH_SIZE):
        batch = changed_passages[start : start + _INSERT_BATCH_SIZE]
        new_vectors = vectors.embed_missing(encoder, batch, vectors_by_fact)
        with open_namespace("cache") as namespace:
            tx = namespace.tx
            tx.acquire_lock("vectors", namespace.id)
            # Exclude beliefs that changed or were erased during the model call.
            current_passages = set(vectors.load_passages(namespace, [passage.fact_id for passage in batch]))
            if not table.exists(tx):
                if not current_passages:
                    return
                table.create_tables(tx, namespace.id)
            vectors.save_vectors(namespace, encoder.model, new_vectors)
            new_rows = [
                (
                    passage.fact_id,
                    passage.digest,
                    np.frombuffer(vectors_by_fact[passage.fact_id], vectors.STORED_DTYPE).tolist(),
                )
                for passage in batch
                if passage in current_passages
            ]
            table.replace_vectors(tx, shard, removed_ids, new_rows, None)
            # Verify the digests, since another search may have changed the table or another model replaced
            # it.
            if (
                start + _INSERT_BATCH_SIZE >= len(changed_passages)
                and table.load_digests(tx, shard) == digests
            ):
                table.replace_vectors(tx, shard, (), (), stamp)
