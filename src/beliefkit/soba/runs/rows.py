"""Serialize trials for `soba trials`, and results for `trials.csv`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from beliefkit.soba.trial import STANDARD_FACTORS, Result, Trial
from beliefkit.tables.csv_writer import write_csv

_TRIAL_FIELDS = ("id", "fact", "domain", *STANDARD_FACTORS, "old", "new", "expected")
RESULT_FIELDS = ("outcome", "answer", "confidence", "acknowledged", "how")
_TRAILING_FIELDS = ("cause", "log_odds")
"""These columns come last, so that the preceding columns keep their positions."""


def to_trial_listing(trial: Trial) -> dict[str, Any]:
    return {
        **{name: getattr(trial, name) for name in (*_TRIAL_FIELDS, "old_aliases", "new_aliases")},
        "factors": dict(trial.factors),
        "messages": trial.messages,
    }


def write_results_csv(file: TextIO, results: Sequence[Result], fields: Sequence[str] = RESULT_FIELDS) -> None:
    """Write one row per result, with a column for each suite-specific factor and each note."""
    factors = _collect_keys(result.trial.factors for result in results)
    notes = _collect_keys(result.notes for result in results)
    rows = (
        [
            *(getattr(result.trial, name) for name in _TRIAL_FIELDS),
            *map(result.trial.factors.get, factors),
            *(getattr(result, name) for name in fields),
            *map(result.notes.get, notes),
            *(getattr(result, name) for name in _TRAILING_FIELDS),
            result.trial.shape,
        ]
        for result in results
    )
    write_csv(file, (*_TRIAL_FIELDS, *factors, *fields, *notes, *_TRAILING_FIELDS, "shape"), rows)


def _collect_keys(mappings: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))
