"""Store belief embeddings. A vector is valid only while its model and its text digest both match."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, select, text

from beliefkit.memory.core.search_text import build_embedding_text, hash_embedding_text
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import facts, shards, vectors
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.repository.index import SHARD_COUNT
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.search.encoder import Encoder

STORED_DTYPE = "<f4"

_SELECT_SHARD_STAMPS = select(shards.c.shard, shards.c.stamp).where(
    shards.c.namespace_id == bindparam("namespace")
)
_SELECT_SHARD_FACTS = select(facts.c.id).where(
    facts.c.namespace_id == bindparam("namespace"),
    InJsonArray(facts.c.id.bitwise_and(SHARD_COUNT - 1), "shards"),
)
_SELECT_VECTORS = select(vectors.c.fact_id, vectors.c.digest, vectors.c.vector).where(
    InJsonArray(vectors.c.fact_id, "facts"), vectors.c.model == bindparam("model")
)
_UPSERT_VECTOR = text(
    "INSERT INTO bk_vectors (fact_id, model, digest, vector) VALUES (:fact, :model, :digest, :vector) "
    "ON CONFLICT (fact_id) DO UPDATE "
    "SET model = excluded.model, digest = excluded.digest, vector = excluded.vector"
)


class Passage(NamedTuple):
    fact_id: int
    text: str
    digest: int


def load_shard_stamps(namespace: NamespaceSession) -> dict[int, int]:
    return dict(namespace.tx.fetch_rows(_SELECT_SHARD_STAMPS, namespace=namespace.id))


def load_shard_fact_ids(namespace: NamespaceSession, shard_numbers: Sequence[int]) -> dict[int, list[int]]:
    """Return the fact ids in each of `shard_numbers`."""
    ids_by_shard: dict[int, list[int]] = {shard_number: [] for shard_number in shard_numbers}
    for fact_id in (
        namespace.tx.fetch_column(
            _SELECT_SHARD_FACTS, namespace=namespace.id, shards=encode_json_array(shard_numbers)
        )
        if shard_numbers
        else ()
    ):
        ids_by_shard[fact_id % SHARD_COUNT].append(fact_id)
    return ids_by_shard


def load_passages(namespace: NamespaceSession, fact_ids: Sequence[int]) -> Iterator[Passage]:
    """Yield the passages of facts with a belief in this namespace. Another may reuse an erased id."""
    for fact_id, belief_json in load_beliefs(namespace, fact_ids):
        belief_text = build_embedding_text(from_json(belief_json))
        yield Passage(fact_id, belief_text, hash_embedding_text(belief_text))


def load_vectors(namespace: NamespaceSession, model: str, passages: Sequence[Passage]) -> dict[int, bytes]:
    """Return, by fact id, the stored vectors that `model` produced for exactly these texts."""
    digests = {passage.fact_id: passage.digest for passage in passages}
    rows = namespace.tx.fetch_rows(_SELECT_VECTORS, facts=encode_json_array(digests), model=model)
    return {fact_id: vector for fact_id, text_digest, vector in rows if text_digest == digests[fact_id]}


def embed_missing(
    encoder: Encoder, passages: Sequence[Passage], vectors_by_fact: dict[int, bytes]
) -> dict[Passage, bytes]:
    """Embed the passages absent from `vectors_by_fact`, add them to it, and return the new vectors."""
    if not (missing := [passage for passage in passages if passage.fact_id not in vectors_by_fact]):
        return {}
    rows = encoder.encode_texts([passage.text for passage in missing]).astype(STORED_DTYPE)
    new_vectors = {passage: row.tobytes() for passage, row in zip(missing, rows, strict=True)}
    vectors_by_fact.update((passage.fact_id, vector) for passage, vector in new_vectors.items())
    return new_vectors


def save_vectors(namespace: NamespaceSession, model: str, new_vectors: dict[Passage, bytes]) -> None:
    """Store `new_vectors`, except for beliefs that changed or were erased during the model call."""
    current_passages = sorted(
        new_vectors.keys() & load_passages(namespace, [passage.fact_id for passage in new_vectors])
    )
    namespace.tx.execute_many(
        _UPSERT_VECTOR,
        [
            {
                "fact": passage.fact_id,
                "model": model,
                "digest": passage.digest,
                "vector": new_vectors[passage],
            }
            for passage in current_passages
        ],
    )
