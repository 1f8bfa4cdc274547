import random
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from beliefkit.common.intervals import (
    compute_detectable_effect,
    compute_t_quantile,
    estimate_grouped_difference,
    estimate_mean,
    estimate_paired_difference,
    estimate_rate,
    estimate_rate_difference,
    is_significant,
)

CLUSTER_COUNTS = st.integers(1, 20).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
COUNTS_BY_FACT = st.dictionaries(st.sampled_from("abcdefghijkl"), CLUSTER_COUNTS, min_size=1)


def get_value_and_bounds(estimate):
    return estimate["value"], estimate["low"], estimate["high"]


def contains_value(estimate, true_value):
    return estimate["low"] - 1e-9 <= 100 * true_value <= estimate["high"] + 1e-9


def iter_paired_samples(size, increase_rate, decrease_rate):
    """Yield the probability and the estimate of every possible sample of `size` binary pairs."""
    for increases in range(size + 1):
        for decreases in range(size - increases + 1):
            ties = size - increases - decreases
            combinations = comb(size, increases) * comb(size - increases, decreases)
            probability = (
                combinations
                * increase_rate**increases
                * decrease_rate**decreases
                * max(0, 1 - increase_rate - decrease_rate) ** ties
            )
            yield (
                probability,
                estimate_paired_difference([(1, 1)] * increases + [(-1, 1)] * decreases + [(0, 1)] * ties),
            )


def test_empty_sample_gives_null_estimate():
    empty_estimate = {"value": None, "low": None, "high": None, "n": 0}
    assert (
        estimate_rate([])
        == estimate_paired_difference([])
        == estimate_rate_difference({"a": (1, 2)}, {})
        == empty_estimate
    )
    assert not is_significant(empty_estimate)


def test_zero_rate_uses_agresti_coull_on_cluster_count():
    assert get_value_and_bounds(estimate_rate([(0, 15)] * 40)) == pytest.approx((0, 0, 10.44), abs=0.01)


def test_single_pairs_use_bonett_price_with_continuity_term():
    up, down = 13 / 42, 3 / 42
    margin = 1.96 * ((up + down - (up - down) ** 2) / 42) ** 0.5 + 0.5 / 42
    estimate = estimate_paired_difference([(1, 1)] * 12 + [(-1, 1)] * 2 + [(0, 1)] * 26)
    assert get_value_and_bounds(estimate) == pytest.approx(
        (25, 100 * (up - down - margin), 100 * (up - down + margin))
    )


def test_duplicated_observations_do_not_narrow_interval():
    assert get_value_and_bounds(estimate_rate([(50, 50), (0, 50)] * 4)) == pytest.approx(
        get_value_and_bounds(estimate_rate([(1, 1), (0, 1)] * 4))
    )
    assert get_value_and_bounds(estimate_paired_difference([(50, 50), (0, 50)] * 4)) == pytest.approx(
        get_value_and_bounds(estimate_paired_difference([(1, 1), (0, 1)] * 4))
    )


def test_correlated_clusters_narrow_difference():
    first = {str(fact): (4 * (fact % 2), 4) for fact in range(40)}
    unpaired = {f"other {fact}": counts for fact, counts in first.items()}
    assert (
        estimate_rate_difference(first, first)["high"] < estimate_rate_difference(first, unpaired)["high"] / 3
    )


@given(COUNTS_BY_FACT, COUNTS_BY_FACT)
def test_interval_is_nonempty_in_range_and_contains_estimate(first, second):
    differences = [(2 * hits - n, n) for hits, n in first.values()]
    for estimate, floor in (
        (estimate_rate(first.values()), 0),
        (estimate_paired_difference(differences), -100),
        (estimate_rate_difference(first, second), -100),
    ):
        value, low, high = get_value_and_bounds(estimate)
        assert floor <= low <= value <= high <= 100
        assert high - low > 1


@given(COUNTS_BY_FACT, COUNTS_BY_FACT)
def test_difference_is_antisymmetric(first, second):
    value, low, high = get_value_and_bounds(estimate_rate_difference(first, second))
    assert get_value_and_bounds(estimate_rate_difference(second, first)) == pytest.approx(
        (-value, -high, -low)
    )


