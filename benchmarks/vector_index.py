"""Compare semantic search through pgvector's index with a full scan, on one PostgreSQL server.

    BELIEFKIT_PGVECTOR=PREFIX python -m benchmarks.vector_index [BELIEFS]

The embedding model is simulated: each text gets a seeded point near one of 500 topics, in a 32-dimensional
subspace of 384 dimensions.
"""

import sys
import time
import zlib
from collections.abc import Sequence
from statistics import median

import numpy as np

from beliefkit import Store
from beliefkit.memory.search import semantic, vector_index
from tests.postgres import PostgresCluster

DIMENSIONS, LATENT_DIMENSIONS, TOPIC_COUNT, QUERY_COUNT = 384, 32, 500, 50


class SimulatedEmbedder:
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._topics, self._basis = (
            rng.standard_normal((TOPIC_COUNT, LATENT_DIMENSIONS)),
            rng.standard_normal((LATENT_DIMENSIONS, DIMENSIONS)),
        )

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        generators = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        points = [
            self._topics[rng.integers(TOPIC_COUNT)] + rng.standard_normal(LATENT_DIMENSIONS)
            for rng in generators
        ]
        return list(np.array(points) @ self._basis)


def measure_search(store: Store, query: str) -> tuple[float, set[str]]:
    start_time = time.perf_counter()
    hits = store.search(query)
    return time.perf_counter() - start_time, {hit.entity for hit in hits}


def measure_queries(url: str, name: str, query_count: int = QUERY_COUNT) -> list[set[str]]:
    with Store(url, embedder=SimulatedEmbedder()) as store:
        first_seconds, _ = measure_search(store, "opening")
        seconds, results = zip(
            *(measure_search(store, f"question{n}") for n in range(query_count)), strict=True
        )
    print(
        f"{name}: {first_seconds * 1000:,.0f} ms in a new Store, then {median(seconds) * 1000:,.1f} ms",
        flush=True,
    )
    return list(results)


def main(count: int) -> None:
    with PostgresCluster(bin_directory=PostgresCluster.find_pgvector_bin_directory()) as cluster:
        with Store(url := cluster.create_pgvector_database(), embedder=SimulatedEmbedder()) as store:
            rows = [{"entity": f"e{n}", "key": "k", "value": f"v{n}"} for n in range(count)]
            store.import_claims(rows, source="s")
            vector_index.MIN_INDEXED_FACTS = count + 1
            print(f"Storing {count:,} vectors: {measure_search(store, 'first')[0]:.0f} s", flush=True)
            scan_results = measure_queries(url, "Scan")
            semantic.CACHE_BYTES = 0
            measure_queries(url, "Scan, with no room in memory", query_count=3)
            vector_index.MIN_INDEXED_FACTS = count
            print(f"Indexing them: {measure_search(store, 'first')[0]:.0f} s", flush=True)
        index_results = measure_queries(url, "Index")
    recall = sum(
        len(expected & actual) for expected, actual in zip(scan_results, index_results, strict=True)
    ) / sum(map(len, scan_results))
    print(f"The index finds {recall:.1%} of the scan's top ten.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
