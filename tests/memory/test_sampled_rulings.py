"""Random samples for review, and the calibration and accuracy estimates that their rulings give."""

import json
import random
from collections import Counter
from math import comb
from statistics import mean

import pytest

from beliefkit import Store
from beliefkit.common.errors import InvalidInput
from beliefkit.common.intervals import compute_prediction_interval
from beliefkit.memory.core.ruling_calibration import Observation, parse_key_calibration
from beliefkit.memory.learning.ruling_calibration import fit_calibration
from beliefkit.memory.store import bind_token, get_session_factory


def write_disputes(store, fact_count, key="city"):
    """Write facts of two sources against one. No source claims twice, so rulings change no record in use."""
    store.write_many(
        [
            {"entity": f"e{index}", "key": key, "value": value, "source": f"{key}-{index}-{vote}"}
            for index in range(fact_count)
            for vote, value in enumerate(["majority", "majority", "minority"])
        ]
    )


def rule_on(store, beliefs, value):
    for belief in beliefs:
        store.write(belief.entity, belief.key, value, "ann", force=True)


def list_unruled(store, key="city"):
    return [belief for belief in store.review(disputed=True, key=key) if belief.decided_by != "person"]


def list_entities(beliefs):
    return [belief.entity for belief in beliefs]


@pytest.mark.through_clients
def test_sample_is_seeded_and_has_only_disputed_facts_without_a_ruling(store):
    write_disputes(store, 12)
    store.write("undisputed", "city", "x", "crm")
    sample = store.review(sample=5)
    assert list_entities(sample) == list_entities(store.review(sample=8))[:5]
    assert list_entities(sample) != list_entities(store.review(sample=5, seed=1))
    rule_on(store, sample, "majority")
    remaining = set(list_entities(store.review(sample=100)))
    assert remaining == {f"e{index}" for index in range(12)} - set(list_entities(sample))
    assert store.audit().accuracy.model_dump(include={"beliefs", "sampled", "upheld", "share"}) == {
        "beliefs": 7,
        "sampled": 5,
        "upheld": 5,
        "share": 1,
    }


def test_sample_is_uniform():
    with Store(":memory:") as store:
        write_disputes(store, 5)
        counts = Counter(b.entity for seed in range(250) for b in store.review(sample=2, seed=seed))
    assert len(counts) == 5
    assert all(75 <= count <= 125 for count in counts.values())


