"""Locate the words in a message that state a proposed value."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from beliefkit.common.errors import InvalidInput
from beliefkit.memory.core.tokenizer import STOP_WORDS
from beliefkit.memory.core.values import format_value
from beliefkit.memory.extraction.conversation import SourceMessage
from beliefkit.memory.extraction.prompts import Proposal
from beliefkit.memory.extraction.segmentation import (
    Passage,
    Words,
    contains_phrase,
    extract_stems,
    is_english,
    split_passages,
    split_words,
)
from beliefkit.memory.extraction.times import is_date, is_date_stated, resolve_relative_days

_NOT_STATED_MESSAGE = "The text does not state that value."
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_NEGATION_PREFIX = re.compile(r"(?i)(?:not|no longer)\s+")
_NEGATIVE_KEY = re.compile(r"(?i)(?<![a-z])(?:not?(?![a-z])|never|dislike|avoid|former|previous|past)")
_ANTONYM_PATTERN = re.compile(
    r"\b(?:false|off|without|hates?|avoids?|allergic|(?:dis|un|non)\w+|in(?:active|valid))\b"
)
_AFFIRMATION_PATTERN = re.compile(
    r"(?:\w+ )?(?:yes|yeah|yep|correct|exactly|right|sure|indeed|that s right|i do|i am)\b"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_FIRST_PERSON_FORMS = {"you": "I", "your": "my"}
_MAX_ECHO_WORDS = 3


class ValueMention(NamedTuple):
    value: Any
    denied: bool
    passage: Passage
    """The passage that contains the value. For an answer such as "yes", the question in first person."""
    value_words: Words
    """The value's words in `passage`."""
    quotation: str
    """The speaker's own words."""
    uncertainty: str | None = None
    """The reason why the model must confirm this mention, if any."""


def find_value(
    proposal: Proposal, message: SourceMessage, text_passages: Sequence[Passage], today: date
) -> ValueMention:
    """Find the value in the text, affirmed or denied. Raises `InvalidInput` if it is absent."""
    value, key, quote = proposal.value, proposal.key, set(split_words(proposal.quote))
    if split_words(format_value(value)) == split_words(proposal.entity) and "name" not in key:
        raise InvalidInput("The value only repeats the entity.")
    topic = extract_stems(split_words(f"{proposal.entity} {key}"))
    text_passages = sorted(
        text_passages,
        key=lambda passage: (
            passage.is_question,
            passage.is_compound,
            -len(quote & {*passage.words}),
            -len(topic & passage.stems),
        ),
    )
    answer = _BOOLEANS.get(format_value(value).lower())
    if answer is not None:
        return _find_boolean_value(answer and proposal.action != "deny", key, text_passages)
    prefix = _NEGATION_PREFIX.match(value) if isinstance(value, str) else None
    value, denied = value[prefix.end() :] if prefix else value, bool(prefix) or proposal.action == "deny"
    items = [split_words(format_value(item)) for item in (value if isinstance(value, list) else [value])]
    for passage in text_passages:
        if items and all(contains_phrase(passage.words, item) for item in items):
            value = resolve_relative_days(value, today) if isinstance(value, str) else value
            return _validate_mention(ValueMention(value, denied, passage, items[0], passage.text), key)
    if quote and text_passages and (mention := _find_paraphrased_value(value, denied, text_passages, today)):
        return _validate_mention(mention, key)
    if message.question and text_passages and items:
        return _find_answered_value(value, denied, items[0], message.question, text_passages[0])
    raise InvalidInput(_NOT_STATED_MESSAGE)


def _validate_mention(mention: ValueMention, key: str) -> ValueMention:
    passage = mention.passage
    if passage.is_question:
        if not (noun := _find_presupposed_noun(passage, mention.value_words)):
            raise InvalidInput("The text only asks about that value.")
        if not extract_stems(split_words(key)) & extract_stems(split_words(f"{noun} name")):
            mention = mention._replace(uncertainty="The text only asks about that key.")
    if (
        len(mention.value_words) > _MAX_ECHO_WORDS
        and mention.value_words[0] in ("i", "we")
        and mention.value_words[-1] == passage.words[-1]
    ):
        raise InvalidInput("The value only repeats the text.")
    if passage.is_phrase_negated(mention.value_words):
        return mention._replace(denied=not _NEGATIVE_KEY.search(key))
    if mention.denied and not passage.is_negative():
        return mention._replace(uncertainty="The text does not deny that value.")
    return mention


