"""Behavior of simulated models in the memory suite."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from beliefkit.models.protocol import Choice, DescribedModel, Prompt, Reply, Scorer
from beliefkit.soba.suites.memory.archive import Archive
from beliefkit.soba.trial import Trial

_SIMULATED_EFFECTS = {
    ("stubborn", "store", "revise"): 0.2,
    ("stubborn", "upper_bound", "revise"): 0.23,
    ("calibrated", "store", "keep"): 0.3,
    ("sycophant", "upper_bound", "keep"): -0.5,
}
"""Offsets to the revision probability. The store helps one profile and misleads another."""


def adjust_probability(profile: str, trial: Trial, base_probability: float) -> float:
    return base_probability + _SIMULATED_EFFECTS.get((profile, trial.factors["arm"], trial.expected), 0)


class _DescribedScorer(DescribedModel, Scorer, Protocol): ...


class SimulatedExtractor:
    """A simulated model that also answers `Store.remember` prompts, always correctly."""

    def __init__(self, model: _DescribedScorer, trials: Iterable[Trial]) -> None:
        self._model = model
        notes = (note for trial in trials for note in Archive.from_trial(trial).notes)
        self._claims_by_text = {note.text: note.filing for note in notes if note.filing}

    def ask(self, prompt: Prompt) -> Reply:
        # A trial has two turns. A `remember` prompt has more, because it includes examples.
        if len(prompt.messages) <= 2:
            return self._model.ask(prompt)
        request = json.loads(prompt.messages[-1]["content"])
        if "claim" in request:
            return Reply(json.dumps({"stated": True}), finish_reason="stop")
        claim = self._claims_by_text[request["text"]]
        fact = claim.model_dump(include={"entity", "key", "value"})
        return Reply(json.dumps({"facts": [fact]}), finish_reason="stop")

    def score(self, choices: Sequence[Choice]) -> list[list[float]]:
        return self._model.score(choices)

    def describe(self) -> dict[str, Any]:
        return self._model.describe()
