"""The premises of a claim: other facts, with the values that they had when the claim was written."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic_core import from_json

from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.values import encode_json


class RecordedPremise(NamedTuple):
    """One entry of a claim's `premises` column. `forget` sets the erased fields to None."""

    entity: str | None
    key: str | None
    value: Any

    @property
    def fact_name(self) -> tuple[str, str] | None:
        return None if self.entity is None or self.key is None else (self.entity, self.key)


def parse_premises(premises_json: str | None) -> list[RecordedPremise]:
    return [RecordedPremise(*entry) for entry in from_json(premises_json or "[]")]


def encode_premises(premises: Iterable[RecordedPremise]) -> str:
    return encode_json(list(map(tuple, premises)))


def is_same_value(schema: KeySchema, recorded: Any, current: Any) -> bool:
    """Return whether two believed values are equal under `schema`. The order of members is ignored."""
    comparator = schema.comparator
    if schema.many:
        first, second = (value if isinstance(value, list) else [value] for value in (recorded, current))
        return set(map(comparator.to_token, first)) == set(map(comparator.to_token, second))
    return comparator.is_agreeing(comparator.to_token(recorded), comparator.to_token(current))


def compute_digest(parts: Sequence[object]) -> int:
    """Hash JSON values to a signed 64-bit integer, which an index stores in place of their text."""
    return int.from_bytes(blake2b(encode_json(parts).encode(), digest_size=8).digest(), signed=True)
