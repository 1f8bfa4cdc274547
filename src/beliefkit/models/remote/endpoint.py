"""HTTP client for an OpenAI-compatible server: URL and key handling, retries and error mapping."""

import logging
import math
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
import tenacity
from pydantic import BaseModel, ValidationError

from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable, quote_value
from beliefkit.common.messages import Message, Parameter, get_message
from beliefkit.models.defaults import API_KEY_ENV
from beliefkit.models.errors import CallFailedError, RequestRejectedError
from beliefkit.models.remote.error_parser import ErrorResponse
from beliefkit.models.remote.throttle import AdaptiveThrottle, RetryableError, RetryTimeoutError

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 6
MAX_CONNECT_ATTEMPTS = 3
MAX_TIMEOUT_ATTEMPTS = 2
INITIAL_BACKOFF_SECONDS = 0.25
MAX_RETRY_AFTER_SECONDS = 120.0
CONNECT_TIMEOUT_SECONDS = 5.0

_OPENAI_BASE_URL = "https://api.openai.com/v1"
_MAX_MESSAGE_LENGTH = 300
# Local servers accept dummy keys such as "x" or "EMPTY", which may also occur in a reply as ordinary words.
_MIN_SECRET_LENGTH = 8

ResponseT = TypeVar("ResponseT", bound=BaseModel)
RequestBody = Mapping[str, Any] | Callable[[], Mapping[str, Any]]
"""A callable is evaluated at the start of each attempt, which may be long after the call was queued."""


