"""Handlers that read, list and search beliefs."""

from collections.abc import Sequence

from beliefkit.api.changes import Change
from beliefkit.api.requests.base import TimeInput
from beliefkit.api.requests.reads import (
    BeliefsRequest,
    ChangesRequest,
    ContextRequest,
    EntitiesRequest,
    ExistsRequest,
    FollowRequest,
    HistoryRequest,
    NamespacesRequest,
    ReadAllRequest,
    ReadManyRequest,
    ReadRequest,
    SearchRequest,
    WhyRequest,
)
from beliefkit.api.results import Belief, Context, Explanation, Followed, Hit, Period
from beliefkit.common import limits
from beliefkit.memory.core import validation
from beliefkit.memory.core.batches import to_fact_names
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.handlers.arguments import (
    check_fact_name,
    check_limit,
    check_offset,
    parse_optional_time,
)
from beliefkit.memory.handlers.registry import StoreContext, register_handler
from beliefkit.memory.reads.beliefs import read_beliefs, read_beliefs_as_of, read_history
from beliefkit.memory.reads.feed import list_changes, open_feed
from beliefkit.memory.reads.listing import (
    NO_FILTERS,
    BeliefFilters,
    list_beliefs,
    list_entities,
    list_namespaces,
)
from beliefkit.memory.reads.paths import follow_path
from beliefkit.memory.reads.plans import list_planned_periods
from beliefkit.memory.repository.namespace import FactScope


@register_handler
def handle_exists(context: StoreContext, request: ExistsRequest) -> bool:
    return context.database.exists()


@register_handler
def handle_read(context: StoreContext, request: ReadRequest) -> Belief | None:
    (beliefs,) = _read_scopes(context, [check_fact_name(request.entity, request.key)], request.as_of)
    return next(iter(beliefs), None)


@register_handler
def handle_read_many(context: StoreContext, request: ReadManyRequest) -> list[Belief | None]:
    facts = to_fact_names(request.facts)
    return [next(iter(beliefs), None) for beliefs in _read_scopes(context, facts, request.as_of)]


@register_handler
def handle_read_all(context: StoreContext, request: ReadAllRequest) -> list[Belief]:
    return _read_scopes(context, [(validation.check_name("entity", request.entity), None)], request.as_of)[0]


@register_handler
def handle_why(context: StoreContext, request: WhyRequest) -> Explanation | None:
    from beliefkit.memory.reads.explanation import explain_belief

    fact = check_fact_name(request.entity, request.key)
    if not is_note(fact[1]):
        with context.transactions("read", scopes=[fact]) as namespace:
            return explain_belief(namespace, *fact)
    from beliefkit.memory.notes.views import add_rivals_to_explanation

    context.detect_rivals(use_models=False)
    with context.transactions("read", scopes=[fact]) as namespace:
        explanation = explain_belief(namespace, *fact)
        return explanation and add_rivals_to_explanation(namespace, explanation)


@register_handler
def handle_history(context: StoreContext, request: HistoryRequest) -> list[Period]:
    fact = check_fact_name(request.entity, request.key)
    read_periods = read_history
    if is_note(fact[1]):
        from beliefkit.memory.notes.views import read_note_history

        context.detect_rivals(use_models=False)
        read_periods = read_note_history
    with context.transactions("read", scopes=[fact]) as namespace:
        return [*read_periods(namespace, *fact), *list_planned_periods(namespace, *fact)]


@register_handler
def handle_search(context: StoreContext, request: SearchRequest) -> list[Hit]:
    from beliefkit.memory.search.substring import add_substring_hits

    query = validation.check_query(request.query)
    filters = BeliefFilters.from_options(
        request.entity, request.prefix, request.key, request.source, request.since, request.agent
    )._replace(metadata=validation.check_metadata(request.metadata))
    offset = check_offset(request.offset)
    end = offset + validation.check_count("limit", request.limit, limits.SEARCH_RESULTS)

    def search_beliefs(limit: int = end) -> list[Hit]:
        hits = context.get_searcher().search(context.transactions, query, filters, limit=limit)
        if request.partial:
            with context.transactions("read") as namespace:
                hits = add_substring_hits(namespace, hits, query, filters, limit)
        if not any(is_note(hit.key) for hit in hits):
            return hits[offset:end]
        from beliefkit.memory.notes.kept_messages import redirect_outdated_messages
        from beliefkit.memory.notes.views import mark_beliefs, redirect_hits

        # A successor has the entity of the note that it replaces, but may fail any other filter.
        can_redirect = filters._replace(entity=None, prefix=None) == NO_FILTERS
        with context.transactions("read", scopes=()) as namespace:
            results = (redirect_hits if can_redirect else mark_beliefs)(namespace, hits)
            if filters == NO_FILTERS:
                results = redirect_outdated_messages(namespace, results)
        # Several replaced notes become one successor, which leaves room for more hits.
        if len(results) < end and len(hits) == limit < end + limits.SEARCH_RESULTS:
            return search_beliefs(4 * limit)
        return results[offset:end]

    context.detect_rivals()
    return context.transactions.read_refreshed(search_beliefs, iter)


