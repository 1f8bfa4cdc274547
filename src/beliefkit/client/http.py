"""HTTP transport with connection pooling, timeouts, retries, and conversion of failures to exceptions."""

import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from beliefkit.common.api_constants import API_HEADER, ERROR_RESPONSES, NO_ROUTE, WARNING_HEADER
from beliefkit.common.errors import BeliefkitError, InvalidInput, StorageError, TooManyRequests
from beliefkit.memory.core.validation import check_count, check_timeout

logger = logging.getLogger(__name__)

_ERROR_CLASS_BY_CODE = {code: error_class for error_class, (_, code) in ERROR_RESPONSES.items()}
_CONNECTION_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_GATEWAY_STATUSES = (502, 503, 504)
_CONNECT_TIMEOUT_SECONDS, _INITIAL_DELAY_SECONDS, _MAX_DELAY_SECONDS = 10, 0.1, 5
_POOL_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=40, keepalive_expiry=4)
"""Idle connections expire before the server closes them at 5 seconds, which would race with a request."""
_SLOW_TIMEOUT_FACTOR = 10
"""Multiplies the timeout of a request that spans a namespace or calls a model."""


class _RetryableError(Exception):
    """A failure that is safe to retry after `delay` seconds. `error` is raised when no retries remain."""

    def __init__(self, error: BeliefkitError, delay: float = 0) -> None:
        self.error, self.delay = error, delay


class HttpTransport:
    """The connection pool for one server. It is safe to share between threads."""

    def __init__(self, url: str, token: str | None, *, timeout: float = 60, retries: int = 3) -> None:
        self.url = _check_url(url)
        secret = token.strip() if isinstance(token, str) else ""
        if not (secret and secret.isascii() and secret.isprintable()):
            raise InvalidInput(
                "A server needs a token, as `beliefkit tokens create` prints it. Pass it as `token`, or set "
                "BELIEFKIT_TOKEN."
            )
        self._timeout, self._max_attempts = (
            check_timeout(timeout),
            1 + check_count("retries", retries, 100, minimum=0),
        )
        self._http = httpx.Client(headers={"Authorization": f"Bearer {secret}"}, limits=_POOL_LIMITS)

    def close(self) -> None:
        self._http.close()

    def send_request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: bytes | None,
        *,
        is_idempotent: bool,
        is_slow: bool,
    ) -> bytes:
        """Return the response body. A request that may have been executed is retried only if idempotent."""
        if self._http.is_closed:
            raise StorageError(f"This connection to {self.url} was closed. Connect again.")
        timeout = self._timeout * (_SLOW_TIMEOUT_FACTOR if is_slow else 1)
        try:
            request = self._http.build_request(
                method,
                f"{self.url}/v1{path}",
                params=query,
                content=body,
                timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT_SECONDS)),
            )
        except httpx.InvalidURL as error:
            raise InvalidInput("The arguments are too long for a URL. Shorten them.") from error
        retrying = Retrying(
            retry=retry_if_exception_type(_RetryableError),
            stop=stop_after_attempt(self._max_attempts),
            wait=_compute_delay,
            reraise=True,
        )
        try:
            return retrying(self._send_once, request, is_idempotent)
        except _RetryableError as failure:
            raise failure.error from failure.__cause__

    def _send_once(self, request: httpx.Request, is_idempotent: bool) -> bytes:
        try:
            response = self._http.send(request)
        except _CONNECTION_ERRORS as error:
            problem = (
                f"could not be reached ({_describe_cause(error)}). Check the URL, and that it is running"
            )
            raise _RetryableError(StorageError(f"The server {self.url} {problem}.")) from error
        except httpx.HTTPError as error:
            raise self._build_no_response_error(_describe_cause(error), is_idempotent) from error
        if API_HEADER in response.headers and response.is_success:
            for warning in response.headers.get_list(WARNING_HEADER):
                logger.warning("%s", unquote(warning))
            return response.content
        if API_HEADER not in response.headers and response.status_code in (500, *_GATEWAY_STATUSES):
            raise self._build_no_response_error(f"status {response.status_code}", is_idempotent)
        raise self._build_response_error(response)

    def _build_no_response_error(self, cause: str, is_idempotent: bool) -> Exception:
        advice = "It is safe to retry" if is_idempotent else "Check the stored state before you retry"
        error = StorageError(
            f"The server {self.url} sent no response ({cause}). The request was applied fully or not at "
            f"all. {advice}."
        )
        return _RetryableError(error) if is_idempotent else error

    def _build_response_error(self, response: httpx.Response) -> Exception:
        is_api_error = (
            API_HEADER in response.headers and response.headers.get("content-type") == "application/json"
        )
        failure = response.json() if is_api_error else {}
        if failure.get("code", NO_ROUTE) == NO_ROUTE:
            return InvalidInput(
                f"{self.url} returned status {response.status_code} for {response.url.path}, which is not a "
                "response of this version of beliefkit. Pass the URL that `beliefkit serve` prints, or "
                "upgrade that server."
            )
        error_class = _ERROR_CLASS_BY_CODE.get(failure["code"], BeliefkitError)
        if error_class is not TooManyRequests:
            return error_class(failure["error"])
        error = TooManyRequests(failure["error"], int(response.headers.get("retry-after", 1)))
        return _RetryableError(error, error.retry_after) if error.retry_after <= _MAX_DELAY_SECONDS else error


def _check_url(url: str) -> str:
    """Return the normalized `url`. The error omits it, since it may contain a password."""
    try:
        parsed = httpx.URL(url.strip())
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    if not parsed.host or parsed.userinfo or parsed.query or parsed.fragment or (parsed.port or 0) > 65535:
        raise InvalidInput("Write a server's URL as http://HOST:PORT, with no user, password or query in it.")
    return str(parsed).rstrip("/")


def _compute_delay(state: RetryCallState) -> float:
    failure = state.outcome and state.outcome.exception()
    requested_delay = failure.delay if isinstance(failure, _RetryableError) else 0
    return max(
        requested_delay, min(_INITIAL_DELAY_SECONDS * 3.0 ** (state.attempt_number - 1), _MAX_DELAY_SECONDS)
    )


def _describe_cause(error: httpx.HTTPError) -> str:
    return str(error).rstrip(".") or type(error).__name__
