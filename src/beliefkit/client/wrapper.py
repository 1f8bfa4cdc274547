"""`Client`: the behavior that `connect` adds to a local or remote store."""

from contextlib import AbstractContextManager
from typing import Self

from beliefkit.api.fact_store import FactStore
from beliefkit.api.requests.base import Request, ResultT
from beliefkit.api.results import Verdict
from beliefkit.client.request_ids import RequestIds
from beliefkit.common.errors import RequestIdConflict


class Client(FactStore):
    """Wraps a store so that every write has a request id, and a refused write raises an error.

    Args:
        store: The store that executes the requests.
        namespace: The namespace of `store`, or None for its default.
        request_ids: The connection's request ids, which all its namespaces share.
        owns_store: Whether `close` closes `store`.
    """

    def __init__(
        self, store: FactStore, namespace: str | None, request_ids: RequestIds, *, owns_store: bool = False
    ) -> None:
        self._store, self._namespace = store, namespace
        self._request_ids, self._owns_store = request_ids, owns_store

    def execute_request(self, request: Request[ResultT]) -> ResultT:
        with self._assign_request_id(request) as prepared_request:
            return self._execute_prepared(prepared_request)

    def namespace(self, name: str) -> Self:
        return type(self)(self._store.namespace(name), name, self._request_ids)

    def close(self) -> None:
        if self._owns_store:
            self._store.close()

    @property
    def location(self) -> str:
        return self._store.location

    def _assign_request_id(self, request: Request[ResultT]) -> AbstractContextManager[Request[ResultT]]:
        return self._request_ids.assign_id(self._namespace, request)

    def _execute_prepared(self, request: Request[ResultT]) -> ResultT:
        result = self._store.execute_request(request)
        if isinstance(result, Verdict) and result.refused:
            raise RequestIdConflict(result.warning)
        return result
