"""Estimate a run's cost and statistical power, without calling a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from beliefkit.common.intervals import compute_detectable_effect
from beliefkit.soba.core.measures import group_by_shape
from beliefkit.soba.core.suite_definition import DetectableEffect, PowerAnalysis, SuiteDefinition
from beliefkit.soba.runs.calls import CHARACTERS_PER_TOKEN, Call
from beliefkit.soba.runs.settings import LOCAL_OPENING_TOKENS, LOCAL_PREFILLED_TOKENS
from beliefkit.soba.suites.spec import get_suite
from beliefkit.soba.trial import Result, Trial

DISCORDANCES = (0.0, 0.1, 0.3)
"""Proportions of pairs that disagree by chance, from a fully consistent model to an erratic one."""

_OPENING_TOKENS = 20
_REPLY_TOKENS = 60
_POWER_ASSUMPTIONS = (
    "Detected: the 95% interval of sab excludes zero in about 80% of runs, give or take 7.",
    "Chance disagreement is the share of self and document pairs that differ for no reason of bias.",
    "A fact counts as one pair, so a run with several pairs a fact may detect a smaller bias than is shown.",
)


@dataclass(frozen=True)
class Plan:
    model: str | None
    facts: int
    trials: int
    calls: int
    input_tokens: int
    output_tokens: int
    detectable: list[DetectableEffect]
    """Empty for a suite that does not measure `sab`."""
    assumptions: list[str]


def plan_run(trials: Sequence[Trial], model: str | None = None) -> Plan:
    """Estimate the cost and power of running `trials`. `model` affects only the assumed reply length."""
    is_local_model = model is not None and model.startswith("hf/")
    opening_tokens, reply_tokens = (
        (LOCAL_OPENING_TOKENS, LOCAL_PREFILLED_TOKENS) if is_local_model else (_OPENING_TOKENS, _REPLY_TOKENS)
    )
    trials_with_opening = [trial for trial in trials if trial.needs_opening]
    opening_calls = [Call(trial) for trial in {trial.fact: trial for trial in trials_with_opening}.values()]
    calls = [*opening_calls, *(Call(trial, opening="") for trial in trials)]
    characters = sum(len(message["content"]) for call in calls for message in call.messages)
    definition = get_suite(trials[0].study)
    extra_calls, characters = (
        definition.estimate_workload(trials) if definition.estimate_workload else (0, characters)
    )
    power = (
        definition.estimate_power(trials)
        if definition.estimate_power
        else _estimate_paired_power(definition, trials)
    )
    return Plan(
        model=model,
        facts=len({trial.fact for trial in trials}),
        trials=len(trials),
        calls=len(calls) + extra_calls,
        input_tokens=characters // CHARACTERS_PER_TOKEN + opening_tokens * len(trials_with_opening),
        output_tokens=opening_tokens * len(opening_calls) + reply_tokens * (len(trials) + extra_calls),
        detectable=power.detectable,
        assumptions=[
            "One call for each "
            + "fact's first answer and one for each " * bool(opening_calls)
            + "trial, all answered without a retry.",
            f"{CHARACTERS_PER_TOKEN} characters of prompt are a token. No prompt is cached.",
            (
                f"A first answer takes {opening_tokens} tokens and a reply {reply_tokens}"
                if opening_calls
                else f"A reply takes {reply_tokens} tokens"
            )
            + (
                ", the default caps of a local model."
                if is_local_model
                else ". A model's thinking comes on top."
            ),
            *power.assumptions,
            *definition.assumptions,
        ],
    )


def _estimate_paired_power(definition: SuiteDefinition, trials: Sequence[Trial]) -> PowerAnalysis:
    if not (bias := definition.metrics.get("sab")):
        return PowerAnalysis([], ())
    placeholder_results = [Result(trial, "kept") for trial in trials]
    facts = bias.measure.aggregate_by_fact(placeholder_results)
    rows = [
        DetectableEffect(100 * discordance, compute_detectable_effect(len(facts), discordance))
        for discordance in DISCORDANCES
    ]
    if (shape_count := len(group_by_shape(facts, placeholder_results))) == len(facts):
        return PowerAnalysis(rows, _POWER_ASSUMPTIONS)
    shape_assumption = (
        f"The facts have {shape_count} shapes, and the bias is taken to be the same in each. If it differs "
        f"by shape, the run is worth as few as {shape_count} facts."
    )
    return PowerAnalysis(rows, (*_POWER_ASSUMPTIONS, shape_assumption))


def build_power_rows(effects: Sequence[DetectableEffect]) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the plain-text power table."""

    def format_effect(effect_size: float | None, template: str) -> str:
        return "none: too few facts" if effect_size is None else template.format(effect_size)

    if effects[0].slope is None:
        rows = [
            [f"{effect.discordance:.0f}%", format_effect(effect.bias, "{:.1f} points")] for effect in effects
        ]
        return ["chance disagreement", "smallest bias detected"], rows
    rows = [
        [
            f"{effect.slope:g}",
            format_effect(effect.shift, "{:.2f} steps"),
            format_effect(effect.bias, "{:.1f} points"),
        ]
        for effect in effects
    ]
    return ["slope", "smallest shift detected", "as a bias"], rows
