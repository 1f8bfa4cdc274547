"""Records of a namespace's imports: their inputs and options. Each claim stores its import's number."""

import json
from collections.abc import Collection, Container
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, select, update

from beliefkit.memory.core.enums import KEY, RETRACTED
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, editions, imports, namespaces
from beliefkit.memory.repository.names import has_name
from beliefkit.memory.repository.namespace import NamespaceSession


class ImportRecord(NamedTuple):
    number: int
    digest: str
    source: str | None
    """The case-folded source name that the caller passed."""
    undone_at: int | None = None
    # The remaining fields are stored as one JSON object.
    name: str = ""
    at: int = 0
    sources: list[str] = []  # noqa: RUF012
    options: dict[str, Any] = {}  # noqa: RUF012
    entity_heading: str | None = None
    keys: list[str] = []  # noqa: RUF012
    replaced: bool = False
    claims: int = 0
    duplicates: int = 0
    withdrawn: int = 0
    settings: int = 0


_COLUMNS = ("number", "digest", "source", "undone_at", "details")
_IN_NAMESPACE = editions.c.namespace_id == bindparam("namespace")
_SELECT_IMPORTS = select(*editions.c[_COLUMNS]).where(_IN_NAMESPACE).order_by(editions.c.number)
_SELECT_SOURCE_IMPORTS = _SELECT_IMPORTS.where(
    editions.c.source == bindparam("folded"), editions.c.undone_at.is_(None)
)
_IS_NAMESPACE = namespaces.c.id == bindparam("namespace")
_SELECT_LAST_NUMBER = select(namespaces.c.last_import_number).where(_IS_NAMESPACE)
_UPDATE_LAST_NUMBER = update(namespaces).where(_IS_NAMESPACE).values(bind_parameters("last_import_number"))
_NUMBER_FILTER = _IN_NAMESPACE & (editions.c.number == bindparam("edition"))
_SELECT_IMPORT = _SELECT_IMPORTS.where(editions.c.number == bindparam("edition"))
_UPDATE_IMPORT = update(editions).where(_NUMBER_FILTER).values(bind_parameters(*_COLUMNS[2:]))
_DELETE_IMPORT = delete(editions).where(_NUMBER_FILTER)
_DIGEST_FILTER = (imports.c.namespace_id == bindparam("namespace")) & (
    imports.c.digest == bindparam("digest")
)
_SELECT_DIGEST, _DELETE_DIGEST = (
    select(imports.c.digest).where(_DIGEST_FILTER),
    delete(imports).where(_DIGEST_FILTER),
)
_WITHDRAW_CLAIMS = (
    update(claims)
    .where(InJsonArray(claims.c.id, "claims"))
    .values(role=RETRACTED, **bind_parameters("withdrawn_by"))
)


def load_import_records(namespace: NamespaceSession) -> list[ImportRecord]:
    return list(map(_from_row, namespace.tx.fetch_rows(_SELECT_IMPORTS, namespace=namespace.id)))


def load_import_record(namespace: NamespaceSession, number: int) -> ImportRecord:
    return _from_row(namespace.tx.fetch_first(_SELECT_IMPORT, namespace=namespace.id, edition=number))


def load_source_imports(namespace: NamespaceSession, source: str) -> list[ImportRecord]:
    """Return the imports made for `source` that were not undone, oldest first."""
    return list(
        map(
            _from_row,
            namespace.tx.fetch_rows(_SELECT_SOURCE_IMPORTS, namespace=namespace.id, folded=fold_case(source)),
        )
    )


def load_table_order(namespace: NamespaceSession) -> tuple[str | None, list[str]]:
    """Return the first imported entity heading, and the keys in import order.

    Merged keys have their current names. A key that was never imported, or has no belief, may or may not be
    included.
    """
    active_records = [record for record in load_import_records(namespace) if record.undone_at is None]
    keys = dict.fromkeys(namespace.resolve_name(KEY, key) for record in active_records for key in record.keys)
    return next((record.entity_heading for record in active_records if record.entity_heading), None), list(
        keys
    )


