"""Pins, which keep a note in every context. A pin is a field of a claim's metadata."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, select, text

from beliefkit.memory.core.enums import PAST
from beliefkit.memory.db.tables import HAS_PIN_SQL, claims, sources
from beliefkit.memory.repository.namespace import NamespaceSession

PIN_FIELD = "beliefkit.pinned"

_SELECT_PIN_CLAIMS = (
    select(claims.c.fact_id, sources.c.name, claims.c.metadata)
    .join(sources, sources.c.id == claims.c.source_id)
    .where(sources.c.namespace_id == bindparam("namespace"), text(HAS_PIN_SQL), claims.c.role <= PAST)
    .order_by(claims.c.id)
)
_SELECT_LATEST_METADATA = (
    select(claims.c.metadata)
    .where(claims.c.fact_id == bindparam("fact"), claims.c.source_id + 0 == bindparam("source"))
    .where(claims.c.role <= PAST, claims.c.metadata.is_not(None))
    .order_by(claims.c.observed_at.desc(), claims.c.id.desc())
    .limit(1)
)


class Pin(NamedTuple):
    fact_id: int
    source: str


def list_pins(namespace: NamespaceSession) -> list[Pin]:
    """Return the pins, oldest first. A source's last claim with `PIN_FIELD` decides, unless retracted."""
    is_pinned: dict[Pin, bool] = {}
    for fact_id, source, metadata_json in namespace.tx.fetch_rows(_SELECT_PIN_CLAIMS, namespace=namespace.id):
        if PIN_FIELD in (metadata := from_json(metadata_json)):
            is_pinned[Pin(fact_id, source)] = metadata[PIN_FIELD] is True
    return [pin for pin, value in is_pinned.items() if value]


def load_claim_metadata(namespace: NamespaceSession, entity: str, key: str, source: str) -> Mapping[str, Any]:
    """Return the metadata that a repeat of the claim of `source` would inherit if it had none."""
    metadata_json = namespace.tx.fetch_scalar(
        _SELECT_LATEST_METADATA,
        fact=namespace.find_fact_id(entity, key) or 0,
        source=namespace.find_source_id(source) or 0,
    )
    metadata: Mapping[str, Any] = from_json(metadata_json or "{}")
    return metadata
