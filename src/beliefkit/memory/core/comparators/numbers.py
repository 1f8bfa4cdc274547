"""Comparators for numbers, which match exactly, and quantities, which match within a tolerance."""

import re
from collections.abc import Collection, Sequence
from decimal import Context, Decimal
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.number_parser import EXACT_CONTEXT, Amount, parse_amount
from beliefkit.memory.core.comparators.text import Comparator, fold_scalar

_PLAIN_NUMBER_PATTERN = re.compile(r"-?(?:[1-9][0-9]{0,19}|0(?!\.0{6}))(?:\.[0-9]{1,20})?")
"""Matches a number that `Decimal` writes in the same way, apart from its trailing zeros."""
_SCALAR_TYPES = frozenset({str, int, float})
_LEADING_ZEROS_PATTERN = re.compile(r"0+(?=\d)")
_MAX_EXPONENT = 150
"""Maximum decimal exponent of a quantity, chosen so that its square fits in a float."""


class NumberComparator(Comparator):
    """Treats numbers as equal if they round to the same `digits` and their units do not differ."""

    type_name = "number"

    def __init__(self, digits: int | None = None, **text_options: Any) -> None:
        self._rounding_context = Context(prec=digits, rounding="ROUND_HALF_UP") if digits else EXACT_CONTEXT
        super().__init__(**text_options)

    def is_agreeing(self, first: str, second: str) -> bool:
        return first == second or bool(self.group_tokens([first, second]))

    def is_equivalent(self, first: str, second: str) -> bool:
        return first == second or bool(NumberComparator.group_tokens(self, [first, second]))

    def group_tokens(self, tokens: Sequence[str]) -> dict[str, str]:
        """Group a unitless number with the same number that has a unit, unless there are several units."""
        amount_by_token = parse_amounts(tokens)
        token_by_amount = {
            amount: token for token, amount in amount_by_token.items() if amount == _parse_token_amount(token)
        }
        return {
            token: token_by_amount[amount]
            for token, amount in amount_by_token.items()
            if token_by_amount.get(amount, token) != token
        }

    def can_parse(self, value: Any) -> bool:
        return self._parse_amount(value) is not None

    def select_spelling(self, spellings: Sequence[Any]) -> Any:
        """Consider only spellings numerically equal to the first: a nearby number is a different claim."""
        if len(spellings) < 2 or (first_amount := self._parse_amount(spellings[0])) is None:
            return super().select_spelling(spellings)
        equal_spellings = [
            spelling
            for spelling in spellings
            if (amount := self._parse_amount(spelling)) and amount.number == first_amount.number
        ]
        return super().select_spelling(equal_spellings)

    def score_detail(self, value: Any) -> tuple[int, ...]:
        if type(value) in (int, float) or (type(value) is str and _PLAIN_NUMBER_PATTERN.fullmatch(value)):
            return False, 0
        if (amount := self._parse_amount(value)) is None:
            return (0, 0, *super().score_detail(value))
        leading_zeros = _LEADING_ZEROS_PATTERN.match(fold_scalar(value))
        return amount.unit is not None, leading_zeros.end() if leading_zeros else 0

    def _parse_amount(self, value: Any) -> Amount | None:
        return parse_value_amount(value)

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        normalize, is_exact = self._rounding_context.normalize, self._rounding_context is EXACT_CONTEXT
        texts = [str(value) if type(value) in _SCALAR_TYPES else "" for value in values]
        return [
            (text if is_exact and text[-1] != "0" else str(normalize(Decimal(text)) or 0))
            if type(value) is int
            or (type(value) is float and "." in text and "e" not in text)
            or _PLAIN_NUMBER_PATTERN.fullmatch(text)
            else None
            for value, text in zip(values, texts, strict=True)
        ]

    def _normalize_scalar(self, value: Any) -> str:
        if type(value) is int or (type(value) is float and isfinite(value)):
            return str(self._rounding_context.normalize(Decimal(repr(value))) or 0)
        amount = self._parse_amount(value)
        if amount is None or abs(amount.number.adjusted()) > self._rounding_context.Emax - 1:
            return super()._normalize_scalar(value)
        number = str(self._rounding_context.normalize(amount.number) or 0)
        return f"{number} {amount.unit}" if amount.unit else number


