"""Check whether the words around a value attribute it to a given key and entity."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_index_terms
from beliefkit.memory.extraction.segmentation import Words, extract_stems, split_words


class CommonKey(NamedTuple):
    """A key that is often stated without its name, as "I live in Porto" states a city."""

    names: str
    cue: str = ""
    """Regular expression for the words that directly precede the value."""
    is_multivalued: bool = False


_COMMON_KEYS = (
    CommonKey(
        "city home town residence lives",
        r"(?:li(?:ve|ving)\w*|resid\w+|based|settled|moved|relocated)"
        r"(?: back| here| now| from(?: \S+){1,3})? (?:in|to)",
    ),
    CommonKey(
        "employer company workplace works",
        r"(?:work\w*|employed|started|start|job|hired)(?: now| as(?: \S+){1,4})? (?:at|for|by)|join\w*",
    ),
    CommonKey("job occupation profession role", r"(?:work\w*(?: \S+){0,4} as|promoted to)(?: an?)?"),
    CommonKey("allergy allergic", is_multivalued=True),
    CommonKey("languages speaks", r"speaks?(?: \S+){0,5}", is_multivalued=True),
    CommonKey("likes", r"(?:likes?|loves?|enjoys?)(?: \S+){0,3}", is_multivalued=True),
    CommonKey("dislikes", r"(?:dislikes?|hates?|not like|not stand)(?: \S+){0,3}", is_multivalued=True),
)
_FILLER_WORDS = STOP_WORDS | {"current", "name", "number", "count", "date", "time", "type"}
_ADVERB = re.compile(r"\w+ly|just|now|also|still|then|so|well|oh|ok|yes|no|not|never|longer|new|favou?rite")
_QUALIFIER = re.compile(
    r"\d+|home|work|office|personal|business|billing|shipping|birth|first|middle|last|second|other|backup"
    r"|former|previous|old|ex|next|start|end|min|max|minimum|maximum|favou?rite|least|target"
)
_THIRD_PERSON_PRONOUNS = {"he", "she", "they", "his", "her", "their"}


def find_common_key(key: str) -> CommonKey | None:
    terms = _extract_terms(key)
    return next(
        (common_key for common_key in _COMMON_KEYS if terms and terms <= _extract_terms(common_key.names)),
        None,
    )


def find_equivalent_key(key: str, known_keys: Iterable[str]) -> str | None:
    """Return the only known key that differs just by inflection or is a synonym, or else None."""
    common_key, terms = find_common_key(key), sorted(extract_index_terms(key))
    matches = [
        known_key
        for known_key in known_keys
        if sorted(extract_index_terms(known_key)) == terms
        or (common_key and find_common_key(known_key) is common_key)
    ]
    return matches[0] if len(matches) == 1 else None


def may_be_synonyms(key: str, other_key: str) -> bool:
    """Return False for keys that are known to name different properties, whatever a model says.

    These are two common keys, and keys that differ in a qualifier, as "home phone" and "work phone" do.
    """
    common_keys = find_common_key(key), find_common_key(other_key)
    if all(common_keys):
        return common_keys[0] is common_keys[1]
    words, other_words = (
        set(split_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) for name in (key, other_key)
    )
    return not any(_QUALIFIER.fullmatch(word) for word in words ^ other_words) or words.isdisjoint(
        other_words
    )


def is_key_named(key: str, text: str) -> bool:
    """Return whether `text` contains every distinctive word of `key`."""
    key_words = split_words(" ".join(re.split(r"(?<=[a-z])(?=[A-Z])", key)))
    distinctive_words = tuple(word for word in key_words if word not in _FILLER_WORDS) or key_words
    text_words = split_words(text)
    text_stems = extract_stems(text_words)
    return bool(distinctive_words) and all(
        word in text_words or extract_stems((word,)) & text_stems for word in distinctive_words
    )


def is_key_mentioned(key: str, text: str) -> bool:
    common_key = find_common_key(key)
    return is_key_named(key, text) or bool(
        common_key and _extract_terms(common_key.names) & _extract_terms(text)
    )


def is_key_supported(key: str, sentence: str, prefix: str) -> bool:
    """Return whether `sentence` assigns the value to `key`. `prefix` is its words before the value."""
    common_key = find_common_key(key)
    if not (common_key and common_key.cue):
        return is_key_named(key, sentence)
    # "I love this city" also names the key, so a common key's name must directly precede the value.
    copula_match = re.match(r"(.+) (?:is|are|s|to)(?: now| an?| the)?$", prefix)
    return bool(
        re.search(rf"\b(?:{common_key.cue})(?: the)?$", prefix)
        or (copula_match and _is_key_head_noun(copula_match[1].split(), key))
    )


def is_speaker_subject(key: str, prefix: Words) -> bool:
    """Return whether the nearest subject in `prefix` is the speaker, or the speaker's `key`."""
    for index in reversed(range(len(prefix))):
        word = prefix[index]
        if word in ("i", "we"):
            return True
        if word in ("my", "our"):
            following_words = [
                next_word for next_word in prefix[index + 1 :] if not _ADVERB.fullmatch(next_word)
            ]
            # "my work laptop is" refers to the speaker's laptop, but "my sister's laptop is" does not.
            noun_phrase = re.split(r"\b(?:is|are|was|s|has)\b", " ".join(following_words))[0].split()
            is_labelled = (
                "s" not in following_words
                and following_words[-2:-1] in (["with"], ["and"])
                and _is_key_head_noun(following_words, key)
            )
            return (
                not noun_phrase
                or is_labelled
                or (len(noun_phrase) <= 3 and _is_key_head_noun(noun_phrase, key))
            )
        if word in _THIRD_PERSON_PRONOUNS:
            return len(_extract_terms(key)) > 1 and is_key_named(key, " ".join(prefix))
    # Without a pronoun, "moved to Porto" refers to the speaker. "Tom moved" and "the bus to Porto" do not.
    common_key = find_common_key(key)
    subject = (
        re.sub(rf"\b(?:{common_key.cue})(?: the)?$", "", " ".join(prefix)).split()
        if common_key and common_key.cue
        else prefix
    )
    key_stems = extract_stems(split_words(key))
    return not {*subject[:1]} & {"the", "that", "this"} and all(
        word in STOP_WORDS
        or _ADVERB.fullmatch(word)
        or word.endswith("ing")
        or extract_stems((word,)) & key_stems
        for word in subject
    )


def is_about_speaker(entity: str, prefix: Words) -> bool:
    """Return whether "I" or "we" is closer to the value than the name of `entity` is."""
    names = {"i", "we", *split_words(entity), *_THIRD_PERSON_PRONOUNS}
    return next((word in ("i", "we") for word in reversed(prefix) if word in names), False)


def _is_key_head_noun(noun_phrase: list[str], key: str) -> bool:
    """Return whether `key` names the head of `noun_phrase`. A verb, as in "sister lives in", is no head."""
    if noun_phrase[-1] in STOP_WORDS:
        return is_key_named(key, " ".join(noun_phrase)) and bool(
            extract_stems((noun_phrase[0],)) & extract_stems(split_words(key))
        )
    return noun_phrase[-1] in split_words(key) or bool(
        extract_stems((noun_phrase[-1],)) & extract_stems(split_words(key))
    )


def _extract_terms(text: str) -> set[str]:
    return set(extract_index_terms(" ".join(word for word in split_words(text) if word not in _FILLER_WORDS)))
