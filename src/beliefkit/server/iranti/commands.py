"""Convert Iranti's writes to claims, and verdicts to Iranti's actions."""

from collections import Counter

from beliefkit.api.results import Verdict
from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.timestamps import get_system_time, to_micros
from beliefkit.memory.core.validation import check_time
from beliefkit.memory.iranti.ids import to_agent_entity
from beliefkit.memory.store import Store
from beliefkit.server.iranti.queries import query_fact
from beliefkit.server.iranti.requests import Ingest, LookupOptions, Write
from beliefkit.server.iranti.serialization import (
    Json,
    format_iranti_timestamp,
    normalize_entity,
    resolve_agent,
    round_half_up,
)
from beliefkit.server.permissions import Access


def write_fact(access: Access, request: Write) -> Json:
    source, agent = access.resolve_source(request.source), resolve_agent(access, request.agent)
    if request.key.startswith("_"):
        raise InvalidInput(
            f"The key {quote_value(request.key)} is reserved. Choose one that does not start with _."
        )
    # Iranti's protocol has no plans.
    check_time("validFrom", request.valid_from, to_micros(get_system_time()))
    entity = _resolve_target_entity(request.entity, agent)
    verdict = access.store.write(
        entity,
        request.key,
        request.value,
        source=source,
        confidence=round_half_up(request.confidence),
        valid_from=request.valid_from,
        summary=request.summary,
        metadata=request.properties,
        agent=agent,
        request_id=request.request_id,
        overwrite=_should_overwrite(access.store, entity, source, request),
    )
    return _serialize_verdict(verdict) | {
        "inputEntity": request.entity,
        "validFrom": format_iranti_timestamp(request.valid_from or verdict.at),
    }


def ingest_text(access: Access, request: Ingest, model: str) -> Json:
    source, agent = access.resolve_source(request.source), resolve_agent(access, request.agent)
    remembered = access.store.remember(
        request.content,
        source=source,
        model=model,
        entity=_resolve_target_entity(request.entity, agent),
        confidence=round_half_up(request.confidence),
        agent=agent,
        keep=False,
    )
    facts = [_serialize_verdict(verdict) for verdict in remembered.verdicts]
    action_counts = Counter(fact["action"] for fact in facts)
    reason = " ".join(
        remembered.skipped if facts else ["No fact was found in the text.", *remembered.skipped]
    )
    return {
        "extractedCandidates": len(facts) + len(remembered.skipped),
        "written": action_counts["created"] + action_counts["updated"],
        "rejected": action_counts["rejected"],
        "escalated": action_counts["escalated"],
        "skippedMalformed": len(remembered.skipped),
        "reason": reason or None,
        "facts": facts or [{"key": "", "action": "failed", "reason": reason}],
    }


def _resolve_target_entity(entity: str, agent: str) -> str:
    resolved = normalize_entity(entity)
    if resolved.startswith("system/"):
        raise InvalidInput(f"The type of {quote_value(entity)} is reserved. Choose one other than system.")
    if resolved.startswith("agent/") and resolved != to_agent_entity(agent):
        raise InvalidInput(
            f"The entity {quote_value(entity)} is reserved for that agent, and this write is by "
            f"{quote_value(agent)}. Choose a type other than agent."
        )
    return resolved


def _should_overwrite(store: Store, entity: str, source: str, request: Write) -> bool:
    """Return whether the write wins a confidence tie under Iranti's rule: same source or later date."""
    if store.config()["policy"] != "iranti":
        return False
    current_belief = store.read(entity, request.key)
    if current_belief is None or current_belief.confidence != round_half_up(request.confidence):
        return False
    if fold_case(current_belief.source) == fold_case(source):
        return True
    if request.valid_from is None:
        return False
    current_valid_from = query_fact(store, entity, request.key, LookupOptions()).get("validFrom")
    return current_valid_from is not None and parse_time(request.valid_from) > parse_time(current_valid_from)


def _serialize_verdict(verdict: Verdict) -> Json:
    # The reason of a refused write already starts with its warning.
    warning = None if verdict.refused else verdict.warning
    outweighed_action = "escalated" if verdict.contested else "rejected"
    return {
        "action": {"confirmed": "updated", "outweighed": outweighed_action}.get(
            verdict.action, verdict.action
        ),
        "key": verdict.key,
        "reason": " ".join(filter(None, (verdict.reason, warning))),
        "resolvedEntity": verdict.entity,
    }
