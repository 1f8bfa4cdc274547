"""The exception hierarchy. Each interface maps it to exit codes, HTTP statuses or MCP errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from beliefkit.common.messages import Message, Parameter, get_message

_MAX_QUOTED_LENGTH = 60
_MAX_QUOTED_NAMES = 12


class BeliefkitError(Exception):
    """Base class of all beliefkit errors. The message states the cause and the fix."""

    outcome: str = ""
    """The message's last sentence, if it states the effect on stored data, such as "Nothing was changed."."""
    _problem: str | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        """The Python names of the parameters that the message refers to, in order and without repeats."""
        parts = Message(get_message(self)).parts
        return tuple(dict.fromkeys(part.name for part in parts if isinstance(part, Parameter)))

    @property
    def problem(self) -> str:
        """The message without its `outcome`."""
        return get_message(self) if self._problem is None else self._problem

    def set_outcome(self, outcome: str) -> Self:
        """End the message with `outcome`, in place of any earlier one, and return this error."""
        self._problem, self.outcome = self.problem, outcome
        self.args = (self._problem + f" {outcome}",)
        return self

    def add_prefix(self, prefix: str) -> None:
        """Start the message with `prefix`, keeping its parameter references and its `outcome`."""
        if self._problem is not None:
            self._problem = prefix + self._problem
        self.args = (prefix + get_message(self),)


class InvalidInput(BeliefkitError, ValueError):
    """An argument, claim or file was rejected. No part of it was applied."""


class TooLarge(InvalidInput):
    """The request body exceeds the size limit."""


class RequestIdConflict(InvalidInput):
    """The source has used the request id for another claim or message, or for a claim that was erased."""


class Unauthorized(BeliefkitError):
    """The request has no valid token."""


class Forbidden(BeliefkitError):
    """The caller is authenticated but lacks permission for the operation."""


class TooManyRequests(BeliefkitError):
    """The caller exceeded its rate limit. Retry after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotFound(BeliefkitError, LookupError):
    """The database, fact, source or token does not exist."""


class EvidenceChanged(BeliefkitError):
    """A ruling was rejected because its `evidence_version` is out of date."""


class StorageError(BeliefkitError):
    """The database or a directory could not be read or written."""


class DatabaseBusy(StorageError):
    """The wait for a database lock timed out. Nothing was written, so it is safe to retry."""

    seconds: float = 0
    """Seconds spent waiting for the lock."""

    @classmethod
    def from_timeout(cls, database: str, seconds: float) -> "DatabaseBusy":
        return cls(
            f"The database {database} stayed locked for {seconds:g} s, most likely by a restore, or by a "
            "long job on this namespace."
        ).set_outcome("Nothing was written: try again when that has ended.")


class ModelError(BeliefkitError):
    """A model call failed. Other calls may still succeed."""


class ModelUnavailable(ModelError):
    """All calls to the model will fail, for example because the server is down or the quota is used up."""


def quote_value(value: object) -> str:
    """Format a user-supplied value for a message, on one line and truncated if it is long."""
    text = repr(value[: _MAX_QUOTED_LENGTH + 1] if isinstance(value, str) else value)
    return text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 1] + "…"


def quote_names(names: Sequence[str]) -> str:
    """Format `names` as a quoted, comma-separated list, truncated to `_MAX_QUOTED_NAMES` items."""
    suffix = f" and {len(names) - _MAX_QUOTED_NAMES:,} more" if len(names) > _MAX_QUOTED_NAMES else ""
    return ", ".join(map(quote_value, names[:_MAX_QUOTED_NAMES])) + suffix


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap an optional import, raising `InvalidInput` that names `extra` if the package is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f"{purpose} needs the package {error.name!r}. Install beliefkit with its '{extra}' extra: "
            f"in a checkout, pip install '.[{extra}]'."
        ) from error
