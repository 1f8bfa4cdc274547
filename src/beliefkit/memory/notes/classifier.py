"""Decide whether a short note replaces another, by a linear classifier on an entailment model's states.

The entailment model's own output is no guide, since it takes any two different statements about one subject
for a contradiction. `benchmarks/train_note_classifier.py` fits the weights.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefkit.memory.notes.linking import create_link, is_earlier_event
from beliefkit.memory.notes.loader import Note
from beliefkit.memory.notes.text.comparison import Relation, Similarity, compare_statements
from beliefkit.memory.notes.text.statements import Statement, list_lemmas
from beliefkit.memory.repository.note_index import EMBEDDING_LEVEL, NoteLink
from beliefkit.models.protocol import PairEncoder

WEIGHTS_FILE = "classifier_weights.json"
MAX_COMPARED_NOTES = 3
MIN_SIMILARITY = 0.2
_MAX_STATEMENTS = 3


class Weights(NamedTuple):
    coefficients: Sequence[float]
    """One for each column of `build_features`."""
    doubt_threshold: float
    conflict_threshold: float


class _Case(NamedTuple):
    """A statement of an earlier note, which a later note may replace."""

    texts: tuple[str, str]
    link: NoteLink
    """Its relation is that of the rules."""


@cache
def load_weights() -> Weights:
    return Weights(**json.loads(files(__package__).joinpath(WEIGHTS_FILE).read_bytes()))


def build_features(
    encoder: PairEncoder, similarity: Similarity, pairs: Sequence[tuple[str, str]]
) -> NDArray[np.float32]:
    """Return a row for each pair of an earlier and a later text. The later one is the premise."""
    states = np.asarray(encoder.encode_pairs([(new, old) for old, new in pairs]))
    return np.column_stack([states, [similarity(*pair) for pair in pairs]]).astype(np.float32)


def classify_neighbours(
    neighbours: Mapping[Note, Sequence[Note]], encoder: PairEncoder, similarity: Similarity
) -> list[NoteLink]:
    """Compare each short note with its most similar `neighbours`. The links override those of the rules."""
    pairs = {
        tuple(sorted((note, other), key=lambda note: note.order))
        for note, others in neighbours.items()
        for other in _select_nearest_notes(note, others, similarity)
    }
    ordered_pairs = sorted(pairs, key=lambda pair: [note.order for note in pair])
    if not (cases := [case for old, new in ordered_pairs for case in _iter_cases(old, new, similarity)]):
        return []
    scores = build_features(encoder, similarity, [case.texts for case in cases]) @ load_weights().coefficients
    return [
        case.link._replace(relation=relation.value)
        for case, score in zip(cases, scores.tolist(), strict=True)
        if (relation := _select_relation(case, score)) or case.link.relation
    ]


def _select_relation(case: _Case, score: float) -> Relation:
    weights = load_weights()
    if score < weights.doubt_threshold:
        return Relation.COMPATIBLE
    is_conflict = score >= weights.conflict_threshold or case.link.relation == Relation.CONFLICT
    return Relation.CONFLICT if is_conflict else Relation.DOUBTFUL


def _select_nearest_notes(note: Note, others: Sequence[Note], similarity: Similarity) -> list[Note]:
    scores = {
        other: similarity(note.text, other.text)
        for other in others
        if note.is_short and other.is_short and other.fact.id != note.fact.id
    }
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:MAX_COMPARED_NOTES]
    return [other for other in ranked if scores[other] >= MIN_SIMILARITY]


def _iter_cases(old: Note, new: Note, similarity: Similarity) -> Iterator[_Case]:
    """Yield each statement of `old` that is open to doubt, with the most closely related one of `new`."""
    for digest, statement in list(old.statements.items())[:_MAX_STATEMENTS]:
        relation, _, successor_digest = max(
            (
                compare_statements(statement, other, similarity),
                len(statement.terms & other.terms),
                other_digest,
            )
            for other_digest, other in new.statements.items()
        )
        successor = new.statements[successor_digest]
        if not (
            _is_settled(statement, successor, relation)
            or _has_other_subject(statement, successor)
            or is_earlier_event(statement, successor, old.order[0])
        ):
            yield _Case(
                (old.text if len(old.statements) == 1 else statement.text, new.text),
                create_link((old, digest), (new, successor_digest), relation, EMBEDDING_LEVEL),
            )


def _is_settled(old: Statement, new: Statement, relation: Relation) -> bool:
    """Return whether the rules' `relation` stands. They are reliable if the wording is the same."""
    if relation == Relation.DOUBTFUL:
        # Being later does not make "I have never" more likely to be right.
        return new.is_denial_of_past
    return relation != Relation.COMPATIBLE and (relation == Relation.REPEAT or old.frame_key == new.frame_key)


def _has_other_subject(old: Statement, new: Statement) -> bool:
    """Return whether two speakers talk of themselves, or one wording gives two subjects a value each."""
    if old.speaker != new.speaker and (old.is_first_person or new.is_first_person):
        return True
    return (
        list_lemmas(old.frame) == list_lemmas(new.frame)
        and bool(old.subject_terms - new.subject_terms and new.subject_terms - old.subject_terms)
        and list_lemmas(old.value) != list_lemmas(new.value)
        and not new.has_cue
    )
