"""The worked examples of docs/policy.md, run through the store."""

import pytest

from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.pipeline import EvidencePolicy


def make_write_step(source, value, confidence=80, **options):
    return lambda store: store.write("e", "k", value, source=source, confidence=confidence, **options)


def make_trust_step(source, reliability):
    return lambda store: store.trust(source, reliability)


def lower_reliability_of_a(store):
    for fact in range(20):
        for source, value in (("a", "wrong"), ("p", "right"), ("q", "right")):
            store.write(f"other-{fact}", "k", value, source=source)


CHANGE_AGAINST_FIVE_STEPS = [
    *(make_write_step(f"s{n}", "X", observed_at="2023") for n in range(5)),
    make_write_step("f", "Y", valid_from="2026"),
]
DATED_CHANGE_STEPS = [
    make_write_step("a", "X", 90, valid_from="2020"),
    make_write_step("b", "Y", 75, valid_from="2025"),
]
UNRELIABLE_CHANGE_STEPS = [
    step
    for n in range(5)
    for step in (make_trust_step(f"s{n}", 0.2), make_write_step(f"s{n}", "Y", 95, valid_from="2026"))
]
TRUST_BOTH_STEPS = [make_trust_step("a", 0.9), make_trust_step("b", 0.9)]
POLICY_CASES = {
    "clear lead": ([make_write_step("a", "X", 90), make_write_step("b", "Y", 40)], "X", False),
    "close call": ([make_write_step("a", "X", 90), make_write_step("b", "Y", 70)], "X", True),
    "corroboration": (
        [make_write_step("a", "X", 90), make_write_step("b", "Y", 70), make_write_step("c", "Y", 70)],
        "Y",
        False,
    ),
    "self-correction": ([make_write_step("a", "X", 90), make_write_step("a", "Y", 60)], "Y", False),
    "repetition": ([make_write_step("a", "X", 90), *[make_write_step("b", "Y", 70)] * 5], "X", True),
    "spelling": ([make_write_step("a", "MIT"), make_write_step("b", " mit")], "MIT", False),
    "tie": ([make_write_step("a", "X"), make_write_step("b", "Y")], "X", True),
    "dated change": (DATED_CHANGE_STEPS, "Y", True),
    "dated change, reversed": (DATED_CHANGE_STEPS[::-1], "Y", True),
    "one change against five": (CHANGE_AGAINST_FIVE_STEPS, "Y", True),
    "old value repeated today": ([*CHANGE_AGAINST_FIVE_STEPS, make_write_step("s0", "X")], "Y", True),
    "change denied by two new sources": (
        [*CHANGE_AGAINST_FIVE_STEPS, make_write_step("g", "X"), make_write_step("h", "X")],
        "X",
        False,
    ),
    "change by doubtful sources": (
        [
            make_trust_step("a", 0.9),
            make_write_step("a", "X", observed_at="2025-12-01"),
            *UNRELIABLE_CHANGE_STEPS,
        ],
        "X",
        False,
    ),
    "stale change": (
        [
            *TRUST_BOTH_STEPS,
            make_write_step("a", "X", valid_from="2023"),
            make_write_step("b", "Y", 95, valid_from="2020"),
        ],
        "X",
        True,
    ),
    "trust": (
        [
            make_trust_step("a", 0.9),
            make_trust_step("b", 0.2),
            make_write_step("a", "X", 70),
            make_write_step("b", "Y"),
        ],
        "X",
        False,
    ),
    "names": (
        [make_write_step("b3_trusted_reviewer", "X", 70), make_write_step("b3_low_reliability", "Y")],
        "Y",
        True,
    ),
    "bad record": (
        [lower_reliability_of_a, make_write_step("a", "X", 90), make_write_step("b", "Y", 70)],
        "Y",
        False,
    ),
    "ruling": (
        [
            make_write_step("a", "X", 99),
            make_write_step("judge", "Y", force=True),
            make_write_step("b", "X", 99),
        ],
        "Y",
        True,
    ),
    "ruling unopposed since": (
        [make_write_step("a", "X", 99), make_write_step("judge", "Y", force=True)],
        "Y",
        False,
    ),
    "retraction": (
        [
            make_write_step("a", "X", 90),
            make_write_step("b", "Y", 70),
            lambda store: store.retract("e", "k", source="a"),
        ],
        "Y",
        False,
    ),
    "change repeated": ([*CHANGE_AGAINST_FIVE_STEPS, make_write_step("f", "Y")], "Y", True),
    "change corroborated": ([*CHANGE_AGAINST_FIVE_STEPS, make_write_step("g", "Y")], "Y", False),
    "rival change": ([*CHANGE_AGAINST_FIVE_STEPS, make_write_step("g", "Z", valid_from="2026")], "Y", True),
    "change by a more reliable source": (
        [make_trust_step("f", 0.75), *CHANGE_AGAINST_FIVE_STEPS],
        "Y",
        True,
    ),
}


