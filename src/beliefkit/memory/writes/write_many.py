"""Add several claims in one transaction. Each gets the verdict that a separate write would give."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any, NamedTuple

from sqlalchemy import select, union

from beliefkit.api.requests.base import ClaimInputs
from beliefkit.common.errors import InvalidInput, RequestIdConflict, quote_value
from beliefkit.memory.core.batches import add_error_context, add_premise_names, to_claim_arguments
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import NewClaim, check_claim, check_claim_kind
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, sources
from beliefkit.memory.repository import index
from beliefkit.memory.repository.idempotency import get_request_key
from beliefkit.memory.repository.names import has_name
from beliefkit.memory.repository.namespace import LockMode, NamespaceSession
from beliefkit.memory.writes.write import WriteResult, write_claim
from beliefkit.memory.writes.write_buffer import WriteBuffer

_MAX_FACT_LOCKS = 32
"""A larger batch locks the namespace, because PostgreSQL allows about 64 locks per connection."""
_REQUIRED_FIELDS = ("entity", "key", "value", "source")
_KIND_FLAGS = tuple(signature(check_claim_kind).parameters)
_ALLOWED_FIELDS = {*signature(check_claim).parameters, *_KIND_FLAGS, "evidence_version", "depends_on"} - {
    "now",
    "kind",
}
_SELECT_INVOLVED_SOURCES = union(
    select(claims.c.source_id).where(InJsonArray(claims.c.fact_id, "facts")),
    select(sources.c.id).where(InJsonArray(sources.c.id, "sources")),
)
_LOCK_SOURCES = (
    select(sources.c.id)
    .where(sources.c.id.in_(_SELECT_INVOLVED_SOURCES))
    .order_by(sources.c.id)
    .with_for_update(key_share=True)
)


class PendingWrite(NamedTuple):
    claim: NewClaim
    evidence_version: str | None = None


def check_claims(now: int, inputs: ClaimInputs) -> list[PendingWrite]:
    writes = []
    for position, fields in enumerate(to_claim_arguments(inputs)):
        with add_error_context("claims", position):
            writes.append(_check_fields(now, fields))
    return writes


def choose_lock_mode(batch: Sequence[PendingWrite]) -> LockMode:
    has_premises = any(pending.claim.premises for pending in batch)
    return "namespace" if has_premises or len(batch) > _MAX_FACT_LOCKS else "fact"


def write_claims(
    namespace: NamespaceSession, batch: Sequence[PendingWrite], cause: str = "write"
) -> list[WriteResult]:
    """Write `batch` in order. The caller must open the namespace with `choose_lock_mode(batch)`."""
    if choose_lock_mode(batch) == "fact":
        _acquire_locks(namespace, [pending.claim for pending in batch])
    results: list[WriteResult] = []
    buffer = WriteBuffer(namespace, cause, [pending.claim for pending in batch])
    with namespace.tx.skip_locks(), index.defer_shard_stamps(namespace):
        for position, (claim, evidence_version) in enumerate(batch):
            with add_error_context("claims", position):
                if evidence_version is None and buffer.try_add_claim(claim):
                    continue
                results += buffer.flush_results()
                results.append(write_claim(namespace, claim, cause, evidence_version))
                if (verdict := results[-1].verdict).refused:
                    raise RequestIdConflict(verdict.warning)
        return results + buffer.flush_results()


def _check_fields(now: int, fields: Mapping[str, Any]) -> PendingWrite:
    if unknown_fields := [name for name in fields if name not in _ALLOWED_FIELDS]:
        raise InvalidInput(
            f"There is no field {quote_value(unknown_fields[0])}. A claim takes the arguments of write."
        )
    arguments: dict[str, Any] = dict.fromkeys(_REQUIRED_FIELDS) | dict(fields)
    version, depends_on = arguments.pop("evidence_version", None), arguments.pop("depends_on", None)
    kind = check_claim_kind(**{name: arguments.pop(name) for name in _KIND_FLAGS if name in arguments})
    return PendingWrite(add_premise_names(check_claim(now, **arguments, kind=kind), depends_on), version)


def _acquire_locks(namespace: NamespaceSession, batch: Sequence[NewClaim]) -> None:
    """Acquire every lock that `batch` needs, by type in the order of a single write, then sorted.

    This global order prevents deadlocks between writers of one claim or of many.
    """
    tx = namespace.tx
    for request in sorted(set(filter(None, map(get_request_key, batch)))):
        tx.acquire_lock("request", namespace.id, *request)
    facts = sorted({namespace.resolve_fact(claim.entity, claim.key) for claim in batch})
    for fact in facts:
        namespace.lock_fact(*fact)
    for kind in (ENTITY, KEY):
        for name in sorted({fact[kind] for fact in facts}):
            if not has_name(namespace, kind, name):
                tx.acquire_lock("name", namespace.id, kind, name)
    source_names = sorted({fold_case(claim.source) for claim in batch})
    for folded in source_names:
        if namespace.find_source_id(folded) is None:
            tx.acquire_lock("source", namespace.id, folded)
    tx.fetch_column(
        _LOCK_SOURCES,
        facts=encode_json_array(filter(None, (namespace.find_fact_id(*fact) for fact in facts))),
        sources=encode_json_array(filter(None, map(namespace.find_source_id, source_names))),
    )
