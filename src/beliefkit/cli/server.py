"""Commands for serving a store over HTTP: serve and tokens."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from beliefkit.cli import model_options
from beliefkit.cli.formatters import format_timestamp
from beliefkit.cli.options import DEFAULT_DB, DEFAULT_NAMESPACE, DbOption, NamespaceOption, open_store
from beliefkit.cli.output import JsonFlag, print_json, print_line, print_table, print_warning
from beliefkit.common import limits
from beliefkit.common.errors import BeliefkitError, InvalidInput, quote_value, require_extra
from beliefkit.common.messages import get_message
from beliefkit.memory.db.pool import DEFAULT_POOL_SIZE, DEFAULT_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from fastapi import FastAPI

    from beliefkit.memory.store import Store
    from beliefkit.models.protocol import Model

app = typer.Typer()
tokens = typer.Typer(help="Create, list and revoke the tokens that serve accepts.", no_args_is_help=True)
app.add_typer(tokens, name="tokens")

TokenNameArgument = Annotated[
    str, typer.Argument(help="The token's name, recorded as the agent of its claims.")
]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 selects a free port.")
    ] = 8000,
    rate_limit: Annotated[
        float, typer.Option(help="The maximum requests per second, per token.")
    ] = limits.REQUEST_RATE,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each request to stderr.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that serve.")] = 1,
    pool_size: Annotated[
        int, typer.Option(help="The number of database connections per worker.")
    ] = DEFAULT_POOL_SIZE,
    timeout: Annotated[
        float, typer.Option(help="Seconds that a write waits for a database lock.")
    ] = DEFAULT_TIMEOUT_SECONDS,
    iranti: Annotated[bool, typer.Option("--iranti", help="Also offer Iranti's tools at /mcp.")] = False,
    model: Annotated[str | None, typer.Option(help="The model for POST /v1/remember.")] = None,
    base_url: model_options.BaseUrl = None,
    api_key_env: model_options.ApiKeyEnv = None,
    max_tokens: model_options.MaxTokens = None,
    extra_body: model_options.ExtraBody = None,
    db: DbOption = DEFAULT_DB,
    namespace: Annotated[
        str, typer.Option(help="The namespace to check for tokens at startup. All namespaces are served.")
    ] = DEFAULT_NAMESPACE,
) -> None:
    """Serve the store over HTTP and MCP, with a review page."""
    with require_extra("serve", "beliefkit serve"):
        from beliefkit.server.rate_limiter import check_rate
        from beliefkit.server.runner import bind_socket, create_server, format_url, is_exposed, run_workers

    check_rate(rate_limit)
    if workers > 1 and db == ":memory:":
        raise InvalidInput(
            "Workers cannot share an in-memory database. Specify a file with --db, or omit --workers."
        )
    model_settings = {"base_url": base_url, "api_key_env": api_key_env, "max_tokens": max_tokens}
    model_factory = (
        None
        if model is None
        else partial(model_options.open_model, model, extra_body=extra_body, **model_settings)
    )
    connection_options: dict[str, Any] = {"pool_size": pool_size, "timeout": timeout}
    app_factory = partial(
        _create_application,
        model_factory,
        connection_options | {"rate_limit": rate_limit, "iranti_tools": iranti},
    )
    with open_store(db, namespace, create=True, **connection_options) as store:
        has_token = any(not token.revoked_at for token in store.tokens.list())
        application = app_factory(store) if workers == 1 else None
        with bind_socket(host, port) as listener, suppress(KeyboardInterrupt):
            if is_exposed(listener.getsockname()[0]):
                print_warning(
                    "Warning: other machines can connect, and nothing is encrypted. Put a TLS proxy in front."
                )
            if not has_token:
                print_warning(
                    f"The namespace {quote_value(namespace)} has no token yet. Unless you have one of "
                    "another namespace, make one with the same --db: beliefkit tokens create me "
                    "--any-source --admin"
                )
            print_line(
                f"Serving {store.location} at {format_url(listener)} (API: /docs, review page: /review)."
            )
            if application:
                create_server(application, access_log=access_log).run([listener])
            else:
                store.close()
                run_workers(
                    partial(_create_worker_application, db, connection_options, app_factory),
                    listener,
                    workers,
                    access_log=access_log,
                )


def _create_application(
    model_factory: "Callable[[], Model] | None", options: dict[str, Any], store: "Store"
) -> "FastAPI":
    with require_extra("serve", "beliefkit serve"):
        from beliefkit.server.app import create_app

    return create_app(store, model=model_factory() if model_factory else None, **options)


def _create_worker_application(
    db: str, connection_options: dict[str, Any], app_factory: "Callable[[Store], FastAPI]"
) -> "FastAPI":
    """Create the application in a worker process. Its store stays open until the process exits."""
    from uvicorn.config import STARTUP_FAILURE

    from beliefkit.memory.store import Store

    logging.basicConfig(format="%(message)s")
    try:
        return app_factory(Store(db, load_models=True, **connection_options))
    except BeliefkitError as error:
        print_warning("Error: " + get_message(error))
        sys.exit(STARTUP_FAILURE)


@tokens.command()
def create(
    name: TokenNameArgument,
    source: Annotated[
        list[str] | None, typer.Option(help="A source that the token may write as. Repeatable.")
    ] = None,
    any_source: Annotated[
        bool, typer.Option("--any-source", help="Allow the token to write as any source.")
    ] = False,
    admin: Annotated[
        bool, typer.Option("--admin", help="Allow the token to make rulings, configure and erase.")
    ] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="It changes nothing.")] = False,
    prefix: Annotated[
        str | None,
        typer.Option(help="Create a service token for the namespaces that start with this prefix."),
    ] = None,
    expires: Annotated[
        str | None, typer.Option(help="The expiry: a time, or a duration such as 30d.")
    ] = None,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Create a token and print it as JSON. The secret is shown only once."""
    if bool(source) == any_source and not read_only:
        raise InvalidInput(
            "Specify --source NAME for each source that the token may write as, --any-source or --read-only."
        )
    with open_store(db, namespace, create=True) as store:
        secret = store.tokens.create(
            name,
            sources=source or (),
            any_source=any_source,
            admin=admin,
            read_only=read_only,
            prefix=prefix,
            expires=expires,
        )
    print_json({"token": secret})


