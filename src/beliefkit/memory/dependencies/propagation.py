"""Process the queue of changed facts, in batches, under the namespace's exclusive lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from time import monotonic

from beliefkit.memory.core.premises import compute_digest
from beliefkit.memory.db.queries import Row
from beliefkit.memory.dependencies import premise_graph
from beliefkit.memory.dependencies.consistency import is_verdict_current
from beliefkit.memory.dependencies.links import LinkGraph
from beliefkit.memory.dependencies.replaced_notes import ReplacedNoteFilter, mark_replaced_premises
from beliefkit.memory.dependencies.violations import (
    ViolationFinder,
    ViolationRow,
    find_affected_anchors,
    load_rows_by_anchor,
    load_rows_by_fact,
    save_rows,
)
from beliefkit.memory.jobs.evaluation import FactEvaluator
from beliefkit.memory.jobs.runner import MAX_LOCK_SECONDS
from beliefkit.memory.repository import cascades
from beliefkit.memory.repository.belief_lookup import BeliefLookup
from beliefkit.memory.repository.dependency_state import filter_violating_ids, is_contestable
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.step_queue import REPLAY_ALL, load_fact_names

_BATCH_SIZE = 200
_UNKNOWN_STATE = 0


def propagate_changes(
    namespace: NamespaceSession, filter_replaced_notes: ReplacedNoteFilter, cascade_id: int | None = None
) -> bool:
    """Process due tasks for up to `MAX_LOCK_SECONDS`, and return whether none remains.

    With `cascade_id`, only the tasks of that cascade are processed.
    """
    deadline = monotonic() + MAX_LOCK_SECONDS
    namespace.cascade_id, namespace.is_propagating = cascade_id, True
    while monotonic() < deadline:
        for stage, process_tasks in _STAGE_HANDLERS.items():
            if tasks := cascades.pop_tasks(namespace, stage, _BATCH_SIZE, is_own_only=cascade_id is not None):
                process_tasks(namespace, tasks)
                if stage in (cascades.SAVED, cascades.PROPAGATED):
                    _process_replacements(namespace, tasks, filter_replaced_notes)
                break
        else:
            return True
    return False


def _process_saved_facts(namespace: NamespaceSession, tasks: Sequence[Row]) -> None:
    conclusion_ids = premise_graph.update_edges(namespace, {task.fact_id for task in tasks})
    cascades.enqueue_tasks(namespace, cascades.REEVALUATE, conclusion_ids)
    # An import restores beliefs as they were exported, without deciding them.
    violating_ids = filter_violating_ids(namespace, {task.fact_id for task in tasks})
    facts = BeliefLookup(namespace).load_by_ids(violating_ids)
    cascades.enqueue_tasks(namespace, cascades.CONTEST, [f.id for f in facts if is_contestable(f.belief)])
    _process_changed_beliefs(namespace, tasks)


def _process_replacements(
    namespace: NamespaceSession, tasks: Sequence[Row], filter_replaced_notes: ReplacedNoteFilter
) -> None:
    names, fact_ids = [(task.entity, task.key) for task in tasks], [task.fact_id for task in tasks]
    changed_ids = mark_replaced_premises(namespace, names, fact_ids, filter_replaced_notes)
    cascades.enqueue_tasks(namespace, cascades.REEVALUATE, changed_ids)


def _process_changed_beliefs(namespace: NamespaceSession, tasks: Sequence[Row]) -> None:
    """Queue the conclusions and the anchors that may depend on the facts of `tasks`."""
    names = {compute_digest(name): name for task in tasks if (name := (task.entity, task.key))[0]}
    if premise_names := [names[digest] for digest in cascades.filter_premise_digests(namespace, names)]:
        for name, state in premise_graph.compute_states(namespace, premise_names).items():
            cascades.enqueue_outdated_conclusions(namespace, compute_digest(name), state)
    graph, fact_ids = LinkGraph(namespace), {task.fact_id for task in tasks}
    anchor_ids = graph.update_entries(fact_ids)
    anchor_ids.update(row.anchor_id for row in load_rows_by_fact(namespace, fact_ids))
    entities_by_key = defaultdict(list)
    for entity, key in names.values():
        entities_by_key[key].append(entity)
    for key, entities in entities_by_key.items():
        anchor_ids |= find_affected_anchors(graph, key, entities)
    cascades.enqueue_tasks(namespace, cascades.CHECK, anchor_ids)


def _check_anchors(namespace: NamespaceSession, tasks: Sequence[Row]) -> None:
    """Replace the violations at the anchors of `tasks`, and queue the facts that enter or leave one."""
    graph = LinkGraph(namespace)
    finder, pending_ids = ViolationFinder(graph), {task.fact_id for task in tasks}
    anchor_ids, stored, expected = set[int](), set[ViolationRow](), set[ViolationRow]()
    while pending_ids:
        anchor_ids |= pending_ids
        stored |= load_rows_by_anchor(namespace, pending_ids)
        expected |= finder.find_rows(graph.lookup.load_by_ids(pending_ids))
        # A cycle that grows or breaks may leave cycles with other anchors.
        former_cycle_ids = {row.fact_id for row in stored - expected if row.rule.startswith("acyclic:")}
        pending_ids = (finder.cycle_ids | former_cycle_ids) - anchor_ids
    if changed_ids := {row.fact_id for row in stored ^ expected}:
        violating_ids = filter_violating_ids(namespace, changed_ids)
        save_rows(namespace, stored - expected, expected - stored)
        cascades.enqueue_tasks(
            namespace, cascades.CONTEST, violating_ids ^ filter_violating_ids(namespace, changed_ids)
        )
    for anchor_id, time in finder.change_times.items():
        cascades.enqueue_tasks(namespace, cascades.CHECK, [anchor_id], time)


def _reevaluate_conclusions(namespace: NamespaceSession, tasks: Sequence[Row]) -> None:
    """Keep the facts' credits. A change of source records could change a premise again, without end."""
    _decide_facts(FactEvaluator(namespace, "premise"), namespace, {task.fact_id for task in tasks})


