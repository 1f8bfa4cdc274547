"""Find the standing instructions and the preferences that bear on a query.

They rarely share words with the request that they apply to, so they lose to notes on the request's topic.
They are therefore recognized by their English wording, and ranked only against each other.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beliefkit.memory.context.passages import FocusedNote
from beliefkit.memory.context.query_cues import extract_stems, shorten_terms
from beliefkit.memory.context.seeds import is_own_entity
from beliefkit.memory.core.tokenizer import extract_query_terms
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.note_texts import NoteText, load_note_texts
from beliefkit.memory.reads.recall import RetrievalSnapshot

_MAX_CANDIDATES = 150
_MAX_SPEAKER_HITS = 5
_MAX_SCANNED_LENGTH = 10_000
_TOPIC_RADIUS = 250
"""Characters on each side of a cue whose words are compared with the query."""


class _Kind(NamedTuple):
    cues: str
    """Comma-separated words, of which a note of this kind contains at least one group."""
    pattern: re.Pattern[str]
    block_indexes: Sequence[int]
    """Where the best notes of this kind are inserted among the other results."""


_SENTENCE_START = (
    r"(?:^|(?<=[.!?:;,] )|(?<=\n))"
    r"(?:(?:and|also|please|remember to|you (?:should|must)),? ){0,3}"
)
_INSTRUCTION = _Kind(
    "always,never,whenever,every time,each time,now on,going forward,future,do not,don t,avoid",
    re.compile(
        rf"{_SENTENCE_START}(?:(?:always|never) (?!\w+(?:ed|ing)\b|mind\b|been\b|had\b)\w"
        r"|(?:from now on|going forward|in (?:the )?future),? (?!I\b|we\b)\w"
        r"|(?:whenever|every time|each time) (?:I ask|you)\b"
        r"|(?:do not|don['’]t|avoid) (?!know\b|worry\b|think\b|get\b|have\b)\w)"
        r"|\b(?:you to|you please|make sure to|make sure you) (?:always|never)\b",
        re.IGNORECASE,
    ),
    (1, 4, 8),
)
_PREFERENCE = _Kind(
    "prefer,rather,favorite,favourite,like,love,enjoy,hate,dislike,stand,avoid,fan,allergic",
    re.compile(
        r"\b(?:I|we)(?:['’](?:d|m|ve)| (?:would|am|do|really|much|also|always|usually|generally|strongly"
        r"|just|try to|not|don['’]t)){0,3} (?:prefer|rather|(?<!d )(?:like|love)|enjoy|hate|dislike"
        r"|can['’]t stand|avoid|a (?:big |huge )?fan|allergic)\b"
        r"|\bmy (?:prefer(?:red|ences?)|favou?rite)\b"
        r"|\b(?:prefers|likes|loves|enjoys|hates|dislikes|avoids)\b",
        re.IGNORECASE,
    ),
    (2, 5, 9),
)
_CONDITION = re.compile(r"\b(?:when|whenever|if|every time|each time)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\b(?:you|should|help|suggest|recommend|how (?:do|can|to)|best|good|please|ideas?|tips)\b", re.I
)
_RECOLLECTION = re.compile(
    r"\b(?:(?:have|had|did|was|were) (?:I|we)|how (?:many|much|long))\b", re.IGNORECASE
)


def select_preferences(
    recall: RetrievalSnapshot, query: str, subjects: Sequence[str]
) -> list[tuple[int, FocusedNote]]:
    """Return instructions and preferences, each with the index at which to insert it, in ascending order."""
    speakers = set(subjects) or {hit.entity for hit in recall.hits[:_MAX_SPEAKER_HITS]}
    if not speakers:
        return []
    selected: dict[int, tuple[int, int]] = {}
    for kind in (_INSTRUCTION, _PREFERENCE):
        scored_notes = []
        for score, note, offset in _iter_scored_notes(recall, kind, speakers):
            is_own = note.entity in subjects and is_own_entity(note.entity, note.source)
            if kind is _INSTRUCTION and is_own and not _CONDITION.search(note.text, offset):
                score += 1
            if (score > 0 or is_own) and note.fact_id not in selected:
                scored_notes.append((score, note.fact_id, offset))
        scored_notes.sort(key=lambda entry: -entry[0])
        indexes = kind.block_indexes
        if not _REQUEST.search(query) and (kind is _PREFERENCE or _RECOLLECTION.search(query)):
            indexes = indexes[-1:]
        for index, (_, fact_id, offset) in zip(indexes, scored_notes, strict=False):
            selected[fact_id] = index, offset
    return [
        (selected[fact_id][0], FocusedNote.from_json(belief_json, selected[fact_id][1]))
        for fact_id, belief_json in load_beliefs(recall.namespace, sorted(selected, key=selected.__getitem__))
    ]


def _iter_scored_notes(
    recall: RetrievalSnapshot, kind: _Kind, speakers: set[str]
) -> Iterator[tuple[float, NoteText, int]]:
    """Yield each note of `kind` about `speakers`, with its relevance from 0 to 1 and its passage's offset."""
    notes = _load_candidates(recall, kind, speakers)
    similarities = recall.score_similarity([note.fact_id for note in notes])
    term_weights = {stem: w for term, w in recall.term_weights.items() for stem in shorten_terms([term])}
    total_weight, semantic_weight = sum(term_weights.values()) or 1, recall.semantic_weight
    for note, similarity in zip(notes, similarities, strict=True):
        if match := kind.pattern.search(note.text, 0, _MAX_SCANNED_LENGTH):
            offset = match.start()
            stems = set(extract_stems(note.text[max(offset - _TOPIC_RADIUS, 0) : offset + _TOPIC_RADIUS]))
            term_score = sum(weight for stem, weight in term_weights.items() if stem in stems) / total_weight
            yield (1 - semantic_weight) * term_score + semantic_weight * similarity, note, offset


def _load_candidates(recall: RetrievalSnapshot, kind: _Kind, speakers: set[str]) -> list[NoteText]:
    """Return the most relevant notes about `speakers` that have a cue of `kind`."""
    cues = [extract_query_terms(cue) for cue in kind.cues.split(",")]
    fact_ids = recall.find_facts(cues, _MAX_CANDIDATES)
    notes = load_note_texts(recall.namespace, fact_ids)
    if len(fact_ids) == _MAX_CANDIDATES and 2 * sum(note.entity in speakers for note in notes) < len(
        fact_ids
    ):
        # Other entities fill the candidates, so also require the terms of a speaker's name.
        term_sets = [[*cue, *extract_query_terms(speaker)] for cue in cues for speaker in speakers]
        notes = load_note_texts(recall.namespace, recall.find_facts(term_sets, _MAX_CANDIDATES))
    return [note for note in notes if note.entity in speakers]
