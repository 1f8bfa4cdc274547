"""The `combine` command, which merges conflicting files into one table without a database."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from beliefkit.cli.export import get_untranslated_stdout
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_warning
from beliefkit.common.column_map import parse_column_map
from beliefkit.common.gc_control import disable_gc

app = typer.Typer()

_MAX_ASSUMPTIONS_SHOWN = 40


@app.command()
def combine(
    tables: Annotated[
        list[str] | None,
        typer.Argument(
            help="Files, each as FILE or SOURCE=FILE. The first wins ties. Default: the recipe's."
        ),
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(help="A key column. Repeat it for a composite key, or if the files' headings differ."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The output file: .xlsx, .csv or .json. Default: CSV on stdout.")
    ] = None,
    match: Annotated[
        bool, typer.Option("--match", help="Merge columns and rows that are probably duplicates.")
    ] = False,
    recipe: Annotated[
        Path | None, typer.Option(help="A recipe to follow. Other options override it.")
    ] = None,
    save_recipe: Annotated[
        Path | None, typer.Option(help="A TOML file to save this run's settings and inferences to.")
    ] = None,
    prefer: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE", help="A source whose values win. The first comes first."),
    ] = None,
    rulings: Annotated[
        Path | None, typer.Option(help="A sheet with the columns entity, key and ruling, which overrules.")
    ] = None,
    links: Annotated[Path | None, typer.Option(help="A file to write each input row's entity to.")] = None,
    previous: Annotated[
        Path | None, typer.Option(help="An earlier run's links or workbook, whose entity ids are kept.")
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="A file to write the pairs that --match considered to.")
    ] = None,
    checked_pairs: Annotated[
        Path | None, typer.Option(help="A sheet of pairs with yes or no in the column same.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=HEADING", help="Rename a column, in the files that have it."),
    ] = None,
    only: Annotated[bool, typer.Option("--only", help="Keep just the columns that --column names.")] = False,
    missing: Annotated[
        list[str] | None, typer.Option(help="A cell value to treat as missing, such as N/A.")
    ] = None,
    locale: Annotated[
        list[str] | None,
        typer.Option(metavar="[SOURCE=]LOCALE", help="The locale of the numbers, such as de."),
    ] = None,
    sheet: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE=]SHEET", help="A workbook's sheet.")
    ] = None,
    encoding: Annotated[
        list[str] | None,
        typer.Option(metavar="[SOURCE=]ENCODING", help="The encoding of a text file, such as cp1250."),
    ] = None,
    date_order: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE=]dmy|mdy", help="How to read 03/04/2025.")
    ] = None,
    header_rows: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE=]COUNT", help="The number of header rows: 0, 1 or 2.")
    ] = None,
    no_quotes: Annotated[bool, typer.Option("--no-quotes", help="Read double quotes as text.")] = False,
    map: Annotated[
        list[str] | None, typer.Option(metavar="observed_at=COLUMN", help="The column that dates each row.")
    ] = None,
    observed_at: Annotated[
        list[str] | None, typer.Option(metavar="[SOURCE=]DATE", help="The date of rows that have none.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Combine conflicting files into one table, and list the assumptions made."""
    from beliefkit.memory.fusion import api

    headings: dict[str, list[str]] = {}
    for pair in column or ():
        key, _, heading = pair.partition("=")
        headings.setdefault(key, []).append(heading or key)
    with disable_gc():
        result = api.combine(
            [tuple(item.split("=", 1)) if _has_source_prefix(item) else item for item in tables or ()],
            on,
            match=match,
            column=headings,
            only=only,
            missing=missing or (),
            prefer=prefer or (),
            map=parse_column_map(map),
            observed_at=_parse_source_options(observed_at),
            locale=_parse_source_options(locale),
            date_order=_parse_source_options(date_order),
            sheet=_parse_source_options(sheet),
            encoding=_parse_source_options(encoding),
            header_rows={
                source: int(count) if count in ("0", "1", "2") else count
                for source, count in _parse_source_options(header_rows).items()
            },
            quotes=False if no_quotes else None,
            rulings=rulings,
            checked_pairs=checked_pairs,
            previous=previous,
            links=links,
            pairs=pairs,
            recipe=recipe,
            save_recipe=save_recipe,
            out=out or (None if as_json else get_untranslated_stdout()),
        )
    if as_json:
        field_names = ("table", "conflicts", "sources", "links", "pairs", "assumed", "warnings")
        print_json({name: getattr(result, name) for name in field_names})
        return
    print_message, assumptions = print_line if out else print_warning, result.assumed
    for sentence in assumptions[:_MAX_ASSUMPTIONS_SHOWN]:
        print_message(sentence)
    if len(assumptions) > _MAX_ASSUMPTIONS_SHOWN:
        print_message(
            f"And {len(assumptions) - _MAX_ASSUMPTIONS_SHOWN:,} more, which a workbook's last sheet and "
            "--json list."
        )
    print_message(f"{result!r}{f' Saved as {out}.' if out else ''}")


def _has_source_prefix(argument: str) -> bool:
    return "=" in argument and not Path(argument).exists()


def _parse_source_options(options: Sequence[str] | None) -> dict[Any, Any]:
    """Parse `[SOURCE=]VALUE` options. A value without a source is the default, whose key is None."""
    pairs = (option.rpartition("=") for option in options or ())
    return {source if separator else None: value for source, separator, value in pairs}
