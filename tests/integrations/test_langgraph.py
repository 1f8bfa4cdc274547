import asyncio
import itertools
import json
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from beliefkit import InvalidInput, Store, connect, connect_async
from beliefkit.integrations import langgraph
from beliefkit.integrations.items import StoredItem, encode_fact_name, encode_namespace
from beliefkit.integrations.langgraph import BeliefStore, ItemConflict
from tests.memory.conftest import FakeClock

LABELS = st.sampled_from(["a", "a", "ab", "A", "a ", "e\u0301", "é", "%61"])
NAMESPACES = st.sampled_from([("a",), ("a", "b")]) | st.lists(LABELS, min_size=1, max_size=3).map(tuple)
PREFIXES = st.sampled_from([(), ("a",)]) | st.lists(LABELS, max_size=2).map(tuple)
KEYS = st.sampled_from(["k", "k", "k", "k ", "K", "", "\x00", "%6b"])
WORDS = st.sampled_from(["tea", "Tea", "tea ", "green tea", "coffee", "a\x00b", "1", 1, 1.0, True, None])
VALUES = st.fixed_dictionaries(
    {"count": st.integers(0, 3)},
    optional={"text": WORDS, "tags": st.lists(WORDS, max_size=2), "at": st.fixed_dictionaries({"x": WORDS})},
)
FILTERS = st.none() | st.one_of(
    st.fixed_dictionaries(
        {"count": st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), st.integers(0, 3))}
    ),
    st.fixed_dictionaries({"text": WORDS | st.dictionaries(st.sampled_from(["$eq", "$ne"]), WORDS)}),
    st.fixed_dictionaries({"tags": st.lists(WORDS, max_size=1)}),
    st.fixed_dictionaries({"at": st.fixed_dictionaries({}, optional={"x": WORDS})}),
)
PATHS = st.lists(LABELS | st.just("*"), min_size=1, max_size=2).map(tuple)
CONDITIONS = st.lists(st.builds(MatchCondition, st.sampled_from(["prefix", "suffix"]), PATHS), max_size=2)
LIMITS, OFFSETS = st.sampled_from([10, 10, 2, 1, 0]), st.sampled_from([0, 0, 1, 2])
PUTS = st.builds(PutOp, NAMESPACES, KEYS, VALUES, st.sampled_from([None, None, False, ["text"]]), st.none())
OPS = st.one_of(
    PUTS,
    st.builds(PutOp, NAMESPACES, KEYS, st.none(), st.none(), st.none()),
    st.builds(GetOp, NAMESPACES, KEYS),
    st.builds(SearchOp, PREFIXES, FILTERS, LIMITS, OFFSETS, st.none()),
    st.builds(SearchOp, PREFIXES, FILTERS, st.just(100), st.just(0), st.sampled_from(["tea", "milk", "?"])),
    st.builds(ListNamespacesOp, CONDITIONS.map(tuple), st.none() | st.integers(1, 3), LIMITS, OFFSETS),
)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(langgraph, "get_system_time", clock := FakeClock())
    return clock


@pytest.fixture
def memory(clock):
    with connect(":memory:", clock=clock) as connection:
        yield connection


@pytest.fixture
def store(memory):
    return BeliefStore(memory)


def normalize_result(op, result):
    """Encode as JSON, so 1, 1.0 and True differ. Drop timestamps, and the score order of a query."""
    if result is None or isinstance(op, ListNamespacesOp):
        return result
    items = [
        json.dumps([item.namespace, item.key, item.value])
        for item in (result if type(result) is list else [result])
    ]
    return sorted(items) if getattr(op, "query", None) else items


def normalize_reference_store(reference):
    """Drop InMemoryStore's empty namespaces and sort the others, which it keeps in insertion order."""
    namespaces = sorted(
        ((labels, items) for labels, items in reference._data.items() if items),
        key=lambda pair: encode_namespace(pair[0]),
    )
    reference._data.clear()
    reference._data.update(namespaces)


def test_results_match_in_memory_store(db):
    namespace_ids, result_counts = itertools.count(), Counter()

    @settings(max_examples=60 if db.endswith(".db") else 15)
    @given(
        st.lists(PUTS, min_size=4, max_size=10), st.lists(st.lists(OPS, max_size=3), min_size=5, max_size=12)
    )
    def check_operations(initial_puts, batches):
        belief_store, reference = BeliefStore(memory.namespace(str(next(namespace_ids)))), InMemoryStore()
        for batch in [initial_puts, *batches, [SearchOp((), limit=100), ListNamespacesOp()]]:
            # InMemoryStore creates a namespace on get, so gets run after the listings.
            batch = sorted(batch, key=lambda op: isinstance(op, GetOp))
            expected = list(map(normalize_result, batch, reference.batch(batch)))
            assert list(map(normalize_result, batch, belief_store.batch(batch))) == expected
            normalize_reference_store(reference)
            result_counts.update(type(op) for op, result in zip(batch, expected, strict=True) if result)

    with connect(db) as memory:
        check_operations()
    assert result_counts[GetOp] and min(result_counts[SearchOp], result_counts[ListNamespacesOp]) > 15


