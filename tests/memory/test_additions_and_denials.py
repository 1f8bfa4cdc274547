"""Additive values (`also=True`), denials and expiry (`valid_until`)."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import InvalidInput
from tests.memory.conftest import TODAY
from tests.memory.test_promises import export_record

pytestmark = pytest.mark.through_clients

ALLERGY_FACT = ("sam", "allergy")


def test_additions_accumulate_and_denial_removes_one_value(store):
    store.write(*ALLERGY_FACT, "peanuts", source="sam")
    assert store.write(*ALLERGY_FACT, "shellfish", source="sam", also=True).belief.value == [
        "peanuts",
        "shellfish",
    ]
    unrelated_verdict = store.deny(*ALLERGY_FACT, "penicillin", source="sam")
    assert (unrelated_verdict.action, unrelated_verdict.belief.value) == (
        "confirmed",
        ["peanuts", "shellfish"],
    )
    assert store.write(*ALLERGY_FACT, "Peanuts", source="sam").belief.value == ["Peanuts", "shellfish"]
    assert store.deny(*ALLERGY_FACT, "shellfish", source="sam").belief.value == ["Peanuts"]
    assert [denial.value for denial in store.why(*ALLERGY_FACT).denials] == ["penicillin", "shellfish"]
    assert store.write(*ALLERGY_FACT, "penicillin", source="sam", also=True).belief.value == [
        "Peanuts",
        "penicillin",
    ]
    assert store.write(*ALLERGY_FACT, "nothing", source="sam").belief.value == "nothing"


@pytest.mark.parametrize("policy", ["evidence", "iranti"])
def test_denying_own_value_does_not_restore_earlier_value(store, policy):
    store.config("policy", policy)
    for city in ("Lisbon", "Porto"):
        store.write("sam", "city", city, source="sam")
    verdict = store.deny("sam", "city", "Porto", source="sam")
    assert (verdict.action, verdict.belief, store.search("porto")) == ("updated", None, [])
    assert store.write("sam", "city", "Faro", source="web", confidence=100).belief.value == "Faro"


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize(
    ("confidence", "has_belief", "contested"), [(20, True, False), (80, True, True), (90, True, True)]
)
def test_denial_by_other_source_is_weighed(store, many, confidence, has_belief, contested):
    store.schema("allergy", many=many)
    before = store.write(*ALLERGY_FACT, "milk", source="chart").belief
    verdict = store.deny(*ALLERGY_FACT, "milk", source="web", confidence=confidence)
    assert (verdict.belief is not None) == has_belief
    if has_belief:
        assert (verdict.action, verdict.contested, verdict.belief.confidence) == ("outweighed", contested, 80)
        assert contested == (verdict.belief.probability < 0.6)
        assert verdict.belief.probability <= before.probability
    else:
        assert [claim.status for claim in store.why(*ALLERGY_FACT).earlier_claims] == ["denied"]
    assert store.retract(*ALLERGY_FACT, source="web").belief == before


def test_denial_promotes_runner_up_unless_owner_overrides(store):
    store.write("sam", "employer", "Initech", source="web", confidence=90)
    store.write("sam", "employer", "Globex", source="cv", confidence=60)
    assert store.deny("sam", "employer", "Initech", source="sam", confidence=50).belief.value == "Globex"
    store.owner("sam", entity="sam")
    assert store.deny("sam", "employer", "Globex", source="sam", confidence=5).belief is None
    store.write("sam", "employer", "Acme", source="sam", confidence=10)
    belief = store.deny("sam", "employer", "Acme", source="web", confidence=100).belief
    assert (belief.value, belief.contested) == ("Acme", True)


@pytest.mark.parametrize("denies_first", [True, False])
def test_source_can_correct_itself_with_earlier_date(store, denies_first):
    store.write("sam", "city", "Porto", source="sam", valid_from="2026-03-01")
    steps = [
        lambda: store.write("sam", "city", "Braga", source="sam", valid_from="2026-02-01"),
        lambda: store.deny("sam", "city", "Porto", source="sam"),
    ]
    for step in steps[:: -1 if denies_first else 1]:
        belief = step().belief
    assert (belief.value, belief.contested, belief.valid_from.month) == ("Braga", False, 2)


def test_value_expires_at_valid_until(store, clock):
    store.write("sam", "location", "Lisbon", source="cv", confidence=20)
    end = TODAY + timedelta(days=3)
    assert store.write("sam", "location", "Madrid", source="sam", valid_until=end).belief.valid_until == end
    store.write("sam", "dentist", "Friday", source="sam", valid_until=end)
    assert store.read("sam", "location", as_of=end).value == "Lisbon"
    clock.advance(days=3)
    assert [belief.value for belief in store.beliefs()] == ["Lisbon"]
    assert store.search("friday") == []
    assert store.history("sam", "location")[-1].cause == "expiry"
    assert store.read("sam", "dentist", as_of=TODAY).value == "Friday"
    assert [claim.status for claim in store.why("sam", "dentist").earlier_claims] == ["ended"]


def test_past_valid_until_ends_value_or_backfills_history(store):
    store.write("ada", "job", "MIT", source="cv", observed_at="2021")
    assert (
        store.write("ada", "job", "Yale", source="cv", valid_from="2015", valid_until="2019").belief.value
        == "MIT"
    )
    assert store.write("ada", "job", "MIT", source="cv", valid_until="2024").belief is None
    beliefs = [store.read("ada", "job", as_of=year) for year in ("2016", "2020", "2022", "2025")]
    assert [belief and belief.value for belief in beliefs] == ["Yale", None, "MIT", None]


def test_imported_valid_until_is_applied(store, write_table, clock):
    store.import_claims(write_table("entity,key,value,source,valid_until\na,k,x,s,2026-12-05\nb,k,y,s,\n"))
    assert len(store.beliefs()) == 2
    clock.advance(days=9)
    assert store.entities() == ["b"]


def test_invalid_addition_denial_or_expiry_is_rejected(store):
    store.schema("authors", list=True)
    for attempt in (
        lambda: store.write("b", "authors", "x", source="s", also=True),
        lambda: store.deny("b", "authors", "x", source="s"),
        lambda: store.write("b", "k", "x", source="s", also=True, force=True),
        lambda: store.write("b", "k", "x", source="s", valid_until="2030", force=True),
        lambda: store.write("b", "k", "x", source="s", valid_from="2020", valid_until="2019"),
    ):
        with pytest.raises(InvalidInput):
            attempt()
    assert store.entities() == []


STEPS = st.tuples(
    st.sampled_from(["write", "also", "deny"]),
    st.sampled_from("XYZ"),
    st.sampled_from("ab"),
    st.sampled_from([{}, {}, {"valid_until": "2030"}, {"valid_from": "2020"}, {"valid_from": "2021"}]),
)


def test_export_and_reconcile_match_sequential_writes(make_store, write_table):
    value_types = set()

    @settings(max_examples=40)
    @given(st.lists(STEPS, min_size=2, max_size=8))
    def check_property(steps):
        store, copy = make_store(), make_store()
        for n, (operation, value, source, dates) in enumerate(steps):
            if operation == "deny":
                store.deny("e", "k", value, source=source, confidence=50 + n)
            else:
                store.write(
                    "e", "k", value, source=source, confidence=50 + n, also=operation == "also", **dates
                )
        store.reconcile()
        copy.import_claims(write_table(store.export(claims=True)))
        assert (copy.export(), export_record(copy)) == (store.export(), export_record(store))
        assert copy.reconcile().changed == 0
        belief = store.read("e", "k")
        assert store.why("e", "k").belief == belief
        value_types.add(type(belief and belief.value))

    check_property()
    assert value_types == {str, list, type(None)}


def test_expiry_counts_only_against_earlier_claims(store):
    for source in ("hr", "sam"):
        store.write("sam", "job", "Acme", source=source, observed_at="2021")
    assert store.write("sam", "job", "Acme", source="sam", valid_until="2024").belief.contested
    store.owner("sam", entity="sam")
    assert store.read("sam", "job") is None
    assert store.read("sam", "job", as_of="2022").value == "Acme"
    assert store.write("sam", "job", "Acme", source="hr").belief.value == "Acme"
    assert "No source claims the denied value" in store.deny("sam", "job", "Acne", source="sam").reason


def test_list_addition_is_per_member_and_idempotent(store):
    store.write(*ALLERGY_FACT, "kiwi", source="sam")
    request = {"value": ["latex", "kiwi"], "source": "sam", "also": True, "request_id": "r"}
    verdict = store.write(*ALLERGY_FACT, **request)
    assert (verdict.action, verdict.belief.value) == ("updated", ["kiwi", "latex"])
    before = store.export(claims=True)
    assert store.write(*ALLERGY_FACT, **request) == verdict
    with pytest.raises(InvalidInput, match="first used"):
        store.write_many([{"entity": "sam", "key": "allergy", **request, "value": ["a", "b", "c"]}])
    for invalid_value, cause in (([], "empty"), (["a", None], "null"), (list(range(201)), "over 200")):
        with pytest.raises(InvalidInput, match=cause):
            store.write(*ALLERGY_FACT, invalid_value, source="sam", also=True)
    assert store.export(claims=True) == before
    assert store.deny(*ALLERGY_FACT, "latex", source="sam").belief.value == ["kiwi"]
    assert store.forget(request_id="r").claims == 2
    assert store.write("trip", "stops", [[1, 2]], source="sam", also=True).belief.value == [[1, 2]]


@pytest.mark.parametrize("initial_list", [[], ["kiwi"], ["kiwi", "latex"]])
def test_addition_extends_list_value_of_same_source(store, initial_list):
    store.write(*ALLERGY_FACT, initial_list, source="sam", observed_at="2020")
    for _ in range(2):
        verdict = store.write(*ALLERGY_FACT, "soy", source="sam", also=True, request_id="r")
        assert verdict.belief.value == [*initial_list, "soy"]


def test_denial_removes_member_from_list_value_of_same_source(store):
    store.write(*ALLERGY_FACT, ["kiwi", "latex", "soy"], source="sam")
    assert store.deny(*ALLERGY_FACT, "milk", source="sam").belief.value == ["kiwi", "latex", "soy"]
    assert store.deny(*ALLERGY_FACT, "Kiwi", source="sam").belief.value == ["latex", "soy"]


@pytest.mark.store_only
def test_fully_denied_claims_leave_no_credit(store):
    for source in "ab":
        store.write("e", "k", "X", source, confidence=20)
    for source in "cdfgh":
        store.deny("e", "k", "X", source, confidence=100)
    assert (store.read("e", "k"), store.check().problems) == (None, [])
