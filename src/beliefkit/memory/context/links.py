"""Load the links that lead away from a name: its facts, the notes about it, and what mentions it."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from beliefkit.api.results import Belief
from beliefkit.memory.context.mentions import NameTerms, extract_name_terms, parse_mentions
from beliefkit.memory.context.passages import FocusedNote, iter_sentences
from beliefkit.memory.context.query_cues import shorten_terms
from beliefkit.memory.context.rivals import RivalFilter
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.tokenizer import extract_index_terms
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.denied_facts import list_contested_removals
from beliefkit.memory.reads.entity_beliefs import has_notes, load_latest_rows
from beliefkit.memory.reads.note_texts import NoteText, load_note_texts
from beliefkit.memory.reads.recall import RetrievalSnapshot
from beliefkit.memory.repository.names import resolve_entity_mentions

_MAX_REMOVALS = 200
_MAX_LIST_MEMBERS = 30
_MAX_LOADED_MENTIONS = 150
"""Number of the most relevant beliefs with a name's terms that are searched for links."""
_MAX_SUBJECT_NOTES, _MAX_OBJECT_NOTES = 24, 12
"""Number of links from notes that have a name as their subject, and from those that only mention it."""
MAX_SENTENCE_LENGTH = 200
"""A longer sentence relates too many things to be one link."""
_MAX_NAME_LENGTH = 100
_MAX_SCANNED_LENGTH = 2_000


class Node(NamedTuple):
    """A name, and the entity that it refers to, if any."""

    name: NameTerms
    entity: str | None

    @classmethod
    def from_entity(cls, entity: str) -> "Node":
        return cls(extract_name_terms(entity.rpartition("/")[2]), entity)


class Link(NamedTuple):
    belief: Belief
    similarity: float
    """The semantic similarity of `belief` to the query."""
    targets: Sequence[Node]
    stems: tuple[str, ...] | None = None
    """For a note, the stems of its sentence without the names. They have the role of a fact's key."""
    is_backward: bool = False
    """Whether the link leads from a value or an object to its entity or subject."""


class LinkLoader:
    """Loads and caches links. `prefixes` are name prefixes, such as `person/`, that values tend to omit."""

    def __init__(self, recall: RetrievalSnapshot, rival_filter: RivalFilter, prefixes: Sequence[str]) -> None:
        self._rival_filter = rival_filter
        self._recall, self._namespace, self._prefixes = recall, recall.namespace, prefixes
        self._entity_links: dict[str, list[Link]] = {}
        self._mention_links: dict[NameTerms, list[Link]] = {}

    @cached_property
    def has_notes(self) -> bool:
        return has_notes(self._namespace)

    def load_entity_links(self, entity: str) -> list[Link]:
        """Return a link for each of the latest beliefs of `entity`. Those of its notes have no targets."""
        if entity not in self._entity_links:
            rows = load_latest_rows(self._namespace, entity)
            beliefs = [Belief.model_validate_json(row.belief) for row in rows]
            removals = list_contested_removals(self._namespace, entity)[:_MAX_REMOVALS]
            beliefs += [Belief.model_validate(document) for _, document in removals]
            fact_ids = [*(row.fact_id for row in rows), *(fact_id for fact_id, _ in removals)]
            texts = [list_value_texts(belief) for belief in beliefs]
            nodes = self._resolve_nodes({text for belief_texts in texts for text in belief_texts})
            self._entity_links[entity] = [
                Link(belief, similarity, [nodes[text] for text in belief_texts if text in nodes])
                for belief, similarity, belief_texts in zip(
                    beliefs, self._recall.score_similarity(fact_ids), texts, strict=True
                )
            ]
        return self._entity_links[entity]

    def load_mention_links(self, name: NameTerms) -> list[Link]:
        """Return a link for each note that mentions `name`, and for each fact that has it as a value."""
        if name not in self._mention_links:
            self._mention_links[name] = self._build_mention_links(name) if name else []
        return self._mention_links[name]

    def build_note_link(self, note: Belief, terms: Collection[str]) -> Link | None:
        """Return a link to the names in the sentence of `note` that contains the most `terms`."""
        offset, sentence = max(
            iter_sentences(str(note.value)),
            key=lambda pair: len(set(extract_index_terms(pair[1])).intersection(terms)),
            default=(0, ""),
        )
        if len(sentence) > MAX_SENTENCE_LENGTH:
            return None
        nodes = self._resolve_nodes(parse_mentions(sentence).texts)
        return _build_sentence_link(FocusedNote.from_note(note, offset), sentence, 0, nodes, None)

    def _build_mention_links(self, name: NameTerms) -> list[Link]:
        fact_ids = self._recall.find_facts([name], _MAX_LOADED_MENTIONS)
        notes = load_note_texts(self._namespace, fact_ids)
        sentences = _select_sentences(notes, name)
        note_ids = {note.fact_id for note in notes}
        fact_ids = [fact_id for fact_id in fact_ids if fact_id in sentences or fact_id not in note_ids]
        similarities = dict(zip(fact_ids, self._recall.score_similarity(fact_ids), strict=True))
        nodes = self._resolve_nodes(
            {text for _, sentence in sentences.values() for text in parse_mentions(sentence).texts}
        )
        links = []
        for fact_id, belief_json in load_beliefs(self._namespace, fact_ids):
            if fact_id not in sentences:
                belief = Belief.model_validate_json(belief_json)
                if name in map(extract_name_terms, list_value_texts(belief)):
                    targets = [Node.from_entity(belief.entity)]
                    links.append(Link(belief, similarities[fact_id], targets, is_backward=True))
                continue
            offset, sentence = sentences[fact_id]
            note = FocusedNote.from_json(belief_json, offset)
            links.append(_build_sentence_link(note, sentence, similarities[fact_id], nodes, name))
        self._rival_filter.load_notes(link.belief for link in links)
        return [link for link in links if not self._rival_filter.is_replaced(link.belief)]

    def _resolve_nodes(self, texts: Collection[str]) -> dict[str, Node]:
        """Map each of `texts` that can lead to further links to its node."""
        entity_by_text = resolve_entity_mentions(self._namespace, texts)
        prefixed_names = {
            text: [prefix + text for prefix in self._prefixes] for text in texts if text not in entity_by_text
        }
        if candidate_names := {name for names in prefixed_names.values() for name in names}:
            entity_by_name = resolve_entity_mentions(self._namespace, candidate_names)
            for text, names in prefixed_names.items():
                if len(matches := {entity_by_name[name] for name in names if name in entity_by_name}) == 1:
                    entity_by_text[text] = matches.pop()
        return {
            text: Node(extract_name_terms(text[:_MAX_NAME_LENGTH]), entity_by_text.get(text))
            for text in texts
            if text in entity_by_text or (self.has_notes and len(text) <= _MAX_NAME_LENGTH)
        }


