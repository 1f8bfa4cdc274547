"""Render one fact of a `DecisionTable` as sentences, or as a `Decision` object."""

from beliefkit.memory.policies.base import Decision
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.sentences import (
    ARBITRATED,
    COPY_NOTE,
    UNDISPUTED,
    Contender,
    render_dispute,
    render_undisputed,
)
from beliefkit.memory.policies.timeline import find_start_time, render_timeline_notes, render_timeline_remarks
from beliefkit.memory.policies.weights import WEIGHT_SCALE


def build_decision(decisions: DecisionTable, fact: int, *, explain: bool = True) -> Decision:
    """Return the decision on `fact`. Its reason and notes are rendered only if `explain` is true."""
    table, count, ranking = decisions.table, decisions.count, decisions.ranking
    rows, slots = table.get_vote_range(fact), table.get_slot_range(fact)
    winner, ranked = decisions.winner.item(fact), ranking.slots[slots].tolist()
    winning_vote = ranking.strongest_vote.item(winner)
    decision = Decision(
        table.votes[winning_vote],
        {table.tokens[slot]: max(0, count.totals.item(slot)) / WEIGHT_SCALE for slot in (winner, *ranked)},
        {
            vote.id: weight / WEIGHT_SCALE
            for vote, weight in zip(table.votes[rows], count.weights[rows].tolist(), strict=True)
        },
        decisions.contested.item(fact),
        render_reason(decisions, fact) if explain else "",
        "arbiter" if decisions.flags.item(fact) & ARBITRATED else "score",
        render_notes(decisions, fact) if explain else {},
        probabilities=dict(zip(table.tokens[slots], decisions.probabilities[slots].tolist(), strict=True)),
    )
    if len(ranked) > 1:
        decision.rival = table.votes[ranking.strongest_vote.item(ranked[winner == ranked[0]])]
    if winner == ranked[0]:
        decision.changed_at = find_start_time(table, count.timeline, fact, winning_vote)
    return decision


def render_notes(decisions: DecisionTable, fact: int) -> dict[int, str]:
    """Return, by vote id, the reason that a vote's weight was reduced."""
    table, count = decisions.table, decisions.count
    notes = render_timeline_notes(table, count.timeline, fact)
    if count.is_copy is not None:
        rows = table.get_vote_range(fact)
        copies = (count.is_copy[rows].nonzero()[0] + rows.start).tolist()
        notes |= dict.fromkeys(copies, COPY_NOTE)
    return {table.votes[row].id: note for row, note in notes.items()}


def get_reason_code(decisions: DecisionTable, fact: int) -> tuple[int, int] | None:
    """Return the reason code and the flags of `fact`, or None if its sentences need more than those."""
    flags, timeline = decisions.flags.item(fact), decisions.count.timeline
    if flags & ARBITRATED or (timeline and fact in timeline.facts and timeline.facts[fact].changes):
        return None
    return decisions.ranking.reason.item(fact), flags


def render_reason(decisions: DecisionTable, fact: int) -> str:
    table, ranking = decisions.table, decisions.ranking
    leader, reason = ranking.leader.item(fact), ranking.reason.item(fact)
    if reason == UNDISPUTED:
        return render_undisputed(_get_contender(decisions, leader), table.vote_count.item(fact))
    rival, flags = ranking.runner_up.item(fact), decisions.flags.item(fact)
    votes = ranking.strongest_vote.item(leader), ranking.strongest_vote.item(rival)
    sentences = render_dispute(
        reason,
        flags,
        decisions.contested.item(fact),
        _get_contender(decisions, leader),
        _get_contender(decisions, rival),
        render_timeline_remarks(table, decisions.count.timeline, fact, *votes),
    )
    if flags & ARBITRATED:
        label = _get_contender(decisions, decisions.winner.item(fact)).label
        return f"{sentences} The arbiter chose {label} in both orders."
    return sentences


def _get_contender(decisions: DecisionTable, slot: int) -> Contender:
    vote = decisions.table.votes[decisions.ranking.strongest_vote.item(slot)]
    return Contender(vote.label, decisions.count.totals.item(slot))
