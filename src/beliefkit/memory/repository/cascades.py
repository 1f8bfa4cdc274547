"""The persistent queue of facts whose change must reach constraints and conclusions.

A writer holds only its own fact's lock, so it cannot touch other facts. It queues its fact in its own
transaction, and `dependencies/propagation.py` processes the queue under the namespace's exclusive lock. The
job queue cannot serve: its steps belong to the namespace's one job, and a write may happen during a job.
"""

from collections.abc import Collection, Iterable, Sequence
from secrets import randbits

from sqlalchemy import bindparam, delete, select, text, update

from beliefkit.memory.core.comparators.text import fold_scalar
from beliefkit.memory.core.enums import KEY
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.premises import compute_digest
from beliefkit.memory.core.rules import Rule, encode_rules, parse_rules
from beliefkit.memory.db.queries import InJsonArray, Row, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import (
    cascades,
    claims,
    facts,
    namespaces,
    premise_edges,
    value_index,
    violations,
)
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

SAVED, PROPAGATED, REEVALUATE, CHECK, CONTEST = range(5)
"""The stored stages of a queued fact, in processing order.

`SAVED`: its claims or its belief may have changed. `PROPAGATED`: propagation has changed its belief.
`REEVALUATE`: a premise may have changed. `CHECK`: the violations anchored at it may have changed. `CONTEST`:
it has entered or left a violation.
"""

_NAMESPACE = bindparam("namespace", type_=namespaces.c.id.type)
_INSERT_TASK = text(
    "INSERT INTO bk_cascades (namespace_id, due_at, stage, fact_id, entity, key) "
    "VALUES (:namespace, :due_at, :stage, :fact, :entity, :key) ON CONFLICT DO NOTHING"
)
_SELECT_TASKS = (
    select(*cascades.c["due_at", "stage", "fact_id", "entity", "key"])
    .where(cascades.c.namespace_id == _NAMESPACE, cascades.c.stage == bindparam("stage"))
    .where(cascades.c.due_at >= bindparam("first"), cascades.c.due_at <= bindparam("last"))
    .order_by(cascades.c.due_at, cascades.c.fact_id)
    .limit(bindparam("most"))
)
_DELETE_TASK = delete(cascades).where(
    cascades.c.namespace_id == _NAMESPACE,
    *(cascades.c[name] == bindparam(name) for name in ("stage", "due_at", "fact_id", "entity", "key")),
)
_SELECT_FACT_NAMES = select(*facts.c["id", "entity", "key"]).where(
    InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == _NAMESPACE
)
_INSERT_SELECTED = (
    "INSERT INTO bk_cascades (namespace_id, due_at, stage, fact_id, entity, key) "
    "SELECT namespace_id, CAST(:due_at AS bigint), {} WHERE namespace_id = :namespace AND {} "
    "ON CONFLICT DO NOTHING"
)
_INSERT_KEY_TASKS = text(_INSERT_SELECTED.format(f"{SAVED}, id, entity, key FROM bk_facts", "key = :key"))
_INSERT_CONCLUSION_TASKS = text(
    _INSERT_SELECTED.format(
        f"{REEVALUATE}, fact_id, '', '' FROM bk_premise_edges", "digest = :digest AND seen_state <> :state"
    )
)
_IN_NAMESPACE = premise_edges.c.namespace_id == _NAMESPACE
_SELECT_PREMISE_DIGESTS = (
    select(premise_edges.c.digest)
    .where(_IN_NAMESPACE, InJsonArray(premise_edges.c.digest, "digests"))
    .distinct()
)
_SELECT_CONCLUSION_IDS = (
    select(claims.c.fact_id)
    .where(InJsonArray(claims.c.fact_id, "facts"), claims.c.premises.is_not(None))
    .union(
        select(premise_edges.c.fact_id).where(_IN_NAMESPACE, InJsonArray(premise_edges.c.fact_id, "facts"))
    )
)
_SELECT_ALL_CONCLUSION_IDS = select(premise_edges.c.fact_id).where(_IN_NAMESPACE).distinct()
_SELECT_ENTITY_CONCLUSION_IDS = select(premise_edges.c.fact_id).where(
    _IN_NAMESPACE, InJsonArray(premise_edges.c.entity_digest, "digests")
)
_SELECT_PREMISE_ENTITY_DIGESTS = (
    select(premise_edges.c.entity_digest)
    .where(_IN_NAMESPACE, InJsonArray(premise_edges.c.entity_digest, "digests"))
    .distinct()
)
_SELECT_LINKING_IDS = select(value_index.c.fact_id).where(
    value_index.c.namespace_id == _NAMESPACE, InJsonArray(value_index.c.digest, "digests")
)
_SELECT_INDEXED_IDS = (
    select(value_index.c.fact_id)
    .where(value_index.c.namespace_id == _NAMESPACE)
    .union(select(violations.c.fact_id).where(violations.c.namespace_id == _NAMESPACE))
)
_UPDATE_RULES = (
    update(namespaces).where(namespaces.c.id == _NAMESPACE).values(bind_parameters("dependencies"))
)


