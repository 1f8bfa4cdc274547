"""Set or clear the owner of a scope."""

from beliefkit.api.results import OwnerPreview
from beliefkit.common.errors import NotFound, quote_value
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.names import fold_case, fold_name
from beliefkit.memory.jobs.evaluation import reevaluate_facts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository.diagnostics import describe_unknown_key, describe_unknown_source
from beliefkit.memory.repository.journal import log_action
from beliefkit.memory.repository.names import find_all_similar_names, find_similar_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.owners import (
    WILDCARD,
    describe_owner_scope,
    list_owners,
    load_owners_by_scope,
    save_owner,
)
from beliefkit.memory.repository.sources import find_claimed_facts
from beliefkit.memory.repository.step_queue import enqueue_steps, load_all_fact_names, load_fact_names


def set_owner(job: Job, source: str, entity: str | None, key: str | None, *, clear: bool) -> OwnerPreview:
    """Set or clear an owner, reevaluate every affected fact, and describe the effect."""
    namespace = job.namespace
    scope = entity or WILDCARD, key or WILDCARD
    entity, key = namespace.resolve_scope(entity, key)
    scopes = load_owners_by_scope(namespace, [entity] if entity else [])
    scope = scope if clear and scope in scopes else (entity or WILDCARD, key or WILDCARD)
    previous_id = scopes.get(scope)
    if clear and (previous_id is None or previous_id != namespace.find_source_id(source)):
        raise NotFound(
            f"{quote_value(source)} does not own that. {_describe_owned_scopes(namespace, source)}"
        )
    warnings = describe_unknown_source(namespace, source), key and describe_unknown_key(namespace, key)
    warning = None if clear else " ".join(filter(None, warnings)) or None
    job.begin("owner", "kept")
    save_owner(namespace, None if clear else source, *scope)
    log_action(namespace, "owner", "cleared" if clear else "set", source=source, entity=entity, key=key)
    source_ids = {id for id in (previous_id, namespace.find_source_id(source)) if id is not None}
    enqueue_steps(namespace, reevaluate_facts, _find_affected_facts(namespace, source_ids, entity, key))
    changed_count = job.finish().reconciliation.changed
    return OwnerPreview(source=source, entity=entity, key=key, changed=changed_count, warning=warning)


def _find_affected_facts(
    namespace: NamespaceSession, source_ids: set[int], entity: str | None, key: str | None
) -> list[tuple[str, str, int]]:
    """Return `(entity, key, id)` of each fact whose verdict may depend on who owns the scope."""
    if entity is not None:
        entities = find_all_similar_names(namespace, ENTITY, [entity]) | {entity}
        fact_ids = {id for name in entities for id in namespace.list_fact_ids(name)}
        facts = load_fact_names(namespace, fact_ids)
    else:
        facts = [(row.entity, row.key, row.id) for row in find_claimed_facts(namespace, source_ids)]
        if key is not None and find_similar_names(namespace, KEY, key):
            facts = load_all_fact_names(namespace)
    return [
        fact
        for fact in facts
        if all(
            name is None or fold_name(name) == fold_name(other)
            for name, other in ((entity, fact[0]), (key, fact[1]))
        )
    ]


def _describe_owned_scopes(namespace: NamespaceSession, source: str) -> str:
    scopes = [
        describe_owner_scope(owner)
        for owner in list_owners(namespace)
        if fold_case(owner.source) == fold_case(source)
    ]
    return f"It owns {'; '.join(scopes[:5])}." if scopes else "It owns nothing."
