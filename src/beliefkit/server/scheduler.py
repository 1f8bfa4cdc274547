"""Schedule HTTP requests fairly across namespaces. A waiting request holds no thread or connection."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from time import monotonic
from typing import Literal

from anyio.to_thread import current_default_thread_limiter

from beliefkit.common import limits
from beliefkit.common.errors import DatabaseBusy
from beliefkit.memory.db.pool import (
    DEFAULT_POOL_SIZE,
    DEFAULT_TIMEOUT_SECONDS,
    compute_max_writers,
    record_elapsed_wait,
)

Workload = Literal["read", "write", "model"]
_MAX_MODEL_CALLS = 16
_SPARE_THREADS = 16
"""Threads for token checks, `/ready` and the pages, which bypass the scheduler."""


class QueueFull(DatabaseBusy):
    """Too many requests are waiting. The message has no database details, so callers may see it."""


class FairQueue:
    """A fixed number of slots, shared fairly among queue keys. Use it from one event loop only.

    A key starts a request only while it occupies fewer slots than are free. A single key therefore gets half
    of the slots, and blocked keys leave some for others.
    """

    def __init__(self, slot_count: int, timeout: float | None = None) -> None:
        self.slot_count = self._free_slots = slot_count
        self._timeout = timeout
        self._running, self._load = Counter[Hashable](), Counter[Hashable]()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def acquire_slot(self, queue_key: Hashable, body_bytes: int = 0) -> AsyncIterator[float]:
        """Acquire a slot and yield the seconds waited. `body_bytes` counts towards the queue's load."""
        start_time = monotonic()
        if queue_key not in self._waiting and self._has_capacity(queue_key):
            self._allocate_slot(queue_key)
        else:
            await self._wait_for_slot(queue_key, 1 + body_bytes // limits.WAITING_BYTES)
        try:
            yield monotonic() - start_time
        finally:
            self._release_slot(queue_key)

    async def _wait_for_slot(self, queue_key: Hashable, load: int) -> None:
        if self._load[queue_key] + load > limits.WAITING_REQUESTS:
            raise QueueFull(
                "Too many of this namespace's requests are waiting, so this one was refused at once, and "
                "nothing was changed. Try again shortly."
            )
        start_time, granted = monotonic(), asyncio.get_running_loop().create_future()
        self._waiting.setdefault(queue_key, deque()).append(granted)
        self._load[queue_key] += load
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.shield(granted)
        except BaseException as error:
            if granted.done():
                self._release_slot(queue_key)
            else:
                self._waiting[queue_key].remove(granted)
                if not self._waiting[queue_key]:
                    del self._waiting[queue_key]
            if isinstance(error, TimeoutError):
                timeout_error = DatabaseBusy("A write timed out behind the other writes of its namespace.")
                timeout_error.seconds = monotonic() - start_time
                raise timeout_error from None
            raise
        finally:
            _decrement_count(self._load, queue_key, load)

    def _has_capacity(self, queue_key: Hashable) -> bool:
        return self._running[queue_key] < self._free_slots

    def _allocate_slot(self, queue_key: Hashable) -> None:
        self._running[queue_key] += 1
        self._free_slots -= 1

    def _release_slot(self, queue_key: Hashable) -> None:
        _decrement_count(self._running, queue_key, 1)
        self._free_slots += 1
        while (
            self._free_slots
            and (next_key := next(filter(self._has_capacity, self._waiting), None)) is not None
        ):
            # Move the served key to the back, for round-robin order.
            waiters = self._waiting.pop(next_key)
            self._allocate_slot(next_key)
            waiters.popleft().set_result(None)
            if waiters:
                self._waiting[next_key] = waiters


def _decrement_count(counts: Counter[Hashable], queue_key: Hashable, amount: int) -> None:
    counts[queue_key] -= amount
    if not counts[queue_key]:
        del counts[queue_key]


class RequestScheduler:
    """One server's queues. Reads, writes and model calls have separate slots."""

    def __init__(self, pool_size: int = DEFAULT_POOL_SIZE, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
        self._queues = {
            "read": FairQueue(pool_size),
            "write": FairQueue(compute_max_writers(pool_size), timeout),
            "model": FairQueue(_MAX_MODEL_CALLS),
        }
        self._thread_count = _SPARE_THREADS + sum(queue.slot_count for queue in self._queues.values())

    @asynccontextmanager
    async def acquire_slot(
        self, workload: Workload, queue_key: Hashable, body_bytes: int = 0
    ) -> AsyncIterator[None]:
        thread_limiter = current_default_thread_limiter()
        if thread_limiter.total_tokens < self._thread_count:
            thread_limiter.total_tokens = self._thread_count
        async with self._queues[workload].acquire_slot(queue_key, body_bytes) as wait_seconds:
            with record_elapsed_wait(wait_seconds if workload == "write" else 0):
                yield
