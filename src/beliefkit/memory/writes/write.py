"""Add one claim to a fact."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, insert, select

from beliefkit.api.results import Verdict
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.enums import ADDITION, DENIAL, OVERWRITE, PAST, RULING, STANDING
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.premises import parse_premises
from beliefkit.memory.core.timestamps import to_short_iso_string
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.core.values import parse_stored_value
from beliefkit.memory.db.queries import bind_parameters
from beliefkit.memory.db.tables import claims, facts, sources
from beliefkit.memory.dependencies.premise_graph import record_premises
from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.policies.iranti import IrantiPolicy
from beliefkit.memory.repository.agents import is_second_writer
from beliefkit.memory.repository.aliases import resolve_claim_names
from beliefkit.memory.repository.beliefs import FactEvaluation, decide_fact
from beliefkit.memory.repository.claims import (
    CLAIM_COLUMNS,
    StoredClaim,
    can_add_values,
    can_extend_standing_claims,
    find_duplicate_claim,
    load_source_claims,
    save_standing_claims,
    select_standing_claims,
)
from beliefkit.memory.repository.evidence_version import require_evidence_version
from beliefkit.memory.repository.expiry import schedule_expiry
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.idempotency import (
    RequestKey,
    build_refused_verdict,
    find_requests,
    get_request_key,
    reject_erased_request,
)
from beliefkit.memory.repository.journal import log_rulings
from beliefkit.memory.repository.names import register_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession
from beliefkit.memory.repository.note_index import enqueue_notes
from beliefkit.memory.repository.refresh import count_new_claim
from beliefkit.memory.repository.verdicts import (
    ClaimOutcome,
    load_claim_verdict,
    record_verdict,
    with_warning,
)
from beliefkit.memory.writes.members import combine_verdicts, expand_existing_list, split_addition

_INSERT_CLAIM = insert(claims).values(bind_parameters(*CLAIM_COLUMNS))
_IS_SOURCE = (sources.c.namespace_id == bindparam("namespace")) & (sources.c.folded == bindparam("folded"))
_SELECT_LATEST_PAST_TIME = select(func.max(claims.c.observed_at)).where(
    claims.c.fact_id == facts.c.id, claims.c.source_id == sources.c.id, claims.c.role == PAST
)
_SELECT_CLAIM_TARGET = (
    select(sources.c.id.label("source_id"), facts.c.id.label("fact_id"))
    .add_columns(_SELECT_LATEST_PAST_TIME.label("latest_past_time"))
    .outerjoin(
        facts,
        (facts.c.namespace_id == sources.c.namespace_id)
        & (facts.c.entity == bindparam("entity"))
        & (facts.c.key == bindparam("key")),
    )
    .where(_IS_SOURCE)
)


class WriteResult(NamedTuple):
    verdict: Verdict
    is_new: bool
    """False for a resubmitted claim, whose `verdict` is its original verdict."""


class ClaimTarget(NamedTuple):
    source_id: int
    fact_id: int
    past_time: int | None
    """The latest `observed_at` of the source's past claims on the fact."""
    is_new_fact: bool
    name_warning: str | None


def list_claim_scopes(claim: NewClaim) -> list[FactName]:
    """Return the facts that a write of `claim` reads: its own, and its premises."""
    premises = parse_premises(claim.premises) if claim.premises else ()
    return [claim[:2], *(name for premise in premises if (name := premise.fact_name))]


def write_claim(
    namespace: NamespaceSession, claim: NewClaim, cause: str, evidence_version: str | None = None
) -> WriteResult:
    """Store `claim`, reevaluate its fact and return the verdict."""
    first_claim, *other_claims = split_addition(claim)
    for member_claim in expand_existing_list(namespace, claim):
        _write_single(namespace, member_claim, cause, evidence_version)
    result = _write_single(namespace, first_claim, cause, evidence_version)
    if not other_claims or result.verdict.refused:
        return result
    results = [result, *(_write_single(namespace, other, cause, evidence_version) for other in other_claims)]
    return WriteResult(combine_verdicts([r.verdict for r in results]), any(r.is_new for r in results))


