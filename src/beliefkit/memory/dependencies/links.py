"""Follow believed values to the entities that they name and, through the value index, back again."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, select

from beliefkit.common import limits
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.premises import compute_digest
from beliefkit.memory.core.rules import Rule, parse_rules
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import value_index
from beliefkit.memory.dependencies.expressions import Expression, parse_expression
from beliefkit.memory.dependencies.interpreter import Interpreter
from beliefkit.memory.repository.aliases import find_aliases
from beliefkit.memory.repository.belief_lookup import BeliefLookup, FactBelief
from beliefkit.memory.repository.cascades import compute_link_digest, list_link_steps
from beliefkit.memory.repository.names import find_all_similar_names
from beliefkit.memory.repository.namespace import NamespaceSession

_IN_NAMESPACE = value_index.c.namespace_id == bindparam("namespace")
_SELECT_ENTRIES = select(value_index.c.fact_id, value_index.c.digest).where(
    _IN_NAMESPACE, InJsonArray(value_index.c.fact_id, "facts")
)
_SELECT_HOLDERS = select(value_index.c.fact_id).where(
    _IN_NAMESPACE, InJsonArray(value_index.c.digest, "digests")
)
_SELECT_FIRST_HOLDERS = (
    select(value_index.c.fact_id)
    .where(_IN_NAMESPACE, value_index.c.digest == bindparam("digest"))
    .order_by(value_index.c.fact_id)
    .limit(bindparam("most"))
)
_DELETE_ENTRY = delete(value_index).where(
    _IN_NAMESPACE, value_index.c.digest == bindparam("digest"), value_index.c.fact_id == bindparam("fact")
)

IndexEntry = tuple[int, int]
"""A fact's id, and the digest of one of its values."""


