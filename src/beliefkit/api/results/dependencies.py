"""Constraints and premises, which link one belief to another."""

from typing import Any, Literal

from beliefkit.api.results.base import Record


class FactValue(Record):
    """A fact with one value.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        value: The value.
    """

    entity: str
    key: str
    value: Any


class Constraint(Record):
    """Conditions that may not hold together.

    Attributes:
        name: The constraint's name.
        forbid: The conditions, in JMESPath.
        path: The steps from the entity of the first condition to that of the second. It is empty if both
            are about one entity.
    """

    name: str
    forbid: list[str]
    path: list[str]


class Violation(Record):
    """Beliefs that a constraint does not allow together.

    Attributes:
        kind: "forbid" for a `Constraint`, or the schema option "unique", "inverse" or "acyclic".
        constraint: The constraint's name, or the key whose schema declares it.
        facts: Up to 20 of the facts involved, with their believed values, in name order.
    """

    kind: Literal["forbid", "unique", "inverse", "acyclic"]
    constraint: str
    facts: list[FactValue]


class Premise(Record):
    """A fact that a claim depends on.

    Attributes:
        entity: What the premise is about, or None if it was erased.
        key: The attribute of the entity, or None if it was erased.
        value: The value that it had when the claim was written, or None if that was erased.
        status: "holds", "changed", "erased", "replaced" for a note that has a successor, or "circular" if a
            merge or an import has made the premise depend on the claim's own fact. The claim has a vote only
            while all of its premises hold.
        current_value: The value that is believed now, if any.
        probability: The probability of `current_value`.
        conclusion: The claim's fact and value.
        source: The claim's source.
    """

    entity: str | None
    key: str | None
    value: Any
    status: Literal["holds", "changed", "replaced", "erased", "circular"]
    current_value: Any
    probability: float | None
    conclusion: FactValue
    source: str


class SuspendedClaim(FactValue):
    """A claim that has no vote because of its premises.

    Attributes:
        source: The claim's source.
        premises: Its premises that do not hold.
    """

    source: str
    premises: list[Premise]


class DerivedFact(Record):
    """A fact that has a claim with premises.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
    """

    entity: str
    key: str
