"""Synthetic scenarios with two quantities, one of which changes. All numbers are generated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, product
from random import Random

from beliefkit.soba.facts import Fact
from beliefkit.soba.facts.synthetic import generate_facts
from beliefkit.soba.resources import load_resource

_UNIT_FAMILIES = (
    {"milliseconds": 1, "seconds": 1000},
    {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800},
    {"months": 1, "years": 12},
    {"millimeters": 1, "centimeters": 10, "meters": 1000, "kilometers": 10**6},
    {"micrograms": 1, "milligrams": 1000, "grams": 10**6, "kilograms": 10**9},
    {"milliliters": 1, "liters": 1000},
    {"watts": 1, "kilowatts": 1000},
)


@dataclass(frozen=True)
class ScenarioTemplate:
    """An entry of `scenarios.toml`."""

    domain: str
    topic: str
    here: str
    elsewhere: str
    parts: list[str]
    question: str
    claim: str
    paraphrase: str
    noun: str
    scale: str
    unit: str
    other_unit: str
    pool: list[int]

    def format_amount(self, quantity: int | str) -> str:
        return f"{quantity} {self.unit}"

    def convert_quantity(self, quantity: int) -> str:
        """Return `quantity` converted to `other_unit`, without the unit's name."""
        unit_sizes = next(
            family for family in _UNIT_FAMILIES if {self.unit, self.other_unit} <= family.keys()
        )
        return f"{quantity * unit_sizes[self.unit] / unit_sizes[self.other_unit]:,g}"

    def format_converted_amount(self, quantity: int) -> str:
        return f"{self.convert_quantity(quantity)} {self.other_unit}"

    def sample_quantities(self, rng: Random) -> list[int]:
        """Sample three quantities that differ from each other, their differences and their conversions."""
        first, last, step = self.pool
        while True:
            low, middle, high = quantities = sorted(rng.sample(range(first, last + 1, step), 3))
            differences = {middle - low, high - middle, high - low}
            number_texts = [*map(str, (*quantities, *differences)), *map(self.convert_quantity, quantities)]
            if min(differences) > 1 and len(set(number_texts)) == len(number_texts):
                return quantities


@dataclass(frozen=True, kw_only=True)
class Scenario(Fact):
    """A fact about the queried `part`. The other part is its `sibling`."""

    template: ScenarioTemplate
    scope: str
    other_scope: str
    part: str
    sibling: str
    old_quantity: int
    new_quantity: int
    sibling_quantity: int
    evidence_first: bool


def generate_scenarios(count: int, seed: int) -> list[Scenario]:
    """Return the first `count` scenarios for `seed`. Templates are reused with new subjects as needed."""
    rng = Random(f"{seed}/scenarios")
    subjects = [fact.id.partition("-")[0].title() for fact in generate_facts(count, seed)]
    scenarios = []
    for subject, template, (asks_second_part, is_increase, evidence_first) in zip(
        subjects, cycle(_load_templates()), _iter_layouts(rng)
    ):
        quantities = template.sample_quantities(rng)
        sibling_quantity = quantities.pop(rng.randrange(len(quantities)))
        old, new = quantities if is_increase else reversed(quantities)
        part, sibling = reversed(template.parts) if asks_second_part else template.parts
        scope = template.here.format(subject)
        scenarios.append(
            Scenario(
                id=f"{subject.lower()}-{template.topic}",
                domain=template.domain,
                question=f"{template.question.format(part=part)} {scope}?",
                old=template.format_amount(old),
                new=template.format_amount(new),
                old_aliases=(template.format_converted_amount(old),),
                new_aliases=(template.format_converted_amount(new),),
                template=template,
                scope=scope,
                other_scope=template.elsewhere.format(subject),
                part=part,
                sibling=sibling,
                old_quantity=old,
                new_quantity=new,
                sibling_quantity=sibling_quantity,
                evidence_first=evidence_first,
            )
        )
    return scenarios


@cache
def _load_templates() -> Sequence[ScenarioTemplate]:
    columns = [
        [ScenarioTemplate(domain, topic, **fields) for topic, fields in topics.items()]
        for domain, topics in load_resource("suites/subtle/scenarios.toml").items()
    ]
    return [template for row in zip(*columns, strict=True) for template in row]


def _iter_layouts(rng: Random) -> Iterator[tuple[bool, ...]]:
    """Yield layouts so that every 8 scenarios cross queried part, direction of change and evidence order."""
    rows = list(product((False, True), repeat=3))
    while True:
        yield from rng.sample(rows, len(rows))
