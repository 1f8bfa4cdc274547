"""Look up the stored facts relevant to a message, including changes pending from earlier messages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Belief
from beliefkit.common import limits
from beliefkit.memory.context.seeds import find_named_entities
from beliefkit.memory.core.enums import ADDITION, DENIAL
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.notes import NOTE_PREFIX, is_note
from beliefkit.memory.core.timestamps import to_micros
from beliefkit.memory.core.values import normalize_value
from beliefkit.memory.db.queries import build_range_filter
from beliefkit.memory.db.tables import beliefs, facts
from beliefkit.memory.extraction.keys import is_key_mentioned
from beliefkit.memory.extraction.speaker import find_speaker_entity
from beliefkit.memory.reads.beliefs import read_beliefs
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.search.searcher import Searcher

FactName = tuple[str, str]

_MAX_SEARCH_HITS = 30
_MAX_ENTITIES = 10
_SELECT_ENTITY_KEYS = (
    select(facts.c.key)
    .outerjoin(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"), facts.c.entity == bindparam("entity"))
    .where(~build_range_filter(facts.c.key, NOTE_PREFIX, f"{NOTE_PREFIX}g"))
    .order_by(beliefs.c.observed_at.desc().nulls_last(), facts.c.key)
    .limit(500)
)


class CurrentValues(NamedTuple):
    values: Sequence[Any] = ()
    is_multivalued: bool = False
    valid_from: int | None = None
    """The start time that the speaker gave."""

    @classmethod
    def from_belief(cls, belief: Belief | None) -> "CurrentValues":
        if belief is None:
            return cls()
        is_list = bool(belief.members) and isinstance(belief.value, list)
        valid_from = to_micros(belief.valid_from) if belief.valid_from else None
        return cls(belief.value if is_list else [belief.value], is_list, valid_from)

    def has_value(self, value: Any) -> bool:
        return normalize_value(value) in map(normalize_value, self.values)


class KnownFacts:
    """Reads stored facts. Each lookup has its own transaction, so none is open during a model call."""

    def __init__(self, open_namespace: SessionFactory, searcher: Searcher, source: str) -> None:
        self._open_namespace, self._searcher = open_namespace, searcher
        self._source = fold_case(source)
        self._pending: dict[FactName, CurrentValues] = {}
        with open_namespace("read") as namespace:
            self.speaker = find_speaker_entity(namespace, source)
            """The entity that "I" refers to."""
            self._atomic_keys = {
                key for key, schema in load_schemas(namespace).items() if schema.list or schema.quantity
            }

    def find_relevant_facts(self, text: str, about: str | None) -> list[FactName]:
        """Return the facts that `text` may refer to, most probable first."""
        query = text[-limits.QUERY_LENGTH :]
        hits = self._searcher.search(self._open_namespace, query, limit=_MAX_SEARCH_HITS)
        with self._open_namespace("read") as namespace:
            mentioned_entities = find_named_entities(namespace, query, {hit.entity for hit in hits})
            entities = list(dict.fromkeys([about or self.speaker, self.speaker, *mentioned_entities]))[
                :_MAX_ENTITIES
            ]
            entity_facts = [
                (entity, key)
                for entity in entities
                for key in namespace.tx.fetch_column(
                    _SELECT_ENTITY_KEYS, namespace=namespace.id, entity=entity
                )
            ]
        candidates = [
            *((hit.entity, hit.key) for hit in hits if not is_note(hit.key)),
            *self._pending,
            *entity_facts,
        ]
        return sorted(dict.fromkeys(candidates), key=lambda fact: not is_key_mentioned(fact[1], text))

    def get_current_values(self, entity: str, key: str) -> CurrentValues:
        if (entity, key) in self._pending:
            return self._pending[entity, key]
        with self._open_namespace("read") as namespace:
            belief = next(iter(read_beliefs(namespace, entity, key)), None)
        is_from_speaker = belief is not None and fold_case(belief.source) == self._source
        return (
            CurrentValues.from_belief(belief)
            if is_from_speaker
            else CurrentValues.from_belief(belief)._replace(valid_from=None)
        )

    def is_atomic_key(self, key: str) -> bool:
        """Return whether the key's schema forbids additions and denials."""
        return key in self._atomic_keys

    def record_pending_claim(
        self, entity: str, key: str, kind: int, value: str, valid_from: int | None
    ) -> None:
        current, claimed_value = self.get_current_values(entity, key), from_json(value)
        other_values = [
            current_value
            for current_value in current.values
            if normalize_value(current_value) != normalize_value(claimed_value)
        ]
        if kind == DENIAL:
            self._pending[entity, key] = current._replace(values=other_values)
        elif not current.has_value(claimed_value):
            self._pending[entity, key] = (
                CurrentValues([*other_values, claimed_value], True)
                if kind == ADDITION
                else CurrentValues([claimed_value], valid_from=valid_from)
            )
