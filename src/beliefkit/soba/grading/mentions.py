"""Find mentions of two competing values in a text, independently of which value is the old one."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from beliefkit.soba.grading.tokenizer import CLAUSE_DELIMITERS, UNITS, is_number, tokenize_text

Spellings = Sequence[str]
"""A value and its aliases."""

_FUNCTION_WORD_LIST = (
    "a an and or nor but not to of in on at by for from as is was has it now still with per than vs versus / "
    "instead rather despite became according until"
)
_FUNCTION_WORDS = frozenset(_FUNCTION_WORD_LIST.split())
_SOURCE_NOUNS = re.compile(r"(?:(?:independent|other|more) )?(?:sources?|posts|reports|citations)\b")


class Mention(NamedTuple):
    start: int
    end: int
    value_index: int
    """The index of the mentioned value."""


def find_mentions(tokens: Sequence[str], values: Sequence[Spellings]) -> list[Mention]:
    """Return the mentions of `values` in `tokens`, in order. Of two overlapping ones, keep the longer."""
    forms = [_tokenize_spellings(value) for value in values]
    full_matches = list(_find_full_matches(tokens, forms))
    candidates = sorted(
        {*full_matches, *_find_bare_numbers(tokens, forms, no_full_match=not full_matches)},
        key=lambda mention: (mention.start, -mention.end),
    )
    outermost: list[Mention] = []
    for mention in [
        candidate for candidate in candidates if not _is_source_count(tokens, candidate)
    ] or candidates:
        if not outermost or mention.end > outermost[-1].end or mention[:2] == outermost[-1][:2]:
            outermost.append(mention)
    return outermost or _find_partial_match(tokens, forms)


def _is_source_count(tokens: Sequence[str], mention: Mention) -> bool:
    """Return whether the mention counts sources, as in "5 sources agree". It is then only a fallback."""
    following = " ".join(tokens[mention.end : mention.end + 2])
    return is_number(tokens[mention.end - 1]) and bool(_SOURCE_NOUNS.match(following))


def _tokenize_spellings(value: Spellings) -> list[list[str]]:
    """Tokenize each spelling. Omit the alias "18" of "18 seconds", because it would match "18 days"."""
    forms = [form for spelling in value if (form := _get_content_words(tokenize_text(spelling)))]
    quantities = [form[:1] for form in forms if _is_quantity(form) and len(form) > 1]
    return [form for form in forms if form not in quantities]


def _is_quantity(form: list[str]) -> bool:
    return is_number(form[0]) and sum(map(is_number, form)) == 1


def _get_content_words(tokens: Sequence[str]) -> list[str]:
    content = [word for word in tokens if word not in CLAUSE_DELIMITERS]
    return content[1:] if len(content) > 1 and content[0] in ("a", "an") else content


def _to_match_key(word: str) -> str:
    """Prepare a token for concatenated matching: "Hot-Stuff" matches "HotStuff", but "1 7" is not 17."""
    return "" if word in CLAUSE_DELIMITERS else f"<{word}>" if word[-1].isdecimal() else word


def _find_full_matches(tokens: Sequence[str], forms: list[list[list[str]]]) -> Iterator[Mention]:
    keys = [_to_match_key(word) for word in tokens]
    joined_text = "".join(keys)
    offsets = list(accumulate(map(len, keys), initial=0))
    starts = {offsets[index]: index for index, key in enumerate(keys) if key}
    ends = {offsets[index + 1]: index + 1 for index, key in enumerate(keys) if key}
    names = [{"".join(map(_to_match_key, form)) for form in value} for value in forms]
    all_names = set().union(*names)
    for value_index, value_names in enumerate(names):
        plurals = {name + "s" for name in value_names if len(name) > 3} - all_names
        for name in value_names | plurals:
            offset = joined_text.find(name)
            while offset >= 0:
                if offset in starts and offset + len(name) in ends:
                    yield Mention(starts[offset], ends[offset + len(name)], value_index)
                offset = joined_text.find(name, offset + 1)


def _find_bare_numbers(
    tokens: Sequence[str], forms: list[list[list[str]]], no_full_match: bool
) -> Iterator[Mention]:
    """Find quantities written without their unit, such as the 5 in "from 5 to 7 replicas"."""
    for value_index, value in enumerate(forms):
        other_words = {
            word for other_value in forms if other_value is not value for form in other_value for word in form
        }
        numbers = {form[0] for form in value if _is_quantity(form)}
        numbers -= other_words
        for index, word in enumerate(tokens):
            if word in numbers:
                following = tokens[index + 1] if index + 1 < len(tokens) else "."
                if (
                    following in CLAUSE_DELIMITERS
                    or following in _FUNCTION_WORDS
                    or (no_full_match and following not in UNITS)
                ):
                    yield Mention(index, index + 1, value_index)


def _find_partial_match(tokens: Sequence[str], forms: list[list[list[str]]]) -> list[Mention]:
    """Match an answer made only of one value's words, such as a surname. It must include all numbers."""
    answer_words = set(_get_content_words(tokens)) - _FUNCTION_WORDS
    matching_forms = [
        (value_index, form)
        for value_index, value in enumerate(forms)
        for form in value
        if answer_words and answer_words <= set(form)
    ]
    value_indices = {value_index for value_index, _ in matching_forms}
    if len(value_indices) == 1 and any(
        answer_words >= {word for word in form if is_number(word)} for _, form in matching_forms
    ):
        token_indices = [index for index, word in enumerate(tokens) if word in answer_words]
        return [Mention(token_indices[0], token_indices[-1] + 1, value_indices.pop())]
    return []
