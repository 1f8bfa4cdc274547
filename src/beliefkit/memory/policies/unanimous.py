"""Decide one plain fact whose votes agree without a table, whose NumPy calls would dominate a write."""

from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.policies.base import Decision, Evidence
from beliefkit.memory.policies.probability import estimate_unanimous_probability
from beliefkit.memory.policies.sentences import Contender, render_undisputed
from beliefkit.memory.policies.weights import WEIGHT_SCALE


def decide_unanimous(evidence: Evidence) -> Decision | None:
    """Return the decision of `decide_columns`, or None if votes differ or two are in copy groups."""
    votes = sorted(evidence.votes, key=lambda vote: vote.arrived)
    value = votes[0].value
    if any(vote.value != value for vote in votes) or sum([vote.group is not None for vote in votes]) > 1:
        return None
    weights = [round(compute_log_odds(vote.reliability) * vote.confidence * WEIGHT_SCALE) for vote in votes]
    winner = votes[max(range(len(votes)), key=lambda index: (weights[index], votes[index].confidence))]
    total = sum(weights)
    return Decision(
        winner,
        {value: total / WEIGHT_SCALE},
        {vote.id: weight / WEIGHT_SCALE for vote, weight in zip(votes, weights, strict=True)},
        False,
        render_undisputed(Contender(winner.label, total), len(votes)),
        probabilities={value: estimate_unanimous_probability(votes, weights, evidence.spread)},
    )
