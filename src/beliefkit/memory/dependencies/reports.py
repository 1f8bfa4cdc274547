"""Describe violations, premises and suspended conclusions to a reader."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Belief, FactValue, Premise, SuspendedClaim, Verdict, Violation
from beliefkit.common.errors import quote_value
from beliefkit.memory.core.premises import parse_premises
from beliefkit.memory.core.rules import Rule, parse_rules
from beliefkit.memory.db.tables import violations
from beliefkit.memory.dependencies.links import LinkGraph
from beliefkit.memory.dependencies.violations import IN_NAMESPACE, ViolationRow, load_rows_by_anchor
from beliefkit.memory.repository.belief_lookup import FactBelief
from beliefkit.memory.repository.cascades import list_conclusion_ids
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import load_latest_verdict, with_warning

MAX_FACT_VIOLATIONS = MAX_VIOLATION_FACTS = 20
MAX_CHAIN_PREMISES, MAX_AUDITED_VIOLATIONS = 200, 1_000

_SELECT_VIOLATIONS = (
    select(*violations.c["anchor_id", "rule", "position"])
    .where(IN_NAMESPACE)
    .distinct()
    .order_by(*violations.c["anchor_id", "rule", "position"])
    .limit(bindparam("most"))
)
_SELECT_FACT_VIOLATIONS = _SELECT_VIOLATIONS.where(violations.c.fact_id == bindparam("fact"))


def list_violations(namespace: NamespaceSession, fact_id: int | None = None) -> list[Violation]:
    """Return the first violations that involve the fact `fact_id` or, if it is None, any fact."""
    tx, limit = namespace.tx, MAX_AUDITED_VIOLATIONS if fact_id is None else MAX_FACT_VIOLATIONS
    statement = _SELECT_VIOLATIONS if fact_id is None else _SELECT_FACT_VIOLATIONS
    if not (keys := tx.fetch_rows(statement, namespace=namespace.id, fact=fact_id, most=limit)):
        return []
    graph = LinkGraph(namespace)
    rules = {rule.id: rule for rule in graph.rules}
    rows_by_key: dict[tuple[object, ...], list[ViolationRow]] = defaultdict(list)
    for row in load_rows_by_anchor(namespace, {key.anchor_id for key in keys}):
        rows_by_key[row[:-1]].append(row)
    groups = dict.fromkeys(
        (rule, tuple(sorted(fact_ids)))
        for key in keys
        if (rule := rules.get(key.rule))
        for fact_ids in _iter_groups(graph, rule, [row.fact_id for row in rows_by_key[key]])
    )
    return [_build_violation(graph, rule, fact_ids, fact_id) for rule, fact_ids in islice(groups, limit)]


def list_conflicting_facts(namespace: NamespaceSession, belief: Belief) -> list[FactValue]:
    """Return the other facts of the violations that involve `belief`."""
    name = belief.entity, belief.key
    if not parse_rules(namespace.dependencies) or (fact_id := namespace.find_fact_id(*name)) is None:
        return []
    facts = {
        (f.entity, f.key): f for violation in list_violations(namespace, fact_id) for f in violation.facts
    }
    return [fact for other_name, fact in facts.items() if other_name != name]


def _iter_groups(graph: LinkGraph, rule: Rule, fact_ids: list[int]) -> Iterator[Iterable[int]]:
    """Yield the facts of one stored violation. A duplicated value is stored without its other holders."""
    if rule.kind != "unique":
        yield fact_ids
        return
    for fact in graph.lookup.load_by_ids(fact_ids):
        for digest in graph.list_unique_digests(fact) if fact.belief else ():
            if len(holder_ids := {fact.id, *graph.find_holder_ids(digest, MAX_VIOLATION_FACTS)}) > 1:
                yield holder_ids


def _build_violation(
    graph: LinkGraph, rule: Rule, fact_ids: Sequence[int], first_id: int | None
) -> Violation:
    shown_ids = sorted(fact_ids, key=lambda id: id != first_id)[:MAX_VIOLATION_FACTS]
    facts = sorted(graph.lookup.load_by_ids(shown_ids), key=lambda fact: (fact.entity, fact.key))
    return Violation(kind=rule.kind, constraint=rule.name, facts=list(map(_to_fact_value, facts)))


def _to_fact_value(fact: FactBelief) -> FactValue:
    return FactValue(entity=fact.entity, key=fact.key, value=fact.belief.get("value"))


def update_verdicts(namespace: NamespaceSession, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Give each fact's last verdict the belief after propagation, and a warning about any violation."""
    updated = list(verdicts)
    last_indexes = {(v.entity, v.key): index for index, v in enumerate(verdicts) if not v.refused}
    for name, fact_id in namespace.map_fact_ids(last_indexes).items():
        updated[last_indexes[name]] = _update_verdict(namespace, fact_id, verdicts[last_indexes[name]])
    return updated


