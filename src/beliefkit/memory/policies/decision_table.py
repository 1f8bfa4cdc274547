"""The columnar results of the stages of `decide_facts`. Rows correspond to those of the `VoteTable`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from beliefkit.memory.policies.pipeline import PolicyResult
from beliefkit.memory.policies.timeline import Timeline
from beliefkit.memory.policies.vote_table import BoolArray, FloatArray, IntArray, VoteTable


class VoteCount(NamedTuple):
    """The effective weights of a batch. A column is None if its stage applies to no fact."""

    weights: IntArray
    """By vote, in units of `1 / WEIGHT_SCALE`."""
    totals: IntArray
    """By slot. With confusion tables it is not the sum of `weights`, and can be negative."""
    is_counted: BoolArray | None
    """By vote: it is not a copy. None means all votes."""
    is_copy: BoolArray | None
    uses_confusion: BoolArray | None
    """By fact."""
    timeline: Timeline | None


class Ranking(NamedTuple):
    """The order of the values of each fact."""

    slots: IntArray
    """All slots, with each fact's range in rank order."""
    leader: IntArray
    """By fact, the slot that is ranked first."""
    runner_up: IntArray
    """By fact, the slot that is ranked second, or the leader if there is no other."""
    is_disputed: BoolArray
    """By fact: it has more than one value."""
    strongest_vote: IntArray
    """By slot."""
    reason: IntArray
    """By fact, the reason code."""


@dataclass(slots=True)
class DecisionTable:
    """The decisions on a batch of facts. `reasons.py` renders sentences and `Decision` objects from it."""

    table: VoteTable
    count: VoteCount
    ranking: Ranking
    probabilities: FloatArray
    """By slot."""
    winner: IntArray
    """By fact, the believed slot. It is the leader unless the fact is `ARBITRATED`."""
    contested: BoolArray
    flags: IntArray
    special_results: Sequence[PolicyResult] = ()
    """The result for each of `table.special_facts`."""
