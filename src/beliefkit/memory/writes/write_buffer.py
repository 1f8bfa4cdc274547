"""Append claims one at a time, and decide them in batches, with the verdicts of sequential writes.

A decision depends on earlier writes only through the standing claims and the source records. Both are
computed from the votes alone, so each claim's evidence is complete before any earlier claim is decided.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from beliefkit.memory.core.enums import CLAIM
from beliefkit.memory.core.reliability import Credits
from beliefkit.memory.core.validation import NewClaim
from beliefkit.memory.policies.base import Evidence
from beliefkit.memory.policies.credit import compute_majority_credits
from beliefkit.memory.policies.pipeline import EvidencePolicy
from beliefkit.memory.repository.aliases import resolve_claim_names
from beliefkit.memory.repository.beliefs import evaluate_versions
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.idempotency import find_erased_requests, find_requests, get_request_key
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.sources import CreditDeltas
from beliefkit.memory.repository.verdicts import (
    BeliefUpdate,
    append_verdict,
    build_belief_update,
    save_beliefs,
)
from beliefkit.memory.writes.write import (
    ClaimTarget,
    WriteResult,
    add_warnings,
    append_claim,
    create_claim_target,
    describe_outcome,
)

_MAX_PENDING_VOTES = 300
"""In larger batches, undecided evidence lives long enough to trigger full garbage collections."""
_get_index_order = attrgetter("source_id", "observed_at", "id")


class _PendingClaim(NamedTuple):
    fact: FactState
    """A copy of the fact as it was just after this claim."""
    stored: StoredClaim
    target: ClaimTarget
    evidence: Evidence
    credits: Credits


class WriteBuffer:
    """Buffers the verdicts of `claims`. Call `flush_results` before any other use of the namespace."""

    def __init__(self, namespace: NamespaceSession, cause: str, claims: Sequence[NewClaim]) -> None:
        self._namespace, self._cause = namespace, cause
        request_counts = Counter(filter(None, map(get_request_key, claims)))
        self._repeated_requests = {
            *find_requests(namespace, list(request_counts)),
            *find_erased_requests(namespace, request_counts),
            *(request for request, count in request_counts.items() if count > 1),
        }
        self._loader = FactLoader(namespace)
        self._facts: dict[int, FactState] = {}
        self._credits: dict[int, Credits] = {}
        self._agents: set[str | None] = set()
        self._credit_deltas = CreditDeltas()
        self._pending: list[_PendingClaim] = []
        self._pending_vote_count = 0
        self._results: list[WriteResult] = []

    def try_add_claim(self, claim: NewClaim) -> bool:
        """Store `claim` and return True, or return False if it must go through `write_claim`."""
        if not self._is_bufferable(claim):
            return False
        namespace, loader = self._namespace, self._loader
        claim = resolve_claim_names(namespace, claim)
        if claim.agent not in self._agents:
            # `is_second_writer` reads the stored records, and can be true only for an agent's first claim.
            self._credit_deltas.save_changes(namespace.tx)
            self._agents.add(claim.agent)
        target = create_claim_target(namespace, claim)
        fact = self._load_fact(target)
        stored, is_new = append_claim(namespace, fact, claim, target)
        if not is_new:
            return False
        loader.register_claim(stored)
        evidence = loader.build_evidence(fact, self._credits[fact.id])
        evidence.arbitrated = None
        credits = compute_majority_credits(evidence, fact.schema)
        self._replace_credits(fact, credits)
        self._pending.append(_PendingClaim(replace(fact), stored, target, evidence, credits))
        self._pending_vote_count += len(evidence.votes)
        # A fact that may end without a belief may give no credits, which later evidence depends on.
        if evidence.denials or not evidence.votes or self._pending_vote_count >= _MAX_PENDING_VOTES:
            self._record_pending()
        return True

    def flush_results(self) -> list[WriteResult]:
        """Save everything, discard the caches, and return the results since the last call, in order."""
        if not self._facts:
            return []
        self._record_pending()
        self._credit_deltas.save_changes(self._namespace.tx)
        results, self._results = self._results, []
        self._loader, self._facts, self._credits = FactLoader(self._namespace), {}, {}
        return results

    def _is_bufferable(self, claim: NewClaim) -> bool:
        """Exclude whatever reads stored verdicts or claims when it is decided, such as a custom policy."""
        return (
            claim.kind == CLAIM
            and claim.premises is None
            and isinstance(self._namespace.policy, EvidencePolicy)
            and (claim.valid_from is None or claim.valid_from <= self._namespace.now)
            and get_request_key(claim) not in self._repeated_requests
        )

    def _load_fact(self, target: ClaimTarget) -> FactState:
        if fact := self._facts.get(target.fact_id):
            fact.claims = sorted(fact.claims, key=_get_index_order)
            self._loader.load_sources([fact], [target.source_id])
            return fact
        (fact,) = self._loader.load_facts(
            [target.fact_id], extra_source_id=target.source_id, is_new=target.is_new_fact
        )
        self._facts[fact.id], self._credits[fact.id] = fact, fact.parse_credits()
        self._loader.load_sources([fact], self._credits[fact.id])
        return fact

    def _replace_credits(self, fact: FactState, credits: Credits) -> None:
        old_items, new_items = self._credits[fact.id].items(), credits.items()
        removed, added = dict(old_items - new_items), dict(new_items - old_items)
        self._credits[fact.id] = credits
        if removed or added:
            deltas = CreditDeltas()
            deltas.add_change(fact.key, removed, added)
            self._loader.increment_records(deltas.sum_changes())
            self._credit_deltas.add_change(fact.key, removed, added)

    def _record_pending(self) -> None:
        """Append a verdict for each pending claim, and save only the last belief of each fact."""
        changes: dict[int, BeliefUpdate] = {}
        evaluations = evaluate_versions(self._loader, [(p.fact, p.evidence) for p in self._pending])
        for pending, evaluation in zip(self._pending, evaluations, strict=True):
            fact, stored, target, evidence, credits = pending
            if earlier := changes.get(fact.id):
                fact.stored_belief = earlier.to_stored_belief()
            change = build_belief_update(fact, evaluation, credits)
            # The saved change is relative to the belief in the database.
            saved_fact = replace(fact, stored_belief=earlier.fact.stored_belief) if earlier else fact
            changes[fact.id] = change._replace(fact=saved_fact)
            outcome = describe_outcome(self._loader, fact, stored, evidence, evaluation)
            verdict = append_verdict(self._namespace, change, evidence, evaluation, self._cause, outcome)
            self._results.append(WriteResult(add_warnings(verdict, fact, stored, target), True))
        save_beliefs(self._namespace, list(changes.values()))
        for change in changes.values():
            self._facts[change.fact.id].stored_belief = change.to_stored_belief()
            if change.row is None:
                self._replace_credits(change.fact, {})
        self._pending, self._pending_vote_count = [], 0
