"""Comparator for lists whose order is irrelevant."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from beliefkit.common.errors import InvalidInput
from beliefkit.common.strict_json import parse_json
from beliefkit.memory.core.comparators.text import Comparator


class ListComparator(Comparator):
    """Compares values as unordered lists.

    A value is a JSON array (possibly encoded in a string), a string delimited by `separator`, or a single
    member.
    """

    def __init__(self, member_comparator: Comparator, separator: str | None = None) -> None:
        self.member_comparator, self._separator, self.type_name = (
            member_comparator,
            separator,
            member_comparator.type_name,
        )
        super().__init__()

    def to_token(self, value: Any) -> str:
        return encode_list_token(
            {self.member_comparator.to_token(member) for member in self.split_members(value)}
        )

    def to_tokens(self, values: Sequence[Any]) -> list[str]:
        lists = list(map(self.split_members, values))
        tokens = iter(self.member_comparator.to_tokens(list(chain.from_iterable(lists))))
        return [encode_list_token(set(islice(tokens, len(members)))) for members in lists]

    def split_members(self, value: Any) -> list[Any]:
        if isinstance(value, str) and value.startswith("["):
            with suppress(InvalidInput):
                value = parse_json(value)
        if isinstance(value, list):
            return [item for item in value if item not in (None, "")]
        if isinstance(value, str):
            parts = value.split(self._separator) if self._separator else [value]
            return [member for part in parts if (member := part.strip())]
        return [value]

    def can_parse(self, value: Any) -> bool:
        return all(map(self.member_comparator.can_parse, self.split_members(value)))

    def select_member_spellings(self, values: Sequence[Any]) -> dict[str, Any]:
        """Map each member token in `values` to its most detailed spelling, in first-seen order."""
        spellings_by_token: dict[str, list[Any]] = {}
        for value in values:
            for member in self.split_members(value):
                spellings_by_token.setdefault(self.member_comparator.to_token(member), []).append(member)
        return {
            token: self.member_comparator.select_spelling(spellings)
            for token, spellings in spellings_by_token.items()
        }

    def select_spelling(self, spellings: Sequence[Any]) -> Any:
        return list(self.select_member_spellings(spellings).values())


def encode_list_token(member_tokens: set[str] | frozenset[str]) -> str:
    return json.dumps(sorted(member_tokens))


def decode_list_token(token: str) -> frozenset[str]:
    """Return the member tokens encoded in a list's `token`."""
    return frozenset(json.loads(token))
