"""The data about a run that a report needs."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from beliefkit.soba.core.suite_definition import Summary
from beliefkit.soba.metrics.summary import summarize_results
from beliefkit.soba.report.notices import Notice, build_notices
from beliefkit.soba.trial import Result, Trial


@dataclass(frozen=True)
class RunView:
    label: str
    model: str
    suite: str
    mode: str
    prefill: bool
    simulated: bool
    details: Mapping[str, Any]
    """The effective settings and provenance, listed verbatim at the end of the report."""
    results: Sequence[Result]
    system: str | None = None
    """The system prompt prepended to every conversation."""
    warnings: Sequence[str] = ()
    """Deviations from the requested settings, such as a prefill that the server ignored."""
    planned: Sequence[Trial] = ()
    """Each result's trial as the suite built it, before memory retrieval modified it."""
    rendered_prompt: str | None = None
    source_results: Sequence[Result] = ()
    """For a pooled run, each result as it appears in its own run."""

    @cached_property
    def summary(self) -> Summary:
        return summarize_results(self.results, self.suite)

    @cached_property
    def notices(self) -> list[Notice]:
        sentences = (text.partition(". ") for text in self.warnings)
        return [
            *build_notices(self.summary),
            *(Notice(title.rstrip("."), body) for title, _, body in sentences),
        ]

    @cached_property
    def by_content(self) -> dict[Hashable, Result]:
        """Results keyed by trial content, because another seed or facts file can reuse an id."""
        occurrences: Counter[Hashable] = Counter()
        index: dict[Hashable, Result] = {}
        for trial, result in zip(
            self.planned or [result.trial for result in self.results], self.results, strict=True
        ):
            turn_texts = (turn["content"] for turn in trial.messages)
            content = trial.old, trial.new, trial.expected, frozenset(trial.factors.items()), *turn_texts
            occurrences[content] += 1
            index[content, occurrences[content]] = result
        return index

    @property
    def reasoning(self) -> str | None:
        return self.details.get("reasoning")

    @property
    def name(self) -> str:
        """The label, with the tags that must accompany the run's estimates wherever they appear."""
        tags = {
            "simulated": self.simulated and not self.label.startswith("simulated/"),
            "prefilled": self.prefill,
            f"reasoning {self.reasoning}": self.reasoning,
            "system prompt": self.system,
        }
        tag_list = ", ".join(tag for tag, is_applicable in tags.items() if is_applicable)
        return f"{self.label} ({tag_list})" if tag_list else self.label
