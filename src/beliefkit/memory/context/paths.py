"""Find chains of beliefs that answer a query in several hops.

A beam search starts at the names in the query, and follows facts and notes to further names. A path is scored
by the query terms that its keys and sentences cover, so a non-matching step is kept if it leads to a matching
one.
"""

from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

from beliefkit.api.results import Belief
from beliefkit.memory.context.links import Link, LinkLoader, Node
from beliefkit.memory.context.query_cues import QueryCoverage
from beliefkit.memory.core.notes import is_note

_MAX_HOPS = 5
_BEAM_WIDTH = 30
"""Number of paths that are extended by an entity's facts at each hop."""
_MENTION_BEAM_WIDTH, _MIN_RELATIVE_SCORE = 4, 0.6
"""Number of names whose mentions are loaded at each hop, and the share of the best score that they need."""
_HOP_PENALTY = 0.15
_LINK_BONUS = 0.05
_BACKWARD_PENALTY = 0.4
"""Penalty for a backward link. It grows with their number, since a common value says little."""


class Path(NamedTuple):
    score: float
    steps: tuple[Belief, ...]
    nodes: tuple[Node, ...]
    """The names visited, of which the last is the end of the path."""
    coverage: QueryCoverage
    is_object: bool = False
    """Whether the query has the end as its object, and so asks for a backward link: "Who reports to Ada?"."""


def iter_paths(loader: LinkLoader, starts: Sequence[Path]) -> Iterator[tuple[float, Sequence[Belief]]]:
    """Yield the score and the beliefs of each path that extends one of `starts`."""
    frontier = list(starts)
    for _ in range(_MAX_HOPS):
        frontier.sort(key=lambda path: -path.score)
        next_frontier = []
        for path, link, penalty in _iter_steps(loader, frontier):
            if link.stems is None and is_note(link.belief.key):
                if not path.steps:
                    yield path.score - 2 * _HOP_PENALTY + link.similarity, (link.belief,)
                continue
            if any((step.entity, step.key) == (link.belief.entity, link.belief.key) for step in path.steps):
                continue
            gain, coverage = (
                path.coverage.match_key(link.belief.key)
                if link.stems is None
                else path.coverage.match_stems(link.stems)
            )
            score, steps = path.score + gain + link.similarity - penalty, (*path.steps, link.belief)
            targets = [target for target in link.targets if not _is_visited(target, path)]
            is_unrequested = link.is_backward and not (gain or path.is_object)
            if score > 0 and not (is_unrequested and path.steps):
                yield score + _LINK_BONUS * any(target.entity for target in targets), steps
            if is_unrequested:
                continue
            next_frontier += [Path(score, steps, (*path.nodes, target), coverage) for target in targets]
        frontier = next_frontier


def _iter_steps(loader: LinkLoader, frontier: Sequence[Path]) -> Iterator[tuple[Path, Link, float]]:
    """Yield each way to extend the best paths of `frontier`, with its penalty."""
    entity_paths = [(path, entity) for path in frontier if (entity := path.nodes[-1].entity)]
    for path, entity in entity_paths[:_BEAM_WIDTH]:
        yield from ((path, link, _HOP_PENALTY) for link in loader.load_entity_links(entity))
    min_score = _MIN_RELATIVE_SCORE * max((path.score for path in frontier), default=0)
    best_paths = {path.nodes[-1].name: path for path in reversed(frontier) if path.nodes[-1].name}
    for path in sorted(best_paths.values(), key=lambda path: -path.score)[:_MENTION_BEAM_WIDTH]:
        if path.steps and not (loader.has_notes and path.score >= min_score):
            continue
        links = loader.load_mention_links(path.nodes[-1].name)
        backward_count = sum(link.is_backward for link in links)
        for link in links:
            if not link.is_backward:
                yield path, link, _HOP_PENALTY
            elif path.is_object:
                yield path, link, -_HOP_PENALTY
            elif not path.steps or is_note(link.belief.key):
                yield path, link, _HOP_PENALTY + _BACKWARD_PENALTY * (1 + log(backward_count))


def _is_visited(node: Node, path: Path) -> bool:
    return any(
        node.entity == other.entity if node.entity else node.name == other.name for other in path.nodes
    )
