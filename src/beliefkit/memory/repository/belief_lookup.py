"""Cached lookups of current beliefs by name or id, for the rules that span several facts."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.values import Document
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, facts
from beliefkit.memory.repository.keys import load_key_schema
from beliefkit.memory.repository.namespace import FactName, NamespaceSession, split_batches
from beliefkit.memory.repository.rendering import render_documents

_SELECT_FACTS = (
    select(*facts.c["id", "entity", "key"], *beliefs.c["fact_id", "document", "typed"])
    .outerjoin(beliefs, beliefs.c.fact_id == facts.c.id)
    # Adding 0 makes the planner use the id index instead of scanning the namespace.
    .where(InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
)


class FactBelief(NamedTuple):
    id: int
    entity: str
    key: str
    belief: Document
    """Empty if the fact has no belief."""


class BeliefLookup:
    """Loads facts with their stored beliefs. It is valid until a belief changes."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self.namespace = namespace
        self._by_name: dict[FactName, FactBelief | None] = {}
        self._schemas: dict[str, KeySchema] = {}

    def load_by_ids(self, fact_ids: Iterable[int]) -> list[FactBelief]:
        """Return those of `fact_ids` that exist in the namespace, in id order."""
        tx, loaded = self.namespace.tx, list[FactBelief]()
        for batch in split_batches(list(fact_ids)):
            rows = tx.fetch_rows(_SELECT_FACTS, facts=encode_json_array(batch), namespace=self.namespace.id)
            believed = [row for row in rows if row.document or row.typed]
            documents = dict(zip([row.id for row in believed], render_documents(tx, believed), strict=True))
            loaded += [
                FactBelief(row.id, row.entity, row.key, from_json(documents.get(row.id, "{}")))
                for row in rows
            ]
        self._by_name.update({(fact.entity, fact.key): fact for fact in loaded})
        return sorted(loaded, key=lambda fact: fact.id)

    def prefetch_names(self, names: Iterable[FactName]) -> None:
        resolved_names = {self.namespace.resolve_fact(*name) for name in names}
        if missing_names := [name for name in resolved_names if name not in self._by_name]:
            self._by_name.update(dict.fromkeys(missing_names))
            self.load_by_ids(self.namespace.map_fact_ids(missing_names).values())

    def find_fact(self, entity: str, key: str) -> FactBelief | None:
        """Return the fact that the names resolve to, with or without a belief."""
        if (name := self.namespace.resolve_fact(entity, key)) not in self._by_name:
            self.prefetch_names([name])
        return self._by_name[name]

    def find_believed_fact(self, entity: str, key: str) -> FactBelief | None:
        fact = self.find_fact(entity, key)
        return fact if fact and fact.belief else None

    def override_belief(self, fact: FactBelief) -> None:
        """Make lookups by name return `fact`, such as a belief as of an earlier time."""
        self._by_name[fact.entity, fact.key] = fact

    def get_schema(self, fact: FactBelief) -> KeySchema:
        """Return the schema of `fact`, which is multi-valued if its belief has added members."""
        if fact.key not in self._schemas:
            self._schemas[fact.key] = load_key_schema(self.namespace, fact.key)
        schema, value = self._schemas[fact.key], fact.belief.get("value")
        members = [member["value"] for member in fact.belief.get("members", ()) if member["believed"]]
        is_list_schema = isinstance(schema.comparator, ListComparator)
        return schema._replace(many=True) if members and members == value and not is_list_schema else schema