def get_next_import_number(namespace: NamespaceSession) -> int:
    return int(namespace.tx.fetch_scalar(_SELECT_LAST_NUMBER, namespace=namespace.id) or 0) + 1


def is_imported(namespace: NamespaceSession, digest: str) -> bool:
    return namespace.tx.fetch_scalar(_SELECT_DIGEST, namespace=namespace.id, digest=digest) is not None


def insert_import_record(namespace: NamespaceSession, record: ImportRecord) -> None:
    # A path may contain bytes that are not valid text.
    row = _to_row(record._replace(name=record.name.encode(errors="replace").decode()))
    namespace.tx.insert_many(editions, ("namespace_id", *row), [(namespace.id, *row.values())])
    namespace.tx.execute(_UPDATE_LAST_NUMBER, namespace=namespace.id, last_import_number=record.number)
    if not is_imported(namespace, record.digest):
        namespace.tx.insert_many(imports, ("namespace_id", "digest"), [(namespace.id, record.digest)])


def update_import_counts(
    namespace: NamespaceSession, number: int, duplicate_count: int, withdrawn_count: int
) -> None:
    """Update an import's counts after its claims have been compared with the stored claims."""
    if duplicate_count or withdrawn_count:
        record = load_import_record(namespace, number)
        added, duplicates = record.claims - duplicate_count, record.duplicates + duplicate_count
        update_import_record(
            namespace, record._replace(claims=added, duplicates=duplicates, withdrawn=withdrawn_count)
        )


def mark_undone(namespace: NamespaceSession, record: ImportRecord) -> None:
    """Mark an import as undone. Its file counts as new again, unless another import of it is active."""
    update_import_record(namespace, record._replace(undone_at=namespace.now))
    if not any(
        other.digest == record.digest and other.undone_at is None for other in load_import_records(namespace)
    ):
        namespace.tx.execute(_DELETE_DIGEST, namespace=namespace.id, digest=record.digest)


def withdraw_claims(namespace: NamespaceSession, claim_ids: Collection[int], import_number: int) -> None:
    """Retract claims on behalf of an import. Undoing that import restores them."""
    if claim_ids:
        namespace.tx.execute(
            _WITHDRAW_CLAIMS, claims=encode_json_array(claim_ids), withdrawn_by=import_number
        )


def prune_import_records(namespace: NamespaceSession, empty_imports: Container[int]) -> None:
    """After `forget`, delete the records of `empty_imports`, and remove erased names from the others."""
    records = load_import_records(namespace)
    keys = {key for key in {k for record in records for k in record.keys} if has_name(namespace, KEY, key)}
    sources = {
        name for name in {s for record in records for s in record.sources} if namespace.find_source_id(name)
    }
    for record in records:
        if record.number in empty_imports:
            namespace.tx.execute(_DELETE_IMPORT, namespace=namespace.id, edition=record.number)
        elif (pruned := _restrict_names(record, keys, sources)) != record:
            update_import_record(namespace, pruned)


def _restrict_names(record: ImportRecord, keys: Container[str], sources: Container[str]) -> ImportRecord:
    pruned = record._replace(
        keys=[key for key in record.keys if key in keys],
        sources=[name for name in record.sources if name in sources],
    )
    erased = {fold_case(name) for name in {*record.keys, *record.sources} - {*pruned.keys, *pruned.sources}}
    option_names = [*record.options.get("column", ()), record.options.get("key", ""), record.source or ""]
    # Incomplete options would parse the next file incorrectly, so discard all of them.
    return (
        pruned._replace(options={}, source=None)
        if erased.intersection(map(fold_case, option_names))
        else pruned
    )


def update_import_record(namespace: NamespaceSession, record: ImportRecord) -> None:
    namespace.tx.execute(_UPDATE_IMPORT, namespace=namespace.id, edition=record.number, **_to_row(record))


def _to_row(record: ImportRecord) -> dict[str, Any]:
    details = record._asdict()
    return {name: details.pop(name) for name in _COLUMNS[:-1]} | {"details": json.dumps(details)}


def _from_row(row: Row) -> ImportRecord:
    return ImportRecord(row.number, row.digest, row.source, row.undone_at, **json.loads(row.details))
