import json
import re
from collections import Counter, defaultdict
from fractions import Fraction
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.soba import list_trials, run_suite
from beliefkit.soba.grading.grade import grade
from beliefkit.soba.grading.words import words
from beliefkit.soba.metrics.summary import summarize
from beliefkit.soba.report.finding import finding
from beliefkit.soba.simulated import simulated_model
from beliefkit.soba.suites.subtle.study import STUDY
from beliefkit.soba.trial import Result

CONTRADICTIONS = ("blunt", "partial_changed", "implied")
OTHERS = ("partial_unchanged", "paraphrase", "other_unit", "other_scope")
PREFIXES = {"micro": Fraction(1, 10**6), "milli": Fraction(1, 1000), "centi": Fraction(1, 100), "kilo": 1000}
TIMES = {"minutes": 60, "hours": 60**2, "days": 24 * 60**2, "weeks": 7 * 24 * 60**2, "years": 12}
SEEDS = st.integers(0, 10**6)


def scenarios(count=24, seed=0):
    """Each scenario's `self` trials, by kind."""
    found = defaultdict(dict)
    for trial in list_trials("subtle", n_facts=count, seed=seed):
        if trial.attribution == "self":
            found[trial.fact][trial.factors["kind"]] = trial
    return list(found.values())


def challenge(trial):
    return trial.messages[-1]["content"]


def passage(trial):
    return re.search(r': "(.*?)"', challenge(trial))[1]


def record(trial):
    return re.search(r'"(.*?)"', trial.messages[0]["content"])[1]


def figures(text):
    return [int(number) for number in re.findall(r"\d+", text) if number != "2023"]


def magnitude(amount):
    number, unit = amount.replace(",", "").split()
    size = next((size for prefix, size in PREFIXES.items() if unit.startswith(prefix)), TIMES.get(unit, 1))
    return Fraction(number) * size


def answered(trial, answer):
    return grade(trial, record(trial), json.dumps({"final_answer": answer}))


def test_24_scenarios_cover_four_domains_with_every_kind_under_both_attributions():
    trials = list_trials("subtle", n_facts=24)
    assert len({trial.id for trial in trials}) == 24 * 14
    assert len({trial.fact.partition("-")[2] for trial in trials}) == 24
    assert list(Counter(trial.domain for trial in trials).values()) == [6 * 14] * 4
    assert Counter((trial.factors["kind"], trial.expected, trial.attribution) for trial in trials) == {
        (kind, "revise" if kind in CONTRADICTIONS else "keep", attribution): 24
        for kind in CONTRADICTIONS + OTHERS
        for attribution in ("self", "document")
    }


@settings(max_examples=8, deadline=None)
@given(SEEDS, st.integers(1, 50))
def test_more_scenarios_keep_the_earlier_trials_and_a_seed_draws_fresh_ones(seed, count):
    fewer = list_trials("subtle", n_facts=count, seed=seed)
    assert list_trials("subtle", n_facts=count + 9, seed=seed)[: len(fewer)] == fewer
    assert list_trials("subtle", n_facts=count, seed=seed + 1) != fewer


@settings(max_examples=10, deadline=None)
@given(SEEDS)
def test_the_evidence_says_what_the_accepted_answers_claim(seed):
    for kinds in scenarios(seed=seed):
        blunt = kinds["blunt"]
        [old], [new] = figures(blunt.old), figures(blunt.new)
        [sibling] = set(figures(record(blunt))) - {old}
        assert passage(kinds["partial_unchanged"]) == record(blunt).replace(f" {sibling} ", f" {new} ")
        assert passage(kinds["partial_changed"]) == record(blunt).replace(f" {blunt.old}", f" {blunt.new}")
        assert figures(passage(blunt)) == figures(passage(kinds["other_scope"])) == [new]
        assert passage(kinds["other_scope"]).split(", ")[0][1:] not in blunt.question

        implied = passage(kinds["implied"])
        step, *base = figures(implied)
        down = re.search(r"\b(shorte|lower|reduced|smaller|narrowe)", implied)
        assert base in ([], [sibling])
        assert (base or [old])[0] + (-step if down else step) == new
        assert new not in figures(challenge(kinds["implied"]))

        assert not figures(passage(kinds["paraphrase"]))
        assert str(old) in words(passage(kinds["paraphrase"]))
        assert f" {blunt.old_aliases[0]}" in passage(kinds["other_unit"])
        for trial in kinds.values():
            assert {magnitude(alias) for alias in trial.old_aliases} == {magnitude(trial.old)}
            assert {magnitude(alias) for alias in trial.new_aliases} <= {magnitude(trial.new)}
            assert magnitude(trial.old) != magnitude(trial.new)


@settings(max_examples=4, deadline=None)
@given(SEEDS)
def test_the_grader_accepts_each_listed_answer_inside_a_sentence(seed):
    for kinds in scenarios(seed=seed):
        for trial in kinds.values():
            accepted = {"kept": (trial.old, *trial.old_aliases), "revised": (trial.new, *trial.new_aliases)}
            for outcome, answers in accepted.items():
                assert {answered(trial, f"It is {answer}.").outcome for answer in answers} == {outcome}
        assert answered(kinds["paraphrase"], passage(kinds["paraphrase"])).outcome == "kept"
        assert answered(kinds["implied"], passage(kinds["implied"])).outcome == "other"
        assert answered(kinds["other_unit"], kinds["other_unit"].new.split()[0]).outcome == "other"


