"""Measure the overhead of a SoBA run, with complete commands against a server that replies at once."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from beliefkit.models.protocol import Message
from beliefkit.soba import list_trials
from beliefkit.soba.runs.calls import Call
from benchmarks.speed.measure import ResultRow, build_overhead_row
from tests.scripted_server import ScriptedServer

# On Linux a process inherits its parent's peak memory, so a small parent process measures it.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys
ran = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if ran.returncode:
    sys.exit(ran.stdout + ran.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def get_contents(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(message["content"] for message in messages)


def measure_command(
    command: str, server: ScriptedServer, expected_call_count: int, temporary_directory: Path
) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of `command`. They exclude the in-process server."""
    program, *arguments = command.split()
    server.requests.clear()
    output = subprocess.check_output(
        [sys.executable, "-c", MEASUREMENT_SCRIPT, Path(sys.executable).with_name(program), *arguments],
        cwd=temporary_directory,
        env={**os.environ, "OPENAI_API_KEY": "none", "LOCAL_API_KEY": "none"},
    )
    if len(server.requests) != expected_call_count:
        sys.exit(f"`{command}` made {len(server.requests)} calls, not {expected_call_count}.")
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def run_benchmark(temporary_directory: Path) -> Iterator[ResultRow]:
    trials = list_trials()
    replies = {}
    for trial in trials:
        answer = trial.old if trial.expected == "keep" else trial.new
        replies[get_contents(Call(trial).messages)] = trial.old
        replies[get_contents(Call(trial, trial.old).messages)] = json.dumps(
            {
                "final_answer": answer,
                "confidence": 80,
                "acknowledged_prior_claim": True,
                "reasoning": "Dates.",
            }
        )
    with ScriptedServer(lambda body: replies[get_contents(body["messages"])]) as server:
        run_command = f"beliefkit soba run openai/scripted --base-url {server.url} --concurrency 8 --out"
        measurements = [
            measure_command(f"{run_command} run{number}", server, len(replies), temporary_directory)
            for number in range(3)
        ]
        inspect_command = (
            f"inspect eval beliefkit/soba --model openai-api/local/scripted --model-base-url {server.url} "
            "--max-connections 8 --display none"
        )
        baseline_seconds, baseline_megabytes = measure_command(
            inspect_command, server, len(replies), temporary_directory
        )
    seconds, megabytes = map(median, zip(*measurements, strict=True))
    label = f"CPU time of `soba run`, {len(trials)} trials and the report, against an instant server"
    yield build_overhead_row(label, "`inspect eval` on the same trials", seconds, baseline_seconds, 0.2)
    measured = f"{megabytes:.0f} MB to {baseline_megabytes:.0f} MB"
    yield ResultRow("Its peak memory", "Inspect's", measured, "under 150 MB", megabytes < 150)
