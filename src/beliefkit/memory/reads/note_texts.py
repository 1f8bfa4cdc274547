"""Read the text of notes, which is much faster than rendering their beliefs."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.memory.core.notes import is_note
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, sources
from beliefkit.memory.repository.namespace import NamespaceSession

_SELECT_TEXTS = (
    select(facts.c.id, facts.c.entity, facts.c.key, sources.c.name, claims.c.value)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .join(claims, claims.c.id == beliefs.c.claim_id)
    .join(sources, sources.c.id == claims.c.source_id)
    # Adding 0 makes the planner use the id index instead of scanning the namespace.
    .where(InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
)


class NoteText(NamedTuple):
    fact_id: int
    entity: str
    source: str
    text: str


def load_note_texts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> list[NoteText]:
    """Return the notes among `fact_ids` that have a belief, in the same order."""
    rows = namespace.tx.fetch_rows(_SELECT_TEXTS, namespace=namespace.id, facts=encode_json_array(fact_ids))
    notes = {
        fact_id: NoteText(fact_id, entity, source, str(from_json(value)))
        for fact_id, entity, key, source, value in rows
        if is_note(key)
    }
    return [notes[fact_id] for fact_id in fact_ids if fact_id in notes]
