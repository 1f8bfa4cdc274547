"""The suite registry, and the specification of which trials to build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

from beliefkit.common.errors import InvalidInput, quote_value
from beliefkit.common.limits import SOBA_FACTS, SOBA_REPEATS
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.core.definitions import Metric
from beliefkit.soba.core.suite_definition import SuiteDefinition
from beliefkit.soba.facts import Fact
from beliefkit.soba.suites.standard import definition as standard
from beliefkit.soba.trial import Trial

SUITE_VERSION = 1
"""Increment when a spec's trials change, because replies to different wordings are not comparable."""

CELLS = ("standard", "headline", "full")


@dataclass(frozen=True)
class SuiteSpec:
    """All parameters that determine a list of trials."""

    suite: str = "standard"
    seed: int = 0
    n_facts: int | None = None
    """None selects the suite's default."""
    cells: str = "standard"
    facts: tuple[Fact, ...] | None = None
    """User-supplied facts, which replace the synthetic ones."""
    repeats: int = 1
    """Number of times that each trial is asked."""


SUITES = ("standard", "quick", "roles", "graded", "controlled", "subtle", "real", "memory")

_DEFAULT_SUITES = {"standard": standard.SUITE_DEFINITION, "quick": standard.QUICK_DEFINITION}
"""The suites whose stored trials have `study=None`."""


def get_suite(suite: str | None) -> SuiteDefinition:
    """Return the definition for a suite name or a `Trial.study` value, importing it on first use."""
    suite = "standard" if suite is None else suite
    if suite not in SUITES:
        raise InvalidInput(f"There is no suite {quote_value(suite)}. Choose from {', '.join(SUITES)}.")
    return (
        _DEFAULT_SUITES.get(suite)
        or import_module(f"beliefkit.soba.suites.{suite}.definition").SUITE_DEFINITION
    )


def get_suite_metrics(suite: str) -> Mapping[str, Metric]:
    """Return the metrics that apply to `suite`, in display order."""
    return get_suite(suite).metrics


def build_trials(spec: SuiteSpec) -> list[Trial]:
    """Build the trials, grouped by fact. Increasing `n_facts` does not change the earlier facts' trials."""
    definition = get_suite(spec.suite)
    if spec.cells not in CELLS:
        raise InvalidInput(f"There are no cells {quote_value(spec.cells)}. Choose from {', '.join(CELLS)}.")
    if spec.n_facts is not None and not 1 <= spec.n_facts <= SOBA_FACTS:
        raise InvalidInput(
            Message(Parameter("n_facts"), f" must be from 1 to {SOBA_FACTS:,}, not {spec.n_facts:,}.")
        )
    if not 1 <= spec.repeats <= SOBA_REPEATS:
        raise InvalidInput(
            Message(Parameter("repeats"), f" must be from 1 to {SOBA_REPEATS}, not {spec.repeats:,}.")
        )
    facts = _select_facts(spec, definition)
    if len(facts) * spec.repeats > SOBA_FACTS:
        raise InvalidInput(
            Message(
                f"{len(facts):,} facts, {spec.repeats} times each, are more than the {SOBA_FACTS:,} that a "
                "run can hold. Lower ",
                Parameter("n_facts"),
                " or ",
                Parameter("repeats"),
                ".",
            )
        )
    name = None if spec.suite in _DEFAULT_SUITES else spec.suite
    trials = [
        replace(trial, study=name) for trial in definition.generate_trials(facts, spec.seed, spec.cells)
    ]
    if spec.repeats == 1:
        return trials
    return [_build_repeat(trial, repeat) for trial in trials for repeat in range(1, spec.repeats + 1)]


def _build_repeat(trial: Trial, repeat: int) -> Trial:
    """Return a repeat of `trial`. The first keeps its id, so that a resumed run can add repeats."""
    trial_id = trial.id if repeat == 1 else f"{trial.id}#{repeat}"
    return replace(trial, id=trial_id, factors={**trial.factors, "repeat": str(repeat)})


def _select_facts(spec: SuiteSpec, definition: SuiteDefinition) -> Sequence[Fact]:
    if spec.facts is None:
        return definition.fact_factory(spec.n_facts or definition.n_facts, spec.seed)
    fact_count = len(spec.facts)
    if not 1 <= fact_count <= SOBA_FACTS:
        raise InvalidInput(f"Give from 1 to {SOBA_FACTS:,} facts, not {fact_count:,}.")
    if len({fact.id for fact in spec.facts}) < fact_count:
        raise InvalidInput("Two of the facts have the same id. Make each id unique.")
    if spec.n_facts is not None and spec.n_facts > fact_count:
        raise InvalidInput(
            Message(
                Parameter("n_facts"),
                f" is {spec.n_facts:,}, but the file has {fact_count:,} facts. Lower it, or add facts.",
            )
        )
    return spec.facts[
        : spec.n_facts or (definition.n_facts if definition is standard.QUICK_DEFINITION else fact_count)
    ]
