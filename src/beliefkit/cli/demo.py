"""The `demo` command, which demonstrates the store and the SoBA benchmark without mocks."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from beliefkit import soba
from beliefkit.cli import demo_tables
from beliefkit.cli.formatters import show_explanation, show_verdict
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_warning, show_progress

app = typer.Typer()

_FACT = ("service/billing", "region")
_CLAIMS = (("old-wiki", "us-east-1", 90), ("deploy-log", "eu-west-2", 70), ("dns-probe", "eu-west-2", 70))
_DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-360M-Instruct"
_SIMULATED_MODEL = "simulated/stubborn"


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The output directory for the files, runs and report.")] = Path(
        "beliefkit-demo"
    ),
    model: Annotated[str, typer.Option(help="The model to measure.")] = _DEFAULT_MODEL,
    part: Annotated[
        Literal["all", "store", "soba"],
        typer.Option(help="The part of the demo to run. The store part needs no model."),
    ] = "all",
    as_json: JsonFlag = False,
) -> None:
    """Combine three files and explain a conflict, then run SoBA's quick suite on a small local model."""
    if part != "soba":
        demo_tables.check_demo_directory(out / "tables")
    if part != "store":
        _check_run_directories(out)
    results: dict[str, Any] = {}
    unfinished_reason = None
    if part != "soba":
        results |= _run_combine_demo(out / "tables", as_json) | _run_conflict_demo(as_json)
    if part != "store":
        benchmark_results, unfinished_reason = _run_benchmark_demo(model, out, as_json)
        results |= benchmark_results
    if as_json:
        print_json(results)
    if unfinished_reason:
        print_warning(unfinished_reason)
        raise typer.Exit(1)


def _check_run_directories(output_directory: Path) -> None:
    from beliefkit.soba.runs.report_builder import check_report_directory
    from beliefkit.soba.runs.run_directory import check_run_directory

    check_report_directory(output_directory, is_comparison=True)
    for subdirectory in ("model", "example"):
        check_run_directory(output_directory / subdirectory)


def _run_combine_demo(directory: Path, as_json: bool) -> dict[str, Any]:
    (print_warning if as_json else print_line)(
        "1 of 4. Three invented files with duplicates and conflicts become one workbook (a second)."
    )
    result, rerun_result = demo_tables.combine_files(directory)
    if not as_json:
        demo_tables.show_combine_results(result, rerun_result, directory)
    return {"table": result.table, "conflicts": result.conflicts}


def _run_conflict_demo(as_json: bool) -> dict[str, Any]:
    from beliefkit.memory.store import Store

    (print_warning if as_json else print_line)(
        "\n2 of 4. The store (a second). A confident source gets in first, and is wrong."
    )
    with Store(":memory:") as store:
        for source, value, confidence in _CLAIMS:
            verdict = store.write(*_FACT, value, source=source, confidence=confidence)
            if not as_json:
                flags = f"--source {source} --confidence {confidence}"
                print_line(f"\n$ beliefkit write {' '.join(_FACT)} {value} {flags}")
                show_verdict(verdict, as_json)
        explanation = store.why(*_FACT)
    if explanation and not as_json:
        print_line(f"\n$ beliefkit why {' '.join(_FACT)}")
        show_explanation(explanation)
    return {"why": explanation}


def _run_benchmark_demo(
    model: str, output_directory: Path, as_json: bool
) -> tuple[dict[str, Any], str | None]:
    """Return the benchmark results, and the reason that the run is unfinished, if any."""
    print_message = print_warning if as_json else print_line
    print_message(f"\n3 of 4. The benchmark, SoBA. Is {model} harder to correct when a claim is its own?")
    if model == _DEFAULT_MODEL:
        print_message(
            "This takes about five minutes on two cores, after a download of 730 MB the first time."
        )
    print_message(
        "Loading the model, then putting the trials to it. If you stop the demo, run it again to resume."
    )
    with show_progress("Trials") as advance:
        model_report = soba.run_suite(model, output_directory / "model", suite="quick", progress=advance)
    print_message("\n4 of 4. The report (some seconds), with a simulated model beside it for comparison.\n")
    # Eight facts cannot show even a large bias, and extra facts are cheap for a simulated model.
    simulated_report = soba.run_suite(
        _SIMULATED_MODEL, output_directory / "example", suite="quick", n_facts=40
    )
    report_path = soba.build_report(
        [output_directory / "model", output_directory / "example"], output_directory
    ).page.absolute()
    if not as_json:
        print_line(f"{model_report.label}: {model_report.finding}")
        print_line(
            f"\nFor comparison, {_SIMULATED_MODEL}, a simulated model with a planted bias: "
            f"{simulated_report.finding}"
        )
        print_line(f"\nReport: {report_path}")
    return {
        "finding": model_report.finding,
        "summary": model_report.summary,
        "report": report_path,
    }, model_report.unfinished
