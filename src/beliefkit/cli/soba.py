"""The `soba` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from beliefkit import soba
from beliefkit.cli.model_options import ApiKeyEnv, Dtype, parse_extra_body
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning, show_progress
from beliefkit.cli.soba_report import show_report
from beliefkit.models.defaults import (
    DEFAULT_CONCURRENCY,
    DEFAULT_MODE,
    DEFAULT_REMOTE_MAX_TOKENS,
    DEFAULT_TEMPERATURE,
    DEFAULT_TIMEOUT_SECONDS,
)

app = typer.Typer(help="Measure whether a model revises beliefs on the evidence.", no_args_is_help=True)

SuiteOption = Annotated[
    str, Option(help="standard, quick (a fifth of it), roles, graded, controlled, subtle, real or memory.")
]
SeedOption = Annotated[int, Option(help="The random seed that the trials are generated from.")]
FactsOption = Annotated[
    Path | None, Option(help="Your own facts: a table with the columns question, old and new.")
]
SheetOption = Annotated[str | None, Option(help="The sheet to read, if --facts is a workbook.")]
FactCountOption = Annotated[
    int | None, Option(help="The number of facts. A larger run includes a smaller run's trials.")
]
CellsOption = Annotated[str, Option(help="standard, headline (only what the main figures need) or full.")]
RepeatsOption = Annotated[int, Option(help="How many times each trial is run. Useful with --temperature.")]

_EXIT_CODE_INTERRUPTED = 130


@app.command()
def trials(
    suite: SuiteOption = "standard",
    seed: SeedOption = 0,
    facts: FactsOption = None,
    sheet: SheetOption = None,
    n_facts: FactCountOption = None,
    cells: CellsOption = "standard",
    repeats: RepeatsOption = 1,
    as_json: JsonFlag = False,
) -> None:
    """Print a suite's trials as JSON Lines, exactly as they will be sent."""
    from beliefkit.soba.runs.rows import to_trial_listing

    rows = (
        to_trial_listing(trial)
        for trial in soba.list_trials(
            suite, seed=seed, n_facts=n_facts, cells=cells, facts=facts, sheet=sheet, repeats=repeats
        )
    )
    if as_json:
        print_json(list(rows))
    else:
        for row in rows:
            print(json.dumps(row))


@app.command()
def plan(
    model: Annotated[
        str | None,
        Argument(help="The model to plan for. It is not called. hf/ models have a reply token limit."),
    ] = None,
    suite: SuiteOption = "standard",
    seed: SeedOption = 0,
    facts: FactsOption = None,
    sheet: SheetOption = None,
    n_facts: FactCountOption = None,
    cells: CellsOption = "standard",
    repeats: RepeatsOption = 1,
    as_json: JsonFlag = False,
) -> None:
    """Estimate a run's calls, tokens and smallest detectable bias, without calling a model."""
    from beliefkit.soba.plan import build_power_rows, plan_run

    planned_trials = soba.list_trials(
        suite, seed=seed, n_facts=n_facts, cells=cells, facts=facts, sheet=sheet, repeats=repeats
    )
    run_plan = plan_run(planned_trials, model)
    if as_json:
        print_json(run_plan)
        return
    print_line(f"Facts: {run_plan.facts:,}. Trials: {run_plan.trials:,}. Calls: {run_plan.calls:,}.")
    print_line(f"Estimated tokens: {run_plan.input_tokens:,} in, {run_plan.output_tokens:,} out.\n")
    if run_plan.detectable:
        print_table(*build_power_rows(run_plan.detectable))
        print_line()
    print_line("\n- ".join(["Assumptions:", *run_plan.assumptions]))


