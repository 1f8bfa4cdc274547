"""Text comparator: the default for keys without a schema, and the base of all comparators."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from math import isfinite
from typing import Any

from beliefkit.common.unicode import ACCENTS, normalize_unicode
from beliefkit.memory.core.copies import find_connected_groups
from beliefkit.memory.core.names import fold_case

_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"-?\d(\.\d{1,17})?e[-+]\d{2,3}")
_EXPONENT_PATTERN = re.compile(r"e[-+]\d\d")
_SCALAR_TYPES = (str, int, float)
_STROKED_LETTER_TABLE = str.maketrans("øłđħı", "oldhi")
# Punctuation that changes the meaning, as in -5, 1.5, 1,5, 5%, C++, C# and the grade A-.
_SIGNIFICANT_PUNCTUATION_PATTERN = re.compile(
    r"(^-(?=\d)|(?<![\d.,])\d*\.\d+(?![.,]?\d)|(?<![\d.,])\d+,\d\d?(?![.,]?\d)|%|(?<=[a-z])[-+#]{1,2}(?!\S))"
)


class Comparator:
    """Treats values as equal if they differ only in Unicode form, case, whitespace or `ignore` features.

    `same` maps additional spellings to their equivalents. Comparators are immutable, so their results can be
    cached.
    """

    type_name: str | None = None
    """Name of the type that values are parsed as, or None if every value is accepted."""

    def __init__(self, *, ignore: Collection[str] = (), same: Mapping[str, str] | None = None) -> None:
        self._ignores_accents, self._ignores_punctuation = "accents" in ignore, "punctuation" in ignore
        pairs = [
            (self._build_token(variant), self._build_token(canonical))
            for variant, canonical in (same or {}).items()
        ]
        tokens = sorted({token for pair in pairs for token in pair})
        index_by_token = {token: index for index, token in enumerate(tokens)}
        groups = find_connected_groups(
            [(index_by_token[variant], index_by_token[canonical]) for variant, canonical in pairs]
        )
        self._canonical_tokens = {tokens[member]: tokens[group] for member, group in groups.items()}
        self._variant_tokens = {variant for variant, canonical in pairs if variant != canonical}

    def to_token(self, value: Any) -> str:
        """Return the comparison token of `value`. Equal values have equal tokens."""
        token = self._build_token(value)
        return self._canonical_tokens.get(token, token)

    def to_tokens(self, values: Sequence[Any]) -> list[str]:
        """Return `to_token` of each of `values`, with no function call for a value in a common form."""
        tokens = [
            self._build_token(value) if text is None else "'" + text
            for value, text in zip(values, self._normalize_common_forms(values), strict=True)
        ]
        return list(map(self._canonical_tokens.get, tokens, tokens)) if self._canonical_tokens else tokens

    def is_agreeing(self, first: str, second: str) -> bool:
        """Return whether a fact with only these two tokens would be undisputed."""
        return first == second

    def is_equivalent(self, first: str, second: str) -> bool:
        """Return whether a belief that changes from `first` to `second` is still the same belief."""
        return first == second

    def group_tokens(self, tokens: Sequence[str]) -> dict[str, str]:
        """Map each token that counts as another to that token. Earlier tokens become group leaders."""
        return {}

    def can_parse(self, value: Any) -> bool:
        """Return False if `value` is not a valid `type_name`, and therefore compares as text."""
        return True

    def format_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Return the output form of each of a column's distinct `values`. Unparsable values are unchanged."""
        return values

    def select_spelling(self, spellings: Sequence[Any]) -> Any:
        """Return the most detailed of the equivalent `spellings`. Ties go to the first."""
        return max(spellings, key=self.score_detail) if len(spellings) > 1 else spellings[0]

    def score_detail(self, value: Any) -> tuple[int, ...]:
        """Return a sort key that is higher for a more detailed spelling."""
        if not (self._canonical_tokens or self._ignores_accents or self._ignores_punctuation):
            return ()
        text = value if isinstance(value, str) else ""
        return (
            self._build_token(value) not in self._variant_tokens,
            self._ignores_accents and len(ACCENTS.findall(normalize_unicode("NFD", text))),
            self._ignores_accents
            and sum(letter != letter.translate(_STROKED_LETTER_TABLE) for letter in text.lower()),
            self._ignores_punctuation and sum(map(_is_punctuation, text)),
        )

    def _build_token(self, value: Any) -> str:
        if isinstance(value, _SCALAR_TYPES):
            return "'" + self._normalize_scalar(value)
        return json.dumps(self._canonicalize_value(value), sort_keys=True)

    def _canonicalize_value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._canonicalize_value(item) for item in value]
        if isinstance(value, dict):
            # Use pairs instead of a dict, so that keys that differ only in case do not collide.
            pairs = [[fold_scalar(name), self._canonicalize_value(item)] for name, item in value.items()]
            return {"": sorted(pairs, key=json.dumps)}
        return None if value is None else self._normalize_scalar(value)

    def _normalize_common_forms(self, values: Sequence[Any]) -> Sequence[str | None]:
        """Return `_normalize_scalar` of each of `values`, or None for those that need that method."""
        return self._normalize_texts(values) if type(self) is Comparator else [None] * len(values)

    def _normalize_texts(self, values: Sequence[Any]) -> Sequence[str | None]:
        """Return `Comparator._normalize_scalar` of each of `values` if all are strings, or else None."""
        if set(map(type, values)) != {str}:
            return [None] * len(values)
        joined = "\0".join(values)
        joined = joined.lower() if joined.isascii() else "\0".join(map(fold_case, values))
        if _EXPONENT_PATTERN.search(joined) or len(parts := joined.split("\0")) != len(values):
            texts = map(fold_scalar, values)
        else:
            texts = map(" ".join, map(str.split, parts))
        has_options = self._ignores_punctuation or (self._ignores_accents and not joined.isascii())
        return list(map(self._remove_ignored_features, texts) if has_options else texts)

    def _normalize_scalar(self, value: Any) -> str:
        return self._remove_ignored_features(fold_scalar(value))

    def _remove_ignored_features(self, text: str) -> str:
        if self._ignores_accents and not text.isascii():
            unaccented_text = ACCENTS.sub("", normalize_unicode("NFD", text)).translate(_STROKED_LETTER_TABLE)
            text = normalize_unicode("NFC", unaccented_text)
        return (_strip_punctuation(text) or text) if self._ignores_punctuation else text


