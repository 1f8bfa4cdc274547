"""Authenticate requests and resolve their permissions."""

from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from typing import Annotated

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from beliefkit.api.results import Token
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, Unauthorized
from beliefkit.memory.core.permissions import can_access_namespace
from beliefkit.memory.store import Store
from beliefkit.server.permissions import Access
from beliefkit.server.rate_limiter import RateLimiter
from beliefkit.server.scheduler import RequestScheduler, Workload

_TOKEN_SCOPE_KEY, _NAMESPACE_SCOPE_KEY = "beliefkit.token", "beliefkit.namespace"
_MAX_CACHED_TOKENS = 100_000


class Authenticator:
    """Validates one server's tokens, and holds its rate limiters and request scheduler."""

    def __init__(self, store: Store, rate_limit: float, scheduler: RequestScheduler) -> None:
        self.store, self.scheduler = store, scheduler
        self._request_limiter = RateLimiter(rate_limit, "requests")
        self._failure_limiter = RateLimiter(limits.FAILED_SIGN_IN_RATE, "requests without a valid token")
        self._token_cache: dict[str, Token] = {}

    async def check_request(self, request: Request) -> None:
        """Reject unauthenticated and rate-limited requests before their bodies are read.

        This grants no access: `authenticate_token` does. A token that was valid at its last use is not
        checked here, so that its lookup can run in the request's worker thread.
        """
        secret = _extract_secret(request)
        if (token := self._token_cache.get(secret)) is not None:
            self._count_request(request, token)
        elif secret:
            await run_in_threadpool(self.authenticate_token, request, secret)
        else:
            raise self._record_failure(request, secret)

    def authenticate_token(self, request: Request, secret: str) -> Token:
        token = self.store.tokens.check(secret) if secret else None
        if token is None:
            self._token_cache.pop(secret, None)
            raise self._record_failure(request, secret)
        if len(self._token_cache) >= _MAX_CACHED_TOKENS:
            self._token_cache.clear()
        self._token_cache[secret] = token
        self._count_request(request, token)
        return token

    def _count_request(self, request: Request, token: Token) -> None:
        if _TOKEN_SCOPE_KEY not in request.scope:
            request.scope[_TOKEN_SCOPE_KEY] = token
            self._request_limiter.record_request(token.id)

    def _record_failure(self, request: Request, secret: str) -> Unauthorized:
        self._failure_limiter.record_request(request.client.host if request.client else None)
        problem = (
            "The token is unknown or revoked, or has expired"
            if secret
            else "Send 'Authorization: Bearer TOKEN'"
        )
        return Unauthorized(f"{problem}. Make a token with: beliefkit tokens create.")


def get_token(request: Request) -> Token:
    """Return the valid token in the request's headers. This blocks, so call it in a worker thread.

    Raises:
        Unauthorized: If the token is missing or invalid.
        TooManyRequests: If the caller exceeded its rate limit.
    """
    return _get_authenticator(request).authenticate_token(request, _extract_secret(request))


def get_access(request: Request) -> Access:
    """Return the caller's permissions in the requested namespace. Blocks and raises like `get_token`."""
    return Access.from_token(
        get_token(request), _get_authenticator(request).store, request.scope.get(_NAMESPACE_SCOPE_KEY)
    )


def schedule_request(
    request: Request, workload: Workload, queue_key: Hashable = None
) -> AbstractAsyncContextManager[None]:
    """Wait for a slot in the queue of `queue_key`, which defaults to the caller's namespace."""
    token, requested_namespace = request.scope[_TOKEN_SCOPE_KEY], request.scope.get(_NAMESPACE_SCOPE_KEY)
    # Ignore a namespace that the token cannot use, or it could bypass its own namespace's queue.
    namespace = (
        requested_namespace
        if isinstance(requested_namespace, str) and can_access_namespace(token, requested_namespace)
        else token.namespace
    )
    return _get_authenticator(request).scheduler.acquire_slot(
        workload, queue_key or namespace, request.state.body_size
    )


def can_set_namespace(request: Request) -> bool:
    """Return whether the request body may still specify the namespace."""
    return request.scope[_TOKEN_SCOPE_KEY].prefix is not None and _NAMESPACE_SCOPE_KEY not in request.scope


def set_requested_namespace(request: Request, name: object) -> None:
    if _NAMESPACE_SCOPE_KEY in request.scope:
        raise InvalidInput("The namespace is specified twice. Remove one.")
    request.scope[_NAMESPACE_SCOPE_KEY] = name


async def _get_root_store(request: Request) -> Store:
    return _get_authenticator(request).store


def _get_authenticator(request: Request) -> Authenticator:
    # Do not use `request.app`, which is the inner application under a mount.
    authenticator: Authenticator = request.state.authenticator
    return authenticator


def _extract_secret(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return (secret if scheme.lower() == "bearer" else request.headers.get("x-iranti-key", "")).strip()


CallerAccess = Annotated[Access, Depends(get_access)]
BearerToken = Annotated[Token, Depends(get_token)]
RootStore = Annotated[Store, Depends(_get_root_store)]
"""The unrestricted store, for routes outside any namespace. They must check `BearerToken`."""
