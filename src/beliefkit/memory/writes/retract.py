"""Retract claims or a ruling from a fact."""

from collections.abc import Sequence

from sqlalchemy import bindparam, update

from beliefkit.api.results import Verdict
from beliefkit.common.errors import InvalidInput, NotFound, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.comparators import Comparator, ListComparator
from beliefkit.memory.core.enums import RESET, RETRACTED, RULING
from beliefkit.memory.core.values import parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims
from beliefkit.memory.repository.claims import (
    IS_ACTIVE,
    StoredClaim,
    group_list_rows,
    load_source_claims,
    save_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.evidence_version import require_evidence_version
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.journal import log_rulings
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.plans import load_plans
from beliefkit.memory.repository.verdicts import reevaluate_fact

_RETRACT_CLAIMS = update(claims).where(InJsonArray(claims.c.id, "claims")).values(role=RETRACTED)
_RESET_CLAIMS = update(claims).where(claims.c.fact_id == bindparam("fact"), IS_ACTIVE).values(role=RESET)
_RETRACT_RULINGS = (
    update(claims)
    .where(claims.c.fact_id == bindparam("fact"), claims.c.kind == RULING, IS_ACTIVE)
    .values(role=RETRACTED)
)


def retract_claims(
    namespace: NamespaceSession,
    entity: str,
    key: str,
    source: str | None,
    value: str | None,
    evidence_version: str | None,
) -> Verdict:
    """Retract all of a source's claims on a fact, or those for `value`. Rulings are not affected."""
    if source is None:
        raise InvalidInput(
            Message(
                "Specify ",
                Parameter("source"),
                " to withdraw a source's claims, or ",
                Parameter("ruling", True),
                " to withdraw the ruling.",
            )
        )
    tx = namespace.tx
    namespace.lock_fact(entity, key)
    fact_id, source_id = namespace.find_fact_id(entity, key), namespace.find_source_id(source)
    active_claims = load_source_claims(tx, fact_id, source_id)
    loader = FactLoader(namespace)
    retracted_ids = {claim.id for claim in active_claims}
    if fact_id is not None and active_claims:
        (fact,) = loader.load_facts([fact_id])
        require_evidence_version(loader, fact, evidence_version)
        if value is not None:
            retracted_ids = _find_claims_for_value(active_claims, value, fact.schema.comparator)
    if not retracted_ids:
        description = "claim" if value is None else "claim for that value"
        raise NotFound(
            Message(
                f"{quote_value(source)} has no {description} on {quote_value(key)} of {quote_value(entity)} "
                "to retract. To withdraw a ruling, use ",
                Parameter("ruling", True),
                ".",
            )
        )

    tx.execute(_RETRACT_CLAIMS, claims=encode_json_array(retracted_ids))
    namespace.new_claim_count += len(fact.claims) > 1
    standing = select_standing_claims(
        (claim for claim in active_claims if claim.id not in retracted_ids), fact.schema, namespace.now
    )
    source_claim_ids = {claim.id for claim in active_claims}
    save_standing_claims(tx, [c for c in fact.claims if c.id in source_claim_ids - retracted_ids], standing)
    fact.claims = [*(c for c in fact.claims if c.id not in source_claim_ids), *standing]
    return reevaluate_fact(loader, fact, "retract")


def _find_claims_for_value(
    source_claims: Sequence[StoredClaim], value: str, comparator: Comparator
) -> set[int]:
    """Return the ids of the claims for `value`, which may match one list row or a whole list."""
    target_token = parse_stored_value(value, comparator).token
    lists = (
        group_list_rows(source_claims, comparator).items() if isinstance(comparator, ListComparator) else ()
    )
    return {
        row.id
        for claim, rows in (*lists, *((claim, [claim]) for claim in source_claims))
        if comparator.is_equivalent(parse_stored_value(claim.value, comparator).token, target_token)
        for row in rows
    }


def retract_ruling(
    namespace: NamespaceSession,
    entity: str,
    key: str,
    source: str | None,
    value: str | None,
    evidence_version: str | None,
) -> Verdict:
    """Retract the ruling and those that it replaced, so that the claims decide the fact again."""
    if value is not None:
        raise InvalidInput(
            Message(
                "A ruling is withdrawn whole, so ",
                Parameter("ruling", True),
                " cannot be combined with ",
                Parameter("value"),
                ".",
            )
        )
    namespace.lock_fact(entity, key)
    loader = FactLoader(namespace)
    for fact in loader.load_facts(namespace.list_fact_ids(entity, key)):
        require_evidence_version(loader, fact, evidence_version)
        if (ruling := fact.ruling) and (
            source is None or ruling.source_id == namespace.find_source_id(source)
        ):
            namespace.tx.execute(_RETRACT_RULINGS, fact=fact.id)
            log_rulings(namespace, [ruling.id], "withdrawn")
            namespace.has_changed_rulings = True
            fact.claims = [claim for claim in fact.claims if claim.kind != RULING]
            return reevaluate_fact(loader, fact, "retract")
    source_clause = "" if source is None else f" by {quote_value(source)}"
    raise NotFound(f"No ruling{source_clause} stands on {quote_value(key)} of {quote_value(entity)}.")


def reset_facts(namespace: NamespaceSession, entity: str, key: str | None) -> list[Verdict]:
    """Reset the claims and rulings on a fact or an entity. The caller must hold the namespace lock."""
    loader = FactLoader(namespace)
    facts = [
        fact
        for fact in loader.load_facts(namespace.list_fact_ids(entity, key))
        if fact.claims or load_plans(namespace, fact)
    ]
    log_rulings(namespace, [fact.ruling.id for fact in facts if fact.ruling], "reset")
    namespace.has_changed_rulings |= any(fact.ruling for fact in facts)
    namespace.new_claim_count += sum(len(fact.claims) - 1 for fact in facts)
    for fact in facts:
        namespace.tx.execute(_RESET_CLAIMS, fact=fact.id)
        fact.claims = []
    return [reevaluate_fact(loader, fact, "reset") for fact in sorted(facts, key=lambda fact: fact.key)]
