"""Shared benchmark utilities: result rows, interleaved timing and synthetic claims."""

import csv
import random
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parent.parent.parent
PEER_PYTHON = ROOT / ".venv-peers/bin/python"


class ResultRow(NamedTuple):
    label: str
    baseline_label: str
    measured: str
    """The ratio, followed by the two measurements that it compares."""
    target: str = ""
    met: bool | None = None


def build_overhead_row(
    label: str, baseline_label: str, seconds: float, baseline_seconds: float, max_ratio: float | None
) -> ResultRow:
    measured = (
        f"{seconds / baseline_seconds:.2f}× ({format_duration(seconds)} to "
        f"{format_duration(baseline_seconds)})"
    )
    if max_ratio is None:
        return ResultRow(label, baseline_label, measured)
    return ResultRow(
        label, baseline_label, measured, f"at most {max_ratio:g}×", seconds / baseline_seconds <= max_ratio
    )


def build_speedup_row(
    label: str, baseline_label: str, seconds: float, baseline_seconds: float, min_speedup: float
) -> ResultRow:
    measured = (
        f"{baseline_seconds / seconds:.2f}× faster ({format_duration(seconds)} to "
        f"{format_duration(baseline_seconds)})"
    )
    return ResultRow(
        label,
        baseline_label,
        measured,
        f"at least {min_speedup:g}×",
        baseline_seconds / seconds >= min_speedup,
    )


def format_duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.999 else f"{seconds * 1000:.3g} ms"


def measure_interleaved(
    workloads: Mapping[str, Callable[[int], object]], rounds: int, calls: int
) -> dict[str, float]:
    """Return the seconds per call of each workload, as the median of the rounds' means.

    The workloads alternate, so that CPU or disk load affects all of them equally. Each call receives a unique
    number.
    """
    means: dict[str, list[float]] = {name: [] for name in workloads}
    for round_index in range(rounds):
        for name, workload in workloads.items():
            start_time = time.perf_counter()
            for number in range(round_index * calls, (round_index + 1) * calls):
                workload(number)
            means[name].append((time.perf_counter() - start_time) / calls)
    return {name: median(round_means) for name, round_means in means.items()}


def generate_claims(count: int, source_count: int = 200) -> Iterator[tuple[str, str, str, str]]:
    """Yield five claims per fact and five facts per entity, from sources with 50% to 95% accuracy."""
    rng = random.Random(0)
    accuracy = [rng.uniform(0.5, 0.95) for _ in range(source_count)]
    for fact in range(count // 5):
        truth = rng.randrange(1000)
        for source in rng.sample(range(source_count), 5):
            value = truth if rng.random() < accuracy[source] else rng.randrange(1000)
            yield f"entity/{fact // 5}", f"key{fact % 5}", f"value {value}", f"source{source}"


def write_claims(path: Path, count: int, source_count: int = 200) -> Path:
    """Write `count` shuffled synthetic claims to `path` as CSV, and return `path`."""
    rows = list(generate_claims(count, source_count))
    random.Random(0).shuffle(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("entity", "key", "value", "source"), *rows])
    return path
