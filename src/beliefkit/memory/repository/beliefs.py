"""Compute a verdict's belief and weights from a fact's evidence. This module performs no writes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from beliefkit.memory.core.comparators import ListComparator, NumberComparator
from beliefkit.memory.core.probability import floor_probability
from beliefkit.memory.core.typed_verdicts import (
    MAX_VOTE_COUNT,
    MAX_VOTE_WEIGHT,
    PROBABILITY_SCALE,
    RELIABILITY_SCALE,
    SHARE_SCALE,
    BeliefFields,
    WeightFields,
    pack_verdict,
)
from beliefkit.memory.core.values import Document, normalize_value
from beliefkit.memory.policies.base import Decision, Evidence, FactCase, Vote
from beliefkit.memory.policies.pipeline import PolicyResult, run_policy
from beliefkit.memory.policies.sentences import COPY_NOTE
from beliefkit.memory.policies.weights import WEIGHT_SCALE
from beliefkit.memory.repository.denials import add_denials, build_removed_weights, describe_removal
from beliefkit.memory.repository.dependency_state import SUSPENSION_REASON
from beliefkit.memory.repository.display_values import DisplayValueSelector
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.members import (
    build_list_members,
    build_multi_value_fields,
    parse_ruled_members,
)
from beliefkit.memory.repository.rendering import rank_votes, render_belief, render_times, render_weights

_get_summary, _get_metadata, _get_arrival_id = map(attrgetter, ("summary", "metadata", "arrived"))


class FactEvaluation(NamedTuple):
    """The result of deciding a fact. `belief` and `weights` have the fields of Belief and ValueWeight."""

    decision: Decision | None
    belief: Document | None
    weights: list[Document]
    believed: str | None
    """The token of the believed value."""
    supporting_ids: Collection[int] = ()
    """The ids of the votes that support the believed value."""
    absence_reason: str = ""
    """Why there is no belief, if `decision` is None."""
    typed: bytes | None = None
    """The form that is stored in place of `belief`, `weights` and the reason. Reset it if you edit those."""


def decide_fact(loader: FactLoader, fact: FactState, evidence: Evidence) -> FactEvaluation:
    return evaluate_facts(loader, [(fact, evidence)])[0]


def evaluate_facts(
    loader: FactLoader, cases: Sequence[tuple[FactState, Evidence]], *, explain: bool = True
) -> list[FactEvaluation]:
    """Decide several facts in one batch. Reasons and notes may be omitted unless `explain` is true."""
    results = run_policy(loader.namespace.policy, [_build_case(*case) for case in cases], explain=explain)
    return [
        _build_evaluation(loader, fact, evidence.held, result)
        for (fact, evidence), result in zip(cases, results, strict=True)
    ]


def evaluate_versions(
    loader: FactLoader, cases: Sequence[tuple[FactState, Evidence]]
) -> Iterator[FactEvaluation]:
    """Like `evaluate_facts`, but a fact may recur. Each version's `held` is set from the previous version.

    This requires the default policy, whose decision does not depend on `held`.
    """
    results = run_policy(loader.namespace.policy, [_build_case(*case) for case in cases])
    latest_beliefs: dict[int, Document | None] = {}
    for (fact, evidence), result in zip(cases, results, strict=True):
        if fact.id in latest_beliefs:
            belief = latest_beliefs[fact.id]
            evidence.held = normalize_value(belief["value"], fact.schema.comparator) if belief else None
        evaluation = _build_evaluation(loader, fact, evidence.held, result)
        latest_beliefs[fact.id] = evaluation.belief
        yield evaluation


def _build_case(fact: FactState, evidence: Evidence) -> FactCase:
    members = parse_ruled_members(fact.ruling) if fact.schema.many and fact.ruling else []
    return FactCase(evidence, fact.schema, fact.schema.get_believed_tokens(members) if members else ())


def _build_evaluation(
    loader: FactLoader, fact: FactState, current_token: str | None, result: PolicyResult
) -> FactEvaluation:
    evaluation = _describe_result(loader, fact, current_token, result)
    return (
        evaluation if loader.namespace.dependencies is None else _apply_dependencies(loader, fact, evaluation)
    )


def _apply_dependencies(loader: FactLoader, fact: FactState, evaluation: FactEvaluation) -> FactEvaluation:
    """Apply the fact's violations and premises to the belief, and say so in the reason."""
    claims = [claim for claim in fact.index_claims_by_id().values() if loader.has_vote(fact, claim)]
    suffix = SUSPENSION_REASON * any(map(loader.is_suspended, fact.claims))
    if evaluation.decision is None or evaluation.belief is None:
        return evaluation._replace(absence_reason=evaluation.absence_reason + suffix)
    suffix += loader.dependencies.adjust_belief(
        evaluation.belief, fact.schema, claims, evaluation.supporting_ids, is_violating=fact.is_violating
    )
    evaluation.decision.reason += suffix
    is_edited = suffix or any(claim.premises for claim in claims)
    return evaluation._replace(typed=None) if is_edited else evaluation


