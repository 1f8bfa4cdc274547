"""Group and credit the numbers of many facts at once.

The functions compute with floats. They pass a fact to its scalar counterpart if floats could give a different
result, or if the fact has several units.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beliefkit.common.arrays import find_distinct, sort_rows
from beliefkit.memory.core.comparators import NumberComparator, QuantityComparator
from beliefkit.memory.core.comparators.numbers import parse_amounts
from beliefkit.memory.learning.votes import BoolArray, FloatArray, IntArray
from beliefkit.memory.policies.credit import CREDIT_RESOLUTION, compute_partial_credit
from beliefkit.memory.policies.quantities import compute_exact_match_rate
from beliefkit.memory.policies.value_groups import build_token_groups

_UNITLESS_TOKEN = re.compile(r"'-?[0-9]{1,30}(?:\.[0-9]{1,30})?(?:E[-+][0-9]{1,2})?")
_UNITLESS_TOKENS = re.compile(f"(?:{_UNITLESS_TOKEN.pattern})++")
_MAX_EXACT_DIGITS = 15
_ROUNDING_MARGIN = 1e-12
"""A distance within this fraction of the numbers' magnitude from the tolerance is compared as a decimal."""


class NumberTokens(NamedTuple):
    """A key's tokens in sorted order, with one entry per token in each array."""

    tokens: Sequence[str]
    number: FloatArray
    """NaN if the token is not a number."""
    unit: IntArray
    """A positive code, or 0 if there is no unit."""
    is_short: BoolArray
    """The number has so few digits that no other such number has the same float."""


class NumberVotes(NamedTuple):
    """Votes sorted by fact. Facts are numbered from 0 without gaps."""

    fact: IntArray
    token: IntArray
    """An index into `numbers`."""
    numbers: NumberTokens

    def get_bounds(self) -> IntArray:
        """Return the offset of each fact's votes, followed by the vote count."""
        return np.concatenate([[0], np.bincount(self.fact).cumsum()])

    def list_tokens(self, rows: slice) -> list[str]:
        return [self.numbers.tokens[token] for token in self.token[rows].tolist()]

    def find_multi_unit_facts(self) -> BoolArray:
        unit = self.numbers.unit[self.token]
        highest = np.maximum.reduceat(unit, self.get_bounds()[:-1])
        return np.bincount(self.fact, (unit > 0) & (unit != highest[self.fact])) > 0

    def find_incomparable_facts(self) -> BoolArray:
        """Return the mask of the facts that have several units, or a value that is not a number."""
        has_text = np.bincount(self.fact, np.isnan(self.numbers.number[self.token])) > 0
        return has_text | self.find_multi_unit_facts()


def parse_number_tokens(tokens: Sequence[str]) -> NumberTokens:
    if _UNITLESS_TOKENS.fullmatch(joined := "".join(tokens)) and joined.count("'") == len(tokens):
        numbers = np.fromiter(map(float, joined[1:].split("'")), np.float64, len(tokens))
    else:
        numbers = np.array(
            [float(text[1:]) if _UNITLESS_TOKEN.fullmatch(text) else np.nan for text in tokens]
        )
    units, code_by_unit = np.zeros(len(tokens), np.int32), dict[str | None, int]({None: 0})
    for index in np.flatnonzero(np.isnan(numbers)).tolist():
        if amount := parse_amounts([tokens[index]]).get(tokens[index]):
            numbers[index] = float(amount.number)
            units[index] = code_by_unit.setdefault(amount.unit, len(code_by_unit))
    lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
    return NumberTokens(tokens, numbers, units, lengths <= _MAX_EXACT_DIGITS + 1)


def find_group_leaders(
    votes: NumberVotes, comparator: NumberComparator, lead_token: IntArray | None = None
) -> IntArray:
    """Return the token that each vote counts for, as `build_token_groups` does for one fact.

    `lead_token` has each fact's preferred leader.
    """
    numbers, token_count = votes.numbers, np.int64(len(votes.numbers.tokens))
    is_quantity = isinstance(comparator, QuantityComparator)
    if not (is_quantity or numbers.unit.any()):
        return votes.token
    pairs, _, slot = find_distinct(votes.fact * token_count + votes.token)
    (fact, token), counts = np.divmod(pairs, token_count), np.bincount(slot)
    if not is_quantity:
        priority = [numbers.unit[token] == 0]
    else:
        priority = [-counts] if lead_token is None else [-counts, token != lead_token[fact]]
    size, is_relative = comparator.tolerance if isinstance(comparator, QuantityComparator) else (0, False)
    number, leader, needs_scalar = numbers.number[token], token.copy(), votes.find_multi_unit_facts()
    is_short = numbers.is_short
    pending = sort_rows(fact, *reversed(priority))
    pending = pending[~np.isnan(number[pending])]
    while len(pending):
        is_first = np.concatenate([[True], fact[pending[1:]] != fact[pending[:-1]]])
        first = pending[is_first][is_first.cumsum() - 1]
        distance = abs(number[pending] - number[first])
        magnitude = np.maximum(abs(number[pending]), abs(number[first]))
        excess = distance - float(size) * (magnitude if is_relative else 1)
        is_equal = is_first | ((distance == 0) & is_short[token[pending]] & is_short[token[first]])
        needs_scalar[fact[pending[(abs(excess) <= _ROUNDING_MARGIN * magnitude) & ~is_equal]]] = True
        is_near = excess <= 0
        leader[pending[is_near]] = token[first[is_near]]
        pending = pending[~is_near]
    result, bounds = leader[slot], votes.get_bounds()
    for index in np.flatnonzero(needs_scalar).tolist():
        tokens = votes.list_tokens(rows := slice(bounds[index], bounds[index + 1]))
        preferred = [] if lead_token is None else [numbers.tokens[lead_token[index]]]
        groups = build_token_groups(tokens, comparator, preferred)
        index_by_token = dict(zip(tokens, votes.token[rows].tolist(), strict=True))
        result[rows] = [index_by_token[groups.get(text, text)] for text in tokens]
    return result