def _write_single(
    namespace: NamespaceSession, claim: NewClaim, cause: str, evidence_version: str | None
) -> WriteResult:
    if evidence_version is not None and claim.kind != RULING:
        raise InvalidInput(
            Message(
                "Only a ruling accepts ",
                Parameter("evidence_version"),
                ". Add ",
                Parameter("force", True),
                ", or omit ",
                Parameter("evidence_version"),
                ".",
            )
        )
    if claim.kind == OVERWRITE and not isinstance(namespace.policy, IrantiPolicy):
        raise InvalidInput(
            Message(
                Parameter("overwrite", True),
                " requires the policy 'iranti'. Use ",
                Parameter("force", True),
                " to record a ruling.",
            )
        )
    claim = resolve_claim_names(namespace, claim)
    if (request := get_request_key(claim)) and (verdict := _find_request_verdict(namespace, request, claim)):
        return WriteResult(verdict, False)
    namespace.lock_fact(claim.entity, claim.key)
    if claim.has_new_premises:
        claim = record_premises(namespace, claim)
    target, loader = create_claim_target(namespace, claim), FactLoader(namespace)
    (fact,) = loader.load_facts([target.fact_id], extra_source_id=target.source_id, is_new=target.is_new_fact)
    require_evidence_version(loader, fact, evidence_version)
    _check_kind_allowed(fact, claim.kind)
    if claim.kind == RULING:
        check_ruling_value(fact, claim.value)
    stored, is_new = append_claim(namespace, fact, claim, target)
    if not is_new:
        return WriteResult(_load_duplicate_verdict(namespace, stored, fact), False)
    evidence = loader.build_evidence(fact, fact.parse_credits())
    if not _is_planned(namespace, stored):
        evidence.arbitrated = None
    evaluation = decide_fact(loader, fact, evidence)
    outcome = describe_outcome(loader, fact, stored, evidence, evaluation)
    verdict = record_verdict(namespace, fact, evidence, evaluation, cause, outcome)
    return WriteResult(add_warnings(verdict, fact, stored, target), True)


def create_claim_target(namespace: NamespaceSession, claim: NewClaim) -> ClaimTarget:
    """Find the fact and the source of `claim`, and create those that are missing."""
    (source_id, fact_id, past_time), name_warning = _find_claim_target(namespace, claim), None
    is_new_fact = fact_id is None
    if fact_id is None:
        fact_id = namespace.insert_fact(claim.entity, claim.key)
        name_warning = register_names(namespace, claim.entity, claim.key)
    if source_id is None:
        source_id = namespace.ensure_source(claim.source)
        if claim.kind != RULING and is_second_writer(namespace, claim.agent):
            namespace.new_claim_count += max(namespace.refresh.refresh_countdown, 0)
    return ClaimTarget(source_id, fact_id, past_time, is_new_fact, name_warning)