def _describe_result(
    loader: FactLoader, fact: FactState, current_token: str | None, result: PolicyResult
) -> FactEvaluation:
    if result.decision is None:
        weights = build_removed_weights(loader, fact, result.balances)
        return FactEvaluation(None, None, weights, None, absence_reason=describe_removal(result.balances))
    evaluation = _describe_decision(loader, fact, result, result.decision)
    assert evaluation.belief is not None
    comparator, belief = fact.schema.comparator, evaluation.belief
    if fact.schema.many:
        probabilities = _resolve_probabilities(result.decision)
        belief |= build_multi_value_fields(fact, result, evaluation.weights, probabilities)
    elif isinstance(comparator, ListComparator):
        probabilities = _resolve_probabilities(result.decision)
        belief["members"] = build_list_members(
            comparator, belief, evaluation.weights, result.tallies, list(probabilities.values())
        )
    if result.balances:
        add_denials(loader, fact, result, belief, evaluation.weights)
    if not (fact.schema.many or isinstance(comparator, NumberComparator)):
        return evaluation
    new_token = comparator.to_token(belief["value"])
    is_unchanged = current_token is not None and comparator.is_equivalent(new_token, current_token)
    return evaluation._replace(believed=current_token if is_unchanged else new_token)


def _describe_decision(
    loader: FactLoader, fact: FactState, result: PolicyResult, decision: Decision
) -> FactEvaluation:
    """Convert `decision` to typed fields and render them. Then add what those fields cannot express."""
    claims, winner, votes = (
        fact.index_claims_by_id(),
        decision.winner,
        sorted(result.evidence.votes, key=_get_arrival_id),
    )
    quoted = {vote.id: loader.quote_claim(claims[vote.id]) for vote in (winner, *votes)}
    fields, weight_fields = _build_fields(decision, votes, result.reason_code)
    ranked_indexes = rank_votes(fields, weight_fields, quoted)
    ranked_votes = [[votes[index] for index in indexes] for indexes in ranked_indexes]
    selector = DisplayValueSelector(fact.schema.comparator, claims)
    values = [
        selector.select_for_winner(decision, value_votes, result.evidence.votes)
        if token == winner.value
        else selector.select_for_alternative(token, value_votes)
        for token, value_votes in zip(_list_tokens(decision), ranked_votes, strict=True)
    ]
    winning_votes = [winner, *ranked_votes[0]]
    winning_claims = [claims[vote.id] for vote in winning_votes]
    annotation_ids: dict[str, Any] = {}
    for name, get_annotation in (("summary_id", _get_summary), ("metadata_id", _get_metadata)):
        if claim := next(filter(get_annotation, winning_claims), None):
            annotation_ids[name] = holder_id = getattr(claim, name) or claim.id
            quoted.setdefault(holder_id, quoted[claim.id])
    if (start_time := _find_start_time(decision, winning_votes)) is not None or annotation_ids:
        fields = fields._replace(valid_from=start_time, **annotation_ids)
    belief = render_belief(fact.entity, fact.key, fields, quoted, values)
    weights = render_weights(fields, weight_fields, quoted, values, ranked_indexes)
    is_typed = result.reason_code is not None and len(votes) <= MAX_VOTE_COUNT
    for value, value_votes, entry in zip(values, ranked_votes, weights, strict=True):
        if (variants := selector.find_variants(value, value_votes)) or decision.notes:
            is_typed &= not variants
            _annotate_votes(entry["votes"], value_votes, decision.notes, variants)
    belief["decided_by"] = decision.decided_by
    if fact.schema.many:
        # Members keep the order of the totals, in which the strongest vote's value need not be first.
        weights_by_token = dict(zip(_list_tokens(decision), weights, strict=True))
        weights = [weights_by_token[token] for token in decision.totals]
        members = decision.totals if decision.members is None else decision.members
        belief |= render_times([quoted[vote.id] for vote in (winner, *votes) if vote.value in members])
    typed = None
    if result.aging:
        weight_fields = weight_fields._replace(aging=result.aging)
        is_typed &= max(result.aging.base_weights) <= MAX_VOTE_WEIGHT
    if is_typed and max(weight_fields.weights) <= MAX_VOTE_WEIGHT:
        display_ids = [vote.id for vote in map(selector.find_display_vote, values, ranked_votes) if vote]
        if len(display_ids) == len(values):
            typed = pack_verdict(fields._replace(display_ids=display_ids), weight_fields)
    supporting_ids = [vote.id for vote in ranked_votes[0]]
    return FactEvaluation(decision, belief, weights, winner.value, supporting_ids, "", typed)


