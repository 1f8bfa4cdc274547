"""Update the search index in the same transaction that changes the beliefs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from secrets import randbits

from sqlalchemy import delete, text

from beliefkit.memory.db import pgvector, term_index
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import vectors
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.note_index import withdraw_notes

SHARD_COUNT = 128
"""A fact's shard is its id modulo this power of two.

Each shard has a stamp that changes with its text, so a process that caches vectors reloads only that shard,
and writers rarely contend for one row.
"""

_DELETE_VECTORS = delete(vectors).where(InJsonArray(vectors.c.fact_id, "facts"))
_UPSERT_SHARD_STAMP = text(
    "INSERT INTO bk_shards (namespace_id, shard, stamp) VALUES (:namespace, :shard, :stamp) "
    "ON CONFLICT (namespace_id, shard) DO UPDATE SET stamp = excluded.stamp"
)


def update_index(
    namespace: NamespaceSession, stale_ids: Sequence[int], new_entries: Sequence[tuple[int, Collection[str]]]
) -> None:
    """Delete the index entries of `stale_ids`, and insert `new_entries`, given as `(fact_id, terms)`."""
    if stale_ids or new_entries:
        term_index.delete_entries(namespace.tx, stale_ids)
        term_index.insert_entries(namespace.tx, namespace.id, new_entries)
        new_ids = {id for id, _ in new_entries}
        withdraw_notes(namespace, set(stale_ids) - new_ids)
        update_shard_stamps(namespace, [*stale_ids, *new_ids])


def remove_from_index(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    term_index.delete_entries(namespace.tx, fact_ids)
    delete_vectors(namespace, fact_ids)


def delete_vectors(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    namespace.tx.execute(_DELETE_VECTORS, facts=encode_json_array(fact_ids))
    pgvector.erase_vectors(namespace.tx, namespace.id, fact_ids)
    update_shard_stamps(namespace, fact_ids)


@contextmanager
def defer_shard_stamps(namespace: NamespaceSession) -> Iterator[None]:
    """Update the shard stamps once, on exit, so that a transaction locks their rows in sorted order."""
    namespace.unstamped_fact_ids = changed_ids = set[int]()
    yield
    namespace.unstamped_fact_ids = None
    update_shard_stamps(namespace, changed_ids)


def update_shard_stamps(namespace: NamespaceSession, fact_ids: Iterable[int]) -> None:
    """Invalidate the cached vectors of the shards that contain `fact_ids`."""
    if namespace.unstamped_fact_ids is not None:
        namespace.unstamped_fact_ids.update(fact_ids)
        return
    # Use a random stamp, because a counter would repeat values after a restore from a backup.
    stamp = randbits(63)
    shards = sorted({id % SHARD_COUNT for id in fact_ids})
    namespace.tx.execute_many(
        _UPSERT_SHARD_STAMP, [{"namespace": namespace.id, "shard": shard, "stamp": stamp} for shard in shards]
    )
