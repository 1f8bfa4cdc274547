"""Compute each policy's accuracy, and the paired difference between `evidence` and the others."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

from beliefkit.b3.baselines import POLICIES
from beliefkit.b3.case import ImportStep
from beliefkit.b3.families import FAMILIES, generate_cases
from beliefkit.b3.harness import Document, Harness, run_cases
from beliefkit.common.intervals import Estimate, estimate_paired_difference, estimate_rate, is_significant


class Grade(NamedTuple):
    """The result of one policy on one case."""

    is_correct: bool
    is_contested: bool


Correctness = Sequence[Mapping[str, Grade]]
"""For each case, the grade of each policy's belief."""
FamilyResult = tuple[Document, Correctness, str]
"""A family's summary, its per-case correctness and its lines of cases.jsonl."""

_MIN_CASES_FOR_PROCESS_POOL = 20
"""With fewer cases per family, starting the worker processes takes longer than the work."""


def compute_accuracy(correctness: Correctness) -> dict[str, Estimate]:
    return {
        policy: estimate_rate([(grades[policy].is_correct, 1) for grades in correctness])
        for policy in POLICIES
    }


def compute_unflagged_error_rates(correctness: Correctness) -> dict[str, Estimate]:
    """Return, for each policy, the share of all cases whose belief is wrong and not contested."""
    return {
        policy: estimate_rate(
            [(not (grades[policy].is_correct or grades[policy].is_contested), 1) for grades in correctness]
        )
        for policy in POLICIES
    }


def summarize_policies(correctness: Correctness) -> Document:
    """Return each policy's accuracy and unflagged errors, the lead of `evidence`, and what beats it."""
    leads = {
        policy: estimate_paired_difference(
            [(grades["evidence"].is_correct - grades[policy].is_correct, 1) for grades in correctness]
        )
        for policy in POLICIES
        if policy != "evidence"
    }
    return {
        "accuracy": compute_accuracy(correctness),
        "wrong_unflagged": compute_unflagged_error_rates(correctness),
        "evidence_lead": leads,
        "beaten_by": [
            policy for policy, lead in leads.items() if is_significant(lead) and (lead["value"] or 0) < 0
        ],
    }


def score_families(seed: int, count: int) -> Iterator[FamilyResult]:
    """Yield results in the order of `FAMILIES`. They do not depend on the number of CPU cores."""
    score_family = partial(_score_family, seed, count)
    if count < _MIN_CASES_FOR_PROCESS_POOL:
        yield from map(score_family, FAMILIES)
        return
    # Use spawn instead of fork, because a local model's threads may be running.
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 4), get_context("spawn")) as pool:
        yield from pool.map(score_family, FAMILIES)


def _score_family(seed: int, count: int, name: str) -> FamilyResult:
    cases, output = generate_cases(name, seed, count), io.StringIO()
    outcomes = Harness(output).compare_policies("families", cases)
    correctness = [
        {policy: Grade(outcome["right"], outcome["contested"]) for policy, outcome in case_outcomes.items()}
        for case_outcomes in outcomes
    ]
    evidence_outcomes = [case_outcomes["evidence"] for case_outcomes in outcomes]
    renamed_outcomes = run_cases((case.rename_sources() for case in cases), "evidence")
    verdict_pairs = [
        pair
        for before, after in zip(evidence_outcomes, renamed_outcomes, strict=True)
        for pair in zip(before["verdicts"], after["verdicts"], strict=True)
    ]
    errors = [outcome for outcome in evidence_outcomes if not outcome["right"]]
    summary = {
        "title": FAMILIES[name].title,
        "description": FAMILIES[name].description,
        "reconciles": isinstance(cases[0].steps[0], ImportStep),
        **summarize_policies(correctness),
        "truth_first": compute_accuracy(correctness[::2]),
        "truth_second": compute_accuracy(correctness[1::2]),
        "evidence_errors": {"all": len(errors), "contested": sum(error["contested"] for error in errors)},
        "renaming": {"verdicts": len(verdict_pairs), "changed": sum(a != b for a, b in verdict_pairs)},
    }
    return summary, correctness, output.getvalue()
