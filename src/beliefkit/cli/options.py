"""Options shared by all store commands, and helpers that open the store."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from beliefkit.cli.output import print_json
from beliefkit.common.errors import NotFound
from beliefkit.common.gc_control import disable_gc

if TYPE_CHECKING:
    from beliefkit.memory.store import Store

DEFAULT_DB, DEFAULT_NAMESPACE = "beliefkit.db", "default"

DbOption = Annotated[str, typer.Option(envvar="BELIEFKIT_DB", help="A SQLite file or a postgresql:// URL.")]
NamespaceOption = Annotated[str, typer.Option(help="The namespace: one user's or tenant's memory.")]
EntityArgument = Annotated[str, typer.Argument(help="What the fact is about, such as person/ada.")]
KeyArgument = Annotated[str, typer.Argument(help="The fact's key, such as employer.")]
OptionalKeyArgument = Annotated[
    str | None, typer.Argument(help="The fact's key. Default: all of the entity's keys.")
]
AsOfOption = Annotated[
    str | None, typer.Option(help="Read what was valid at this time, according to current evidence.")
]
PrefixFilter = Annotated[str | None, typer.Option(help="Only entities whose names start with this prefix.")]
KeyFilter = Annotated[str | None, typer.Option(help="Only this key's beliefs.")]
SourceFilter = Annotated[str | None, typer.Option(help="Only beliefs that this source supports.")]
AgentFilter = Annotated[
    str | None, typer.Option(help="Only facts on which this agent wrote a standing claim.")
]
SinceFilter = Annotated[str | None, typer.Option(help="Only beliefs last observed at this time or later.")]
NoCopiesFlag = Annotated[bool, typer.Option("--no-copies", help="Count every source as independent.")]


class DashArgumentCommand(TyperCommand):
    """Command that accepts arguments such as `-5`, but still rejects an unknown `--flag`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag for option in self.get_params(ctx) for flag in (*option.opts, *option.secondary_opts)}
        ctx.ignore_unknown_options = all(
            arg.partition("=")[0] in flags for arg in args if arg.startswith("--")
        )
        return super().parse_args(ctx, args)


@contextmanager
def open_store(db: str, namespace: str, *, create: bool = False, **options: Any) -> Iterator["Store"]:
    """Open the store at `db`. Raise `NotFound` if it does not exist, unless `create` is true."""
    with disable_gc():
        from beliefkit.memory.store import Store

        # Objects created by module imports live until exit, so exclude them from garbage collection.
        gc.freeze()

    with Store(db, namespace=namespace, load_models=True, **options) as store:
        if not create and not store.exists():
            raise NotFound(
                f"There is no database at {store.location}. Specify one with --db or BELIEFKIT_DB, or "
                "create it with write or import."
            )
        yield store


def build_not_found_error(message: str, as_json: bool, empty_result: object = None) -> NotFound:
    """Return a `NotFound` error. If `as_json` is true, first print `empty_result` as the JSON document."""
    if as_json:
        print_json(empty_result)
    return NotFound(message)
