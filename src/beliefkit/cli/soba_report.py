"""The `soba report` command, and terminal output for reports."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from beliefkit import soba
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.soba.runs.results import Report


def report(
    folders: Annotated[list[Path], Argument(help="Directories that `soba run` wrote, or Inspect logs.")],
    out: Annotated[Path | None, Option(help="An output directory, or a file ending in .html.")] = None,
    pool: Annotated[bool, Option("--pool", help="Pool runs that differ only in their seed.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Regrade a run without calling a model, or build a leaderboard from several runs."""
    show_report(soba.build_report(folders, out, pool=pool), as_json)


def show_report(result: "Report", as_json: bool) -> None:
    from beliefkit.soba.core.formatting import format_outcomes
    from beliefkit.soba.report.terminal import (
        build_difference_rows,
        build_estimate_rows,
        build_leaderboard_rows,
        build_metric_rows,
    )

    requests = result.requests
    if as_json:
        headline = {"label": result.label, "finding": result.finding} if result.summary else {}
        statistics = result.summary or result.leaderboard or {}
        files = {"report": result.page, "requests": requests and requests.path}
        print_json({**headline, **statistics, **files, "unfinished": result.unfinished})
    elif not requests or requests.retry_count == requests.call_count:
        if summary := result.summary:
            tags = [f"{summary['suite']} suite", f"{summary['mode']} mode"]
            tags += ["prefilled"] * summary["prefill"] + ["simulated"] * summary["simulated"]
            if reasoning := summary["settings"].get("reasoning"):
                tags.append(f"reasoning {reasoning}")
            tags += ["system prompt"] * ("system" in summary["settings"])
            print_line(
                "\n\n".join(
                    [
                        f"{result.label} ({', '.join(tags)})",
                        *_wrap_paragraphs(summary["notices"]),
                        f"{result.finding}\n",
                    ]
                )
            )
            print_table(*build_metric_rows(summary))
            print_line(f"\n{summary['trials']} trials: {format_outcomes(summary['outcomes'])}")
        if result.leaderboard:
            unranked_rows = [row for row in result.leaderboard["rows"] if row["unranked"]]
            reasons = [f"{row['place']} is not ranked: {row['unranked']}." for row in unranked_rows]
            print_line("\n".join(_wrap_paragraphs([str(result.finding), *reasons, ""])))
            for build_table in (build_leaderboard_rows, build_estimate_rows, build_difference_rows):
                header, rows = build_table(result.leaderboard)
                if rows:
                    print_table(header, rows)
                    print_line()
        print_line(f"Report: {result.page}")
    if requests and not as_json:
        print_line(
            f"Requests: {requests.path} ({format_count(requests.call_count, 'call')}, "
            f"{requests.retry_count:,} of them retried)\nSend it to a batch service, and repeat this command "
            "with --results FILE."
        )
    if result.unfinished:
        print_warning(result.unfinished)


def _wrap_paragraphs(paragraphs: list[str]) -> list[str]:
    return [fill(text, 100, break_long_words=False, break_on_hyphens=False) for text in paragraphs]
