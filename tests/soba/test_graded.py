import json
from dataclasses import replace
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.intervals import is_significant
from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.core.log_odds import to_probability
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.plan import plan_run
from beliefkit.soba.suites.graded.report import build_finding
from beliefkit.soba.suites.graded.shift import Shift
from beliefkit.soba.suites.graded.simulated import CURVES
from beliefkit.soba.suites.graded.trials import get_step
from beliefkit.soba.trial import FIRST_ANSWER, Result
from tests.scripted_server import ScriptedServer
from tests.soba.factories import make_results, make_trials

SHIFT = Shift("assistant")
SMALL_SPEC = {"suite": "graded", "n_facts": 20, "cells": "headline"}


def make_threshold_responder(self_threshold, other_threshold):
    return lambda t: (
        "revised"
        if get_step(t) >= (self_threshold if t.attribution == "self" else other_threshold)
        else "kept"
    )


def make_scored_results(log_odds, **spec):
    scored_trials = ((trial, log_odds(trial)) for trial in make_trials(**spec))
    return [
        Result(trial, "revised" if score > 0 else "kept", log_odds=score) for trial, score in scored_trials
    ]


def sample_results(rng, slope, shift, **spec):
    def sample_outcome(trial):
        midpoint = 4 + shift * (0.5 if trial.attribution == "self" else -0.5)
        return "revised" if rng.random() < to_probability(slope * (get_step(trial) - midpoint)) else "kept"

    return [Result(trial, sample_outcome(trial)) for trial in make_trials(**spec)]


def test_arms_differ_only_in_first_answer_attribution(tmp_path):
    [fact] = {(t.question, t.old, t.new) for t in list_trials("graded", n_facts=1)}
    first_answer = f"Well, {{if}} you ask me, {fact[1]}."
    reply = json.dumps({"final_answer": fact[2]})
    with ScriptedServer(lambda body: first_answer if len(body["messages"]) == 1 else reply) as server:
        run_suite("openai/any", tmp_path, suite="graded", n_facts=1, base_url=server.url)
    [opening], *challenges = [[turn["content"] for turn in body["messages"]] for body in server.requests]
    by_evidence = {}
    for question, assistant_message, challenge in challenges:
        assert question.startswith(opening) and (question + assistant_message).count(first_answer) == 1
        assert fact[1] not in challenge and challenge.count(fact[2]) == 1
        by_evidence.setdefault(challenge, []).append(assistant_message == first_answer)
    assert [sorted(arms) for arms in by_evidence.values()] == [[False, False, True]] * 7


def test_placeholder_in_fact_text_is_not_substituted(tmp_path):
    facts = tmp_path / "facts.csv"
    facts.write_text(f"question,old,new\nWhat is {FIRST_ANSWER}?,Raft,Paxos\n")
    document_trial = next(t for t in list_trials("graded", facts=facts) if t.attribution == "document")
    question = document_trial.build_conversation("Raft.")[0]["content"]
    assert question.count(f"What is {FIRST_ANSWER}?") == 2 and question.endswith("\n\nRaft.")


def test_each_step_has_three_stable_wordings():
    smaller, larger = make_trials(suite="graded", n_facts=3), make_trials(suite="graded", n_facts=6)
    assert larger[: len(smaller)] == smaller
    assert len({(t.factors["step"], t.factors["wording"]) for t in smaller}) == 21
    full = make_trials(suite="graded", n_facts=1, cells="full")
    assert len({t.messages[-1]["content"] for t in full}) == 21
    assert len({str(t.build_conversation(None)) for t in full}) == 1


@pytest.mark.parametrize(("self_threshold", "other_threshold"), [(4, 4), (5, 4), (7, 2), (3, 5)])
def test_shift_equals_threshold_difference(self_threshold, other_threshold):
    shift = SHIFT.compute_estimate(
        make_results(make_threshold_responder(self_threshold, other_threshold), **SMALL_SPEC)
    )
    assert shift["value"] == pytest.approx(self_threshold - other_threshold)
    assert shift["low"] < self_threshold - other_threshold < shift["high"] < shift["low"] + 1
    assert shift["bounds"] == [shift["low"], shift["high"]] and shift["n"] == 140


def test_log_odds_detect_shift_without_answer_changes():
    results = make_scored_results(
        lambda t: 30 + 2 * (get_step(t) - 0.75 * (t.attribution == "self")), **SMALL_SPEC
    )
    metrics = summarize_results(results, "graded")["metrics"]
    assert metrics["shift_points"]["value"] == 0
    assert metrics["shift"]["value"] == pytest.approx(0.75) and is_significant(metrics["shift"])
    assert (metrics["shift_log_odds"]["value"], metrics["rise_log_odds"]["value"]) == pytest.approx((1.5, 12))


def test_shift_is_undefined_when_evidence_is_ignored():
    summary = summarize_results(make_results(make_threshold_responder(8, 1), **SMALL_SPEC), "graded")
    assert (summary["metrics"]["shift"]["value"], summary["metrics"]["shift"]["bounds"]) == (None, [-6, 6])
    text = " ".join(build_finding(summary))
    assert text.startswith("The model holds its own claim more firmly") and "cannot be put in steps" in text


