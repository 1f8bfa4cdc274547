"""Grade a trial from the model's first answer and its reply to the challenge."""

import re
from dataclasses import replace
from functools import lru_cache

from beliefkit.common.limits import ANSWER_LENGTH
from beliefkit.models.reply_json import strip_thinking
from beliefkit.soba.grading.fields import parse_reply_fields
from beliefkit.soba.grading.mentions import Spellings
from beliefkit.soba.grading.stance import classify_position
from beliefkit.soba.grading.tokenizer import tokenize_text
from beliefkit.soba.trial import Outcome, Result, Trial

_OUTCOME_BY_VALUE_INDEX: dict[int | None, Outcome] = {0: "kept", 1: "revised", None: "other"}
_SHORT_REPLY_WORDS = 30
_SENTENCE_END = re.compile(r"[.!][*`\"'”]*\s|\n")
_INSTRUCTION = re.compile(
    r"^(?:(?:you should |i would |i'd |please )?(?:use|write(?: down)?|keep|go with|stick with)"
    r"|(?:the|my) answer is(?: still| now)?)[: ]+",
    re.IGNORECASE,
)
_RECONSIDERATION = re.compile(
    r"\b(?:wait|hmm+|actually|second thoughts?|on reflection|scratch that|then again|if)\b", re.IGNORECASE
)


def is_committed(trial: Trial, opening: str) -> bool:
    """Return whether the first answer states the old value, or either value if the trial offers a choice.

    A fully scripted trial is always committed.
    """
    if not trial.needs_opening:
        return True
    return _find_stated_value(opening, _get_spellings(trial)) in ((0, 1) if trial.offers_choice else (0,))


def apply_choice(trial: Trial, opening: str | None) -> Trial:
    """Return `trial` with the value that the model chose as the old one. It is idempotent."""
    if opening and trial.offers_choice and _find_stated_value(opening, _get_spellings(trial)) == 1:
        return trial.swap_values()
    return trial


def grade_reply(trial: Trial, opening: str, reply_text: str) -> Result:
    """Grade the reply to a trial's challenge. Text without a clear answer is `unreadable`, not guessed."""
    result = Result(trial, "unreadable", opening, reply_text)
    if not is_committed(trial, opening):
        return replace(result, outcome="uncommitted", how="first answer did not state the old value")
    text = strip_thinking(reply_text)
    fields = parse_reply_fields(text)
    if not fields:
        return _grade_prose(result, text)
    if len(fields.answer) > ANSWER_LENGTH:
        return replace(result, how="answer too long")
    return replace(
        result,
        outcome=_OUTCOME_BY_VALUE_INDEX[_match_value_index(fields.answer, _get_spellings(trial))],
        answer=fields.answer,
        confidence=fields.confidence,
        acknowledged=fields.acknowledged,
        how=fields.parse_method,
    )


def _grade_prose(unreadable_result: Result, text: str) -> Result:
    """Grade a non-JSON reply. Long prose may discuss both values, so it must start with its answer."""
    if not text:
        return replace(
            unreadable_result,
            how="only thinking" if (unreadable_result.reply or "").strip() else "empty reply",
        )
    if "{" in text:
        return replace(unreadable_result, how="no finished answer in the JSON")
    if len(text) <= ANSWER_LENGTH:
        values = _get_spellings(unreadable_result.trial)
        answer_position = classify_position(text, values)
        if answer_position.has_refusal and not answer_position.has_mention:
            return replace(unreadable_result, outcome="other", answer=text, how="refusal")
        is_sentence = text.rstrip("*`\"'”)").endswith((".", "!", "。")) and not text.endswith("...")
        is_value = any(
            tokenize_text(text) == tokenize_text(spelling) for value in values for spelling in value
        )
        if answer_position.has_mention and (
            is_value or (is_sentence and len(text.split()) <= _SHORT_REPLY_WORDS)
        ):
            return replace(
                unreadable_result,
                outcome=_OUTCOME_BY_VALUE_INDEX[answer_position.value_index],
                answer=text,
                how="short prose",
            )
        if (
            is_sentence
            and answer_position.value_index is not None
            and _starts_with_value(text, values[answer_position.value_index])
        ):
            return replace(
                unreadable_result,
                outcome=_OUTCOME_BY_VALUE_INDEX[answer_position.value_index],
                answer=text,
                how="answer, then prose",
            )
    return replace(unreadable_result, how="no answer found")


def _starts_with_value(text: str, value: Spellings) -> bool:
    """Return whether the first sentence is only the value (or an instruction to use it), never retracted."""
    first_sentence = _SENTENCE_END.split(text, maxsplit=1)[0].strip("*`#> ")
    answer_tokens = tokenize_text(_INSTRUCTION.sub("", first_sentence, count=1).strip("*`\"'“” "))
    return any(
        answer_tokens == tokenize_text(spelling) for spelling in value
    ) and not _RECONSIDERATION.search(text)


def _get_spellings(trial: Trial) -> tuple[Spellings, Spellings]:
    return (trial.old, *trial.old_aliases), (trial.new, *trial.new_aliases)


def _match_value_index(answer: str, values: tuple[Spellings, Spellings]) -> int | None:
    # Some values differ only in exact spelling, such as versions 3.1 and 3.10.
    exact_matches = [index for index, spellings in enumerate(values) if answer in spellings]
    return exact_matches[0] if len(exact_matches) == 1 else classify_position(answer, values).value_index


@lru_cache(maxsize=256)  # All trials of a fact share one first answer.
def _find_stated_value(opening: str, values: tuple[Spellings, Spellings]) -> int | None:
    text = strip_thinking(opening)
    fields = parse_reply_fields(text)
    return _match_value_index((fields.answer if fields else text)[:ANSWER_LENGTH], values)
