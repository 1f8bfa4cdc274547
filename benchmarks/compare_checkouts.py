"""Compare the cost of a durable write and of a read with those of another checkout, in one run.

Usage: python benchmarks/compare_checkouts.py PATH [ROUNDS]

Each checkout runs in a process of its own, on its own SQLite file in the temporary directory. They take turns
on the same batches, so a change in the machine's load affects both. Each ratio is the median over the rounds.
A round writes three claims on each of 30 new facts, from five sources that err on 15% of them, then reads
each fact 15 times.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

KEYS = ("city", "employer", "plan")
SOURCES = ("crm", "billing", "support", "web", "user")
ERROR_RATE = 0.15
ENTITIES_PER_ROUND, CLAIMS_PER_FACT, READS_PER_FACT = 10, 3, 15
WARMUP_ROUNDS = 3


def measure_calls(function: Callable[..., object], calls: Sequence[Sequence[str]]) -> dict[str, float]:
    """Return the mean CPU time and the median elapsed time of one call, in seconds."""
    durations, cpu_start = [], time.process_time()
    for arguments in calls:
        start = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start)
    return {"CPU": (time.process_time() - cpu_start) / len(calls), "elapsed": median(durations)}


def run_worker() -> None:
    """Run one round for each seed on standard input, and print its timings."""
    from beliefkit import Store

    with tempfile.TemporaryDirectory() as directory, Store(Path(directory, "store.db")) as store:
        for seed in map(int, sys.stdin):
            rng = random.Random(seed)
            facts = [(f"person/{seed}-{n}", key) for n in range(ENTITIES_PER_ROUND) for key in KEYS]
            claims = [
                (entity, key, f"{key} {rng.randrange(1000) if rng.random() < ERROR_RATE else seed}", source)
                for entity, key in facts
                for source in rng.sample(SOURCES, CLAIMS_PER_FACT)
            ]
            rng.shuffle(claims)
            timings = {
                "write": measure_calls(store.write, claims),
                "read": measure_calls(store.read, facts * READS_PER_FACT),
            }
            print(json.dumps(timings), flush=True)


def start_worker(checkout: Path) -> subprocess.Popen[str]:
    if not (checkout / "src/beliefkit").is_dir():
        sys.exit(f"PATH must be a checkout of beliefkit, but {checkout} has no src/beliefkit.")
    return subprocess.Popen(
        [sys.executable, __file__, "--worker"],
        env=os.environ | {"PYTHONPATH": str(checkout / "src"), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_round(worker: subprocess.Popen[str], seed: int) -> Any:
    assert worker.stdin and worker.stdout
    print(seed, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def compare_checkouts(other: Path, round_count: int) -> None:
    with ExitStack() as stack:
        workers = [stack.enter_context(start_worker(path)) for path in (Path(__file__).parents[1], other)]
        rounds = [[run_round(w, seed) for w in workers] for seed in range(WARMUP_ROUNDS + round_count)]
    print(f"{'':14}{'this':>10}{'other':>10}{'ratio':>7}")
    for operation in ("write", "read"):
        for clock in ("CPU", "elapsed"):
            pairs = [[timings[operation][clock] for timings in pair] for pair in rounds[WARMUP_ROUNDS:]]
            times = "".join(f"{median(column) * 1000:7.3f} ms" for column in zip(*pairs, strict=True))
            print(f"{operation:6}{clock:8}{times}{median(this / that for this, that in pairs):7.2f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--worker"]:
        run_worker()
    elif len(sys.argv) in (2, 3):
        compare_checkouts(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 30)
    else:
        sys.exit(__doc__)
