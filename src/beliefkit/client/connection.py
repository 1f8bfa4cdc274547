"""`connect` and `connect_async`, which create a client from a path, a URL or an open store."""

import os
import re
from typing import Any

from beliefkit.api.fact_store import FactStore
from beliefkit.api.requests.base import FilePath
from beliefkit.client.async_client import AsyncFactStore
from beliefkit.client.request_ids import RequestIds
from beliefkit.client.wrapper import Client
from beliefkit.common.errors import InvalidInput

_SERVER_URL = re.compile(r"\s*https?://", re.IGNORECASE)
_MISTYPED_URL = re.compile(r"https?[:/]|([\w.-]+|\[[\da-f:]+\]):\d+(/|$)", re.IGNORECASE)
"""Treated as a path, such a target would open an empty database, and every read would return None."""


def connect(
    target: FilePath | FactStore = "beliefkit.db",
    *,
    token: str | None = None,
    namespace: str | None = None,
    **options: Any,
) -> FactStore:
    """Create a client for a database or a server. Nothing is opened or sent until its first call.

    Args:
        target: The path of a SQLite file, a `postgresql://` URL, a server's URL, or an open `Store`.
        token: The access token for a server. Defaults to the environment variable `BELIEFKIT_TOKEN`.
        namespace: The namespace to use. Defaults to that of the token or the `Store`, or else "default".
        **options: For a server, `timeout` (in seconds) and `retries`. For a database, those of `Store`.

    Returns:
        A client that gives every write a request id, so that a retried write is recorded once.

    Raises:
        InvalidInput: `target` is malformed, a server has no `token`, or an option does not apply.
    """
    return _create_client(target, token, namespace, options)


def connect_async(
    target: FilePath | FactStore = "beliefkit.db",
    *,
    token: str | None = None,
    namespace: str | None = None,
    **options: Any,
) -> AsyncFactStore:
    """Create a client whose methods are coroutines. Nothing is opened or sent until its first call.

    Args:
        target: The database or server, as in `connect`.
        token: The access token for a server, as in `connect`.
        namespace: The namespace to use, as in `connect`.
        **options: The options of `connect`.

    Returns:
        The async client.

    Raises:
        InvalidInput: As in `connect`.
    """
    return AsyncFactStore(_create_client(target, token, namespace, options))


def _create_client(target: Any, token: str | None, namespace: str | None, options: dict[str, Any]) -> Client:
    store = _open_store(target, token, namespace, options)
    return Client(store, namespace, RequestIds(), owns_store=store is not target)


def _open_store(target: Any, token: str | None, namespace: str | None, options: dict[str, Any]) -> FactStore:
    if isinstance(target, str) and _SERVER_URL.match(target):
        from beliefkit.client.http import HttpTransport
        from beliefkit.client.remote import RemoteStore

        if unknown_options := options.keys() - {"timeout", "retries"}:
            raise InvalidInput(
                f"The option `{min(unknown_options)}` is set on the server. A client accepts only `timeout` "
                "and `retries`."
            )
        secret = os.environ.get("BELIEFKIT_TOKEN") if token is None else token
        return RemoteStore(HttpTransport(target, secret, **options), namespace, owns_transport=True)
    if token is not None or (isinstance(target, str) and _MISTYPED_URL.match(target)):
        raise InvalidInput(
            "A server's URL begins with http:// or https://, and only a server accepts `token`. "
            "Correct the URL, or pass a file's path without `token`."
        )
    from beliefkit.memory.store import Store

    if isinstance(target, str | os.PathLike):
        return Store(target, namespace="default" if namespace is None else namespace, **options)
    if not isinstance(target, Store) or options:
        raise InvalidInput("`target` must be a path, a URL, or a Store with no further options.")
    return target if namespace is None else target.namespace(namespace)
