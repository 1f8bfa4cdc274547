"""The `b3 run` command."""

from pathlib import Path
from typing import Annotated

import typer

from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, show_progress

app = typer.Typer(help="Measure which of two conflicting writes a store keeps.", no_args_is_help=True)


@app.command()
def run(
    out: Annotated[
        Path, typer.Option(help="The output directory for summary.json, cases.jsonl and report.html.")
    ],
    seed: Annotated[int, typer.Option(help="The random seed. The same seed generates the same cases.")] = 0,
    cases: Annotated[int, typer.Option(help="Cases in each generated family: an even number.")] = 200,
    claims: Annotated[
        Path | None,
        typer.Option(help="A file of your own claims, in the format that import reads.", readable=False),
    ] = None,
    truth: Annotated[
        Path | None,
        typer.Option(
            help="A file of the claims' true values, with the columns entity, key and value.", readable=False
        ),
    ] = None,
    arbiter: Annotated[
        str | None, typer.Option(help="The arbiter model to evaluate: hf/REPO or openai/NAME.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="The server of an openai/ arbiter.")] = None,
    repeats: Annotated[
        int | None,
        typer.Option(help="Disputes of each kind for the arbiter, at 24 calls per repeat. Default: 3."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare the evidence, iranti, first-write, last-write and majority policies."""
    from beliefkit.b3 import report
    from beliefkit.b3 import run as b3

    settings = b3.BenchmarkSettings(seed, cases, claims, truth, arbiter, base_url, repeats)
    with show_progress("B3") as advance:
        summary = b3.run_benchmark(out, settings, advance)
    if as_json:
        print_json(summary)
        return
    rows = {family["title"]: family for family in summary["families"].values()}
    rows |= {"Mean": summary["overall"], "Your data": summary["own_data"]}
    for heading, field in (("Truth kept, %", "accuracy"), ("Wrong, no flag, %", "wrong_unflagged")):
        print_table(
            [heading, *map(report.format_label, summary["overall"][field])],
            ([title, *map(report.format_percent, row[field].values())] for title, row in rows.items() if row),
        )
        print_line("")
    print_line("\n".join([*summary["finding"], f"Report: {out / b3.REPORT_FILE}"]))
