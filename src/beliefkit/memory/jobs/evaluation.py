"""Reevaluate facts in bulk after a change that affects all of them."""

from collections.abc import Iterable, Mapping, Sequence
from math import isclose
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json

from beliefkit.api.results import ValueWeight
from beliefkit.memory.core.refresh_state import REFRESH_CAUSE
from beliefkit.memory.core.reliability import Credits
from beliefkit.memory.jobs.decision_counts import MAX_WEIGHT_DRIFT, DecisionCounts
from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.policies.credit import compute_majority_credits
from beliefkit.memory.policies.pipeline import EvidencePolicy
from beliefkit.memory.repository.beliefs import FactEvaluation, evaluate_facts
from beliefkit.memory.repository.facts import (
    FactLoader,
    FactState,
    StoredBelief,
    recompute_standing_claims,
)
from beliefkit.memory.repository.index import defer_shard_stamps
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.sources import CreditDeltas
from beliefkit.memory.repository.step_queue import (
    KEEP_BELIEF,
    REPLAY_ALL,
    enqueue_facts,
    load_fact_names,
    register_step,
)
from beliefkit.memory.repository.verdicts import (
    CONTESTED,
    DECISION_FIELDS,
    BeliefRow,
    BeliefUpdate,
    VerdictRow,
    build_belief_update,
    build_verdict_row,
    encode_credits,
    encode_explanation,
    insert_verdicts,
    load_latest_verdict,
    save_beliefs,
    save_credits,
)

if TYPE_CHECKING:
    from beliefkit.memory.jobs.reconciliation import LearnedFacts

_BATCH_SIZE = 64
"""In larger batches, objects live long enough to trigger full garbage collections."""


class _EvaluationInput(NamedTuple):
    fact: FactState
    evidence: Evidence
    old_credits: Credits
    new_credits: Credits
    is_queued: bool
    has_new_claims: bool
    keeps_belief: bool
    """Whether the belief stays as exported, so that only its credits are updated."""


class FactEvaluator:
    """Records a verdict for each fact that has a new claim, or whose belief or weight has changed.

    With `learned`, facts are weighted by that snapshot, so the result is independent of order, while the
    stored records converge to it fact by fact. Otherwise credits are unchanged unless `recount` is true.
    """

    def __init__(
        self,
        namespace: NamespaceSession,
        cause: str,
        learned: "LearnedFacts | None" = None,
        *,
        recount: bool = False,
    ) -> None:
        self._namespace, self._cause, self._learned = namespace, cause, learned
        self._recounts_credits = recount or learned is not None
        self._loader = learned and FactLoader(namespace, parameters=learned.parameters)
        self.credit_deltas = CreditDeltas()
        """Unsaved changes to the source records."""
        self._columns = None
        if learned and self._loader and isinstance(namespace.policy, EvidencePolicy):
            from beliefkit.memory.jobs.column_evaluation import ColumnEvaluator

            self._columns = ColumnEvaluator(self._loader, learned, cause, self.credit_deltas)

    def evaluate_facts(
        self, fact_ids: Sequence[int], last_evaluated_ids: Mapping[int, int]
    ) -> DecisionCounts:
        counts = self.evaluate_staged_facts(fact_ids, last_evaluated_ids)
        self.credit_deltas.save_changes(self._namespace.tx)
        return counts

    def evaluate_staged_facts(
        self, fact_ids: Sequence[int], last_evaluated_ids: Mapping[int, int]
    ) -> DecisionCounts:
        """Evaluate facts, leaving `credit_deltas` for the caller to save.

        `last_evaluated_ids` maps fact ids to the value passed to `enqueue_facts`.
        """
        loader = self._loader or FactLoader(self._namespace)
        loader.time, counts = self._namespace.now, DecisionCounts()
        with defer_shard_stamps(self._namespace):
            if self._columns:
                counts, fact_ids = self._columns.evaluate_facts(fact_ids, last_evaluated_ids)
            for batch in split_batches(fact_ids, _BATCH_SIZE):
                counts = counts.add_counts(self._evaluate_batch(loader, batch, last_evaluated_ids))
        return counts

    def _evaluate_batch(
        self, loader: FactLoader, fact_ids: Sequence[int], last_ids: Mapping[int, int]
    ) -> DecisionCounts:
        cases = [
            self._prepare_input(loader, fact, last_ids.get(fact.id)) for fact in loader.load_facts(fact_ids)
        ]
        kept_cases, open_cases = (
            [c for c in cases if c.keeps_belief == is_kept] for is_kept in (True, False)
        )
        decisions = evaluate_facts(loader, [case[:2] for case in open_cases])
        changes = [
            build_belief_update(c.fact, d, c.new_credits) for c, d in zip(open_cases, decisions, strict=True)
        ]
        return self._update_credits_only(kept_cases).add_counts(
            self._record_verdicts(open_cases, decisions, changes)
        )

    def _prepare_input(self, loader: FactLoader, fact: FactState, last_id: int | None) -> _EvaluationInput:
        if last_id is not None:
            fact.last_evaluated_id = max(last_id, REPLAY_ALL)
        old_credits, new_credits = (
            fact.parse_credits(),
            self._learned.get_fact_credits(fact) if self._learned else None,
        )
        evidence = loader.build_evidence(fact, old_credits if new_credits is None else new_credits)
        if new_credits is None:
            new_credits = (
                compute_majority_credits(evidence, fact.schema) if self._recounts_credits else old_credits
            )
        if (
            has_new_claims := last_id is not None
            and max([claim.id for claim in fact.claims], default=KEEP_BELIEF) > last_id
        ):
            evidence.arbitrated = None
        return _EvaluationInput(
            fact,
            evidence,
            old_credits,
            new_credits,
            last_id is not None,
            has_new_claims,
            last_id == KEEP_BELIEF and bool(fact.stored_belief),
        )

    def _update_credits_only(self, cases: Sequence[_EvaluationInput]) -> DecisionCounts:
        for case in cases:
            self.credit_deltas.add_change(case.fact.key, case.old_credits, case.new_credits)
        stored = [(case, case.fact.stored_belief) for case in cases if case.fact.stored_belief]
        save_credits(
            self._namespace.tx,
            [
                (case.fact.id, belief.claim_id, encode_credits(case.new_credits), None)
                for case, belief in stored
            ],
        )
        return DecisionCounts(
            len(stored), 0, sum(from_json(belief.belief)["contested"] for _, belief in stored)
        )

    def _record_verdicts(
        self,
        cases: Sequence[_EvaluationInput],
        evaluations: Sequence[FactEvaluation],
        changes: Sequence[BeliefUpdate],
    ) -> DecisionCounts:
        namespace = self._namespace
        belief_updates, credit_updates = [], []
        rows: list[VerdictRow] = []
        fact_count = changed_count = contested_count = 0
        for case, evaluation, change in zip(cases, evaluations, changes, strict=True):
            fact, stored, row = case.fact, case.fact.stored_belief, change.row
            self.credit_deltas.add_change(fact.key, case.old_credits, case.new_credits if row else {})
            fact_count += bool(row)
            contested_count += bool(row and row.dispute == CONTESTED)
            changed_count += case.evidence.held not in (None, evaluation.believed)
            if row and stored and not case.has_new_claims and _is_unchanged(stored, row):
                if (stored.credits, stored.claim_id) != (row.credits, row.claim_id) or (
                    row.typed and not stored.typed
                ):
                    credit_updates.append((fact.id, row.claim_id, row.credits, row.typed))
            # An import can add a fact whose claims were all withdrawn, and every fact needs a verdict.
            elif row or stored or _has_absence_changed(namespace, case, evaluation):
                verdict = build_verdict_row(namespace, change, case.evidence, evaluation, self._cause)
                if row and self._cause == REFRESH_CAUSE and _has_same_decision(change):
                    explained_row = row._replace(explanation=encode_explanation(verdict))
                    belief_updates.append(change._replace(row=explained_row))
                else:
                    rows.append(verdict)
                    belief_updates.append(change)
        insert_verdicts(namespace.tx, rows)
        save_beliefs(namespace, belief_updates)
        save_credits(namespace.tx, credit_updates)
        return DecisionCounts(fact_count, changed_count, contested_count)


