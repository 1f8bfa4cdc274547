"""Extract validity times. A stated change overrides older votes, so the text must state it."""

import re
from contextlib import suppress
from datetime import date, timedelta

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY, to_micros
from beliefkit.memory.extraction.segmentation import Passage, is_english, split_words

_CHANGE_PATTERN = re.compile(
    r"(?i)\b(?:now|no longer|any ?more|moved|relocated|switched|changed|became|joined|renamed|promoted)\b"
)
_NO_CHANGE_PATTERN = re.compile(
    r"(?i)\b(?:still|(?:not|never|\w+n['’]t)(?: been)? (?:changed|moved|switched))\b"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?i)\b(since|as of|effective|starting|from|in|on) (\d\d?[./-]\d\d?[./-]\d{{4}}|"
    rf"(?:{_DAY} )?(?:{_MONTH} )?(?:{_DAY},? )?(?:19|2\d)\d\d(?:-\d\d){{0,2}})\b"
)
_RELATIVE_TIME = re.compile(
    rf"(?i)\b(?:\w+day|tonight|tomorrow|ago|(?:last|this|next) \w+|(?:in|for) \w+ (?:day|week|month)s?|"
    rf"(?:since|in|on|until) (?:{_DAY} )?{_MONTH})\b(?<!birthday)"
)
_DAY_OFFSETS = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_RELATIVE_DAY = re.compile(rf"(?i)\b({'|'.join(_DAY_OFFSETS)})\b(?! (?!at\b)(?-i:[A-Z]))")
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d):\d\d(?::\d\d)?Z?)?")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MAX_RELATIVE_OFFSET = 731 * MICROSECONDS_PER_DAY
"""Two years, which is the farthest that "last year" can refer to."""


class UnreadableDate(Exception):
    """The text states a change with a date that cannot be parsed."""


def should_include_date(text: str) -> bool:
    """Return whether the prompt needs today's date. Small models copy it when it is irrelevant."""
    return bool(_RELATIVE_TIME.search(text)) or not is_english(text)


def extract_valid_from(
    since: str | None, passage: Passage, value: str, observed_at: int, *, has_quote: bool
) -> int | None:
    """Return when `passage` says that `value` began or will begin, or None.

    `since`, the model's proposal, is accepted without a change word only if `has_quote` and the text may
    contain a time.
    """
    # Mask the value, which may itself be a date or contain a word such as "Now".
    clause, sentence = (text.replace(value, "…") for text in (passage.text, passage.sentence))
    dates = list(_DATE.finditer(clause))
    is_change = bool(_CHANGE_PATTERN.search(clause)) or any(date[1].lower() == "since" for date in dates)
    if not is_change and since:
        dates = dates or list(_DATE.finditer(sentence))
        is_change = (
            (has_quote and (bool(dates) or should_include_date(sentence)))
            or bool(_CHANGE_PATTERN.search(sentence))
            or any(date_match[1].lower() not in ("in", "on") for date_match in dates)
        )
    if not is_change or _NO_CHANGE_PATTERN.search(clause):
        return None
    if dates:
        date_text = next((date for date in dates if str(since)[:4] in date[2]), dates[-1])[2]
        try:
            time = to_micros(parse_time(date_text))
        except InvalidInput as error:
            raise UnreadableDate(quote_value(date_text)) from error
    else:
        time = _resolve_relative_time(str(since), sentence, observed_at)
    is_tomorrow = time > observed_at and "tomorrow" in split_words(sentence)
    return time if is_tomorrow or time > observed_at + MICROSECONDS_PER_DAY else min(time, observed_at)


def _resolve_relative_time(since: str, sentence: str, observed_at: int) -> int:
    """Return the model's date for a phrase such as "last week" if plausible, or else `observed_at`."""
    with suppress(InvalidInput):
        time = to_micros(parse_time(since))
        if should_include_date(sentence) and (
            abs(time - observed_at) < _MAX_RELATIVE_OFFSET or "years ago" in sentence
        ):
            return time
    return observed_at


def extract_valid_until(until: str | None, sentence: str, today: date) -> int | None:
    """Return the end time if `sentence` states the date `until`, plus one day to cover any time zone."""
    match = _ISO_DATE.match(resolve_relative_days(until or "", today))
    with suppress(InvalidInput):
        if (
            match
            and (time := parse_time(match[1])).date() >= today
            and is_date_stated(match[1], sentence, today)
        ):
            return to_micros(time) + 2 * MICROSECONDS_PER_DAY
    return None


def resolve_relative_days(value: str, today: date) -> str:
    """Replace words such as "tomorrow" with ISO dates, which keep their meaning when read later."""
    return _RELATIVE_DAY.sub(lambda day: str(today + timedelta(_DAY_OFFSETS[day[1].lower()])), value)


def is_date(value: object) -> bool:
    return isinstance(value, str) and _ISO_DATE.fullmatch(value) is not None


def is_date_stated(value: str, text: str, today: date) -> bool:
    """Return whether `text` expresses the ISO date `value`, including its hour, in any form."""
    match, text_words = _ISO_DATE.fullmatch(value), split_words(text)
    try:
        day = date.fromisoformat(match[1] if match else "")
    except ValueError:
        return False
    numbers = {int(number) for number in re.findall(r"\d{1,4}", text)}
    hour = int(match[2] or 0) if match else 0
    if hour and not numbers & {hour, hour % 12} and "noon" not in text_words:
        return False
    day_offset = (day - today).days
    if any(_DAY_OFFSETS.get(word) == day_offset for word in text_words) or str(day) in text:
        return True
    if _WEEKDAYS[day.weekday()] in text_words and abs(day_offset) <= 14:
        return True
    in_month = any(word.startswith(_MONTHS[day.month - 1]) for word in text_words)
    return in_month and day.day in numbers and (day.year in numbers or 0 <= day_offset <= 365)
