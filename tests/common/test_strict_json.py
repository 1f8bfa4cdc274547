import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput
from beliefkit.common.strict_json import parse_json

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    max_leaves=10,
)


@given(JSON_VALUES)
def test_json_values_round_trip(value):
    text = json.dumps(value, ensure_ascii=False)
    assert parse_json(text) == parse_json(text.encode("utf-8-sig")) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the end"),
        ('{\n"a": oops}', "line 2, character 6"),
        ("[NaN]", "finite"),
        ("-Infinity", "finite"),
        ("1e999", "finite"),
        ("9" * 400, "too long"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        (b'"\xff"', "UTF-8"),
        ('{"a":' * 41 + "1" + "}" * 41, "nested"),
        pytest.param("[" * 100_000, "nested", id="unclosed"),
    ],
)
def test_invalid_json_is_rejected(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_json(text)


def test_nesting_limit_ignores_envelope_and_brackets_in_strings():
    deepest = "[" * limits.NESTING + json.dumps("[" * 100) + "]" * limits.NESTING
    assert parse_json(f'{{"claims": [{{"value": {deepest}}}]}}')["claims"] == [{"value": json.loads(deepest)}]
