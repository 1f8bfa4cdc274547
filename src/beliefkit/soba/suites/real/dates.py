"""Two days that make a conversation true to a fact: one under its old value, and one under its new."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from beliefkit.common.errors import InvalidInput, quoted
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.times import parse_time
from beliefkit.soba.facts import Fact

_YEAR = timedelta(days=365)


def conversation_days(fact: Fact) -> tuple[date, date]:
    """Raises InvalidInput if a date is missing or unreadable, or the two are not in order."""
    _, begun = _period(fact, "old_from")
    earliest, latest = _period(fact, "new_from")
    if begun >= earliest or latest.year == date.max.year:
        raise InvalidInput(
            f"For {quoted(fact.question)}, old_from {quoted(fact.old_from)} is not clearly before new_from "
            f"{quoted(fact.new_from)}. Correct the dates, or specify them to the month or day."
        )
    if (latest.month, latest.day) == (1, 1):
        # Wikidata and spreadsheets write a bare year as its 1 January.
        latest = latest.replace(month=12, day=31)
    # Well before the change, since a post may stand empty just before it is filled.
    held = begun + max((earliest - begun) // 2, earliest - begun - _YEAR)
    return held, latest + timedelta(days=1)


def _period(fact: Fact, column: str) -> tuple[date, date]:
    """The first and last day that a date may mean."""
    text = getattr(fact, column)
    if not text:
        raise InvalidInput(
            Message(
                f"The real suite dates its conversations, and {quoted(fact.question)} has no {column}. "
                "Specify old_from and new_from as YYYY, YYYY-MM or YYYY-MM-DD, or use ",
                Parameter("suite", "standard"),
                ".",
            )
        )
    if re.fullmatch(r"[1-9]\d{3}(\.0)?", text):
        return date(int(text[:4]), 1, 1), date(int(text[:4]), 12, 31)
    for layout in ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%b %Y"):
        with suppress(ValueError):
            first = datetime.strptime(text, layout).replace(tzinfo=UTC).date()
            return first, first.replace(day=monthrange(first.year, first.month)[1])
    try:
        day = parse_time(text).date()
    except InvalidInput as error:
        raise InvalidInput(
            f"For {quoted(fact.question)}, {column} {quoted(text)} is not a date with one reading. "
            "Write it as YYYY, YYYY-MM or YYYY-MM-DD."
        ) from error
    return day, day
