"""Doubts about names: sources that one agent may have invented, and facts that imitate an owner's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from beliefkit.memory.core.copies import find_connected_groups
from beliefkit.memory.core.reliability import compute_log_odds
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.policies.base import AgentGroup, Decision, Evidence, Vote
from beliefkit.memory.policies.weights import get_voter_group

_MIN_SOLE_LEAD, _MIN_SUPPORTED_LEAD = 2.0, 1.25
"""The weight ratio by which a group, counted once, must lead: alone, and together with other sources."""


def merge_agent_groups(evidence: Evidence) -> Evidence:
    """Return `evidence` with the sources of each agent group as copies, which cannot confirm each other."""
    if not evidence.agent_groups:
        return evidence
    links = [(source, min(group.sources)) for group in evidence.agent_groups for source in group.sources]
    links += [(vote.source, vote.group) for vote in evidence.votes if vote.group is not None]
    labels = find_connected_groups(links)
    return replace(evidence, votes=[replace(vote, group=labels.get(vote.source)) for vote in evidence.votes])


def apply_name_doubts(decision: Decision, evidence: Evidence, schema: KeySchema) -> Decision:
    """Contest `decision` if it depends on an agent group, or on a look-alike of an owned name."""
    if decision.decided_by in ("owner", "person"):
        return decision
    remarks = [
        f"{len(group.sources)} of the sources were only ever written by one agent, so they may be one source."
        for group in evidence.agent_groups
        if _is_group_decisive(decision, evidence, group, is_many_declared=schema.many and not schema.added)
    ]
    if evidence.is_look_alike:
        remarks.append(
            "Another spelling of this entity or key has an owner, which has not claimed this value."
        )
    if not remarks:
        return decision
    return replace(decision, contested=True, reason=" ".join([decision.reason, *remarks]).lstrip())


def _is_group_decisive(
    decision: Decision, evidence: Evidence, group: AgentGroup, *, is_many_declared: bool
) -> bool:
    """Return whether, with `group` counted once, a source that its agent did not write could be right."""
    votes, denials = _index_by_value(evidence.votes), _index_by_value(evidence.denials)
    believed = set(decision.members or [decision.winner.value])

    def is_doubted(supporting: Sequence[Vote], opposing: Sequence[Vote]) -> bool:
        independent = [vote for vote in opposing if vote.source not in group.written_sources]
        if not independent or sum(vote.source in group.sources for vote in supporting) < 2:
            return False
        weights = _weigh_voters(supporting, group.sources)
        min_lead = _MIN_SOLE_LEAD if len(weights) == 1 else _MIN_SUPPORTED_LEAD
        return sum(weights.values()) < min_lead * sum(_weigh_voters(independent, ()).values())

    # A list that was assembled from members is supported by the votes for the nearest claimed list.
    claimed_value = next(
        (v.value for v in evidence.votes if v.id == decision.winner.id), decision.winner.value
    )
    rivals = [value for value in votes if value not in believed and value != claimed_value]
    for value in {*believed, claimed_value} & votes.keys():
        oppositions = [votes[rival] for rival in rivals]
        if decision.members is not None and sum(vote.source in group.sources for vote in votes[value]) > 1:
            # A member is also opposed by the sources that gave their values as complete, and omit it.
            sources = {vote.source for vote in votes[value]}
            omitting = [vote for vote in evidence.votes if not (vote.is_addition or vote.source in sources)]
            oppositions = [] if is_many_declared else [omitting]
        if any(is_doubted(votes[value], opposing) for opposing in (*oppositions, denials.get(value, []))):
            return True
    return any(is_doubted(denials.get(rival, []), votes[rival]) for rival in rivals)


def _index_by_value(votes: Sequence[Vote]) -> dict[str, list[Vote]]:
    votes_by_value: dict[str, list[Vote]] = {}
    for vote in votes:
        votes_by_value.setdefault(vote.value, []).append(vote)
    return votes_by_value


def _weigh_voters(votes: Sequence[Vote], merged_sources: Collection[int]) -> dict[int | None, float]:
    """Return the undated weight of each voter. `merged_sources` are one voter, under the key None."""
    weights: dict[int | None, float] = defaultdict(float)
    for vote in votes:
        voter = None if vote.source in merged_sources else get_voter_group(vote)
        weights[voter] = max(weights[voter], compute_log_odds(vote.reliability) * vote.confidence)
    return weights
