"""Capture logged warnings about a caller's arguments, so that a server can return them to the caller."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CAPTURED_WARNINGS: ContextVar[list[str]] = ContextVar("advice")


def get_caller_logger(name: str) -> logging.Logger:
    """Return a logger whose messages `capture_warnings` collects.

    Its messages may reach any caller, so they must not contain server-internal details.
    """
    logger = logging.getLogger(name)
    logger.addFilter(_capture_record)
    return logger


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect the warnings logged in this context and in the threads that copy it."""
    messages: list[str] = []
    token = _CAPTURED_WARNINGS.set(messages)
    try:
        yield messages
    finally:
        _CAPTURED_WARNINGS.reset(token)


def _capture_record(record: logging.LogRecord) -> bool:
    _CAPTURED_WARNINGS.get([]).append(record.getMessage())
    return True
