"""Read current beliefs, beliefs as of a time, and the history of a belief."""

from collections.abc import Iterator, Sequence
from functools import partial

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Belief, Period
from beliefkit.memory.core.enums import RULING
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.values import Document, encode_json
from beliefkit.memory.db.queries import InJsonArray, Row, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, verdicts
from beliefkit.memory.dependencies.premise_graph import list_premise_ids
from beliefkit.memory.reads.reply_size import count_large_beliefs, count_reply_size, is_reply_limited
from beliefkit.memory.repository.beliefs import decide_fact
from beliefkit.memory.repository.claims import StoredClaim, load_active_claims, select_standing_claims_as_of
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.rendering import render_documents
from beliefkit.memory.repository.verdicts import IS_UNMOVED, SELECT_VERDICTS, iter_current_rows

_BELIEF_COLUMNS = (*beliefs.c["fact_id", "document", "typed"], *facts.c["entity", "key"])
_SELECT_ENTITY_BELIEFS = (
    select(*_BELIEF_COLUMNS)
    .join(facts, facts.c.id == beliefs.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"), facts.c.entity == bindparam("entity"))
    .order_by(facts.c.key)
)
_SELECT_BELIEF = _SELECT_ENTITY_BELIEFS.where(facts.c.key == bindparam("key"))
_SELECT_BELIEFS_BY_ID = (
    select(*_BELIEF_COLUMNS)
    .join(facts, facts.c.id == beliefs.c.fact_id)
    # Adding 0 makes the planner use the id index instead of scanning the namespace.
    .where(InJsonArray(beliefs.c.fact_id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace"))
)
_SELECT_VERDICT_HISTORY = (
    SELECT_VERDICTS.add_columns(claims.c.kind)
    .outerjoin(claims, claims.c.id == verdicts.c.claim_id)
    .where(verdicts.c.fact_id == bindparam("fact"), IS_UNMOVED)
    .order_by(verdicts.c.id)
)


def read_beliefs(namespace: NamespaceSession, entity: str, key: str | None) -> list[Belief]:
    resolved_entity, key = namespace.resolve_scope(entity, key)
    if key is None and is_reply_limited():
        count_large_beliefs(namespace, namespace.list_fact_ids(entity))
    rows = namespace.tx.fetch_rows(
        _SELECT_ENTITY_BELIEFS if key is None else _SELECT_BELIEF,
        namespace=namespace.id,
        entity=resolved_entity,
        key=key,
    )
    documents = render_documents(namespace.tx, rows)
    count_reply_size(sum(map(len, documents)))
    return [Belief.model_validate_json(document) for document in documents]


def load_beliefs(
    namespace: NamespaceSession, fact_ids: Sequence[int], *, is_sized_page: bool = False
) -> Iterator[tuple[int, str]]:
    """Yield `(fact_id, belief JSON)` for each of `fact_ids` that has a belief, in the same order.

    On a server, large beliefs count towards the reply's limit, unless the caller has bounded their size.
    """
    for batch in split_batches(fact_ids):
        if not is_sized_page:
            count_large_beliefs(namespace, batch)
        rows = namespace.tx.fetch_rows(
            _SELECT_BELIEFS_BY_ID, facts=encode_json_array(batch), namespace=namespace.id
        )
        documents = dict(
            zip([row.fact_id for row in rows], render_documents(namespace.tx, rows), strict=True)
        )
        yield from ((id, documents[id]) for id in batch if id in documents)


def read_beliefs_as_of(namespace: NamespaceSession, entity: str, key: str | None, time: int) -> list[Belief]:
    """Return the beliefs valid at `time`, excluding claims dated later but not those recorded later."""
    loader = FactLoader(namespace, time)
    requested_facts = loader.load_facts(namespace.list_fact_ids(entity, key))
    # Decide the premises first, so that each conclusion is tested against their values at `time`.
    premise_facts = loader.load_facts(
        list_premise_ids(namespace, [(f.entity, f.key) for f in requested_facts])
    )
    for fact in premise_facts:
        loader.dependencies.override_belief(fact.id, fact.entity, fact.key, _decide_as_of(loader, fact, time))
    results = []
    for fact in requested_facts:
        if belief := _decide_as_of(loader, fact, time):
            count_reply_size(len(document := encode_json(belief)))
            results.append(Belief.model_validate_json(document))
    return sorted(results, key=lambda belief: belief.key)


def _decide_as_of(loader: FactLoader, fact: FactState, time: int) -> Document | None:
    claims = load_active_claims(loader.namespace.tx, [fact.id])[fact.id]
    if _is_current_belief_valid(claims, time, loader.namespace.now):
        if not any(claim.premises for claim in claims):
            return fact.parse_belief()
    else:
        fact.is_violating = False
    fact.claims = select_standing_claims_as_of(claims, fact.schema, time)
    sequence = sorted((c for c in claims if c.date <= time and c.kind != RULING), key=lambda claim: claim.id)
    loader.load_sources([fact])
    evidence = loader.build_evidence(fact, fact.parse_credits())
    evidence.sequence = partial(loader.build_sequence_votes, fact, sequence, fact.parse_credits())
    # The current belief must not influence the decision for an earlier time.
    evidence.held = evidence.arbitrated = None
    return decide_fact(loader, fact, evidence).belief


def _is_current_belief_valid(fact_claims: Sequence[StoredClaim], time: int, now: int) -> bool:
    """Return whether the same claims stand at `time` and at `now`, so that the stored belief applies."""
    earlier, later = sorted((time, now))
    if any(claim.valid_until is not None or claim.is_plan for claim in fact_claims):
        return not any(
            claim.observed_at > time
            or earlier < claim.date <= later
            or claim.has_ended(earlier) != claim.has_ended(later)
            for claim in fact_claims
        )
    return all(claim.date <= time for claim in fact_claims)


def read_history(namespace: NamespaceSession, entity: str, key: str) -> list[Period]:
    """Return one period per believed value or ruling, oldest first, each with its final state."""
    periods: list[Document] = []
    period_size = 0
    for verdict in iter_current_rows(
        namespace.tx,
        namespace.tx.fetch_rows(_SELECT_VERDICT_HISTORY, fact=namespace.find_fact_id(entity, key)),
    ):
        belief = verdict.belief and from_json(verdict.belief)
        is_open = bool(periods) and periods[-1]["held_until"] is None
        if is_open and _is_period_end(periods[-1], verdict, belief):
            periods[-1]["held_until"], is_open = to_iso_string(verdict.at), False
        if belief:
            # Stored verdicts are compressed, so the periods can be far larger than the stored history.
            count_reply_size(len(verdict.belief) - (period_size if is_open else 0))
            period_size = len(verdict.belief)
        if belief and is_open:
            periods[-1] |= belief
        elif belief:
            start_fields = {
                "held_from": to_iso_string(verdict.at),
                "cause": verdict.cause,
                "reason": verdict.reason,
            }
            periods.append(belief | start_fields | {"held_until": None})
    return [Period.model_validate(period) for period in periods]


def _is_period_end(period: Document, verdict: Row, belief: Document | None) -> bool:
    """Return whether `verdict` ends `period`. A ruling starts a new period even for the same value."""
    if belief is None:
        return True
    if verdict.action in ("created", "updated") or (verdict.kind, verdict.cause) == (RULING, "write"):
        return True
    # An imported or retracted ruling has no verdict of its own, so compare the beliefs.
    return _get_ruling_key(period) != _get_ruling_key(belief)


def _get_ruling_key(belief: Document) -> tuple[str, str] | None:
    return (belief["source"], encode_json(belief["value"])) if belief["decided_by"] == "person" else None
