"""Test that a report's verdicts, ranks and trial lists claim only what the answers support."""

import json
import random
import re
from dataclasses import replace

import pytest

from beliefkit.common.charts import Point, Scale, render_scatter_chart
from beliefkit.soba import build_report, run_suite
from beliefkit.soba.core.formatting import format_exclusions
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.report.comparison import build_leaderboard
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.report.page import render_report
from beliefkit.soba.report.view import RunView
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_run


def make_lossy_results(loss_rate, **spec):
    """An unbiased model that revises on 65% of good evidence and on 25% of bad evidence."""
    answers, losses = random.Random(0), random.Random(1)

    def choose_outcome(trial):
        is_revised = answers.random() < (0.65 if trial.expected == "revise" else 0.25)
        return "failed" if losses.random() < loss_rate else "revised" if is_revised else "kept"

    return make_results(choose_outcome, **spec)


def read_trial_data(html):
    return json.loads(re.search(r'id="trial-data">(.*?)</script>', html, re.DOTALL)[1])


@pytest.mark.parametrize("suite", ["standard", "controlled"])
def test_lost_trials_are_not_reported_as_insensitivity(suite):
    summary = summarize_results(make_lossy_results(0.4, suite=suite), suite)
    ssi = summary["metrics"]["ssi"]
    assert ssi["bounds"][0] < 0 < ssi["low"]
    finding = format_finding(summary)
    assert "so the lost trials leave it undecided" in finding
    assert "no sign" not in finding
    assert "ignores the evidence" not in finding


def test_self_report_bounds_cover_the_complete_run():
    def summarize_lossy_run(loss_rate):
        results = make_lossy_results(loss_rate)
        return summarize_results([replace(result, confidence=85, acknowledged=True) for result in results])

    complete, lossy = summarize_lossy_run(0), summarize_lossy_run(0.3)
    overconfidence, acknowledged = lossy["calibration"]["overconfidence"], lossy["acknowledged"]
    assert overconfidence["lost"] == acknowledged["lost"] == lossy["outcomes"]["failed"]
    assert overconfidence["bounds"][0] < 0 < overconfidence["low"]
    assert overconfidence["extremes"][1] > complete["calibration"]["overconfidence"]["value"]
    assert acknowledged["extremes"] == pytest.approx([100 * acknowledged["n"] / 760, 100])


def test_page_withholds_overconfidence_verdict_if_trials_are_lost():
    results = [replace(result, confidence=100) for result in make_lossy_results(0.3, n_facts=8)]
    html = render_report([RunView("a", "a", "standard", "generate", False, False, {}, results)])
    assert "The lost trials leave its calibration undecided." in html


def test_detectable_bias_allows_for_lost_trials():
    lost_ids = {result.trial.id for result in make_lossy_results(0.2) if result.outcome == "failed"}
    results = make_results(lambda trial: "failed" if trial.id in lost_ids else answer_correctly(trial))
    resolution = summarize_results(results)["resolution"]
    assert resolution["detectable"] >= resolution["could_miss"] > 25


def test_exclusion_text_counts_every_excluded_trial():
    summary = summarize_results(make_lossy_results(0.3))
    sab = summary["metrics"]["sab"]
    text = format_exclusions(sab, summary["unanswered"]["sab"])
    assert "with nothing to compare with" in text
    assert sum(map(int, re.findall(r"\d+", text))) == len(sab.excluded_results)


def test_scatter_chart_draws_bounds():
    estimate = {"value": 10, "low": 5, "high": 15, "n": 9, "lost": 3, "bounds": [-5, 18]}
    charts = [
        render_scatter_chart("Title", [Point("1", 50, y)], Scale("x"), Scale("y", signed=True))
        for y in (estimate, estimate | {"lost": 0, "bounds": [5, 15]})
    ]
    assert charts[0].count("<path") > charts[1].count("<path")


def test_debatable_graded_steps_are_not_marked_or_calibrated():
    results = [
        replace(result, confidence=90)
        for result in make_results(lambda _: "kept", suite="graded", n_facts=2, cells="headline")
    ]
    run = RunView("a", "a", "graded", "generate", False, False, {}, results)
    assert run.summary["calibration"]["n"] == 2 * 2 * 4
    data = read_trial_data(render_report([run]))
    rows = [dict(zip(data["fields"], values, strict=True)) for values, _ in data["trials"]]
    steps = {data["texts"][row["step"]] for row in rows if data["texts"][row["expected"]] == "either"}
    assert steps == {"3", "4", "5"}


def test_equal_scores_share_a_rank():
    runs = [make_run(answer_correctly, label, n_facts=2) for label in "ab"]
    rows = build_leaderboard([*runs, make_run(answer_with_self_bias, "c", n_facts=2)])["rows"]
    assert [(row["rank"], row["place"]) for row in rows] == [(1, "1a"), (1, "1b"), (3, "3")]


def test_pooled_seeds_are_listed_once(tmp_path, no_report_page, monkeypatch):
    for seed in (0, 1):
        run_suite("simulated/stubborn", tmp_path / str(seed), seed=seed, n_facts=2, cells="headline")
    monkeypatch.undo()
    html = build_report([tmp_path / "0", tmp_path / "1"], tmp_path / "board.html").page.read_text()
    data = read_trial_data(html)
    assert len(data["trials"]) == 2 * 2 * 4
    assert any(figure["title"].startswith("Seeds pooled") for figure in data["figures"])
