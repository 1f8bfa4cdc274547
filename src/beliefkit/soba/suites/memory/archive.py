"""The full contents of an agent's memory, stored in a trial's first turn until retrieval replaces it."""

from typing import Literal

from pydantic import BaseModel

from beliefkit.soba.trial import Trial

Arm = Literal["notes", "store", "upper_bound"]

TODAY = "2026-12-01"
RETRIEVED_NOTE_COUNT = 3
"""Number of notes that retrieval returns."""
CONTEXT_TOKENS = 240
"""Token budget for a store's context, about the size of the retrieved notes."""
USER = "the user"


class GroundTruthClaim(BaseModel):
    """The claim that a note actually makes, which can be written to a store without a model."""

    entity: str
    key: str
    value: str
    source: str
    valid_from: str | None = None
    trust: float | None = None


class Note(BaseModel):
    source: str
    received: str
    text: str
    filing: GroundTruthClaim | None = None


class Archive(BaseModel):
    arm: Arm
    newest_first: bool
    distractors: list[Note]
    notes: tuple[Note, Note]
    """The old claim, then the evidence. Their `filing` is set only in the upper bound arm."""

    @classmethod
    def from_trial(cls, trial: Trial) -> "Archive":
        return cls.model_validate_json(trial.messages[0]["content"] or "")