def _update_contested_flags(namespace: NamespaceSession, tasks: Sequence[Row]) -> None:
    _decide_facts(FactEvaluator(namespace, "constraint"), namespace, {task.fact_id for task in tasks})


def _decide_facts(evaluator: FactEvaluator, namespace: NamespaceSession, fact_ids: Collection[int]) -> None:
    existing_ids = sorted(id for *_, id in load_fact_names(namespace, fact_ids))
    premise_names = premise_graph.load_premise_names(namespace, existing_ids)
    names = set().union(*premise_names.values())
    states = premise_graph.compute_states(namespace, names)
    evaluator.evaluate_facts(
        existing_ids, dict.fromkeys(_list_replayed_ids(namespace, premise_names), REPLAY_ALL)
    )
    # A premise in the same batch may have changed before or after its conclusion was decided.
    for name, state in premise_graph.compute_states(namespace, names).items():
        states[name] = state if state == states[name] else _UNKNOWN_STATE
    premise_graph.save_seen_states(namespace, premise_names, states)


def _list_replayed_ids(namespace: NamespaceSession, conclusion_ids: Iterable[int]) -> list[int]:
    """Return the conclusions that need a verdict from the start, even if the belief barely changes.

    A vote that is suspended or restored may be too light to change the weight of a fact with other claims.
    """
    loader = FactLoader(namespace)
    return [
        fact.id
        for fact in loader.load_facts(list(conclusion_ids))
        if len(fact.claims) > 1 and not is_verdict_current(loader, fact)
    ]


_STAGE_HANDLERS: dict[int, Callable[[NamespaceSession, Sequence[Row]], None]] = {
    cascades.SAVED: _process_saved_facts,
    cascades.PROPAGATED: _process_changed_beliefs,
    cascades.REEVALUATE: _reevaluate_conclusions,
    cascades.CHECK: _check_anchors,
    cascades.CONTEST: _update_contested_flags,
}
