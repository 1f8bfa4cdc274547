"""Score how well a chain of keys covers a query's terms.

A question nests its hops around the starting name: in "the manager of Acme's owner", the first hop is the
nearest word. On each side of the name, keys should therefore match terms from the inside out. Each term
counts once, so that a path gains nothing from repeating a key.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_index_terms, extract_query_terms

_STEM_LENGTH = 5
"""Terms match if they share a prefix of this length, as `citizen` and `citizenship` do."""
_MAX_TERMS = 40
"""The limit applies to each side of the name."""
_MIN_INITIALS = 3
"""Shorter acronyms would match words by chance too often."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OUT_OF_ORDER_WEIGHT = 0.5
"""Weight of a term if an earlier hop matched a term farther from the name."""


class QueryCoverage(NamedTuple):
    """The query's stems on each side of a name, nearest first, and the positions already matched."""

    sides: tuple[tuple[str, ...], ...]
    used: frozenset[tuple[int, int]] = frozenset()

    @classmethod
    def from_sides(cls, before: str, after: str) -> "QueryCoverage":
        return cls((extract_stems(before)[::-1][:_MAX_TERMS], extract_stems(after)[:_MAX_TERMS]))

    def match_key(self, key: str) -> tuple[float, "QueryCoverage"]:
        """Return the key's score, about 1 per word that the query contains, and the updated coverage."""
        results = (self.match_stems(stems) for stems in _list_key_variants(key))
        return max(results, key=lambda result: result[0])

    def match_stems(self, key_stems: tuple[str, ...]) -> tuple[float, "QueryCoverage"]:
        """Return what `match_key` does, for the distinct stems of a key or of a sentence."""
        gain, used = 0.0, set()
        for stem in key_stems:
            positions = [
                (side_index, distance)
                for side_index, side in enumerate(self.sides)
                for distance, query_stem in enumerate(side)
                if query_stem == stem and (side_index, distance) not in self.used
            ]
            if positions:
                best_position = max(
                    positions, key=lambda position: (self._get_weight(position), -position[1])
                )
                gain += self._get_weight(best_position)
                used.add(best_position)
        if not used:
            return 0, self
        return gain * sqrt(len(used) / len(key_stems)), self._replace(used=self.used | used)

    def _get_weight(self, position: tuple[int, int]) -> float:
        is_out_of_order = any(side == position[0] and distance > position[1] for side, distance in self.used)
        return _OUT_OF_ORDER_WEIGHT if is_out_of_order else 1


def shorten_terms(terms: Iterable[str]) -> tuple[str, ...]:
    """Return the sorted, distinct stems of the `terms` that are not stop words."""
    return tuple(sorted({term[:_STEM_LENGTH] for term in terms if term not in STOP_WORDS}))


def extract_stems(text: str) -> tuple[str, ...]:
    terms = (term for word in text.split() for term in extract_index_terms(word))
    return tuple(term[:_STEM_LENGTH] for term in terms if term not in STOP_WORDS)


@lru_cache(maxsize=4096)
def _list_key_variants(key: str) -> tuple[tuple[str, ...], ...]:
    """Return the stems of `key` and of its acronym, if long enough: `date_of_birth` is also `DOB`."""
    initials = "".join(word[0] for word in _WORD.findall(key))
    return (
        (extract_key_stems(key), extract_stems(initials.lower()))
        if len(initials) >= _MIN_INITIALS
        else (extract_key_stems(key),)
    )


def extract_key_stems(key: str) -> tuple[str, ...]:
    terms = set(extract_index_terms(key))
    # `homeCity` yields its parts and the whole word. Prefer the parts, which a query would use.
    parts = terms.difference(extract_query_terms(key)) if key.isalnum() else terms
    return shorten_terms(parts or terms)