@register_handler
def handle_context(context: StoreContext, request: ContextRequest) -> Context:
    from beliefkit.memory.context.builder import build_block
    from beliefkit.memory.context.selection import check_about

    query, entities = validation.check_query(request.query), check_about(request.about)
    max_tokens = validation.check_count("max_tokens", request.max_tokens, limits.CONTEXT_TOKENS)
    max_hits = min(20 + max_tokens // 10, limits.SEARCH_RESULTS)

    def build_context() -> Context:
        with context.get_searcher().open_recall(context.transactions, query, max_hits) as recall:
            return build_block(recall, query, entities, max_tokens)

    context.detect_rivals()
    return context.transactions.read_refreshed(build_context, lambda result: result.beliefs)


@register_handler
def handle_follow(context: StoreContext, request: FollowRequest) -> Followed | None:
    entity = validation.check_name("entity", request.entity)
    keys = [validation.check_name("key", key) for key in request.keys]
    as_of = parse_optional_time(request.as_of)

    def read_path() -> Followed | None:
        with context.transactions("read") as namespace:
            return follow_path(namespace, entity, keys, as_of)

    return context.transactions.read_refreshed(read_path, lambda result: result.path if result else ())


@register_handler
def handle_beliefs(context: StoreContext, request: BeliefsRequest) -> list[Belief]:
    filters = BeliefFilters.from_options(
        None, request.prefix, request.key, request.source, request.since, request.agent
    )
    limit, offset = check_limit(request.limit), check_offset(request.offset)

    def read_page() -> list[Belief]:
        with context.transactions("read") as namespace:
            return list_beliefs(namespace, filters, limit, offset)

    return _mark_notes(context, context.transactions.read_refreshed(read_page, iter))


@register_handler
def handle_changes(context: StoreContext, request: ChangesRequest) -> list[Change]:
    after = None if request.after is None else validation.check_count("cursor", request.after, 2**63 - 1, 0)
    prefix, key = validation.check_prefix(request.prefix), validation.check_optional_name("key", request.key)
    limit = check_limit(request.limit)
    with open_feed(context.transactions) as namespace:
        return list_changes(namespace, after, prefix, key, limit)


@register_handler
def handle_entities(context: StoreContext, request: EntitiesRequest) -> list[str]:
    with context.transactions("read") as namespace:
        return list_entities(namespace, validation.check_prefix(request.prefix))


@register_handler
def handle_namespaces(context: StoreContext, request: NamespacesRequest) -> list[str]:
    with context.database.transaction(write=False) as tx:
        return list_namespaces(tx, validation.check_prefix(request.prefix))


def _read_scopes(
    context: StoreContext, scopes: Sequence[FactScope], as_of: TimeInput | None
) -> list[list[Belief]]:
    time = parse_optional_time(as_of)
    with context.transactions("read", scopes=scopes) as namespace:
        if time is not None:
            return [read_beliefs_as_of(namespace, *scope, time) for scope in scopes]
        groups = [read_beliefs(namespace, *scope) for scope in scopes]
    marked_beliefs = iter(_mark_notes(context, [belief for group in groups for belief in group]))
    return [[next(marked_beliefs) for _ in group] for group in groups]


def _mark_notes(context: StoreContext, beliefs: list[Belief]) -> list[Belief]:
    """Add their rivals to the notes among `beliefs`. Without notes, this imports and queries nothing."""
    if not any(is_note(belief.key) for belief in beliefs):
        return beliefs
    from beliefkit.memory.notes.views import mark_beliefs

    context.detect_rivals(use_models=False)
    with context.transactions("read", scopes=()) as namespace:
        return mark_beliefs(namespace, beliefs)