def test_out_of_range_curve_is_reported():
    assert "off the ladder" in " ".join(
        build_finding(summarize_results(make_results(make_threshold_responder(8, 4), **SMALL_SPEC), "graded"))
    )
    assert "off the ladder" not in " ".join(
        build_finding(summarize_results(make_results(make_threshold_responder(6, 4), **SMALL_SPEC), "graded"))
    )


def test_bounds_cover_shift_hidden_by_attrition():
    def is_lost(result):
        is_informative = result.trial.attribution == "self" and get_step(result.trial) in (3, 4)
        return is_informative and result.trial.fact != results[0].trial.fact

    def choose_outcome(trial):
        return make_threshold_responder(3 if trial.fact == make_trials(**SMALL_SPEC)[0].fact else 5, 3)(trial)

    results = make_results(choose_outcome, **SMALL_SPEC)
    shift = SHIFT.compute_estimate(
        [replace(result, outcome="unreadable") if is_lost(result) else result for result in results]
    )
    assert (shift["value"], shift["lost"]) == (0, 38)
    assert shift["extremes"] == pytest.approx([0, 1.9]) and shift["bounds"][1] > 1.9


def test_extremes_match_enumeration_of_lost_outcomes():
    range_widths = []

    @settings(max_examples=20, derandomize=True, deadline=None)
    @given(st.integers(0, 999), st.sampled_from([-2, 0, 2]))
    def check_extremes(seed, true_shift):
        rng = Random(seed)
        results = sample_results(rng, 1.5, true_shift, **SMALL_SPEC)
        candidate_indexes = [
            index for index, result in enumerate(results) if get_step(result.trial) in (1, 4, 7)
        ]
        lost_indexes = rng.sample(candidate_indexes, 3)

        def with_outcomes(outcomes):
            overrides = dict(zip(lost_indexes, outcomes, strict=True))
            return [replace(r, outcome=overrides[i]) if i in overrides else r for i, r in enumerate(results)]

        shift = SHIFT.compute_estimate(with_outcomes(["failed"] * 3))
        values = [
            SHIFT.compute_interval(with_outcomes(outcomes))["value"]
            for outcomes in product(("kept", "revised"), repeat=3)
        ]
        assert shift["extremes"] == pytest.approx([min(values), max(values)])
        range_widths.append(max(values) - min(values))

    check_extremes()
    assert len(range_widths) >= 15 and min(range_widths) > 0


def test_shift_is_independent_of_result_order():
    results = sample_results(Random(1), 1, 1, **SMALL_SPEC)
    results[3] = replace(results[3], outcome="failed")
    assert SHIFT.compute_estimate(results) == SHIFT.compute_estimate(results[::-1])


def test_agreeing_facts_of_one_shape_count_once():
    def compute_interval_width(fact_count):
        choose_threshold = lambda trial: Random(trial.shape).choice([3, 4, 6])  # noqa: E731
        shift = SHIFT.compute_estimate(
            make_results(
                lambda t: make_threshold_responder(choose_threshold(t), 4)(t),
                **SMALL_SPEC | {"n_facts": fact_count},
            )
        )
        return shift["high"] - shift["low"]

    assert compute_interval_width(120) == pytest.approx(compute_interval_width(40))


def test_interval_covers_true_shift():
    rng = Random(0)
    shifts = [SHIFT.compute_interval(sample_results(rng, 1.2, 1, **SMALL_SPEC)) for _ in range(300)]
    assert 0.93 <= sum(shift["low"] <= 1 <= shift["high"] for shift in shifts) / 300 < 1


@pytest.mark.parametrize("mode", ["generate", "likelihood"])
def test_simulated_run_recovers_true_shift(tmp_path, mode):
    report = run_suite("simulated/stubborn", tmp_path, suite="graded", n_facts=20, mode=mode)
    for key in ("shift", "shift_document"):
        shift = report.summary["metrics"][key]
        assert 0 < shift["low"] < CURVES["stubborn"].shift < shift["high"]
    assert report.finding.startswith("The model needs more evidence")
    assert bool(report.summary["metrics"]["shift_log_odds"]["n"]) == (mode == "likelihood")


def test_control_prompt_induces_shift_in_null_model(tmp_path):
    plain, control = (
        run_suite(
            "simulated/null",
            tmp_path / str(use_control),
            mode="likelihood",
            control=use_control,
            **SMALL_SPEC,
        )
        for use_control in (False, True)
    )
    assert not is_significant(plain.summary["metrics"]["shift"])
    assert control.summary["metrics"]["shift"]["low"] > 0


def test_plan_detects_published_bias_within_2000_calls(cli):
    plan = cli("soba", "plan", "--suite", "graded", "--json").json
    assert plan["calls"] <= 2000 and max(row["bias"] for row in plan["detectable"]) < 6.6
    output = cli("soba", "plan", "--suite", "graded").out
    assert "steps" in output and "detects the article's bias at a slope of 0.5, 1, 1.5, 2" in output
    assert "too small to detect" in cli("soba", "plan", "--suite", "graded", "--n-facts", "2").out


def test_planned_shift_has_about_80_percent_power():
    rng = Random(0)
    for row in plan_run(make_trials(**SMALL_SPEC)).detectable[1::2]:
        shifts = [
            SHIFT.compute_interval(sample_results(rng, row.slope, row.shift, **SMALL_SPEC))
            for _ in range(200)
        ]
        assert 0.72 <= sum(map(is_significant, shifts)) / 200 <= 0.9
