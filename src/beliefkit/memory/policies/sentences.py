"""The reason codes of the default policy and their sentences. Codes are stored, so they never change."""

from collections.abc import Sequence
from typing import NamedTuple

from beliefkit.memory.policies.weights import WEIGHT_SCALE

UNDISPUTED, OUTWEIGHS, TIE, CENTRAL = range(4)
"""Reason codes: why the leader is ranked first."""

USES_CONFUSION, UNTESTED_RECORDS, ARBITRATED, OVERRIDE, CALIBRATED, COMMON_ORIGIN, USES_KEY_RECORDS = (
    1 << bit for bit in range(7)
)
"""Flags: what else the reason must mention."""

COPY_NOTE = "copies another source, so they share one vote"
_OVERRIDE_REMARK = "It rests on one source, which would not clearly win a plain vote of the same date."


class Contender(NamedTuple):
    label: str
    total: int
    """In units of `1 / WEIGHT_SCALE`."""

    def format_total(self) -> str:
        return f"{max(0, self.total) / WEIGHT_SCALE:.1f}"


def render_undisputed(leader: Contender, source_count: int) -> str:
    subject = "1 source claims it" if source_count == 1 else f"{source_count} sources agree"
    return f"{leader.label} is undisputed: {subject}, with weight {leader.format_total()}."


def render_dispute(
    reason: int,
    flags: int,
    contested: bool,
    leader: Contender,
    rival: Contender,
    time_remarks: Sequence[str] = (),
) -> str:
    remarks = [*_render_remarks(flags), *time_remarks]
    summary = _render_summary(reason, contested, leader, rival, has_remarks=bool(remarks))
    return " ".join([summary, *remarks, *([_OVERRIDE_REMARK] if flags & OVERRIDE else [])])


def _render_remarks(flags: int) -> list[str]:
    remarks = []
    if flags & USES_CONFUSION:
        remarks.append("The weights come from how each source confuses this key's values.")
    elif flags & UNTESTED_RECORDS:
        remarks.append("The lead rests on records that are little tested on this key.")
    if flags & CALIBRATED:
        remarks.append("The probability reflects how often sampled rulings upheld similar beliefs.")
    if flags & COMMON_ORIGIN:
        remarks.append("The two sources that agree rarely differ on this key, so they may share an origin.")
    if flags & USES_KEY_RECORDS:
        remarks.append("Only records on this key count, because those on other keys do not break a tie.")
    return remarks


def _render_summary(
    reason: int, contested: bool, leader: Contender, rival: Contender, *, has_remarks: bool
) -> str:
    total, rival_total = leader.format_total(), rival.format_total()
    if reason == CENTRAL:
        return (
            f"{leader.label} is nearest to the claims as a whole, since near values support each other. "
            f"Alone it weighs {total}, to {rival_total} for {rival.label}."
        )
    if reason == TIE:
        return f"{leader.label} and {rival.label} tie at {total}, so the first to arrive holds."
    summary = f"{leader.label} outweighs {rival.label}, {total} to {rival_total}"
    if not contested:
        return f"{summary}."
    # A large margin can still be contested, in which case a remark gives the cause.
    is_close = leader.total < 2 * rival.total or not has_remarks
    return f"{summary}, which is a close call." if is_close else f"{summary}, yet it is contested."
