import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Text, select, text

from beliefkit import Store
from beliefkit.common.errors import InvalidInput
from beliefkit.memory.core.tokenizer import extract_index_terms, extract_query_terms
from beliefkit.memory.db import tables
from beliefkit.memory.reads.listing import BeliefFilters
from beliefkit.memory.search import semantic
from beliefkit.memory.search.searcher import Searcher
from beliefkit.models.load import load_embedder

few_examples = settings(
    max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


class TopicEmbedder:
    """Scripted embedder with one dimension per topic, set if the text mentions that topic."""

    def __init__(self, topics=(("cat", "feline"), ("car", "vehicle"), ("ferry", "boat"))):
        self.topics, self.embedded_texts, self.on_embed = topics, [], None

    def embed(self, texts):
        if self.on_embed and any("pet" in content for content in texts):
            action, self.on_embed = self.on_embed, None
            action()
        self.embedded_texts += texts
        return [[any(word in content for word in topic) for topic in self.topics] for content in texts]


def write_claim(store, entity, key, value, **options):
    store.write(entity, key, value, source="a", **options)


def search_values(store, query, **options):
    return [hit.value for hit in store.search(query, **options)]


def fetch_rows(store, statement):
    with store._context.transactions("read") as namespace:
        return namespace.tx.fetch_rows(statement)


def is_sqlite(db):
    return "://" not in db


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ("Zürich", "ZURICH"),
        ("Lodz", "Łódź"),
        ("Straße", "strasse"),
        ("İstanbul", "istanbul"),
        ("МОСКВА", "москва"),
        ("snake_case", "case"),
        ("homeCity", "city"),
        ("GitHub", "github"),
        ("a/b/deep", "deep"),
        ("lives", "living"),
        ("cities", "city"),
        ("stopped", "stops"),
        ("我住在东京", "东京"),
        ("黒い猫です", "猫"),
        ("서울에서 산다", "서울"),
        ("ฉันชอบกาแฟ", "กาแฟ"),
        ("मुझे किताब पसंद है", "किताब"),
        ("pizza🍕🎉", "🍕"),
        ("👍🏽", "👍"),
        ("Acme™", "acme"),
        ("Python 3.10", "3.10"),
        ("1,200,000", "1200000"),
        (42, "42"),
        ("C++", "c++"),
        ("The Who", "the who"),
        ({"home": [{"street": "Rua\nAugusta"}]}, "augusta"),
        ("x" * 5000, "x" * 200),
        ("word " * 50 + "needle", "needle"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_value_is_found_by_normalized_query(store, value, query):
    write_claim(store, "e", "k", value)
    write_claim(store, "e", "other", "nothing alike")
    assert search_values(store, query) == [value]


@pytest.mark.parametrize(
    ("value", "query"),
    [("北京", "东京"), ("3.1", "3.10"), ("C#", "C++"), ("care", "car"), ("🇫🇷", "🇫🇮"), ("the sea", "the sky")],
)
def test_similar_but_different_term_is_not_found(store, value, query):
    write_claim(store, "e", "k", value)
    assert search_values(store, query) == []


def test_entity_key_and_summary_are_searched_but_not_source_or_metadata(store):
    store.write(
        "person/ada", "home_city", "X", source="census", summary="By the sea", metadata={"tag": "old"}
    )
    assert [search_values(store, query) for query in ("ada", "city", "sea", "census", "old")] == [
        ["X"]
    ] * 3 + [[]] * 2


def test_only_current_belief_is_found(store):
    write_claim(store, "ada", "employer", "MIT", summary="Ada teaches at MIT")
    store.write("ada", "employer", "Yale", source="b", confidence=10)
    assert (search_values(store, "mit"), search_values(store, "yale")) == (["MIT"], [])
    write_claim(store, "ada", "employer", "Oxford")
    assert (search_values(store, "mit teaches"), search_values(store, "oxford")) == ([], ["Oxford"])
    store.retract("ada", "employer", source="a")
    assert (search_values(store, "oxford"), search_values(store, "yale")) == ([], ["Yale"])
    store.reset("ada")
    assert search_values(store, "ada") == []


def test_imports_are_indexed(store, write_table):
    for city in ("Lisbon", "Porto"):
        lines = "".join(f"p{n},city,{city}\n" for n in range(30))
        store.import_claims(write_table(f"entity,key,value\n{lines}"), source="a")
    assert (search_values(store, "lisbon"), search_values(store, "porto", limit=50)) == ([], ["Porto"] * 30)


def test_ranking_uses_term_count_then_rarity_then_length(store):
    values = ["red one", "red plum among many other things", "red two", "plum jam", "red plum", "what is the"]
    for number, value in enumerate(values):
        write_claim(store, "e", f"k{number}", value)
    hits = store.search("what is the red plum?")
    assert [hit.value for hit in hits] == [values[n] for n in (4, 1, 3, 0, 2)]
    assert all(0 < hit.score == hit.words_score <= 1 and hit.meaning_score is None for hit in hits)
    assert store.search("what is the red plum?", limit=4) == hits[:4]


def test_stop_word_breaks_tie(store):
    write_claim(store, "e", "one", "vitamin C")
    write_claim(store, "e", "two", "vitamin A")
    assert search_values(store, "vitamin a") == ["vitamin A", "vitamin C"]


def test_filters_apply_before_limit(store):
    for entity in ("a/1", "a/2", "a%", "b/1"):
        write_claim(store, entity, "pet", "cat")
    for searcher, query in ((Searcher(None, None), "cat"), (Searcher(TopicEmbedder(), None), "feline")):
        for filters, limit, expected in [
            (BeliefFilters("b/1"), 1, ["b/1"]),
            (BeliefFilters(prefix="a/"), 10, ["a/1", "a/2"]),
            (BeliefFilters(prefix="a%"), 10, ["a%"]),
            (BeliefFilters("b/1", "a"), 10, []),
        ]:
            assert [
                hit.entity
                for hit in searcher.search(store._context.transactions, query, filters, limit=limit)
            ] == expected


def test_unused_namespace_has_no_hits(store):
    write_claim(store, "e", "k", "cat")
    assert store.namespace("unused").search("cat") == []


def test_other_namespace_does_not_affect_hits_or_scores(db):
    with Store(db, embedder=TopicEmbedder()) as store:
        write_claim(store, "e", "k", "black cat")
        before = store.search("black cat dog")
        for number in range(3):
            write_claim(store.namespace("other"), "e", f"k{number}", "cat dog")
        assert search_values(store.namespace("other"), "feline") == ["cat dog"] * 3
        assert store.search("black cat dog") == before != []


@pytest.mark.parametrize(
    "query", ['"', "cat* OR (", "NEAR(a b)", "terms:x", "\0", "?!", "'; --", "%s", "\ud800"]
)
def test_query_syntax_is_treated_as_text(store, query):
    write_claim(store, "e", "k", "dog")
    searcher = Searcher(TopicEmbedder(), None)
    assert searcher.search(store._context.transactions, query) == []
    assert [hit.value for hit in searcher.search(store._context.transactions, f"{query} dog")] == ["dog"]


@few_examples
@given(st.text(min_size=1, max_size=150).filter(lambda value: value.strip() and "\0" not in value))
def test_any_text_finds_itself(make_store, value):
    store = make_store()
    write_claim(store, "e", "k", value)
    assert set(extract_query_terms(value)) <= set(extract_index_terms(value))
    assert search_values(store, value) == ([value] if extract_query_terms(value) else [])


@few_examples
@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from("ab"), st.sampled_from(["cat", "car", None])))
)
def test_search_is_consistent_with_read_after_any_writes(make_store, steps):
    store, searcher = make_store(), Searcher(TopicEmbedder(), None)
    for key, source, value in steps[:8]:
        if value:
            store.write("e", key, value, source=source)
        elif store.read("e", key):
            (store.reset if source == "a" else store.forget)("e", key)
        expected_keys = {belief.key for belief in store.read_all("e") if belief.value == "cat"}
        for query in ("cat", "feline"):
            assert {hit.key for hit in searcher.search(store._context.transactions, query)} == expected_keys


