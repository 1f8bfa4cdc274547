"""Job steps that publish an import's hidden facts into their namespace."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Text, bindparam, select, tuple_, update

from beliefkit.memory.db.queries import InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import claims, facts
from beliefkit.memory.importers.restore import restore_beliefs
from beliefkit.memory.importers.supersession import ImportState, resolve_supersession
from beliefkit.memory.repository import imports, index
from beliefkit.memory.repository.cascades import enqueue_changed_facts
from beliefkit.memory.repository.expiry import schedule_import_expiries
from beliefkit.memory.repository.fact_migration import migrate_facts
from beliefkit.memory.repository.facts import revert_credits
from beliefkit.memory.repository.feed import note_restated_facts
from beliefkit.memory.repository.names import insert_fact_names
from beliefkit.memory.repository.namespace import FactName, NamespaceSession
from beliefkit.memory.repository.staging import delete_facts
from beliefkit.memory.repository.step_queue import KEEP_BELIEF, enqueue_facts, load_fact_names, register_step

_SELECT_FACT_NAMES = select(facts.c.entity, facts.c.key, facts.c.id).where(InJsonArray(facts.c.id, "facts"))
_NAME = tuple_(facts.c.entity, facts.c.key)
_SELECT_FACT_IN_RANGE = (
    select(facts.c.id)
    .where(facts.c.namespace_id == bindparam("namespace"))
    .where(tuple_(bindparam("first_entity", type_=Text), bindparam("first_key", type_=Text)) <= _NAME)
    .where(tuple_(bindparam("last_entity", type_=Text), bindparam("last_key", type_=Text)) >= _NAME)
    .limit(1)
)
_UPDATE_FACT_NAMESPACE = (
    update(facts)
    .where(InJsonArray(facts.c.id, "facts"))
    .values(bind_parameters("namespace_id"))
    # It needs no statement journal.
    .prefix_with("OR FAIL", dialect="sqlite")
)
_MOVE_CLAIMS = (
    update(claims).where(claims.c.fact_id == bindparam("hidden")).values(bind_parameters("fact_id"))
)


@register_step("reveal")
def publish_facts(namespace: NamespaceSession, hidden_ids: Sequence[int]) -> None:
    """Move each hidden fact into the namespace, or merge it into the existing fact of the same name."""
    tx, state = namespace.tx, ImportState.from_namespace(namespace)
    entities, keys, ids = tx.fetch_columns(_SELECT_FACT_NAMES, facts=encode_json_array(hidden_ids))
    hidden_facts = dict(zip(zip(entities, keys, strict=True), ids, strict=True))
    existing_facts = _find_existing_facts(namespace, hidden_facts)
    new_facts = {names: id for names, id in hidden_facts.items() if names not in existing_facts}
    tx.execute(_UPDATE_FACT_NAMESPACE, facts=encode_json_array(new_facts.values()), namespace_id=namespace.id)
    insert_fact_names(namespace, new_facts)
    note_restated_facts(namespace, new_facts.values())
    enqueue_changed_facts(namespace, [*new_facts.values(), *existing_facts.values()])
    _merge_hidden_facts(namespace, {hidden_facts[names]: id for names, id in existing_facts.items()})
    if state.decided:
        index.update_shard_stamps(namespace, new_facts.values())
    undecided_ids = [] if state.decided else list(new_facts.values())
    resolve_supersession(namespace, undecided_ids, list(existing_facts.values()))
    if state.has_ends:
        schedule_import_expiries(
            namespace, [*new_facts.values(), *existing_facts.values()], state.number, state.now
        )
    restored_ids = restore_beliefs(namespace, undecided_ids) if state.restoring else set()
    enqueue_facts(namespace, restored_ids, KEEP_BELIEF)
    enqueue_facts(
        namespace,
        [id for id in (*undecided_ids, *existing_facts.values()) if id not in restored_ids],
        state.last_old_claim,
    )
    # The file's settings may have merged some of its names.
    if namespace.has_aliases and (
        aliased_ids := [
            existing_facts.get(names, id)
            for names, id in hidden_facts.items()
            if namespace.resolve_fact(*names) != names
        ]
    ):
        enqueue_facts(namespace, migrate_facts(namespace, aliased_ids))


@register_step("withdraw_earlier")
def withdraw_earlier_claims(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Process the facts from which the import withdraws a claim without adding one."""
    fact_ids = [id for *_, id in load_fact_names(namespace, fact_ids)]
    resolve_supersession(namespace, [], fact_ids)
    enqueue_changed_facts(namespace, fact_ids)
    enqueue_facts(namespace, fact_ids, ImportState.from_namespace(namespace).last_old_claim)


@register_step("close_import")
def finalize_import(namespace: NamespaceSession, _: Sequence[int]) -> None:
    state = ImportState.from_namespace(namespace)
    imports.update_import_counts(namespace, state.number, state.resent, state.withdrawn)


def _find_existing_facts(namespace: NamespaceSession, names: Collection[FactName]) -> dict[FactName, int]:
    """Map those of `names` that exist to their ids. One lookup suffices if their range has no fact."""
    if not names:
        return {}
    bounds = dict(
        zip(("first_entity", "first_key", "last_entity", "last_key"), (*min(names), *max(names)), strict=True)
    )
    has_fact = namespace.tx.fetch_scalar(_SELECT_FACT_IN_RANGE, namespace=namespace.id, **bounds)
    return namespace.map_fact_ids(names) if has_fact else {}


def _merge_hidden_facts(namespace: NamespaceSession, target_ids: Mapping[int, int]) -> None:
    """Move each hidden fact's claims to its target fact, discarding the hidden fact's verdicts."""
    if target_ids:
        if ImportState.from_namespace(namespace).decided:
            revert_credits(namespace, list(target_ids))
        namespace.tx.execute_many(
            _MOVE_CLAIMS,
            [{"hidden": hidden_id, "fact_id": fact_id} for hidden_id, fact_id in target_ids.items()],
        )
        delete_facts(namespace, list(target_ids))