class Endpoint:
    """Thread-safe client for one server. Secrets are redacted from all results and errors.

    With a `throttle`, calls are queued and wait for a busy server. Without one, each call gets a few quick
    retries.
    """

    def __init__(
        self,
        base_url: str | None,
        api_key_env: str | None,
        timeout: float,
        throttle: AdaptiveThrottle | None = None,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise InvalidInput(Message(Parameter("timeout"), f" must be more than 0 seconds, not {timeout}."))
        environment_url = os.environ.get("OPENAI_BASE_URL", "").strip()
        base_url = (base_url or "").strip() or environment_url
        is_openai_account = _strip_route(base_url or _OPENAI_BASE_URL) in (
            _OPENAI_BASE_URL,
            _strip_route(environment_url),
        )
        self._key_env = api_key_env or (API_KEY_ENV if is_openai_account else None)
        key = _read_api_key(self._key_env, is_explicit=bool(api_key_env), required=not base_url)
        try:
            url_parts = urlsplit(base_url or _OPENAI_BASE_URL)
            if url_parts.scheme not in ("http", "https") or not url_parts.hostname or url_parts.port == 0:
                raise ValueError
            path = _strip_route(url_parts.path)
            query = dict(parse_qsl(url_parts.query))
            self._client = openai.OpenAI(
                base_url=f"{url_parts.scheme}://{url_parts.netloc}{path}",
                api_key=key or "none",
                default_query=query,
                default_headers={} if is_openai_account else _build_foreign_headers(key),
                timeout=openai.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT_SECONDS)),
                # The SDK's retries are silent, and do not distinguish an exhausted quota from a rate limit.
                max_retries=0,
            )
        except Exception as error:
            # Match by class name, because the SDK's HTTP library differs between versions.
            if not isinstance(error, ValueError) and type(error).__name__ != "InvalidURL":
                raise
            raise InvalidInput(
                "The base URL is not a valid HTTP URL. Write it in full, such as http://localhost:8000/v1."
            ) from None
        self.url = f"{url_parts.scheme}://{url_parts.netloc.rpartition('@')[2]}{path}"
        self._timeout = timeout
        self._throttle = throttle
        secrets = {key, unquote(url_parts.password or url_parts.username or "")}
        secrets.update(value for name, value in query.items() if "version" not in name)
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    @property
    def has_timed_out(self) -> bool:
        """Whether any throttled call has timed out."""
        return self._throttle is not None and self._throttle.has_timed_out

    def post(self, route: str, body: RequestBody, response_type: type[ResponseT]) -> ResponseT:
        """Send `body` to `route`, and parse the response as `response_type`.

        Raise `InvalidInput` for an invalid key or model, `ModelUnavailable` if the server is down or the
        quota is exhausted, and `ModelError` for any other failure.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(RetryableError),
            stop=_should_stop_retrying,
            wait=_compute_backoff,
            before_sleep=self._log_retry,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            response: ResponseT = retrying(self._attempt_request, route, body, response_type, errors=[])
        except RetryableError as error:
            raise error.final_error from None
        return response

    @property
    def is_openai(self) -> bool:
        return self.url == _OPENAI_BASE_URL

    def parse_batch_response(
        self, status: int, text: str, model: str, response_type: type[ResponseT]
    ) -> ResponseT:
        """Parse a response that a batch service returned. Any failure is a `ModelError` of that one call."""
        try:
            if status >= 400:
                raise self._to_exception(ErrorResponse.from_response(status, text), model)
            return self._parse_response(text, model, response_type)
        except RetryableError as error:
            raise error.final_error from None
        except (InvalidInput, ModelUnavailable) as error:
            raise CallFailedError(get_message(error), "rejected") from None

    def _attempt_request(
        self, route: str, body: RequestBody, response_type: type[ResponseT], errors: list[RetryableError]
    ) -> ResponseT:
        try:
            with self._throttle.acquire_slot() if self._throttle else nullcontext():
                payload = body() if callable(body) else body
                return self._parse_response(
                    self._send_request(route, payload), payload["model"], response_type
                )
        except RetryableError as error:
            errors.append(error)
            raise
        except RetryTimeoutError:
            if not errors:
                raise
            # The server may reject only these calls. Recorded as failures, they are retried last on resume.
            raise errors[-1].final_error from None

    def _send_request(self, route: str, body: Mapping[str, Any]) -> str:
        try:
            # The SDK's typed methods traverse every request and response in Python, which costs more than the
            # call.
            return self._client.post(route, body=body, cast_to=str, options={"follow_redirects": False})
        except openai.APIStatusError as error:
            retry_after = error.response.headers.get("retry-after", "")
            failure = self._to_exception(
                ErrorResponse.from_response(error.status_code, error.response.text, retry_after),
                body["model"],
            )
        except openai.APIConnectionError as error:
            failure = self._convert_connection_error(error)
        except UnicodeEncodeError:
            failure = RequestRejectedError(
                "its text is not valid Unicode, as it holds half a surrogate pair."
            )
        # Raise outside `except`, so that the SDK's error, which may contain the key, is not chained.
        raise failure

    def _parse_response(self, text: str, model: str, response_type: type[ResponseT]) -> ResponseT:
        for secret in self._secrets:
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "[hidden]")
        try:
            return response_type.model_validate_json(text)
        except ValidationError:
            if server_error := ErrorResponse.from_success_body(text):
                raise self._to_exception(server_error, model) from None
            raise CallFailedError(
                f"{self.url} answered with something other than a reply: "
                f"{self._sanitize_message(text) or 'nothing'}",
                "server_error",
            ) from None

    def _to_exception(self, server_error: ErrorResponse, model: str) -> Exception:
        detail, retry_after = (
            f"HTTP {server_error.status}: {self._sanitize_message(server_error.message)}",
            server_error.retry_after,
        )
        if retry_after > MAX_RETRY_AFTER_SECONDS:
            return ModelUnavailable(
                f"{self.url} asks for a wait of {retry_after:.0f} s. Retry after that time. {detail}"
            )
        match server_error.kind:
            case "spent":
                return ModelUnavailable(
                    f"The quota at {self.url} is exhausted. Add credit or let it renew, then run again. "
                    f"{detail}"
                )
            case "bad_key" if self._key_env is None:
                return InvalidInput(
                    Message(
                        f"{self.url} refused access, and no API key was sent: {API_KEY_ENV} goes only to "
                        "OpenAI or to OPENAI_BASE_URL. Name the environment variable that holds this "
                        "server's key with ",
                        Parameter("api_key_env"),
                        f". {detail}",
                    )
                )
            case "bad_key":
                return InvalidInput(
                    f"{self.url} refused access. Set {self._key_env} to a valid key. {detail}"
                )
            case "no_model":
                return InvalidInput(
                    f"{self.url} does not serve the model {quote_value(model)}. "
                    f"Check the name, and the base URL, which usually ends in /v1. {detail}"
                )
            case "rejected":
                return RequestRejectedError(detail)
            case "rate_limited":
                failure = CallFailedError(
                    f"{self.url} limits the rate of calls. Try later. {detail}", "rate_limited"
                )
                return RetryableError(
                    f"Rate limited by {self.url}", failure, MAX_ATTEMPTS, retry_after, is_busy=True
                )
        failure = CallFailedError(f"{self.url} keeps failing. Try again later. {detail}", "server_error")
        return RetryableError(
            f"{self.url} failed ({detail})",
            failure,
            MAX_ATTEMPTS,
            retry_after,
            is_busy=server_error.kind == "busy",
        )

    def _convert_connection_error(self, error: openai.APIConnectionError) -> RetryableError:
        cause = self._sanitize_message(str(error.__cause__ or error))
        failure: ModelError
        if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            summary = f"Cannot reach {self.url} ({cause})"
            failure = ModelUnavailable(f"{summary}. Check that the server is running, and the base URL.")
            return RetryableError(summary, failure, MAX_CONNECT_ATTEMPTS)
        if isinstance(error, openai.APITimeoutError):
            summary = f"{self.url} timed out: no reply within {self._timeout:g} s"
            failure = CallFailedError(
                Message(
                    f"{summary}. Raise ",
                    Parameter("timeout"),
                    ", or cap the reply with ",
                    Parameter("max_tokens"),
                    ".",
                ),
                "timeout",
            )
            return RetryableError(summary, failure, MAX_TIMEOUT_ATTEMPTS, is_timeout=True)
        summary = f"{self.url} broke the connection ({cause})"
        return RetryableError(
            summary, CallFailedError(f"{summary}. Try again later.", "server_error"), MAX_ATTEMPTS
        )

    def _log_retry(self, state: tenacity.RetryCallState) -> None:
        error = state.kwargs["errors"][-1]
        if not error.is_handled and (error.is_timeout or state.upcoming_sleep >= 1):
            logger.warning("%s. Trying again in %.0f s.", error, max(state.upcoming_sleep, 1))

    def _sanitize_message(self, text: str) -> str:
        """Redact secrets, remove control characters and truncate `text` to one short line."""
        for secret in self._secrets:
            word_boundary = "" if len(secret) >= _MIN_SECRET_LENGTH else r"\b"
            text = re.sub(word_boundary + re.escape(secret) + word_boundary, "[hidden]", text)
        return "".join(filter(str.isprintable, " ".join(text.split())[:_MAX_MESSAGE_LENGTH]))


def resolve_base_url(base_url: str | None) -> str:
    """Return the URL that `base_url` selects. An `Endpoint` with an explicit URL needs no API key."""
    return (base_url or "").strip() or os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_BASE_URL


def _strip_route(url: str) -> str:
    return url.rstrip("/").removesuffix("/chat/completions")


def _build_foreign_headers(key: str) -> dict[str, Any]:
    """Return headers that suppress what the SDK reads from the environment about the OpenAI account."""
    custom_headers = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = ["OpenAI-Organization", "OpenAI-Project"]
    names += [line.partition(":")[0].strip() for line in custom_headers if ":" in line]
    omitted = {name: openai.Omit() for name in names if name.lower() != "authorization"}
    return {**omitted, "Authorization": f"Bearer {key or 'none'}"}


def _read_api_key(variable: str | None, *, is_explicit: bool, required: bool) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and is_explicit:
        # Omit `variable` from the message, because users often pass the key itself by mistake.
        raise InvalidInput(
            "The environment variable named for the API key is not set. "
            "Give the variable's name, not the key, and export it."
        )
    if not key and required:
        raise InvalidInput(
            Message(
                f"{variable} is not set. Set it to call OpenAI, or name another server with ",
                Parameter("base_url"),
                " or OPENAI_BASE_URL.",
            )
        )
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput(f"{variable} holds characters that no API key has. Copy the key again.")
    return key


def _should_stop_retrying(state: tenacity.RetryCallState) -> bool:
    errors: list[RetryableError] = state.kwargs["errors"]
    return sum(not error.is_handled for error in errors) >= errors[-1].max_attempts


def _compute_backoff(state: tenacity.RetryCallState) -> float:
    """Return the delay before the next attempt. It is 0 if the throttle schedules that attempt."""
    errors: list[RetryableError] = state.kwargs["errors"]
    if errors[-1].is_handled:
        return 0
    exponent = sum(not error.is_handled for error in errors) - 1
    return max(errors[-1].retry_after, INITIAL_BACKOFF_SECONDS * 2.0**exponent * random.uniform(1, 1.5))
