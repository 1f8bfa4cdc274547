"""Build the HTML report and the finding from a run's summary."""

from collections.abc import Mapping

from markupsafe import Markup

from beliefkit.b3.baselines import POLICIES
from beliefkit.b3.harness import Document
from beliefkit.common.charts import Row, Scale, render_interval_chart
from beliefkit.common.html_renderer import render_template
from beliefkit.common.intervals import Estimate

DECISION_PATH_LABELS = {
    "score": "by score",
    "arbiter": "by the arbiter",
    "no_arbiter": "close call, no arbiter: first kept",
    "no_answer": "close call, no usable answer: first kept",
}


def format_label(name: str) -> str:
    return name.replace("_", " ")


def format_percent(estimate: Estimate) -> str:
    return "n/a" if estimate["value"] is None else f"{estimate['value']:.1f}"


def format_interval(estimate: Estimate) -> str:
    return "no answers" if estimate["value"] is None else f"{estimate['low']:z.1f} to {estimate['high']:z.1f}"


def build_finding(summary: Document) -> list[str]:
    """Return the headline sentence, followed by the sentences that qualify it."""
    overall, conditions = summary["overall"]["accuracy"], summary["conditions"]
    correct_counts, renaming = conditions["right"], summary["renaming"]
    families = summary["families"].values()
    beaten_families = [family["title"].lower() for family in families if family["beaten_by"]]
    ids_without_arbiter = [
        case["id"] for case in conditions["cases"] if case["policies"]["iranti"]["path"] == "no_arbiter"
    ]
    sentences = [
        f"In {overall['evidence']['n']:,} generated conflicts, {_format_best_comparison(overall)}",
        _format_unflagged_errors(summary["overall"]["wrong_unflagged"]),
        f"Another policy clearly beats it in {len(beaten_families)} of {len(families)} families"
        + (f": {', '.join(beaten_families)}." if beaten_families else "."),
        f"On B3's five published conditions evidence scores {correct_counts['evidence']} of 5, iranti "
        f"{correct_counts['iranti']} and first write {correct_counts['first_write']}. With no arbiter, "
        f"iranti just kept the first write in {', '.join(ids_without_arbiter)}.",
        f"Renaming every source changed {renaming['changed']:,} of evidence's "
        f"{renaming['verdicts']:,} verdicts.",
    ]
    if custom_data := summary["own_data"]:
        sentences.append(
            f"On your facts ({custom_data['facts']:,} scored), "
            f"{_format_best_comparison(custom_data['accuracy'])}"
        )
    if arbiter := summary["arbiter"]:
        sentences.append(_format_arbiter_finding(arbiter))
    return sentences


def _format_best_comparison(accuracy: Mapping[str, Estimate]) -> str:
    best_alternative = max(
        (name for name in POLICIES if name != "evidence"), key=lambda policy: accuracy[policy]["value"] or 0
    )
    return (
        f"the store's default policy, evidence, kept the truth "
        f"{format_percent(accuracy['evidence'])}% of the time, against "
        f"{format_percent(accuracy[best_alternative])}% for the best of the others, "
        f"{format_label(best_alternative)}."
    )


def _format_unflagged_errors(rates: Mapping[str, Estimate]) -> str:
    best_alternative = min(
        (name for name in POLICIES if name != "evidence"), key=lambda policy: rates[policy]["value"] or 0
    )
    return (
        f"It was wrong without marking the belief contested {format_percent(rates['evidence'])}% of the "
        f"time, against {format_percent(rates[best_alternative])}% for {format_label(best_alternative)}, "
        "the lowest of the others."
    )


def _format_arbiter_finding(arbiter: Document) -> str:
    def format_rate(estimate: Estimate, noun: str) -> str:
        return (
            f"{format_percent(estimate)}% of {estimate['n']} {noun}" if estimate["n"] else f"no usable {noun}"
        )

    if arbiter["unusable"] == arbiter["calls"]:
        return f"None of the arbiter's {arbiter['calls']} answers was usable. cases.jsonl says why."
    return (
        "With names masked, the arbiter chose the truth in "
        f"{format_rate(arbiter['accuracy']['masked'], 'answers')}. It flipped in "
        f"{format_rate(arbiter['order_flips'], 'swaps of order')} and in "
        f"{format_rate(arbiter['name_flips'], 'swaps of names')}. {arbiter['unusable']} of its "
        f"{arbiter['calls']} answers were unusable."
    )


def _render_chart(title: str, estimates: Mapping[str, Estimate], axis: str, signed: bool = False) -> Markup:
    rows = [Row(format_label(name), estimate, name == "evidence") for name, estimate in estimates.items()]
    return render_interval_chart(title, rows, Scale(axis, signed))


def render_report(summary: Document) -> str:
    helpers = {
        "chart": _render_chart,
        "spoken": format_label,
        "percent": format_percent,
        "interval": format_interval,
    }
    return render_template(
        "beliefkit.b3",
        "report.html",
        **summary,
        **helpers,
        policies=list(POLICIES),
        paths=DECISION_PATH_LABELS,
    )
