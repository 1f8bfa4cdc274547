"""Audit log of rulings, erasures and trust changes.

An entry is written in the same transaction as its action. It references claims and sources by id and never
copies a value, so `clear_erased_references` can remove everything that an erasure removed from the namespace.
"""

import getpass
import os
from collections.abc import Iterable

from sqlalchemy import bindparam, exists, func, insert, literal, select, update

from beliefkit.api.results import JournalEntry
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, facts, journal, sources
from beliefkit.memory.repository.namespace import NamespaceSession

_COMMON_COLUMNS = ("namespace_id", "at", "actor", "via", "action", "detail")
_NAMESPACE_ID = bindparam("namespace", type_=journal.c.namespace_id.type)
_IN_NAMESPACE = journal.c.namespace_id == _NAMESPACE_ID
_INSERT_RULING_ENTRIES = insert(journal).from_select(
    (*_COMMON_COLUMNS, "claim_id"),
    select(*(bindparam(name, type_=journal.c[name].type) for name in _COMMON_COLUMNS), claims.c.id)
    .where(InJsonArray(claims.c.id, "claims"), claims.c.kind == literal(RULING))
    .order_by(claims.c.id),
)
_ORIGINAL_SOURCES = sources.alias()
_SELECT_ENTRIES = (
    select(*journal.c["at", "actor", "via", "action", "detail"])
    .add_columns(*(func.coalesce(facts.c[name], journal.c[name]).label(name) for name in ("entity", "key")))
    .add_columns(sources.c.name.label("source"), _ORIGINAL_SOURCES.c.name.label("original"))
    .outerjoin_from(journal, claims, claims.c.id == journal.c.claim_id)
    .outerjoin(facts, facts.c.id == claims.c.fact_id)
    .outerjoin(sources, sources.c.id == func.coalesce(claims.c.source_id, journal.c.source_id))
    .outerjoin(_ORIGINAL_SOURCES, _ORIGINAL_SOURCES.c.id == journal.c.original_id)
    .where(_IN_NAMESPACE, journal.c.at >= bindparam("since"))
    .order_by(journal.c.id)
)
_FACT_IN_NAMESPACE = facts.c.namespace_id == _NAMESPACE_ID
_CLEAR_REFERENCES = {
    name: update(journal)
    .where(_IN_NAMESPACE, journal.c[name].is_not(None), ~exists().where(*conditions))
    .values({name: None})
    for name, *conditions in (
        ("claim_id", claims.c.id == journal.c.claim_id),
        ("source_id", sources.c.id == journal.c.source_id),
        ("original_id", sources.c.id == journal.c.original_id),
        ("entity", _FACT_IN_NAMESPACE, facts.c.entity == journal.c.entity),
        ("key", _FACT_IN_NAMESPACE, facts.c.key == journal.c.key),
    )
}


def log_action(
    namespace: NamespaceSession,
    action: str,
    detail: str,
    *,
    source: str | None = None,
    original: str | None = None,
    entity: str | None = None,
    key: str | None = None,
) -> None:
    """Append a journal entry. `detail` must contain no user data, because it is never erased."""
    ids = (None if name is None else namespace.find_source_id(name) for name in (source, original))
    row = (*_build_common_values(namespace, action, detail), *ids, entity, key)
    namespace.tx.insert_many(journal, (*_COMMON_COLUMNS, "source_id", "original_id", "entity", "key"), [row])


def log_trust_change(namespace: NamespaceSession, source: str, reliability: float, key: str | None) -> None:
    log_action(namespace, "trust", f"fixed at {reliability:g}", source=source, key=key)


def log_rulings(namespace: NamespaceSession, claim_ids: Iterable[int], detail: str) -> None:
    """Append an entry for each of `claim_ids` that is a ruling."""
    common_values = dict(zip(_COMMON_COLUMNS, _build_common_values(namespace, "ruling", detail), strict=True))
    namespace.tx.execute(_INSERT_RULING_ENTRIES, **common_values, claims=encode_json_array(claim_ids))


def clear_erased_references(namespace: NamespaceSession) -> None:
    """Clear references to deleted rows. Call it in the deleting transaction, before ids are reused."""
    for statement in _CLEAR_REFERENCES.values():
        namespace.tx.execute(statement, namespace=namespace.id)


def clear_claim_references(namespace: NamespaceSession) -> None:
    """Clear references to deleted claims, in a transaction that deletes only claims."""
    namespace.tx.execute(_CLEAR_REFERENCES["claim_id"], namespace=namespace.id)


def load_journal_entries(namespace: NamespaceSession, since: int | None) -> list[JournalEntry]:
    rows = namespace.tx.fetch_rows(
        _SELECT_ENTRIES, namespace=namespace.id, since=-(2**62) if since is None else since
    )
    return [JournalEntry.model_validate(row._asdict() | {"at": to_iso_string(row.at)}) for row in rows]


def _build_common_values(namespace: NamespaceSession, action: str, detail: str) -> tuple[object, ...]:
    actor = (
        (_get_system_user(), "system") if namespace.token_name is None else (namespace.token_name, "token")
    )
    return namespace.id, namespace.now, *actor, action, detail


def _get_system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run with a uid that has no user name.
        return str(os.getuid())
