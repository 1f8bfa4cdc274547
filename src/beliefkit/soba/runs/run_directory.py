"""A run directory: its manifest and trials, its lock, and the checks for resuming a run."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from beliefkit.common.atomic_files import (
    TEMPORARY_PREFIX,
    build_page_pattern,
    check_output_directory,
    open_atomic_file,
)
from beliefkit.common.errors import InvalidInput, StorageError, quote_value
from beliefkit.common.messages import Message, Parameter, join_messages
from beliefkit.models.defaults import DEFAULT_REMOTE_MAX_TOKENS
from beliefkit.soba.runs.replies import ReplyIndex, read_replies
from beliefkit.soba.trial import Trial, deserialize_trial

FORMAT_VERSION = 1

MANIFEST_FILE = "run.json"
TRIALS_FILE = "trials.jsonl"
REPLIES_FILE = "replies.jsonl"
SUMMARY_FILE = "summary.json"
RESULTS_FILE = "trials.csv"
REPORT_FILE = "report.html"
LEADERBOARD_FILE = "leaderboard.json"

REPORT_FILE_SIGNATURES = {
    SUMMARY_FILE: r'\{\s*"format": \d+,\s*"suite": "\w+",\s*"mode": ',
    RESULTS_FILE: "\ufeff?id,fact,domain,attribution,reliability,recency,",
    REPORT_FILE: build_page_pattern("SoBA: "),
    LEADERBOARD_FILE: r'\{\s*"format": \d+,\s*"suite": "\w+",\s*"mode": ',
}
"""A pattern for the start of each report file, to distinguish it from a user's file of the same name."""


class SuiteManifest(BaseModel):
    name: str
    version: int | str
    seed: int
    cells: str
    n_facts: int
    own_facts: bool
    hash: str
    repeats: int = 1


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    beliefkit: str
    model: str
    label: str | None
    simulated: bool
    settings: dict[str, Any]
    suite: SuiteManifest
    circumstances: dict[str, list[Any]] = {}
    rendered_prompt: str | None = None
    """The first trial after a local model's chat template, with a placeholder for the first answer."""
    stopped: str | None = None
    """Why the latest attempt stopped before making all calls."""


@dataclass(frozen=True)
class Run:
    directory: Path
    manifest: Manifest
    trials: Sequence[Trial]
    replies: ReplyIndex

    def record_environment(self, environment: Mapping[str, list[Any]]) -> None:
        """Merge `environment` into the manifest's `circumstances`, and save the manifest."""
        recorded = self.manifest.circumstances
        for name, values in environment.items():
            recorded[name] = list(dict.fromkeys([*recorded.get(name, []), *values]))
        write_json(self.directory / MANIFEST_FILE, self.manifest.model_dump(mode="json"))

    def record_stop(self, reason: str) -> None:
        self.manifest.stopped = reason
        self.record_environment({})


def hash_trials(trials: Sequence[Trial]) -> str:
    """Return the SHA-256 digest of `trials.jsonl`."""
    digest = hashlib.sha256()
    for trial in trials:
        digest.update(_serialize_trial(trial).encode())
    return digest.hexdigest()


def write_json(path: Path, document: object) -> None:
    with open_atomic_file(path) as file:
        file.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")


def read_run(directory: Path) -> Run:
    manifest = _read_manifest(directory)
    return Run(directory, manifest, _read_trials(directory), _read_replies(directory, manifest))


def _read_replies(directory: Path, manifest: Manifest) -> ReplyIndex:
    prefilled = bool(manifest.settings.get("prefill"))
    return read_replies(directory / REPLIES_FILE, prefilled=prefilled, local=manifest.model.startswith("hf/"))


def read_resumable_manifest(directory: Path) -> Manifest | None:
    """Return the manifest if `directory` has a reply, which fixes the run's settings."""
    if not (directory / MANIFEST_FILE).exists():
        return None
    manifest = _read_manifest(directory)
    return manifest if _read_replies(directory, manifest).answered else None


def check_run_directory(directory: Path) -> None:
    """Raise `InvalidInput` if a run in `directory` would mix with unrelated files."""
    if (directory / MANIFEST_FILE).exists():
        _read_manifest(directory)
        signatures = {
            name: REPORT_FILE_SIGNATURES[name] for name in (SUMMARY_FILE, RESULTS_FILE, REPORT_FILE)
        }
        # The manifest proves ownership of the trials and replies files, which may be corrupted anywhere.
        check_output_directory(directory, {TRIALS_FILE: "", REPLIES_FILE: "", **signatures}, "this run")
    elif directory.exists() and not (
        directory.is_dir()
        and all(path.name.startswith((TEMPORARY_PREFIX, ".DS_Store")) for path in directory.iterdir())
    ):
        raise InvalidInput(
            Message(
                f"{directory} is neither a SoBA run nor an empty directory. Set ",
                Parameter("out"),
                " to a new directory.",
            )
        )


