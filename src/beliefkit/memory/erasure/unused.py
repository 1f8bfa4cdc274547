"""Delete the names of entities, keys, sources and imports that no claim or setting still uses.

Only the names that the erased claims referenced are checked, and each query stops once it has found all of
them in use.
"""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Select, bindparam, delete, exists, select

from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, facts, keys, owners, source_keys, sources
from beliefkit.memory.repository.copies import CopyGroups
from beliefkit.memory.repository.expiry import delete_orphaned_expiries
from beliefkit.memory.repository.imports import prune_import_records
from beliefkit.memory.repository.journal import clear_erased_references
from beliefkit.memory.repository.names import delete_unused_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rejected_matches import prune_rejected_matches
from beliefkit.memory.repository.step_queue import register_step

_NAMESPACE = bindparam("namespace", type_=facts.c.namespace_id.type)
_IN_NAMESPACE = facts.c.namespace_id == _NAMESPACE
(
    _SELECT_USED_ENTITIES,
    _SELECT_USED_KEYS,
    _SELECT_USED_SOURCES,
    _SELECT_USED_IMPORTS,
    _SELECT_WITHDRAWING_IMPORTS,
) = (
    select(column)
    .select_from(rows)
    .where(_IN_NAMESPACE, InJsonArray(column, "sought"))
    .distinct()
    .limit(bindparam("most"))
    for rows, columns in (
        (facts, facts.c["entity", "key"]),
        (
            facts.join(claims, claims.c.fact_id == facts.c.id),
            claims.c["source_id", "edition", "withdrawn_by"],
        ),
    )
    for column in columns
)
_DELETE_UNUSED = (
    delete(source_keys).where(
        source_keys.c.source_id.in_(select(sources.c.id).where(sources.c.namespace_id == _NAMESPACE)),
        source_keys.c.trust.is_(None),
        InJsonArray(source_keys.c.key, "keys") | InJsonArray(source_keys.c.source_id, "sources"),
    ),
    delete(keys).where(
        keys.c.namespace_id == _NAMESPACE, keys.c.rules.is_(None), InJsonArray(keys.c.key, "keys")
    ),
    delete(sources).where(
        InJsonArray(sources.c.id, "undeclared"),
        sources.c.trust.is_(None),
        sources.c.id.not_in(select(owners.c.source_id).where(owners.c.namespace_id == _NAMESPACE)),
        ~exists().where(source_keys.c.source_id == sources.c.id),
    ),
)


def drop_unused_entities(namespace: NamespaceSession, names: Collection[str]) -> None:
    delete_unused_names(namespace, ENTITY, _find_unused(namespace, _SELECT_USED_ENTITIES, names))


@register_step("drop_unused")
def drop_unused(
    namespace: NamespaceSession, _: Sequence[int], keys: list[str], sources: list[int], editions: list[int]
) -> None:
    unused_keys, unused_sources = (
        _find_unused(namespace, _SELECT_USED_KEYS, keys),
        _find_unused(namespace, _SELECT_USED_SOURCES, sources),
    )
    undeclared = encode_json_array(unused_sources.difference(CopyGroups(namespace).names))
    for statement in _DELETE_UNUSED:
        namespace.tx.execute(
            statement,
            namespace=namespace.id,
            keys=encode_json_array(unused_keys),
            sources=encode_json_array(unused_sources),
            undeclared=undeclared,
        )
    delete_unused_names(namespace, KEY, unused_keys)
    prune_rejected_matches(namespace)
    prune_import_records(
        namespace,
        _find_unused(
            namespace, _SELECT_WITHDRAWING_IMPORTS, _find_unused(namespace, _SELECT_USED_IMPORTS, editions)
        ),
    )
    delete_orphaned_expiries(namespace)
    clear_erased_references(namespace)


def _find_unused(
    namespace: NamespaceSession, select_used: Select[Any], candidates: Collection[Any]
) -> set[Any]:
    if not candidates:
        return set()
    used = namespace.tx.fetch_column(
        select_used, namespace=namespace.id, sought=encode_json_array(candidates), most=len(candidates)
    )
    return set(candidates).difference(used)
