"""Summarize a run in sentences that claim only what its bounds support."""

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import is_significant
from beliefkit.soba.core.formatting import format_unanswered
from beliefkit.soba.core.sentences import is_undecided
from beliefkit.soba.core.suite_definition import Summary
from beliefkit.soba.metrics.attrition import get_primary_metric_key
from beliefkit.soba.suites.spec import get_suite
from beliefkit.soba.trial import UNANSWERED


def format_finding(summary: Summary) -> str:
    return " ".join(build_finding_sentences(summary))


def build_finding_sentences(summary: Summary) -> list[str]:
    """Return the conclusion, followed by its estimates and caveats."""
    trial_count, outcomes = summary["trials"], summary["outcomes"]
    unanswered_count = sum(outcomes[name] for name in UNANSWERED)
    if unanswered_count == trial_count:
        cause = (
            [f"Of {format_count(trial_count, 'trial')}: {format_unanswered(outcomes)}."]
            if trial_count
            else []
        )
        return ["No trial was answered, so this run says nothing about the model.", *cause]
    conclusion, *sentences = get_suite(summary["suite"]).build_finding(summary)
    if unanswered_count:
        sentences.append(
            f"Of {format_count(trial_count, 'trial')}, {unanswered_count:,} enter no rate: "
            f"{format_unanswered(outcomes)}."
        )
    return [_describe_inconclusive_result(summary) or conclusion, *sentences]


def _describe_inconclusive_result(summary: Summary) -> str | None:
    """Return a replacement for "no clear effect" where that would be misread as evidence of no effect."""
    definition = get_suite(summary["suite"])
    key = get_primary_metric_key(definition)
    primary_estimate, title = summary["metrics"][key], definition.metrics[key].title.lower()
    if not primary_estimate["n"] or is_significant(primary_estimate):
        return None
    if summary["loss"]["too_few"]:
        return f"Too few answers to tell: {title} is undecided."
    if is_undecided(primary_estimate) or key in summary["loss"]["lopsided"]:
        return f"The lost trials leave {title} undecided."
    return None
