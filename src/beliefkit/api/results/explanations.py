"""The results of `why`, `review` and `audit`."""

from datetime import datetime
from typing import Any, Literal

from beliefkit.api.results.base import MessageText, Record
from beliefkit.api.results.beliefs import Belief, Claim, ValueWeight, VoteWeight
from beliefkit.api.results.dependencies import Premise, SuspendedClaim, Violation
from beliefkit.api.results.sources import Overconfident, SourceRecord


class RecordedClaim(Claim):
    """A stored `Claim`, with its current status.

    Attributes:
        kind: "claim", "addition", "denial", "ruling" or "overwrite".
        status: "standing", "past", "retracted" or "reset". In `why`, also "silenced", "suspended",
            "ended", "denied" or "planned".
        recorded_at: When the store recorded it.
    """

    kind: str
    status: str
    recorded_at: datetime


class Backing(VoteWeight):
    """A standing claim, with its `VoteWeight` in the latest verdict.

    Attributes:
        confidence: The claim's confidence.
        observed_at: When the source made the claim.
        valid_from: When the value became true, according to the source.
        summary: The claim's summary.
        record: The source's current track record.
        value: The value as this source wrote it. The key's schema may treat it as equal to another.
        valid_until: When the value stops being true, according to the source.
    """

    confidence: int | float
    observed_at: datetime
    valid_from: datetime | None
    summary: str | None
    record: SourceRecord
    value: Any = None
    valid_until: datetime | None = None


class Candidate(Record):
    """One claimed value in an `Explanation`.

    Attributes:
        value: The value.
        believed: Whether it is the belief, or a member of it.
        weight: Its total weight.
        sources: The standing claims for it.
    """

    value: Any
    believed: bool
    weight: float
    sources: list[Backing]


class RivalNote(Record):
    """A statement of another note that repeats or conflicts with a statement of the explained note.

    Attributes:
        key: The other note's key.
        text: Its statement.
        source: Its source.
        observed_at: When it was last said.
        relation: The explained note "replaces" it, is "replaced" by it, or is a "repeat" of it. Both stand if
            they conflict and the vote is close ("disputed"), or if they only may conflict ("doubtful").
        statement: The statement of the explained note.
        weights: The votes for each of the two notes, if they conflict. A source votes for its later note.
    """

    key: str
    text: str
    source: str
    observed_at: datetime | None
    relation: Literal["replaces", "replaced", "repeat", "disputed", "doubtful"]
    statement: str
    weights: list[ValueWeight]


class Explanation(Record):
    """The evidence on one fact.

    Attributes:
        entity: What the fact is about.
        key: The attribute of the entity.
        belief: The current belief, or None if no claim stands.
        reason: The explanation of the latest verdict.
        decided_at: The time of the latest verdict.
        values: Each claimed value, with its sources and weights.
        ruling: The standing ruling, if any.
        would_change: Actions that would each change the belief, verified against the policy.
        earlier_claims: The latest of the claims that no longer vote.
        evidence_version: Pass it with a ruling, which then fails if the evidence has changed.
        denials: The standing denials.
        plans: The claims whose `valid_from` is still in the future, earliest first.
        rivals: For a note, the notes that repeat it or conflict with it, latest first.
        violations: Up to 20 violations of constraints that involve the fact.
        premises: The premises of the standing claims, followed by their own premises, up to 200.
    """

    entity: str
    key: str
    belief: Belief | None
    reason: str
    decided_at: datetime
    values: list[Candidate]
    ruling: RecordedClaim | None
    would_change: list[MessageText]
    earlier_claims: list[RecordedClaim]
    evidence_version: str
    denials: list[RecordedClaim] = []
    plans: list[RecordedClaim] = []
    rivals: list[RivalNote] = []
    violations: list[Violation] = []
    premises: list[Premise] = []


class QueuedBelief(Belief):
    """A `Belief` in the review queue.

    If denials have left the fact with no belief, `value` is None, `source` is a source that denies, and
    `alternatives` has the denied values.

    Attributes:
        evidence_version: Pass it with a ruling, which then fails if the evidence has changed.
        violations: Up to 20 violations of constraints that involve the fact.
        premises: The premises of the standing claims, followed by their own premises, up to 200.
    """

    evidence_version: str
    violations: list[Violation] = []
    premises: list[Premise] = []


class KeyCount(Record):
    """The size of the review queue for one key.

    Attributes:
        key: The key.
        facts: The number of its facts in the queue.
    """

    key: str
    facts: int


class Accuracy(Record):
    """The estimated share of disputed beliefs that are right, from the rulings on a random sample.

    Attributes:
        beliefs: The number of disputed beliefs without a ruling, which the estimate is about.
        sampled: The number of facts that `review(sample=...)` drew, and that now have a ruling.
        upheld: The number of those on which the ruling agrees with what would be believed without it.
        share: The estimate, from 0 to 1. It is None if `sampled` or `beliefs` is 0.
        low: The lower end of a 95% interval for the share.
        high: The upper end of that interval.
    """

    beliefs: int
    sampled: int
    upheld: int
    share: float | None
    low: float | None
    high: float | None


class Audit(Record):
    """The result of `audit`.

    Attributes:
        sources: The overconfident sources.
        facts: The beliefs that would change or disappear without those sources.
        accuracy: The share of disputed beliefs that are right, on all keys.
        accuracy_by_key: The same for each key that has disputed beliefs or sampled rulings.
        suspended: The claims that have no vote because a premise does not hold.
        violations: The first 1,000 violations of constraints.
    """

    sources: list[Overconfident]
    facts: list[Belief]
    accuracy: Accuracy
    accuracy_by_key: dict[str, Accuracy]
    suspended: list[SuspendedClaim] = []
    violations: list[Violation] = []
