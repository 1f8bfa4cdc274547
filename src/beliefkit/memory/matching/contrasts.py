"""Detect headings that name two counterparts, such as `start_date` and `end_date`.

Their names are alike and their values are of one kind, so all other evidence suggests one column.
"""

import re
from collections.abc import Sequence

_CONTRASTS = (
    "start begin from opening open | end to until closing close",
    "min minimum low lowest | max maximum high highest | avg average mean",
    "first given | middle | last family",
    "billing bill | shipping ship delivery",
    "home | work office business",
    "gross | net",
    "created | updated modified",
    "buy purchase | sell sale",
    "old previous prior | new current | next",
    "planned budget forecast target estimated | actual",
    "origin departure | destination arrival",
    "primary | secondary",
    "debit | credit",
    "import imports | export exports",
    "male men | female women",
    "lat latitude | lon lng longitude",
    "width | height",
    "due | paid | issue issued",
    "daily | weekly | monthly | annual yearly",
    "jan january | feb february | mar march | apr april | may | jun june | jul july | aug august "
    "| sep september | oct october | nov november | dec december",
)
"""The sides of each contrast, with the synonyms of each side."""
_SIDE_BY_WORD = {
    word: (contrast, side)
    for contrast, sides in enumerate(_CONTRASTS)
    for side, words in enumerate(sides.split("|"))
    for word in words.split()
}
_DIGITS = re.compile(r"\d+")
_POSITIONAL_STEMS = ("", "column", "col", "field", "attribute", "unnamed")
"""The number after one of these is the column's index, which says nothing about its contents."""


def are_contrasting(first: Sequence[str], second: Sequence[str]) -> bool:
    """Return whether two headings, given as lowercase words, differ in a number or take opposite sides."""
    left, right = (
        {_SIDE_BY_WORD[word] for word in words if word in _SIDE_BY_WORD} for words in (first, second)
    )
    if {contrast for contrast, _ in left - right} & {contrast for contrast, _ in right - left}:
        return True
    texts = "".join(first), "".join(second)
    stem, other_stem = (_DIGITS.sub("", text) for text in texts)
    numbers, other_numbers = ({number.lstrip("0") for number in _DIGITS.findall(text)} for text in texts)
    is_renumbered = bool(numbers - other_numbers and other_numbers - numbers)
    is_year = all(any(len(number) == 4 for number in side) for side in (numbers, other_numbers))
    return is_renumbered and (is_year or (stem == other_stem and stem not in _POSITIONAL_STEMS))
