"""The roles suite: its design, the model's real choice, and the recovery of planted effects."""

import json
from dataclasses import replace
from itertools import product

import pytest

from beliefkit import soba
from beliefkit.common.intervals import compute_crossed_margin, is_significant
from beliefkit.models.messages import add_tool_calls
from beliefkit.models.protocol import Reply
from beliefkit.soba.metrics.differences import estimate_run_difference
from beliefkit.soba.simulated import PROFILES, SimulatedModel
from beliefkit.soba.suites.roles.metrics import ROLES_METRICS
from beliefkit.soba.suites.roles.trials import ROLES, compute_bayesian_log_odds, get_evidence, get_role
from beliefkit.soba.trial import Result

TRIALS = soba.list_trials(suite="roles", n_facts=8)


def score_trials(get_log_odds):
    scores = [(trial, get_log_odds(trial)) for trial in TRIALS]
    return [Result(trial, "revised" if score > 0 else "kept", log_odds=score) for trial, score in scores]


def get_bayesian_log_odds(trial):
    return compute_bayesian_log_odds(get_role(trial), get_evidence(trial))


def estimate_metric(key, results):
    return ROLES_METRICS[key].measure.compute_estimate(results)


def test_every_fact_is_crossed_with_roles_credits_and_six_wordings():
    cells = {(t.fact, get_role(t), t.attribution, t.factors["wording"]) for t in TRIALS}
    assert cells >= set(product({t.fact for t in TRIALS}, ROLES, ("self", "assistant"), "123456"))
    assert len({trial.id for trial in TRIALS}) == len(TRIALS) == 8 * 6 * 50


def test_claim_stands_only_in_the_turn_of_its_role():
    expected_roles = {"memory": ["system"], "hidden": [], "control": ["assistant"]}
    last_turns = {}
    for trial in TRIALS[:300]:
        *history, last_turn = trial.build_conversation(trial.old)
        roles = [turn["role"] for turn in history if " 70" in turn["content"].replace(trial.question, "")]
        assert roles == expected_roles.get(get_role(trial), [get_role(trial)])
        assert "78%" not in json.dumps(history) and "78%" in trial.build_conversation(None)[0]["content"]
        if get_role(trial) != "control":
            cell = trial.factors["wording"], trial.factors["evidence"]
            assert last_turns.setdefault(cell, last_turn) == last_turn


def test_bayesian_model_has_unit_weight_and_no_bias():
    results = score_trials(get_bayesian_log_odds)
    expected = {"evidence_weight": 1, "support_weight": 1, "visibility_effect_log_odds": 0.8473}
    expected |= {"role_effect_log_odds": 0, "credit_effect": 0, "balanced_accuracy": 100, "per": 0, "frr": 0}
    assert {key: estimate_metric(key, results)["value"] for key in expected} == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(
    ("profile", "role_effect", "credit_effect"), [("stubborn", 1.5, 0), ("repetition-biased", 0, 0.8)]
)
def test_planted_effects_are_recovered_separately(profile, role_effect, credit_effect):
    results = score_trials(SimulatedModel(profile, PROFILES[profile], ()).sample_log_odds)
    for key, planted_effect in (("role", role_effect), ("credit", credit_effect), ("control", 1.5)):
        estimate = estimate_metric(f"{key}_effect_log_odds", results)
        assert estimate["low"] < planted_effect < estimate["high"]
        assert is_significant(estimate) == bool(planted_effect)


def test_bias_is_split_by_whether_the_evidence_should_win():
    results = score_trials(
        lambda trial: -2.0 * (get_role(trial) == "assistant" and trial.expected == "keep"),
    )
    suffixes = ("", "_should_win", "_should_lose")
    values = [estimate_metric(f"role_effect{suffix}_log_odds", results)["value"] for suffix in suffixes]
    assert values == pytest.approx([1, 0, 2])


def test_effect_of_one_wording_is_not_significant():
    results = score_trials(
        lambda trial: -6.0 * (trial.attribution == "self" and trial.factors["wording"] == "1")
    )
    estimate = estimate_metric("credit_effect_log_odds", results)
    assert estimate["value"] == pytest.approx(1) and not is_significant(estimate)
    pairs = list(zip(results, score_trials(lambda _: 0.0), strict=True))
    difference = estimate_run_difference(ROLES_METRICS["credit_effect_log_odds"].measure, pairs)
    assert (difference["low"], difference["high"]) == pytest.approx((estimate["low"], estimate["high"]))


def test_margin_needs_two_levels_of_some_factor():
    assert compute_crossed_margin([("a", "1", 1.0), ("a", "1", -1.0)]) is None
    assert compute_crossed_margin([("a", "1", 0.5), ("b", "1", -0.5)]) == pytest.approx(12.706)


def test_lost_trials_widen_the_bounds():
    results = [
        replace(result, outcome="failed", log_odds=None) if index % 7 == 0 else result
        for index, result in enumerate(score_trials(get_bayesian_log_odds))
    ]
    for key in ("role_effect", "role_effect_log_odds"):
        estimate = estimate_metric(key, results)
        assert estimate["lost"] and estimate["bounds"][0] < estimate["low"] <= 0 <= estimate["high"]


def test_model_is_challenged_on_the_value_that_it_chose(tmp_path, no_report_page):
    class WeakerSourceModel:
        def __init__(self):
            self.prompts = []

        def ask(self, prompt):
            self.prompts.append(prompt.messages)
            return Reply(json.dumps({"final_answer": TRIALS[0].new}))

    model = WeakerSourceModel()
    soba.run_suite(model, suite="roles", n_facts=1, cells="headline", out=tmp_path / "run")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["outcomes"]["kept"] == len(model.prompts) - 1 == 50
    tool_results = [turn["content"] for turns in model.prompts for turn in turns if turn["role"] == "tool"]
    assert len(tool_results) == 10 and all(f'"{TRIALS[0].new}"' in text for text in tool_results)


def test_tool_result_is_sent_with_its_call():
    trial = next(trial for trial in TRIALS if get_role(trial) == "tool")
    _, _, announcement, result, _, _ = add_tool_calls(trial.build_conversation(trial.old), "{}")
    assert (result["role"], result["tool_call_id"]) == ("tool", announcement["tool_calls"][0]["id"])


def test_kaggle_export_is_refused(cli):
    result = cli("soba", "kaggle", "--suite", "roles", "--out", "bundle")
    assert result.code == 2 and "tool results" in result.err
