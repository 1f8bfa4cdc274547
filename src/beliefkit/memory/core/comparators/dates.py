"""Comparator for dates in any supported format."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any

from beliefkit.common.errors import InvalidInput
from beliefkit.common.time_parser import DateOrder, format_time, parse_time
from beliefkit.memory.core.comparators.text import Comparator, fold_scalar

_SERIAL_DATE_PATTERN = re.compile(r"[1-7][0-9]{4}(\.[0-9]{1,20})?")
"""Matches a spreadsheet serial date from 1927 to 2119, as found in an unformatted cell."""
_ISO_DATE_PATTERN = re.compile(
    r"[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    r"|(?:0[13578]|1[02])-31)"
)
"""Matches the ISO dates that are valid in every year, and so need no parsing."""
_SERIAL_DATE_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class DateComparator(Comparator):
    type_name = "date"

    def __init__(self, order: DateOrder | None, **text_options: Any) -> None:
        self._order = order
        super().__init__(**text_options)

    def can_parse(self, value: Any) -> bool:
        if type(value) is str and _ISO_DATE_PATTERN.fullmatch(value):
            return True
        return isinstance(value, str | int | float) and self._parse_date(value) is not None

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Write a full date in ISO 8601. A year, a month and a value with a time of day are unchanged."""
        return [
            value
            if type(value) is str and value[4:5] == "-" and len(value) >= 10
            else self._format_date(value)
            for value in values
        ]

    def _format_date(self, value: Any) -> Any:
        if not isinstance(value, str | int | float) or not (timestamp := self._parse_date(value)):
            return value
        text = fold_scalar(value)
        is_full_date = _SERIAL_DATE_PATTERN.fullmatch(text) or _count_date_parts(text) == 3
        is_midnight = timestamp.time() == time() and ":" not in text
        return timestamp.date().isoformat() if is_full_date and is_midnight else value

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        return [
            f"{value}T00:00:00Z" if type(value) is str and _ISO_DATE_PATTERN.fullmatch(value) else None
            for value in values
        ]

    def _normalize_scalar(self, value: Any) -> str:
        if type(value) is str and _ISO_DATE_PATTERN.fullmatch(value):
            return f"{value}T00:00:00Z"
        timestamp = self._parse_date(value)
        return format_time(timestamp) if timestamp else super()._normalize_scalar(value)

    def _parse_date(self, value: str | float) -> datetime | None:
        text = value if isinstance(value, str) else fold_scalar(value)
        if _SERIAL_DATE_PATTERN.fullmatch(text):
            return _SERIAL_DATE_EPOCH + timedelta(seconds=round(float(text) * 86_400))
        try:
            return parse_time(text, self._order)
        except InvalidInput:
            return None

    def score_detail(self, value: Any) -> tuple[int, ...]:
        """Rank a full date above a month or a year."""
        if not self.can_parse(value):
            return (0, *super().score_detail(value))
        return (_count_date_parts(fold_scalar(value)),)


def _count_date_parts(text: str) -> int:
    return 3 if re.fullmatch(r"\d{8}", text) else min(3, len(re.findall(r"\d+|[^\W\d]+", text)))
