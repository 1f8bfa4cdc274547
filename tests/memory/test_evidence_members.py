"""Additions, denials and lists are evidence on one member."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st


def test_belief_names_who_denies_it(store):
    store.write("sam", "allergy", "peanuts", "sam")
    store.deny(
        "sam", "allergy", "peanuts", "web", confidence=30, summary="Eats satay", observed_at="2026-03-01"
    )
    store.deny("sam", "allergy", "gluten", "web")
    (denial,) = store.read("sam", "allergy").denials
    assert (denial.value, denial.source, denial.summary) == ("peanuts", "web", "Eats satay")
    assert denial.observed_at.date().isoformat() == "2026-03-01"
    assert [belief.key for belief in store.review(disputed=True)] == ["allergy"]


def describe_members(belief):
    return [(member.value, member.believed, member.sources) for member in belief.members]


@pytest.mark.parametrize(("confidence", "trust"), [(5, None), (100, 0.05)])
def test_weak_addition_is_member_that_is_not_believed(store, confidence, trust):
    before = store.write("acme", "iban", "DE11", "crm", confidence=100, valid_from="2020").belief
    if trust:
        store.trust("web", trust)
    verdict = store.write("acme", "iban", "GB99", "web", confidence=confidence, also=True)
    belief = verdict.belief
    assert (verdict.action, belief.value, belief.contested) == ("outweighed", "DE11", False)
    assert (belief.source, belief.valid_from) == ("crm", before.valid_from)
    assert describe_members(belief) == [("DE11", True, ["crm"]), ("GB99", False, ["web"])]
    assert (store.review(), len(store.review(disputed=True))) == ([], 1)
    assert [candidate.believed for candidate in store.why("acme", "iban").values] == [True, False]


def test_weak_addition_does_not_end_dispute_between_rivals(store):
    store.write("acme", "iban", "DE11", "crm", confidence=90)
    before = store.write("acme", "iban", "FR22", "erp", confidence=80).belief
    for value in ("GB99", "FR22"):
        belief = store.write("acme", "iban", value, f"web {value}", confidence=5, also=True).belief
        assert (belief.value, belief.contested, belief.probability) == ("DE11", True, before.probability)
    assert ("FR22", False, ["erp", "web FR22"]) in describe_members(belief)


@pytest.mark.parametrize(
    "confirm",
    [
        lambda store: store.write("sam", "allergy", "shellfish", "sam", also=True),
        lambda store: store.write("sam", "allergy", "shellfish", "nurse", also=True),
        lambda store: store.schema("allergy", many=True),
    ],
)
def test_addition_by_other_source_is_contested_until_confirmed(store, confirm):
    store.write("sam", "allergy", "peanuts", "sam")
    belief = store.write("sam", "allergy", "shellfish", "doctor", also=True).belief
    assert describe_members(belief) == [("peanuts", True, ["sam"]), ("shellfish", True, ["doctor"])]
    assert [belief.contested for belief in store.review()] == [True]
    confirm(store)
    belief = store.read("sam", "allergy")
    assert (belief.value, belief.contested) == (["peanuts", "shellfish"], False)


def test_many_key_keeps_each_ordinary_value_but_not_distrusted_one(store):
    store.schema("tag", many=True)
    store.trust("web", 0.05)
    for index in range(12):
        store.write("acme", "tag", f"t{index}", f"s{index}")
    belief = store.write("acme", "tag", "scam", "web").belief
    assert (len(belief.value), belief.contested) == (12, False)
    assert describe_members(belief)[-1] == ("scam", False, ["web"])


@pytest.mark.parametrize("rival", [None, "nothing"])
def test_close_denial_contests_belief(store, rival):
    store.write("sam", "allergy", "peanuts", "sam", confidence=80)
    if rival:
        store.write("sam", "allergy", rival, "forum", confidence=5)
    belief = store.deny("sam", "allergy", "peanuts", "web", confidence=81).belief
    assert (belief.value, belief.contested, belief.denials[0].source) == ("peanuts", True, "web")
    assert len(store.review()) == 1


@pytest.mark.parametrize("many", [False, True])
def test_fact_without_belief_after_denial_is_reviewed(store, many):
    store.schema("allergy", many=many)
    store.write("sam", "allergy", "peanuts", "sam", confidence=60)
    verdict = store.deny("sam", "allergy", "peanuts", "web", confidence=100, summary="Eats satay")
    assert (verdict.belief, verdict.contested, store.read("sam", "allergy")) == (None, True, None)
    (queued,) = store.review()
    assert (queued.value, queued.source, queued.denials[0].summary) == (None, "web", "Eats satay")
    assert [(other.value, other.sources) for other in queued.alternatives] == [("peanuts", ["sam"])]
    assert [(count.key, count.facts) for count in store.review_counts(source="sam")] == [("allergy", 1)]
    assert store.review(key="city") == store.review(source="nobody") == []
    explanation = store.why("sam", "allergy")
    assert "denied by 1 source" in explanation.reason
    assert [backing.source for backing in explanation.values[0].sources] == ["sam"]

    assert not store.deny("sam", "allergy", "peanuts", "doctor").contested
    assert (store.review(), store.check().problems) == ([], [])
    (queued,) = store.review(disputed=True)
    store.write("sam", "allergy", "peanuts", "ana", force=True, evidence_version=queued.evidence_version)
    assert [denial.source for denial in store.read("sam", "allergy").denials] == ["doctor", "web"]


def test_token_second_vote_confirms_no_addition_or_denial(store):
    for key in ("iban", "city"):
        store.write("acme", key, "X", "crm", confidence=60)
    for source, confidence in (("web", 100), ("bot", 1)):
        denial = store.deny("acme", "city", "X", source, confidence=confidence)
        addition = store.write("acme", "iban", "Y", source, confidence=confidence * 0.6 + 1, also=True)
    assert (denial.belief, denial.contested) == (None, True)
    assert (addition.belief.value, addition.contested) == (["X", "Y"], True)


def test_rival_that_leads_by_one_denial_is_contested(store):
    store.write("sam", "employer", "Initech", "hr", confidence=60)
    store.write("sam", "employer", "Globex", "cv", confidence=60)
    belief = store.deny("sam", "employer", "Initech", "web", confidence=100).belief
    assert (belief.value, belief.contested) == ("Globex", True)
    assert [(other.value, other.sources) for other in belief.alternatives] == [("Initech", ["hr"])]


@pytest.mark.parametrize("confidence", [30, 100])
@pytest.mark.parametrize("scope", [{"source": "gossip"}, {"entity": "Zelda", "mentions": True}])
def test_forget_erases_text_of_denial(store, confidence, scope):
    store.write("Zelda", "city", "Faro", "crm")
    store.write("sam", "allergy", "peanuts", "sam", confidence=60)
    store.deny("sam", "allergy", "peanuts", "gossip", confidence=confidence, summary="Zelda saw it")
    store.write("sam", "allergy", "peanuts", "sam", confidence=61)
    store.forget(**scope)
    remaining = store.export(claims=True) + store.export() + repr(store.review(disputed=True))
    assert "Zelda saw" not in remaining
    assert ("gossip" in remaining) == ("entity" in scope)
    assert store.check().problems == []


def test_lists_and_members_share_one_distribution(make_store):
    members = st.lists(st.sampled_from("ABCD"), unique=True, min_size=1)

    @settings(max_examples=40)
    @given(st.lists(st.tuples(members, st.integers(2, 100)), min_size=1, max_size=5), st.booleans())
    @example([(["A"], 80), (["B"], 80), (["A", "C"], 80), (["A", "D"], 80), (["B"], 80)], False)
    def check_property(claims, has_owner):
        store = make_store()
        store.schema("k", list=True)
        if has_owner:
            store.owner("s0", key="k")
        for index, (value, confidence) in enumerate(claims):
            belief = store.write("e", "k", value, f"s{index}", confidence=confidence).belief
        lists = [belief, *belief.alternatives]
        for member in belief.members:
            containing = sum(entry.probability for entry in lists if member.value in entry.value)
            omitting = sum(entry.probability for entry in lists if member.value not in entry.value)
            assert containing - 1e-9 <= member.probability <= 1 - omitting + 1e-9
            assert member.sources == [f"s{n}" for n, (value, _) in enumerate(claims) if member.value in value]

    check_property()
