"""Key rows: their schemas, and the per-key settings and statistics of each source."""

from pydantic_core import from_json
from sqlalchemy import bindparam, select, update

from beliefkit.api.results import Schema
from beliefkit.memory.core.schema import DEFAULT_SCHEMA, KeySchema, parse_key_schema
from beliefkit.memory.core.timing import to_days
from beliefkit.memory.db.queries import bind_parameters
from beliefkit.memory.db.tables import keys, source_keys
from beliefkit.memory.repository.namespace import NamespaceSession

_UPDATE_KEY = {
    column: update(keys)
    .where(keys.c.namespace_id == bindparam("namespace"), keys.c.key == bindparam("name"))
    .values(bind_parameters(column))
    for column in ("rules", "confusion", "spread", "learned_half_life")
}
_UPDATE_SOURCE_KEY = {
    column: update(source_keys)
    .where(source_keys.c.source_id == bindparam("source"), source_keys.c.key == bindparam("name"))
    .values(bind_parameters(column))
    for column in ("trust", "confusion", "completeness")
}
_SELECT_KEY = select(*keys.c["rules", "confusion", "spread", "learned_half_life"]).where(
    keys.c.namespace_id == bindparam("namespace"), keys.c.key == bindparam("name")
)
_SELECT_SCHEMAS = (
    select(keys.c.key, keys.c.rules)
    .where(keys.c.namespace_id == bindparam("namespace"), keys.c.rules.is_not(None))
    .order_by(keys.c.key)
)


def load_key_schema(namespace: NamespaceSession, key: str) -> KeySchema:
    """Return the schema of `key`, including its learned statistics."""
    row = namespace.tx.fetch_first(_SELECT_KEY, namespace=namespace.id, name=key)
    return parse_key_schema(*row) if row else DEFAULT_SCHEMA


def upsert_key(namespace: NamespaceSession, key: str, **column: str | int | None) -> None:
    """Set exactly one of a key's `rules`, `confusion`, `spread` and `learned_half_life` columns."""
    ((name, value),) = column.items()
    if not namespace.tx.execute(_UPDATE_KEY[name], namespace=namespace.id, name=key, **column):
        namespace.tx.insert_many(keys, ("namespace_id", "key", name), [(namespace.id, key, value)])


def upsert_source_key(
    namespace: NamespaceSession, source_id: int, key: str, **column: str | float | None
) -> None:
    """Set exactly one of a source's `trust`, `confusion` and `completeness` columns for `key`."""
    ((name, value),) = column.items()
    if not namespace.tx.execute(_UPDATE_SOURCE_KEY[name], source=source_id, name=key, **column):
        namespace.tx.insert_many(source_keys, ("source_id", "key", name), [(source_id, key, value)])


def load_schemas(namespace: NamespaceSession) -> dict[str, Schema]:
    return {
        key: Schema(key=key, **from_json(rules))
        for key, rules in namespace.tx.fetch_rows(_SELECT_SCHEMAS, namespace=namespace.id)
    }


def with_learned_half_life(namespace: NamespaceSession, schema: Schema) -> Schema:
    half_life = load_key_schema(namespace, schema.key).learned_half_life
    return schema.model_copy(update={"learned_half_life_days": half_life and to_days(half_life)})
