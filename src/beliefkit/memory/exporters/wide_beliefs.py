"""Pivot a namespace's beliefs into the layout of the imported tables. Notes are excluded."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter

from pydantic_core import from_json
from sqlalchemy import bindparam, func, select

from beliefkit.api.results import Schema
from beliefkit.memory.core.enums import CLAIM, STANDING
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import Document
from beliefkit.memory.db.tables import beliefs, claims, facts, sources
from beliefkit.memory.exporters.wide_table import Column, Dispute, WideRow, WideTable, make_unique_name
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.repository.imports import load_table_order
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.sources import load_source_records
from beliefkit.memory.repository.verdicts import has_dissent, load_latest_verdict

_IN_NAMESPACE = facts.c.namespace_id == bindparam("namespace")
_SELECT_KEYS = select(facts.c.key).where(_IN_NAMESPACE).distinct()
_SELECT_BELIEF_KEYS = _SELECT_KEYS.join(beliefs, beliefs.c.fact_id == facts.c.id)
_SELECT_CLAIM_COUNTS = (
    select(sources.c.name, facts.c.key, func.count(facts.c.id.distinct()).label("facts"))
    .join_from(claims, facts, facts.c.id == claims.c.fact_id)
    .join(sources, sources.c.id == claims.c.source_id)
    .where(_IN_NAMESPACE, claims.c.role == STANDING, claims.c.kind == CLAIM)
    .group_by(sources.c.name, facts.c.key)
)


def load_wide_columns(
    namespace: NamespaceSession, *, is_current: bool = True
) -> tuple[str, dict[str, Schema]]:
    """Return the entity heading and each key's schema: imported keys in file order, then others by name.

    Unless `is_current`, keys that have no belief now are included.
    """
    statement = _SELECT_BELIEF_KEYS if is_current else _SELECT_KEYS
    belief_keys = {
        key for key in namespace.tx.fetch_column(statement, namespace=namespace.id) if not is_note(key)
    }
    (heading, imported_keys), key_schemas = load_table_order(namespace), load_schemas(namespace)
    keys = dict.fromkeys([*filter(belief_keys.__contains__, imported_keys), *sorted(belief_keys)])
    return make_unique_name(heading or "entity", keys), {
        key: key_schemas.get(key) or Schema(key=key) for key in keys
    }


def iter_wide_rows(documents: Iterable[Document], keys: Mapping[str, Schema]) -> Iterator[WideRow]:
    index_by_key = {key: index for index, key in enumerate(keys)}
    for entity, entity_beliefs in groupby(
        (belief for belief in documents if belief["key"] in keys), itemgetter("entity")
    ):
        row = sorted(entity_beliefs, key=lambda belief: index_by_key[belief["key"]])
        yield WideRow(entity, {b["key"]: b["value"] for b in row}, {b["key"] for b in row if b["contested"]})


def build_wide_table(namespace: NamespaceSession) -> WideTable:
    heading, keys = load_wide_columns(namespace)
    columns = {key: Column(schema, {}, {}) for key, schema in keys.items()}
    entities: dict[str, None] = {}
    for fact_id, belief in _iter_key_beliefs(namespace, keys):
        entity, column = belief["entity"], columns[belief["key"]]
        entities[entity], column.values[entity] = None, belief["value"]
        if has_dissent(belief) or belief["contested"]:
            column.disputes[entity] = Dispute.from_belief(
                belief, _load_supporting_sources(namespace, fact_id, belief)
            )
    claim_counts: dict[str, int] = {}
    for row in namespace.tx.fetch_rows(_SELECT_CLAIM_COUNTS, namespace=namespace.id):
        claim_counts[row.name] = claim_counts.get(row.name, 0) + row.facts * (row.key in keys)
    return WideTable(
        heading, list(entities), columns, list(load_source_records(namespace).values()), claim_counts
    )


def _iter_key_beliefs(
    namespace: NamespaceSession, keys: Mapping[str, Schema]
) -> Iterator[tuple[int, Document]]:
    for fact_id, belief_json in load_beliefs(namespace, namespace.list_fact_ids()):
        if (belief := from_json(belief_json))["key"] in keys:
            yield fact_id, belief


def _load_supporting_sources(namespace: NamespaceSession, fact_id: int, belief: Document) -> list[str]:
    """Return the sources that support `belief`, from its verdict. A belief names only the strongest."""
    if belief["decided_by"] == "person":
        return [f"ruled by {belief['source']}"]
    verdict = load_latest_verdict(namespace, fact_id)
    entries = (entry for entry in (verdict.weights if verdict else ()) if entry.value == belief["value"])
    return next(([vote.source for vote in entry.votes] for entry in entries), [])
