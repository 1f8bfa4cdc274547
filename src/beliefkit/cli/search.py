"""Commands that take plain text: search and note."""

from typing import Annotated

import typer

from beliefkit.cli.formatters import format_belief, format_rival
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    AgentFilter,
    DashArgumentCommand,
    DbOption,
    KeyFilter,
    NamespaceOption,
    PrefixFilter,
    SinceFilter,
    SourceFilter,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_warning
from beliefkit.common.errors import quote_value
from beliefkit.common.strict_json import parse_json

app = typer.Typer()


@app.command(cls=DashArgumentCommand)
def search(
    query: Annotated[str, typer.Argument(help="Any words.")],
    entity: Annotated[str | None, typer.Option(help="Only this entity's beliefs.")] = None,
    limit: Annotated[int, typer.Option(help="The maximum number of results.")] = 10,
    partial: Annotated[
        bool, typer.Option("--partial", help="Also match parts of words, and outvoted values.")
    ] = False,
    prefix: PrefixFilter = None,
    key: KeyFilter = None,
    source: SourceFilter = None,
    agent: AgentFilter = None,
    since: SinceFilter = None,
    offset: Annotated[int, typer.Option(help="The number of results to skip.")] = 0,
    metadata: Annotated[
        str | None, typer.Option(help="Only beliefs whose metadata has the fields of this JSON object.")
    ] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Search current beliefs by keyword, and semantically if an embedding model is set."""
    with open_store(db, namespace) as store:
        hits = store.search(
            query,
            entity=entity,
            limit=limit,
            partial=partial,
            prefix=prefix,
            key=key,
            source=source,
            agent=agent,
            since=since,
            offset=offset,
            metadata=None if metadata is None else parse_json(metadata),
        )
    if not hits:
        raise build_not_found_error(f"No belief matches {quote_value(query)}.", as_json, [])
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        print_line(format_belief(hit))


@app.command(cls=DashArgumentCommand)
def note(
    text: Annotated[str, typer.Argument(help="The text of the note.")],
    source: Annotated[str, typer.Option(help="Who said it.")],
    about: Annotated[
        str | None, typer.Option(help="The entity that the note is about. Default: the source.")
    ] = None,
    observed_at: Annotated[str | None, typer.Option(help="When the note was written. Default: now.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to store with the note.")] = None,
    agent: Annotated[str | None, typer.Option(help="The agent that recorded the note.")] = None,
    request_id: Annotated[
        str | None, typer.Option(help="An idempotency key: repeating it records nothing.")
    ] = None,
    pin: Annotated[
        bool | None, typer.Option("--pin/--no-pin", help="Keep the note in every context, or stop doing so.")
    ] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Store a sentence for search and context, without a key or a model."""
    with open_store(db, namespace, create=True) as store:
        verdict = store.note(
            text,
            source=source,
            about=about,
            observed_at=observed_at,
            metadata=None if metadata is None else parse_json(metadata),
            agent=agent,
            request_id=request_id,
            pin=pin,
        )
        explanation = None if as_json else store.why(verdict.entity, verdict.key)
    if verdict.warning:
        print_warning(verdict.warning)
    if as_json:
        print_json(verdict)
    else:
        print_line(f"Kept as {verdict.key} of {quote_value(verdict.entity)}.")
    for rival in explanation.rivals if explanation else ():
        print_line(format_rival(rival))