TEXT_COMPARATOR = Comparator()


class ExactComparator(Comparator):
    """Treats values as equal only if they are identical."""

    def _build_token(self, value: Any) -> str:
        return json.dumps(value, sort_keys=True)


def fold_scalar(value: str | float) -> str:
    """Return the canonical, case-folded spelling of a string, number or boolean."""
    if isinstance(value, str):
        text = " ".join(fold_case(value).split())
        is_float = "e" in text and _SCIENTIFIC_NOTATION_PATTERN.fullmatch(text) and repr(float(text)) == text
        return _format_positional(float(text)) if is_float else text
    if type(value) is int:
        return str(value)
    return _format_positional(value) if isinstance(value, float) else json.dumps(value)


def _format_positional(number: float) -> str:
    """Format with the fewest digits and no exponent: 5e-05 becomes 0.00005, and 42.0 becomes 42."""
    if "e" not in (text := repr(number)) and number and isfinite(number):
        return text.removesuffix(".0")
    digits = Decimal(text)
    return str(int(digits)) if number.is_integer() else f"{digits:f}"


def _is_punctuation(character: str) -> bool:
    return character in "+`´ʼʻ" or unicodedata.category(character)[0] == "P"


def _strip_punctuation(text: str) -> str:
    """Remove insignificant punctuation, and also spaces, since a hyphen may or may not replace one."""
    if text.isalnum():
        return text
    parts = _SIGNIFICANT_PUNCTUATION_PATTERN.split(text)
    parts[::2] = [
        "".join(char for char in part if char != " " and not _is_punctuation(char)) for part in parts[::2]
    ]
    return "".join(parts)
