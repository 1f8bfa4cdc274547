"""Comparators for typed numbers: plain numbers, money, coordinates and measurements with units."""

import re
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import cache, lru_cache
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.number_parser import EXACT_CONTEXT, Amount, parse_amount
from beliefkit.memory.core.comparators.numbers import (
    NumberComparator,
    QuantityComparator,
    Tolerance,
    parse_value_amount,
)

_MAX_EXPONENT = 100
_MAGNITUDE = re.compile(r"(.{0,40}?[0-9]) ?([kKMBmb]|(?i:mn|bn|thousand|million|billion|trillion))\b(.{0,6})")
_POWERS = {
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mn": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
_PLAIN_MEASUREMENT = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?([a-z]{1,3})")
_ANGLE = re.compile(
    r"([NSEW]?) ?(-?)(\d{1,3}(?:\.\d{1,20})?) ?(?:[°º] ?(?:(\d\d?(?:\.\d{1,20})?) ?['′] ?"
    r"(?:(\d\d?(?:\.\d{1,20})?) ?(?:[\"″]|''))?)?)? ?([NSEW]?)"
)
_MEASUREMENT = re.compile(r"([-+−]?[0-9.][0-9.,' ]{0,40}?) ?(°?[^\W\d_]{1,20}[23²³]?(?:/[a-zA-Z]{1,10})?)\.?")
_CONVERSION_CONTEXT = Context(prec=12)
_CONVERTED_DIGITS = Context(prec=6)
_UNIT_NAMES = {
    "mg": "milligram milligrams",
    "g": "gram grams gr",
    "kg": "kilogram kilograms kgs",
    "oz": "ounce ounces",
    "lb": "pound pounds lbs",
    "tonne": "tonnes",
    "mm": "millimeter millimeters millimetre millimetres",
    "cm": "centimeter centimeters centimetre centimetres",
    "m": "meter meters metre metres",
    "km": "kilometer kilometers kilometre kilometres",
    "inch": "in inches",
    "ft": "foot feet",
    "mi": "mile miles",
    "m²": "m2 sqm",
    "km²": "km2 sqkm",
    "ft²": "ft2 sqft",
    "hectare": "ha hectares",
    "acre": "acres",
    "m³": "m3",
    "ml": "",
    "cl": "",
    "l": "liter liters litre litres",
    "ms": "",
    "s": "sec second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "kW": "",
    "kWh": "",
    "km/h": "kph kmh",
    "mph": "",
    "°C": "celsius",
    "°F": "fahrenheit",
    "kB": "",
    "MB": "",
    "GB": "",
    "TB": "",
    "MHz": "",
    "GHz": "",
}
COMMON_UNITS = {
    spelling: symbol for symbol, names in _UNIT_NAMES.items() for spelling in (symbol.lower(), *names.split())
}
"""The Pint symbol of each lower-case spelling that identifies a measurement without loading Pint."""
_UNIT_SIZES = (
    {"mg": 1, "g": 10**3, "kg": 10**6, "tonne": 10**9},
    {"mm": 1, "cm": 10, "m": 10**3, "km": 10**6},
    {"ml": 1, "cl": 10, "l": 10**3, "m³": 10**6},
    {"kB": 1, "MB": 10**3, "GB": 10**6, "TB": 10**9},
)
"""The relative sizes of the metric units of each dimension. Loading Pint takes about a second."""
_DEFAULT_UNITS = ("kg", "cm", "m²", "l", "s", "kW", "kWh", "km/h", "°C", "GB")
"""One unit for each dimension, from those that `parse_amount` reads in a token."""


def parse_abbreviated_amount(value: Any, *, is_money: bool = False) -> Amount | None:
    """Parse an amount such as 1.2M or $3 billion. A lower-case m or b is a magnitude only in money."""
    if not (isinstance(value, str) and (match := _MAGNITUDE.fullmatch(value))):
        return None
    amount = parse_amount(match[1] + match[3])
    if not amount or "%" in value or (match[2] in ("m", "b") and not (is_money or amount.unit)):
        return None
    return amount._replace(number=EXACT_CONTEXT.scaleb(amount.number, _POWERS[match[2].lower()]))


def _format_amount(number: Decimal, unit: str | None = None) -> str:
    return f"{number:f} {unit}" if unit else f"{number:f}"


def _find_currency_symbol(text: str) -> str:
    """Return the symbol of an amount that has no currency code, such as $ or CA$, or an empty string."""
    match = None if re.search(r"\b[A-Za-z]{3}\b", text) else re.search(r"[A-Z]{0,2}[$£¥\u20a0-\u20c0]", text)
    return match[0] if match else ""


class PlainNumberComparator(NumberComparator):
    """Also reads magnitudes, so that 1.2M is 1200000."""

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Write each number with no grouping or magnitude, and each currency as the column first does."""
        symbols: dict[str | None, str] = {None: ""}
        return [self._format_text(value, symbols) if type(value) is str else value for value in values]

    def _format_text(self, text: str, symbols: dict[str | None, str]) -> str:
        if text.replace(".", "", 1).isdecimal() or "%" in text or not (amount := self._parse_amount(text)):
            return text
        if abs(amount.number.adjusted()) >= _MAX_EXPONENT:
            return text
        # A symbol is not replaced by a code, since many currencies are written with $.
        if symbol := symbols.setdefault(amount.unit, _find_currency_symbol(text)):
            return f"{'-' * (amount.number < 0)}{symbol}{amount.number.copy_abs():f}"
        return _format_amount(*amount)

    def _parse_amount(self, value: Any) -> Amount | None:
        return parse_value_amount(value) or parse_abbreviated_amount(value)


class MoneyComparator(PlainNumberComparator):
    type_name = "monetary amount"

    def _parse_amount(self, value: Any) -> Amount | None:
        return parse_value_amount(value) or parse_abbreviated_amount(value, is_money=True)


class CoordinateComparator(PlainNumberComparator):
    """Compares a latitude or longitude exactly, in decimal degrees."""

    type_name = "coordinate"

    def _parse_amount(self, value: Any) -> Amount | None:
        return parse_angle(value) or parse_value_amount(value)


def parse_angle(value: Any) -> Amount | None:
    """Parse an angle with a degree sign or a hemisphere. Minutes and seconds give six decimal places."""
    if not (isinstance(value, str) and not value[-1:].isdigit() and (match := _ANGLE.fullmatch(value))):
        return None
    prefix, sign, degrees, minutes, seconds, suffix = match.groups("")
    number = Decimal(degrees)
    if minutes:
        number = round(number + Decimal(minutes) / 60 + Decimal(seconds or 0) / 3600, 6).normalize()
    return Amount(-number if sign or prefix + suffix in ("S", "W") else number)


class MeasurementComparator(QuantityComparator):
    """Converts measurements to `unit`, which is also the unit of a bare number.

    Without `unit`, each dimension has a default one.
    """

    type_name = "measurement"

    def __init__(self, tolerance: Tolerance, unit: str | None = None, **text_options: Any) -> None:
        self._unit = unit
        super().__init__(tolerance, **text_options)

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Convert to `unit`. Write it after each number, unless the column starts with a bare number."""
        measurements = list(map(split_measurement, values))
        symbols = [parsed and parsed.unit for parsed in measurements]
        if not (self._unit and any(symbols)):
            return PlainNumberComparator().format_values(values)
        suffix, results = self._unit if symbols[0] or not self.can_parse(values[0]) else None, []
        for value, parsed, symbol in zip(values, measurements, symbols, strict=True):
            amount = self._convert_measurement(value, parsed)
            if amount and not amount.unit and abs(amount.number.adjusted()) < _MAX_EXPONENT:
                is_converted = symbol not in (None, self._unit)
                value = _format_amount(
                    _CONVERTED_DIGITS.normalize(amount.number) if is_converted else amount.number, suffix
                )
            results.append(value)
        return results

    def select_spelling(self, spellings: Sequence[Any]) -> Any:
        token = self.to_token(spellings[0])
        return max((value for value in spellings if self.to_token(value) == token), key=self.score_detail)

    def score_detail(self, value: Any) -> tuple[int, ...]:
        parsed = split_measurement(value)
        return (0 if not parsed else 2 if parsed.unit == self._unit else 1,)

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        """A number that is followed by `unit` has the token of the bare number."""
        if self._unit and COMMON_UNITS.get(self._unit.lower()) == self._unit:
            suffix = f" {self._unit}"
            values = [value.removesuffix(suffix) if type(value) is str else value for value in values]
        return super()._normalize_common_forms(values)

    def _parse_amount(self, value: Any) -> Amount | None:
        return self._convert_measurement(value, split_measurement(value))

    def _convert_measurement(self, value: Any, parsed: Amount | None) -> Amount | None:
        if parsed:
            assert parsed.unit is not None
            if parsed.unit == self._unit:
                return Amount(parsed.number)
            for target in [self._unit] if self._unit else _DEFAULT_UNITS:
                if conversion := _find_conversion(parsed.unit, target):
                    number = _CONVERSION_CONTEXT.normalize(parsed.number * conversion[0] + conversion[1])
                    return Amount(number, None if self._unit else target.lower())
        return parse_value_amount(value) or parse_abbreviated_amount(value)


def split_measurement(value: Any) -> Amount | None:
    """Split text into a number and a unit symbol, which may be unknown."""
    if type(value) is str and (match := _PLAIN_MEASUREMENT.fullmatch(value)) and match[2] in COMMON_UNITS:
        return Amount(Decimal(match[1]), COMMON_UNITS[match[2]])
    if not (type(value) is str and not value[-2:].isdigit() and (match := _MEASUREMENT.fullmatch(value))):
        return None
    if not (amount := parse_amount(match[1].strip())):
        return None
    # An upper-case M means millions.
    return Amount(
        amount.number, match[2] if match[2] == "M" else COMMON_UNITS.get(match[2].lower(), match[2])
    )


def check_unit(unit: str) -> str:
    """Return the symbol of `unit`."""
    parsed = split_measurement(f"1 {unit}")
    if (
        parsed
        and parsed.unit
        and (unit.lower() in COMMON_UNITS or _find_conversion(parsed.unit, parsed.unit))
    ):
        return parsed.unit
    raise InvalidInput(f"There is no unit {quote_value(unit)}. Specify one such as kg, mm, km/h or °C.")


@lru_cache(maxsize=1024)
def _find_conversion(source: str, target: str) -> tuple[Decimal, Decimal] | None:
    """Return the factor and offset from `source` to `target`, or None if they are incompatible."""
    for sizes in _UNIT_SIZES:
        if source in sizes and target in sizes:
            return _CONVERSION_CONTEXT.divide(sizes[source], sizes[target]), Decimal(0)
    from pint import PintError

    try:
        offset, million = (_load_registry().Quantity(x, source).m_as(target) for x in (0.0, 1e6))
    except (PintError, ValueError, TypeError):
        return None
    return Decimal(f"{(million - offset) / 1e6:.14g}"), Decimal(f"{offset:.14g}")


@cache
def _load_registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()
