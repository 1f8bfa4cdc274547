"""Parse typed and spreadsheet dates and times to UTC, rejecting ambiguous input."""

import re
from datetime import UTC, date, datetime
from typing import Literal

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter

DateOrder = Literal["dmy", "mdy"]

_FORMAT_HINT = "Write it like 2025-03-04 or 2025-03-04T14:30:00+01:00."
_MAX_TEXT_LENGTH = 100
# These patterns are compiled on first use, since ISO input does not need them.
_YEAR_OR_MONTH = r"(\d{4})(?:[-/](\d\d?))?"
_COMPACT_ISO = r"\d{8}(T.+)?"
_NUMERIC_DATE = r"(\d{1,4}) ?[-/. 年] ?(\d\d?) ?[-/. 月] ?(\d{1,4})[.日]?((?:[ ,T].*)?)"
_OFFSET = r"(?<=:\d\d) ?[+-]\d{4}"
_MONTH_NAME = r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"


def parse_time(value: str | datetime | date, order: DateOrder | None = None) -> datetime:
    """Parse `value` as a UTC datetime. Naive input is UTC, and a date, month or year means its start.

    `order` specifies whether the day or the month comes first in a date such as 03/04/2025.

    Raises:
        InvalidInput: For an ambiguous date without `order`, a two-digit year, a serial number or a time zone
            abbreviation.
    """
    try:
        if isinstance(value, datetime):
            if value.tzinfo is UTC:
                return value
            timestamp = value
        elif isinstance(value, str):
            timestamp = _parse_text(value, order)
        elif isinstance(value, date):
            timestamp = datetime(value.year, value.month, value.day, tzinfo=UTC)
        else:
            raise InvalidInput(f"{quote_value(value)} is not a date or time. {_FORMAT_HINT}")
        return timestamp.replace(tzinfo=UTC) if timestamp.utcoffset() is None else timestamp.astimezone(UTC)
    except InvalidInput:
        raise
    except (ValueError, ArithmeticError) as error:
        order_note = f" in the order {order}" if order else ""
        raise InvalidInput(
            f"{quote_value(value)} is not a valid date or time{order_note}. {_FORMAT_HINT}"
        ) from error


def format_time(timestamp: datetime) -> str:
    """Format as ISO 8601 in UTC with a `Z` suffix. Fractional seconds appear only if nonzero."""
    return parse_time(timestamp).isoformat().removesuffix("+00:00") + "Z"


def _parse_text(raw_text: str, order: DateOrder | None) -> datetime:
    if len(raw_text.strip()) > _MAX_TEXT_LENGTH:
        raise ValueError("too long")
    # `fromisoformat` accepts any separator after the date, so it would misread 2025-03-04+02:00.
    if raw_text[4:5] == "-" and raw_text[10:11] in "Tt ":
        try:
            return datetime.fromisoformat(raw_text.upper())
        except ValueError:
            pass
    text = " ".join(raw_text.split())
    if match := re.fullmatch(_YEAR_OR_MONTH, text):
        return datetime(int(match[1]), int(match[2] or 1), 1, tzinfo=UTC)
    if re.fullmatch(_COMPACT_ISO, text):
        return datetime.fromisoformat(text)
    if match := re.fullmatch(_NUMERIC_DATE, text):
        day = _parse_numeric_date(text, match[1], match[2], match[3], order)
        return _combine_date_and_time(day, match[4].lstrip(" ,T"))
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        raise InvalidInput(
            f"{quote_value(text)} is a number, perhaps a spreadsheet's day count or Unix time, and not a "
            "date. Format the cell as a date, or write it like 2025-03-04."
        )
    if not re.search(_MONTH_NAME, text):
        raise ValueError("no date")
    timestamp = _parse_with_dateutil(text)
    if not re.search(rf"(?<!\d){timestamp.year:04}(?!\d)", re.sub(_OFFSET, "", text)):
        raise _build_short_year_error(text)
    return timestamp


def _parse_numeric_date(text: str, first: str, middle: str, last: str, order: DateOrder | None) -> date:
    if len(first) == 4:
        return date(int(first), int(middle), int(last))
    if len(last) != 4:
        raise _build_short_year_error(text)
    year, first_number, second_number = int(last), int(first), int(middle)
    if order is None and first_number != second_number and max(first_number, second_number) <= 12:
        day_first, month_first = (
            date(year, second_number, first_number),
            date(year, first_number, second_number),
        )
        raise InvalidInput(
            Message(
                f"{quote_value(text)} is ambiguous: it is {first_number} {day_first:%B} or {second_number} "
                f"{month_first:%B} {year}. Write it as {day_first} or {month_first}, or import with ",
                Parameter("date_order", "dmy"),
                " or ",
                Parameter("date_order", "mdy"),
                ".",
            )
        )
    return (
        date(year, second_number, first_number)
        if order == "dmy" or (order is None and first_number > 12)
        else date(year, first_number, second_number)
    )


def _combine_date_and_time(day: date, time_text: str) -> datetime:
    if re.fullmatch(r"(\d\d:\d\d(:\d\d)?)?", time_text):
        return datetime.fromisoformat(f"{day}T{time_text or '00:00'}")
    if time_text in ("UTC", "GMT", "Z"):
        return _combine_date_and_time(day, "")
    if not re.match(r"(?i)(at )?\d\d?(:\d| ?[ap]\.?m)", time_text):
        raise ValueError("no time of day")
    return _parse_with_dateutil(f"{day} {time_text}")


def _parse_with_dateutil(text: str) -> datetime:
    from dateutil import parser

    def resolve_zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise InvalidInput(
                f"The zone abbreviation {quote_value(name)} can mean different offsets. "
                f"Replace it with its offset from UTC, such as -05:00."
            )
        return offset

    # dateutil follows POSIX and reads UTC+2 as two hours behind UTC. Users mean two hours ahead.
    text = re.sub(r"(?i)(?:UTC|GMT) ?([+-][\d:]+)(?: \(.*\))?", r" \1", text)
    # Default to year 1, so that the caller can detect a missing year.
    return parser.parse(text, default=datetime(1, 1, 1), tzinfos=resolve_zone)  # noqa: DTZ001


def _build_short_year_error(text: str) -> InvalidInput:
    return InvalidInput(f"{quote_value(text)} has no four-digit year. {_FORMAT_HINT}")
