"""Run random sequences of writes, imports, merges and erasures, and stop at the first inconsistency.

Run it from the repository's root: python -m benchmarks.erasure_sequences 2000 [--postgresql]
"""

import argparse
import faulthandler
import gc
import logging
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.memory.erasure_machine import ErasureMachine
from tests.postgres import PostgresCluster

SEQUENCES_PER_DATABASE = 100
"""Each step reads the whole database, in which dropped namespaces leave the hashes of their request ids."""
TIMEOUT_SECONDS = 900
"""If the sequences on one database take longer, an operation does not end, and its stack is printed."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=int, help="the number of sequences")
    parser.add_argument("--steps", type=int, default=20, help="the maximum number of steps in a sequence")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgresql", action="store_true", help="use a temporary PostgreSQL server")
    parser.add_argument("--shrink", action="store_true", help="minimize a failing sequence, which is slow")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    gc.freeze()
    run_settings = settings(
        stateful_step_count=arguments.steps,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *([Phase.shrink] if arguments.shrink else [])],
        report_multiple_bugs=False,
    )
    with ExitStack() as stack:
        directory = stack.enter_context(TemporaryDirectory())
        cluster = stack.enter_context(PostgresCluster()) if arguments.postgresql else None
        for start in range(0, arguments.sequences, SEQUENCES_PER_DATABASE):
            stop = min(start + SEQUENCES_PER_DATABASE, arguments.sequences)
            db = cluster.reset_database() if cluster else str(Path(directory, f"{start}-memory.db"))
            faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
            run_state_machine_as_test(
                seed(arguments.seed + start)(lambda db=db: ErasureMachine(db)),
                settings=settings(run_settings, max_examples=stop - start),
            )
            print(f"{stop:,} sequences of up to {arguments.steps} steps passed.", flush=True)


if __name__ == "__main__":
    main()
