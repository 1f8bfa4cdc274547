"""Convert the total weight of each value to the probability that it is true.

A fact's probabilities sum to less than 1: the remainder is the probability that no source claimed the true
value. The constants were fitted to public data, constrained by the examples in docs/conflicts.md. See
docs/results.md for the method.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beliefkit.memory.core.reliability import (
    DEFAULT_PRIOR,
    MAX_RELIABILITY,
    compute_log_odds,
    compute_reliability,
)
from beliefkit.memory.core.values import Document, encode_json

CONTESTED_THRESHOLD = 0.6
"""A disputed belief with a lower probability is contested."""
NEW_SOURCE_RELIABILITY = compute_reliability(0, 0, DEFAULT_PRIOR)
DEFAULT_VOTE_WEIGHT = 80 * compute_log_odds(NEW_SOURCE_RELIABILITY)


class Dispersion(NamedTuple):
    """Statistics of the disagreement between sources on one key."""

    errors: float
    """Error rate that would produce the observed rate of disagreement."""
    values: int | None = None
    """Number of distinct values of the key, or None if it has many."""
    estimates: bool = False
    """Whether the key is a quantity that each source estimates independently."""
    precision: float = 0.93
    """For a list key, the fraction of claimed members that are correct."""
    sources: float = 0
    """Effective number of independent sources (the inverse Simpson index of their votes), or 0 if unknown."""
    common_origin: float = 0
    """Probability that two sources that outvote a third have their values from one origin."""


DEFAULT_DISPERSION = Dispersion(errors=0.2)

ODDS_EXPONENT = 1.35
"""Errors are correlated, so a value's odds grow as this power of its weight, not exponentially."""
EXPONENT_GROWTH_RATE = 0.15
"""Growth rate of `ODDS_EXPONENT` with the log of the voter count, above three voters."""
CLAIMED_VALUE_BONUS = 0.07
"""Weight added to every claimed value, in units of `DEFAULT_VOTE_WEIGHT`."""
UNCLAIMED_ODDS = 0.08
"""Odds that the true value is unclaimed, on a key with `DEFAULT_DISPERSION`."""
ERROR_RATE_EXPONENT = 2
"""The odds of an unclaimed value grow as this power of the key's error rate."""
UNDISPUTED_EXTRA_ODDS = 0.44
"""Added to the odds of an unclaimed value on an undisputed fact, whose sources may share an origin."""
MAX_PROBABILITY = 0.99


def compute_probabilities(
    totals: Mapping[str, float], voter_count: int, dispersion: Dispersion = DEFAULT_DISPERSION
) -> dict[str, float]:
    """Return each value's probability, given its total weight and the number of independent votes."""
    exponent = (
        ODDS_EXPONENT * (1 + EXPONENT_GROWTH_RATE * math.log(voter_count / 3))
        if voter_count > 3
        else ODDS_EXPONENT
    )
    odds = {
        value: (total / DEFAULT_VOTE_WEIGHT + CLAIMED_VALUE_BONUS) ** exponent
        for value, total in totals.items()
    }
    unclaimed_odds = (
        UNCLAIMED_ODDS * (min(dispersion.errors, 0.5) / DEFAULT_DISPERSION.errors) ** ERROR_RATE_EXPONENT
    )
    if dispersion.values and len(odds) > 1:
        unclaimed_odds *= max(0, dispersion.values - len(odds)) / max(1, dispersion.values - 1)
    total_odds = (
        math.fsum(odds.values())
        + unclaimed_odds
        + (UNDISPUTED_EXTRA_ODDS if len(odds) == 1 else 1 - MAX_PROBABILITY)
    )
    return {value: value_odds / total_odds for value, value_odds in odds.items()}


def floor_probability(probability: float) -> float:
    """Round down to a whole percent, so that a fact's sum never exceeds 1 and only a ruling has 1."""
    return math.floor(probability * 100 + 1e-9) / 100


def with_probabilities(belief: Document, weights: Sequence[Document]) -> Document:
    """Return `belief` with probabilities, computing them from `weights` if it has format 0001.

    Reliabilities in that format include self-confirmation, so every vote is reweighted as if it came from a
    new source.
    """
    if "probability" in belief:
        return belief

    def recompute_weight(vote: Document) -> float:
        confidence = vote["weight"] / (compute_log_odds(min(vote["reliability"], MAX_RELIABILITY)) or 1)
        return float(min(confidence, 100) * compute_log_odds(NEW_SOURCE_RELIABILITY))

    totals = {encode_json(entry["value"]): sum(map(recompute_weight, entry["votes"])) for entry in weights}
    believed_json = encode_json(belief["value"])
    if belief["decided_by"] == "person":
        probabilities = {believed_json: 1.0}
    elif believed_json in totals:
        voter_count = sum(bool(vote["weight"]) for entry in weights for vote in entry["votes"])
        probabilities = compute_probabilities(totals | {believed_json: max(totals.values())}, voter_count)
    else:  # A list has the probability of its weakest member.
        probabilities = compute_probabilities({believed_json: min(totals.values(), default=0)}, 1)
        members = [
            {
                "value": entry["value"],
                "believed": True,
                "probability": floor_probability(
                    compute_probabilities({believed_json: total}, 1)[believed_json]
                ),
                "sources": sorted(vote["source"] for vote in entry["votes"]),
            }
            for entry, total in zip(weights, totals.values(), strict=True)
        ]
        belief = belief | {"members": members}
    alternatives = [
        alternative
        | {"probability": floor_probability(probabilities.get(encode_json(alternative["value"]), 0))}
        for alternative in belief["alternatives"]
    ]
    return belief | {
        "alternatives": alternatives,
        "probability": floor_probability(probabilities[believed_json]),
    }
