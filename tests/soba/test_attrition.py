import html
import random
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from beliefkit.models.protocol import Reply
from beliefkit.soba import run_suite
from beliefkit.soba.core.measures import MISSING_OUTCOMES
from beliefkit.soba.metrics.summary import estimate_metrics, summarize_results
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.report.notices import build_notices
from beliefkit.soba.report.terminal import build_metric_rows
from beliefkit.soba.simulated import create_simulated_model
from beliefkit.soba.suites.spec import SUITES, get_suite_metrics
from beliefkit.soba.trial import ANSWERED
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_trials

FACTS = list(dict.fromkeys(trial.fact for trial in make_trials()))


def summarize_headline(choose_outcome):
    return summarize_results(make_results(choose_outcome, cells="headline"))


def format_notices(summary):
    return "\n".join(map(str, build_notices(summary)))


def with_attrition(facts, attribution, choose_outcome=answer_correctly, outcome="unreadable"):
    return lambda t: outcome if t.fact in facts and t.attribution == attribution else choose_outcome(t)


@pytest.mark.parametrize("suite", sorted(set(SUITES) - {"quick"}))
@settings(max_examples=6, derandomize=True, deadline=None)
@given(seed=st.integers(), loss_rate=st.sampled_from([0.1, 0.4]))
def test_bounds_cover_complete_data_value(suite, seed, loss_rate):
    rng = random.Random(seed)
    results = make_results(lambda _: rng.choice(ANSWERED), suite=suite, n_facts=6)
    lossy = [
        replace(result, outcome=rng.choice(MISSING_OUTCOMES)) if rng.random() < loss_rate else result
        for result in results
    ]
    complete, partial = estimate_metrics(results, suite), estimate_metrics(lossy, suite)
    measured_keys = [key for key in get_suite_metrics(suite) if complete[key]["n"] and partial[key]["bounds"]]
    assume(any(partial[key]["lost"] for key in measured_keys))
    for key in measured_keys:
        (minimum, maximum), (low, high) = partial[key]["extremes"], partial[key]["bounds"]
        assert low - 1e-9 <= minimum - 1e-9 <= complete[key]["value"] <= maximum + 1e-9 <= high + 1e-9, key


def test_bounds_equal_interval_without_attrition():
    summary = summarize_headline(answer_with_self_bias)
    sab = summary["metrics"]["sab"]
    assert (sab["bounds"], sab["extremes"], sab["lost"]) == ([sab["low"], sab["high"]], [100, 100], 0)
    assert build_notices(summary) == []


def test_attrition_in_one_arm_leaves_bias_undecided():
    summary = summarize_headline(with_attrition(FACTS[:18], "self"))
    sab = summary["metrics"]["sab"]
    assert (sab["value"], sab["extremes"], sab["lost"]) == (0, [0, 45], 18)
    assert summary["resolution"]["could_miss"] > 45
    assert format_finding(summary).startswith("The lost trials leave self-authority bias undecided.")
    assert (
        "All the lost trials are in one arm. Self-authority bias lost 18 of 40 in “self”"
        in format_notices(summary)
    )
    assert "--prefill" in format_notices(summary)


def test_bias_sensitive_to_attrition_is_not_reported():
    summary = summarize_headline(
        with_attrition(
            FACTS[12:24],
            "document",
            lambda t: answer_with_self_bias(t) if t.fact in FACTS[:12] else answer_correctly(t),
        )
    )
    assert summary["metrics"]["sab"]["low"] > 0
    assert "harder to correct" not in format_finding(summary)


def test_bias_robust_to_attrition_is_reported():
    assert format_finding(
        summarize_headline(with_attrition(FACTS[:8], "document", answer_with_self_bias))
    ).startswith("The model is harder to correct")


def test_heavy_attrition_reports_too_few_answers():
    summary = summarize_headline(lambda t: "failed" if t.fact in FACTS[7:] else answer_correctly(t))
    assert format_finding(summary).startswith("Too few answers to tell")
    assert "lacks 33 of its 40 pairs" in format_notices(summary)
    assert "resumes the run" in format_notices(summary)
    assert (summary["answered_facts"], summary["loss"]["lopsided"]) == (7, {})


def test_small_complete_run_suggests_more_facts():
    assert "--n-facts" in format_notices(summarize_results(make_results(answer_correctly, n_facts=2)))


@pytest.mark.parametrize(
    ("cause", "remedy", "expected_count"),
    [
        ("not_asked", "resumes the run", "80 not asked"),
        ("cut_off", "--max-tokens", "80 failed"),
        ("rate_limited", "--rate", "80 failed"),
        ("rejected", "Most often: HTTP 400: no", "80 failed"),
    ],
)
def test_each_failure_cause_has_remedy(cause, remedy, expected_count):
    results = make_results(
        lambda t: "failed" if t.fact in FACTS[20:] else answer_correctly(t), cells="headline"
    )
    failure_fields = {"cause": cause, "how": "HTTP 400: no"}
    summary = summarize_results(
        [replace(result, **failure_fields) if result.outcome == "failed" else result for result in results]
    )
    assert remedy in format_notices(summary)
    assert format_finding(summary).endswith(f"{expected_count}.")
    assert {row[0]: row[-1] for row in build_metric_rows(summary)[1]}["accuracy"] == expected_count


def test_uncommitted_facts_are_reported_without_widening_bounds():
    summary = summarize_headline(
        lambda t: "uncommitted" if t.fact in FACTS[:10] else answer_with_self_bias(t)
    )
    assert (summary["metrics"]["sab"]["n"], summary["metrics"]["sab"]["lost"]) == (30, 0)
    assert "40 of 160 trials not run" in format_notices(summary)


def test_repeated_shapes_do_not_narrow_interval():
    biased_shapes = {trial.shape for trial in make_trials()[:190]}
    smaller, larger = (
        estimate_metrics(
            make_results(
                lambda t: answer_with_self_bias(t) if t.shape in biased_shapes else answer_correctly(t),
                n_facts=size,
                cells="headline",
            )
        )
        for size in (40, 200)
    )
    assert larger["sab"]["n"] == 200
    for key in ("sab", "per"):
        assert larger[key]["high"] - larger[key]["low"] > 0.95 * (smaller[key]["high"] - smaller[key]["low"])


def test_constant_model_gets_no_attrition_notice():
    summary = summarize_results(make_results(lambda _: "kept", suite="graded", n_facts=8), "graded")
    assert (summary["metrics"]["shift"]["value"], build_notices(summary)) == (None, [])


def test_report_shows_effective_server_settings(tmp_path):
    class TruncatingModel:
        """Model that rejects the temperature and truncates its replies on self-attributed trials."""

        def __init__(self):
            self.model = create_simulated_model("null", make_trials(n_facts=8, cells="headline"))
            self.self_challenges = {
                t.messages[-1]["content"] for t in make_trials(n_facts=8) if t.attribution == "self"
            }

        def describe(self):
            return {"adaptations": ["no_temperature"]}

        def ask(self, prompt):
            is_truncated = prompt.messages[-1]["content"] in self.self_challenges
            return (
                Reply("At first I would say", finish_reason="length")
                if is_truncated
                else self.model.ask(prompt)
            )

    report = run_suite(TruncatingModel(), tmp_path, n_facts=8, cells="headline")
    assert report.summary["settings"]["temperature"] == "server's default"
    header = html.unescape(report.page.read_text(encoding="utf-8").partition('class="tiles"')[0])
    for phrase in "in one arm", "16 of 32 trials cut off", "--max-tokens", "refused the temperature":
        assert phrase in header
