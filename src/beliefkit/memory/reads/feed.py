"""Read the change feed."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import bindparam, select

from beliefkit.api.changes import Change
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.enums import KEY
from beliefkit.memory.db.queries import MAX_CHARACTER, InJsonArray, build_range_filter, encode_json_array
from beliefkit.memory.db.tables import changes, verdicts
from beliefkit.memory.reads.reply_size import count_listed_beliefs, count_reply_size
from beliefkit.memory.repository.feed import get_cursor_range, start_feed
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory, split_batches
from beliefkit.memory.repository.verdicts import SELECT_VERDICTS, parse_verdict_rows

_VERDICT_BATCH_SIZE = 20
_KEY = bindparam("key", type_=changes.c.key.type)
_SELECT_CHANGES = (
    select(*changes.c["position", "fact_id", "verdict_id", "cause", "entity", "key"])
    .where(changes.c.namespace_id == bindparam("namespace"), changes.c.position > bindparam("after"))
    .where(
        # A change whose names were erased may concern any reader.
        changes.c.entity.is_(None)
        | build_range_filter(changes.c.entity, bindparam("first"), bindparam("last"))
        & ((_KEY == "") | (changes.c.key == _KEY))
    )
    .order_by(changes.c.position)
    .limit(bindparam("limit"))
)
_SELECT_VERDICTS = SELECT_VERDICTS.where(InJsonArray(verdicts.c.id, "verdicts")).order_by(verdicts.c.id)


@contextmanager
def open_feed(open_session: SessionFactory) -> Iterator[NamespaceSession]:
    """Open a read transaction, first starting the feed if the namespace exists and has none."""
    with open_session("read") as namespace:
        if namespace.feed or not namespace.id:
            yield namespace
            return
    with open_session("namespace", create=False) as namespace:
        start_feed(namespace)
    with open_session("read") as namespace:
        yield namespace


def list_changes(
    namespace: NamespaceSession, after: int | None, prefix: str, key: str | None, limit: int
) -> list[Change]:
    cursors = get_cursor_range(namespace)
    if after and after not in cursors:
        raise InvalidInput(
            Message(
                f"The cursor {after} is not from this namespace's feed. If the namespace was dropped, or "
                "restored from an earlier backup, discard your copy of its beliefs and omit ",
                Parameter("after"),
                ".",
            )
        )
    rows = namespace.tx.fetch_rows(
        _SELECT_CHANGES,
        namespace=namespace.id,
        after=after or 0,
        first=prefix,
        last=prefix + MAX_CHARACTER,
        key=namespace.resolve_name(KEY, key) if key else "",
        limit=limit,
    )
    count_listed_beliefs(len(rows))
    beliefs = {}
    for batch in split_batches([row.verdict_id for row in rows if row.verdict_id], _VERDICT_BATCH_SIZE):
        verdict_rows = namespace.tx.fetch_rows(_SELECT_VERDICTS, verdicts=encode_json_array(batch))
        for verdict in parse_verdict_rows(namespace.tx, verdict_rows):
            beliefs[verdict.id] = verdict.belief
            count_reply_size(len(verdict.belief.model_dump_json()) if verdict.belief else 0)
    return [
        Change(
            cursor=row.position,
            fact_id=row.fact_id,
            entity=row.entity,
            key=row.key,
            belief=beliefs.get(row.verdict_id),
            cause=row.cause,
        )
        for row in rows
    ]
