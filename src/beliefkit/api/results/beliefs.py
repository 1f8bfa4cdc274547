"""Claims, the beliefs that they support, and the verdicts that decide them."""

from datetime import datetime
from typing import Any, Literal

from beliefkit.api.results.base import MessageText, Record

DEFAULT_CONFIDENCE = 80

Action = Literal["created", "confirmed", "updated", "outweighed", "planned"]

Decider = Literal["score", "arbiter", "person", "owner"]


class Claim(Record):
    """A source's statement that a fact (an entity and a key) has a value.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        value: The claimed JSON value.
        source: Who made the claim.
        agent: The program that recorded it.
        confidence: How sure the source is, from 0 to 100.
        observed_at: When the source made the claim.
        valid_from: When the value became true, according to the source.
        summary: The claim as a sentence.
        metadata: The JSON object stored with the claim.
        request_id: The idempotency key.
        valid_until: When the value stopped, or will stop, being true.
    """

    entity: str
    key: str
    value: Any
    source: str
    agent: str | None = None
    confidence: int | float = DEFAULT_CONFIDENCE
    observed_at: datetime | None = None
    valid_from: datetime | None = None
    summary: str | None = None
    metadata: dict[str, Any] = {}
    request_id: str | None = None
    valid_until: datetime | None = None


class Alternative(Record):
    """A claimed value that is not believed.

    Attributes:
        value: The value.
        support: Its share of the total vote weight, from 0 to 1.
        sources: The sources that claim it.
        probability: The estimated probability that it is true.
    """

    value: Any
    support: float
    sources: list[str]
    probability: float


class Member(Record):
    """One claimed member of a list.

    Attributes:
        value: The member.
        believed: Whether it is in the believed list.
        probability: The estimated probability that it belongs in the list.
        sources: The sources that claim it.
    """

    value: Any
    believed: bool
    probability: float
    sources: list[str]


class Denial(Record):
    """A source's standing statement that a value is not true.

    Attributes:
        value: The denied value.
        source: The source that denies it.
        observed_at: When the source denied it.
        summary: The source's reason, as a sentence. It is not verified.
    """

    value: Any
    source: str
    observed_at: datetime
    summary: str | None = None


class Belief(Record):
    """The value that the store holds for a fact.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        value: The believed value.
        source: The source of the strongest claim for the value.
        confidence: The confidence of that claim.
        support: The value's share of the total vote weight, from 0 to 1.
        contested: Whether the decision is close enough to need review.
        decided_by: "score" (the votes), "arbiter" (a model), "person" (a ruling) or "owner".
        alternatives: The other claimed values.
        valid_from: When the value became true, if a source said so.
        summary: A supporting claim's summary. It is not verified.
        metadata: A supporting claim's metadata.
        probability: The estimated probability that the value is true.
        summary_source: The source of `summary`, which may differ from `source`.
        metadata_source: The source of `metadata`.
        members: For a list, or a fact with additions, the believed members and then the rejected ones.
        observed_at: When a source last claimed the value. None only in a verdict from format 0001.
        valid_until: When the last supporting claim ends, if all of them end.
        denials: The denials of the believed value or, for a list, of its members, latest first.
        replaced_by: For a note that another has replaced, the key of the note that stands in its place.
    """

    entity: str
    key: str
    value: Any
    source: str
    confidence: int | float
    support: float
    contested: bool
    decided_by: Decider
    alternatives: list[Alternative]
    valid_from: datetime | None
    summary: str | None
    metadata: dict[str, Any]
    probability: float
    summary_source: str | None = None
    metadata_source: str | None = None
    members: list[Member] = []
    observed_at: datetime | None = None
    valid_until: datetime | None = None
    denials: list[Denial] = []
    replaced_by: str | None = None


class VoteWeight(Record):
    """One source's vote in a verdict.

    Attributes:
        source: The source.
        weight: The weight of the vote.
        reliability: The source's reliability at the time of the verdict.
        note: Why the weight is lower than reliability and confidence alone would give.
        value: The claimed value, if it only approximates the value that the vote counts for.
    """

    source: str
    weight: float
    reliability: float
    note: str | None = None
    value: Any = None


class Removal(Record):
    """The denials that removed a value from the vote.

    Attributes:
        sources: The sources that deny the value.
        weight: The total weight of the denials.
        claimed_weight: The total weight that the claims for the value would have had.
        probability: The estimated probability that the value is true even so.
        contested: Whether the removal rests on one source, and needs review.
        by_owner: Whether the fact's owner denies the value, which removes it at any weight.
    """

    sources: list[str]
    weight: float
    claimed_weight: float
    probability: float
    contested: bool
    by_owner: bool


class ValueWeight(Record):
    """The votes for one value in a verdict.

    Attributes:
        value: The value.
        weight: Its total weight.
        votes: The individual votes.
        removal: The denials that removed the value, if any did.
    """

    value: Any
    weight: float
    votes: list[VoteWeight]
    removal: Removal | None = None


class Verdict(Record):
    """A decision on one fact, with the weights that it used.

    Attributes:
        id: The verdict's identifier.
        entity: What the fact is about.
        key: The attribute of the entity.
        at: When the decision was made.
        cause: The operation that led to it, such as "write" or "retract".
        action: The outcome: the belief was "created", "confirmed" or "updated", or the claim "outweighed"
            or, if its `valid_from` is in the future, "planned".
        contested: Whether the decision is close enough to need review.
        decided_by: "score" (the votes), "arbiter" (a model), "person" (a ruling) or "owner".
        reason: The explanation, as text.
        belief: The resulting belief, or None if no claim stands.
        weights: The votes for each value.
        warning: Why the claim was not recorded or the arbiter was not used, or that a new name resembles
            an existing one.
        refused: Nothing was recorded, because the source had used `request_id` for a different claim. The
            other attributes describe that claim's verdict.
    """

    id: int
    entity: str
    key: str
    at: datetime
    cause: str
    action: Action
    contested: bool
    decided_by: Decider
    reason: str
    belief: Belief | None
    weights: list[ValueWeight]
    warning: MessageText | None = None
    refused: bool = False


class Period(Record):
    """A belief, and the interval in which the store held it.

    Attributes:
        value: The believed value.
        source: The source of the strongest claim for the value.
        confidence: The confidence of that claim.
        contested: Whether the belief was contested at the end of the interval.
        decided_by: "score" (the votes), "arbiter" (a model), "person" (a ruling) or "owner".
        valid_from: When the value became true, if a source said so.
        summary: A supporting claim's summary.
        metadata: A supporting claim's metadata.
        held_from: When the store adopted the belief.
        held_until: When the store dropped it, or None if it is current.
        cause: The cause of the verdict that started the interval.
        reason: The explanation of that verdict.
        summary_source: The source of `summary`.
        metadata_source: The source of `metadata`.
        planned: Whether this is a plan that has not started. `held_from` and `held_until` are then its
            `valid_from` and `valid_until`.
    """

    value: Any
    source: str
    confidence: int | float
    contested: bool
    decided_by: Decider
    valid_from: datetime | None
    summary: str | None
    metadata: dict[str, Any]
    held_from: datetime
    held_until: datetime | None
    cause: str
    reason: str
    summary_source: str | None = None
    metadata_source: str | None = None
    planned: bool = False


class ChangedBelief(Record):
    """A fact whose believed value changed.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        before: The previous value, or None if there was no belief.
        after: The new value, or None if there is no belief now.
    """

    entity: str
    key: str
    before: Any
    after: Any
