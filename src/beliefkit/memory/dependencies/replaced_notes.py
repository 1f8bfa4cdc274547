"""Mark the premises that are replaced notes.

A replacement changes no stored belief, because rival notes are decided when they are read. Its effect on a
conclusion is therefore stored on the edge, and recomputed whenever a note of the same entity changes.
"""

from collections.abc import Callable, Collection, Iterable

from sqlalchemy import bindparam, func, select, update

from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.premises import compute_digest
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import premise_edges
from beliefkit.memory.dependencies.premise_graph import load_premise_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession

ReplacedNoteFilter = Callable[[NamespaceSession, Collection[FactName]], Collection[FactName]]
"""Returns those of the names that are replaced notes. The layer that decides it is above this one."""

_IN_NAMESPACE = premise_edges.c.namespace_id == bindparam("namespace")
_SELECT_ONE_CONCLUSION_PER_PREMISE = (
    select(func.min(premise_edges.c.fact_id))
    .where(_IN_NAMESPACE, InJsonArray(premise_edges.c.entity_digest, "digests"))
    .group_by(premise_edges.c.digest)
)
_IS_MISMARKED = (
    _IN_NAMESPACE
    & (premise_edges.c.digest == bindparam("premise"))
    & (premise_edges.c.is_replaced != bindparam("mark"))
)
_SELECT_MISMARKED_IDS = select(premise_edges.c.fact_id).where(_IS_MISMARKED)
_UPDATE_MARKS = update(premise_edges).where(_IS_MISMARKED).values(is_replaced=bindparam("mark"))


def mark_replaced_premises(
    namespace: NamespaceSession,
    changed_names: Iterable[FactName],
    conclusion_ids: Iterable[int],
    filter_replaced_notes: ReplacedNoteFilter,
) -> set[int]:
    """Correct the marks of the premises of `conclusion_ids`, and of those that `changed_names` may affect.

    Return the ids of the conclusions whose marks have changed.
    """
    tx, fact_ids = namespace.tx, set(conclusion_ids)
    if digests := {compute_digest([entity]) for entity, key in changed_names if is_note(key)}:
        fact_ids.update(
            tx.fetch_column(
                _SELECT_ONE_CONCLUSION_PER_PREMISE, namespace=namespace.id, digests=encode_json_array(digests)
            )
        )
    premise_names = load_premise_names(namespace, fact_ids).values() if fact_ids else ()
    note_names = {name for names in premise_names for name in names if is_note(name[1])}
    replaced_names = filter_replaced_notes(namespace, note_names) if note_names else ()
    changed_ids = set[int]()
    for name in note_names:
        mark = int(name in replaced_names)
        parameters = {"namespace": namespace.id, "premise": compute_digest(name), "mark": mark}
        if mismarked_ids := tx.fetch_column(_SELECT_MISMARKED_IDS, **parameters):
            tx.execute(_UPDATE_MARKS, **parameters)
            changed_ids.update(mismarked_ids)
    return changed_ids
