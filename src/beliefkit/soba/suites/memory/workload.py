"""Estimate the calls and prompt size of a memory run, for `soba plan`."""

from collections.abc import Sequence

from beliefkit.soba.core.suite_definition import Workload
from beliefkit.soba.suites.memory.archive import RETRIEVED_NOTE_COUNT, Archive
from beliefkit.soba.trial import Trial

_ENTRY_CHARACTERS = 220
_EXTRACTION_CHARACTERS = 2_500

WORKLOAD_ASSUMPTION = (
    "One more call for each distinct text that the store arm remembers, with a prompt of "
    f"{_EXTRACTION_CHARACTERS:,} characters. A local model needs fewer. A retrieved entry has "
    f"{_ENTRY_CHARACTERS} characters, and embeddings are not counted."
)


def estimate_workload(trials: Sequence[Trial]) -> Workload:
    text_count = len(
        {(trial.fact, note.text) for trial in trials for note in Archive.from_trial(trial).notes}
    )
    trial_characters = sum(
        RETRIEVED_NOTE_COUNT * _ENTRY_CHARACTERS + len(trial.messages[-1]["content"] or "")
        for trial in trials
    )
    return Workload(
        extra_calls=text_count, prompt_characters=trial_characters + text_count * _EXTRACTION_CHARACTERS
    )
