"""Select and rank the beliefs relevant to a query: paths from its names, direct hits, and preferences."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import sqrt

from beliefkit.api.results import Belief, Hit
from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.memory.context.links import MAX_SENTENCE_LENGTH, LinkLoader, Node
from beliefkit.memory.context.mentions import extract_name_terms, parse_mentions
from beliefkit.memory.context.passages import score_best_sentence, split_sentences
from beliefkit.memory.context.paths import Path, iter_paths
from beliefkit.memory.context.preferences import select_preferences
from beliefkit.memory.context.query_cues import QueryCoverage
from beliefkit.memory.context.rivals import RivalFilter
from beliefkit.memory.context.seeds import find_mentioned_names, find_named_entities
from beliefkit.memory.context.wordings import merge_wordings
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.reads.recall import RetrievalSnapshot

_MAX_PREFIXES = 8
_NAMED_START_SCORE, _ABOUT_START_SCORE = 1.0, 0.3
"""Initial path scores. Each query term that a key covers adds about 1."""
_DIRECT_MATCH_WEIGHT = 3.0
"""The score of a belief that matches the entire query by itself."""
_MIN_RELATIVE_SCORE = 0.4
"""Fraction of the best hit's score that a fact outside the paths must reach."""
_OTHER_SUBJECT_WEIGHT = 0.5
"""Weight of a sentence about a name that the query lacks, if the query has names."""
_SENTENCE_WEIGHT = 0.5
"""Share of a note's term score that comes from its best sentence, and not from all of its text."""
_MAX_RESCORED_LENGTH = 20_000
"""A longer note is not split. Its best sentence is assumed to have half of its matching terms."""
_MAX_STARTING_NOTES, _NOTE_START_WEIGHT = 3, 0.4
"""Paths also start at this many of the best notes, with this fraction of their scores."""
_SIMILARITY_QUERY_LENGTH = 1_000
"""Characters of a note that are used to search for similar notes."""
_OBJECT_QUESTION = re.compile(
    r"\b(?:who|whose|which|what)\b(?!.*\b(?:do|does|did)\b).{0,100}(?<!\bof)(?<!\bis)(?<!\bwas) $",
    re.IGNORECASE,
)
"""Matches the text before a name that is the object of a question about its subject."""

_ScoredGroup = tuple[float, Sequence[Belief]]


def check_about(about: str | Sequence[str] | None) -> list[str] | None:
    if about is None:
        return None
    names = about if isinstance(about, list | tuple | set) else [about]
    if len(names) > limits.CONTEXT_ABOUT:
        raise InvalidInput(f"A context can be about at most {limits.CONTEXT_ABOUT} entities. Specify fewer.")
    return [check_name("entity in about", name) for name in names]


def select_beliefs(
    recall: RetrievalSnapshot, query: str, subjects: Sequence[str], rival_filter: RivalFilter
) -> Iterator[Sequence[Belief]]:
    """Return groups of related beliefs, most relevant first. `subjects` are always relevant entities."""
    entity_spans = find_named_entities(recall.namespace, query, {hit.entity for hit in recall.hits})
    spans = {Node.from_entity(entity): span for entity, span in entity_spans.items()}
    name_spans = find_mentioned_names(query, recall.hits, entity_spans.values())
    spans |= {Node(name, None): span for name, span in name_spans.items()}
    starts = [
        Path(_ABOUT_START_SCORE, (), (Node(frozenset(), entity),), QueryCoverage.from_sides(query, ""))
        for entity in subjects
        if entity not in entity_spans
    ]
    starts += [_build_start(query, node, *span) for node, span in spans.items()]
    entity_starts = {entity: start for start in starts if (entity := start.nodes[0].entity)}
    scored_hits = _score_hits(recall, bool(spans), entity_starts)
    loader = LinkLoader(
        recall, rival_filter, _collect_prefixes([*entity_starts, *(hit.entity for hit in recall.hits)])
    )
    scored_notes = [(score, hit) for score, hit in scored_hits if is_note(hit.key)]
    current_notes = ((score, note) for score, note in scored_notes if not rival_filter.is_replaced(note))
    for score, note in islice(current_notes, _MAX_STARTING_NOTES):
        if link := loader.build_note_link(note, recall.term_weights):
            _, coverage = QueryCoverage.from_sides(query, "").match_stems(link.stems or ())
            starts += [
                Path(_NOTE_START_WEIGHT * score, (link.belief,), (target,), coverage)
                for target in link.targets
                if not target.name.issubset(recall.term_weights)
            ]
    ranked: list[_ScoredGroup] = [
        *iter_paths(loader, starts),
        *((score, (hit,)) for score, hit in scored_hits),
    ]
    ranked.sort(key=lambda pair: -pair[0])
    groups = [steps for _, steps in ranked]
    if scored_notes:
        best_note = scored_notes[0][1]
        index = next(index for index, group in enumerate(groups) if group[-1].key == best_note.key)
        groups.insert(index + 1, _find_follow_up_note(best_note, recall))
    for index, preference in select_preferences(recall, query, subjects) if loader.has_notes else ():
        groups.insert(index, (preference,))
    return iter(merge_wordings(groups, rival_filter.is_replaced))


