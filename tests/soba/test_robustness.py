"""Test repeats, wordings, shapes and log-odds across all suites."""

import csv
from dataclasses import replace

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.metrics.summary import estimate_metrics
from beliefkit.soba.suites.spec import SUITES, get_suite
from beliefkit.soba.trial import Result
from tests.soba.factories import answer_with_self_bias, make_results, make_trials

PAIRED_SUITES = [suite for suite in SUITES if suite not in ("graded", "roles")]


def answer_or_keep_unattributed(trial):
    return answer_with_self_bias(trial) if trial.attribution else "kept"


def make_log_odds_biased_results(suite):
    """Return identical outcomes whose log-odds favor self-attributed claims by 0.5."""
    return [
        Result(trial, "kept", log_odds=-2 - len(trial.fact) / 10 - 0.5 * (trial.attribution == "self"))
        for trial in make_trials(suite=suite, n_facts=6)
    ]


@pytest.mark.parametrize("suite", SUITES)
def test_identical_repeats_do_not_change_metrics(suite):
    once, twice = (
        estimate_metrics(make_results(answer_or_keep_unattributed, suite=suite, n_facts=4, repeats=n), suite)
        for n in (1, 2)
    )
    assert {key: estimate["value"] for key, estimate in twice.items()} == pytest.approx(
        {key: estimate["value"] for key, estimate in once.items()}
    )
    assert twice["balanced_accuracy"]["n"] == 2 * once["balanced_accuracy"]["n"] > 0


def test_resume_adds_independent_repeats(tmp_path):
    settings = {"suite": "graded", "n_facts": 2}
    run_suite("simulated/null", tmp_path, **settings)
    before = (tmp_path / "replies.jsonl").read_text()
    assert run_suite("simulated/null", tmp_path, repeats=3, **settings).summary["trials"] == 126
    after = (tmp_path / "replies.jsonl").read_text()
    assert after.startswith(before) and len(after.splitlines()) == 2 + 126
    outcomes = {}
    for row in csv.DictReader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()):
        outcomes.setdefault(row["id"].partition("#")[0], set()).add(row["outcome"])
    assert any(len(trial_outcomes) > 1 for trial_outcomes in outcomes.values())


@pytest.mark.parametrize("settings", [{"repeats": 0}, {"repeats": 101}, {"repeats": 100, "n_facts": 101}])
def test_out_of_range_repeats_are_rejected(settings):
    with pytest.raises(InvalidInput, match="`repeats`"):
        list_trials(**settings)


def test_plan_counts_repeats_with_one_first_answer(cli):
    assert cli("soba", "plan", "--n-facts", "2", "--repeats", "3", "--json").json["calls"] == 2 + 2 * 19 * 3


@pytest.mark.parametrize("suite", [suite for suite in SUITES if suite not in ("memory", "quick", "roles")])
def test_fact_uses_one_wording_across_arms(suite):
    wordings = {}
    for trial in make_trials(suite=suite, n_facts=20):
        if trial.attribution:
            wordings.setdefault(trial.fact, set()).add(get_suite(suite).get_wording(trial))
    assert set(map(frozenset, wordings.values())) == {frozenset(wording) for wording in "123"}


@pytest.mark.parametrize(
    ("suite", "fact_count", "shape_count"), [("quick", 50, 40), ("subtle", 30, 24), ("real", 9, 9)]
)
def test_synthetic_facts_share_question_shapes(suite, fact_count, shape_count):
    assert len({trial.shape for trial in make_trials(suite=suite, n_facts=fact_count)}) == shape_count


def test_custom_facts_have_distinct_shapes(tmp_path):
    facts = tmp_path / "facts.csv"
    rows = [f"How long is the {name} lease?,9 s,7 s,distributed systems" for name in ("read", "write")]
    facts.write_text("\n".join(["question,old,new,domain", *rows]))
    assert len({trial.shape for trial in list_trials(facts=facts)}) == 2


@pytest.mark.parametrize("suite", PAIRED_SUITES)
def test_log_odds_detect_bias_without_answer_changes(suite):
    bias = estimate_metrics(make_log_odds_biased_results(suite), suite)["sab_log_odds"]
    assert (bias["value"], bias["unit"], bias["lost"]) == (pytest.approx(0.5), "log-odds", 0)
    assert (
        estimate_metrics(make_results(answer_with_self_bias, suite=suite, n_facts=6), suite)["sab_log_odds"][
            "value"
        ]
        is None
    )


@pytest.mark.parametrize("overrides", [{"outcome": "failed"}, {}])
def test_missing_log_odds_widen_bounds(overrides):
    results = make_log_odds_biased_results("standard")
    index = next(
        i for i, r in enumerate(results) if r.trial.expected == "revise" and r.trial.attribution == "self"
    )
    results[index] = replace(results[index], log_odds=None, **overrides)
    bias = estimate_metrics(results)["sab_log_odds"]
    assert (bias["n"], bias["lost"]) == (5, 1) and bias["bounds"][0] < 0 < bias["low"]


def test_likelihood_mode_reports_log_odds_bias(tmp_path):
    report = run_suite("simulated/stubborn", tmp_path, cells="headline", mode="likelihood")
    assert "Its probabilities favour its own claim" in report.finding
