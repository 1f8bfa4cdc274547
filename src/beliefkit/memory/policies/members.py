"""Multi-valued facts: each claimed value is a member, which the sources that omit it count against."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from beliefkit.common.formatting import format_count
from beliefkit.memory.core.probability import CONTESTED_THRESHOLD, compute_probabilities, floor_probability
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.policies.base import Decision, Evidence, Vote
from beliefkit.memory.policies.lists import MemberTally
from beliefkit.memory.policies.owners import OWNER_ODDS, describe_dissent
from beliefkit.memory.policies.weights import (
    MIN_SOLE_SHARE,
    WEIGHT_SCALE,
    get_voter_group,
)

_COMPLETE_OMISSION_WEIGHT = 1 / 3
"""The share of a source's weight against a value that it omits, if it gave its values as complete."""
_PARTIAL_OMISSION_WEIGHT = 1 / 10
"""The same share for a source that only adds values. Only the strongest such source counts."""
_MAX_DESCRIBED_MEMBERS = 3


class _MemberCount(NamedTuple):
    tally: MemberTally
    omitting_weight: float
    """The full weight of the sources that gave their values as complete, and omit this one."""
    has_sole_source: bool

    @property
    def is_close(self) -> bool:
        """Whether the member is a close call, or rests on one source that would not win a plain vote."""
        tally = self.tally
        if not tally.is_accepted:
            return floor_probability(1 - tally.probability) < CONTESTED_THRESHOLD
        if not self.omitting_weight:
            return False
        opposition = self.omitting_weight if self.has_sole_source else tally.opposition
        probabilities = compute_probabilities({"in": tally.support, "out": opposition}, tally.voter_count)
        return floor_probability(probabilities["in"]) < CONTESTED_THRESHOLD


class _OmissionCounter:
    """Counts a member in time linear in its own votes. A copy group is one voter."""

    def __init__(self, votes: Sequence[Vote], weights: Mapping[int, float], complete_ids: set[int]) -> None:
        self._weights = weights
        self._complete = self._weigh_voters([vote for vote in votes if vote.id in complete_ids])
        self._complete_weight = fsum(self._complete.values())
        self._ranked = sorted(self._weigh_voters(votes).items(), key=lambda entry: -entry[1])

    def count_member(self, supporting: Sequence[Vote], abstaining: Sequence[Vote]) -> _MemberCount:
        """Count `supporting` against all other voters, except those of `abstaining`."""
        support = self._weigh_voters(supporting)
        excluded = support.keys() | map(get_voter_group, abstaining)
        omitting = self._complete_weight - fsum(self._complete.get(voter, 0) for voter in excluded)
        strongest = next((weight for voter, weight in self._ranked if voter not in excluded), 0)
        opposition = max(_COMPLETE_OMISSION_WEIGHT * omitting, _PARTIAL_OMISSION_WEIGHT * strongest)
        tally = MemberTally(fsum(support.values()), opposition, len(support), len(self._ranked), ())
        return _MemberCount(tally, omitting, max(support.values()) >= MIN_SOLE_SHARE * tally.support)

    def _weigh_voters(self, votes: Sequence[Vote]) -> dict[int, float]:
        weights: dict[int, float] = {}
        for vote in votes:
            voter = get_voter_group(vote)
            weights[voter] = max(weights.get(voter, 0), self._weights[vote.id])
        return weights


def list_exclusive_votes(evidence: Evidence, schema: KeySchema) -> list[Vote]:
    """Return the votes that give a source's only value. They compete as if there were no additions."""
    return [vote for vote in evidence.votes if schema.added and not vote.is_member]


