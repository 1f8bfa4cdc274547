"""Pool runs that differ only in their seed."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.report.view import RunView
from beliefkit.soba.runs.run_directory import Run
from beliefkit.soba.trial import Result, Trial

RunWithView = tuple[Run, RunView]

_IGNORED_SETTINGS = ("seed", "max_tokens", "opening_tokens")
"""Token limits may differ: they do not affect a complete reply, and a truncated one counts as missing."""


def group_by_settings(runs: Sequence[RunWithView]) -> list[list[RunWithView]]:
    """Group `runs` by model, suite and settings, preserving their order."""
    groups: dict[str, list[RunWithView]] = {}
    for run_with_view in runs:
        groups.setdefault(json.dumps(_get_pooling_settings(*run_with_view), sort_keys=True), []).append(
            run_with_view
        )
    return list(groups.values())


def is_poolable(group: Sequence[RunWithView]) -> bool:
    return 1 < len(group) == len({run.manifest.suite.seed for run, _ in group})


def check_poolable(groups: Sequence[Sequence[RunWithView]]) -> None:
    """Raise `InvalidInput` if pooling would count trials twice, or would combine no runs."""
    for group in groups:
        if len(group) > 1 and not is_poolable(group):
            seed = Counter(run.manifest.suite.seed for run, _ in group).most_common(1)[0][0]
            duplicate_directories = " and ".join(
                str(run.directory) for run, _ in group if run.manifest.suite.seed == seed
            )
            raise InvalidInput(
                Message(
                    f"{duplicate_directories} share the seed {seed}, so pooling would count the same trials "
                    "twice. Specify one of them. To repeat trials, use ",
                    Parameter("repeats"),
                    ".",
                )
            )
    if len(groups) > 1 and not any(map(is_poolable, groups)):
        (first, first_settings), (second, second_settings) = (
            (run, _get_pooling_settings(run, view)) for (run, view), *_ in groups[:2]
        )
        name = next(
            name
            for name in first_settings | second_settings
            if first_settings.get(name) != second_settings.get(name)
        )
        raise InvalidInput(
            Message(
                f"No two of these runs differ only in their seed: {name} is "
                f"{quote_value(first_settings.get(name))} in {first.directory}, and "
                f"{quote_value(second_settings.get(name))} in {second.directory}. Omit ",
                Parameter("pool", True),
                " to compare them.",
            )
        )


def pool_runs(group: Sequence[RunWithView]) -> RunView:
    """Combine `group` into one run. If seeds share a fact, its later trials count as repeats."""
    if len(group) == 1:
        return group[0][1]
    group = sorted(group, key=lambda run_with_view: run_with_view[0].manifest.suite.seed)
    results: list[Result] = []
    planned: list[Trial] = []
    repeat_counts: Counter[str] = Counter()
    for run, view in group:
        seed = run.manifest.suite.seed
        planned += (_relabel_trial(trial, seed, repeat_counts[trial.fact]) for trial in run.trials)
        results += (
            replace(
                result,
                trial=_relabel_trial(result.trial, seed, repeat_counts[result.trial.fact]),
                notes={**result.notes, "seed": seed},
            )
            for result in view.results
        )
        repeat_counts.update(dict(sorted((trial.fact, trial.repeat) for trial in run.trials)))
    views = [view for _, view in group]
    label = views[0].label if len({view.label for view in views}) == 1 else views[0].model
    return replace(
        views[0],
        label=f"{label}, seeds {', '.join(str(run.manifest.suite.seed) for run, _ in group)}",
        details=_merge_details([dict(view.details) for view in views])
        | {"tokens": sum(run.replies.token_count for run, _ in group)},
        results=results,
        planned=planned,
        source_results=[result for view in views for result in view.results],
        warnings=list(dict.fromkeys(text for view in views for text in view.warnings)),
    )


def _get_pooling_settings(run: Run, view: RunView) -> dict[str, Any]:
    manifest, suite = run.manifest, run.manifest.suite
    return {
        "model": manifest.model,
        "suite": suite.name,
        "suite version": suite.version,
        "cells": suite.cells,
        "own facts": suite.own_facts,
        **{name: value for name, value in manifest.settings.items() if name not in _IGNORED_SETTINGS},
        "prefill": view.prefill,
    }


def _relabel_trial(trial: Trial, seed: int, repeat_offset: int) -> Trial:
    factors = (
        {**trial.factors, "repeat": str(trial.repeat + repeat_offset)} if repeat_offset else trial.factors
    )
    return replace(trial, id=f"seed-{seed}/{trial.id}", factors=factors)


def _merge_details(details: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Keep one value where the runs agree. Otherwise, join the runs' values in order."""
    columns = {
        name: [run_details.get(name) for run_details in details]
        for run_details in details
        for name in run_details
    }
    return {
        name: values[0]
        if values.count(values[0]) == len(values)
        else "; ".join(str("none" if value is None else value) for value in values)
        for name, values in columns.items()
    }
