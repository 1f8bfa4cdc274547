"""Remove erased names and values from the premises of the claims that remain."""

from collections.abc import Collection, Sequence
from typing import Any

from pydantic_core import from_json
from sqlalchemy import bindparam, select, update

from beliefkit.api.results import DerivedFact
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.premises import RecordedPremise, encode_premises, is_same_value, parse_premises
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.dependencies.premise_graph import find_dependent_facts
from beliefkit.memory.repository import cascades
from beliefkit.memory.repository.belief_lookup import BeliefLookup, FactBelief
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.step_queue import enqueue_step, load_fact_names, register_step

MAX_DERIVED_FACTS = 1_000
_FACTS_PER_STEP = 200
_HAS_PREMISES = claims.c.premises.is_not(None)
_SELECT_CONCLUSION_IDS = (
    select(claims.c.fact_id)
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(_HAS_PREMISES, facts.c.namespace_id + 0 == bindparam("namespace"))
    .distinct()
)
_SELECT_PREMISES = select(*claims.c["id", "fact_id", "premises"]).where(
    InJsonArray(claims.c.fact_id, "facts"), _HAS_PREMISES
)
_SELECT_VALUES = select(claims.c.value).where(claims.c.fact_id == bindparam("fact")).distinct()
_UPDATE_PREMISES = update(claims).where(claims.c.id == bindparam("claim")).values(bind_parameters("premises"))


def list_derived_facts(
    namespace: NamespaceSession, affected_ids: Collection[int], erased_ids: Collection[int]
) -> list[DerivedFact]:
    """Return the first facts, other than `erased_ids`, that were derived from the facts `affected_ids`."""
    if namespace.dependencies is None:
        return []
    names = [
        row[:2] for batch in split_batches(list(affected_ids)) for row in load_fact_names(namespace, batch)
    ]
    derived = sorted(
        fact[1:3] for fact in find_dependent_facts(namespace, names) if fact.id not in erased_ids
    )
    return [DerivedFact(entity=entity, key=key) for entity, key in derived[:MAX_DERIVED_FACTS]]


def enqueue_premise_redaction(namespace: NamespaceSession) -> None:
    """Queue `redact_premises` for every conclusion. Call it after queueing the steps that erase claims.

    The premises of the erased facts alone would not do: after an unmerge, a premise may quote another fact.
    """
    if namespace.dependencies is not None:
        fact_ids = namespace.tx.fetch_column(_SELECT_CONCLUSION_IDS, namespace=namespace.id)
        for batch in split_batches(fact_ids, _FACTS_PER_STEP):
            enqueue_step(namespace, redact_premises, batch)


@register_step("redact_premises")
def redact_premises(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Clear each premise's names if its fact no longer exists, and its value if no claim there has it."""
    existing_ids = encode_json_array(id for *_, id in load_fact_names(namespace, fact_ids))
    rows, redactor = namespace.tx.fetch_rows(_SELECT_PREMISES, facts=existing_ids), _Redactor(namespace)
    redacted = {
        text: encode_premises(map(redactor.redact_premise, parse_premises(text)))
        for text in {row.premises for row in rows}
    }
    changed_rows = [row for row in rows if redacted[row.premises] != row.premises]
    namespace.tx.execute_many(
        _UPDATE_PREMISES, [{"claim": row.id, "premises": redacted[row.premises]} for row in changed_rows]
    )
    cascades.enqueue_saved_facts(namespace, [row.fact_id for row in changed_rows])


class _Redactor:
    def __init__(self, namespace: NamespaceSession) -> None:
        self._tx, self._lookup = namespace.tx, BeliefLookup(namespace)
        self._values: dict[int, list[Any]] = {}

    def redact_premise(self, premise: RecordedPremise) -> RecordedPremise:
        fact = premise.fact_name and self._lookup.find_fact(*premise.fact_name)
        if not fact:
            return RecordedPremise(None, None, None)
        return (
            premise
            if premise.value is None
            else premise._replace(value=self._find_value(fact, premise.value))
        )

    def _find_value(self, fact: FactBelief, recorded: Any) -> Any:
        """Return `recorded` as the remaining claims on `fact` spell it, or None if they do not contain it."""
        if fact.id not in self._values:
            self._values[fact.id] = list(map(from_json, self._tx.fetch_column(_SELECT_VALUES, fact=fact.id)))
        schema, values = self._lookup.get_schema(fact), self._values[fact.id]
        if encode_json(recorded) in map(encode_json, values):
            return recorded
        same_values = [value for value in values if is_same_value(schema, recorded, value)]
        return same_values[0] if same_values else recorded if self._is_composed(fact, recorded) else None

    def _is_composed(self, fact: FactBelief, value: Any) -> bool:
        """Return whether `value` is a list whose members all occur in the claims on `fact`."""
        comparator, members = self._lookup.get_schema(fact).comparator, []
        for claimed in self._values[fact.id]:
            if isinstance(comparator, ListComparator):
                members += comparator.split_members(claimed)
            else:
                members += [claimed, *claimed] if isinstance(claimed, list) else [claimed]
        return isinstance(value, list) and set(map(encode_json, value)) <= set(map(encode_json, members))
