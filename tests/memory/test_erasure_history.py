"""A fact's history quotes only the claims that the fact still has, and keeps all of those."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import NotFound
from beliefkit.memory.maintenance import integrity
from beliefkit.memory.policies import decide
from beliefkit.memory.repository import fact_migration


def list_periods(store, entity, key):
    return [(period.value, period.held_from, period.held_until) for period in store.history(entity, key)]


@pytest.mark.parametrize("is_legacy_unmerge", [False, True])
@pytest.mark.parametrize("scope", [{"entity": "Sam Li"}, {"source": "lab"}])
def test_value_erased_after_unmerge_leaves_both_histories(store, monkeypatch, scope, is_legacy_unmerge):
    if is_legacy_unmerge:  # Version 0.2.0 stored every verdict as JSON.
        monkeypatch.setattr(decide, "get_reason_code", lambda *_: None)
        monkeypatch.setattr(decide, "decide_unanimous", lambda _: None)
    store.write("Sam Lee", "diagnosis", "healthy", "clinic", confidence=60)
    store.write("Sam Li", "diagnosis", "SECRET", "lab", confidence=95)
    store.merge("Sam Lee", "Sam Li")
    if is_legacy_unmerge:
        monkeypatch.setattr(fact_migration, "replay_histories", lambda *_: [])
    store.unmerge("Sam Li")
    assert store.forget(**scope).remains == []
    assert [period.value for period in store.history("Sam Lee", "diagnosis")] == ["healthy"]
    assert "SECRET" not in store.export(claims=True)
    assert store.check().ok


@pytest.mark.parametrize("junk_confidence", [5, 100])
def test_forget_source_keeps_history_of_other_sources(make_store, clock, junk_confidence):
    store, reference_store = make_store(), make_store()
    store.write("sam", "title", "junk", "web", confidence=junk_confidence)
    for step in ("intern", "analyst", "retract", "lead", "reset", "manager", "director"):
        clock.advance(days=30)
        for target in (store, reference_store):
            if step == "retract":
                target.retract("sam", "title", "hr", value="analyst")
            elif step == "reset":
                target.reset("sam", "title")
            else:
                target.write("sam", "title", step, "hr")
    assert store.forget(source="web").claims == 1
    assert len(store.history("sam", "title")) == 6
    assert list_periods(store, "sam", "title") == list_periods(reference_store, "sam", "title")
    assert "junk" not in store.export(claims=True)
    assert store.check().ok


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y", "z", None])), min_size=6, max_size=12
    )
)
def test_history_after_forget_source_equals_never_writing_its_claims(make_store, clock, steps):
    store, reference_store = make_store(), make_store()
    for target in (store, reference_store):
        for source in "abc":
            target.trust(source, 0.8)
    for source, value in steps:
        clock.advance(seconds=1)
        for target in [store] if source == "c" else [store, reference_store]:
            if value:
                target.write("e", "k", value, source, confidence={"a": 20, "b": 50, "c": 95}[source])
            else:
                with suppress(NotFound):
                    target.retract("e", "k", source)
    store.forget(source="c")
    assert list_periods(store, "e", "k") == list_periods(reference_store, "e", "k")


def test_forget_source_rewrites_compressed_verdicts(store):
    values = [f"{index} {'long text ' * 250}" for index in range(6)]
    store.write("e", "k", values[0], "hr")
    store.write("e", "k", "SECRET", "web", confidence=5)
    for value in values[1:4]:
        store.write("e", "k", value, "hr")
    store.retract("e", "k", "web")
    for value in values[4:]:
        store.write("e", "k", value, "hr")
    store.forget(source="web")
    assert [period.value for period in store.history("e", "k")] == values
    assert "SECRET" not in store.export(claims=True)


def test_forget_source_after_retraction_closes_history(store):
    store.write("A", "k", "x", "crm")
    store.write("A", "k", "y", "web")
    store.retract("A", "k", "crm")
    store.forget(source="web")
    assert store.read("A", "k") is None
    assert [(period.value, bool(period.held_until)) for period in store.history("A", "k")] == [("x", True)]
    assert store.check().ok


def test_unmerge_after_expiry_closes_history(store, clock):
    store.write("A", "other", "y", "crm")
    store.write("B", "k", "x", "crm", valid_until="2026-12-02")
    store.merge("A", "B")
    clock.advance(days=2)
    store.unmerge("B")
    assert store.check().ok
    assert [(period.value, bool(period.held_until)) for period in store.history("B", "k")] == [("x", True)]


def test_rebuild_fails_if_problem_remains(store, monkeypatch):
    store.write("A", "k", "x", "crm")
    monkeypatch.setattr(integrity, "has_name", lambda *_: False)
    checked = store.check(rebuild=True)
    assert not checked.ok
    assert "did not repair" in checked.problems[-1]
