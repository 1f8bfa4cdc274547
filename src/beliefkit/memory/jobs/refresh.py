"""Reevaluate beliefs after rulings or new evidence have changed the source records.

A write only counts down to the next refresh. The next read of a small namespace then relearns all of it. In a
large one, that read only advances the epoch, and each read reevaluates the stale facts that it returns, using
the stored records. Relearning is then left to a server, or to the next job that learns.
"""

from collections.abc import Collection, Sequence

from beliefkit.memory.core.refresh_state import REFRESH_CAUSE
from beliefkit.memory.jobs.evaluation import FactEvaluator
from beliefkit.memory.jobs.ruling_calibration import update_calibration
from beliefkit.memory.jobs.runner import Job
from beliefkit.memory.repository import refresh
from beliefkit.memory.repository.namespace import NamespaceSession

ReadScope = tuple[str | None, str | None]
"""One fact, all facts of an entity or, if the entity is None, all facts."""
ALL_FACTS: Sequence[ReadScope] = ((None, None),)


def is_refresh_due(namespace: NamespaceSession) -> bool:
    """Return whether a read should call `run_refresh`. It does not while a job of unbounded size exists."""
    if job := namespace.job:
        return (
            job.cause == REFRESH_CAUSE and refresh.is_refreshable(namespace) and refresh.is_small(namespace)
        )
    return namespace.refresh.is_due and refresh.is_refreshable(namespace)


def run_refresh(job: Job, *, may_relearn_large: bool = False) -> None:
    """Finish an interrupted refresh, or run the one that is due, unless another process already has."""
    namespace = job.namespace
    job.acquire_lock()
    is_due = namespace.refresh.is_due or (may_relearn_large and namespace.refresh.has_stale_facts)
    if not (refresh.is_refreshable(namespace) and (namespace.job or is_due)):
        return
    if namespace.job:
        job.acquire_ownership()
        job.finish()
    elif may_relearn_large or refresh.is_small(namespace):
        job.begin(REFRESH_CAUSE)
        job.finish()
    else:
        refresh.advance_epoch(namespace)
        update_calibration(namespace)


def find_stale_facts(namespace: NamespaceSession, scopes: Collection[ReadScope]) -> list[int]:
    """Return the ids of the stale facts in `scopes`. While a job runs, the records are in transition."""
    if not namespace.refresh.has_stale_facts or namespace.job or not refresh.is_refreshable(namespace):
        return []
    return sorted({id for scope in scopes for id in refresh.list_stale_fact_ids(namespace, *scope)})


def refresh_facts(namespace: NamespaceSession, fact_ids: Sequence[int]) -> None:
    """Reevaluate `fact_ids` with the stored records. Credits are kept, so the order has no effect."""
    if not namespace.job:
        FactEvaluator(namespace, REFRESH_CAUSE).evaluate_facts(fact_ids, {})
        refresh.mark_facts_current(namespace, fact_ids)
