"""Select the pinned notes of a block, so that no source can fill it with its pins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest

from beliefkit.api.results import Belief
from beliefkit.memory.context.doubts import DoubtFilter
from beliefkit.memory.context.passages import WholeNote
from beliefkit.memory.context.seeds import is_own_entity
from beliefkit.memory.context.tokens import count_tokens
from beliefkit.memory.core.notes import NOTE_PREFIX, is_note
from beliefkit.memory.reads.beliefs import load_beliefs
from beliefkit.memory.reads.pins import list_pins
from beliefkit.memory.repository.namespace import NamespaceSession

_LABEL_TOKENS = 14
"""The approximate size of a line's date and punctuation."""
_MIN_LINE_TOKENS = 15


def load_pinned_notes(
    namespace: NamespaceSession, doubt_filter: DoubtFilter, subjects: Sequence[str], max_tokens: int
) -> list[WholeNote]:
    """Return as many pinned notes as can fit in `max_tokens`. A distrusted source's pins are ignored.

    The pins of `subjects` come first, then those of more reliable sources. Equally reliable sources
    alternate, each with its oldest pin first.
    """
    fact_ids_by_source = defaultdict(list)
    for pin in list_pins(namespace):
        fact_ids_by_source[pin.source].append(pin.fact_id)

    def get_priority(source: str) -> tuple[bool, float]:
        is_subject = any(is_own_entity(subject, source) for subject in subjects)
        return not is_subject, -doubt_filter.get_reliability(source, NOTE_PREFIX)

    sources = [source for source in fact_ids_by_source if not doubt_filter.is_distrusted(source, NOTE_PREFIX)]
    fact_ids = dict.fromkeys(
        fact_id
        for _, peers in groupby(sorted(sources, key=get_priority), get_priority)
        for fact_id in chain.from_iterable(zip_longest(*(fact_ids_by_source[source] for source in peers)))
        if fact_id is not None
    )
    rows = load_beliefs(namespace, list(fact_ids)[: max_tokens // _MIN_LINE_TOKENS])
    notes = (WholeNote.model_validate_json(belief_json) for _, belief_json in rows)
    return [note for note in notes if is_note(note.key)]


def select_reserved_groups(groups: Iterable[Sequence[Belief]], max_tokens: int) -> Iterator[Sequence[Belief]]:
    """Yield the first of `groups`, and the others that fit with it in half of `max_tokens`."""
    remaining_tokens, selected_names = max_tokens // 2, set[tuple[str, str]]()
    for group in groups:
        cost = sum(
            count_tokens(f"{note.source} {note.entity} {note.value}") + _LABEL_TOKENS
            for note in group
            if (note.entity, note.key) not in selected_names
        )
        if cost <= remaining_tokens or (not selected_names and len(group) == 1):
            remaining_tokens -= cost
            selected_names.update((note.entity, note.key) for note in group)
            yield group
