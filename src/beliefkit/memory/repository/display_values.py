"""Select the display value of each verdict value that sources spell differently."""

from collections.abc import Mapping, Sequence
from typing import Any

from beliefkit.memory.core.comparators import TEXT_COMPARATOR, Comparator, ListComparator, NumberComparator
from beliefkit.memory.core.comparators.lists import decode_list_token
from beliefkit.memory.core.values import ParsedValue, encode_json, parse_stored_value
from beliefkit.memory.policies.base import Decision, Vote
from beliefkit.memory.repository.claims import StoredClaim


class DisplayValueSelector:
    """Selects display values. `votes` are always the votes for one value, strongest first."""

    def __init__(self, comparator: Comparator, claims: Mapping[int, StoredClaim]) -> None:
        self._comparator, self._claims = comparator, claims

    def select_for_winner(self, decision: Decision, votes: Sequence[Vote], all_votes: Sequence[Vote]) -> Any:
        """Return the winner's display value. A ruling or an owner also determines the spelling."""
        winner = decision.winner
        if decision.decided_by in ("person", "owner"):
            return self._comparator.select_spelling([self._parse_vote_value(winner).value])
        # A list may contain members from any source.
        other_votes = all_votes if isinstance(self._comparator, ListComparator) else ()
        return self._select_most_detailed(winner.value, [winner, *votes, *other_votes])

    def select_for_alternative(self, token: str, votes: Sequence[Vote]) -> Any:
        """Return an alternative's display value. A group of nearby numbers is shown as its leader."""
        if isinstance(self._comparator, NumberComparator):
            votes = sorted(votes, key=lambda vote: self._parse_vote_value(vote).token != token)
        return self._select_most_detailed(token, votes)

    def find_variants(self, display_value: Any, votes: Sequence[Vote]) -> dict[int, Any]:
        """Map vote ids to the claimed values that count for `display_value` but differ from it."""
        if not isinstance(self._comparator, NumberComparator):
            return {}
        token = self._comparator.to_token(display_value)
        return {
            vote.id: parsed.value for vote in votes if (parsed := self._parse_vote_value(vote)).token != token
        }

    def find_display_vote(self, display_value: Any, votes: Sequence[Vote]) -> Vote | None:
        """Return the vote whose claim is spelled as `display_value`, if there is one."""
        if self._comparator is TEXT_COMPARATOR:
            return votes[0] if votes else None
        text = encode_json(display_value)
        return next((vote for vote in votes if encode_json(self._parse_vote_value(vote).value) == text), None)

    def _select_most_detailed(self, token: str, votes: Sequence[Vote]) -> Any:
        if self._comparator is TEXT_COMPARATOR:
            return self._parse_vote_value(votes[0]).value
        values = [self._parse_vote_value(vote).value for vote in votes]
        if isinstance(self._comparator, ListComparator):
            spellings = self._comparator.select_member_spellings(values)
            return [spellings[member] for member in sorted(decode_list_token(token))]
        return self._comparator.select_spelling(values)

    def _parse_vote_value(self, vote: Vote) -> ParsedValue:
        return parse_stored_value(self._claims[vote.id].value, self._comparator)
