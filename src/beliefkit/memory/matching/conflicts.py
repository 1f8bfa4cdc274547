"""Detect names that denote siblings: they differ in a number, a numeral, a given name or another word.

Siblings, such as twins or two funds of one manager, agree on most other fields, so a model that assumes
independent fields would merge them.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np
from rapidfuzz.distance import OSA

from beliefkit.memory.core.comparators.categories import find_country
from beliefkit.memory.core.names import normalize_name
from beliefkit.memory.matching import text
from beliefkit.memory.matching.fields import Field, Level, LevelArray
from beliefkit.memory.matching.profiles import BoolArray, IntArray

_NAME_HEADING = re.compile(
    r"name|title|company|organi[sz]ation|^(first|given|last|prenom|nom|nombre|contact|person)$"
)
_ORGANIZATION_HEADING = re.compile(r"company|organi[sz]ation|business|employer|account|supplier|vendor")
_SURNAME_HEADING = re.compile(r"(last|sur|family|nach|^l)name|^last$")
_GIVEN_NAME_HEADING = re.compile(r"(first|given|fore|christian|vor|^f)name|^(first|given|prenom)$")
_NUMERAL = re.compile(r"(?=[ivx])x{0,3}(ix|iv|v?i{0,3})")
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(st|nd|rd|th)$")
_NUMBER_WORDS = dict(
    zip(
        "one two three four five six seven eight nine ten i ii iii iv v vi vii viii ix x".split(),  # noqa: SIM905
        [str(number) for number in range(1, 11)] * 2,
        strict=True,
    )
) | {"sr": "1", "senior": "1", "jr": "2", "junior": "2"}
_OPAQUE_ID = re.compile(r"(?=\D*\d)[\w-]{8,}")
"""A key such as 001Dn00000AbCdE is no name: duplicates have unrelated ones."""
_GENERIC_WORDS = ("group", "holding", "holdings", "incorporated", "miss", "prof")
_DIRECTION = re.compile(r"(north|south|east|west)(ern)?")
_SERIAL_CODE = re.compile(r"[A-Za-z]+[-_/ ]?\d+")
_MAX_WORDS, _SAMPLE_SIZE = 40, 200
_SIBLING_RATE, _SIBLING_COUNT = 0.02, 3
"""Up to this share of the likely pairs, plus this count, may be siblings in any data."""
_MAX_CONFLICTS_PER_VARIANT = 4
_MIN_UNIQUE_AGREEMENTS, _MAX_UNIQUE_FREQUENCY = 3, 3


class Difference(IntEnum):
    NONE = 0
    VARIANT = 1
    """A typing error, an abbreviation or an inserted word."""
    EXTENSION = 2
    """Words added at either end, as in a subsidiary's name."""
    WORD = 3
    GIVEN_NAME = 4
    NUMBER = 5
    VALUE = 6
    """Another column contradicts the match, whatever the names."""


def select_name_fields(fields: Sequence[Field]) -> list[int]:
    """Return the indexes of the key and of the fields headed as names, or else of one text."""
    texts = [index for index, field in enumerate(fields) if field.kind == "text" and field.value_count]
    keys = fields[0].texts[:_SAMPLE_SIZE]
    if sum(bool(_OPAQUE_ID.fullmatch(key)) for key in keys) > len(keys) / 2:
        texts.remove(0)
    named = [i for i in texts if fields[i].is_key or _NAME_HEADING.search(normalize_name(fields[i].name))]
    # After a name, a title is a job title or a salutation.
    if any("name" in fields[i].name.lower() for i in named[:1]):
        named = [i for i in named if "title" not in fields[i].name.lower()] or named
    return named or ([i for i in texts if 4 * len(fields[i].texts) > fields[i].value_count] or texts)[:1]


def has_given_names(fields: Sequence[Field]) -> bool:
    """Return whether the records are people, whose longer name is a fuller one and not a subsidiary's."""
    return any(_GIVEN_NAME_HEADING.search(normalize_name(field.name)) for field in fields)


