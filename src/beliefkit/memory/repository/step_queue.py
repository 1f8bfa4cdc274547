"""Persistent queue of job steps, which each modify a few facts, and of facts that await evaluation.

Each step records the range of fact names that it affects, so a transaction that needs one of those facts can
run the step early.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any, TypeVar

from pydantic_core import from_json
from sqlalchemy import bindparam, delete, select, text, update

from beliefkit.memory.core.values import encode_json
from beliefkit.memory.db.queries import MAX_CHARACTER, InJsonArray, bind_parameters, encode_json_array
from beliefkit.memory.db.tables import facts, namespaces, steps, undecided
from beliefkit.memory.repository.namespace import FactName, FactScope, NamespaceSession

Step = TypeVar("Step", bound=Callable[..., None])

REPLAY_ALL, KEEP_BELIEF = 0, -1
"""Sentinels for a fact's last evaluated claim id: evaluate from the start, or keep the belief."""
MATCH_FACT, MATCH_ENTITY, MATCH_ANY_NAME = 2, 1, 0
"""The number of parts of `(entity, key)` that determine whether a step affects a fact."""
_FACTS_PER_STEP = 200
"""A writer waits for at most two steps: the running one, and the one that contains its fact."""
_STEP_HANDLERS: dict[str, Callable[..., None]] = {}
_STEP_IDS: dict[Callable[..., None], str] = {}

_RANGE_COLUMNS = ("first_entity", "first_key", "last_entity", "last_key")
_IN_NAMESPACE = steps.c.namespace_id == bindparam("namespace")
_SELECT_STEP_RANGES = select(steps.c.id, *steps.c[_RANGE_COLUMNS]).where(_IN_NAMESPACE).order_by(steps.c.id)
_SELECT_NEXT_STEP = select(steps.c.id).where(_IN_NAMESPACE).order_by(steps.c.id).limit(1)
_SELECT_STEP = select(steps.c.kind, steps.c.data).where(steps.c.id == bindparam("step"))
_DELETE_STEP = delete(steps).where(steps.c.id == bindparam("step"))
_DELETE_ALL_STEPS = delete(steps).where(_IN_NAMESPACE)
_SELECT_FACT_NAMES = select(facts.c.entity, facts.c.key, facts.c.id).where(
    InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace")
)
_SELECT_ALL_FACT_NAMES = select(facts.c.entity, facts.c.key, facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace")
)
_UPSERT_PENDING_FACT = text(
    "INSERT INTO bk_undecided (namespace_id, fact_id, since) VALUES (:namespace, :fact, :since) "
    f"ON CONFLICT (namespace_id, fact_id) DO UPDATE SET since = {REPLAY_ALL}"
)
_SELECT_PENDING_FACTS = select(undecided.c.fact_id, undecided.c.since).where(
    undecided.c.namespace_id == bindparam("namespace")
)
_SELECT_NEXT_PENDING = _SELECT_PENDING_FACTS.order_by(undecided.c.fact_id).limit(bindparam("most"))
_SELECT_PENDING_BY_ID = _SELECT_PENDING_FACTS.where(InJsonArray(undecided.c.fact_id, "facts"))
_DELETE_PENDING_FACTS = delete(undecided).where(
    undecided.c.namespace_id == bindparam("namespace"), InJsonArray(undecided.c.fact_id, "facts")
)
_UPDATE_JOB_STATE = (
    update(namespaces).where(namespaces.c.id == bindparam("namespace")).values(bind_parameters("job"))
)


def register_step(step_id: str) -> Callable[[Step], Step]:
    """Register a function of a namespace, fact ids and JSON options as a job step.

    `step_id` and the names of the options are stored in `bk_steps`, so they must never change.
    """

    def register_handler(handler: Step) -> Step:
        _STEP_HANDLERS[step_id], _STEP_IDS[handler] = handler, step_id
        return handler

    return register_handler


def enqueue_step(
    namespace: NamespaceSession,
    handler: Callable[..., None],
    fact_ids: Sequence[int] = (),
    first: FactName = ("", ""),
    last: FactName = ("", ""),
    **options: Any,
) -> None:
    """Queue one step for the name range `first` to `last`. Without a range, it never runs early."""
    row = (namespace.id, *first, *last, _STEP_IDS[handler], encode_json([list(fact_ids), options]))
    namespace.tx.insert_many(steps, ("namespace_id", *_RANGE_COLUMNS, "kind", "data"), [row])


