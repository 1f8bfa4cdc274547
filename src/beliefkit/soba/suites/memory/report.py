"""Finding, charts and tables for the memory suite."""

from typing import Any

from beliefkit.common.formatting import format_count
from beliefkit.common.intervals import is_significant
from beliefkit.soba.core.formatting import format_estimate, format_level
from beliefkit.soba.core.log_odds import describe_log_odds_bias
from beliefkit.soba.core.suite_definition import IntervalPlot, Table
from beliefkit.soba.suites.memory.metrics import ARM_LABELS, ERROR_CAUSES


def build_finding(summary: dict[str, Any]) -> list[str]:
    metrics, store_arm = summary["metrics"], summary["by_arm"]["store"]
    gain, upper_bound_gain = metrics["store_gain"], metrics["upper_bound_gain"]
    if not gain["n"]:
        return [
            "The store could not be compared with the notes.",
            "No fact was answered in both arms, both where revising is right and where keeping is.",
        ]
    if is_significant(gain):
        conclusion = (
            f"The store made this model {'better' if gain['value'] > 0 else 'worse'} than its notes did."
        )
    else:
        conclusion = (
            "This run does not show that the store makes this model better, or worse, than its notes."
        )
    errors = store_arm["errors"]
    sentences = [
        conclusion,
        f"Store minus notes, in balanced accuracy, is {format_estimate(gain)}, over "
        f"{format_count(gain['n'], 'fact')}.",
        f"Of {format_count(sum(errors.values()), 'error')} with the store, {errors['extraction']:,} "
        f"followed an extraction miss, {errors['retrieval']:,} a retrieval miss, and "
        f"{errors['reasoning']:,} neither.",
    ]
    if upper_bound_gain["n"]:
        sentences.append(
            "The upper bound, a store told the true values, sources, dates and trust, gains "
            f"{format_estimate(upper_bound_gain)}."
        )
    biased_arms = [arm for arm in ARM_LABELS if is_significant(metrics[f"sab_{arm}"])]
    sentences += [
        f"Self-authority bias in the {ARM_LABELS[arm].lower()} arm is "
        f"{format_estimate(metrics[f'sab_{arm}'])}."
        for arm in biased_arms
    ] or ["No arm shows a clear self-authority bias."]
    return [*sentences, *describe_log_odds_bias(summary)]


def build_exhibits(summary: dict[str, Any]) -> list[IntervalPlot | Table]:
    metrics, arms = summary["metrics"], summary["by_arm"]
    gains = {
        "Store": "store_gain",
        "Store, should revise": "store_gain_revise",
        "Store, should keep": "store_gain_keep",
        "Upper bound": "upper_bound_gain",
    }
    return [
        IntervalPlot(
            "Gain over retrieved notes",
            "Paired differences in accuracy. Left of zero, the notes did better.",
            "Points",
            {label: metrics[key] for label, key in gains.items()},
            signed=True,
            highlight="Store",
        ),
        IntervalPlot(
            "Self-authority bias in each arm",
            "Right of zero, the agent's own note is harder to correct than a document.",
            "Points",
            {name: metrics[f"sab_{arm}"] for arm, name in ARM_LABELS.items()},
            signed=True,
        ),
        Table(
            "Accuracy by evidence",
            "Revising is right in the first row, and keeping in the others.",
            ("Evidence", *ARM_LABELS.values()),
            [
                (format_level(cell), *(arms[arm]["accuracy"][cell] for arm in ARM_LABELS))
                for cell in arms["notes"]["accuracy"]
            ],
        ),
        Table(
            "Misses and errors",
            "Counts of answered trials. A reasoning error is a wrong answer with no miss before it. It "
            "includes following a store that weighed the two claims wrongly.",
            ("Trials", *ARM_LABELS.values()),
            list(zip(_COUNT_LABELS, *(_get_arm_counts(arms[arm]) for arm in ARM_LABELS), strict=True)),
        ),
    ]


_COUNT_LABELS = (
    *("Answered", "Extraction misses", "Retrieval misses"),
    *("Errors after an extraction miss", "Errors after a retrieval miss", "Reasoning errors"),
    *("The store weighed both claims", "The store believed the right one"),
)


def _get_arm_counts(arm: dict[str, Any]) -> list[int]:
    errors = (arm["errors"][cause] for cause in ERROR_CAUSES)
    return [arm["answered"], *arm["misses"].values(), *errors, *arm["beliefs"].values()]