def test_prefix_search_finds_all_of_one_users_items_among_20_000():
    """The other users' items are imported, which takes a fraction of the time of putting them."""
    value, now = {"text": "likes coffee"}, datetime.now(UTC)
    users = [str(index) for index in range(2_000)]
    with connect(":memory:") as memory:
        store, queried_users = BeliefStore(memory), ["0", "19", "199", "1999"]
        memory.import_claims(
            StoredItem(
                encode_fact_name(("u", user), str(index)), value, value, now, index, now, None
            ).to_claim("langgraph", None)
            for user in users
            if user not in queried_users
            for index in range(10)
        )
        store.batch([PutOp(("u", user), str(index), value) for user in queried_users for index in range(10)])
        for user in [*queried_users, "1", "1000"]:
            results = store.search(("u", user), query="coffee", limit=50)
            assert sorted((item.namespace, item.key) for item in results) == [
                (("u", user), str(index)) for index in range(10)
            ]
            assert all(item.score > 0 for item in results)
        assert len(store.list_namespaces(prefix=("u",), limit=5_000)) == 2_000
        assert (
            len({(item.namespace, item.key) for item in store.search(("u",), offset=990, limit=1_100)})
            == 1_100
        )


def test_search_ranks_matches_on_indexed_fields_first(store):
    store.put(("u",), "other", {"text": "plays chess"})
    store.put(("u",), "hidden", {"text": "green tea"}, index=False)
    store.put(("u",), "partly", {"text": "green tea", "title": "drinks"}, index=["title"])
    store.put(("u",), "weak", {"text": "black tea"})
    store.put(("u",), "best", {"text": "green tea"})
    results = store.search(("u",), query="green tea")
    assert [(item.key, item.score > 0) for item in results[:2]] == [("best", True), ("weak", True)]
    assert [item.score for item in results[2:]] == [None, None, None]
    assert store.search(("u",), query="drinks", limit=1)[0].value == {"text": "green tea", "title": "drinks"}
    assert [item.key for item in store.search(("u",), query="green tea", offset=1, limit=2)] == [
        item.key for item in results[1:3]
    ]


def test_range_filter_skips_items_without_the_field(store):
    for key, value in {"old": {"day": "2024-01-01"}, "new": {"day": "2026-01-01"}, "none": {}}.items():
        store.put(("u",), key, value)
    assert [item.key for item in store.search(("u",), filter={"day": {"$gt": "2025-01-01"}})] == ["new"]


def test_item_expires_one_ttl_after_its_last_read(store, memory, clock):
    store.put(("u",), "k", {"count": 0})
    created = clock.now
    clock.advance(minutes=1)
    store.put(("u",), "k", {"count": 1}, ttl=10)
    updated = clock.now
    for read in (lambda: store.get(("u",), "k"), lambda: store.search(("u",))[0]):
        clock.advance(minutes=9)
        item = read()
        assert (item.value, item.created_at, item.updated_at) == ({"count": 1}, created, updated)
    claims = memory.export(claims=True)
    clock.advance(seconds=1)
    store.get(("u",), "k")
    assert memory.export(claims=True) == claims
    clock.advance(minutes=9)
    assert store.get(("u",), "k", refresh_ttl=False)
    clock.advance(minutes=2)
    assert (store.get(("u",), "k"), store.search(()), store.list_namespaces()) == (None, [], [])
    store.put(("u",), "k", {"count": 1})
    clock.advance(days=1)
    assert store.get(("u",), "k").value == {"count": 1}


def test_default_ttl_comes_from_ttl_config(memory, clock):
    store = BeliefStore(memory, ttl={"default_ttl": 5, "refresh_on_read": False})
    store.put(("u",), "brief", {})
    store.put(("u",), "lasting", {}, ttl=None)
    clock.advance(minutes=4)
    assert len(store.search(())) == 2
    clock.advance(minutes=1)
    assert [item.key for item in store.search(())] == ["lasting"]


@pytest.mark.parametrize("concurrent_value", [{"count": 2}, None], ids=["put", "delete"])
def test_renewal_does_not_undo_a_concurrent_write(store, clock, monkeypatch, concurrent_value):
    store.put(("u",), "k", {"count": 1}, ttl=10)
    clock.advance(minutes=5)
    renew_items = store._renew_items

    def renew_after_concurrent_write(items):
        BeliefStore(store._memory).batch([PutOp(("u",), "k", concurrent_value)])
        renew_items(items)

    monkeypatch.setattr(store, "_renew_items", renew_after_concurrent_write)
    assert store.get(("u",), "k").value == {"count": 1}
    assert getattr(BeliefStore(store._memory).get(("u",), "k"), "value", None) == concurrent_value


def test_ruling_overrides_an_item(store, memory):
    memory.write("person/sam", "city", "Porto", "sam")
    store.put(("u", "42"), "k", {"city": "Porto"})
    memory.write("langgraph.u.42.", "k", {"city": "Braga"}, "ada", force=True)
    assert [(item.namespace, item.value) for item in store.search((), query="city")] == [
        (("u", "42"), {"city": "Braga"})
    ]


