"""Store a namespace's vectors in a pgvector HNSW index.

Each large namespace has its own tables, so other namespaces neither displace its results nor wait for its
index. The tables are created on demand and contain only copies, so migrations and backups ignore them.
"""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256

from pydantic_core import to_json
from sqlalchemy import BigInteger, Double, Integer, Text, text

from beliefkit.memory.db.queries import Row, Transaction, encode_json_array

MAX_NEIGHBORS = 1_000
"""The maximum number of results that pgvector returns from one index search."""
_MAX_DIMENSIONS = {"vector": 2_000, "halfvec": 4_000}
_SELECT_VECTOR_TYPES = text(
    "SELECT typname FROM pg_type WHERE oid IN (to_regtype('vector'), to_regtype('halfvec')) "
    "AND EXISTS (SELECT FROM pg_am WHERE amname = 'hnsw')"
).columns(typname=Text)
_SELECT_TABLE_NAMES = text(
    "SELECT relname FROM pg_class WHERE relname >= :first AND relname < :last AND relkind = 'r' "
    "AND relname NOT LIKE '%stamps' AND pg_table_is_visible(oid)"
).columns(relname=Text)
_SET_EF_SEARCH = text("SELECT set_config('hnsw.ef_search', :count, true)")
_FACT_ID_FILTER = "fact_id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:facts AS json))::bigint))"


class VectorTable:
    """One model's vectors for one namespace, with the stamp at which each shard was synchronized."""

    def __init__(self, name: str, column_type: str) -> None:
        self.name = name
        vector_sql = f"CAST(:vector AS {column_type})"
        select_scores = f"SELECT fact_id, digest, -(vector <#> {vector_sql}) AS cosine FROM {name}"
        columns = {"fact_id": BigInteger, "digest": BigInteger, "cosine": Double}
        self._create_statements = [
            text(
                f"CREATE TABLE {name} (fact_id bigint PRIMARY KEY, shard smallint NOT NULL, "
                f"digest bigint NOT NULL, vector {column_type} NOT NULL)"
            ),
            text(f"CREATE INDEX ON {name} (shard)"),
            # Index the empty table: incremental inserts can be interrupted, and hold locks only briefly.
            text(f"CREATE INDEX ON {name} USING hnsw (vector {column_type.partition('(')[0]}_ip_ops)"),
            text(f"CREATE TABLE {name}_stamps (shard smallint PRIMARY KEY, stamp bigint NOT NULL)"),
        ]
        self._select_stamps = text(f"SELECT shard, stamp FROM {name}_stamps").columns(
            shard=Integer, stamp=BigInteger
        )
        self._delete_stamp = text(f"DELETE FROM {name}_stamps WHERE shard = :shard")
        self._insert_stamp = text(f"INSERT INTO {name}_stamps VALUES (:shard, :stamp)")
        self._select_digests = text(f"SELECT fact_id, digest FROM {name} WHERE shard = :shard").columns(
            fact_id=BigInteger, digest=BigInteger
        )
        self._delete_vectors = text(f"DELETE FROM {name} WHERE {_FACT_ID_FILTER}")
        self._insert_vector = text(f"INSERT INTO {name} VALUES (:fact, :shard, :digest, {vector_sql})")
        self._select_scores = text(f"{select_scores} WHERE {_FACT_ID_FILTER}").columns(**columns)
        self._select_nearest = text(f"{select_scores} ORDER BY vector <#> {vector_sql} LIMIT :count").columns(
            **columns
        )
        self._select_any_row = text(f"SELECT 1 FROM {name} LIMIT 1")
        self._drop_tables = text(f"DROP TABLE {name}, {name}_stamps")

    def exists(self, tx: Transaction) -> bool:
        return bool(tx.fetch_column(_SELECT_TABLE_NAMES, first=self.name, last=f"{self.name}_"))

    def create_tables(self, tx: Transaction, namespace_id: int) -> None:
        """Create the tables, dropping those of any other model in the namespace."""
        for table in _list_tables(tx, namespace_id):
            tx.execute(table._drop_tables)
        for statement in self._create_statements:
            tx.execute(statement)

    def load_stamps(self, tx: Transaction) -> dict[int, int]:
        return dict(tx.fetch_rows(self._select_stamps))

    def load_digests(self, tx: Transaction, shard: int) -> dict[int, int]:
        return dict(tx.fetch_rows(self._select_digests, shard=shard))

    def replace_vectors(
        self,
        tx: Transaction,
        shard: int,
        removed_ids: Sequence[int],
        new_vectors: Sequence[tuple[int, int, Sequence[float]]],
        stamp: int | None,
    ) -> None:
        """Delete `removed_ids` and upsert `new_vectors`, given as `(fact_id, digest, vector)`.

        A `stamp` marks the shard as fully synchronized.
        """
        tx.execute(self._delete_stamp, shard=shard)
        tx.execute(
            self._delete_vectors, facts=encode_json_array([*removed_ids, *(id for id, _, _ in new_vectors)])
        )
        rows = [
            {"fact": id, "shard": shard, "digest": digest, "vector": _encode_vector(vector)}
            for id, digest, vector in new_vectors
        ]
        tx.execute_many(self._insert_vector, rows)
        if stamp is not None:
            tx.execute(self._insert_stamp, shard=shard, stamp=stamp)

    def score_facts(
        self, tx: Transaction, query_vector: Sequence[float], fact_ids: Sequence[int]
    ) -> list[Row]:
        """Return the `fact_id`, `digest` and `cosine` of each of `fact_ids`."""
        return (
            tx.fetch_rows(
                self._select_scores, vector=_encode_vector(query_vector), facts=encode_json_array(fact_ids)
            )
            if fact_ids
            else []
        )

    def find_nearest(self, tx: Transaction, query_vector: Sequence[float], count: int) -> list[Row]:
        """Return rows as `score_facts` does for up to `count` approximate nearest neighbors."""
        tx.fetch_scalar(_SET_EF_SEARCH, count=str(count))
        return tx.fetch_rows(self._select_nearest, vector=_encode_vector(query_vector), count=count)


