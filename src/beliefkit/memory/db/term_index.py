"""The term index, which records only which entries contain each term.

PostgreSQL uses a GIN index on `bk_words`. On SQLite, triggers maintain one `bk_words_postings` row per term
of an entry. Postings are ordered first by blocks of 2,048 facts, so that an import writes to one region of
the file at a time. FTS5 would retain a deleted term until the whole index, across all namespaces, was
rebuilt.

An entry's id is `fact_id * IDS_PER_FACT + term_count`, so ranking by length reads no rows. Each term is
prefixed with its namespace id, so a lookup never matches another namespace's entries.
"""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import BigInteger, Column, MetaData, Table, Text, bindparam, select, text

from beliefkit.memory.db.queries import Transaction, encode_json_array

IDS_PER_FACT = 256

# Excluded from `tables.metadata`, because its key and index differ between databases.
TERM_TABLE = Table("bk_words", MetaData(), Column("rowid", BigInteger), Column("terms", Text))
_SELECT_ENTRY_IDS = {
    "sqlite": text(
        "WITH RECURSIVE blocks (block) AS (VALUES (-1) UNION ALL SELECT (SELECT min(block) "
        "FROM bk_words_postings WHERE namespace_id = :namespace AND block > blocks.block) "
        "FROM blocks WHERE block IS NOT NULL) "
        "SELECT group_concat(entry) FROM blocks CROSS JOIN bk_words_postings AS posting "
        "ON namespace_id = :namespace AND posting.block = blocks.block AND term = :term"
    ),
    "postgresql": text(
        "SELECT string_agg(CAST(rowid AS text), ',') FROM bk_words "
        "WHERE string_to_array(terms, ' ') @> ARRAY[CAST(:term AS text)]"
    ),
}
_DELETE_ENTRIES = {
    "sqlite": text(
        "DELETE FROM bk_words WHERE rowid IN (SELECT entry.rowid FROM json_each(:starts) AS start CROSS "
        f"JOIN bk_words AS entry ON entry.rowid BETWEEN start.value AND start.value + {IDS_PER_FACT - 1})"
    ),
    # The subquery is planned for one start value at a time, so it uses the primary key.
    "postgresql": text(
        "DELETE FROM bk_words WHERE rowid = ANY(ARRAY(SELECT (SELECT rowid FROM bk_words WHERE rowid "
        f"BETWEEN CAST(start AS bigint) AND CAST(start AS bigint) + {IDS_PER_FACT - 1} ORDER BY rowid LIMIT "
        "1) FROM json_array_elements_text(CAST(:starts AS json)) AS start))"
    ),
}
_SELECT_ENTRIES = select(TERM_TABLE).where(TERM_TABLE.c.rowid.between(bindparam("first"), bindparam("last")))


def insert_entries(
    tx: Transaction, namespace_id: int, fact_terms: Iterable[tuple[int, Collection[str]]]
) -> None:
    """Index the terms of each fact. The facts must not have entries yet."""
    rows = [build_entry(namespace_id, fact_id, terms) for fact_id, terms in fact_terms]
    tx.insert_many(TERM_TABLE, ("rowid", "terms"), rows)


def build_entry(namespace_id: int, fact_id: int, terms: Collection[str]) -> tuple[int, str]:
    prefix = _build_term_prefix(namespace_id)
    return fact_id * IDS_PER_FACT + min(len(terms), IDS_PER_FACT - 1), prefix + f" {prefix}".join(terms)


def delete_entries(tx: Transaction, fact_ids: Sequence[int]) -> None:
    if fact_ids:
        tx.execute(
            _DELETE_ENTRIES[tx.dialect], starts=encode_json_array(id * IDS_PER_FACT for id in fact_ids)
        )


def find_entry_ids(tx: Transaction, namespace_id: int, term: str) -> str:
    """Return the comma-separated ids of the entries that contain `term`, which is faster than rows."""
    return (
        tx.fetch_scalar(
            _SELECT_ENTRY_IDS[tx.dialect],
            namespace=namespace_id,
            term=_build_term_prefix(namespace_id) + term,
        )
        or ""
    )


def load_entries(tx: Transaction, fact_ids: Sequence[int]) -> dict[int, list[tuple[int, str]]]:
    """Return the index entries of each of `fact_ids`."""
    return {
        id: tx.fetch_rows(_SELECT_ENTRIES, first=id * IDS_PER_FACT, last=(id + 1) * IDS_PER_FACT - 1)
        for id in fact_ids
    }


def _build_term_prefix(namespace_id: int) -> str:
    return f"{namespace_id}x"
