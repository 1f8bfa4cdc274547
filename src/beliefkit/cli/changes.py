"""The `changes` command, which prints or follows the change feed."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from beliefkit.cli.formatters import format_belief
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DbOption,
    KeyFilter,
    NamespaceOption,
    PrefixFilter,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line

if TYPE_CHECKING:
    from beliefkit.api.changes import Change

app = typer.Typer()


@app.command()
def changes(
    after: Annotated[int | None, typer.Option(help="Only the changes after this cursor.")] = None,
    prefix: PrefixFilter = None,
    key: KeyFilter = None,
    limit: Annotated[int | None, typer.Option(help="The maximum number of changes.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Wait for more changes. With --json, print each on one line.")
    ] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List the changes of beliefs in order, each with its cursor."""
    from beliefkit.api.changes import PAGE_SIZE, POLL_SECONDS

    with open_store(db, namespace, create=follow) as store, suppress(KeyboardInterrupt):
        if as_json and not follow:
            print_json(store.changes(after=after, prefix=prefix, key=key, limit=limit))
            return
        while True:
            page_size = PAGE_SIZE if limit is None else min(limit, PAGE_SIZE)
            page = store.changes(after=after, prefix=prefix, key=key, limit=page_size)
            for change in page:
                if as_json:
                    print(change.model_dump_json(), flush=True)
                else:
                    print_line(f"{change.cursor} {change.cause}: {_format_state(change)}")
                after = change.cursor
            limit = limit and limit - len(page)
            if limit == 0 or (len(page) < page_size and not follow):
                return
            time.sleep(POLL_SECONDS if len(page) < page_size else 0)


def _format_state(change: "Change") -> str:
    if change.belief:
        return format_belief(change.belief)
    return (
        f"fact {change.fact_id} is erased"
        if change.entity is None
        else f"{change.entity} {change.key}: no belief"
    )
