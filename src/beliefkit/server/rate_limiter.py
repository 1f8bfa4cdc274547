"""Token-bucket rate limiting, with one bucket per caller."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

from beliefkit.common import limits
from beliefkit.common.errors import InvalidInput, TooManyRequests
from beliefkit.common.messages import Message, Parameter

_MAX_BUCKETS = 100_000


def check_rate(rate: float) -> None:
    if not 0.001 <= rate < math.inf:
        raise InvalidInput(
            Message(Parameter("rate_limit"), f" must be at least 0.001 requests per second, not {rate:g}.")
        )


class RateLimiter:
    """Allows `rate` events per second for each caller. `event_name` names them in the error message."""

    def __init__(self, rate: float, event_name: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._event_name, self._clock = rate, event_name, clock
        self._burst = max(1.0, rate * limits.BURST_SECONDS)
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def record_request(self, caller: Hashable) -> None:
        """Count one request, or raise `TooManyRequests`. A rejected request is not counted."""
        with self._lock:
            now = self._clock()
            available, updated_at = self._buckets.pop(caller, (self._burst, now))
            available = min(self._burst, available + (now - updated_at) * self._rate)
            self._buckets[caller] = (available - 1 if available >= 1 else available, now)
            if len(self._buckets) > _MAX_BUCKETS:
                self._buckets.popitem(last=False)
        if available < 1:
            retry_after = math.ceil((1 - available) / self._rate)
            raise TooManyRequests(
                f"Over the limit of {self._rate:g} {self._event_name} a second. Try again in {retry_after} "
                "s.",
                retry_after,
            )
