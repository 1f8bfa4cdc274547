"""Build the members of a list-valued belief, each with its sources and probability."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import from_json

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.comparators.lists import decode_list_token
from beliefkit.memory.core.probability import floor_probability
from beliefkit.memory.core.values import Document
from beliefkit.memory.policies.lists import MemberTally
from beliefkit.memory.policies.members import list_exclusive_votes
from beliefkit.memory.policies.pipeline import PolicyResult
from beliefkit.memory.repository.claims import StoredClaim
from beliefkit.memory.repository.facts import FactState
from beliefkit.memory.repository.rendering import MAX_ALTERNATIVES


def parse_ruled_members(ruling: StoredClaim) -> list[Any]:
    value = from_json(ruling.value)
    return value if isinstance(value, list) else [value]


def build_multi_value_fields(
    fact: FactState, result: PolicyResult, weights: Sequence[Document], probabilities: Mapping[str, float]
) -> Document:
    """Return the belief fields that differ on a multi-valued key.

    `weights` must be in the order of the decision's totals.
    """
    assert result.decision is not None
    decision = result.decision
    claimed = {
        token: _build_member(
            entry["value"], False, probabilities[token], [vote["source"] for vote in entry["votes"]]
        )
        for token, entry in zip(decision.totals, weights, strict=True)
        if entry["votes"]
    }
    exclusive = {vote.value for vote in list_exclusive_votes(result.evidence, fact.schema)}
    if fact.ruling:
        values, believed = parse_ruled_members(fact.ruling), {}
        for item in values:
            token = fact.schema.comparator.to_token(item)
            believed[token] = _build_member(item, True, 1.0, claimed.get(token, {}).get("sources", []))
        claimed = {token: member | {"probability": 0.0} for token, member in claimed.items()}
        is_single_value = fact.schema.added and not fact.ruling.value.startswith("[")
    else:
        accepted = decision.members or ()
        believed = {
            token: member | {"believed": True} for token, member in claimed.items() if token in accepted
        }
        values = [member["value"] for member in believed.values()]
        is_single_value = len(values) == 1 and decision.winner.value in exclusive
    rejected = {token: member for token, member in claimed.items() if token not in believed}
    # The list is right if its least certain member is classified correctly.
    probability = min(
        [member["probability"] for member in believed.values()]
        + [round(1 - member["probability"], 2) for member in rejected.values()],
        default=1.0,
    )
    fields = {
        "support": 1.0,
        "alternatives": [],
        "probability": probability,
        "members": [*believed.values(), *rejected.values()],
    }
    if not is_single_value:
        return fields | {"value": values, "valid_from": None}
    rivals = exclusive - {vote.value for vote in result.evidence.votes if vote.is_member} - believed.keys()
    total_weight = sum(decision.totals[token] for token in sorted({decision.winner.value, *rivals}))
    shares = {
        token: 0.0 if fact.ruling or not total_weight else round(decision.totals[token] / total_weight, 4)
        for token in sorted(rivals)
    }
    alternatives = [
        {
            "value": rejected[token]["value"],
            "support": shares[token],
            "sources": rejected[token]["sources"],
            "probability": rejected[token]["probability"],
        }
        for token in sorted(shares, key=lambda token: -shares[token])[:MAX_ALTERNATIVES]
    ]
    support = round(1.0 - sum(shares.values()), 4)
    return fields | {"value": values[0], "support": support, "alternatives": alternatives}


def build_list_members(
    comparator: ListComparator,
    belief: Document,
    weights: Sequence[Document],
    tallies: Mapping[str, MemberTally],
    list_probabilities: Sequence[float],
) -> list[Document]:
    """Return a list belief's members. `list_probabilities` has one entry for each of `weights`.

    A member is at least as probable as the lists that contain it, and its absence as those that do not. That
    changes a tally's probability only if whole lists were decided, as by a ruling or an owner.
    """
    spellings = comparator.select_member_spellings([entry["value"] for entry in weights])
    believed = decode_list_token(comparator.to_token(belief["value"]))
    sources: dict[str, list[str]] = defaultdict(list)
    containing: dict[str, float] = defaultdict(float)
    for entry, probability in zip(weights, list_probabilities, strict=True):
        for token in decode_list_token(comparator.to_token(entry["value"])):
            sources[token] += [vote["source"] for vote in entry["votes"]]
            containing[token] += probability
    unassigned = max(0, 1 - sum(list_probabilities))

    def describe_member(token: str) -> Document:
        probability = tallies[token].probability if token in tallies else 0
        probability = min(max(probability, containing[token]), containing[token] + unassigned)
        return _build_member(
            spellings[token], token in believed, floor_probability(probability), sources[token]
        )

    rejected = sorted(
        spellings.keys() - believed,
        key=lambda token: (-tallies[token].probability if token in tallies else 0, token),
    )
    return [
        describe_member(token)
        for token in (*comparator.select_member_spellings([belief["value"]]), *rejected)
    ]


def _build_member(value: Any, believed: bool, probability: float, sources: Sequence[str]) -> Document:
    return {"value": value, "believed": believed, "probability": probability, "sources": sorted(set(sources))}
