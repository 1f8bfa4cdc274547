"""A fact store that settles contradictions by evidence, and a benchmark of how models revise beliefs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from beliefkit.common.errors import (
    BeliefkitError,
    DatabaseBusy,
    EvidenceChanged,
    Forbidden,
    InvalidInput,
    ModelError,
    NotFound,
    RequestIdConflict,
    StorageError,
    TooManyRequests,
    Unauthorized,
)

if TYPE_CHECKING:
    from beliefkit.api.fact_store import FactStore
    from beliefkit.api.results import Belief, Claim, Verdict
    from beliefkit.client.async_client import AsyncFactStore
    from beliefkit.client.connection import connect, connect_async
    from beliefkit.memory.fusion.api import combine
    from beliefkit.memory.store import Store

__all__ = [
    "AsyncFactStore",
    "Belief",
    "BeliefkitError",
    "Claim",
    "DatabaseBusy",
    "EvidenceChanged",
    "FactStore",
    "Forbidden",
    "InvalidInput",
    "ModelError",
    "NotFound",
    "RequestIdConflict",
    "StorageError",
    "Store",
    "TooManyRequests",
    "Unauthorized",
    "Verdict",
    "combine",
    "connect",
    "connect_async",
]
_EXPORT_MODULES = {
    "AsyncFactStore": "client.async_client",
    "FactStore": "api.fact_store",
    "Store": "memory.store",
    "combine": "memory.fusion.api",
    "connect": "client.connection",
    "connect_async": "client.connection",
}


def __getattr__(name: str) -> Any:
    """Load the store on first use, so that `--help` and SoBA do not wait for SQLAlchemy."""
    if name in __all__:
        return getattr(import_module(f"beliefkit.{_EXPORT_MODULES.get(name, 'api.results')}"), name)
    raise AttributeError(f"module 'beliefkit' has no attribute {name!r}")
