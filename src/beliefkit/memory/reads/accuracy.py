"""Estimate the share of disputed beliefs that are right, from the rulings on a random sample."""

from collections import defaultdict
from collections.abc import Sequence

from beliefkit.api.results import Accuracy
from beliefkit.common.intervals import compute_prediction_interval
from beliefkit.memory.repository.facts import FactLoader
from beliefkit.memory.repository.namespace import NamespaceSession
from beliefkit.memory.repository.samples import FROM_ALL_KEYS, count_population, iter_sampled_rulings


def estimate_accuracy(namespace: NamespaceSession) -> tuple[Accuracy, dict[str, Accuracy]]:
    """Return the estimate for all keys, and for each key that has disputed or sampled facts."""
    population = count_population(namespace)
    rulings = list(iter_sampled_rulings(FactLoader(namespace)))
    outcomes_by_key: dict[str, list[bool]] = defaultdict(list)
    for ruling in rulings:
        outcomes_by_key[ruling.fact.key].append(ruling.is_upheld)
    keys = sorted(population.keys() | outcomes_by_key.keys())
    # A sample of one key would give that key too much weight among several.
    outcomes = [r.is_upheld for r in rulings if r.population == FROM_ALL_KEYS or len(keys) == 1]
    return _build_accuracy(outcomes, sum(population.values())), {
        key: _build_accuracy(outcomes_by_key[key], population.get(key, 0)) for key in keys
    }


def _build_accuracy(outcomes: Sequence[bool], belief_count: int) -> Accuracy:
    counts = {"beliefs": belief_count, "sampled": len(outcomes), "upheld": sum(outcomes)}
    if not (outcomes and belief_count):
        return Accuracy(**counts, share=None, low=None, high=None)
    low, high = compute_prediction_interval(sum(outcomes), len(outcomes), belief_count)
    share = sum(outcomes) / len(outcomes)
    return Accuracy(**counts, share=round(share, 3), low=round(low, 3), high=round(high, 3))
