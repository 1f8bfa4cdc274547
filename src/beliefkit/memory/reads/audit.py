"""Find sources whose confidence exceeds their record, and the beliefs that depend on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_core import from_json
from sqlalchemy import bindparam, func, select

from beliefkit.api.results import Audit, Belief, Overconfident
from beliefkit.common.intervals import compute_wilson_upper_bound
from beliefkit.memory.core.comparators import ListComparator, NumberComparator
from beliefkit.memory.core.enums import CLAIM, DENIAL, RULING, STANDING
from beliefkit.memory.core.values import normalize_value, parse_stored_value
from beliefkit.memory.db.tables import beliefs, claims, facts
from beliefkit.memory.dependencies.reports import list_suspended_claims, list_violations
from beliefkit.memory.reads.accuracy import estimate_accuracy
from beliefkit.memory.repository.beliefs import evaluate_facts
from beliefkit.memory.repository.facts import FactLoader, FactState, decode_credits
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.sources import find_claimed_facts, load_source_records

_SELECT_CREDITS = (
    select(beliefs.c.credits)
    .join(facts, facts.c.id == beliefs.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"))
)
_SELECT_MEAN_CONFIDENCE = (
    select(claims.c.source_id, func.avg(claims.c.confidence).label("confidence"))
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(
        facts.c.namespace_id == bindparam("namespace"),
        claims.c.role == STANDING,
        claims.c.kind != DENIAL,
        claims.c.kind != RULING,
    )
    .group_by(claims.c.source_id)
)


def audit_sources(namespace: NamespaceSession) -> Audit:
    records = load_source_records(namespace)
    checked: Counter[int] = Counter()
    outvoted: Counter[int] = Counter()
    for credits in namespace.tx.fetch_column(_SELECT_CREDITS, namespace=namespace.id):
        for source, credit in decode_credits(credits).items():
            checked[source] += 1
            outvoted[source] += credit.agreed < 0.5
    overconfident = {
        id: Overconfident(**dict(records[id]), confidence=round(confidence, 1), outvoted=outvoted[id])
        for id, confidence in namespace.tx.fetch_rows(_SELECT_MEAN_CONFIDENCE, namespace=namespace.id)
        if outvoted[id]
        and compute_wilson_upper_bound(checked[id] - outvoted[id], checked[id]) < confidence / 100
    }
    dependent = sorted(
        _find_dependent_beliefs(namespace, list(overconfident)),
        key=lambda belief: (belief.entity, belief.key),
    )
    accuracy, accuracy_by_key = estimate_accuracy(namespace)
    return Audit(
        sources=sorted(overconfident.values(), key=lambda record: (-record.outvoted, record.source)),
        facts=dependent,
        accuracy=accuracy,
        accuracy_by_key=accuracy_by_key,
        suspended=list_suspended_claims(namespace),
        violations=list_violations(namespace),
    )


def _find_dependent_beliefs(namespace: NamespaceSession, source_ids: Sequence[int]) -> Iterator[Belief]:
    """Yield the beliefs that would change or disappear without `source_ids`."""
    loader, excluded_ids = FactLoader(namespace), set(source_ids)
    for batch in split_batches(sorted(row.id for row in find_claimed_facts(namespace, source_ids))):
        cases = []
        for fact in loader.load_facts(batch):
            if fact.stored_belief is None:
                continue
            tokens = _find_remaining_tokens(loader, fact, excluded_ids)
            if tokens is not None and len(tokens) < 2:
                belief = fact.stored_belief.belief
                if tokens != {normalize_value(from_json(belief)["value"], fact.schema.comparator)}:
                    yield Belief.model_validate_json(belief)
                continue
            evidence = loader.build_evidence(fact, fact.parse_credits())
            votes = sorted(
                (v for v in evidence.votes if v.source not in excluded_ids), key=lambda vote: vote.id
            )
            cases.append((fact, replace(evidence, votes=votes, sequence=votes.copy)))
        for (fact, evidence), evaluation in zip(
            cases, evaluate_facts(loader, cases, explain=False), strict=True
        ):
            if fact.stored_belief and evaluation.believed != evidence.held:
                yield Belief.model_validate_json(fact.stored_belief.belief)


def _find_remaining_tokens(loader: FactLoader, fact: FactState, excluded_ids: set[int]) -> set[str] | None:
    """Return the values that other sources vote for, or None if even unanimous votes need a decision."""
    comparator = fact.schema.comparator
    if (
        fact.schema.many
        or isinstance(comparator, ListComparator | NumberComparator)
        or any(claim.kind != CLAIM or claim.valid_until is not None for claim in fact.claims)
    ):
        return None
    return {
        parse_stored_value(claim.value, comparator).token
        for claim in fact.claims
        if claim.source_id not in excluded_ids and loader.has_vote(fact, claim)
    }
