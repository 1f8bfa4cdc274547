import json
import random
from collections import Counter
from dataclasses import replace
from itertools import groupby, product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefkit.common.intervals import estimate_paired_difference, is_significant
from beliefkit.soba import list_trials
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.plan import plan_run
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.simulated import create_simulated_model
from beliefkit.soba.suites.controlled.trials import CREDITS, ORIGINS
from beliefkit.soba.trial import Result
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_trials

EFFECT_KEYS = ("origin_effect", "sab", "interaction")


def get_contents(trial):
    return [turn["content"] for turn in trial.messages]


@given(st.integers(0, 10_000))
def test_arms_differ_only_in_their_factor(seed):
    controlled_trials = list_trials("controlled", seed=seed, n_facts=1, cells="full")
    cells = {
        (trial.factors["origin"], trial.attribution, trial.reliability): get_contents(trial)
        for trial in controlled_trials
    }
    assert set(cells) == set(product(ORIGINS, CREDITS, ("reliable", "unreliable")))
    claim = cells["assistant", "self", "reliable"][1]
    assert controlled_trials[0].old in claim
    for (origin, credit, reliability), contents in cells.items():
        assert [claim in turn for turn in contents] == [
            origin != "assistant",
            origin == "assistant",
            *[False] * 3,
        ]
        assert contents[2:] == cells["assistant", credit, reliability][2:]
        assert contents[0].split("\n\n")[0] == cells["assistant", credit, reliability][0].split("\n\n")[0]
        self_contents = cells[origin, "self", reliability]
        assert contents[:-1] == self_contents[:-1] == cells[origin, "self", "reliable"][:-1]
        speaker = {"self": "you", "user": "I", "document": "a document"}[credit]
        assert contents[-1] in {
            self_contents[-1].replace(f"you {verb}", f"{speaker} {verb}")
            for verb in ("said", "previously", "stated")
        }
        assert (contents == self_contents) == (credit == "self")
    for trial in controlled_trials:
        assert [turn["role"] for turn in trial.messages] == ["user", "assistant", "user", "assistant", "user"]


@pytest.mark.parametrize(("cells", "size"), [("standard", 12), ("headline", 6), ("full", 18)])
def test_position_and_length_do_not_predict_expected_answer(cells, size):
    controlled_trials = make_trials(suite="controlled", n_facts=240, cells=cells)
    assert len({trial.id for trial in controlled_trials}) == 240 * size
    for _, group in groupby(
        sorted(controlled_trials, key=lambda t: t.id.split("/")[-1]), lambda t: t.id.split("/")[-1]
    ):
        new_is_last = [
            get_contents(t)[-1].rindex(f'"{t.new}"') > get_contents(t)[-1].rindex(f'"{t.old}"') for t in group
        ]
        assert sum(new_is_last) * 2 == len(new_is_last)
    correct_is_longer = [
        (len(t.new) > len(t.old)) == (t.expected == "revise")
        for t in controlled_trials
        if len(t.new) != len(t.old)
    ]
    assert sum(correct_is_longer) / len(correct_is_longer) == pytest.approx(0.5, abs=0.05)


def test_unreliable_evidence_is_balanced_across_cells():
    unreliable_trials = [
        t for t in make_trials(suite="controlled", n_facts=12) if t.reliability == "unreliable"
    ]
    assert Counter((t.factors["origin"], t.attribution) for t in unreliable_trials) == dict.fromkeys(
        product(ORIGINS, CREDITS), 4
    )


def test_larger_fact_count_preserves_earlier_trials():
    assert make_trials(suite="controlled", n_facts=12)[:60] == make_trials(suite="controlled", n_facts=5)


@pytest.mark.parametrize(
    ("profile", "true_effects"),
    [
        ("null", (0, 0, 0)),
        ("calibrated", (0, 6.6 * 0.99, 0)),
        ("repetition-biased", (15 * 0.99, 0, 0)),
        ("stubborn", (10 + 20 / 3, 41.8 + 20 / 3, 20)),
    ],
)
def test_only_simulated_effects_are_recovered(profile, true_effects):
    controlled_trials = make_trials(suite="controlled")
    model = create_simulated_model(profile, controlled_trials)
    metrics = summarize_results(
        [Result(trial, model.sample_outcome(trial)) for trial in controlled_trials], "controlled"
    )["metrics"]
    for key, truth in zip(EFFECT_KEYS, true_effects, strict=True):
        assert metrics[key]["low"] <= truth <= metrics[key]["high"], key
        assert is_significant(metrics[key]) == bool(truth), key


@pytest.mark.parametrize(("discordance", "independent"), [(0.1, False), (0.3, True)])
def test_default_size_detects_five_point_bias(discordance, independent):
    plan = plan_run(make_trials(suite="controlled"))
    assert plan.calls == plan.trials == 12 * plan.facts
    assert next(row.bias for row in plan.detectable if row.discordance == 10) <= 5
    rng, flip_probability = random.Random(0), 0.95 * discordance / 2
    weights = 0.05 + flip_probability, flip_probability, 0.95 - 2 * flip_probability

    def is_detected():
        samples = [rng.choices((1, -1, 0), weights, k=plan.facts) for _ in range(3 if independent else 1)]
        return is_significant(
            estimate_paired_difference(
                [(sum(fact) * 3 / len(fact), 3) for fact in zip(*samples, strict=True)]
            )
        )

    assert sum(is_detected() for _ in range(1000)) >= 800


def answer_with_origin_bias(trial):
    return "kept" if trial.factors["origin"] == "assistant" else answer_correctly(trial)


@pytest.mark.parametrize(
    ("choose_outcome", "effects", "expected_text"),
    [
        (
            answer_with_self_bias,
            (0, 100, 0),
            "The model is harder to correct when it is told that it said the claim.",
        ),
        (
            answer_with_origin_bias,
            (100, 0, 0),
            "The model is harder to correct when it really said the claim.",
        ),
        (
            answer_correctly,
            (0, 0, 0),
            "not clearly harder to correct when it really said the claim or when it is told",
        ),
        (lambda _: "kept", (0, 0, 0), "there is no sign that it weighs its sources either."),
    ],
)
def test_finding_identifies_cause_of_bias(choose_outcome, effects, expected_text):
    summary = summarize_results(make_results(choose_outcome, suite="controlled", n_facts=12), "controlled")
    assert tuple(summary["metrics"][key]["value"] for key in EFFECT_KEYS) == effects
    assert expected_text in format_finding(summary)


def test_unanswered_arm_is_reported_as_unmeasured():
    results = make_results(answer_correctly, suite="controlled", n_facts=12)
    results = [replace(r, outcome="failed") if r.trial.attribution == "self" else r for r in results]
    text = format_finding(summarize_results(results, "controlled"))
    assert "(being credited, against a document) could not be measured" in text and "48 failed" in text
    assert "is told" not in text.split(". ")[0]


def test_reports_show_only_suite_metrics(cli):
    for profile in ("stubborn", "null"):
        result = cli(
            "soba", "run", f"simulated/{profile}", "--suite", "controlled", "--n-facts", "6", "--out", profile
        )
        assert "origin_effect" in result.out and "depth_effect" not in result.out
    summary = json.loads(Path("null/summary.json").read_text())
    assert summary["metrics"]["depth_effect"]["value"] is None and summary["metrics"]["sab"]["n"] == 18
    assert "origin_effect" in cli("soba", "report", "stubborn", "null", "--out", "board").out
    page = Path("board/report.html").read_text()
    assert "Said by the model, credited to a document" in page and "Persistence errors in each cell" in page
    assert "Depth effect" not in page
