"""Header names, error codes and formats shared by the HTTP server and its clients."""

from typing import Literal

from beliefkit.common.errors import (
    BeliefkitError,
    DatabaseBusy,
    EvidenceChanged,
    Forbidden,
    InvalidInput,
    ModelError,
    ModelUnavailable,
    NotFound,
    RequestIdConflict,
    StorageError,
    TooLarge,
    TooManyRequests,
    Unauthorized,
)

API_HEADER = "beliefkit-api"
"""Set on every response, so that a client can reject a 404 or a page from another program."""
WARNING_HEADER = "beliefkit-warning"
"""Repeated for each warning about the request's arguments. The value is percent-encoded."""
NO_ROUTE = "no_route"
"""Error code for an unknown path, as distinct from a missing fact."""

ERROR_RESPONSES: dict[type[Exception], tuple[int, str]] = {
    Unauthorized: (401, "unauthorized"),
    Forbidden: (403, "forbidden"),
    NotFound: (404, "not_found"),
    EvidenceChanged: (409, "evidence_changed"),
    RequestIdConflict: (409, "request_id_conflict"),
    TooLarge: (413, "too_large"),
    InvalidInput: (422, "invalid_input"),
    TooManyRequests: (429, "rate_limited"),
    DatabaseBusy: (503, "database_busy"),
    StorageError: (503, "storage_error"),
    ModelError: (503, "model_error"),
    ModelUnavailable: (503, "model_unavailable"),
    BeliefkitError: (503, "unavailable"),
}
"""Maps each exception class to its HTTP status and error code."""

Format = Literal["jsonl", "csv", "json", "xlsx", "parquet"]
"""The formats of an export."""
