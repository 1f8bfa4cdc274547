"""Detect the beliefs that an operation has changed."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import ChangedBelief
from beliefkit.memory.core.typed_verdicts import unpack_belief
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

_SELECT_BELIEFS = (
    select(*beliefs.c["fact_id", "document", "typed"])
    .join(facts, facts.c.id == beliefs.c.fact_id)
    # Adding 0 makes the planner use the id index instead of scanning the namespace.
    .where(InJsonArray(beliefs.c.fact_id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
)
_SELECT_CLAIM_VALUES = select(claims.c.id, claims.c.value).where(InJsonArray(claims.c.id, "claims"))
_SELECT_FACT_NAMES = select(facts.c.id, facts.c.entity, facts.c.key).where(InJsonArray(facts.c.id, "facts"))


def load_believed_values(
    namespace: NamespaceSession, fact_ids: Sequence[int] | None = None
) -> dict[int, Any]:
    """Return the believed values of `fact_ids`, or of all facts, by fact id."""
    fact_ids = namespace.list_fact_ids() if fact_ids is None else fact_ids
    values = {}
    for batch in split_batches(fact_ids):
        rows = namespace.tx.fetch_rows(
            _SELECT_BELIEFS, facts=encode_json_array(batch), namespace=namespace.id
        )
        # A typed belief refers to the claim that has its value, so it need not be rendered.
        claim_ids = {
            row.fact_id: unpack_belief(row.typed).display_ids[0] for row in rows if row.document is None
        }
        texts = dict(
            namespace.tx.fetch_rows(_SELECT_CLAIM_VALUES, claims=encode_json_array(claim_ids.values()))
        )
        for id, document, _ in rows:
            values[id] = from_json(texts[claim_ids[id]]) if document is None else from_json(document)["value"]
    return values


def find_changed_beliefs(
    namespace: NamespaceSession, before: dict[int, Any], fact_ids: Sequence[int] | None = None
) -> list[ChangedBelief]:
    """Return the beliefs that differ from `before`, the `load_believed_values` of `fact_ids`, by name."""
    after = load_believed_values(namespace, fact_ids)
    changed_ids = [id for id in before.keys() | after.keys() if before.get(id) != after.get(id)]
    changes = [
        ChangedBelief(entity=row.entity, key=row.key, before=before.get(row.id), after=after.get(row.id))
        for batch in split_batches(changed_ids)
        for row in namespace.tx.fetch_rows(_SELECT_FACT_NAMES, facts=encode_json_array(batch))
    ]
    return sorted(changes, key=lambda change: (change.entity, change.key))
