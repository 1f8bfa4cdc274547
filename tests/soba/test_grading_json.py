import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from beliefkit.models.reply_json import ParsedObject, iter_json_objects, strip_thinking

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.text(" a\"'\\{}:,"),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text(), VALUES, max_size=4)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>a</think> b", "b"),
        ("b <THINK>a, and never closed", "b"),
        ("a, opened by the template</think>b", "b"),
        ("<thinking>a</thinking>b<think>c</think>", "b"),
        ("[THINK]a[/THINK]b", "b"),
        ('{"note": "it ends with </think>"}', '{"note": "it ends with </think>"}'),
    ],
)
def test_thinking_is_stripped(reply, expected):
    assert strip_thinking(reply) == expected


@given(OBJECTS, st.sampled_from([None, 2]), st.booleans())
def test_json_embedded_in_prose_is_parsed(fields, indent, ascii_only):
    serialized = json.dumps(fields, indent=indent, ensure_ascii=ascii_only)
    reply = f"It's a {{set}} of 5\" things:\n```json\n{serialized}\n```\nDone }}"
    assert list(iter_json_objects(reply)) == [ParsedObject(fields, is_closed=True, is_valid_json=True)]


@given(st.dictionaries(st.text(), VALUES.filter(lambda value: not isinstance(value, dict)), max_size=4))
@example({"{}": None})
def test_truncation_never_alters_parsed_values(fields):
    serialized = json.dumps(fields)
    for length in range(len(serialized)):
        for parsed in iter_json_objects(serialized[:length]):
            assert not parsed.is_closed
            assert all(fields[key] == value for key, value in parsed.fields.items())


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        ("{'a': 'it's', 'b': True, 'c': None}", {"a": "it's", "b": True, "c": None}),
        ('{a: two words, "b": [1, 2,], "c": 1,200,}', {"a": "two words", "b": [1, 2], "c": "1,200"}),
        ('{"a": 1 // why\n "b": “x”}', {"a": 1, "b": "x"}),
        ('{"a": "said "no", twice", "b": "one\ntwo"}', {"a": 'said "no", twice', "b": "one\ntwo"}),
    ],
)
def test_malformed_json_is_repaired(reply, fields):
    assert list(iter_json_objects(reply)) == [ParsedObject(fields, is_closed=True, is_valid_json=False)]


@pytest.mark.parametrize(
    "fragment", ["{", "}", "[", '{"a":', '{"a":[', '{"', "{'", "{“", "{a ", "</think>", "9"]
)
def test_object_is_found_after_long_repetitive_prefix(fragment):
    reply = fragment * (200_000 // len(fragment)) + '\n]\n{"found": 1}'
    assert list(iter_json_objects(reply))[-1].fields == {"found": 1}
