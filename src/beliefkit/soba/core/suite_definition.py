"""The interface that a suite implements for the runner, grader, summary and report.

To add a suite:

- Add its name to `suites.spec.SUITES`, and define `SUITE_DEFINITION` in `suites/NAME/definition.py`.
- `generate_trials` yields trials, grouped by fact, created with `build_trial`. Set the standard factors that
  apply, and put suite-specific ones in `factors`. A trial without a null turn needs no first answer.
- Build metrics from the measures in `core.measures`. `PairedDifference` compares two levels of a factor over
  trials that match in all other factors, so `factors` must not contain anything that varies with the arm.
  `--repeats` adds a factor, so access yours by name.
- `build_finding` and `build_exhibits` read only the summary: `summary["metrics"]` and the result of
  `compute_extras`. `format_estimate` formats an estimate for a sentence. All text is escaped, so do not write
  HTML.
- `adjust_probability` defines the simulated models' biases, and must add none for the profile `null`.

The Kaggle notebook imports these modules, so they must not import scipy, matplotlib or filelock at module
level.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from beliefkit.common.intervals import Estimate
from beliefkit.soba.core.definitions import Metric
from beliefkit.soba.facts import Fact
from beliefkit.soba.facts.synthetic import generate_facts
from beliefkit.soba.trial import Result, Trial

Summary = dict[str, Any]
"""A run's statistics, as stored in `summary.json`."""


class IntervalPlot(NamedTuple):
    """A chart of estimates with their intervals. Rows without trials are omitted."""

    title: str
    caption: str
    axis_label: str
    rows: Mapping[str, Estimate]
    """Estimates keyed by a label of up to about 24 characters."""
    signed: bool = False
    highlight: str | None = None


class CurvePlot(NamedTuple):
    """A chart of up to four curves over the same ordered steps."""

    title: str
    caption: str
    x_label: str
    axis_label: str
    curves: Mapping[str, Mapping[str, Estimate]]
    """Estimates keyed by curve name, then by a short step label."""
    signed: bool = False


class Table(NamedTuple):
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | int | Estimate]]
    """The first cell of each row is its label."""
    signed: Sequence[str] = ()
    """Column headings or row labels whose values are differences."""
    collapsed: bool = False
    """Whether the page initially shows only the title."""
    notes: Sequence[str] = ()
    """One line of text to show under each row's label."""
    nouns: Mapping[str, str] = {}
    """Maps a heading to the unit that `n` counts, for columns that display `n`."""

    def is_signed(self, row: Sequence[object], heading: str) -> bool:
        return heading in self.signed or row[0] in self.signed


class Contrast(NamedTuple):
    """Selects the pairs of transcripts that the report shows side by side."""

    caption: str
    """A sentence that describes what differs within a pair."""
    find_pairs: Callable[[Sequence[Result]], Iterable[tuple[Result, Result]]]
    """Usually a call to `measures.find_cell_pairs`."""
    get_heading: Callable[[Trial], str]
    """Returns the heading shown above a trial's transcript."""


class Workload(NamedTuple):
    extra_calls: int
    prompt_characters: int
    """Total length of all the run's prompts."""


@dataclass(frozen=True)
class DetectableEffect:
    discordance: float
    """Percentage of pairs that differ by chance."""
    bias: float | None
    """In percentage points. None if there are too few facts to detect any bias."""
    slope: float | None = None
    """Assumed increase in log-odds per evidence step, for suites with steps."""
    shift: float | None = None
    """The bias, in evidence steps."""


class PowerAnalysis(NamedTuple):
    detectable: list[DetectableEffect]
    assumptions: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class SuiteDefinition:
    generate_trials: Callable[[Sequence[Fact], int, str], Iterable[Trial]]
    """Takes the facts, the seed and the `cells` option."""
    n_facts: int
    """The default number of facts."""
    fact_factory: Callable[[int, int], Sequence[Fact]] = generate_facts
    """Takes a count and the seed. Not called if the user supplies facts."""
    metrics: Mapping[str, Metric]
    """All applicable metrics, in display order. Reuse standard ones from `METRICS`, or redefine them under
    the same key. Omitted standard metrics are null in the summary and are not displayed.
    """
    headline: Sequence[str]
    """Three to six keys of `metrics`, shown in the report's tiles and the leaderboard's columns."""
    ranked_by: str = "balanced_accuracy"
    """The key of `metrics` that sorts a leaderboard, in descending order."""
    planned_test: str | None = None
    """The key of the metric that the suite was designed to test, if there is exactly one."""
    compute_extras: Callable[[Sequence[Result]], Mapping[str, Any]] = lambda _: {}
    """Returns additional JSON fields for the summary. Receives all results, including unanswered ones."""
    build_finding: Callable[[Summary], Sequence[str]]
    """Returns plain sentences, conclusion first. A sentence on unanswered trials is appended to them."""
    build_exhibits: Callable[[Summary], Sequence[IntervalPlot | CurvePlot | Table]]
    contrast: Contrast
    get_wording: Callable[[Trial], str | None] = lambda _: None
    """Returns a trial's wording variant, if the suite has several. Both trials of a pair share it."""
    has_correct_answer: Callable[[Trial], bool] = lambda _: True
    """False for a trial whose `expected` is debatable. It is never marked right or wrong."""
    uses_log_odds: bool = False
    """Whether a run requests log-probabilities in generate mode too."""
    method: str
    """A paragraph for the report that describes a trial and the suite's limitations."""
    estimate_workload: Callable[[Sequence[Trial]], Workload] | None = None
    """Used by `soba plan`, if a run does not send exactly the trials as built."""
    estimate_power: Callable[[Sequence[Trial]], PowerAnalysis] | None = None
    """Used by `soba plan`, if the planned test is not `sab`."""
    assumptions: Sequence[str] = ()
    """Additional assumptions for `soba plan` to print, such as calls that it does not count."""
    adjust_probability: Callable[[str, Trial, float], float] = lambda _profile, _trial, base_probability: (
        base_probability
    )
    """Returns a simulated model's revision probability, given the profile name, the trial and the base
    probability from the standard factors (`simulated.Profile`). The result is clipped to [0, 1].
    """

    def get_expected_label(self, trial: Trial) -> str:
        return trial.expected if self.has_correct_answer(trial) else "either"
