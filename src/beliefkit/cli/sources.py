"""Commands for source reliability and ownership: trust, owner and reconcile."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from beliefkit.cli.formatters import format_ruling_count, show_reconciliation
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DashArgumentCommand,
    DbOption,
    NamespaceOption,
    NoCopiesFlag,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common.errors import quote_value
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import KeyRecord, SourceRecord

app = typer.Typer()
_MAX_KEYS_SHOWN = 10
DryRunFlag = Annotated[
    bool, typer.Option("--dry-run", help="Count the beliefs that would change, and change nothing.")
]


@app.command(cls=DashArgumentCommand)
def trust(
    source: Annotated[str | None, typer.Argument(help="The source. Default: list all sources.")] = None,
    reliability: Annotated[float | None, typer.Argument(help="Fix its reliability, 0 to 0.99.")] = None,
    key: Annotated[str | None, typer.Option(help="Set or show it for this key alone.")] = None,
    copies: Annotated[
        str | None, typer.Option(help="A source that it copies: where they agree, they count once.")
    ] = None,
    clear: Annotated[
        bool,
        typer.Option("--clear", help="Clear its fixed reliability and declared copies, or only --copies."),
    ] = False,
    agent: Annotated[
        str | None, typer.Option(help="List only the sources that this agent has written for.")
    ] = None,
    dry_run: DryRunFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List sources and their records, set a source's reliability, or declare it a copy."""
    with open_store(db, namespace, create=not clear and (reliability, copies) != (None, None)) as store:
        records = store.trust(
            source, reliability, key=key, clear=clear, copies=copies, agent=agent, dry_run=dry_run
        )
    if not records:
        details = [source and quote_value(source), agent and f"written by the agent {quote_value(agent)}"]
        raise build_not_found_error(
            f"There is no source {' '.join(filter(None, details)) or 'yet'}.", as_json, []
        )
    if warning := records[0].warning:
        print_warning(warning)
    if as_json:
        print_json(records)
        return
    print_table(
        ["Source", "Key", "Reliability", "Checked on", "Agreement", "Note"],
        [row for record in records for row in _iter_source_rows(record, show_all_keys=bool(source or key))],
    )
    if (changed_count := records[0].changed) or dry_run:
        print_line(
            f"{format_count(changed_count or 0, 'belief')} {'would change' if dry_run else 'changed'}."
        )


def _iter_source_rows(record: "SourceRecord", *, show_all_keys: bool) -> Iterator[list[str | None]]:
    """Yield the overall row, then per-key rows. Unless `show_all_keys`, only the most checked keys."""

    def build_cells(entry: "SourceRecord | KeyRecord", *notes: str) -> list[str | None]:
        agreement = f"{entry.agreed:g} ({entry.agreed / entry.checked:.0%})" if entry.checked > 0 else None
        copies = f"copies {', '.join(entry.copies)}" if entry.copies else ""
        note = "; ".join(filter(None, ["fixed" * entry.fixed, copies, *notes]))
        return [f"{entry.reliability:.2f}", f"{entry.checked:g}", agreement, note]

    keys_by_check_count = sorted(record.by_key, key=lambda key: -record.by_key[key].checked)
    # A key with its own fixed reliability is always shown, unlike one that inherits the source's.
    inherited = record.reliability if record.fixed else None
    visible_keys = set(keys_by_check_count if show_all_keys else keys_by_check_count[:_MAX_KEYS_SHOWN]) | {
        key for key, entry in record.by_key.items() if entry.fixed and entry.reliability != inherited
    }
    hidden_count = len(record.by_key.keys() - visible_keys)
    lag_note = "" if record.lag_days is None else f"lags {format_count(round(record.lag_days), 'day')}"
    yield [
        record.source,
        "(all)",
        *build_cells(
            record, lag_note, f"{format_count(hidden_count, 'key')} not shown" if hidden_count else ""
        ),
    ]
    for key, key_record in record.by_key.items():
        if key in visible_keys:
            yield ["", key, *build_cells(key_record, format_ruling_count(key_record))]


@app.command()
def owner(
    source: Annotated[str | None, typer.Argument(help="The owning source. Default: list all owners.")] = None,
    entity: Annotated[str | None, typer.Option(help="Limit the ownership to this entity's facts.")] = None,
    key: Annotated[str | None, typer.Option(help="Limit the ownership to this key.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the ownership.")] = False,
    dry_run: DryRunFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Make one source authoritative for an entity or a key, or list the owners."""
    from beliefkit.api.results import OwnerPreview
    from beliefkit.memory.repository.owners import describe_owner_scope

    with open_store(db, namespace, create=source is not None and not clear) as store:
        owners = store.owner(source, entity=entity, key=key, clear=clear, dry_run=dry_run)
    if as_json:
        print_json(owners)
        return
    if owners and isinstance(preview := owners[0], OwnerPreview):
        if preview.warning:
            print_warning(preview.warning)
        print_line(f"{format_count(preview.changed, 'belief')} would change.")
        return
    for line in [f"{ownership.source} owns {describe_owner_scope(ownership)}." for ownership in owners] or [
        "Nothing has an owner."
    ]:
        print_line(line)


@app.command()
def reconcile(
    no_copies: NoCopiesFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Relearn source reliability from all claims, and re-evaluate every fact."""
    with open_store(db, namespace) as store:
        result = store.reconcile(copies=not no_copies)
    if as_json:
        print_json(result)
    else:
        show_reconciliation(result)
