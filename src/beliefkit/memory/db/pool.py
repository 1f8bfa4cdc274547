"""Connection pool limits and timeout accounting, shared by the server and the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DEFAULT_POOL_SIZE, DEFAULT_TIMEOUT_SECONDS = 20, 30
# A mutable list, because a worker thread gets a copy of the context and must still consume the value.
_ELAPSED_WAIT = ContextVar[list[float] | None]("waited", default=None)


def compute_max_writers(pool_size: int) -> int:
    """Return the number of connections that writers may hold. The others are reserved for reads."""
    return pool_size - max(1, pool_size // 4)


@contextmanager
def record_elapsed_wait(seconds: float) -> Iterator[None]:
    """Deduct `seconds` from the next write's timeout, so that a request's waits share one limit."""
    reset_token = _ELAPSED_WAIT.set([seconds])
    try:
        yield
    finally:
        _ELAPSED_WAIT.reset(reset_token)


def consume_elapsed_wait() -> float:
    elapsed = _ELAPSED_WAIT.get()
    return elapsed.pop() if elapsed else 0
