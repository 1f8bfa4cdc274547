"""Split a note into clauses, and a clause into tagged tokens."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from beliefkit.memory.notes.text import lexicon

Kind = Literal["word", "name", "number", "date", "time", "code"]
Span = tuple[int, int]

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|Mt|vs|Co|No)\.)(?<!\b(?:Mrs|Inc|Ltd)\.)\s+|\n\s*"
)
_CLAUSE_END = re.compile(
    r"; | [-–—] |, (?:and|but|so|because|since|although|though|considering|given that|especially since) "
    r"|,? (?=(?:can|could|would) you\b)|, (?=(?:I|we|which|what|how|should|do|is|are)\b)"
    r"| (?:and|but|because|so) (?=(?:I|we|my|our)\b(?! (?:are|were|both)\b))(?<![A-Z][a-z] and )"
)
_COORDINATED_SUBJECT = re.compile(r"[A-Z]\w+")
_TOKEN = re.compile(
    r"[\w.+-]{1,64}@[\w.-]*\w|[$€£¥]?\d[\d,.:/-]*\d\w*%?|[$€£¥]?\d\w*%?|\w+(?=n't)|n't|'(?:s|m|re|ve|ll|d)\b"
    r"|\w+(?:[-./]\w+)*[+#]*|,"
)
_CONTRACTIONS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_CONTRACTED_STEMS = {"ca": "can", "wo": "will"}
_VERSION_PREFIX = re.compile(r"^v(?=\d)")
_CLOCK_TIME = re.compile(r"\d{1,2}(?::\d\d(?:[ap]m)?|[ap]m)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|\d\d?(?:st|nd|rd|th)")
_NUMBER = re.compile(r"([$€£¥]?)(\d[\d,.]*)([a-z%]{0,4})")


class Token(NamedTuple):
    word: str
    """The lowercase text, with contractions and number words expanded."""
    lemma: str
    kind: Kind

    @property
    def is_content(self) -> bool:
        return self.word != "," and (self.kind == "name" or self.word not in lexicon.FUNCTION_WORDS)


def iter_clause_spans(text: str) -> Iterator[Span]:
    """Yield the offsets of the clauses of `text` that are neither code nor questions."""
    for block in split_span(_CODE_BLOCK, text, (0, len(text))):
        for sentence in split_span(_SENTENCE_END, text, block):
            spans = list(split_span(_CLAUSE_END, text, sentence))
            if len(spans) > 1 and _COORDINATED_SUBJECT.fullmatch(text, *spans[0]):
                spans[:2] = [(spans[0][0], spans[1][1])]
            yield from (span for span in spans if not text[span[0] : span[1]].rstrip().endswith("?"))


def split_span(separator: re.Pattern[str], text: str, span: Span) -> Iterator[Span]:
    bounds = [
        span[0],
        *(bound for match in separator.finditer(text, *span) for bound in match.span()),
        span[1],
    ]
    return (part for part in zip(bounds[::2], bounds[1::2], strict=True) if text[part[0] : part[1]].strip())


def split_tokens(clause: str) -> list[Token]:
    texts = _TOKEN.findall(clause.replace("’", "'").replace("cannot", "can not"))
    tokens: list[Token] = []
    for index, text in enumerate(texts):
        word, following = text.casefold(), texts[index + 1].casefold() if index + 1 < len(texts) else ""
        previous = tokens[-1] if tokens else Token("", "", "word")
        if word in ("am", "pm") and previous.kind in ("number", "time"):
            tokens[-1] = Token(previous.word + word, previous.word + word, "time")
            continue
        word = _VERSION_PREFIX.sub("", word)
        word = _CONTRACTED_STEMS.get(word, word) if following == "n't" else _CONTRACTIONS.get(word, word)
        word = "is" if word == "'s" and previous.word in lexicon.ANAPHORS else word
        word = lexicon.NUMBER_WORDS.get(word, word) if text.islower() else word
        kind = _classify_word(word, text[0].isupper(), previous, following)
        if kind == "number" and (match := _NUMBER.fullmatch(word)):
            currency, digits, unit = match.groups()
            tokens.append(Token(digits, digits.replace(",", ""), kind))
            tokens += [
                Token(symbol, lexicon.get_lemma(symbol), "word") for symbol in (currency, unit) if symbol
            ]
        else:
            tokens.append(Token(word, word if kind == "name" else lexicon.get_lemma(word), kind))
    return tokens


def _classify_word(word: str, is_capitalized: bool, previous: Token, following: str) -> Kind:
    if _CLOCK_TIME.fullmatch(word):
        return "time"
    if word in lexicon.WEEKDAYS or _DATE.fullmatch(word) or (word in lexicon.MONTHS and is_capitalized):
        return "date"
    if _NUMBER.fullmatch(word):
        is_day = word.isdecimal() and (following in lexicon.MONTHS or previous.word in lexicon.MONTHS)
        is_year = len(word) == 4 and word[:2] in ("19", "20") and word.isdecimal()
        return (
            "date"
            if is_day or (is_year and previous.word in (",", "in", "until", "since", "by"))
            else "number"
        )
    if "@" in word or (not word.isalpha() and any(map(str.isdecimal, word))):
        return "code"
    # The first word of a clause is capitalized whether or not it is a name.
    return "name" if is_capitalized and previous.word and word != "i" else "word"
