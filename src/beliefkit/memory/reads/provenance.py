"""Provenance that a belief omits: the dates of its source's claims, and the agent that wrote them."""

from datetime import date

from sqlalchemy import bindparam, select

from beliefkit.api.results import Belief
from beliefkit.memory.core.enums import DENIAL, STANDING
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.db.tables import claims
from beliefkit.memory.repository.claims import IS_ACTIVE
from beliefkit.memory.repository.namespace import NamespaceSession

_MAX_CLAIMS = 100
_SELECT_CLAIMS = (
    select(claims.c.observed_at, claims.c.agent)
    .where(claims.c.fact_id == bindparam("fact"), claims.c.source_id == bindparam("source"))
    .where(claims.c.kind != DENIAL)
    .order_by(claims.c.observed_at.desc(), claims.c.id.desc())
)
_SELECT_RECENT_CLAIMS, _SELECT_LATEST_CLAIM = (
    _SELECT_CLAIMS.where(IS_ACTIVE).limit(_MAX_CLAIMS),
    _SELECT_CLAIMS.where(claims.c.role == STANDING).limit(1),
)


def list_claim_dates(namespace: NamespaceSession, note: Belief) -> list[date]:
    """Return the distinct dates on which the note's source claimed it, latest first."""
    times = (
        row.observed_at
        for row in namespace.tx.fetch_rows(_SELECT_RECENT_CLAIMS, **_build_claim_filter(namespace, note))
    )
    return list(dict.fromkeys(date.fromisoformat(to_iso_string(time).partition("T")[0]) for time in times))


def find_claim_agent(namespace: NamespaceSession, belief: Belief) -> str | None:
    """Return the agent that wrote the latest standing claim of the belief's source."""
    return next(
        (
            row.agent
            for row in namespace.tx.fetch_rows(_SELECT_LATEST_CLAIM, **_build_claim_filter(namespace, belief))
        ),
        None,
    )


def _build_claim_filter(namespace: NamespaceSession, belief: Belief) -> dict[str, int | None]:
    return {
        "fact": namespace.find_fact_id(belief.entity, belief.key),
        "source": namespace.find_source_id(belief.source),
    }
