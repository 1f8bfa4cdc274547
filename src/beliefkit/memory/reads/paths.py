"""Follow a path of keys through beliefs whose values name other entities."""

from collections.abc import Sequence
from math import prod

from sqlalchemy import bindparam, select

from beliefkit.api.results import Belief, Followed
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.enums import ENTITY
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.core.values import format_value
from beliefkit.memory.db.tables import names
from beliefkit.memory.reads.beliefs import read_beliefs, read_beliefs_as_of
from beliefkit.memory.repository.names import resolve_entity_mentions
from beliefkit.memory.repository.namespace import NamespaceSession

_SELECT_ENTITIES_BY_SUFFIX = select(names.c.name).where(
    names.c.namespace_id == bindparam("namespace"),
    names.c.kind == ENTITY,
    names.c.loose.like(bindparam("ending")),
)


def follow_path(
    namespace: NamespaceSession, entity: str, keys: Sequence[str], time: int | None
) -> Followed | None:
    if not 0 < len(keys) <= limits.LINK_DEPTH:
        raise InvalidInput(f"Specify from 1 to {limits.LINK_DEPTH} keys to follow, one after the other.")
    path: list[Belief] = []
    for key in keys:
        if path:
            entity = _resolve_next_entity(namespace, path[-1])
        beliefs = (
            read_beliefs(namespace, entity, key)
            if time is None
            else read_beliefs_as_of(namespace, entity, key, time)
        )
        if not beliefs:
            return None
        path += beliefs
    return Followed(
        value=path[-1].value,
        path=path,
        probability=round(prod(belief.probability for belief in path), 6),
        contested=any(belief.contested for belief in path),
    )


def _resolve_next_entity(namespace: NamespaceSession, belief: Belief) -> str:
    values = belief.value if isinstance(belief.value, list) else [belief.value]
    if len(values) != 1:
        raise InvalidInput(
            f"{quote_value(belief.key)} of {quote_value(belief.entity)} holds {len(values):,} values, so it "
            "leads to no one entity. Read it, and follow on from each."
        )
    name = format_value(values[0]).strip()
    return (
        resolve_entity_mentions(namespace, [name]).get(name) or _find_by_last_segment(namespace, name) or name
    )


def _find_by_last_segment(namespace: NamespaceSession, name: str) -> str | None:
    """Resolve `Dana Ruiz` to `person/dana-ruiz` if that is unique. It scans all names, so it runs last."""
    suffix = normalize_name(name)
    if not suffix[:1].isalnum():
        return None
    candidates = namespace.tx.fetch_column(
        _SELECT_ENTITIES_BY_SUFFIX, namespace=namespace.id, ending=f"%{suffix}"
    )
    entities = {
        namespace.resolve_name(ENTITY, c)
        for c in candidates
        if normalize_name(c.rpartition("/")[2]) == suffix
    }
    return entities.pop() if len(entities) == 1 else None