def enqueue_changed_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    """Queue those of `fact_ids` that a constraint or a premise involves.

    Call it whenever beliefs are saved or published, and before facts are deleted.
    """
    if namespace.dependencies is None:
        return
    tx, watched_keys = namespace.tx, collect_watched_keys(namespace)
    for batch in split_batches(list(fact_ids)):
        ids_json = encode_json_array(batch)
        rows = tx.fetch_rows(_SELECT_FACT_NAMES, facts=ids_json, namespace=namespace.id)
        digests = {row.id: compute_digest(row[1:]) for row in rows if row.key not in watched_keys}
        if digests:
            premise_digests = filter_premise_digests(namespace, digests.values())
            conclusion_ids = set(
                tx.fetch_column(_SELECT_CONCLUSION_IDS, facts=ids_json, namespace=namespace.id)
            )
            if namespace.is_propagating:
                conclusion_ids.clear()
            involved_ids = conclusion_ids | _filter_rival_ids(namespace, rows)
            rows = [
                row
                for row in rows
                if row.id not in digests or row.id in involved_ids or digests[row.id] in premise_digests
            ]
        _insert_tasks(namespace, PROPAGATED if namespace.is_propagating else SAVED, rows)


def _filter_rival_ids(namespace: NamespaceSession, rows: Sequence[Row]) -> set[int]:
    """Return the ids of the notes among `rows` that may replace a premise, because they share its entity."""
    if not (digests := {row.id: compute_digest([row.entity]) for row in rows if is_note(row.key)}):
        return set()
    premise_digests = namespace.tx.fetch_column(
        _SELECT_PREMISE_ENTITY_DIGESTS, namespace=namespace.id, digests=encode_json_array(digests.values())
    )
    return {id for id, digest in digests.items() if digest in premise_digests}


def enqueue_renamed_facts(namespace: NamespaceSession, kind: int, names: Collection[str]) -> None:
    """Queue the facts that refer to `names`, whose aliases have changed."""
    if namespace.dependencies is None:
        return
    if kind == KEY:
        enqueue_all_facts(namespace, names)
        return
    tx = namespace.tx
    entity_digests = encode_json_array(compute_digest([name]) for name in names)
    link_digests = encode_json_array(
        compute_link_digest(step, name)
        for rule in parse_rules(namespace.dependencies)
        for step in list_link_steps(rule)
        for name in names
    )
    enqueue_saved_facts(
        namespace,
        tx.fetch_column(_SELECT_ENTITY_CONCLUSION_IDS, namespace=namespace.id, digests=entity_digests)
        + tx.fetch_column(_SELECT_LINKING_IDS, namespace=namespace.id, digests=link_digests),
    )


def enqueue_all_facts(namespace: NamespaceSession, keys: Iterable[str] = ()) -> None:
    """Queue every fact that has derived rows, a constrained key or one of `keys`."""
    enqueue_conclusions(namespace)
    enqueue_saved_facts(namespace, namespace.tx.fetch_column(_SELECT_INDEXED_IDS, namespace=namespace.id))
    enqueue_key_facts(namespace, {*keys, *collect_watched_keys(namespace)})


def enqueue_conclusions(namespace: NamespaceSession) -> None:
    enqueue_saved_facts(namespace, list_conclusion_ids(namespace))


def list_conclusion_ids(namespace: NamespaceSession) -> list[int]:
    return sorted(namespace.tx.fetch_column(_SELECT_ALL_CONCLUSION_IDS, namespace=namespace.id))


