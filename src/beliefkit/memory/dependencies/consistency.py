"""Compare the stored effects of constraints and premises with those computed from the beliefs."""

from collections.abc import Iterator, Sequence

from beliefkit.memory.core.enums import DENIAL, RULING
from beliefkit.memory.dependencies import premise_graph
from beliefkit.memory.dependencies.links import LinkGraph
from beliefkit.memory.dependencies.violations import ViolationFinder, load_rows_by_anchor
from beliefkit.memory.repository.dependency_state import is_contestable
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.verdicts import load_current_verdict


def iter_dependency_problems(
    namespace: NamespaceSession, fact_ids: Sequence[int]
) -> Iterator[tuple[str, int]]:
    """Yield `(problem, fact_id)` for each of `fact_ids` whose violations or premises are inconsistent."""
    if namespace.dependencies is None or namespace.has_pending_cascade:
        return
    graph, loader = LinkGraph(namespace), FactLoader(namespace)
    facts = graph.lookup.load_by_ids(fact_ids)
    rows = ViolationFinder(graph).find_rows(facts) ^ load_rows_by_anchor(namespace, fact_ids)
    violation_ids = {row.anchor_id for row in rows}
    violation_ids.update(id for id, _ in graph.compute_entries(facts) ^ graph.load_entries(fact_ids))
    edges = premise_graph.compute_edges(namespace, fact_ids)
    conclusion_ids = {edge.fact_id for edge in edges}
    conclusions = [(fact.entity, fact.key) for fact in facts if fact.id in conclusion_ids]
    edges ^= premise_graph.load_edges(namespace, fact_ids).keys()
    premise_ids = {
        edge.fact_id for edge in (*edges, *premise_graph.find_mismarked_edges(namespace, conclusions))
    }
    beliefs = {fact.id: fact.belief for fact in facts}
    for fact in loader.load_facts(fact_ids):
        if fact.id in violation_ids or (fact.is_violating and is_contestable(beliefs[fact.id])):
            yield "violations", fact.id
        if fact.id in premise_ids or (fact.id in conclusion_ids and not is_verdict_current(loader, fact)):
            yield "premises", fact.id


def is_verdict_current(loader: FactLoader, fact: FactState) -> bool:
    """Return whether the last verdict counted the sources that have a vote, within their premises' bounds."""
    verdict = load_current_verdict(loader.namespace, fact.id)
    assertions = [claim for claim in fact.claims if claim.kind != RULING and loader.has_vote(fact, claim)]
    expected = {loader.sources[claim.source_id].name for claim in assertions}
    counted = {vote.source for entry in (verdict.weights if verdict else ()) for vote in entry.votes}
    # An order-dependent policy may count a replaced claim, and a denial may remove a vote.
    suspended = {loader.sources[c.source_id].name for c in fact.claims if loader.is_suspended(c)} - expected
    has_denials = any(claim.kind == DENIAL or claim.has_ended(loader.time) for claim in fact.claims)
    belief = None if fact.ruling else fact.parse_belief()
    bound = max((loader.dependencies.get_probability_bound(claim) or 0 for claim in assertions), default=1)
    return (
        counted.isdisjoint(suspended)
        and (has_denials or counted >= expected)
        and not (belief and belief["probability"] > bound)
    )
