"""Build the block for a query: select beliefs, filter them, and render them with the plans."""

from collections.abc import Sequence
from itertools import chain

from beliefkit.api.results import Context
from beliefkit.memory.context.doubts import DoubtFilter
from beliefkit.memory.context.kept_messages import KeptMessageFilter
from beliefkit.memory.context.pins import load_pinned_notes, select_reserved_groups
from beliefkit.memory.context.plans import render_with_plans
from beliefkit.memory.context.renderer import render_context
from beliefkit.memory.context.rivals import RivalFilter
from beliefkit.memory.context.seeds import resolve_subjects
from beliefkit.memory.context.selection import select_beliefs
from beliefkit.memory.reads.recall import RetrievalSnapshot


def build_block(
    recall: RetrievalSnapshot, query: str, about: Sequence[str] | None, max_tokens: int
) -> Context:
    subjects = resolve_subjects(recall.namespace, query, about)
    doubt_filter = DoubtFilter(recall.namespace, query)
    pinned_notes = load_pinned_notes(recall.namespace, doubt_filter, subjects, max_tokens)
    rival_filter = RivalFilter(recall.namespace, recall.term_weights)
    rival_filter.load_notes([*pinned_notes, *recall.hits])
    pinned_groups = list(rival_filter.filter_groups(zip(pinned_notes)))
    selected_groups = chain(
        select_reserved_groups(pinned_groups, max_tokens),
        rival_filter.filter_groups(select_beliefs(recall, query, subjects, rival_filter)),
        pinned_groups,
    )
    message_filter = KeptMessageFilter(recall.namespace)
    groups = (
        [message_filter.complete_entry(rival_filter.complete_entry(entry)) for entry in group]
        for group in doubt_filter.filter_groups(message_filter.filter_groups(selected_groups))
    )
    return render_with_plans(
        recall,
        query,
        subjects,
        groups,
        max_tokens,
        lambda groups, budget: render_context(groups, recall.term_weights, budget, recall.list_claim_dates),
    )
