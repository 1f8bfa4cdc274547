"""Commands for duplicate entities and keys: merge, unmerge and match."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from beliefkit.cli.export import get_untranslated_stdout
from beliefkit.cli.formatters import format_belief
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DashArgumentCommand,
    DbOption,
    NamespaceOption,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common.errors import quote_value
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import Match, Merged

app = typer.Typer()

_MAX_TABLE_ROWS = 500
KeyFlag = Annotated[bool, typer.Option("--key", help="The names are keys, and not entities.")]


@app.command()
def merge(
    a: Annotated[str, typer.Argument(help="The name to keep.")],
    b: Annotated[str, typer.Argument(help="The name that becomes an alias of the first.")],
    key: KeyFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Merge two entities, or two keys, into one."""
    with open_store(db, namespace) as store:
        result = store.merge(a, b, key=key)
    _show_merge_result(
        result,
        f"{quote_value(b)} is {'now' if result.names else 'already'} another name for {quote_value(a)}.",
        as_json,
    )


@app.command()
def unmerge(
    b: Annotated[str, typer.Argument(help="The name that was merged into another.")],
    key: KeyFlag = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Undo a merge, and restore the name's original claims."""
    with open_store(db, namespace) as store:
        result = store.unmerge(b, key=key)
    _show_merge_result(result, f"{quote_value(b)} stands by itself again.", as_json)


@app.command()
def match(
    keys: Annotated[bool, typer.Option("--keys", help="Compare keys, and not entities.")] = False,
    apply: Annotated[
        bool, typer.Option("--apply", help="Merge the pairs whose probability is at least 50%.")
    ] = False,
    decided: Annotated[
        bool, typer.Option("--decided", help="List the merged and the rejected pairs.")
    ] = False,
    format: Annotated[
        Literal["table", "csv"], typer.Option(help="The output format. csv has a column for answers.")
    ] = "table",
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Find entities, or keys, that are probably duplicates."""
    from beliefkit.memory.importers.matches import write_match_sheet

    with open_store(db, namespace) as store:
        matches = store.match(keys=keys, apply=apply, decided=decided)
    if as_json:
        print_json(matches)
    elif format == "csv":
        write_match_sheet(get_untranslated_stdout(), matches, keys=keys)
        if apply:
            print_warning(_summarize_matches(matches, apply))
    elif decided:
        print_table(["A", "B", "Decision"], ([pair.a, pair.b, pair.reason] for pair in matches))
    elif matches:
        visible_matches = matches[:_MAX_TABLE_ROWS]
        print_table(
            ["A", "B", "Probability", "Reason"],
            (
                [pair.a, pair.b, f"{round(pair.probability * 10_000) // 100}%", pair.reason]
                for pair in visible_matches
            ),
        )
        overflow_note = f"And {len(matches) - len(visible_matches):,} more: --format csv lists them all.\n"
        prefix = overflow_note if len(matches) > len(visible_matches) else ""
        print_line(f"\n{prefix}{_summarize_matches(matches, apply)}")
    else:
        print_line(f"No two {'keys' if keys else 'entities'} seem to be one.")


def _summarize_matches(matches: "list[Match]", apply: bool) -> str:
    from beliefkit.memory.matching.profiles import MATCH_THRESHOLD

    likely_count, merged_count = (
        sum(pair.probability >= MATCH_THRESHOLD for pair in matches),
        sum(pair.merged for pair in matches),
    )
    if not apply:
        return (
            f"{format_count(len(matches), 'pair')}, {likely_count:,} likely. --apply merges the likely ones."
        )
    blocked_count = sum(pair.probability >= MATCH_THRESHOLD and not pair.merged for pair in matches)
    blocked_note = (
        f" Left {blocked_count:,} that would join a refused pair, or two rows of one source."
        if blocked_count
        else ""
    )
    return (
        f"Merged {merged_count:,} of {format_count(len(matches), 'pair')}.{blocked_note} To undo one, use "
        "unmerge."
    )


def _show_merge_result(result: "Merged", headline: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    print_line(headline)
    if result.facts:
        print_line(
            f"{format_count(result.facts, 'fact')} decided again, {result.contested:,} now contested. "
            f"{format_count(result.changed, 'belief')} changed."
        )


@app.command(cls=DashArgumentCommand)
def separate(
    entity: Annotated[str, typer.Argument(help="The entity that both notes are about.")],
    a: Annotated[str, typer.Argument(help="The key or the text of one note.")],
    b: Annotated[str, typer.Argument(help="The key or the text of the other note.")],
    clear: Annotated[bool, typer.Option("--clear", help="Withdraw the ruling.")] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Rule that two notes do not conflict."""
    with open_store(db, namespace) as store:
        beliefs = store.separate(entity, a, b, clear=clear)
    if as_json:
        print_json(beliefs)
        return
    for belief in beliefs:
        print_line(format_belief(belief))
