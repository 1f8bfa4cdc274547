"""Run scripts in the peer libraries' environment. Each reads one JSON file and writes another."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.speed.measure import PEER_PYTHON


def run_peer(script: str, temporary_directory: Path, peer_input: object) -> Any:
    if not PEER_PYTHON.exists():
        sys.exit(f"The peers are not installed at {PEER_PYTHON}. Run `make bench`, which installs them.")
    input_path, output_path = temporary_directory / "given.json", temporary_directory / "found.json"
    input_path.write_text(json.dumps(peer_input))
    process = subprocess.run(
        [PEER_PYTHON, Path(__file__).with_name(script), input_path, output_path],
        capture_output=True,
        text=True,
    )
    if process.returncode:
        sys.exit(f"{script} failed:\n{process.stderr}")
    return json.loads(output_path.read_text())