def _update_verdict(namespace: NamespaceSession, fact_id: int, verdict: Verdict) -> Verdict:
    latest = load_latest_verdict(namespace, fact_id)
    if latest and latest.id > verdict.id and latest.cause in ("constraint", "premise"):
        decision = {name: getattr(latest, name) for name in ("contested", "decided_by", "belief", "weights")}
        verdict = verdict.model_copy(update=decision | {"reason": latest.reason})
    for violation in list_violations(namespace, fact_id)[:1]:
        others = [
            f"{quote_value(fact.key)} of {quote_value(fact.entity)}"
            for fact in violation.facts
            if (fact.entity, fact.key) != (verdict.entity, verdict.key)
        ]
        suffix = (
            f", together with {', '.join(others[:3])}{' and others' * (len(others) > 3)}" if others else ""
        )
        verdict = with_warning(verdict, f"The belief violates {describe_constraint(violation)}{suffix}.")
    return verdict


def describe_constraint(violation: Violation) -> str:
    name = quote_value(violation.constraint)
    return (
        f"the constraint {name}"
        if violation.kind == "forbid"
        else f"the {violation.kind} constraint on {name}"
    )


def list_premise_chain(loader: FactLoader, fact: FactState) -> list[Premise]:
    """Return the premises of the standing claims on `fact`, then those of the premises, breadth first."""
    chain: list[Premise] = []
    level, visited_ids = [fact], {fact.id}
    while level and len(chain) < MAX_CHAIN_PREMISES:
        premises = [p for other in level for c in other.claims for p in _describe_premises(loader, other, c)]
        chain += premises
        names = [loader.namespace.resolve_fact(p.entity, p.key) for p in premises if p.entity and p.key]
        fact_ids = [
            id for id in loader.namespace.map_fact_ids(dict.fromkeys(names)).values() if id not in visited_ids
        ]
        visited_ids.update(fact_ids)
        level = loader.load_facts(fact_ids[:MAX_CHAIN_PREMISES])
    return chain[:MAX_CHAIN_PREMISES]


def list_suspended_claims(namespace: NamespaceSession) -> list[SuspendedClaim]:
    """Return the standing claims that have no vote because of a premise, in name order."""
    loader = FactLoader(namespace)
    suspended = [
        SuspendedClaim(
            **dict(premises[0].conclusion),
            source=premises[0].source,
            premises=[premise for premise in premises if premise.status != "holds"],
        )
        for batch in split_batches(list_conclusion_ids(namespace))
        for fact in loader.load_facts(batch)
        for claim in fact.claims
        if loader.is_suspended(claim) and (premises := _describe_premises(loader, fact, claim))
    ]
    return sorted(suspended, key=lambda claim: (claim.entity, claim.key, claim.source))


def _describe_premises(loader: FactLoader, fact: FactState, claim: StoredClaim) -> list[Premise]:
    state, premises = loader.dependencies, []
    for premise in parse_premises(claim.premises):
        current = premise.fact_name and state.lookup.find_fact(*premise.fact_name)
        belief = current.belief if current else {}
        premises.append(
            Premise(
                **premise._asdict(),
                status=state.get_status(fact.id, premise),
                current_value=belief.get("value"),
                probability=belief.get("probability"),
                conclusion=FactValue(entity=fact.entity, key=fact.key, value=from_json(claim.value)),
                source=loader.sources[claim.source_id].name,
            )
        )
    return premises
