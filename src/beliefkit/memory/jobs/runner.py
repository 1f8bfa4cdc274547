"""Run resumable jobs that span many facts, concurrently with other writers.

A job changes a setting and queues steps in one transaction. It then runs the steps, learns from a snapshot
and reevaluates the facts. Whenever it has held the namespace lock for `MAX_LOCK_SECONDS`, it commits and lets
other writers run. A small job is therefore one transaction, and a large one can resume where it stopped.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import fields
from secrets import token_hex
from time import monotonic
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

from beliefkit.api.results import Reconciliation
from beliefkit.common.errors import StorageError
from beliefkit.memory.core.job_state import CreditMode, JobStage, JobState
from beliefkit.memory.jobs.decision_counts import DecisionCounts
from beliefkit.memory.jobs.evaluation import FactEvaluator
from beliefkit.memory.jobs.ruling_calibration import update_calibration
from beliefkit.memory.repository import refresh, step_queue
from beliefkit.memory.repository.namespace import FactScope, NamespaceSession, SessionFactory

if TYPE_CHECKING:
    from beliefkit.memory.jobs.claim_columns import StandingClaims
    from beliefkit.memory.jobs.reconciliation import LearnedFacts

MAX_LOCK_SECONDS = 0.4
"""How long a job blocks other writers. It may exceed this by the duration of one batch."""
_TARGET_BATCH_SECONDS, _INITIAL_BATCH_SIZE, _MAX_BATCH_SIZE = 0.1, 50, 2_000
_MAX_EARLY_FACTS = 500
_ALWAYS_RELEARNED_FACTS, _SMALL_NAMESPACE_FACTS, _RELEARN_RATIO = 200, 5_000, 20

_Result = TypeVar("_Result")
JobLockMode = Literal["read", "namespace"]


class JobResult(NamedTuple):
    modified_count: int
    """The number of facts that the job's steps modified."""
    modified_facts: DecisionCounts
    """Decision counts for the modified facts only."""
    reconciliation: Reconciliation
    state: JobState


