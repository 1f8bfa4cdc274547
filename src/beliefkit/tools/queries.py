"""Queries that the tools need and that `FactStore` has no method for."""

import heapq
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from beliefkit.api.fact_store import FactStore
from beliefkit.api.results import Belief

_PAGE_SIZE = 1_000
_UNKNOWN_TIME = datetime.min.replace(tzinfo=UTC)


class StoreQueries:
    """Answers the queries with public methods only, so it works on a remote store too.

    The MCP server has the database in its own process, and overrides these methods to query it directly.
    """

    def __init__(self, store: FactStore) -> None:
        self._store = store

    def get_current_time(self) -> datetime:
        """Return the time that the argument value "now" stands for."""
        return datetime.now(UTC)

    def suggest_names(self, entity: str, key: str | None) -> str:
        """Return a sentence that lists stored names similar to `entity` or `key`, or "" if none are known."""
        return ""

    def load_agents(self, beliefs: Sequence[Belief]) -> Sequence[str | None]:
        """Return the agent that recorded each belief, or None where it is unknown."""
        return [None] * len(beliefs)

    def list_latest_beliefs(
        self, *, entity: str | None, prefix: str | None, since: datetime | None, limit: int
    ) -> list[Belief]:
        """Return the `limit` most recently observed beliefs, newest first. Ties are in name order."""
        if entity is not None:
            beliefs = [
                belief
                for belief in self._store.read_all(entity)
                if belief.entity.startswith(prefix or "") and _get_time(belief) >= (since or _UNKNOWN_TIME)
            ]
            return heapq.nlargest(limit, beliefs, key=_get_time)
        latest: list[Belief] = []
        while True:
            page = self._store.beliefs(prefix=prefix, since=since, limit=limit + _PAGE_SIZE)
            candidates = {(belief.entity, belief.key): belief for belief in (*latest, *page)}
            latest = heapq.nlargest(limit, candidates.values(), key=_get_time)
            if len(page) < limit + _PAGE_SIZE:
                return latest
            # Pages are in name order, so an unread belief can only rank higher by being strictly newer.
            since = _get_time(latest[-1]) + timedelta(microseconds=1)


def _get_time(belief: Belief) -> datetime:
    return belief.observed_at or _UNKNOWN_TIME
