"""Denials. Each counts against one value only, and supports no other value."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from beliefkit.common.formatting import format_count
from beliefkit.memory.core.probability import CONTESTED_THRESHOLD, compute_probabilities, floor_probability
from beliefkit.memory.policies.base import Decision, Evidence, Vote
from beliefkit.memory.policies.weights import (
    MIN_SOLE_SHARE,
    WEIGHT_SCALE,
    compute_base_weights,
    get_voter_group,
)

REMOVED_NOTE = "removed by its denials"
_REJECTION_RATIO = 1.5
"""Denials remove a value if they weigh more than this multiple of its claims.

It is the lead with which one vote beats another uncontested, so a close call never removes a value.
"""
_DOUBTFUL_PROBABILITY = 0.5
"""One source's denial removes a value uncontested only if its claims alone give it a lower probability."""


class DenialBalance(NamedTuple):
    """The weights for and against a denied value."""

    support: float
    opposition: float
    votes: Sequence[Vote]
    denials: Sequence[Vote]
    owner_denies: bool | None
    """Whether the first owner that claims or denies the value denies it, or None if no owner does either."""
    has_sole_denier: bool
    """Whether most of `opposition` comes from one source, or from names that only one agent writes."""

    @property
    def remaining_share(self) -> float:
        """The share of the value's weight that its denials leave."""
        return max(0, 1 - self.opposition / (_REJECTION_RATIO * self.support)) if self.support else 0

    @property
    def is_rejected(self) -> bool:
        """Whether the denials win, which removes all votes for the value."""
        if self.owner_denies is not None:
            return self.owner_denies
        return round(self.opposition - _REJECTION_RATIO * self.support, 4) > 0

    @property
    def is_unconfirmed(self) -> bool:
        """Whether one source that is not an owner denies a value that would otherwise be probable."""
        return (
            not self.owner_denies
            and self.has_sole_denier
            and self.compute_probabilities({}, opposed=False)[self.value] >= _DOUBTFUL_PROBABILITY
        )

    @property
    def value(self) -> str:
        return self.votes[0].value

    def compute_probabilities(self, rivals: Mapping[str, float], *, opposed: bool = True) -> dict[str, float]:
        """Return the probabilities of the value and its `rivals`. A denial never raises the value's."""
        totals, voter_count = {**rivals, self.value: self.support}, len(self.votes) + len(rivals)
        unopposed = compute_probabilities(totals, voter_count)
        if not opposed:
            return unopposed
        probabilities = compute_probabilities(totals | {"": self.opposition}, voter_count + len(self.denials))
        return {value: probabilities[value] for value in totals} | {
            self.value: min(probabilities[self.value], unopposed[self.value])
        }


def find_applicable_denials(evidence: Evidence) -> list[Vote]:
    """Return the denials of claimed values. One dated before its stated start was true at the time."""
    votes_by_value = _group_by_value(evidence.votes)
    return [
        denial
        for denial in evidence.denials
        if (votes := votes_by_value.get(denial.value))
        and all(vote.changed_at is None or vote.changed_at <= denial.date for vote in votes)
    ]


def weigh_denials(evidence: Evidence) -> dict[str, DenialBalance]:
    """Return the balance of each denied value, ordered by token."""
    balances, votes_by_value = {}, _group_by_value(evidence.votes)
    for value, denials in sorted(_group_by_value(find_applicable_denials(evidence)).items()):
        votes = votes_by_value[value]
        denies = {vote.source: False for vote in votes} | {denial.source: True for denial in denials}
        owner_denies = next((denies[owner] for owner in evidence.owners if owner in denies), None)
        opposition = _sum_weights(denials)
        voters = [[denial] for denial in denials] + [
            [denial for denial in denials if denial.source in group.sources]
            for group in evidence.agent_groups
            if any(vote.source not in group.written_sources for vote in votes)
        ]
        has_sole_denier = max(map(_sum_weights, voters)) >= MIN_SOLE_SHARE * opposition
        balances[value] = DenialBalance(
            _sum_weights(votes), opposition, votes, denials, owner_denies, has_sole_denier
        )
    return balances


def discount_denied_votes(evidence: Evidence, balances: Mapping[str, DenialBalance]) -> Evidence:
    """Return the evidence that a policy sees, with each denied value's weight reduced by its denials."""

    def discount_votes(votes: Sequence[Vote]) -> list[Vote]:
        return [
            replace(vote, confidence=vote.confidence * balance.remaining_share) if balance else vote
            for vote in votes
            if not ((balance := balances.get(vote.value)) and balance.is_rejected)
        ]

    votes = discount_votes(evidence.votes)
    rejected = {denial.value for denial in evidence.denials} - {vote.value for vote in votes}

    def build_sequence() -> list[Vote]:
        return [vote for vote in discount_votes(evidence.sequence()) if vote.value not in rejected] or votes

    return replace(evidence, votes=votes, sequence=build_sequence)


