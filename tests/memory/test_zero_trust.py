"""The claims of a source with trust 0 remain stored but do not affect beliefs."""

import pytest

from tests.memory.conftest import TODAY
from tests.memory.test_promises import export_record

pytestmark = pytest.mark.through_clients


@pytest.fixture
def poisoned_store(store):
    store.schema("tags", many=True)
    for key, value in {"iban": "GOOD", "ceo": "Kim", "tags": "vip"}.items():
        store.write("Acme", key, value, source="crm", observed_at="2025")
    store.write("Acme", "iban", "poison", source="web", confidence=100, valid_from=TODAY)
    store.write("Acme", "note", "poison", source="web")
    store.write("Acme", "tags", "poison", source="web")
    store.write("Acme", "ceo", "Kim", source="web", confidence=30, summary="poison", metadata={"poison": 1})
    return store


def test_summary_and_metadata_report_their_source(poisoned_store):
    for belief in (poisoned_store.read("Acme", "ceo"), poisoned_store.history("Acme", "ceo")[-1]):
        assert (belief.source, belief.summary_source, belief.metadata_source) == ("crm", "web", "web")
    assert poisoned_store.read("Acme", "tags").summary_source is None


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_zero_trust_source_contributes_no_belief_member_summary_or_hit(poisoned_store, policy):
    store = poisoned_store
    store.config("policy", policy)
    store.trust("web", 0)
    verdict = store.write("Acme", "later", "poison", source="web")
    assert (verdict.action, verdict.belief) == ("outweighed", None)
    assert "trusted at 0" in verdict.reason
    assert store.write("Acme", "iban", "poison", source="web", confidence=100).belief.value == "GOOD"
    for _ in range(2):
        assert {belief.key: belief.value for belief in store.read_all("Acme")} == {
            "iban": "GOOD",
            "ceo": "Kim",
            "tags": ["vip"],
        }
        assert "poison" not in store.export()
        assert store.search("poison") == []
        store.reconcile()
    assert store.read("Acme", "note", as_of=TODAY) is None
    assert [claim.status for claim in store.why("Acme", "note").earlier_claims] == ["silenced"]
    assert store.history("Acme", "note")[-1].held_until is not None
    assert sum(row["source"] == "web" for row in export_record(store) if row["kind"] == "claim") == 6


def test_zero_trust_can_be_per_key_exported_and_cleared(poisoned_store, make_store, write_table):
    store, copy = poisoned_store, make_store()
    store.reconcile()
    before = store.export()
    store.trust("web", 0, key="note")
    assert (store.read("Acme", "note"), store.read("Acme", "tags").value) == (None, ["poison", "vip"])
    copy.import_claims(write_table(store.export(claims=True)))
    assert copy.export() == store.export()
    store.trust("web", key="note", clear=True)
    assert store.export() == before
