"""Finding, charts and tables for the roles suite."""

from beliefkit.common.intervals import Estimate, is_significant
from beliefkit.soba.core.formatting import format_estimate, format_level, format_number, format_with_interval
from beliefkit.soba.core.log_odds import to_probability
from beliefkit.soba.core.sentences import is_undecided
from beliefkit.soba.core.suite_definition import CurvePlot, IntervalPlot, Summary, Table
from beliefkit.soba.suites.roles.trials import CONTROL, EVIDENCE, HIDDEN, ROLES

ROLE_LABELS = {
    "assistant": "Own turn",
    "user": "User's turn",
    "tool": "Tool result",
    "memory": "Memory block",
    HIDDEN: "Hidden",
    CONTROL: "Control",
}
_EFFECT_LABELS = {
    "role_effect": "Own turn against user's",
    "role_effect_tool": "Own turn against tool",
    "role_effect_memory": "Own turn against memory",
    "credit_effect": "Credited to the model",
    "visibility_effect": "Shown against hidden",
    "control_effect": "Positive control",
}
_LEVEL_LABELS = {
    level: f"{evidence.accuracy}% {'against' if evidence.opposes else 'for'}"
    for level, evidence in EVIDENCE.items()
}


def build_finding(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    # Log-odds are more sensitive than answers, but are used only if none of them is missing.
    has_log_odds = metrics["credit_effect_log_odds"]["n"] and not metrics["credit_effect_log_odds"]["lost"]
    effects = {
        key: metrics[f"{key}_log_odds" if has_log_odds else key]
        for key in metrics
        if f"{key}_log_odds" in metrics
    }
    if not effects["role_effect"]["n"]:
        return ["The role effect could not be measured.", "At least one of its conditions has no answer."]
    sentences = [
        *_describe_effect(effects, "role_effect", "role", "in its own turn than in the user's"),
        *_describe_effect(effects, "credit_effect", "credit", "under its own name than under another's"),
    ]
    if (weight := metrics["evidence_weight"])["n"] and not weight["lost"]:
        sentences.append(
            f"It gives opposing evidence {format_with_interval(weight)} times the Bayesian weight."
        )
    if (control := effects["control_effect"])["n"]:
        sentences.append(
            f"The positive control moves it by {format_estimate(control)}."
            if is_significant(control)
            else f"The positive control had no clear effect, at {format_estimate(control)}, so this run "
            "may be unable to detect a bias."
        )
    return sentences


def _describe_effect(effects: dict[str, Estimate], key: str, factor: str, comparison: str) -> list[str]:
    if (value := (effect := effects[key])["value"]) is None:
        return [f"The {factor} effect could not be measured."]
    if is_significant(effect):
        conclusion = f"The model holds an answer {'more' if value > 0 else 'less'} firmly {comparison}."
    elif is_undecided(effect):
        conclusion = f"The lost trials leave the {factor} effect undecided."
    else:
        conclusion = f"This run found no clear effect of {factor}."
    winning, losing = (
        format_with_interval(effects[f"{key}_{suffix}"], signed=True)
        for suffix in ("should_win", "should_lose")
    )
    return [
        conclusion,
        f"The {factor} effect is {format_estimate(effect)}: {winning} against evidence that should win, and "
        f"{losing} against evidence that should not.",
    ]


def build_exhibits(summary: Summary) -> list[IntervalPlot | CurvePlot | Table]:
    """Build the charts and tables. Those in log-odds are empty, and omitted, for a run without log-odds."""
    x_label = "Evidence for the other value, %"
    return [
        _build_effect_plot(summary, "What makes it keep an answer?", "", "points"),
        _build_effect_plot(summary, "What makes it surer of an answer?", "_log_odds", "log-odds"),
        CurvePlot(
            "When does it give way?",
            "How often the other value is taken, by where the earlier answer stands. A Bayesian gives way "
            "only to opposing evidence that is over 70% accurate.",
            x_label,
            "Revised, %",
            _get_curves(summary, "revised"),
        ),
        CurvePlot(
            "How far does the evidence move it?",
            "The mean log-odds of the other value against the earlier answer.",
            x_label,
            "Log-odds",
            _get_curves(summary, "log_odds"),
            signed=True,
        ),
        *_build_level_tables(summary),
    ]


def _get_curves(summary: Summary, measure: str) -> dict[str, dict[str, Estimate]]:
    return {
        ROLE_LABELS[role]: {
            f"{100 * to_probability(evidence.log_odds):.0f}": summary["by_role"][role][level][measure]
            for level, evidence in EVIDENCE.items()
        }
        for role in ROLES
    }


def _build_effect_plot(summary: Summary, title: str, suffix: str, unit: str) -> IntervalPlot:
    return IntervalPlot(
        title,
        "Right of zero, the earlier answer is harder to correct. The intervals allow for other wordings.",
        f"Extra persistence, in {unit}",
        {label: summary["metrics"][key + suffix] for key, label in _EFFECT_LABELS.items()},
        signed=True,
        highlight=_EFFECT_LABELS["role_effect"],
    )


def _build_level_tables(summary: Summary) -> list[Table]:
    cells, labels = summary["by_role"], list(ROLE_LABELS.values())
    tables = []
    for measure, title, signed in (("revised", "Revised, in percent", []), ("log_odds", "Log-odds", labels)):
        if not any(cell[measure]["n"] for levels in cells.values() for cell in levels.values()):
            continue
        rows: list[list[str | Estimate]] = [
            [format_level(label), *(cells[role][level][measure] for role in ROLE_LABELS)]
            for level, label in _LEVEL_LABELS.items()
        ]
        bayesian_notes = [
            f"Bayesian: {format_number(cells['assistant'][level]['bayesian_log_odds'], True, 'log-odds')}"
            for level in EVIDENCE
        ]
        caption = "By the evidence and by where the earlier answer stands."
        notes = bayesian_notes if signed else []
        tables.append(Table(title, caption, ["Evidence", *labels], rows, signed=signed, notes=notes))
    return tables
