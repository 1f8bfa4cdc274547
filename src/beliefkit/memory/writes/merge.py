"""Merge and unmerge entities or keys."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import bindparam, select

from beliefkit.api.results import Merged
from beliefkit.common.errors import InvalidInput, NotFound, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core.enums import ENTITY, KEY, NAME_KINDS
from beliefkit.memory.core.schema import to_stored_fields
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import facts
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository import step_queue
from beliefkit.memory.repository.aliases import add_alias, remove_alias
from beliefkit.memory.repository.fact_migration import migrate_facts
from beliefkit.memory.repository.keys import load_schemas
from beliefkit.memory.repository.names import has_name, insert_names, suggest_names
from beliefkit.memory.repository.namespace import NamespaceSession

logger = get_caller_logger(__name__)

_SELECT_FACTS_BY_NAME = {
    kind: select(facts.c.entity, facts.c.key, facts.c.id).where(
        facts.c.namespace_id == bindparam("namespace"), InJsonArray(column, "names")
    )
    for kind, column in ((ENTITY, facts.c.entity), (KEY, facts.c.key))
}


def merge_pair(job: Job, target: str, alias: str, *, keys: bool) -> Merged:
    """Merge `alias` into `target`. One of the names may have no claims yet, but not both."""
    namespace, kind = job.namespace, _get_name_kind(keys)
    if target == alias:
        raise InvalidInput(f"Both names are {quote_value(target)}. Specify two different names.")
    unknown_names = [name for name in (target, alias) if not has_name(namespace, kind, name)]
    if len(unknown_names) == 2:
        is_other_kind = has_name(namespace, ENTITY if keys else KEY, target)
        hint = (
            Message(" Use ", Parameter("key", True), " if, and only if, the names are keys.")
            if is_other_kind
            else suggest_names(namespace, kind, target)
        )
        raise NotFound(
            Message(
                f"There is no {NAME_KINDS[kind]} {quote_value(target)}, and no {quote_value(alias)}.", hint
            )
        )
    for name in unknown_names:
        logger.warning(
            "The %s %s has no claim yet.%s",
            NAME_KINDS[kind],
            quote_value(name),
            suggest_names(namespace, kind, name),
        )
    if keys:
        _warn_if_schemas_differ(namespace, namespace.resolve_name(KEY, target), alias)
    return merge_names(job, {kind: [(target, alias)]})


def merge_names(job: Job, pairs: Mapping[int, Sequence[tuple[str, str]]]) -> Merged:
    """Make the second name of each pair an alias of the first, and reevaluate the facts once."""
    job.acquire_lock()
    name_counts, fact_counts = zip(
        *(save_merges(job.namespace, kind, pairs[kind]) for kind in pairs), strict=True
    )
    return _finish_merge(job, "merge", sum(name_counts), sum(fact_counts), keys=bool(pairs.get(KEY)))


def save_merges(namespace: NamespaceSession, kind: int, pairs: Sequence[tuple[str, str]]) -> tuple[int, int]:
    """Save the aliases. Return the counts of merged names and of facts that the caller's job must move."""
    aliases = [alias for target, alias in pairs if add_alias(namespace, kind, target, alias)]
    insert_names(namespace, kind, aliases)
    return len(aliases), _queue_moves(namespace, kind, aliases, step_queue.MATCH_ENTITY)


def unmerge_name(job: Job, name: str, *, keys: bool) -> Merged:
    namespace, kind = job.namespace, _get_name_kind(keys)
    if (root := namespace.resolve_name(kind, name)) == name:
        is_other_kind = namespace.resolve_name(ENTITY if keys else KEY, name) != name
        hint = (
            Message("Use ", Parameter("key", True), " if, and only if, the name is a key.")
            if is_other_kind
            else "Specify the name that became an alias."
        )
        raise NotFound(
            Message(f"The {NAME_KINDS[kind]} {quote_value(name)} was not merged into another. ", hint)
        )
    job.acquire_lock()
    remove_alias(namespace, kind, name)
    # An entity's claims may move to any of the names that were merged into it.
    fact_count = _queue_moves(
        namespace, kind, [root], step_queue.MATCH_ENTITY if keys else step_queue.MATCH_ANY_NAME
    )
    return _finish_merge(job, "unmerge", 1, fact_count, keys=keys)


@step_queue.register_step("move")
def move_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    changed_ids = migrate_facts(
        namespace, sorted(id for *_, id in step_queue.load_fact_names(namespace, fact_ids))
    )
    step_queue.enqueue_facts(namespace, changed_ids)


def _get_name_kind(keys: object) -> int:
    if not isinstance(keys, bool):
        raise InvalidInput(
            Message(
                Parameter("key"),
                f" says whether the names are keys, so it must be True or False, not {quote_value(keys)}.",
            )
        )
    return KEY if keys else ENTITY


def _queue_moves(namespace: NamespaceSession, kind: int, names: Collection[str], name_part_count: int) -> int:
    rows = namespace.tx.fetch_rows(
        _SELECT_FACTS_BY_NAME[kind], namespace=namespace.id, names=encode_json_array(names)
    )
    named_facts = [(namespace.resolve_name(ENTITY, entity), key, id) for entity, key, id in rows]
    return step_queue.enqueue_steps(namespace, move_facts, named_facts, name_part_count=name_part_count)


def _finish_merge(job: Job, cause: str, name_count: int, fact_count: int, *, keys: bool) -> Merged:
    if not fact_count:
        return Merged(names=name_count, facts=0, changed=0, contested=0)
    # Merged votes check each other, which changes source records and so affects other facts.
    job.begin(cause, "learned" if keys else job.choose_credit_mode(fact_count), "revealing")
    result = job.finish()
    return Merged(
        names=name_count,
        facts=result.modified_count,
        changed=result.reconciliation.changed,
        contested=result.modified_facts.contested,
    )


def _warn_if_schemas_differ(namespace: NamespaceSession, target: str, alias: str) -> None:
    fields_by_key = {key: to_stored_fields(schema) for key, schema in load_schemas(namespace).items()}
    if fields_by_key.get(alias) not in (None, fields_by_key.get(target)):
        logger.warning(
            "%s has a schema, but the schema of %s applies while they are merged.",
            quote_value(alias),
            quote_value(target),
        )
