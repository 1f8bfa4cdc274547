"""Belief probabilities are high only when the evidence supports them."""

from random import Random
from statistics import mean

import pytest
from hypothesis import given, settings

from beliefkit import Store
from beliefkit.memory.core.probability import CONTESTED_THRESHOLD
from beliefkit.memory.policies.base import Decision
from tests.memory.test_promises import CLAIM_LISTS, write_claims


@pytest.fixture
def import_column(store, write_table):
    """Return a function that imports one source's values for a key, on entities e0, e1 and so on."""

    def import_values(source, key, values, **options):
        rows = "".join(f"e{n},{value}\n" for n, value in enumerate(values))
        path = write_table(f"id,{key}\n{rows}")
        return store.import_claims(path, wide=True, entity_column="id", source=source, **options)

    return import_values


def import_rulings(store, write_table, key, rulings):
    rows = "".join(f"e{n},{key},{value}\n" for n, value in rulings.items())
    return store.import_claims(write_table(f"entity,key,ruling\n{rows}"), rulings=True).reconciliation


def test_probabilities_sum_below_one_and_determine_contested(make_store):
    covered_cases = set()

    @settings(max_examples=25)
    @given(CLAIM_LISTS)
    def check_property(claims):
        store = write_claims(make_store(), claims)
        store.reconcile()
        for belief in filter(
            None, (store.read(entity, "k") for entity in {claim["entity"] for claim in claims})
        ):
            alternative_probabilities = [alternative.probability for alternative in belief.alternatives]
            assert (
                min([belief.probability, *alternative_probabilities]) >= 0
                and belief.probability + sum(alternative_probabilities) < 1
            )
            assert belief.probability >= max(alternative_probabilities, default=0)
            is_close = bool(alternative_probabilities) and belief.probability < CONTESTED_THRESHOLD
            # A lead that one source has only through dates is contested at any probability.
            is_dated = any(
                claim.keys() & {"observed_at", "valid_from"}
                for claim in claims
                if claim["entity"] == belief.entity
            )
            assert belief.contested == is_close or (belief.contested and is_dated and belief.alternatives)
            covered_cases.add((bool(alternative_probabilities), belief.contested))

    check_property()
    assert covered_cases == {(False, False), (True, False), (True, True)}


def test_agreement_has_diminishing_returns_and_only_ruling_is_certain(store):
    one, two, three = (store.write("e", "k", "X", source).belief for source in "abc")
    assert {one.support, two.support, three.support} == {1}
    assert 0 < three.probability - two.probability < two.probability - one.probability
    assert three.probability < 0.95
    assert store.write("e", "k", "Y", "judge", force=True).belief.probability == 1


def test_policy_without_probabilities_gets_vote_probabilities():
    class LastVotePolicy:
        def decide(self, evidence):
            last_vote = max(evidence.votes, key=lambda vote: vote.id)
            totals = {vote.value: float(vote is last_vote) for vote in (last_vote, *evidence.votes)}
            return Decision(last_vote, totals, {vote.id: 0.0 for vote in evidence.votes}, False, "")

    with Store(":memory:", policy=LastVotePolicy()) as store:
        *_, belief = (store.write("e", "k", value, source).belief for source, value in ("aX", "bX", "cY"))
    assert (belief.value, belief.support) == ("Y", 1)
    assert belief.probability < 0.5 < belief.alternatives[0].probability


def test_one_ruling_shifts_other_disputes_without_resolving_them(store, import_column, write_table):
    import_column("a", "pop", range(100, 130))
    assert import_column("b", "pop", range(200, 230)).reconciliation.contested == 30
    assert import_rulings(store, write_table, "pop", {0: 200}).contested == 29
    belief = store.read("e1", "pop")
    assert belief.source == "b"
    assert belief.alternatives[0].probability < belief.probability < 0.5


@pytest.mark.parametrize("code_count", [1, 100])
def test_agreement_on_other_key_resolves_no_dispute(store, import_column, code_count):
    import_column("b", "pop", range(200, 210))
    import_column("a", "pop", range(100, 110))
    import_column("a", "code", range(100))
    assert import_column("c", "code", range(code_count)).reconciliation.contested == 10
    record = store.why("e1", "pop").values[1].sources[0].record
    assert (record.source, record.agreed, record.checked) == ("a", code_count, code_count)
    assert record.by_key["pop"].checked == 0


def test_newer_value_of_equal_weight_is_contested(store, import_column):
    import_column("old", "pop", [1], observed_at="2016-01-01")
    import_column("new", "pop", [2], observed_at="2025-06-01")
    explanation = store.why("e0", "pop")
    assert explanation.belief.contested
    assert "The votes span 9 years" in explanation.reason


@pytest.mark.parametrize("value_count", [2, 1000])
def test_rulings_identify_more_accurate_source(store, import_column, write_table, value_count):
    rng = Random(value_count)
    truth = [rng.randrange(value_count) for _ in range(400)]
    worse_values, better_values = (
        [
            true_value if rng.random() < rate else (true_value + rng.randrange(1, value_count)) % value_count
            for true_value in truth
        ]
        for rate in (0.55, 0.9)
    )
    import_column("worse", "k", worse_values)
    import_column("better", "k", better_values)
    first, *disputes = [n for n in range(400) if worse_values[n] != better_values[n]]
    assert import_rulings(store, write_table, "k", {first: truth[first]}).contested == len(disputes)

    assert import_rulings(store, write_table, "k", {n: truth[n] for n in disputes[:39]}).contested == 0
    unruled_beliefs = {n: store.read(f"e{n}", "k") for n in disputes[39:]}
    assert {belief.source for belief in unruled_beliefs.values()} == {"better"}
    accuracy = mean(better_values[n] == truth[n] for n in unruled_beliefs)
    assert mean(belief.probability for belief in unruled_beliefs.values()) == pytest.approx(accuracy, abs=0.1)
