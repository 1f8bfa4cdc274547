"""Group the votes that can check each other, and compute the credit that they earn on each write."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beliefkit.memory.core.comparators import ListComparator, QuantityComparator
from beliefkit.memory.core.reliability import Credit, Credits, find_majority_value
from beliefkit.memory.core.schema import KeySchema
from beliefkit.memory.core.timing import DEFAULT_HALF_LIFE, DEFAULT_LAG, MAX_LAG
from beliefkit.memory.policies.agents import merge_agent_groups
from beliefkit.memory.policies.base import Evidence, Vote
from beliefkit.memory.policies.forward_filter import get_report_time
from beliefkit.memory.policies.lists import check_lists
from beliefkit.memory.policies.quantities import score_proximity
from beliefkit.memory.policies.value_groups import group_evidence
from beliefkit.memory.policies.weights import get_voter_group

CREDIT_RESOLUTION = 256


class VoteItem(NamedTuple):
    """Votes about the same period of a fact, and the true value if there is a ruling."""

    votes: Sequence[Vote]
    truth: str | None = None


def _split_items(evidence: Evidence, schema: KeySchema) -> list[VoteItem]:
    """Split a fact's votes where the true value may have changed, so that an outdated vote is no error.

    The split uses no weight and no learned parameter, so that credits do not depend on their own results.
    """
    votes, ruling = evidence.votes, evidence.ruling
    if schema.many or not votes:
        return []
    half_life, times = schema.half_life or DEFAULT_HALF_LIFE, [vote.observed_at for vote in votes]
    reports = [vote for vote in votes if vote.changed_at is not None or vote.is_later_revision]
    if not reports and max(times) - min(times) <= half_life and (not ruling or ruling.changed_at is None):
        return [VoteItem(votes, ruling.value if ruling else None)]

    source_counts = Counter(vote.value for vote in votes)
    changes = [(ruling.changed_at, ruling.value)] if ruling and ruling.changed_at is not None else []
    lone_times: dict[int, int] = {}
    for vote in reports:
        time = get_report_time(vote)
        assert time is not None
        if source_counts[vote.value] > 1 or (ruling and vote.changed_at is not None):
            changes.append((time, vote.value))
        elif vote.changed_at is not None:
            lone_times[vote.id] = time
    # A change that one source states is pending until another confirms it, or contradicts it without
    # being possibly late. Until then it neither is an error nor excuses one.
    last_time = max(
        (_get_period_time(vote, DEFAULT_LAG) for vote in votes if vote.id not in lone_times), default=None
    )
    pending_ids = {id for id, time in lone_times.items() if last_time is None or time > last_time}
    periods = _split_at_changes(
        [vote for vote in votes if vote.id not in pending_ids], changes, ruling, half_life
    )
    return [*periods, *(VoteItem([vote]) for vote in votes if vote.id in pending_ids)]


def _split_at_changes(
    votes: Sequence[Vote], changes: list[tuple[int, str]], ruling: Vote | None, half_life: int
) -> list[VoteItem]:
    """Split `votes` at each of `changes`, given as `(time, new value)`, and where they are far apart."""
    changes = sorted(changes, reverse=True)
    periods: list[list[Vote]] = []
    claimed: set[str] = set()
    for vote in sorted(votes, key=_get_period_time):
        has_changed = not periods
        while changes and changes[-1][0] <= _get_period_time(vote):
            has_changed |= bool(claimed - {changes.pop()[1]})
        if has_changed:
            periods.append([])
            claimed = set()
        periods[-1].append(vote)
        claimed.add(vote.value)
    periods = [part for period in periods for part in _split_by_age(period, half_life)]
    if ruling is None or any(claimed - {value} for _, value in changes):
        return [VoteItem(period) for period in periods]
    # A ruling applies to the last period that began on or before its date.
    ruled_index = max(
        (n for n, period in enumerate(periods) if min(map(_get_period_time, period)) <= ruling.date),
        default=0,
    )
    return [VoteItem(period, ruling.value if n == ruled_index else None) for n, period in enumerate(periods)]


def _get_period_time(vote: Vote, lag: int = MAX_LAG) -> int:
    """Date a repeat by its first claim, so that a source that is late is checked on the earlier value."""
    time = vote.date if vote.date == vote.changed_at else vote.observed_at - min(vote.repeat_span, lag)
    report_time = get_report_time(vote)
    return time if report_time is None else max(time, report_time)


def _split_by_age(votes: Sequence[Vote], half_life: int) -> Iterator[list[Vote]]:
    """Yield groups of votes that were observed within `half_life` of the group's first."""
    group: list[Vote] = []
    for vote in sorted(votes, key=lambda vote: vote.observed_at):
        if group and vote.observed_at - group[0].observed_at > half_life:
            yield group
            group = []
        group.append(vote)
    yield group


def iter_grouped_items(
    evidence: Evidence, schema: KeySchema
) -> Iterator[tuple[VoteItem, tuple[list[str], str | None]]]:
    """Yield each item of the grouped votes, with the ungrouped tokens of its votes and its truth."""
    token_by_id = {vote.id: vote.value for vote in evidence.votes}
    ruled_token = evidence.ruling.value if evidence.ruling else None
    for item in _split_items(group_evidence(evidence, schema.comparator), schema):
        yield item, ([token_by_id[vote.id] for vote in item.votes], ruled_token if item.truth else None)


def compute_majority_credits(evidence: Evidence, schema: KeySchema) -> Credits:
    """Return each source's credit on one fact, measured against the ruling or the majority."""
    credits: Credits = {}
    comparator = schema.comparator
    for item, (tokens, ruled) in iter_grouped_items(merge_agent_groups(evidence), schema):
        if isinstance(comparator, QuantityComparator | ListComparator):
            shares = compute_partial_credit(
                list(zip(map(get_voter_group, item.votes), tokens, strict=True)), ruled, comparator
            )
        else:
            tokens, ruled = [vote.value for vote in item.votes], item.truth
            truth = ruled or (
                find_majority_value(tokens, list(map(get_voter_group, item.votes)))
                if len(tokens) > 1
                else None
            )
            shares = {value: int(value == truth) for value in tokens} if truth else {}
        for vote, value in zip(item.votes, tokens, strict=True):
            if value in shares:
                credits[vote.source] = Credit(shares[value], ruled=ruled is not None)
    return credits


def compute_partial_credit(
    voter_tokens: Sequence[tuple[int, str]],
    truth: str | None,
    comparator: QuantityComparator | ListComparator,
) -> dict[str, float]:
    """Return the credit of each checked token in `voter_tokens`, given as `(voter, token)` pairs.

    A quantity earns credit by proximity, and a list by the fraction of its members that are correct.
    """
    if isinstance(comparator, QuantityComparator):
        shares = score_proximity(voter_tokens, truth, comparator)
    else:
        checks = check_lists(voter_tokens, truth).items()
        shares = {value: right / (right + wrong) for value, (right, wrong, _) in checks if right + wrong}
    return {value: quantize_credit(share) for value, share in shares.items()}


def quantize_credit(share: float) -> float:
    """Round to a binary grid, so that the sum of credits is independent of their order."""
    steps = round(share * CREDIT_RESOLUTION)
    return steps / CREDIT_RESOLUTION if steps % CREDIT_RESOLUTION else steps // CREDIT_RESOLUTION
