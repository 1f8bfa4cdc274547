"""Grade a run's stored replies and write the derived files, without calling a model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from beliefkit.common.atomic_files import open_atomic_file
from beliefkit.soba.report.comparison import build_leaderboard
from beliefkit.soba.report.finding import format_finding
from beliefkit.soba.report.page import render_report
from beliefkit.soba.report.view import RunView
from beliefkit.soba.runs.aggregation import RunWithView, group_by_settings, is_poolable, pool_runs
from beliefkit.soba.runs.effective_settings import collect_run_warnings, get_effective_settings
from beliefkit.soba.runs.outcomes import resolve_result
from beliefkit.soba.runs.rows import write_results_csv
from beliefkit.soba.runs.run_directory import (
    FORMAT_VERSION,
    LEADERBOARD_FILE,
    RESULTS_FILE,
    SUMMARY_FILE,
    Run,
    write_json,
)
from beliefkit.soba.trial import Result

logger = logging.getLogger(__name__)

_SUMMARY_SETTINGS = ("temperature", "max_tokens", "system", "reasoning", "prefill_note")
"""Excludes dates and hosts, so that the same replies give identical bytes. The page lists them all."""


@dataclass(frozen=True)
class BatchRequests:
    """The file of calls that a run still needs."""

    path: Path
    call_count: int
    retry_count: int
    """The number of those calls that have failed or were cut off before."""


@dataclass(frozen=True)
class Report:
    """The statistics of one run, or the leaderboard of several runs."""

    page: Path
    label: str | None = None
    summary: dict[str, Any] | None = None
    finding: str | None = None
    leaderboard: dict[str, Any] | None = None
    unfinished: str | None = None
    """Why some trials have no reply, and how to complete them."""
    requests: BatchRequests | None = None
    """For a run through batch files, the calls that are still needed."""


def report_run(run: Run, report_path: Path, *, with_data: bool = True) -> Report:
    """Write the HTML report. If `with_data` is true, also write the summary and the results CSV."""
    return report_runs([[(run, build_run_view(run))]], report_path, with_data=with_data)


def report_runs(groups: Sequence[Sequence[RunWithView]], report_path: Path, *, with_data: bool) -> Report:
    """Pool each group into one run, and write the report. Several groups produce a leaderboard."""
    views = [pool_runs(group) for group in groups]
    report_path.parent.mkdir(parents=True, exist_ok=True)
    if len(groups) == 1:
        report = _write_run_report(views[0], report_path, with_data)
    else:
        label_counts = Counter(view.label for view in views)
        views = [
            replace(view, label=f"{view.label} ({group[0][0].directory})")
            if label_counts[view.label] > 1
            else view
            for group, view in zip(groups, views, strict=True)
        ]
        poolable_groups = filter(
            is_poolable, group_by_settings([group[0] for group in groups if len(group) == 1])
        )
        report = _write_comparison_report(
            views, [pool_runs(group) for group in poolable_groups], report_path, with_data
        )
    notes = (_describe_unfinished(run, view.results) for group in groups for run, view in group)
    return replace(report, unfinished="\n".join(filter(None, notes)) or None)


def _write_run_report(view: RunView, report_path: Path, with_data: bool) -> Report:
    summary = {
        "format": FORMAT_VERSION,
        "suite": view.suite,
        "mode": view.mode,
        "prefill": view.prefill,
        "simulated": view.simulated,
        "notices": list(map(str, view.notices)),
        "settings": {name: view.details[name] for name in _SUMMARY_SETTINGS if name in view.details},
        **view.summary,
    }
    if with_data:
        write_json(report_path.with_name(SUMMARY_FILE), summary)
        with open_atomic_file(report_path.with_name(RESULTS_FILE)) as file:
            write_results_csv(file, view.results)
    with open_atomic_file(report_path) as file:
        file.write(render_report([view]))
    return Report(report_path, view.label, summary, format_finding(summary))


def _write_comparison_report(
    views: Sequence[RunView], pooled_runs: Sequence[RunView], report_path: Path, with_data: bool
) -> Report:
    leaderboard_data = build_leaderboard(views, pooled_runs)
    if not all(pair["facts"] for pair in leaderboard_data["differences"]):
        logger.warning(
            "Some of these runs share no answered fact. To compare them, use one seed or facts file."
        )
    if with_data:
        write_json(report_path.with_name(LEADERBOARD_FILE), {"format": FORMAT_VERSION, **leaderboard_data})
    with open_atomic_file(report_path) as file:
        file.write(render_report(views, leaderboard_data, pooled_runs))
    return Report(report_path, finding=leaderboard_data["finding"], leaderboard=leaderboard_data)


def build_run_view(run: Run) -> RunView:
    manifest, suite = run.manifest, run.manifest.suite
    details = {
        **get_effective_settings(run),
        "seed": suite.seed,
        "cells": suite.cells,
        "facts": f"{suite.n_facts} from a file" if suite.own_facts else suite.n_facts,
        "suite_version": suite.version,
        "suite_hash": suite.hash,
        "tokens": run.replies.token_count,
        "beliefkit": manifest.beliefkit,
    }
    return RunView(
        label=manifest.label or manifest.model,
        model=manifest.model,
        suite=suite.name,
        mode=details.pop("mode"),
        prefill=details.pop("prefill"),
        simulated=manifest.simulated,
        details=details,
        results=[resolve_result(trial, run.replies) for trial in run.trials],
        system=manifest.settings.get("system"),
        warnings=collect_run_warnings(run),
        planned=run.trials,
        rendered_prompt=manifest.rendered_prompt,
    )


def _describe_unfinished(run: Run, results: Sequence[Result]) -> str | None:
    causes = Counter(result.how for result in results if result.outcome == "failed")
    if not causes:
        return None
    cause, count = causes.most_common(1)[0]
    return (
        f"{causes.total()} of the {len(results)} trials in {run.directory} have no reply, and are excluded "
        f"from every rate ({count} of them: {cause})."
        + " The same `soba run` command retries only these."
        * run.directory.is_dir()
    )
