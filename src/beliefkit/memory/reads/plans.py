"""List the plans that have not started yet, as results."""

from collections.abc import Iterable, Sequence
from heapq import nlargest

from pydantic_core import from_json
from sqlalchemy import bindparam, select, union_all

from beliefkit.api.results import Period, RecordedClaim
from beliefkit.memory.core.enums import CLAIM_KINDS, PAST
from beliefkit.memory.core.timestamps import to_iso_string, to_optional_iso_string
from beliefkit.memory.db.tables import claims
from beliefkit.memory.reads.entity_beliefs import SELECT_KEYED_FACT_IDS, SELECT_RECENT_NOTE_IDS
from beliefkit.memory.reads.reply_size import count_reply_size
from beliefkit.memory.repository.claims import StoredClaim, join_list_claims
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.plans import load_plans
from beliefkit.memory.repository.rendering import simplify_number

_MAX_PLANNED_FACTS = 200
_ENTITY_FACT_IDS = union_all(
    select(SELECT_KEYED_FACT_IDS.subquery()), select(SELECT_RECENT_NOTE_IDS.subquery())
)
_SELECT_PLANNED_FACTS = (
    select(claims.c.fact_id)
    .where(
        claims.c.fact_id.in_(_ENTITY_FACT_IDS), claims.c.role == PAST, claims.c.valid_from > bindparam("now")
    )
    .distinct()
)
_SELECT_ORIGIN = select(claims.c.agent, claims.c.request_id, claims.c.recorded_at).where(
    claims.c.id == bindparam("claim")
)


def list_plans(loader: FactLoader, fact: FactState) -> dict[int, RecordedClaim]:
    """Return the plans on `fact` by claim id, earliest first."""
    return {plan.id: _build_plan_record(loader, fact, plan) for plan in _load_joined_plans(loader, fact)}


def list_entity_plans(namespace: NamespaceSession, entities: Sequence[str]) -> list[RecordedClaim]:
    """Return the plans on `entities`, except those on a fact that another source owns."""
    loader = FactLoader(namespace)
    fact_ids = nlargest(
        _MAX_PLANNED_FACTS,
        (
            fact_id
            for entity in entities
            for fact_id in namespace.tx.fetch_column(
                _SELECT_PLANNED_FACTS, namespace=namespace.id, entity=entity, now=namespace.now
            )
        ),
    )
    return [
        _build_plan_record(loader, fact, plan)
        for fact in (loader.load_facts(fact_ids) if fact_ids else ())
        for plan in _load_joined_plans(loader, fact)
        if not fact.owners or plan.source_id in fact.owners
    ]


def list_planned_periods(namespace: NamespaceSession, entity: str, key: str) -> list[Period]:
    """Return one period per plan on a fact, earliest first."""
    loader = FactLoader(namespace)
    return [
        Period.model_validate(
            dict(plan)
            | {
                "contested": False,
                "decided_by": "score",
                "held_from": plan.valid_from,
                "held_until": plan.valid_until,
                "cause": "plan",
                "reason": "Planned. The claim has no vote until its valid_from.",
                "planned": True,
            }
        )
        for fact in loader.load_facts(namespace.list_fact_ids(entity, key))
        for plan in list_plans(loader, fact).values()
    ]


def _load_joined_plans(loader: FactLoader, fact: FactState) -> Iterable[StoredClaim]:
    plans = load_plans(loader.namespace, fact)
    loader.load_sources([fact], {plan.source_id for plan in plans})
    return sorted(join_list_claims(plans, fact.schema), key=lambda plan: (plan.date, plan.id))


def _build_plan_record(loader: FactLoader, fact: FactState, plan: StoredClaim) -> RecordedClaim:
    (origin,) = loader.namespace.tx.fetch_rows(_SELECT_ORIGIN, claim=plan.id)
    count_reply_size(len(plan.value) + len(plan.metadata or ""))
    return RecordedClaim.model_validate(
        {
            "entity": fact.entity,
            "key": fact.key,
            "value": from_json(plan.value),
            "source": loader.sources[plan.source_id].name,
            "agent": origin.agent,
            "confidence": simplify_number(plan.confidence),
            "observed_at": to_iso_string(plan.observed_at),
            "valid_from": to_optional_iso_string(plan.valid_from),
            "valid_until": to_optional_iso_string(plan.valid_until),
            "summary": plan.summary,
            "metadata": from_json(plan.metadata) if plan.metadata else {},
            "request_id": origin.request_id,
            "kind": CLAIM_KINDS[plan.kind],
            "status": "planned",
            "recorded_at": to_iso_string(origin.recorded_at),
        }
    )
