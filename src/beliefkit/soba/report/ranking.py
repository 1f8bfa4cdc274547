"""Decide which runs are comparable, and rank them."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from math import inf
from string import ascii_uppercase
from typing import NamedTuple

from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import get_suite
from beliefkit.soba.trial import UNANSWERED

_MAX_UNANSWERED_RATE = 0.1
"""Above this unanswered rate, a run's estimates are not comparable with those of other runs."""


class RunRanking(NamedTuple):
    run: RunView
    rank_label: str
    """Identifies the run in tables: its rank, such as "2" or (in a tie) "2a", or a letter if it has none."""
    rank: int | None = None
    unranked_reason: str | None = None
    """Why the run has no rank."""


def rank_runs(runs: Sequence[RunView]) -> list[RunRanking]:
    """Return the ranked runs, best first, followed by the unranked runs in input order.

    Only complete runs with the same trials and system prompt are ranked. The largest such group is chosen,
    and a tie goes to the group with more trials.
    """
    reasons = [_get_incomplete_reason(run) for run in runs]
    complete_runs = [run for run, reason in zip(runs, reasons, strict=True) if not reason]
    reference_run = _select_reference_run(complete_runs)
    reasons = [
        reason or _get_mismatch_reason(run, reference_run) for run, reason in zip(runs, reasons, strict=True)
    ]
    ranked = sorted(
        (run for run, reason in zip(runs, reasons, strict=True) if not reason),
        key=_get_ranking_score,
        reverse=True,
    )
    unranked_runs = [(run, reason) for run, reason in zip(runs, reasons, strict=True) if reason]
    return [
        *_assign_ranks(ranked),
        *(
            RunRanking(run, _to_letter_label(index), unranked_reason=reason)
            for index, (run, reason) in enumerate(unranked_runs)
        ),
    ]


def _assign_ranks(sorted_runs: Sequence[RunView]) -> Iterator[RunRanking]:
    """Give runs with equal scores the same rank, and skip the ranks that they take up."""
    rank = 1
    for _, group in groupby(sorted_runs, key=_get_ranking_score):
        tied_runs = list(group)
        for index, run in enumerate(tied_runs):
            suffix = _to_letter_label(index).lower() if len(tied_runs) > 1 else ""
            yield RunRanking(run, f"{rank}{suffix}", rank)
        rank += len(tied_runs)


def _get_incomplete_reason(run: RunView) -> str | None:
    summary = run.summary
    trial_count, failed_count = summary["trials"], summary["outcomes"]["failed"]
    unanswered_count = sum(summary["outcomes"][name] for name in UNANSWERED)
    if failed_count:
        return f"incomplete, with no reply to {failed_count:,} of {trial_count:,} trials"
    if unanswered_count > _MAX_UNANSWERED_RATE * trial_count:
        return f"no answer in {unanswered_count:,} of {trial_count:,} trials"
    if summary["loss"]["lopsided"]:
        return "its lost trials fall unevenly"
    return "too few answers" if _get_ranking_score(run) == -inf else None


def _get_setup_key(run: RunView) -> Hashable:
    return frozenset(run.by_content), run.system


def _select_reference_run(runs: Sequence[RunView]) -> RunView | None:
    """Return a run with the most common setup, or None if two setups are tied."""
    run_counts, examples = Counter(map(_get_setup_key, runs)), {_get_setup_key(run): run for run in runs}
    priorities = [(run_counts[setup], len(run.results), not run.system) for setup, run in examples.items()]
    if not priorities or priorities.count(max(priorities)) > 1:
        return None
    return list(examples.values())[priorities.index(max(priorities))]


def _get_mismatch_reason(run: RunView, reference_run: RunView | None) -> str | None:
    if reference_run is None:
        return "the runs differ in their trials or system prompts"
    if run.by_content.keys() != reference_run.by_content.keys():
        return "other trials than the ranked runs (another seed, size, choice of cells or set of facts)"
    return None if run.system == reference_run.system else "another system prompt than the ranked runs"


def _get_ranking_score(run: RunView) -> float:
    value: float | None = run.summary["metrics"][get_suite(run.suite).ranked_by]["value"]
    # Rounding keeps floating-point error from breaking a tie.
    return -inf if value is None else round(value, 9)


def _to_letter_label(index: int) -> str:
    cycle_count, letter_index = divmod(index, len(ascii_uppercase))
    return ascii_uppercase[letter_index] * (cycle_count + 1)