def _list_tokens(decision: Decision) -> list[str]:
    return list(dict.fromkeys((decision.winner.value, *decision.totals)))


def _build_fields(
    decision: Decision, votes: Sequence[Vote], reason_code: tuple[int, int] | None
) -> tuple[BeliefFields, WeightFields]:
    """Return the typed fields of `decision`, without the display claims and the annotations."""
    tokens = _list_tokens(decision)
    index_by_token = {token: index for index, token in enumerate(tokens)}
    shares, probabilities = _compute_shares(decision), _resolve_probabilities(decision)
    fields = BeliefFields(
        decision.winner.id,
        decision.contested,
        [vote.id for vote in votes],
        [index_by_token[vote.value] for vote in votes],
        [0] * len(tokens),
        [shares[token] for token in tokens],
        [round(probabilities[token] * PROBABILITY_SCALE) for token in tokens],
        [0, *sorted(range(1, len(tokens)), key=lambda index: (-shares[tokens[index]], tokens[index]))],
    )
    reason, flags = reason_code or (0, 0)
    return fields, WeightFields(
        reason,
        flags,
        [round(decision.totals[token] * WEIGHT_SCALE) for token in tokens],
        [round(decision.weights[vote.id] * WEIGHT_SCALE) for vote in votes],
        [scale_reliability(vote.reliability) for vote in votes],
        [decision.notes.get(vote.id) == COPY_NOTE for vote in votes],
    )


@lru_cache(maxsize=1 << 14)
def scale_reliability(reliability: float) -> int:
    """It is cached, because `round` to a number of digits converts through a string."""
    return round(round(reliability, 3) * RELIABILITY_SCALE)


def _annotate_votes(
    documents: Sequence[Document],
    votes: Sequence[Vote],
    notes: Mapping[int, str],
    variants: Mapping[int, Any],
) -> None:
    for document, vote in zip(documents, votes, strict=True):
        if vote.id in notes:
            document["note"] = notes[vote.id]
        if variants.get(vote.id) is not None:
            document["value"] = variants[vote.id]


def _compute_shares(decision: Decision) -> dict[str, int]:
    """Return each value's share of the total weight, out of `SHARE_SCALE`. A ruled value has all of it."""
    if decision.decided_by == "person":
        return {value: SHARE_SCALE * (value == decision.winner.value) for value in decision.totals}
    totals = {value: round(total * WEIGHT_SCALE) for value, total in decision.totals.items()}
    total_weight = sum(totals.values())
    return {
        value: round(SHARE_SCALE * (total / total_weight if total_weight else 1 / len(totals)))
        for value, total in totals.items()
    }


def _resolve_probabilities(decision: Decision) -> dict[str, float]:
    """Return the probability of each value. A decision has none if it is a ruling."""
    probabilities = decision.probabilities or {decision.winner.value: 1.0}
    return {value: floor_probability(probabilities.get(value, 0.0)) for value in decision.totals}


def _find_start_time(decision: Decision, winning_votes: list[Vote]) -> int | None:
    if decision.changed_at is not None:
        return decision.changed_at
    return next((vote.changed_at for vote in winning_votes if vote.changed_at is not None), None)
