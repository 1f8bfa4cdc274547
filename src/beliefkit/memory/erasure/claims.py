"""Erase claims or their annotations from facts that remain, and from the verdicts that copy them."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, exists, literal, select, update

from beliefkit.memory.core.values import Document
from beliefkit.memory.db.queries import InJsonArray, Row, encode_json_array
from beliefkit.memory.db.tables import claims, facts, verdicts
from beliefkit.memory.erasure.plan import ANNOTATION_FIELDS, ErasurePlan
from beliefkit.memory.repository import index
from beliefkit.memory.repository.facts import recompute_standing_claims
from beliefkit.memory.repository.history_replay import replay_histories
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rendering import load_fact_quotations
from beliefkit.memory.repository.step_queue import enqueue_facts, enqueue_steps, register_step
from beliefkit.memory.repository.verdicts import detach_beliefs

_DELETE_CLAIMS = delete(claims).where(InJsonArray(claims.c.id, "rows"))
_CLEAR_ANNOTATION = {
    name: update(claims).where(InJsonArray(claims.c.id, "rows")).values({name: None})
    for name in ANNOTATION_FIELDS
}
_SELECT_UNMERGED_FACTS = select(facts.c.entity, facts.c.key, facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace"),
    exists().where(verdicts.c.fact_id == facts.c.id, verdicts.c.cause == literal("unmerge")),
)


def erase_claims(namespace: NamespaceSession, plan: ErasurePlan) -> list[int]:
    """Apply the plan's partial erasures, and return the ids of the facts that need re-evaluation."""
    tx = namespace.tx
    erased: dict[int, list[Row]] = defaultdict(list)
    cleared: dict[int, list[tuple[str, object]]] = defaultdict(list)
    for row in plan.claims:
        erased[row.fact_id].append(row)
    for row, field_names in plan.cleared:
        field_values = {"summary": row.summary, "metadata": row.metadata and from_json(row.metadata)}
        cleared[row.fact_id] += [(name, text) for name, text in field_values.items() if name in field_names]
    affected_ids = sorted(erased.keys() | cleared.keys())
    detach_beliefs(namespace, affected_ids)
    former_claims = load_fact_quotations(tx, affected_ids)
    tx.execute(_DELETE_CLAIMS, rows=encode_json_array(row.id for row in plan.claims))
    for name, statement in _CLEAR_ANNOTATION.items():
        tx.execute(
            statement,
            rows=encode_json_array(row.id for row, field_names in plan.cleared if name in field_names),
        )
    replay_histories(
        namespace,
        affected_ids,
        erased,
        lambda fact_id, belief: _remove_annotations(belief, cleared[fact_id]),
        former_claims,
    )
    index.delete_vectors(namespace, affected_ids)
    recompute_standing_claims(namespace, affected_ids)
    return affected_ids


def enqueue_unmerged_facts(namespace: NamespaceSession) -> None:
    """Queue the facts whose verdicts may quote another fact's claims after an `unmerge` by version 0.2.0."""
    enqueue_steps(
        namespace,
        replay_unmerged_facts,
        namespace.tx.fetch_rows(_SELECT_UNMERGED_FACTS, namespace=namespace.id),
    )


@register_step("replay_unmerged")
def replay_unmerged_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    enqueue_facts(namespace, replay_histories(namespace, fact_ids))


def _remove_annotations(belief: Document, cleared: Sequence[tuple[str, object]]) -> Document:
    for name, text in cleared:
        if belief[name] == text:
            belief = belief | {name: {} if name == "metadata" else None, f"{name}_source": None}
        if name == "summary" and "denials" in belief:
            denials = [d | {"summary": None} if d["summary"] == text else d for d in belief["denials"]]
            belief = belief | {"denials": denials}
    return belief
