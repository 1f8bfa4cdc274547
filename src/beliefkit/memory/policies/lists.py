"""List values: each member is decided separately, and every source's list votes for or against it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import exp, fsum, log
from typing import NamedTuple

from beliefkit.common.formatting import format_count
from beliefkit.memory.core.comparators.lists import decode_list_token, encode_list_token
from beliefkit.memory.core.probability import (
    CONTESTED_THRESHOLD,
    DEFAULT_DISPERSION,
    compute_probabilities,
    floor_probability,
)
from beliefkit.memory.core.reliability import DEFAULT_COMPLETENESS, compute_log_odds
from beliefkit.memory.policies.base import Decision, Evidence
from beliefkit.memory.policies.weights import WEIGHT_SCALE, get_voter_group

_SUBSTITUTION_WEIGHT = 2 / 3
"""A list's weight against an omitted member, if it has a member that those sources do not report."""
_ROUNDING_MARGIN = 1 + 1e-9


def _compute_omission_weight(completeness: float, precision: float) -> float:
    """Return the weight against a member of a list that merely omits it: about 1/3 by default.

    It is the log-likelihood ratio of the omission divided by that of reporting a member on this key.
    """
    return min(_SUBSTITUTION_WEIGHT, -log(1 - completeness) / compute_log_odds(precision))


class ListVote(NamedTuple):
    """One source's list, encoded as a token."""

    voter: int
    token: str
    weight: float = 1
    omission_weight: float = _compute_omission_weight(DEFAULT_COMPLETENESS, DEFAULT_DISPERSION.precision)


class MemberTally(NamedTuple):
    """The evidence for and against one member."""

    support: float
    opposition: float
    supporter_count: int
    voter_count: int
    list_tokens: tuple[str, ...]

    @property
    def is_accepted(self) -> bool:
        return self.support > self.opposition * _ROUNDING_MARGIN

    @property
    def probability(self) -> float:
        """The probability of membership, capped at its value if the omitting sources had abstained."""
        probabilities = compute_probabilities({"in": self.support, "out": self.opposition}, self.voter_count)
        unopposed = compute_probabilities({"in": self.support}, self.supporter_count)["in"]
        return min(unopposed, probabilities["in"] / sum(probabilities.values()))


def compute_member_tallies(votes: Sequence[ListVote]) -> dict[str, MemberTally]:
    """Return the tally of every member that occurs in `votes`."""
    index = _ListIndex(votes)
    # Members that occur in exactly the same lists share one tally, which keeps long lists fast.
    tallies = {tokens: index.compute_tally(tokens) for tokens in set(index.lists_by_member.values())}
    return {member: tallies[index.lists_by_member[member]] for member in sorted(index.lists_by_member)}


class _ListIndex:
    """Indexes lists so that a tally visits only those that share a member with its supporting lists."""

    def __init__(self, votes: Sequence[ListVote]) -> None:
        self._members = {token: decode_list_token(token) for token in sorted({vote.token for vote in votes})}
        lists_by_member: dict[str, list[str]] = defaultdict(list)
        for token, members in self._members.items():
            for member in members:
                lists_by_member[member].append(token)
        self.lists_by_member = {member: tuple(tokens) for member, tokens in lists_by_member.items()}
        self._by_rarest: dict[str | None, list[str]] = defaultdict(list)
        for token, members in self._members.items():
            self._by_rarest[
                min(members, key=lambda member: len(lists_by_member[member]), default=None)
            ].append(token)

        vote_counts = Counter(vote.voter for vote in votes)
        self._voter_count = len(vote_counts)
        self._copied_votes = [vote for vote in votes if vote_counts[vote.voter] > 1]
        independent: dict[str, list[ListVote]] = {token: [] for token in self._members}
        for vote in votes:
            if vote_counts[vote.voter] == 1:
                independent[vote.token].append(vote)
        self._vote_counts = {token: len(group) for token, group in independent.items()}
        self._weights = {token: fsum(vote.weight for vote in group) for token, group in independent.items()}
        self._omission_weights = {
            token: fsum(vote.weight * vote.omission_weight for vote in group)
            for token, group in independent.items()
        }
        self._total_weight = fsum(self._weights.values())

    def compute_tally(self, list_tokens: tuple[str, ...]) -> MemberTally:
        supporting, union = (
            set(list_tokens),
            frozenset[str]().union(*(self._members[token] for token in list_tokens)),
        )
        candidates = (token for member in (None, *union) for token in self._by_rarest.get(member, ()))
        subsets = {token for token in candidates if token not in supporting and self._members[token] <= union}
        substituting = max(
            0, self._total_weight - fsum(self._weights[token] for token in supporting | subsets)
        )
        # A copy group counts once on each side.
        support: dict[int, float] = {}
        opposition: dict[int, float] = {}
        for vote in self._copied_votes:
            side, share = support, 1.0
            if vote.token not in supporting:
                side, share = (
                    opposition,
                    vote.omission_weight if vote.token in subsets else _SUBSTITUTION_WEIGHT,
                )
            side[vote.voter] = max(side.get(vote.voter, 0), share * vote.weight)
        return MemberTally(
            fsum([*support.values(), *(self._weights[token] for token in list_tokens)]),
            fsum(
                [
                    *opposition.values(),
                    _SUBSTITUTION_WEIGHT * substituting,
                    *(self._omission_weights[token] for token in subsets),
                ]
            ),
            len(support) + sum(self._vote_counts[token] for token in list_tokens),
            self._voter_count,
            list_tokens,
        )


