"""The methods that process a whole column return what those for one value do."""

import random
from decimal import Decimal
from itertools import product

import pytest

from beliefkit.memory.core.comparators import amounts
from beliefkit.memory.core.schema import get_comparator, validate_schema

FRAGMENTS = [
    *("", " ", "\t", "\u00a0", "\0", "-", ".", ",", ";", "+", "%", ":", "0", "00", "1", "12", "500", "٣"),
    *("e-05", "E+20", "1.234", "0.000000", "0.00000", " g", " kg", "g", " m", "M", "$"),
    *("É", "e\u0301", "\u0301", "ß", "Σ", "ø", "ab", "X"),
    *("2024-02-29", "2023-02-29", "2025-01-31", "2025-04-31", "+442079460000", "A@b.org", "<a@b.org>", "yes"),
]
TYPES = ["text", "number", "money", "coordinate", "measurement", "identifier", "phone", "email", "date"]
OPTIONS = [
    *({"type": name} for name in TYPES),
    *({"type": "measurement", "unit": unit} for unit in ("g", "m")),
    *({"ignore": ignore} for ignore in (["accents"], ["punctuation"])),
    {"type": "identifier", "ignore": ["punctuation"]},
    {"same": {"ab": "X"}},
    {"exact": True},
    {"list": True, "split": ";"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_to_tokens_equals_to_token(options):
    comparator, rng = get_comparator(validate_schema("key", options)), random.Random(0)
    for index in range(150):
        values = ["".join(rng.choices(FRAGMENTS, k=rng.randint(1, 3))) for _ in range(index % 9)]
        if index % 5 == 0:
            values += [0, -0.0, 1200, -7, 2.50, 1e-7, 1e22, True, ["a", 1]]
        assert comparator.to_tokens(values) == list(map(comparator.to_token, values))


def test_metric_conversions_equal_those_of_pint():
    registry = amounts._load_registry()
    for source, target in (pair for sizes in amounts._UNIT_SIZES for pair in product(sizes, repeat=2)):
        expected = Decimal(f"{registry.Quantity(1.0, source).m_as(target):.14g}")
        assert amounts._find_conversion(source, target) == (expected, 0)
