"""Index a note, find the candidates for its rivals, and link the statements that are related."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.notes.frames import hash_ruled_pattern
from beliefkit.memory.notes.loader import Note, NoteLoader, hash_parts
from beliefkit.memory.notes.text.comparison import Relation, Similarity, compare_statements
from beliefkit.memory.notes.text.statements import Statement
from beliefkit.memory.repository import note_index
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import EMBEDDING_LEVEL, RULE_LEVEL, NoteLink
from beliefkit.memory.repository.rejected_matches import find_rejected_key_pairs

_MAX_TERMS = 96
"""Maximum number of words of one note that are indexed."""
_MAX_POSTINGS = 24
"""Number of the latest notes that are read for each term."""
_MAX_FRAME_CANDIDATES, _MAX_TERM_CANDIDATES = 24, 8
_MAX_LINKS_PER_SOURCE = 3
"""A statement is linked to this many of each source's latest statements, which link to the earlier ones."""


def link_notes(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Run the first detection level. The caller must hold `lock_entity_notes` for the notes' entities."""
    loader, settled_ids = NoteLoader(namespace), set(fact_ids)
    for note in sorted(loader.load_notes(fact_ids).values(), key=lambda note: note.order):
        candidates = find_candidates(loader, note)
        links = build_links(note, candidates)
        if _needs_similarity(note, candidates):
            settled_ids.remove(note.fact.id)
        note_index.save_links(namespace, links)
        terms = {(term, note.order[0]) for term in (*_list_frame_terms(note), *_list_word_terms(note))}
        terms.update(_iter_pattern_terms(note))
        keys = {other.fact.id: other.fact.key for other in (note, *candidates)}
        rejected = find_rejected_key_pairs(namespace, keys.values()) if links else set()
        terms.update(
            (hash_ruled_pattern(link.pattern), 0)
            for link in links
            if link.pattern and frozenset([keys[link.fact_id], keys[link.rival_id]]) in rejected
        )
        note_index.save_terms(namespace, note.fact.id, terms)
    note_index.finish_level(namespace, fact_ids, RULE_LEVEL)
    note_index.finish_level(namespace, settled_ids, EMBEDDING_LEVEL)


def _needs_similarity(note: Note, candidates: Sequence[Note]) -> bool:
    """Return whether the second level could find more than the first."""
    if note.is_short:
        return True
    later_notes = [note, *(other for other in candidates if other.order > note.order)]
    return any(statement.has_cue for other in later_notes for statement in other.statements.values()) or any(
        len(statement.terms ^ other_statement.terms) == 1
        for statement in note.statements.values()
        for other in candidates
        for other_statement in other.statements.values()
    )


def find_candidates(loader: NoteLoader, note: Note) -> list[Note]:
    """Return the entity's latest notes in a frame of `note`, and those that share its rarest words."""
    frame_terms = _list_frame_terms(note)
    if not frame_terms:
        return []
    postings = note_index.load_postings(
        loader.namespace, [*frame_terms, *_list_word_terms(note)], _MAX_POSTINGS
    )
    frame_ranks: dict[int, int] = {}
    for rank, id in chain.from_iterable(map(enumerate, postings[: len(frame_terms)])):
        frame_ranks[id] = min(rank, frame_ranks.get(id, rank))
    scores = Counter[int]()
    for ids in postings[len(frame_terms) :]:
        for id in ids:
            scores[id] += _MAX_POSTINGS * _MAX_POSTINGS // (len(ids) + 1)
    del scores[note.fact.id]
    frame_ids = sorted(frame_ranks, key=frame_ranks.__getitem__)[:_MAX_FRAME_CANDIDATES]
    candidates = loader.load_notes([*frame_ids, *(id for id, _ in scores.most_common(_MAX_TERM_CANDIDATES))])
    return [other for other in candidates.values() if other is not note]


def find_latest_in_frame(loader: NoteLoader, note: Note, statement: Statement) -> Note | None:
    (ids,) = note_index.load_postings(loader.namespace, [_hash_term(note, statement.frame_key)], 3)
    return next(iter(loader.load_notes(ids).values()), None)


def build_links(
    note: Note, candidates: Sequence[Note], similarity: Similarity | None = None
) -> list[NoteLink]:
    """Compare the statements of `note` with those of `candidates`. This function reads no database."""
    links, link_counts = [], Counter[tuple[int, str, Relation]]()
    for other in sorted(candidates, key=lambda other: other.order, reverse=True):
        if other.fact.entity != note.fact.entity or other.fact.id == note.fact.id:
            continue
        for digest, statement in note.statements.items():
            for other_digest, other_statement in other.statements.items():
                pair = (
                    (other_statement, statement) if other.order < note.order else (statement, other_statement)
                )
                if not (relation := compare_statements(*pair, similarity)):
                    continue
                if relation > Relation.REPEAT and is_earlier_event(*pair, min(note.order, other.order)[0]):
                    continue
                # A clause that two longer notes share does not make either of them redundant.
                if relation == Relation.REPEAT and not (note.is_one_clause or other.is_one_clause):
                    continue
                group = digest, other.document["source"], relation
                link_counts[group] += other_statement.frame_key == statement.frame_key
                if (
                    link_counts[group] > _MAX_LINKS_PER_SOURCE
                    and other_statement.frame_key == statement.frame_key
                ):
                    continue
                pattern = _hash_pattern(note, statement) if relation == Relation.SAME_FRAME else None
                level = EMBEDDING_LEVEL if similarity else RULE_LEVEL
                links.append(create_link((note, digest), (other, other_digest), relation, level, pattern))
    return links


def create_link(
    first: tuple[Note, int],
    second: tuple[Note, int],
    relation: Relation,
    level: int,
    pattern: int | None = None,
) -> NoteLink:
    """Link two statements, each given as its note and its digest."""
    (note, digest), (rival, rival_digest) = sorted([first, second], key=lambda side: -side[0].fact.id)
    return NoteLink(note.fact.id, rival.fact.id, digest, rival_digest, relation.value, level, pattern)


def is_earlier_event(old: Statement, new: Statement, old_observed_at: int) -> bool:
    """Return whether `new` reports an event from a year before that of `old`, and so cannot replace it."""
    if old.is_denial_of_past or (event_year := new.event_year) is None:
        return False
    return event_year < (old.event_year or int(to_iso_string(old_observed_at)[:4]))


def _hash_term(note: Note, term: str) -> int:
    return hash_parts(note.namespace_id, note.fact.entity, term)


def _hash_pattern(note: Note, statement: Statement) -> int:
    return hash_parts(note.namespace_id, statement.pattern)


def _list_frame_terms(note: Note) -> list[int]:
    statements = [statement for statement in note.statements.values() if statement.is_parsed]
    keys = [statement.frame_key for statement in statements]
    keys += [
        " ".join([*sorted(statement.subject_terms), "||", topic])
        for statement in statements
        for topic in statement.topics
    ]
    return [_hash_term(note, key) for key in dict.fromkeys(keys)]


def _list_word_terms(note: Note) -> list[int]:
    words = dict.fromkeys(word for statement in note.statements.values() for word in sorted(statement.terms))
    return [_hash_term(note, word) for word in list(words)[:_MAX_TERMS]]


def _iter_pattern_terms(note: Note) -> Iterator[tuple[int, int]]:
    for statement in note.statements.values():
        if statement.is_parsed and not (statement.is_negated or statement.is_event):
            yield _hash_pattern(note, statement), _hash_term(note, " ".join(sorted(statement.subject_terms)))
