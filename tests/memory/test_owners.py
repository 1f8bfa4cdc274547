"""An owner's claim takes precedence within the owner's scope."""

import pytest
from hypothesis import given, settings

from beliefkit import InvalidInput, NotFound
from tests.memory.conftest import TODAY
from tests.memory.test_promises import CLAIM_LISTS, ENTITIES, export_record, make_tie_free, write_claims

pytestmark = pytest.mark.through_clients


def test_owner_outranks_other_sources_but_not_ruling(store):
    store.owner("crm", key="iban")
    store.write("Acme", "iban", "GOOD", source="crm", confidence=60, observed_at="2020")
    for source in ("a", "b", "c"):
        verdict = store.write("Acme", "iban", "EVIL", source=source, confidence=100, valid_from=TODAY)
    belief = verdict.belief
    assert (verdict.action, belief.value, belief.decided_by) == ("outweighed", "GOOD", "owner")
    assert [
        queued.model_dump(exclude={"evidence_version", "violations", "premises"}) for queued in store.review()
    ] == [belief.model_dump()]
    assert belief.probability + belief.alternatives[0].probability <= 1
    assert "its owner" in store.why("Acme", "iban").would_change[0]
    assert store.write("Acme", "iban", "RULED", source="kim", force=True).belief.value == "RULED"


def test_owner_correction_is_uncontested_until_challenged(store, clock):
    store.owner("sam", entity="shop")
    store.write("shop", "test_command", "make", source="repo")
    clock.advance(minutes=1)
    belief = store.write("shop", "test_command", "pytest", source="SAM").belief
    assert (belief.value, belief.contested) == ("pytest", False)
    clock.advance(minutes=1)
    assert store.write("shop", "test_command", "make", source="repo").belief.contested


def test_owner_with_narrowest_scope_wins(store):
    scopes = {"one": {"entity": "e", "key": "k"}, "key": {"key": "k"}, "entity": {"entity": "e"}, "all": {}}
    store.write("e", "k", "crowd", source="crowd", confidence=100)
    for source, scope in scopes.items():
        store.write("e", "k", source, source=source, confidence=10)
        store.owner(source, **scope)
    for source in scopes:
        assert store.read("e", "k").value == source
        store.retract("e", "k", source=source)
    assert store.read("e", "k").decided_by == "score"


def test_owner_determines_list_members(store):
    store.schema("tags", many=True)
    store.owner("crm", key="tags")
    store.write("Acme", "tags", "vip", source="crm")
    verdict = store.write("Acme", "tags", "evil", source="web")
    assert (verdict.action, verdict.belief.value, verdict.contested) == ("outweighed", ["vip"], True)
    assert [group.value for group in store.why("Acme", "tags").values if group.believed] == ["vip"]


@settings(max_examples=20)
@given(claims=CLAIM_LISTS)
def test_owner_always_wins_and_clearing_restores_beliefs(make_store, claims):
    store, owner = write_claims(make_store(), make_tie_free(claims)), claims[0]["source"]
    store.reconcile()
    before = store.export()
    store.owner(owner)
    value_pairs = [
        (explanation.belief.value, group.value)
        for explanation in filter(None, (store.why(entity, "k") for entity in ENTITIES))
        for group in explanation.values
        if owner in [backing.source for backing in group.sources]
    ]
    assert value_pairs
    assert all(believed == claimed for believed, claimed in value_pairs)
    assert store.owner(owner, clear=True) == []
    assert store.export() == before


def test_owners_are_exported_and_erased(make_store, write_table):
    store, copy = make_store(), make_store()
    store.write("sam", "city", "Madrid", source="web", confidence=100)
    store.write("sam", "city", "Lisbon", source="sam", confidence=10)
    store.owner("crm", key="iban")
    owners = store.owner("sam", entity="sam")
    copy.import_claims(write_table(store.export(claims=True, format="csv")))
    assert (copy.owner(), export_record(copy)) == (owners, export_record(store))
    store.forget("sam")
    assert [owner.source for owner in store.owner()] == [record.source for record in store.trust()] == ["crm"]
    store.forget(all=True)
    assert store.owner() == []


def test_clearing_unowned_scope_lists_owned_scopes(store):
    store.owner("crm", key="iban")
    with pytest.raises(NotFound, match="It owns 'iban' of every entity"):
        store.owner("crm", clear=True)
    with pytest.raises(InvalidInput, match=r"source is blank|'source' is missing"):
        store.owner(key="iban")


def test_owner_command(cli):
    assert cli("owner", "crm", "--key", "iban").out == "crm owns 'iban' of every entity.\n"
    assert cli("owner", "--json").json == [{"source": "crm", "entity": None, "key": "iban"}]
    assert cli("owner", "crm", "--key", "iban", "--clear").out == "Nothing has an owner.\n"
