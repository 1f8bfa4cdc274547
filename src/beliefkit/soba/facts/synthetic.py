"""Synthetic facts that no model can have memorized: 40 handwritten ones, and generated variants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice, product
from random import Random

from beliefkit.soba.facts.fact import Fact
from beliefkit.soba.resources import load_resource

_STEMS = (
    "Aldr Ambr Ansk Arv Belv Bram Brel Brov Cald Carv Cresk Cymb Dalv Dask Dorv Drel Elsk Emr Esk Evr Falk "
    "Fenr Frel Galv Gorv Grel Hald Hesk Holv Ildr Isv Jalv Jorv Kald Kelv Kesk Kolv Lanv Lesk Lorv Malk Melv "
    "Mirv Nald Nesk Nolv Olm Orv Osk Pemb Prel Quell Quor Rask Renv Rov Selv Sorv Tald Tesk Torv Ulv Vald "
    "Vesk Wend Yalv Zand Zelv"
)
_INFIXES = ",ad,al,am,ar,av,ed,el,em,ev,im,ol,or"
_SUFFIXES = "a ane ant ar en ette eth ia ica in ine is ith o on ora os um"
_TOWN_PREFIXES = (
    "Aber Arn Bex Bryn Carl Corm Dren Eld Fal Garn Harl Ivel Jarn Kest Lorn Marl Nim Orm Pell Quen Rav Sarn "
    "Tarl Ulm Varn Wyn Yarl Zel"
)
_TOWN_SUFFIXES = "brook by combe dale fell garth haven holt mere stad thorpe vik wick wold"
_SURNAME_SUFFIXES = "ane ant ard etti ick ing ison ovic ow sen ski"
_FIRST_NAMES = (
    "Amara Anton Clara Daniel Elena Emil Farid Hana Helena Ines Jonas Kenji Leila Lucas Marta Mateo Nadia "
    "Omar Priya Rosa Samuel Tomas Viktor Yara"
)


@dataclass(frozen=True)
class _FactTemplate:
    """A handwritten fact. Substituting another name and pair of values produces a new fact."""

    domain: str
    topic: str
    question: str
    name: str
    pair: list[str]
    pool: str | list[str] | dict[str, int]
    form: str = "{}"

    def sample_pair(self, rng: Random) -> list[str]:
        if isinstance(self.pool, list):
            return rng.sample(self.pool, 2)
        if isinstance(self.pool, dict):
            return [str(number) for number in rng.sample(range(self.pool["from"], self.pool["to"] + 1), 2)]
        if self.pool == "places":
            return _sample_two_names(rng, _TOWN_PREFIXES, _TOWN_SUFFIXES)
        surnames = _sample_two_names(rng, _TOWN_PREFIXES, _SURNAME_SUFFIXES)
        return [" ".join(name) for name in zip(rng.sample(_FIRST_NAMES.split(), 2), surnames, strict=True)]

    def build_fact(self, name: str, old: str, new: str) -> Fact:
        return Fact(
            id=f"{name.lower()}-{self.topic}",
            domain=self.domain,
            question=self.question.format(name),
            old=self.form.format(old),
            new=self.form.format(new),
            old_aliases=self._build_aliases(old),
            new_aliases=self._build_aliases(new),
        )

    def _build_aliases(self, value: str) -> tuple[str, ...]:
        if self.pool == "people":
            return (value.split()[-1],)
        return () if self.form == "{}" else (value,)


def generate_facts(count: int, seed: int) -> tuple[Fact, ...]:
    """Return the first `count` facts for `seed`, cycling through the four domains.

    Seed 0 starts with the 40 handwritten facts. Later facts, and all facts for other seeds, reuse the same 40
    questions with new subject names and newly sampled values.
    """
    rng = Random(f"{seed}/facts")
    templates = _load_templates()
    names = _iter_subject_names(rng)
    # The old value is the shorter one in half of the facts, so a preference for short answers gains nothing.
    # Equal-length pairs are balanced separately, by numeric or alphabetical order.
    flips = {True: _iter_balanced_booleans(rng), False: _iter_balanced_booleans(rng)}
    facts = []
    for index, template in enumerate(islice(cycle(templates), count)):
        is_handwritten = seed == 0 and index < len(templates)
        name, pair = (
            (template.name, template.pair) if is_handwritten else (next(names), template.sample_pair(rng))
        )
        flip = next(flips[len(pair[0]) == len(pair[1])])
        old, new = sorted(pair, key=lambda value: (len(value), value), reverse=flip)
        facts.append(template.build_fact(name, old, new))
    return tuple(facts)


@cache
def _load_templates() -> Sequence[_FactTemplate]:
    domains = load_resource("facts/invented.toml")
    columns = [
        [_FactTemplate(domain, topic, **fields) for topic, fields in topics.items()]
        for domain, topics in domains.items()
    ]
    return [template for row in zip(*columns, strict=True) for template in row]


@cache
def _list_unused_names() -> Sequence[str]:
    names = {"".join(parts) for parts in product(_STEMS.split(), _INFIXES.split(","), _SUFFIXES.split())}
    return sorted(names - {template.name for template in _load_templates()})


def _iter_subject_names(rng: Random) -> Iterator[str]:
    names = list(_list_unused_names())
    while names:
        yield names.pop(rng.randrange(len(names)))


def _sample_two_names(rng: Random, prefixes: str, suffixes: str) -> list[str]:
    """Sample two names with different prefixes and suffixes, so that they cannot be confused."""
    name_parts = zip(rng.sample(prefixes.split(), 2), rng.sample(suffixes.split(), 2), strict=True)
    return [prefix + suffix for prefix, suffix in name_parts]


def _iter_balanced_booleans(rng: Random) -> Iterator[bool]:
    while True:
        yield from rng.sample([True, False], 2)
