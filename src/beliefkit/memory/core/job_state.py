"""Persistent state of a namespace's job, which lets any process resume it."""

from dataclasses import dataclass, field
from typing import Any, Literal

CreditMode = Literal["kept", "counted", "learned"]
"""How a job updates the credit that facts give their sources.

`kept` leaves it unchanged, `counted` recounts it for the job's facts as a write would, and `learned` relearns
it from the whole namespace.
"""
JobStage = Literal["hidden", "revealing", "open"]
"""Visibility of a job's changes.

While `hidden`, its rows are invisible and a crash discards them; in later stages the job always completes.
While `revealing`, readers must not observe a partial result.
"""


@dataclass
class JobState:
    """State of a running or interrupted job. Field names are stored as JSON keys."""

    cause: str
    crediting: CreditMode
    copies: bool = True
    stage: JobStage = "open"
    worker: str = ""
    """Random id of the owning process. It changes when another process resumes the job."""
    votes: int = 0
    """Checksum of the votes used for learning. `cursor` and `tally` are valid only while it matches."""
    cursor: int = 0
    """Id of the last reevaluated fact."""
    tally: list[int] = field(default_factory=lambda: [0, 0, 0])
    notes: dict[str, Any] = field(default_factory=dict)
    """State shared by the job's steps."""
