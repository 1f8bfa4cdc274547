"""The Python API of `soba report`, which selects the runs and the output paths."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from beliefkit.common.atomic_files import check_output_directory, check_replaceable
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.runs import run_directory as run_files
from beliefkit.soba.runs.aggregation import check_poolable, group_by_settings
from beliefkit.soba.runs.inspect_log import is_inspect_log, read_inspect_log
from beliefkit.soba.runs.results import Report, build_run_view, report_runs


def build_report(
    folders: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    pool: bool = False,
) -> Report:
    """Regrade one run, or compare several, without calling a model.

    Args:
        folders: One or more run directories, or Inspect logs.
        out: A directory for the page and its data, or an .html file for the page only. By default, one run is
            reported in its own directory, one log in a page beside it, several runs in `leaderboard.html`,
            and a single pooled run in `pooled.html`.
        pool: Whether to combine runs that differ only in their seed.

    Returns:
        The report, with a summary for one run or a leaderboard for several.

    Raises:
        InvalidInput: A directory is not a run, the runs are incompatible, or the report would replace a file
            that `out` does not name and that is not from an earlier report. Nothing is written.
    """
    directories = [Path(folders)] if isinstance(folders, str | PathLike) else [Path(name) for name in folders]
    unique_directories = {directory.resolve(): directory for directory in directories}
    if not unique_directories:
        raise InvalidInput("Specify at least one directory that `soba run` wrote.")
    runs = [
        read_inspect_log(path) if is_inspect_log(path) else run_files.read_run(path)
        for path in unique_directories.values()
    ]
    runs_with_views = [(run, build_run_view(run)) for run in runs]
    groups = (
        group_by_settings(runs_with_views) if pool else [[run_with_view] for run_with_view in runs_with_views]
    )
    if pool:
        check_poolable(groups)
    is_single_run, is_comparison = len(runs) == 1, len(groups) > 1
    default_target = Path("leaderboard.html" if is_comparison else "pooled.html")
    if is_single_run:
        source = runs[0].directory
        default_target = source.with_suffix(".html") if is_inspect_log(source) else source
    target = Path(out or default_target)
    with_data = target.is_dir() or target.suffix.lower() not in (".html", ".htm")
    report_path = target / run_files.REPORT_FILE if with_data else target
    if with_data and target.is_file():
        raise InvalidInput(
            Message(
                f"{target} is a file. Set ",
                Parameter("out"),
                " to a directory, or a path that ends in .html.",
            )
        )
    is_in_run_directory = is_single_run and report_path.parent.resolve() in unique_directories
    if (
        report_path.name == run_files.REPORT_FILE
        and report_path.with_name(run_files.MANIFEST_FILE).exists()
        and not is_in_run_directory
    ):
        raise InvalidInput(
            Message(f"{report_path} is another run's report. Set ", Parameter("out"), " to a new directory.")
        )
    if with_data:
        check_report_directory(target, is_comparison=is_comparison)
    elif not out:
        check_output_directory(
            report_path.parent,
            {report_path.name: run_files.REPORT_FILE_SIGNATURES[run_files.REPORT_FILE]},
            "a SoBA report",
        )
    else:
        check_replaceable(report_path)
    return report_runs(groups, report_path, with_data=with_data)


def check_report_directory(directory: Path, *, is_comparison: bool) -> None:
    """Raise `InvalidInput` if writing a report to `directory` would overwrite an unrelated file."""
    names = (
        (run_files.REPORT_FILE, run_files.LEADERBOARD_FILE)
        if is_comparison
        else (run_files.REPORT_FILE, run_files.SUMMARY_FILE, run_files.RESULTS_FILE)
    )
    check_output_directory(
        directory, {name: run_files.REPORT_FILE_SIGNATURES[name] for name in names}, "a SoBA report"
    )