def test_stored_item_format_is_readable(store, memory):
    times = {"created_at": "2026-01-01T00:00:00+00:00", "updated_at": "2026-02-01T00:00:00+00:00"}
    metadata = {"langgraph": 1, **times, "place": 0, "ttl": None, "item": '{"a": "\\u0000"}'}
    memory.write("langgraph.u.%%20x.", "%k%20", {}, "langgraph", metadata=metadata)
    assert store.search(())[0].dict() == {
        "namespace": ["u", " x"],
        "key": "k ",
        "value": {"a": "\x00"},
        "score": None,
        **times,
    }
    assert store.get(("u", " x"), "k ")


@pytest.mark.parametrize(
    ("op", "error_type"),
    [
        (PutOp(("u",), "bad", {"at": object()}), InvalidInput),
        (PutOp(("u",), "bad", {"at": object()}, index=False), InvalidInput),
        (PutOp(("u",), "bad", {}, ttl=0), InvalidInput),
        (PutOp(("u",), "bad", {}, ttl=1e30), InvalidInput),
        (PutOp(("u",), "k" * 2_000, {}), InvalidInput),
        (PutOp(("u.v",), "bad", {}), InvalidNamespaceError),
        (SearchOp((), {"count": {"$in": [1]}}), InvalidInput),
        (SearchOp((), limit=-1), InvalidInput),
    ],
)
def test_batch_with_an_invalid_operation_changes_nothing(store, op, error_type):
    store.put(("u",), "old", {})
    with pytest.raises(error_type):
        store.batch([PutOp(("u",), "new", {}), PutOp(("u",), "old", None), op])
    assert [item.key for item in store.search(())] == ["old"]


def test_remote_store_is_supported(clients, tmp_path):
    with (
        clients.serve_store(tmp_path / "m.db"),
        connect(clients.url, token=clients.token, namespace="count") as remote,
    ):
        store = BeliefStore(remote)
        store.batch([PutOp(("u", "1"), "k ", {"text": "tea\x00"}, ttl=5), PutOp(("u", "2"), "k", {})])
        store.delete(("u", "2"), "k")
        store.delete(("u", "3"), "k")
        assert store.list_namespaces() == [("u", "1")]
        assert [(item.key, item.value) for item in store.search(("u",), query="tea")] == [
            ("k ", {"text": "tea\x00"})
        ]


@pytest.mark.parametrize("open_store", [Store, connect, connect_async])
def test_async_methods_work_on_every_store_type(open_store):
    async def put_and_get(store):
        await store.aput(("u",), "k", {"count": 1})
        return await store.aget(("u",), "k")

    assert asyncio.run(put_and_get(BeliefStore(open_store(":memory:")))).value == {"count": 1}


def test_expired_item_does_not_uncover_earlier_items(store, clock):
    for count, ttl in enumerate((None, 30, 40, 5)):
        store.put(("u",), "k", {"count": count}, ttl=ttl)
        clock.advance(seconds=1)
    assert store.get(("u",), "k", refresh_ttl=False).value == {"count": 3}
    for minutes in (6, 60):
        clock.advance(minutes=minutes)
        assert store.get(("u",), "k") is None


@pytest.mark.parametrize("index", [None, False])
def test_put_or_delete_without_effect_raises(memory, index):
    planner, worker = (BeliefStore(memory, source=source) for source in ("planner", "worker"))
    planner.put(("tasks",), "t1", {"status": "open"}, index)
    with pytest.raises(ItemConflict, match="delete of 't1'"):
        worker.delete(("tasks",), "t1")
    try:
        worker.put(("tasks",), "t1", {"status": "done"}, index)
        expected_status = "done"
    except ItemConflict:
        expected_status = "open"
    assert worker.get(("tasks",), "t1").value == {"status": expected_status}
    with pytest.raises(ItemConflict, match="delete of 't1'"):
        worker.delete(("tasks",), "t1")
    planner.delete(("tasks",), "t1")
    assert worker.get(("tasks",), "t1") is None


def test_batch_with_outweighed_put_applies_the_others(memory):
    memory.write(*encode_fact_name(("tasks",), "t1"), {"status": "open"}, "lead", force=True)
    store = BeliefStore(memory)
    with pytest.raises(ItemConflict, match="put of 't1'"):
        store.batch([PutOp(("tasks",), key, {"status": "done"}) for key in ("t1", "t2")])
    assert [item.value["status"] for item in store.search(("tasks",))] == ["open", "done"]


@pytest.mark.parametrize("index", [None, False])
def test_non_json_scalars_are_read_back_as_exact_text(store, index):
    midnight = datetime.fromisoformat("2026-01-01T00:00:00")
    store.put(("a",), "k", {"id": UUID(int=1), "at": [midnight], "total": Decimal("0E-8")}, index)
    expected_value = {"id": str(UUID(int=1)), "at": ["2026-01-01T00:00:00"], "total": "0.00000000"}
    assert store.get(("a",), "k").value == expected_value
