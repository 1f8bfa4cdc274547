"""The search results that the context builder takes as input."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Protocol

from beliefkit.api.results import Belief, Hit
from beliefkit.memory.repository.namespace import NamespaceSession


class RetrievalSnapshot(Protocol):
    """A snapshot of a namespace, with the matches of its beliefs for a query."""

    namespace: NamespaceSession
    hits: list[Hit]
    term_weights: dict[str, float]
    """The inverse document frequency of each query term."""
    semantic_weight: float
    """The share of a hit's score that comes from its meaning. It is 0 without an embedder."""

    def score_similarity(self, fact_ids: Sequence[int]) -> list[float]:
        """Return the semantic similarity of each fact to the query, which is 0 without an embedder."""

    def search_terms(self, text: str) -> list[Hit]:
        """Return the best term matches for another text."""

    def find_facts(self, term_sets: Iterable[Collection[str]], limit: int) -> list[int]:
        """Return the ids of the facts with every term of any of `term_sets`, by relevance, then newest."""

    def list_claim_dates(self, note: Belief) -> list[date]:
        """Return the distinct dates on which the note's source claimed it, latest first."""
