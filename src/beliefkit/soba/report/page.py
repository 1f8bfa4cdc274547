"""Render `report.html` for one run, or for several runs with a leaderboard."""

from collections.abc import Sequence
from typing import NamedTuple

from beliefkit.common.formatting import format_count
from beliefkit.common.html_renderer import render_template
from beliefkit.common.intervals import is_significant
from beliefkit.soba.core import formatting
from beliefkit.soba.core.sentences import is_undecided
from beliefkit.soba.core.suite_definition import SuiteDefinition, Table
from beliefkit.soba.report import tables
from beliefkit.soba.report.comparison import (
    Leaderboard,
    build_leaderboard,
    deduplicate_labels,
    describe_leaderboard,
)
from beliefkit.soba.report.downloads import Download, build_download, to_csv
from beliefkit.soba.report.explorer import TrialExplorer
from beliefkit.soba.report.figures import Chart, build_leaderboard_charts, build_run_charts
from beliefkit.soba.report.finding import build_finding_sentences
from beliefkit.soba.report.latex import to_latex
from beliefkit.soba.report.transcripts import TranscriptSelection, select_transcripts
from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import get_suite


class _TableView(NamedTuple):
    table: Table
    links: list[list[str | None]]
    """For each cell, the URL fragment of its trials."""
    downloads: list[Download]


class _RunSection(NamedTuple):
    run: RunView
    rank_label: str
    finding: list[str]
    table_views: list[_TableView]
    charts: list[Chart]
    transcripts: TranscriptSelection


class _Comparison(NamedTuple):
    finding: list[str]
    unranked: list[str]
    table_views: list[_TableView]
    charts: list[Chart]


def render_report(
    runs: Sequence[RunView], leaderboard_data: Leaderboard | None = None, pooled_runs: Sequence[RunView] = ()
) -> str:
    """Render a self-contained HTML page. With several runs, the comparison precedes each run's section.

    Pass `leaderboard_data` to avoid recomputing it, if the runs' labels are distinct. Raise `InvalidInput` if
    the runs differ in suite or mode.
    """
    runs = deduplicate_labels(runs)
    leaderboard_data = leaderboard_data or build_leaderboard(runs, pooled_runs)
    definition, runs_by_label = get_suite(leaderboard_data["suite"]), {run.label: run for run in runs}
    ranked_runs = [(runs_by_label[row["label"]], row["place"]) for row in leaderboard_data["rows"]]
    explorer = TrialExplorer([run for run, _ in ranked_runs], definition, pooled_runs)
    return render_template(
        "beliefkit.soba.report",
        "report.html",
        sections=[
            _build_section(run, rank_label, definition, explorer, is_compared=len(runs) > 1)
            for run, rank_label in ranked_runs
        ],
        comparison=_build_comparison(leaderboard_data, explorer) if len(runs) > 1 else None,
        board=leaderboard_data,
        explorer=explorer,
        study=definition,
        contrast=definition.contrast,
        metrics=definition.metrics,
        words=formatting,
        counted=format_count,
        facts_answered=tables.format_answered_facts,
        excludes_zero=is_significant,
        is_undecided=is_undecided,
    )


def _build_section(
    run: RunView, rank_label: str, definition: SuiteDefinition, explorer: TrialExplorer, *, is_compared: bool
) -> _RunSection:
    file_suffix = f" run {rank_label} {run.label}" if is_compared else ""
    summary = run.summary
    exhibits = definition.build_exhibits(summary)
    suite_tables = (exhibit for exhibit in exhibits if isinstance(exhibit, Table))
    all_tables = [tables.build_metrics_table(summary), *suite_tables, tables.build_wording_table(summary)]
    table_views = [
        _build_table_view(table, run.name, explorer, file_suffix) for table in all_tables if table.rows
    ]
    charts = build_run_charts(
        (exhibit for exhibit in exhibits if not isinstance(exhibit, Table)), run, explorer, file_suffix
    )
    pairs = select_transcripts(run.results, definition.contrast, run.system)
    return _RunSection(run, rank_label, build_finding_sentences(summary), table_views, charts, pairs)


def _build_comparison(leaderboard: Leaderboard, explorer: TrialExplorer) -> _Comparison:
    all_tables = [
        tables.build_leaderboard_table(leaderboard),
        tables.build_pooled_table(leaderboard),
        tables.build_differences_table(leaderboard),
    ]
    return _Comparison(
        describe_leaderboard(leaderboard),
        [f"{row['name']}: {row['unranked']}." for row in leaderboard["rows"] if row["unranked"]],
        [_build_table_view(table, None, explorer) for table in all_tables if table.rows],
        build_leaderboard_charts(leaderboard, explorer),
    )


def _build_table_view(
    table: Table, run_name: str | None, explorer: TrialExplorer, file_suffix: str = ""
) -> _TableView:
    links = [
        [
            explorer.register_link(cell, f"{table.title}: {row[0]}, {name.lower()}".removesuffix(", value"))
            if isinstance(cell, dict)
            else None
            for name, cell in zip(table.header, row, strict=True)
        ]
        for row in table.rows
    ]
    files = [
        build_download("CSV", table.title + file_suffix, to_csv(table, run_name)),
        build_download("LaTeX", table.title + file_suffix, to_latex(table, run_name)),
    ]
    return _TableView(table, links, files)
