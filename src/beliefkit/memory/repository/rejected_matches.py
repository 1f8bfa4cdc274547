"""Pairs of names that a user has declared distinct. Later merges do not rewrite the stored names."""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, select

from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.notes import NOTE_PREFIX
from beliefkit.memory.db.queries import InJsonArray, Row, build_range_filter, encode_json_array
from beliefkit.memory.db.tables import facts, names, refusals
from beliefkit.memory.repository.namespace import NamespaceSession

_IN_NAMESPACE = refusals.c.namespace_id == bindparam("namespace")
_SELECT_REJECTIONS = (
    select(*refusals.c["kind", "a", "b"]).where(_IN_NAMESPACE).order_by(*refusals.c["kind", "a", "b"])
)
_SELECT_KEY_REJECTIONS = select(*refusals.c["a", "b"]).where(
    _IN_NAMESPACE, refusals.c.kind == KEY, InJsonArray(refusals.c.a, "keys")
)
_DELETE_REJECTION = delete(refusals).where(
    _IN_NAMESPACE, *(refusals.c[name] == bindparam(name) for name in ("kind", "a", "b"))
)
_DELETE_UNUSED_STATEMENTS = tuple(
    delete(refusals).where(
        _IN_NAMESPACE,
        refusals.c.kind == kind,
        column.not_in(
            select(names.c.name).where(names.c.namespace_id == bindparam("namespace"), names.c.kind == kind)
        ),
        # The keys of notes are not in `names`.
        ~build_range_filter(column, NOTE_PREFIX, f"{NOTE_PREFIX}g")
        | column.not_in(select(facts.c.key).where(facts.c.namespace_id == bindparam("namespace")))
        | (kind == ENTITY),
    )
    for kind in (ENTITY, KEY)
    for column in refusals.c["a", "b"]
)


def list_rejected_matches(namespace: NamespaceSession) -> list[Row]:
    return namespace.tx.fetch_rows(_SELECT_REJECTIONS, namespace=namespace.id)


def load_rejected_pairs(namespace: NamespaceSession, kind: int) -> list[tuple[str, str]]:
    """Return the rejected pairs of `kind`, resolved to their canonical names."""
    rows = (row for row in list_rejected_matches(namespace) if row.kind == kind)
    return [(namespace.resolve_name(kind, row.a), namespace.resolve_name(kind, row.b)) for row in rows]


def find_rejected_key_pairs(namespace: NamespaceSession, keys: Collection[str]) -> set[frozenset[str]]:
    """Return a set that contains every rejected pair among `keys`."""
    rows = namespace.tx.fetch_rows(
        _SELECT_KEY_REJECTIONS, namespace=namespace.id, keys=encode_json_array(keys)
    )
    return set(map(frozenset, rows))


def insert_rejected_matches(
    namespace: NamespaceSession, kind: int, pairs: Collection[tuple[str, str]]
) -> None:
    delete_rejected_matches(namespace, kind, pairs)
    rows = sorted({(namespace.id, kind, *sorted(pair)) for pair in pairs})
    namespace.tx.insert_many(refusals, ("namespace_id", "kind", "a", "b"), rows)


def delete_rejected_matches(
    namespace: NamespaceSession, kind: int, pairs: Collection[tuple[str, str]]
) -> None:
    rows = [{"namespace": namespace.id, "kind": kind, "a": min(pair), "b": max(pair)} for pair in pairs]
    namespace.tx.execute_many(_DELETE_REJECTION, rows)


def prune_rejected_matches(namespace: NamespaceSession) -> None:
    """Delete the pairs that contain an erased name."""
    for statement in _DELETE_UNUSED_STATEMENTS:
        namespace.tx.execute(statement, namespace=namespace.id)
