"""Convert a summary or a leaderboard into the header and rows of a plain-text table."""

from collections.abc import Mapping, Sequence
from math import ceil, floor
from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import Estimate, get_widest_interval
from beliefkit.soba.core.formatting import (
    format_bounds,
    format_interval,
    format_number,
    format_point_estimate,
    format_unanswered,
    is_applicable,
)
from beliefkit.soba.core.suite_definition import Summary
from beliefkit.soba.report.comparison import Leaderboard, get_column_keys
from beliefkit.soba.suites.spec import get_suite_metrics

TextTable = tuple[list[str], list[list[str]]]


def build_metric_rows(summary: Summary) -> TextTable:
    """Return one row per metric. A metric with missing trials gets an extra row for its bounds."""
    rows = []
    for key, metric in get_suite_metrics(summary["suite"]).items():
        estimate, signed = summary["metrics"][key], metric.measure.signed
        if not is_applicable(estimate):
            continue
        cells = format_point_estimate(estimate, signed), format_interval(estimate, signed), str(estimate["n"])
        rows.append([key, *cells, format_unanswered(summary["unanswered"][key])])
        if bounds_text := format_bounds(estimate, signed):
            rows.append(["  bounds", "", bounds_text, "", ""])
        if key == "accuracy":
            rows.append(["  if never revising", format_number(summary["never_revise"]), "", "", ""])
    return ["metric", "value", "95% interval", "n", "unanswered"], rows


def build_leaderboard_rows(leaderboard: Leaderboard) -> TextTable:
    """List the runs. Other tables refer to a run by its rank label, so that long names do not widen them."""
    rows = [[row["place"], row["name"], format_unanswered(row["outcomes"])] for row in leaderboard["rows"]]
    rows += [
        [f"P{position}", row["name"], format_unanswered(row["outcomes"])]
        for position, row in enumerate(leaderboard["pooled"], 1)
    ]
    return ["#", "run", "unanswered"], rows


def build_estimate_rows(leaderboard: Leaderboard) -> TextTable:
    labelled_rows = [(row["place"], row) for row in leaderboard["rows"]]
    labelled_rows += [(f"P{position}", row) for position, row in enumerate(leaderboard["pooled"], 1)]
    return ["#", *_get_headings(leaderboard)], [
        line
        for rank_label, row in labelled_rows
        for line in _build_value_and_bounds_rows(leaderboard, rank_label, row)
    ]


def build_difference_rows(leaderboard: Leaderboard) -> TextTable:
    """List the paired differences, each with its count, as it may use only some of the shared trials."""
    rank_labels, metrics = (
        {row["label"]: row["place"] for row in leaderboard["rows"]},
        get_suite_metrics(leaderboard["suite"]),
    )
    rows = []
    for pair in (pair for pair in leaderboard["differences"] if pair["trials"]):
        rows += _build_value_and_bounds_rows(
            leaderboard,
            f"{rank_labels[pair['first']]} minus {rank_labels[pair['second']]}",
            pair,
            signed=True,
        )
        rows.append(
            [
                "",
                *(
                    format_count(pair["metrics"][key]["n"], metrics[key].measure.noun)
                    for key in get_column_keys(leaderboard)
                ),
            ]
        )
    return ["paired", *_get_headings(leaderboard)], rows


def _get_headings(leaderboard: Leaderboard) -> Sequence[str]:
    return [key.replace("balanced_accuracy", "balanced") for key in get_column_keys(leaderboard)]


def _build_value_and_bounds_rows(
    leaderboard: Leaderboard, name: str, row: Mapping[str, Any], signed: bool = False
) -> list[list[str]]:
    """Return a row of values and a row of bounds. Without missing trials, bounds equal the intervals."""
    metrics, keys = get_suite_metrics(leaderboard["suite"]), get_column_keys(leaderboard)
    values = [
        format_point_estimate(row["metrics"][key], signed or metrics[key].measure.signed) for key in keys
    ]
    return [[name, *values], ["", *(_format_bounds_rounded_outward(row["metrics"][key]) for key in keys)]]


def _format_bounds_rounded_outward(estimate: Estimate) -> str:
    if not (estimate["n"] and (limits := get_widest_interval(estimate))):
        return ""
    scale = 10 if "unit" in estimate else 1
    return f"[{floor(limits[0] * scale) / scale:g}, {ceil(limits[1] * scale) / scale:g}]"
