"""Administration commands: review, audit, reset, forget and config."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from beliefkit.cli.constraints import (
    show_derived_facts,
    show_suspended_claims,
    show_violations,
)
from beliefkit.cli.export import get_untranslated_stdout
from beliefkit.cli.formatters import format_belief, format_belief_value, format_fact_name
from beliefkit.cli.options import (
    DEFAULT_DB,
    DEFAULT_NAMESPACE,
    DbOption,
    EntityArgument,
    NamespaceOption,
    OptionalKeyArgument,
    build_not_found_error,
    open_store,
)
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common.formatting import format_count

if TYPE_CHECKING:
    from beliefkit.api.results import Audit

app = typer.Typer()


@app.command()
def review(
    disputed: Annotated[bool, typer.Option("--disputed", help="Every belief with any dissent.")] = False,
    key: Annotated[str | None, typer.Option(help="Only this key's facts.")] = None,
    source: Annotated[str | None, typer.Option(help="Only facts on which this source has a vote.")] = None,
    limit: Annotated[int | None, typer.Option(help="The maximum number of results.")] = None,
    offset: Annotated[int, typer.Option(help="The number of results to skip.")] = 0,
    sample: Annotated[
        int | None, typer.Option(help="Draw this many disputed facts at random, to calibrate probabilities.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed of --sample.")] = 0,
    counts: Annotated[bool, typer.Option("--counts", help="Print only the number of facts per key.")] = False,
    format: Annotated[
        Literal["table", "csv"], typer.Option(help="The output format. csv has a column for rulings.")
    ] = "table",
    out: Annotated[Path | None, typer.Option(help="Save the review sheet, as .xlsx or .csv.")] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List contested beliefs, starting with those where a ruling helps most."""
    from beliefkit.memory.core.dependency_text import format_conflicts
    from beliefkit.memory.core.dissent import describe_member_sources, format_dissent
    from beliefkit.memory.exporters.review_sheet import write_review_sheet
    from beliefkit.tables.csv_writer import write_csv

    if counts and out:
        raise typer.BadParameter("--out saves a review sheet, so it cannot be combined with --counts.")
    is_sample = sample is not None
    if counts and is_sample:
        raise typer.BadParameter("--sample lists facts, so it cannot be combined with --counts.")
    disputed |= is_sample
    with open_store(db, namespace) as store:
        key_counts = store.review_counts(disputed=disputed, key=key, source=source)
        should_list_beliefs = is_sample or (key_counts and not counts)
        beliefs = (
            store.review(
                disputed=disputed,
                key=key,
                source=source,
                limit=limit,
                offset=offset,
                sample=sample,
                seed=seed,
                out=out,
            )
            if should_list_beliefs
            else []
        )
    kind, count_rows = (
        "disputed" if disputed else "contested",
        [(key_count.key, key_count.facts) for key_count in key_counts],
    )
    if as_json:
        print_json(key_counts if counts else beliefs)
    elif out:
        print_line(
            f"Saved {format_count(len(beliefs), f'{kind} fact')} as {out}. Read the rulings with import "
            "--rulings."
        )
    elif format == "csv" and counts:
        write_csv(get_untranslated_stdout(), ["key", "facts"], count_rows)
    elif format == "csv":
        write_review_sheet(get_untranslated_stdout(), beliefs)
    elif not key_counts:
        print_line(f"No {'such ' if key or source else ''}belief is {kind}.")
    else:
        if beliefs:
            print_table(
                ["Entity", "Key", "Belief", "Probability", "Against"],
                (
                    [
                        belief.entity,
                        belief.key,
                        "(none)"
                        if belief.value is None
                        else _truncate_cell(format_belief_value(belief.value), 40),
                        f"{belief.probability:.0%}",
                        _truncate_cell(
                            "; ".join(filter(None, [format_dissent(belief), format_conflicts(belief)]))
                            or ", ".join(describe_member_sources(belief)),
                            80,
                        ),
                    ]
                    for belief in beliefs
                ),
            )
            print_line()
        if is_sample:
            drawn = format_count(len(beliefs), "disputed fact")
            print_line(f"Drew {drawn} at random. Rule on each, also if the belief is right, then run audit.")
            return
        total = format_count(sum(key_count.facts for key_count in key_counts), f"{kind} fact")
        print_table(["Key", "Facts"], count_rows, title=f"{total}:")


def _truncate_cell(cell: str, max_length: int) -> str:
    """Truncate `cell`, so that one long value does not widen the table. `why` shows the full value."""
    return cell if len(cell) <= max_length else cell[: max_length - 1] + "…"