@pytest.mark.parametrize("case", POLICY_CASES)
def test_policy_case_before_and_after_reconcile(store, case):
    steps, value, contested = POLICY_CASES[case]
    for step in steps:
        step(store)
    belief = store.read("e", "k")
    assert (belief.value, belief.contested) == (value, contested)
    store.reconcile()
    belief = store.read("e", "k")
    assert (belief.value, belief.contested) == (value, contested)


@pytest.mark.parametrize("steps", [DATED_CHANGE_STEPS, DATED_CHANGE_STEPS[::-1]])
def test_as_of_returns_earlier_value(store, steps):
    for step in steps:
        step(store)
    assert store.read("e", "k", as_of="2022").value == "X"
    assert store.read("e", "k", as_of="2019") is None
    assert store.read("e", "k").valid_from.year == 2025


def test_half_life_favors_recent_claim():
    votes = [
        Vote(1, 1, "X", "X", 90, 0, None, 1),
        Vote(2, 2, "Y", "Y", 75, 30 * MICROSECONDS_PER_DAY, None, 2),
    ]
    assert EvidencePolicy().decide(Evidence(votes)).winner.value == "X"
    decayed_decision = EvidencePolicy().decide(Evidence(votes, half_life=7 * MICROSECONDS_PER_DAY))
    assert (decayed_decision.winner.value, decayed_decision.contested) == ("Y", True)


def test_verdict_action_describes_claim_outcome(store):
    steps = [
        make_write_step("a", "MIT", 90),
        make_write_step("b", " mit", 10),
        make_write_step("c", "Yale", 90),
        make_write_step("d", "Yale", 90),
    ]
    assert [step(store).action for step in steps] == ["created", "confirmed", "outweighed", "updated"]


def test_claim_before_change_is_not_counted_as_error(store):
    for step in [*CHANGE_AGAINST_FIVE_STEPS, make_write_step("g", "Y")]:
        step(store)
    assert {record.agreement for record in store.trust()} == {1.0}


def test_earlier_stated_change_only_backfills_until_retraction(store):
    make_write_step("a", "Y", valid_from="2025")(store)
    verdict = make_write_step("a", "X", valid_from="2020")(store)
    assert (verdict.action, verdict.belief.value) == ("outweighed", "Y")
    assert "must retract first" in verdict.reason
    assert store.read("e", "k", as_of="2022").value == "X"
    store.retract("e", "k", source="a")
    assert make_write_step("a", "X", valid_from="2020")(store).belief.value == "X"


def test_supporting_claim_is_decided_with_current_records(store):
    make_write_step("a", "X", 90)(store)
    make_write_step("b", "Y", 70)(store)
    lower_reliability_of_a(store)
    for observed_at in (None, "2026-11-30T23:59:59"):
        verdict = make_write_step("a", "X", 90, observed_at=observed_at)(store)
        assert (verdict.belief.value, verdict.contested) == ("Y", False)
    assert store.reconcile().changed == 0
    assert store.read("e", "k").value == "Y"
