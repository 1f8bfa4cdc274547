"""The stored form of constraints: those declared by name, and those that a key's schema implies."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic_core import from_json

from beliefkit.memory.core.values import encode_json

RuleKind = Literal["forbid", "unique", "inverse", "acyclic"]


class Rule(NamedTuple):
    """One constraint. The order of the fields is stored."""

    kind: RuleKind
    name: str
    """The constraint's name, or the key whose schema declares it."""
    keys: tuple[str, ...]
    """Every key that the rule reads. For "inverse", the key and then its inverse."""
    forbid: tuple[str, ...] = ()
    path: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.name}"


@lru_cache(maxsize=256)
def parse_rules(rules_json: str | None) -> tuple[Rule, ...]:
    return tuple(Rule(kind, name, *map(tuple, lists)) for kind, name, *lists in from_json(rules_json or "[]"))


def encode_rules(rules: Iterable[Rule]) -> str:
    return encode_json(sorted(map(tuple, rules)))
