from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.memory.erasure_machine import ErasureMachine


def test_random_sequences_stay_consistent_and_keep_no_erased_text(db):
    sequence_count = 4 if "://" in db else 12
    run_state_machine_as_test(
        lambda: ErasureMachine(db), settings=settings(max_examples=sequence_count, stateful_step_count=15)
    )
