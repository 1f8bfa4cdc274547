"""Find beliefs by substrings, including those of alternative values. This scans all beliefs."""

from collections.abc import Iterator, Sequence
from itertools import islice

from pydantic_core import from_json

from beliefkit.api.results import Hit
from beliefkit.memory.core.search_text import get_searchable_fields
from beliefkit.memory.core.tokenizer import strip_accents
from beliefkit.memory.core.values import format_value
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.listing import BeliefFilters, iter_matching_facts
from beliefkit.memory.repository.namespace import NamespaceSession


def add_substring_hits(
    namespace: NamespaceSession, hits: Sequence[Hit], query: str, filters: BeliefFilters, limit: int
) -> list[Hit]:
    """Append to `hits`, up to `limit` in total, the beliefs that contain every word of `query`."""
    ranked_facts = {(hit.entity, hit.key) for hit in hits}
    extra_hits = (
        hit
        for hit in _iter_substring_hits(namespace, query, filters)
        if (hit.entity, hit.key) not in ranked_facts
    )
    return [*hits, *islice(extra_hits, limit - len(hits))]


def _iter_substring_hits(namespace: NamespaceSession, query: str, filters: BeliefFilters) -> Iterator[Hit]:
    if not (substrings := set(strip_accents(query).split())):
        return
    for _, belief_json in load_beliefs(namespace, list(iter_matching_facts(namespace, filters))):
        belief = from_json(belief_json)
        alternative_texts = (format_value(alternative["value"]) for alternative in belief["alternatives"])
        text = strip_accents(" ".join((*get_searchable_fields(belief), *alternative_texts)))
        if all(substring in text for substring in substrings):
            yield Hit.model_validate(belief | {"score": 0, "words_score": 0, "meaning_score": None})