def classify_differences(
    field: Field, a: IntArray, b: IntArray, levels: LevelArray, emails: Field | None
) -> LevelArray:
    """Return the `Difference` between the values of `field` in each pair of records."""
    differences, differing = np.zeros(len(a), np.int8), np.flatnonzero(levels < Level.TRANSPOSED)
    heading, if_disjoint = normalize_name(field.name), Difference.NONE
    if _GIVEN_NAME_HEADING.search(heading):
        if_disjoint = Difference.GIVEN_NAME
    elif _SURNAME_HEADING.search(heading):
        if_disjoint = Difference.WORD
    for index, left, right in zip(
        differing.tolist(), a[differing].tolist(), b[differing].tolist(), strict=True
    ):
        names = field.get_text(left), field.get_text(right)
        difference = _classify_difference(*names, if_disjoint)
        if field.type == "country" and all(countries := set(map(find_country, names))):
            difference = Difference.VARIANT if len(countries) == 1 else Difference.WORD
        elif emails and all(addresses := (emails.get_text(left), emails.get_text(right))):
            if difference == Difference.VARIANT and _is_spelling_confirmed(names, addresses):
                difference = Difference.GIVEN_NAME
            elif if_disjoint == Difference.WORD and emails.codes[left] == emails.codes[right]:
                difference = Difference.VARIANT  # One person has changed their surname.
        differences[index] = difference
    return differences


def _is_spelling_confirmed(names: tuple[str, str], addresses: tuple[str, str]) -> bool:
    """Return whether each e-mail address repeats its own spelling, so that Joan is no misspelling of John."""
    left, right = (set(_split_name(name)[0]) for name in names)
    first, second = (address.lower().partition("@")[0] for address in addresses)
    return any(word in first and word not in second for word in left - right if len(word) > 2) and any(
        word in second and word not in first for word in right - left if len(word) > 2
    )


def find_renumbered(fields: Sequence[Field], levels: LevelArray, is_likely: BoolArray) -> BoolArray:
    """Return the pairs that differ in a column of codes such as INV-1003, if likely pairs rarely do.

    If many differ, or if all do in a table of names, the codes only number the rows.
    """
    is_renumbered = np.zeros(len(levels), np.bool_)
    has_names = any(_NAME_HEADING.search(normalize_name(field.name)) for field in fields[1:])
    for field, field_levels in zip(fields[1:], levels.T[1:], strict=True):
        sample = field.texts[:-1][:_SAMPLE_SIZE]
        if 4 * len(field.texts) > field.value_count and all(map(_SERIAL_CODE.fullmatch, sample)):
            is_different = field_levels < Level.EXACT
            equal_count = np.count_nonzero(is_likely & (field_levels == Level.EXACT))
            if np.count_nonzero(is_likely & is_different) <= _SIBLING_RATE * equal_count + _SIBLING_COUNT:
                is_renumbered |= is_different & (equal_count > 0 or not has_names)
    return is_renumbered


def find_renamed(
    fields: Sequence[Field],
    name_fields: Sequence[int],
    a: IntArray,
    levels: LevelArray,
    is_same_source: BoolArray,
) -> BoolArray:
    """Return the pairs whose names have nothing in common, such as two shops at one address.

    Sources do use different names, such as Burma and Myanmar. So a pair from two sources is exempt if the
    names are their keys, or if it agrees on several values that no other record has.
    """
    # In a table with both a person's and a company's name, the leading one says what a row is.
    is_organization = [
        bool(_ORGANIZATION_HEADING.search(fields[index].name.lower())) for index in name_fields
    ]
    name_levels = levels[:, np.array(name_fields, np.intp)[np.equal(is_organization, is_organization[:1])]]
    is_different = (name_levels == Level.DIFFERENT).all(axis=1) & (name_levels.shape[1] > 0)
    unique_count = sum(
        (levels[:, index] == Level.EXACT) & (field.counts[field.codes[a]] <= _MAX_UNIQUE_FREQUENCY)
        for index, field in enumerate(fields)
    )
    is_exempt = ~is_same_source & ((levels[:, 0] != Level.MISSING) | (unique_count >= _MIN_UNIQUE_AGREEMENTS))
    return np.asarray(is_different & ~is_exempt)


def count_variants(differences: LevelArray, is_likely: BoolArray) -> int:
    """Return how many likely pairs, beyond a few, show that the names are noisy."""
    is_variant = (differences == Difference.VARIANT) | (differences == Difference.EXTENSION)
    return int(np.count_nonzero(is_variant & is_likely)) - _SIBLING_COUNT