def test_forget_leaves_no_term_or_vector(db):
    with Store(db, embedder=TopicEmbedder()) as store:
        for iteration in range(3):
            for number in range(20):
                write_claim(store, f"e{number}", "k", f"kept{iteration}")
            write_claim(store, "secret", "k", "quixotl")
            write_claim(store, "secret", "k", "zygomax")
            assert search_values(store, "zygomax") == ["zygomax"]
            store.forget("secret")
            assert (
                len(fetch_rows(store, select(tables.vectors)))
                == len(search_values(store, "kept", limit=50))
                == 20
            )
            stored_bytes = repr(
                fetch_rows(store, text("SELECT terms FROM bk_words").columns(terms=Text))
            ).encode()
            if is_sqlite(db):
                stored_bytes += b"".join(
                    path.read_bytes() for path in Path(db).parent.glob(f"{Path(db).name}*")
                )
            assert b"uixotl" not in stored_bytes
            assert b"ygomax" not in stored_bytes


def test_belief_is_embedded_once_and_never_on_write(db):
    first, second = TopicEmbedder(), TopicEmbedder()
    with Store(db, embedder=first) as store, Store(db, embedder=second) as other:
        write_claim(store, "e", "pet", "cat")
        assert first.embedded_texts == []
        assert (
            search_values(store, "feline")
            == search_values(store, "feline")
            == search_values(other, "feline")
            == ["cat"]
        )
        assert (first.embedded_texts + second.embedded_texts).count("e pet: cat") == 1


