"""The columnar input of `decide_facts`: the votes on a batch of facts, and operations on its segments.

A table has three kinds of rows: facts, value slots (one per distinct value of a fact) and votes. The slots
and the votes of a fact are contiguous and in order of arrival, so the lowest index wins a tie. Every fact has
at least one vote.

To add a column, declare it in `VoteTable` and fill it in `build_vote_table`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, wraps
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from beliefkit.common.arrays import sort_rows
from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.core.ruling_calibration import KeyCalibration
from beliefkit.memory.policies.base import Evidence, FactCase, Vote

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])
Result = TypeVar("Result")

NO_INDEX = -1
"""The null value of a column of indexes or ids."""
NO_TIME = -(2**62)
"""The null value of a column of times. It is earlier than every time."""

_get_arrival_id = attrgetter("arrived")


class LikelihoodTable(NamedTuple):
    """The confusion table entries of a batch, with one row per vote and value slot of the vote's fact."""

    vote: IntArray
    slot: IntArray
    log_likelihood: FloatArray
    """The log-likelihood of the vote if the slot's value is true, or NaN if it is unknown."""
    log_prior: FloatArray
    """By slot, not by row: the log prior of the value, or NaN if it is unknown."""


@dataclass(slots=True)
class VoteTable:
    """The votes on a batch of facts. Vote columns have the meaning of the `Vote` field of the same name."""

    # One row per vote.
    fact: IntArray
    slot: IntArray
    source: IntArray
    group: IntArray
    """The copy group, or `NO_INDEX`."""
    date: IntArray
    changed_at: IntArray
    """The stated start time, or `NO_TIME`."""
    verified_at: IntArray
    confidence: FloatArray
    reliability: FloatArray
    log_odds: FloatArray
    """`compute_log_odds` of `reliability`."""
    key_reliability: FloatArray
    """Equal to `reliability` if that is fixed."""
    checks: FloatArray
    rulings: FloatArray
    fixed: BoolArray
    revised: BoolArray

    # One row per value slot.
    slot_fact: IntArray
    tokens: Sequence[str]

    # One row per fact.
    first_vote: IntArray
    """The offset of the fact's votes."""
    first_slot: IntArray
    """The offset of the fact's slots."""
    vote_count: IntArray
    slot_count: IntArray
    half_life: IntArray
    """In microseconds, or 0 if the key has none."""
    distinct_value_count: IntArray
    """`Dispersion.values`, or 0 if the key has many values."""
    error_rate: FloatArray
    """`Dispersion.errors`."""
    source_count: FloatArray
    """`Dispersion.sources`."""
    common_origin: FloatArray
    """`Dispersion.common_origin`."""
    arbitrated_slot: IntArray
    """The value that an arbiter chose, or `NO_INDEX`."""
    central_slot: IntArray
    """A quantity that the other values support, so that it always leads, or `NO_INDEX`."""

    likelihoods: LikelihoodTable | None = None
    calibrations: Sequence[KeyCalibration | None] = ()
    """By fact, or empty if no fact has one."""
    uses_key_records: BoolArray | None = None
    """By fact, whether `restrict_tied_records` replaced its reliabilities."""
    votes: Sequence[Vote] = ()
    """The object of each vote row, if the table was built from objects. Rendering and time read it."""
    special_facts: Sequence[FactCase] = ()
    """Further facts, which have no rows, because they need a stage that runs once per fact."""

    @property
    def fact_count(self) -> int:
        return len(self.first_vote)

    @property
    def has_disputes(self) -> bool:
        """Whether any fact has more than one value."""
        return len(self.slot_fact) > len(self.first_slot)

    @property
    def has_agreements(self) -> bool:
        """Whether any value has more than one vote. If none has, votes and slots have the same indexes."""
        return len(self.slot) > len(self.slot_fact)

    def get_vote_range(self, fact: int) -> slice:
        start = self.first_vote.item(fact)
        return slice(start, start + self.vote_count.item(fact))

    def get_slot_range(self, fact: int) -> slice:
        start = self.first_slot.item(fact)
        return slice(start, start + self.slot_count.item(fact))

    def sum_by_slot(self, vote_values: IntArray) -> IntArray:
        if not self.has_agreements:
            return vote_values.copy()
        if not self.has_disputes:
            return np.add.reduceat(vote_values, self.first_vote)
        return sum_by_index(self.slot, vote_values, len(self.slot_fact))

    def repeat_by_slot(self, fact_values: Array) -> Array:
        """Return each fact's value once for each of its slots. The result may be `fact_values` itself."""
        return fact_values[self.slot_fact] if self.has_disputes else fact_values  # type: ignore[return-value]

    def count_by_fact(self, vote_mask: BoolArray) -> IntArray:
        return np.add.reduceat(vote_mask, self.first_vote, dtype=np.int64)

    def max_by_fact(self, vote_values: Array) -> Array:
        return np.maximum.reduceat(vote_values, self.first_vote)  # type: ignore[return-value]


def has_any(mask: NDArray[Any]) -> bool:
    """Return `mask.any()`, at a fraction of its overhead on the small arrays of a single write."""
    return len(mask.nonzero()[0]) > 0


def cache_single_rows(function: Callable[..., Result]) -> Callable[..., Result]:
    """Memoize a pure function of columns for the one-row tables of writes. Never modify its result."""

    @lru_cache(maxsize=1024, typed=True)
    def compute_row(*cells: float) -> Result:
        return function(*[np.array([cell]) for cell in cells])

    @wraps(function)
    def compute_columns(*columns: NDArray[Any]) -> Result:
        if len(columns[0]) == 1:
            return compute_row(*[column.item() for column in columns])
        return function(*columns)

    return compute_columns