@tokens.command("list")
def list_tokens(
    db: DbOption = DEFAULT_DB, namespace: NamespaceOption = DEFAULT_NAMESPACE, as_json: JsonFlag = False
) -> None:
    """List the namespace's tokens, without their secrets."""
    with open_store(db, namespace) as store:
        records = store.tokens.list()
    if as_json:
        print_json(records)
    elif not records:
        print_line("This namespace has no token. Make one with: beliefkit tokens create.")
    else:
        rows = []
        for token in records:
            sources = "(read-only)" if token.read_only else ", ".join(token.sources or ["(any)"])
            prefix = "" if token.prefix is None else quote_value(token.prefix)
            times = map(format_timestamp, (token.created_at, token.expires_at, token.revoked_at))
            rows.append([token.name, sources, "yes" if token.admin else "no", prefix, *times])
        print_table(["Name", "Sources", "Admin", "Prefix", "Created", "Expires", "Revoked"], rows)


@tokens.command()
def revoke(
    name: TokenNameArgument,
    db: DbOption = DEFAULT_DB,
    namespace: NamespaceOption = DEFAULT_NAMESPACE,
    as_json: JsonFlag = False,
) -> None:
    """Revoke a token and the tokens that it created, immediately and on every server."""
    with open_store(db, namespace) as store:
        token = store.tokens.revoke(name)
    if as_json:
        print_json(token)
    else:
        print_line(f"Revoked {quote_value(token.name)}.")