def list_value_texts(belief: Belief) -> list[str]:
    values = belief.value[:_MAX_LIST_MEMBERS] if isinstance(belief.value, list) else [belief.value]
    return [] if is_note(belief.key) else [value.strip() for value in values if isinstance(value, str)]


def _select_sentences(notes: Sequence[NoteText], name: NameTerms) -> dict[int, tuple[int, str]]:
    """Map the ids of the first `notes` that mention `name` to the offset and the text of that sentence.

    A long note mentions many names in passing, so only its statements about `name` count.
    """
    selected: dict[int, tuple[int, str]] = {}
    counts = Counter[bool]()
    for note in notes:
        for offset, sentence in iter_sentences(note.text[:_MAX_SCANNED_LENGTH]):
            # This avoids parsing the sentences that end with a common object, once there are enough of them.
            is_last = not name.isdisjoint(extract_index_terms(sentence.rsplit(maxsplit=1)[-1]))
            if len(sentence) > MAX_SENTENCE_LENGTH or (is_last and counts[False] >= _MAX_OBJECT_NOTES):
                continue
            if not name.issubset(term for word in sentence.split() for term in extract_index_terms(word)):
                continue
            mentions = parse_mentions(sentence)
            is_subject = mentions.subject == name
            is_link = len(note.text) <= MAX_SENTENCE_LENGTH or (is_subject and sentence[-1] == ".")
            max_count = _MAX_SUBJECT_NOTES if is_subject else _MAX_OBJECT_NOTES
            if is_link and name in mentions.names and counts[is_subject] < max_count:
                selected[note.fact_id] = offset, sentence
                counts[is_subject] += 1
                break
    return selected


def _build_sentence_link(
    note: Belief, sentence: str, similarity: float, nodes: dict[str, Node], origin: NameTerms | None
) -> Link:
    mentions = parse_mentions(sentence)
    targets = [nodes[text] for text in mentions.texts if text in nodes]
    terms = set(extract_index_terms(sentence)).difference(*(mentions.names if origin else ()))
    return Link(
        note,
        similarity,
        [node for node in targets if not (origin and (node.name <= origin or origin <= node.name))],
        shorten_terms(terms),
        is_backward=origin is not None and mentions.subject != origin,
    )
