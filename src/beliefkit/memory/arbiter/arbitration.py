"""Arbitrate a contested fact. The model is called between two transactions, never inside one."""

import re
from collections.abc import Callable, Collection

from beliefkit.api.results import Verdict
from beliefkit.memory.arbiter.prompts import TIMEOUT_SECONDS, Dispute, Side, Statement, consult_arbiter
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.values import format_value, parse_stored_value
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.iranti import IrantiPolicy
from beliefkit.memory.repository.beliefs import decide_fact
from beliefkit.memory.repository.facts import FactLoader, FactState
from beliefkit.memory.repository.namespace import NamespaceSession, SessionFactory
from beliefkit.memory.repository.rendering import simplify_number
from beliefkit.memory.repository.verdicts import (
    ClaimOutcome,
    find_verdict_claim_id,
    load_latest_verdict,
    record_verdict,
    with_warning,
)
from beliefkit.models.protocol import Model

_MAX_STATEMENTS = 10
_MAX_TEXT_LENGTH = 2_000


def arbitrate_verdict(open_namespace: SessionFactory, model: Model, verdict: Verdict) -> Verdict:
    """Return the arbiter's verdict, or `verdict` with a warning that explains why there is none."""
    with open_namespace("read", scopes=()) as namespace:
        pending = _PendingDispute.from_verdict(namespace, verdict)
        prepared = pending and pending.build_dispute()
    if not prepared:
        return verdict
    dispute, tokens = prepared
    consultation = consult_arbiter(model, dispute, TIMEOUT_SECONDS)
    problem = consultation.problem
    if consultation.choice is not None:
        with open_namespace("fact") as namespace:
            namespace.lock_fact(verdict.entity, verdict.key)
            pending = _PendingDispute.from_verdict(namespace, verdict)
            if pending and (new_verdict := pending.record_choice(tokens[consultation.choice])):
                return with_warning(new_verdict, verdict.warning)
        problem = "the evidence changed meanwhile"
    warning = f"The arbiter's answer did not count, because {problem}. The verdict by score stands."
    return with_warning(verdict, warning)


class _PendingDispute:
    def __init__(self, loader: FactLoader, fact: FactState, verdict: Verdict) -> None:
        self._loader, self._fact, self._verdict = loader, fact, verdict
        self._evidence: Evidence = loader.build_evidence(fact, fact.parse_credits())

    @classmethod
    def from_verdict(cls, namespace: NamespaceSession, verdict: Verdict) -> "_PendingDispute | None":
        """Load the dispute, or return None if the fact has a newer verdict."""
        fact_id = namespace.find_fact_id(verdict.entity, verdict.key)
        if fact_id is None or load_latest_verdict(namespace, fact_id) != verdict.model_copy(
            update={"warning": None}
        ):
            return None
        loader = FactLoader(namespace)
        (fact,) = loader.load_facts([fact_id])
        return cls(loader, fact, verdict)

    def build_dispute(self) -> tuple[Dispute, tuple[str, str]] | None:
        decision = decide_fact(self._loader, self._fact, self._evidence).decision
        if not (decision and decision.contested and decision.rival):
            return None
        # Sort by value, so that the order does not reveal the current belief.
        first, second = sorted((decision.winner, decision.rival), key=lambda vote: vote.value)
        sides = (self._build_side(first, decision.weights), self._build_side(second, decision.weights))
        return Dispute(self._fact.entity, self._fact.key, sides), (first.value, second.value)

    def record_choice(self, chosen_token: str) -> Verdict | None:
        namespace, fact, evidence = self._loader.namespace, self._fact, self._evidence
        evidence.arbitrated = chosen_token
        evaluation = decide_fact(self._loader, fact, evidence)
        if not evaluation.decision or evaluation.decision.decided_by != "arbiter":
            return None
        outweighed = self._verdict.action == "outweighed"
        claim_id = find_verdict_claim_id(namespace, self._verdict.id)
        return record_verdict(
            namespace,
            fact,
            evidence,
            evaluation,
            "arbiter",
            ClaimOutcome(claim_id, outweighed, planned=self._verdict.action == "planned"),
        )

    def _build_side(self, leader: Vote, weights: dict[int, float]) -> Side:
        claims, sources = self._fact.index_claims_by_id(), self._loader.sources
        shows_names = isinstance(self._loader.namespace.policy, IrantiPolicy)
        mask = str if shows_names else _build_name_masker({source.name for source in sources.values()})
        other_votes = [v for v in self._evidence.votes if v.value == leader.value and v.id != leader.id]
        statements = [
            Statement(
                simplify_number(vote.confidence),
                round(vote.reliability, 2) if vote.fixed or not shows_names else 0.5,
                to_iso_string(vote.date)[:10],
                vote.changed_at == vote.date,
                mask(summary)[:_MAX_TEXT_LENGTH] if (summary := claims[vote.id].summary) else None,
                sources[vote.source].name if shows_names else None,
            )
            for vote in [leader, *sorted(other_votes, key=lambda vote: -weights[vote.id])][:_MAX_STATEMENTS]
        ]
        value = parse_stored_value(claims[leader.id].value, self._fact.schema.comparator).value
        text = format_value(value)
        return Side(value if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…", statements)


def _build_name_masker(names: Collection[str]) -> Callable[[str], str]:
    """Return a function that masks `names` in a text, including `HR system` for `hr_system`."""
    spellings = (r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name) or [name])) for name in names)
    alternation = "|".join(sorted(spellings, key=len, reverse=True))
    pattern = re.compile(f"(?<![a-z0-9])(?:{alternation})(?![a-z0-9])", re.IGNORECASE)
    return lambda text: pattern.sub("[a source]", text)
