"""Commands that query multiple facts: context, follow, beliefs, entities and namespaces."""

from collections.abc import Sequence
from typing import Annotated

import typer

from beliefkit.cli.formatters import format_belief, format_belief_value
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    AgentFilter,
    AsOfOption,
    DashArgumentCommand,
    DbOption,
    EntityArgument,
    KeyFilter,
    NamespaceOption,
    PrefixFilter,
    SinceFilter,
    SourceFilter,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line
from beliefkit.common.errors import quote_value

app = typer.Typer()


@app.command(cls=DashArgumentCommand)
def context(
    query: Annotated[str, typer.Argument(help="The query to select context for.")],
    about: Annotated[list[str] | None, typer.Option(help="An entity to always include. Repeatable.")] = None,
    max_tokens: Annotated[int, typer.Option(help="The maximum size of the context, in model tokens.")] = 400,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Print the beliefs relevant to a query, formatted for a prompt."""
    with open_store(db, namespace) as store:
        result = store.context(query, about=about, max_tokens=max_tokens)
    if not result.beliefs:
        raise build_not_found_error(f"No belief bears on {quote_value(query)}.", as_json, result)
    if as_json:
        print_json(result)
    else:
        print_line(result.text)


@app.command()
def follow(
    entity: EntityArgument,
    keys: Annotated[
        list[str], typer.Argument(help="The keys to follow. Each key's value is the entity for the next key.")
    ],
    as_of: AsOfOption = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Follow a chain of keys, where each value names the next entity."""
    with open_store(db, namespace) as store:
        result = store.follow(entity, *keys, as_of=as_of)
        if result is None:
            missing_key = next(
                key
                for depth, key in enumerate(keys, 1)
                if not store.follow(entity, *keys[:depth], as_of=as_of)
            )
            raise build_not_found_error(
                f"The path from {quote_value(entity)} has no belief at {quote_value(missing_key)}.", as_json
            )
    if as_json:
        print_json(result)
        return
    print_line(
        f"{format_belief_value(result.value)}  (probability "
        f"{result.probability:.0%}{', contested' * result.contested})"
    )
    for belief in result.path:
        print_line(f"  {format_belief(belief)}")


@app.command()
def beliefs(
    prefix: PrefixFilter = None,
    key: KeyFilter = None,
    source: SourceFilter = None,
    agent: AgentFilter = None,
    since: SinceFilter = None,
    limit: Annotated[int | None, typer.Option(help="The maximum number of results.")] = None,
    offset: Annotated[int, typer.Option(help="The number of results to skip.")] = 0,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List beliefs, by entity and key."""
    with open_store(db, namespace) as store:
        results = store.beliefs(
            prefix=prefix, key=key, source=source, agent=agent, since=since, limit=limit, offset=offset
        )
    _print_list(results, [format_belief(belief) for belief in results], "belief", as_json)


@app.command()
def entities(
    prefix: PrefixFilter = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List the entities that have a belief."""
    with open_store(db, namespace) as store:
        names = store.entities(prefix=prefix)
    _print_list(names, names, "entity", as_json)


@app.command()
def namespaces(
    prefix: Annotated[str | None, typer.Option(help="Only names that start with this prefix.")] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List the database's namespaces."""
    with open_store(db, namespace) as store:
        names = store.namespaces(prefix=prefix)
    _print_list(names, names, "namespace", as_json)


def _print_list(results: object, lines: Sequence[str], noun: str, as_json: bool) -> None:
    if not lines:
        raise build_not_found_error(f"There is no such {noun}.", as_json, [])
    if as_json:
        print_json(results)
    else:
        print_line("\n".join(line.replace("\n", "\\n") for line in lines))