def enqueue_key_facts(namespace: NamespaceSession, keys: Collection[str]) -> None:
    for key in keys:
        namespace.tx.execute(
            _INSERT_KEY_TASKS, namespace=namespace.id, due_at=_get_cascade_id(namespace), key=key
        )


def enqueue_outdated_conclusions(namespace: NamespaceSession, digest: int, state: int) -> None:
    """Queue the conclusions of the premise `digest` that were last decided when it had another `state`."""
    namespace.tx.execute(
        _INSERT_CONCLUSION_TASKS,
        namespace=namespace.id,
        due_at=_get_cascade_id(namespace),
        digest=digest,
        state=state,
    )


def enqueue_saved_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    """Queue `fact_ids` unconditionally. An id without a fact has its derived rows deleted."""
    for batch in split_batches(sorted(set(fact_ids))):
        rows = namespace.tx.fetch_rows(
            _SELECT_FACT_NAMES, facts=encode_json_array(batch), namespace=namespace.id
        )
        _insert_tasks(namespace, SAVED, rows)
        enqueue_tasks(namespace, SAVED, set(batch).difference(row.id for row in rows))


def enqueue_tasks(
    namespace: NamespaceSession, stage: int, fact_ids: Iterable[int], due_at: int | None = None
) -> None:
    """Queue `fact_ids` for `stage`, in the transaction's cascade or, with `due_at`, for a later time."""
    _insert_tasks(namespace, stage, [(id, "", "") for id in fact_ids], due_at)


def pop_tasks(namespace: NamespaceSession, stage: int, limit: int, *, is_own_only: bool) -> list[Row]:
    """Delete and return up to `limit` due tasks of `stage`, optionally only of the transaction's cascade."""
    first, last = (namespace.cascade_id,) * 2 if is_own_only else (-(2**63), namespace.now)
    tasks = namespace.tx.fetch_rows(
        _SELECT_TASKS, namespace=namespace.id, stage=stage, first=first, last=last, most=limit
    )
    namespace.tx.execute_many(_DELETE_TASK, [{"namespace": namespace.id, **task._asdict()} for task in tasks])
    return tasks


def filter_premise_digests(namespace: NamespaceSession, digests: Iterable[int]) -> set[int]:
    """Return those of the fact name `digests` that some claim has as a premise."""
    return set(
        namespace.tx.fetch_column(
            _SELECT_PREMISE_DIGESTS, namespace=namespace.id, digests=encode_json_array(digests)
        )
    )


def collect_watched_keys(namespace: NamespaceSession) -> set[str]:
    return {
        namespace.resolve_name(KEY, key) for rule in parse_rules(namespace.dependencies) for key in rule.keys
    }


def list_link_steps(rule: Rule) -> Sequence[str]:
    """Return the identifiers under which the values that `rule` follows to entities are indexed."""
    if rule.kind == "forbid":
        return [f"path:{step}" for step in rule.path]
    return [] if rule.kind == "unique" else [f"key:{key}" for key in rule.keys]


def compute_link_digest(step: str, entity: str) -> int:
    return compute_digest([step, fold_scalar(entity)])


def save_rules(namespace: NamespaceSession, rules: Iterable[Rule]) -> None:
    """Store `rules`, which also enables the queue. The caller must hold the namespace lock."""
    namespace.dependencies = encode_rules(rules)
    namespace.tx.execute(_UPDATE_RULES, namespace=namespace.id, dependencies=namespace.dependencies)


def enable_premises(namespace: NamespaceSession) -> None:
    """Call it, under the namespace lock, before storing a claim with premises."""
    if namespace.dependencies is None:
        save_rules(namespace, ())


def _get_cascade_id(namespace: NamespaceSession) -> int:
    namespace.cascade_id = namespace.cascade_id or -1 - randbits(62)
    return namespace.cascade_id


def _insert_tasks(
    namespace: NamespaceSession, stage: int, rows: Sequence[tuple[int, str, str]], due_at: int | None = None
) -> None:
    if rows and due_at is None:
        due_at = _get_cascade_id(namespace)
    constants = {"namespace": namespace.id, "due_at": due_at, "stage": stage}
    namespace.tx.execute_many(
        _INSERT_TASK, [constants | {"fact": id, "entity": entity, "key": key} for id, entity, key in rows]
    )
