"""The five policies that B3 compares: the store's two policies and three unweighted baselines."""

from collections import Counter
from collections.abc import Sequence

from beliefkit.memory.policies.base import Decision, Evidence, Policy, Vote


class FirstWritePolicy:
    def decide(self, evidence: Evidence) -> Decision:
        return _build_unweighted_decision(evidence, _sort_by_arrival(evidence)[0], "The first write stays.")


class LastWritePolicy:
    def decide(self, evidence: Evidence) -> Decision:
        return _build_unweighted_decision(evidence, _sort_by_arrival(evidence)[-1], "The last write wins.")


class MajorityPolicy:
    """Count one vote per source. A tie keeps the current belief, or else the earliest value."""

    def decide(self, evidence: Evidence) -> Decision:
        vote_counts = Counter(vote.value for vote in evidence.votes)
        winner = max(
            evidence.votes,
            key=lambda vote: (vote_counts[vote.value], vote.value == evidence.held, -vote.arrived),
        )
        return _build_unweighted_decision(evidence, winner, "The value with the most sources wins.")


def _sort_by_arrival(evidence: Evidence) -> Sequence[Vote]:
    return evidence.sequence() or sorted(evidence.votes, key=lambda vote: vote.id)


def _build_unweighted_decision(evidence: Evidence, winner: Vote, reason: str) -> Decision:
    totals = {winner.value: 0.0}
    for vote in evidence.votes:
        totals[vote.value] = totals.get(vote.value, 0) + 1
    return Decision(winner, totals, {vote.id: 1 for vote in evidence.votes}, False, reason)


POLICIES: dict[str, str | Policy] = {
    "evidence": "evidence",
    "iranti": "iranti",
    "first_write": FirstWritePolicy(),
    "last_write": LastWritePolicy(),
    "majority": MajorityPolicy(),
}