class QuantityChecks(NamedTuple):
    credit: FloatArray
    """By vote, or NaN if the vote is not checked."""
    match_rates: FloatArray
    """`compute_exact_match_rate` of each fact that has one."""


def check_quantities(
    votes: NumberVotes, voter: IntArray, group: IntArray, comparator: QuantityComparator
) -> QuantityChecks:
    """Return what `compute_partial_credit` gives for each fact, without a ruling.

    `voter` is equal for copies, and `group` for votes that are within the tolerance of each other.
    """
    bounds, vote_number = votes.get_bounds(), np.nan_to_num(votes.numbers.number[votes.token])
    order = np.lexsort((voter, votes.token, vote_number, votes.fact))
    fact, token, sorted_voter = votes.fact[order], votes.token[order], voter[order]
    is_new_token = np.concatenate([[True], (fact[1:] != fact[:-1]) | (token[1:] != token[:-1])])
    is_distinct = is_new_token | np.concatenate([[True], sorted_voter[1:] != sorted_voter[:-1]])
    fact, number = fact[is_distinct], vote_number[order[is_distinct]]
    slot = is_new_token[is_distinct].cumsum() - 1
    token_votes, size = np.bincount(slot)[slot], np.bincount(fact)
    start, token_count = size.cumsum() - size, np.bincount(fact, is_new_token[is_distinct])
    voter_limit = np.int64(voter.max() + 1)
    voter_pairs = np.sort(votes.fact * voter_limit + voter)
    voter_count = np.bincount(votes.fact, np.diff(voter_pairs, prepend=-1) > 0)
    is_one_group = np.minimum.reduceat(group, bounds[:-1]) == np.maximum.reduceat(group, bounds[:-1])
    is_agreed = (token_count == 1) | ((token_count == 2) & (voter_count == 2) & is_one_group)

    low, high = start + (size - 1) // 2, start + size // 2
    center = np.select(
        [token_votes[low] > token_votes[high], token_votes[low] < token_votes[high]],
        [number[low], number[high]],
        (number[low] + number[high]) / 2,
    )
    distance = abs(number - center[fact])
    distance = distance[np.lexsort((distance, fact))]
    tolerance = float(comparator.tolerance.size) * (abs(center) if comparator.tolerance.relative else 1)
    smallest = np.minimum.reduceat(np.where(distance > 0, distance, np.inf), start)
    median = (distance[low] + distance[high]) / 2
    scale = np.where(median > 0, median, np.minimum(tolerance, smallest))[votes.fact]
    distance = np.maximum(distance[start + (size > 1)][votes.fact], abs(vote_number - center[votes.fact]))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        credit = 1 / (1 + np.where(distance > 0, distance / scale, 0) ** 2)
    credit = np.where(is_agreed[votes.fact], 1, np.rint(credit * CREDIT_RESOLUTION) / CREDIT_RESOLUTION)
    credit[(voter_count < 3 - is_agreed)[votes.fact]] = np.nan

    zero_count = np.bincount(fact, number == 0)
    pair_count = size * (size - 1) - zero_count * (zero_count - 1)
    match_count = np.bincount(fact, (token_votes - 1) * (number != 0))
    rates = np.where(pair_count > 0, match_count / np.maximum(pair_count, 1), np.nan)
    for index in np.flatnonzero(votes.find_incomparable_facts()).tolist():
        tokens = votes.list_tokens(rows := slice(bounds[index], bounds[index + 1]))
        claims = list(zip(voter[rows].tolist(), tokens, strict=True))
        credits, rate = compute_partial_credit(claims, None, comparator), compute_exact_match_rate(claims)
        credit[rows] = [credits.get(text, np.nan) for text in tokens]
        rates[index] = np.nan if rate is None else rate
    return QuantityChecks(credit, rates[~np.isnan(rates)])
