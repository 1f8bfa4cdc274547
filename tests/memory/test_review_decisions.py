"""Settings can be previewed, merged names stay searchable, and a ruling must fit its key's schema."""

import pytest

from beliefkit import InvalidInput


@pytest.mark.through_clients
def test_dry_run_counts_the_changes_of_a_setting(store):
    for entity in "abc":
        store.write(entity, "city", "Leeds", "crm", confidence=90)
        store.write(entity, "city", "York", "web", confidence=60)
    store.reconcile()
    record = store.export(claims=True)
    assert store.owner("web", key="city", dry_run=True)[0].changed == 3
    assert "Did you mean 'city'" in store.owner("web", key="cty", dry_run=True)[0].warning
    assert store.trust("crm", 0, dry_run=True)[0].changed == 3
    assert "no claim" in store.trust("crm", copies="wbe", dry_run=True)[0].warning
    assert store.export(claims=True) == record and len(store.trust()) == 2
    assert [store.trust("crm", 0)[0].changed, store.trust("crm", clear=True)[0].changed] == [3, 3]


def test_search_finds_a_merged_name(store):
    store.write("Eswatini", "capital", "Mbabane", "atlas")
    store.write("Kingdom of Swaziland", "money", "SZL", "bank")
    store.write("Peru", "currency", "PEN", "bank")
    store.merge("Eswatini", "Kingdom of Swaziland")
    store.merge("currency", "money", key=True)
    assert {hit.value for hit in store.search("kingdom of swaziland")} == {"Mbabane", "SZL"}
    assert {hit.value for hit in store.search("money")} == {"PEN", "SZL"}


@pytest.mark.parametrize("text", ["ninety", "2,0,2"])
def test_unreadable_ruling_is_refused(store, text):
    store.schema("weight", quantity=True)
    store.write("crate", "weight", 90, "scale")
    with pytest.raises(InvalidInput, match="is not a"):
        store.write("crate", "weight", text, "reviewer", force=True)
    with pytest.raises(InvalidInput, match="is not a"):
        store.import_claims([{"entity": "crate", "key": "weight", "ruling": text}], rulings=True)
    assert store.read("crate", "weight").decided_by == "score"
