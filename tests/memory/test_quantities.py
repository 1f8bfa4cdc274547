import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit import Store
from beliefkit.memory.policies.central_values import find_central_votes


@pytest.fixture(autouse=True)
def quantity_schema(store):
    store.schema("k", quantity=True)


def write_values(store, *values, entity="e"):
    return [store.write(entity, "k", value, source=f"s{n}") for n, value in enumerate(values)][-1]


@pytest.mark.parametrize(
    ("values", "expected_value", "expected_alternatives"),
    [
        ([1249, 1251], 1249, []),
        ([1150, 1249], 1150, [1249]),
        ([99.2, 100, 100.8], 100, []),
        ([500, 500, 100, 103, 106], 103, [500, 100, 106]),
        ([1e12, 100, 104, 108], 104, [100, 108, 1e12]),
        ([100, 100, 100, 500, 900, 2000, 5000], 100, [500, 900, 2000, 5000]),
        (["N/A", "N/A", 10, 11, 12], 11, ["N/A", 10, 12]),
        (["1e999", 5, 5], 5, ["1e999"]),
        ([0, 0.001], 0, [0.001]),
    ],
)
def test_close_values_support_each_other_and_outliers_are_ignored(
    store, values, expected_value, expected_alternatives
):
    belief = write_values(store, *values).belief
    assert (belief.value, values[int(belief.source[1:])]) == (expected_value, expected_value)
    assert {alternative.value for alternative in belief.alternatives} == set(expected_alternatives)
    assert all(alternative.probability <= belief.probability for alternative in belief.alternatives)


def test_tolerance_can_be_absolute(store):
    store.schema("k", within="0.5")
    verdict = write_values(store, 20.1, 20.6)
    assert (verdict.action, verdict.belief.alternatives) == ("confirmed", [])
    assert [(backing.source, backing.value) for backing in store.why("e", "k").values[0].sources] == [
        ("s0", 20.1),
        ("s1", 20.6),
    ]
    assert write_values(store, 1000, 1001, entity="large").contested


def test_reliability_reflects_distance_from_belief(store):
    for n in range(1, 9):
        write_values(store, *(100 * n * factor for factor in (1, 1, 1, 1.005, 1.02, 1.5)), entity=f"e{n}")
    records = store.trust()
    exact, _, _, within, near, far = (record.reliability for record in records)
    assert exact > within > near > far
    store.reconcile(copies=False)
    assert store.trust() == records


def test_distinct_estimates_are_averaged(store, write_table):
    rng = random.Random(0)
    rows = [f"e{n},k,{rng.gauss(50, 10):.3f},s{s}" for n in range(12) for s in range(5)]
    rows += [f"skew,k,{value},new{n}" for n, value in enumerate([10, 11, 12, 13, 18, 25, 30])]
    assert write_values(store, 10, 11, 12, 13, 18, 25, 30, entity="early").belief.value < 18
    store.reset("early")
    store.import_claims(write_table("entity,key,value,source\n" + "\n".join(rows)))
    assert store.read("skew", "k").value == "18"


def test_rulings_owners_zero_trust_and_changes_apply_to_quantities(store, clock):
    write_values(store, 100, 100.5, 120, 121, 122)
    store.owner("s1", key="k")
    belief = store.read("e", "k")
    assert (belief.value, belief.decided_by, belief.support > 0.1) == (100.5, "owner", True)
    store.owner("s1", key="k", clear=True)
    for source in ("s3", "s4"):
        store.trust(source, 0)
    assert store.read("e", "k").value in (100, 100.5)
    clock.advance(days=120)
    assert store.write("e", "k", 150, source="new", valid_from="2027-03-05").belief.value == 150
    assert store.read("e", "k", as_of="2026-12-02").value in (100, 100.5)
    store.write("e", "k", 200, source="me", force=True)
    assert not store.write("e", "k", 201, source="near").contested
    assert store.write("e", "k", 210, source="far").contested


def test_would_change_suggestion_changes_quantity(store):
    write_values(store, 100, 100, 100.5, 130)
    suggestion = store.why("e", "k").would_change[0]
    assert "sources claiming 130" in suggestion
    belief_values = [
        store.write("e", "k", 130, source=f"new{n}").belief.value for n in range(int(suggestion.split()[0]))
    ]
    assert belief_values[-2] < 101 < belief_values[-1]


def test_iranti_policy_treats_close_values_as_equal(store):
    store.config("policy", "iranti")
    verdict = write_values(store, 100, 100.5)
    assert (verdict.action, verdict.contested, verdict.belief.alternatives) == ("confirmed", False, [])


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from([0, 99, 99.5, 100, 100.9, 102, "$100", "€100", "?", 1e9]), min_size=2, max_size=7
    )
)
def test_quantity_belief_is_claimed_value_without_close_alternatives(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("backup") / "backup.jsonl"
    with Store(":memory:") as store:
        store.schema("k", quantity=True)
        belief = write_values(store, *values).belief
        assert belief.value in values
        assert sum(len(group.sources) for group in store.why("e", "k").values) == len(values)
        for alternative in belief.alternatives:
            if not isinstance(alternative.value, str) and not isinstance(belief.value, str):
                assert abs(alternative.value - belief.value) > 0.01 * max(alternative.value, belief.value)
        store.export(path, claims=True)
        restored = store.namespace("restored")
        restored.import_claims(path)
        assert restored.export(claims=True) == store.export(claims=True)


def test_reliability_ranks_sources_that_all_agree_within_tolerance(store):
    for n in range(10):
        write_values(
            store, *(round(30 + n + error, 2) for error in (0, 0, 0.01, -0.01, 0.08)), entity=f"e{n}"
        )
    exact, _, near, _, far = (record.reliability for record in store.trust())
    assert exact > near > far


@pytest.mark.parametrize(("offset", "expected_groups"), [(0, [["s3", "s4"]]), (1, [])])
def test_only_exactly_shared_errors_show_copying(store, write_table, offset, expected_groups):
    rows = [
        f"e{n},k,{1000 * n + error},s{source}"
        for n in range(1, 61)
        for source, error in enumerate([0, 0, 0, *((900, 900 + offset) if n % 2 else (0, 0))])
    ]
    store.import_claims(write_table("entity,key,value,source\n" + "\n".join(rows)))
    assert [list(group) for group in store.reconcile().copy_groups] == expected_groups


def test_central_votes_of_batch_equal_those_of_each_fact():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 60, 200)
    fact, is_estimate = np.arange(200).repeat(counts), rng.random(200) < 0.5
    number, weight = (rng.standard_cauchy(len(fact)) * 20).round(), rng.integers(1, 4, len(fact)) * 10**8
    indices = find_central_votes(fact, number, weight, is_estimate)
    for index, rows in enumerate(np.split(np.arange(len(fact)), counts.cumsum()[:-1])):
        (single,) = find_central_votes(0 * rows, number[rows], weight[rows], is_estimate[[index]])
        assert rows[single] == indices[index]
        if not is_estimate[index]:
            costs = abs(number[rows, None] - number[rows]) ** 0.8 @ weight[rows]
            assert costs[single] == pytest.approx(costs.min())
