"""Decide facts that are given as objects. NumPy is imported on the first call, so reads do not load it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from beliefkit.memory.core.comparators import ListComparator, NumberComparator
from beliefkit.memory.core.typed_verdicts import AgingFields
from beliefkit.memory.policies.base import Decision, Evidence, FactCase, Policy
from beliefkit.memory.policies.denials import DenialBalance
from beliefkit.memory.policies.lists import MemberTally


class PolicyResult(NamedTuple):
    decision: Decision | None
    evidence: Evidence
    """The evidence as counted: each vote has the token of the group that it counts for."""
    tallies: dict[str, MemberTally]
    """For a list key, the tally of each member."""
    balances: Sequence[DenialBalance] = ()
    """The balance of each denied value."""
    reason_code: tuple[int, int] | None = None
    """The code and flags from which `decision.reason` can be rendered again, if they suffice."""
    aging: AgingFields | None = None
    """The effect of time, which `reason_code` needs for that."""


class EvidencePolicy:
    """The default policy, which is `decide_facts`, behind the `Policy` interface."""

    def decide(self, evidence: Evidence) -> Decision:
        decision = run_policy(self, [FactCase(evidence)])[0].decision
        assert decision is not None
        return decision


def run_policy(policy: Policy, cases: Sequence[FactCase], *, explain: bool = True) -> list[PolicyResult]:
    """Decide `cases` with one call of `decide_facts`. Reasons may be omitted unless `explain` is true."""
    custom_policy = None if isinstance(policy, EvidencePolicy) else policy
    return _import_decide_cases()(cases, custom_policy, explain)


@cache
def _import_decide_cases() -> Callable[[Sequence[FactCase], Policy | None, bool], list[PolicyResult]]:
    from beliefkit.memory.policies.decide import decide_cases

    return decide_cases


def is_special_case(case: FactCase) -> bool:
    """Return whether the default policy needs a stage that runs once per fact."""
    evidence, schema, _ = case
    return bool(
        not evidence.votes
        or evidence.denials
        or evidence.ruling
        or evidence.owners
        or evidence.agent_groups
        or schema.many
        or isinstance(schema.comparator, ListComparator)
        or (isinstance(schema.comparator, NumberComparator) and len({v.value for v in evidence.votes}) > 1)
    )
