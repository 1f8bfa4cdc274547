"""Commands for importing files: import, imports and undo."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from beliefkit.cli.flags import render_flags
from beliefkit.cli.formatters import show_reconciliation
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DbOption,
    NamespaceOption,
    NoCopiesFlag,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common.column_map import parse_column_map, parse_key_map
from beliefkit.common.errors import quote_names
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import ChangedBelief, ImportResult, Overlap

app = typer.Typer()

_MAX_CHANGES_SHOWN = 20
_MAX_SOURCES_SHOWN = 3


@app.command("import")
def import_claims(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or JSON file.", readable=False)],
    source: Annotated[str | None, typer.Option(help="The source of rows that have none.")] = None,
    confidence: Annotated[
        float | None, typer.Option(help="The confidence of rows that have none. Default: 80.")
    ] = None,
    observed_at: Annotated[
        str | None, typer.Option(help="The observation time of rows that have none.")
    ] = None,
    map: Annotated[list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="A field's column.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="Read one row per entity and one column per key.")
    ] = False,
    entity_column: Annotated[
        str | None, typer.Option(help="With --wide: the heading or position of the entity column.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="KEY=HEADING", help="With --wide: a key's column.")
    ] = None,
    only: Annotated[bool, typer.Option("--only", help="Keep just the columns that --column names.")] = False,
    key: Annotated[
        str | None, typer.Option(help="The key of rows that have none. With --wide, each column is a source.")
    ] = None,
    header_rows: Annotated[int, typer.Option(help="The number of header rows: 0, 1 or 2.")] = 1,
    encoding: Annotated[str | None, typer.Option(help="The text's encoding, such as cp1250.")] = None,
    no_quotes: Annotated[bool, typer.Option("--no-quotes", help="Read double quotes as text.")] = False,
    missing: Annotated[
        list[str] | None, typer.Option(help="A cell value to treat as missing, such as N/A.")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read 03/04/2025.")] = None,
    locale: Annotated[str | None, typer.Option(help="The locale of the numbers: de reads 1.200,50.")] = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Retract the source's earlier claims that this file does not repeat."),
    ] = False,
    allow_older: Annotated[
        bool, typer.Option("--allow-older", help="With --replace: accept an edition with an earlier date.")
    ] = False,
    allow_shrink: Annotated[
        bool, typer.Option("--allow-shrink", help="With --replace: accept the loss of over half the rows.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file, and change nothing.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Import a file that was imported before.")] = False,
    rulings: Annotated[bool, typer.Option("--rulings", help="The file is a filled-in review sheet.")] = False,
    matches: Annotated[bool, typer.Option("--matches", help="The file is a checked match sheet.")] = False,
    format: Annotated[
        Literal["mem0", "mcp-memory"] | None, typer.Option(help="The memory product that saved the file.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="With --format: turns sentences into claims. hf/REPO or openai/NAME.")
    ] = None,
    no_copies: NoCopiesFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Import a file's claims atomically, then reconcile."""
    with open_store(db, namespace, create=True) as store:
        result = store.import_claims(
            file,
            source=source,
            confidence=confidence,
            observed_at=observed_at,
            map=parse_column_map(map),
            sheet=sheet,
            wide=wide,
            entity_column=entity_column,
            missing=missing or (),
            date_order=date_order,
            locale=locale,
            dry_run=dry_run,
            again=again,
            rulings=rulings,
            matches=matches,
            copies=not no_copies,
            column=parse_key_map(column),
            only=only,
            key=key,
            encoding=encoding,
            header_rows=header_rows,
            quotes=not no_quotes,
            replace=replace,
            allow_older=allow_older,
            allow_shrink=allow_shrink,
            format=format,
            model=model,
        )
    for warning in result.warnings:
        print_warning(warning)
    if as_json:
        print_json(result)
    elif matches:
        summary = (
            f"{format_count(result.merged, 'name')} merged, and {format_count(result.refused, 'pair')} kept "
            "apart"
        )
        print_line(
            f"{file} is sound, and would have {summary}. Nothing was changed." if dry_run else f"{summary}."
        )
    elif result.already_imported:
        print_line(f"{file} has already been imported, so nothing changed. To import it anyway, add --again.")
    else:
        _show_import_result(file, result, "ruling" if rulings else "claim", is_replacement=replace)
        if result.namespaces and list(result.namespaces) != [namespace]:
            names = list(result.namespaces)
            print_line(
                f"In {format_count(len(names), 'namespace')}: {quote_names(names)}. Read each with "
                "--namespace."
            )


