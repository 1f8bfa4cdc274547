"""Maintenance commands: backup, restore, check, stats and journal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beliefkit.cli.formatters import format_timestamp
from beliefkit.cli.options import DEFAULT_DB, DEFAULT_NAMESPACE, DbOption, NamespaceOption, open_store
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table
from beliefkit.common.errors import BeliefkitError
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import Backup

app = typer.Typer()

BackupFile = Annotated[Path, typer.Argument(help="The backup's file.")]


@app.command()
def backup(
    file: BackupFile,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Back up all namespaces, tokens and records. The database can stay in use."""
    with open_store(db, namespace) as store:
        _show_backup_counts("Saved", store.backup(file), as_json)


@app.command()
def restore(
    file: BackupFile,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Restore a backup into an empty SQLite or PostgreSQL database."""
    with open_store(db, namespace, create=True) as store:
        _show_backup_counts("Restored", store.restore(file), as_json)


@app.command()
def check(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild derived data that is inconsistent.")
    ] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Check the database file and all data derived from its claims."""
    with open_store(db, namespace) as store:
        result = store.check(rebuild=rebuild)
    if as_json:
        print_json(result)
    else:
        print_line("\n".join(result.problems) or "The database is sound.")
    if not result.ok:
        remedy = "Restore it from a backup." if rebuild else "To repair derived data, add --rebuild."
        raise BeliefkitError(f"The database failed the integrity check. {remedy}")
    if result.problems and not as_json:
        print_line("All of that is rebuilt.")


@app.command()
def stats(
    db: DbOption = DEFAULT_DB, namespace: NamespaceOption = DEFAULT_NAMESPACE, as_json: JsonFlag = False
) -> None:
    """Show each namespace's size, and the largest facts."""
    with open_store(db, namespace) as store:
        statistics = store.stats()
    if as_json:
        print_json(statistics)
        return
    size_columns = ["Claims", "Verdicts", "Characters"]
    print_table(
        ["Namespace", "Facts", *size_columns],
        (list(dict(namespace_size).values()) for namespace_size in statistics.namespaces),
    )
    print_line()
    rows = (list(dict(fact_size).values()) for fact_size in statistics.largest)
    print_table(["Namespace", "Entity", "Key", *size_columns], rows, title="The largest facts:")


@app.command()
def journal(
    since: Annotated[str | None, typer.Option(help="Only entries at or after this time.")] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List who made each ruling, erasure and change of trust."""
    with open_store(db, namespace) as store:
        entries = store.journal(since=since)
    if as_json:
        print_json(entries)
    elif not entries:
        print_line("No ruling, erasure or change of trust is on record.")
    else:
        rows = (
            [
                *(format_timestamp(entry.at), f"{entry.actor} ({entry.via})", entry.action),
                *(name or "" for name in (entry.entity, entry.key, entry.source)),
                " ".join(filter(None, (entry.detail, entry.original))),
            ]
            for entry in entries
        )
        print_table(["At", "Actor", "Action", "Entity", "Key", "Source", "Detail"], rows)


def _show_backup_counts(verb: str, counts: "Backup", as_json: bool) -> None:
    if as_json:
        print_json(counts)
    else:
        print_line(
            f"{verb} {', '.join(format_count(count, name.removesuffix('s')) for name, count in counts)}."
        )
