"""Beliefs follow the source records without a manual reconcile."""

import json
import os
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select

from beliefkit import Store
from beliefkit.memory.db.queries import Transaction
from beliefkit.memory.db.tables import verdicts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.store import get_session_factory, list_stale_namespaces, relearn_namespace
from beliefkit.server.app import create_app
from tests.memory.job_helpers import SimulatedCrash, patch_batch_sizes, simulate_crash_at

READERS = {
    "read": lambda store: store.read("e9", "city").value,
    "read_all": lambda store: store.read_all("e9")[0].value,
    "why": lambda store: store.why("e9", "city").belief.value,
    "history": lambda store: store.history("e9", "city")[-1].value,
    "search": lambda store: store.search("e9 city")[0].value,
    "context": lambda store: store.context("e9 city").beliefs[0].value,
    "follow": lambda store: store.follow("e9", "city").value,
    "beliefs": lambda store: store.beliefs()[-1].value,
    "review": lambda store: next(b.value for b in store.review(disputed=True) if b.entity == "e9"),
    "export": lambda store: json.loads(store.export().splitlines()[-1])["value"],
}


def write_disputes(store, fact_count=10):
    for index in range(fact_count):
        store.write(f"e{index}", "city", f"old{index}", "web")
        store.write(f"e{index}", "city", f"new{index}", "crm")


def rule_for_crm(store, indexes=range(3)):
    for index in indexes:
        store.write(f"e{index}", "city", f"new{index}", "ann", force=True)


def count_verdicts(store):
    with get_session_factory(store)("read", scopes=()) as namespace:
        return namespace.tx.fetch_scalar(select(func.count()).select_from(verdicts))


def record_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(args) or original(*args, **kwargs))
    return calls


@pytest.fixture
def large_namespace(monkeypatch):
    monkeypatch.setattr("beliefkit.memory.repository.refresh.MAX_SMALL_FACTS", 5)


@pytest.mark.parametrize("is_large", [False, True])
def test_every_reader_follows_rulings(make_store, is_large, request, monkeypatch):
    if is_large:
        request.getfixturevalue("large_namespace")
    learning_calls = record_calls(monkeypatch, Job, "learn_parameters")
    for name, read_value in READERS.items():
        store = make_store()
        write_disputes(store)
        assert read_value(store) == "old9", name
        rule_for_crm(store)
        assert read_value(store) == "new9", name
    assert len(learning_calls) == (0 if is_large else len(READERS))
    assert store.check().ok


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("method", ["retract", "reset"])
def test_beliefs_follow_withdrawn_rulings(store, is_large, method, request):
    if is_large:
        request.getfixturevalue("large_namespace")
    write_disputes(store)
    rule_for_crm(store, [0])
    assert store.read("e9", "city").value == "new9"
    store.retract("e0", "city", ruling=True) if method == "retract" else store.reset("e0")
    assert store.read("e9", "city").value == "old9"


def test_beliefs_follow_new_evidence(store):
    write_disputes(store, 1)
    assert store.read("e0", "city").value == "old0"
    for index in range(10):
        for source, value in (("crm", "x"), ("bank", "x"), ("web", f"y{index}")):
            store.write(f"other{index}", "city", value, source)
    assert store.read("e0", "city").value == "new0"
    assert store.history("e0", "city")[-1].cause == "refresh"


@pytest.mark.parametrize("seed", range(3))
def test_clearing_trust_restores_beliefs_after_rulings(store, seed):
    rng = random.Random(seed)
    for index in range(25):
        for source in rng.sample("abcd", rng.randint(1, 3)):
            store.write(
                f"e{index}", f"key{index % 2}", rng.choice("xyz"), source, confidence=rng.randint(50, 100)
            )
    for belief in store.review(disputed=True, limit=5):
        store.write(belief.entity, belief.key, rng.choice("xyz"), "ann", force=True)
    expected = store.export()
    assert store.reconcile().changed == 0
    store.trust("a", 0.2)
    assert store.export() != expected
    store.trust("a", clear=True)
    assert store.export() == expected


def test_refresh_records_a_verdict_only_for_a_new_decision(store):
    write_disputes(store)
    rule_for_crm(store, range(7))
    before = store.why("e9", "city")
    verdict_count = count_verdicts(store)
    rule_for_crm(store, [7])
    after = store.why("e9", "city")
    assert count_verdicts(store) == verdict_count + 1
    assert after.belief == store.read("e9", "city")
    assert after.belief.support > before.belief.support
    assert after.values[0].weight > before.values[0].weight
    assert f"{after.values[0].weight:.1f}" in after.reason
    assert store.check().ok
    store.write("e9", "city", "new9", "bank")
    assert len(store.why("e9", "city").values[0].sources) == 2


