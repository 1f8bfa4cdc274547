"""Helpers that force a small job to commit often, and run a callback between its transactions."""

import itertools
from contextlib import contextmanager

import pytest

from beliefkit.memory.db.database import Database


class SimulatedCrash(BaseException):
    """Exception that the store never catches, so it leaves the same state as a killed process."""


@contextmanager
def patch_batch_sizes(on_commit=lambda: None):
    """Make jobs commit after every few facts, and call `on_commit` while no transaction is open."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "jobs.runner.MAX_LOCK_SECONDS": 0,
            "jobs.runner._INITIAL_BATCH_SIZE": 3,
            "jobs.runner._MAX_BATCH_SIZE": 3,
            "repository.step_queue._FACTS_PER_STEP": 3,
            "importers.external_sort.CHUNK_SIZE": 7,
            "importers.external_sort._MAX_UNSORTED_SIZE": 7,
            "importers.external_sort._PARTITION_SIZE": 17,
            "importers.external_sort._MAX_BUFFERED_BYTES": 500,
        }.items():
            patch.setattr(f"beliefkit.memory.{name}", value)
        patch.setattr(Database, "yield_lock", lambda *_: on_commit())
        yield


def simulate_crash_at(commit_index):
    commit_counter = itertools.count()

    def raise_at_commit():
        if next(commit_counter) == commit_index:
            raise SimulatedCrash

    return patch_batch_sizes(raise_at_commit)
