"""Run the detection levels that notes await, in bounded batches. No model is called in a transaction."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from beliefkit.common.errors import ModelError, StorageError
from beliefkit.memory.db.queries import Transaction
from beliefkit.memory.notes.judge import judge_statements
from beliefkit.memory.notes.linking import build_links, find_candidates, link_notes
from beliefkit.memory.notes.loader import Note, NoteLoader
from beliefkit.memory.notes.resolver import NoteResolver
from beliefkit.memory.notes.text.comparison import Relation
from beliefkit.memory.repository import note_index
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory
from beliefkit.memory.repository.note_index import CHAT_LEVEL, EMBEDDING_LEVEL, RULE_LEVEL, NoteLink
from beliefkit.models.protocol import Embedder, Model, PairEncoder

logger = logging.getLogger(__name__)

_BATCH_SIZE, _EMBEDDING_BATCH_SIZE, _CHAT_BATCH_SIZE = 250, 64, 4
_MAX_SEARCHES_PER_NOTE, _MAX_NEIGHBOURS = 2, 8


class Detector(Protocol):
    """One level of finding rivals."""

    def run_batch(self, open_namespace: SessionFactory) -> bool:
        """Process one bounded batch of pending work, and return whether there was any."""


def run_detectors(
    open_namespace: SessionFactory, detectors: Iterable[Detector], max_batches: int | None
) -> bool:
    """Run each level for up to `max_batches`, and return False if a model failed.

    Work that fails stays pending. A busy or read-only database does not prevent the caller's read.
    """
    for detector in detectors:
        batch_count = 0
        try:
            while batch_count != max_batches and detector.run_batch(open_namespace):
                batch_count += 1
        except StorageError as error:
            logger.info("Some notes have not been compared yet. %s", error)
            break
        except ModelError as error:
            logger.warning("A model failed, so some notes have not been compared by it yet: %s", error)
            return False
    return True


def link_pending_notes(namespace: NamespaceSession, entities: Collection[str]) -> None:
    """Run one batch of the first level on the notes about `entities`. Hold the namespace lock to call it."""
    if _may_link(namespace) and (ids := note_index.list_unlinked_notes(namespace, entities, _BATCH_SIZE)):
        link_notes(namespace, ids)


def list_pending_namespaces(tx: Transaction) -> list[str]:
    return note_index.list_pending_namespaces(tx, [Relation.DOUBTFUL.value, Relation.SAME_FRAME.value])


class RuleDetector:
    """Level 1, for the notes that did not come through `note`: imported, remembered, moved or upgraded."""

    def run_batch(self, open_namespace: SessionFactory) -> bool:
        with open_namespace("read", scopes=()) as namespace:
            if not _list_pending_notes(namespace, RULE_LEVEL):
                return False
        with open_namespace("cache") as namespace:
            fact_ids = _list_pending_notes(namespace, RULE_LEVEL)
            note_index.lock_entity_notes(namespace, note_index.list_note_entities(namespace, fact_ids))
            link_notes(namespace, fact_ids)
        return True


class EmbeddingDetector(NamedTuple):
    """Level 2: find notes by their meaning, and compare them by the rules and then by the classifier."""

    embedder: Embedder
    pair_encoder: PairEncoder
    find_nearest: Callable[[str, str, int], list[int]]
    """Takes an entity, a text and a limit, and returns the ids of the entity's most similar facts."""

    def run_batch(self, open_namespace: SessionFactory) -> bool:
        from beliefkit.memory.notes.classifier import classify_neighbours

        with open_namespace("read", scopes=()) as namespace:
            if not (fact_ids := _list_pending_notes(namespace, EMBEDDING_LEVEL, _EMBEDDING_BATCH_SIZE)):
                return False
            notes = list(NoteLoader(namespace).load_notes(fact_ids).values())
        nearest_ids = {note: self._find_nearest_ids(note) for note in notes}
        with open_namespace("read", scopes=()) as namespace:
            loader = NoteLoader(namespace)
            neighbours = {note: list(loader.load_notes(ids).values()) for note, ids in nearest_ids.items()}
            candidates = {note: {*find_candidates(loader, note), *neighbours[note]} for note in notes}
        embed_text = cache(lambda text: self.embedder.embed([text])[0])

        def compute_similarity(first: str, second: str) -> float:
            return float(sum(a * b for a, b in zip(embed_text(first), embed_text(second), strict=True)))

        links = [
            link for note in notes for link in build_links(note, list(candidates[note]), compute_similarity)
        ]
        links += classify_neighbours(neighbours, self.pair_encoder, compute_similarity)
        links = list({link[:4]: link for link in links}.values())
        with open_namespace("cache") as namespace:
            _save_current_links(namespace, links, set(notes).union(*candidates.values()))
            note_index.finish_level(namespace, fact_ids, EMBEDDING_LEVEL)
        return True

    def _find_nearest_ids(self, note: Note) -> list[int]:
        changes = [s.text for s in note.statements.values() if s.is_simple and s.has_cue]
        queries = [note.text] if note.is_short else changes[:_MAX_SEARCHES_PER_NOTE]
        return [id for query in queries for id in self.find_nearest(note.fact.entity, query, _MAX_NEIGHBOURS)]


