"""Classify error responses. Servers differ in both status codes and body formats."""

import json
import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal

ErrorKind = Literal["spent", "bad_key", "no_model", "rejected", "rate_limited", "busy", "failed"]

_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance|fund)|credit balance|billing_hard|specified.{0,20}usage limit",
    re.I,
)
# The word "quota" alone proves nothing: Gemini's transient 429 says "e.g. check quota".
_LONG_TERM_LIMIT = re.compile(r"per.?(day|month)|daily|monthly|exceeded your current quota", re.I)
_SHORT_TERM_LIMIT = re.compile(r"per.?min|per.?sec", re.I)
_BUSY = re.compile(r"loading|starting|overloaded|busy|capacity", re.I)
_RETRY_DELAY = re.compile(
    r"""(?:retry|try again) (?:in|after) (?:(\d+)h)?(?:(\d+)m)?(\d+(?:\.\d+)?) ?(m?)s"""
    r"""|retryDelay\W+(\d+(?:\.\d+)?)s""",
    re.I,
)
_INVALID_KEY = re.compile(r"(invalid|incorrect)[ _]api.?key|api.?key.{0,20}(invalid|not valid)", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model.{0,120}(not.found|does not exist)|(invalid|unknown|no such|not a valid) model|is pinned to", re.I
)
# HTTP 403 for one request's content or parameters, and not for its key.
_FORBIDDEN_REQUEST = re.compile(r"moderation|flagged|content.(filter|policy)|log.?prob", re.I)
# llama.cpp reports a template error or an oversized input as HTTP 500, and OpenAI the latter as 429.
_INVALID_REQUEST = re.compile(
    r"must alternate|role not supported|request too large|too large to process", re.I
)


@dataclass(frozen=True)
class ErrorResponse:
    status: int
    body: str
    message: str
    """The error message extracted from `body`."""
    retry_after: float
    """The delay that the server requests, in seconds, or 0."""

    @classmethod
    def from_response(cls, status: int, body: str, retry_after: str = "") -> "ErrorResponse":
        delay = _parse_retry_after(retry_after) or _find_retry_delay(body)
        return cls(status, body, _extract_message(body), delay)

    @classmethod
    def from_success_body(cls, body: str) -> "ErrorResponse | None":
        """Parse an error in an HTTP 200 body, which is how gateways report upstream failures."""
        code = str(_parse_error_object(body).get("code"))
        return cls.from_response(int(code), body) if re.fullmatch(r"[45]\d\d", code) else None

    @property
    def kind(self) -> ErrorKind:
        status, body = self.status, self.body
        # A daily limit may be a sliding window, so a requested delay is always honored.
        is_quota_exhausted = _LONG_TERM_LIMIT.search(body) and not (
            self.retry_after or _SHORT_TERM_LIMIT.search(body)
        )
        if status == 402 or (status == 429 and is_quota_exhausted) or _NO_CREDIT.search(body):
            return "spent"
        if (
            status == 401
            or (status == 403 and not _FORBIDDEN_REQUEST.search(body))
            or _INVALID_KEY.search(body)
        ):
            return "bad_key"
        if status in (404, 405) or status < 400 or (status < 429 and _UNKNOWN_MODEL.search(body)):
            return "no_model"
        if (status < 500 and status not in (408, 409, 429)) or _INVALID_REQUEST.search(body):
            return "rejected"
        if status == 429:
            return "rate_limited"
        return "busy" if self.retry_after or (status in (503, 529) and _BUSY.search(body)) else "failed"


def _parse_error_object(body: str) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    match document:
        case {"error": dict(error)} | [{"error": dict(error)}, *_] | dict(error):
            return error
    return {}


def _extract_message(body: str) -> str:
    match _parse_error_object(body):
        # A gateway's message only states that its provider failed.
        case {"metadata": {"raw": str(raw)}}:
            return _extract_message(raw)
        case {"message": str(message)} | {"detail": str(message)} | {"error": str(message)} if message:
            return message
    return body


def _find_retry_delay(body: str) -> float:
    """Return the seconds of a delay in the body, such as "41s", "1m30.5s" or "200ms". Return 0 if none."""
    if not (match := _RETRY_DELAY.search(body)):
        return 0.0
    hours, minutes, amount, milli_prefix, field_seconds = match.groups()
    seconds = float(amount or field_seconds) / (1000 if milli_prefix else 1)
    return 3600 * float(hours or 0) + 60 * float(minutes or 0) + seconds


def _parse_retry_after(retry_after: str) -> float:
    """Parse a Retry-After header (a number or a date) as seconds. Return 0 if it is invalid."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(0.0, mktime_tz(date) - time.time()) if date else 0.0
