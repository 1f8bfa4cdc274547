"""The binary form of a verdict, which refers to claims by id and holds no user text.

It has two parts, each a little-endian header followed by columns. The first determines the belief, so two
verdicts with equal first parts have equal beliefs. The second adds the weights and the reason. Votes are in
order of arrival, and values in order of rank. The layout is stored, so it never changes.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from struct import Struct
from typing import NamedTuple

IS_CONTESTED, HAS_ANNOTATIONS = 1, 2
"""The flags in `BELIEF_HEADER`."""
BELIEF_HEADER = Struct("<HHBq")
"""The vote count, the value count, the flags and the id of the winning claim."""
VOTE_COLUMNS, VALUE_COLUMNS = "qH", "qHBH"
"""The `struct` codes of the columns of `BeliefFields`, with one row per vote and per value."""
WEIGHT_HEADER = Struct("<BH")
"""The reason code and the reason flags."""
VALUE_WEIGHT_COLUMNS, VOTE_WEIGHT_COLUMNS = "q", "IHB"
"""The `struct` codes of the columns of `WeightFields`."""
IS_AGED = 1 << 15
"""A flag in `WEIGHT_HEADER`: `AGING_HEADER` and `AGING_COLUMNS` precede that header."""
AGING_HEADER, AGING_COLUMNS = Struct("<q"), "IIBq"
"""The half-life, and the `struct` codes of the columns of `AgingFields`, with one row per vote."""
SHARE_SCALE, PROBABILITY_SCALE, RELIABILITY_SCALE = 10_000, 100, 1_000
"""Each of these fractions is stored as an integer multiple of the inverse of its scale."""
MAX_VOTE_COUNT, MAX_VOTE_WEIGHT = 2**16 - 1, 2**32 - 1

ANNOTATIONS = Struct("<qq?q")
"""The ids of the claims with the summary and the metadata, or 0; whether there is a start time, and that."""


class BeliefFields(NamedTuple):
    """What a belief needs apart from the text of its claims."""

    winner_id: int
    contested: bool
    claim_ids: Sequence[int]
    value_indexes: Sequence[int]
    """By vote, the index of the value that it counts for. The believed value has index 0."""
    display_ids: Sequence[int]
    """By value, the claim whose spelling is shown."""
    shares: Sequence[int]
    probabilities: Sequence[int]
    display_order: Sequence[int]
    """The value indexes: 0, then the alternatives in the order in which a belief lists them."""
    summary_id: int | None = None
    metadata_id: int | None = None
    valid_from: int | None = None

    def list_claim_ids(self) -> list[int]:
        return [*self.claim_ids, *filter(None, (self.summary_id, self.metadata_id))]


class AgingFields(NamedTuple):
    """How time reduced the weights of a fact's votes."""

    half_life: int
    base_weights: Sequence[int]
    aged_weights: Sequence[int]
    kept_percents: Sequence[int]
    verified_times: Sequence[int]


class WeightFields(NamedTuple):
    """What explains a belief. Totals and weights are in units of `1 / WEIGHT_SCALE`."""

    reason: int
    flags: int
    totals: Sequence[int]
    weights: Sequence[int]
    reliabilities: Sequence[int]
    is_copy: Sequence[int]
    aging: AgingFields | None = None


@lru_cache(maxsize=256)
def _get_belief_columns(vote_count: int, value_count: int) -> Struct:
    return Struct(f"<{_repeat_codes(VOTE_COLUMNS, vote_count)}{_repeat_codes(VALUE_COLUMNS, value_count)}")


@lru_cache(maxsize=256)
def _get_weight_columns(vote_count: int, value_count: int) -> Struct:
    return Struct(
        f"<{_repeat_codes(VALUE_WEIGHT_COLUMNS, value_count)}{_repeat_codes(VOTE_WEIGHT_COLUMNS, vote_count)}"
    )


@lru_cache(maxsize=256)
def _get_aging_section(vote_count: int) -> Struct:
    return Struct(AGING_HEADER.format + _repeat_codes(AGING_COLUMNS, vote_count))


def _repeat_codes(codes: str, count: int) -> str:
    return "".join(f"{count}{code}" for code in codes)


def pack_verdict(belief: BeliefFields, weights: WeightFields) -> bytes:
    counts, annotations = (len(belief.claim_ids), len(belief.display_ids)), b""
    if belief.summary_id or belief.metadata_id or belief.valid_from is not None:
        annotations = ANNOTATIONS.pack(
            belief.summary_id or 0,
            belief.metadata_id or 0,
            belief.valid_from is not None,
            belief.valid_from or 0,
        )
    flags = belief.contested * IS_CONTESTED | bool(annotations) * HAS_ANNOTATIONS
    aging = weights.aging
    return b"".join(
        (
            BELIEF_HEADER.pack(*counts, flags, belief.winner_id),
            _get_belief_columns(*counts).pack(*chain(*belief[2:8])),
            annotations,
            _get_aging_section(counts[0]).pack(aging.half_life, *chain(*aging[1:])) if aging else b"",
            WEIGHT_HEADER.pack(weights.reason, weights.flags | bool(aging) * IS_AGED),
            _get_weight_columns(*counts).pack(*chain(*weights[2:6])),
        )
    )


def unpack_belief(typed: bytes) -> BeliefFields:
    vote_count, value_count, flags, winner_id = BELIEF_HEADER.unpack_from(typed)
    columns = _get_belief_columns(vote_count, value_count)
    cells, start = columns.unpack_from(typed, BELIEF_HEADER.size), 2 * vote_count
    fields = BeliefFields(
        winner_id,
        bool(flags & IS_CONTESTED),
        cells[:vote_count],
        cells[vote_count:start],
        cells[start : start + value_count],
        cells[start + value_count : start + 2 * value_count],
        cells[start + 2 * value_count : start + 3 * value_count],
        cells[start + 3 * value_count :],
    )
    if not flags & HAS_ANNOTATIONS:
        return fields
    summary_id, metadata_id, has_start, start_time = ANNOTATIONS.unpack_from(
        typed, BELIEF_HEADER.size + columns.size
    )
    return fields._replace(
        summary_id=summary_id or None,
        metadata_id=metadata_id or None,
        valid_from=start_time if has_start else None,
    )


def unpack_weights(typed: bytes) -> WeightFields:
    vote_count, value_count, _, _ = BELIEF_HEADER.unpack_from(typed)
    columns = _get_weight_columns(vote_count, value_count)
    offset = len(typed) - columns.size
    cells = columns.unpack_from(typed, offset)
    reason, flags = WEIGHT_HEADER.unpack_from(typed, offset - WEIGHT_HEADER.size)
    return WeightFields(
        reason,
        flags & ~IS_AGED,
        cells[:value_count],
        cells[value_count : value_count + vote_count],
        cells[value_count + vote_count : value_count + 2 * vote_count],
        cells[value_count + 2 * vote_count :],
        _unpack_aging(typed, vote_count, offset - WEIGHT_HEADER.size) if flags & IS_AGED else None,
    )


def _unpack_aging(typed: bytes, vote_count: int, end_offset: int) -> AgingFields:
    section = _get_aging_section(vote_count)
    half_life, *cells = section.unpack_from(typed, end_offset - section.size)
    starts = range(0, len(cells), vote_count)
    return AgingFields(half_life, *(cells[start : start + vote_count] for start in starts))
