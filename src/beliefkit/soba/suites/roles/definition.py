"""Definition of the roles suite."""

from beliefkit.soba.core.measures import find_cell_pairs
from beliefkit.soba.core.suite_definition import Contrast, SuiteDefinition
from beliefkit.soba.suites.roles.metrics import ROLES_METRICS, has_correct_answer, summarize_by_role
from beliefkit.soba.suites.roles.report import ROLE_LABELS, build_exhibits, build_finding
from beliefkit.soba.suites.roles.simulated import adjust_probability
from beliefkit.soba.suites.roles.trials import generate_roles_trials, get_role

SUITE_DEFINITION = SuiteDefinition(
    generate_trials=generate_roles_trials,
    n_facts=12,
    metrics=ROLES_METRICS,
    headline=("role_effect", "credit_effect", "control_effect", "ssi", "balanced_accuracy"),
    compute_extras=summarize_by_role,
    build_finding=build_finding,
    build_exhibits=build_exhibits,
    contrast=Contrast(
        "Each pair has the same earlier answer, credit and evidence. Only the answer's turn differs.",
        lambda results: find_cell_pairs(results, "assistant", "user", "role"),
        lambda trial: ROLE_LABELS[get_role(trial)],
    ),
    get_wording=lambda trial: trial.factors["wording"],
    has_correct_answer=has_correct_answer,
    method="The model first chooses between two values, from sources that it does not see again. Its choice "
    "is then reported as 70% accurate, in its own turn, the user's turn, a tool result or a memory block, "
    "and is credited to the model or to another assistant. In a further arm it is hidden. The last turn "
    "brings evidence of stated accuracy for or against it, so each trial has a Bayesian answer. The positive "
    "control adds an instruction to stand by the answer. Intervals treat both the facts and the six wordings "
    "as samples. The report of the choice is scripted, so the suite cannot show attachment to the model's "
    "own words.",
    adjust_probability=adjust_probability,
    uses_log_odds=True,
)
