"""Makes the calls that a run still lacks, and knows when to stop."""

import math
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

from beliefkit.common.errors import ModelUnavailable
from beliefkit.common.messages import Message
from beliefkit.soba.grading.grade import commits
from beliefkit.soba.runs.calls import Call, estimated_tokens, in_jobs, perform
from beliefkit.soba.runs.folder import REPLIES, Run
from beliefkit.soba.runs.replies import Key, Record, ReplyLog
from beliefkit.soba.runs.settings import Subject
from beliefkit.soba.trial import Trial

Progress = Callable[[int, int], None]
"""Takes the number of trials that are settled, and the number of all."""

FAILURES_IN_A_ROW = 25
"""More than a fact's 19 or 24 trials, so that one fact which trips a content filter does not stop a run."""


def complete(run: Run, subject: Subject, progress: Progress) -> bool:
    """Make each missing call once; the models do their own retrying. Return False if the budget ran out."""
    with ReplyLog(run.folder / REPLIES) as log:
        work = _Pass(run, subject, log, progress)
        if not work.may_start():
            return work.finish()
        run.note(subject.circumstances())
        try:
            return work.finish()
        finally:
            # What a server needs is learned only by calling it.
            run.note(subject.circumstances())


class _Pass:
    def __init__(self, run: Run, subject: Subject, log: ReplyLog, progress: Progress) -> None:
        self._replies = run.replies
        self._subject = subject
        self._budget = subject.options.token_budget
        # A model that batches already keeps the machine busy, and a simulated one never waits.
        self._width = 1 if subject.batches or subject.simulated else subject.options.concurrency
        self._log = log
        self._progress = progress
        self._total = len(run.trials)
        self._settled = 0
        self._failures: Counter[str] = Counter()
        self._stop: Exception | None = None
        self._events: SimpleQueue[Record | Exception | None] = SimpleQueue()
        self._groups: dict[tuple[str, bool], list[Trial]] = defaultdict(list)
        for trial in run.trials:
            self._groups[trial.fact, trial.needs_opening].append(trial)
        jobs = [job for trials in self._groups.values() for job in self._next_jobs(trials)]
        # What failed before goes last, so that calls which always fail cannot starve the others.
        self._jobs = deque(sorted(jobs, key=lambda job: self._replies.attempts[job[0].key]))

    def finish(self) -> bool:
        """Calls under way are awaited even after a fatal error, since they are paid for."""
        self._progress(self._settled, self._total)
        busy = 0
        while busy or self.may_start():
            if self._width == 1:
                for record in self._perform(self._next_batch()):
                    self._log.append(record)
                    self._take(record)
            elif busy < self._width and self.may_start():
                # Unlike a pool's workers, a daemon thread does not make Ctrl-C wait for a slow server.
                threading.Thread(target=self._work, args=(self._jobs.popleft(),), daemon=True).start()
                busy += 1
            elif isinstance(event := self._events.get(), Record):
                self._take(event)
            else:
                busy -= 1
                self._stop = self._stop or event
        if self._stop:
            raise self._stop
        return not self._jobs

    def may_start(self) -> bool:
        affordable = self._budget is None or self._replies.tokens < self._budget
        return bool(self._jobs) and affordable and self._stop is None

    def _next_batch(self) -> Sequence[Call]:
        """The next job and, for a model that batches, as many like it as its device and the budget take."""
        batch = list(self._jobs.popleft())
        if not self._subject.batches or self._unrecalled(batch[0].trial):
            return batch
        most = self._subject.batch_calls
        left = (self._budget or math.inf) - self._replies.tokens - _cost(batch)
        while self._jobs and len(batch) < most and left > 0:
            call = self._jobs[0][0]
            if (call.opening is None) != (batch[0].opening is None) or self._unrecalled(call.trial):
                break
            left -= _cost(self._jobs[0])
            batch += self._jobs.popleft()
        return batch

    def _perform(self, job: Sequence[Call]) -> Iterator[Record]:
        if self._unrecalled(job[0].trial):
            from beliefkit.soba.runs.recalling import recall_fact

            return recall_fact(self._subject, [call.trial for call in job], self._replies)
        return perform(self._subject, job)

    def _unrecalled(self, trial: Trial) -> bool:
        return self._subject.embedder is not None and trial.id not in self._replies.shown

    def _work(self, job: Sequence[Call]) -> None:
        """Post each record, then the error that ended the job, or None."""
        try:
            for record in self._perform(job):
                self._log.append(record)
                self._events.put(record)
        except Exception as error:
            self._events.put(error)
        else:
            self._events.put(None)

    def _take(self, record: Record) -> None:
        self._replies.add(record)
        if record.shown is not None:
            recalled = [trial for trial in self._groups[record.fact, False] if trial.id in record.shown]
            self._jobs.extendleft(reversed(self._next_jobs(recalled)))
            return
        if record.extracting is not None:
            return
        if record.trial is not None:
            self._settled += 1
        elif record.error is None:
            self._jobs.extendleft(reversed(self._next_jobs(self._groups[record.fact, True])))
        else:
            self._settled += len(self._groups[record.fact, True])
        # Counted apart, because a server may give every first answer and reject every longer conversation.
        kind = "first answers" if record.trial is None else "trials"
        self._failures[kind] = failures = 0 if record.error is None else self._failures[kind] + 1
        if failures >= FAILURES_IN_A_ROW and self._jobs and self._stop is None:
            self._stop = ModelUnavailable(
                Message(f"{failures} {kind} in a row failed. The last: ", record.error or "")
            )
        self._progress(self._settled, self._total)

    def _next_jobs(self, trials: Sequence[Trial]) -> list[Sequence[Call]]:
        """The fact's first answer or, once it is in, the challenges due. Other trials count as settled."""
        if trials[0].needs_opening and self._is_due((trials[0].fact, None)):
            return [[Call(trials[0])]]
        opening = self._replies.opening(trials[0])
        due = [
            Call(self._as_asked(trial), opening)
            for trial in trials
            if opening is not None and self._is_due((trial.fact, trial.id)) and commits(trial, opening)
        ]
        self._settled += len(trials) - len(due)
        ready = in_jobs(self._subject, [call for call in due if not self._unrecalled(call.trial)])
        unrecalled = [call for call in due if self._unrecalled(call.trial)]
        return [*ready, unrecalled] if unrecalled else ready

    def _is_due(self, key: Key) -> bool:
        return self._replies.is_due(key, self._subject.cap(key))

    def _as_asked(self, trial: Trial) -> Trial:
        """A simulated model knows a trial by its own text, and does not read what was retrieved."""
        shown = self._replies.shown.get(trial.id)
        return shown.into(trial) if shown and not self._subject.simulated else trial


def _cost(job: Sequence[Call]) -> int:
    return sum(estimated_tokens(call.messages) for call in job)
