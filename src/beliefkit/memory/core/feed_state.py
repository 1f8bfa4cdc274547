"""The change feed's state within one transaction."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class FeedState:
    start: int
    """The position that precedes the feed's first change."""
    changed_ids: set[int] = field(default_factory=set)
    restated_causes: dict[int, str] = field(default_factory=dict)
    """`changed_ids` and `restated_causes` describe this transaction, and are saved at its end."""

    def discard_pending(self) -> None:
        self.changed_ids.clear()
        self.restated_causes.clear()
