"""Split text into sentences and clauses, and detect negation in them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from beliefkit.common.unicode import normalize_unicode
from beliefkit.memory.core.names import fold_case
from beliefkit.memory.core.tokenizer import STOP_WORDS

Words = tuple[str, ...]

# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[{_UNSPACED_SCRIPTS}]|[^\W\d_{_UNSPACED_SCRIPTS}]+(?:\+\+|#)?|[^\w\s\x00-\u25ff\u3000-\uffff]"
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_SENTENCE_END = re.compile(
    r"""
    (?<=\.) (?<!\b[A-Z]\.) (?<!\b(?:Dr|Mr|Ms|St)\.) \s+ (?![a-z\d])
    # People type without capitals. A stop before lower case counts, unless the word looks abbreviated.
    | (?: (?<=[^\W\d]{4}\.) | (?<=\b[a-z]{3}\.) (?<!etc\.) ) \s+ (?=[a-z])
    | (?: (?<=[!?]) | (?<=[!?]\)) ) \s+
    | \n | (?<=[。！？])
    """,
    re.VERBOSE,
)
_CLAUSE_END = re.compile(r";\s|\s(?:and|but|while|whereas|because)\s")
_DENIAL = re.compile(
    r"\b(?:not|never|no longer|cannot|neither|nor|stopped|quit|gave up|used to)((?: \S+){0,2})$|\bleft()$"
)
_DENIAL_EXCEPTION = re.compile(r"\b(?:only|just|exceed|than|until|before|after|above|below|over|under)\b")
_NEGATIVE = re.compile(r"\b(?:no|nope|not|never|cannot|neither|nor|none|stopped|quit|left|used to|gave up)\b")
_STEM_LENGTH = 4


def split_words(text: str) -> Words:
    """Return the words and numbers in `text`, ignoring case, spacing and punctuation."""
    normalized_text = re.sub(r"n['’]t\b", " not", fold_case(normalize_unicode("NFKC", text)))
    return tuple(_WORD.findall(_THOUSANDS.sub("", normalized_text)))


def contains_phrase(text_words: Words, phrase: Words) -> bool:
    return bool(phrase) and f" {' '.join(phrase)} " in f" {' '.join(text_words)} "


def extract_stems(text_words: Words) -> set[str]:
    """Return word prefixes, so that "likes" matches "like" and "liked"."""
    return {
        word.removesuffix("s")[:_STEM_LENGTH] for word in text_words if len(word) > 2 or not word.isascii()
    }


def is_english(text: str) -> bool:
    """Estimate from its stop words whether `text` is English, which the rule-based checks require."""
    text_words = split_words(text)
    return sum(word in STOP_WORDS and word.isascii() for word in text_words) * 4 >= max(len(text_words), 1)


class Passage(NamedTuple):
    text: str
    """A clause or a whole sentence."""
    words: Words
    stems: set[str]
    sentence: str
    is_compound: bool

    @property
    def is_question(self) -> bool:
        return self.sentence.rstrip("!.)").endswith(("?", "？"))

    def get_prefix(self, phrase: Words) -> str:
        """Return the sentence's words before `phrase` in this passage, or up to the passage's end."""
        preceding_words = split_words(self.sentence.partition(self.text)[0])
        passage_prefix = f" {' '.join(self.words)} ".partition(f" {' '.join(phrase)} ")[0]
        return " ".join([*preceding_words, *passage_prefix.split()])

    def is_negative(self) -> bool:
        """Return whether the passage contains a negation word anywhere."""
        return bool(_NEGATIVE.search(" ".join(self.words)))

    def is_phrase_negated(self, value_words: Words) -> bool:
        """Return whether a word such as "not" closely precedes every occurrence of `value_words`."""
        phrases = (f" {' '.join(split_words(phrase))} " for phrase in re.split(r",\s", self.text))
        prefixes = [
            prefix for phrase in phrases for prefix in phrase.split(f" {' '.join(value_words)} ")[:-1]
        ]
        denials = (_DENIAL.search(prefix) for prefix in prefixes)
        return bool(prefixes) and all(
            denial and not _DENIAL_EXCEPTION.search(denial[1] or "") for denial in denials
        )


def split_passages(text: str) -> Iterator[Passage]:
    """Yield each sentence's clauses, followed by the sentence itself."""
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        if sentence:
            clauses = dict.fromkeys(_CLAUSE_END.split(sentence))
            for segment in dict.fromkeys([*clauses, sentence]):
                segment_words = split_words(segment)
                yield Passage(
                    segment.strip(" ,"),
                    segment_words,
                    extract_stems(segment_words),
                    sentence,
                    segment not in clauses,
                )