def test_paired_coverage_at_every_discordance_rate():
    for up in range(11):
        for down in range(11 - up):
            samples = iter_paired_samples(8, up / 10, down / 10)
            assert (
                sum(
                    probability
                    for probability, estimate in samples
                    if contains_value(estimate, (up - down) / 10)
                )
                >= 0.93
            )


@pytest.mark.parametrize("rates", [(0.02, 0.02), (0.5, 0.5), (0.65, 0.23), (0.98, 0.02)])
@pytest.mark.parametrize("shares_facts", [True, False])
def test_difference_coverage_with_heterogeneous_facts(rates, shares_facts):
    rng = random.Random(0)

    def sample_counts(mean_rate, names):
        fact_rates = {name: rng.betavariate(mean_rate, 1 - mean_rate) for name in names}
        return {name: (sum(rng.random() < fact_rates[name] for _ in range(4)), 4) for name in names}

    names = ("abcdefgh", "abcdefgh") if shares_facts else ("abcd", "efgh")
    covered_count = sum(
        contains_value(estimate_rate_difference(*map(sample_counts, rates, names)), rates[0] - rates[1])
        for _ in range(500)
    )
    assert covered_count >= 0.93 * 500


@pytest.mark.parametrize(("size", "discordance"), [(8, 0), (40, 0), (40, 0.2)])
def test_detectable_difference_has_eighty_percent_power(size, discordance):
    effect = compute_detectable_effect(size, discordance) / 100
    down = (1 - effect) * discordance / 2
    power = sum(
        probability
        for probability, estimate in iter_paired_samples(size, effect + down, down)
        if estimate["low"] > 0
    )
    assert 0.7 < power < 0.9


def test_three_facts_have_no_detectable_difference():
    assert compute_detectable_effect(3, 0) is None
    assert not is_significant(estimate_paired_difference([(1, 1)] * 3))


def test_only_independent_group_members_narrow_interval():
    rng = random.Random(0)

    def sample_pair():
        return rng.choice([1, 0, 0, 0, -1]), 1

    def get_width(estimate):
        return estimate["high"] - estimate["low"]

    pairs = [sample_pair() for _ in range(40)]
    assert get_value_and_bounds(
        estimate_grouped_difference([[pair] * 10 for pair in pairs])
    ) == pytest.approx(get_value_and_bounds(estimate_paired_difference(pairs)))
    assert (
        get_width(estimate_grouped_difference([[sample_pair() for _ in range(10)] for _ in pairs]))
        < get_width(estimate_paired_difference(pairs)) / 2
    )


@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
def test_grouped_coverage_at_any_intragroup_correlation(correlation):
    rng = random.Random(1)

    def sample_group():
        shared_sample = rng.random()
        samples = (shared_sample if rng.random() < correlation else rng.random() for _ in range(6))
        return [((sample < 0.2) - (sample > 0.9), 1) for sample in samples]

    assert (
        sum(
            contains_value(estimate_grouped_difference([sample_group() for _ in range(20)]), 0.1)
            for _ in range(400)
        )
        >= 372
    )


def test_mean_uses_t_interval_on_group_means():
    values = [0.3, 1.9, -0.4, 2.2, 1.1]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert get_value_and_bounds(
        estimate_mean([[(value, 1), (3 * value, 3)] for value in values])
    ) == pytest.approx((1.02, *expected), abs=1e-3)
    assert estimate_mean([[(2, 1)]]) == {"value": 2, "low": None, "high": None, "n": 1}
    assert [compute_t_quantile(k) for k in range(1, 60)] == pytest.approx(
        stats.t.ppf(0.975, range(1, 60)), rel=2e-3
    )


def test_excludes_zero_uses_bounds_when_present():
    estimate = {"value": 30, "low": 10, "high": 50, "n": 40}
    assert is_significant(estimate)
    assert is_significant(estimate | {"bounds": [5, 60]})
    assert not is_significant(estimate | {"bounds": [-5, 60]})
    assert not is_significant(estimate | {"bounds": None})