def _build_start(query: str, node: Node, start: int, end: int) -> Path:
    # A longer name is less likely to match by chance.
    score = _NAMED_START_SCORE * sqrt(max(len(extract_name_terms(query[start:end])), 1))
    is_object = not query[end:].strip("?.! ") and bool(_OBJECT_QUESTION.search(query[:start][-200:]))
    return Path(score, (), (node,), QueryCoverage.from_sides(query[:start], query[end:]), is_object)


def _score_hits(
    recall: RetrievalSnapshot, query_has_names: bool, entity_starts: Mapping[str, Path]
) -> list[tuple[float, Hit]]:
    """Return the hits that are relevant enough, best first, with scores that compare with those of paths."""
    best_score = max((hit.score for hit in recall.hits), default=0)
    # If the query names an entity, require a high score from the facts of other entities.
    names_entity = any(start.nodes[0].name for start in entity_starts.values())
    min_score = max(_MIN_RELATIVE_SCORE * best_score, 0.5 if names_entity else 0)
    scored_hits = []
    for hit in recall.hits:
        start = entity_starts.get(hit.entity)
        if is_note(hit.key):
            score = _score_note(recall, hit, query_has_names)
        elif start and start.is_object and not start.coverage.match_key(hit.key)[0]:
            # The query asks what leads to this entity, and not for its own facts.
            continue
        elif start or hit.score >= min_score:
            score = hit.score
        else:
            continue
        scored_hits.append(((start.score if start else 0) + _DIRECT_MATCH_WEIGHT * score, hit))
    return sorted(scored_hits, key=lambda pair: -pair[0])


def _score_note(recall: RetrievalSnapshot, note: Hit, query_has_names: bool) -> float:
    text = str(note.value)
    if len(text) > _MAX_RESCORED_LENGTH:
        return note.score - (1 - recall.semantic_weight) * _SENTENCE_WEIGHT * note.words_score / 2
    if len(text) <= MAX_SENTENCE_LENGTH and len(split_sentences(text)) == 1:
        mentions = parse_mentions(text)
        is_about_other = mentions.subject and not any(
            name.issubset(recall.term_weights) for name in mentions.names
        )
        return note.score * (_OTHER_SUBJECT_WEIGHT if query_has_names and is_about_other else 1)
    lost_score = max(note.words_score - score_best_sentence(text, recall.term_weights), 0)
    return note.score - (1 - recall.semantic_weight) * _SENTENCE_WEIGHT * lost_score


def _collect_prefixes(entities: Sequence[str]) -> list[str]:
    """Return the name prefixes of `entities`, such as `person/`, which values tend to omit."""
    return list(dict.fromkeys(name[: name.rfind("/") + 1] for name in entities if "/" in name))[
        :_MAX_PREFIXES
    ]


def _find_follow_up_note(note: Belief, recall: RetrievalSnapshot) -> list[Belief]:
    """Return the most similar later note, in a list, since it may report a change in other words."""
    later_notes = (
        hit
        for hit in recall.search_terms(str(note.value)[:_SIMILARITY_QUERY_LENGTH])
        if is_note(hit.key) and hit.entity == note.entity
        if hit.observed_at and note.observed_at and hit.observed_at > note.observed_at
    )
    return list(islice(later_notes, 1))
