"""Detect pairs whose other columns show two things: two orders, two branches or two generations.

Such rows agree in most columns, so a model that adds up independent evidence would merge them.
"""

import re
from collections.abc import Sequence

import numpy as np

from beliefkit.memory.core.column_types.headings import is_item_code_heading, split_heading
from beliefkit.memory.matching.fields import Field, Level, LevelArray
from beliefkit.memory.matching.profiles import BoolArray, IntArray

_IDENTIFYING_TYPES = ("identifier", "phone", "email", "url", "date")
_ADDRESS = re.compile(r"(?=.*\d).*[^\W\d_]")
_BIRTH_WORDS = frozenset({"dob", "born", "birth", "birthday", "birthdate", "geburtsdatum"})
_EVENT_WORDS = frozenset(
    "date datum fecha day time timestamp at on of order invoice transaction payment visit due".split()  # noqa: SIM905
)
"""A date headed only by these is that of the row's event, unlike `created` or `last_order_date`."""
_DIMENSION_WORDS = frozenset(
    {"year", "quarter", "month", "week", "period", "size", "color", "colour", "sex", "gender"}
    | {"unit", "apt", "apartment", "flat", "suite", "room", "floor"}
)
"""A table has one row for each value of such a column, so even a similar value is another row."""
_VARIANT_WORDS = frozenset({"product", "item", "weight", "capacity"})
"""As `_DIMENSION_WORDS`, but a close value may be a typing error or a rounding."""
_QUALIFIERS = frozenset({"no", "number", "name", "fiscal", "kg", "g"})
_SAMPLE_SIZE = 200
_MAX_RARE_FREQUENCY, _MAX_RARE_SHARE = 3, 0.05


class ValueEvidence:
    """What the columns other than `name_fields` say about each pair, whose first record is in `a`."""

    def __init__(
        self, fields: Sequence[Field], name_fields: Sequence[int], a: IntArray, levels: LevelArray
    ) -> None:
        self._columns = [
            (field, levels[:, index])
            for index, field in enumerate(fields)
            if index not in name_fields and not field.is_key
        ]
        counts = np.zeros((4, len(a)), np.int8)
        self._shared_ids, self._conflicting_ids, self._rare_agreements, self._conflicts = counts
        for field, field_levels in self._columns:
            is_conflict = field_levels < (Level.SIMILAR if field.kind == "text" else Level.CLOSE)
            is_rare = field.counts[field.codes[a]] <= min(
                _MAX_RARE_FREQUENCY, _MAX_RARE_SHARE * field.value_count
            )
            self._conflicts += is_conflict
            self._rare_agreements += (field_levels == Level.EXACT) & is_rare & (field.kind != "category")
            if _is_identifying(field):
                self._conflicting_ids += is_conflict
                self._shared_ids += ~is_conflict & (field_levels != Level.MISSING)

    def find_corroborated(self, is_same_source: BoolArray) -> BoolArray:
        """Return the pairs whose values would show one entity even if their names were less alike."""
        is_supported = (self._shared_ids > 0) | (self._rare_agreements > np.minimum(self._conflicts, 1))
        is_opposed = is_same_source & (self._conflicts >= np.maximum(self._rare_agreements, 2))
        return np.asarray(is_supported & ~is_opposed)

    def find_conflicting(self) -> BoolArray:
        return np.asarray(self._conflicts > 0)

    def find_namesakes(self) -> BoolArray:
        """Return the pairs that share no address or code, and conflict in one and in another column."""
        return np.asarray((self._shared_ids == 0) & (self._conflicting_ids > 0) & (self._conflicts > 1))

    def list_defining_conflicts(self, is_same_source: BoolArray) -> list[BoolArray]:
        """Return the conflicting pairs of each column that tells apart things with one name."""
        conflicts = []
        for field, levels in self._columns:
            words = set(split_heading(field.name)) - _QUALIFIERS
            if field.type == "date" and words & _BIRTH_WORDS:
                conflicts.append(levels < Level.SIMILAR)
            elif words and words <= _DIMENSION_WORDS | (_EVENT_WORDS if field.type == "date" else set()):
                # Two sources may simply disagree.
                conflicts.append(is_same_source & (levels < Level.TRANSPOSED))
            elif words and words <= _VARIANT_WORDS:
                conflicts.append(is_same_source & (levels < Level.SIMILAR))
        return conflicts

    def find_other_items(self, is_same_source: BoolArray, is_likely: BoolArray) -> BoolArray:
        """Return the pairs with two codes of one system, in a column such as `order_no` or `sku`."""
        is_other = np.zeros(len(is_same_source), np.bool_)
        for field, levels in self._columns:
            if is_item_code_heading(field.name) and 2 * len(field.texts) > field.value_count:
                is_different, is_equal = levels < Level.TRANSPOSED, levels == Level.EXACT
                is_shared = np.count_nonzero(is_likely & is_equal) > np.count_nonzero(
                    is_likely & is_different
                )
                is_other |= is_different & (is_same_source | is_shared)
        return is_other


def _is_identifying(field: Field) -> bool:
    if field.type in _IDENTIFYING_TYPES:
        return True
    sample = field.texts[:-1][:_SAMPLE_SIZE]
    return field.kind == "text" and 2 * sum(bool(_ADDRESS.match(text[:200])) for text in sample) > len(sample)
