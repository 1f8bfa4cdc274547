"""Find the names in an English sentence without a model, from capitalization and word order.

A name is a run of capitalized words. A sentence's first and last phrases also count, since they are usually
its subject and its object, which may be in lower case: "judo was invented in Japan".
"""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_query_terms

NameTerms = frozenset[str]
"""The search terms of a name, by which two spellings are recognized as one name."""

_WORD = re.compile(
    r"['’](?:s|m|d|ve|re|ll)\b|[^\W_]+(?:(?:[-.&]|['’](?!(?:s|m|d|ve|re|ll)\b))[^\W_]+)*[+#]*|[,;:()\"“”!?]"
)
_AUXILIARIES = frozenset({"is", "are", "was", "were", "has", "have", "had", "will", "'s", "’s"})
_NAME_CONNECTORS = frozenset(
    {"of", "the", "de", "da", "del", "di", "du", "la", "le", "van", "von", "der", "bin", "al"}
)
_PERSONAL_PRONOUNS = frozenset({"i", "we", "you", "he", "she", "they"})
_MAX_PHRASE_WORDS = 5


class Mentions(NamedTuple):
    """The names in a sentence."""

    subject: NameTerms | None
    """The name that the sentence is about, which is its first name, unless that ends it or follows "I"."""
    names: tuple[NameTerms, ...]
    """All names, including `subject`."""
    texts: tuple[str, ...]
    """The spelling of each of `names`."""


def extract_name_terms(text: str) -> NameTerms:
    return frozenset(extract_query_terms(text)) - STOP_WORDS


@lru_cache(maxsize=4096)
def parse_mentions(sentence: str) -> Mentions:
    matches = list(_WORD.finditer(sentence))
    words = [match[0] for match in matches]
    spans = _find_capitalized_spans(words)
    subject_span = spans[0] if spans and spans[0][1] < len(words) else None
    if subject_span and not _PERSONAL_PRONOUNS.isdisjoint(map(str.lower, words[: subject_span[0]])):
        subject_span = None
    first_length = len(list(takewhile(_is_content_word, words)))
    is_phrase_subject = 0 < first_length < len(words) and words[first_length] in _AUXILIARIES
    starts_with_lower_case = first_length > 1 and words[0].islower()
    if (is_phrase_subject or starts_with_lower_case) and first_length <= _MAX_PHRASE_WORDS:
        subject_span = (0, first_length if is_phrase_subject else 1)
        spans.insert(0, subject_span)
    last_start = len(words) - len(list(takewhile(_is_content_word, reversed(words))))
    if 0 < last_start < len(words) <= last_start + _MAX_PHRASE_WORDS and not any(
        start < last_start < end for start, end in spans
    ):
        spans.append((last_start, len(words)))
    texts = {span: sentence[matches[span[0]].start() : matches[span[1] - 1].end()] for span in spans}
    text_by_name = {name: text for text in texts.values() if (name := extract_name_terms(text))}
    subject = extract_name_terms(texts[subject_span]) if subject_span else None
    return Mentions(subject or None, tuple(text_by_name), tuple(text_by_name.values()))


def _find_capitalized_spans(words: list[str]) -> list[tuple[int, int]]:
    """Return the start and end indexes of each run of capitalized words, which connectors may join."""
    spans: list[tuple[int, int]] = []
    for index, word in enumerate(words):
        is_continuation = bool(spans) and _NAME_CONNECTORS.issuperset(words[spans[-1][1] : index][:4])
        if word[0].isupper() and is_continuation and not _is_acronym_title(words, spans[-1]):
            spans[-1] = (spans[-1][0], index + 1)
        elif word[0].isupper() and _is_content_word(word):
            spans.append((index, index + 1))
        elif word[0].isdigit() and spans and spans[-1][1] == index:
            spans[-1] = (spans[-1][0], index + 1)
    return [span for span in spans if not _is_acronym_title(words, span)]


def _is_acronym_title(words: list[str], span: tuple[int, int]) -> bool:
    """Return whether `span` is a role such as "CEO" in "the CEO of Acme", and so no part of a name."""
    start, end = span
    return end - start == 1 and words[start].isupper() and words[end : end + 1] == ["of"]


def _is_content_word(word: str) -> bool:
    return word[0].isalnum() and word.lower() not in STOP_WORDS
