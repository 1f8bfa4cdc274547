"""Change a key's schema, and recompute which claims stand under it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from beliefkit.api.results import Schema, Suggestion
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core.schema import to_stored_fields, validate_schema
from beliefkit.memory.core.schema_changes import apply_schema_changes
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.tables import facts
from beliefkit.memory.dependencies.declarations import save_schema_rules
from beliefkit.memory.jobs.evaluation import reopen_facts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository.diagnostics import describe_unknown_key, describe_unparsable_claims
from beliefkit.memory.repository.keys import load_schemas, upsert_key
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.step_queue import enqueue_steps

logger = get_caller_logger(__name__)

_SELECT_KEY_FACTS = select(facts.c.entity, facts.c.key, facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace"), facts.c.key == bindparam("key")
)


def save_schema(namespace: NamespaceSession, schema: Schema) -> int:
    """Save `schema`, and return the number of facts that the caller's job must reevaluate."""
    if schema == load_schemas(namespace).get(schema.key, Schema(key=schema.key)):
        return 0
    fields = to_stored_fields(schema)
    upsert_key(namespace, schema.key, rules=encode_json(fields) if fields else None)
    save_schema_rules(namespace, schema)
    return enqueue_steps(
        namespace,
        reopen_facts,
        namespace.tx.fetch_rows(_SELECT_KEY_FACTS, namespace=namespace.id, key=schema.key),
    )


def change_schema(job: Job, key: str, changes: Mapping[str, Any]) -> Schema:
    """Apply `changes` to the schema of `key`, leaving its other fields unchanged."""
    namespace = job.namespace
    schema = apply_schema_changes(load_schemas(namespace).get(key, Schema(key=key)), changes)
    _apply_schemas(job, [schema])
    if warning := describe_unknown_key(namespace, key) or describe_unparsable_claims(namespace, schema):
        logger.warning("%s", warning)
    return schema.model_copy(update={"warning": warning})


def apply_suggestions(job: Job, suggestions: Sequence[Suggestion]) -> list[Suggestion]:
    """Save all `suggestions` as schemas, and reevaluate the facts once."""
    namespace = job.namespace
    _apply_schemas(job, [validate_schema(item.key, to_stored_fields(item)) for item in suggestions])
    applied = [
        item.model_copy(update={"warning": describe_unparsable_claims(namespace, item)})
        for item in suggestions
    ]
    for warning in filter(None, (item.warning for item in applied)):
        logger.warning("%s", warning)
    return applied


def _apply_schemas(job: Job, new_schemas: Sequence[Schema]) -> None:
    job.acquire_lock()
    if sum(save_schema(job.namespace, schema) for schema in new_schemas):
        job.begin("schema")
        job.finish()
    job.release_lock()
