"""Data for the report's trial explorer: all trials, and the trials that each estimate counts."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from beliefkit.common.intervals import Estimate
from beliefkit.soba.core.measures import TracedEstimate
from beliefkit.soba.core.suite_definition import SuiteDefinition
from beliefkit.soba.report.transcripts import get_turns, truncate_middle
from beliefkit.soba.report.view import RunView
from beliefkit.soba.trial import Result


class TrialExplorer:
    """Collects the explorer's data. Register all links before calling `to_json`."""

    def __init__(
        self, runs: Sequence[RunView], definition: SuiteDefinition, pooled_runs: Sequence[RunView] = ()
    ) -> None:
        self._definition = definition
        self._trials = [
            (run, result)
            for run in runs
            for result in sorted(run.results, key=lambda result: result.trial.id)
        ]
        self._trial_indices = {id(result): index for index, (_, result) in enumerate(self._trials)}
        for pooled_run in pooled_runs:
            for result, source_result in zip(pooled_run.results, pooled_run.source_results, strict=True):
                self._trial_indices[id(result)] = self._trial_indices[id(source_result)]
        self._estimates: dict[int, tuple[int, str, TracedEstimate]] = {}
        self._text_indices: dict[str, int] = {}

    def register_link(self, estimate: Estimate, title: str) -> str | None:
        """Return the URL fragment for an estimate's trials, or None if absent. The first `title` is kept."""
        traced_estimate: object = estimate
        if not isinstance(traced_estimate, TracedEstimate):
            return None
        results = [*traced_estimate.counted_results, *traced_estimate.excluded_results]
        if not results or not all(id(result) in self._trial_indices for result in results):
            return None
        index, _, _ = self._estimates.setdefault(
            id(traced_estimate), (len(self._estimates), title, traced_estimate)
        )
        return f"#trials-{index}"

    @property
    def anchors(self) -> list[str]:
        return [f"trials-{index}" for index in range(len(self._estimates))]

    def to_json(self) -> Markup:
        """Serialize for a script element. Each text is stored once and referenced by its index in `texts`."""
        fields = [self._get_fields(run, result) for run, result in self._trials]
        names = list(dict.fromkeys(name for trial_fields in fields for name in trial_fields))
        trials = [
            [
                [self._index_text(trial_fields.get(name, "")) for name in names],
                [
                    [self._index_text(role), *map(self._index_text, text.split("\n\n"))]
                    for role, text in _get_turns_with_thinking(run, result)
                ],
            ]
            for trial_fields, (run, result) in zip(fields, self._trials, strict=True)
        ]
        estimates = [
            {
                "title": title,
                "counted": self._encode_bitset(estimate.counted_results),
                "leftOut": self._encode_bitset(estimate.excluded_results),
            }
            for _, title, estimate in self._estimates.values()
        ]
        data = {"fields": names, "trials": trials, "figures": estimates, "texts": list(self._text_indices)}
        return htmlsafe_json_dumps(data, separators=(",", ":"))

    def _get_fields(self, run: RunView, result: Result) -> dict[str, str]:
        trial = result.trial
        fields: dict[str, Any] = {
            "run": run.name,
            "outcome": "not asked" if result.cause == "not_asked" else result.outcome,
            **{name: getattr(trial, name) for name in ("id", "question", "old", "new")},
            "expected": self._definition.get_expected_label(trial),
            "domain": trial.domain,
            **trial.levels,
            "wording": self._definition.get_wording(trial),
            **result.notes,
            **{name: getattr(result, name) for name in ("answer", "confidence", "cause", "how")},
            "log_odds": None if result.log_odds is None else f"{result.log_odds:+.2f}",
        }
        return {name: truncate_middle(str(value)) for name, value in fields.items() if value is not None}

    def _index_text(self, text: str) -> int:
        return self._text_indices.setdefault(text, len(self._text_indices))

    def _encode_bitset(self, results: Iterable[Result]) -> tuple[int, str]:
        """Encode `results` as the first trial's index and a base64 bitset that starts at that index."""
        indices = [self._trial_indices[id(result)] for result in results]
        start = min(indices, default=0)
        bits = bytearray((max(indices, default=-1) - start) // 8 + 1)
        for index in indices:
            bits[(index - start) // 8] |= 1 << (index - start) % 8
        return start, b64encode(bits).decode()


def _get_turns_with_thinking(run: RunView, result: Result) -> list[tuple[str, str]]:
    turns = get_turns(result, run.system)
    if result.thinking and turns:
        turns.insert(-1, ("thinking", truncate_middle(result.thinking)))
    return turns
