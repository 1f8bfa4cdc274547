"""Store a note and find its rivals, in one transaction and without a model."""

from beliefkit.api.results import Verdict
from beliefkit.memory.core.enums import ENTITY
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.notes.linking import link_notes
from beliefkit.memory.notes.views import add_rivals_to_verdict
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import lock_entity_notes
from beliefkit.memory.writes.write import write_claim


def write_note(namespace: NamespaceSession, claim: NewClaim, evidence_version: str | None) -> Verdict:
    # This lock precedes the fact's, as it does when queued notes are indexed.
    lock_entity_notes(namespace, [namespace.resolve_name(ENTITY, claim.entity)])
    verdict, is_new = write_claim(namespace, claim, "write", evidence_version)
    if is_new:
        link_notes(namespace, namespace.list_fact_ids(verdict.entity, verdict.key))
    return add_rivals_to_verdict(namespace, verdict)
