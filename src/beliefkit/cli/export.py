"""The `export` command."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    AsOfOption,
    DbOption,
    NamespaceOption,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_warning
from beliefkit.common.api_constants import Format
from beliefkit.common.formatting import format_count

app = typer.Typer()


@app.command()
def export(
    claims: Annotated[bool, typer.Option("--claims", help="A backup, to import elsewhere.")] = False,
    wide: Annotated[
        bool, typer.Option("--wide", help="Write one row per entity and one column per key.")
    ] = False,
    format: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option(help="The output format. Default: from the extension of --out, else jsonl."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="An .xlsx, .csv, .json, .jsonl or .parquet file to save.")
    ] = None,
    marks: Annotated[
        bool, typer.Option("--marks", help="Add a column that lists each row's contested keys.")
    ] = False,
    no_guard: Annotated[
        bool, typer.Option("--no-guard", help="In CSV, do not prefix formula-like text with an apostrophe.")
    ] = False,
    as_of: AsOfOption = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Export the beliefs, or a backup, to stdout or a file."""
    with open_store(db, namespace) as store:
        output_format: Format | None = "json" if as_json and not out else format
        store.export(
            out or get_untranslated_stdout(),
            claims=claims,
            wide=wide,
            format=output_format,
            marks=marks,
            guard=not no_guard,
            as_of=as_of,
        )
        marks_contested = marks or as_of or not wide or (out and out.suffix.lower() == ".xlsx")
        contested_count = (
            0 if marks_contested else sum(key_count.facts for key_count in store.review_counts())
        )
    if contested_count:
        print_warning(
            f"{format_count(contested_count, 'cell')} {'is' if contested_count == 1 else 'are'} contested, "
            "which this table does not show. To see which, add --marks, or save a workbook with --out "
            "table.xlsx."
        )
    if out and as_json:
        print_json({"out": out})
    elif out:
        print_line(f"Saved {out}.")


def get_untranslated_stdout() -> TextIO:
    """Return stdout with newline translation disabled, so that the output can be imported again."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")
    return sys.stdout
