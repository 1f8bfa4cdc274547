"""Profiles and write statistics of the agents that record claims. Names are case-insensitive."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, insert, select

from beliefkit.common.errors import InvalidInput
from beliefkit.memory.core import validation
from beliefkit.memory.core.values import parse_stored_value
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import agents, claims, facts, verdicts
from beliefkit.memory.iranti.ids import to_agent_entity
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import SELECT_VERDICTS, render_rows


class Agent(NamedTuple):
    name: str
    profile: dict[str, Any]
    registered_at: int


class AgentActivity(NamedTuple):
    """The results of an agent's claims at the time they were written."""

    accepted: int
    outweighed: int
    contested: int
    """Claims outweighed in a contested verdict. `outweighed` does not include them."""
    mean_confidence: float
    """Mean confidence of the accepted claims, or 0 if there are none."""
    last_claim_at: int | None


_IN_NAMESPACE = agents.c.namespace_id == bindparam("namespace")
_NAME_FILTER = agents.c.name == bindparam("name")
_SELECT_AGENTS = select(*agents.c[Agent._fields]).where(_IN_NAMESPACE).order_by(agents.c.name)
_SELECT_AGENT = _SELECT_AGENTS.where(_NAME_FILTER)
_INSERT_AGENT = insert(agents).values(bind_parameters("namespace_id", *Agent._fields))
_DELETE_AGENT = delete(agents).where(_IN_NAMESPACE, _NAME_FILTER)
_SELECT_CLAIM_VERDICTS = (
    select(verdicts.c.id, verdicts.c.claim_id, verdicts.c.action, claims.c.confidence, claims.c.recorded_at)
    .select_from(facts.join(verdicts, verdicts.c.fact_id == facts.c.id))
    .join(claims, claims.c.id == verdicts.c.claim_id)
    .where(facts.c.namespace_id == bindparam("namespace"))
    .where(InJsonArray(claims.c.agent, "names"))
    .order_by(verdicts.c.id)
)
_SELECT_VERDICT_BODIES = SELECT_VERDICTS.where(InJsonArray(verdicts.c.id, "verdicts")).order_by(verdicts.c.id)
_SELECT_AGENT_NAMES = (
    select(claims.c.agent)
    .distinct()
    .join(facts, facts.c.id == claims.c.fact_id)
    .where(facts.c.namespace_id == bindparam("namespace"), claims.c.agent.is_not(None))
)
_SELECT_CLAIM_AGENTS = select(claims.c.id, claims.c.agent).where(
    InJsonArray(claims.c.id, "claims"), claims.c.agent.is_not(None)
)


def normalize_agent_name(name: object) -> str:
    return validation.check_name("agent", validation.check_name("agent", name).lower())


def register_agent(
    namespace: NamespaceSession, name: str, profile: dict[str, Any], registered_at: int | None = None
) -> None:
    """Add an agent or replace its profile. An existing agent keeps its first registration time."""
    if not isinstance(profile, dict):
        raise InvalidInput('A profile must be a JSON object, such as {"name": "Scout"}.')
    name, profile_json = normalize_agent_name(name), validation.check_value(profile, "profile")
    namespace.tx.acquire_lock("agent", namespace.id, name)
    if existing := find_agent(namespace, name):
        registered_at = existing.registered_at
        namespace.tx.execute(_DELETE_AGENT, namespace=namespace.id, name=name)
    registered_at = namespace.now if registered_at is None else registered_at
    namespace.tx.execute(
        _INSERT_AGENT, namespace_id=namespace.id, name=name, profile=profile_json, registered_at=registered_at
    )


def find_agent(namespace: NamespaceSession, name: str) -> Agent | None:
    row = namespace.tx.fetch_first(_SELECT_AGENT, namespace=namespace.id, name=normalize_agent_name(name))
    return _to_agent(row) if row else None


def list_agents(namespace: NamespaceSession) -> Iterator[Agent]:
    return map(_to_agent, namespace.tx.fetch_rows(_SELECT_AGENTS, namespace=namespace.id))


def erase_agents(namespace: NamespaceSession, entity: str | None) -> None:
    """Delete the profile of the agent that `entity` represents, or all profiles if it is None."""
    for agent in list_agents(namespace):
        if entity in (None, f"agent/{agent.name}", to_agent_entity(agent.name)):
            namespace.tx.execute(_DELETE_AGENT, namespace=namespace.id, name=agent.name)


def compute_agent_activity(namespace: NamespaceSession, name: str) -> AgentActivity:
    # SQLite's lower() handles only ASCII, so compare in Python.
    names = [
        agent
        for agent in namespace.tx.fetch_column(_SELECT_AGENT_NAMES, namespace=namespace.id)
        if agent.lower() == name
    ]
    # An arbiter adds a second verdict on the same claim, and the later verdict counts.
    rows = {
        row.claim_id: row
        for row in namespace.tx.fetch_rows(
            _SELECT_CLAIM_VERDICTS, namespace=namespace.id, names=encode_json_array(names)
        )
    }.values()
    outweighed = namespace.tx.fetch_rows(
        _SELECT_VERDICT_BODIES, verdicts=encode_json_array(f.id for f in rows if f.action == "outweighed")
    )
    contested_by_id = {
        row.id: from_json(row.belief)["contested"]
        for row in render_rows(namespace.tx, outweighed)
        if row.belief
    }
    accepted, contested = (
        [row.confidence for row in rows if row.id not in contested_by_id],
        sum(contested_by_id.values()),
    )
    return AgentActivity(
        len(accepted),
        len(rows) - len(accepted) - contested,
        contested,
        sum(accepted) / (len(accepted) or 1),
        max((row.recorded_at for row in rows), default=None),
    )


def find_contributors(namespace: NamespaceSession, entity: str) -> dict[str, list[str]]:
    """Map each agent to the keys of `entity` on which it wrote a claim that supports the belief."""
    loader, fact_ids = FactLoader(namespace), namespace.list_fact_ids(validation.check_name("entity", entity))
    keys_by_agent: dict[str, set[str]] = defaultdict(set)
    for batch in split_batches(fact_ids):
        key_by_claim = {
            id: fact.key for fact in loader.load_facts(batch) for id in _find_supporting_claims(fact)
        }
        for id, agent in namespace.tx.fetch_rows(
            _SELECT_CLAIM_AGENTS, claims=encode_json_array(key_by_claim)
        ):
            keys_by_agent[agent.lower()].add(key_by_claim[id])
    return {agent: sorted(keys_by_agent[agent]) for agent in sorted(keys_by_agent)}


def _find_supporting_claims(fact: FactState) -> set[int]:
    if fact.stored_belief is None:
        return set()
    comparator, believed = (
        fact.schema.comparator,
        fact.schema.get_believed_tokens(from_json(fact.stored_belief.belief)["value"]),
    )
    claim_ids = {
        claim.id for claim in fact.claims if parse_stored_value(claim.value, comparator).token in believed
    }
    return claim_ids | {fact.stored_belief.claim_id}


def _to_agent(row: Row) -> Agent:
    return Agent(row.name, from_json(row.profile), row.registered_at)
