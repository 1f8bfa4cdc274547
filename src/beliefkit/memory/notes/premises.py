"""Find the notes that no longer hold as premises, because a later note has replaced them."""

from collections.abc import Collection, Iterable

from beliefkit.memory.notes.detection import link_pending_notes
from beliefkit.memory.notes.loader import Note, NoteLoader
from beliefkit.memory.notes.resolver import NoteResolver
from beliefkit.memory.repository.namespace import FactName, NamespaceSession


class _UnconditionalNoteLoader(NoteLoader):
    """Omits notes that have premises. One that replaced its own premise would be suspended in a loop."""

    def load_notes(self, fact_ids: Iterable[int]) -> dict[int, Note]:
        notes = super().load_notes(fact_ids)
        return {id: note for id, note in notes.items() if not any(c.premises for c in note.fact.claims)}


def filter_replaced_notes(namespace: NamespaceSession, names: Collection[FactName]) -> set[FactName]:
    """Return those of the resolved `names` that are notes with a successor."""
    link_pending_notes(namespace, {entity for entity, _ in names})
    resolver = NoteResolver(namespace)
    resolver.loader = _UnconditionalNoteLoader(namespace)
    notes = resolver.loader.load_notes(namespace.map_fact_ids(names).values())
    resolver.resolve_links(notes)
    return {(note.fact.entity, note.fact.key) for note in notes.values() if resolver.find_replacement(note)}
