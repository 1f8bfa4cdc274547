"""Find the sources that only one agent has ever written. It is derived from an index on the claims."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import ColumnElement, Exists, bindparam, exists, func, or_, select

from beliefkit.memory.core.enums import RULING
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import claims, sources
from beliefkit.memory.policies.base import AgentGroup
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.namespace import NamespaceSession

MAX_SOURCES_PER_WRITE = 200
"""A write looks at this many sources for a second writer, so that its cost is flat. A job looks at all."""


def _has_claim(source_id: ColumnElement[int], *conditions: ColumnElement[bool]) -> Exists:
    return exists().where(claims.c.source_id == source_id, *conditions)


_IN_NAMESPACE = sources.c.namespace_id == bindparam("namespace")
_IS_SOURCE_CLAIM = claims.c.source_id == sources.c.id
_SELECT_AGENT_RANGES = select(
    sources.c.id,
    select(func.min(claims.c.agent)).where(_IS_SOURCE_CLAIM).label("first_agent"),
    select(func.max(claims.c.agent)).where(_IS_SOURCE_CLAIM).label("last_agent"),
).where(
    InJsonArray(sources.c.id, "sources"),
    sources.c.trust.is_(None),
    ~_has_claim(sources.c.id, claims.c.agent.is_(None)),
)
_IS_VISIBLE = sources.c.namespace_id.in_([bindparam("namespace"), bindparam("hidden")])
_SOURCE_PAGE = select(sources.c.id).where(_IS_VISIBLE).limit(bindparam("most")).subquery()
_AGENT = bindparam("agent", type_=claims.c.agent.type)
# Three ranges, since `agent <> :agent` would read every index entry of the source.
_OTHER_AGENT_RANGES = claims.c.agent.is_(None), claims.c.agent < _AGENT, claims.c.agent > _AGENT
_SELECT_OTHER_WRITER = (
    select(_SOURCE_PAGE.c.id)
    .where(
        or_(*(_has_claim(_SOURCE_PAGE.c.id, part, claims.c.kind != RULING) for part in _OTHER_AGENT_RANGES))
    )
    .limit(1)
)
_SELECT_ANY_AGENT = (
    select(select(claims.c.agent).where(_IS_SOURCE_CLAIM, claims.c.kind != RULING).limit(1).label("agent"))
    .where(_IN_NAMESPACE, sources.c.checked > 0)
    .limit(1)
)
_SELECT_AGENT_SOURCES = select(sources.c.id).where(
    _IN_NAMESPACE, _has_claim(sources.c.id, claims.c.agent == _AGENT)
)


class AgentLookup:
    """Groups sources by their only agent. It is valid until a claim is added or erased.

    A source whose reliability a user has fixed is known to be real. An agent that wrote every claim of the
    namespace, apart from rulings, writes for all sources, so it forms no group.
    """

    def __init__(self, namespace: NamespaceSession, max_sources: int | None = None) -> None:
        """Without `max_sources` the lookup serves a job, and also sees an import's staged sources."""
        self._namespace = namespace
        self._source_scope = {
            "namespace": namespace.id,
            "hidden": namespace.id if max_sources else -namespace.id,
            "most": max_sources or 2**31 - 1,
        }
        self._sole_agents: dict[int, str | None] = {}
        self._has_other_writer: dict[str, bool] = {}

    def find_fact_groups(self, fact_claims: Iterable[StoredClaim]) -> list[AgentGroup]:
        """Return the groups among the sources of one fact's standing claims."""
        sources_by_agent: dict[str | None, set[int]] = defaultdict(set)
        for claim in fact_claims:
            if claim.kind != RULING:
                sources_by_agent[claim.agent].add(claim.source_id)
        shared = {agent: ids for agent, ids in sources_by_agent.items() if agent and len(ids) > 1}
        if len(sources_by_agent) > 1:
            self._has_other_writer |= dict.fromkeys(shared, True)
        groups = self.group_sources(set().union(*shared.values()))
        return [
            AgentGroup(frozenset(ids), frozenset(shared[agent]))
            for agent, ids in groups.items()
            if agent in shared
        ]

    def register_claim(self, claim: StoredClaim) -> None:
        """Discard the cached results that the new `claim` may have changed."""
        if self._sole_agents.get(claim.source_id) != claim.agent:
            self._sole_agents.pop(claim.source_id, None)
        self._has_other_writer = {
            agent: False
            for agent, has_other in self._has_other_writer.items()
            if agent == claim.agent and not has_other
        }

    def group_sources(self, source_ids: Collection[int]) -> Mapping[str, list[int]]:
        """Map each agent to the two or more of `source_ids` that only it has written."""
        groups = self._group_by_sole_agent(source_ids)
        return {agent: ids for agent, ids in groups.items() if self.has_other_writer(agent)}

    def list_groupable_sources(self, source_ids: Collection[int]) -> list[int]:
        """Return a superset of the `source_ids` in any of `find_fact_groups`, even if they are staged."""
        return [
            id
            for agent, ids in self._group_by_sole_agent(source_ids).items()
            if len(ids) < len(source_ids) or self.has_other_writer(agent)
            for id in ids
        ]

    def _group_by_sole_agent(self, source_ids: Collection[int]) -> dict[str, list[int]]:
        if uncached_ids := [id for id in source_ids if id not in self._sole_agents]:
            rows = self._namespace.tx.fetch_rows(
                _SELECT_AGENT_RANGES, sources=encode_json_array(uncached_ids)
            )
            self._sole_agents |= dict.fromkeys(uncached_ids)
            self._sole_agents |= {id: first for id, first, last in rows if first == last}
        groups = defaultdict(list)
        for id in sorted(source_ids):
            if agent := self._sole_agents[id]:
                groups[agent].append(id)
        return {agent: ids for agent, ids in groups.items() if len(ids) > 1}

    def has_other_writer(self, agent: str) -> bool:
        if agent not in self._has_other_writer:
            self._has_other_writer[agent] = bool(
                self._namespace.tx.fetch_scalar(_SELECT_OTHER_WRITER, agent=agent, **self._source_scope)
            )
        return self._has_other_writer[agent]


def is_second_writer(namespace: NamespaceSession, agent: str | None) -> bool:
    """Return whether one agent other than `agent` has written every claim so far, and has earned records.

    A claim by `agent` then makes those records stale, since that agent's sources become a group.
    """
    sole_agent = namespace.tx.fetch_scalar(_SELECT_ANY_AGENT, namespace=namespace.id)
    return sole_agent not in (None, agent) and not AgentLookup(
        namespace, MAX_SOURCES_PER_WRITE
    ).has_other_writer(sole_agent)


def list_agent_sources(namespace: NamespaceSession, agent: str) -> list[int]:
    """Return the ids of the sources for which `agent` has written a claim."""
    return namespace.tx.fetch_column(_SELECT_AGENT_SOURCES, namespace=namespace.id, agent=agent)
