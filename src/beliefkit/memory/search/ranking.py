"""Score and rank matching beliefs in Python, so that all databases return the same results."""

from collections.abc import Sequence

import numpy as np
from pydantic_core import from_json
from sqlalchemy import bindparam, select

from beliefkit.api.results import Hit
from beliefkit.memory.core.search_text import build_embedding_text, hash_embedding_text
from beliefkit.memory.db.queries import InJsonArray, encode_json_array
from beliefkit.memory.db.tables import facts
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.listing import NO_FILTERS, BeliefFilters, iter_matching_facts
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.search.similarity import Ids, Scores, SemanticScorer, SemanticScores

_MIN_SEMANTIC_SCORE = 0.2
_MIN_RELATIVE_SCORE = 0.5
"""A belief with no query term needs `_MIN_SEMANTIC_SCORE` and this fraction of the best score."""
_SCORE_DECIMALS = 4

_IN_NAMESPACE = facts.c.namespace_id == bindparam("namespace")
_SELECT_FIRST_BY_NAME = select(facts.c.id).order_by(facts.c.entity, facts.c.key).limit(bindparam("most"))
_SELECT_FIRST_IN_NAMESPACE, _SELECT_FIRST_OF_IDS = (
    _SELECT_FIRST_BY_NAME.where(_IN_NAMESPACE),
    _SELECT_FIRST_BY_NAME.where(InJsonArray(facts.c.id, "facts")),
)


def select_allowed_ids(namespace: NamespaceSession, filters: BeliefFilters) -> Ids | None:
    """Return the ids of the facts that pass `filters`, or None if there is no filter."""
    return None if filters == NO_FILTERS else np.fromiter(iter_matching_facts(namespace, filters), np.int64)


def rank_hits(
    namespace: NamespaceSession,
    term_matches: tuple[Ids, Scores],
    scorer: SemanticScorer | None,
    allowed_ids: Ids | None,
    semantic_weight: float,
    limit: int,
) -> list[Hit]:
    """Return the top hits. Ties are ordered by name, since export and import change a fact's id."""
    ids, word_scores = term_matches
    if allowed_ids is not None:
        is_allowed = np.isin(ids, allowed_ids)
        ids, word_scores = ids[is_allowed], word_scores[is_allowed]
    if scorer is None:
        semantic_scores, digests, semantic_weight = np.zeros(len(ids)), np.zeros(len(ids), np.int64), 0
    else:
        semantic_candidates = scorer.find_candidates(namespace, (ids, word_scores), allowed_ids, limit)
        ids, word_scores, semantic_scores, digests = _merge_semantic_scores(
            ids, word_scores, semantic_candidates, allowed_ids
        )
    scores = (1 - semantic_weight) * word_scores + semantic_weight * semantic_scores
    top_indexes = _select_top_indexes(namespace, ids, scores, limit)
    index_by_fact = dict(zip(ids[top_indexes].tolist(), top_indexes.tolist(), strict=True))
    hits = []
    for fact_id, belief_json in load_beliefs(namespace, list(index_by_fact)):
        belief, index = from_json(belief_json), index_by_fact[fact_id]
        word_score, semantic_score = float(word_scores[index]), float(semantic_scores[index])
        if semantic_score and digests[index] != hash_embedding_text(build_embedding_text(belief)):
            # The belief changed during the model call, so its semantic score is stale.
            semantic_score = 0
        if score := (1 - semantic_weight) * word_score + semantic_weight * semantic_score:
            belief["score"], belief["words_score"] = (
                float(np.round(score, _SCORE_DECIMALS)),
                round(word_score, _SCORE_DECIMALS),
            )
            belief["meaning_score"] = None if scorer is None else round(semantic_score, _SCORE_DECIMALS)
            hits.append(Hit.model_validate(belief))
    return sorted(hits, key=lambda hit: (-hit.score, hit.entity, hit.key))


def rank_by_meaning(
    namespace: NamespaceSession, scorer: SemanticScorer, fact_ids: Sequence[int], limit: int
) -> list[int]:
    """Return the `limit` of `fact_ids` that have the highest semantic scores, best first."""
    allowed_ids = np.array(fact_ids, np.int64)
    ids, _, scores = scorer.find_candidates(namespace, (allowed_ids[:0], np.zeros(0)), allowed_ids, limit)
    is_allowed = np.isin(ids, allowed_ids)
    best_ids: list[int] = ids[is_allowed][np.argsort(-scores[is_allowed], kind="stable")[:limit]].tolist()
    return best_ids


def _select_top_indexes(namespace: NamespaceSession, ids: Ids, scores: Scores, limit: int) -> Ids:
    """Return the unordered indexes of the top `limit` scores, compared after rounding."""
    if len(ids) <= limit:
        return np.arange(len(ids))
    rounded_scores = scores.round(_SCORE_DECIMALS)
    threshold = np.partition(rounded_scores, -limit)[-limit]
    above, tied = np.flatnonzero(rounded_scores > threshold), np.flatnonzero(rounded_scores == threshold)
    if (remaining_count := limit - len(above)) < len(tied):
        tied = np.searchsorted(ids, _select_first_by_name(namespace, ids[tied], remaining_count))
    return np.concatenate([above, tied])


def _select_first_by_name(namespace: NamespaceSession, tied_ids: Ids, count: int) -> Ids:
    """Return the first `count` of `tied_ids` by name. With many ties, a scan in name order is fastest."""
    tx, scan_limit = namespace.tx, 4 * count
    while scan_limit < len(tied_ids):
        ordered_ids = np.array(
            tx.fetch_column(_SELECT_FIRST_IN_NAMESPACE, namespace=namespace.id, most=scan_limit), np.int64
        )
        if len(matching_ids := ordered_ids[np.isin(ordered_ids, tied_ids)]) >= count:
            return matching_ids[:count]
        scan_limit *= 8
    return np.array(
        tx.fetch_column(_SELECT_FIRST_OF_IDS, facts=encode_json_array(tied_ids.tolist()), most=count),
        np.int64,
    )


def _merge_semantic_scores(
    word_ids: Ids, word_scores: Scores, semantic: SemanticScores, allowed_ids: Ids | None
) -> tuple[Ids, Scores, Scores, Ids]:
    """Return the sorted ids that match by terms or semantically, with both scores and their digests."""
    is_similar = semantic.scores >= _MIN_SEMANTIC_SCORE
    if allowed_ids is not None:
        is_similar &= np.isin(semantic.fact_ids, allowed_ids)
    is_similar &= semantic.scores >= _MIN_RELATIVE_SCORE * semantic.scores[is_similar].max(initial=0)
    is_retained = is_similar | np.isin(semantic.fact_ids, word_ids)
    ids, indexes = np.unique(np.concatenate([word_ids, semantic.fact_ids[is_retained]]), return_inverse=True)
    word_indexes, semantic_indexes = np.split(indexes, [len(word_ids)])
    merged_word_scores, merged_semantic_scores, digests = (
        np.zeros(len(ids)),
        np.zeros(len(ids)),
        np.zeros(len(ids), np.int64),
    )
    merged_word_scores[word_indexes] = word_scores
    merged_semantic_scores[semantic_indexes], digests[semantic_indexes] = (
        semantic.scores[is_retained],
        semantic.digests[is_retained],
    )
    return ids, merged_word_scores, merged_semantic_scores, digests
