"""Input that the store rejects, and non-builtin types that it accepts."""

import json

import numpy as np
import pytest

from beliefkit import InvalidInput, ModelError, StorageError, Store
from beliefkit.common import limits
from beliefkit.memory.policies.base import Decision
from tests.memory.test_promises import export_record

pytestmark = pytest.mark.through_clients


class UnavailableModel:
    def ask(self, prompt):
        raise ModelError("The server is down.")


@pytest.mark.parametrize("field", ["value", "summary", "metadata", "agent", "request_id"])
def test_oversized_claim_changes_nothing(store, write_table, field):
    store.write("e", "k", "kept", source="a")
    before = store.export(claims=True), store.trust()
    oversized_text = "x" * (limits.VALUE_BYTES + 1)
    valid_claim = {"entity": "e", "key": "k", "value": "new", "source": "a"}
    invalid_claim = {
        **valid_claim,
        "source": "newcomer",
        field: {"text": oversized_text} if field == "metadata" else oversized_text,
    }
    with pytest.raises(InvalidInput, match=f"{field} .*is over"):
        store.write(**invalid_claim)
    with pytest.raises(InvalidInput, match=f"line 2.*{field} .*is over"):
        store.import_claims(write_table(f"{json.dumps(valid_claim)}\n{json.dumps(invalid_claim)}\n"))
    assert (store.export(claims=True), store.trust()) == before
    assert store.search("new") == []


def test_failed_model_call_is_not_treated_as_answer(db):
    model = UnavailableModel()
    with Store(db, arbiter=model) as store:
        store.write("e", "k", "X", source="a")
        verdict = store.write("e", "k", "Y", source="b")
        assert (verdict.belief.value, verdict.decided_by, verdict.contested) == ("X", "score", True)
        assert "The server is down" in verdict.warning
        with pytest.raises(ModelError):
            store.remember("The k of e is Z.", source="a", model=model, keep=False)
        assert [row["value"] for row in export_record(store)] == ["X", "Y"]


def test_numpy_scalars_are_numbers(store):
    store.trust("a", np.float32(0.9))
    store.write("e", "k", [np.int64(7), np.float32(0.1), np.True_], source="a", confidence=np.int64(80))
    belief = store.write("e", "k", [7, 0.1, True], source="b", confidence=np.float32(70)).belief
    assert (belief.value, belief.alternatives) == ([7, 0.1, True], [])
    assert len(store.search("e", limit=np.int32(1))) == 1
    for invalid_value in (np.float32("nan"), np.array([1, np.inf]), np.complex64(1)):
        with pytest.raises(InvalidInput, match="JSON"):
            store.write("e", "k", invalid_value, source="a")


@pytest.mark.parametrize(("value", "text"), [(True, "true"), (False, "FALSE"), ([True], ["True"])])
def test_boolean_equals_its_string_form(store, value, text):
    store.write("e", "k", value, source="a")
    assert store.write("e", "k", text, source="b").belief.alternatives == []
    assert store.write("e", "k", 1, source="c").belief.alternatives != []


def test_closed_in_memory_store_raises():
    with Store(":memory:") as store:
        store.write("e", "k", "v", source="a")
    for operation in (lambda: store.read("e", "k"), lambda: store.write("e", "k", "v", source="a")):
        with pytest.raises(StorageError, match="closing it erased it"):
            operation()


@pytest.mark.parametrize(
    ("corrupt_decision", "message"),
    [
        (lambda decision: decision.weights.popitem(), "out of `weights`"),
        (lambda decision: decision.totals.popitem(), "out of `totals`"),
        (lambda decision: decision.totals.update(other=1), "no vote is for"),
        (lambda decision: setattr(decision, "totals", dict(reversed(decision.totals.items()))), "first"),
        (lambda decision: decision.weights.update({1: float("nan")}), "finite"),
        (lambda decision: setattr(decision, "winner", None), "not one of the votes"),
    ],
)
def test_invalid_policy_decision_is_rejected(corrupt_decision, message):
    class FaultyPolicy:
        def decide(self, evidence):
            votes = evidence.votes
            decision = Decision(
                votes[0], {vote.value: 1 for vote in votes}, {vote.id: 1 for vote in votes}, False, ""
            )
            if len(votes) > 1:
                corrupt_decision(decision)
            return decision

    with Store(":memory:", policy=FaultyPolicy()) as store:
        store.write("e", "k", "X", source="a")
        with pytest.raises(InvalidInput, match=f"FaultyPolicy .*{message}"):
            store.write("e", "k", "Y", source="b")
        assert len(export_record(store)) == 1


def test_export_never_overwrites_database_via_other_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with Store("~/m.db") as store:
        store.write("e", "k", "kept", source="a")
    with pytest.raises(InvalidInput, match="is a database"):
        store.export(tmp_path / "m.db")
    with store:
        assert store.read("e", "k").value == "kept"