def enqueue_steps(
    namespace: NamespaceSession,
    handler: Callable[..., None],
    named_facts: Iterable[tuple[str, str, int]],
    *,
    name_part_count: int = MATCH_FACT,
    per_fact_data: Mapping[int, Any] | None = None,
    size_factor: int = 1,
    **options: Any,
) -> int:
    """Queue steps for `named_facts`, given as `(entity, key, id)`, and return the number of facts.

    Each step receives its facts' entries of `per_fact_data` as a list, in the option `each`. A cheap step
    may have `size_factor` times the usual number of facts.
    """
    remaining_facts, fact_count = iter(sorted(named_facts)), 0
    while chunk := list(islice(remaining_facts, _FACTS_PER_STEP * size_factor)):
        fact_ids, (first, last) = (
            [row[2] for row in chunk],
            (chunk[0][:name_part_count], chunk[-1][:name_part_count]),
        )
        step_data = {} if per_fact_data is None else {"each": [per_fact_data[id] for id in fact_ids]}
        enqueue_step(
            namespace,
            handler,
            fact_ids,
            _pad_names(first, ""),
            _pad_names(last, MAX_CHARACTER),
            **step_data,
            **options,
        )
        fact_count += len(chunk)
    return fact_count


def load_fact_names(namespace: NamespaceSession, fact_ids: Iterable[int]) -> list[tuple[str, str, int]]:
    """Return `(entity, key, id)` for each of `fact_ids` that still exists in the namespace.

    SQLite may have reused a deleted fact's id in another namespace.
    """
    return namespace.tx.fetch_rows(
        _SELECT_FACT_NAMES, namespace=namespace.id, facts=encode_json_array(fact_ids)
    )


def load_all_fact_names(namespace: NamespaceSession) -> list[tuple[str, str, int]]:
    return namespace.tx.fetch_rows(_SELECT_ALL_FACT_NAMES, namespace=namespace.id)


def find_next_step(namespace: NamespaceSession) -> int | None:
    step_id: int | None = namespace.tx.fetch_scalar(_SELECT_NEXT_STEP, namespace=namespace.id)
    return step_id


def find_affecting_steps(namespace: NamespaceSession, scopes: Collection[FactScope]) -> list[int]:
    """Return the ids of the steps that affect the facts or entities in `scopes`, in queue order."""
    entities = sorted({entity for entity, key in scopes if key is None})
    fact_names = sorted({(entity, key) for entity, key in scopes if key is not None})

    def has_overlap(names: Sequence[Any], first: Any, last: Any) -> bool:
        return (index := bisect_left(names, first)) < len(names) and bool(names[index] <= last)

    return [
        id
        for id, *bounds in namespace.tx.fetch_rows(_SELECT_STEP_RANGES, namespace=namespace.id)
        if has_overlap(entities, bounds[0], bounds[2])
        or has_overlap(fact_names, tuple(bounds[:2]), tuple(bounds[2:]))
    ]


def run_step(namespace: NamespaceSession, step_id: int) -> None:
    ((kind, data),) = namespace.tx.fetch_rows(_SELECT_STEP, step=step_id)
    namespace.tx.execute(_DELETE_STEP, step=step_id)
    fact_ids, options = from_json(data)
    _STEP_HANDLERS[kind](namespace, fact_ids, **options)


def delete_steps(namespace: NamespaceSession) -> None:
    namespace.tx.execute(_DELETE_ALL_STEPS, namespace=namespace.id)


def enqueue_facts(
    namespace: NamespaceSession, fact_ids: Iterable[int], last_evaluated_id: int = REPLAY_ALL
) -> None:
    """Queue `fact_ids` for evaluation. Claims with `id > last_evaluated_id` are new."""
    namespace.tx.execute_many(
        _UPSERT_PENDING_FACT,
        [{"namespace": namespace.id, "fact": id, "since": last_evaluated_id} for id in fact_ids],
    )


def load_pending_facts(namespace: NamespaceSession, limit: int) -> dict[int, int]:
    """Map up to `limit` queued fact ids, lowest first, to their last evaluated claim ids."""
    return dict(namespace.tx.fetch_rows(_SELECT_NEXT_PENDING, namespace=namespace.id, most=limit))


def filter_pending_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> dict[int, int]:
    """Map each of `fact_ids` that is queued to its last evaluated claim id."""
    return dict(
        namespace.tx.fetch_rows(
            _SELECT_PENDING_BY_ID, namespace=namespace.id, facts=encode_json_array(fact_ids)
        )
    )


def dequeue_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    namespace.tx.execute(_DELETE_PENDING_FACTS, namespace=namespace.id, facts=encode_json_array(fact_ids))


def save_job_state(namespace: NamespaceSession) -> None:
    namespace.tx.execute(
        _UPDATE_JOB_STATE, namespace=namespace.id, job=namespace.job and encode_json(asdict(namespace.job))
    )


def _pad_names(names: Sequence[Any], filler: str) -> FactName:
    entity, key, *_ = (*names, filler, filler)
    return entity, key