def append_claim(
    namespace: NamespaceSession, fact: FactState, claim: NewClaim, target: ClaimTarget
) -> tuple[StoredClaim, bool]:
    """Store `claim` and update `fact.claims`. For a duplicate, return the original claim and False."""
    tx, (source_id, fact_id, past_time, *_) = namespace.tx, target
    is_ruling = claim.kind == RULING
    previous = _list_previous_claims(fact, source_id, claim.kind)
    # A source with only plans has no standing claim.
    times = [c.observed_at for c in previous] + ([] if past_time is None else [past_time])
    latest = None if is_ruling else max(times, default=None)
    # Another server's clock may be ahead, and a source must always be able to supersede its own claim.
    observed_at = (
        max(namespace.now, latest or namespace.now) if claim.observed_at is None else claim.observed_at
    )
    content = (
        claim.kind,
        claim.value,
        claim.confidence,
        observed_at,
        claim.valid_from,
        claim.summary,
        claim.metadata,
        claim.valid_until,
    )
    stored = StoredClaim(fact_id, 0, source_id, *content, agent=claim.agent, premises=claim.premises)
    if (
        claim.observed_at is not None
        and (previous or latest is not None)
        and (duplicate := find_duplicate_claim(tx, stored))
    ):
        return duplicate, False

    row = (
        fact_id,
        source_id,
        *content,
        claim.agent,
        claim.request_id,
        namespace.now,
        STANDING,
        claim.made_under,
        claim.premises,
    )
    stored = stored._replace(id=tx.insert_row(_INSERT_CLAIM, **dict(zip(CLAIM_COLUMNS, row, strict=True))))
    if is_ruling:
        log_rulings(namespace, [stored.id], "made")
        namespace.has_changed_rulings = True
    # Nothing is learned from a fact's first claim, or from a repeat.
    elif fact.claims and all(c.value != claim.value for c in previous):
        count_new_claim(namespace, claim)
    # A repeated note is the latest again, so it needs links to the rivals that arrived in between.
    if fact.claims and is_note(fact.key):
        enqueue_notes(namespace, [fact_id])
    if claim.valid_until is not None or stored.is_plan:
        schedule_expiry(namespace, stored.id)
    is_latest = latest is None or observed_at >= latest
    if is_ruling or (is_latest and can_extend_standing_claims(previous, stored, fact.schema, namespace.now)):
        source_claims = [*previous, stored]
    else:
        source_claims = load_source_claims(tx, fact_id, source_id)
    standing = select_standing_claims(source_claims, fact.schema, namespace.now)
    save_standing_claims(tx, [*previous, stored], standing)
    previous_ids = {c.id for c in previous}
    fact.claims = [*(c for c in fact.claims if c.id not in previous_ids), *standing]
    fact.last_evaluated_id = stored.id - 1
    return stored, True


def add_warnings(verdict: Verdict, fact: FactState, stored: StoredClaim, target: ClaimTarget) -> Verdict:
    return with_warning(with_warning(verdict, target.name_warning), _describe_parse_failure(fact, stored))


def _list_previous_claims(fact: FactState, source_id: int, kind: int) -> list[StoredClaim]:
    """Return the standing claims that a new claim of `kind` by `source_id` may supersede."""
    if kind == RULING:
        return [claim for claim in fact.claims if claim.kind == RULING]
    return [claim for claim in fact.claims if claim.source_id == source_id and claim.kind != RULING]


def _is_planned(namespace: NamespaceSession, stored: StoredClaim) -> bool:
    return stored.is_plan and stored.date > namespace.now


def _check_kind_allowed(fact: FactState, kind: int) -> None:
    is_list = isinstance(fact.schema.comparator, ListComparator)
    if (kind == ADDITION and not can_add_values(fact.schema)) or (kind == DENIAL and is_list):
        description = "a list that each source gives whole" if is_list else "one quantity"
        raise InvalidInput(f"{quote_value(fact.key)} holds {description}. Write the complete current value.")


def check_ruling_value(fact: FactState, value: str) -> None:
    """Reject a ruling that the key's schema cannot parse, unless a source claims that very value."""
    comparator = fact.schema.comparator
    if comparator.type_name is None or fact.schema.many or any(c.value == value for c in fact.claims):
        return
    if not comparator.can_parse((parsed := parse_stored_value(value, comparator)).value):
        raise InvalidInput(
            f"{parsed.label} is not a {comparator.type_name}, which {quote_value(fact.key)} holds. Write the "
            "ruling as the sources write their values."
        )


def _describe_parse_failure(fact: FactState, stored: StoredClaim) -> str | None:
    comparator = fact.schema.comparator
    # A ruling on a multi-valued key is a list of values.
    if comparator.type_name is None or (fact.schema.many and stored.kind == RULING):
        return None
    parsed = parse_stored_value(stored.value, comparator)
    return (
        None
        if comparator.can_parse(parsed.value)
        else f"{parsed.label} is not a {comparator.type_name}, so it compares as text."
    )


