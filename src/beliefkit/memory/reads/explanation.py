"""Explain a belief: its evidence, its weights and what would change it."""

from collections.abc import Sequence

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Backing, Belief, Candidate, Explanation, RecordedClaim, Verdict
from beliefkit.memory.core.enums import CLAIM_KINDS, CLAIM_ROLES, DENIAL, STANDING
from beliefkit.memory.core.timestamps import to_iso_string, to_optional_iso_string
from beliefkit.memory.core.values import Document, normalize_value, parse_stored_value
from beliefkit.memory.db.queries import Row
from beliefkit.memory.db.tables import claims, facts, sources
from beliefkit.memory.dependencies.reports import list_premise_chain, list_violations
from beliefkit.memory.reads.counterfactuals import describe_counterfactuals
from beliefkit.memory.reads.plans import list_plans
from beliefkit.memory.repository.evidence_version import compute_evidence_version
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rendering import simplify_number
from beliefkit.memory.repository.sources import load_source_records
from beliefkit.memory.repository.verdicts import load_current_verdict

MAX_EARLIER_CLAIMS = 20

SELECT_CLAIMS = (
    select(facts.c.entity, facts.c.key, claims.c.value, sources.c.name.label("source"))
    .add_columns(*claims.c["agent", "confidence", "observed_at", "valid_from", "summary", "metadata"])
    .add_columns(claims.c.valid_until, claims.c.premises)
    .add_columns(
        *claims.c["request_id", "kind", "role", "recorded_at", "fact_id", "id", "made_under", "batch"],
        claims.c.source_id,
    )
    .select_from(claims.join(facts, facts.c.id == claims.c.fact_id))
    .join(sources, sources.c.id == claims.c.source_id)
)
_SELECT_CLAIM = SELECT_CLAIMS.where(claims.c.id == bindparam("claim"))
_SELECT_EARLIER_CLAIMS = (
    SELECT_CLAIMS.where(
        claims.c.id.in_(
            select(claims.c.id)
            .where(claims.c.fact_id == bindparam("fact"), claims.c.role != STANDING)
            .order_by(claims.c.id.desc())
            .limit(MAX_EARLIER_CLAIMS)
            .correlate(None)
        )
    )
).order_by(claims.c.id)


def to_claim_document(row: Row) -> Document:
    """Convert a row of `SELECT_CLAIMS` to a dict with the fields of `RecordedClaim`."""
    return {
        "entity": row.entity,
        "key": row.key,
        "value": from_json(row.value),
        "source": row.source,
        "agent": row.agent,
        "confidence": simplify_number(row.confidence),
        "observed_at": to_iso_string(row.observed_at),
        "valid_from": to_optional_iso_string(row.valid_from),
        "summary": row.summary,
        "metadata": from_json(row.metadata) if row.metadata else {},
        "request_id": row.request_id,
        "valid_until": to_optional_iso_string(row.valid_until),
        "kind": CLAIM_KINDS[row.kind],
        "status": CLAIM_ROLES[row.role],
        "recorded_at": to_iso_string(row.recorded_at),
    }


def _to_recorded_claims(rows: Sequence[Row]) -> list[RecordedClaim]:
    return [RecordedClaim.model_validate(to_claim_document(row)) for row in rows]


