"""The graph from conclusions to premises: validating new edges, and indexing them in both directions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, literal, select, update

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.memory.core.enums import PAST, STANDING
from beliefkit.memory.core.premises import RecordedPremise, compute_digest, encode_premises, parse_premises
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, premise_edges
from beliefkit.memory.dependencies.graphs import collect_reachable, find_cycles, sort_postorder
from beliefkit.memory.repository import cascades
from beliefkit.memory.repository.belief_lookup import BeliefLookup, FactBelief
from beliefkit.memory.repository.namespace import FactName, NamespaceSession, split_batches


class Edge(NamedTuple):
    """The fact `fact_id` has a claim that depends on the fact whose resolved name has `digest`."""

    fact_id: int
    digest: int
    entity_digest: int


_ERASED_NAME = ("", "")
"""Stands for an erased premise, so that its conclusion keeps an edge by which `audit` finds it."""
_SELECT_PREMISES = (
    select(claims.c.fact_id, claims.c.premises)
    .where(InJsonArray(claims.c.fact_id, "facts"), claims.c.premises.is_not(None))
    # Adding 0 makes the planner use the index of claims with premises, and not read the fact's history.
    .where((claims.c.role + 0).in_([literal(STANDING), literal(PAST)]))
    .distinct()
)
_IN_NAMESPACE = premise_edges.c.namespace_id == bindparam("namespace")
_SELECT_EDGES = select(*premise_edges.c[Edge._fields], premise_edges.c.is_circular).where(
    _IN_NAMESPACE, InJsonArray(premise_edges.c.fact_id, "facts")
)
_SELECT_CIRCULAR_IDS = (
    select(premise_edges.c.fact_id).where(_IN_NAMESPACE, premise_edges.c.is_circular > 0).distinct()
)
# With DISTINCT, SQLite would scan the primary key.
_SELECT_DEPENDENT_IDS = select(premise_edges.c.fact_id).where(
    _IN_NAMESPACE, InJsonArray(premise_edges.c.digest, "digests")
)
_IS_EDGE = (
    _IN_NAMESPACE
    & (premise_edges.c.fact_id == bindparam("fact"))
    & (premise_edges.c.digest == bindparam("premise"))
)
_DELETE_EDGE = delete(premise_edges).where(_IS_EDGE)
_UPDATE_CIRCULAR = update(premise_edges).where(_IS_EDGE).values(bind_parameters("is_circular"))
_UPDATE_STATE = update(premise_edges).where(_IS_EDGE).values(bind_parameters("seen_state"))


def record_premises(namespace: NamespaceSession, claim: NewClaim) -> NewClaim:
    """Return `claim` with the values that its premises have now. The caller must hold the namespace lock.

    Raises:
        InvalidInput: A premise has no belief, or depends on the claim's fact.
    """
    lookup, names = (
        BeliefLookup(namespace),
        [p.fact_name for p in parse_premises(claim.premises) if p.fact_name],
    )
    lookup.prefetch_names(names)
    _reject_cycle(namespace, (claim.entity, claim.key), names)
    premises = []
    for name in names:
        if not (fact := lookup.find_believed_fact(*name)):
            raise InvalidInput(
                f"The premise {_format_name(name)} has no belief, so nothing was recorded. Write it first."
            )
        premises.append(RecordedPremise(*name, fact.belief["value"]))
    if len((encoded := encode_premises(premises)).encode()) > limits.VALUE_BYTES:
        raise InvalidInput(f"The values of the premises are over {limits.VALUE_BYTES:,} bytes. Name fewer.")
    cascades.enable_premises(namespace)
    return claim._replace(premises=encoded)


def _reject_cycle(
    namespace: NamespaceSession, conclusion: FactName, premise_names: Sequence[FactName]
) -> None:
    names = [namespace.resolve_fact(*name) for name in premise_names]
    if conclusion in names:
        raise InvalidInput(f"A claim on {_format_name(conclusion)} cannot depend on that same fact.")
    is_unreferenced = namespace.find_fact_id(*conclusion) is None and not cascades.filter_premise_digests(
        namespace, [compute_digest(conclusion)]
    )
    for name, premises in ({} if is_unreferenced else load_premise_graph(namespace, names)).items():
        if conclusion in premises:
            raise InvalidInput(
                f"The premises would form a cycle, because {_format_name(name)} depends on "
                f"{_format_name(conclusion)}. Nothing was recorded. Retract the claim that says so first."
            )


def _format_name(name: FactName) -> str:
    return f"{quote_value(name[1])} of {quote_value(name[0])}"


def load_premise_names(namespace: NamespaceSession, fact_ids: Iterable[int]) -> dict[int, set[FactName]]:
    """Map each of `fact_ids` to the resolved premises of its claims that are standing or may stand again."""
    names: dict[int, set[FactName]] = defaultdict(set)
    for fact_id, text in namespace.tx.fetch_rows(_SELECT_PREMISES, facts=encode_json_array(fact_ids)):
        names[fact_id].update(
            namespace.resolve_fact(*(p.fact_name or _ERASED_NAME)) for p in parse_premises(text)
        )
    return names


def load_premise_graph(
    namespace: NamespaceSession, start_names: Iterable[FactName]
) -> dict[FactName, Collection[FactName]]:
    """Map `start_names`, and every fact that they depend on, to their premises."""

    def load_successors(names: Sequence[FactName]) -> dict[FactName, set[FactName]]:
        fact_ids = namespace.map_fact_ids(names)
        premise_names = load_premise_names(namespace, fact_ids.values())
        return {name: premise_names[id] for name, id in fact_ids.items()}

    return collect_reachable(start_names, load_successors)


def list_premise_ids(namespace: NamespaceSession, names: Iterable[FactName]) -> list[int]:
    """Return the ids of all facts that `names` depend on, each after those of its own premises."""
    if namespace.dependencies is None:
        return []
    graph = load_premise_graph(namespace, names)
    premise_names = {name for premises in graph.values() for name in premises}
    return list(
        namespace.map_fact_ids([name for name in sort_postorder(graph) if name in premise_names]).values()
    )


def find_dependent_facts(namespace: NamespaceSession, names: Iterable[FactName]) -> list[FactBelief]:
    """Return the facts with a claim that depends on any of `names`, directly or through other facts."""
    lookup, level = BeliefLookup(namespace), list(names)
    dependents: dict[int, FactBelief] = {}
    while level:
        fact_ids = {
            id
            for batch in split_batches(level)
            for id in namespace.tx.fetch_column(
                _SELECT_DEPENDENT_IDS,
                namespace=namespace.id,
                digests=encode_json_array(map(compute_digest, batch)),
            )
        }
        facts = lookup.load_by_ids(fact_ids.difference(dependents))
        dependents.update({fact.id: fact for fact in facts})
        level = [(fact.entity, fact.key) for fact in facts]
    return list(dependents.values())


def compute_edges(namespace: NamespaceSession, fact_ids: Iterable[int]) -> set[Edge]:
    return {
        Edge(id, compute_digest(name), compute_digest(name[:1]))
        for id, names in load_premise_names(namespace, fact_ids).items()
        for name in names
    }


def load_edges(namespace: NamespaceSession, fact_ids: Iterable[int]) -> dict[Edge, bool]:
    """Map the stored edges of `fact_ids` to whether each is marked as circular."""
    rows = namespace.tx.fetch_rows(_SELECT_EDGES, namespace=namespace.id, facts=encode_json_array(fact_ids))
    return {Edge(*row[:-1]): bool(row.is_circular) for row in rows}


def update_edges(namespace: NamespaceSession, fact_ids: Collection[int]) -> set[int]:
    """Index the premises of `fact_ids`, and return the ids of the conclusions to decide again."""
    tx, lookup = namespace.tx, BeliefLookup(namespace)
    facts = lookup.load_by_ids(fact_ids)
    stored, expected = load_edges(namespace, fact_ids), compute_edges(namespace, [fact.id for fact in facts])
    removed, added = stored.keys() - expected, expected.difference(stored)
    tx.execute_many(_DELETE_EDGE, [_get_parameters(namespace, edge) for edge in removed])
    tx.insert_many(premise_edges, ("namespace_id", *Edge._fields), [(namespace.id, *edge) for edge in added])
    # A write refuses a cycle, but a merge or an import can close one. Only a premise can be on it.
    extended_ids = {edge.fact_id for edge in added}
    names = {compute_digest(fact[1:3]): (fact.entity, fact.key) for fact in facts if fact.id in extended_ids}
    start_names = (
        [names[digest] for digest in cascades.filter_premise_digests(namespace, names)] if names else []
    )
    if any(stored[edge] for edge in removed):
        circular_ids = tx.fetch_column(_SELECT_CIRCULAR_IDS, namespace=namespace.id)
        start_names += [(fact.entity, fact.key) for fact in lookup.load_by_ids(circular_ids)]
    return {edge.fact_id for edge in (*expected, *removed)} | mark_circular_edges(namespace, start_names)


def find_mismarked_edges(namespace: NamespaceSession, start_names: Sequence[FactName]) -> dict[Edge, bool]:
    """Map the edges reachable from `start_names` whose circular mark is wrong to the right mark."""
    graph = load_premise_graph(namespace, start_names)
    fact_ids = namespace.map_fact_ids(graph)
    circular = {
        (fact_ids[name], compute_digest(premise))
        for cycle in find_cycles(graph)
        for name in cycle
        for premise in cycle.intersection(graph[name])
    }
    stored = load_edges(namespace, fact_ids.values())
    return {edge: not is_marked for edge, is_marked in stored.items() if is_marked != (edge[:2] in circular)}


def mark_circular_edges(namespace: NamespaceSession, start_names: Sequence[FactName]) -> set[int]:
    """Correct the marks of the edges reachable from `start_names`, and return the ids of their facts."""
    marks = find_mismarked_edges(namespace, start_names) if start_names else {}
    namespace.tx.execute_many(
        _UPDATE_CIRCULAR,
        [_get_parameters(namespace, edge) | {"is_circular": int(mark)} for edge, mark in marks.items()],
    )
    return {edge.fact_id for edge in marks}


def compute_states(namespace: NamespaceSession, names: Collection[FactName]) -> dict[FactName, int]:
    """Map each of `names` to a digest of what a conclusion takes from it: its value and its probability."""
    lookup = BeliefLookup(namespace)
    lookup.prefetch_names(names)
    beliefs = {name: fact.belief if (fact := lookup.find_fact(*name)) else {} for name in names}
    return {
        name: compute_digest([belief.get("value"), belief.get("probability")])
        for name, belief in beliefs.items()
    }


def save_seen_states(
    namespace: NamespaceSession,
    premise_names: Mapping[int, Iterable[FactName]],
    states: Mapping[FactName, int],
) -> None:
    """Record the state that each premise had when its conclusion was decided."""
    digests = {name: compute_digest(name) for name in states}
    namespace.tx.execute_many(
        _UPDATE_STATE,
        [
            {"namespace": namespace.id, "fact": id, "premise": digests[name], "seen_state": states[name]}
            for id, names in premise_names.items()
            for name in names
        ],
    )


def _get_parameters(namespace: NamespaceSession, edge: Edge) -> dict[str, int]:
    return {"namespace": namespace.id, "fact": edge.fact_id, "premise": edge.digest}
