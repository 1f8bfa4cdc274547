"""Adaptive concurrency and rate control, shared by all calls of a run."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

from beliefkit.common.errors import InvalidInput, ModelError, ModelUnavailable
from beliefkit.common.messages import get_message

logger = logging.getLogger(__name__)

INITIAL_PAUSE_SECONDS = 1.0
MAX_PAUSE_SECONDS = 30.0
TIMEOUT_SECONDS = 300.0
"""How long a busy server may reject every call before the run stops."""

_SUCCESSES_BEFORE_INCREASE = 10


class RetryTimeoutError(ModelUnavailable):
    """A busy server rejected every call for `TIMEOUT_SECONDS`."""


@dataclass(eq=False)
class RetryableError(Exception):
    """An attempt failed, but a retry may succeed."""

    summary: str
    final_error: ModelError
    """The error to raise after `max_attempts` failures."""
    max_attempts: int
    retry_after: float = 0.0
    is_busy: bool = False
    """Whether the server is temporarily rejecting all calls."""
    is_timeout: bool = False
    is_handled: bool = False
    """Whether the throttle has handled the cause, so that the attempt does not count toward the limit."""

    def __str__(self) -> str:
        return self.summary


@dataclass(eq=False)
class _Slot:
    epoch: int = 0
    was_concurrent: bool = False
    """Whether another call was in progress at any time during this call."""


class AdaptiveThrottle:
    """Admit calls in FIFO order: at most `concurrency` at once and `rate` per minute.

    As in TCP slow start, the limit begins at one and increases by one per success. A retryable error halves
    the limit, which then increases slowly.
    """

    def __init__(self, concurrency: int, rate: float | None = None) -> None:
        self._max_concurrency = self._logged_limit = concurrency
        self._min_interval = 60 / rate if rate else 0.0
        self._limit = 1
        self._success_count, self._successes_before_increase = 0, 1
        self._epoch = 0  # Concurrent failures count once: only the first in each epoch.
        self._next_start = 0.0
        self._pause_count, self._paused_seconds = 0, 0.0  # Both since the last success.
        self._last_recovery_seconds = 0.0  # Total pause before the last recovery.
        self.has_timed_out = False
        self._fatal_error: Exception | None = None
        self._queue: deque[_Slot] = deque()
        self._active_slots: set[_Slot] = set()
        self._condition = threading.Condition()

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        """Wait for a slot, then adjust the limit to the call's outcome. A fatal error is raised to all."""
        slot, call_error = self._wait_for_slot(), None
        try:
            yield
        except Exception as error:
            call_error = error
            raise
        finally:
            with self._condition:
                self._active_slots.remove(slot)
                self._record_outcome(slot, call_error)
                self._condition.notify_all()

    def _wait_for_slot(self) -> _Slot:
        slot = _Slot()
        with self._condition:
            self._queue.append(slot)
            try:
                while self._fatal_error is None and (delay := self._get_start_delay(slot)) != 0:
                    self._condition.wait(delay)
            finally:
                self._queue.remove(slot)
                self._condition.notify_all()
            if self._fatal_error:
                raise self._fatal_error
            slot.epoch, self._next_start = self._epoch, monotonic() + self._min_interval
            self._active_slots.add(slot)
            for active_slot in self._active_slots:
                active_slot.was_concurrent |= len(self._active_slots) > 1
        return slot

    def _get_start_delay(self, slot: _Slot) -> float | None:
        """Return the seconds until `slot` may start, or None while it is blocked by other calls."""
        if self._queue[0] is not slot or len(self._active_slots) >= self._limit:
            return None
        return min(max(self._next_start - monotonic(), 0), TIMEOUT_SECONDS)

    def _record_outcome(self, slot: _Slot, error: Exception | None) -> None:
        if error is None:
            self._last_recovery_seconds = self._paused_seconds or self._last_recovery_seconds
            self._pause_count, self._paused_seconds = 0, 0.0
            self._success_count += 1
            if self._success_count >= self._successes_before_increase:
                self._success_count, self._limit = 0, min(self._limit + 1, self._max_concurrency)
        elif isinstance(error, ModelUnavailable | InvalidInput):
            self._fatal_error = error
        elif isinstance(error, RetryableError):
            error.is_handled = error.is_busy or slot.was_concurrent
            self.has_timed_out |= error.is_timeout
            if error.is_busy:
                self._next_start = max(self._next_start, monotonic() + error.retry_after)
            if slot.epoch == self._epoch:
                self._epoch += 1
                self._reduce_limit(error)
                if error.is_busy:
                    self._schedule_pause(error)

    def _reduce_limit(self, error: RetryableError) -> None:
        if self._limit > 1:
            # Double `_successes_before_increase` after a timeout, to limit further timeouts.
            self._successes_before_increase = max(
                self._successes_before_increase, _SUCCESSES_BEFORE_INCREASE
            ) * (2 if error.is_timeout else 1)
            self._limit = 1 if error.is_timeout else self._limit // 2
            if self._limit < self._logged_limit:
                self._logged_limit = self._limit
                logger.warning("%s. Reducing the number of concurrent calls to %d.", error, self._limit)
        self._success_count = 0

    def _schedule_pause(self, error: RetryableError) -> None:
        if self._paused_seconds >= TIMEOUT_SECONDS:
            self._fatal_error = RetryTimeoutError(
                f"No call was accepted in {self._paused_seconds:.0f} s. " + get_message(error.final_error)
            )
            return
        # Rate limits tend to last equally long. Start below the last duration, to detect a shorter one.
        estimated_seconds = (
            INITIAL_PAUSE_SECONDS * 2 ** (self._pause_count - 1)
            if self._pause_count
            else self._last_recovery_seconds * 2 / 3
        )
        seconds = max(error.retry_after or min(estimated_seconds, MAX_PAUSE_SECONDS), INITIAL_PAUSE_SECONDS)
        self._pause_count, self._paused_seconds = self._pause_count + 1, self._paused_seconds + seconds
        self._next_start = max(self._next_start, monotonic() + seconds)
        logger.warning("%s: waiting %.0f s.", error, seconds)