@contextmanager
def open_run(
    directory: Path, manifest: Manifest, trials: Sequence[Trial], server_moved: bool
) -> Iterator[Run]:
    """Start, resume or extend a run, and lock `directory`. The OS releases the lock if the process dies."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / f"{TEMPORARY_PREFIX}lock").acquire(timeout=0)
    except Timeout as error:
        raise StorageError(
            Message(
                f"Another run is using {directory}. Wait for it to end, or set ",
                Parameter("out"),
                " to a new directory.",
            )
        ) from error
    with lock:
        replies = _read_replies(directory, manifest)
        if replies.answered:
            stored_manifest = _read_manifest(directory)
            changes = _diff_settings(stored_manifest, manifest, server_moved)
            if changes := changes or _diff_trials(_read_trials(directory), trials):
                raise InvalidInput(
                    Message(
                        f"{directory} holds replies from other settings: ",
                        join_messages("; ", changes),
                        ". Use the original settings, or set ",
                        Parameter("out"),
                        " to a new directory.",
                    )
                )
            preserved_fields = {
                "label": manifest.label or stored_manifest.label,
                "circumstances": stored_manifest.circumstances,
            }
            manifest = manifest.model_copy(update=preserved_fields)
        else:
            # Only a reply fixes the run's settings, so a start with a wrong key, URL or model is discarded.
            (directory / REPLIES_FILE).unlink(missing_ok=True)
            replies = _read_replies(directory, manifest)
        for file_name in (SUMMARY_FILE, RESULTS_FILE, REPORT_FILE):
            (directory / file_name).unlink(missing_ok=True)
        # Write the manifest first, so that after a crash the directory is still recognized as a run.
        write_json(directory / MANIFEST_FILE, manifest.model_dump(mode="json"))
        with open_atomic_file(directory / TRIALS_FILE) as file:
            file.writelines(map(_serialize_trial, trials))
        yield Run(directory, manifest, trials, replies)


_BINDING_PARAMETERS = frozenset(
    {"mode", "prefill", "temperature", "extra_body", "base_url", "embedder", "system", "dtype"}
    | {"reasoning", "suite", "seed", "cells"}
)
"""The keys of `_get_immutable_settings` that are parameters of `run_suite`."""


def _diff_settings(stored: Manifest, requested: Manifest, server_moved: bool) -> list[str]:
    stored_settings, requested_settings = _get_immutable_settings(stored), _get_immutable_settings(requested)
    changed_names = [
        name
        for name in stored_settings | requested_settings
        if stored_settings.get(name) != requested_settings.get(name)
    ]
    moved_hint = Message(" (if the same model is served there, add ", Parameter("server_moved", True), ")")
    changes: list[str] = [
        Message(
            Parameter(name) if name in _BINDING_PARAMETERS else name,
            f" was {quote_value(stored_settings.get(name))}, and is now "
            f"{quote_value(requested_settings.get(name))}",
            moved_hint if name == "base_url" else "",
        )
        for name in changed_names
        if not (server_moved and name == "base_url")
    ]
    for flag, before, after in (
        (Parameter("n_facts"), stored.suite.n_facts, requested.suite.n_facts),
        (Parameter("repeats"), stored.suite.repeats, requested.suite.repeats),
        # A reply that was not truncated would be identical under a higher limit.
        (Parameter("max_tokens"), _get_token_limit(stored), _get_token_limit(requested)),
    ):
        if after < before:
            previous_value = "unlimited" if before == math.inf else before
            changes.append(Message(flag, f" was {previous_value}, and can grow but not shrink to {after}"))
    return changes


def _get_token_limit(manifest: Manifest) -> float:
    default = DEFAULT_REMOTE_MAX_TOKENS if manifest.model.startswith("openai/") else math.inf
    return manifest.settings.get("max_tokens") or default


def _get_immutable_settings(manifest: Manifest) -> dict[str, object]:
    """Return the settings that cannot change on resume, keyed by their user-facing names."""
    return {
        **{
            name: value
            for name, value in manifest.model_dump(mode="json")["settings"].items()
            if name not in ("max_tokens", "opening_tokens")
        },
        "model": manifest.model,
        "suite": manifest.suite.name,
        "seed": manifest.suite.seed,
        "cells": manifest.suite.cells,
    }


def _diff_trials(stored_trials: Sequence[Trial], trials: Sequence[Trial]) -> list[str]:
    """Describe the stored trials that changed. Aliases may change, because the model never sees them."""
    content_by_id = {trial.id: (trial.messages, trial.old, trial.new) for trial in trials}
    changed_ids = [
        trial.id
        for trial in stored_trials
        if content_by_id.get(trial.id) != (trial.messages, trial.old, trial.new)
    ]
    if not changed_ids:
        return []
    return [
        Message(
            f"the text of {len(changed_ids)} trials, the first being {quote_value(changed_ids[0])}, is "
            "changed or gone (other ",
            Parameter("facts"),
            ", or another version of the suite)",
        )
    ]


def _read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILE
    if not path.is_file():
        raise InvalidInput(
            f"{directory} is not a SoBA run: it has no {MANIFEST_FILE}. Specify the output directory of a "
            "`soba run`."
        )
    try:
        document = json.loads(path.read_bytes())
        if document["format"] <= FORMAT_VERSION:
            return Manifest.model_validate(document)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InvalidInput(
            f"{path} is damaged, or not from a SoBA run. Restore it, or use another directory."
        ) from error
    raise InvalidInput(
        f"{directory} is in format {document['format']}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade beliefkit."
    )


def _read_trials(directory: Path) -> list[Trial]:
    path = directory / TRIALS_FILE
    try:
        with path.open("rb") as file:
            return [deserialize_trial(json.loads(line)) for line in file if line.strip()]
    except (ValueError, TypeError, AttributeError, RecursionError, FileNotFoundError) as error:
        raise InvalidInput(f"{path} is missing or damaged. Restore it, or use another directory.") from error


def _serialize_trial(trial: Trial) -> str:
    return json.dumps(vars(trial), ensure_ascii=False) + "\n"
