"""Claims that start or end in the future. The first transaction after that time reevaluates their facts."""

from collections.abc import Container, Iterable

from sqlalchemy import bindparam, delete, exists, insert, select, union

from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, expiries
from beliefkit.memory.repository.claims import (
    load_active_claims,
    save_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.verdicts import reevaluate_fact

_NAMESPACE_ID = bindparam("namespace", type_=expiries.c.namespace_id.type)
_INSERT_EXPIRY, _INSERT_IMPORT_EXPIRIES = (
    insert(expiries).from_select(
        ["namespace_id", "at", "claim_id"],
        union(
            *(
                select(_NAMESPACE_ID, time, claims.c.id).where(time > bindparam("now"), *conditions)
                for time in claims.c["valid_from", "valid_until"]
            )
        ),
    )
    for conditions in (
        [claims.c.id == bindparam("claim")],
        [InJsonArray(claims.c.fact_id, "facts"), claims.c.edition == bindparam("number")],
    )
)
_BATCH_SIZE = 300
_IS_EXPIRED = (expiries.c.namespace_id == bindparam("namespace")) & (expiries.c.at <= bindparam("now"))
_SELECT_EXPIRED = (
    select(expiries.c.at, expiries.c.claim_id, claims.c.fact_id)
    .outerjoin_from(expiries, claims, claims.c.id == expiries.c.claim_id)
    .where(_IS_EXPIRED)
    .order_by(expiries.c.at, expiries.c.claim_id)
    .limit(_BATCH_SIZE)
)
_SELECT_OUTDATED_FACTS = (
    select(claims.c.fact_id)
    .join_from(expiries, claims, claims.c.id == expiries.c.claim_id)
    .where(_IS_EXPIRED, InJsonArray(claims.c.fact_id, "facts"))
)
_DELETE_EXPIRY = delete(expiries).where(
    expiries.c.namespace_id == bindparam("namespace"),
    expiries.c.at == bindparam("end"),
    expiries.c.claim_id == bindparam("claim"),
)
_DELETE_ORPHANS = delete(expiries).where(
    expiries.c.namespace_id == bindparam("namespace"), ~exists().where(claims.c.id == expiries.c.claim_id)
)


def schedule_expiry(namespace: NamespaceSession, claim_id: int) -> None:
    """Schedule the start and the end of a new claim, if they are in the future."""
    namespace.tx.execute(_INSERT_EXPIRY, namespace=namespace.id, claim=claim_id, now=namespace.now)


def schedule_import_expiries(
    namespace: NamespaceSession, fact_ids: Iterable[int], import_number: int, started_at: int
) -> None:
    """Schedule the starts and ends after `started_at` of an import's claims on `fact_ids`."""
    namespace.tx.execute(
        _INSERT_IMPORT_EXPIRIES,
        namespace=namespace.id,
        facts=encode_json_array(fact_ids),
        number=import_number,
        now=started_at,
    )


def delete_orphaned_expiries(namespace: NamespaceSession) -> None:
    """Delete the expiries of deleted claims, whose ids SQLite may reuse."""
    namespace.tx.execute(_DELETE_ORPHANS, namespace=namespace.id)


def find_outdated_fact_ids(namespace: NamespaceSession, fact_ids: Iterable[int]) -> set[int]:
    """Return those of `fact_ids` that `expire_claims` has yet to reevaluate."""
    return set(
        namespace.tx.fetch_column(
            _SELECT_OUTDATED_FACTS,
            namespace=namespace.id,
            now=namespace.now,
            facts=encode_json_array(fact_ids),
        )
    )


def expire_claims(namespace: NamespaceSession) -> bool:
    """Reevaluate one batch of facts whose claims have started or ended. Return whether more may remain."""
    rows = namespace.tx.fetch_rows(_SELECT_EXPIRED, namespace=namespace.id, now=namespace.now)
    elapsed_times = {(row.claim_id, row.at) for row in rows}
    for fact_id in sorted({row.fact_id for row in rows if row.fact_id is not None}):
        # Use a new loader for each fact, because each verdict updates the source records.
        loader = FactLoader(namespace)
        for fact in loader.load_facts([fact_id]):
            _advance_fact(loader, fact, elapsed_times)
    namespace.tx.execute_many(
        _DELETE_EXPIRY, [{"namespace": namespace.id, "end": r.at, "claim": r.claim_id} for r in rows]
    )
    return len(rows) == _BATCH_SIZE


def _advance_fact(
    loader: FactLoader, fact: FactState, elapsed_times: Container[tuple[int, int | None]]
) -> None:
    """Update the standing claims to the current time, and record a verdict if the votes have changed."""
    namespace, before = loader.namespace, fact.claims
    active_claims = load_active_claims(namespace.tx, [fact.id])[fact.id]
    fact.claims = select_standing_claims(active_claims, fact.schema, namespace.now)
    save_standing_claims(namespace.tx, before, fact.claims)
    changed_ids = {claim.id for claim in before} ^ {claim.id for claim in fact.claims}
    has_expired = any((claim.id, claim.valid_until) in elapsed_times for claim in before)
    if not (changed_ids or has_expired):
        return
    has_started = any(
        claim.id in changed_ids and (claim.id, claim.valid_from) in elapsed_times for claim in fact.claims
    )
    if has_started:
        fact.last_evaluated_id = 0
    loader.load_sources([fact])
    reevaluate_fact(loader, fact, "plan" if has_started else "expiry")
