"""Commands on single facts: write, deny, read, why, history and retract."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from beliefkit.cli.formatters import (
    format_belief,
    format_belief_value,
    format_fact_name,
    format_timestamp,
    show_explanation,
    show_verdict,
)
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    AsOfOption,
    DashArgumentCommand,
    DbOption,
    EntityArgument,
    KeyArgument,
    NamespaceOption,
    OptionalKeyArgument,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table
from beliefkit.common.errors import InvalidInput
from beliefkit.common.strict_json import parse_json

if TYPE_CHECKING:
    from beliefkit.memory.store import Store

app = typer.Typer()

JsonValue = Annotated[bool, typer.Option("--json-value", help="Read the value as JSON, not as text.")]
EvidenceVersion = Annotated[
    str | None,
    typer.Option(help="The version that why or review printed. Fail if the evidence has changed since."),
]


class _WriteCommand(DashArgumentCommand):
    """Gives `--depends-on` two values. Typer cannot declare a repeatable option of that kind."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeat the flag before each key, so that the option's values alternate between entity and key."""
        expanded, options = list(args), args[: args.index("--")] if "--" in args else args
        for index, argument in reversed(list(enumerate(options))):
            if argument.partition("=")[0] == "--depends-on":
                key_index = index + (1 if "=" in argument else 2)
                if key_index >= len(options) or any(
                    a.startswith("--") for a in options[index + 1 : key_index + 1]
                ):
                    raise InvalidInput("--depends-on takes two values: an entity and a key.")
                expanded.insert(key_index, "--depends-on")
        return super().parse_args(ctx, expanded)


