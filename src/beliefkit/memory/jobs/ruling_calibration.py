"""Refit a namespace's calibration to its sampled rulings."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from beliefkit.memory.core.comparators import ListComparator
from beliefkit.memory.core.ruling_calibration import Observation, encode_pattern
from beliefkit.memory.core.values import encode_json
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.refresh import is_refreshable
from beliefkit.memory.repository.samples import SampledRuling, iter_sampled_rulings, save_calibration

if TYPE_CHECKING:
    from beliefkit.memory.jobs.reconciliation import LearnedFacts


def update_calibration(namespace: NamespaceSession, learned: "LearnedFacts | None" = None) -> None:
    """Fit with the records of `learned`, or the stored ones. The caller must hold the namespace lock."""
    rulings: Iterable[SampledRuling]
    if not is_refreshable(namespace):
        rulings = ()
    elif learned:
        rulings = iter_sampled_rulings(
            FactLoader(namespace, parameters=learned.parameters),
            lambda fact: learned.find_fact_credits(fact) or {},
        )
    else:
        rulings = iter_sampled_rulings(FactLoader(namespace))
    if observations := list(_iter_observations(rulings)):
        from beliefkit.memory.learning.ruling_calibration import fit_calibration

        save_calibration(namespace, encode_json(list(fit_calibration(observations))))
    else:
        save_calibration(namespace, None)


def _iter_observations(rulings: Iterable[SampledRuling]) -> Iterator[Observation]:
    """Yield the rulings on beliefs that won a vote between single values, which are those calibrated."""
    for fact, _, evaluation, is_upheld in rulings:
        decision, vote_counts = evaluation.decision, [len(entry["votes"]) for entry in evaluation.weights]
        is_single_value = not (fact.schema.many or isinstance(fact.schema.comparator, ListComparator))
        if is_single_value and len(vote_counts) > 1 and decision and decision.decided_by == "score":
            pattern = encode_pattern(vote_counts[0], sum(vote_counts[1:]))
            probability = (decision.probabilities or {})[decision.winner.value]
            yield Observation(fact.key, pattern, round(probability, 6), is_upheld)
