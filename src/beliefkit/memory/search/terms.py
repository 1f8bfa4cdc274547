"""Match terms against the term index."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, reduce
from math import log

import numpy as np
from sqlalchemy import bindparam, func, select

from beliefkit.common.arrays import find_distinct, find_members, sort_unique
from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_query_terms
from beliefkit.memory.db import term_index
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import facts
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.search.similarity import Ids, Scores

_STOP_WORD_WEIGHT = 0.02
"""Weight of a stop word. For comparison, a term that occurs in every belief weighs ln 2."""
_LENGTH_PENALTY = 0.1
"""Maximum score penalty for a long belief. Half of it applies at `_HALF_PENALTY_TERMS` terms."""
_HALF_PENALTY_TERMS = 16

# The term index already contains an import's hidden facts. `+ 0` makes the planner use the ids.
_SELECT_VISIBLE_FACTS = select(facts.c.id).where(
    InJsonArray(facts.c.id, "facts"), facts.c.namespace_id + 0 == bindparam("namespace")
)
_COUNT_FACTS = select(func.count()).select_from(facts).where(facts.c.namespace_id == bindparam("namespace"))


def list_content_terms(query: str) -> list[str]:
    """Return the terms of `query` that are not stop words, or all its terms if there are no others."""
    terms = extract_query_terms(query)
    return [term for term in terms if term not in STOP_WORDS] or terms


class TermMatcher:
    """Reads the term index in one transaction, loading each term's postings once."""

    def __init__(self, namespace: NamespaceSession) -> None:
        self._namespace = namespace
        self._postings: dict[str, Ids] = {}

    def match_query(self, query: str) -> tuple[Ids, Scores]:
        """Return what `match_terms` does for the terms of `query`. Its stop words only break ties."""
        content_terms, terms = list_content_terms(query), extract_query_terms(query)
        # Counting facts scans the namespace, so skip it for a single term, whose weight cancels out.
        weights = self.compute_weights(content_terms) if len(terms) > 1 else dict.fromkeys(terms, 1.0)
        return self.match_terms(weights, [term for term in terms if term not in weights])

    def compute_weights(self, terms: Iterable[str]) -> dict[str, float]:
        """Return the inverse document frequency (IDF) of each of `terms`."""
        return {term: log(1 + self._fact_count / max(len(self._load_postings(term)), 1)) for term in terms}

    def match_terms(
        self, weights: Mapping[str, float], stop_terms: Collection[str] = ()
    ) -> tuple[Ids, Scores]:
        """Return the sorted ids of the facts with any term in `weights`, and their share of the weight."""
        postings = [self._load_postings(term) for term in weights]
        if not any(map(len, postings)):
            return np.empty(0, np.int64), np.empty(0)
        entries, _, entry_indexes = find_distinct(np.concatenate(postings))
        matched_weights = np.bincount(entry_indexes, np.repeat([*weights.values()], [*map(len, postings)]))
        for term in stop_terms:
            matched_weights = matched_weights + _STOP_WORD_WEIGHT * find_members(
                entries, self._load_postings(term)
            )
        fact_ids, sizes = np.divmod(entries, term_index.IDS_PER_FACT)
        length_factor = 1 - _LENGTH_PENALTY * sizes / (sizes + _HALF_PENALTY_TERMS)
        total_weight = sum(weights.values()) + _STOP_WORD_WEIGHT * len(stop_terms)
        return fact_ids, length_factor * matched_weights / total_weight

    def find_facts(self, term_sets: Iterable[Collection[str]]) -> Ids:
        """Return the sorted ids of the facts that contain every term of any of `term_sets`."""
        entries = [
            reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), map(self._load_postings, terms))
            for terms in term_sets
        ]
        return sort_unique(np.concatenate(entries)) // term_index.IDS_PER_FACT

    @cached_property
    def _fact_count(self) -> int:
        return int(self._namespace.tx.fetch_scalar(_COUNT_FACTS, namespace=self._namespace.id) or 1)

    def _load_postings(self, term: str) -> Ids:
        if term not in self._postings:
            namespace = self._namespace
            entries = np.fromstring(
                term_index.find_entry_ids(namespace.tx, namespace.id, term), np.int64, sep=","
            )
            if namespace.job and namespace.job.stage == "hidden":
                fact_ids = entries // term_index.IDS_PER_FACT
                visible_ids = namespace.tx.fetch_column(
                    _SELECT_VISIBLE_FACTS, namespace=namespace.id, facts=encode_json_array(fact_ids.tolist())
                )
                entries = entries[np.isin(fact_ids, visible_ids)]
            self._postings[term] = entries
        return self._postings[term]
