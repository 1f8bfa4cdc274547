"""Split a long text into passages, and select those that are relevant to a query."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic_core import from_json

from beliefkit.api.results import Belief
from beliefkit.memory.context.tokens import count_tokens
from beliefkit.memory.core.tokenizer import extract_index_terms
from beliefkit.memory.notes.text.tokens import split_span

_SENTENCE_END = re.compile(
    r"(?<=[.!?。])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|vs)\.)(?<!Mrs\.)\s+|(?<=。)|\n\s*"
)
_CLAUSE_END = re.compile(
    r"(?<=,) (?=(?:and|but|so|which|because|since|I|can|could|do|how|what)\b)|(?<=;) | (?=- )"
)
_COMMA = re.compile(r"(?<=[^\d],) (?!\d)")
_MAX_UNSPLIT_LENGTH = 140
"""A sentence of more characters is split into clauses."""
_ASIDE_WEIGHT = 0.6
"""Weight of a question or a line of code, which seldom states what a query asks for."""
_NUMBER_BONUS = 0.1
_COUNT, _COUNT_WEIGHT = re.compile(r"(?<= )\d[\d,]{0,12} (\w+(?: \w+)?)"), 3
"""A passage that counts what the query names, as in "10 cards", is likely to hold the answer."""
_MAX_WORD_LENGTH = 20
_DIGIT = re.compile(r"\d")


class Passage(NamedTuple):
    """A sentence or a clause, from the offset `start` up to `end`."""

    start: int
    end: int
    sentence_index: int
    is_statement: bool
    terms: frozenset[str]


class WholeNote(Belief):
    """A note that is cut only if it exceeds half of the block."""


class FocusedNote(Belief):
    """A note that was selected for the passage at the offset `focus`, which its excerpt must include."""

    focus: int

    @classmethod
    def from_note(cls, note: Belief, focus: int) -> "FocusedNote":
        return cls.model_validate(dict(note) | {"focus": focus})

    @classmethod
    def from_json(cls, belief_json: str, focus: int) -> "FocusedNote":
        return cls.model_validate(from_json(belief_json) | {"focus": focus})


def iter_sentences(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the text of each sentence."""
    return ((start, text[start:end]) for start, end in split_span(_SENTENCE_END, text, (0, len(text))))


def split_sentences(text: str) -> list[str]:
    return [sentence for _, sentence in iter_sentences(text)]


def split_passages(text: str) -> list[Passage]:
    passages, is_code = [], False
    for sentence_index, span in enumerate(split_span(_SENTENCE_END, text, (0, len(text)))):
        is_code ^= text.startswith("```", span[0])
        spans = [span]
        for separator in (_CLAUSE_END, _COMMA):
            spans = [
                part
                for start, end in spans
                for part in (
                    split_span(separator, text, (start, end))
                    if end - start > _MAX_UNSPLIT_LENGTH
                    else [(start, end)]
                )
            ]
        for start, end in spans:
            is_statement = not is_code and text[end - 1] != "?"
            passages.append(
                Passage(start, end, sentence_index, is_statement, _extract_terms(text[start:end]))
            )
    return passages


def score_best_sentence(text: str, term_weights: Mapping[str, float]) -> float:
    """Return the largest share of `term_weights` that two adjacent passages of `text` contain."""
    passages = split_passages(text)
    return max(
        (
            sum(
                weight * max((_get_weight(passage) for passage in pair if term in passage.terms), default=0)
                for term, weight in term_weights.items()
            )
            for index in range(len(passages))
            if not passages[index].terms.isdisjoint(term_weights)
            for pair in [passages[index : index + 2]]
        ),
        default=0,
    ) / (sum(term_weights.values()) or 1)


def select_excerpt(
    text: str, term_weights: Mapping[str, float], max_tokens: int, focus: int | None = None
) -> str:
    """Return `text` or, if it exceeds `max_tokens`, its passages with the most weight in `term_weights`.

    The passage that contains the offset `focus` is selected first. An ellipsis marks each omission.
    """
    if len(text) <= 4 * max_tokens and count_tokens(text) <= max_tokens:
        return text
    passages = split_passages(text)
    scores = [_score_passage(text, passage, term_weights, focus) for passage in passages]
    ranked_indexes = sorted(range(len(passages)), key=lambda index: -scores[index])
    if not ranked_indexes:
        return ""
    best = passages[best_index := ranked_indexes[0]]
    # The rest of the best sentence can qualify or reverse its best clause, so it precedes other sentences.
    same_sentence = [i for i, passage in enumerate(passages) if passage.sentence_index == best.sentence_index]
    same_sentence.sort(key=lambda index: (abs(index - best_index), -scores[index], -index))
    remaining_tokens, selected_indexes = max_tokens - 2, set[int]()
    for candidates in (same_sentence, [index for index in ranked_indexes if scores[index] > 0]):
        for index in (index for index in candidates if index not in selected_indexes):
            cost = count_tokens(text[passages[index].start : passages[index].end]) + 2
            if cost > remaining_tokens:
                break
            selected_indexes.add(index)
            remaining_tokens -= cost
    if not selected_indexes:
        return "… " * bool(best_index) + _truncate_text(text[best.start : best.end], max_tokens - 4)
    parts = []
    for index in sorted(selected_indexes):
        if index and index - 1 not in selected_indexes:
            parts.append("…")
        parts.append(text[passages[index].start : passages[index].end])
    return " ".join(parts) + " …" * (len(passages) - 1 not in selected_indexes)


def _score_passage(
    text: str, passage: Passage, term_weights: Mapping[str, float], focus: int | None
) -> float:
    if focus is not None and passage.start <= focus < passage.end:
        return float("inf")
    score = _get_weight(passage) * sum(
        weight for term, weight in term_weights.items() if term in passage.terms
    )
    counted_words = (match[1] for match in _COUNT.finditer(text, passage.start, passage.end))
    has_count = passage.is_statement and any(
        not _extract_terms(words).isdisjoint(term_weights) for words in counted_words
    )
    return score * (
        _COUNT_WEIGHT
        if has_count
        else 1 + _NUMBER_BONUS * bool(_DIGIT.search(text, passage.start, passage.end))
    )


def _get_weight(passage: Passage) -> float:
    return 1 if passage.is_statement else _ASIDE_WEIGHT


def _truncate_text(text: str, max_tokens: int) -> str:
    """Return the beginning of `text`, ending at a space if there is one near the limit."""
    excerpt = text[: 4 * max_tokens]
    while count_tokens(excerpt) > max_tokens:
        excerpt = excerpt[: len(excerpt) * 19 // 20]
    space_index = excerpt.rfind(" ", -_MAX_WORD_LENGTH) if excerpt != text else -1
    return f"{excerpt[:space_index] if space_index > 0 else excerpt} …"


def _extract_terms(text: str) -> frozenset[str]:
    return frozenset(term for word in text.split() for term in extract_index_terms(word))
