"""Vote weights, as integer millionths, so that sums are exact and independent of order."""

from collections.abc import Sequence

from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.policies.base import Vote

WEIGHT_SCALE = 1_000_000
MIN_SOLE_SHARE = 0.75
"""A value rests on one source that has this share of its weight, so a token second vote is no support."""


def get_voter_group(vote: Vote) -> int:
    """Return an id that is equal for sources that copy each other."""
    return vote.source if vote.group is None else vote.group


def compute_base_weights(votes: Sequence[Vote]) -> dict[int, int]:
    return {v.id: round(compute_log_odds(v.reliability) * v.confidence * WEIGHT_SCALE) for v in votes}
