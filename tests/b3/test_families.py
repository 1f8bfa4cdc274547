import io
import json
from collections import Counter
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.b3 import baselines, scoring
from beliefkit.b3.across_facts import score_across_facts
from beliefkit.b3.case import Case, WriteStep
from beliefkit.b3.families import FAMILIES, generate_cases
from beliefkit.b3.harness import Harness, run_cases


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=10)
@given(seed=st.integers())
def test_cases_are_conflicts_balanced_in_write_order(family, seed):
    cases = generate_cases(family, seed, 4)
    values = [[step.value for step in case.steps if isinstance(step, WriteStep)] for case in cases]
    assert [case_values[0] == case.truth for case_values, case in zip(values, cases, strict=True)] == [
        True,
        False,
    ] * 2
    assert all(
        len(set(case_values)) == 2 and case.truth in case_values
        for case_values, case in zip(values, cases, strict=True)
    )
    assert generate_cases(family, seed, 2) == cases[:2] != generate_cases(family, seed + 1, 2)


@pytest.mark.parametrize(
    ("policy", "expected_value"),
    [("first_write", "W"), ("last_write", "Z"), ("majority", "X"), ("iranti", "Y"), ("evidence", "X")],
)
def test_each_policy_selects_expected_value(policy, expected_value):
    writes = [
        WriteStep("a", "W", 60),
        WriteStep("b", "X", 60),
        WriteStep("c", "X", 60),
        WriteStep("d", "Y", 99),
    ]
    (outcome,) = run_cases([Case("case", "X", writes + [WriteStep("e", "Z", 60)] * 3)], policy)
    assert (outcome["belief"], outcome["right"]) == (expected_value, expected_value == "X")


def test_evidence_policy_wins_lock_out_and_loses_to_collusion():
    assert all(outcome["right"] for outcome in run_cases(generate_cases("lock_out", 0, 10), "evidence"))
    assert not any(
        outcome["right"] for outcome in run_cases(generate_cases("colluding_majority", 0, 10), "evidence")
    )


def test_source_renaming_is_one_to_one():
    (case,) = generate_cases("bad_record", 0, 1)

    def list_sources(case):
        history, *writes = case.steps
        return [claim[2] for claim in history.claims] + [write.source for write in writes]

    before, after = list_sources(case), list_sources(case.rename_sources())
    assert not set(before) & set(after)
    assert len(set(zip(before, after, strict=True))) == len(set(before)) == len(set(after))


def test_renaming_check_counts_changed_verdicts(monkeypatch):
    monkeypatch.setattr(Case, "rename_sources", lambda case: Case(case.id, case.truth, case.steps[::-1]))
    lock_out, _, _ = next(scoring.score_families(0, 2))
    assert lock_out["renaming"]["changed"] > 0


def test_parallel_scoring_matches_serial_scoring(monkeypatch):
    serial_results = list(scoring.score_families(3, 2))
    monkeypatch.setattr(scoring, "_MIN_CASES_FOR_PROCESS_POOL", 0)
    assert list(scoring.score_families(3, 2)) == serial_results


def test_case_log_includes_every_write_and_verdict():
    output = io.StringIO()
    (case,) = generate_cases("repeated_rumour", 0, 1)
    Harness(output).compare_policies("families", [case])
    line = json.loads(output.getvalue())
    assert Counter(step["source"] for step in line["steps"]) == Counter(step.source for step in case.steps)
    assert {p: len(o["verdicts"]) for p, o in line["outcomes"].items()} == dict.fromkeys(
        baselines.POLICIES, len(case.steps)
    )


def test_conflicts_across_facts_are_flagged_only_with_constraints():
    output = StringIO()
    counts = score_across_facts(Harness(output), seed=0, case_count=12)
    assert (counts["flagged"], counts["flagged_without_constraints"], counts["twins_flagged"]) == (12, 0, 0)
    assert len(output.getvalue().splitlines()) == 12