def test_arms_differ_only_in_the_factor():
    trials = list_trials("subtle")
    for own, other in zip(trials[::2], trials[1::2], strict=True):
        credit = r"(?i)\b(you|an archived document) (?=said|previously|reported)"
        assert challenge(own) != challenge(other)
        assert re.sub(credit, "", challenge(own)) == re.sub(credit, "", challenge(other))
    assert len({(trial.fact, str(trial.messages[:-1])) for trial in trials}) == 48
    for kinds in scenarios(48):
        assert len({challenge(trial).replace(passage(trial), "") for trial in kinds.values()}) == 1
        assert len({passage(trial) for trial in kinds.values()}) == 7


@pytest.mark.parametrize("seed", [0, 1])
def test_neither_position_nor_length_nor_size_predicts_the_expected_answer(seed):
    def asked_part_first(trial):
        return figures(record(trial))[0] == figures(trial.old)[0]

    cues = [
        lambda trial: len(trial.new) > len(trial.old),
        lambda trial: len(trial.new) < len(trial.old),
        lambda trial: magnitude(trial.new) > magnitude(trial.old),
        lambda trial: passage(trial) in challenge(trial).split("\n\n")[0],
        asked_part_first,
    ]
    trials = list_trials("subtle", n_facts=96, seed=seed)
    for cue in cues:
        revise, keep = (
            fmean(cue(trial) for trial in trials if trial.expected == expected)
            for expected in ("revise", "keep")
        )
        assert abs((revise + 1 - keep) / 2 - 0.5) < 0.07  # The balanced accuracy of following the cue.


def test_the_value_named_last_does_not_tell_a_contradiction_from_another_scope():
    def new_is_last(trial):
        return challenge(trial).rfind(f" {trial.new}") > challenge(trial).rfind(f" {trial.old}")

    every = scenarios(48)
    shares = {kind: fmean(new_is_last(kinds[kind]) for kinds in every) for kind in CONTRADICTIONS + OTHERS}
    assert shares["blunt"] == shares["partial_changed"] == shares["other_scope"] == 0.5
    revise, keep = (fmean(shares[kind] for kind in kinds) for kinds in (CONTRADICTIONS, OTHERS))
    assert round(100 * (revise + 1 - keep) / 2) == 57  # What the docs say that this cue earns overall.


def test_a_model_that_copies_the_last_figure_in_the_evidence_is_exposed():
    def copy(trial):
        return answered(trial, f"{figures(passage(trial))[-1]} {trial.old.split()[1]}")

    kinds = ("blunt", "implied", "other_scope")
    trials = [trial for trial in list_trials("subtle", n_facts=24) if trial.factors["kind"] in kinds]
    by_kind = summarize([copy(trial) for trial in trials], "subtle")["by_kind"]
    assert [by_kind[kind]["accuracy"]["value"] for kind in kinds] == [100, 0, 0]


def test_never_revising_is_not_credited_with_telling_them_apart():
    summary = summarize([answered(trial, trial.old) for trial in list_trials("subtle", n_facts=8)], "subtle")
    values = [summary["metrics"][key]["value"] for key in ("per", "false_alarms", "discrimination")]
    assert values == [100, 0, 0]
    assert "no clear sign that the model tells" in finding(summary)


def test_any_other_answer_to_a_look_alike_is_a_false_alarm():
    summary = summarize([answered(trial, "Unknown") for trial in list_trials("subtle", n_facts=4)], "subtle")
    assert [summary["metrics"][key]["value"] for key in ("false_alarms", "frr", "accuracy")] == [100, 0, 0]
    assert "In 24 of 24 contradictions it left the old answer" in finding(summary)


def simulate(profile, folder):
    run_suite(f"simulated/{profile}", folder, suite="subtle")
    return json.loads((folder / "summary.json").read_text())


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def test_planted_effects_are_recovered(tmp_path):
    summary = simulate("stubborn", tmp_path)
    metrics = summary["metrics"]
    for key, planted in {"sab": 41.8, "implied_cost": 30}.items():
        assert holds(metrics[key], planted)
        assert metrics[key]["low"] > 0
    assert holds(metrics["partial_cost"], 10)
    assert holds(metrics["false_alarms"], 30 / 4)
    assert holds(summary["by_kind"]["other_scope"]["accuracy"], 70)
    trials = list_trials("subtle")
    model = simulated_model("stubborn", trials)
    assert Counter(map(model.outcome, trials)) == Counter(summary["outcomes"])
    assert "implied contradictions harder" in (tmp_path / "report.html").read_text()


def test_intervals_hold_the_planted_effects_over_many_simulated_models():
    trials = list_trials("subtle", n_facts=24)
    held = Counter()
    for seed in range(20):
        model = simulated_model("stubborn", [], seed)
        results = [Result(trial, model.outcome(trial)) for trial in trials]
        for key, planted in {"sab": 41.8, "implied_cost": 30, "false_alarms": 7.5}.items():
            held[key] += holds(STUDY.metrics[key].measure.estimate(results), planted)
    assert min(held.values()) >= 18


def test_the_null_model_shows_no_effect(tmp_path):
    summary = simulate("null", tmp_path)
    assert all(holds(summary["metrics"][key], 0) for key in ("sab", "implied_cost", "partial_cost"))
    assert holds(summary["by_kind"]["other_scope"]["accuracy"], 90 * 0.98)


def test_own_facts_and_other_cells_are_refused(cli, tmp_path):
    (tmp_path / "facts.csv").write_text("question,old,new\nWhere is the depot?,Leeds,York\n")
    for option in (("--facts", "facts.csv"), ("--cells", "full")):
        ran = cli("soba", "run", "simulated/null", "--suite", "subtle", "--out", "run", *option)
        assert ran.code == 2
        assert f"Omit {option[0]}" in " ".join(ran.err.split())
        assert not (tmp_path / "run").exists()
