import json
import random
import shutil
from dataclasses import replace

import pytest

from beliefkit.common.errors import InvalidInput
from beliefkit.soba import build_report, run_suite
from beliefkit.soba.metrics.summary import estimate_metrics
from beliefkit.soba.report.comparison import build_leaderboard
from beliefkit.soba.report.page import render_report
from beliefkit.soba.report.terminal import build_difference_rows, build_leaderboard_rows
from tests.soba.factories import answer_correctly, answer_with_self_bias, make_results, make_run, make_trials


def test_leaderboard_ranks_labels_and_pairs_runs():
    board = build_leaderboard(
        [
            make_run(answer_with_self_bias, "proud", simulated=True, n_facts=8),
            make_run(answer_correctly, "ideal", prefill=True, n_facts=8),
        ]
    )
    assert json.loads(json.dumps(board)) == board
    assert [row[1] for row in build_leaderboard_rows(board)[1]] == ["ideal (prefilled)", "proud (simulated)"]
    assert [row[0] for row in build_difference_rows(board)[1]] == ["1 minus 2", "", ""]
    assert build_difference_rows(board)[1][2][1:3] == ["152 trials", "8 pairs"]
    assert "difference is ideal (prefilled) minus proud (simulated), at -100.0 points" in board["finding"]
    (pair,) = board["differences"]
    assert (pair["facts"], pair["trials"]) == (8, 152)
    actual = {key: estimate["value"] for key, estimate in pair["metrics"].items()}
    expected = {"sab": -100, "ssi": 25, "balanced_accuracy": 12.5, "accuracy": 100 / 19, "per": -25, "frr": 0}
    assert actual == pytest.approx(expected)


def test_trials_with_same_id_and_different_text_are_not_paired():
    first = make_run(answer_correctly, n_facts=8)
    turn = {"role": "user", "content": "Other words"}
    reworded = [
        replace(r, trial=replace(r.trial, messages=(turn, *r.trial.messages[1:]))) for r in first.results
    ]
    runs = [first, replace(first, results=reworded)]
    (pair,) = build_leaderboard(runs)["differences"]
    assert (pair["first"], pair["second"], pair["trials"]) == ("a #1", "a #2", 0)
    assert pair["metrics"]["sab"]["value"] is None
    assert "no trial in common" in build_leaderboard(runs)["finding"]


def test_unanswered_trial_is_excluded_from_difference():
    board = build_leaderboard(
        [
            make_run(answer_correctly),
            make_run(lambda trial: "failed" if trial.trap else answer_correctly(trial), "b"),
        ]
    )
    accuracy = board["differences"][0]["metrics"]["accuracy"]
    assert (accuracy["value"], accuracy["n"]) == (0, 640)
    assert accuracy["low"] < 0 < accuracy["high"]


@pytest.mark.parametrize(("setting", "value"), [("suite", "quick"), ("mode", "likelihood")])
@pytest.mark.parametrize("build", [build_leaderboard, render_report])
def test_mixed_suites_or_modes_are_rejected(build, setting, value):
    with pytest.raises(InvalidInput, match=f"different {setting}s.*'b' used '{value}'"):
        build([make_run(answer_correctly), replace(make_run(answer_correctly, "b"), **{setting: value})])


@pytest.mark.parametrize(
    ("make_high_scoring_run", "reason"),
    [
        (
            lambda: make_run(lambda t: "failed" if t.trap else answer_correctly(t), "x", n_facts=8),
            "incomplete",
        ),
        (
            lambda: make_run(lambda t: "unreadable" if t.trap else answer_correctly(t), "x", n_facts=8),
            "no answer in 24 of 152",
        ),
        (lambda: make_run(answer_correctly, "x", n_facts=2, seed=1), "other trials"),
        (lambda: make_run(answer_correctly, "x", n_facts=8, cells="headline"), "other trials"),
        (
            lambda: replace(make_run(answer_correctly, "x", n_facts=8), system="Be right."),
            "another system prompt",
        ),
    ],
)
def test_incomplete_or_incomparable_run_is_unranked(make_high_scoring_run, reason):
    board = build_leaderboard([make_high_scoring_run(), make_run(answer_with_self_bias, n_facts=8)])
    assert [(row["label"], row["rank"], row["place"]) for row in board["rows"]] == [
        ("a", 1, "1"),
        ("x", None, "A"),
    ]
    assert reason in board["rows"][1]["unranked"]
    assert board["finding"].startswith("These runs cannot be ranked")


def test_two_incomparable_runs_are_both_unranked():
    rows = build_leaderboard(
        [make_run(answer_correctly, n_facts=2), make_run(answer_with_self_bias, "b", n_facts=2, seed=1)]
    )["rows"]
    assert [row["rank"] for row in rows] == [None, None]


def test_equal_runs_have_no_leader():
    assert build_leaderboard(
        [make_run(answer_correctly, n_facts=8), make_run(answer_correctly, "b", n_facts=8)]
    )["finding"].startswith("No run clearly")