def decide_members(
    evidence: Evidence, schema: KeySchema, vote_weights: Mapping[int, int], contest: Decision | None
) -> Decision:
    """Decide each value of a multi-valued fact. `contest` is the decision among its exclusive votes."""
    votes, exclusive, is_declared = evidence.votes, list_exclusive_votes(evidence, schema), not schema.added
    weights = {id: weight / WEIGHT_SCALE for id, weight in vote_weights.items()}
    weights |= contest.weights if contest else {}
    votes_by_value: dict[str, list[Vote]] = defaultdict(list)
    for vote in sorted(votes, key=lambda vote: vote.value):
        votes_by_value[vote.value].append(vote)

    complete_ids = set() if is_declared else {vote.id for vote in votes if not vote.is_addition}
    counter = _OmissionCounter(votes, weights, complete_ids)
    counts: dict[str, _MemberCount] = {}
    for value, value_votes in votes_by_value.items():
        if contest and value == contest.winner.value:
            counts[value] = counter.count_member(value_votes, exclusive)
        elif added := [vote for vote in value_votes if is_declared or vote.is_member]:
            counts[value] = counter.count_member(added, value_votes)
    probabilities = {value: count.tally.probability for value, count in counts.items()}
    if contest and len(contest.totals) > 1:
        contest_probabilities, leader = contest.probabilities or {}, contest.winner.value
        probabilities[leader] = min(probabilities[leader], contest_probabilities[leader])
        probabilities = contest_probabilities | probabilities

    accepted = {value for value, count in counts.items() if count.tally.is_accepted}
    close = [value for value, count in counts.items() if count.is_close]
    if not accepted:
        # Omissions show that a value is doubtful, but not that the fact has no value.
        max_support = max(count.tally.support for count in counts.values())
        accepted = {value for value, count in counts.items() if count.tally.support == max_support}
        close = sorted(accepted)
    labels = {value: value_votes[0].label for value, value_votes in votes_by_value.items()}
    reason = _describe_members(labels, accepted, close)
    return Decision(
        _find_strongest_vote([vote for vote in votes if vote.value in accepted], weights),
        {value: fsum(weights[vote.id] for vote in group) for value, group in votes_by_value.items()},
        weights,
        bool(close or (contest and contest.contested)),
        f"{contest.reason} {reason}" if contest and len(contest.totals) > 1 else reason,
        notes=contest.notes if contest else {},
        changed_at=contest.changed_at if contest else None,
        probabilities=probabilities,
        members=accepted,
    )


def _find_strongest_vote(votes: Sequence[Vote], weights: Mapping[int, float]) -> Vote:
    return max(votes, key=lambda vote: (weights[vote.id], -vote.arrived))


def _describe_members(labels: Mapping[str, str], accepted: set[str], close: Sequence[str]) -> str:
    if len(accepted) == len(labels) and not close:
        return f"This key's values do not compete, so each that is claimed is believed: {len(labels)} in all."

    def format_labels(values: Sequence[str]) -> str:
        names, hidden_count = values[:_MAX_DESCRIBED_MEMBERS], len(values) - _MAX_DESCRIBED_MEMBERS
        return ", ".join(labels[value] for value in names) + f" and {hidden_count} more" * (hidden_count > 0)

    sentences = [
        f"Each value is weighed by itself: {len(accepted)} of {format_count(len(labels), 'value')} believed."
    ]
    if rejected := [value for value in labels if value not in accepted]:
        sentences.append(f"Outweighed by the sources that omit it: {format_labels(rejected)}.")
    if close:
        sentences.append(f"Contested, because other sources omit it: {format_labels(close)}.")
    return " ".join(sentences)


def apply_member_owner(decision: Decision, votes: Sequence[Vote], owner_votes: Sequence[Vote]) -> Decision:
    """Believe exactly the owner's values. They are contested if the votes accept another value."""
    values = {vote.value for vote in owner_votes}
    contested = not set(decision.members or ()) <= values
    opposing = [vote for vote in votes if vote.value not in values]
    probabilities = {}
    for value, probability in (decision.probabilities or {}).items():
        odds = probability * (OWNER_ODDS if value in values else 1 / OWNER_ODDS)
        probabilities[value] = odds / (odds + 1 - probability)
    return replace(
        decision,
        winner=_find_strongest_vote(owner_votes, decision.weights),
        contested=contested,
        reason=f"The list is its owner's word: {len(values)} in all.{describe_dissent(opposing, contested)}",
        decided_by="owner",
        probabilities=probabilities,
        members=values,
    )
