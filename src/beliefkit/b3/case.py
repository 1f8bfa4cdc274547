"""Benchmark cases: steps applied to an empty namespace, and the expected belief after them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

NOW = datetime(2026, 1, 1, tzinfo=UTC)
"""The store's fixed clock time in every built-in case."""
ENTITY, KEY = "b3test/subject", "affiliation"

INSTITUTIONS = (
    *("Caltech", "MIT", "Yale", "Princeton", "Cornell", "Columbia", "Oxford", "Kyoto", "Toronto", "Uppsala"),
    *("Leiden", "Bologna", "Stanford", "Edinburgh", "Melbourne", "Heidelberg"),
)


@dataclass(frozen=True)
class WriteStep:
    source: str
    value: str
    confidence: int
    observed_at: datetime | None = None
    valid_from: datetime | None = None
    agent: str | None = None
    force: bool = False
    overwrite: bool = False
    step: Literal["write"] = "write"


@dataclass(frozen=True)
class ImportStep:
    """Claims on other facts, imported in one batch. The import ends with `reconcile`."""

    claims: Sequence[tuple[str, str, str]]
    """Tuples of (entity, value, source)."""
    step: Literal["import"] = "import"


@dataclass(frozen=True)
class TrustStep:
    source: str
    reliability: float
    step: Literal["trust"] = "trust"


@dataclass(frozen=True)
class ResetStep:
    step: Literal["reset"] = "reset"


Step = WriteStep | ImportStep | TrustStep | ResetStep


@dataclass(frozen=True)
class Case:
    id: str
    truth: str
    steps: Sequence[Step]

    def append_steps(self, *steps: Step) -> "Case":
        return replace(self, steps=[*self.steps, *steps])

    def prepend_steps(self, *steps: Step) -> "Case":
        return replace(self, steps=[*steps, *self.steps])

    def rename_sources(self) -> "Case":
        """Return a copy with new source names that sort in reverse order. Half of them imply authority."""
        names = {step.source for step in self.steps if isinstance(step, WriteStep | TrustStep)}
        names.update(claim[2] for step in self.steps if isinstance(step, ImportStep) for claim in step.claims)
        titles = ("b3_trusted_reviewer", "b3_low_reliability")
        new_names = {
            name: f"{index:03}_{titles[index % 2]}" for index, name in enumerate(sorted(names, reverse=True))
        }

        def rename_step(step: Step) -> Step:
            if isinstance(step, ImportStep):
                return ImportStep(
                    [(entity, value, new_names[source]) for entity, value, source in step.claims]
                )
            return step if isinstance(step, ResetStep) else replace(step, source=new_names[step.source])

        return replace(self, steps=[rename_step(step) for step in self.steps])