def get_vector_table(tx: Transaction, namespace_id: int, model: str, dimensions: int) -> VectorTable | None:
    """Return the table for `model`, or None if pgvector is missing or cannot index `dimensions`."""
    available_types = tx.fetch_column(_SELECT_VECTOR_TYPES) if tx.dialect == "postgresql" else ()
    vector_type = next(
        (name for name, limit in _MAX_DIMENSIONS.items() if name in available_types and dimensions <= limit),
        None,
    )
    name = f"bk_near_{namespace_id}_{sha256(model.encode()).hexdigest()[:16]}"
    return None if vector_type is None else _get_cached_table(name, f"{vector_type}({dimensions})")


def erase_vectors(tx: Transaction, namespace_id: int, fact_ids: Sequence[int]) -> None:
    """Delete the vectors of `fact_ids`, and drop any table that becomes empty."""
    for table in _list_tables(tx, namespace_id) if tx.dialect == "postgresql" else ():
        tx.execute(table._delete_vectors, facts=encode_json_array(fact_ids))
        if not tx.fetch_scalar(table._select_any_row):
            tx.execute(table._drop_tables)


def _list_tables(tx: Transaction, namespace_id: int) -> list[VectorTable]:
    table_names = tx.fetch_column(
        _SELECT_TABLE_NAMES, first=f"bk_near_{namespace_id}_", last=f"bk_near_{namespace_id}_g"
    )
    return [_get_cached_table(name, "vector") for name in table_names]


@cache
def _get_cached_table(name: str, column_type: str) -> VectorTable:
    """Reuse each table object, because compiled statements are cached by identity."""
    return VectorTable(name, column_type)


def _encode_vector(vector: Sequence[float]) -> str:
    return to_json(vector).decode()
