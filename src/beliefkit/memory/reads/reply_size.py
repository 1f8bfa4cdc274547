"""Limit the size of a server's reply, which can repeat one large stored belief many times."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import bindparam, func, select

from beliefkit.common import limits
from beliefkit.common.errors import TooLarge
from beliefkit.memory.core.batches import add_error_context
from beliefkit.memory.core.enums import STANDING
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.validation import check_name
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import beliefs, claims
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory

_CLAIM_OVERHEAD_LENGTH = 40
BELIEF_LENGTH = func.coalesce(
    func.length(beliefs.c.document),
    select(func.sum(func.length(claims.c.value) + _CLAIM_OVERHEAD_LENGTH))
    .where(claims.c.fact_id == beliefs.c.fact_id, claims.c.role == STANDING)
    .scalar_subquery(),
    0,
)
"""The length of a belief's JSON. For a typed belief, it is estimated from the standing claims."""
_SELECT_BELIEF_LENGTH = select(BELIEF_LENGTH).where(beliefs.c.fact_id == bindparam("fact"))
_SELECT_TOTAL_LENGTH = select(func.sum(BELIEF_LENGTH)).where(InJsonArray(beliefs.c.fact_id, "facts"))
_ORDINARY_BELIEF_LENGTH = 2_000
_LISTED_BELIEF_LENGTH = 640
"""What a listed belief counts for. A short one takes about as much memory as this much text."""
_SELECT_MAX_VALUE_LENGTH = select(func.max(func.length(claims.c.value))).where(
    claims.c.fact_id == bindparam("fact")
)


@dataclass
class _Counter:
    size: int = 0


_reply_counter: ContextVar[_Counter | None] = ContextVar("reply_counter", default=None)


@contextmanager
def limit_reply_size() -> Iterator[None]:
    """Enforce `REPLY_LENGTH` on the beliefs read in this context. Outside it, reads are unlimited."""
    token = _reply_counter.set(_Counter())
    try:
        yield
    finally:
        _reply_counter.reset(token)


def count_reply_size(size: int) -> None:
    """Add `size` characters to the current reply, and raise `TooLarge` if it exceeds the limit."""
    if (counter := _reply_counter.get()) is not None:
        counter.size += size
        if counter.size > limits.REPLY_LENGTH:
            raise TooLarge(
                f"The reply would be over {limits.REPLY_LENGTH:,} characters, so nothing was done. Request "
                "fewer facts or claims at a time, or run this on the database."
            )


def count_listed_beliefs(belief_count: int) -> None:
    count_reply_size(belief_count * _LISTED_BELIEF_LENGTH)


def count_large_beliefs(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Before beliefs are loaded, count their length beyond the ordinary, so that a scan is not limited."""
    if is_reply_limited():
        length = namespace.tx.fetch_scalar(_SELECT_TOTAL_LENGTH, facts=encode_json_array(fact_ids))
        count_reply_size(max(int(length or 0) - len(fact_ids) * _ORDINARY_BELIEF_LENGTH, 0))


def is_reply_limited() -> bool:
    return _reply_counter.get() is not None


def check_verdict_sizes(open_session: SessionFactory, batch: Sequence[Mapping[str, Any]]) -> None:
    """Count an estimate of the verdicts of `write_many`, each of which contains its fact's whole belief.

    A belief is estimated as what the fact has stored, plus each source's largest claim so far in `batch`.
    """
    claim_sizes: dict[tuple[Any, ...], int] = defaultdict(int)
    belief_sizes: dict[tuple[str, str], int] = {}
    with open_session("read", scopes=()) as namespace:
        resolve_fact = cache(namespace.resolve_fact)
        for index, claim in enumerate(batch):
            with add_error_context("claims", index):
                entity, key = resolve_fact(
                    check_name("entity", claim["entity"]), check_name("key", claim["key"])
                )
            fact = fold_case(entity), fold_case(key)
            if fact not in belief_sizes:
                belief_sizes[fact] = _measure_stored_fact(namespace, entity, key)
            # A claim with `also` adds to its source's values. Any other replaces them.
            slot = fact, claim["source"], index if claim["also"] else None
            size = len(str(claim["value"])) + len(str(claim["metadata"])) + len(claim["summary"] or "")
            growth = max(size + len(claim["source"]) - claim_sizes[slot], 0)
            claim_sizes[slot] += growth
            belief_sizes[fact] += growth
            count_reply_size(belief_sizes[fact])


def _measure_stored_fact(namespace: NamespaceSession, entity: str, key: str) -> int:
    """Past claims count too, since a repeated request id replays a past verdict."""
    if (fact_id := namespace.find_fact_id(entity, key)) is None:
        return 0
    return max(
        length or 0
        for statement in (_SELECT_BELIEF_LENGTH, _SELECT_MAX_VALUE_LENGTH)
        for length in namespace.tx.fetch_column(statement, fact=fact_id)
    )
