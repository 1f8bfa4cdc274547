"""Export a Kaggle Benchmarks notebook and its data file."""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.harnesses.protocol import require_portable_trials
from beliefkit.soba.runs.run_directory import write_json
from beliefkit.soba.trial import Trial

FORMAT_VERSION = 1
NOTEBOOK_FILE = "soba.ipynb"

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_BUNDLED_FILE_PATTERNS = (
    "__init__.py",
    "common/**/*.py",
    "tables/**/*.py",
    "models/**/*.py",
    "soba/**/*.py",
    "soba/**/*.toml",
)
_CELL_MARKER = re.compile(r"^# %% (code|markdown)\n", re.MULTILINE)


class NotebookExport(NamedTuple):
    notebook: Path
    data: Path


def export_notebook(trials: Sequence[Trial], output_directory: Path) -> NotebookExport:
    """Write the notebook, and one JSON file with the trials and beliefkit's source code.

    The data is a single file because Kaggle unpacks archives and its client skips directories. Its name
    includes a content hash, so a notebook loads only the matching data.
    """
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InvalidInput(
            Message(
                f"{output_directory} is not an empty directory. Set ",
                Parameter("out"),
                " to a new directory.",
            )
        )
    if any(turn["role"] == "tool" for trial in trials for turn in trial.messages):
        raise InvalidInput(
            f"The {trials[0].study} suite scripts tool results, which the Kaggle notebook cannot send. Use "
            "Inspect, or: beliefkit soba run."
        )
    sources = sorted(path for pattern in _BUNDLED_FILE_PATTERNS for path in _PACKAGE_DIRECTORY.glob(pattern))
    data = {
        "format": FORMAT_VERSION,
        "beliefkit": version("beliefkit"),
        "trials": [vars(trial) for trial in require_portable_trials(trials)],
        "sources": {
            path.relative_to(_PACKAGE_DIRECTORY).as_posix(): path.read_text("utf-8") for path in sources
        },
    }
    digest = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
    export = NotebookExport(output_directory / NOTEBOOK_FILE, output_directory / f"soba-{digest}.json")
    output_directory.mkdir(parents=True, exist_ok=True)
    write_json(export.data, data)
    write_json(export.notebook, _build_notebook(export.data.name))
    return export


def _build_notebook(data_name: str) -> dict[str, Any]:
    template = Path(__file__).with_name("kaggle_notebook.txt").read_text("utf-8")
    parts = _CELL_MARKER.split(template.replace("@DATA@", data_name))[1:]
    cells: list[dict[str, Any]] = [
        {"id": f"cell-{index}", "cell_type": kind, "metadata": {}, "source": source.strip()}
        | ({"execution_count": None, "outputs": []} if kind == "code" else {})
        for index, (kind, source) in enumerate(zip(parts[::2], parts[1::2], strict=True))
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}
