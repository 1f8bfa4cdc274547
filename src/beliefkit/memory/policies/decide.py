"""`decide_facts`: the one function that decides facts, for a write, a reconcile, `why` and `combine`.

Plain facts pass only through the column stages of `evidence.py`. Special facts also pass through the stages
here, before and after those: denials, lists, quantities, value groups, custom policies, owners and rulings.
Only a single plain fact whose votes agree bypasses it, in `unanimous.py`, with the same result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from beliefkit.memory.core.comparators import ListComparator, QuantityComparator
from beliefkit.memory.policies.agents import apply_name_doubts
from beliefkit.memory.policies.base import Decision, Evidence, FactCase, Policy, Vote
from beliefkit.memory.policies.central_values import find_central_values
from beliefkit.memory.policies.decision_table import DecisionTable
from beliefkit.memory.policies.denials import (
    DenialBalance,
    apply_denials,
    discount_denied_votes,
    list_removed_votes,
    weigh_denials,
)
from beliefkit.memory.policies.evidence import count_votes, decide_columns
from beliefkit.memory.policies.lists import ListPolicy, MemberTally, weigh_members
from beliefkit.memory.policies.members import apply_member_owner, decide_members, list_exclusive_votes
from beliefkit.memory.policies.owners import apply_owner, find_owner_votes
from beliefkit.memory.policies.pipeline import PolicyResult, is_special_case
from beliefkit.memory.policies.reasons import build_decision, get_reason_code
from beliefkit.memory.policies.rulings import apply_ruling
from beliefkit.memory.policies.sentences import UNDISPUTED
from beliefkit.memory.policies.ties import restrict_tied_records
from beliefkit.memory.policies.timeline import build_aging_fields, compute_decay_factors
from beliefkit.memory.policies.unanimous import decide_unanimous
from beliefkit.memory.policies.value_groups import group_evidence
from beliefkit.memory.policies.vote_table import VoteTable, build_vote_table
from beliefkit.memory.policies.vote_weights import weigh_votes

_EMPTY_DECISIONS = decide_columns(build_vote_table([]))


def decide_facts(table: VoteTable, custom_policy: Policy | None = None) -> DecisionTable:
    """Decide a batch of facts. The result for a fact does not depend on the others in the batch.

    `custom_policy` replaces the default policy for `table.special_facts`.
    """
    decisions = decide_columns(table) if table.fact_count else replace(_EMPTY_DECISIONS, table=table)
    if table.special_facts:
        decisions.special_results = _decide_special_facts(table.special_facts, custom_policy)
    return decisions


def decide_cases(
    cases: Sequence[FactCase], custom_policy: Policy | None, explain: bool
) -> list[PolicyResult]:
    """Convert `cases` to a table, decide it, and convert the decisions to objects in the same order."""
    is_special = [custom_policy is not None or is_special_case(case) for case in cases]
    if explain and is_special == [False] and (decision := decide_unanimous(cases[0].evidence)):
        return [PolicyResult(decision, cases[0].evidence, {}, (), (UNDISPUTED, 0))]
    table = build_vote_table(
        [case.evidence for case, special in zip(cases, is_special, strict=True) if not special],
        special_facts=[case for case, special in zip(cases, is_special, strict=True) if special],
    )
    decisions = decide_facts(table, custom_policy)
    plain_facts, special_results = iter(range(table.fact_count)), iter(decisions.special_results)

    def build_plain_result(fact: int, evidence: Evidence) -> PolicyResult:
        decision = build_decision(decisions, fact, explain=explain)
        reason_code = get_reason_code(decisions, fact) if explain else None
        aging = reason_code and build_aging_fields(decisions.table, decisions.count.timeline, fact)
        return PolicyResult(decision, evidence, {}, (), reason_code, aging)

    return [
        next(special_results) if special else build_plain_result(next(plain_facts), case.evidence)
        for case, special in zip(cases, is_special, strict=True)
    ]


@dataclass(slots=True)
class _SpecialFact:
    """A special fact, with the output of each stage so far."""

    case: FactCase
    balances: dict[str, DenialBalance]
    ungrouped: Evidence
    """The evidence after denials."""
    evidence: Evidence
    """The evidence after denials and value groups."""
    owner_votes: Sequence[Vote] = ()
    tallies: dict[str, MemberTally] = field(default_factory=dict)
    central_value: str | None = None
    decision: Decision | None = None


def _decide_special_facts(cases: Sequence[FactCase], custom_policy: Policy | None) -> list[PolicyResult]:
    """Run each stage on all the facts to which it applies.

    Only the default policy weighs proximity and list members. Other policies see value groups and whole
    lists.
    """
    facts = list(map(_subtract_denials, cases))
    voted = [fact for fact in facts if fact.evidence.votes]
    _tally_members([fact for fact in voted if isinstance(fact.case.schema.comparator, ListComparator)])
    if custom_policy is None:
        _find_central_quantities(list(filter(_is_disputed_quantity, voted)))
    for fact in facts:
        _group_values(fact)
    _decide_multi_values([fact for fact in voted if fact.case.schema.many])
    _decide_single_values([fact for fact in voted if not fact.case.schema.many], custom_policy)
    for fact in facts:
        fact.decision = _apply_overrides(fact)
        if fact.decision and custom_policy is None:
            # The votes for a value that its denials removed are only in the case's own evidence.
            evidence = fact.case.evidence if fact.balances else fact.evidence
            fact.decision = apply_name_doubts(fact.decision, evidence, fact.case.schema)
    return list(map(_build_result, facts))


def _build_result(fact: _SpecialFact) -> PolicyResult:
    evidence = fact.evidence
    if removed_votes := list_removed_votes(fact.balances):
        evidence = replace(evidence, votes=[*evidence.votes, *removed_votes])
    return PolicyResult(fact.decision, evidence, fact.tallies, list(fact.balances.values()))


def _subtract_denials(case: FactCase) -> _SpecialFact:
    evidence, balances = case.evidence, {}
    if evidence.denials:
        balances = weigh_denials(evidence)
        evidence = discount_denied_votes(evidence, balances)
    return _SpecialFact(case, balances, evidence, evidence, find_owner_votes(evidence))


def _iter_current_weights(evidences: Sequence[Evidence]) -> Iterator[dict[int, int]]:
    """Yield, for each fact, the effective weights by vote id."""
    if not evidences:
        return
    table = restrict_tied_records(build_vote_table(evidences))
    count = count_votes(table)
    weights = count.weights.tolist()
    for rows in map(table.get_vote_range, range(table.fact_count)):
        yield {table.votes[row].id: weights[row] for row in range(rows.start, rows.stop)}


def _tally_members(facts: Sequence[_SpecialFact]) -> None:
    for fact, weights in zip(facts, _iter_current_weights([fact.evidence for fact in facts]), strict=True):
        fact.tallies = weigh_members(fact.evidence, weights)


def _is_disputed_quantity(fact: _SpecialFact) -> bool:
    return (
        isinstance(fact.case.schema.comparator, QuantityComparator)
        and not (fact.owner_votes or fact.evidence.ruling)
        and len({vote.value for vote in fact.evidence.votes}) > 1
    )


def _find_central_quantities(facts: Sequence[_SpecialFact]) -> None:
    # Weights depend on value groups, through copies, dates and ties.
    evidences = [group_evidence(fact.evidence, fact.case.schema.comparator) for fact in facts]
    values = find_central_values([fact.evidence for fact in facts], _iter_current_weights(evidences))
    for fact, value in zip(facts, values, strict=True):
        fact.central_value = value


def _group_values(fact: _SpecialFact) -> None:
    lead = fact.owner_votes[0].value if fact.owner_votes else fact.central_value
    fact.evidence = group_evidence(fact.ungrouped, fact.case.schema.comparator, lead)
    fact.owner_votes = find_owner_votes(fact.evidence)


def _decide_multi_values(facts: Sequence[_SpecialFact]) -> None:
    if not facts:
        return
    table = build_vote_table([fact.evidence for fact in facts])
    weights = weigh_votes(table, compute_decay_factors(table)).tolist()
    exclusive = [list_exclusive_votes(fact.evidence, fact.case.schema) for fact in facts]
    evidences = [
        replace(fact.evidence, votes=votes, arbitrated=None)
        for fact, votes in zip(facts, exclusive, strict=True)
        if votes
    ]
    contests, contest_indexes = decide_facts(build_vote_table(evidences)), iter(range(len(evidences)))
    for index, fact in enumerate(facts):
        rows = table.get_vote_range(index)
        weight_by_id = {
            vote.id: weight for vote, weight in zip(table.votes[rows], weights[rows], strict=True)
        }
        contest = build_decision(contests, next(contest_indexes), explain=True) if exclusive[index] else None
        fact.decision = decide_members(fact.evidence, fact.case.schema, weight_by_id, contest)


def _decide_single_values(facts: Sequence[_SpecialFact], custom_policy: Policy | None) -> None:
    """Run the column stages. They also supply the probabilities that a custom policy omits."""
    if not facts:
        return
    evidences = [_drop_previous_choices(fact, custom_policy) for fact in facts]
    decisions = decide_columns(build_vote_table(evidences, central_values=[f.central_value for f in facts]))
    for index, (fact, evidence) in enumerate(zip(facts, evidences, strict=True)):
        decision = build_decision(decisions, index, explain=custom_policy is None)
        if custom_policy is not None:
            decision = _run_custom_policy(custom_policy, evidence, decision)
        elif ListPolicy(fact.tallies).applies_to(evidence):
            decision = ListPolicy(fact.tallies).decide(evidence, decision)
        elif fact.central_value:
            decision = _select_exact_winner(decision, fact)
        fact.decision = decision


def _drop_previous_choices(fact: _SpecialFact, custom_policy: Policy | None) -> Evidence:
    """Return the evidence without the choices that an owner or a tally of members overrides."""
    if custom_policy is None and ListPolicy(fact.tallies).applies_to(fact.evidence):
        return replace(fact.evidence, arbitrated=None)
    return replace(fact.evidence, arbitrated=None) if fact.owner_votes else fact.evidence


def _run_custom_policy(policy: Policy, evidence: Evidence, default: Decision) -> Decision:
    """The adapter for `iranti` and for users' policies."""
    decision = policy.decide(evidence)
    return (
        replace(decision, probabilities=default.probabilities) if decision.probabilities is None else decision
    )


def _select_exact_winner(decision: Decision, fact: _SpecialFact) -> Decision:
    """Return `decision` with a winning vote from a source that claimed exactly the winning quantity."""
    exact_ids = {vote.id for vote in fact.ungrouped.votes if vote.value == decision.winner.value}
    if decision.winner.id in exact_ids:
        return decision
    votes = (vote for vote in fact.evidence.votes if vote.id in exact_ids)
    return replace(decision, winner=max(votes, key=lambda v: (decision.weights[v.id], -v.arrived)))


def _apply_overrides(fact: _SpecialFact) -> Decision | None:
    """Apply the owner, then the ruling, then the denials of the believed values."""
    decision, (evidence, schema, ruled_members) = fact.decision, fact.case
    if decision and fact.owner_votes:
        if schema.many:
            decision = apply_member_owner(decision, fact.evidence.votes, fact.owner_votes)
        else:
            decision = apply_owner(decision, fact.evidence, fact.owner_votes[0])
    decision = apply_ruling(decision, fact.evidence, ruled_members)
    if decision and evidence.denials:
        decision = apply_denials(decision, evidence, fact.balances, many=schema.many)
    return decision