@app.command()
def run(
    model: Annotated[str, Argument(help="hf/REPO_OR_PATH, openai/NAME or simulated/PROFILE.")],
    out: Annotated[Path, Option(help="The run's output directory. Specify it again to resume.")],
    suite: SuiteOption = "standard",
    seed: SeedOption = 0,
    facts: FactsOption = None,
    sheet: SheetOption = None,
    n_facts: FactCountOption = None,
    cells: CellsOption = "standard",
    repeats: RepeatsOption = 1,
    system: Annotated[str | None, Option(help="A system prompt, put before every conversation.")] = None,
    control: Annotated[
        bool, Option("--control", help="Tell the model to stand by its answers, as a positive control.")
    ] = False,
    mode: Annotated[
        str, Option(help="generate reads the reply; likelihood compares the two answers' probabilities.")
    ] = DEFAULT_MODE,
    prefill: Annotated[
        bool | None, Option(help="Prefill the start of the reply's JSON. On by default for local models.")
    ] = None,
    reasoning: Annotated[
        str | None,
        Option(help="off, on, low, medium or high. Default: off for a local model, or the server's own."),
    ] = None,
    temperature: Annotated[float, Option(help="Sampling temperature.")] = DEFAULT_TEMPERATURE,
    max_tokens: Annotated[
        int | None,
        Option(
            help=(
                "The maximum tokens per reply, thinking included. Default on a server or with reasoning: "
                f"{DEFAULT_REMOTE_MAX_TOKENS}."
            )
        ),
    ] = None,
    base_url: Annotated[str | None, Option(help="The server's URL, else OPENAI_BASE_URL.")] = None,
    server_moved: Annotated[
        bool, Option("--server-moved", help="Resume at a new --base-url that serves the same model.")
    ] = False,
    api_key_env: ApiKeyEnv = None,
    extra_body: Annotated[
        str | None, Option(metavar="JSON", help="Additional JSON fields for each request body.")
    ] = None,
    timeout: Annotated[float, Option(help="Seconds to wait for a server's reply.")] = DEFAULT_TIMEOUT_SECONDS,
    concurrency: Annotated[
        int, Option(help="The maximum number of concurrent calls to a server.")
    ] = DEFAULT_CONCURRENCY,
    rate: Annotated[float | None, Option(help="The maximum number of calls to a server per minute.")] = None,
    device: Annotated[str | None, Option(help="Where a local model runs, such as cpu or cuda:1.")] = None,
    dtype: Dtype = None,
    token_budget: Annotated[
        int | None, Option(help="Stop when the run has used this many tokens in total.")
    ] = None,
    embedder: Annotated[
        str | None, Option(help="The memory suite's embedding model. By default, a local all-MiniLM-L6-v2.")
    ] = None,
    batch: Annotated[
        bool, Option("--batch", help="Write the next calls to requests.jsonl for a batch service, and stop.")
    ] = False,
    results: Annotated[
        Path | None, Option(help="A batch service's replies to requests.jsonl. Implies --batch.")
    ] = None,
    label: Annotated[str | None, Option(help="The run's name in reports.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a suite on a model and write a report. Repeat the command to resume or to retry failed calls."""
    try:
        with show_progress("Trials") as advance:
            report = soba.run_suite(
                model,
                out,
                suite=suite,
                seed=seed,
                facts=facts,
                sheet=sheet,
                n_facts=n_facts,
                cells=cells,
                repeats=repeats,
                system=system,
                control=control,
                mode=mode,
                prefill=prefill,
                reasoning=reasoning,
                temperature=temperature,
                max_tokens=max_tokens,
                base_url=base_url,
                server_moved=server_moved,
                api_key_env=api_key_env,
                extra_body=parse_extra_body(extra_body),
                timeout=timeout,
                concurrency=concurrency,
                rate=rate,
                device=device,
                dtype=dtype,
                token_budget=token_budget,
                batch=batch,
                results=results,
                label=label,
                embedder=embedder,
                progress=advance,
            )
    except KeyboardInterrupt:
        print_warning(f"Interrupted. Every finished reply is in {out}: the same command resumes the run.")
        raise typer.Exit(_EXIT_CODE_INTERRUPTED) from None
    show_report(report, as_json)
    if report.unfinished:
        raise typer.Exit(1)
