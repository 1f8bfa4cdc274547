"""Convert names, numbers and times to and from Iranti's formats."""

from datetime import datetime
from math import floor
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.iranti.agents import normalize_agent_name
from beliefkit.memory.iranti.ids import fold_id
from beliefkit.server.permissions import Access

Json = dict[str, Any]


def normalize_entity(entity: str) -> str:
    """Convert Iranti's `type/id` to the stored entity name."""
    entity_type, _, name = entity.partition("/")
    if not (entity_type and (normalized_id := fold_id(entity_type, name))):
        raise InvalidInput(
            f"The entity {quote_value(entity)} needs a type, and an id with a letter or digit, as in "
            "ship/tern."
        )
    return f"{entity_type}/{normalized_id}"


def resolve_agent(access: Access, requested_agent: str) -> str:
    """Return the agent to record. A source-restricted caller may use only those names or its own."""
    name = normalize_agent_name(requested_agent)
    if access.sources is None or name in {source.lower() for source in access.sources}:
        return name
    return normalize_agent_name(access.agent or access.sources[0])


def round_half_up(number: float) -> int:
    """Round like JavaScript's `Math.round`."""
    return floor(number + 0.5)


def format_iranti_timestamp(time: datetime | str | None) -> str | None:
    return parse_time(time).isoformat(timespec="milliseconds").replace("+00:00", "Z") if time else None