class Job:
    """A job that starts in the transaction of `namespace`. Each pause replaces `namespace.tx`.

    `reopen` commits and opens the namespace again. If it is None, the caller holds the namespace lock
    throughout.
    """

    def __init__(
        self, namespace: NamespaceSession, reopen: Callable[[JobLockMode], NamespaceSession] | None = None
    ) -> None:
        self.namespace, self._reopen = namespace, reopen
        self._mode: JobLockMode = "read" if reopen else "namespace"
        self._transaction_start = monotonic()
        self.committed_state: JobState | None = None
        """The job's state at its last commit."""
        self._learned_refresh_state = namespace.refresh

    @property
    def state(self) -> JobState:
        assert self.namespace.job is not None
        return self.namespace.job

    def begin(
        self,
        cause: str,
        credit_mode: CreditMode = "learned",
        stage: JobStage = "open",
        *,
        copies: bool | None = None,
    ) -> JobState:
        self.acquire_lock()
        finds_copies = self.namespace.finds_copies if copies is None else copies
        self.namespace.job = JobState(cause, credit_mode, finds_copies, stage, worker=token_hex(8))
        return self.namespace.job

    def acquire_ownership(self) -> None:
        """Take ownership of a job that another process left unfinished."""
        self.acquire_lock()
        self.state.worker = token_hex(8)

    def choose_credit_mode(self, modified_count: int, *, may_defer: bool = False) -> CreditMode:
        """Skip relearning if `modified_count` is a small fraction of a large namespace.

        `may_defer` means that a later refresh can do the learning, so a small namespace may skip it too.
        """
        is_deferred = may_defer and refresh.is_refreshable(self.namespace)
        min_facts = _ALWAYS_RELEARNED_FACTS if is_deferred else _SMALL_NAMESPACE_FACTS
        max_facts = max(min_facts, _RELEARN_RATIO * modified_count)
        return "counted" if self.namespace.has_more_facts_than(max_facts) else "learned"

    def is_namespace_small(self) -> bool:
        return not self.namespace.has_more_facts_than(_SMALL_NAMESPACE_FACTS)

    def acquire_lock(self) -> None:
        if self._mode == "read":
            self._reopen_transaction("namespace")

    def release_lock(self) -> None:
        """Commit, and continue with a read-only snapshot of the namespace."""
        if self._mode == "namespace":
            self._reopen_transaction("read")

    def commit_if_due(self, next_mode: JobLockMode = "namespace") -> None:
        """Commit if the lock time has elapsed. Call it only at points from which `finish` can resume."""
        if self._mode == "namespace" and monotonic() - self._transaction_start >= MAX_LOCK_SECONDS:
            self._reopen_transaction(next_mode)

    def refresh_snapshot(self) -> None:
        """Move to a newer snapshot, because SQLite cannot truncate its WAL while an old one is open."""
        if self._mode == "read" and monotonic() - self._transaction_start >= MAX_LOCK_SECONDS:
            self._reopen_transaction("read")

    def iter_batches(self, ids: Sequence[int], next_mode: JobLockMode = "namespace") -> Iterator[list[int]]:
        start = 0
        for size in self._iter_batch_sizes(next_mode):
            if not (batch := list(ids[start : start + size])):
                return
            yield batch
            start += size

    def learn_parameters(
        self, pop_known_claims: "Callable[[], StandingClaims | None]" = lambda: None
    ) -> "LearnedFacts | None":
        """Learn from the namespace, on a snapshot unless it is small enough to keep the lock."""
        if self.state.crediting != "learned":
            return None
        # Imported here, so that a job that does not learn never loads NumPy.
        from beliefkit.memory.jobs.reconciliation import LearnedFacts

        self._learned_refresh_state = self.namespace.refresh
        if not self.is_namespace_small():
            self.release_lock()
        learned = LearnedFacts(
            self.namespace, lambda ids: self.iter_batches(ids, "read"), self.state.copies, pop_known_claims
        )
        self.acquire_lock()
        update_calibration(self.namespace, learned)
        return learned

    def create_evaluator(self, learned: "LearnedFacts | None") -> FactEvaluator:
        return FactEvaluator(
            self.namespace, self.state.cause, learned, recount=self.state.crediting != "kept"
        )

    def finish(
        self,
        learned: "LearnedFacts | None" = None,
        counts: DecisionCounts = DecisionCounts(),  # noqa: B008
    ) -> JobResult:
        """Run all steps and evaluate the facts. `counts` covers the facts already evaluated while staged."""
        namespace = self.namespace
        # Do not commit after the last step, which may delete the namespace.
        while step_queue.find_next_step(namespace):
            self.commit_if_due()
            if step_id := step_queue.find_next_step(namespace):
                step_queue.run_step(namespace, step_id)
        if learned := learned or self.learn_parameters():
            learned.save_parameters(namespace)
            refresh.restart_countdown(namespace, self._learned_refresh_state, learned.vote_count)
        elif namespace.calibration and self.state.cause == "forget":
            update_calibration(namespace)
        evaluator, modified_count = self.create_evaluator(learned), 0
        for size in self._iter_batch_sizes("namespace"):
            if not (pending := step_queue.load_pending_facts(namespace, size)):
                break
            counts = counts.add_counts(evaluator.evaluate_facts(list(pending), pending))
            step_queue.dequeue_facts(namespace, pending)
            modified_count += len(pending)
        self.state.stage = "open"
        if self.state.crediting == "counted":
            # `counts` includes the facts that were evaluated while staged.
            refresh.decrement_countdown(namespace, max(modified_count, counts.facts))
        if learned:
            reconciliation = learned.build_report(
                *counts.add_counts(self._evaluate_remaining(learned, evaluator))
            )
        else:
            reconciliation = Reconciliation(**counts._asdict(), copy_groups=[], confusion_keys=[])
        result = JobResult(modified_count, counts, reconciliation, self.state)
        self.clear_state()
        return result

    def clear_state(self) -> None:
        self.namespace.job = None
        step_queue.save_job_state(self.namespace)

    def _evaluate_remaining(self, learned: "LearnedFacts", evaluator: FactEvaluator) -> Sequence[int]:
        if self.state.votes != learned.checksum:
            self.state.votes, self.state.cursor, self.state.tally = learned.checksum, 0, [0, 0, 0]
        for batch in self.iter_batches(learned.list_unevaluated_ids(self.state.cursor)):
            counts = evaluator.evaluate_facts(batch, {}).add_counts(self.state.tally)
            self.state.cursor, self.state.tally = batch[-1], list(counts)
        learned.delete_empty_records(self.namespace)
        return self.state.tally

    def _iter_batch_sizes(self, next_mode: JobLockMode) -> Iterator[int]:
        """Yield batch sizes, adapted so that each batch takes a fraction of `MAX_LOCK_SECONDS`."""
        size = _INITIAL_BATCH_SIZE
        while True:
            started_at = monotonic()
            yield size
            growth = _TARGET_BATCH_SECONDS / max(monotonic() - started_at, _TARGET_BATCH_SECONDS / 4)
            # With high network latency even one fact is slow, so shrink only a batch that was far too slow.
            if not 1 / 3 < growth < 1:
                size = max(1, min(int(size * growth), _MAX_BATCH_SIZE))
            self.commit_if_due(next_mode)

    def _reopen_transaction(self, mode: JobLockMode) -> None:
        if self._reopen is None:
            return
        namespace = self.namespace
        if self._mode == "namespace" and namespace.job:
            step_queue.save_job_state(namespace)
        self.committed_state = expected = namespace.job
        reopened = self._reopen(mode)
        if (reopened.job and reopened.job.worker) != (expected and expected.worker):
            self.committed_state = None
            raise StorageError("This job lost its lock on the namespace to another process. Retry the call.")
        for field in fields(NamespaceSession):
            setattr(namespace, field.name, getattr(reopened, field.name))
        self._mode, self._transaction_start = mode, monotonic()


