"""The schemas of keys, and matches between names."""

import builtins
from typing import Literal

from pydantic import ConfigDict, Field

from beliefkit.api.results.base import MessageText, Record

ColumnType = Literal[
    "identifier",
    "text",
    "number",
    "money",
    "measurement",
    "coordinate",
    "date",
    "boolean",
    "country",
    "phone",
    "email",
    "url",
]


class Schema(Record):
    """How the values of a key compete, age and compare.

    Attributes:
        key: The key.
        many: The key has several values at once, which do not compete.
        half_life_days: The days in which a value changes with probability 0.5, if that was set.
        learned_half_life_days: The same, as learned by `reconcile`. If both are None, it is 365.
        type: The type of the values, such as "country". It sets `number` or `quantity` if it is numeric.
        unit: With the type "measurement", the unit that values are converted to.
        region: With the type "phone", the country of numbers that have no country code.
        placeholders: The cells of a wide table that mean no value. If it is None, they are detected.
        exact: Values are compared exactly as written.
        number: Values are compared as numbers.
        digits: With `number`, the number of significant digits compared.
        dates: Values are compared as dates, with the day first ("dmy") or the month ("mdy").
        quantity: Values are measurements, which can be nearly right.
        within: With `quantity`, the difference that is no dispute: relative ("1%") or absolute ("0.5").
        list: Each source claims a complete list.
        split: With `list`, the separator between members in a text.
        ignore: The differences that are ignored: "accents", "punctuation" or both.
        same: Each alternative spelling, mapped to the spelling that it stands for.
        unique: No two entities may have the same value.
        inverse: The key under which the entity that a value names must name this entity.
        acyclic: Following the values from entity to entity may not return to the start.
        warning: After a change, the values that the schema cannot parse, or that the key has no claims.
    """

    model_config = ConfigDict(extra="forbid", strict=True)

    key: str
    many: bool = False
    half_life_days: float | None = Field(default=None, ge=1e-5, le=1e6)
    learned_half_life_days: float | None = None
    type: ColumnType | None = None
    unit: str | None = Field(default=None, max_length=40)
    region: str | None = None
    placeholders: builtins.list[str] | None = Field(default=None, max_length=100)
    exact: bool = False
    number: bool = False
    digits: int | None = Field(default=None, ge=1, le=50)
    dates: Literal["dmy", "mdy"] | None = None
    quantity: bool = False
    within: str | None = None
    list: bool = False
    split: str | None = Field(default=None, min_length=1, max_length=20)
    ignore: builtins.list[str] = []
    same: dict[str, str] = {}
    unique: bool = False
    inverse: str | None = None
    acyclic: bool = False
    warning: MessageText | None = None

    def __eq__(self, other: object) -> bool:
        """Compare all fields except those that describe the claims and not the schema."""
        ignored = {"warning": None, "learned_half_life_days": None}
        return isinstance(other, Schema) and vars(self) | ignored == vars(other) | ignored

    def __hash__(self) -> int:
        return hash(self.key)


class Suggestion(Schema):
    """A `Schema` that would remove disputes on its key.

    Attributes:
        disputes: The number of disputed facts with this key.
        removed: The number of those disputes that the schema removes.
    """

    disputes: int
    removed: int


class Merged(Record):
    """The result of `merge` or `unmerge`.

    Attributes:
        names: The number of names merged or separated.
        facts: The number of facts whose claims changed.
        changed: The number of facts in the namespace whose believed value changed.
        contested: The number of contested beliefs.
    """

    names: int
    facts: int
    changed: int
    contested: int


class Match(Record):
    """Two names that may refer to the same entity or key.

    Attributes:
        a: The name that a merge keeps.
        b: The name that becomes an alias.
        probability: The estimated probability that they are the same.
        reason: The evidence, as text.
        merged: Whether this call merged them.
        a_values: Shortened sample values of `a`: an entity's by key, or a key's by entity.
        b_values: The same for `b`.
    """

    a: str
    b: str
    probability: float
    reason: str
    merged: bool = False
    a_values: dict[str, str] = {}
    b_values: dict[str, str] = {}
