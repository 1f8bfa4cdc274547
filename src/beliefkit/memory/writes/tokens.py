"""Server access tokens. Each belongs to one namespace, and only a hash of its secret is stored."""

import secrets
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, select, update

from beliefkit.api.requests.base import TimeInput
from beliefkit.api.requests.tokens import CreateTokenRequest
from beliefkit.api.results import Token
from beliefkit.common.errors import Forbidden, InvalidInput, NotFound, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.time_parser import format_time, parse_time
from beliefkit.memory.core.permissions import Permissions, find_missing_permission, is_token_active
from beliefkit.memory.core.timestamps import parse_days, to_datetime, to_micros
from beliefkit.memory.core.validation import check_name, check_prefix
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.database import Database
from beliefkit.memory.db.queries import InJsonArray, Row, Transaction, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import namespaces, tokens
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory

_SELECT_TOKENS = (
    select(tokens.c.id, tokens.c.name, namespaces.c.name.label("namespace"))
    .add_columns(*tokens.c["sources", "admin", "created_at", "revoked_at"])
    .add_columns(*tokens.c["read_only", "prefix", "expires_at", "granter_id"])
    .join(namespaces, namespaces.c.id == tokens.c.namespace_id)
)
_SELECT_NAMESPACE_TOKENS = _SELECT_TOKENS.where(tokens.c.namespace_id == bindparam("namespace")).order_by(
    tokens.c.id
)
_SELECT_TOKENS_BY_NAME = _SELECT_TOKENS.where(
    namespaces.c.name == bindparam("namespace"),
    tokens.c.name == bindparam("name"),
    tokens.c.revoked_at.is_(None),
)
_SELECT_TOKEN_BY_DIGEST = _SELECT_TOKENS.where(tokens.c.digest == bindparam("digest"))
_SELECT_GRANTER = select(tokens.c.revoked_at, tokens.c.granter_id).where(tokens.c.id == bindparam("token"))
_DELETE_TOKENS = delete(tokens).where(InJsonArray(tokens.c.id, "tokens"))
_REVOKE_TOKEN = update(tokens).where(tokens.c.id == bindparam("token")).values(bind_parameters("revoked_at"))


class TokenManager:
    """Manages a namespace's access tokens.

    With a service token as `granter`, it creates and lists only tokens with narrower permissions.
    """

    def __init__(
        self,
        database: Database,
        namespace: str,
        open_namespace: SessionFactory,
        get_time: Callable[[], int],
        granter: Token | None = None,
    ) -> None:
        self._database, self._namespace, self._open_namespace = database, namespace, open_namespace
        self._get_time, self._granter = get_time, granter

    def create_token(self, request: CreateTokenRequest) -> str:
        """Store a new token, and return its secret."""
        name, granter = check_name("token's name", request.name), self._granter
        permissions = Permissions(
            _check_sources(request),
            bool(request.admin),
            bool(request.read_only),
            None if request.prefix is None else check_prefix(request.prefix),
            _check_expiry(request.expires, to_datetime(self._get_time()))
            or (granter.expires_at if granter else None),
        )
        if granter and (missing := find_missing_permission(permissions, granter)):
            raise Forbidden(f"A token can create only tokens with narrower permissions, and yours {missing}.")
        secret = f"bk_{secrets.token_urlsafe(32)}"
        with self._open_namespace("fact") as namespace:
            namespace.tx.acquire_lock("token", namespace.id, name)
            if self._find_active_token(namespace.tx, name):
                raise InvalidInput(
                    f"There is a token named {quote_value(name)}. Revoke it, or choose another name."
                )
            row = {
                "namespace_id": namespace.id,
                "name": name,
                "digest": _hash_secret(secret),
                "sources": None if permissions.sources is None else encode_json(permissions.sources),
                "admin": int(permissions.admin),
                "created_at": namespace.now,
                "read_only": int(permissions.read_only),
                "prefix": permissions.prefix,
                "expires_at": permissions.expires_at and to_micros(permissions.expires_at),
                "granter_id": granter and granter.id,
            }
            namespace.tx.insert_many(tokens, tuple(row), [tuple(row.values())])
        return secret

    def revoke_token(self, name: str) -> Token:
        """Revoke the active token `name`, and so the tokens that it created."""
        name = check_name("token's name", name)
        # Do not lock the namespace, or a leaked token could delay its revocation by keeping it busy.
        with self._database.transaction(write=self._database.exists()) as tx:
            token, now = self._find_active_token(tx, name), self._get_time()
            if token is None or not self._can_manage(token):
                raise NotFound(
                    f"This namespace has no live token named {quote_value(name)}. See `tokens list`."
                )
            tx.execute(_REVOKE_TOKEN, token=token.id, revoked_at=now)
        return token.model_copy(update={"revoked_at": to_datetime(now)})

    def find_token_by_secret(self, secret: str) -> Token | None:
        """Return the active token with `secret`, from any namespace, or None."""
        with self._database.transaction(write=False) as tx:
            return self._select_first_active(
                tx, tx.fetch_rows(_SELECT_TOKEN_BY_DIGEST, digest=_hash_secret(secret))
            )

    def _find_active_token(self, tx: Transaction, name: str) -> Token | None:
        return self._select_first_active(
            tx, tx.fetch_rows(_SELECT_TOKENS_BY_NAME, namespace=self._namespace, name=name)
        )

    def _select_first_active(self, tx: Transaction, rows: Sequence[Row]) -> Token | None:
        now = to_datetime(self._get_time())
        return next((token for row in rows if is_token_active(token := _build_token(tx, row), now)), None)

    def _can_manage(self, token: Token) -> bool:
        return self._granter is None or not find_missing_permission(token, self._granter)

    def list_tokens(self) -> list[Token]:
        """Return the tokens that the granter can manage, including expired and revoked ones."""
        with self._open_namespace("read", scopes=()) as namespace:
            return [token for token in _load_tokens(namespace) if self._can_manage(token)]


