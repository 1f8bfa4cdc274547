"""Serve current beliefs as Iranti's facts, and past beliefs as its archive."""

from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from beliefkit.api.results import Belief, Hit, Period
from beliefkit.common import limits
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.validation import check_optional_name, check_query
from beliefkit.memory.iranti.ids import fold_id
from beliefkit.memory.reads.listing import BeliefFilters
from beliefkit.memory.store import Store, get_searcher, get_session_factory
from beliefkit.server.iranti.requests import HistoryOptions, LookupOptions, SearchOptions
from beliefkit.server.iranti.serialization import (
    Json,
    format_iranti_timestamp,
    normalize_entity,
    round_half_up,
)


class ValidityInterval(NamedTuple):
    """A belief's stated validity interval, falling back to the time for which the store believed it."""

    period: Period
    start: datetime
    end: datetime | None


def query_fact(store: Store, entity: str, key: str, lookup: LookupOptions) -> Json:
    resolved, as_of = normalize_entity(entity), None
    if lookup.as_of is not None:
        as_of = parse_time(lookup.as_of)
        # Responses truncate times to milliseconds, and a fact must be found as of its own `validFrom`.
        as_of = as_of.replace(microsecond=as_of.microsecond // 1000 * 1000 + 999)
    names = {"resolvedEntity": resolved, "inputEntity": entity}
    belief = store.read(resolved, key, as_of=as_of)
    if belief is None or (as_of and belief.contested and not lookup.include_contested):
        return {"found": False} | names
    start, end = belief.valid_from, None
    if as_of:
        start, end = _find_bounds(belief, _compute_intervals(_list_held_periods(store, resolved, key)), as_of)
    elif start is None:
        start = next(
            (period.held_from for period in reversed(_list_held_periods(store, resolved, key))), None
        )
    return {
        "found": True,
        **_serialize_dated_belief(belief, start, end),
        "fromArchive": end is not None,
    } | names


def query_entity(store: Store, entity: str) -> list[Json]:
    return [
        {"key": belief.key, **_serialize_belief(belief)}
        for belief in store.read_all(normalize_entity(entity))
    ]


def query_history(store: Store, entity: str, key: str, options: HistoryOptions) -> list[Json]:
    return [
        _serialize_dated_belief(period, start, end) | {"isCurrent": end is None}
        for period, start, end in _compute_intervals(_list_held_periods(store, normalize_entity(entity), key))
        if options.include_contested or not period.contested
    ]


def search_facts(store: Store, request: SearchOptions) -> list[Json]:
    entity_type, entity_id = check_optional_name("entityType", request.entity_type or None), request.entity_id
    any_type = bool(entity_id and not entity_type)
    hits = get_searcher(store).search(
        get_session_factory(store),
        check_query(request.query),
        BeliefFilters(
            normalize_entity(f"{entity_type}/{entity_id}") if entity_type and entity_id else None,
            f"{entity_type}/" if entity_type else None,
        ),
        limit=limits.SEARCH_RESULTS if any_type else request.limit,
        words_weight=request.lexical_weight,
        meaning_weight=request.vector_weight,
    )
    hits = [
        hit for hit in hits if hit.score >= request.min_score and (not entity_id or _has_id(hit, entity_id))
    ]
    with get_session_factory(store)("read") as namespace:
        return [
            _serialize_hit(hit, namespace.find_fact_id(hit.entity, hit.key)) for hit in hits[: request.limit]
        ]


def _has_id(hit: Hit, entity_id: str) -> bool:
    entity_type, _, hit_id = hit.entity.partition("/")
    return hit_id == fold_id(entity_type, entity_id)


def _serialize_hit(hit: Hit, fact_id: int | None) -> Json:
    return {
        "id": fact_id,
        "entity": hit.entity,
        "key": hit.key,
        **_serialize_belief(hit),
        "validUntil": None,
        "lexicalScore": hit.words_score,
        "vectorScore": hit.meaning_score or 0,
        "score": hit.score,
    }


def _list_held_periods(store: Store, entity: str, key: str) -> list[Period]:
    return [period for period in store.history(entity, key) if not period.planned]


def _compute_intervals(periods: Sequence[Period]) -> list[ValidityInterval]:
    intervals = []
    for period, successor in zip_longest(periods, periods[1:]):
        start, end = period.valid_from or period.held_from, period.held_until
        # A change dated before this belief began does not determine when it ended.
        if successor and successor.valid_from and end and start <= successor.valid_from < end:
            end = successor.valid_from
        intervals.append(ValidityInterval(period, start, end))
    return sorted(intervals, key=lambda interval: interval.start)


def _find_bounds(
    belief: Belief, intervals: Sequence[ValidityInterval], time: datetime
) -> tuple[datetime | None, datetime | None]:
    """Return the start and end of the belief that was valid at `time`."""
    for period, start, end in reversed(intervals):
        if period.value == belief.value and start <= time and (end is None or time < end):
            return belief.valid_from or start, end
    # The belief was written retroactively, so it was never the store's current belief.
    later_starts = (start for period, start, _ in intervals if start > time and period.value != belief.value)
    return belief.valid_from, next(later_starts, None)


def _serialize_belief(belief: Belief | Period) -> Json:
    return {
        "value": belief.value,
        "summary": belief.summary or "",
        "confidence": round_half_up(belief.confidence),
        "source": belief.source,
    }


def _serialize_dated_belief(belief: Belief | Period, start: datetime | None, end: datetime | None) -> Json:
    return _serialize_belief(belief) | {
        "validFrom": format_iranti_timestamp(start),
        "validUntil": format_iranti_timestamp(end),
        "contested": belief.contested,
        "archivedReason": end and "superseded",
        "resolutionState": end and "not_applicable",
        "resolutionOutcome": end and "not_applicable",
    }
