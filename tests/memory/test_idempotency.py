"""Idempotency: a retried claim is recorded once, and a different claim with the same id is detected."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import pytest

from beliefkit import InvalidInput, ModelError, Store
from beliefkit.memory.repository.idempotency import find_request_parts, find_requests
from beliefkit.memory.store import get_session_factory
from tests.memory.conftest import TODAY
from tests.memory.test_arbiter import ScriptedArbiter
from tests.memory.test_promises import export_record

pytestmark = pytest.mark.through_clients


def write_after_barrier(db, barrier, fields):
    with Store(db) as store:
        barrier.wait()
        return store.write("ada", "city", "Porto", source="web", **fields).id


@pytest.mark.parametrize(
    ("fields", "row_count"), [({}, 3), ({"request_id": "r"}, 2), ({"observed_at": "2025-01-01"}, 2)]
)
def test_concurrent_duplicate_from_two_processes_is_one_vote(db, fields, row_count):
    context = multiprocessing.get_context("forkserver")
    with Store(db) as store, context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        store.write("ada", "city", "Lisbon", source="ada", confidence=90)
        list(pool.map(write_after_barrier, [db] * 2, [manager.Barrier(2, timeout=60)] * 2, [fields] * 2))
        values = store.why("ada", "city").values
        assert [(group.value, len(group.sources)) for group in values] == [("Lisbon", 1), ("Porto", 1)]
        assert len(export_record(store)) == row_count


BASE_CLAIM = {"entity": "ada", "key": "city", "value": "Lisbon", "source": "ada", "request_id": "1"}
FIELD_OVERRIDES = [
    {"entity": "bo"},
    {"key": "home"},
    {"value": "Porto"},
    {"confidence": 90},
    {"valid_from": "2020-01-01"},
    {"observed_at": "2020-01-01"},
    {"summary": "She said so."},
    {"metadata": {"page": 3}},
    {"agent": "bot"},
]


@pytest.mark.store_only("a client raises")
def test_request_id_reused_for_different_claim_is_refused(store):
    first_verdict = store.write(**BASE_CLAIM)
    assert store.write(**BASE_CLAIM | {"source": "ADA"}) == first_verdict
    for override in [*FIELD_OVERRIDES, {"force": True}]:
        replayed_verdict = store.write(**BASE_CLAIM | override)
        assert replayed_verdict.id == first_verdict.id
        assert replayed_verdict.refused, override
        assert replayed_verdict.warning.startswith("Nothing was recorded")
        assert replayed_verdict.reason.startswith("Nothing was recorded")


def test_request_id_is_scoped_to_source(store):
    write_operations = [
        lambda source: store.write("a", source, 1, source, request_id="write"),
        lambda source: store.deny("b", source, 1, source, request_id="deny"),
        lambda source: store.note(f"{source} is here.", source=source, request_id="note"),
        lambda source: store.write_many(
            [BASE_CLAIM | {"key": source, "source": source, "request_id": "many"}]
        ),
        lambda source: store.import_claims([BASE_CLAIM | {"value": source, "source": source}], again=True),
    ]
    for write_operation in write_operations:
        before = len(export_record(store))
        for source in ("web", "hr", "web", "hr"):
            write_operation(source)
        assert (
            [row["source"] for row in export_record(store)].count("hr") * 2
            == len(export_record(store))
            == before + 2
        )


def test_forgetting_shared_request_id_requires_source(store):
    for source in ("web", "hr"):
        store.write("ada", "city", source, source, request_id="1")
    with pytest.raises(InvalidInput, match="2 sources have used the request id"):
        store.forget(request_id="1")
    assert store.forget(request_id="1", source="WEB").claims == 1
    assert store.read("ada", "city").value == "hr"
    assert store.forget(request_id="1").facts == 1


@pytest.mark.store_only("a token is the agent of its writes")
def test_import_detects_request_id_conflicts_like_write(make_store, write_table):
    for override in [*FIELD_OVERRIDES, {}]:
        import_store, write_then_import_store = make_store(), make_store()
        write_then_import_store.write(**BASE_CLAIM)
        rows = [json.dumps(BASE_CLAIM), json.dumps(BASE_CLAIM | override)]
        for store, lines in ((import_store, rows), (write_then_import_store, rows[1:])):
            result = store.import_claims(write_table("\n".join(lines), "claims.jsonl"))
            assert any("not recorded" in warning for warning in result.warnings) == bool(override), override
            assert len(export_record(store)) == 1


def test_retry_from_fast_clock_is_idempotent(store, clock):
    claim = BASE_CLAIM | {"valid_from": TODAY + timedelta(hours=1), "observed_at": TODAY + timedelta(hours=1)}
    first_verdict = store.write(**claim)
    clock.advance(seconds=5)
    assert store.write(**claim) == first_verdict


@pytest.mark.parametrize("retry_fields", [{"request_id": "r"}, {"observed_at": "2025-01-01"}])
def test_retry_does_not_call_arbiter(db, retry_fields):
    def raise_model_error(_):
        raise ModelError("The server is down.")

    arbiter = ScriptedArbiter(raise_model_error)
    with Store(db, arbiter=arbiter) as store:
        store.write("e", "k", "X", source="a")
        first_verdict = store.write("e", "k", "Y", source="b", **retry_fields)
        call_count = len(arbiter.requests)
        assert call_count
        assert store.write("e", "k", "Y", source="b", **retry_fields).id == first_verdict.id
        assert len(arbiter.requests) == call_count


def test_request_id_lookup_cost_is_independent_of_store_size():
    def count_sqlite_steps(fact_count):
        with Store(":memory:") as store:
            store.write_many(
                {"entity": f"e{n}", "key": "k", "value": n, "source": "s"} for n in range(fact_count)
            )
            for n in range(fact_count):
                store.namespace(f"tenant-{n}").write("e", "k", n, "s", request_id="new")
            steps = []
            with get_session_factory(store)("read") as namespace:
                namespace.tx._cursor.connection.set_progress_handler(lambda: steps.append(1), 1)
                assert not (
                    find_requests(namespace, [("s", "new")]) or find_request_parts(namespace, "s", "new")
                )
                return len(steps)

    assert 0 < count_sqlite_steps(60) == count_sqlite_steps(2)
