"""Entry point: register the commands and map errors to exit codes."""

import io
import logging
import os
import sys
from functools import cache
from importlib import import_module
from typing import Annotated

import typer

from beliefkit.cli import facts
from beliefkit.cli.flags import FlagFormatter
from beliefkit.cli.output import print_line, print_warning
from beliefkit.common.errors import BeliefkitError, InvalidInput
from beliefkit.common.messages import get_message

_COMMAND_MODULES = (
    "demo",
    "combine",
    "facts",
    "search",
    "changes",
    "remember",
    "context",
    "sources",
    "merge",
    "admin",
    "schemas",
    "constraints",
    "imports",
    "export",
    "maintenance",
    "mcp",
    "server",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_line(f"beliefkit {version('beliefkit')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


@cache
def build_app(*, facts_only: bool) -> typer.Typer:
    """Register all commands, or only those on single facts, which scripts call often."""
    app = typer.Typer(
        help="Settle contradictory facts by evidence, and measure how models revise their beliefs.",
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    if facts_only:
        app.add_typer(facts.app)
        return app
    from beliefkit.cli import b3, soba, soba_kaggle, soba_report

    for name in _COMMAND_MODULES:
        app.add_typer(import_module(f"beliefkit.cli.{name}").app)
    soba.app.command()(soba_report.report)
    soba.app.command()(soba_kaggle.kaggle)
    app.add_typer(soba.app, name="soba")
    app.add_typer(b3.app, name="b3")
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the CLI. Exit with 0 on success, 1 on failure or no result, and 2 on invalid input."""
    # `lastResort` resolves `sys.stderr` on each call, so warnings print above a progress bar.
    if handler := logging.lastResort:
        handler.setFormatter(FlagFormatter())
        logging.basicConfig(handlers=[handler])
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output is often saved and imported again, so use UTF-8 regardless of the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        command_name = next(iter(sys.argv[1:] if arguments is None else arguments), None)
        fact_commands = [entry.callback.__name__ for entry in facts.app.registered_commands if entry.callback]
        build_app(facts_only=command_name in fact_commands)(arguments, prog_name="beliefkit")
    except (BeliefkitError, OSError) as error:
        print_warning("Error: " + get_message(error))
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
    except Exception as error:
        if os.environ.get("BELIEFKIT_DEBUG"):
            raise
        print_warning(
            f"Error: beliefkit failed unexpectedly with {error!r}. Set BELIEFKIT_DEBUG=1 to see the "
            "traceback."
        )
        sys.exit(1)
