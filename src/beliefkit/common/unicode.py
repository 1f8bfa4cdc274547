"""Unicode normalization in linear time."""

import re
import unicodedata
from functools import cache
from typing import Literal

ACCENTS = re.compile("[\u0300-\u036f]")
"""The combining marks that decomposition leaves after a Latin, Greek or Cyrillic letter."""
_MAX_COMBINING_MARKS = 30
_GRAPHEME_JOINER = "\u034f"
_MAX_UNCHECKED_LENGTH = 200
_CODE_POINT_LIMIT = 0x20000


def normalize_unicode(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """Normalize `text`, first splitting long runs of combining marks, which sort in quadratic time.

    This is the stream-safe format of Unicode Standard Annex 15. Natural text has no such runs.
    """
    if text.isascii():
        return text
    if len(text) > _MAX_UNCHECKED_LENGTH:
        prefilter, exact_pattern = _compile_long_run_patterns()
        text = exact_pattern.sub(rf"\g<0>{_GRAPHEME_JOINER}", text) if prefilter.search(text) else text
    return unicodedata.normalize(form, text)


@cache
def _compile_long_run_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return a fast prefilter and the exact pattern, which tests characters above U+FFFF one by one."""
    characters = map(chr, range(_CODE_POINT_LIMIT))
    marks = "".join(
        character
        for character in characters
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0])
    )
    prefilter_characters = "".join(mark for mark in marks if mark <= "\uffff") + "\U00010000-\U0001ffff"
    return (
        re.compile(f"[{prefilter_characters}]{{{_MAX_COMBINING_MARKS + 1}}}"),
        re.compile(f"[{marks}]{{{_MAX_COMBINING_MARKS}}}(?=[{marks}])"),
    )
