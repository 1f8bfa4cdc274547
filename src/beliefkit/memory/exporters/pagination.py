"""Stream a namespace's beliefs or claims in order, in pages of a few megabytes.

Row sizes are read first, so that large values and long histories are never all in memory at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydantic_core import from_json
from sqlalchemy import ColumnElement, Executable, bindparam, func, select

from beliefkit.memory.core.values import Document
from beliefkit.memory.db.queries import InJsonArray, Row, Transaction, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims, facts, verdicts
from beliefkit.memory.notes.views import iter_current_documents
from beliefkit.memory.reads.beliefs import load_beliefs, read_beliefs_as_of
from beliefkit.memory.reads.explanation import SELECT_CLAIMS, to_claim_document
from beliefkit.memory.reads.reply_size import BELIEF_LENGTH
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.verdicts import SELECT_VERDICTS, parse_verdict_rows

_PAGE_BYTES = 4_000_000
_ROW_OVERHEAD_BYTES = 500
"""Approximate memory used by a row, excluding its text."""


def _build_size_expression(*columns: ColumnElement[object]) -> ColumnElement[int]:
    first_length, *other_lengths = (func.coalesce(func.length(column), 0) for column in columns)
    return sum(other_lengths, start=first_length + _ROW_OVERHEAD_BYTES).label("size")


_SELECT_ENTITIES = (
    select(facts.c.entity)
    .where(facts.c.namespace_id == bindparam("namespace"))
    .distinct()
    .order_by(facts.c.entity)
)
_SELECT_BELIEF_SIZES = select(beliefs.c.fact_id, (BELIEF_LENGTH + _ROW_OVERHEAD_BYTES).label("size")).where(
    InJsonArray(beliefs.c.fact_id, "facts")
)
_SELECT_CLAIM_SIZES = (
    select(claims.c.id, claims.c.fact_id, _build_size_expression(*claims.c["value", "summary", "metadata"]))
    .where(InJsonArray(claims.c.fact_id, "facts"))
    .order_by(claims.c.id)
)
_SELECT_VERDICT_SIZES = (
    select(
        *verdicts.c["id", "fact_id", "claim_id"],
        _build_size_expression(*verdicts.c["belief", "weights", "packed", "typed"]),
    )
    .where(InJsonArray(verdicts.c.fact_id, "facts"))
    .order_by(verdicts.c.id)
)
_SELECT_CLAIMS_BY_ID = SELECT_CLAIMS.where(InJsonArray(claims.c.id, "ids"))
_SELECT_VERDICTS_BY_ID = SELECT_VERDICTS.where(InJsonArray(verdicts.c.id, "ids"))


def iter_beliefs(namespace: NamespaceSession, as_of: int | None = None) -> Iterator[Document]:
    """Yield the current beliefs, or those valid at `as_of`, by entity and key."""
    if as_of is not None:
        for entity in namespace.tx.fetch_column(_SELECT_ENTITIES, namespace=namespace.id):
            for past_belief in read_beliefs_as_of(namespace, entity, None, as_of):
                yield past_belief.model_dump(mode="json")
        return
    for batch in split_batches(namespace.list_fact_ids()):
        sizes = dict(namespace.tx.fetch_rows(_SELECT_BELIEF_SIZES, facts=encode_json_array(batch)))
        for page in _split_pages((id, sizes[id]) for id in batch if id in sizes):
            documents = {
                id: from_json(text) for id, text in load_beliefs(namespace, page, is_sized_page=True)
            }
            for belief in iter_current_documents(namespace, documents):
                # A stored belief omits `denials` if it has none.
                belief.setdefault("denials", [])
                belief.setdefault("replaced_by", None)
                yield belief


def iter_claims(namespace: NamespaceSession) -> Iterator[Document]:
    """Yield claims grouped by fact, each with the verdicts made before the fact's next claim."""
    tx = namespace.tx
    for batch in split_batches(namespace.list_fact_ids()):
        index_by_fact = {fact_id: index for index, fact_id in enumerate(batch)}
        claim_sizes = sorted(
            tx.fetch_rows(_SELECT_CLAIM_SIZES, facts=encode_json_array(batch)),
            key=lambda row: index_by_fact[row.fact_id],
        )
        verdicts_by_claim = _group_verdicts_by_claim(tx, batch, claim_sizes)
        verdict_documents = (
            verdict.model_dump(mode="json", exclude={"id", "warning", "refused"})
            for page in _fetch_pages(
                tx,
                _SELECT_VERDICTS_BY_ID,
                (verdict_size for row in claim_sizes for verdict_size in verdicts_by_claim.get(row.id, ())),
            )
            for verdict in parse_verdict_rows(tx, page, is_current=True)
        )
        # Renumber batches within each fact, so that the export does not depend on database ids.
        batch_numbers: dict[int, dict[int, int]] = defaultdict(dict)
        for row in (row for page in _fetch_pages(tx, _SELECT_CLAIMS_BY_ID, claim_sizes) for row in page):
            fact_batches = batch_numbers[row.fact_id]
            yield to_claim_document(row) | {
                "verdicts": list(islice(verdict_documents, len(verdicts_by_claim.get(row.id, ())))),
                "made_under": row.made_under and from_json(row.made_under),
                "premises": row.premises and from_json(row.premises),
                "batch": row.batch and fact_batches.setdefault(row.batch, len(fact_batches) + 1),
            }


def _group_verdicts_by_claim(
    tx: Transaction, batch: Sequence[int], claim_sizes: Sequence[Row]
) -> dict[int, list[Row]]:
    """Group verdicts by claim. A verdict without a claim uses its predecessor's, to preserve order."""
    last_claim_ids = {row.fact_id: row.id for row in reversed(claim_sizes)}
    verdicts_by_claim: dict[int, list[Row]] = defaultdict(list)
    for row in tx.fetch_rows(_SELECT_VERDICT_SIZES, facts=encode_json_array(batch)):
        claim_id = last_claim_ids[row.fact_id] = row.claim_id or last_claim_ids[row.fact_id]
        verdicts_by_claim[claim_id].append(row)
    return verdicts_by_claim


def _fetch_pages(tx: Transaction, statement: Executable, row_sizes: Iterable[Row]) -> Iterator[list[Row]]:
    for page in _split_pages((row.id, row.size) for row in row_sizes):
        rows = {row.id: row for row in tx.fetch_rows(statement, ids=encode_json_array(page))}
        yield [rows[id] for id in page]


def _split_pages(row_sizes: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
    page, page_bytes = [], 0
    for row_id, size in row_sizes:
        page.append(row_id)
        page_bytes += size
        if page_bytes >= _PAGE_BYTES:
            yield page
            page, page_bytes = [], 0
    if page:
        yield page