def sum_by_index(index: IntArray, values: IntArray, size: int) -> IntArray:
    """Return the exact sum of `values` for each index in `range(size)`."""
    totals = np.zeros(size, np.int64)
    np.add.at(totals, index, values)
    return totals


def sort_within_segments(segment: IntArray, *keys: NDArray[Any]) -> IntArray:
    """Return the row order by `segment`, then by `keys` in descending order, then by row index."""
    return sort_rows(segment, *[-key for key in keys])


def build_vote_table(
    evidences: Sequence[Evidence],
    *,
    central_values: Sequence[str | None] = (),
    special_facts: Sequence[FactCase] = (),
) -> VoteTable:
    """Build a table with one fact for each of `evidences`, which must all have votes.

    `central_values` is empty, or has the token of each fact's central quantity, if it has one.
    """
    votes: list[Vote] = []
    tokens: list[str] = []
    slot_facts: list[int] = []
    vote_integers: list[int] = []
    vote_floats: list[float] = []
    fact_integers: list[int] = []
    for fact, evidence in enumerate(evidences):
        fact_votes, first_slot = sorted(evidence.votes, key=_get_arrival_id), len(tokens)
        slots: dict[str | None, int] = {}
        for vote in fact_votes:
            if vote.value not in slots:
                slots[vote.value] = len(tokens)
                tokens.append(vote.value)
                slot_facts.append(fact)
            vote_integers += (
                fact,
                slots[vote.value],
                vote.source,
                NO_INDEX if vote.group is None else vote.group,
                vote.date,
                NO_TIME if vote.changed_at is None else vote.changed_at,
                vote.fixed,
                vote.revised,
                vote.verified_at,
            )
            vote_floats += (
                vote.confidence,
                vote.reliability,
                compute_log_odds(vote.reliability),
                vote.checks,
                vote.rulings,
                vote.reliability if vote.fixed or vote.key_reliability is None else vote.key_reliability,
            )
        fact_integers += (
            len(votes),
            first_slot,
            len(fact_votes),
            len(slots),
            evidence.half_life or 0,
            evidence.spread.values or 0,
            slots.get(evidence.arbitrated, NO_INDEX),
            slots.get(central_values[fact], NO_INDEX) if central_values else NO_INDEX,
        )
        votes += fact_votes
    # One conversion for each type is several times faster than one for each column.
    integers = _split_columns(np.array(vote_integers, np.int64), len(votes))
    floats = _split_columns(np.array(vote_floats, np.float64), len(votes))
    facts = _split_columns(np.array(fact_integers, np.int64), len(evidences))
    spreads = _split_columns(
        np.array(
            [(e.spread.errors, e.spread.sources, e.spread.common_origin) for e in evidences], np.float64
        ),
        len(evidences),
    )
    table = VoteTable(
        fact=integers[0],
        slot=integers[1],
        source=integers[2],
        group=integers[3],
        date=integers[4],
        changed_at=integers[5],
        fixed=integers[6].astype(np.bool_),
        revised=integers[7].astype(np.bool_),
        verified_at=integers[8],
        confidence=floats[0],
        reliability=floats[1],
        log_odds=floats[2],
        checks=floats[3],
        rulings=floats[4],
        key_reliability=floats[5],
        slot_fact=np.array(slot_facts, np.int64),
        tokens=tokens,
        first_vote=facts[0],
        first_slot=facts[1],
        vote_count=facts[2],
        slot_count=facts[3],
        half_life=facts[4],
        distinct_value_count=facts[5],
        arbitrated_slot=facts[6],
        central_slot=facts[7],
        error_rate=spreads[0],
        source_count=spreads[1],
        common_origin=spreads[2],
        votes=votes,
        special_facts=special_facts,
    )
    if any(calibrations := [evidence.calibration for evidence in evidences]):
        table.calibrations = calibrations
    if any(evidence.base_rates for evidence in evidences):
        table.likelihoods = _build_likelihood_table(table, evidences)
    return table


def _split_columns(cells: Array, row_count: int) -> Array:
    """Convert row-major `cells` to an array of columns. With no rows, every column is empty."""
    shape = (row_count, -1) if row_count else (0, len(VoteTable.__slots__))
    return cells.reshape(shape).T  # type: ignore[return-value]


def _build_likelihood_table(table: VoteTable, evidences: Sequence[Evidence]) -> LikelihoodTable:
    votes, slots, log_likelihoods = [], [], []
    log_priors = np.full(len(table.tokens), np.nan)
    for fact, evidence in enumerate(evidences):
        if not evidence.base_rates:
            continue
        vote_range, slot_range = table.get_vote_range(fact), table.get_slot_range(fact)
        log_priors[slot_range] = [evidence.base_rates.get(t, np.nan) for t in table.tokens[slot_range]]
        for index, vote in enumerate(table.votes[vote_range], vote_range.start):
            for slot, token in enumerate(table.tokens[slot_range], slot_range.start):
                votes.append(index)
                slots.append(slot)
                log_likelihoods.append((vote.likelihoods or {}).get(token, np.nan))
    return LikelihoodTable(
        np.array(votes, np.int64), np.array(slots, np.int64), np.array(log_likelihoods), log_priors
    )