@app.command(cls=_WriteCommand)
def write(
    entity: EntityArgument,
    key: KeyArgument,
    value: Annotated[str, typer.Argument(help="The value that the source claims.")],
    source: Annotated[str, typer.Option(help="Who said it.")],
    confidence: Annotated[float, typer.Option(help="The source's confidence, from 0 to 100.")] = 80,
    observed_at: Annotated[
        str | None, typer.Option(help="When the source made the claim. Default: now.")
    ] = None,
    valid_from: Annotated[
        str | None, typer.Option(help="When the value became valid. A future time makes it a plan.")
    ] = None,
    summary: Annotated[str | None, typer.Option(help="The claim as a sentence, for search.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to store with the claim.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="The agent that recorded the claim. It has no vote.")
    ] = None,
    request_id: Annotated[
        str | None, typer.Option(help="An idempotency key: repeating it returns the first verdict.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Make it a person's ruling.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the belief. Requires the iranti policy.")
    ] = False,
    also: Annotated[bool, typer.Option("--also", help="Add the value to the existing values.")] = False,
    valid_until: Annotated[
        str | None, typer.Option(help="When the value stopped, or will stop, being valid.")
    ] = None,
    depends_on: Annotated[
        list[str] | None,
        typer.Option(metavar="ENTITY KEY", help="A fact that the claim was derived from. Repeatable."),
    ] = None,
    evidence_version: EvidenceVersion = None,
    json_value: JsonValue = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Record a claim, and print the verdict."""
    with open_store(db, namespace, create=True) as store:
        verdict = store.write(
            entity,
            key,
            parse_json(value) if json_value else value,
            source=source,
            confidence=confidence,
            observed_at=observed_at,
            valid_from=valid_from,
            valid_until=valid_until,
            also=also,
            depends_on=list(zip(depends_on[::2], depends_on[1::2], strict=True)) if depends_on else None,
            summary=summary,
            metadata=None if metadata is None else parse_json(metadata),
            agent=agent,
            request_id=request_id,
            force=force,
            overwrite=overwrite,
            evidence_version=evidence_version,
        )
    show_verdict(verdict, as_json)


@app.command(cls=DashArgumentCommand)
def deny(
    entity: EntityArgument,
    key: KeyArgument,
    value: Annotated[str, typer.Argument(help="The value that the source denies.")],
    source: Annotated[str, typer.Option(help="Who said it.")],
    confidence: Annotated[float, typer.Option(help="The source's confidence, from 0 to 100.")] = 80,
    observed_at: Annotated[
        str | None, typer.Option(help="When the source made the denial. Default: now.")
    ] = None,
    summary: Annotated[str | None, typer.Option(help="The denial as a sentence.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to store with the denial.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="The agent that recorded the denial. It has no vote.")
    ] = None,
    request_id: Annotated[
        str | None, typer.Option(help="An idempotency key: repeating it returns the first verdict.")
    ] = None,
    json_value: JsonValue = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Record that a fact does not have a value, and print the verdict."""
    denied_value = parse_json(value) if json_value else value
    with open_store(db, namespace, create=True) as store:
        verdict = store.deny(
            entity,
            key,
            denied_value,
            source,
            confidence=confidence,
            observed_at=observed_at,
            summary=summary,
            metadata=None if metadata is None else parse_json(metadata),
            agent=agent,
            request_id=request_id,
        )
    show_verdict(verdict, as_json)


@app.command()
def read(
    entity: EntityArgument,
    key: OptionalKeyArgument = None,
    as_of: AsOfOption = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Print the current belief for a key, or all beliefs about an entity."""
    with open_store(db, namespace) as store:
        result = store.read_all(entity, as_of=as_of) if key is None else store.read(entity, key, as_of=as_of)
        if not result:
            time_suffix = f" as of {as_of}" if as_of else ""
            raise build_not_found_error(
                f"There is no belief about {_describe_missing_fact(store, entity, key, time_suffix)}",
                as_json,
                result,
            )
    if as_json:
        print_json(result)
        return
    for belief in result if isinstance(result, list) else [result]:
        print_line(format_belief(belief))


@app.command()
def why(
    entity: EntityArgument,
    key: KeyArgument,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Show the evidence for a belief, and what would change the verdict."""
    with open_store(db, namespace) as store:
        explanation = store.why(entity, key)
        if explanation is None:
            raise build_not_found_error(
                f"Nothing is on record about {_describe_missing_fact(store, entity, key)}", as_json
            )
    if as_json:
        print_json(explanation)
    else:
        show_explanation(explanation)


@app.command()
def history(
    entity: EntityArgument,
    key: KeyArgument,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List the past beliefs for a fact, with the period of each."""
    with open_store(db, namespace) as store:
        periods = store.history(entity, key)
        if not periods:
            raise build_not_found_error(
                f"Nothing was ever believed about {_describe_missing_fact(store, entity, key)}", as_json, []
            )
    if as_json:
        print_json(periods)
        return
    print_table(
        ["Value", "Source", "Held from", "Held until", "Because"],
        (
            [
                format_belief_value(period.value),
                period.source,
                format_timestamp(period.held_from),
                format_timestamp(period.held_until) or ("" if period.planned else "now"),
                period.reason,
            ]
            for period in periods
        ),
    )


@app.command()
def retract(
    entity: EntityArgument,
    key: KeyArgument,
    source: Annotated[str | None, typer.Option(help="The source whose claims are retracted.")] = None,
    value: Annotated[
        str | None, typer.Option(help="Retract only the source's claims for this value.")
    ] = None,
    ruling: Annotated[
        bool, typer.Option("--ruling", help="Withdraw the ruling, and keep the claims.")
    ] = False,
    evidence_version: EvidenceVersion = None,
    json_value: JsonValue = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Retract a source's claims on a fact, or its ruling. The history is kept."""
    retracted_value = parse_json(value) if json_value and value is not None else value
    if value is not None and retracted_value is None:
        raise InvalidInput(
            "No claim has the value null. To retract all of the source's claims, omit --value."
        )
    with open_store(db, namespace) as store:
        verdict = store.retract(
            entity, key, source, value=retracted_value, ruling=ruling, evidence_version=evidence_version
        )
    show_verdict(verdict, as_json)


def _describe_missing_fact(store: "Store", entity: str, key: str | None, time_suffix: str = "") -> str:
    from beliefkit.memory.store import suggest_similar_names

    return f"{format_fact_name(entity, key)}{time_suffix}.{suggest_similar_names(store, entity, key)}"