def run_reconcile(job: Job, *, copies: bool) -> Reconciliation:
    """Run a reconcile. An interrupted one resumes where it stopped, unless the votes have changed."""
    if job.namespace.job:
        job.acquire_ownership()
        job.state.copies = copies
    else:
        job.begin("reconcile", copies=copies)
    return job.finish().reconciliation


class JobFactory(Protocol):
    def __call__(self, *, create: bool = True) -> AbstractContextManager[Job]:
        """Wait for the namespace's previous job to end, and open a new job in read mode."""


class _Rollback(Exception):
    """Raised to roll back a transaction."""


def simulate_job(open_namespace: SessionFactory, operation: Callable[[Job], _Result]) -> _Result:
    """Run `operation` in one transaction, roll it back, and return its result."""
    with suppress(_Rollback), open_namespace("alone") as namespace:
        result = operation(Job(namespace))
        raise _Rollback
    return result


def has_pending_work(namespace: NamespaceSession, requested_scopes: Collection[FactScope]) -> bool:
    """Return whether the namespace's job has pending work on the requested facts or entities."""
    scopes = _resolve_scopes(namespace, requested_scopes)
    return bool(
        step_queue.find_affecting_steps(namespace, scopes)
        or step_queue.filter_pending_facts(namespace, _list_fact_ids(namespace, scopes))
    )


def run_pending_work(namespace: NamespaceSession, requested_scopes: Collection[FactScope]) -> bool:
    """Run the job's pending work on `requested_scopes` early, for up to `MAX_LOCK_SECONDS`.

    Return whether all of that work is complete.
    """
    if (state := namespace.job) is None:
        return True
    scopes, deadline = _resolve_scopes(namespace, requested_scopes), monotonic() + MAX_LOCK_SECONDS
    step_ids = step_queue.find_affecting_steps(namespace, scopes)
    while step_ids:
        step_queue.run_step(namespace, step_ids.pop(0))
        if monotonic() > deadline:
            break
    step_queue.save_job_state(namespace)
    if step_ids:
        return False
    pending = step_queue.filter_pending_facts(namespace, _list_fact_ids(namespace, scopes))
    batch = list(pending)[: min(_MAX_BATCH_SIZE, _MAX_EARLY_FACTS)]
    FactEvaluator(namespace, state.cause, recount=state.crediting != "kept").evaluate_facts(batch, pending)
    step_queue.dequeue_facts(namespace, batch)
    return len(batch) == len(pending)


def _resolve_scopes(namespace: NamespaceSession, scopes: Collection[FactScope]) -> list[FactScope]:
    return [(entity or "", key) for entity, key in (namespace.resolve_scope(*scope) for scope in scopes)]


def _list_fact_ids(namespace: NamespaceSession, scopes: Collection[FactScope]) -> list[int]:
    return [id for scope in scopes for id in namespace.list_fact_ids(*scope)]
