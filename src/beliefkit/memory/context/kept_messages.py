"""Keep a kept message from repeating its extracted claims in a block, or from showing a replaced value."""

from collections.abc import Iterable, Iterator, Sequence

from beliefkit.api.results import Belief
from beliefkit.memory.context.doubts import ContextEntry
from beliefkit.memory.context.passages import FocusedNote
from beliefkit.memory.notes.kept_messages import MessageStatus, load_message_status, remove_spans
from beliefkit.memory.repository.namespace import FactName, NamespaceSession


class KeptMessageFilter:
    def __init__(self, namespace: NamespaceSession) -> None:
        self._namespace = namespace
        self._statuses: dict[FactName, MessageStatus] = {}

    def filter_groups(self, groups: Iterable[Sequence[Belief]]) -> Iterator[Sequence[Belief]]:
        """Yield `groups` with facts in place of the messages that they cover.

        The current facts precede a group with an outdated clause. A group that rests on one is omitted.
        """
        for group in groups:
            pairs = [(belief, self._get_status(belief)) for belief in group]
            yield from ([fact] for _, status in pairs if status.outdated_spans for fact in status.facts)
            if not any(_is_outdated(*pair) for pair in pairs):
                yield [
                    member
                    for belief, status in pairs
                    for member in (status.facts if status.is_covered else [belief])
                ]

    def complete_entry(self, entry: ContextEntry) -> ContextEntry:
        """Return `entry` without the outdated clauses of its message."""
        if not (spans := self._get_status(entry.belief).outdated_spans):
            return entry
        return entry._replace(current_text=remove_spans(entry.current_text or entry.belief.value, spans))

    def _get_status(self, belief: Belief) -> MessageStatus:
        if (name := (belief.entity, belief.key)) not in self._statuses:
            self._statuses[name] = load_message_status(self._namespace, belief)
        return self._statuses[name]


def _is_outdated(belief: Belief, status: MessageStatus) -> bool:
    return any(
        status.is_covered or (isinstance(belief, FocusedNote) and start <= belief.focus < end)
        for start, end in status.outdated_spans
    )
