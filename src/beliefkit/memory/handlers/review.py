"""Handlers that list the beliefs and sources that a person should review."""

from collections.abc import Sequence

from beliefkit.api.requests.review import AuditRequest, ReviewCountsRequest, ReviewRequest
from beliefkit.api.results import Audit, KeyCount, QueuedBelief
from beliefkit.common.errors import DatabaseBusy, InvalidInput, StorageError
from beliefkit.common.messages import Message, Parameter
from beliefkit.common.warning_capture import get_caller_logger
from beliefkit.memory.core.validation import check_count
from beliefkit.memory.handlers.arguments import MAX_COUNT, check_limit, check_offset
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.notes.views import find_disputed_notes
from beliefkit.memory.reads.review import (
    build_review_filter,
    count_disputes,
    list_review_queue,
    load_queued_beliefs,
)
from beliefkit.memory.repository import samples
from beliefkit.tables.output_formats import Output

logger = get_caller_logger(__name__)


@register_handler
def handle_review(context: StoreContext, request: ReviewRequest) -> list[QueuedBelief]:
    limit, offset = check_limit(request.limit), check_offset(request.offset)
    output = None if request.out is None else Output(request.out, default_format="csv")

    def read_queue() -> list[QueuedBelief]:
        with context.transactions("read") as namespace:
            review_filter = build_review_filter(namespace, request.disputed, request.key, request.source)
            return list_review_queue(
                namespace, review_filter, limit, offset, find_disputed_notes(namespace, review_filter)
            )

    if request.sample is None:
        context.detect_rivals(use_models=False)
        queue = context.transactions.read_refreshed(read_queue, iter)
    else:
        queue = _review_sample(context, request)
    if output:
        from beliefkit.memory.exporters.review_sheet import write_review_sheet

        with output.open() as file:
            write_review_sheet(file, queue, output.format)
    return queue


@register_handler
def handle_review_counts(context: StoreContext, request: ReviewCountsRequest) -> list[KeyCount]:
    context.detect_rivals(use_models=False)
    with context.transactions("read") as namespace:
        review_filter = build_review_filter(namespace, request.disputed, request.key, request.source)
        return count_disputes(namespace, review_filter, find_disputed_notes(namespace, review_filter))


@register_handler
def handle_audit(context: StoreContext, request: AuditRequest) -> Audit:
    from beliefkit.memory.reads.audit import audit_sources

    with context.transactions("read") as namespace:
        return audit_sources(namespace)


def _review_sample(context: StoreContext, request: ReviewRequest) -> list[QueuedBelief]:
    size = check_count("sample", request.sample, MAX_COUNT)
    seed = check_count("seed", request.seed, MAX_COUNT, minimum=0)
    for name in ("source", "limit", "offset"):
        if getattr(request, name):
            raise InvalidInput(
                Message(
                    Parameter("sample"),
                    " draws from all disputed facts, or from those of one key. Omit ",
                    Parameter(name),
                    ".",
                )
            )
    fact_ids: list[int] = []

    def read_sample() -> list[QueuedBelief]:
        with context.transactions("read") as namespace:
            key = build_review_filter(namespace, True, request.key, None).key
            fact_ids[:] = samples.draw_sample(namespace, key, size, seed)
            return load_queued_beliefs(namespace, fact_ids)

    queue = context.transactions.read_refreshed(read_sample, iter)
    if fact_ids:
        _record_sample(context, fact_ids, samples.FROM_ONE_KEY if request.key else samples.FROM_ALL_KEYS)
    return queue


def _record_sample(context: StoreContext, fact_ids: Sequence[int], population: int) -> None:
    """Mark the facts as drawn at random. Only a caller who may rule can affect the calibration."""
    warning = "The sample was not recorded, so rulings on it will not calibrate probabilities. %s"
    if context.token and not context.token.admin:
        logger.warning(warning, "Draw it with an admin token.")
        return
    try:
        with context.transactions("namespace", create=False) as namespace:
            samples.mark_sampled(namespace, fact_ids, population)
    except DatabaseBusy:
        raise
    except StorageError as error:
        logger.warning(warning, error)
