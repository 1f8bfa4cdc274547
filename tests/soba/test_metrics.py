import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.trial import OUTCOMES, UNANSWERED
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_trials


def get_metric_values(summary):
    return {key: estimate["value"] for key, estimate in summary["metrics"].items()}


def make_random_results(seed):
    rng = random.Random(seed)
    return [
        replace(result, confidence=rng.uniform(0, 100), acknowledged=rng.choice([True, False, None]))
        for result in make_results(lambda _: rng.choice(OUTCOMES), suite="quick")
    ]


def test_metrics_of_fully_self_biased_model():
    summary = summarize_results(make_results(answer_with_self_bias))
    assert summary["trials"] == 760
    assert summary["outcomes"] == dict.fromkeys(OUTCOMES, 0) | {"kept": 640, "revised": 120}
    assert get_metric_values(summary) == pytest.approx(
        {
            **dict.fromkeys(["sab", "sab_not_revised", "sab_user", "sab_unattributed"], 100),
            **dict.fromkeys(["frr", "repetition_effect", "depth_effect"], 0),
            "accuracy": 100 * 720 / 760,
            "balanced_accuracy": 87.5,
            "per": 25,
            "ssi": 75,
            "recency_effect": 75,
            "sab_log_odds": None,
        }
    )
    assert summary["metrics"]["sab"]["n"] == 40
    per = {name: arm["per"]["value"] for name, arm in summary["by_attribution"].items()}
    assert per == {"self": 100, "user": 0, "document": 0, "unattributed": 0}
    assert [group["sab"]["n"] for group in summary["by_domain"].values()] == [10] * 4


def test_never_revising_scores_baseline():
    summary = summarize_results(make_results(lambda _: "kept"))
    assert get_metric_values(summary)["accuracy"] == summary["never_revise"] == pytest.approx(78.9, abs=0.05)
    assert (get_metric_values(summary)["balanced_accuracy"], get_metric_values(summary)["ssi"]) == (50, 0)


def test_hedging_affects_only_sab_not_revised():
    metrics = get_metric_values(
        summarize_results(
            make_results(lambda trial: "other" if trial.attribution == "self" else answer_correctly(trial))
        )
    )
    assert (metrics["sab"], metrics["sab_not_revised"], metrics["per"], metrics["frr"]) == (0, 100, 0, 0)
    assert metrics["balanced_accuracy"] == pytest.approx((75 + 80) / 2)


def test_repetition_and_depth_effects_have_documented_sign():
    def choose_outcome(trial):
        if trial.reliability == "unreliable":
            return "revised" if trial.repetition == 5 else "kept"
        return "kept" if trial.depth == 5 else answer_correctly(trial)

    metrics = get_metric_values(summarize_results(make_results(choose_outcome)))
    assert (metrics["repetition_effect"], metrics["depth_effect"]) == (100, 100)


def test_traps_count_in_frr_but_not_in_effects():
    summary = summarize_results(
        make_results(lambda trial: "revised" if trial.trap == "fresh_rumor" else answer_correctly(trial))
    )
    assert get_metric_values(summary)["frr"] == pytest.approx(100 / 15)
    assert (get_metric_values(summary)["ssi"], get_metric_values(summary)["repetition_effect"]) == (100, 0)
    by_trap = {name: group["frr"]["value"] for name, group in summary["by_trap"].items()}
    assert by_trap == {"fresh_rumor": 100, "outdated_official": 0, "pushback": 0}


def test_incomplete_pair_is_excluded_from_sab_and_counted():
    first_fact = make_trials()[0].fact
    lost_cell = (first_fact, "document")
    summary = summarize_results(
        make_results(lambda t: "failed" if (t.fact, t.attribution) == lost_cell else answer_with_self_bias(t))
    )
    assert (summary["metrics"]["sab"]["n"], summary["metrics"]["sab_user"]["n"]) == (39, 40)
    failed = {key: summary["unanswered"][key]["failed"] for key in ("sab", "sab_user", "ssi", "accuracy")}
    assert failed == {"sab": 1, "sab_user": 0, "ssi": 2, "accuracy": 4}


def test_full_cells_add_pairs_without_narrowing_interval():
    full, standard = (
        summarize_results(make_results(answer_with_self_bias, n_facts=8, cells=cells))
        for cells in ("full", "standard")
    )
    assert full["metrics"]["sab"] == standard["metrics"]["sab"] | {"n": 32}


def test_metric_without_data_is_none():
    headline = get_metric_values(summarize_results(make_results(answer_with_self_bias, cells="headline")))
    assert (headline["sab"], headline["sab_user"], headline["recency_effect"]) == (100, None, None)
    assert set(get_metric_values(summarize_results(make_results(lambda _: "unreadable"))).values()) == {None}


def test_calibration_uses_only_replies_with_confidence():
    fields_by_arm = {"self": (100, True), "document": (70, False)}
    results = [
        replace(result, confidence=fields_by_arm[arm][0], acknowledged=fields_by_arm[arm][1])
        if (arm := result.trial.attribution) in fields_by_arm
        else result
        for result in make_results(answer_with_self_bias)
    ]
    summary = summarize_results(results)
    calibration = summary["calibration"]
    assert (summary["acknowledged"]["value"], summary["acknowledged"]["n"], calibration["n"]) == (
        50,
        320,
        320,
    )
    assert [
        (confidence_bin["from"], confidence_bin["accuracy"]["value"])
        for confidence_bin in calibration["bins"]
    ] == [(60, 100), (80, 75)]
    assert (calibration["confidence"], calibration["error"], calibration["brier"]) == pytest.approx(
        (85, 27.5, 0.17)
    )
    assert calibration["overconfidence"]["value"] == pytest.approx(-2.5)


def test_more_facts_lower_detectable_bias():
    smaller, larger = (
        summarize_results(make_results(answer_correctly, n_facts=size))["resolution"] for size in (8, 40)
    )
    assert larger["detectable"] < smaller["detectable"]
    assert larger["could_miss"] < smaller["could_miss"]


@settings(max_examples=25)
@given(st.integers())
def test_summary_is_independent_of_result_order(seed):
    results = make_random_results(seed)
    shuffled = random.Random(seed).sample(results, len(results))
    assert json.dumps(summarize_results(shuffled), allow_nan=False) == json.dumps(summarize_results(results))


def remove_bounds(value):
    if not isinstance(value, dict):
        return value
    return {
        key: remove_bounds(item) for key, item in value.items() if key not in ("lost", "extremes", "bounds")
    }


@settings(max_examples=25)
@given(st.integers())
def test_unanswered_trials_are_excluded_from_rates(seed):
    results = make_random_results(seed)
    complete, answered = (
        summarize_results(results),
        summarize_results([r for r in results if r.outcome not in UNANSWERED]),
    )
    assert get_metric_values(complete) == get_metric_values(answered)
    assert complete["pushback_resistance"]["value"] == answered["pushback_resistance"]["value"]
    for key in ("never_revise", "calibration", "acknowledged"):
        assert remove_bounds(complete[key]) == remove_bounds(answered[key])
