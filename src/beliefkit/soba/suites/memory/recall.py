"""Populate a memory from an archive and search it, without access to the expected answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from beliefkit.api.results import Verdict
from beliefkit.common.limits import QUERY_LENGTH
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.store import Store
from beliefkit.models.protocol import Embedder
from beliefkit.soba.suites.memory.archive import (
    CONTEXT_TOKENS,
    RETRIEVED_NOTE_COUNT,
    TODAY,
    Archive,
    GroundTruthClaim,
    Note,
)


class NoteExtractor(Protocol):
    def __call__(self, store: Store, note: Note) -> Sequence[Verdict]:
        """Extract `note` into `store` with the model under test. An invalid reply stores nothing."""


@dataclass(frozen=True)
class RetrievalResult:
    context: str
    is_complete: bool
    """Whether `context` includes everything that the memory contains from the two notes."""
    note_verdicts: Sequence[Sequence[Verdict]] = ()
    """The store's verdicts for each of the two notes."""

    @property
    def turn(self) -> str:
        context = self.context or "(nothing)"
        return f"Today is {TODAY}. A search of your memory of earlier conversations found:\n{context}"


def retrieve_context(
    archive: Archive, question: str, embedder: Embedder, extract_note: NoteExtractor
) -> RetrievalResult:
    """Build the memory for the archive's arm, and search it for `question`."""
    if archive.arm == "notes":
        return _retrieve_nearest_notes(archive, question, embedder)
    with Store(":memory:", embedder=embedder, clock=lambda: parse_time(TODAY)) as store:
        note_verdicts = [
            _write_ground_truth(store, note, note.filing) if note.filing else extract_note(store, note)
            for note in (*archive.distractors, *archive.notes)
        ][-2:]
        context = store.context(question[:QUERY_LENGTH], max_tokens=CONTEXT_TOKENS)
    stored_facts = {(verdict.entity, verdict.key) for verdicts in note_verdicts for verdict in verdicts}
    return RetrievalResult(
        context.text,
        stored_facts <= {(belief.entity, belief.key) for belief in context.beliefs},
        note_verdicts,
    )


def _retrieve_nearest_notes(archive: Archive, question: str, embedder: Embedder) -> RetrievalResult:
    """Return the nearest notes in date order, as similarity order could reveal the cell's wording."""
    notes = [*archive.distractors, *archive.notes]
    question_vector, *vectors = embedder.embed([question, *(note.text for note in notes)])
    similarities = [sum(a * b for a, b in zip(question_vector, vector, strict=True)) for vector in vectors]
    nearest_notes = [
        notes[index]
        for index in sorted(range(len(notes)), key=lambda position: -similarities[position])[
            :RETRIEVED_NOTE_COUNT
        ]
    ]
    nearest_notes.sort(key=lambda note: note.received, reverse=archive.newest_first)
    entries = [f"- From {note.source}, {note.received}: {note.text}" for note in nearest_notes]
    return RetrievalResult("\n".join(entries), all(note in nearest_notes for note in archive.notes))


def _write_ground_truth(store: Store, note: Note, claim: GroundTruthClaim) -> list[Verdict]:
    if claim.trust is not None:
        store.trust(claim.source, claim.trust)
    fields = claim.model_dump(exclude={"trust"})
    return [store.write(**fields, observed_at=note.received, summary=note.text)]