def explain_belief(namespace: NamespaceSession, entity: str, key: str) -> Explanation | None:
    """Explain a fact's belief. The weights come from the latest verdict, so they match the belief."""
    fact_id = namespace.find_fact_id(entity, key)
    if fact_id is None or (verdict := load_current_verdict(namespace, fact_id)) is None:
        return None
    loader = FactLoader(namespace)
    (fact,) = loader.load_facts([fact_id])
    comparator = fact.schema.comparator
    records = load_source_records(namespace, {stored.source_id for stored in fact.claims}, fact.key)
    # A source can have several standing claims only on a multi-valued key.
    standing = {
        (source, value if fact.schema.many else None): claim
        for (source, value), claim in loader.index_standing_claims(fact).items()
    }
    ruling = fact.ruling
    rulings = _to_recorded_claims(namespace.tx.fetch_rows(_SELECT_CLAIM, claim=ruling.id)) if ruling else []

    members = fact.schema.get_believed_tokens(verdict.belief.value) if verdict.belief else set()
    candidates = []
    for index, entry in enumerate(verdict.weights):
        value, backing = normalize_value(entry.value, comparator), []
        for vote in entry.votes:
            claimed = value if vote.value is None else normalize_value(vote.value, comparator)
            # Under an order-dependent policy, the belief can depend on a claim that its source replaced.
            if stored := standing.get((vote.source, claimed if fact.schema.many else None)):
                claim = {
                    "value": from_json(stored.value),
                    "confidence": simplify_number(stored.confidence),
                    "observed_at": to_iso_string(stored.observed_at),
                    "valid_from": to_optional_iso_string(stored.changed_at),
                    "valid_until": to_optional_iso_string(stored.valid_until),
                    "summary": stored.summary,
                    "record": records[stored.source_id],
                }
                backing.append(Backing.model_validate(dict(vote) | claim))
        believed = value in members or (index == 0 and bool(rulings))
        candidates.append(
            Candidate(value=entry.value, believed=believed, weight=entry.weight, sources=backing)
        )
    plans = list_plans(loader, fact)
    earlier_rows = namespace.tx.fetch_rows(_SELECT_EARLIER_CLAIMS, fact=fact_id)
    return Explanation(
        entity=fact.entity,
        key=fact.key,
        belief=Belief.model_validate_json(fact.stored_belief.belief) if fact.stored_belief else None,
        reason=verdict.reason,
        decided_at=verdict.at,
        values=candidates,
        ruling=ruling and rulings[0].model_copy(update={"value": from_json(ruling.value)}),
        would_change=describe_counterfactuals(loader, fact),
        earlier_claims=[
            *_to_recorded_claims([row for row in earlier_rows if row.id not in plans]),
            *_list_nonvoting_claims(loader, fact, verdict),
        ],
        denials=_load_claims(namespace, [claim.id for claim in fact.claims if claim.kind == DENIAL]),
        plans=list(plans.values()),
        evidence_version=compute_evidence_version(loader, fact),
        violations=list_violations(namespace, fact_id) if fact.is_violating else [],
        premises=list_premise_chain(loader, fact),
    )


def _list_nonvoting_claims(loader: FactLoader, fact: FactState, verdict: Verdict) -> list[RecordedClaim]:
    """Return the standing claims that have no vote because they are silenced, expired or denied."""
    comparator, statuses = fact.schema.comparator, {}
    weighted = {normalize_value(entry.value, comparator) for entry in verdict.weights if not entry.removal}
    denied = {
        parse_stored_value(claim.value, comparator).token for claim in loader.collect_denials(fact)
    } - weighted
    for claim in fact.claims:
        if loader.is_silenced(fact, claim):
            statuses[claim.id] = "suspended" if loader.is_suspended(claim) else "silenced"
        elif claim.has_ended(loader.time):
            statuses[claim.id] = "ended"
        elif denied and claim.kind != DENIAL and parse_stored_value(claim.value, comparator).token in denied:
            statuses[claim.id] = "denied"
    ids = sorted(statuses)[-MAX_EARLIER_CLAIMS:]
    pairs = zip(ids, _load_claims(loader.namespace, ids), strict=True)
    return [claim.model_copy(update={"status": statuses[id]}) for id, claim in pairs]


def _load_claims(namespace: NamespaceSession, ids: Sequence[int]) -> list[RecordedClaim]:
    return _to_recorded_claims(
        [
            row
            for id in sorted(ids)[-MAX_EARLIER_CLAIMS:]
            for row in namespace.tx.fetch_rows(_SELECT_CLAIM, claim=id)
        ]
    )
