"""Handlers for Iranti's relationships, agents and teams."""

from contextlib import AbstractContextManager

from beliefkit.common.errors import Forbidden, NotFound, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.iranti import agents, links
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.store import Store, get_session_factory
from beliefkit.server.iranti.requests import Register, Relate
from beliefkit.server.iranti.serialization import (
    Json,
    format_iranti_timestamp,
    normalize_entity,
    resolve_agent,
    round_half_up,
)
from beliefkit.server.permissions import Access


def add_relationship(access: Access, request: Relate) -> None:
    triple = (
        normalize_entity(request.from_entity),
        request.relationship_type,
        normalize_entity(request.to_entity),
    )
    _save_link(
        access, links.Link(*triple, resolve_agent(access, request.created_by), request.properties or {})
    )


def assign_agent_to_team(access: Access, agent: str, team: str) -> None:
    triple = normalize_entity(f"agent/{agent}"), "MEMBER_OF", normalize_entity(f"team/{team}")
    _save_link(access, links.Link(*triple, _require_agent(access, agent), {}))


def list_related_entities(store: Store, entity: str, depth: int) -> list[Json]:
    with get_session_factory(store)("read") as namespace:
        return [
            _serialize_neighbour(step)
            for step in links.walk_links(namespace, normalize_entity(entity), depth)
        ]


def list_contributors(store: Store, entity: str) -> list[Json]:
    with get_session_factory(store)("read") as namespace:
        keys_by_agent = agents.find_contributors(namespace, normalize_entity(entity))
    return [
        {"agentId": name, "keys": keys, "totalContributions": len(keys)}
        for name, keys in keys_by_agent.items()
    ]


def register_agent(access: Access, request: Register) -> None:
    name, profile = (
        _require_agent(access, request.agent_id),
        request.model_dump(by_alias=True, exclude_unset=True),
    )
    with _open_write_transaction(access) as namespace:
        agents.register_agent(namespace, name, profile)


def list_agent_profiles(store: Store) -> list[Json]:
    with get_session_factory(store)("read") as namespace:
        return [_serialize_profile(agent) for agent in agents.list_agents(namespace)]


def get_agent_record(store: Store, name: str) -> Json:
    with get_session_factory(store)("read") as namespace:
        if (agent := agents.find_agent(namespace, name)) is None:
            raise NotFound(f"There is no agent {quote_value(name)}. Register it with POST /agents/register.")
        activity = agents.compute_agent_activity(namespace, agent.name)
    stats = {
        "totalWrites": activity.accepted,
        "totalRejections": activity.outweighed,
        "totalEscalations": activity.contested,
        "avgConfidence": round_half_up(activity.mean_confidence),
        "lastSeen": format_iranti_timestamp(
            to_iso_string(max(agent.registered_at, activity.last_claim_at or 0))
        ),
        "isActive": True,
    }
    return {"profile": _serialize_profile(agent), "stats": stats}


def _open_write_transaction(access: Access) -> AbstractContextManager[NamespaceSession]:
    access.require_writer()
    return get_session_factory(access.store)("fact")


def _save_link(access: Access, link: links.Link) -> None:
    with _open_write_transaction(access) as namespace:
        links.add_link(namespace, link)


def _require_agent(access: Access, requested_agent: str) -> str:
    """Return the agent's name, or raise `Forbidden`. Unlike a write, this call cannot be reattributed."""
    name = agents.normalize_agent_name(requested_agent)
    if resolve_agent(access, name) != name:
        raise Forbidden(
            Message(
                f"This token cannot act as the agent {quote_value(requested_agent)}. Use a token of that "
                "name, or one made with ",
                Parameter("any_source"),
                ".",
            )
        )
    return name


def _serialize_neighbour(step: links.TraversedLink) -> Json:
    link, outbound = step
    entity_type, _, name = (link.to_entity if outbound else link.from_entity).partition("/")
    return {
        "entityType": entity_type,
        "entityId": name,
        "relationshipType": link.relation,
        "direction": "outbound" if outbound else "inbound",
        "properties": link.properties,
    }


def _serialize_profile(agent: agents.Agent) -> Json:
    return {
        "agentId": agent.name,
        **agent.profile,
        "registeredAt": format_iranti_timestamp(to_iso_string(agent.registered_at)),
    }
