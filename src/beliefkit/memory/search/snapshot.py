"""Answer the context builder's lookups for one query, in one transaction."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date

import numpy as np

from beliefkit.api.results import Belief, Hit
from beliefkit.memory.core.tokenizer import extract_query_terms
from beliefkit.memory.reads.provenance import list_claim_dates
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.search.ranking import rank_hits
from beliefkit.memory.search.similarity import SemanticScorer, look_up_scores
from beliefkit.memory.search.terms import TermMatcher, list_content_terms

_MAX_SCORED_CANDIDATES = 2_000
"""Number of the best term matches in `find_facts` that are also scored by meaning."""
_QUESTION_TERMS = frozenset(extract_query_terms("already also before ever just many much please really some"))
"""Terms that shape a question and are no part of its topic."""


class QuerySnapshot:
    """The implementation of `RetrievalSnapshot`. It ignores stop words, whose postings are the longest."""

    def __init__(
        self,
        namespace: NamespaceSession,
        query: str,
        scorer: SemanticScorer | None,
        semantic_weight: float,
        limit: int,
    ) -> None:
        self.namespace, self._scorer, self._limit = namespace, scorer, limit
        self.semantic_weight = semantic_weight if scorer else 0
        self._matcher = TermMatcher(namespace)
        terms = list_content_terms(query)
        topic_terms = [term for term in terms if term not in _QUESTION_TERMS]
        self.term_weights = self._matcher.compute_weights(topic_terms or terms)
        self._term_matches = self._matcher.match_terms(self.term_weights)
        self.hits = rank_hits(namespace, self._term_matches, scorer, None, semantic_weight, limit)

    def score_similarity(self, fact_ids: Sequence[int]) -> list[float]:
        if self._scorer is None or not fact_ids:
            return [0.0] * len(fact_ids)
        scores: list[float] = self._scorer.score_facts(self.namespace, np.array(fact_ids, np.int64)).tolist()
        return scores

    def search_terms(self, text: str) -> list[Hit]:
        term_matches = self._matcher.match_terms(self._matcher.compute_weights(list_content_terms(text)))
        return rank_hits(self.namespace, term_matches, None, None, 0, self._limit)

    def find_facts(self, term_sets: Iterable[Collection[str]], limit: int) -> list[int]:
        fact_ids = self._matcher.find_facts(term_sets)[::-1]
        scores = (1 - self.semantic_weight) * look_up_scores(*self._term_matches, fact_ids)
        indexes = np.argsort(-scores, kind="stable")[:_MAX_SCORED_CANDIDATES]
        fact_ids, scores = fact_ids[indexes], scores[indexes]
        if self._scorer and len(fact_ids) > limit:
            scores += self.semantic_weight * self._scorer.score_facts(self.namespace, fact_ids)
        best_ids: list[int] = fact_ids[np.argsort(-scores, kind="stable")[:limit]].tolist()
        return best_ids

    def list_claim_dates(self, note: Belief) -> list[date]:
        return list_claim_dates(self.namespace, note)
