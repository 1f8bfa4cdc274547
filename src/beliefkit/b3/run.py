"""Run the B3 benchmark and write its output directory."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from beliefkit.b3.across_facts import score_across_facts
from beliefkit.b3.arbiter_evaluation import DISPUTE_KINDS, evaluate_arbiter
from beliefkit.b3.conditions import score_conditions
from beliefkit.b3.custom_data import score_custom_data
from beliefkit.b3.families import FAMILIES
from beliefkit.b3.grid import compute_confidence_grid
from beliefkit.b3.harness import FORMAT_VERSION, Document, Harness
from beliefkit.b3.report import build_finding, render_report
from beliefkit.b3.scoring import Grade, score_families, summarize_policies
from beliefkit.common import limits
from beliefkit.common.atomic_files import build_page_pattern, check_output_directory, open_atomic_file
from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.models.load import load_model

SUMMARY_FILE, CASES_FILE, REPORT_FILE = OUTPUT_FILES = "summary.json", "cases.jsonl", "report.html"
_FILE_SIGNATURES = {
    SUMMARY_FILE: r'\{\s*"format": \d+,\s*"benchmark": "b3"',
    CASES_FILE: r'\{"format":\d+,"section":',
    REPORT_FILE: build_page_pattern("B3: "),
}
_DEFAULT_REPEATS = 3


@dataclass(frozen=True)
class BenchmarkSettings:
    seed: int
    cases: int
    claims: Path | None
    truth: Path | None
    arbiter: str | None
    base_url: str | None
    repeats: int | None

    def __post_init__(self) -> None:
        if self.cases % 2 or not 2 <= self.cases <= limits.B3_CASES:
            raise InvalidInput(
                Message(
                    Parameter("cases"),
                    f" must be an even number from 2 to {limits.B3_CASES:,}, not {self.cases}: half of the "
                    "cases have the true value first, and half second.",
                )
            )
        if (self.claims is None) != (self.truth is None):
            raise InvalidInput(
                Message(
                    "Specify both ",
                    Parameter("claims", "FILE"),
                    " and ",
                    Parameter("truth", "FILE"),
                    ", or neither.",
                )
            )
        if self.arbiter is None and (self.base_url is not None or self.repeats is not None):
            raise InvalidInput(
                Message(
                    Parameter("base_url"),
                    " and ",
                    Parameter("repeats"),
                    " require an arbiter. Add ",
                    Parameter("arbiter", "MODEL"),
                    ".",
                )
            )
        if self.repeats is not None and not 1 <= self.repeats <= limits.B3_CASES:
            raise InvalidInput(
                Message(Parameter("repeats"), f" must be from 1 to {limits.B3_CASES:,}, not {self.repeats}.")
            )


def run_benchmark(
    output_directory: Path, settings: BenchmarkSettings, progress: Callable[[int, int], None]
) -> Document:
    """Run B3 and return its summary.

    A successful run replaces an earlier run in `output_directory`. A failed run leaves it unchanged.
    """
    check_output_directory(output_directory, _FILE_SIGNATURES, "a B3 run")
    with TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        with (staging_directory / CASES_FILE).open("w", encoding="utf-8", newline="") as cases_file:
            summary = _run_sections(Harness(cases_file), settings, progress)
        (staging_directory / SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        (staging_directory / REPORT_FILE).write_text(render_report(summary), encoding="utf-8")
        # Check again: the directory may have changed during a run of several hours.
        check_output_directory(output_directory, _FILE_SIGNATURES, "a B3 run")
        output_directory.mkdir(parents=True, exist_ok=True)
        for name in OUTPUT_FILES:
            with (
                (staging_directory / name).open(encoding="utf-8", newline="") as staged_file,
                open_atomic_file(output_directory / name) as file,
            ):
                shutil.copyfileobj(staged_file, file)
    return summary


def _run_sections(
    harness: Harness, settings: BenchmarkSettings, progress: Callable[[int, int], None]
) -> Document:
    # Run the steps that can reject input first, so that invalid input fails fast.
    model = None if settings.arbiter is None else load_model(settings.arbiter, base_url=settings.base_url)
    custom_data = None
    if settings.claims and settings.truth:
        custom_data = score_custom_data(harness, settings.claims, settings.truth)
    repeats, step_counter = settings.repeats or _DEFAULT_REPEATS, count(1)

    def advance_progress() -> None:
        progress(next(step_counter), len(FAMILIES) + (repeats * len(DISPUTE_KINDS) if model else 0))

    arbiter = None
    if model:
        arbiter = {
            "model": settings.arbiter,
            **evaluate_arbiter(harness, model, settings.seed, repeats, advance_progress),
        }
    conditions, grid = score_conditions(harness, model), compute_confidence_grid(harness)
    families = {}
    correctness: list[Mapping[str, Grade]] = []
    family_results = score_families(settings.seed, settings.cases)
    for name, (family, family_correctness, case_lines) in zip(FAMILIES, family_results, strict=True):
        families[name] = family
        harness.output.write(case_lines)
        correctness += family_correctness
        advance_progress()
    renaming = {
        field: sum(family["renaming"][field] for family in families.values())
        for field in ("verdicts", "changed")
    }
    results = {
        "seed": settings.seed,
        "cases_per_family": settings.cases,
        "conditions": conditions,
        "overall": summarize_policies(correctness),
        "families": families,
        "across_facts": score_across_facts(harness, settings.seed, settings.cases),
        "renaming": renaming,
        "own_data": custom_data,
        "arbiter": arbiter,
        "grid": grid,
    }
    return {"format": FORMAT_VERSION, "benchmark": "b3", "finding": build_finding(results), **results}
