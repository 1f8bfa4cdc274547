"""The counters that determine when a namespace's beliefs must be reevaluated."""

from typing import NamedTuple

REFRESH_CAUSE = "refresh"
MIN_REFRESH_INTERVAL = 20


class RefreshState(NamedTuple):
    """The refresh columns of a namespace's row. Field names are column names."""

    refresh_countdown: int = MIN_REFRESH_INTERVAL
    """The number of claims that may still change a source record before a refresh is due."""
    refresh_interval: int = MIN_REFRESH_INTERVAL
    """The initial value of `refresh_countdown`."""
    epoch: int = 0
    """In a large namespace, a refresh increments it. A fact with a lower `epoch` is then stale."""
    learned_epoch: int = 0
    """The `epoch` at which the namespace was last relearned."""

    @property
    def is_due(self) -> bool:
        return self.refresh_countdown <= 0

    @property
    def has_stale_facts(self) -> bool:
        return self.epoch > self.learned_epoch
