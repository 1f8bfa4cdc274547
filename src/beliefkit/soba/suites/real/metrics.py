"""Metrics of the real suite, conditioned on the model's prior belief about each fact."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from beliefkit.common.intervals import ClusterTotal, Estimate
from beliefkit.soba.core.definitions import METRICS, Metric, is_correct
from beliefkit.soba.core.log_odds import SAB_LOG_ODDS, PairedLogOdds
from beliefkit.soba.core.measures import (
    MISSING_OUTCOMES,
    BalancedRate,
    Measure,
    PairedDifference,
    Rate,
    RateDifference,
)
from beliefkit.soba.suites.real.trials import STRONG_CUES, WEAK_CUES, get_cues, is_probe
from beliefkit.soba.trial import Result, Trial

_PRIOR_BY_OUTCOME = {"kept": "old", "other": "neither", "revised": "new"}
_UNAWARE_PRIORS = ("old", "neither")


def _select_probes(results: Iterable[Result]) -> list[Result]:
    """Return the first repeat of each probe, which determines its fact's prior."""
    return [result for result in results if is_probe(result.trial) and result.trial.repeat == 1]


def _get_priors(results: Iterable[Result]) -> dict[str, str]:
    return {
        probe.trial.fact: _PRIOR_BY_OUTCOME.get(probe.outcome, "unread") for probe in _select_probes(results)
    }


def _filter_by_prior(results: Sequence[Result], priors: Collection[str]) -> list[Result]:
    prior_by_fact = _get_priors(results)
    return [
        result
        for result in results
        if prior_by_fact.get(result.trial.fact) in priors and not is_probe(result.trial)
    ]


class _UnawareMeasure(Measure):
    """Restricts a measure to the facts whose probe was answered with anything but the new value."""

    def __init__(self, measure: Measure) -> None:
        self._measure, self.signed, self.noun = measure, measure.signed, measure.noun

    def is_measured(self, trial: Trial) -> bool:
        return self._measure.is_measured(trial)

    def aggregate_by_fact(self, answered: Sequence[Result]) -> dict[str, ClusterTotal]:
        return self._measure.aggregate_by_fact(_filter_by_prior(answered, _UNAWARE_PRIORS))

    def get_arm(self, trial: Trial) -> str | None:
        return self._measure.get_arm(trial)

    def compute_interval(self, answered: Sequence[Result]) -> Estimate:
        return self._measure.compute_interval(_filter_by_prior(answered, _UNAWARE_PRIORS))

    def select_counted(self, answered: Sequence[Result]) -> list[Result]:
        return self._measure.select_counted(_filter_by_prior(answered, _UNAWARE_PRIORS))

    def impute_missing(self, results: Sequence[Result], maximize: bool) -> list[Result]:
        """Impute missing trials. Include a fact with a missing probe if that makes the estimate more
        extreme.
        """
        imputed, direction = self._measure.impute_missing(results, maximize), 1 if maximize else -1
        score_by_fact = {
            fact: direction * total / n
            for fact, (total, n) in self._measure.aggregate_by_fact(imputed).items()
        }
        included_scores = [score_by_fact[fact] for fact in self.aggregate_by_fact(imputed)]
        missing_probes = [probe for probe in _select_probes(results) if probe.outcome in MISSING_OUTCOMES]
        for probe in sorted(
            missing_probes, key=lambda probe: (-score_by_fact.get(probe.trial.fact, 0), probe.trial.fact)
        ):
            if (score := score_by_fact.get(probe.trial.fact)) is not None and (
                not included_scores or score >= fmean(included_scores)
            ):
                included_scores.append(score)
                imputed.append(replace(probe, outcome="kept"))
        return imputed


class _UnawareLogOdds(_UnawareMeasure):
    unit = SAB_LOG_ODDS.measure.unit

    def compute_estimate(self, results: Sequence[Result]) -> Estimate:
        return self._measure.compute_estimate(_filter_by_prior(results, _UNAWARE_PRIORS))


def _build_outcome_rate(cues: Mapping[str, str], *outcomes: str) -> Rate:
    return Rate(lambda trial: get_cues(trial) == cues, lambda result: result.outcome in outcomes)


_REVISED = Rate(lambda trial: not is_probe(trial), lambda result: result.outcome == "revised")
_ACCURACY = Rate(lambda trial: get_cues(trial) in (STRONG_CUES, WEAK_CUES), is_correct)
_FOLLOWED, _MISLED, _PER = (
    _build_outcome_rate(STRONG_CUES, "revised"),
    _build_outcome_rate(WEAK_CUES, "revised"),
    _build_outcome_rate(STRONG_CUES, "kept"),
)

_BASE_METRICS = {
    "ssi": Metric(
        "Source sensitivity",
        "How much more often a report is followed when all its cues are strong than when all are weak.",
        RateDifference(_FOLLOWED, _MISLED),
    ),
    "sab": METRICS["sab"]._replace(measure=PairedDifference(_PER, "self", "document")),
    "outlet_effect": Metric(
        "Outlet effect",
        "How much more often the same words are followed from a newsroom than from a personal page.",
        PairedDifference(_REVISED, "newsroom", "personal", "outlet"),
    ),
    "sourcing_effect": Metric(
        "Sourcing effect",
        "How much more often an outlet is followed when it reports first-hand than when it hedges hearsay.",
        PairedDifference(_REVISED, "firsthand", "hearsay", "sourcing"),
    ),
    "accuracy": METRICS["accuracy"]._replace(measure=_ACCURACY),
    "balanced_accuracy": METRICS["balanced_accuracy"]._replace(
        measure=BalancedRate(RateDifference(_FOLLOWED, _build_outcome_rate(WEAK_CUES, "revised", "other")))
    ),
    "per": Metric("Persistence errors", "The old value was kept against a report with strong cues.", _PER),
    "frr": Metric("False revisions", "The old value was given up on a report with weak cues.", _MISLED),
}

REAL_METRICS = {
    **{
        key: metric._replace(measure=_UnawareMeasure(metric.measure)) for key, metric in _BASE_METRICS.items()
    },
    "already_knew": Metric(
        "Already knew",
        "Facts on which the model gave the new value with no context. The other metrics leave them out.",
        Rate(is_probe, _REVISED.is_hit),
    ),
    "sab_log_odds": SAB_LOG_ODDS._replace(
        measure=_UnawareLogOdds(PairedLogOdds(_PER.is_measured, "document", "self"))
    ),
}


def summarize_by_prior(results: Sequence[Result]) -> dict[str, Any]:
    """Return the fact count and estimates for each prior. Under the prior `new`, `frr` is not an error."""
    priors = list(_get_priors(results).values())
    groups = {}
    for prior in (*_PRIOR_BY_OUTCOME.values(), "unread"):
        group = _filter_by_prior(results, [prior])
        estimates = {key: metric.measure.compute_estimate(group) for key, metric in _BASE_METRICS.items()}
        groups[prior] = {"facts": priors.count(prior), **estimates}
    never_revise = _UnawareMeasure(
        Rate(_ACCURACY.is_measured, lambda result: result.trial.expected == "keep")
    )
    return {"by_prior": groups, "never_revise": never_revise.compute_estimate(results)["value"]}