def _load_duplicate_verdict(namespace: NamespaceSession, original: StoredClaim, fact: FactState) -> Verdict:
    verdict = load_claim_verdict(namespace, original.fact_id, original.id)
    if (
        fact.schema.many
        or original.kind == DENIAL
        or not any(
            c.observed_at == original.observed_at and c.value != original.value and c.kind != DENIAL
            for c in _list_previous_claims(fact, original.source_id, original.kind)
        )
    ):
        return verdict
    warning = (
        "This claim is already on record, and its source has replaced it with another of the same "
        "observed_at. To make it stand again, use a later observed_at."
    )
    return with_warning(verdict, warning)


def describe_outcome(
    loader: FactLoader, fact: FactState, stored: StoredClaim, evidence: Evidence, evaluation: FactEvaluation
) -> ClaimOutcome:
    """Describe the effect of the new claim `stored` on `evaluation`."""
    namespace = loader.namespace
    token = parse_stored_value(stored.value, fact.schema.comparator).token
    is_planned = _is_planned(namespace, stored)
    if fact.schema.many and evaluation.belief:
        is_believed = stored.kind == RULING or token in fact.schema.get_believed_tokens(
            evaluation.belief["value"]
        )
    else:
        is_believed = evaluation.believed == token or stored.id in evaluation.supporting_ids
    outweighed = is_believed == (stored.kind == DENIAL or stored.has_ended(namespace.now))
    remark = "" if fact.schema.many or fact.sequence_claims else _explain_missing_vote(fact, stored)
    if is_planned:
        remark = f"The new claim is planned, and has no vote until {to_short_iso_string(stored.date)}."
    if loader.is_suspended(stored):
        outweighed, remark = True, ""
    elif loader.is_silenced(fact, stored):
        outweighed, remark = True, "The new claim is on record but has no vote: its source is trusted at 0."
    elif evaluation.belief is None and evidence.denials and not is_planned:
        remark = "" if evidence.votes else "The denial is on record."
    elif (
        stored.kind == DENIAL
        and evidence.held == evaluation.believed
        and all(v.value != token for v in evidence.votes)
    ):
        remark = "No source claims the denied value."
    return ClaimOutcome(stored.id, outweighed, is_planned, remark)


def _explain_missing_vote(fact: FactState, stored: StoredClaim) -> str:
    source_claims = [
        c for c in fact.get_joined_claims() if c.source_id == stored.source_id and c.kind != RULING
    ]
    if stored.kind == RULING or stored.id in [c.id for c in source_claims]:
        return ""
    if any(c.valid_until is not None and c.date > stored.date for c in source_claims):
        return "The new claim has no vote now, because its source stated a temporary value that starts later."
    if any(c.observed_at > stored.observed_at for c in source_claims):
        return "The new claim has no vote, because its source has said something since it was observed."
    changed_at = max(
        (c.changed_at for c in source_claims if c.kind != DENIAL and c.changed_at is not None), default=None
    )
    if changed_at is None or stored.valid_until is not None:
        return "The new claim fills in the past, and has no vote."
    return (
        "The new claim fills in the past and has no vote, because its source stated a later change "
        f"({to_short_iso_string(changed_at)}). If that was a mistake, the source must retract first, or "
        "deny it."
    )


def _find_claim_target(
    namespace: NamespaceSession, claim: NewClaim
) -> tuple[int | None, int | None, int | None]:
    """Return the source id, the fact id, and the latest `observed_at` of the source's past claims on it."""
    row = namespace.tx.fetch_first(
        _SELECT_CLAIM_TARGET,
        namespace=namespace.id,
        folded=fold_case(claim.source),
        entity=claim.entity,
        key=claim.key,
    )
    return row or (None, namespace.find_fact_id(claim.entity, claim.key), None)


def _find_request_verdict(
    namespace: NamespaceSession, request: RequestKey, claim: NewClaim
) -> Verdict | None:
    namespace.tx.acquire_lock("request", namespace.id, *request)
    original = find_requests(namespace, [request]).get(request)
    if original is None:
        reject_erased_request(namespace, request)
        return None
    verdict = load_claim_verdict(namespace, original.fact_id, original.claim_id)
    return verdict if original.is_repeated_by(claim) else build_refused_verdict(verdict, claim)
