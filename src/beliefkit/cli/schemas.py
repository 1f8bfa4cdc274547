"""The `schema` command, which configures how a key's values compete, decay and compare."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from beliefkit.cli.options import DEFAULT_DB, DEFAULT_NAMESPACE, DbOption, NamespaceOption, open_store
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import Schema, Suggestion

app = typer.Typer()


@app.command()
def schema(
    key: Annotated[str | None, typer.Argument(help="The key. Its schema applies to every entity.")] = None,
    many: Annotated[
        bool | None, typer.Option(help="The key holds several values, which do not compete.")
    ] = None,
    whole_list: Annotated[
        bool | None, typer.Option("--list/--no-list", help="Each source claims a complete list.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="With --list: the separator between members, or none.")
    ] = None,
    half_life: Annotated[
        str | None, typer.Option(help="How soon half of the values change: 180d, 12h, 2w, 1y or none.")
    ] = None,
    column_type: Annotated[
        str | None,
        typer.Option(
            "--type",
            help="The type: identifier, text, number, money, measurement, coordinate, date, boolean, "
            "country, phone, email, url or none.",
        ),
    ] = None,
    unit: Annotated[str | None, typer.Option(help="With --type measurement: the unit, such as kg.")] = None,
    region: Annotated[
        str | None, typer.Option(help="With --type phone: the country of national numbers, such as GB.")
    ] = None,
    placeholders: Annotated[
        list[str] | None,
        typer.Option(help="A cell of a wide table that means no value; or none; or auto. Repeatable."),
    ] = None,
    exact: Annotated[bool | None, typer.Option(help="Compare values exactly, without normalization.")] = None,
    number: Annotated[bool | None, typer.Option(help="Compare values as numbers.")] = None,
    digits: Annotated[int | None, typer.Option(help="With --number: significant digits.")] = None,
    quantity: Annotated[
        bool | None, typer.Option(help="Compare values as numbers, with a tolerance.")
    ] = None,
    within: Annotated[
        str | None, typer.Option(help="With --quantity: the tolerance, such as 1% (the default) or 0.5.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy", "none"] | None,
        typer.Option(help="Compare values as dates, in this field order."),
    ] = None,
    ignore: Annotated[
        str | None,
        typer.Option(help="What comparison ignores: accents, punctuation, both with a comma, or none."),
    ] = None,
    same: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A=B", help="Treat A and B as equal. A= removes that pair, and none removes all pairs."
        ),
    ] = None,
    unique: Annotated[bool | None, typer.Option(help="No two entities may share a value.")] = None,
    inverse: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="The key under which the named entity must link back, or none."),
    ] = None,
    acyclic: Annotated[
        bool | None, typer.Option(help="Values that name entities may not form a cycle.")
    ] = None,
    suggest: Annotated[bool, typer.Option("--suggest", help="Propose schemas from the disputes.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="With --suggest: set them.")] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Show, change or suggest how a key's values compete, decay and compare."""
    from beliefkit.memory.core.schema import describe_schema

    options = {
        "many": many,
        "list": whole_list,
        "split": split,
        "half_life": half_life,
        "type": column_type,
        "unit": unit,
        "region": region,
        "placeholders": placeholders,
        "exact": exact,
        "number": number,
        "digits": digits,
        "quantity": quantity,
        "within": within,
        "dates": dates,
        "ignore": ignore,
        "same": same,
        "unique": unique,
        "inverse": inverse,
        "acyclic": acyclic,
    }
    has_changes = any(option is not None for option in options.values())
    if key is None and not suggest:
        raise typer.BadParameter("Specify a key, or use --suggest.")
    with open_store(db, namespace, create=has_changes and not suggest) as store:
        result = store.schema(key, suggest=suggest, apply=apply, **options)  # type: ignore[call-overload]
    if as_json:
        print_json(result)
    elif suggest:
        _show_suggestions(result, applied=apply)
    else:
        print_line(describe_schema(result))


def _show_suggestions(suggestions: Sequence["Suggestion"], *, applied: bool) -> None:
    if not suggestions:
        print_line("No schema would remove a dispute.")
        return
    print_table(
        ["Key", "Schema", "Disputes", "Removed"],
        (
            [
                suggestion.key,
                shlex.join(_iter_schema_flags(suggestion)),
                f"{suggestion.disputes:,}",
                f"{suggestion.removed:,}",
            ]
            for suggestion in suggestions
        ),
    )
    removed_text = format_count(sum(suggestion.removed for suggestion in suggestions), "dispute")
    if applied:
        print_line(
            f"Set {format_count(len(suggestions), 'schema')}, which removed {removed_text}. Change one with "
            "schema KEY."
        )
    else:
        print_line(f"These would remove {removed_text}. To set them all, add --apply.")


def _iter_schema_flags(schema: "Schema") -> Iterator[str]:
    type_names = ("type", "unit", "region") if schema.type else ("number", "quantity")
    for name in ("list", "split", *type_names, "digits", "within", "dates", "ignore"):
        if value := getattr(schema, name):
            yield f"--{name}"
            if value is not True:
                yield ",".join(value) if isinstance(value, list) else str(value)
