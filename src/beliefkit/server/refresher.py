"""Relearn namespaces and compare their notes in the background, so that reads seldom wait."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from beliefkit.common.errors import BeliefkitError, DatabaseBusy
from beliefkit.memory.store import (
    Store,
    compare_pending_notes,
    list_namespaces_with_pending_notes,
    list_stale_namespaces,
    relearn_namespace,
)

logger = logging.getLogger(__name__)

POLL_SECONDS = 5.0
_IDLE_RATIO = 9
"""After a refresh, the thread is idle for this multiple of its duration, so that other jobs get the lock."""
_RETRY_SECONDS = 300.0


@contextmanager
def run_refresher(store: Store) -> Iterator[None]:
    """Run the background thread while the context is open. An interrupted refresh is resumable."""
    stop_event = threading.Event()
    threading.Thread(target=_poll_namespaces, args=(store, stop_event), name="refresher", daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def _poll_namespaces(store: Store, stop_event: threading.Event) -> None:
    while not stop_event.wait(POLL_SECONDS):
        try:
            tasks = [(relearn_namespace, name) for name in list_stale_namespaces(store)]
            tasks += [(compare_pending_notes, name) for name in list_namespaces_with_pending_notes(store)]
            for run_task, name in tasks:
                started_at = monotonic()
                with suppress(DatabaseBusy):
                    run_task(store.namespace(name))
                if stop_event.wait(_IDLE_RATIO * (monotonic() - started_at)):
                    return
        except (BeliefkitError, MemoryError) as error:
            logger.warning(
                "Beliefs could not be refreshed in the background. %s", str(error) or "Out of memory."
            )
            stop_event.wait(_RETRY_SECONDS)
