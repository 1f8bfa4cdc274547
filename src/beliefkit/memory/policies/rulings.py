"""Rulings, which apply under every policy."""

from collections.abc import Collection

from beliefkit.memory.policies.base import Decision, Evidence, Vote


def apply_ruling(
    decision: Decision | None, evidence: Evidence, ruled_members: Collection[str]
) -> Decision | None:
    """Override `decision` with the ruling, if there is one. The ruling also agrees with `ruled_members`."""
    if (ruling := evidence.ruling) is None:
        return decision
    dissent_count = sum(_is_dissenting(vote, ruling, ruled_members) for vote in evidence.votes)
    reason = f"A person ruled for {ruling.label}."
    if dissent_count:
        reason += (
            f" {dissent_count} later {'claim disputes' if dissent_count == 1 else 'claims dispute'} the "
            "ruling."
        )
    base = decision or Decision(ruling, {}, {}, False, "")
    claimed = {vote.value for vote in evidence.votes}
    totals = {ruling.value: 0.0} | {value: total for value, total in base.totals.items() if value in claimed}
    return Decision(ruling, totals, base.weights, dissent_count > 0, reason, "person", base.notes)


def _is_dissenting(vote: Vote, ruling: Vote, members: Collection[str]) -> bool:
    """Return whether `vote` disputes `ruling`. Repeating a claim made before the ruling does not."""
    return (vote.news or vote.id) > ruling.id and vote.value != ruling.value and vote.value not in members
