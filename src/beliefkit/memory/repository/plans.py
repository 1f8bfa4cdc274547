"""Load the plans that have not started yet."""

from sqlalchemy import bindparam, select

from beliefkit.memory.db.tables import claims
from beliefkit.memory.repository.claims import IS_ACTIVE, StoredClaim, load_source_claims, select_plans
from beliefkit.memory.repository.facts import FactState
from beliefkit.memory.repository.namespace import NamespaceSession

_SELECT_PLANNING_SOURCES = (
    select(claims.c.source_id)
    .where(claims.c.fact_id == bindparam("fact"), IS_ACTIVE, claims.c.valid_from > bindparam("now"))
    .distinct()
)


def load_plans(namespace: NamespaceSession, fact: FactState) -> list[StoredClaim]:
    """Return the plans on `fact` that have not started and are not superseded, earliest first."""
    source_ids = namespace.tx.fetch_column(_SELECT_PLANNING_SOURCES, fact=fact.id, now=namespace.now)
    source_claims = [claim for id in source_ids for claim in load_source_claims(namespace.tx, fact.id, id)]
    return select_plans(source_claims, fact.schema, namespace.now)
