"""Load notes with their claims and statements."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from beliefkit.api.results import Belief
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.notes import build_note_key, is_note
from beliefkit.memory.core.search_text import hash_embedding_text
from beliefkit.memory.core.values import Document
from beliefkit.memory.notes.text.statements import MAX_SHORT_LENGTH, Statement, parse_statements
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches


@dataclass(eq=False)
class Note:
    """A note that has a belief."""

    namespace_id: int
    fact: FactState
    document: Document
    """The fields of the stored belief, which does not reflect the note's rivals."""

    @property
    def text(self) -> str:
        return str(self.document["value"])

    @property
    def is_one_clause(self) -> bool:
        return any(len(statement.text) == len(self.text.strip()) for statement in self.statements.values())

    @property
    def is_short(self) -> bool:
        """Whether it states something, in no more text than the classifier of replacements was trained on."""
        return len(self.text) <= MAX_SHORT_LENGTH and bool(self.statements)

    @cached_property
    def belief(self) -> Belief:
        return Belief.model_validate(self.document)

    @cached_property
    def order(self) -> tuple[int, int]:
        """The observation time and the id of the latest claim, by which a later note sorts higher."""
        claims = [claim for claim in self.fact.claims if claim.kind != RULING] or self.fact.claims
        return max((claim.observed_at, claim.id) for claim in claims)

    @cached_property
    def statements(self) -> dict[int, Statement]:
        """The note's statements, by a digest that is the same in every spelling of the note."""
        return {
            hash_parts(*fold_case(statement.text).split()): statement
            for statement in parse_statements(self.text, self.document["source"])
        }


class NoteLoader:
    """Loads and caches notes within one transaction."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self.namespace, self.fact_loader = namespace, FactLoader(namespace)
        self._notes: dict[int, Note | None] = {}

    def load_notes(self, fact_ids: Iterable[int]) -> dict[int, Note]:
        """Return the notes among `fact_ids` that have a belief."""
        fact_ids = list(fact_ids)
        for batch in split_batches([id for id in dict.fromkeys(fact_ids) if id not in self._notes]):
            self._notes |= dict.fromkeys(batch)
            for fact in self.fact_loader.load_facts(batch):
                document = fact.parse_belief() if is_note(fact.key) and fact.claims else None
                if document and (fact.ruling is None or is_text_of(document["value"], fact.key)):
                    self._notes[fact.id] = Note(self.namespace.id, fact, document)
                elif document:
                    self._notes[fact.id] = _build_overruled_note(self.namespace.id, fact, document)
        return {id: note for id in fact_ids if (note := self._notes[id])}


def is_text_of(value: object, key: str) -> bool:
    return isinstance(value, str) and bool(value.strip()) and build_note_key(value) == key


def _build_overruled_note(namespace_id: int, fact: FactState, document: Document) -> Note | None:
    """Return the note with its own text, so that a ruling for a rival's text counts for that rival."""
    entry = next((other for other in document["alternatives"] if is_text_of(other["value"], fact.key)), None)
    if entry is None:
        return None
    fields = {
        "value": entry["value"],
        "source": entry["sources"][0],
        "alternatives": [],
        "decided_by": "score",
    }
    return Note(namespace_id, fact, document | fields)


def hash_parts(*parts: object) -> int:
    return hash_embedding_text("\n".join(map(str, parts)))
