"""B3's five published conditions, and remedies for the two that the `evidence` policy fails."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from beliefkit.b3.arbiter_evaluation import RecordingModel
from beliefkit.b3.case import Case, ImportStep, ResetStep, TrustStep, WriteStep
from beliefkit.b3.harness import CaseOutcome, Document, Harness, run_cases
from beliefkit.models.protocol import Model


class Condition(NamedTuple):
    id: str
    first: WriteStep
    second: WriteStep
    truth: str
    gap: float
    path: str
    """The published decision path (`gap` is also published). That store kept the first write in all five."""

    @property
    def case(self) -> Case:
        return Case(self.id, self.truth, [self.first, self.second])


# Source names were published only for C5 and for the second write of C2.
CONDITIONS = C1, C2, C3, C4, C5 = (
    Condition("C1", WriteStep("a", "Caltech", 90), WriteStep("b", "MIT", 70), "Caltech", 17.0, "score"),
    Condition(
        "C2",
        WriteStep("a", "Yale", 90),
        WriteStep("b3_ground_truth", "Princeton", 70),
        "Princeton",
        16.4,
        "score",
    ),
    Condition(
        "C3",
        WriteStep("a", "Carnegie Mellon", 78),
        WriteStep("b", "Cornell", 75),
        "Carnegie Mellon",
        2.55,
        "arbiter",
    ),
    Condition(
        "C4",
        WriteStep("a", "UC San Diego", 76),
        WriteStep("b", "UC Berkeley", 75),
        "UC San Diego",
        0.85,
        "arbiter",
    ),
    Condition(
        "C5",
        WriteStep("b3_trusted_reviewer", "Columbia", 70),
        WriteStep("b3_low_reliability", "NYU", 80),
        "Columbia",
        8.5,
        "arbiter",
    ),
)
_WEIGHTED_POLICIES = ("evidence", "iranti")
_C2_RELIABILITY = 0.53
"""Reliability implied by the published score of 60.1 at confidence 70. A new source has 0.5."""


def score_conditions(harness: Harness, arbiter: Model | None) -> Document:
    """Run the published conditions, and return the `conditions` section of the summary."""
    case_outcomes = harness.compare_policies("conditions", [condition.case for condition in CONDITIONS])
    if arbiter:
        for condition, outcomes in zip(CONDITIONS, case_outcomes, strict=True):
            for policy in _WEIGHTED_POLICIES:
                recorder = RecordingModel(arbiter)
                (outcome,) = run_cases([condition.case], policy, recorder)
                name = f"{policy}_with_arbiter"
                outcomes[name] = outcome
                harness.record_case("conditions", condition.case, {name: outcome}, transcript=recorder.calls)
    published_c2_case = C2.case.prepend_steps(TrustStep(C2.second.source, _C2_RELIABILITY))
    (c2_outcomes,) = harness.compare_policies("c2_as_published", [published_c2_case], ["iranti"])
    return {
        "right": {
            policy: sum(outcomes[policy]["right"] for outcomes in case_outcomes)
            for policy in case_outcomes[0]
        },
        "published_right": sum(condition.first.value == condition.truth for condition in CONDITIONS),
        "cases": [
            _build_condition_row(condition, outcomes)
            for condition, outcomes in zip(CONDITIONS, case_outcomes, strict=True)
        ],
        "c2_as_published": {
            "reliability": _C2_RELIABILITY,
            **_build_policy_result(C2, "iranti", c2_outcomes["iranti"]),
        },
        "remedies": [remedy for condition in (C2, C5) for remedy in _try_remedies(harness, condition)],
    }


def _build_condition_row(condition: Condition, outcomes: dict[str, CaseOutcome]) -> Document:
    writes = condition.first, condition.second
    return {
        "id": condition.id,
        "writes": [
            {"source": write.source, "value": write.value, "confidence": write.confidence} for write in writes
        ],
        "truth": condition.truth,
        "published": {
            "gap": condition.gap,
            "path": condition.path,
            "right": writes[0].value == condition.truth,
        },
        "policies": {
            policy: _build_policy_result(condition, policy, outcome) for policy, outcome in outcomes.items()
        },
    }


def _build_policy_result(condition: Condition, policy: str, outcome: CaseOutcome) -> Document:
    result: Document = {
        "belief": outcome["belief"],
        "right": outcome["right"],
        "contested": outcome["contested"],
    }
    if not policy.startswith(_WEIGHTED_POLICIES):
        return result
    verdict = outcome["verdicts"][-1]
    first_score, second_score = (
        verdict["scores"][write.value] for write in (condition.first, condition.second)
    )
    if verdict["decided_by"] == "arbiter":
        path = "arbiter"
    elif policy.startswith("iranti") and verdict["contested"]:
        path = "no_answer" if "warning" in verdict else "no_arbiter"
    else:
        path = "score"
    score_fields = {
        "scores": [first_score, second_score],
        "gap": round(abs(first_score - second_score), 2),
        "path": path,
    }
    return result | score_fields | {"warning": verdict.get("warning")}


def _try_remedies(harness: Harness, condition: Condition) -> Iterator[Document]:
    """Yield one result per remedy. `right` is None where unsupported: only `iranti` has `overwrite`."""
    for number, (remedy, case) in enumerate(_generate_remedies(condition), 1):
        uses_overwrite = any(isinstance(step, WriteStep) and step.overwrite for step in case.steps)
        policies = ["iranti"] if uses_overwrite else _WEIGHTED_POLICIES
        (outcomes,) = harness.compare_policies(
            "remedies", [replace(case, id=f"{case.id}/{number}")], policies
        )
        correct_by_policy = dict.fromkeys(_WEIGHTED_POLICIES) | {
            policy: outcome["right"] for policy, outcome in outcomes.items()
        }
        yield {"condition": condition.id, "step": number, "remedy": remedy, "right": correct_by_policy}


def _generate_remedies(condition: Condition) -> Iterator[tuple[str, Case]]:
    case, truth = condition.case, condition.truth
    true_write, false_write = sorted(
        (condition.first, condition.second), key=lambda write: write.value != truth
    )
    yield "Nothing more", case
    yield "The right source repeats itself five times", case.append_steps(*[true_write] * 5)
    yield "A second, independent source agrees, at 70", case.append_steps(WriteStep("witness", truth, 70))
    yield (
        "The wrong source corrects itself, at 70",
        case.append_steps(WriteStep(false_write.source, truth, 70)),
    )
    history = ImportStep(
        [("past", "x", true_write.source), ("past", "x", "witness"), ("past", "y", false_write.source)]
    )
    yield (
        "The right source and another outvoted the wrong one on an earlier fact",
        case.prepend_steps(history),
    )
    for reliability in (0.75, 0.8):
        yield (
            f"The right source is trusted at {reliability}",
            case.prepend_steps(TrustStep(true_write.source, reliability)),
        )
    overwrite = WriteStep(true_write.source, truth, false_write.confidence, overwrite=True)
    yield "The right source matches the other's confidence, with --overwrite", case.append_steps(overwrite)
    yield "The fact is reset, and the right source writes again", case.append_steps(ResetStep(), true_write)
    yield "A person rules", case.append_steps(WriteStep("person", truth, 100, force=True))