class ChatDetector(NamedTuple):
    """Level 3: a chat model judges the pairs that the other levels left doubtful."""

    load_model: Callable[[], Model]

    def run_batch(self, open_namespace: SessionFactory) -> bool:
        with open_namespace("read", scopes=()) as namespace:
            resolver = NoteResolver(namespace)
            links = note_index.load_unjudged_links(namespace, Relation.DOUBTFUL.value, _CHAT_BATCH_SIZE)
            links += note_index.load_unjudged_links(namespace, Relation.SAME_FRAME.value, _BATCH_SIZE)
            if not links:
                return False
            notes = resolver.loader.load_notes(id for link in links for id in link[:2])
            resolver.resolve_links(notes)
            texts = {link: _find_disputed_texts(resolver, notes, link) for link in links}
        judged_links = [link._replace(level=CHAT_LEVEL) for link in links if texts[link] is None]
        try:
            for link, pair in [(link, pair) for link, pair in texts.items() if pair][:_CHAT_BATCH_SIZE]:
                relation = judge_statements(self.load_model(), *pair)
                stored_relation = link.relation if relation == Relation.DOUBTFUL else relation.value
                judged_links.append(link._replace(relation=stored_relation, level=CHAT_LEVEL))
        finally:
            with open_namespace("cache") as namespace:
                note_index.update_links(namespace, judged_links)
        return True


def _find_disputed_texts(
    resolver: NoteResolver, notes: dict[int, Note], link: NoteLink
) -> tuple[str, str] | None:
    """Return the statements of `link` if they are in doubt, and a model's answer could settle that."""
    note, rival = notes.get(link.fact_id), notes.get(link.rival_id)
    for dispute in resolver.list_disputes(note) if note and rival else ():
        first, second = dispute.rival_statement, dispute.statement
        if (
            note
            and dispute.is_doubtful
            and dispute.rival is rival
            and (first, second)
            == (rival.statements.get(link.rival_statement), note.statements.get(link.statement))
            # "I have never" and "I have" conflict, but the later one is no more likely to be right.
            and not (first.is_denial_of_past or second.is_denial_of_past)
        ):
            return first.text, second.text
    return None


def _list_pending_notes(namespace: NamespaceSession, level: int, limit: int = _BATCH_SIZE) -> list[int]:
    return note_index.list_queued_notes(namespace, level, limit) if _may_link(namespace) else []


def _may_link(namespace: NamespaceSession) -> bool:
    # The facts of an unfinished import, merge or erasure may be hidden, or about to move.
    return not (namespace.job and namespace.job.stage in ("hidden", "revealing"))


def _save_current_links(
    namespace: NamespaceSession, links: Sequence[NoteLink], notes: Iterable[Note]
) -> None:
    """Save `links`, except those of a note that was erased or moved while the model ran."""
    linked_ids = {id for link in links for id in link[:2]}
    ids = {(note.fact.entity, note.fact.key): note.fact.id for note in notes if note.fact.id in linked_ids}
    current_ids = {id for name, id in namespace.map_fact_ids(list(ids)).items() if ids[name] == id}
    note_index.save_links(namespace, [link for link in links if current_ids.issuperset(link[:2])])