@pytest.mark.parametrize(
    "arguments", [{"sample": 0}, {"seed": -1}, {"source": "crm"}, {"limit": 2}, {"offset": 1}]
)
def test_invalid_sample_arguments_are_refused(store, arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        store.review(**{"sample": 3} | arguments)


@pytest.mark.parametrize("is_large", [False, True])
def test_sampled_rulings_calibrate_probabilities_until_they_are_withdrawn(store, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("beliefkit.memory.repository.refresh.MAX_SMALL_FACTS", 5)
    write_disputes(store, 24)
    default = list_unruled(store)[0].probability
    sample = store.review(sample=20)
    rule_on(store, sample[:8], "majority")
    rule_on(store, sample[8:], "minority")
    belief = list_unruled(store)[0]
    assert (belief.value, belief.contested) == ("majority", True)
    assert 0.4 <= belief.probability < default - 0.1
    assert belief.alternatives[0].probability <= min(belief.probability, 1 - belief.probability)
    assert "sampled rulings" in store.why(belief.entity, "city").reason
    write_disputes(store, 1, key="job")
    assert belief.probability <= store.read("e0", "job").probability < default
    assert store.check().ok
    for ruled in sample:
        store.retract(ruled.entity, "city", ruling=True)
    assert store.read(belief.entity, "city").probability == default


def test_rulings_outside_a_sample_do_not_calibrate(store):
    write_disputes(store, 24)
    beliefs = list_unruled(store)
    rule_on(store, beliefs[:20], "minority")
    assert list_unruled(store)[0].probability == beliefs[0].probability
    assert (store.audit().accuracy.sampled, store.audit().accuracy.share) == (0, None)


def test_calibration_does_not_clear_a_contested_flag(store):
    write_disputes(store, 30)
    rule_on(store, store.review(sample=30), "majority")
    store.write("tie", "city", "x", "a")
    store.write("tie", "city", "y", "b")
    belief = store.read("tie", "city")
    assert belief.probability > 0.6
    assert belief.contested


def test_sample_of_one_key_informs_only_that_key_estimate(store):
    write_disputes(store, 12)
    write_disputes(store, 12, key="job")
    rule_on(store, store.review(sample=8, key="job"), "minority")
    audit = store.audit()
    assert (audit.accuracy.beliefs, audit.accuracy.share) == (16, None)
    assert {key: accuracy.share for key, accuracy in audit.accuracy_by_key.items()} == {
        "city": None,
        "job": 0,
    }
    assert list_unruled(store, "job")[0].probability < list_unruled(store)[0].probability


def test_estimate_excludes_what_a_ruling_taught_about_its_own_fact(store):
    for index in range(2):
        store.write(f"e{index}", "city", "first", f"a{index}")
        store.write(f"e{index}", "city", "second", f"b{index}")
    (belief,) = store.review(sample=1)
    rule_on(store, [belief], "second")
    store.write(belief.entity, "city", "second", "follower")
    assert store.audit().accuracy.share == 0


def test_rulings_on_typed_values_are_compared_by_their_schema(store):
    store.schema("price", number=True)
    for index in range(2):
        store.write(f"e{index}", "price", "1,000", "crm", confidence=100)
        store.write(f"e{index}", "price", 7, "web", confidence=20)
    rule_on(store, store.review(sample=1), 1000.0)
    assert store.audit().accuracy.share == 1


def test_only_an_admin_token_records_a_sample(store, caplog):
    write_disputes(store, 4)
    token = store.tokens.check(store.tokens.create("reader", read_only=True))
    rule_on(store, bind_token(store, token, "default").review(sample=2), "majority")
    assert "The sample was not recorded" in caplog.text
    assert store.audit().accuracy.sampled == 0


def test_forget_erases_the_calibration(store, monkeypatch):
    monkeypatch.setattr("beliefkit.memory.jobs.runner._SMALL_NAMESPACE_FACTS", 0)
    write_disputes(store, 30)
    (belief,) = store.review(sample=1)
    rule_on(store, [belief], "minority")
    with get_session_factory(store)("read") as namespace:
        assert namespace.calibration
    store.forget(belief.entity)
    with get_session_factory(store)("read", scopes=()) as namespace:
        assert namespace.calibration is None


def test_fit_recovers_the_rate_of_each_pattern_and_key():
    rng = random.Random(0)
    rates = {("a", 0): 0.3, ("a", 3): 0.6, ("b", 0): 0.6, ("b", 3): 0.84}
    outcomes = {cell: [rng.random() < rate for _ in range(400)] for cell, rate in rates.items()}
    observations = [Observation(*cell, 0.5, outcome) for cell in rates for outcome in outcomes[cell]]
    calibration = fit_calibration(observations)
    assert calibration == fit_calibration(observations[::-1])
    for key, pattern in rates:
        odds = 2.71828 ** parse_key_calibration(json.dumps(calibration), key).offsets[pattern]
        assert odds / (1 + odds) == pytest.approx(mean(outcomes[key, pattern]), abs=0.04)


@pytest.mark.parametrize("sample_size", [5, 20, 50, 200])
@pytest.mark.parametrize("remaining_count", [1, 10, 300])
def test_interval_covers_the_remaining_share(sample_size, remaining_count):
    def compute_masses(count, rate):
        return [comb(count, n) * rate**n * (1 - rate) ** (count - n) for n in range(count + 1)]

    for rate in (0.3, 0.5, 0.7, 0.9, 0.98):
        remaining_masses, coverage = compute_masses(remaining_count, rate), 0
        for upheld, mass in enumerate(compute_masses(sample_size, rate)):
            low, high = compute_prediction_interval(upheld, sample_size, remaining_count)
            coverage += mass * sum(
                m for n, m in enumerate(remaining_masses) if low <= n / remaining_count <= high
            )
        assert coverage >= 0.93
