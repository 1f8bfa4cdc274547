"""Compare a command's cold start with the time to import its three main dependencies."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from beliefkit import Store
from benchmarks.speed.measure import ResultRow, build_overhead_row, measure_interleaved

_BASELINE_SCRIPT = "import sqlalchemy, pydantic, typer"


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    with Store(temporary_directory / "store.db") as store:
        store.write("person/ada", "employer", "MIT", "hr")
    environment = os.environ | {
        "BELIEFKIT_DB": store.location,
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(temporary_directory / "bytecode"),
    }

    def make_workload(*command: str | Path) -> Callable[[int], object]:
        return lambda _: subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

    executable = Path(sys.executable).with_name("beliefkit")
    workloads = {
        "floor": make_workload(sys.executable, "-c", _BASELINE_SCRIPT),
        "read": make_workload(executable, "read", "person/ada", "employer"),
        "--help": make_workload(executable, "--help"),
    }
    # The first run of each command caches its bytecode, as an installation does.
    measure_interleaved(workloads, rounds=1, calls=1)
    durations = measure_interleaved(workloads, rounds=15, calls=1)
    for name in ("read", "--help"):
        label = f"`beliefkit {name}`, from a cold process"
        yield build_overhead_row(
            label, f'`python -c "{_BASELINE_SCRIPT}"`', durations[name], durations["floor"], 1.5
        )
