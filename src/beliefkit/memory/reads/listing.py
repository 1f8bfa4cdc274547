"""List beliefs, entities and namespaces."""

from collections.abc import Iterator
from functools import cache
from itertools import count, islice
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import Select, bindparam, exists, select

from beliefkit.api.requests.base import TimeInput
from beliefkit.api.results import Belief
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core import validation
from beliefkit.memory.core.enums import DENIAL, STANDING
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.values import Document
from beliefkit.memory.db.queries import MAX_CHARACTER, Row, Transaction, build_range_filter
from beliefkit.memory.db.tables import beliefs, claims, facts, namespaces
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.reply_size import count_listed_beliefs
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.verdicts import AGREED

_MIN_PAGE_SIZE = 5_000
_SELECT_BELIEVED_FACTS = (
    select(facts.c.id, beliefs.c.dispute)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"))
)
_CONDITIONS = {
    "entity": facts.c.entity == bindparam("entity"),
    "prefix": build_range_filter(facts.c.entity, bindparam("prefix"), bindparam("last")),
    "key": facts.c.key == bindparam("key"),
    "source": exists().where(
        claims.c.fact_id == facts.c.id,
        claims.c.role == STANDING,
        claims.c.kind != DENIAL,
        claims.c.source_id == bindparam("source"),
    ),
    "agent": exists().where(
        claims.c.fact_id == facts.c.id, claims.c.role == STANDING, claims.c.agent == bindparam("agent")
    ),
    # This skips the beliefs without metadata. `_find_metadata_mismatches` compares the others.
    "metadata": exists().where(claims.c.fact_id == facts.c.id, claims.c.metadata.is_not(None)),
    "since": beliefs.c.observed_at >= bindparam("since"),
}
_SELECT_ENTITIES = (
    _SELECT_BELIEVED_FACTS.with_only_columns(facts.c.entity).where(_CONDITIONS["prefix"]).distinct()
)
_SELECT_ENTITIES = _SELECT_ENTITIES.order_by(facts.c.entity)
_SELECT_NAMESPACES = (
    select(namespaces.c.name)
    .where(build_range_filter(namespaces.c.name, bindparam("prefix"), bindparam("last")))
    .order_by(namespaces.c.name)
)


class BeliefFilters(NamedTuple):
    """Criteria that select beliefs. A field that is None matches every belief."""

    entity: str | None = None
    prefix: str | None = None
    key: str | None = None
    source: str | None = None
    since: int | None = None
    agent: str | None = None
    metadata: str | None = None
    """A JSON object whose fields the belief's metadata must have. `list_beliefs` does not support it."""

    @classmethod
    def from_options(
        cls,
        entity: object,
        prefix: object,
        key: object,
        source: object,
        since: TimeInput | None,
        agent: object = None,
    ) -> "BeliefFilters":
        return cls(
            validation.check_optional_name("entity", entity),
            validation.check_prefix(prefix) or None,
            validation.check_optional_name("key", key),
            validation.check_optional_name("source", source),
            None if since is None else to_micros(parse_time(since)),
            validation.check_optional_name("agent", agent),
        )


NO_FILTERS = BeliefFilters()


def list_beliefs(
    namespace: NamespaceSession, filters: BeliefFilters, limit: int, offset: int
) -> list[Belief]:
    # The `source` filter discards rows after the query, so only other filters can skip rows in SQL.
    skipped = offset if filters.source is None else 0
    fact_ids = iter_matching_facts(namespace, filters, offset - skipped + limit, first_row=skipped)
    page = list(islice(fact_ids, offset - skipped, offset - skipped + limit))
    count_listed_beliefs(len(page))
    return [Belief.model_validate_json(document) for _, document in load_beliefs(namespace, page)]


def list_latest_beliefs(namespace: NamespaceSession, filters: BeliefFilters, limit: int) -> list[Belief]:
    page = list(islice(iter_matching_facts(namespace, filters, limit, newest_first=True), limit))
    return [Belief.model_validate_json(document) for _, document in load_beliefs(namespace, page)]


def iter_matching_facts(
    namespace: NamespaceSession,
    filters: BeliefFilters,
    page_size: int = 2**31,
    *,
    newest_first: bool = False,
    first_row: int = 0,
) -> Iterator[int]:
    """Yield the ids of the facts whose beliefs match `filters`, by name or `newest_first`.

    Rows are read in pages of at least `page_size`, starting at the index `first_row`.
    """
    entity, key = namespace.resolve_scope(filters.entity, filters.key)
    arguments = filters._asdict() | {"entity": entity, "key": key, "last": f"{filters.prefix}{MAX_CHARACTER}"}
    if filters.source is not None:
        arguments["source"] = namespace.find_source_id(filters.source) or 0
    statement = _build_statement(
        tuple(name for name in _CONDITIONS if arguments[name] is not None), newest_first
    )
    size = min(page_size if filters.source is None else max(page_size, _MIN_PAGE_SIZE), 2**31 - 1)
    for start in count(first_row, size):
        rows = namespace.tx.fetch_rows(statement, namespace=namespace.id, most=size, start=start, **arguments)
        excluded_ids = _find_dissenting_facts(namespace, rows, filters.source) if filters.source else set()
        if filters.metadata:
            excluded_ids |= _find_metadata_mismatches(namespace, rows, from_json(filters.metadata))
        yield from (row.id for row in rows if row.id not in excluded_ids)
        if len(rows) < size:
            return


def list_entities(namespace: NamespaceSession, prefix: str) -> list[str]:
    return namespace.tx.fetch_column(
        _SELECT_ENTITIES, namespace=namespace.id, prefix=prefix, last=prefix + MAX_CHARACTER
    )


def list_namespaces(tx: Transaction, prefix: str) -> list[str]:
    return tx.fetch_column(_SELECT_NAMESPACES, prefix=prefix, last=prefix + MAX_CHARACTER)


@cache
def _build_statement(conditions: tuple[str, ...], newest_first: bool) -> Select[Any]:
    statement = _SELECT_BELIEVED_FACTS.where(*(_CONDITIONS[name] for name in conditions)).order_by(
        *([beliefs.c.observed_at.desc()] if newest_first else []), facts.c.entity, facts.c.key
    )
    return statement.limit(bindparam("most")).offset(bindparam("start"))


def _find_dissenting_facts(namespace: NamespaceSession, rows: list[Row], source: str) -> set[int]:
    """Return the ids of the facts on which `source` claims a value other than the belief."""
    folded, disputed_ids = fold_case(source), [row.id for row in rows if row.dispute != AGREED]
    return {
        id
        for id, document in load_beliefs(namespace, disputed_ids)
        if any(folded in map(fold_case, other["sources"]) for other in from_json(document)["alternatives"])
    }


def _find_metadata_mismatches(namespace: NamespaceSession, rows: list[Row], expected: Document) -> set[int]:
    """Return the ids of the facts whose metadata lacks a field of `expected` or has another value for it."""
    return {
        id
        for id, document in load_beliefs(namespace, [row.id for row in rows])
        for metadata in [from_json(document)["metadata"]]
        if any(
            name not in metadata
            or metadata[name] != value
            or (type(metadata[name]) is bool) != (type(value) is bool)
            for name, value in expected.items()
        )
    }
