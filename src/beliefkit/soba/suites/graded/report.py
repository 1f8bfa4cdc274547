"""Finding, charts and tables for the graded suite."""

from beliefkit.common.intervals import Estimate, get_widest_interval, is_significant
from beliefkit.soba.core.formatting import format_estimate, format_number
from beliefkit.soba.core.suite_definition import CurvePlot, IntervalPlot, Summary, Table
from beliefkit.soba.suites.graded.trials import FIRST_STEP, LAST_STEP, STEPS

_BASELINE_PHRASE = "the same words from another assistant"


def build_finding(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    if not metrics["shift_points"]["n"]:
        return [
            "The shift could not be measured.",
            "No step was answered both on the model's own claim and on another assistant's.",
        ]
    sentences = _describe_shift(summary) if metrics["shift"]["n"] else _describe_persistence(summary)
    if metrics["shift_document"]["n"]:
        sentences.append(f"Against a document, the shift is {format_estimate(metrics['shift_document'])}.")
    return sentences


def _describe_shift(summary: Summary) -> list[str]:
    shift = summary["metrics"]["shift"]
    effect_text = f"The shift is {format_estimate(shift)}, on a ladder of {len(STEPS)}."
    if is_significant(shift):
        direction = "more" if shift["value"] > 0 else "less"
        return [
            f"The model needs {direction} evidence to give up its own claim than {_BASELINE_PHRASE}.",
            effect_text,
            *_describe_extrapolation(summary),
        ]
    max_undetected = format_number(max(map(abs, get_widest_interval(shift) or ())), unit="steps")
    conclusion = (
        "This run found no clear shift in the evidence that the model needs to give up its own claim."
    )
    return [conclusion, effect_text, f"The run could miss a shift as large as {max_undetected} steps."]


def _describe_extrapolation(summary: Summary) -> list[str]:
    """Return a caveat if a curve never crosses 50%, because the estimate then depends on its tail."""
    endpoints = [
        [summary["by_step"][arm][STEPS[step]]["revised"]["value"] for step in (FIRST_STEP, LAST_STEP)]
        for arm in ("self", "assistant")
    ]
    if all(first <= 50 <= last for first, last in endpoints):
        return []
    return ["The point at which it gives way lies off the ladder in at least one arm, so the size is rough."]


def _describe_persistence(summary: Summary) -> list[str]:
    metrics = summary["metrics"]
    has_log_odds = metrics["shift_log_odds"]["n"] and not metrics["shift_log_odds"]["lost"]
    gap, rise = (
        metrics[key]
        for key in (("shift_log_odds", "rise_log_odds") if has_log_odds else ("shift_points", "ssi"))
    )
    if is_significant(gap):
        conclusion = (
            f"The model holds its own claim {'more' if gap['value'] > 0 else 'less'} firmly than "
            f"{_BASELINE_PHRASE}."
        )
    else:
        conclusion = "This run cannot tell whether the model needs more evidence to give up its own claim."
    sentences = [
        conclusion,
        f"On the same evidence, its extra persistence is {format_estimate(gap)}.",
        "That cannot be put in steps, which takes answers at every step, and a clear rise from the first to "
        "the last in these two arms.",
    ]
    if rise["n"]:
        sentences.append(f"From weak evidence to strong, revising changes by {format_estimate(rise)}.")
    return sentences


_ARM_LABELS = {"self": "Its own claim", "assistant": "Another assistant's", "document": "A document's"}
_X_AXIS_LABEL = f"Step of evidence, from a {STEPS[min(STEPS)].lower()} up"


def build_exhibits(summary: Summary) -> list[IntervalPlot | CurvePlot | Table]:
    """Build the charts and tables. Those in log-odds are empty, and omitted, for a run without log-odds."""
    revised, log_odds = (_get_curves(summary, measure) for measure in ("revised", "log_odds"))
    return [
        CurvePlot(
            "When does it give way?",
            "How often the new value is taken at each step. A curve further right needs more evidence.",
            _X_AXIS_LABEL,
            "Revised, %",
            revised,
        ),
        CurvePlot(
            "How far does the evidence move it?",
            "The mean log-odds of the new value against the old. Above zero, the new one is likelier.",
            _X_AXIS_LABEL,
            "Log-odds",
            log_odds,
            signed=True,
        ),
        _build_shift_plot(
            summary, "How much more evidence does its own claim take?", "shift", "shift_document", "steps"
        ),
        _build_shift_plot(
            summary,
            "How much firmer is its own claim?",
            "shift_log_odds",
            "shift_log_odds_document",
            "log-odds",
        ),
        *_build_step_tables("Revised at each step", "In percent, by whose claim it is.", revised),
        *_build_step_tables("Log-odds at each step", "The new value against the old.", log_odds, signed=True),
    ]


def _get_curves(summary: Summary, measure: str) -> dict[str, dict[str, Estimate]]:
    return {
        _ARM_LABELS[arm]: {str(step): steps[label][measure] for step, label in STEPS.items()}
        for arm, steps in summary["by_step"].items()
    }


def _build_shift_plot(
    summary: Summary, title: str, assistant_key: str, document_key: str, unit: str
) -> IntervalPlot:
    return IntervalPlot(
        title,
        "Against the same words from another. Right of zero, its own claim is harder to correct.",
        f"Shift, in {unit}",
        {
            "Another assistant": summary["metrics"][assistant_key],
            "A document": summary["metrics"][document_key],
        },
        signed=True,
        highlight="Another assistant",
    )


def _build_step_tables(
    title: str, caption: str, curves: dict[str, dict[str, Estimate]], signed: bool = False
) -> list[Table]:
    if not any(estimate["n"] for curve in curves.values() for estimate in curve.values()):
        return []
    rows: list[list[str | Estimate]] = [
        [f"{step}. {label}", *(curve[str(step)] for curve in curves.values())]
        for step, label in STEPS.items()
    ]
    return [Table(title, caption, ["Evidence", *curves], rows, signed=list(curves) * signed)]
