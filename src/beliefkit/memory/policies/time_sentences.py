"""The sentences that explain how time reduced the weights of a fact's votes. They need no NumPy."""

from collections.abc import Sequence

from beliefkit.memory.core.timestamps import to_short_iso_string
from beliefkit.memory.core.timing import describe_duration
from beliefkit.memory.core.typed_verdicts import AgingFields
from beliefkit.memory.policies.forward_filter import ReportedChange, TimeShares
from beliefkit.memory.policies.weights import WEIGHT_SCALE

_MAX_REPORTED_SHARE = 0.995
"""A larger share rounds to 100%, so it is not mentioned."""


def render_time_notes(
    aging: AgingFields, observed_times: Sequence[int], shares: TimeShares | None = None
) -> dict[int, str]:
    """Return a note by vote index. `shares` is required only if a source reported a change."""
    notes, latest_time = {}, max(aging.verified_times)
    for index, (percent, base_weight, verified_at) in enumerate(
        zip(aging.kept_percents, aging.base_weights, aging.verified_times, strict=True)
    ):
        if percent >= 100 or not base_weight:
            continue
        causes = []
        if verified_at < observed_times[index]:
            causes.append(f"a repeat, dated {to_short_iso_string(verified_at)[:10]}")
        if shares is None or shares.age_shares[index] < 1:
            causes.append(f"{describe_duration(latest_time - verified_at)} older than the newest vote")
        if shares and shares.change_shares[index] < 1:
            causes.append("before a reported change")
        notes[index] = f"keeps {percent}% of {base_weight / WEIGHT_SCALE:.1f}: {'; '.join(causes)}"
    return notes


def render_time_remarks(
    aging: AgingFields, contenders: Sequence[tuple[str, Sequence[int]]], shares: TimeShares | None = None
) -> list[str]:
    """Return how dates bear on `contenders`, which has the label and vote indexes of the leading values."""
    reductions = []
    for label, indexes in contenders:
        base_total = sum([aging.base_weights[index] for index in indexes])
        if (
            total := sum([aging.aged_weights[index] for index in indexes])
        ) < _MAX_REPORTED_SHARE * base_total:
            reductions.append(f"{label} keeps {total / base_total:.0%} of {base_total / WEIGHT_SCALE:.1f}")
    if not reductions:
        return []
    remarks = [f"The value may have changed, so earlier votes count for less: {', and '.join(reductions)}."]
    if min(shares.age_shares) < _MAX_REPORTED_SHARE if shares else min(aging.kept_percents) < 100:
        span = max(aging.verified_times) - min(aging.verified_times)
        remarks.append(
            f"The votes span {describe_duration(span)}, and the key's half-life is "
            f"{describe_duration(aging.half_life)}."
        )
    if shares and shares.changes:
        remarks.append(_describe_change(max(reversed(shares.changes), key=lambda c: c.probability)))
    return remarks


def _describe_change(change: ReportedChange) -> str:
    subject = "A source of the earlier value" if change.is_revision else "A source"
    if change.vote.changed_at is None:
        report = f"replaced it with {change.vote.label} on {to_short_iso_string(change.time)[:10]}"
    else:
        report = (
            f"stated a change to {change.vote.label} on {to_short_iso_string(change.vote.changed_at)[:10]}"
        )
    return f"{subject} {report}, which makes a change {change.probability:.0%} likely."