def weigh_members(evidence: Evidence, weights: Mapping[int, int]) -> dict[str, MemberTally]:
    """Tally the members, given the effective `weights` by vote id."""
    precision = evidence.spread.precision
    return compute_member_tallies(
        [
            ListVote(
                get_voter_group(v),
                v.value,
                weights.get(v.id, 0) / WEIGHT_SCALE,
                _compute_omission_weight(v.completeness, precision),
            )
            for v in evidence.votes
        ]
    )


class ListPolicy(NamedTuple):
    """The default policy for lists: the belief contains every member whose tally is accepted.

    The result need not equal any claimed list. If no member is accepted, whole lists compete as ordinary
    values.
    """

    tallies: dict[str, MemberTally]

    def applies_to(self, evidence: Evidence) -> bool:
        has_accepted_member = any(tally.is_accepted for tally in self.tallies.values())
        return has_accepted_member and len({vote.value for vote in evidence.votes}) > 1

    def decide(self, evidence: Evidence, base: Decision) -> Decision:
        """Decide by member, given the decision `base` among whole lists."""
        accepted = {member for member, tally in self.tallies.items() if tally.is_accepted}
        token = encode_list_token(accepted)
        distance = {value: len(accepted ^ decode_list_token(value)) for value in base.totals}
        nearest = min(evidence.votes, key=lambda v: (distance[v.value], -base.weights[v.id], v.arrived))

        probabilities = _compute_list_probabilities(self.tallies, base.totals, token)
        weakest = min(self.tallies[member].support for member in accepted)
        reason = (
            "The lists differ, so each member is weighed by itself, and leaving one out counts for less "
            f"than naming it. Of {format_count(len(self.tallies), 'member')} named, the list holds "
            f"{len(accepted):,}"
        )
        contested = floor_probability(probabilities[token]) < CONTESTED_THRESHOLD
        return replace(
            base,
            winner=replace(nearest, value=token),
            totals={token: weakest} | base.totals,
            contested=contested,
            reason=reason + (", which is a close call." if contested else "."),
            rival=None,
            changed_at=base.changed_at if token == base.winner.value else None,
            probabilities=probabilities,
        )


def _compute_list_probabilities(
    tallies: Mapping[str, MemberTally], claimed: Iterable[str], accepted_token: str
) -> dict[str, float]:
    """Return the probabilities of the `claimed` lists and of the list of the accepted members.

    Members are independent, except that those that occur in exactly the same lists are one event.
    """
    events = sorted(set(tallies.values()))
    log_odds: dict[str, list[float]] = {token: [] for token in claimed}
    accepted_log_odds = []
    for event in events:
        event_log_odds = log(event.probability / (1 - event.probability))
        for token in event.list_tokens:
            log_odds[token].append(event_log_odds)
        if event.is_accepted:
            accepted_log_odds.append(event_log_odds)
    log_empty = fsum(log(1 - event.probability) for event in events)
    return {
        token: exp(log_empty + fsum(terms))
        for token, terms in (log_odds | {accepted_token: accepted_log_odds}).items()
    }


def extract_rejected_members(lists: Sequence[str], truth: str | None) -> list[str]:
    """For each list, return a token of its members that the ruling or the majority rejects.

    Only these indicate copying: independent sources also share complete lists and truncated lists.
    """
    if truth is None:
        tallies = compute_member_tallies([ListVote(*entry) for entry in enumerate(lists)])
        truth = encode_list_token({member for member, tally in tallies.items() if tally.is_accepted})
    correct = decode_list_token(truth)
    rejected = {token: encode_list_token(decode_list_token(token) - correct) for token in set(lists)}
    return [rejected[token] for token in lists]


class ListCheck(NamedTuple):
    """Member counts from comparing one list with a ruling, or with the confirmed members."""

    correct: int
    wrong: int
    missed: int


def check_lists(voter_tokens: Iterable[tuple[int, str]], truth: str | None) -> dict[str, ListCheck]:
    """Return the check of each list token, or {} if no member has two voters.

    A member that is accepted with only one voter counts as neither correct nor wrong.
    """
    votes = [ListVote(*entry) for entry in voter_tokens]
    if truth is not None:
        confirmed, unconfirmed = decode_list_token(truth), frozenset[str]()
    else:
        tallies = compute_member_tallies(votes)
        accepted = frozenset(member for member, tally in tallies.items() if tally.is_accepted)
        confirmed = frozenset(member for member in accepted if tallies[member].supporter_count > 1)
        unconfirmed = accepted - confirmed
        if not confirmed:
            return {}
    lists = {token: decode_list_token(token) for token in {vote.token for vote in votes}}
    return {
        token: ListCheck(
            len(members & confirmed), len(members - confirmed - unconfirmed), len(confirmed - members)
        )
        for token, members in lists.items()
    }
