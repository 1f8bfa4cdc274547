"""Erase facts, so that their text remains in no table or index."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, delete, exists, select, update

from beliefkit.api.results import Erasure
from beliefkit.common.formatting import format_count
from beliefkit.memory.core.enums import ENTITY, KEY
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import (
    aliases,
    editions,
    imports,
    keys,
    metadata,
    namespaces,
    owners,
    refusals,
    source_keys,
    sources,
    tokens,
)
from beliefkit.memory.dependencies.declarations import remove_all_constraints
from beliefkit.memory.dependencies.erasure import enqueue_premise_redaction, list_derived_facts
from beliefkit.memory.erasure.claims import enqueue_unmerged_facts, erase_claims
from beliefkit.memory.erasure.occurrences import redact_import
from beliefkit.memory.erasure.plan import ErasurePlan, ErasureScope, iter_claims_by_fact, plan_erasure
from beliefkit.memory.erasure.receipt import describe_occurrences, describe_remaining_data, list_targets
from beliefkit.memory.erasure.unused import drop_unused, drop_unused_entities
from beliefkit.memory.iranti.agents import erase_agents
from beliefkit.memory.iranti.links import erase_links
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository.aliases import delete_aliases, find_aliases
from beliefkit.memory.repository.feed import clear_erased_names
from beliefkit.memory.repository.idempotency import clear_message_digests, mark_requests_erased
from beliefkit.memory.repository.imports import load_import_records, update_import_record
from beliefkit.memory.repository.journal import clear_claim_references, log_action
from beliefkit.memory.repository.names import list_names
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.sources import load_source_rows
from beliefkit.memory.repository.staging import delete_facts
from beliefkit.memory.repository.step_queue import (
    enqueue_facts,
    enqueue_step,
    enqueue_steps,
    load_all_fact_names,
    load_fact_names,
    register_step,
)
from beliefkit.memory.repository.verdicts import delete_beliefs
from beliefkit.memory.writes.tokens import delete_local_tokens

_NAMESPACE = bindparam("namespace", type_=namespaces.c.id.type)
_DELETE_ENTITY_OWNERS = delete(owners).where(
    owners.c.namespace_id == _NAMESPACE, InJsonArray(owners.c.entity, "entities")
)
_DELETE_SOURCE_OWNERSHIPS = delete(owners).where(
    owners.c.namespace_id == _NAMESPACE, owners.c.source_id == bindparam("source")
)
_DELETE_NAMESPACE = (
    *(
        delete(table).where(table.c.namespace_id == _NAMESPACE)
        for table in metadata.sorted_tables
        if "namespace_id" in table.c and table is not tokens
    ),
    update(namespaces).where(namespaces.c.id == _NAMESPACE).values(feed_start=None),
    delete(namespaces).where(
        namespaces.c.id == _NAMESPACE, ~exists().where(tokens.c.namespace_id == _NAMESPACE)
    ),
)
_IS_NAMESPACE_SOURCE = sources.c.namespace_id == _NAMESPACE
_ERASE_SETTINGS = (
    update(source_keys)
    .where(source_keys.c.source_id.in_(select(sources.c.id).where(_IS_NAMESPACE_SOURCE)))
    .values(trust=None, confusion=None, completeness=None),
    update(sources).where(_IS_NAMESPACE_SOURCE).values(trust=None, copy_group=None),
    *(
        delete(table).where(table.c.namespace_id == _NAMESPACE)
        for table in (aliases, refusals, owners, keys, imports, editions)
    ),
    update(namespaces)
    .where(namespaces.c.id == _NAMESPACE)
    .values(config="{}", prior=None, copying=None, finds_copies=1),
)


def run_erasure(job: Job, scope: ErasureScope, *, dry_run: bool = False) -> Erasure:
    """Erase the data in `scope` that exists at the start. Concurrent writes are retained."""
    namespace = job.namespace
    plan = plan_erasure(namespace, scope)
    receipt = Erasure(
        facts=len(plan.fact_ids),
        claims=plan.claim_count,
        cleared=len(plan.cleared),
        remains=list(describe_remaining_data(namespace, scope, plan)),
        dry_run=dry_run,
        derived=[] if scope.all else list_derived_facts(namespace, plan.claim_ids_by_fact, plan.fact_ids),
    )
    if dry_run:
        remains = [*receipt.remains, *describe_occurrences(namespace, scope, plan.matcher, plan)]
        return receipt.model_copy(update={"remains": remains, "targets": list_targets(namespace, plan)})
    if not namespace.id:
        return receipt
    # Relearn the source records, since the erased votes were evidence about the other sources.
    job.begin(
        "forget", job.choose_credit_mode(len(plan.claim_ids_by_fact)) if plan.claims else "kept", "revealing"
    )

    def is_erased_name(entity: str, key: str) -> bool:
        # A note's key is a hash of its text, so it would confirm a guess.
        is_matched = entity in plan.entities or plan.matcher(entity) or plan.matcher(key)
        return scope.all or is_matched or is_note(key)

    clear_erased_names(namespace, plan.fact_ids, is_erased_name)
    if scope.all:
        _begin_full_erasure(namespace, drop=scope.drop)
    else:
        _begin_partial_erasure(namespace, plan)
    if scope.all or receipt.facts or receipt.claims or receipt.cleared:
        log_action(namespace, "forget", f"{scope.kind}: {format_count(plan.claim_count, 'claim')}")
        clear_message_digests(namespace)
    job.finish()
    job.release_lock()
    remains = [*receipt.remains, *describe_occurrences(namespace, scope, plan.matcher, ErasurePlan())]
    return receipt.model_copy(update={"remains": remains})


@register_step("erase_facts")
def erase_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    entities = {entity for entity, _, _ in load_fact_names(namespace, fact_ids)}
    delete_beliefs(namespace, fact_ids)
    mark_requests_erased(namespace, fact_ids=fact_ids)
    delete_facts(namespace, fact_ids)
    drop_unused_entities(namespace, entities)
    clear_claim_references(namespace)


@register_step("close_all")
def finalize_full_erasure(namespace: NamespaceSession, _: Sequence[int], drop: bool) -> None:
    """Drop the namespace if `drop` is set, unless it has new facts or tokens. SQLite reuses a dropped id."""
    drop_unused_entities(namespace, list_names(namespace, ENTITY))
    if drop and not namespace.has_more_facts_than(0):
        if namespace.feed:
            namespace.feed.discard_pending()
        for statement in _DELETE_NAMESPACE:
            namespace.tx.execute(statement, namespace=namespace.id)


@register_step("erase_from")
def erase_planned_claims(
    namespace: NamespaceSession,
    fact_ids: Sequence[int],
    each: Sequence[tuple[list[int], Mapping[str, list[str]]]],
) -> None:
    """Erase claims and annotations. `each` holds, per fact, the claim ids and the fields to clear."""
    plan, erasures_by_fact = ErasurePlan(), dict(zip(fact_ids, each, strict=True))
    for rows in iter_claims_by_fact(namespace, fact_ids):
        claim_ids, cleared_fields = erasures_by_fact[rows[0].fact_id]
        plan.add_claims(rows, set(claim_ids))
        plan.cleared += [(row, cleared_fields[str(row.id)]) for row in rows if str(row.id) in cleared_fields]
    cleared_requests = [row for row, field_names in plan.cleared if "request_id" in field_names]
    mark_requests_erased(namespace, claim_ids=[row.id for row in (*plan.claims, *cleared_requests)])
    enqueue_facts(namespace, erase_claims(namespace, plan))
    erase_facts(namespace, sorted(plan.fact_ids))


def _begin_full_erasure(namespace: NamespaceSession, *, drop: bool) -> None:
    if drop:
        delete_local_tokens(namespace)
    remove_all_constraints(namespace)
    erase_links(namespace, None)
    erase_agents(namespace, None)
    for statement in _ERASE_SETTINGS:
        namespace.tx.execute(statement, namespace=namespace.id)
    namespace.has_aliases, namespace.copy_declarations = False, ()
    enqueue_steps(namespace, erase_facts, load_all_fact_names(namespace))
    enqueue_step(
        namespace,
        drop_unused,
        keys=list_names(namespace, KEY),
        sources=[*load_source_rows(namespace)],
        editions=[],
    )
    enqueue_step(namespace, finalize_full_erasure, drop=drop)


def _begin_partial_erasure(namespace: NamespaceSession, plan: ErasurePlan) -> None:
    for entity in plan.entities:
        _erase_entity(namespace, entity)
    for record in load_import_records(namespace):
        if (redacted_record := redact_import(record, plan.mentions)) != record:
            update_import_record(namespace, redacted_record)
    erased_source_ids = list(filter(None, map(namespace.find_source_id, plan.sources)))
    for source in erased_source_ids:
        namespace.tx.execute(_DELETE_SOURCE_OWNERSHIPS, namespace=namespace.id, source=source)
    erasures_by_fact: dict[int, tuple[list[int], dict[str, list[str]]]] = {
        fact_id: (claim_ids, {}) for fact_id, claim_ids in plan.claim_ids_by_fact.items()
    }
    for row, field_names in plan.cleared:
        erasures_by_fact.setdefault(row.fact_id, ([], {}))[1][str(row.id)] = field_names
    enqueue_steps(
        namespace,
        erase_planned_claims,
        load_fact_names(namespace, erasures_by_fact),
        per_fact_data=erasures_by_fact,
    )
    enqueue_unmerged_facts(namespace)
    enqueue_premise_redaction(namespace)
    keys, sources, editions = (
        list(plan.references.keys),
        plan.references.sources,
        list(filter(None, plan.references.import_numbers)),
    )
    editions += [
        import_record.number for import_record in load_import_records(namespace) if not import_record.claims
    ]
    enqueue_step(
        namespace,
        drop_unused,
        keys=keys,
        sources=list({*sources, *erased_source_ids}),
        editions=list(set(editions)),
    )


def _erase_entity(namespace: NamespaceSession, entity: str) -> None:
    """Erase the owners, aliases, links and agent profiles stored under any name of `entity`."""
    entity_names = [entity, *(alias.name for alias in find_aliases(namespace, ENTITY, [entity]))]
    namespace.tx.execute(
        _DELETE_ENTITY_OWNERS, namespace=namespace.id, entities=encode_json_array(entity_names)
    )
    delete_aliases(namespace, ENTITY, entity_names)
    drop_unused_entities(namespace, entity_names)
    for name in entity_names:
        erase_links(namespace, name)
        erase_agents(namespace, name)
