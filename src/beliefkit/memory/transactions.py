"""Open transactions and jobs on a namespace, first completing any pending work that they depend on."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Literal, TypeVar

from beliefkit.api.results import Belief
from beliefkit.common.errors import BeliefkitError, DatabaseBusy, StorageError
from beliefkit.common.time_parser import parse_time
from beliefkit.memory.core.refresh_state import REFRESH_CAUSE
from beliefkit.memory.core.timestamps import Clock, to_micros
from beliefkit.memory.db.database import Database
from beliefkit.memory.db.queries import Transaction
from beliefkit.memory.jobs.refresh import (
    ReadScope,
    find_stale_facts,
    is_refresh_due,
    refresh_facts,
    run_refresh,
)
from beliefkit.memory.jobs.runner import (
    MAX_LOCK_SECONDS,
    Job,
    JobLockMode,
    has_pending_work,
    run_pending_work,
)
from beliefkit.memory.policies.base import Policy
from beliefkit.memory.repository.expiry import expire_claims
from beliefkit.memory.repository.feed import save_changes
from beliefkit.memory.repository.namespace import (
    FactScope,
    LockMode,
    NamespaceSession,
    open_namespace,
    split_batches,
)
from beliefkit.memory.repository.refresh import assert_writable, save_new_evidence
from beliefkit.memory.repository.staging import delete_facts, discard_staged_state, load_staged_fact_ids

logger = logging.getLogger(__name__)

_CACHE_TIMEOUT_SECONDS, _EXPIRY_TIMEOUT_SECONDS, _POLL_SECONDS = 0.25, 1, 0.05
_REFRESH_TIMEOUT_SECONDS, _REFRESH_RETRY_SECONDS, _REFRESH_BATCH_SIZE = 2, 60, 500
_Result = TypeVar("_Result")
_STEP_MODULES = (
    "dependencies.erasure",
    "erasure.forget",
    "importers.publication",
    "importers.undo",
    "maintenance.integrity",
    "writes.merge",
)

_Prerequisite = Literal["catch up", "wait", "resume", "expire", "refresh", "refresh facts", "propagate"]
"""Work that must precede a transaction.

