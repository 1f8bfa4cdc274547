"""The `constraint` command, and the text of violations and premises in other commands."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from beliefkit.cli.options import DEFAULT_DB, DEFAULT_NAMESPACE, DbOption, NamespaceOption, open_store
from beliefkit.cli.output import JsonFlag, print_json, print_line

if TYPE_CHECKING:
    from beliefkit.api.results import DerivedFact, Premise, SuspendedClaim, Violation

app = typer.Typer()


@app.command()
def constraint(
    name: Annotated[str | None, typer.Argument(help="The constraint's name. Omit it to list all.")] = None,
    forbid: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="A JMESPath condition. Give two that may not hold together."),
    ] = None,
    path: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A key that leads to the second condition's entity. Repeatable."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the constraint.")] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """List the constraints, or declare that two conditions may not hold together."""
    with open_store(db, namespace, create=bool(forbid)) as store:
        constraints = store.constraint(name, forbid=forbid or (), path=path or (), clear=clear)
    if as_json:
        print_json(constraints)
        return
    for item in constraints:
        path_text = f", along {shlex.join(item.path)}" if item.path else ""
        _print_escaped(f"{item.name}: forbids {' together with '.join(item.forbid)}{path_text}")
    if not constraints:
        print_line("There are no constraints.")


def show_violations(violations: Sequence["Violation"]) -> None:
    from beliefkit.memory.core.dependency_text import format_violation

    for violation in violations:
        _print_escaped(format_violation(violation))


def show_derived_facts(facts: Sequence["DerivedFact"]) -> None:
    if facts:
        print_line("These facts were derived from it, and are kept. To erase one, forget it too:")
    for fact in facts:
        _print_escaped(f"- {fact.entity} {fact.key}")


def show_premises(premises: Sequence["Premise"]) -> None:
    from beliefkit.memory.core.dependency_text import format_premise

    for premise in premises:
        _print_escaped(format_premise(premise))


def show_suspended_claims(claims: Sequence["SuspendedClaim"]) -> None:
    if claims:
        print_line("\nThese conclusions are suspended:")
        show_premises([premise for claim in claims for premise in claim.premises])


def _print_escaped(line: str) -> None:
    """Print one line, so that a stored value cannot imitate another."""
    print_line(line.replace("\n", "\\n"))
