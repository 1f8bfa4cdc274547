"""The `mcp` command, which serves MCP over stdio."""

import signal
from typing import Annotated

import typer

from beliefkit.cli.options import DEFAULT_DB, DEFAULT_NAMESPACE, DbOption, NamespaceOption, open_store
from beliefkit.cli.output import print_warning
from beliefkit.common.errors import require_extra

app = typer.Typer()


@app.command()
def mcp(
    source: Annotated[
        list[str] | None,
        typer.Option(
            help="Allow writes only as this source. Repeatable. "
            "An owner or a source with fixed trust must be listed."
        ),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no tool that writes.")] = False,
    agent: Annotated[str, typer.Option(help="The agent name to record with each claim.")] = "mcp",
    iranti: Annotated[bool, typer.Option("--iranti", help="Offer Iranti's tools too.")] = False,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
) -> None:
    """Serve the store to one MCP client, on stdin and stdout."""
    from beliefkit.memory.core.validation import check_name

    sources, agent = [check_name("source", name) for name in source or ()], check_name("agent", agent)
    with require_extra("serve", "The MCP server"):
        from beliefkit.server.iranti.tools import add_iranti_tools
        from beliefkit.server.mcp.server import FactServer
        from beliefkit.server.permissions import Access

    with open_store(db, namespace, create=True) as store:
        # Fail at startup if the database is unreadable, instead of on every later call.
        store.config()
        if not store.exists():
            consequence = "Reads find nothing" if read_only else "The first write creates it"
            print_warning(f"There is no database at {store.location} yet. {consequence}.")
        access = Access(store, agent, tuple(sources) or None, admin=False, read_only=read_only)
        # On SIGINT the SDK would block until the next stdin line. Acknowledged writes are already durable.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        add_tools = add_iranti_tools if iranti else None
        FactServer(lambda _: access, sources=sources, read_only=read_only, add_tools=add_tools).run()
