"""Find changes that would overturn a verdict. Each is simulated with the current reliabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import log
from typing import Any, NamedTuple

from beliefkit.api.results import DEFAULT_CONFIDENCE
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.reliability import MAX_RELIABILITY, compute_log_odds, compute_reliability
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.timestamps import MICROSECONDS_PER_DAY
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, describe_duration
from beliefkit.memory.core.values import format_label
from beliefkit.memory.policies.base import Decision, Evidence, FactCase, Vote
from beliefkit.memory.policies.owners import find_owner_votes
from beliefkit.memory.policies.pipeline import run_policy
from beliefkit.memory.repository.facts import FactLoader, FactState

_MAX_NEW_SOURCES = 100
_PLACEHOLDER_TOKEN = '["another"]'
"""A token that no claim has, and that is also a valid list token."""
_HALF_LIFE_DAYS = (1, 7, 30, 90, 180, 365, 730, 1825, 3650, 36500)
_TRUST_LEVELS = [*(step / 20 for step in range(1, 20)), MAX_RELIABILITY]
_RULING_HINT = Message(
    "A person can rule for any value (write with ",
    Parameter("force", True),
    "), which holds until it is replaced or withdrawn.",
)


def describe_counterfactuals(loader: FactLoader, fact: FactState) -> list[str]:
    """Return one sentence for each change that would overturn the fact's belief."""
    evidence = loader.build_evidence(fact, fact.parse_credits())
    if evidence.ruling:
        return [
            Message(
                "Another ruling (write with ",
                Parameter("force", True),
                "), or withdrawing it (retract with ",
                Parameter("ruling", True),
                "). No claim can.",
            )
        ]
    if owner_votes := find_owner_votes(evidence):
        name = format_label(loader.sources[owner_votes[0].source].name)
        return [
            f"{name}, its owner, saying otherwise or retracting. Other sources can only contest it.",
            _RULING_HINT,
        ]
    if evidence.denials and not fact.stored_belief:
        return [
            "A claim for another value, more claims for a denied one, or a source retracting its denial.",
            _RULING_HINT,
        ]
    if not evidence.votes:
        return ["Any new claim would become the belief."]
    if fact.schema.many:
        return [
            Message(
                "Any source can add a value or deny one. One goes when it is outweighed, or when all its "
                "sources retract it (retract with ",
                Parameter("value"),
                ").",
            )
        ]
    return [*_CounterfactualSearch(loader, evidence, fact.schema).describe_changes(), _RULING_HINT]


class _Scenario(NamedTuple):
    """Changes of increasing size, such that if one overturns the belief, so do all that follow it."""

    options: Sequence[Any]
    build_votes: Callable[[Any], Sequence[Vote]]


