from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from beliefkit import InvalidInput
from beliefkit.common.number_parser import delocalize_number, get_locale_separators, parse_amount

EXPECTED_AMOUNTS = {
    "1.200,50": "1200.5",
    "1 200": "1200",
    "1\u202f200,5": "1200.5",
    "1'200": "1200",
    "1’200.5": "1200.5",
    "1,23,456": "123456",
    "1,200": "1200",
    "1.200": "1.2",
    "1.200.000": "1200000",
    "0,125": "0.125",
    "(500)": "-500",
    "−5": "-5",
    "12,5 %": "0.125",
    "1.5e3": "1500",
    "١٢٫٥": "12.5",
    ".5": "0.5",
    "-$5": "-5 USD",
    "$-5": "-5 USD",
    "($1,200.50)": "-1200.5 USD",
    "100,- €": "100 EUR",
    "EUR 7": "7 EUR",
    "R$ 9,90": "9.9 BRL",
    "$5 CAD": "5 CAD",
    "¥100": "100 JPY",
    "40kg": "40 kg",
    "12 km2": "12 km²",
    "-3 °C": "-3 °c",
}


@pytest.mark.parametrize(("text", "expected"), EXPECTED_AMOUNTS.items())
def test_formatted_amount_is_parsed(text, expected):
    number, _, unit = expected.partition(" ")
    assert parse_amount(text) == (Decimal(number), unit or None)


def test_non_numeric_text_is_not_parsed():
    texts = ["", "N/A", "5k", "3 M", "1.2 million", "1-268", "3.4.1999", "1,2,3", "12 34", "--5", "(5", "5)"]
    texts += ["nan", "inf", "1_000", "$5 €", "1,200 300", "030 123 456", "<5", "~5", "9" * 1000 + " kg", "5²"]
    assert [text for text in texts if parse_amount(text)] == []


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from(["en", "de", "fr", "de-AT", "pt_BR", "en_IN", "sv", "ru", "es", "nl", "pl"]),
)
def test_localized_number_round_trips(number, locale):
    separators, babel_locale = get_locale_separators(locale), locale.replace("-", "_")
    assert (
        Decimal(delocalize_number(format_decimal(number, locale=babel_locale), separators).replace("−", "-"))
        == number
    )
    assert parse_amount(format_currency(number, "EUR", locale=babel_locale), separators.decimal) == (
        number,
        "EUR",
    )


@given(st.text("0123456789.,' -+()%$€e²٣", max_size=12))
def test_parser_never_raises(text):
    amount = parse_amount(text)
    assert amount is None or amount.number.is_finite()


@pytest.mark.parametrize("locale", ["german", "", "xx_YY", "../en", "\x00", 5])
def test_unknown_locale_is_rejected(locale):
    with pytest.raises(InvalidInput, match="no locale"):
        get_locale_separators(locale)
