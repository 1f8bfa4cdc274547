"""Match keys by their names and values."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.matching import text
from beliefkit.memory.matching.assignment import AssignmentModel, Origins
from beliefkit.memory.matching.candidates import find_candidate_pairs
from beliefkit.memory.matching.contrasts import are_contrasting
from beliefkit.memory.matching.profiles import REPORT_THRESHOLD, Pair, Profile, encode_origins
from beliefkit.memory.matching.reasons import describe_name_similarity, format_reason

_VOCABULARY_SAMPLE_SIZE, _MAX_COMPARED_ENTITIES = 2_000, 200
"""The number of values that form a key's vocabulary, and of entities on which two keys are compared."""
_MIN_TEXT_SIMILARITY, _NUMBER_TOLERANCE = 85, 0.2
"""Tolerances, since matching columns may differ in spelling or come from different years."""
_MIN_TITLE_SPACES, _MIN_TITLE_SIMILARITY = 4, 70
"""Two titles of one thing share most words, but each adds its own."""
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MIN_ABBREVIATION_LENGTH = 3
_MAX_EXHAUSTIVE_KEYS = 30
"""Up to this many keys, pairs with no word in common are compared too, since their values may agree."""
_PHONE_NUMBER = re.compile(r"[+(]*\d+(?:[- ()]+\d+){2,}|\+?\d{7,}")
_MAX_COUNTRY_CODE_LENGTH = 3

# Log-odds weights. The prior is negative, and names or either kind of value evidence can outweigh it.
_PRIOR_LOG_ODDS, _NAME_WEIGHT, _VOCABULARY_WEIGHT, _SAME_SOURCE_PENALTY = -4, 7, 8, -3
_MATCH_AGREEMENT, _NON_MATCH_AGREEMENT = 0.7, 0.1
"""The proportion of entities, beyond chance, on which two keys agree."""
_MAX_EFFECTIVE_ENTITIES = 12
"""Agreement is correlated across a column, so additional entities add no evidence."""
_MIN_LOG_ODDS = -2.5
"""Sources may disagree throughout a column, as shops do on a price."""
_MIN_VOCABULARY_SHARE = 0.5


class _Agreement(NamedTuple):
    entity_count: int
    agreeing_count: int
    baseline_rate: float
    """The agreement rate when the entities are shuffled."""

    def compute_log_odds(self) -> float:
        if not self.entity_count:
            return 0
        match_rate, non_match_rate = self.baseline_rate + (1 - self.baseline_rate) * np.array(
            [_MATCH_AGREEMENT, _NON_MATCH_AGREEMENT]
        )
        observed_rate = self.agreeing_count / self.entity_count
        log_odds_per_entity = observed_rate * np.log(match_rate / non_match_rate) + (
            1 - observed_rate
        ) * np.log((1 - match_rate) / (1 - non_match_rate))
        return max(
            float(min(self.entity_count, _MAX_EFFECTIVE_ENTITIES) * log_odds_per_entity), _MIN_LOG_ODDS
        )


def match_keys(
    profiles: Sequence[Profile],
    rejected_pairs: Collection[tuple[int, int]] = (),
    hints: Mapping[tuple[int, int], float] | None = None,
) -> list[Pair]:
    """Return the probable key matches, except `rejected_pairs`, which have the lower index first.

    `hints` has further log odds for some pairs, such as those in the same position of two tables.
    """
    hints = hints or {}
    if len(profiles) < 2:
        return []
    origins = Origins(*encode_origins(profiles))
    words = [_split_name(profile.name) for profile in profiles]
    normalized_names, vocabularies = (
        [normalize_name(profile.name) for profile in profiles],
        _build_vocabulary_vectors(profiles),
    )
    (name_vectors,) = text.build_term_matrices([[" ".join(name_words) for name_words in words]])
    candidate_sets = (
        find_candidate_pairs(vectors, origins.ids, normalized_names)
        for vectors in (text.normalize_rows(name_vectors), vocabularies)
    )
    candidates = {(int(i), int(j)) for a, b in candidate_sets for i, j in zip(a, b, strict=True)}.union(hints)
    if len(profiles) <= _MAX_EXHAUSTIVE_KEYS:
        candidates.update(combinations(range(len(profiles)), 2))
    pairs = sorted(
        (i, j) for i, j in candidates - set(rejected_pairs) if not are_contrasting(words[i], words[j])
    )
    if not pairs:
        return []
    a, b = np.array(pairs, dtype=np.intp).T
    name_similarity = np.array(
        [
            1 if normalized_names[i] == normalized_names[j] else _compute_name_similarity(words[i], words[j])
            for i, j in pairs
        ]
    )
    agreements = [_measure_agreement(profiles[i], profiles[j]) for i, j in pairs]
    # Vocabulary similarity matters most when few entities can be compared directly.
    vocabulary = text.compute_dot_products(vocabularies, a, b) * [
        max(0.5**agreement.entity_count, _MIN_VOCABULARY_SHARE) for agreement in agreements
    ]
    distinct_counts = np.array(
        [len({value for values in profile.values.values() for value in values}) for profile in profiles]
    )
    overlap = origins.has_common_source(a, b)
    agreement_log_odds = np.array([agreement.compute_log_odds() for agreement in agreements])
    # Columns of the same table are distinct even if they mostly agree, as two address columns may.
    agreement_log_odds = np.where(
        overlap & (name_similarity < 1),
        np.minimum(agreement_log_odds, 0) + _SAME_SOURCE_PENALTY,
        agreement_log_odds,
    )
    # Discount low-cardinality columns: any two yes/no columns have the same vocabulary.
    vocabulary *= 1 - np.exp(-np.minimum(distinct_counts[a], distinct_counts[b]) / 5)
    odds = np.exp(
        _PRIOR_LOG_ODDS
        + _NAME_WEIGHT * name_similarity**2
        + _VOCABULARY_WEIGHT * vocabulary
        + agreement_log_odds
        + [hints.get(pair, 0) for pair in pairs]
    )
    uncontested_probability = odds / (1 + odds)
    probability = uncontested_probability.copy()
    if not overlap.all():
        assignment = AssignmentModel(origins, a[~overlap], b[~overlap], np.arange(len(profiles)))
        probability[~overlap] = assignment.compute_probabilities(odds[~overlap])
    return [
        Pair(
            *pairs[i],
            float(probability[i]),
            format_reason(
                [
                    describe_name_similarity(name_similarity[i]),
                    *_describe_value_agreement(agreements[i], vocabulary[i]),
                ],
                is_same_source=bool(overlap[i]),
                has_competitor=bool(uncontested_probability[i] - probability[i] > 0.2),
            ),
        )
        for i in np.flatnonzero(probability >= REPORT_THRESHOLD)
    ]


