"""Show the rivals of notes in the results of `read`, `search`, `why`, `history` and `review`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from beliefkit.api.results import Belief, Explanation, Hit, Period, RivalNote, ValueWeight, Verdict
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.values import Document
from beliefkit.memory.notes.loader import Note
from beliefkit.memory.notes.resolver import NoteResolver, Rivalry
from beliefkit.memory.notes.text.comparison import Relation
from beliefkit.memory.reads.beliefs import read_history
from beliefkit.memory.reads.review import ReviewFilter
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import load_namespace_links
from beliefkit.memory.repository.verdicts import CONTESTED

BeliefT = TypeVar("BeliefT", bound=Belief)

_MAX_HISTORY_NOTES = 100
_REASONS = {
    "replaced": "It is replaced by {key}.",
    "replaces": "It replaces {key}.",
    "disputed": "It conflicts with {key}, and both stand until one clearly leads.",
    "doubtful": "It may conflict with {key}, so both stand.",
    "repeat": "It repeats {key}.",
}


def mark_beliefs(namespace: NamespaceSession, beliefs: Sequence[BeliefT]) -> list[BeliefT]:
    """Return `beliefs`, in which each note has its successor or its rivals."""
    resolver = NoteResolver(namespace)
    notes = resolver.find_linked_notes(beliefs)
    return [
        belief.model_copy(update=dict(resolver.build_belief(note)))
        if (note := notes.get((belief.entity, belief.key)))
        else belief
        for belief in beliefs
    ]


def iter_current_documents(
    namespace: NamespaceSession, documents: Mapping[int, Document]
) -> Iterator[Document]:
    """Yield the beliefs in `documents`, which are by fact id, except the notes that are replaced."""
    resolver, note_ids = NoteResolver(namespace), [id for id in documents if is_note(documents[id]["key"])]
    resolver.resolve_links(note_ids)
    notes = resolver.loader.load_notes(filter(resolver.list_rivalries, note_ids))
    for id, document in documents.items():
        if id not in notes:
            yield document
        elif not (belief := resolver.build_belief(notes[id])).replaced_by:
            yield belief.model_dump(mode="json")


def redirect_hits(namespace: NamespaceSession, hits: Sequence[Hit]) -> list[Hit]:
    """Put each replaced note's successor at its rank. A partly replaced note follows its successors."""
    resolver, results = NoteResolver(namespace), dict[tuple[str, str], Hit]()
    notes = resolver.find_linked_notes(hits)
    for hit in hits:
        if not (note := notes.get((hit.entity, hit.key))):
            results.setdefault((hit.entity, hit.key), hit)
            continue
        successors = [successor for successor, _ in resolver.find_successors(note).values()]
        for other in (*successors, *([] if resolver.find_replacement(note) else [note])):
            belief = resolver.build_belief(other)
            results.setdefault((belief.entity, belief.key), hit.model_copy(update=dict(belief)))
    return list(results.values())


def add_rivals_to_verdict(namespace: NamespaceSession, verdict: Verdict) -> Verdict:
    """Return the verdict of a new note, with the outcome of its rivalries."""
    resolver = NoteResolver(namespace)
    if not (note := _find_linked_note(resolver, verdict.belief)):
        return verdict
    belief, rivals = resolver.build_belief(note), _list_rival_notes(resolver, note)
    is_update = verdict.action == "created" and any(rival.relation == "replaces" for rival in rivals)
    return verdict.model_copy(
        update={
            "action": "outweighed" if belief.replaced_by else "updated" if is_update else verdict.action,
            "belief": belief,
            "contested": belief.contested,
            "reason": _extend_reason(verdict.reason, rivals),
        }
    )


def add_rivals_to_explanation(namespace: NamespaceSession, explanation: Explanation) -> Explanation:
    resolver = NoteResolver(namespace)
    if not (note := _find_linked_note(resolver, explanation.belief)):
        return explanation
    rivals = _list_rival_notes(resolver, note)
    return explanation.model_copy(
        update={
            "belief": resolver.build_belief(note),
            "reason": _extend_reason(explanation.reason, rivals),
            "rivals": rivals,
        }
    )


