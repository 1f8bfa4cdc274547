"""The standing claims of ordinary facts, as arrays. A job loads them once, to learn and to decide."""

from collections.abc import Callable, MutableSequence, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json
from sqlalchemy import case, func, literal, select

from beliefkit.common.arrays import sort_rows
from beliefkit.memory.core.comparators import Comparator
from beliefkit.memory.core.enums import CLAIM, STANDING
from beliefkit.memory.db.queries import InJsonArray, Transaction, encode_json_array
from beliefkit.memory.db.tables import claims
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray

HAS_SUMMARY, HAS_METADATA, INHERITING, SPECIAL = 1, 2, 4, 5
"""The categories of claims. That of an ordinary claim is the sum of those of the first two that apply.

A claim that inherits from an earlier one is ordinary for learning, but its fact is decided from objects.
"""

_SPECIAL_COLUMNS = claims.c["valid_from", "kept_change", "valid_until", "addition_id", "replaced_id"]
_IS_SPECIAL = (
    (claims.c.kind != CLAIM) | claims.c.premises.is_not(None) | func.coalesce(*_SPECIAL_COLUMNS).is_not(None)
)
_IS_INHERITING = func.coalesce(*claims.c["summary_id", "metadata_id", "former_id"]).is_not(None)
_ANNOTATIONS = case((claims.c.summary != "", HAS_SUMMARY), else_=0) + case(
    (claims.c.metadata != "", HAS_METADATA), else_=0
)
_SELECT_STANDING_CLAIMS = select(
    *claims.c["fact_id", "id", "source_id", "value", "confidence", "observed_at"],
    func.coalesce(claims.c.observed_at - claims.c.first_observed_at, 0).label("repeat_span"),
    func.coalesce(claims.c.id - claims.c.first_id, 0).label("arrival_offset"),
    case((_IS_SPECIAL, literal(SPECIAL)), (_IS_INHERITING, literal(INHERITING)), else_=_ANNOTATIONS).label(
        "category"
    ),
).where(InJsonArray(claims.c.fact_id, "facts"), claims.c.role == STANDING)


class IndexEncoder(dict[Any, int]):
    """Assigns consecutive indices from 0 to keys, in first-seen order."""

    def __missing__(self, key: object) -> int:
        self[key] = index = len(self)
        return index


class StandingClaims(NamedTuple):
    """Standing claims, sorted by fact id and then by arrival."""

    fact_id: IntArray
    id: IntArray
    source_id: IntArray
    value: np.ndarray[Any, np.dtype[np.object_]]
    """The stored JSON."""
    confidence: FloatArray
    observed_at: IntArray
    repeat_span: IntArray
    category: IntArray

    def select_rows(self, rows: IntArray | BoolArray | slice) -> "StandingClaims":
        return StandingClaims._make(column[rows] for column in self)


def classify_new_claims(has_cell: Callable[[str], BoolArray]) -> IntArray:
    """Return the category of plain claims that inherit nothing, given which cells of a column are set."""
    annotations = has_cell("summary") * HAS_SUMMARY + has_cell("metadata") * HAS_METADATA
    return np.where(has_cell("valid_until") | has_cell("premises"), SPECIAL, annotations).astype(np.int8)


def join_standing_claims(parts: Sequence[StandingClaims]) -> StandingClaims:
    """Concatenate `parts`, which must have different facts or be in order of arrival."""
    joined = StandingClaims._make(map(np.concatenate, zip(*parts, strict=True)))
    is_sorted = (joined.fact_id[1:] >= joined.fact_id[:-1]).all()
    return joined if is_sorted else joined.select_rows(sort_rows(joined.fact_id))


def load_standing_claims(
    tx: Transaction, fact_ids: Sequence[int], known: StandingClaims | None = None
) -> StandingClaims:
    """Return the claims of `fact_ids`, which are sorted. Those in `known` are not read again."""
    if known is None:
        return _fetch_standing_claims(tx, fact_ids)
    ids = np.array(fact_ids)
    starts = known.fact_id.searchsorted(ids)
    counts = known.fact_id.searchsorted(ids, "right") - starts
    known_part = known.select_rows(expand_ranges(starts, counts))
    return join_standing_claims([known_part, _fetch_standing_claims(tx, ids[counts == 0].tolist())])


def _fetch_standing_claims(tx: Transaction, fact_ids: Sequence[int]) -> StandingClaims:
    raw_columns = tx.fetch_columns(_SELECT_STANDING_CLAIMS, facts=encode_json_array(fact_ids))
    dtypes = ("int64", "int64", "int64", "object", "float64", "int64", "int64", "int64", "int8")
    fact_id, id, source_id, value, confidence, observed_at, repeat_span, arrival_offset, category = (
        np.array(column, dtype) for column, dtype in zip(raw_columns, dtypes, strict=True)
    )
    columns = StandingClaims(fact_id, id, source_id, value, confidence, observed_at, repeat_span, category)
    return columns.select_rows(sort_rows(fact_id, id - arrival_offset))


class SpellingEncoder(dict[str, int]):
    """Maps stored values to indexes in `spellings`, and tokenizes each distinct one once."""

    def __init__(
        self,
        comparator: Comparator,
        spellings: list[str],
        spelling_tokens: MutableSequence[int],
        tokens: IndexEncoder,
    ) -> None:
        self._comparator, self._tokens = comparator, tokens
        self._spellings, self._spelling_tokens = spellings, spelling_tokens

    def __missing__(self, value_json: str) -> int:
        self[value_json] = index = len(self._spellings)
        self._spellings.append(value_json)
        self._spelling_tokens.append(self._tokens[self._comparator.to_token(from_json(value_json))])
        return index


class ClaimColumns(NamedTuple):
    """The columns that deciding needs beyond `Votes`, with the same rows. Special facts have zeros."""

    id: IntArray
    spelling: IntArray
    observed_at: IntArray
    repeat_span: IntArray
    category: IntArray


def expand_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + length)` for each pair."""
    return np.asarray(np.repeat(starts - compute_offsets(lengths), lengths) + np.arange(lengths.sum()))


def compute_offsets(lengths: IntArray) -> IntArray:
    """Return the start of each of consecutive segments that have `lengths`."""
    return np.asarray(lengths.cumsum() - lengths)


def compute_spans(column: IntArray, starts: IntArray) -> IntArray:
    """Return the maximum minus the minimum of each segment of `column`."""
    return np.asarray(np.maximum.reduceat(column, starts) - np.minimum.reduceat(column, starts))
