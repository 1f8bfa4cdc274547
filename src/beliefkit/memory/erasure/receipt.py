"""Report where the erased text still occurs."""

from collections.abc import Iterator
from heapq import nsmallest

from beliefkit.api.results import ErasureAction, ErasureTarget
from beliefkit.common.errors import quote_names, quote_value
from beliefkit.common.formatting import format_count
from beliefkit.common.messages import Message, Parameter
from beliefkit.memory.erasure.mentions import Mentions, is_identifying
from beliefkit.memory.erasure.occurrences import OccurrenceSearch
from beliefkit.memory.erasure.plan import ErasurePlan, ErasureScope
from beliefkit.memory.repository.namespace import NamespaceSession, split_batches
from beliefkit.memory.repository.sources import load_key_trust, load_source_records
from beliefkit.memory.repository.step_queue import load_fact_names
from beliefkit.memory.writes.tokens import count_active_tokens, list_service_tokens

_MAX_LISTED_LOCATIONS = 10
_MAX_SEARCH_TEXTS = 200
MAX_TARGETS = 1_000


def describe_remaining_data(
    namespace: NamespaceSession, scope: ErasureScope, plan: ErasurePlan
) -> Iterator[str]:
    """Yield a message for each kind of data that `plan` leaves. Call this before the erasure."""
    if scope.all and not scope.drop:
        tokens = format_count(count_active_tokens(namespace), "live token")
        yield Message(
            f"The namespace keeps its name and {tokens}. To erase those too, add ",
            Parameter("drop", True),
            ".",
        )
    if scope.drop and (service_tokens := list_service_tokens(namespace)):
        yield (
            "The namespace keeps its name and the service tokens that act in other namespaces: "
            f"{quote_names([token.name for token in service_tokens])}. To erase those too, revoke them first."
        )
    for name in plan.sources:
        source_id = namespace.find_source_id(name) or 0
        records = load_source_records(namespace, [source_id]).values()
        if any(record.fixed for record in records) or load_key_trust(namespace, source_id):
            yield f"The source {quote_value(name)} keeps its name and its fixed trust, until that is cleared."


def describe_occurrences(
    namespace: NamespaceSession, scope: ErasureScope, matcher: Mentions, unapplied_plan: ErasurePlan
) -> Iterator[str]:
    """Yield messages that say where the text of `matcher` occurs, other than in `unapplied_plan`."""
    by_names = scope.key is None
    subject = "The name" if by_names else "The value"
    searched = Mentions(matcher.texts[:_MAX_SEARCH_TEXTS])
    if skipped_count := matcher.skipped_count + len(matcher.texts) - len(searched.texts):
        yield (
            f"Copies of {format_count(skipped_count, 'value')} may remain elsewhere. The erased values were "
            "too long or too many to search for."
        )
    if locations := _describe_locations(namespace, searched, unapplied_plan):
        if scope.entity is None or scope.source is not None:
            yield f"{subject} still occurs in: {locations}."
        elif scope.mentions or not any(map(is_identifying, matcher.texts)):
            yield f"{subject} may also occur in: {locations}. They may be unrelated, so erase them by name."
        else:
            yield Message(
                f"{subject} still occurs in: {locations}. ",
                Parameter("mentions", True),
                " also erases it from claims and imports.",
            )
    if scope.entity is None or not by_names:
        return
    # The last part of `team/red` may be the name of something else, so it is reported and never erased.
    for short_name in sorted({name.rpartition("/")[2] for name in searched.texts if "/" in name}):
        if is_identifying(short_name) and (
            locations := _describe_locations(namespace, Mentions([short_name]), unapplied_plan)
        ):
            yield Message(
                f"The last part of the name occurs in: {locations}. If those are the same entity, forget "
                f"{quote_value(short_name)} with ",
                Parameter("mentions", True),
                ".",
            )


def list_targets(namespace: NamespaceSession, plan: ErasurePlan) -> list[ErasureTarget]:
    """Return the first `MAX_TARGETS` facts that `plan` changes, in name order."""
    actions: dict[int, ErasureAction] = {row.fact_id: "clear annotations" for row, _ in plan.cleared}
    actions.update(dict.fromkeys(plan.claim_ids_by_fact, "erase claims"))
    actions.update(dict.fromkeys(plan.fact_ids, "erase fact"))
    named_facts = (row for batch in split_batches(list(actions)) for row in load_fact_names(namespace, batch))
    return [
        ErasureTarget(entity=entity, key=key, action=actions[id])
        for entity, key, id in nsmallest(MAX_TARGETS, named_facts)
    ]


def _describe_locations(namespace: NamespaceSession, matcher: Mentions, unapplied_plan: ErasurePlan) -> str:
    """List where `matcher` finds text, or return an empty string."""
    locations = OccurrenceSearch(namespace, matcher, unapplied_plan).find_locations() if matcher.texts else []
    overflow_count = len(locations) - _MAX_LISTED_LOCATIONS
    overflow = f", and {overflow_count:,} more" if overflow_count > 0 else ""
    return ", ".join(locations[:_MAX_LISTED_LOCATIONS]) + overflow
