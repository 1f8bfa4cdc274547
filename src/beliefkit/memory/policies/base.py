"""The input and output types of a policy. A policy has no access to names, storage, time or models."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from beliefkit.api.results import Decider
from beliefkit.memory.core.probability import DEFAULT_DISPERSION, Dispersion
from beliefkit.memory.core.reliability import DEFAULT_COMPLETENESS
from beliefkit.memory.core.ruling_calibration import KeyCalibration
from beliefkit.memory.core.schema import DEFAULT_SCHEMA, KeySchema
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import DEFAULT_LAG


@dataclass(slots=True)
class Vote:
    """One source's claim on the fact. Times are microseconds since the Unix epoch."""

    id: int
    """The claim's id. Ids increase in arrival order."""
    source: int
    value: str
    """The comparison token of the claimed value. Equal values have equal tokens."""
    label: str
    confidence: float
    date: int
    changed_at: int | None
    """The time at which the source states that the value began, if it states one."""
    arrived: int
    """The id of the claim in which the source began to claim this value."""
    reliability: float = 0.7
    fixed: bool = False
    """Whether a user set `reliability`, as opposed to it being learned."""
    group: int | None = None
    """The id of the source's copy group, if it has one."""
    likelihoods: Mapping[str, float] | None = None
    """For each value, the log-likelihood of this claim given that the value is true."""
    overwrite: bool = False
    news: int | None = None
    """The id of the claim in which the source last changed this value or its start time."""

    key_reliability: float | None = None
    """The reliability from the source's record on this key alone, or None if it equals `reliability`."""
    checks: float = 0
    """The number of other facts of this key on which the source was checked."""
    rulings: float = 0
    """The number of those checks that were rulings."""
    completeness: float = DEFAULT_COMPLETENESS
    """For a list key, the fraction of the members after the first that the source usually reports."""
    revised: bool = False
    """Whether an earlier import from the same source had a different value."""
    is_addition: bool = False
    """Whether the claim was written with `also`."""
    is_member: bool = False
    """Whether the claim is an addition, or a value that its source has added to."""

    observation_delay: int = 0
    """The time from `date` to the claim's `observed_at`. A plan counts as observed when it starts."""
    repeat_span: int = 0
    """The time for which the source has repeated this value."""
    lag: int = DEFAULT_LAG
    """How long the source may repeat a value after it has changed."""
    replaced_value: str | None = None
    """The token of the value that the source claimed before this one, if any."""
    replaced_date: int | None = None
    """The `date` of the source's last claim for `replaced_value`."""

    @property
    def observed_at(self) -> int:
        return self.date + self.observation_delay

    @property
    def first_observed_at(self) -> int:
        return self.date + self.observation_delay - self.repeat_span

    @property
    def verified_at(self) -> int:
        """The time from which the vote ages. A source that repeats a value may not have checked it again."""
        return self.date + self.observation_delay - min(self.repeat_span, self.lag)

    @property
    def is_later_revision(self) -> bool:
        """Whether the source replaced another value a day or more after it last claimed that value."""
        date = self.replaced_date
        return date is not None and self.first_observed_at - date >= MICROSECONDS_PER_DAY


class AgentGroup(NamedTuple):
    """Sources on one fact that may be one source under several names."""

    sources: frozenset[int]
    """The two or more sources that only one agent has ever written."""
    written_sources: frozenset[int]
    """All sources whose claims on this fact that agent wrote."""


@dataclass(slots=True)
class Evidence:
    """The input of a policy: the votes on one fact, and their context."""

    votes: Sequence[Vote]
    """The standing claims."""
    held: str | None = None
    """The token of the current belief's value."""
    ruling: Vote | None = None
    arbitrated: str | None = None
    """The token that an arbiter chose, if no claim has arrived since."""
    half_life: int | None = None
    """The key's declared or learned half-life, if it has one."""
    base_rates: Mapping[str, float] | None = None
    """The log prior of each value, if confusion tables were learned for the key."""
    sequence: Callable[[], Sequence[Vote]] = tuple
    """For order-dependent policies: returns the believed claim, if it still counts, then all later claims."""
    owners: Sequence[int] = ()
    """The ids of the fact's owners, by precedence. Like rulings, they are applied after the policy."""

    spread: Dispersion = DEFAULT_DISPERSION
    calibration: KeyCalibration | None = None
    denials: Sequence[Vote] = ()
    """The standing denials. They are subtracted from `votes` before the policy runs."""
    agent_groups: Sequence[AgentGroup] = ()
    is_look_alike: bool = False
    """Whether one of `owners` was set for another spelling of the entity or key."""


class FactCase(NamedTuple):
    """One fact to decide: its evidence, and the schema of its key."""

    evidence: Evidence
    schema: KeySchema = DEFAULT_SCHEMA
    ruled_members: Collection[str] = ()
    """The member tokens of a ruling on a multi-valued key."""


@dataclass(slots=True)
class Decision:
    """The output of a policy: the winning vote, with the weights and reason that explain it."""

    winner: Vote
    totals: dict[str, float]
    """The total weight of each value token, with the winner's first."""
    weights: dict[int, float]
    """The weight of each vote, by vote id."""
    contested: bool
    reason: str
    decided_by: Decider = "score"
    notes: dict[int, str] = field(default_factory=dict)
    """By vote id, the reason that a vote's weight was reduced."""
    rival: Vote | None = None
    """The strongest vote for the runner-up value, which an arbiter compares with `winner`."""
    changed_at: int | None = None
    probabilities: dict[str, float] | None = None
    """The probability of each value token. If None, the store computes them from the votes."""
    members: Collection[str] | None = None
    """On a multi-valued fact, the tokens of the believed values."""


class Policy(Protocol):
    """The interface of a conflict resolution policy."""

    def decide(self, evidence: Evidence) -> Decision:
        """Choose the winning vote on one fact. Rulings are applied afterwards.

        Args:
            evidence: The fact's evidence, which has at least one vote.

        Returns:
            The decision, with a weight for every vote and a total for every value.
        """
