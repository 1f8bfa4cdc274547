"""Owner rows. A scope is an entity and a key, either of which may be a wildcard."""

from collections.abc import Collection, Mapping

from sqlalchemy import bindparam, delete, select

from beliefkit.api.results import Owner
from beliefkit.common.errors import quote_value
from beliefkit.memory.core.enums import ENTITY
from beliefkit.memory.core.names import fold_case, fold_name, normalize_name
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import owners, sources
from beliefkit.memory.repository.aliases import find_aliases
from beliefkit.memory.repository.namespace import NamespaceSession

WILDCARD = ""
"""Matches every entity or every key. Real names are never blank."""
OwnerScope = tuple[str, str]

_IN_NAMESPACE = owners.c.namespace_id == bindparam("namespace")
_SELECT_ENTITY_OWNERS = select(owners.c.entity, owners.c.key, owners.c.source_id).where(
    _IN_NAMESPACE, InJsonArray(owners.c.normalized_entity, "entities")
)
_SELECT_OWNERS = (
    select(sources.c.name, owners.c.entity, owners.c.key)
    .join_from(owners, sources, sources.c.id == owners.c.source_id)
    .where(_IN_NAMESPACE)
    .order_by(owners.c.entity, owners.c.key)
)
_SELECT_WHOLE_ENTITY_OWNERS = _SELECT_OWNERS.where(owners.c.key == WILDCARD).limit(100)
_SELECT_OWNED_ENTITIES = select(owners.c.entity).where(
    _IN_NAMESPACE, owners.c.source_id == bindparam("source"), owners.c.key == WILDCARD
)
_DELETE_OWNER = delete(owners).where(
    _IN_NAMESPACE, owners.c.entity == bindparam("entity"), owners.c.key == bindparam("key")
)


def load_owners_by_scope(namespace: NamespaceSession, entities: Collection[str]) -> dict[OwnerScope, int]:
    """Map every scope that could apply to `entities`, in any spelling, to the source id of its owner."""
    if not namespace.has_owners:
        return {}
    names = {WILDCARD, *entities, *(alias.name for alias in find_aliases(namespace, ENTITY, entities))}
    rows = namespace.tx.fetch_rows(
        _SELECT_ENTITY_OWNERS,
        namespace=namespace.id,
        entities=encode_json_array(set(map(normalize_name, names))),
    )
    scopes = {(row.entity, row.key): row.source_id for row in rows}
    # If several merged names have owners, the owner of the canonical name takes precedence.
    return {namespace.resolve_fact(*scope): owner for scope, owner in sorted(scopes.items())} | scopes


def find_fact_owners(scopes: Mapping[OwnerScope, int], entity: str, key: str) -> list[int]:
    """Return the source ids of the owners of exactly this entity and key, in order of precedence."""
    return [scopes[scope] for scope in _list_scopes(entity, key) if scope in scopes]


class OwnerIndex:
    """Finds a fact's owners, including those of names that differ only in case, accents or punctuation."""

    def __init__(self, scopes: Mapping[OwnerScope, int]) -> None:
        self._scopes = scopes
        self._owners_by_folded_scope: dict[object, list[int]] = {}
        for (entity, key), owner in sorted(scopes.items()):
            self._owners_by_folded_scope.setdefault((fold_name(entity), fold_name(key)), []).append(owner)

    def find_owners(self, entity: str, key: str) -> tuple[list[int], bool]:
        """Return the owners' source ids by precedence, and whether one of them owns another spelling."""
        owner_ids, is_look_alike = [], False
        for scope in _list_scopes(entity, key):
            if scope in self._scopes:
                owner_ids.append(self._scopes[scope])
            elif other_ids := self._owners_by_folded_scope.get(tuple(map(fold_name, scope))):
                owner_ids += other_ids
                is_look_alike = True
        return owner_ids, is_look_alike


def _list_scopes(entity: str, key: str) -> tuple[OwnerScope, ...]:
    return (entity, key), (WILDCARD, key), (entity, WILDCARD), (WILDCARD, WILDCARD)


def list_owners(namespace: NamespaceSession) -> list[Owner]:
    rows = namespace.tx.fetch_rows(_SELECT_OWNERS, namespace=namespace.id)
    return [Owner(source=row.name, entity=row.entity or None, key=row.key or None) for row in rows]


def list_self_owned_entities(namespace: NamespaceSession, limit: int) -> list[str]:
    """Return the entities that are owned by a source of the same name, as users are."""
    rows = (
        namespace.tx.fetch_rows(_SELECT_WHOLE_ENTITY_OWNERS, namespace=namespace.id)
        if namespace.has_owners
        else []
    )
    return [row.entity for row in rows if f"/{fold_case(row.entity)}".endswith(f"/{fold_case(row.name)}")][
        :limit
    ]


def list_owned_entities(namespace: NamespaceSession, source: str) -> list[str]:
    """Return the entities of which `source` owns every key."""
    if not namespace.has_owners:
        return []
    return namespace.tx.fetch_column(
        _SELECT_OWNED_ENTITIES, namespace=namespace.id, source=namespace.find_source_id(source) or 0
    )


def save_owner(namespace: NamespaceSession, source: str | None, entity: str | None, key: str | None) -> None:
    """Make `source` the owner of a scope, replacing any previous owner. None clears the owner."""
    scope = entity or WILDCARD, key or WILDCARD
    namespace.tx.execute(_DELETE_OWNER, namespace=namespace.id, entity=scope[0], key=scope[1])
    if source is not None:
        row = (namespace.id, *scope, namespace.ensure_source(source), normalize_name(scope[0]))
        columns = ("namespace_id", "entity", "key", "source_id", "normalized_entity")
        namespace.tx.insert_many(owners, columns, [row])
        namespace.has_owners = True


def describe_owner_scope(owner: Owner) -> str:
    keys = "every key" if owner.key is None else quote_value(owner.key)
    return f"{keys} of {'every entity' if owner.entity is None else quote_value(owner.entity)}"
