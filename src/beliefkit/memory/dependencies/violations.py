"""Find and store violations.

Each violation has one anchor: the fact from which it is found by following values forward. A changed fact is
traced back to the anchors whose search could have read it, and only those are searched again.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.rules import Rule
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import violations
from beliefkit.memory.dependencies.expressions import Expression, parse_expression
from beliefkit.memory.dependencies.graphs import collect_reachable, find_cycles
from beliefkit.memory.dependencies.links import LinkGraph
from beliefkit.memory.repository.belief_lookup import FactBelief
from beliefkit.memory.repository.cascades import list_link_steps
from beliefkit.memory.repository.namespace import NamespaceSession


class ViolationRow(NamedTuple):
    """One fact of a violation. The rows of a violation differ only in `fact_id`."""

    anchor_id: int
    rule: str
    position: int
    """The index among the violations of `rule` at `anchor_id`."""
    fact_id: int


IN_NAMESPACE = violations.c.namespace_id == bindparam("namespace")
_SELECT_ROWS = select(*violations.c[ViolationRow._fields]).where(IN_NAMESPACE)
_SELECT_ROWS_BY_ANCHOR = _SELECT_ROWS.where(InJsonArray(violations.c.anchor_id, "facts"))
_SELECT_ROWS_BY_FACT = _SELECT_ROWS.where(InJsonArray(violations.c.fact_id, "facts"))
_DELETE_ROW = delete(violations).where(
    IN_NAMESPACE, *(violations.c[name] == bindparam(name) for name in ViolationRow._fields)
)


def load_rows_by_anchor(namespace: NamespaceSession, anchor_ids: Iterable[int]) -> set[ViolationRow]:
    return set(
        namespace.tx.fetch_rows_as(
            ViolationRow, _SELECT_ROWS_BY_ANCHOR, namespace=namespace.id, facts=encode_json_array(anchor_ids)
        )
    )


def load_rows_by_fact(namespace: NamespaceSession, fact_ids: Iterable[int]) -> list[ViolationRow]:
    return namespace.tx.fetch_rows_as(
        ViolationRow, _SELECT_ROWS_BY_FACT, namespace=namespace.id, facts=encode_json_array(fact_ids)
    )


def save_rows(
    namespace: NamespaceSession, removed: Iterable[ViolationRow], added: Iterable[ViolationRow]
) -> None:
    namespace.tx.execute_many(_DELETE_ROW, [{"namespace": namespace.id, **row._asdict()} for row in removed])
    namespace.tx.insert_many(
        violations, ("namespace_id", *ViolationRow._fields), [(namespace.id, *row) for row in added]
    )


def find_affected_anchors(graph: LinkGraph, key: str, entities: Collection[str]) -> set[int]:
    """Return the ids of the anchors whose violations may depend on the `key` of any of `entities`."""
    anchor_ids: set[int] = set()
    for rule in graph.rules:
        keys = graph.resolve_keys(rule.keys)
        if key not in keys:
            continue
        if rule.path:
            anchor_ids.update(_trace_path_anchors(graph, rule, key, entities))
            continue
        anchor_ids.update(_find_fact_ids(graph, entities, keys if rule.kind == "forbid" else [key]))
        if rule.kind == "inverse":
            for step, inverse_key in zip(list_link_steps(rule), reversed(keys), strict=True):
                anchor_ids.update(graph.find_linking_ids(step, entities) if key == inverse_key else ())
    return anchor_ids


def _find_fact_ids(graph: LinkGraph, entities: Iterable[str], keys: Sequence[str]) -> Iterable[int]:
    return graph.namespace.map_fact_ids([(entity, key) for entity in entities for key in keys]).values()


def _trace_path_anchors(graph: LinkGraph, rule: Rule, key: str, entities: Collection[str]) -> Iterator[int]:
    first, last = (graph.resolve_keys(parse_expression(text).keys) for text in rule.forbid)
    step_keys = [graph.resolve_key(parse_expression(text).keys[0]) for text in rule.path]
    if key in (*first, step_keys[0]):
        yield from _find_fact_ids(graph, entities, step_keys[:1])
    # Walk the path backwards, adding `entities` at each position at which the rule reads `key`.
    reached = set(entities if key in last else ())
    for index, step in reversed(list(enumerate(list_link_steps(rule)))):
        linking_ids = graph.find_linking_ids(step, reached) if reached else []
        if index == 0:
            yield from linking_ids
        else:
            reached = {fact.entity for fact in graph.lookup.load_by_ids(linking_ids)}
            reached.update(entities if key == step_keys[index] else ())


class ViolationFinder:
    """Computes the violations at anchors from the current beliefs."""

    def __init__(self, graph: LinkGraph) -> None:
        self._graph, self._lookup = graph, graph.lookup
        self._cycles: dict[tuple[str, int], set[int]] = {}
        self.cycle_ids: set[int] = set()
        """The facts on the cycles that were found. Any of them may be, or have been, an anchor."""
        self.change_times: dict[int, int] = {}
        """For each anchor, the next time at which a comparison with `now()` may have another result."""

    def find_rows(self, anchors: Iterable[FactBelief]) -> set[ViolationRow]:
        return {
            ViolationRow(anchor.id, rule.id, position, fact_id)
            for anchor in anchors
            if anchor.belief
            for rule in self._graph.rules
            if anchor.key in self._graph.resolve_keys(rule.keys)
            for position, fact_ids in enumerate(self._iter_violations(rule, anchor))
            for fact_id in fact_ids
        }

    def _iter_violations(self, rule: Rule, anchor: FactBelief) -> Iterator[Collection[int]]:
        if rule.kind == "unique":
            # A value may have thousands of holders, so each is its own violation, and reports join them.
            digests = self._graph.list_unique_digests(anchor)
            if any(set(self._graph.find_holder_ids(digest, 2)) - {anchor.id} for digest in digests):
                yield [anchor.id]
        elif rule.kind == "inverse":
            yield from self._iter_inverse_violations(rule, anchor)
        elif rule.kind == "acyclic":
            if (cycle := self._find_cycle(rule, anchor)) and anchor.id == min(cycle):
                yield cycle
        elif rule.path:
            yield from self._iter_path_violations(rule, anchor)
        else:
            facts = self._graph.bind_entity(anchor.entity, rule.keys)[1]
            conditions = map(parse_expression, rule.forbid)
            if facts[0].id == anchor.id and all(
                self._test_condition(anchor, anchor.entity, c)[0] for c in conditions
            ):
                yield {fact.id for fact in facts}

    def _test_condition(
        self, anchor: FactBelief, entity: str, condition: Expression
    ) -> tuple[bool, list[int]]:
        """Return whether `condition` holds for `entity`, and the ids of the facts that it reads."""
        interpreter, facts = self._graph.bind_entity(entity, condition.keys)
        holds = interpreter.test_condition(condition)
        if times := interpreter.change_times:
            self.change_times[anchor.id] = min(min(times), self.change_times.get(anchor.id, max(times)))
        return holds, [fact.id for fact in facts]

    def _iter_path_violations(self, rule: Rule, anchor: FactBelief) -> Iterator[set[int]]:
        (first, last), steps = map(parse_expression, rule.forbid), list(map(parse_expression, rule.path))
        if anchor.key != self._graph.resolve_key(steps[0].keys[0]):
            return
        holds, first_ids = self._test_condition(anchor, anchor.entity, first)
        paths = {anchor.entity: first_ids} if holds else {}
        for step in steps:
            self._lookup.prefetch_names((entity, step.keys[0]) for entity in paths)
            next_paths: dict[str, list[int]] = {}
            for entity, fact_ids in paths.items():
                if link := self._lookup.find_believed_fact(entity, step.keys[0]):
                    for target in self._graph.list_linked_entities(link, step):
                        next_paths.setdefault(target, [*fact_ids, link.id])
            paths = next_paths
        self._lookup.prefetch_names((entity, key) for entity in paths for key in last.keys)
        for entity, fact_ids in paths.items():
            holds, last_ids = self._test_condition(anchor, entity, last)
            # Whether an entity without these beliefs exists is not tracked, so it never matches.
            if holds and last_ids:
                yield {*fact_ids, *last_ids}

    def _iter_inverse_violations(self, rule: Rule, anchor: FactBelief) -> Iterator[set[int]]:
        """Yield each linked entity's inverse fact that excludes the anchor's entity."""
        graph, keys = self._graph, self._graph.resolve_keys(rule.keys)
        inverse_key = keys[anchor.key == keys[0]]
        own_names = set(map(fold_scalar, graph.list_entity_names([anchor.entity])))
        targets = graph.list_linked_entities(anchor)
        self._lookup.prefetch_names((target, inverse_key) for target in targets)
        for target in targets:
            inverse = self._lookup.find_believed_fact(target, inverse_key)
            # A multi-valued belief does not claim to be complete.
            is_exclusive = inverse and not self._lookup.get_schema(inverse).many
            if inverse and is_exclusive and own_names.isdisjoint(graph.list_linked_names(inverse)):
                yield {anchor.id, inverse.id}

    def _find_cycle(self, rule: Rule, start: FactBelief) -> set[int]:
        """Return the ids of the facts that lie on a cycle through `start`."""
        if (rule.id, start.id) in self._cycles:
            return self._cycles[rule.id, start.id]
        if not self._graph.find_linking_ids(list_link_steps(rule)[0], [start.entity]):
            return set()
        facts = {start.entity: start}

        def load_successors(entities: Sequence[str]) -> dict[str, list[str]]:
            targets = {entity: self._graph.list_linked_entities(facts[entity]) for entity in entities}
            names = [(target, start.key) for level in targets.values() for target in level]
            self._lookup.prefetch_names(names)
            facts.update(
                {name[0]: fact for name in names if (fact := self._lookup.find_believed_fact(*name))}
            )
            return {
                entity: [target for target in level if target in facts] for entity, level in targets.items()
            }

        cycles = find_cycles(collect_reachable([start.entity], load_successors))
        self._cycles.update({(rule.id, fact.id): set() for fact in facts.values()})
        for cycle in cycles:
            fact_ids = {facts[entity].id for entity in cycle}
            self._cycles.update({(rule.id, id): fact_ids for id in fact_ids})
            self.cycle_ids |= fact_ids
        return self._cycles[rule.id, start.id]
