"""Read an entity's latest keyed facts and notes, in time that does not grow with its number of notes."""

from typing import NamedTuple

from sqlalchemy import bindparam, select, text, union_all

from beliefkit.memory.core.notes import NOTE_PREFIX
from beliefkit.memory.db.tables import IS_NOTE_SQL, beliefs, facts
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.repository.namespace import NamespaceSession

_MAX_FACTS, _MAX_NOTES = 200, 20
_MAX_SORTED_NOTES = 200
"""The latest observed notes are selected from this many notes that were written last."""

_SELECT_IDS = select(facts.c.id).where(facts.c.namespace_id == bindparam("namespace")).correlate(None)
_SELECT_ENTITY_IDS = _SELECT_IDS.where(facts.c.entity == bindparam("entity"))
SELECT_KEYED_FACT_IDS = union_all(
    _SELECT_ENTITY_IDS.where(facts.c.key < NOTE_PREFIX),
    _SELECT_ENTITY_IDS.where(facts.c.key > f"{NOTE_PREFIX}g"),
)
"""Selects the ids of an entity's facts that are not notes. Its two index ranges skip the notes."""
SELECT_RECENT_NOTE_IDS = (
    _SELECT_ENTITY_IDS.where(text(IS_NOTE_SQL)).order_by(facts.c.id.desc()).limit(_MAX_SORTED_NOTES)
)
_SELECT_LATEST = (
    select(beliefs.c.fact_id)
    .join(facts, facts.c.id == beliefs.c.fact_id)
    .order_by(beliefs.c.observed_at.desc(), facts.c.key)
)
_SELECT_LATEST_FACTS = _SELECT_LATEST.where(facts.c.id.in_(SELECT_KEYED_FACT_IDS)).limit(_MAX_FACTS)
_SELECT_LATEST_NOTES = _SELECT_LATEST.where(facts.c.id.in_(SELECT_RECENT_NOTE_IDS)).limit(_MAX_NOTES)
_SELECT_ANY_NOTE = _SELECT_IDS.where(text(IS_NOTE_SQL)).order_by(facts.c.entity, facts.c.id).limit(1)


class BeliefText(NamedTuple):
    fact_id: int
    belief: str


def load_latest_rows(namespace: NamespaceSession, entity: str) -> list[BeliefText]:
    """Return the latest keyed facts of `entity`, then its latest notes."""
    fact_ids = [
        fact_id
        for statement in (_SELECT_LATEST_FACTS, _SELECT_LATEST_NOTES)
        for fact_id in namespace.tx.fetch_column(statement, namespace=namespace.id, entity=entity)
    ]
    return list(map(BeliefText._make, load_beliefs(namespace, fact_ids)))


def has_notes(namespace: NamespaceSession) -> bool:
    return namespace.tx.fetch_scalar(_SELECT_ANY_NOTE, namespace=namespace.id) is not None