def _split_name(name: str) -> list[str]:
    return text.split_words(text.normalize_text(_INNER_CAPITAL.sub(" ", name))) or [name]


def _compute_name_similarity(first: Sequence[str], second: Sequence[str]) -> float:
    """Score how many of each name's words occur in the other, allowing prefixes. Numbers must be equal."""

    def score_word(word: str, candidates: Sequence[str]) -> float:
        if not word.isalpha():
            return word in candidates
        if any(
            min(len(word), len(other)) >= _MIN_ABBREVIATION_LENGTH
            and (word.startswith(other) or other.startswith(word))
            for other in candidates
        ):
            return 1
        if any(text.is_contraction(word, other) or text.is_contraction(other, word) for other in candidates):
            return 0.8
        return max(fuzz.ratio(word, other, score_cutoff=80) for other in candidates) / 100

    coverages = [
        sum(score_word(word, b) for word in a) / len(a) for a, b in ((first, second), (second, first))
    ]
    return 0.95 * sum(coverages) / 2


def _build_vocabulary_vectors(profiles: Sequence[Profile]) -> text.Matrix:
    counts = [
        Counter(
            word
            for values in islice(profile.values.values(), _VOCABULARY_SAMPLE_SIZE)
            for value in values
            for word in text.split_words(text.normalize_text(value))
        )
        for profile in profiles
    ]
    return text.normalize_rows(text.build_count_matrix(counts).sqrt())


def _measure_agreement(first: Profile, second: Profile) -> _Agreement:
    smaller, larger = sorted((first.values, second.values), key=len)
    shared_entities = list(islice((entity for entity in smaller if entity in larger), _MAX_COMPARED_ENTITIES))
    left_values, right_values = (
        [text.normalize_text(values[entity][0]) for entity in shared_entities] for values in (smaller, larger)
    )
    rotated_values = right_values[len(right_values) // 2 :] + right_values[: len(right_values) // 2]
    baseline_count = sum(map(_is_similar, left_values, rotated_values)) if len(shared_entities) > 1 else 0
    return _Agreement(
        len(shared_entities),
        sum(map(_is_similar, left_values, right_values)),
        (baseline_count + 0.1) / (len(shared_entities) + 1),
    )


def _is_similar(first: str, second: str) -> bool:
    if _PHONE_NUMBER.fullmatch(first) and _PHONE_NUMBER.fullmatch(second):
        # One of them may have a country code in place of its trunk prefix.
        shorter, longer = sorted(
            (re.sub(r"\D", "", number).lstrip("0") for number in (first, second)), key=len
        )
        is_same = longer.endswith(shorter) and len(longer) - len(shorter) <= _MAX_COUNTRY_CODE_LENGTH
        if is_same or "+" in first + second:
            return is_same
    number_texts = first.replace(",", ""), second.replace(",", "")
    if all(map(_NUMBER.fullmatch, number_texts)):
        return math.isclose(float(number_texts[0]), float(number_texts[1]), rel_tol=_NUMBER_TOLERANCE)
    if min(first.count(" "), second.count(" ")) >= _MIN_TITLE_SPACES:
        return fuzz.token_set_ratio(first[:200], second[:200]) >= _MIN_TITLE_SIMILARITY
    is_same_name = normalize_name(first) == normalize_name(second)
    return is_same_name or fuzz.token_sort_ratio(first, second) >= _MIN_TEXT_SIMILARITY


def _describe_value_agreement(agreement: _Agreement, vocabulary: float) -> list[str]:
    if agreement.entity_count:
        return [f"values alike for {agreement.agreeing_count} of the {agreement.entity_count} compared"]
    return ["values of one kind, though of different entities"] if vocabulary > 0.2 else []
