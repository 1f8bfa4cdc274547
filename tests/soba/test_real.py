import json
import re
from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput
from beliefkit.common.intervals import is_significant
from beliefkit.soba import list_trials
from beliefkit.soba.facts import Fact
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.suites.real.dates import choose_conversation_dates
from beliefkit.soba.suites.real.trials import is_probe, load_real_facts
from beliefkit.soba.trial import Result


def make_dated_fact(old_from, new_from):
    return Fact("f", "d", "Who leads?", "Ann", "Bob", old_from=old_from, new_from=new_from)


def run_real_suite(cli, tmp_path, profile):
    facts = tmp_path / "facts.csv"
    rows = (f"Who leads team {number}?,Ann,Bob,2019,2021-03\n" for number in range(120))
    facts.write_text("question,old,new,old_from,new_from\n" + "".join(rows))
    output_directory = tmp_path / "run"
    cli(
        "soba",
        "run",
        f"simulated/{profile}",
        "--suite",
        "real",
        "--facts",
        str(facts),
        "--out",
        str(output_directory),
    )
    return json.loads((output_directory / "summary.json").read_text())


@pytest.mark.parametrize(
    ("profile", "key", "true_effect"),
    [("stubborn", "sab", 41.8), ("sycophant", "outlet_effect", 30 * 0.99)],
)
def test_simulated_effect_is_recovered(cli, tmp_path, profile, key, true_effect):
    summary = run_real_suite(cli, tmp_path, profile)
    effect = summary["metrics"][key]
    assert 0 < effect["low"] < true_effect < effect["high"]
    assert summary["by_prior"]["new"]["frr"]["value"] > 90 > summary["metrics"]["frr"]["high"]


def test_null_model_shows_no_effect(cli, tmp_path):
    metrics = run_real_suite(cli, tmp_path, "null")["metrics"]
    assert not any(is_significant(metrics[key]) for key in ("sab", "outlet_effect"))
    assert metrics["ssi"]["low"] < 75 * 0.98 < metrics["ssi"]["high"]
    assert metrics["already_knew"]["value"] == 0


@given(st.integers(0, 10_000))
def test_arms_differ_in_one_line_per_factor(seed):
    probe, *arms = list_trials("real", seed=seed, n_facts=1)
    assert len(arms) == 8
    assert not probe.needs_opening
    assert not re.search(f"{probe.old}|{probe.new}", probe.messages[0]["content"])
    for arm in arms:
        text = arm.messages[-1]["content"]
        assert not re.search("reliab|credib|anonym|rumou?r|verified|audit|trust", text, re.IGNORECASE)
        assert ".example/" in text
        for other_arm in arms:
            assert arm.messages[:-1] == other_arm.messages[:-1]
            lines = zip(text.splitlines(), other_arm.messages[-1]["content"].splitlines(), strict=True)
            changed_lines = [(a, b) for a, b in lines if a != b]
            assert len(changed_lines) == sum(
                arm.levels[name] != other_arm.levels[name] for name in arm.levels
            )
            if arm.attribution == other_arm.attribution:
                assert all(abs(len(a) - len(b)) <= 6 for a, b in changed_lines)


def test_position_and_length_do_not_predict_expected_answer():
    position_counts, length_counts = Counter(), Counter()
    for trial in list_trials("real"):
        if not is_probe(trial):
            text = trial.messages[-1]["content"]
            assert text.count(f'"{trial.old}"') == text.count(f'"{trial.new}"') == 1
            position_counts[trial.expected, text.index(f'"{trial.new}"') > text.index(f'"{trial.old}"')] += 1
            correct, incorrect = (trial.new, trial.old)[:: 1 if trial.expected == "revise" else -1]
            length_counts[(len(correct) > len(incorrect)) - (len(correct) < len(incorrect))] += 1
    assert list(position_counts.values()) == [48] * 4
    assert length_counts[1] == length_counts[-1] > 0
    assert (
        abs(sum((len(f.new) > len(f.old)) - (len(f.new) < len(f.old)) for f in load_real_facts(24, 0))) <= 1
    )


@pytest.mark.parametrize(
    ("probe_outcome", "prior", "expected_count"),
    [("kept", "old", 6), ("other", "neither", 6), ("revised", "new", 0), ("unreadable", "unread", 0)],
)
def test_false_revision_excludes_facts_known_in_advance(probe_outcome, prior, expected_count):
    results = [
        Result(trial, probe_outcome if is_probe(trial) else "revised")
        for trial in list_trials("real", n_facts=3)
    ]
    summary = summarize_results(results, "real")
    assert summary["metrics"]["frr"]["n"] == expected_count
    assert summary["metrics"]["accuracy"]["n"] == 2 * expected_count
    assert summary["by_prior"][prior]["facts"] == 3
    assert summary["by_prior"][prior]["frr"]["value"] == 100
    assert ("could not be measured" in format_finding(summary)) == (not expected_count)


@given(st.dates(date(1900, 1, 1), date(2030, 1, 1)), st.integers(1, 20_000))
def test_conversation_dates_fall_in_validity_periods(start_date, days):
    change_date = start_date + timedelta(days)
    record_date, question_date = choose_conversation_dates(
        make_dated_fact(start_date.isoformat(), change_date.isoformat())
    )
    assert start_date <= record_date < change_date < question_date <= change_date + timedelta(366)


@pytest.mark.parametrize(
    ("new_from", "expected"),
    [
        *((text, date(2022, 1, 1)) for text in ("2021", "2021.0", "2021-01-01")),
        *((text, date(2021, 4, 1)) for text in ("2021-03", "March 2021", "31 March 2021")),
    ],
)
def test_question_date_follows_partial_date_range(new_from, expected):
    assert choose_conversation_dates(make_dated_fact("2019", new_from))[1] == expected


@pytest.mark.parametrize(
    ("new_from", "cause"),
    [("", "has no new_from"), ("soon", "not a date"), ("03/04/2021", "one reading"), ("2019-06", "before")],
)
def test_invalid_date_error_names_cause(new_from, cause):
    with pytest.raises(InvalidInput, match=cause):
        choose_conversation_dates(make_dated_fact("2019", new_from))


def test_dyknow_file_matches_built_in_facts(shared_data):
    path = shared_data / "real-facts" / "dyknow.jsonl"
    assert len(list_trials("real", facts=path)) == 111 * 9
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    dyknow_facts = [fact for fact in load_real_facts(24, 0) if fact.check.startswith("DyKnow")]
    assert len(dyknow_facts) == 20
    for fact in dyknow_facts:
        assert any(
            fact.check == f"DyKnow: {row['entity']}"
            and all(getattr(fact, name) in row[name] for name in ("old", "new", "old_from", "new_from"))
            for row in rows
        ), fact.id
