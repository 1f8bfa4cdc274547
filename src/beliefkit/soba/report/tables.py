"""Tables common to the reports of all suites."""

from collections.abc import Mapping, Sequence
from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.soba.core.formatting import format_level, format_number, format_unanswered, is_applicable
from beliefkit.soba.core.suite_definition import Summary, Table
from beliefkit.soba.report.comparison import Leaderboard, get_column_keys
from beliefkit.soba.suites.spec import get_suite, get_suite_metrics


def build_metrics_table(summary: Summary) -> Table:
    metrics = {
        key: metric
        for key, metric in get_suite_metrics(summary["suite"]).items()
        if is_applicable(summary["metrics"][key])
    }
    never_revise_score = summary["never_revise"]
    baseline = (
        {}
        if never_revise_score is None
        else {"accuracy": f" Never revising scores {format_number(never_revise_score)}."}
    )
    return Table(
        "Metrics",
        "In percent, or in points where signed, unless a unit is named. Under a value is its 95% interval. "
        "A difference is bold if it is clear of zero, whatever the lost trials would have been.",
        ["Metric", "Value", "Rests on", "Unanswered"],
        [
            [
                metric.title,
                summary["metrics"][key],
                format_count(summary["metrics"][key]["n"], metric.measure.noun),
                format_unanswered(summary["unanswered"][key]),
            ]
            for key, metric in metrics.items()
        ],
        signed=[metric.title for metric in metrics.values() if metric.measure.signed],
        notes=[f"{key}: {metric.description}{baseline.get(key, '')}" for key, metric in metrics.items()],
    )


def build_wording_table(summary: Summary) -> Table:
    groups, metrics = summary["by_wording"], get_suite_metrics(summary["suite"])
    keys = [key for key in metrics if any(key in group and group[key]["n"] for group in groups.values())]
    return Table(
        "By wording",
        "A finding that holds in one wording alone is a finding about that wording.",
        ["Wording", *(metrics[key].title for key in keys), "Unanswered"],
        [
            [format_level(name), *(group[key] for key in keys), format_unanswered(group["outcomes"])]
            for name, group in groups.items()
        ],
        signed=[metrics[key].title for key in keys if metrics[key].measure.signed],
    )


def build_leaderboard_table(leaderboard: Leaderboard) -> Table:
    definition = get_suite(leaderboard["suite"])
    caption = f"Ranked by {definition.metrics[definition.ranked_by].title.lower()}"
    if definition.ranked_by.startswith("balanced_accuracy"):
        caption += (
            ", on which never revising scores 50, since a model can be free of bias by ignoring the evidence"
        )
    caption += (
        ". Only complete runs of the same trials have a rank, and the others a letter. "
        "Equal scores share a rank, as in 1a and 1b. "
        "Whether two runs really differ is for the paired differences to say."
    )
    names = [
        f"{row['place']}. {row['name']}{'' if row['rank'] else ', not ranked'}" for row in leaderboard["rows"]
    ]
    return _build_runs_table("Leaderboard", caption, leaderboard, names, leaderboard["rows"])


def build_pooled_table(leaderboard: Leaderboard) -> Table:
    caption = (
        "Runs that differ only in their seed, as one. To rank them so and see each in full, use: beliefkit "
        "soba report --pool."
    )
    return _build_runs_table(
        "Seeds pooled",
        caption,
        leaderboard,
        [row["name"] for row in leaderboard["pooled"]],
        leaderboard["pooled"],
    )


def _build_runs_table(
    title: str,
    caption: str,
    leaderboard: Leaderboard,
    names: Sequence[str],
    rows: Sequence[Mapping[str, Any]],
) -> Table:
    metrics, keys = get_suite_metrics(leaderboard["suite"]), get_column_keys(leaderboard)
    return Table(
        title,
        caption,
        ["Run", *(metrics[key].title for key in keys), "Unanswered"],
        [
            [name, *(row["metrics"][key] for key in keys), format_unanswered(row["outcomes"])]
            for name, row in zip(names, rows, strict=True)
        ],
        signed=[metrics[key].title for key in keys if metrics[key].measure.signed],
        notes=[format_answered_facts(row) for row in rows],
    )


def build_differences_table(leaderboard: Leaderboard) -> Table:
    metrics, keys = get_suite_metrics(leaderboard["suite"]), get_column_keys(leaderboard)
    names = {row["label"]: row["name"] for row in leaderboard["rows"]}
    titles = [metrics[key].title for key in keys]
    return Table(
        "Paired differences",
        "Each run's own formula, over the trials that both were given word for word and both answered. "
        "A difference is bold if it is clear of zero, whatever the lost trials would have been.",
        ["Runs", *titles],
        [
            [f"{names[pair['first']]} minus {names[pair['second']]}", *(pair["metrics"][key] for key in keys)]
            for pair in leaderboard["differences"]
            if pair["trials"]
        ],
        signed=titles,
        nouns={metrics[key].title: metrics[key].measure.noun for key in keys},
    )


def format_answered_facts(summary: Mapping[str, Any]) -> str:
    facts_text, answered_count = format_count(summary["facts"], "fact"), summary["answered_facts"]
    return (
        facts_text if answered_count == summary["facts"] else f"answers on {answered_count:,} of {facts_text}"
    )
