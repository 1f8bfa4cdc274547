"""Semantic search on PostgreSQL with pgvector."""

import zlib

import numpy as np
import psycopg
import pytest

from beliefkit import Store
from beliefkit.memory.search import semantic, vector_index
from beliefkit.memory.store import get_session_factory
from tests.postgres import PostgresCluster


class PrefixEmbedder:
    """Scripted embedder that sums one random vector per word, seeded by the word's first three letters."""

    def __init__(self, dimensions=24):
        self.dimensions, self.embedded_texts = dimensions, []

    def embed(self, texts):
        self.embedded_texts += texts
        return [sum(map(self._embed_word, text.replace(":", "").split())) for text in texts]

    def _embed_word(self, word):
        return np.random.default_rng(zlib.crc32(word[:3].encode())).standard_normal(self.dimensions)


@pytest.fixture(scope="module")
def cluster():
    if not (programs := PostgresCluster.find_pgvector_bin_directory()):
        pytest.skip("No PostgreSQL with pgvector was found: set BELIEFKIT_PGVECTOR to its prefix")
    with PostgresCluster(bin_directory=programs) as running_cluster:
        yield running_cluster


@pytest.fixture
def url(cluster, monkeypatch):
    for name, value in {
        "MIN_INDEXED_FACTS": 30,
        "_MIN_NEIGHBORS": 12,
        "MAX_NEIGHBORS": 20,
        "_MAX_EXACT_FACTS": 8,
    }.items():
        monkeypatch.setattr(vector_index, name, value)
    return cluster.create_pgvector_database()


def fill_store(store, make_value=lambda n: f"{n * 7 % 10}xxa {n % 7}yyb"):
    store.import_claims(
        [{"entity": f"{n:02}e", "key": f"k{n % 4}", "value": make_value(n)} for n in range(60)], source="s"
    )


def search_scores(store, query, **options):
    return [(hit.entity, pytest.approx(hit.score, abs=2e-4)) for hit in store.search(query, **options)]


def count_indexed_rows(url):
    """Return the sorted row counts of the vector index tables."""
    with psycopg.connect(url) as connection:
        names = connection.execute("SELECT tablename FROM pg_tables WHERE tablename ~ '^bk_near_.*[^s]$'")
        return sorted(
            connection.execute(f"SELECT count(*) FROM {table_name}").fetchone()[0]
            for (table_name,) in names.fetchall()
        )


def test_index_matches_full_scan_regardless_of_other_namespaces(url, tmp_path, monkeypatch):
    with (
        Store(url, embedder=PrefixEmbedder()) as store,
        Store(tmp_path / "m.db", embedder=PrefixEmbedder()) as scan_store,
    ):
        fill_store(other_store := store.namespace("crowd"), lambda _: "3xxc")
        other_store.search("3xx")
        fill_store(store)
        store.backup(tmp_path / "backup")
        scan_store.restore(tmp_path / "backup")
        filters = [{}, {"entity": "09e"}, {"key": "k1"}, {"prefix": "0", "limit": 9}, {"offset": 25}]
        searches = [(query, {"limit": 5} | options) for query in ("3xx", "3xxa 2yy") for options in filters]
        expected = [search_scores(scan_store, query, **options) for query, options in searches]
        context = scan_store.context("3xx of 09e").text
        monkeypatch.setattr(semantic, "ExhaustiveScorer", None)
        assert [search_scores(store, query, **options) for query, options in searches] == expected
        assert sum(map(len, expected)) > 20
        assert store.context("3xx of 09e").text == context
    assert count_indexed_rows(url) == [60, 60]


def test_index_tracks_writes_erasures_and_model_change(url):
    embedder = PrefixEmbedder()
    with Store(url, embedder=embedder) as store:
        fill_store(store)
        store.search("3xx")
        embedder.embedded_texts.clear()
        store.write("01e", "k1", "zebra zebu", "s")
        store.retract("02e", "k2", "s")
        assert (store.search("zeb")[0].entity, count_indexed_rows(url)) == ("01e", [59])
        assert embedder.embedded_texts == ["zeb", "01e k1: zebra zebu"]
        store.forget("01e")
        assert count_indexed_rows(url) == [58]
    with Store(url, embedder=PrefixEmbedder(2_100)) as high_dimension_store:
        assert (high_dimension_store.search("3xx", limit=1)[0].value[:3], count_indexed_rows(url)) == (
            "3xx",
            [58],
        )
        high_dimension_store.forget(all=True)
        assert (count_indexed_rows(url), high_dimension_store.search("3xx")) == ([], [])


def test_small_or_locked_namespace_is_scanned_and_restore_reuses_vectors(url, cluster, tmp_path):
    with Store(url, embedder=PrefixEmbedder()) as store, Store(url) as other:
        store.write("e", "k", "zebra", "s")
        assert (store.search("zeb")[0].value, count_indexed_rows(url)) == ("zebra", [])
        fill_store(store)
        with get_session_factory(other)("namespace"):
            assert (store.search("zeb")[0].value, count_indexed_rows(url)) == ("zebra", [])
        expected = search_scores(store, "3xx")
        store.backup(tmp_path / "backup")
    embedder = PrefixEmbedder()
    with Store(restored_url := cluster.create_pgvector_database(), embedder=embedder) as copy:
        copy.restore(tmp_path / "backup")
        assert (search_scores(copy, "3xx"), count_indexed_rows(restored_url), copy.check().ok) == (
            expected,
            [61],
            True,
        )
    assert not any(": " in text and text[0].isdigit() for text in embedder.embedded_texts)
