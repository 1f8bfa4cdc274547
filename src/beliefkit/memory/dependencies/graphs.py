"""Traverse the directed graphs that premises and acyclic keys form."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def collect_reachable(
    start_nodes: Iterable[_Node],
    load_successors: Callable[[Sequence[_Node]], Mapping[_Node, Collection[_Node]]],
) -> dict[_Node, Collection[_Node]]:
    """Map each node that is reachable from `start_nodes` to its successors, loading one level at a time."""
    graph: dict[_Node, Collection[_Node]] = {}
    level = list(dict.fromkeys(start_nodes))
    while level:
        successors = load_successors(level)
        graph.update({node: successors.get(node, ()) for node in level})
        level = list(dict.fromkeys(other for node in level for other in graph[node] if other not in graph))
    return graph


def find_cycles(graph: Mapping[_Node, Collection[_Node]]) -> list[set[_Node]]:
    """Return the strongly connected components that contain a cycle, by Kosaraju's algorithm.

    SciPy has this, but importing it would take longer than the write that needs it.
    """
    predecessors: dict[_Node, list[_Node]] = {node: [] for node in graph}
    for node, successors in graph.items():
        for successor in successors:
            predecessors[successor].append(node)
    unassigned, cycles = set(graph), []
    for root in reversed(sort_postorder(graph)):
        component = [root] if root in unassigned else []
        unassigned.discard(root)
        for node in component:
            component += (members := unassigned.intersection(predecessors[node]))
            unassigned -= members
        if len(component) > 1 or (component and root in graph[root]):
            cycles.append(set(component))
    return cycles


def sort_postorder(graph: Mapping[_Node, Collection[_Node]]) -> list[_Node]:
    """Return the nodes in depth-first postorder: each after its successors, unless they share a cycle."""
    order: list[_Node] = []
    visited: set[_Node] = set()
    for root in graph:
        stack = [] if root in visited else [(root, iter(graph[root]))]
        visited.add(root)
        while stack:
            successor = next((node for node in stack[-1][1] if node not in visited), None)
            if successor is None:
                order.append(stack.pop()[0])
            else:
                visited.add(successor)
                stack.append((successor, iter(graph[successor])))
    return order