class LinkGraph:
    """The links among a namespace's entities under its constraints. It is valid until a belief changes."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self.namespace, self.lookup = namespace, BeliefLookup(namespace)
        # The schema of a merged key does not apply, so neither do its constraints.
        self.rules = [
            rule
            for rule in parse_rules(namespace.dependencies)
            if rule.kind == "forbid" or self.resolve_key(rule.name) == rule.name
        ]
        self._entities_by_name: dict[str, list[str]] = {}

    def resolve_key(self, key: str) -> str:
        return self.namespace.resolve_name(KEY, key)

    def resolve_keys(self, keys: Iterable[str]) -> list[str]:
        return list(map(self.resolve_key, keys))

    def list_members(self, fact: FactBelief) -> list[Any]:
        """Return the members of a believed list, or else the believed value."""
        comparator, value = self.lookup.get_schema(fact).comparator, fact.belief["value"]
        if isinstance(comparator, ListComparator):
            return comparator.split_members(value)
        return value if isinstance(value, list) else [value]

    def bind_entity(self, entity: str, keys: Sequence[str]) -> tuple[Interpreter, list[FactBelief]]:
        """Return an interpreter for the beliefs of `entity` on `keys`, and the facts that have one."""
        self.lookup.prefetch_names((entity, key) for key in keys)
        facts = {key: fact for key in keys if (fact := self.lookup.find_believed_fact(entity, key))}
        values, comparators = {}, {}
        for key, fact in facts.items():
            comparators[key], values[key] = self.lookup.get_schema(fact).comparator, fact.belief["value"]
            if isinstance(comparator := comparators[key], ListComparator):
                comparators[key], values[key] = comparator.member_comparator, self.list_members(fact)
        return Interpreter(values, comparators, self.namespace.now), list(facts.values())

    def list_linked_names(self, fact: FactBelief, step: Expression | None = None) -> list[str]:
        """Return the entity names in the value of `fact`, or in the part of it that `step` selects."""
        members = self.list_members(fact)
        if step:
            selected = self.bind_entity(fact.entity, step.keys)[0].evaluate_expression(step)
            members = selected if isinstance(selected, list) else [selected]
        names = {fold_scalar(member) for member in members if type(member) in (str, int, float)}
        return sorted(name for name in names if 0 < len(name) <= limits.NAME_BYTES)

    def list_linked_entities(self, fact: FactBelief, step: Expression | None = None) -> list[str]:
        """Return the entities that `list_linked_names` names, ignoring case and spacing as values do."""
        names = self.list_linked_names(fact, step)
        if missing_names := [name for name in names if name not in self._entities_by_name]:
            self._entities_by_name.update({name: [] for name in missing_names})
            for candidate in find_all_similar_names(self.namespace, ENTITY, missing_names):
                if (entities := self._entities_by_name.get(fold_scalar(candidate))) is not None:
                    entities.append(self.namespace.resolve_name(ENTITY, candidate))
        return sorted({entity for name in names for entity in self._entities_by_name[name]})

    def list_entity_names(self, entities: Collection[str]) -> list[str]:
        return [*entities, *(alias.name for alias in find_aliases(self.namespace, ENTITY, entities))]

    def find_linking_ids(self, step: str, entities: Collection[str]) -> list[int]:
        """Return the ids of the facts that link to any of `entities`. `step` is from `list_link_steps`."""
        digests = encode_json_array(
            compute_link_digest(step, name) for name in self.list_entity_names(entities)
        )
        return self.namespace.tx.fetch_column(_SELECT_HOLDERS, namespace=self.namespace.id, digests=digests)

    def find_holder_ids(self, digest: int, limit: int) -> list[int]:
        """Return the lowest `limit` ids of the facts that have the value `digest`."""
        return self.namespace.tx.fetch_column(
            _SELECT_FIRST_HOLDERS, namespace=self.namespace.id, digest=digest, most=limit
        )

    def list_unique_digests(self, fact: FactBelief) -> list[int]:
        """Return the digest of each value of `fact` that no other entity may have."""
        schema = self.lookup.get_schema(fact)
        comparator, members = schema.comparator, [fact.belief["value"]]
        if schema.many or isinstance(comparator, ListComparator):
            members = self.list_members(fact)
        comparator = comparator.member_comparator if isinstance(comparator, ListComparator) else comparator
        return [compute_digest(["unique", fact.key, comparator.to_token(member)]) for member in members]

    def compute_entries(self, facts: Iterable[FactBelief]) -> set[IndexEntry]:
        """Return the entries that the value index must have for `facts`."""
        return {
            (fact.id, digest)
            for fact in facts
            if fact.belief
            for rule in self.rules
            for digest in self._iter_digests(rule, fact)
        }

    def load_entries(self, fact_ids: Iterable[int]) -> set[IndexEntry]:
        return set(
            self.namespace.tx.fetch_rows(
                _SELECT_ENTRIES, namespace=self.namespace.id, facts=encode_json_array(fact_ids)
            )
        )

    def update_entries(self, fact_ids: Collection[int]) -> set[int]:
        """Update the value index for `fact_ids`. Return the facts that may gain or lose a duplicate."""
        tx, namespace_id = self.namespace.tx, self.namespace.id
        stored, expected = (
            self.load_entries(fact_ids),
            self.compute_entries(self.lookup.load_by_ids(fact_ids)),
        )
        has_unique_rule = any(rule.kind == "unique" for rule in self.rules)
        digests = {digest for _, digest in stored ^ expected if has_unique_rule}
        # Only a value's sole holder, before or after the update, can change its status.
        holders = [self.find_holder_ids(digest, 2) for digest in digests]
        tx.execute_many(
            _DELETE_ENTRY,
            [{"namespace": namespace_id, "fact": id, "digest": digest} for id, digest in stored - expected],
        )
        tx.insert_many(
            value_index,
            ("namespace_id", "fact_id", "digest"),
            [(namespace_id, *entry) for entry in expected - stored],
        )
        holders += [self.find_holder_ids(digest, 2) for digest in digests & {d for _, d in stored - expected}]
        return {ids[0] for ids in holders if len(ids) == 1}

    def _iter_digests(self, rule: Rule, fact: FactBelief) -> Iterator[int]:
        if rule.kind == "unique":
            yield from self.list_unique_digests(fact) if fact.key == rule.name else ()
            return
        steps = [*map(parse_expression, rule.path)] if rule.kind == "forbid" else [None] * len(rule.keys)
        for index, (step, step_id) in enumerate(zip(steps, list_link_steps(rule), strict=True)):
            if fact.key == self.resolve_key(step.keys[0] if step else rule.keys[index]):
                yield from (compute_link_digest(step_id, name) for name in self.list_linked_names(fact, step))