def apply_denials(
    decision: Decision, evidence: Evidence, balances: Mapping[str, DenialBalance], *, many: bool
) -> Decision:
    """Add the denials to the reason and the probabilities, and list the removed values with weight 0."""
    votes_by_id = {vote.id: vote for vote in evidence.votes}
    winner = decision.winner
    winner = replace(winner, confidence=votes_by_id.get(winner.id, winner).confidence)
    decision = replace(
        decision,
        winner=winner,
        totals=dict(decision.totals),
        weights=dict(decision.weights),
        notes=dict(decision.notes),
        probabilities=decision.probabilities and dict(decision.probabilities),
    )
    if decision.decided_by == "person":
        decision.contested |= any(
            denial.value == winner.value and (denial.news or denial.id) > winner.id
            for denial in evidence.denials
        )
    else:
        # The believed value goes first, because the probabilities of the others must fit beside it.
        for balance in sorted(balances.values(), key=lambda balance: balance.value != winner.value):
            decision.reason += f" {describe_balance(balance)}"
            if many or balance.value == winner.value:
                _apply_to_candidate(decision, balance, many=many)
            else:
                _apply_to_rival(decision, balance)
    for balance in balances.values():
        note = REMOVED_NOTE if balance.is_rejected else "less its denials"
        decision.notes |= {vote.id: note for vote in balance.votes}
        if balance.is_rejected:
            decision.totals.setdefault(balance.value, 0.0)
            decision.weights |= {vote.id: 0.0 for vote in balance.votes}
    return decision


def list_removed_votes(balances: Mapping[str, DenialBalance]) -> list[Vote]:
    """Return the votes for the values that denials remove, with confidence 0."""
    removed = (balance for balance in balances.values() if balance.is_rejected)
    return [replace(vote, confidence=0) for balance in removed for vote in balance.votes]


def describe_balance(balance: DenialBalance) -> str:
    denier = "its owner" if balance.owner_denies else format_count(len(balance.denials), "source")
    outcome = ", and so has no vote" if balance.is_rejected else ""
    return (
        f"{balance.votes[0].label} is denied by {denier}, with weight {balance.opposition:.1f} against "
        f"{balance.support:.1f}{outcome}."
    )


def _apply_to_candidate(decision: Decision, balance: DenialBalance, *, many: bool) -> None:
    """Apply the denials of the believed value, or of a member."""
    value = balance.value
    if decision.decided_by == "owner" and not balance.is_rejected:
        decision.contested |= balance.owner_denies is False and balance.opposition >= balance.support
        return
    probabilities = balance.compute_probabilities({} if many else decision.totals)
    if balance.is_rejected:
        decision.contested |= balance.is_unconfirmed and decision.decided_by != "owner"
        probabilities[value] *= not balance.owner_denies
    elif many and value not in (decision.members or ()):
        decision.contested |= balance.is_unconfirmed
        return
    else:
        decision.contested |= floor_probability(probabilities[value]) < CONTESTED_THRESHOLD
    previous = decision.probabilities or {}
    if not many and len(decision.totals) > 1:
        # The policy may have found other reasons for doubt between the rivals.
        probabilities = {token: min(p, previous.get(token, p)) for token, p in probabilities.items()}
        decision.contested |= floor_probability(probabilities[value]) < CONTESTED_THRESHOLD
    decision.probabilities = previous | probabilities


def _apply_to_rival(decision: Decision, balance: DenialBalance) -> None:
    """Contest the belief if it leads only because of one source's denial of this rival."""
    if decision.decided_by != "owner" and balance.support >= decision.totals[decision.winner.value]:
        decision.contested |= balance.is_unconfirmed
    if balance.is_rejected and not balance.owner_denies and decision.probabilities:
        unassigned = max(0, 1 - sum(decision.probabilities.values()))
        decision.probabilities[balance.value] = unassigned * balance.compute_probabilities({})[balance.value]


def _group_by_value(votes: Sequence[Vote]) -> defaultdict[str, list[Vote]]:
    groups = defaultdict(list)
    for vote in votes:
        groups[vote.value].append(vote)
    return groups


def _sum_weights(votes: Sequence[Vote]) -> float:
    """Return the total weight of `votes`, counting each copy group once."""
    weights, strongest = compute_base_weights(votes), Counter[int]()
    for vote in votes:
        strongest[get_voter_group(vote)] = max(strongest[get_voter_group(vote)], weights[vote.id])
    return strongest.total() / WEIGHT_SCALE