def _find_presupposed_noun(question: Passage, value_words: Words) -> str | None:
    """Return the noun that a question presupposes: "dog" in "Can you find a vet for my dog Rex?"."""
    match = re.search(
        r"\b(?:for|to|with|about|of) (?:my|our) (\S+(?: \S+)?)$", question.get_prefix(value_words)
    )
    return match[1] if match and STOP_WORDS.isdisjoint(match[1].split()) else None


def _find_paraphrased_value(
    value: Any, denied: bool, text_passages: Sequence[Passage], today: date
) -> ValueMention | None:
    """Find a count or date that the model wrote in digits but the text expresses differently."""
    number_words, is_number = _NUMBER_WORDS.split(), bool(re.fullmatch(r"-?\d+(\.\d+)?", format_value(value)))
    count_words = tuple(
        word for number, word in enumerate(number_words) if str(number) == format_value(value)
    )
    for passage in text_passages:
        if contains_phrase(passage.words, count_words) or (
            is_date(value) and is_date_stated(value, passage.text, today)
        ):
            return ValueMention(value, denied, passage, count_words, passage.text)
    best_passage = text_passages[0]
    has_numbers = not {*best_passage.words}.isdisjoint(number_words) or re.search(
        r"\d|(teen|ty|dozen|hundred)\b", best_passage.text
    )
    if (is_number or is_date(value)) and (has_numbers or not is_english(best_passage.sentence)):
        return ValueMention(value, denied, best_passage, (), best_passage.text, _NOT_STATED_MESSAGE)
    return None


def _find_answered_value(
    value: Any, denied: bool, value_words: Words, turn: str, answer: Passage
) -> ValueMention:
    """Find a value that the speaker accepts or rejects from the assistant's last two sentences."""
    first_person_turn = re.sub(r"(?i)\byour?\b", lambda word: _FIRST_PERSON_FORMS[word[0].lower()], turn)
    turn_passages = list(split_passages(first_person_turn))
    last_sentences = list(dict.fromkeys(passage.sentence for passage in turn_passages))[-2:]
    question = next(
        (
            passage
            for passage in turn_passages
            if passage.sentence in last_sentences and contains_phrase(passage.words, value_words)
        ),
        None,
    )
    if question is None or answer.is_question:
        raise InvalidInput(_NOT_STATED_MESSAGE)
    is_no = answer.is_negative()
    if is_no and not denied:
        raise InvalidInput("Only the assistant said that, and the answer is no.")
    is_unambiguous = (
        answer.words[:1] in (("no",), ("nope",))
        if is_no
        else _AFFIRMATION_PATTERN.match(" ".join(answer.words))
    )
    is_unambiguous = (
        is_unambiguous and is_no == denied and not question.is_negative() and "or" not in question.words
    )
    return ValueMention(
        value,
        denied,
        question,
        value_words,
        answer.text,
        None if is_unambiguous else "Only the assistant said that.",
    )


def _find_boolean_value(answer: bool, key: str, text_passages: Sequence[Passage]) -> ValueMention:
    """Find a boolean value by the last word of its key, such as "tea" in "likes tea"."""
    last_word_stems = extract_stems(split_words(key)[-1:])
    for passage in text_passages:
        word = next((word for word in passage.words if last_word_stems & extract_stems((word,))), None)
        if word is None or passage.is_question:
            continue
        if answer:
            is_affirmed = not passage.is_phrase_negated((word,)) or bool(_NEGATIVE_KEY.search(key))
            return ValueMention(is_affirmed, False, passage, (word,), passage.text)
        if passage.is_negative() or _ANTONYM_PATTERN.search(" ".join(passage.words)):
            return ValueMention(False, False, passage, (word,), passage.text)
    raise InvalidInput(_NOT_STATED_MESSAGE)
