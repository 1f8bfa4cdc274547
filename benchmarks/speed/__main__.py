"""Run the named benchmarks, or all of them, and print a table of results.

Each benchmark is a module with a function `run_benchmark(temporary_directory)`.
"""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARK_NAMES = (
    "likelihood",
    "generate",
    "harness",
    "writes",
    "scale",
    "storage",
    "beside",
    "tenants",
    "reconcile",
    "search",
    "http",
    "batches",
    "postgres",
    "startup",
)

if __name__ == "__main__":
    if unknown_names := set(sys.argv[1:]) - set(BENCHMARK_NAMES):
        sys.exit(f"There is no benchmark {min(unknown_names)}. Choose from: {', '.join(BENCHMARK_NAMES)}.")
    print(f"{os.cpu_count()} CPUs, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Beside | Measured | Target | Met |\n|---|---|---|---|---|", flush=True)
    for name in sys.argv[1:] or BENCHMARK_NAMES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            for *cells, is_target_met in import_module(f"benchmarks.speed.{name}").run_benchmark(
                Path(temporary_directory)
            ):
                status = "" if is_target_met is None else "yes" if is_target_met else "**no**"
                print(f"| {' | '.join(cells)} | {status} |", flush=True)
