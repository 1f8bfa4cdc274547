"""Track the evidence that has arrived since a namespace was last relearned, and the facts that are stale.

On PostgreSQL, an update of the namespace's row blocks other updates of it until the commit. A writer must
therefore update it last, after it has acquired all other locks.
"""

from collections.abc import Sequence
from zlib import crc32

from sqlalchemy import bindparam, case, select, update

from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.refresh_state import MIN_REFRESH_INTERVAL, RefreshState
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.db.queries import InJsonArray, Transaction, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, facts, namespaces
from beliefkit.memory.policies.pipeline import EvidencePolicy
from beliefkit.memory.repository.namespace import NamespaceSession

MAX_SMALL_FACTS, MAX_SMALL_CLAIMS = 5_000, 20_000
"""The size up to which a read may relearn a namespace, which then takes about a second."""
_VOTES_PER_NEW_CLAIM = 4
"""A refresh is due when the new claims amount to a quarter of the votes, which amortizes its cost."""
_COUNTER_UPDATES_PER_INTERVAL = 16

_UPDATE_NAMESPACE = update(namespaces).where(namespaces.c.id == bindparam("namespace"))
_REMAINING = namespaces.c.refresh_countdown - bindparam("claim_count")
_DECREMENT_COUNTDOWN = _UPDATE_NAMESPACE.values(refresh_countdown=_REMAINING)
# The countdown changes even if it is negative, so that a running job detects the ruling.
_EXPIRE_COUNTDOWN = _UPDATE_NAMESPACE.values(
    refresh_countdown=case((namespaces.c.refresh_countdown > 0, 0), else_=namespaces.c.refresh_countdown - 1)
)
_UPDATE_STATE = _UPDATE_NAMESPACE.values(bind_parameters(*RefreshState._fields))
_SELECT_STATE = select(*namespaces.c[RefreshState._fields]).where(namespaces.c.id == bindparam("namespace"))
_SELECT_STALE_NAMESPACES = (
    select(namespaces.c.name)
    .where(
        (namespaces.c.refresh_countdown <= 0)
        | (namespaces.c.epoch > namespaces.c.learned_epoch)
        | namespaces.c.job.is_not(None)
    )
    .order_by(namespaces.c.id)
)
_SELECT_NTH_CLAIM = (
    select(claims.c.id)
    .join_from(facts, claims, claims.c.fact_id == facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"), claims.c.role == STANDING)
    .limit(1)
    .offset(bindparam("skipped"))
)
_SELECT_STALE_IDS = select(facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace"), facts.c.epoch < bindparam("current")
)
_SELECT_STALE_ENTITY_IDS = _SELECT_STALE_IDS.where(facts.c.entity == bindparam("entity"))
_SELECT_STALE_FACT_ID = _SELECT_STALE_ENTITY_IDS.where(facts.c.key == bindparam("key"))
_UPDATE_FACT_EPOCHS = (
    update(facts)
    .where(InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
    .values(bind_parameters("epoch"))
)


def is_refreshable(namespace: NamespaceSession) -> bool:
    """Return whether the default policy applies. Another may depend on order, or on this process's code."""
    return isinstance(namespace.policy, EvidencePolicy)


def count_new_claim(namespace: NamespaceSession, claim: NewClaim) -> None:
    """Count a claim that meets another source's claim, or that revises its own source's value.

    If the interval is long, a hash selects one claim in `stride` to count for all of them. The namespace's
    row is therefore updated a bounded number of times per interval.
    """
    stride = max(1, namespace.refresh.refresh_interval // _COUNTER_UPDATES_PER_INTERVAL)
    if crc32(f"{claim.entity} {claim.key} {claim.source} {claim.value}".encode()) % stride == 0:
        namespace.new_claim_count += stride


def save_new_evidence(namespace: NamespaceSession) -> None:
    """Subtract the transaction's new evidence from the countdown. Call it just before the commit."""
    if not is_refreshable(namespace):
        return
    if namespace.has_changed_rulings:
        namespace.tx.execute(_EXPIRE_COUNTDOWN, namespace=namespace.id)
    elif not namespace.refresh.is_due:
        namespace.tx.execute(
            _DECREMENT_COUNTDOWN, namespace=namespace.id, claim_count=namespace.new_claim_count
        )


def assert_writable(namespace: NamespaceSession) -> None:
    """Raise `StorageError` if the database is read-only. Nothing is changed."""
    namespace.tx.execute(_DECREMENT_COUNTDOWN, namespace=namespace.id, claim_count=0)


def decrement_countdown(namespace: NamespaceSession, claim_count: int) -> None:
    """Count the claims of a job that does not relearn. The caller must hold the namespace lock."""
    namespace.tx.execute(_DECREMENT_COUNTDOWN, namespace=namespace.id, claim_count=claim_count)


def restart_countdown(namespace: NamespaceSession, snapshot: RefreshState, vote_count: int) -> None:
    """Record that `vote_count` votes were learned from, when the namespace had the state `snapshot`.

    If a refresh became due after the snapshot, it stays due. The caller must hold the namespace lock.
    """
    interval = max(MIN_REFRESH_INTERVAL, vote_count // _VOTES_PER_NEW_CLAIM)
    for state in namespace.tx.fetch_rows_as(RefreshState, _SELECT_STATE, namespace=namespace.id):
        is_still_due = state.is_due and state.refresh_countdown != snapshot.refresh_countdown
        _save_state(namespace, RefreshState(0 if is_still_due else interval, interval, *[state.epoch] * 2))


def advance_epoch(namespace: NamespaceSession) -> None:
    """Make every fact stale, and restart the countdown. The caller must hold the namespace lock."""
    state = namespace.refresh
    # A namespace that grew large through writes alone still has the interval of a small one.
    interval = max(state.refresh_interval, MAX_SMALL_FACTS // _VOTES_PER_NEW_CLAIM)
    _save_state(namespace, RefreshState(interval, interval, state.epoch + 1, state.learned_epoch))


def is_small(namespace: NamespaceSession) -> bool:
    return not (
        namespace.has_more_facts_than(MAX_SMALL_FACTS)
        or namespace.tx.fetch_scalar(_SELECT_NTH_CLAIM, namespace=namespace.id, skipped=MAX_SMALL_CLAIMS)
    )


def load_stale_namespaces(tx: Transaction) -> list[str]:
    """Return the names of the namespaces that have a refresh due, stale facts or an unfinished job."""
    return tx.fetch_column(_SELECT_STALE_NAMESPACES)


def list_stale_fact_ids(namespace: NamespaceSession, entity: str | None, key: str | None) -> list[int]:
    """Return the stale ids among one fact, an entity's facts or, if `entity` is None, all facts."""
    entity, key = namespace.resolve_scope(entity, key)
    statement = _SELECT_STALE_FACT_ID if key else _SELECT_STALE_ENTITY_IDS if entity else _SELECT_STALE_IDS
    return namespace.tx.fetch_column(
        statement, namespace=namespace.id, current=namespace.refresh.epoch, entity=entity, key=key
    )


def mark_facts_current(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    namespace.tx.execute(
        _UPDATE_FACT_EPOCHS,
        namespace=namespace.id,
        facts=encode_json_array(fact_ids),
        epoch=namespace.refresh.epoch,
    )


def _save_state(namespace: NamespaceSession, state: RefreshState) -> None:
    namespace.refresh = state
    namespace.tx.execute(_UPDATE_STATE, namespace=namespace.id, **state._asdict())