def read_note_history(namespace: NamespaceSession, entity: str, key: str) -> list[Period]:
    """Return the periods of a note, and of the notes before and after it in its chain of replacements."""
    resolver = NoteResolver(namespace)
    notes = list(resolver.loader.load_notes(namespace.list_fact_ids(entity, key)).values())
    for note in notes:
        rivals = (
            r.rival for r in resolver.list_rivalries(note.fact.id) if r.outcome in ("replaced", "replaces")
        )
        notes += [rival for rival in dict.fromkeys(rivals) if rival not in notes][
            : _MAX_HISTORY_NOTES - len(notes)
        ]
    if len(notes) < 2:
        return read_history(namespace, entity, key)
    periods = {note: read_history(namespace, note.fact.entity, note.fact.key) for note in notes}
    history = []
    for note in sorted(notes, key=lambda note: note.order):
        *earlier_periods, period = periods[note]
        update: Document = {"contested": resolver.build_belief(note).contested}
        if resolver.find_replacement(note):
            winners = [r.rival for r in resolver.list_rivalries(note.fact.id) if r.outcome == "replaced"]
            starts = [periods[winner][-1].held_from for winner in winners if winner in periods]
            update["held_until"] = max(period.held_from, min(starts, default=period.held_from))
        history += [*earlier_periods, period.model_copy(update=update)]
    return history


def find_disputed_notes(namespace: NamespaceSession, criteria: ReviewFilter) -> dict[int, Document]:
    """Return the beliefs of the notes in the review queue, by id. A dispute appears under its later note."""
    if criteria.key is not None and not is_note(criteria.key):
        return {}
    links = [link for link in load_namespace_links(namespace) if link.relation > Relation.REPEAT]
    resolver, documents = NoteResolver(namespace), dict[int, Document]()
    notes = resolver.loader.load_notes(id for link in links for id in link[:2])
    resolver.resolve_links(notes)
    for note in sorted(notes.values(), key=lambda note: note.order, reverse=True):
        belief, disputes = resolver.build_belief(note), resolver.list_disputes(note)
        sources = [
            claim.source_id for other in (note, *(r.rival for r in disputes)) for claim in other.fact.claims
        ]
        if (
            (belief.contested if criteria.dispute == CONTESTED else belief.alternatives)
            and criteria.key in (None, belief.key)
            and criteria.source in (None, *sources)
            and not _is_listed(disputes, documents)
        ):
            documents[note.fact.id] = belief.model_dump(mode="json")
    return documents


def _is_listed(disputes: Sequence[Rivalry], listed_ids: Collection[int]) -> bool:
    return bool(disputes) and all(dispute.rival.fact.id in listed_ids for dispute in disputes)


def _find_linked_note(resolver: NoteResolver, belief: Belief | None) -> Note | None:
    return next(iter(resolver.find_linked_notes([belief] if belief else []).values()), None)


def _list_rival_notes(resolver: NoteResolver, note: Note) -> list[RivalNote]:
    disputes = resolver.list_disputes(note)
    return [
        RivalNote(
            key=rivalry.rival.fact.key,
            text=rivalry.rival_statement.text,
            source=rivalry.rival.belief.source,
            observed_at=rivalry.rival.belief.observed_at,
            relation="doubtful" if rivalry.is_doubtful else rivalry.outcome,
            statement=rivalry.statement.text,
            weights=[ValueWeight.model_validate(entry) for entry in rivalry.evaluation.weights]
            if rivalry.evaluation and not rivalry.is_doubtful
            else [],
        )
        for rivalry in resolver.list_rivalries(note.fact.id)
        if rivalry.outcome != "disputed" or rivalry in disputes
    ]


def _extend_reason(reason: str, rivals: Sequence[RivalNote]) -> str:
    sentences = dict.fromkeys(_REASONS[rival.relation].format(key=rival.key) for rival in rivals)
    return " ".join([reason, *sentences])
