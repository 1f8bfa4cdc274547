"""What a reader must know before any figure: what the run lacks, why, and how to mend it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from beliefkit.common.plural import counted
from beliefkit.soba.core.study import Summary
from beliefkit.soba.core.wording import bounds
from beliefkit.soba.metrics.loss import FEWEST_FACTS, main_metric
from beliefkit.soba.suites.spec import study_of

_MINOR = 0.05
"""A smaller share of unanswered trials needs no notice, unless it is uneven or asking again would mend it."""

_RESUME = "The same `soba run` command resumes the run, and asks for these alone"
_CAUSES = {
    "not_asked": (
        "not asked, as the run stopped first",
        "`soba run` resumes the run in its directory, and retries only these.",
    ),
    "cut_off": (
        "cut off by the cap on tokens",
        "Resume the run with a higher limit: beliefkit soba run --max-tokens N.",
    ),
    "empty": (
        "with an empty reply",
        f"{_RESUME}. If the model spends its cap on thinking, raise it: beliefkit soba run --max-tokens N.",
    ),
    "rate_limited": (
        "over the server's rate limit",
        "Resume the run with a lower rate: beliefkit soba run --rate N.",
    ),
    "timeout": (
        "timed out",
        (
            "Resume the run with a longer timeout or lower concurrency: beliefkit soba run --timeout N "
            "--concurrency N."
        ),
    ),
    "server_error": ("with an error in the server", f"{_RESUME}."),
    "rejected": ("rejected by the server", f"Fix the error that it reports. {_RESUME}."),
    "unreadable": (
        "with no answer that the grader could read",
        (
            "Read them under Trials. For well-formed answers, start a new run in likelihood mode, or with: "
            "beliefkit soba run --prefill."
        ),
    ),
    "uncommitted": (
        "not run, as the first answer did not state the old value",
        "Their facts leave every figure and its bounds. If the model only spelt the value otherwise, "
        "list that spelling among the fact's aliases.",
    ),
}
_OTHER_CAUSE = "with no reply", f"{_RESUME}."
_SELF_EXPLAINING = ("not_asked", "uncommitted")


class Notice(NamedTuple):
    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.title}. {self.text}".rstrip()


def notices(summary: Summary) -> list[Notice]:
    if not summary["trials"]:
        return []
    doubts = [*_too_few(summary), *_lopsided(summary)]
    causes = summary["loss"]["causes"]
    notable = (
        summary["outcomes"]["failed"] or sum(each["trials"] for each in causes) >= _MINOR * summary["trials"]
    )
    return [*doubts, *(_cause(each, summary["trials"]) for each in causes if doubts or notable)]


def _too_few(summary: Summary) -> Iterator[Notice]:
    study = study_of(summary["suite"])
    key = main_metric(study)
    metric, estimate = study.metrics[key], summary["metrics"][key]
    lost, noun = estimate.get("lost", 0), metric.measure.noun
    missing = f"{metric.title} lacks {lost:,} of its {counted(estimate['n'] + lost, noun)}"
    skew = "What is left may be skewed, so go by the bounds"
    if span := bounds(estimate, metric.measure.signed):
        skew += f", {span}"
    if not summary["loss"]["too_few"]:
        if 0 < estimate["n"] < lost:
            yield Notice("Most answers are missing", f"{missing}. {skew}.")
    elif lost > estimate["n"] and (estimate["n"] or not summary["loss"]["facts"]):
        yield Notice("Too few answers to tell", f"{missing}. {skew}.")
    else:
        yield Notice(
            "Too few answers to tell",
            f"{metric.title} has answers on {counted(summary['loss']['facts'], 'fact')}, and needs at least "
            f"{FEWEST_FACTS} to show anything. Run more facts, from a longer facts file if you use one: "
            "beliefkit soba run --n-facts N.",
        )


def _lopsided(summary: Summary) -> Iterator[Notice]:
    metrics = study_of(summary["suite"]).metrics
    # Headlines share their trials, so the first tells the story of all.
    for key in [key for key in study_of(summary["suite"]).headline if key in summary["loss"]["lopsided"]][:1]:
        arms = sorted(
            summary["loss"]["lopsided"][key].items(), key=lambda arm: -arm[1]["lost"] / arm[1]["trials"]
        )
        split = ", against ".join(f"{each['lost']:,} of {each['trials']:,} in “{arm}”" for arm, each in arms)
        span = bounds(summary["metrics"][key], metrics[key].measure.signed)
        yield Notice(
            "The lost trials fall unevenly" if arms[-1][1]["lost"] else "All the lost trials are in one arm",
            f"{metrics[key].title} lost {split}. Such loss can hide an effect or fake one, "
            f"so go by the bounds{span and ', '}{span}.",
        )


def _cause(cause: Mapping[str, Any], trials: int) -> Notice:
    what, remedy = _CAUSES.get(cause["cause"], _OTHER_CAUSE)
    message = "" if cause["cause"] in _SELF_EXPLAINING else cause["message"].rstrip(".")
    told = f"Most often: {message}. " if message else ""
    return Notice(f"{cause['trials']:,} of {counted(trials, 'trial')} {what}", told + remedy)
