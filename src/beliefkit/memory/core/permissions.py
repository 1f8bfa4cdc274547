"""Token permissions, and the check that one token's permissions are a subset of another's."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from beliefkit.api.results import Token
from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.time_parser import format_time
from beliefkit.memory.core.names import fold_case


class Permissions(NamedTuple):
    """The permissions requested for a new token."""

    sources: Sequence[str] | None
    admin: bool
    read_only: bool
    prefix: str | None
    expires_at: datetime | None


def can_access_namespace(token: Token, namespace: str) -> bool:
    return namespace == token.namespace if token.prefix is None else namespace.startswith(token.prefix)


def is_token_active(token: Token, now: datetime) -> bool:
    return token.revoked_at is None and (token.expires_at is None or now < token.expires_at)


def find_missing_permission(permissions: Permissions | Token, granter: Token) -> str | None:
    """Describe the first of `permissions` that the service token `granter` lacks, or return None."""
    assert granter.prefix is not None
    if permissions.admin and not granter.admin:
        return "is no admin"
    if permissions.prefix is not None and not (
        permissions.prefix.startswith(granter.prefix) and permissions.prefix != granter.prefix
    ):
        return f"has the prefix {quote_value(granter.prefix)}, and can grant only a longer one"
    if granter.sources is not None and (
        permissions.sources is None
        or not set(map(fold_case, permissions.sources)) <= set(map(fold_case, granter.sources))
    ):
        return f"speaks only for {quote_names(granter.sources)}"
    if granter.expires_at and not (permissions.expires_at and permissions.expires_at <= granter.expires_at):
        return f"expires at {format_time(granter.expires_at)}"
    return None
