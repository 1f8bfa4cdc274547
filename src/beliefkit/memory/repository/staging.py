"""Rows that an import has staged but not yet published.

Staged facts and new sources have the negated namespace id, so other queries do not see them.
"""

from array import array
from collections.abc import Sequence

from sqlalchemy import bindparam, delete, insert, select, update

from beliefkit.memory.core.names import fold_case
from beliefkit.memory.db import term_index
from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, sources, verdicts
from beliefkit.memory.repository.namespace import NamespaceSession, fold_source_name
from beliefkit.memory.repository.note_index import delete_notes
from beliefkit.memory.repository.step_queue import delete_steps

_SELECT_STAGED_FACT_IDS = select(facts.c.id).where(facts.c.namespace_id == bindparam("hidden"))
_SELECT_STAGED_SOURCE_ID = select(sources.c.id).where(
    sources.c.namespace_id == bindparam("hidden"), sources.c.folded == bindparam("folded")
)
_INSERT_SOURCE = insert(sources).values(bind_parameters("namespace_id", "folded", "name"))
_IS_STAGED = sources.c.namespace_id == bindparam("hidden")
_PUBLISH_SOURCES = update(sources).where(_IS_STAGED).values(bind_parameters("namespace_id"))
_DELETE_STAGED_SOURCES = delete(sources).where(_IS_STAGED)
_DELETE_FACT_STATEMENTS = (
    *(delete(table).where(InJsonArray(table.c.fact_id, "facts")) for table in (beliefs, verdicts, claims)),
    delete(facts).where(InJsonArray(facts.c.id, "facts")),
)


def load_staged_fact_ids(namespace: NamespaceSession) -> Sequence[int]:
    return array(
        "q", sorted(id for (id,) in namespace.tx.stream_rows(_SELECT_STAGED_FACT_IDS, hidden=-namespace.id))
    )


def ensure_staged_source(namespace: NamespaceSession, name: str) -> int:
    """Return the source's id. A new source stays staged unless a concurrent write uses the same name."""
    tx = namespace.tx
    return int(
        namespace.find_source_id(name)
        or tx.fetch_scalar(_SELECT_STAGED_SOURCE_ID, hidden=-namespace.id, folded=fold_case(name))
        or tx.insert_row(_INSERT_SOURCE, namespace_id=-namespace.id, folded=fold_source_name(name), name=name)
    )


def publish_sources(namespace: NamespaceSession) -> None:
    namespace.tx.execute(_PUBLISH_SOURCES, hidden=-namespace.id, namespace_id=namespace.id)


def delete_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Delete facts with their claims, verdicts, beliefs and index terms."""
    term_index.delete_entries(namespace.tx, fact_ids)
    delete_notes(namespace, fact_ids)
    for statement in _DELETE_FACT_STATEMENTS:
        namespace.tx.execute(statement, facts=encode_json_array(fact_ids))


def discard_staged_state(namespace: NamespaceSession) -> None:
    """Delete the queued steps and the staged sources. Call it after deleting the staged facts."""
    delete_steps(namespace)
    namespace.tx.execute(_DELETE_STAGED_SOURCES, hidden=-namespace.id)
