"""Sample a key's standing values, as context for reading a new table."""

from typing import Any

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.memory.core.enums import KEY, STANDING
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.repository.namespace import NamespaceSession

_SELECT_VALUES = (
    select(claims.c.value)
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"), facts.c.key == bindparam("key"))
    .where(claims.c.role == STANDING)
    .order_by(facts.c.entity, claims.c.id)
    .limit(bindparam("limit"))
)
_SAMPLE_SIZE = 2_000


def load_value_sample(namespace: NamespaceSession, key: str) -> list[Any]:
    """Return the distinct values among a bounded number of the standing claims of `key`."""
    values = namespace.tx.fetch_column(
        _SELECT_VALUES, namespace=namespace.id, key=namespace.resolve_name(KEY, key), limit=_SAMPLE_SIZE
    )
    return list(map(from_json, dict.fromkeys(values)))
