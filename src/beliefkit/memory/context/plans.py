"""Add the plans of the relevant entities to a context block."""

from collections.abc import Callable, Iterable, Sequence
from itertools import tee
from typing import TypeVar

from beliefkit.api.results import Belief, Context, RecordedClaim
from beliefkit.memory.context.doubts import DoubtFilter
from beliefkit.memory.context.renderer import BLOCK_FOOTER, BLOCK_HEADER, escape_line
from beliefkit.memory.context.seeds import find_named_entities
from beliefkit.memory.context.tokens import count_tokens
from beliefkit.memory.core.notes import is_note
from beliefkit.memory.core.search_text import flatten_value
from beliefkit.memory.core.tokenizer import STOP_WORDS, extract_index_terms, extract_query_terms
from beliefkit.memory.reads.plans import list_entity_plans
from beliefkit.memory.reads.recall import RetrievalSnapshot

_GroupT = TypeVar("_GroupT")

_MAX_ENTITIES = 20
_MAX_VALUE_LENGTH = 200


def render_with_plans(
    recall: RetrievalSnapshot,
    query: str,
    about: Sequence[str],
    groups: Iterable[_GroupT],
    max_tokens: int,
    render_beliefs: Callable[[Iterable[_GroupT], int], Context],
) -> Context:
    """Render `groups`, followed by plans, which may displace beliefs from up to half of `max_tokens`."""
    groups, remaining_groups = tee(groups)
    context = render_beliefs(groups, max_tokens)
    available_tokens = max_tokens - count_tokens(f"{BLOCK_HEADER}\n{BLOCK_FOOTER}")
    budget = max(available_tokens // 2, min(available_tokens, max_tokens - count_tokens(context.text)))
    lines, plan_tokens = [], 0
    for line in map(_render_plan, _select_plans(recall, query, about, context.beliefs)):
        if plan_tokens + (cost := count_tokens(f"{line}\n")) <= budget:
            lines.append(line)
            plan_tokens += cost
    if not lines:
        return context
    if count_tokens(context.text) + plan_tokens > max_tokens:
        context = render_beliefs(remaining_groups, max_tokens - plan_tokens)
    body = context.text.removesuffix(f"\n{BLOCK_FOOTER}") or BLOCK_HEADER
    return context.model_copy(update={"text": "\n".join((body, *lines, BLOCK_FOOTER))})


def _select_plans(
    recall: RetrievalSnapshot, query: str, about: Sequence[str], beliefs: Sequence[Belief]
) -> list[RecordedClaim]:
    """Return the plans on the facts in `beliefs` and on the query's subjects, best term match first."""
    namespace = recall.namespace
    doubt_filter = DoubtFilter(namespace, query)
    subjects = [
        *find_named_entities(namespace, query, {hit.entity for hit in recall.hits}),
        *about,
    ]
    shown_facts = {(belief.entity, belief.key) for belief in beliefs}
    entities = list(dict.fromkeys([*subjects, *(belief.entity for belief in beliefs)]))[:_MAX_ENTITIES]
    terms = set(extract_query_terms(query)) - STOP_WORDS
    return sorted(
        (
            plan
            for plan in list_entity_plans(namespace, entities)
            if (plan.entity in subjects or (plan.entity, plan.key) in shown_facts)
            and not doubt_filter.is_distrusted(plan.source, plan.key)
        ),
        key=lambda plan: (
            -len(terms.intersection(extract_index_terms(f"{plan.key} {flatten_value(plan.value)}"))),
            plan.valid_from,
        ),
    )


def _render_plan(plan: RecordedClaim) -> str:
    labels = [plan.source, f"{plan.observed_at:%Y-%m-%d}", f"planned from {plan.valid_from:%Y-%m-%d}"]
    if plan.valid_until:
        labels.append(f"until {plan.valid_until:%Y-%m-%d}")
    subject, value = (
        plan.entity if is_note(plan.key) else f"{plan.entity} {plan.key}",
        flatten_value(plan.value),
    )
    if len(value) > _MAX_VALUE_LENGTH:
        value = f"{value[:_MAX_VALUE_LENGTH]}…"
    return escape_line(f"[{', '.join(labels)}] {subject}: {value}")
