"""In a column whose sources often omit words, let a shortened value support the full one.

This is the implication between values of Yin, Han and Yu, "Truth discovery with multiple conflicting
information providers on the web" (KDD 2007), applied only where the column's disputes justify it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from beliefkit.memory.core.probability import CONTESTED_THRESHOLD
from beliefkit.memory.fusion.column_votes import Slots

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SAMPLE_SIZE, _MAX_VALUES_PER_CELL = 500, 20
_MIN_SHORT_VALUES = 20
"""With fewer distinct short values, they may be categories, such as Active beside Not active."""
_MIN_CONFIRMED_SHARE = 0.2
"""The share of the full values that need a second vote. Words that only one source adds may be noise."""
_TRANSFERRED_SHARE = 1 / 3
"""The share of a short value's probability that goes to the values that extend it."""


def _iter_extensions(
    slots: Slots, values: Sequence[Any], cells: Sequence[int]
) -> Iterator[dict[int, list[int]]]:
    """Yield, for each of `cells`, the slots that have all the words of a slot and more, by that slot."""
    get_words = cache(lambda code: frozenset(_WORD.findall(str(values[code]).casefold())))
    starts, stops = slots.cell.searchsorted(cells), slots.cell.searchsorted(cells, "right")
    for start, stop in zip(
        starts.tolist(), np.minimum(stops, starts + _MAX_VALUES_PER_CELL).tolist(), strict=True
    ):
        entries = list(enumerate(map(get_words, slots.code[start:stop].tolist()), start))
        yield {
            slot: extensions
            for slot, words in entries
            if words and (extensions := [other for other, other_words in entries if words < other_words])
        }


def detect_abbreviations(slots: Slots, values: Sequence[Any]) -> bool:
    """Return whether most disputes are between a value and a shortened form of it."""
    cells = np.flatnonzero(np.bincount(slots.cell) > 1)
    cells = cells[:: len(cells) // _SAMPLE_SIZE + 1]
    cases = list(filter(None, _iter_extensions(slots, values, cells.tolist())))
    vote_counts = np.bincount(slots.by_vote, minlength=len(slots.cell))
    confirmed_count = sum(any(vote_counts[others].max() > 1 for others in case.values()) for case in cases)
    return (
        2 * len(cases) > len(cells)
        and len({slots.code[slot] for case in cases for slot in case}) >= _MIN_SHORT_VALUES
        and confirmed_count >= _MIN_CONFIRMED_SHARE * len(cases)
    )


def support_full_values(slots: Slots, values: Sequence[Any]) -> Slots:
    """Move probability from short values to those that extend them, and rank those cells again."""
    probabilities, changed_cells = slots.probability.tolist(), np.zeros(len(slots.contested), np.bool_)
    cells, original = np.flatnonzero(np.bincount(slots.cell) > 1).tolist(), slots.probability.tolist()
    for cell, case in zip(cells, _iter_extensions(slots, values, cells), strict=True):
        changed_cells[cell] = bool(case)
        for slot, others in case.items():
            transferred, total = _TRANSFERRED_SHARE * original[slot], sum(original[other] for other in others)
            probabilities[slot] -= transferred
            for other in others:
                probabilities[other] += transferred * original[other] / total
    probability = np.array(probabilities, np.float64)
    order = np.lexsort((-probability.round(9) * changed_cells[slots.cell], slots.cell))
    slots = slots._replace(probability=probability).reorder(order)
    is_doubtful = slots.probability[slots.find_believed()] < CONTESTED_THRESHOLD
    return slots._replace(contested=np.where(changed_cells, is_doubtful, slots.contested))