@app.command()
def imports(
    db: DbOption = DEFAULT_DB, namespace: NamespaceOption = DEFAULT_NAMESPACE, as_json: JsonFlag = False
) -> None:
    """List past imports."""
    from beliefkit.memory.importers.saved_options import format_options

    with open_store(db, namespace) as store:
        records = store.imports()
    if as_json:
        print_json(records)
    elif not records:
        print_line("Nothing has been imported.")
    else:
        rows = (
            [
                *(record.number, f"{record.imported_at:%Y-%m-%d %H:%M}", record.name),
                ", ".join(record.sources)
                if len(record.sources) <= _MAX_SOURCES_SHOWN
                else format_count(len(record.sources), "source"),
                *(f"{record.claims:,}", f"{record.withdrawn:,}"),
                "undone" if record.undone_at else "whole edition" if record.replaced else "added",
                render_flags(format_options(record.options)),
            ]
            for record in records
        )
        print_table(["number", "when", "file", "source", "claims", "withdrawn", "status", "options"], rows)


@app.command()
def undo(
    number: Annotated[
        int | None, typer.Argument(help="The import's number, as listed by imports. Default: the latest.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would change, and change nothing.")
    ] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Undo an import."""
    with open_store(db, namespace) as store:
        result = store.undo(number, dry_run=dry_run)
    for warning in result.warnings:
        print_warning(warning)
    if as_json:
        print_json(result)
        return
    restored_note = f", and {result.restored:,} restored" if result.restored else ""
    summary = (
        f"import {result.number}, {result.name}: {format_count(result.claims, 'claim')} "
        f"retracted{restored_note}."
    )
    print_line(f"Would undo {summary} Nothing was changed." if dry_run else f"Undid {summary}")
    show_reconciliation(result.reconciliation)
    _show_changes(result.changes, show_all=dry_run)


def _show_import_result(file: Path, result: "ImportResult", noun: str, *, is_replacement: bool) -> None:
    count_text = format_count(result.claims, noun) + (
        f" and {format_count(result.settings, 'setting')}" if result.settings else ""
    )
    withdrawn_text = f"{result.withdrawn:,} that the source no longer makes"
    if result.dry_run:
        withdrawn_note = f" It would withdraw {withdrawn_text}." if result.withdrawn else ""
        print_line(f"{file} is sound, with {count_text}.{withdrawn_note} Nothing was changed.")
    else:
        duplicates_note = (
            f" Passed over {result.duplicates:,} already on record." if result.duplicates else ""
        )
        print_line(
            f"Imported {count_text}.{duplicates_note}"
            + (f" Withdrew {withdrawn_text}." if result.withdrawn else "")
        )
    if is_replacement:
        keys_noun = "key" if len(result.new_keys) == 1 else "keys"
        keys_note = f" New {keys_noun}: {quote_names(result.new_keys)}." if result.new_keys else ""
        print_line(
            f"Rows: {result.rows_added:,} added, {result.rows_removed:,} removed, "
            f"{result.rows_changed:,} changed.{keys_note}"
        )
    if result.met:
        _show_overlap(result.met)
    if result.reconciliation:
        show_reconciliation(result.reconciliation)
    _show_changes(result.changes, show_all=result.dry_run)


def _show_overlap(overlap: "Overlap") -> None:
    print_line(
        f"{overlap.matched_entities:,} of {overlap.entities:,} "
        f"{'entity' if overlap.entities == 1 else 'entities'} and {overlap.matched_columns:,} of "
        f"{format_count(overlap.columns, 'column')} match the store. Values: {overlap.agreed:,} agreed, "
        f"{overlap.differed:,} differed, {overlap.new:,} new."
    )
    if not (overlap.agreed or overlap.differed):
        fixes = ["check --entity-column, or try match"] * (not overlap.matched_entities)
        fixes += ["rename columns with --column KEY=HEADING, or try match --keys"] * (
            not overlap.matched_columns
        )
        print_line(
            "Nothing was compared." + (f" If it should have been, {'; and '.join(fixes)}." if fixes else "")
        )


def _show_changes(changes: Sequence["ChangedBelief"], *, show_all: bool) -> None:
    from beliefkit.memory.core.values import format_label

    visible_changes = changes if show_all else changes[:_MAX_CHANGES_SHOWN]
    for change in visible_changes:
        before, after = (
            "nothing" if value is None else format_label(value) for value in (change.before, change.after)
        )
        print_line(f"  {change.entity} {change.key}: {before} -> {after}")
    if len(visible_changes) < len(changes):
        print_line(f"  And {len(changes) - len(visible_changes):,} more, which --json lists.")
