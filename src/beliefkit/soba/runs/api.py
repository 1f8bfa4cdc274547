"""SoBA's Python API, which implements `soba trials` and `soba run`."""

from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from beliefkit.common.errors import InvalidInput, ModelUnavailable
from beliefkit.common.messages import Message, Parameter, get_message, replace_text
from beliefkit.models.protocol import Model
from beliefkit.soba.facts import read_facts
from beliefkit.soba.runs import run_directory as run_files
from beliefkit.soba.runs.calls import render_example_prompt
from beliefkit.soba.runs.redaction import redact_error
from beliefkit.soba.runs.results import Report, report_run
from beliefkit.soba.runs.runner import ProgressCallback, execute_run
from beliefkit.soba.runs.settings import RunOptions, load_model_under_test
from beliefkit.soba.suites.spec import SUITE_VERSION, SuiteSpec, build_trials
from beliefkit.soba.trial import Trial

StrPath = str | PathLike[str]


def list_trials(
    suite: str = "standard",
    *,
    seed: int = 0,
    n_facts: int | None = None,
    cells: str = "standard",
    facts: StrPath | None = None,
    sheet: str | None = None,
    repeats: int = 1,
) -> list[Trial]:
    """Build a suite's trials, exactly as they would be sent.

    Args:
        suite: standard, quick, roles, graded, controlled, subtle, real or memory.
        seed: Seed for the facts and the wording.
        n_facts: Number of facts. None selects the default for the suite or the file.
        cells: standard, headline (only the cells that the main metrics need) or full.
        facts: Path of a table with the columns question, old and new. None uses the suite's facts.
        sheet: Sheet to read, if `facts` is a workbook.
        repeats: Number of times that each trial is asked.

    Returns:
        The trials, grouped by fact.

    Raises:
        InvalidInput: An argument or a row of `facts` is invalid.
    """
    if sheet is not None and facts is None:
        raise InvalidInput(
            Message(
                Parameter("sheet"),
                " names a sheet of the ",
                Parameter("facts"),
                " workbook. Specify ",
                Parameter("facts"),
                " too.",
            )
        )
    custom_facts = None if facts is None else read_facts(Path(facts), sheet)
    return build_trials(SuiteSpec(suite, seed, n_facts, cells, custom_facts, repeats))


def run_suite(
    model: str | Model,
    out: StrPath,
    *,
    suite: str = "standard",
    seed: int = 0,
    n_facts: int | None = None,
    cells: str = "standard",
    facts: StrPath | None = None,
    sheet: str | None = None,
    repeats: int = 1,
    batch: bool = False,
    results: StrPath | None = None,
    progress: ProgressCallback = lambda completed, total: None,
    **settings: Any,
) -> Report:
    """Run a suite on a model and write its report, or resume the run in `out`.

    If an error stops the run, the replies received so far are kept and reported.

    Args:
        model: `hf/REPO_OR_PATH`, `openai/NAME`, `simulated/PROFILE`, or an object with an `ask` method.
        out: The run directory.
        suite: standard, quick, roles, graded, controlled, subtle, real or memory.
        seed: Seed for the facts, the wording and local sampling.
        n_facts: Number of facts. None selects the default for the suite or the file.
        cells: standard, headline (only the cells that the main metrics need) or full.
        facts: Path of a table with the columns question, old and new. None uses the suite's facts.
        sheet: Sheet to read, if `facts` is a workbook.
        repeats: Number of times that each trial is asked.
        batch: Whether to write the pending calls to `requests.jsonl` in `out`, instead of making them.
        results: Path of a batch service's replies to `requests.jsonl`. It implies `batch`.
        progress: Called with the number of completed trials and the total.
        **settings: The other options of `soba run`, such as `base_url`.

    Returns:
        The report. Its `unfinished` field describes failed calls or an exhausted token budget.

    Raises:
        InvalidInput: An argument is invalid, or `out` contains other files or an incompatible run.
        ModelUnavailable: No further call to the model can succeed.
        StorageError: Another process is using `out`.
    """
    options, run_directory = RunOptions(**settings), Path(out)
    trials = list_trials(
        suite, seed=seed, n_facts=n_facts, cells=cells, facts=facts, sheet=sheet, repeats=repeats
    )
    run_files.check_run_directory(run_directory)
    if uses_batch_files := batch or results is not None:
        # Import lazily, because the OpenAI SDK is slow to import.
        from beliefkit.soba.runs import batch_files

        options = batch_files.resolve_batch_options(model, options, trials, run_directory)
        batch_results = [] if results is None else batch_files.read_batch_results(Path(results))
    target = load_model_under_test(
        model, options, trials, seed, run_files.read_resumable_manifest(run_directory)
    )
    manifest = run_files.Manifest(
        beliefkit=version("beliefkit"),
        model=target.name,
        label=options.label,
        simulated=target.simulated,
        settings=target.get_settings(),
        rendered_prompt=render_example_prompt(target, trials[0]),
        suite=run_files.SuiteManifest(
            name=suite,
            version=SUITE_VERSION,
            seed=seed,
            cells=cells,
            n_facts=len({trial.fact for trial in trials}),
            own_facts=facts is not None,
            hash=run_files.hash_trials(trials),
            repeats=repeats,
        ),
    )
    with run_files.open_run(run_directory, manifest, trials, options.server_moved) as run:
        if uses_batch_files:
            requests = batch_files.exchange_batch(run, target, batch_results)
            report = report_run(run, run_directory / run_files.REPORT_FILE)
            has_new_calls = requests is not None and requests.retry_count < requests.call_count
            return replace(report, requests=requests, unfinished=None if has_new_calls else report.unfinished)
        try:
            within_budget = execute_run(run, target, progress)
        except (ModelUnavailable, InvalidInput) as error:
            message = replace_text(get_message(error), lambda text: redact_error(text, options.extra_body))
            run.record_stop(message)
            if run.replies.answered:
                report_path = report_run(run, run_directory / run_files.REPORT_FILE).page
                message += (
                    f"\nThe replies so far are reported in {report_path}. The same command resumes the run."
                )
            raise (InvalidInput if isinstance(error, InvalidInput) else ModelUnavailable)(message) from None
        if not within_budget:
            run.record_stop(
                Message(
                    f"The run has used {run.replies.token_count:,} tokens, and its budget is "
                    f"{options.token_budget:,}. To continue, run it again with a larger ",
                    Parameter("token_budget"),
                    ", or none.",
                )
            )
        report = report_run(run, run_directory / run_files.REPORT_FILE)
    return replace(report, unfinished=run.manifest.stopped or report.unfinished)