def count_active_tokens(namespace: NamespaceSession) -> int:
    return sum(is_token_active(token, to_datetime(namespace.now)) for token in _load_tokens(namespace))


def list_service_tokens(namespace: NamespaceSession) -> list[Token]:
    """Return the namespace's active tokens that have a prefix, and so serve other namespaces."""
    now = to_datetime(namespace.now)
    return [
        token for token in _load_tokens(namespace) if token.prefix is not None and is_token_active(token, now)
    ]


def delete_local_tokens(namespace: NamespaceSession) -> None:
    """Delete the namespace's tokens, except its active service tokens."""
    token_ids = {token.id for token in _load_tokens(namespace)}
    token_ids -= {token.id for token in list_service_tokens(namespace)}
    namespace.tx.execute(_DELETE_TOKENS, tokens=encode_json_array(token_ids))


def _check_sources(request: CreateTokenRequest) -> list[str] | None:
    names = [request.sources] if isinstance(request.sources, str) else request.sources
    if request.read_only:
        if names or request.any_source or request.admin:
            raise InvalidInput(
                Message(
                    "A token with ",
                    Parameter("read_only", True),
                    " cannot write, so it cannot have a source or ",
                    Parameter("admin", True),
                    ".",
                )
            )
        return []
    if bool(names) == bool(request.any_source):
        raise InvalidInput(
            Message(
                "Specify either ",
                Parameter("sources"),
                ", the sources that the token may write as, or ",
                Parameter("any_source", True),
                ", but not both.",
            )
        )
    return [check_name("source", source) for source in names] if names else None


def _check_expiry(expires: TimeInput | timedelta | None, now: datetime) -> datetime | None:
    if expires is None:
        return None
    days = parse_days(expires)
    try:
        expires_at = parse_time(expires) if days is None else now + timedelta(days=days)  # type: ignore[arg-type]
    except OverflowError as error:
        raise InvalidInput(
            Message(f"{quote_value(expires)} is too long. Omit ", Parameter("expires"), " for no expiry.")
        ) from error
    if expires_at <= now:
        raise InvalidInput(
            f"The token would have expired at {format_time(expires_at)}. Specify a later time, or 30d."
        )
    return expires_at


def _hash_secret(secret: str) -> str:
    # A secret has 256 random bits, so a slow hash would add no security.
    return sha256(secret.encode(errors="surrogatepass")).hexdigest()


def _load_tokens(namespace: NamespaceSession) -> list[Token]:
    return [
        _build_token(namespace.tx, row)
        for row in namespace.tx.fetch_rows(_SELECT_NAMESPACE_TOKENS, namespace=namespace.id)
    ]


def _build_token(tx: Transaction, row: Row) -> Token:
    revoked_at = _find_revocation_time(tx, row)
    decoded_fields = {
        "sources": row.sources and from_json(row.sources),
        "created_at": to_datetime(row.created_at),
        "revoked_at": None if revoked_at is None else to_datetime(revoked_at),
        "expires_at": None if row.expires_at is None else to_datetime(row.expires_at),
    }
    return Token.model_validate(row._asdict() | decoded_fields)


def _find_revocation_time(tx: Transaction, row: Row) -> int | None:
    """Follow the granter chain on each use, to cover a token created during its granter's revocation."""
    ancestor: Row | None = row
    while ancestor and ancestor.revoked_at is None and ancestor.granter_id is not None:
        ancestor = tx.fetch_first(_SELECT_GRANTER, token=ancestor.granter_id)
    # A missing granter was deleted with its namespace, and counts as revoked.
    revoked_at: int | None = ancestor.revoked_at if ancestor else row.created_at
    return revoked_at
