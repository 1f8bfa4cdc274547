"""Decide a column of lists, once for each pattern of which sources name which members."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.comparators.lists import decode_list_token, encode_list_token
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.fusion.column_votes import ColumnVotes, Slots
from beliefkit.memory.fusion.vote_tables import VoteWeights
from beliefkit.memory.learning.votes import IntArray
from beliefkit.memory.policies.base import Evidence, FactCase
from beliefkit.memory.policies.decide import decide_cases


class _PatternDecision(NamedTuple):
    """A member is represented by its mask, in which bit `n` is set if the cell's vote `n` names it."""

    accepted_masks: frozenset[int]
    probabilities: list[float]
    """By slot. The believed list is first."""
    vote_slots: list[int]
    first_votes: list[int]
    """For each slot but the first, one of its votes."""
    contested: bool


class ListDecider:
    """Appends each list that it selects to `values`."""

    def __init__(self, schema: KeySchema, comparator: ListComparator, values: list[Any]) -> None:
        self._schema, self._comparator, self._values = schema, comparator, values
        self._get_token = cache(comparator.member_comparator.to_token)
        self._members: dict[int, dict[str, Any]] = {}
        self._sorted_codes: dict[int, int] = {}

    def sort_members(self, codes: IntArray) -> IntArray:
        """Return, for each of `codes`, the code of the sorted list of its members."""
        return np.fromiter(map(self._get_sorted_code, codes.tolist()), np.int32, len(codes))

    def decide_cells(self, votes: ColumnVotes, weights: VoteWeights) -> Slots:
        codes, signatures = votes.code.tolist(), weights.list_signatures()
        decisions: dict[tuple[Any, ...], _PatternDecision] = {}
        slot_counts, slot_codes, probabilities, vote_slots, contested = [], [], [], [], []
        for start, stop in pairwise([*votes.starts.tolist(), len(codes)]):
            lists, masks = list(map(self._get_members, codes[start:stop])), dict[str, int]()
            for bit, members in enumerate(lists):
                for token in members:
                    masks[token] = masks.get(token, 0) | 1 << bit
            pattern = (*signatures[start:stop], distinct_masks := frozenset(masks.values()))
            if (decision := decisions.get(pattern)) is None:
                decision = decisions[pattern] = self._decide_pattern(weights, start, stop, distinct_masks)
            accepted = sorted(token for token, mask in masks.items() if mask in decision.accepted_masks)
            slot_codes.append(self._append_value([self._select_spelling(token, lists) for token in accepted]))
            slot_codes += (self._get_sorted_code(codes[start + vote]) for vote in decision.first_votes)
            slot_counts.append(len(decision.probabilities))
            probabilities += decision.probabilities
            vote_slots += decision.vote_slots
            contested.append(decision.contested)
        counts = np.array(slot_counts)
        by_vote = (counts.cumsum() - counts)[votes.cell] + vote_slots
        cell = np.arange(len(counts)).repeat(counts)
        return Slots(cell, np.array(slot_codes), np.array(probabilities), by_vote, np.array(contested))

    def _decide_pattern(
        self, weights: VoteWeights, start: int, stop: int, masks: frozenset[int]
    ) -> _PatternDecision:
        tokens = [
            encode_list_token({str(mask) for mask in masks if mask >> bit & 1}) for bit in range(stop - start)
        ]
        votes = [weights.build_vote(index, token) for index, token in enumerate(tokens, start)]
        evidence = Evidence(votes, half_life=self._schema.half_life, spread=self._schema.spread)
        decision = decide_cases([FactCase(evidence, self._schema)], None, explain=False)[0].decision
        assert decision and decision.probabilities
        ranked = list(decision.totals)
        return _PatternDecision(
            frozenset(map(int, decode_list_token(ranked[0]))),
            [decision.probabilities[token] for token in ranked],
            list(map(ranked.index, tokens)),
            list(map(tokens.index, ranked[1:])),
            decision.contested,
        )

    def _select_spelling(self, token: str, lists: Sequence[dict[str, Any]]) -> Any:
        spellings = [members[token] for members in lists if token in members]
        if spellings.count(spellings[0]) == len(spellings):
            return spellings[0]
        return self._comparator.member_comparator.select_spelling(spellings)

    def _get_members(self, code: int) -> dict[str, Any]:
        """Return the spelling of each member of a value, by token."""
        if (members := self._members.get(code)) is None:
            to_token = self._comparator.member_comparator.to_token
            members = self._members[code] = {
                self._get_token(member) if type(member) is str else to_token(member): member
                for member in reversed(self._comparator.split_members(self._values[code]))
            }
        return members

    def _get_sorted_code(self, code: int) -> int:
        if code not in self._sorted_codes:
            members = self._get_members(code)
            self._sorted_codes[code] = self._append_value([members[token] for token in sorted(members)])
        return self._sorted_codes[code]

    def _append_value(self, members: list[Any]) -> int:
        self._values.append(members)
        return len(self._values) - 1
