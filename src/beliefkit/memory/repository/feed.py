"""The change feed's table, which lists in commit order the verdicts that changed a belief.

A row refers to its verdict, so it holds no value. A row without a verdict says that the fact is gone. A
namespace has no rows, and its writers do no work here, until the first read of the feed starts it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from sqlalchemy import bindparam, delete, func, insert, literal, null, select, update

from beliefkit.memory.db.queries import InJsonArray, Transaction, encode_json_array
from beliefkit.memory.db.tables import changes, facts, namespaces, verdicts
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches

_NAMESPACE = bindparam("namespace", type_=changes.c.namespace_id.type)
_COLUMNS = ("namespace_id", "position", "fact_id", "verdict_id", "cause", "entity", "key")
_IN_NAMESPACE = changes.c.namespace_id == _NAMESPACE
_SELECT_LAST_POSITION = select(func.max(changes.c.position)).where(_IN_NAMESPACE)
_SET_START = update(namespaces).where(namespaces.c.id == _NAMESPACE).values(feed_start=bindparam("start"))
_DELETE_ALL_CHANGES, _CLEAR_ALL_STARTS = delete(changes), update(namespaces).values(feed_start=null())

_IS_OWN_VERDICT = (verdicts.c.fact_id == facts.c.id) & verdicts.c.made_under.is_(None)
_SELECT_CHANGING_VERDICTS = (
    select(
        facts.c.namespace_id,
        bindparam("last", type_=changes.c.position.type) + func.row_number().over(order_by=verdicts.c.id),
        facts.c.id,
        verdicts.c.id,
        verdicts.c.cause,
        *facts.c["entity", "key"],
    )
    .join_from(facts, verdicts, _IS_OWN_VERDICT)
    .where(verdicts.c.is_change == literal(1))
)
_LAST_LISTED_VERDICT_ID = select(func.coalesce(func.max(changes.c.verdict_id), 0)).where(
    changes.c.fact_id == facts.c.id
)
# Adding 0 makes the planner look the facts up by id instead of scanning the namespace.
_IS_SELECTED_FACT = InJsonArray(facts.c.id, "facts") & (facts.c.namespace_id + 0 == _NAMESPACE)
_INSERT_ALL_CHANGES, _INSERT_NEW_CHANGES = (
    insert(changes).from_select(_COLUMNS, _SELECT_CHANGING_VERDICTS.where(condition))
    for condition in (
        facts.c.namespace_id == _NAMESPACE,
        _IS_SELECTED_FACT & (verdicts.c.id > _LAST_LISTED_VERDICT_ID.scalar_subquery()),
    )
)
_SELECT_CURRENT_STATES = select(
    *facts.c["id", "entity", "key"],
    select(func.max(verdicts.c.id)).where(_IS_OWN_VERDICT).scalar_subquery().label("verdict_id"),
).where(_IS_SELECTED_FACT)
_IS_LISTED = InJsonArray(changes.c.fact_id, "facts") & changes.c.verdict_id.is_not(None)
_SELECT_LISTED_NAMES = select(*changes.c["fact_id", "entity", "key"]).where(_IS_LISTED).distinct()
_DELETE_LISTED = delete(changes).where(_IS_LISTED)
_SELECT_NAMED_ROWS = select(*changes.c["position", "fact_id", "verdict_id", "entity", "key"]).where(
    _IN_NAMESPACE, changes.c.entity.is_not(None)
)
_CLEAR_NAMES = (
    update(changes)
    .where(_IN_NAMESPACE, InJsonArray(changes.c.position, "positions"))
    .values(entity=null(), key=null())
)


def start_feed(namespace: NamespaceSession) -> None:
    """List the changes so far, and make later writers add theirs. Hold the namespace lock to call this.

    Positions start at the current time, so a cursor from a dropped namespace of the same name is too low.
    """
    if namespace.feed is None:
        namespace.tx.execute(_SET_START, namespace=namespace.id, start=namespace.now)
        namespace.tx.execute(_INSERT_ALL_CHANGES, namespace=namespace.id, last=namespace.now)


def discard_feeds(tx: Transaction) -> None:
    """Delete the feed of every namespace, so that each starts again and refuses its earlier cursors."""
    tx.execute(_DELETE_ALL_CHANGES)
    tx.execute(_CLEAR_ALL_STARTS)


def get_cursor_range(namespace: NamespaceSession) -> range:
    """Return the valid cursors. The first precedes every change, and the last is that of the latest."""
    if namespace.feed is None:
        return range(0)
    last_position = namespace.tx.fetch_scalar(_SELECT_LAST_POSITION, namespace=namespace.id)
    return range(namespace.feed.start, (last_position or namespace.feed.start) + 1)


def note_changed_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    """Note facts that get a new verdict in this transaction."""
    if namespace.feed:
        namespace.feed.changed_ids.update(fact_ids)


def note_restated_facts(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    """Note facts whose verdicts are published, moved, rewritten or deleted in this transaction.

    Each one's rows are then replaced by a single row for its current state.
    """
    if namespace.feed:
        cause = namespace.job.cause if namespace.job else "forget"
        namespace.feed.restated_causes.update(dict.fromkeys(fact_ids, cause))


def save_changes(namespace: NamespaceSession) -> None:
    """Append the transaction's changes. Call it last, because it holds the feed's lock until the commit.

    That lock makes positions follow commit order, so a reader never passes a change that commits late.
    """
    if not (feed := namespace.feed) or not (feed.changed_ids or feed.restated_causes):
        return
    tx = namespace.tx
    tx.acquire_lock("feed", namespace.name)
    for batch in split_batches(sorted(feed.restated_causes)):
        _restate_facts(namespace, batch, feed.restated_causes.__getitem__)
    if changed_ids := feed.changed_ids - feed.restated_causes.keys():
        last = get_cursor_range(namespace)[-1]
        tx.execute(
            _INSERT_NEW_CHANGES, namespace=namespace.id, last=last, facts=encode_json_array(changed_ids)
        )
    feed.discard_pending()


def _restate_facts(
    namespace: NamespaceSession, fact_ids: Sequence[int], get_cause: Callable[[int], str]
) -> None:
    tx, ids_json = namespace.tx, encode_json_array(fact_ids)
    # Read the last position before deleting rows, so that no position is used twice.
    last_position = get_cursor_range(namespace)[-1]
    listed_facts = {tuple(row) for row in tx.fetch_rows(_SELECT_LISTED_NAMES, facts=ids_json)}
    tx.execute(_DELETE_LISTED, facts=ids_json)
    current_rows = {
        (row.id, row.entity, row.key): row.verdict_id
        for row in tx.fetch_rows(_SELECT_CURRENT_STATES, namespace=namespace.id, facts=ids_json)
        # List a fact without a belief too, or its next change would append its entire history.
        if row.verdict_id
    }
    # Removals come first, because SQLite may have given a removed fact's id to a new one.
    removals = sorted(listed_facts - current_rows.keys(), key=lambda fact: fact[0])
    rows = [
        (namespace.id, position, fact[0], current_rows.get(fact), get_cause(fact[0]), *fact[1:])
        for position, fact in enumerate([*removals, *sorted(current_rows)], last_position + 1)
    ]
    tx.insert_many(changes, _COLUMNS, rows)


def clear_erased_names(
    namespace: NamespaceSession, erased_ids: Collection[int], is_erased: Callable[[str, str], bool]
) -> None:
    """Clear the entities and keys for which `is_erased` is true, on removed facts and on `erased_ids`."""
    if namespace.feed is None:
        return
    positions = [
        position
        for position, fact_id, verdict_id, entity, key in namespace.tx.stream_rows(
            _SELECT_NAMED_ROWS, namespace=namespace.id
        )
        if (verdict_id is None or fact_id in erased_ids) and is_erased(entity, key)
    ]
    for batch in split_batches(positions):
        namespace.tx.execute(_CLEAR_NAMES, namespace=namespace.id, positions=encode_json_array(batch))
