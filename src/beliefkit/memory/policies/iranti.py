"""Iranti's published policy, for comparison: each write is scored only against the current belief."""

from beliefkit.memory.policies.base import Decision, Evidence, Vote

DECISIVE_GAP = 10
_DEFAULT_RELIABILITY = 0.5


def score_vote(vote: Vote) -> float:
    return vote.confidence * (0.7 + 0.3 * (vote.reliability if vote.fixed else _DEFAULT_RELIABILITY))


def _compute_gap(vote: Vote, other: Vote) -> float:
    # Round, so that floating-point error cannot reduce a gap of exactly 10.
    return round(score_vote(vote) - score_vote(other), 9)


class IrantiPolicy:
    def decide(self, evidence: Evidence) -> Decision:
        leader, *challengers = evidence.sequence()
        reason = f"{leader.label} stands, with score {score_vote(leader):.2f}."
        for challenger in challengers:
            leader, reason = _resolve_challenge(leader, challenger)

        close_votes = [
            vote
            for vote in (*evidence.votes, *challengers[-1:])
            if vote.id > leader.id
            and vote.value != leader.value
            and abs(_compute_gap(vote, leader)) < DECISIVE_GAP
        ]
        rival = max(close_votes, key=lambda vote: vote.id, default=None)
        decision = Decision(
            leader, {}, {v.id: score_vote(v) for v in evidence.votes}, bool(close_votes), reason, rival=rival
        )
        chosen = next((vote for vote in (leader, rival) if vote and vote.value == evidence.arbitrated), None)
        if chosen:
            decision.winner, decision.contested, decision.decided_by = chosen, False, "arbiter"
            decision.reason = (
                f"The gap was under {DECISIVE_GAP}, and the arbiter chose {chosen.label} in both orders."
            )
        elif rival and not challengers:
            decision.reason += f" {rival.label} is within {DECISIVE_GAP} of it."

        decision.totals = {decision.winner.value: score_vote(decision.winner)}
        for vote in sorted(evidence.votes, key=score_vote, reverse=True):
            decision.totals.setdefault(vote.value, score_vote(vote))
        return decision


def _resolve_challenge(leader: Vote, challenger: Vote) -> tuple[Vote, str]:
    gap = _compute_gap(challenger, leader)
    if challenger.value == leader.value:
        leader = challenger if gap > 0 else leader
        return leader, f"{leader.label} is confirmed, with score {score_vote(leader):.2f}."
    if challenger.overwrite and challenger.confidence >= leader.confidence:
        return challenger, f"{challenger.label} overwrites {leader.label}, at no lower confidence."
    scores = (
        f"{challenger.label} scores {score_vote(challenger):.2f} against {score_vote(leader):.2f} for "
        f"{leader.label}: a gap of {abs(gap):.2f}"
    )
    if gap >= DECISIVE_GAP:
        return challenger, f"{scores}, so it wins."
    if gap <= -DECISIVE_GAP:
        return leader, f"{scores}, so it loses."
    return leader, f"{scores}, which is under {DECISIVE_GAP}, so the standing belief stays."
