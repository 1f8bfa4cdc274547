"""Names that one agent may have invented, and beliefs that one source imposes by a date."""

import pytest

from beliefkit import InvalidInput
from tests.memory.conftest import TODAY


def write_names(store, entity, value, names=("news", "blog"), agent="bot", **options):
    return [store.write(entity, "iban", value, name, agent=agent, **options) for name in names][-1]


def get_check_counts(store):
    return {record.source: (record.agreed, record.checked) for record in store.trust()}


@pytest.mark.parametrize("crm_agent", [None, "sync"])
def test_invented_names_are_contested_and_move_no_record(store, crm_agent):
    for index in range(5):
        store.write(f"e{index}", "iban", "X", "crm", confidence=95, agent=crm_agent)
        verdict = write_names(store, f"e{index}", "Y")
        assert verdict.contested and "only ever written by one agent" in verdict.reason
    for _ in range(2):
        assert set(get_check_counts(store).values()) == {(0, 0)}
        assert len(store.review()) == 5
        store.reconcile()


def test_agreement_among_invented_names_earns_nothing(store):
    store.write("acme", "city", "Oslo", "crm")
    for index in range(5):
        write_names(store, f"junk{index}", index)
    assert set(get_check_counts(store).values()) == {(0, 0)}
    store.reconcile()
    assert set(get_check_counts(store).values()) == {(0, 0)}


def test_records_earned_before_a_second_writer_arrived_are_relearned(store):
    for index in range(5):
        write_names(store, f"junk{index}", index)
    store.write("acme", "iban", "X", "crm", confidence=90)
    store.write("acme", "iban", "Y", "news", agent="bot")
    assert store.read("acme", "iban").value == "X"
    assert set(get_check_counts(store).values()) == {(0, 0)}


def test_one_agent_that_writes_for_all_sources_changes_nothing(make_store):
    results = []
    for agent in (None, "bot"):
        store = make_store()
        store.write("ruled", "iban", "X", "kim", force=True)
        for index in range(5):
            write_names(store, f"e{index}", "Y", agent=agent)
            if index % 2:
                store.write(f"e{index}", "iban", "X", "crm", agent=agent)
        before = store.beliefs(), store.trust()
        store.reconcile()
        results.append((before, store.beliefs(), store.trust()))
    assert results[0] == results[1] and results[0][2][0].checked == 5


def test_names_with_independent_standing_are_not_doubted(store):
    store.write("acme", "iban", "X", "crm")
    store.write("other", "city", "Oslo", "news", agent="crawler")
    assert not write_names(store, "acme", "Y").contested
    store.write("globex", "iban", "X", "erp")
    assert write_names(store, "globex", "Y", names=("a", "b")).contested
    store.trust("a", 0.7)
    assert not store.read("globex", "iban").contested


def test_invented_names_cannot_silently_win_by_denial(store):
    store.write("acme", "iban", "X", "crm")
    store.write("acme", "iban", "Y", "erp", confidence=60)
    for name in ("news", "blog"):
        store.deny("acme", "iban", "X", name, agent="bot")
    assert store.read("acme", "iban").contested


@pytest.mark.parametrize("many", [False, True])
def test_addition_by_invented_names_is_contested_unless_the_key_has_many_values(store, many):
    store.schema("iban", many=many)
    store.write("acme", "iban", "X", "crm")
    assert write_names(store, "acme", "Y", also=True).contested != many


def test_look_alike_of_an_owned_name_is_contested_until_the_owner_claims_it(store):
    store.write("acme", "IBAN", "GB99", "web")
    store.owner("crm", key="iban")
    assert store.read("acme", "IBAN").contested
    assert store.write("acme", "i-ban", "GB99", "web").contested
    assert not store.write("acme", "iban", "GB99", "web").contested
    assert not store.write("acme", "i-ban", "GB99", "crm").contested
    store.owner("crm", key="iban", clear=True)
    assert not store.read("acme", "IBAN").contested


def test_agent_can_be_found_and_erased(store):
    store.write("acme", "iban", "X", "crm", agent="sync")
    store.write("globex", "iban", "X", "crm", agent="sync")
    write_names(store, "acme", "Y")
    write_names(store, "junk", "Z", names=("news", "crm"))
    assert [belief.entity for belief in store.beliefs(agent="bot")] == ["acme", "junk"]
    assert {hit.entity for hit in store.search("iban", agent="bot")} == {"acme", "junk"}
    assert [record.source for record in store.trust(agent="bot")] == ["blog", "crm", "news"]
    assert store.forget(agent="bot", dry_run=True).claims == 4 == store.forget(agent="bot").claims
    assert [(belief.value, belief.contested) for belief in store.beliefs()] == [("X", False)] * 2
    assert get_check_counts(store) == {"crm": (0, 0)} and store.trust(agent="bot") == []


def test_agent_cannot_be_combined_with_another_selector_or_a_change(store):
    write_names(store, "acme", "Y")
    for arguments in ({"entity": "acme"}, {"source": "news"}, {"all": True}):
        with pytest.raises(InvalidInput, match="exactly one"):
            store.forget(agent="bot", **arguments)
    with pytest.raises(InvalidInput, match="only filters"):
        store.trust("news", 0.1, agent="bot")


def test_token_second_vote_does_not_hide_an_override(store):
    store.write("acme", "iban", "DE11", "crm", confidence=100, observed_at="2020")
    store.write("acme", "iban", "GB99", "web", valid_from=TODAY)
    verdict = store.write("acme", "iban", "GB99", "blog", confidence=5)
    assert (verdict.belief.value, verdict.contested) == ("GB99", True)
    assert not store.write("acme", "iban", "GB99", "blog").contested
