"""Detect the cells of a column that mean no value."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from beliefkit.memory.core.column_types.headings import get_heading_types
from beliefkit.memory.core.column_types.sampling import has_share, sample_values
from beliefkit.memory.core.comparators.numbers import parse_value_amount

_WORDS = (
    *("n/a", "n.a.", "n.a", "n/d", "not available", "not applicable", "not known", "not provided", "unknown"),
    *("not specified", "no data", "to be determined", "tbd", "tba", "tbc", "undefined", "(blank)", "(null)"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "<na>", "na"),
)
_TEXTS = frozenset(
    spelling for word in _WORDS for spelling in (word, word.upper(), word.title(), word.capitalize())
) - {"Na"} | {"null", "NULL", "nan", "NaN", "NaT", "\\N", "-", "--", "---", "–", "—", "?", "??", "???", ".."}
"""Case is significant: Null is a surname, Nan a city, and NAN and NAT are airports."""
_ZEROS = frozenset({"00000", "000-000-0000", "(000) 000-0000", "000-00-0000", "00/00/0000", "00.00.0000"}) | {
    "0" * length for length in range(7, 20)
}
_TIME_SUFFIXES = ("", " 00:00:00", "T00:00:00", "T00:00:00Z")
_NULL_DATES = frozenset(map("".join, product(("0000-00-00", "0001-01-01"), _TIME_SUFFIXES)))
_EPOCH_DATES = frozenset(
    map(
        "".join, product(("1900-01-01", "1899-12-30", "01/01/1900", "1/1/1900", "01.01.1900"), _TIME_SUFFIXES)
    )
)
_SENTINELS = frozenset(
    cell for number in (-999, -9999, -99999, -999999) for cell in (number, str(number), f"{number}.0")
)
CANDIDATES = _TEXTS | _ZEROS | _NULL_DATES | _EPOCH_DATES | _SENTINELS
_CODE = re.compile(r"[A-Z]{2,5}")
_YEAR_NEAR_1900 = re.compile(r"(?<!\d)(1[0-8]\d\d|190\d)(?!\d)")
_MIN_THREE_LETTER_CODES = 200
"""With fewer codes in the column, TBD is more likely a placeholder than one of them."""
_CONTEXT_SIZE = 2_000


def find_placeholders(
    key: str, cells: Sequence[Any], load_context: Callable[[], Sequence[Any]] = tuple
) -> list[Any]:
    """Return those of one source's distinct `cells` that mean no value in the column `key`.

    `load_context` returns other sources' values, which decide a cell such as NA if `cells` has no value.
    """
    candidates = _find_candidates(cells)
    if not candidates:
        return []
    values = _sample_other_cells(cells) or _sample_other_cells(load_context())
    return [cell for cell in candidates if _is_placeholder(key, cell, values)]


def _sample_other_cells(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in sample_values(cells, _CONTEXT_SIZE) if not _find_candidates([cell])]


def _find_candidates(cells: Sequence[Any]) -> list[Any]:
    try:
        return list(filter(CANDIDATES.__contains__, cells))
    except TypeError:  # A cell is a list or an object.
        return _find_candidates([cell for cell in cells if isinstance(cell, str | int | float)])


def _is_placeholder(key: str, cell: Any, values: Sequence[Any]) -> bool:
    if cell in ("NA", "na"):
        return bool(values) and not has_share(values, lambda value: _is_code(value, cell.islower()), 0.5)
    if cell in ("TBD", "TBA", "TBC"):
        return sum(_is_code(value) and len(value) == 3 for value in values) < _MIN_THREE_LETTER_CODES
    if cell in _EPOCH_DATES:
        return not any(isinstance(value, str) and _YEAR_NEAR_1900.search(value) for value in values)
    if cell in _SENTINELS:
        limit = 0 if "money" in get_heading_types(key) else -200
        return not any((amount := parse_value_amount(value)) and amount.number < limit for value in values)
    if cell == "-":  # It is a value in a column of signs or grades.
        return "+" not in values
    return True


def _is_code(value: Any, is_lower_case: bool = False) -> bool:
    if not isinstance(value, str):
        return False
    return (
        len(value) == 2 and value.isalpha() and value.islower()
        if is_lower_case
        else bool(_CODE.fullmatch(value))
    )
