"""Build the denials that a belief shows, and the weights of the values that denials removed."""

from collections.abc import Iterable, Sequence

from pydantic_core import from_json

from beliefkit.memory.core.enums import DENIAL
from beliefkit.memory.core.probability import floor_probability
from beliefkit.memory.core.timestamps import to_iso_string
from beliefkit.memory.core.values import Document
from beliefkit.memory.policies.base import Vote
from beliefkit.memory.policies.denials import REMOVED_NOTE, DenialBalance, describe_balance
from beliefkit.memory.policies.pipeline import PolicyResult
from beliefkit.memory.repository.facts import FactLoader, FactState


def add_denials(
    loader: FactLoader, fact: FactState, result: PolicyResult, belief: Document, weights: Sequence[Document]
) -> None:
    """Add the denials of the believed value or of any member to `belief`, and the removals to `weights`."""
    assert result.decision is not None
    entries = dict(zip(result.decision.totals, weights, strict=True))
    believed_ids = {vote.id for vote in result.evidence.votes if vote.value == result.decision.winner.value}
    denials: list[Vote] = []
    for balance in result.balances:
        if balance.is_rejected:
            entries[balance.value]["removal"] = _build_removal(loader, balance)
        if fact.schema.many or balance.votes[0].id in believed_ids:
            denials += balance.denials
    if denials:
        belief["denials"] = build_denials(loader, fact, denials)


def build_denials(loader: FactLoader, fact: FactState, denials: Iterable[Vote]) -> list[Document]:
    """Return the fields of `Denial` for each of `denials`, latest first."""
    claims = fact.index_claims_by_id()
    return [
        {
            "value": from_json(claims[denial.id].value),
            "source": loader.sources[denial.source].name,
            "observed_at": to_iso_string(denial.date),
            # The summary of an expired claim describes the value, not its end.
            "summary": claims[denial.id].summary if claims[denial.id].kind == DENIAL else None,
        }
        for denial in sorted(denials, key=lambda d: (-d.date, loader.sources[d.source].name, d.value))
    ]


def build_removed_weights(
    loader: FactLoader, fact: FactState, balances: Sequence[DenialBalance]
) -> list[Document]:
    """Return the weights of a verdict without a belief: one entry for each removed value, strongest first."""
    claims, weights = fact.index_claims_by_id(), []
    for balance in sorted(balances, key=lambda balance: -balance.support):
        votes = sorted(balance.votes, key=lambda vote: (-vote.confidence, vote.arrived))
        vote_weights = [
            {
                "source": loader.sources[vote.source].name,
                "weight": 0.0,
                "reliability": round(vote.reliability, 3),
                "note": REMOVED_NOTE,
            }
            for vote in votes
        ]
        value, removal = from_json(claims[votes[0].id].value), _build_removal(loader, balance)
        weights.append({"value": value, "weight": 0.0, "votes": vote_weights, "removal": removal})
    return weights


def describe_removal(balances: Sequence[DenialBalance]) -> str:
    """Return the reason of a verdict without a belief."""
    if not balances:
        return "No claim stands, so there is no belief."
    sentences = [*map(describe_balance, balances), "There is no belief."]
    if any(balance.is_unconfirmed for balance in balances):
        sentences.append("That rests on one source, so it is contested.")
    return " ".join(sentences)


def _build_removal(loader: FactLoader, balance: DenialBalance) -> Document:
    probability = 0 if balance.owner_denies else balance.compute_probabilities({})[balance.value]
    return {
        "sources": sorted(loader.sources[denial.source].name for denial in balance.denials),
        "weight": round(balance.opposition, 2),
        "claimed_weight": round(balance.support, 2),
        "probability": floor_probability(probability),
        "contested": balance.is_unconfirmed,
        "by_owner": bool(balance.owner_denies),
    }