class Tolerance(NamedTuple):
    size: Decimal
    relative: bool

    @classmethod
    def from_option(cls, within: object) -> "Tolerance":
        amount = parse_value_amount(within)
        relative = isinstance(within, str) and "%" in within
        if amount is None or not 0 <= amount.number < (1 if relative else 10**_MAX_EXPONENT):
            raise InvalidInput(
                f"The tolerance {quote_value(within)} is neither a percentage under 100%, such as 1%, nor an "
                "absolute difference of 0 or more, such as 0.5."
            )
        return cls(amount.number, relative)

    def __str__(self) -> str:
        size = EXACT_CONTEXT.normalize(EXACT_CONTEXT.scaleb(self.size, 2 * self.relative))
        return f"{size:f}{'%' * self.relative}"

    def is_within(self, first: Decimal, second: Decimal) -> bool:
        magnitude = max(first.copy_abs(), second.copy_abs())
        max_distance = EXACT_CONTEXT.multiply(self.size, magnitude) if self.relative else self.size
        return EXACT_CONTEXT.subtract(first, second).copy_abs() <= max_distance

    def compute_margin(self, number: float) -> float:
        return float(self.size) * (abs(number) if self.relative else 1)


class QuantityComparator(NumberComparator):
    """Treats numbers within `tolerance` as agreeing.

    `policies.central_values` also lets more distant numbers support each other.
    """

    def __init__(self, tolerance: Tolerance, **text_options: Any) -> None:
        self.tolerance = tolerance
        super().__init__(**text_options)

    def group_tokens(self, tokens: Sequence[str]) -> dict[str, str]:
        """Group greedily: in order, each ungrouped token absorbs the tokens within its tolerance."""
        amount_by_token = parse_amounts(tokens)
        sorted_tokens = sorted(
            amount_by_token,
            key=lambda token: (amount_by_token[token].unit or "", amount_by_token[token].number),
        )
        index_by_token = {token: index for index, token in enumerate(sorted_tokens)}
        leader_by_token: dict[str, str] = {}
        for token, (number, unit) in amount_by_token.items():
            if leader_by_token.setdefault(token, token) != token:
                continue
            for neighbor_indices in (
                range(index_by_token[token] + 1, len(sorted_tokens)),
                range(index_by_token[token] - 1, -1, -1),
            ):
                for neighbor in map(sorted_tokens.__getitem__, neighbor_indices):
                    is_near = amount_by_token[neighbor].unit == unit and self.tolerance.is_within(
                        number, amount_by_token[neighbor].number
                    )
                    if neighbor in leader_by_token or not is_near:
                        break
                    leader_by_token[neighbor] = token
        return {token: leader for token, leader in leader_by_token.items() if token != leader}


def parse_amounts(tokens: Collection[str]) -> dict[str, Amount]:
    """Parse the numeric `tokens`. If exactly one unit occurs, assign it to the unitless numbers."""
    amount_by_token = {token: amount for token in tokens if (amount := _parse_token_amount(token))}
    units = {amount.unit for amount in amount_by_token.values()}
    if len(units) != 2 or None not in units:
        return amount_by_token
    (unit,) = units - {None}
    return {token: Amount(amount.number, unit) for token, amount in amount_by_token.items()}


@lru_cache(maxsize=1 << 16)
def _parse_token_amount(token: str) -> Amount | None:
    amount = parse_amount(token[1:]) if token.startswith("'") else None
    return amount if amount and abs(amount.number.adjusted()) < _MAX_EXPONENT else None


def parse_value_amount(value: object) -> Amount | None:
    if type(value) is str and value.isascii() and value.replace(".", "", 1).isdecimal():
        return Amount(Decimal(value))
    return parse_amount(fold_scalar(value)) if isinstance(value, str | int | float) else None
