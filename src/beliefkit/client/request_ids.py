"""Assign a request id to each write, and reuse it when a write with an unknown outcome is repeated."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from hashlib import sha256
from typing import Any, NamedTuple

from beliefkit.api.requests import files, writes
from beliefkit.api.requests.base import Request, ResultT
from beliefkit.common.errors import BeliefkitError, StorageError
from beliefkit.memory.core.batches import to_claim_arguments

_CLAIM_WRITES = (writes.WriteRequest, writes.WriteManyRequest, writes.DenyRequest, writes.NoteRequest)
IDEMPOTENT_WRITES = (*_CLAIM_WRITES, writes.RememberRequest)
"""The requests that a request id makes safe to repeat."""
_WITHDRAWALS = (writes.RetractRequest, writes.ResetRequest, files.ImportClaimsRequest, files.UndoRequest)
_MAX_PENDING_IDS = 1_000


class _Fingerprint(NamedTuple):
    namespace: str | None
    facts: frozenset[tuple[str, str]] | None
    """The facts that the request affects, or None if it may affect any."""
    digest: bytes

    def overlaps(self, other: "_Fingerprint") -> bool:
        return self.namespace == other.namespace and (
            self.facts is None or other.facts is None or not self.facts.isdisjoint(other.facts)
        )


class RequestIds:
    """The ids of writes whose outcome is unknown, shared by a connection's threads, tasks and namespaces."""

    def __init__(self) -> None:
        self._pending_ids: dict[_Fingerprint, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def assign_id(self, namespace: str | None, request: Request[ResultT]) -> Iterator[Request[ResultT]]:
        """Yield the request to execute. Its id is kept if the block fails with an unknown outcome."""
        if isinstance(request, writes.WriteManyRequest):
            request = _replace_fields(request, claims=to_claim_arguments(request.claims))
        pending_id = self._pop_pending_id(namespace, request) if self._pending_ids else None
        if not isinstance(request, IDEMPOTENT_WRITES):
            yield request
            return
        request_id = pending_id or uuid.uuid4().hex
        try:
            yield _add_request_id(request, request_id)
        except BaseException as error:
            if pending_id or isinstance(error, StorageError) or not isinstance(error, BeliefkitError):
                with self._lock:
                    self._pending_ids[_compute_fingerprint(namespace, request)] = request_id
                    if len(self._pending_ids) > _MAX_PENDING_IDS:
                        del self._pending_ids[next(iter(self._pending_ids))]
            raise

    def _pop_pending_id(self, namespace: str | None, request: Request[Any]) -> str | None:
        """Return the id of an identical pending write, or else discard the ids of overlapping ones.

        After another change to its fact, a write with the same arguments is a new claim, and needs a new id.
        """
        if not isinstance(request, (*IDEMPOTENT_WRITES, *_WITHDRAWALS)):
            return None
        fingerprint = _compute_fingerprint(namespace, request)
        with self._lock:
            request_id = self._pending_ids.pop(fingerprint, None)
            if request_id is None:
                for superseded in list(filter(fingerprint.overlaps, self._pending_ids)):
                    del self._pending_ids[superseded]
        return request_id


def _compute_fingerprint(namespace: str | None, request: Request[Any]) -> _Fingerprint:
    arguments = vars(request)
    facts = None
    if isinstance(request, (*_CLAIM_WRITES, writes.RetractRequest)):
        facts = frozenset(
            (str(claim.get("entity")), str(claim.get("key", claim.get("text"))))
            for claim in arguments.get("claims", [arguments])
        )
    try:
        serialized = ascii(sorted(arguments.items())) if isinstance(request, IDEMPOTENT_WRITES) else ""
    except (RecursionError, ValueError):
        # The store rejects a value that is too deeply nested or too large for `ascii`.
        serialized = ""
    return _Fingerprint(namespace, facts, sha256(f"{type(request).__name__}{serialized}".encode()).digest())


def _add_request_id(request: Request[Any], request_id: str) -> Request[Any]:
    arguments = vars(request)
    if not isinstance(request, writes.WriteManyRequest):
        return _replace_fields(request, **_fill_request_id(arguments, request_id))
    claims = [
        _fill_request_id(claim, f"{request_id}-{index}") for index, claim in enumerate(arguments["claims"])
    ]
    return _replace_fields(request, claims=claims)


def _fill_request_id(arguments: dict[str, Any], request_id: str) -> dict[str, Any]:
    return arguments | {"request_id": request_id} if arguments.get("request_id") is None else arguments


def _replace_fields(request: Request[Any], /, **changes: Any) -> Request[Any]:
    updated_request = copy(request)
    vars(updated_request).update(changes)
    return updated_request