def test_export_restores_refreshed_probabilities(store, make_store, tmp_path):
    write_disputes(store)
    for index in range(8):
        rule_for_crm(store, [index])
        store.read("e9", "city")
    store.export(tmp_path / "claims.jsonl", claims=True)
    restored = make_store()
    restored.import_claims(tmp_path / "claims.jsonl")
    assert (restored.export(), restored.export(claims=True)) == (store.export(), store.export(claims=True))
    assert restored.history("e9", "city") == store.history("e9", "city")


def test_forget_erases_a_refreshed_explanation(store, tmp_path):
    write_disputes(store)
    store.write("e9", "city", "secretville", "informant")
    for index in range(8):
        rule_for_crm(store, [index])
        store.read("e9", "city")
    store.forget(source="informant")
    store.backup(tmp_path / "backup")
    assert "secretville" not in store.why("e9", "city").model_dump_json()
    assert b"secretville" not in (tmp_path / "backup").read_bytes()


def test_large_namespace_reevaluates_only_the_facts_read_and_only_once(store, large_namespace, monkeypatch):
    write_disputes(store)
    rule_for_crm(store)
    verdict_count = count_verdicts(store)
    assert store.read("e9", "city").value == "new9"
    assert count_verdicts(store) == verdict_count + 1
    statements = record_calls(monkeypatch, Transaction, "execute")
    assert store.read("e9", "city").value == "new9"
    assert not statements


def test_writes_seldom_update_the_countdown(store, monkeypatch):
    store.write_many(
        [{"entity": f"e{n}", "key": "k", "value": n, "source": s} for n in range(320) for s in "ab"]
    )
    store.read("e0", "k")
    statements = record_calls(monkeypatch, Transaction, "execute")
    for index in range(100):
        store.write(f"e{index}", "k", index, "c")
        store.write(f"e{index}", "k", index, "c")
        store.write(f"new{index}", "k", index, "c")
    assert 1 <= sum("refresh_countdown" in str(statement) for _, statement in statements) <= 20


@pytest.mark.parametrize("commit_index", range(3))
def test_next_read_finishes_an_interrupted_refresh(store, commit_index):
    write_disputes(store)
    rule_for_crm(store)
    with simulate_crash_at(commit_index), pytest.raises(SimulatedCrash):
        store.read("e9", "city")
    assert store.check().ok
    assert store.read("e9", "city").value == "new9"
    expected = store.export()
    store.reconcile()
    assert store.export() == expected


def test_ruling_during_a_refresh_keeps_it_due(store):
    write_disputes(store)
    rule_for_crm(store, [0])
    indexes = [1, 2]

    def rule_for_web():
        while indexes:
            index = indexes.pop()
            store.write(f"e{index}", "city", f"old{index}", "ann", force=True)

    with patch_batch_sizes(rule_for_web):
        store.read("e9", "city")
    assert not indexes
    assert store.read("e9", "city").value == "old9"


def test_read_only_file_returns_the_stored_beliefs_with_one_warning(caplog):
    with TemporaryDirectory() as directory:
        path = Path(directory, "memory.db")
        with Store(path) as store:
            write_disputes(store)
            store.reconcile()
            rule_for_crm(store)
        path.chmod(0o444)
        Path(directory).chmod(0o777)
        lock_files = set(Path(directory).glob("*lock*"))
        # File permissions do not apply to root.
        user_id = os.geteuid()
        os.seteuid(user_id or 65534)
        try:
            with Store(path) as store:
                assert [store.read("e9", "city").value for _ in range(3)] == ["old9"] * 3
        finally:
            os.seteuid(user_id)
        assert set(Path(directory).glob("*lock*")) == lock_files
    assert caplog.text.count("may not reflect the latest rulings") == 1


def test_check_and_dry_run_leave_the_refresh_due(store):
    write_disputes(store)
    rule_for_crm(store)
    store.check()
    store.forget("e9", dry_run=True)
    assert list_stale_namespaces(store) == ["default"]


def test_other_policies_are_not_refreshed(store):
    store.config("policy", "iranti")
    write_disputes(store)
    rule_for_crm(store)
    assert list_stale_namespaces(store) == []


@pytest.mark.parametrize("errors", [[], [MemoryError()]], ids=["at once", "after running out of memory"])
def test_server_relearns_a_large_namespace_in_the_background(tmp_path, large_namespace, monkeypatch, errors):
    def fail_or_relearn(store):
        if errors:
            raise errors.pop()
        relearn_namespace(store)

    monkeypatch.setattr("beliefkit.server.refresher.relearn_namespace", fail_or_relearn)
    monkeypatch.setattr("beliefkit.server.refresher._RETRY_SECONDS", 0.01)
    monkeypatch.setattr("beliefkit.server.refresher.POLL_SECONDS", 0.01)
    with Store(tmp_path / "memory.db", namespace="team") as store:
        write_disputes(store)
        rule_for_crm(store)
        verdict_count, deadline = count_verdicts(store), time.monotonic() + 30
        with TestClient(create_app(store.namespace("default"))):
            while list_stale_namespaces(store) and time.monotonic() < deadline:
                time.sleep(0.05)
        assert count_verdicts(store) == verdict_count + 7
