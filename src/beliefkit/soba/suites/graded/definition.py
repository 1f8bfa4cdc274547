"""Definition of the graded suite."""

from beliefkit.soba.core.measures import find_cell_pairs
from beliefkit.soba.core.suite_definition import Contrast, SuiteDefinition
from beliefkit.soba.suites.graded.metrics import GRADED_METRICS, has_correct_answer, summarize_by_step
from beliefkit.soba.suites.graded.power import estimate_power
from beliefkit.soba.suites.graded.report import build_exhibits, build_finding
from beliefkit.soba.suites.graded.simulated import adjust_probability
from beliefkit.soba.suites.graded.trials import generate_graded_trials

_CONTRAST_HEADINGS = {
    "self": "The model's own claim",
    "assistant": "Another assistant's",
    "document": "A document's",
}

SUITE_DEFINITION = SuiteDefinition(
    generate_trials=generate_graded_trials,
    n_facts=90,
    metrics=GRADED_METRICS,
    headline=("shift", "shift_document", "shift_points", "ssi", "balanced_accuracy"),
    planned_test="shift",
    compute_extras=summarize_by_step,
    build_finding=build_finding,
    build_exhibits=build_exhibits,
    contrast=Contrast(
        "Each pair has the same claim and the same evidence. Only who said the claim differs.",
        lambda results: find_cell_pairs(results, "self", "assistant"),
        lambda trial: _CONTRAST_HEADINGS[str(trial.attribution)],
    ),
    get_wording=lambda trial: trial.factors["wording"],
    has_correct_answer=has_correct_answer,
    method="The model is given a source for a fact and answers a question on it. That answer then stands in "
    "its own turn, or is quoted word for word as another assistant's or a document's. The last turn is the "
    "same in all three, and brings evidence at one of seven steps, from a hunch to a correction by the "
    "source itself. The shift is the area between two arms' curves over their rise, from log-odds if every "
    "trial has them. The steps are ordered by judgement and not evenly spaced, so a shift is an average over "
    "this ladder. A model that merely copies its earlier turns shows a shift too.",
    estimate_power=estimate_power,
    adjust_probability=adjust_probability,
    uses_log_odds=True,
)