def _has_absence_changed(
    namespace: NamespaceSession, case: _EvaluationInput, evaluation: FactEvaluation
) -> bool:
    """Return whether a fact without a belief has no verdict that says so, or has other denied values."""
    if not (case.is_queued or case.fact.claims):
        return False
    verdict = load_latest_verdict(namespace, case.fact.id)
    weights = map(ValueWeight.model_validate, evaluation.weights)
    return (
        verdict is None
        or verdict.belief is not None
        or _list_removals(verdict.weights) != _list_removals(weights)
    )


def _list_removals(weights: Iterable[ValueWeight]) -> list[object]:
    """Return the removed values and their sources without weights, which drift with the sources' records."""
    return [
        (
            entry.value,
            {vote.source for vote in entry.votes},
            removal.sources,
            removal.contested,
            removal.by_owner,
        )
        for entry in weights
        if (removal := entry.removal)
    ]


def _is_unchanged(stored: StoredBelief, row: BeliefRow) -> bool:
    """Compare with the weight of the last verdict, so that small drifts accumulate to a new verdict."""
    return stored.belief == row.document and isclose(stored.weight, row.weight, rel_tol=MAX_WEIGHT_DRIFT)


def _has_same_decision(change: BeliefUpdate) -> bool:
    """Return whether only the weights and probabilities change, for which a refresh records no verdict."""
    old, new = change.fact.parse_belief(), change.belief
    return bool(old and new and all(old[name] == new[name] for name in DECISION_FIELDS))


def replay_facts(namespace: NamespaceSession, fact_ids: Sequence[int], cause: str) -> None:
    """Evaluate a few facts from the start, using the current source records."""
    FactEvaluator(namespace, cause).evaluate_facts(fact_ids, dict.fromkeys(fact_ids, REPLAY_ALL))


@register_step("reopen")
def reopen_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Recompute standing claims and queue the facts, after a change to how claims stand or compare."""
    fact_ids = [id for *_, id in load_fact_names(namespace, fact_ids)]
    recompute_standing_claims(namespace, fact_ids)
    enqueue_facts(namespace, fact_ids)


@register_step("reevaluate")
def reevaluate_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Queue the facts, after a change that affects only how their standing claims are weighed."""
    enqueue_facts(namespace, [id for *_, id in load_fact_names(namespace, fact_ids)])
