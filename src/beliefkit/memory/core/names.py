"""Name normalization, and detection of distinct names that probably refer to the same thing."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from beliefkit.common.errors import quote_value
from beliefkit.common.unicode import ACCENTS, normalize_unicode

REQUEST_PART_SEPARATOR = "§"
"""Separates the request id from the claim index in a request that has several claims."""
_MAX_REPORTED_PAIRS = 5
_MAX_NORMALIZED_LENGTH = 100
NAME_WORD_PATTERN = re.compile(r"[^\W_]+[+#]*")
_INTEGER_PATTERN = re.compile(r"([0-9]++)(?:\.0++)?")
_LEGAL_FORMS = {"ag", "co", "company", "corp", "corporation", "gmbh", "inc", "limited", "llc", "ltd", "plc"}


def normalize_name(name: str) -> str:
    """Remove case, accents, punctuation, leading zeros and legal suffixes (Ltd) from `name`.

    The result is stored, so changing this function requires a migration.
    """
    if integer_match := _INTEGER_PATTERN.fullmatch(name):
        return (integer_match[1].lstrip("0") or "0")[:_MAX_NORMALIZED_LENGTH]
    words = _split_words(name)
    while len(words) > 1 and words[-1] in _LEGAL_FORMS:
        words.pop()
    return _join_words(words)[:_MAX_NORMALIZED_LENGTH]


@lru_cache(maxsize=4096)
def fold_name(name: str) -> tuple[str, str]:
    """Return a value that is equal for names that differ only in case, accents or punctuation.

    It begins with `normalize_name`, so that an index on that finds all such names.
    """
    return normalize_name(name), _join_words(_split_words(name))


def _split_words(name: str) -> list[str]:
    folded_name = (
        name.lower() if name.isascii() else ACCENTS.sub("", normalize_unicode("NFKD", name).casefold())
    )
    return NAME_WORD_PATTERN.findall(folded_name) or [folded_name]


def _join_words(words: list[str]) -> str:
    # Keep a separator between digits, so that 1.2 differs from 12.
    joined = words[0]
    for word in words[1:]:
        joined += f".{word}" if joined[-1].isdigit() and word[0].isdigit() else word
    return joined


def build_similar_name_warnings(
    noun: str, known_names: Collection[str], new_names: Iterable[str]
) -> list[str]:
    """Return one warning if any new name resembles a known or earlier new name, else an empty list."""
    unseen_names = [name for name in dict.fromkeys(new_names) if name not in known_names]
    first_by_normalized = {normalize_name(name): name for name in known_names} if unseen_names else {}
    pairs = [
        (other, name)
        for name in unseen_names
        if (other := first_by_normalized.setdefault(normalize_name(name), name)) != name
    ]
    if not pairs:
        return []
    examples = "; ".join(
        f"{quote_value(other)} and {quote_value(name)}" for other, name in pairs[:_MAX_REPORTED_PAIRS]
    )
    suffix = f"; and {len(pairs) - _MAX_REPORTED_PAIRS:,} more" if len(pairs) > _MAX_REPORTED_PAIRS else ""
    return [
        f"These {noun} look alike, but are kept apart: {examples}{suffix}. If they are the same, merge them."
    ]


def fold_case(text: str) -> str:
    if text.isascii():
        return text.lower()
    return normalize_unicode("NFC", normalize_unicode("NFD", text).casefold())
