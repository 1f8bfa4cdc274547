"""Count imported claims that match, differ from or add to stored facts. This module is read-only."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse, pairwise
from operator import ne

import numpy as np
from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Overlap
from beliefkit.common.arrays import sort_rows
from beliefkit.memory.core.comparators import Comparator, ListComparator
from beliefkit.memory.core.enums import ENTITY, KEY, NAME_KINDS
from beliefkit.memory.core.names import build_similar_name_warnings
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.values import encode_json, parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, facts
from beliefkit.memory.importers.claim_batch import ClaimBatch
from beliefkit.memory.reads.changes import load_believed_values
from beliefkit.memory.repository.diagnostics import describe_unmatched_settings
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.names import find_all_similar_names
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

_Statement = tuple[str, str, int | None]
"""The value, source and `observed_at` of a claim."""
_SELECT_KNOWN_ENTITIES = (
    select(facts.c.entity)
    .where(facts.c.namespace_id == bindparam("namespace"), InJsonArray(facts.c.entity, "entities"))
    .distinct()
)
_SELECT_ENTITIES_WITH_BELIEFS = (
    select(facts.c.entity)
    .join(beliefs, beliefs.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"))
)
_SELECT_ANY_BELIEF = _SELECT_ENTITIES_WITH_BELIEFS.limit(1)
_SELECT_MATCHED_ENTITIES = _SELECT_ENTITIES_WITH_BELIEFS.where(
    InJsonArray(facts.c.entity, "entities")
).distinct()


class OverlapAnalyzer:
    """Compares imported claims with stored facts, in time proportional to the size of the file."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self._namespace = namespace
        self._has_facts = namespace.has_more_facts_than(0)
        self._schemas: dict[str, KeySchema] = {}
        self._entities: dict[str, bool] = {}
        """Maps each imported entity to whether the store has a fact about it."""
        self._agreed_count = self._differed_count = 0
        self._new_count = 0
        self.keys: dict[str, None] = {}
        self.sources: dict[str, None] = {}
        """An ordered set, like `keys`, in file order."""
        self.claim_count = 0
        self.has_overlap = False
        """Whether the file has a claim on a stored fact."""

    def analyze_batches(
        self, batches: Iterable[ClaimBatch], pause: Callable[[], None] = lambda: None
    ) -> Iterator[ClaimBatch]:
        """Yield `batches` with aliases resolved, and update the counts. `pause` is called between queries."""
        for batch in map(self._resolve_aliases, batches):
            self.claim_count += len(batch)
            self.keys |= dict.fromkeys(batch["key"].list_used_cells())
            self.sources |= dict.fromkeys(batch["source"].list_used_cells())
            new_entities = list(filterfalse(self._entities.__contains__, batch["entity"].list_used_cells()))
            self._entities |= dict.fromkeys(new_entities, False)
            for entities in split_batches(new_entities) if self._has_facts else ():
                known_entities = self._namespace.tx.fetch_column(
                    _SELECT_KNOWN_ENTITIES, namespace=self._namespace.id, entities=encode_json_array(entities)
                )
                self._entities |= dict.fromkeys(known_entities, True)
            self._new_count += len(batch)
            if self._has_facts:
                self._compare_batch(batch.select_rows(batch["entity"].test_cells(self._entities.get)), pause)
            pause()
            yield batch

    def _resolve_aliases(self, batch: ClaimBatch) -> ClaimBatch:
        """Resolve the names, keeping the originals in `made_under` so that a merge can be undone."""
        if not self._namespace.has_aliases:
            return batch
        resolved, is_renamed = {}, np.zeros(len(batch), np.bool_)
        for kind, field in enumerate(NAME_KINDS):
            codes, names = batch[field]
            resolved[field] = batch[field].map_cells(partial(self._namespace.resolve_name, kind))
            is_renamed |= np.fromiter(map(ne, names, resolved[field].cells), np.bool_, len(names))[codes]
        rows = is_renamed & ~batch["made_under"].test_cells(bool)
        originals = batch.select_rows(rows).encode_facts().map_cells(encode_json)
        return batch.with_columns(**resolved, made_under=batch["made_under"].replace_rows(rows, originals))

    def iter_warnings(self) -> Iterator[str]:
        yield from build_similar_name_warnings(
            "entities", self._find_similar_names(ENTITY, self._entities), self._entities
        )
        keys = [key for key in self.keys if not is_note(key)]
        similar_keys = self._find_similar_names(KEY, keys)
        yield from build_similar_name_warnings("keys", similar_keys, keys)
        if settings_warning := describe_unmatched_settings(
            self._namespace, similar_keys, set(keys) - similar_keys
        ):
            yield settings_warning

    def summarize_overlap(self) -> Overlap | None:
        """Return the overlap counts, or None if the file has no claims or the store has no beliefs."""
        tx, namespace_id = self._namespace.tx, self._namespace.id
        if not (self.claim_count and tx.fetch_scalar(_SELECT_ANY_BELIEF, namespace=namespace_id)):
            return None
        known_entities = [entity for entity, is_known in self._entities.items() if is_known]
        matched_batches = (
            tx.fetch_rows(_SELECT_MATCHED_ENTITIES, namespace=namespace_id, entities=encode_json_array(batch))
            for batch in split_batches(known_entities)
        )
        return Overlap(
            entities=len(self._entities),
            matched_entities=sum(map(len, matched_batches)),
            columns=len(self.keys),
            matched_columns=len(self._find_similar_names(KEY, self.keys).intersection(self.keys)),
            agreed=self._agreed_count,
            differed=self._differed_count,
            new=self._new_count,
        )

    def _find_similar_names(self, kind: int, names: Iterable[str]) -> set[str]:
        return find_all_similar_names(self._namespace, kind, list(names)) if self._has_facts else set()

    def _compare_batch(self, batch: ClaimBatch, pause: Callable[[], None]) -> None:
        codes, fact_names = batch.encode_facts()
        order, stops = sort_rows(codes), np.cumsum(np.bincount(codes)).tolist()
        fields = (
            batch[field].select_rows(order).list_row_cells() for field in ("value", "source", "observed_at")
        )
        statements = list(zip(*fields, strict=True))
        spans = dict(zip(fact_names, pairwise([0, *stops]), strict=True))
        for names in split_batches(fact_names):
            name_by_id = {id: name for name, id in self._namespace.map_fact_ids(names).items()}
            self.has_overlap |= bool(name_by_id)
            for fact_id, value in load_believed_values(self._namespace, list(name_by_id)).items():
                start, stop = spans[name := name_by_id[fact_id]]
                schema = self._get_schema(name[KEY], fact_id)
                self._count_values(statements[start:stop], schema, value)
            pause()

    def _count_values(
        self, statements: Sequence[_Statement], schema: KeySchema, believed_value: object
    ) -> None:
        believed_tokens = schema.get_believed_tokens(believed_value)
        self._new_count -= len(statements)
        for token in _tokenize_values(statements, schema.comparator):
            if token in believed_tokens or any(
                schema.comparator.is_agreeing(token, believed_token) for believed_token in believed_tokens
            ):
                self._agreed_count += 1
            elif schema.many:
                self._new_count += 1
            else:
                self._differed_count += 1

    def _get_schema(self, key: str, fact_id: int) -> KeySchema:
        if key not in self._schemas:
            self._schemas[key] = FactLoader(self._namespace).load_facts([fact_id])[0].schema
        return self._schemas[key]


def _tokenize_values(statements: Sequence[_Statement], comparator: Comparator) -> list[str]:
    """Return one normalized token per claimed value. A source's rows for a list form one value."""
    if not isinstance(comparator, ListComparator):
        return [parse_stored_value(value, comparator).token for value, _, _ in statements]
    lists: dict[object, list[object]] = {}
    for value, source, observed_at in statements:
        lists.setdefault((source, observed_at), []).extend(comparator.split_members(from_json(value)))
    return list(map(comparator.to_token, lists.values()))
