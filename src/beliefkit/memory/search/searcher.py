"""Search a namespace's current beliefs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import TYPE_CHECKING

from beliefkit.api.results import Hit
from beliefkit.common.errors import InvalidInput, ModelError, quote_value
from beliefkit.memory.core.tokenizer import extract_query_terms
from beliefkit.memory.reads.listing import NO_FILTERS, BeliefFilters
from beliefkit.memory.reads.recall import RetrievalSnapshot
from beliefkit.memory.repository.namespace import SessionFactory
from beliefkit.memory.search.merged_names import add_canonical_names
from beliefkit.models.protocol import Embedder

if TYPE_CHECKING:
    from beliefkit.memory.search.semantic import SemanticSearch
    from beliefkit.memory.search.similarity import SemanticScorer

logger = logging.getLogger(__name__)

_DEFAULT_SEMANTIC_WEIGHT = 0.55


class Searcher:
    """Searches beliefs, and can be shared by all threads and namespaces. The constructor calls no model."""

    def __init__(self, embedder: Embedder | None, model_name: str | None) -> None:
        self._embedder = embedder
        self._model_name = model_name
        self._semantic_search: SemanticSearch | None = None

    def search(
        self,
        open_namespace: SessionFactory,
        query: str,
        filters: BeliefFilters = NO_FILTERS,
        *,
        limit: int = 10,
        words_weight: float = 1 - _DEFAULT_SEMANTIC_WEIGHT,
        meaning_weight: float = _DEFAULT_SEMANTIC_WEIGHT,
    ) -> list[Hit]:
        """Return hits, best first. Without a working embedder, only terms count, regardless
        of the weights.
        """
        # Import lazily, so that a process that only writes never loads NumPy.
        from beliefkit.memory.search import ranking
        from beliefkit.memory.search.terms import TermMatcher

        semantic_weight = _normalize_semantic_weight(words_weight, meaning_weight)
        if not extract_query_terms(query):
            return []
        scorer = self.create_scorer(open_namespace, query) if semantic_weight else None
        with open_namespace("read") as namespace:
            allowed_ids = ranking.select_allowed_ids(namespace, filters)
            term_matches = TermMatcher(namespace).match_query(add_canonical_names(namespace, query))
            return ranking.rank_hits(namespace, term_matches, scorer, allowed_ids, semantic_weight, limit)

    def find_nearest(self, open_namespace: SessionFactory, entity: str, text: str, limit: int) -> list[int]:
        """Return the ids of the facts of `entity` that are closest to `text` in meaning, however far."""
        from beliefkit.memory.search.ranking import rank_by_meaning

        scorer = self._get_semantic_search().create_scorer(open_namespace, text)
        with open_namespace("read", scopes=()) as namespace:
            return rank_by_meaning(namespace, scorer, namespace.list_fact_ids(entity), limit)

    @contextmanager
    def open_recall(
        self, open_namespace: SessionFactory, query: str, limit: int
    ) -> Iterator[RetrievalSnapshot]:
        from beliefkit.memory.search.snapshot import QuerySnapshot

        scorer = self.create_scorer(open_namespace, query) if extract_query_terms(query) else None
        with open_namespace("read") as namespace:
            yield QuerySnapshot(namespace, query, scorer, _DEFAULT_SEMANTIC_WEIGHT, limit)

    def create_scorer(self, open_namespace: SessionFactory, query: str) -> "SemanticScorer | None":
        if self._embedder is None:
            return None
        try:
            return self._get_semantic_search().create_scorer(open_namespace, query)
        except ModelError as error:
            logger.warning("The embedding model failed, so this search used only keyword matching: %s", error)
            return None

    def _get_semantic_search(self) -> "SemanticSearch":
        from beliefkit.memory.search.semantic import SemanticSearch

        assert self._embedder is not None
        self._semantic_search = self._semantic_search or SemanticSearch(self._embedder, self._model_name)
        return self._semantic_search


def _normalize_semantic_weight(words_weight: float, meaning_weight: float) -> float:
    weights = (words_weight, meaning_weight)
    if (
        not all(isinstance(weight, int | float) and weight >= 0 for weight in weights)
        or not 0 < sum(weights) < inf
    ):
        raise InvalidInput(
            f"The weights of words and meaning are {quote_value(words_weight)} and "
            f"{quote_value(meaning_weight)}. Specify numbers of 0 or more, and not both 0."
        )
    return meaning_weight / sum(weights)
