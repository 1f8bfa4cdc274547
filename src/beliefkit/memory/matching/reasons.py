"""Explain why a pair was proposed. Explanations name keys but never values."""

from collections.abc import Mapping
from math import isnan

from beliefkit.memory.matching.conflicts import Difference

_MAX_LISTED_KEYS = 5
_DIFFERENCE_CLAUSES = {
    Difference.EXTENSION: "one name extends the other",
    Difference.WORD: "a word of the name differs",
    Difference.GIVEN_NAME: "the first word of the name differs",
    Difference.NUMBER: "a number in the name differs",
    Difference.VALUE: "a value that tells such rows apart differs",
}
_SIMILARITY_LEVELS = ("same", "similar", "different")


def explain_entity_match(
    name_similarity: float,
    value_similarities: Mapping[str, float],
    difference: Difference,
    *,
    is_same_source: bool,
    has_competitor: bool,
) -> str:
    """Explain a match from similarities between 0 and 1, which are NaN where a field is absent."""
    level_by_key = {
        key: _classify_similarity(similarity)
        for key, similarity in value_similarities.items()
        if not isnan(similarity)
    }
    clauses = [] if isnan(name_similarity) else [describe_name_similarity(name_similarity)]
    for level in _SIMILARITY_LEVELS:
        if keys := [key for key in level_by_key if level_by_key[key] == level]:
            suffix = f" and {len(keys) - _MAX_LISTED_KEYS} more" if len(keys) > _MAX_LISTED_KEYS else ""
            clauses.append(f"{level} {', '.join(keys[:_MAX_LISTED_KEYS])}{suffix}")
    if all(
        isnan(similarity) or _classify_similarity(similarity) == "different"
        for similarity in (name_similarity, *value_similarities.values())
    ):
        clauses.append("some of their text is alike")
    if difference in _DIFFERENCE_CLAUSES:
        clauses.append(_DIFFERENCE_CLAUSES[difference])
    return format_reason(clauses, is_same_source=is_same_source, has_competitor=has_competitor)


def describe_name_similarity(similarity: float) -> str:
    return {"same": "names nearly the same", "similar": "names alike", "different": "names differ"}[
        _classify_similarity(similarity)
    ]


def format_reason(clauses: list[str], *, is_same_source: bool, has_competitor: bool) -> str:
    caveats = ["one source has both"] * is_same_source + ["another name fits too"] * has_competitor
    text = "; ".join([*clauses, *caveats])
    return f"{text[0].upper()}{text[1:]}."


def _classify_similarity(similarity: float) -> str:
    return _SIMILARITY_LEVELS[0 if similarity > 0.999 else 1 if similarity >= 0.3 else 2]
