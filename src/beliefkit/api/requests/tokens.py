"""Requests that manage a namespace's access tokens."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from datetime import timedelta

from beliefkit.api.requests.base import Request, TimeInput
from beliefkit.api.results import Token


class CreateTokenRequest(Request[str]):
    """Create an access token for the server.

    Pass exactly one of `sources`, `any_source` and `read_only`. A token that a service token creates has
    no more permissions than its creator, and is revoked with it.

    Args:
        name: A name that is unique among the namespace's active tokens. It is the `agent` of the token's
            claims.
        sources: The sources that the token may write as.
        admin: The token may also rule, configure and erase.
        any_source: The token may write as any source.
        read_only: The token may only read.
        prefix: Create a service token, which can access every namespace whose name starts with this text
            and create tokens there.
        expires: An expiry time, or a duration such as "30d". Defaults to the expiry of the creating token,
            if any.

    Returns:
        The token's secret. Only its hash is stored, so it cannot be shown again.

    Raises:
        InvalidInput: `name` is in use, or the arguments cannot be combined.
        Forbidden: The caller's token is not a service token, or lacks a requested permission.
    """

    name: str
    _: KW_ONLY
    sources: str | Sequence[str] = ()
    admin: bool = False
    any_source: bool = False
    read_only: bool = False
    prefix: str | None = None
    expires: TimeInput | timedelta | None = None


class RevokeTokenRequest(Request[Token]):
    """Revoke a token and the tokens that it created, immediately and on every server.

    Args:
        name: The token's name.

    Returns:
        The token, with `revoked_at` set.

    Raises:
        NotFound: The namespace has no active token with that name.
        Forbidden: The caller's token is not a service token.
    """

    name: str


class ListTokensRequest(Request[list[Token]]):
    """List the namespace's tokens, without their secrets.

    Returns:
        The tokens, including revoked and expired ones. A service token sees only those with fewer
        permissions than its own.

    Raises:
        Forbidden: The caller's token is not a service token.
    """
