"""Tokenize text into search terms.

Terms are stored, so changing this module requires a migration that rebuilds the index. The only ASCII
characters in a term are lowercase letters, digits and `.+#`, so a term is never database syntax.
"""

import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

from beliefkit.common.unicode import normalize_unicode

_MAX_TERM_LENGTH = 64
_MAX_CACHED_LENGTH = 100

_STOP_WORDS = """
a about all am an and any are as at be been being but by can could d did do does for from had has have he her
hers him his how i if in into is it its ll m me my of on or our re s she should so t than that the their them
then there these they this those to ve was we were what when where which who whom whose why with would you
your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul have no spaces between words, or attach particles.
UNSPACED_CHARACTERS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff"
)
_REGIONAL_INDICATORS = "\U0001f1e6-\U0001f1ff"
_SEGMENT_PATTERN = re.compile(
    rf"(?P<unspaced>[{UNSPACED_CHARACTERS}]+)|[0-9]+(?:\.[0-9]+)+|[{_REGIONAL_INDICATORS}]{{1,2}}"
    rf"|[A-Za-z](?:\+\+|#)(?![A-Za-z])|[^\x00-/:-@\[-`{{-\x7f{UNSPACED_CHARACTERS}{_REGIONAL_INDICATORS}]+"
)
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_SUBWORD_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and emoji variation selectors.
_ACCENT_PATTERN = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u20e3\ufe00-\ufe0f]")
_TRANSLITERATION_TABLE = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
)


def extract_index_terms(text: str) -> tuple[str, ...]:
    """Return the index terms of `text`, possibly repeated. `homeCity` and `3.10` also yield their parts."""
    if len(text) <= _MAX_CACHED_LENGTH:
        return _tokenize_cached(text)
    return tuple(term for chunk in set(text.split()) for term in _tokenize_chunk(chunk))


def extract_query_terms(query: str) -> list[str]:
    """Return the sorted, distinct search terms of `query`."""
    return sorted(set(_extract_terms(query, with_parts=False)))


def strip_accents(text: str) -> str:
    """Lowercase `text` and remove its accents as for terms, without splitting or stemming it."""
    if text.isascii():
        return text.lower()
    return (
        normalize_unicode("NFC", "".join(map(_fold_character, text)))
        .casefold()
        .translate(_TRANSLITERATION_TABLE)
    )


def _tokenize_chunk(chunk: str) -> tuple[str, ...]:
    return (
        _tokenize_cached(chunk)
        if len(chunk) <= _MAX_CACHED_LENGTH
        else tuple(_extract_terms(chunk, with_parts=True))
    )


@lru_cache(maxsize=1 << 15)
def _tokenize_cached(text: str) -> tuple[str, ...]:
    return tuple(_extract_terms(text, with_parts=True))


def _extract_terms(text: str, *, with_parts: bool) -> list[str]:
    if not text.isascii():
        text = normalize_unicode("NFC", "".join(map(_fold_character, text)))
    if "," in text:
        text = _THOUSANDS_SEPARATOR_PATTERN.sub("", text)
    terms: list[str] = []
    for match in _SEGMENT_PATTERN.finditer(text):
        segment = match[0]
        if segment.isdecimal() and segment.isascii():
            # Most numbers occur once, and would only evict words from the cache.
            terms.append(segment[:_MAX_TERM_LENGTH])
        elif match.lastgroup == "unspaced":
            terms += [segment[start : start + 2] for start in range(len(segment) - 1)]
            # A two-character query is one word: 東京 must not match 北京.
            if with_parts or len(segment) != 2:
                terms += segment
        else:
            word_terms = _tokenize_word(segment[:_MAX_TERM_LENGTH])
            terms += word_terms if with_parts else word_terms[:1]
    return terms


@lru_cache(maxsize=1 << 14)
def _fold_character(character: str) -> str:
    """Remove accents, surround emoji and symbols with spaces, and replace punctuation with a space."""
    category = unicodedata.category(character)
    if character.isascii() or "\U0001f1e6" <= character <= "\U0001f1ff":
        return character
    # Emoji newer than this Python's Unicode database have the category "unassigned".
    if category in ("So", "Sc") or (category == "Cn" and "\U0001f000" <= character <= "\U0001faff"):
        return f" {character} "
    if category[0] in "LMN":
        return _ACCENT_PATTERN.sub("", normalize_unicode("NFKD", character))
    return "" if category == "Cf" and character != "\u200b" else " "


@lru_cache(maxsize=1 << 15)
def _tokenize_word(word: str) -> tuple[str, ...]:
    """Return the term of the whole `word`, followed by the terms of its parts."""
    if not word.isascii():
        return (_stem_word(word.casefold().translate(_TRANSLITERATION_TABLE)),)
    parts = _SUBWORD_PATTERN.findall(word)
    if len(parts) < 2:
        return (_stem_word(word.lower()),)
    # Identifiers have many numeric parts, which would only evict words from the cache.
    return tuple([part if part.isdecimal() else _stem_word(part.lower()) for part in (word, *parts)])


@lru_cache(maxsize=1 << 15)
def _stem_word(word: str) -> str:
    if word in STOP_WORDS or not (word.isascii() and word.isalpha()):
        return word
    # A stemmer is not thread-safe, and is cheap to construct with its cache disabled.
    return str(Stemmer("english", 0).stemWord(word))