def test_writes_from_other_process_are_visible(db):
    with Store(db, embedder=TopicEmbedder()) as store:
        write_claim(store, "e", "pet", "cat")
        assert search_values(store, "feline") == ["cat"]
        script = "import sys, beliefkit; beliefkit.Store(sys.argv[1]).write('e', 'pet', 'car', source='a')"
        subprocess.run([sys.executable, "-c", script, db], check=True)
        assert (search_values(store, "feline"), search_values(store, "vehicle")) == ([], ["car"])


def test_vectors_from_other_model_are_not_used(store):
    write_claim(store, "e", "pet", "cat")
    for embedder in (
        TopicEmbedder(),
        TopicEmbedder(TopicEmbedder().topics[::-1]),
        TopicEmbedder(TopicEmbedder().topics[:2]),
    ):
        assert [
            hit.meaning_score
            for hit in Searcher(embedder, None).search(store._context.transactions, "feline")
        ] == [1]


@pytest.mark.parametrize("change", ["write", "forget", "reuse"])
def test_belief_changed_during_embedding_stores_no_vector(db, change):
    def update_belief():
        if change != "write":
            store.forget("e")
        if change != "forget":
            write_claim(store, "e", "k" if change == "reuse" else "pet", "car")

    embedder = TopicEmbedder()
    with Store(db, embedder=embedder) as store:
        write_claim(store, "e", "pet", "cat")
        embedder.on_embed = update_belief
        assert search_values(store, "feline") == []
        assert fetch_rows(store, select(tables.vectors)) == []
        assert search_values(store, "vehicle") == ([] if change == "forget" else ["car"])


