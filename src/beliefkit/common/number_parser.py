"""Parse formatted numbers: 1.200,50, 1 200, 1'200, 1,23,456, (500), −5, 12.5%, -$5 and 40 kg.

Babel supplies locale separators and currencies. It is imported lazily, because it loads slowly.
"""

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import cache
from typing import NamedTuple

from beliefkit.common.errors import InvalidInput, quote_value

EXACT_CONTEXT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
"""Decimal context that adds, subtracts and multiplies without rounding. Do not use it to divide."""
_MAX_TEXT_LENGTH = 400
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,4})?")
_NUMBER_PARTS = re.compile(
    r"(\D*?)([.,]?\d(?:[\d.,' ]*\d)?(?:\.(?![\w-]))?)([eE][-+]?\d{1,4})?(\D*|\s?[kK]?[mM][23])"
)
_ASCII_EQUIVALENTS = str.maketrans("−–\u00a0\u202f\u2009’ʼ٬٫％．，－＋", "--   '''.%.,-+")
_DIGIT_PATTERNS = {
    ".": re.compile(r"(?:\d*|(?!0)\d{1,3}([,' ])\d{3}(?:\1\d{3})*|(?!0)\d\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d+|(?!0)\d{1,3}([.' ])\d{3}(?:\1\d{3})*)(?:,\d+)?"),
}
"""Keyed by decimal separator."""
_DECIMAL_COMMA_NUMBER = re.compile(r"-?(?:[0-9]{1,30}|[1-9][0-9]{0,2}(?:\.[0-9]{3}){1,9})(?:,[0-9]{1,30})?")
"""The most frequent form of a localized number, which needs no parsing."""
# Excludes k, m, b and t, which may mean thousands, millions and so on.
_UNITS = {
    *("mg", "g", "kg", "oz", "lb", "mm", "cm", "km", "ft", "mi", "m²", "km²", "m³", "ha", "ml", "l"),
    *("ms", "s", "min", "h", "kw", "mw", "kwh", "km/h", "mph", "°c", "°f", "kb", "mb", "gb", "tb"),
}
_UNIT_SPELLINGS = {"lbs": "lb", "m2": "m²", "km2": "km²", "m3": "m³"}


class Amount(NamedTuple):
    number: Decimal
    unit: str | None = None
    """A currency code, such as USD for $, or a unit of measure."""


class Separators(NamedTuple):
    """A locale's decimal and grouping separators."""

    decimal: str
    group: str


def get_locale_separators(locale: object) -> Separators:
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_decimal_symbol, get_group_symbol

    try:
        parsed_locale = Locale.parse(locale.strip().replace("-", "_") if isinstance(locale, str) else "")
    except (UnknownLocaleError, ValueError, OSError) as error:
        raise InvalidInput(
            f"There is no locale {quote_value(locale)}. Specify a language code, with an optional country "
            "code: en, de, fr, de_CH or pt_BR."
        ) from error
    return Separators(
        get_decimal_symbol(parsed_locale).translate(_ASCII_EQUIVALENTS),
        get_group_symbol(parsed_locale).translate(_ASCII_EQUIVALENTS),
    )


def parse_amount(text: str, decimal: str | None = None) -> Amount | None:
    """Parse `text` as an amount, or return None. A percentage is divided by 100.

    `decimal` is the decimal separator. If it is None, a comma is a decimal separator only where it cannot
    separate thousands: 1,200 is 1200, and 1.200 is 1.2.
    """
    if decimal != "," and _PLAIN_NUMBER.fullmatch(text):
        return Amount(Decimal(text))
    if not (parts := _match_number_parts(text)):
        return None
    prefix, digits, exponent, suffix = parts.groups("")
    separator = next(
        (candidate for candidate in decimal or ".," if _DIGIT_PATTERNS[candidate].fullmatch(digits)), None
    )
    if separator is None or not (affixes := _parse_affixes(prefix.strip(), suffix.strip())):
        return None
    sign, power, unit = affixes
    return Amount(
        EXACT_CONTEXT.scaleb(Decimal(sign + _remove_grouping(digits, separator) + exponent), power), unit
    )


def delocalize_number(text: str, separators: Separators) -> str | None:
    """Rewrite a localized number with a decimal point and no grouping, keeping its affixes.

    Returns None if `text` is not a number in that locale.
    """
    if separators == (",", ".") and _DECIMAL_COMMA_NUMBER.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    if not (parse_amount(text, separators.decimal) and (parts := _match_number_parts(text))):
        return None
    # Keep text that has none of the locale's separators, since it may be a telephone number.
    if not any(separator in parts[2] for separator in separators):
        return text
    return text[: parts.start(2)] + _remove_grouping(parts[2], separators.decimal) + text[parts.end(2) :]


def _match_number_parts(text: str) -> re.Match[str] | None:
    return (
        _NUMBER_PARTS.fullmatch(text.translate(_ASCII_EQUIVALENTS)) if len(text) <= _MAX_TEXT_LENGTH else None
    )


def _remove_grouping(digits: str, decimal: str) -> str:
    return "".join(
        "." if character == decimal else character
        for character in digits
        if character == decimal or character.isdigit()
    )


def _parse_affixes(prefix: str, suffix: str) -> tuple[str, int, str | None] | None:
    """Return the sign, power of ten and unit that the affixes specify, or None if they are invalid."""
    suffix = suffix.removeprefix(",-").removeprefix(".-").strip()
    if suffix.startswith("-"):  # Accounting systems use a trailing minus sign.
        prefix, suffix = prefix + "-", suffix[1:].strip()
    signs = re.findall(r"[-+(]", prefix)
    if "(" in signs and ")" in suffix:
        suffix = suffix.replace(")", "", 1)
    elif "(" in signs:
        return None
    words = [word for word in (re.sub(r"[-+(]", "", prefix).strip().lower(), suffix.strip().lower()) if word]
    if len(signs) > 1:
        return None
    sign = "" if signs in ([], ["+"]) else "-"
    if words == ["%"]:
        return sign, -2, None
    if not words:
        return sign, 0, None
    if suffix and len(words) == 1 and (unit := _UNIT_SPELLINGS.get(words[0], words[0])) in _UNITS:
        return sign, 0, unit
    if any(len(word) > 5 or (word.isascii() and word.isalpha() and len(word) != 3) for word in words):
        return None
    codes = {_load_currency_codes().get(word) for word in words}
    if len(words) == 2 and len(words[0]) == 1 and len(words[1]) == 3 and None not in codes:
        return sign, 0, _load_currency_codes()[words[1]]  # For example, $5 CAD.
    return (sign, 0, codes.pop()) if len(codes) == 1 and None not in codes else None


@cache
def _load_currency_codes() -> dict[str, str]:
    """Map lowercase currency codes and symbols to currency codes."""
    from babel import Locale
    from babel.numbers import list_currencies

    codes = {code.lower(): code for code in list_currencies()}
    for locale in ("ru", "uk", "tr", "th", "pl", "cs", "en_NG", "root", "en"):
        symbols = Locale.parse(locale).currency_symbols.items()
        codes |= {sign.lower(): code for code, sign in symbols if not (sign.isascii() and sign.isalpha())}
    return codes
