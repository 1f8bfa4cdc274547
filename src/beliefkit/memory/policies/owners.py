"""Ownership: within its scope an owner's standing claim wins, and other sources can only contest it."""

from collections.abc import Sequence

from beliefkit.memory.core.probability import CONTESTED_THRESHOLD
from beliefkit.memory.policies.base import Decision, Evidence, Vote

OWNER_ODDS = 9
"""Ownership counts as one additional vote for the owner's value, with a reliability of 0.9."""


def apply_owner(base: Decision, evidence: Evidence, owner: Vote) -> Decision:
    """Override the winner of `base` with the owner's vote, and keep its weights."""
    claimed = {vote.value for vote in evidence.votes}
    totals = {owner.value: 0.0} | {v: total for v, total in base.totals.items() if v in claimed}
    priors = base.probabilities or {}
    normalizer = 1 + (OWNER_ODDS - 1) * priors.get(owner.value, 0)
    probabilities = {
        v: prior * (OWNER_ODDS if v == owner.value else 1) / normalizer for v, prior in priors.items()
    }

    opposing = [vote for vote in evidence.votes if vote.value != owner.value]
    outweighed = max(totals.values()) > totals[owner.value]
    # An owner with the latest claim could have corrected the others, so a tie alone does not contest it.
    challenged = base.contested and any(vote.date >= owner.date for vote in opposing)
    contested = bool(opposing) and (
        outweighed or challenged or probabilities.get(owner.value, 0) < CONTESTED_THRESHOLD
    )
    reason = f"{owner.label} is its owner's word.{describe_dissent(opposing, contested)}"
    return Decision(
        owner, totals, base.weights, contested, reason, "owner", base.notes, probabilities=probabilities
    )


def find_owner_votes(evidence: Evidence) -> list[Vote]:
    """Return the votes of the highest-precedence owner that has any."""
    for owner in evidence.owners:
        if votes := [vote for vote in evidence.votes if vote.source == owner]:
            return votes
    return []


def describe_dissent(opposing: Sequence[Vote], contested: bool) -> str:
    if not opposing:
        return ""
    subject = "1 other claim says" if len(opposing) == 1 else f"{len(opposing)} other claims say"
    return f" {subject} otherwise{', which contests it' if contested else ''}."
