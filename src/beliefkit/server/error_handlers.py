"""Convert exceptions to HTTP statuses and a uniform error body."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from beliefkit.common.api_constants import API_HEADER, ERROR_RESPONSES, NO_ROUTE
from beliefkit.common.errors import (
    BeliefkitError,
    DatabaseBusy,
    InvalidInput,
    StorageError,
    TooManyRequests,
    Unauthorized,
    quote_value,
)
from beliefkit.server.scheduler import QueueFull

IRANTI_PATHS = ("/kb", "/memory", "/agents")
_MAX_REPORTED_PROBLEMS = 5
# Database error messages contain its path, host and user, so they are only logged.
_BUSY_MESSAGE = (
    "This waited {:.1f} s for other work on the database, and nothing was changed. Try again shortly."
)
_STORAGE_ERROR_MESSAGE = (
    "The database failed, and the work was applied whole or not at all. The server's log has the cause."
)

logger = logging.getLogger(__name__)


class Failure(BaseModel):
    """`error` is for a person, and `code` for a program."""

    error: str
    code: str


_RESPONSE_BY_ERROR = ERROR_RESPONSES | {ClientDisconnect: (400, "disconnected")}
HANDLED_ERRORS = (BeliefkitError, ClientDisconnect, HTTPException, RequestValidationError)


async def handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = build_validation_error(extract_problems(error))
    if isinstance(error, HTTPException):
        code = NO_ROUTE if error.status_code == 404 else HTTPStatus(error.status_code).name.lower()
        return _build_response(error.status_code, code, str(error.detail), error.headers)
    error_class = next(
        (base_class for base_class in type(error).__mro__ if base_class in _RESPONSE_BY_ERROR), None
    )
    if error_class is None:
        # This response bypasses `RequestMiddleware`, which adds `API_HEADER` to all others.
        message = "beliefkit failed with an internal error. The server's log has the details."
        return _build_response(500, "internal_error", message, {API_HEADER: "1"})
    status, code = _RESPONSE_BY_ERROR[error_class]
    if status == 422 and request.scope["path"].startswith(IRANTI_PATHS):
        status = 400
    if status >= 500:
        logger.error("%d on %s %s: %s", status, request.method, quote_value(request.scope["path"]), error)
    if isinstance(error, StorageError):
        return _build_response(status, code, format_public_message(error), _build_error_headers(error))
    return _build_response(status, code, str(error), _build_error_headers(error))


def format_public_message(error: StorageError) -> str:
    if isinstance(error, QueueFull):
        return str(error)
    return _BUSY_MESSAGE.format(error.seconds) if isinstance(error, DatabaseBusy) else _STORAGE_ERROR_MESSAGE


def extract_problems(error: RequestValidationError) -> list[dict[str, Any]]:
    """Return FastAPI's validation errors without the leading `body` or `query` in each location."""
    return [problem | {"loc": problem["loc"][1:] or problem["loc"]} for problem in error.errors()]


def build_validation_error(problems: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Combine pydantic's validation errors into one `InvalidInput` that does not echo the input."""
    sentences = []
    for problem in problems[:_MAX_REPORTED_PROBLEMS]:
        item_prefix, location = "", tuple(problem["loc"])
        if len(location) > 2 and isinstance(location[1], int):
            item_prefix, location = f"{location[0]}[{location[1]}]: ", location[2:]
        field = quote_value(".".join(map(str, location)))
        message_by_type = {
            "missing": f"{field} is missing.",
            "extra_forbidden": f"There is no field {field}.",
        }
        sentences.append(item_prefix + message_by_type.get(problem["type"], f"{field}: {problem['msg']}."))
    return InvalidInput(" ".join(sentences))


def _build_error_headers(error: Exception) -> dict[str, str]:
    if isinstance(error, TooManyRequests):
        return {"Retry-After": str(error.retry_after)}
    if isinstance(error, DatabaseBusy):
        return {"Retry-After": "1"}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else {}


def _build_response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    # `json.dumps` escapes to ASCII, which is needed because a message may quote invalid Unicode.
    return Response(json.dumps({"error": message, "code": code}), status, headers, "application/json")
