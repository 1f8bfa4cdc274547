"""A person's ruling that two notes do not conflict. It is stored as a rejected match of their keys."""

from beliefkit.api.results import Belief
from beliefkit.common.errors import InvalidInput, NotFound, quote_value
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.notes import build_note_key, is_note
from beliefkit.memory.notes.linking import link_notes
from beliefkit.memory.notes.views import mark_beliefs
from beliefkit.memory.reads.beliefs import read_beliefs
from beliefkit.memory.repository.cascades import enqueue_conclusions
from beliefkit.memory.repository.journal import log_action
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rejected_matches import delete_rejected_matches, insert_rejected_matches


def separate_notes(
    namespace: NamespaceSession, entity: str, notes: tuple[str, str], *, clear: bool
) -> list[Belief]:
    """Record or withdraw the ruling on `notes`, each a key or a text, and return their beliefs.

    The caller must hold the namespace lock.
    """
    keys = [note if is_note(note) else build_note_key(note) for note in notes]
    if keys[0] == keys[1]:
        raise InvalidInput(f"Both arguments identify the note {keys[0]}. Specify two different notes.")
    fact_ids = []
    for note, key in zip(notes, keys, strict=True):
        if (fact_id := namespace.find_fact_id(entity, key)) is None:
            raise NotFound(f"There is no note {quote_value(note)} about {quote_value(entity)}.")
        fact_ids.append(fact_id)
    (delete_rejected_matches if clear else insert_rejected_matches)(namespace, KEY, [(keys[0], keys[1])])
    detail = "withdrawn" if clear else "made"
    log_action(namespace, "separate", detail, entity=namespace.resolve_name(ENTITY, entity), key=keys[0])
    # Index the notes again, because the ruling also shows that their frame takes several values.
    link_notes(namespace, fact_ids)
    # The ruling holds for every entity, so it may restore any premise.
    enqueue_conclusions(namespace)
    return mark_beliefs(
        namespace, [belief for key in keys for belief in read_beliefs(namespace, entity, key)]
    )
