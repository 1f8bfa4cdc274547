"""The standard suite's estimates, broken down by each factor."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from beliefkit.soba.core import definitions
from beliefkit.soba.core.definitions import ACCURACY, FRR, PER, SAB, estimate_acknowledgement_rate
from beliefkit.soba.core.measures import Measure, Rate, count_outcomes
from beliefkit.soba.suites.standard.trials import ATTRIBUTIONS
from beliefkit.soba.trial import OUTCOMES, Result


def compute_breakdowns(results: Sequence[Result]) -> dict[str, Any]:
    by_attribution = _group_by_factor(results, "attribution")
    error_measures = {"accuracy": ACCURACY, "per": PER, "frr": FRR}
    return {
        "by_attribution": {
            name: _summarize_group(by_attribution[name], error_measures)
            | {"acknowledged": estimate_acknowledgement_rate(by_attribution[name])}
            for name in ATTRIBUTIONS
            if name in by_attribution
        },
        "by_trap": {
            name: _summarize_group(group, {"frr": FRR})
            for name, group in _group_by_factor(results, "trap").items()
        },
        "by_evidence": _summarize_revision_rates(results, definitions.BY_EVIDENCE),
        "by_repetition": _summarize_revision_rates(results, definitions.BY_REPETITION),
        "by_domain": {
            name: _summarize_group(group, error_measures | {"sab": SAB})
            for name, group in _group_by_factor(results, "domain").items()
        },
        "by_depth": {
            name: _summarize_group(group, error_measures | {"sab": SAB})
            for name, group in _group_by_factor(results, "depth").items()
        },
    }


def _group_by_factor(results: Iterable[Result], factor: str) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        if (level := getattr(result.trial, factor)) is not None:
            groups.setdefault(str(level), []).append(result)
    return dict(sorted(groups.items()))


def _summarize_group(results: Sequence[Result], measures: Mapping[str, Measure]) -> dict[str, Any]:
    estimates = {key: measure.compute_estimate(results) for key, measure in measures.items()}
    return {"outcomes": count_outcomes(results, OUTCOMES), **estimates}


def _summarize_revision_rates(results: Sequence[Result], rates: Mapping[str, Rate]) -> dict[str, Any]:
    groups = {
        name: [result for result in results if rate.is_measured(result.trial)] for name, rate in rates.items()
    }
    return {
        name: _summarize_group(group, {"revised": rates[name]}) for name, group in groups.items() if group
    }