@app.command()
def audit(
    db: DbOption = DEFAULT_DB, namespace: NamespaceOption = DEFAULT_NAMESPACE, as_json: JsonFlag = False
) -> None:
    """Find overconfident sources, and estimate the share of disputed beliefs that are right."""
    with open_store(db, namespace) as store:
        result = store.audit()
    if as_json:
        print_json(result)
        return
    if not result.sources:
        print_line("No source's record falls clearly short of its confidence.")
    else:
        print_table(
            ["Source", "Mean confidence", "Outvoted on", "Of facts checked"],
            (
                [source.source, f"{source.confidence:g}", source.outvoted, f"{source.checked:g}"]
                for source in result.sources
            ),
        )
        print_line(
            f"\n{format_count(len(result.facts), 'belief')} would change, or go, without these sources."
        )
        for belief in result.facts:
            print_line(format_belief(belief))
    show_violations(result.violations)
    show_suspended_claims(result.suspended)
    _print_accuracy(result)


def _print_accuracy(result: "Audit") -> None:
    estimates = [("(all)", result.accuracy), *result.accuracy_by_key.items()]
    if any(accuracy.sampled for _, accuracy in estimates):
        print_line()
        print_table(
            ["Key", "Beliefs", "Sampled rulings", "Right", "95% interval"],
            (
                [
                    key,
                    accuracy.beliefs,
                    accuracy.sampled,
                    "-" if accuracy.share is None else f"{accuracy.share:.0%}",
                    "-" if accuracy.share is None else f"{accuracy.low:.0%} to {accuracy.high:.0%}",
                ]
                for key, accuracy in estimates
            ),
            title="Disputed beliefs without a ruling:",
        )
    elif result.accuracy.beliefs:
        print_line("\nTo estimate how many disputed beliefs are right, rule on those of review --sample 50.")


@app.command()
def reset(
    entity: EntityArgument,
    key: OptionalKeyArgument = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Exclude existing claims and rulings from the vote. The history is kept."""
    with open_store(db, namespace) as store:
        verdicts = store.reset(entity, key)
    if not verdicts:
        raise build_not_found_error(f"No claim stands on {format_fact_name(entity, key)}.", as_json, [])
    if as_json:
        print_json(verdicts)
    else:
        print_line(f"Reset {format_count(len(verdicts), 'fact')}. The claims stay on record, with no vote.")


@app.command()
def forget(
    entity: Annotated[str | None, typer.Argument(help="The entity whose facts are erased.")] = None,
    key: OptionalKeyArgument = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Erase the whole namespace, including its settings.")
    ] = False,
    source: Annotated[str | None, typer.Option(help="Erase this source's claims on every fact.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="Erase the claims that this agent wrote, under any source.")
    ] = None,
    request_id: Annotated[
        str | None, typer.Option(help="Erase the claims written with this request id.")
    ] = None,
    mentions: Annotated[
        bool, typer.Option("--mentions", help="Also erase other data that mentions the entity.")
    ] = False,
    drop: Annotated[
        bool, typer.Option("--drop", help="With --all: also erase the namespace's name and tokens.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what would be erased, and erase nothing.")
    ] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Permanently erase facts or claims, including their history."""
    with open_store(db, namespace) as store:
        erasure = store.forget(
            entity,
            key,
            all=everything,
            source=source,
            agent=agent,
            request_id=request_id,
            mentions=mentions,
            drop=drop,
            dry_run=dry_run,
        )
    for warning in (*erasure.remains, *erasure.pending):
        print_warning(warning)
    if not (everything or erasure.claims or erasure.cleared):
        target = f"fact about {format_fact_name(entity, key)}" if entity else "such claim"
        raise build_not_found_error(f"There was no {target} to forget.", as_json, erasure)
    if as_json:
        print_json(erasure)
        return
    print_line(f"{'Would erase' if dry_run else 'Erased'} {format_count(erasure.facts, 'fact')}.")
    if source or agent or request_id or mentions or erasure.cleared:
        print_line(
            f"{format_count(erasure.claims, 'claim')} in all, and the summary or metadata of "
            f"{erasure.cleared:,} more."
        )
    for fact in erasure.targets:
        print_line(f"  {fact.action}: {format_fact_name(fact.entity, fact.key)}")
    show_derived_facts(erasure.derived)


@app.command()
def config(
    name: Annotated[
        str | None, typer.Argument(help="policy, arbiter, embedding-model or text-models.")
    ] = None,
    value: Annotated[str | None, typer.Argument(help="The new value. none restores the default.")] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Show or change the settings stored in the database."""
    with open_store(db, namespace, create=value is not None) as store:
        settings = store.config(name, value)
    if as_json:
        print_json(settings)
        return
    for setting, setting_value in settings.items():
        print_line(f"{setting} = {setting_value or 'none'}")