def find_siblings(
    differences: LevelArray, is_likely: BoolArray, variant_count: int
) -> tuple[BoolArray, BoolArray]:
    """Return the pairs that may be siblings, and those of them that noise in the names cannot explain.

    Noise that often replaces a word also causes typing errors and abbreviations in proportion.
    """
    counts = np.bincount(differences[is_likely], minlength=len(Difference))
    is_noise = (counts <= _MAX_CONFLICTS_PER_VARIANT * variant_count) & (variant_count > 0)
    is_noise[: Difference.EXTENSION] = True
    is_rare = counts <= _SIBLING_RATE * counts.sum() + _SIBLING_COUNT
    is_rare[: Difference.GIVEN_NAME] = False
    return (is_rare | ~is_noise)[differences], ~is_noise[differences]


def _classify_difference(first: str, second: str, if_disjoint: Difference) -> Difference:
    (left_words, left_numbers), (right_words, right_numbers) = _split_name(first), _split_name(second)
    left_extra, right_extra = (
        _list_unmatched(left_words, right_words),
        _list_unmatched(right_words, left_words),
    )
    left_text, right_text = normalize_name(first), normalize_name(second)
    has_left_number = any(
        number not in right_text or number.isdecimal() for number in left_numbers - right_numbers
    )
    has_right_number = any(
        number not in left_text or number.isdecimal() for number in right_numbers - left_numbers
    )
    if has_left_number and has_right_number:
        return Difference.NUMBER
    if left_numbers != right_numbers and left_words == right_words:
        return Difference.NUMBER
    if _differ_in_designator(first, second):
        return Difference.WORD
    if not (left_extra and right_extra):
        is_replaced = (has_left_number and right_extra) or (has_right_number and left_extra)
        shorter, longer = sorted((left_words, right_words), key=len)
        is_extended = shorter in (longer[: len(shorter)], longer[-len(shorter) :]) and any(
            len(word) > 3 and word not in _GENERIC_WORDS and word not in shorter for word in longer
        )
        return Difference.WORD if is_replaced else Difference.EXTENSION if is_extended else Difference.VARIANT
    if set(left_words).isdisjoint(right_words):
        # Without a common word, they may be translations, which `find_renamed` judges.
        return if_disjoint
    is_person = max(len(left_words), len(right_words)) <= 3 and left_words[-1] == right_words[-1]
    is_first_word = left_extra[0] == left_words[0] and right_extra[0] == right_words[0]
    return Difference.GIVEN_NAME if is_person and is_first_word else Difference.WORD


def _differ_in_designator(first: str, second: str) -> bool:
    """Return whether only a letter, a direction or Mr and Mrs differ, as in Block A or North Wing."""
    left, right = (text.split_words(text.normalize_text(name)) for name in (first, second))
    differing = [pair for pair in zip(left, right, strict=False) if pair[0] != pair[1]]
    if len(left) != len(right) or len(differing) != 1 or len(left) < 2:
        return False
    words = differing[0]
    if sorted(words) in (["mr", "mrs"], ["mr", "ms"]):
        return True
    return len("".join(words)) == 2 or (all(map(_DIRECTION.fullmatch, words)) and words[0][0] != words[1][0])


@lru_cache(maxsize=4096)
def _split_name(name: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the words of `name` without legal forms, and its numbers and numerals."""
    words, numbers = [], set()
    for index, word in enumerate(text.split_words(text.normalize_text(name))[:_MAX_WORDS]):
        if (index or len(word) > 1) and (word in _NUMBER_WORDS or _NUMERAL.fullmatch(word)):
            numbers.add(_NUMBER_WORDS.get(word, word))
        elif any(map(str.isdecimal, word)):
            numbers.add(_ORDINAL_SUFFIX.sub("", word).lstrip("0") or "0")
        elif normalize_name(f"a {word}") != "a":
            words.append(word)
    return tuple(words), frozenset(numbers)


def _list_unmatched(words: Sequence[str], others: Sequence[str]) -> list[str]:
    joined = "".join(others)
    return [
        word
        for word in words
        if word not in others
        and not (len(word) > 3 and word in joined)
        and not any(
            word.startswith(other)
            or other.startswith(word)
            or OSA.normalized_similarity(word, other) >= 0.6
            or text.is_contraction(word, other)
            or text.is_contraction(other, word)
            for other in others
        )
    ]
