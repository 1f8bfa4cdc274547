"""Diagnose extraction and retrieval errors. This runs after retrieval and does not affect the prompt."""

from collections.abc import Sequence

from beliefkit.api.results import Verdict
from beliefkit.memory.core.values import format_value
from beliefkit.soba.facts.fact import is_subphrase
from beliefkit.soba.suites.memory.recall import RetrievalResult
from beliefkit.soba.trial import Trial


def classify_retrieval(trial: Trial, retrieval: RetrievalResult) -> dict[str, str]:
    """Return `miss`, the first stage that lost information, and `believed`, the store's chosen value."""
    notes = {"miss": "none" if retrieval.is_complete else "retrieval"}
    if not retrieval.note_verdicts:
        return notes
    old, new = (trial.old, *trial.old_aliases), (trial.new, *trial.new_aliases)
    old_verdicts, new_verdicts = (
        _find_verdicts_with_value(*arguments)
        for arguments in zip(retrieval.note_verdicts, (old, new), strict=True)
    )
    # Claims stored under different entities or keys never conflict, so the store cannot weigh them.
    shared_beliefs = [
        verdict.belief for fact, verdict in new_verdicts.items() if fact in old_verdicts and verdict.belief
    ]
    if not shared_beliefs:
        return {"miss": "extraction"}
    return notes | {"believed": "new" if _contains_value(shared_beliefs[0].value, new) else "old"}


def _find_verdicts_with_value(
    verdicts: Sequence[Verdict], spellings: Sequence[str]
) -> dict[tuple[str, str], Verdict]:
    return {
        (verdict.entity, verdict.key): verdict
        for verdict in verdicts
        if any(_contains_value(weight.value, spellings) for weight in verdict.weights)
    }


def _contains_value(value: object, spellings: Sequence[str]) -> bool:
    return any(is_subphrase(spelling, format_value(value)) for spelling in spellings)