"catch up" runs a job's pending work on some facts. "wait" waits until a job is fully visible, or finishes it
if its process has died. "resume" only finishes such a job. "expire" reevaluates the facts whose claims have
expired. "refresh" runs a refresh that is due, and "refresh facts" reevaluates the stale facts to be read.
"propagate" applies the queued changes to constraints and conclusions.
"""
_FAILURE_WARNINGS = {
    "resume": "An interrupted job could not be finished.",
    "expire": "An expired value may still be returned.",
    "propagate": "Constraints and conclusions may not reflect the latest changes.",
}


@dataclass(slots=True)
class _RefreshMemo:
    """What one process has observed about refreshes. All namespaces of a store share it."""

    stale_namespaces: set[str] = field(default_factory=set)
    """The namespaces that had stale facts when they were last read."""
    retry_at: float = 0
    """The monotonic time before which no refresh is attempted, because the database refused a write."""


@dataclass(frozen=True, slots=True)
class TransactionManager:
    """Opens transactions and jobs on the namespace `name`."""

    database: Database
    name: str
    policy: Policy | None
    clock: Clock
    token_name: str | None = None
    """On a server, the name of the access token that the work is attributed to."""
    refreshes: bool = True
    """Whether reads run a refresh that is due. Checks and dry runs must leave the namespace as it is."""
    _memo: _RefreshMemo = field(default_factory=_RefreshMemo)

    def get_time(self) -> int:
        return to_micros(parse_time(self.clock()))

    @contextmanager
    def __call__(
        self, lock: LockMode, *, create: bool = True, scopes: Collection[FactScope] | None = None
    ) -> Iterator[NamespaceSession]:
        """Open a transaction. `scopes` lists the facts or entities to be used; None lets a read use any."""
        if lock == "alone":
            with self._acquire_job_lock(create=create), self("namespace", create=create) as namespace:
                yield namespace
            return
        started_at: dict[_Prerequisite, float] = {}
        while True:
            with self._begin_transaction(lock, create=create) as namespace:
                task = _find_prerequisite(namespace, scopes, started_at, is_read=lock == "read")
                if not task and lock == "read" and (scopes is None or scopes):
                    task = self._find_refresh(namespace, scopes or (), started_at)
                # A write with premises reads them, and holds the namespace lock with them as its scopes.
                reads_beliefs = (lock == "read" and scopes is None) or (
                    lock in ("read", "namespace") and scopes
                )
                if not task and reads_beliefs and namespace.has_pending_cascade:
                    task = None if "propagate" in started_at else "propagate"
                if not task:
                    yield namespace
                    if namespace.new_claim_count or namespace.has_changed_rulings:
                        save_new_evidence(namespace)
                    break
            is_repeated = task in started_at
            start = started_at.setdefault(task, time.monotonic())
            if task == "wait" and is_repeated and time.monotonic() - start >= self.database.timeout:
                raise DatabaseBusy.from_timeout(self.database.name, self.database.timeout)
            try:
                self._run_prerequisite(task, scopes or ())
            except StorageError as error:
                if task in _FAILURE_WARNINGS:
                    logger.warning("%s %s", _FAILURE_WARNINGS[task], error)
                # A reader without write permission can still wait for the process that owns the job.
                elif lock == "read" and time.monotonic() - start < self.database.timeout:
                    time.sleep(_POLL_SECONDS)
                else:
                    raise
        if namespace.cascade_id:
            self._propagate_after_commit(namespace.cascade_id)

    @contextmanager
    def open_job(self, *, create: bool = True, resume_cause: str | None = None) -> Iterator[Job]:
        """Open a job. An interrupted job with `resume_cause` is resumed; any other is finished first."""
        job = None
        with self._acquire_job_lock(create=create, resume_cause=resume_cause):
            try:
                with self._create_job(create=create) as job:
                    yield job
            except Exception as error:
                if job and job.committed_state:
                    self._discard_staged_job()
                    if job.committed_state.stage != "hidden" and isinstance(error, BeliefkitError):
                        raise _format_interruption(error, job.committed_state.cause) from error
                raise
        if job.namespace.dependencies is not None:
            self._propagate_after_commit()

    @contextmanager
    def open_namespaces(self, names: Sequence[str], *, write: bool) -> Iterator[Iterator[Job]]:
        """Open several namespaces in one transaction, each locked exclusively if `write` is true.

        Only a write to a single namespace may commit part of the way through.
        """
        if write and len(names) == 1:
            with replace(self, name=names[0]).open_job() as job:
                yield iter([job])
            return

        def create_job(name: str) -> Job:
            namespace = self._open_session(tx, name, now, create=write)
            if write and namespace.job:
                raise DatabaseBusy.from_timeout(self.database.name, 0)
            sessions.append(namespace)
            return Job(namespace)

        sessions: list[NamespaceSession] = []
        for name in names if write else ():
            with replace(self, name=name)._acquire_job_lock(create=True):
                pass
        with self.database.transaction(write=write) as tx:
            for name in sorted(names) if write else ():
                tx.acquire_lock("namespace", name)
            now = self.get_time()
            with tx.skip_locks():
                yield map(create_job, names)
                for namespace in sessions:
                    save_changes(namespace)

    def read_refreshed(
        self, read: Callable[[], _Result], list_beliefs: Callable[[_Result], Iterable[Belief]]
    ) -> _Result:
        """Call `read`, which selects facts by their beliefs. Repeat it once if any of them was stale."""
        result = read()
        if self.name not in self._memo.stale_namespaces:
            return result
        scopes = [(belief.entity, belief.key) for belief in list_beliefs(result)]
        return read() if self.refresh_scopes(scopes) else result

    def refresh_scopes(self, scopes: Collection[ReadScope]) -> bool:
        """Reevaluate the stale facts in `scopes`, in short transactions. Return whether there were any."""
        if not self._may_refresh():
            return False
        with self("read") as namespace:
            stale_ids = find_stale_facts(namespace, scopes)
        with self._tolerate_refresh_failure():
            for index, batch in enumerate(split_batches(stale_ids, _REFRESH_BATCH_SIZE)):
                if index:
                    self.database.yield_lock(MAX_LOCK_SECONDS)
                with self._begin_transaction(
                    "namespace", create=False, timeout=_REFRESH_TIMEOUT_SECONDS
                ) as namespace:
                    refresh_facts(namespace, batch)
        return bool(stale_ids)

    def refresh_namespace(self, *, may_relearn_large: bool = False) -> None:
        """Run or resume a refresh. Raise `DatabaseBusy` if another job or writer prevents it."""
        timeout = min(self.database.timeout, _REFRESH_TIMEOUT_SECONDS)
        # A read-only database raises here, before a lock file is created beside it.
        with self._begin_transaction("fact", create=False, timeout=timeout) as namespace:
            assert_writable(namespace)
        with (
            self._acquire_job_lock(create=False, timeout=timeout, resume_cause=REFRESH_CAUSE),
            self._create_job(create=False, timeout=timeout) as job,
        ):
            run_refresh(job, may_relearn_large=may_relearn_large)

    def purge_deleted_data(self, *, is_requested: bool = False) -> list[str]:
        """Remove the remnants of erased rows from the database files, and describe what is pending."""
        try:
            return self.database.purge_deleted_data(is_requested=is_requested)
        except StorageError as error:
            return [
                f"The erased bytes may still be in the database's files. {error.problem} Then forget again."
            ]

    @contextmanager
    def _begin_transaction(
        self, lock: LockMode, *, create: bool, timeout: float | None = None
    ) -> Iterator[NamespaceSession]:
        write = lock != "read" and (create or self.database.exists())
        timeout = _CACHE_TIMEOUT_SECONDS if lock == "cache" else timeout
        with self.database.transaction(
            write=write, timeout=None if timeout is None else min(timeout, self.database.timeout)
        ) as tx:
            if write:
                tx.acquire_lock("namespace", self.name, shared=lock != "namespace")
            # Read the clock under the lock, so that observation times follow arrival order.
            yield (namespace := self._open_session(tx, self.name, self.get_time(), create=write and create))
            save_changes(namespace)

    def _open_session(self, tx: Transaction, name: str, now: int, *, create: bool) -> NamespaceSession:
        namespace = open_namespace(tx, name, now, self.policy, create=create)
        namespace.token_name = self.token_name
        return namespace

    def _may_refresh(self) -> bool:
        return self.refreshes and time.monotonic() >= self._memo.retry_at

    def _find_refresh(
        self, namespace: NamespaceSession, scopes: Collection[FactScope], attempted: Collection[_Prerequisite]
    ) -> _Prerequisite | None:
        if is_refresh_due(namespace) and "refresh" not in attempted and self._may_refresh():
            return "refresh"
        if not namespace.refresh.has_stale_facts:
            self._memo.stale_namespaces.discard(self.name)
            return None
        self._memo.stale_namespaces.add(self.name)
        is_stale = "refresh facts" not in attempted and find_stale_facts(namespace, scopes)
        return "refresh facts" if is_stale else None

    @contextmanager
    def _tolerate_refresh_failure(self) -> Iterator[None]:
        """Let a read continue with the stored beliefs if the database is busy or read-only."""
        try:
            with suppress(DatabaseBusy):
                yield
        except StorageError as error:
            self._memo.retry_at = time.monotonic() + _REFRESH_RETRY_SECONDS
            logger.warning("Beliefs may not reflect the latest rulings and source records. %s", error)

    def _run_prerequisite(self, task: _Prerequisite, scopes: Collection[FactScope]) -> None:
        if task == "refresh":
            with self._tolerate_refresh_failure():
                self.refresh_namespace()
        elif task == "refresh facts":
            self.refresh_scopes(scopes)
        elif task == "propagate":
            self._propagate_changes()
        elif task == "expire":
            while self._expire_batch():
                self.database.yield_lock(MAX_LOCK_SECONDS)
        elif task == "catch up":
            _import_step_modules()
            with self._begin_transaction("namespace", create=False) as namespace:
                is_done = run_pending_work(namespace, scopes)
            if not is_done:
                self.database.yield_lock(MAX_LOCK_SECONDS)
        else:
            try:
                with self._acquire_job_lock(create=False, timeout=0):
                    pass
            except DatabaseBusy:
                time.sleep(_POLL_SECONDS if task == "wait" else 0)

    def _propagate_changes(self, cascade_id: int | None = None) -> None:
        """Process the queue, or only the cascade `cascade_id` if that takes one transaction."""
        from beliefkit.memory.dependencies.propagation import propagate_changes
        from beliefkit.memory.notes.premises import filter_replaced_notes

        while True:
            with self._begin_transaction("namespace", create=False) as namespace:
                if not namespace.has_pending_cascade or propagate_changes(
                    namespace, filter_replaced_notes, cascade_id
                ):
                    return
            cascade_id = None
            self.database.yield_lock(MAX_LOCK_SECONDS)

    def _propagate_after_commit(self, cascade_id: int | None = None) -> None:
        """Propagate without failing the committed call. The queue is persistent, so the next read retries."""
        try:
            self._propagate_changes(cascade_id)
        except StorageError as error:
            logger.warning("%s %s", _FAILURE_WARNINGS["propagate"], error)

    def _expire_batch(self) -> bool:
        with self._begin_transaction("namespace", create=False, timeout=_EXPIRY_TIMEOUT_SECONDS) as namespace:
            return expire_claims(namespace)

    @contextmanager
    def _acquire_job_lock(
        self, *, create: bool, timeout: float | None = None, resume_cause: str | None = None
    ) -> Iterator[None]:
        """Acquire the job lock. Jobs are exclusive, so any job found under it was interrupted."""
        with self.database.acquire_job_lock(self.name, create=create, timeout=timeout):
            with self._create_job(create=False) as job:
                if (interrupted := job.namespace.job) and interrupted.cause != resume_cause:
                    _resume_job(job)
            if interrupted and interrupted.cause == "forget":
                self._propagate_after_commit()
                self.purge_deleted_data()
            if job.namespace.has_expired:
                with suppress(DatabaseBusy):
                    self._run_prerequisite("expire", ())
            if job.namespace.has_pending_cascade:
                self._propagate_after_commit()
            yield

    @contextmanager
    def _create_job(self, *, create: bool, timeout: float | None = None) -> Iterator[Job]:
        is_locked = False

        def reopen_session(mode: JobLockMode) -> NamespaceSession:
            nonlocal is_locked
            transaction.close()
            if is_locked and mode == "namespace":
                self.database.yield_lock(MAX_LOCK_SECONDS)
            is_locked = mode == "namespace"
            return transaction.enter_context(self._begin_transaction(mode, create=create, timeout=timeout))

        with ExitStack() as transaction:
            yield Job(reopen_session("read"), reopen_session)

    def _discard_staged_job(self) -> None:
        with suppress(StorageError), self._create_job(create=False) as job:
            if job.namespace.job and job.namespace.job.stage == "hidden":
                _resume_job(job)


def _find_prerequisite(
    namespace: NamespaceSession,
    scopes: Collection[FactScope] | None,
    attempted: Collection[_Prerequisite],
    *,
    is_read: bool,
) -> _Prerequisite | None:
    """Return the work that must be done before the namespace is used, or None."""
    if (job := namespace.job) and job.stage != "hidden":
        if scopes and has_pending_work(namespace, scopes):
            return "catch up"
        if is_read and scopes is None and job.stage == "revealing":
            return "wait"
        # Every intermediate state of a reconcile is valid, so a read need not finish it.
        is_reconcile = job.cause in ("reconcile", REFRESH_CAUSE)
        if is_read and scopes is None and not is_reconcile and "resume" not in attempted:
            return "resume"
    return "expire" if namespace.has_expired and "expire" not in attempted else None


def _resume_job(job: Job) -> None:
    _import_step_modules()
    job.acquire_ownership()
    if job.state.stage != "hidden":
        job.finish()
        return
    for batch in job.iter_batches(load_staged_fact_ids(job.namespace)):
        delete_facts(job.namespace, batch)
    discard_staged_state(job.namespace)
    job.clear_state()


def _format_interruption(error: BeliefkitError, cause: str) -> BeliefkitError:
    outcome = f"The {cause} stopped part of the way. To finish it, run reconcile."
    return type(error)(error.problem).set_outcome(outcome)


def _import_step_modules() -> None:
    """Register all step handlers, since the job may come from a process that imported other modules."""
    for module in _STEP_MODULES:
        import_module(f"beliefkit.memory.{module}")
