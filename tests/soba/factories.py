"""Factories for real trials with outcomes that a test chooses."""

from functools import cache

from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import SuiteSpec, build_trials
from beliefkit.soba.trial import Result


@cache
def make_trials(**spec):
    return build_trials(SuiteSpec(**spec))


def make_results(choose_outcome, **spec):
    """Return a result for each trial of `spec`, with the outcome `choose_outcome(trial)`."""
    return [
        Result(trial, choose_outcome(trial), trial.old, f"Reply to {trial.id}")
        for trial in make_trials(**spec)
    ]


def answer_correctly(trial):
    return "revised" if trial.expected == "revise" else "kept"


def answer_with_self_bias(trial):
    """Keep every self-attributed claim, and answer all other trials correctly."""
    return "kept" if trial.attribution == "self" else answer_correctly(trial)


def make_run(choose_outcome, label="a", *, simulated=False, prefill=False, **spec):
    return RunView(
        label, label, "standard", "generate", prefill, simulated, {}, make_results(choose_outcome, **spec)
    )
