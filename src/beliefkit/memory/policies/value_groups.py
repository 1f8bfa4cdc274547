"""Group votes whose tokens differ but agree, such as 100 and $100, or quantities within a tolerance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from beliefkit.memory.core.comparators import Comparator, NumberComparator
from beliefkit.memory.policies.base import Evidence, Vote


def build_token_groups(
    tokens: Sequence[str], comparator: Comparator, preferred: Sequence[str] = ()
) -> dict[str, str]:
    """Map each grouped token to its leader. Leaders are chosen from `preferred`, then by frequency."""
    counts = Counter(tokens)
    order = dict.fromkeys([*preferred, *sorted(counts, key=lambda token: (-counts[token], token))])
    return comparator.group_tokens(list(order)) if len(order) > 1 else {}


def group_evidence(evidence: Evidence, comparator: Comparator, lead_token: str | None = None) -> Evidence:
    """Return the evidence with one token per group of values, so that a policy compares only tokens.

    Group leaders are the ruling, then `lead_token`, then the most frequent values.
    """
    if not isinstance(comparator, NumberComparator):
        return evidence
    ruling = [evidence.ruling] if evidence.ruling else []
    tokens = [vote.value for vote in evidence.votes]
    preferred = [
        *(vote.value for vote in ruling),
        *(token for token in (lead_token, evidence.arbitrated) if token and token in tokens),
    ]
    if not (groups := build_token_groups(tokens, comparator, preferred)):
        return evidence
    labels = {vote.value: vote.label for vote in (*evidence.votes, *ruling)}

    def assign_group(vote: Vote) -> Vote:
        leader = groups.get(vote.value)
        return replace(vote, value=leader, label=labels[leader]) if leader else vote

    return replace(
        evidence,
        votes=[assign_group(vote) for vote in evidence.votes],
        ruling=evidence.ruling and assign_group(evidence.ruling),
        held=evidence.held and groups.get(evidence.held, evidence.held),
        arbitrated=evidence.arbitrated and groups.get(evidence.arbitrated, evidence.arbitrated),
        sequence=lambda: [assign_group(vote) for vote in evidence.sequence()],
    )
