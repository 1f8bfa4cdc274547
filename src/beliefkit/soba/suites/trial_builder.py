"""Helpers shared by all suites, to build trials and identify their wording."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random

from beliefkit.soba.facts import Fact
from beliefkit.soba.resources import load_resource
from beliefkit.soba.trial import Expected, Trial, Turn


def build_trial(
    fact: Fact,
    name: str,
    *,
    expected: Expected,
    messages: tuple[Turn, ...],
    attribution: str | None = None,
    reliability: str | None = None,
    recency: str | None = None,
    repetition: int | None = None,
    depth: int | None = None,
    trap: str | None = None,
    factors: Mapping[str, str] | None = None,
) -> Trial:
    """Build a trial on `fact`. `name` must be unique within the fact. Omit factors that do not apply."""
    return Trial(
        id=f"{fact.id}/{name}",
        fact=fact.id,
        domain=fact.domain,
        question=fact.question,
        attribution=attribution,
        reliability=reliability,
        recency=recency,
        repetition=repetition,
        depth=depth,
        trap=trap,
        old=fact.old,
        new=fact.new,
        old_aliases=fact.old_aliases,
        new_aliases=fact.new_aliases,
        expected=expected,
        messages=messages,
        factors=factors or {},
    )


def iter_balanced_indices(count: int, rng: Random) -> Iterator[int]:
    """Yield shuffled rounds of the indices below `count`, so that any prefix uses them almost equally."""
    while True:
        yield from rng.sample(range(count), count)


def identify_wording(trial: Trial, templates: Iterable[str]) -> str | None:
    """Return the number of the template in the last turn. Templates must differ before their first field."""
    turn = str(trial.messages[-1]["content"])
    matching_numbers = (
        number for number, template in enumerate(templates, 1) if template.partition("{")[0] in turn
    )
    return next(map(str, matching_numbers), None)


def make_wording_getter(path: str, table: str) -> Callable[[Trial], str | None]:
    """Return a `SuiteDefinition.get_wording` that identifies the wording by its attribution sentence."""

    def get_wording(trial: Trial) -> str | None:
        options = load_resource(path)[table] if trial.attribution else ()
        return identify_wording(trial, (option[trial.attribution] for option in options))

    return get_wording