@pytest.mark.parametrize("same_store", [True, False])
def test_semantic_search_is_not_blocked_by_long_writer(db, same_store):
    with (
        Store(db, embedder=TopicEmbedder(), timeout=600) as store,
        Store(db) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        write_claim(store, "e", "pet", "cat")
        with (store if same_store else other)._context.transactions("namespace"):
            assert pool.submit(search_values, store, "feline").result(timeout=60) == ["cat"]
            pending_write = pool.submit(write_claim, store, "e", "pet", "dog")
            assert not wait([pending_write], timeout=0.6).done
        pending_write.result()
        assert store.read("e", "pet").value == "dog"


def test_vectors_beyond_cache_limit_are_reloaded(db, monkeypatch):
    monkeypatch.setattr(semantic, "CACHE_BYTES", 3000)
    with Store(db) as store, ThreadPoolExecutor(4) as pool:
        for number in range(8):
            write_claim(store, f"e{number}", "pet", "cat")
        searcher = Searcher(TopicEmbedder(), None)
        assert set(
            pool.map(lambda _: len(searcher.search(store._context.transactions, "feline")), range(8))
        ) == {8}
        assert 0 < len(searcher._semantic_search._cache) < 8


@pytest.mark.parametrize(
    "embed",
    [
        lambda texts: 1 / 0,
        lambda texts: None,
        lambda texts: [[1.0]],
        lambda texts: [[float("nan")]] * len(texts),
    ],
)
def test_embedder_failure_falls_back_to_term_search_with_warning(db, caplog, embed):
    embedder = TopicEmbedder()
    embedder.embed = embed
    with Store(db, embedder=embedder) as store:
        write_claim(store, "e", "pet", "cat")
        assert [(hit.value, hit.meaning_score) for hit in store.search("cat")] == [("cat", None)]
        assert "only keyword matching" in caplog.text
        del embedder.embed
        assert search_values(store, "feline") == ["cat"]


@pytest.mark.parametrize("weights", [(0, 0), (-1, 2), (float("nan"), 1), (float("inf"), 1), ("1", 1)])
def test_invalid_weights_are_rejected(store, weights):
    with pytest.raises(InvalidInput, match="weights"):
        Searcher(None, None).search(
            store._context.transactions, "x", words_weight=weights[0], meaning_weight=weights[1]
        )


@pytest.fixture(scope="module")
def minilm_embedder():
    return load_embedder("hf/sentence-transformers/all-MiniLM-L6-v2")


def test_real_embedder_finds_beliefs_without_shared_terms(db, minilm_embedder):
    with Store(db, embedder=minilm_embedder) as store:
        for key, value in [("allergy", "peanuts"), ("vehicle", "Toyota Corolla"), ("pet", "a beagle")]:
            write_claim(store, "user", key, value)
        write_claim(store, "project/atlas", "database", "PostgreSQL")
        assert search_values(store, "what car do they drive?") == ["Toyota Corolla"]
        assert search_values(store, "foods to avoid") == ["peanuts"]
        assert search_values(store, "dog") == ["a beagle"]
        assert search_values(store, "volcanic eruptions in Iceland") == []


@pytest.mark.parametrize(
    ("stored_value", "query", "should_match"),
    [("news", "new", False), ("running", "runs", True), ("generously", "generous", True)],
)
def test_terms_match_by_stem(store, stored_value, query, should_match):
    write_claim(store, "e", "k", stored_value)
    assert search_values(store, query) == [stored_value] * should_match


def test_partial_appends_substring_and_losing_value_matches(store):
    store.write("Müller GmbH", "city", "Leeds", source="crm")
    store.write("Müller GmbH", "city", "New York", source="web", confidence=20)
    store.write("Zed", "city", "York", source="crm")

    def search_partial(query, **options):
        return [hit.entity for hit in store.search(query, partial=True, **options)]

    assert store.search("müll") == []
    assert (
        search_partial("müll")
        == search_partial("MULL yor")
        == search_partial("york", entity="Müller GmbH")
        == ["Müller GmbH"]
    )
    assert (search_partial("york"), search_partial("york", limit=1), search_partial(" ")) == (
        ["Zed", "Müller GmbH"],
        ["Zed"],
        [],
    )