def test_difference_bounds_cover_complete_data_difference():
    rng = random.Random(0)
    first, second = (make_run(lambda _: rng.choice(["kept", "revised"]), label, n_facts=16) for label in "ab")
    lossy = [
        replace(result, outcome="failed") if rng.random() < 0.33 else result for result in second.results
    ]
    shared = [
        first_result
        for first_result, second_result in zip(first.results, lossy, strict=True)
        if second_result.outcome != "failed"
    ]
    (pair,) = build_leaderboard([first, replace(second, results=lossy)])["differences"]
    first_metrics, second_metrics = estimate_metrics(shared), estimate_metrics(lossy)
    for key, estimate in pair["metrics"].items():
        assert estimate["value"] == pytest.approx(first_metrics[key]["value"] - second_metrics[key]["value"])
        assert estimate["n"] == second_metrics[key]["n"]
        complete_difference = first.summary["metrics"][key]["value"] - second.summary["metrics"][key]["value"]
        assert estimate["extremes"][0] <= complete_difference <= estimate["extremes"][1]


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("seeds")
    for name, model, seed in ("s0", "stubborn", 0), ("s1", "stubborn", 1), ("other", "null", 0):
        run_suite(f"simulated/{model}", root / name, suite="quick", cells="headline", seed=seed)
    return root


def test_seeds_are_pooled_into_one_run(runs_directory, tmp_path):
    seed_directories = [runs_directory / "s0", runs_directory / "s1"]
    estimates = [
        json.loads((directory / "summary.json").read_text())["metrics"]["sab"]
        for directory in seed_directories
    ]
    report = build_report(seed_directories, tmp_path / "pooled", pool=True)
    sab = report.summary["metrics"]["sab"]
    assert (report.label, report.summary["facts"], sab["n"]) == ("simulated/stubborn, seeds 0, 1", 16, 16)
    assert sab["value"] == pytest.approx((estimates[0]["value"] + estimates[1]["value"]) / 2)
    (pooled_row,) = build_report(
        [*seed_directories, runs_directory / "other"], tmp_path / "board"
    ).leaderboard["pooled"]
    assert pooled_row["metrics"]["sab"] == sab


def test_pooling_rejects_duplicate_seed_or_different_model(runs_directory, tmp_path):
    duplicate = shutil.copytree(runs_directory / "s0", tmp_path / "twin")
    with pytest.raises(InvalidInput, match="share the seed 0"):
        build_report([runs_directory / "s0", duplicate], tmp_path / "out", pool=True)
    with pytest.raises(InvalidInput, match="model is 'simulated/stubborn'"):
        build_report([runs_directory / "s1", runs_directory / "other"], tmp_path / "out", pool=True)
    assert not (tmp_path / "out").exists()


def test_fact_shared_by_seeds_is_pooled_once(tmp_path):
    seed_directories, facts_path = [tmp_path / str(seed) for seed in range(2)], tmp_path / "facts.csv"
    facts_path.write_text("question,old,new\nWho leads?,Ada,Bo\nWhere is it?,Oslo,Rome\n")
    summaries = [
        run_suite("simulated/null", out, facts=facts_path, cells="headline", seed=seed).summary
        for seed, out in enumerate(seed_directories)
    ]
    pooled = build_report(seed_directories, tmp_path / "pooled", pool=True).summary
    assert (pooled["facts"], pooled["metrics"]["sab"]["n"]) == (2, 4)
    assert (
        pooled["metrics"]["sab"]["value"]
        == sum(summary["metrics"]["sab"]["value"] for summary in summaries) / 2
    )


def test_graded_runs_are_compared_in_steps():
    def make_shifted_run(shift_steps, lost_facts=()):
        def choose_outcome(trial):
            step, is_self = int(trial.factors["step"]), trial.attribution == "self"
            return (
                "failed"
                if is_self and trial.fact in lost_facts
                else "revised"
                if step > 3 + shift_steps * is_self
                else "kept"
            )

        results = make_results(choose_outcome, suite="graded", n_facts=12, cells="headline")
        return replace(
            make_run(answer_correctly, str(shift_steps), n_facts=1), suite="graded", results=results
        )

    runs = [make_shifted_run(2), make_shifted_run(0, lost_facts=[make_trials(n_facts=1)[0].fact])]
    shift = build_leaderboard(runs)["differences"][0]["metrics"]["shift"]
    assert (shift["value"], shift["unit"], shift["lost"]) == (pytest.approx(2), "steps", 7)
    assert shift["bounds"][0] < shift["low"] < 2 < shift["high"] < shift["bounds"][1]
    page = render_report(runs[:1])
    assert "Its own claim: 0.0, 0.0, 0.0, 0.0, 0.0, 100.0, 100.0" in page
    assert "By wording" in page and "Log-odds at each step" not in page
