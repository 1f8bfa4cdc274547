"""Compare term search with FTS5, and semantic search with a matrix product, at 100,000 beliefs."""

import csv
import random
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path

import numpy as np

from beliefkit import BeliefkitError, Store
from beliefkit.models.load import load_embedder
from benchmarks.speed.measure import ResultRow, build_overhead_row, format_duration, measure_interleaved

_BELIEF_COUNT, _VOCABULARY_SIZE, _DIMENSIONS, _SAMPLE_SIZE = 100_000, 20_000, 384, 200
_MODEL = "hf/sentence-transformers/all-MiniLM-L6-v2"
_SIZE_LABEL = f"{_BELIEF_COUNT:,} beliefs"
_QUERIES = {"a rare word": [2_000], "two rare words": [2_000, 3_000], "a common word": [3]}
"""The frequency ranks of each query's words."""

Fact = tuple[str, str, str]


class _RandomEmbedder:
    """Fake embedding model that maps each text to a fixed row of a seeded random matrix."""

    def __init__(self) -> None:
        self.matrix = np.random.default_rng(0).standard_normal((_BELIEF_COUNT, _DIMENSIONS), np.float32)

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        return list(self.matrix[[zlib.crc32(text.encode()) % _BELIEF_COUNT for text in texts]])


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    facts = _generate_facts()
    with (temporary_directory / "facts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("entity", "key", "value"), *facts])
    with Store(temporary_directory / "store.db") as store:
        store.import_claims(temporary_directory / "facts.csv", source="source0")
        yield from _measure_term_search(store, facts, temporary_directory / "bare.db")
    yield from _measure_semantic_search(temporary_directory / "store.db")
    yield _measure_embedding(facts[:_SAMPLE_SIZE])


def _generate_facts() -> list[Fact]:
    """Generate values of eight Zipf-distributed words. The word of rank n is `_make_word(n)`."""
    rng, ranks = random.Random(0), range(1, _VOCABULARY_SIZE + 1)
    words, weights = list(map(_make_word, ranks)), list(accumulate(1 / rank for rank in ranks))
    return [
        (f"entity/{n // 5}", f"key{n % 5}", " ".join(rng.choices(words, cum_weights=weights, k=8)))
        for n in range(_BELIEF_COUNT)
    ]


def _make_word(rank: int) -> str:
    return "".join("bdfgklmnpr"[int(digit)] + "o" for digit in str(rank))


def _measure_term_search(store: Store, facts: list[Fact], path: Path) -> Iterator[ResultRow]:
    with closing(sqlite3.connect(path)) as connection:
        with connection:
            connection.execute("CREATE VIRTUAL TABLE t USING fts5 (entity, key, value)")
            connection.executemany("INSERT INTO t VALUES (?, ?, ?)", facts)
        select_top_ten = "SELECT * FROM t WHERE t MATCH ? ORDER BY rank LIMIT 10"
        for kind, ranks in _QUERIES.items():
            query, fts_query = " ".join(map(_make_word, ranks)), " OR ".join(map(_make_word, ranks))
            workloads = {
                "ours": lambda _, query=query: store.search(query),
                "bare": lambda _, query=fts_query: connection.execute(select_top_ten, [query]).fetchall(),
            }
            if any(len(workload(0)) != 10 for workload in workloads.values()):
                raise RuntimeError(f"A search for {query} did not find ten beliefs.")
            durations = measure_interleaved(workloads, rounds=9, calls=5)
            (count,) = connection.execute("SELECT count(*) FROM t WHERE t MATCH ?", [fts_query]).fetchone()
            label = f"`search` by words, {_SIZE_LABEL}: {kind}, in {count:,} of them"
            yield build_overhead_row(
                label, "a bare FTS5 query, top ten by rank", durations["ours"], durations["bare"], None
            )


def _measure_semantic_search(path: Path) -> Iterator[ResultRow]:
    embedder = _RandomEmbedder()
    query, matrix = f"{_make_word(2_000)} {_make_word(3_000)}", embedder.matrix
    with Store(path, embedder=embedder) as store:
        store.search(query)
    with Store(path, embedder=embedder) as store:
        start_time = time.perf_counter()
        if store.search(query)[0].meaning_score is None:
            raise RuntimeError("The search went by words alone.")
        first_seconds = time.perf_counter() - start_time
        workloads = {"ours": lambda _: store.search(query), "bare": lambda n: matrix @ matrix[n]}
        durations = measure_interleaved(workloads, rounds=9, calls=5)
    label = f"`search` by meaning, {_SIZE_LABEL}, seeded random vectors of {_DIMENSIONS} dimensions"
    yield build_overhead_row(
        f"{label}: repeated", "a bare numpy product of that size", durations["ours"], durations["bare"], None
    )
    yield ResultRow(f"{label}: a process's first, which loads them", "", format_duration(first_seconds))


def _measure_embedding(facts: list[Fact]) -> ResultRow:
    label = f"Embedding {len(facts)} of those beliefs with `{_MODEL}`"
    texts = [f"{entity} {key}: {value}" for entity, key, value in facts]
    try:
        model = load_embedder(_MODEL)
    except BeliefkitError as error:
        return ResultRow(label, "", f"skipped: {' '.join(str(error).split())}")
    model.embed(texts[:10])
    start_time = time.perf_counter()
    model.embed(texts)
    return ResultRow(label, "", f"{len(texts) / (time.perf_counter() - start_time):,.0f} texts a second")
