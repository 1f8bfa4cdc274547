"""Learning for values that can be partially correct: quantities and lists."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import fsum

import numpy as np

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.probability import DEFAULT_DISPERSION, Dispersion
from beliefkit.memory.core.reliability import DEFAULT_COMPLETENESS, MAX_RELIABILITY
from beliefkit.memory.jobs.quantity_columns import check_quantities
from beliefkit.memory.jobs.vote_table import EncodedVotes
from beliefkit.memory.learning.dispersion import PRIOR_ITEM_COUNT
from beliefkit.memory.learning.learn import LearningResult
from beliefkit.memory.policies.credit import compute_partial_credit
from beliefkit.memory.policies.lists import check_lists
from beliefkit.memory.policies.quantities import ESTIMATE_MATCH_THRESHOLD, compute_exact_match_rate

_PRIOR_LIST_COUNT = 4
"""Pseudo-count of lists that shrinks a source's completeness toward the default."""


class PartialCredits:
    """Extends a learning result with credits for quantities and lists. Indices refer to `table`."""

    def __init__(self, table: EncodedVotes, learned: LearningResult) -> None:
        self.agreed, self.checked = learned.agreed.astype(np.float64), learned.checked.copy()
        self._match_rates: dict[int, list[float]] = defaultdict(list)
        self._completeness_samples: dict[tuple[int, int], list[float]] = defaultdict(list)
        self._list_counts, self._claimed_counts, self._correct_counts = (
            Counter[int](),
            Counter[int](),
            Counter[int](),
        )
        for item in table.graded_items:
            span = slice(item.start, item.start + len(item.tokens))
            claims = list(zip(learned.voter_groups[span].tolist(), item.tokens, strict=True))
            credits = compute_partial_credit(claims, item.truth, item.comparator)
            self.checked[span] = [token in credits for token in item.tokens]
            self.agreed[span] = [credits.get(token, 0) for token in item.tokens]
            key = int(table.votes.key[item.start])
            if isinstance(item.comparator, ListComparator):
                self._count_members(key, table.votes.source[span].tolist(), claims, item.truth)
            elif (match_rate := compute_exact_match_rate(claims)) is not None:
                self._match_rates[key].append(match_rate)
        for block in table.quantity_blocks:
            rows = block.rows
            credit, match_rates = check_quantities(
                block.votes, learned.voter_groups[rows], table.votes.value[rows], block.comparator
            )
            self.checked[rows], self.agreed[rows] = ~np.isnan(credit), np.nan_to_num(credit)
            self._match_rates[int(table.votes.key[block.start])] += match_rates.tolist()

    def _count_members(
        self, key: int, sources: list[int], claims: list[tuple[int, str]], truth: str | None
    ) -> None:
        """Count the correct members. Completeness ignores the first member, which every list has."""
        checks = check_lists(claims, truth)
        self._list_counts[key] += bool(checks)
        for source, (_, token) in zip(sources, claims, strict=True):
            correct, wrong, missed = checks.get(token, (0, 0, 0))
            self._correct_counts[key] += correct
            self._claimed_counts[key] += correct + wrong
            if (extra_count := correct + missed - 1) > 0:
                self._completeness_samples[source, key].append(max(0, correct - 1) / extra_count)

    def compute_dispersions(self, learned: Mapping[int, Dispersion]) -> dict[int, Dispersion]:
        """Return each key's dispersion, with the fields specific to quantities and lists filled in."""
        dispersions = defaultdict(lambda: DEFAULT_DISPERSION, learned)
        for key, rates in self._match_rates.items():
            if len(rates) >= PRIOR_ITEM_COUNT and fsum(rates) < ESTIMATE_MATCH_THRESHOLD * len(rates):
                dispersions[key] = dispersions[key]._replace(estimates=True)
        for key, list_count in self._list_counts.items():
            if list_count >= PRIOR_ITEM_COUNT:
                precision = (self._correct_counts[key] + PRIOR_ITEM_COUNT * DEFAULT_DISPERSION.precision) / (
                    self._claimed_counts[key] + PRIOR_ITEM_COUNT
                )
                dispersions[key] = dispersions[key]._replace(
                    precision=round(min(precision, MAX_RELIABILITY), 3)
                )
        return dict(dispersions)

    def compute_completeness(self) -> dict[tuple[int, int], float]:
        """Return the completeness by `(source, key)`, for the keys that have enough lists."""
        return {
            (source, key): round(
                min(
                    0.99,
                    (fsum(shares) + _PRIOR_LIST_COUNT * DEFAULT_COMPLETENESS)
                    / (len(shares) + _PRIOR_LIST_COUNT),
                ),
                4,
            )
            for (source, key), shares in self._completeness_samples.items()
            if self._list_counts[key] >= PRIOR_ITEM_COUNT
        }
