"""Extract JSON objects from a reply that may be fenced, embedded in prose, malformed or truncated.

JSON repair libraries are unsuitable because they complete truncated values: `{"answer": "17` would be read as
17 instead of being discarded.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from beliefkit.common.limits import NESTING

_THINK_TAG = re.compile(
    r"[<\[](/?)(?:\w{1,12}:)?(?:think|thinking|thought|reasoning(?=>))[>\]]", re.IGNORECASE
)
_OBJECT_START = re.compile(r"\{(?=\s*+[\w\"'“/}])")
_SEPARATOR = re.compile(r"(?:[\s,]++|//[^\n]*+)*+")
_KEY = re.compile(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|“[^“”\n]*+”|\w[\w -]*+)\s*+:\s*+""")
_TRUNCATED_KEY = re.compile(r'"(?:[^"\\\n]|\\.)*+(?:\\|"\s*+)?\Z')
# In JSON, no letter follows a closing quote, so such a quote is an apostrophe or starts an inner quotation.
_STRING = re.compile(
    r""""(?:[^"\\]++|\\.|(?<=\s)"\w[^"\n]*+"(?!\s*+[:}])|"(?=\w))*+"|'(?:[^'\\]++|\\.|'(?=\w))*+'|“[^”]*+”""",
    re.DOTALL,
)
# A model that ignores the prefill restarts its object inside the string that the prefill opened.
_RESTARTED_OBJECT = re.compile(r'"\{\s*+"\w')
_UNQUOTED_ITEM = re.compile(r"[^,{}\]\n]++")
_UNQUOTED_FIELD = re.compile(r"(?:[^,{}\n/]|(?<=\d),(?=\d{3})|/(?!/))++")
_PYTHON_LITERALS = {"True": True, "False": False, "None": None}


@dataclass(frozen=True)
class ParsedObject:
    fields: dict[str, Any]
    """The fields with complete values. A truncated string, number or array is omitted."""
    is_closed: bool
    """False if the object was truncated, was interrupted by prose or exceeded the nesting limit."""
    is_valid_json: bool
    """Whether the object was valid JSON without repair."""


def split_thinking(reply: str) -> tuple[str, str]:
    """Split `reply` into reasoning and answer. A reply without think tags is returned as the answer.

    An unclosed block extends to the end. An unmatched closing tag marks all preceding text as reasoning.
    """
    # In valid JSON, a tag can only be string content.
    if not _THINK_TAG.search(reply) or _is_json(reply):
        return "", reply
    thinking_parts: list[str] = []
    answer_parts: list[str] = []
    position, in_think_block = 0, False
    for tag in _THINK_TAG.finditer(reply):
        is_closing_tag = bool(tag[1])
        (thinking_parts if in_think_block else answer_parts).append(reply[position : tag.start()])
        if is_closing_tag and not in_think_block:
            thinking_parts += answer_parts
            answer_parts.clear()
        position, in_think_block = tag.end(), not is_closing_tag
    (thinking_parts if in_think_block else answer_parts).append(reply[position:])
    return "\n".join(thinking_parts).strip(), "\n".join(answer_parts).strip()


def strip_thinking(reply: str) -> str:
    return split_thinking(reply)[1].strip()


def find_trailing_think_tag(text: str) -> str:
    """Return the opening think tag at the end of `text`, or an empty string."""
    text = text.rstrip()
    return next((tag[0] for tag in _THINK_TAG.finditer(text) if tag.end() == len(text) and not tag[1]), "")


def iter_json_objects(reply: str) -> Iterator[ParsedObject]:
    """Yield the outermost objects outside think blocks, in order and in a single pass.

    Single or curly quotes, unquoted keys and values, stray commas and `//` comments are tolerated.
    """
    parser = _LenientParser(strip_thinking(reply))
    while start := _OBJECT_START.search(parser.text, parser.position):
        parser.position = start.start()
        fields: dict[str, Any] = {}
        try:
            parser.parse_object(fields, depth=1)
        except _IncompleteObjectError:
            if fields:
                yield ParsedObject(fields, is_closed=False, is_valid_json=False)
        else:
            yield ParsedObject(
                fields, is_closed=True, is_valid_json=_is_json(parser.text[start.start() : parser.position])
            )


class _IncompleteObjectError(Exception):
    """The object is truncated or malformed at the current position."""


class _LenientParser:
    """Parser without backtracking, so that parsing takes linear time for any reply."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def parse_object(self, fields: dict[str, Any], depth: int) -> None:
        self.position += 1
        while not self._consume_closing_bracket("}"):
            if _TRUNCATED_KEY.match(self.text, self.position):
                # Skip the truncated key, as braces in it start no object.
                self.position = len(self.text)
            key = _strip_quotes(self._consume_pattern(_KEY)[1].strip())
            if _RESTARTED_OBJECT.match(self.text, self.position):
                self.position += 1
            if self.text.startswith("{", self.position) and depth < NESTING:
                # Attach before parsing, so that complete fields survive truncation.
                fields[key] = {}
                self.parse_object(fields[key], depth + 1)
            else:
                fields[key] = self._parse_value(_UNQUOTED_FIELD, depth)

    def _parse_value(self, unquoted_pattern: re.Pattern[str], depth: int) -> Any:
        first_character = self.text[self.position : self.position + 1]
        if first_character in ("{", "["):
            return self._parse_container(first_character, depth + 1)
        if first_character in ('"', "'", "“"):
            string = _STRING.match(self.text, self.position)
            self.position = string.end() if string else len(self.text)
            if not string:
                raise _IncompleteObjectError
            return _strip_quotes(string[0])
        literal = self._consume_pattern(unquoted_pattern)[0].strip()
        if self.position == len(self.text):
            raise _IncompleteObjectError  # The value may be truncated: 17 could be the start of 170.
        return json.loads(literal) if _is_json(literal) else _PYTHON_LITERALS.get(literal, literal)

    def _parse_container(self, bracket: str, depth: int) -> dict[str, Any] | list[Any]:
        if depth > NESTING:
            raise _IncompleteObjectError
        if bracket == "{":
            fields: dict[str, Any] = {}
            self.parse_object(fields, depth)
            return fields
        self.position += 1
        items = []
        while not self._consume_closing_bracket("]"):
            items.append(self._parse_value(_UNQUOTED_ITEM, depth))
        return items

    def _consume_closing_bracket(self, bracket: str) -> bool:
        self._consume_pattern(_SEPARATOR)
        is_closed = self.text.startswith(bracket, self.position)
        self.position += is_closed
        return is_closed

    def _consume_pattern(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.position)
        if not match:
            raise _IncompleteObjectError
        self.position = match.end()
        return match


def _strip_quotes(token: str) -> str:
    if token[0] not in "\"'“":
        return token
    body = token[1:-1]
    try:
        return str(json.loads(f'"{body}"', strict=False))
    except ValueError:
        return re.sub(r"""\\(["'])""", r"\1", body)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
