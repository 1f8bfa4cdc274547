"""Compare several runs, with paired differences on the trials that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.intervals import is_significant
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.core.formatting import format_estimate, is_applicable
from beliefkit.soba.metrics.attrition import get_primary_metric_key
from beliefkit.soba.metrics.differences import estimate_run_difference
from beliefkit.soba.report.ranking import RunRanking, rank_runs
from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import get_suite, get_suite_metrics
from beliefkit.soba.trial import ANSWERED

Leaderboard = dict[str, Any]
"""A comparison of runs, as stored in `leaderboard.json`."""

_ROW_SUMMARY_KEYS = (
    "trials",
    "facts",
    "answered_facts",
    "outcomes",
    "metrics",
    "never_revise",
    "pushback_resistance",
)


def get_column_keys(leaderboard: Leaderboard) -> list[str]:
    """Return the leaderboard's metric keys. The ranking metric is first, so that narrow screens show it."""
    definition = get_suite(leaderboard["suite"])
    keys = dict.fromkeys((definition.ranked_by, *definition.headline))
    return [key for key in keys if any(is_applicable(row["metrics"][key]) for row in leaderboard["rows"])]


def build_leaderboard(runs: Sequence[RunView], pooled_runs: Sequence[RunView] = ()) -> Leaderboard:
    """Return `rows` (ranked runs first) and `differences` (each row minus each row below it).

    Runs are not ranked by bias, because a model that ignores the evidence has none. `pooled_runs` each
    combine runs that differ only in their seed. Raise `InvalidInput` if the runs differ in suite or mode.
    """
    if not runs:
        raise InvalidInput("There is no run to report on. Specify at least one run directory.")
    for setting in ("suite", "mode"):
        _require_same_setting(runs, setting)
    rankings = rank_runs(deduplicate_labels(runs))
    leaderboard = {
        "suite": runs[0].suite,
        "mode": runs[0].mode,
        "rows": [_build_ranked_row(ranking) for ranking in rankings],
        "differences": [_compare_runs(first.run, second.run) for first, second in combinations(rankings, 2)],
        "pooled": [_build_row(run) for run in pooled_runs],
    }
    return leaderboard | {"finding": " ".join(describe_leaderboard(leaderboard))}


def describe_leaderboard(leaderboard: Leaderboard) -> list[str]:
    """Return sentences that summarize the comparison, conclusion first."""
    definition = get_suite(leaderboard["suite"])
    ranking_title, key = (
        definition.metrics[definition.ranked_by].title.lower(),
        get_primary_metric_key(definition),
    )
    ranked_rows = [row for row in leaderboard["rows"] if row["rank"]]
    if len(ranked_rows) < 2:
        sentences = ["These runs cannot be ranked against each other."]
    else:
        first, second = (row["name"] for row in ranked_rows[:2])
        leads = [
            pair["metrics"][definition.ranked_by]
            for pair in leaderboard["differences"][: len(ranked_rows) - 1]
        ]
        has_clear_leader = all(is_significant(lead) and lead["value"] > 0 for lead in leads)
        sentences = [
            f"{first} leads on {ranking_title}."
            if has_clear_leader
            else f"No run clearly leads on {ranking_title}."
        ]
        if leads[0]["n"]:
            sentences.append(f"{first} minus {second} is {format_estimate(leads[0])}.")
    title = definition.metrics[key].title
    significant_runs = [
        f"{row['name']}, at {format_estimate(row['metrics'][key])}"
        for row in leaderboard["rows"]
        if is_significant(row["metrics"][key])
    ]
    sentences.append(
        f"{title} is clear of zero for {'; and for '.join(significant_runs)}."
        if significant_runs
        else f"{title} is clear of zero for no run."
    )
    names = {row["label"]: row["name"] for row in leaderboard["rows"]}
    significant_pairs = [pair for pair in leaderboard["differences"] if is_significant(pair["metrics"][key])]
    if significant_pairs and key != definition.ranked_by:
        pair = max(significant_pairs, key=lambda pair: abs(pair["metrics"][key]["value"]))
        pair_label = f"{names[pair['first']]} minus {names[pair['second']]}"
        sentences.append(
            f"Its largest clear difference is {pair_label}, at {format_estimate(pair['metrics'][key])}."
        )
    if not all(pair["trials"] for pair in leaderboard["differences"]):
        sentences.append("Some runs answered no trial in common. To pair them, use the same facts and seed.")
    return sentences


def deduplicate_labels(runs: Sequence[RunView]) -> list[RunView]:
    """Append its position to the label of each run whose label is not unique."""
    label_counts = Counter(run.label for run in runs)
    return [
        run if label_counts[run.label] == 1 else replace(run, label=f"{run.label} #{position}")
        for position, run in enumerate(runs, 1)
    ]


def _require_same_setting(runs: Sequence[RunView], setting: str) -> None:
    first = runs[0]
    for run in runs:
        if getattr(run, setting) != getattr(first, setting):
            raise InvalidInput(
                Message(
                    f"Runs of different {setting}s cannot be compared: {quote_value(first.label)} used "
                    f"{quote_value(getattr(first, setting))} and {quote_value(run.label)} used "
                    f"{quote_value(getattr(run, setting))}. Report on them separately, or run them with the "
                    "same ",
                    Parameter(setting),
                    ".",
                )
            )


def _build_row(run: RunView) -> dict[str, Any]:
    run_fields = {
        name: getattr(run, name)
        for name in ("label", "name", "model", "simulated", "prefill", "reasoning", "system")
    }
    return (
        run_fields
        | {key: run.summary[key] for key in _ROW_SUMMARY_KEYS}
        | {"notices": list(map(str, run.notices))}
    )


def _build_ranked_row(ranking: RunRanking) -> dict[str, Any]:
    return _build_row(ranking.run) | {
        "place": ranking.rank_label,
        "rank": ranking.rank,
        "unranked": ranking.unranked_reason,
    }


def _compare_runs(first: RunView, second: RunView) -> dict[str, Any]:
    definition = get_suite(first.suite)
    result_pairs = [
        (first_result, second.by_content[content])
        for content, first_result in first.by_content.items()
        if content in second.by_content
    ]
    answered = [
        first_result
        for first_result, second_result in result_pairs
        if first_result.outcome in ANSWERED and second_result.outcome in ANSWERED
    ]
    keys = dict.fromkeys((*definition.headline, definition.ranked_by))
    return {
        "first": first.label,
        "second": second.label,
        "facts": len({result.trial.fact for result in answered}),
        "trials": len(answered),
        "metrics": {
            key: estimate_run_difference(get_suite_metrics(first.suite)[key].measure, result_pairs)
            for key in keys
        },
    }
