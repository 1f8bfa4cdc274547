"""The time stage of `decide_facts`: effective weights from `forward_filter`, and their explanation."""

from typing import NamedTuple

import numpy as np

from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, get_date_resolution
from beliefkit.memory.core.typed_verdicts import AgingFields
from beliefkit.memory.policies.column_aging import compute_age_shares
from beliefkit.memory.policies.forward_filter import TimeShares, compute_time_shares
from beliefkit.memory.policies.time_sentences import render_time_notes, render_time_remarks
from beliefkit.memory.policies.vote_table import NO_TIME, BoolArray, FloatArray, IntArray, VoteTable, has_any


class Timeline(NamedTuple):
    """The effect of time on a batch."""

    weights: IntArray
    """By vote, the effective weight."""
    shares: FloatArray
    """By vote, the fraction of `base_weights` that remains."""
    base_weights: IntArray
    """By vote, the weight if all votes had one date."""
    facts: dict[int, TimeShares]
    """The details of each fact that has several values and several dates, if the table has `votes`."""


def compute_decay_factors(table: VoteTable) -> FloatArray | None:
    """Return each vote's decay factor on a key whose values do not compete, or None without a half-life."""
    if not has_any(table.half_life):
        return None
    ages = table.max_by_fact(table.verified_at)[table.fact] - table.verified_at
    factors: FloatArray = 0.5 ** (ages / np.where(table.half_life, table.half_life, np.inf)[table.fact])
    return factors


def apply_timeline(table: VoteTable, weights: IntArray) -> Timeline | None:
    """Return the effective weights, or None if every fact has only one value or only one date."""
    if not table.has_disputes:
        return None
    spans = table.max_by_fact(table.verified_at) - np.minimum.reduceat(table.verified_at, table.first_vote)
    has_report = table.max_by_fact((table.changed_at != NO_TIME) | table.revised)
    if not (len(table.votes) or has_any(has_report)):
        if (age_shares := compute_age_shares(table, weights, spans)) is None:
            return None
        return Timeline(np.rint(weights * age_shares).astype(np.int64), age_shares, weights, {})
    candidates = ((table.slot_count > 1) & (has_report | (spans > 0))).nonzero()[0].tolist()
    facts = {}
    for fact in candidates:
        half_life = _get_half_life(table, fact)
        if has_report[fact] or spans.item(fact) >= get_date_resolution(half_life):
            rows = table.get_vote_range(fact)
            facts[fact] = compute_time_shares(table.votes[rows], weights[rows].tolist(), half_life)
    if not facts:
        return None
    shares = np.ones(len(weights))
    for fact, time_shares in facts.items():
        shares[table.get_vote_range(fact)] = time_shares.shares
    return Timeline(np.rint(weights * shares).astype(np.int64), shares, weights, facts)


def _get_half_life(table: VoteTable, fact: int) -> int:
    return table.half_life.item(fact) or DEFAULT_HALF_LIFE


def find_start_time(table: VoteTable, timeline: Timeline | None, fact: int, leading_vote: int) -> int | None:
    """Return the earliest stated start of the leading value since the last change to another value."""
    if not (timeline and (time_shares := timeline.facts.get(fact))):
        return None
    start_time, value = None, table.votes[leading_vote].value
    for change in time_shares.changes:
        if change.vote.value != value:
            start_time = None
        elif start_time is None:
            start_time = change.vote.changed_at
    return start_time


def compute_kept_percents(shares: FloatArray) -> IntArray:
    return np.rint(shares * 100).astype(np.int64)


def find_aged_votes(timeline: Timeline, rows: slice = slice(None)) -> BoolArray:
    """Return the mask of the `rows` on which time has an effect that a verdict must record."""
    is_reduced = timeline.weights[rows] != timeline.base_weights[rows]
    return np.asarray(is_reduced | (compute_kept_percents(timeline.shares[rows]) < 100))


def build_aging_fields(table: VoteTable, timeline: Timeline | None, fact: int) -> AgingFields | None:
    """Return the effect of time on `fact`, or None if it has none."""
    if not (timeline and fact in timeline.facts):
        return None
    if not has_any(find_aged_votes(timeline, rows := table.get_vote_range(fact))):
        return None
    return AgingFields(
        _get_half_life(table, fact),
        timeline.base_weights[rows].tolist(),
        timeline.weights[rows].tolist(),
        compute_kept_percents(timeline.shares[rows]).tolist(),
        table.verified_at[rows].tolist(),
    )


def render_timeline_notes(table: VoteTable, timeline: Timeline | None, fact: int) -> dict[int, str]:
    """Return, by vote row, how time reduced the vote's weight."""
    if not (timeline and (aging := build_aging_fields(table, timeline, fact))):
        return {}
    rows = table.get_vote_range(fact)
    notes = render_time_notes(aging, [vote.observed_at for vote in table.votes[rows]], timeline.facts[fact])
    return {rows.start + index: note for index, note in notes.items()}


def render_timeline_remarks(
    table: VoteTable, timeline: Timeline | None, fact: int, leading_vote: int, rival_vote: int
) -> list[str]:
    """Return the sentences that explain how dates bear on the two leading values of a fact."""
    if not (timeline and (aging := build_aging_fields(table, timeline, fact))):
        return []
    slots = table.slot[table.get_vote_range(fact)]
    contenders = [
        (table.votes[row].label, (slots == table.slot[row]).nonzero()[0].tolist())
        for row in (leading_vote, rival_vote)
    ]
    return render_time_remarks(aging, contenders, timeline.facts[fact])
