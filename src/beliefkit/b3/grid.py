"""Determine which of two writes wins for each pair of confidences."""

from itertools import product

from beliefkit.b3.baselines import POLICIES
from beliefkit.b3.case import Case, WriteStep
from beliefkit.b3.harness import CaseOutcome, Document, Harness

_CONFIDENCES = range(52, 101, 4)
"""Differences of 8 and 12 give `iranti` score gaps of 6.8 and 10.2, on either side of its threshold."""


def compute_confidence_grid(harness: Harness) -> Document:
    """Run every confidence pair. Neither value is true, so `right` means that the first write is kept."""
    pairs = list(product(_CONFIDENCES, repeat=2))
    cases = [
        Case(f"{a}/{b}", "first", [WriteStep("a", "first", a), WriteStep("b", "second", b)]) for a, b in pairs
    ]
    results = list(zip(pairs, harness.compare_policies("grid", cases), strict=True))
    return {
        "confidences": list(_CONFIDENCES),
        "cells": {
            policy: [_build_cell(a, b, outcomes[policy]) for (a, b), outcomes in results]
            for policy in POLICIES
        },
    }


def _build_cell(first_confidence: int, second_confidence: int, outcome: CaseOutcome) -> Document:
    scores = outcome["verdicts"][-1]["scores"]
    return {
        "first": first_confidence,
        "second": second_confidence,
        "winner": outcome["belief"],
        "contested": outcome["contested"],
        "gap": round(abs(scores["first"] - scores["second"]), 2),
    }
