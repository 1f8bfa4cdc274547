"""Quantities: credit sources by proximity. Reads import this module, so it must not import NumPy."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import fmean, median

from beliefkit.memory.core.comparators import QuantityComparator
from beliefkit.memory.core.comparators.numbers import parse_amounts

ESTIMATE_MATCH_THRESHOLD = 0.1
"""If sources match exactly less often than this, their values are treated as independent estimates."""


def select_heaviest_unit(totals: Mapping[str, int]) -> dict[str, float]:
    """Return the heaviest group of numbers that share a unit, or a non-number that outweighs them all."""
    amount_by_token = parse_amounts(totals)
    groups: dict[object, dict[str, float]] = {}
    for token in totals:
        if amount := amount_by_token.get(token):
            groups.setdefault((amount.unit,), {})[token] = float(amount.number)
        else:
            groups[token] = {token: 0.0}
    return max(groups.values(), key=lambda group: sum(totals[token] for token in group))


def score_proximity(
    voter_tokens: Iterable[tuple[int, str]], truth: str | None, comparator: QuantityComparator
) -> dict[str, float]:
    """Return each token's credit from 0 to 1, or {} if the voters cannot check each other.

    A value's distance from `truth`, or else from the median, is scaled by the typical distance of the others.
    A check requires three voters, or two that agree.
    """
    votes = set(voter_tokens)
    counts = Counter(token for _, token in votes)
    amount_by_token = parse_amounts({*counts, *([truth] if truth else ())})
    if truth is None:
        numbers = select_heaviest_unit(dict(sorted(counts.items())))
        voters = {voter for voter, token in votes if token in numbers}
        agreed = len(numbers) == 1 or (len(voters) == len(numbers) == 2 and comparator.is_agreeing(*numbers))
        if len(voters) < 3 - agreed or 2 * sum(counts[token] for token in numbers) <= len(votes):
            return {}
        if agreed:
            return {token: float(token in numbers) for token in counts}
        ordered = sorted((token for _, token in votes if token in numbers), key=numbers.__getitem__)
        low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
        # Of two middle values, prefer the one with more voters as the center.
        center = fmean([numbers[t] for t in (low, high) if counts[t] == max(counts[low], counts[high])])
    elif truth in amount_by_token:
        numbers = {
            t: float(amount_by_token[t].number)
            for t in counts
            if t in amount_by_token and amount_by_token[t].unit == amount_by_token[truth].unit
        }
        center = float(amount_by_token[truth].number)
    else:
        return {token: float(token == truth) for token in counts}

    distances = sorted(abs(numbers[token] - center) for _, token in votes if token in numbers)
    tolerance = comparator.tolerance.compute_margin(center)
    if truth:  # A ruling is the truth, so matching the others' error earns nothing.
        scale, min_distance = tolerance, 0.0
    else:
        # The scale ignores a tolerance that is wider than the differences, or it would rank no source above
        # another. A source that is the median by itself gets the next smallest distance, not its own 0.
        scale, min_distance = median(distances) or min([tolerance, *filter(None, distances)]), distances[1]

    def compute_credit(distance: float) -> float:
        ratio = distance / scale if scale else float("inf") if distance else 0
        credit = 1 / (1 + ratio * ratio)
        return (1 + credit) / 2 if truth and distance <= tolerance else credit

    return {
        t: compute_credit(max(min_distance, abs(numbers[t] - center))) if t in numbers else 0.0
        for t in counts
    }


def compute_exact_match_rate(voter_tokens: Iterable[tuple[int, str]]) -> float | None:
    """Return the fraction of voter pairs that claim exactly the same number, ignoring pairs of zeros."""
    counts = Counter(token for _, token in set(voter_tokens))
    amount_by_token = parse_amounts(counts)
    zero_count = sum(counts[token] for token, amount in amount_by_token.items() if not amount.number)
    voter_count = sum(counts[token] for token in amount_by_token)
    pair_count = voter_count * (voter_count - 1) - zero_count * (zero_count - 1)
    matches = sum(
        counts[token] * (counts[token] - 1) for token, amount in amount_by_token.items() if amount.number
    )
    return matches / pair_count if pair_count else None
