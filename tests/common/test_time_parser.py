from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefkit.common.errors import InvalidInput
from beliefkit.common.time_parser import format_time, parse_time

TIME_FORMATS = {
    "2025-03-04T00:00:00Z": [
        *("2025-03-04", " 2025-03-04 ", "2025/03/04", "2025.3.4", "2025-3-4", "20250304", "2025年3月4日"),
        *("4 Mar 2025", "March 4, 2025", "04-Mar-2025", "4th March 2025", "Tuesday, March 4, 2025"),
        *("2025-03-04 UTC", "04MAR2025", date(2025, 3, 4)),
    ],
    "2025-03-25T00:00:00Z": ["25/03/2025", "25.03.2025", "3/25/2025", "25-3-2025", "25. 3. 2025"],
    "2025-03-25T14:05:00Z": [
        *("2025-03-25T14:05", "2025-03-25t14:05:00z", "2025-03-25 16:05:00+02:00", "20250325T140500Z"),
        *("3/25/2025 2:05 PM", "3/25/2025, 2:05:00\u202fpm", "25.03.2025 14:05", "2025-03-25 14:05:00 UTC"),
        *("Tue, 25 Mar 2025 09:05:00 -0500", "Tue, 25 Mar 2025 14:05:00 GMT", "2025-03-25 16:05 UTC+2"),
        "Tue Mar 25 2025 15:05:00 GMT+0100 (Central European Standard Time)",
        datetime(2025, 3, 25, 15, 5, tzinfo=timezone(timedelta(hours=1))),
    ],
    "2020-01-01T00:00:00Z": ["2020", "01/01/2020"],
    "2020-03-01T00:00:00Z": ["2020-03", "March 2020"],
}


@pytest.mark.parametrize(
    ("raw_time", "iso"), [(typed, iso) for iso in TIME_FORMATS for typed in TIME_FORMATS[iso]]
)
def test_supported_time_formats(raw_time, iso):
    assert format_time(parse_time(raw_time)) == iso


@pytest.mark.parametrize(
    ("raw_time", "cause"),
    [
        ("03/04/2025", "3 April or 4 March 2025.*2025-04-03 or 2025-03-04.*date_order='dmy'"),
        ("03.04.2025 10:00", "ambiguous"),
        *(
            (raw_time, "four-digit year")
            for raw_time in ("25/03/25", "04-Mar-25", "March 4", "4 Mar 25 1:00 +2025")
        ),
        *((raw_time, "is a number") for raw_time in ("45720", "45720.5", "1741046400", "1701011200000")),
        ("2025-03-04 10:00 CST", "abbreviation 'CST'"),
        *(
            (raw_time, "not a valid")
            for raw_time in ("", "soon", "Monday", "10:30", "2025-02-30", "13/13/2025")
        ),
        *((raw_time, "not a valid") for raw_time in ("0001-01-01T00:00+02:00", "2025-03-04+02:00", "0000")),
        (45720, "not a date"),
    ],
)
def test_ambiguous_or_invalid_time_is_rejected(raw_time, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_time(raw_time)


def test_date_order_disambiguates_and_is_enforced():
    assert parse_time("03/04/2025", order="dmy").date() == date(2025, 4, 3)
    assert parse_time("03/04/2025", order="mdy").date() == date(2025, 3, 4)
    assert parse_time("2025/03/04", order="dmy").date() == date(2025, 3, 4)
    with pytest.raises(InvalidInput, match="order mdy"):
        parse_time("25/03/2025", order="mdy")


@given(st.datetimes(timezones=st.just(UTC)))
def test_formatted_time_round_trips(timestamp):
    assert parse_time(format_time(timestamp)) == timestamp


TEXT_FRAGMENTS = ["2025", "03", "4", "Mar", "9" * 30, "PM", "UTC", "EST", "nan", "²", "٣", *"-/.:+, TZ\0"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=12).map("".join))
def test_any_text_gives_utc_time_or_invalid_input(text):
    with suppress(InvalidInput):
        assert parse_time(text).tzinfo is UTC
