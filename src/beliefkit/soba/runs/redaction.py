"""Redact `extra_body` secrets from run files. `Endpoint` redacts the API key and URL credentials."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

_REDACTED = "[hidden]"
_SECRET_NAME = re.compile(r"key$|token$|^auth$|authorization|secret|password|credential", re.IGNORECASE)
_POSSIBLE_SECRET = re.compile(r"[\w-]{20,}", re.ASCII)
_MIN_SECRET_LENGTH = 4


def redact_body(value: Any, name: str = "") -> Any:
    """Redact fields with secret names. Hash values that resemble secrets, so that changes stay visible."""
    if isinstance(value, Mapping):
        return {field: redact_body(item, field) for field, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_body(item, name) for item in value]
    if not isinstance(value, str):
        return value
    return _REDACTED if _SECRET_NAME.search(name) else _POSSIBLE_SECRET.sub(_hash_match, value)


def redact_error(text: str, extra_body: Mapping[str, Any] | None) -> str:
    """Redact the secrets of `extra_body` from `text`, because servers quote the request in errors."""
    # Replace the longest first, because one secret may contain another.
    for secret in sorted(_iter_secrets(extra_body), key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, _REDACTED)
    return text


def _hash_match(match: re.Match[str]) -> str:
    return f"[sha256:{hashlib.sha256(match[0].encode()).hexdigest()[:12]}]"


def _iter_secrets(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for field, item in value.items():
            yield from _iter_secrets(item, field)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_secrets(item, name)
    elif isinstance(value, str):
        yield from _POSSIBLE_SECRET.findall(value)
        if _SECRET_NAME.search(name):
            yield from (value, value.removeprefix("Bearer "))
