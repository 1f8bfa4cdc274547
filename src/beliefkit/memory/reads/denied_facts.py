"""Find the facts that denials have left without a belief, for the review queue and for `context`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, bindparam, cast, exists, func, or_, select

from beliefkit.api.results import Verdict
from beliefkit.memory.core.probability import floor_probability
from beliefkit.memory.core.values import Document, normalize_value
from beliefkit.memory.db.queries import Row
from beliefkit.memory.db.tables import beliefs, facts, verdicts
from beliefkit.memory.reads.entity_beliefs import SELECT_KEYED_FACT_IDS
from beliefkit.memory.repository.denials import build_denials
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.rendering import simplify_number
from beliefkit.memory.repository.verdicts import SELECT_VERDICTS, parse_verdict_rows

_fact_verdicts = verdicts.alias()


def _build_statement(condition: ColumnElement[bool]) -> Select[Any]:
    return SELECT_VERDICTS.where(
        verdicts.c.weights != "[]",
        verdicts.c.id.in_(
            select(
                select(func.max(_fact_verdicts.c.id))
                .where(_fact_verdicts.c.fact_id == facts.c.id, _fact_verdicts.c.made_under.is_(None))
                .scalar_subquery()
            )
            .select_from(facts)
            .where(
                condition,
                ~exists().where(beliefs.c.fact_id == facts.c.id),
            )
            .correlate(None)
        ),
    )


_SELECT_DENIED_VERDICTS = _build_statement(
    (facts.c.namespace_id == bindparam("namespace"))
    & or_(cast(bindparam("key"), Text).is_(None), facts.c.key == bindparam("key"))
)
_SELECT_ENTITY_DENIED_VERDICTS = _build_statement(facts.c.id.in_(SELECT_KEYED_FACT_IDS))


def list_contested_removals(namespace: NamespaceSession, entity: str) -> list[tuple[int, Document]]:
    """Return what `iter_denied_facts` yields for the contested facts of `entity`."""
    rows = namespace.tx.fetch_rows(_SELECT_ENTITY_DENIED_VERDICTS, namespace=namespace.id, entity=entity)
    return list(_iter_absent_beliefs(namespace, rows, None, contested_only=True)) if rows else []


def iter_denied_facts(
    namespace: NamespaceSession, key: str | None, source_id: int | None, *, contested_only: bool
) -> Iterator[tuple[int, Document]]:
    """Yield the id of each denied fact, with the fields of a `Belief` whose value is None."""
    rows = namespace.tx.fetch_rows(_SELECT_DENIED_VERDICTS, namespace=namespace.id, key=key)
    return _iter_absent_beliefs(namespace, rows, source_id, contested_only=contested_only)


def _iter_absent_beliefs(
    namespace: NamespaceSession, rows: Sequence[Row], source_id: int | None, *, contested_only: bool
) -> Iterator[tuple[int, Document]]:
    verdict_by_fact = {
        row.fact_id: verdict
        for row, verdict in zip(rows, parse_verdict_rows(namespace.tx, rows), strict=True)
        if verdict.belief is None and (verdict.contested or not contested_only)
    }
    loader = FactLoader(namespace)
    for fact in loader.load_facts(list(verdict_by_fact)) if verdict_by_fact else ():
        is_selected = source_id is None or any(claim.source_id == source_id for claim in fact.claims)
        if is_selected and (document := _build_absent_belief(loader, fact, verdict_by_fact[fact.id])):
            yield fact.id, document


def _build_absent_belief(loader: FactLoader, fact: FactState, verdict: Verdict) -> Document | None:
    tokens = {normalize_value(entry.value, fact.schema.comparator) for entry in verdict.weights}
    denials = [d for d in loader.build_votes(fact, loader.collect_denials(fact), {}) if d.value in tokens]
    removals = [(entry, entry.removal) for entry in verdict.weights if entry.removal]
    if not (denials and removals):
        return None
    strongest = max(denials, key=lambda denial: (denial.confidence, -denial.id))
    denied_weight = sum(removal.weight for _, removal in removals)
    total_weight = denied_weight + sum(removal.claimed_weight for _, removal in removals) or 1
    # The removed values were weighed separately, so they share the probability of the likeliest.
    probabilities = [removal.probability for _, removal in removals]
    scale = max(probabilities) / (sum(probabilities) or 1)
    alternatives = [
        {
            "value": entry.value,
            "support": round(removal.claimed_weight / total_weight, 4),
            "sources": sorted(vote.source for vote in entry.votes),
            "probability": floor_probability(removal.probability * scale),
        }
        for entry, removal in removals
    ]
    return {
        "entity": fact.entity,
        "key": fact.key,
        "value": None,
        "source": loader.sources[strongest.source].name,
        "confidence": simplify_number(strongest.confidence),
        "support": round(denied_weight / total_weight, 4),
        "contested": verdict.contested,
        "decided_by": verdict.decided_by,
        "alternatives": alternatives,
        "valid_from": None,
        "summary": None,
        "metadata": {},
        "probability": min(0.99, round(1 - max(probabilities), 2)),
        "denials": build_denials(loader, fact, denials),
    }