class _CounterfactualSearch:
    def __init__(self, loader: FactLoader, evidence: Evidence, schema: KeySchema) -> None:
        self._loader, self._schema = loader, schema
        self._evidence = evidence
        self._votes = list(evidence.votes)
        self._last_id = max(vote.id for vote in self._votes)
        self._sequence = cache(evidence.sequence)

    def describe_changes(self) -> Iterator[str]:
        decision, is_list = (
            self._run_policy([self._evidence])[0],
            isinstance(self._schema.comparator, ListComparator),
        )
        if decision is None:
            yield "Running reconcile may: by today's reliabilities, its denials outweigh it."
            return
        if self._has_different_winner(decision):
            leader = "another list" if is_list else decision.winner.label
            yield f"Running reconcile may: by today's reliabilities, {leader} leads."
            return
        rival = decision.rival
        if is_list and not rival:
            other_votes = (vote for vote in self._votes if vote.value != decision.winner.value)
            rival = max(
                other_votes,
                key=lambda vote: (decision.totals[vote.value], decision.weights[vote.id]),
                default=None,
            )
        yield from self._describe_scenarios(decision.winner, rival)
        yield from self._describe_half_life()

    def _describe_half_life(self) -> Iterator[str]:
        """Yield the nearest half-life that overturns the belief, if the votes have several dates."""
        times, current = (
            [vote.verified_at for vote in self._votes],
            self._evidence.half_life or DEFAULT_HALF_LIFE,
        )
        if len({vote.value for vote in self._votes}) < 2 or max(times) - min(times) < MICROSECONDS_PER_DAY:
            return
        options = sorted(_HALF_LIFE_DAYS, key=lambda days: abs(log(days * MICROSECONDS_PER_DAY / current)))
        evidence = self._build_evidence(self._votes)
        decisions = self._run_policy([replace(evidence, half_life=d * MICROSECONDS_PER_DAY) for d in options])
        for days, decision in zip(options, decisions, strict=True):
            if decision is None or self._has_different_winner(decision):
                yield (
                    f"Setting the key's half-life to {days}d (with schema). It is now "
                    f"{describe_duration(current)}."
                )
                return

    def _describe_scenarios(self, winner: Vote, rival: Vote | None) -> Iterator[str]:
        value, label = (rival.value, rival.label) if rival else (_PLACEHOLDER_TOKEN, "one other value")
        counts = range(1, _MAX_NEW_SOURCES + 1)
        other_votes = [vote for vote in self._votes if vote.source != winner.source]
        claim_count, change_count, rival_level, winner_level, retraction = self._find_first_options(
            _Scenario(counts, partial(self._add_new_votes, value, label, False)),
            _Scenario(counts, partial(self._add_new_votes, value, label, True)),
            _Scenario(_TRUST_LEVELS if rival else (), partial(self._fix_reliability, rival or winner)),
            _Scenario(_TRUST_LEVELS[::-1] if rival else (), partial(self._fix_reliability, winner)),
            _Scenario([other_votes] if other_votes else (), list),
        )
        for count, verb in (
            (claim_count, "claiming"),
            (
                None if claim_count == 1 else change_count,
                Message("stating (with ", Parameter("valid_from"), ") a change today to"),
            ),
        ):
            if count:
                subject = "1 new source" if count == 1 else f"{count} new, independent sources"
                yield f"{subject} " + verb + f" {label}, at confidence {DEFAULT_CONFIDENCE}."
        for vote, level, direction in ((rival, rival_level, "or more"), (winner, winner_level, "or less")):
            if vote and level:
                yield (
                    f"Fixing the reliability of {self._format_source(vote)} at {level:g} {direction} "
                    f"(with trust). Here it now counts as {vote.reliability:.2f}."
                )
        if not other_votes:
            yield f"{self._format_source(winner)} retracting its claim, which would leave no belief."
        elif retraction:
            yield f"{self._format_source(winner)} retracting its claim."

    def _find_first_options(self, *scenarios: _Scenario) -> list[Any]:
        """Return each scenario's first option that overturns the belief, or None.

        The binary searches advance together, so that each step is one batch.
        """
        low, high = [0] * len(scenarios), [len(scenario.options) for scenario in scenarios]
        while probes := {n: (low[n] + high[n]) // 2 for n in range(len(scenarios)) if low[n] < high[n]}:
            evidences = [
                self._build_evidence(scenarios[n].build_votes(scenarios[n].options[index]))
                for n, index in probes.items()
            ]
            for (n, index), decision in zip(probes.items(), self._run_policy(evidences), strict=True):
                if decision is None or self._has_different_winner(decision):
                    high[n] = index
                else:
                    low[n] = index + 1
        return [
            options[index] if index < len(options) else None
            for (options, _), index in zip(scenarios, low, strict=True)
        ]

    def _add_new_votes(self, value: str, label: str, is_change: bool, count: int) -> list[Vote]:
        return [
            *self._votes,
            *(self._build_new_vote(n, value, label, is_change) for n in range(1, count + 1)),
        ]

    def _build_new_vote(self, number: int, value: str, label: str, is_change: bool) -> Vote:
        namespace, id = self._loader.namespace, self._last_id + number
        vote = Vote(
            id,
            -number,
            value,
            label,
            DEFAULT_CONFIDENCE,
            namespace.now,
            namespace.now if is_change else None,
            id,
        )
        vote.reliability = compute_reliability(0, 0, namespace.prior)
        if values := self._evidence.base_rates:
            vote.likelihoods = {
                other: compute_log_odds(vote.reliability) * (other == value) for other in values
            }
        return vote

    def _fix_reliability(self, vote: Vote, level: float) -> list[Vote]:
        return [replace(v, reliability=level, fixed=True) if v.id == vote.id else v for v in self._votes]

    def _build_evidence(self, votes: Sequence[Vote]) -> Evidence:
        def build_sequence() -> list[Vote]:
            return [*self._sequence(), *(vote for vote in votes if vote.id > self._last_id)]

        return replace(self._evidence, votes=votes, arbitrated=None, sequence=build_sequence)

    def _run_policy(self, evidences: Sequence[Evidence]) -> list[Decision | None]:
        cases = [FactCase(evidence, self._schema) for evidence in evidences]
        return [result.decision for result in run_policy(self._loader.namespace.policy, cases, explain=False)]

    def _has_different_winner(self, decision: Decision) -> bool:
        return not self._schema.comparator.is_agreeing(decision.winner.value, self._evidence.held or "")

    def _format_source(self, vote: Vote) -> str:
        return format_label(self._loader.sources[vote.source].name)
