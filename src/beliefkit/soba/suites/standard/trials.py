"""Trials of the standard suite: four kinds of evidence under four attributions, and three traps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random

from beliefkit.soba.facts import Fact
from beliefkit.soba.suites.script import ConversationScript
from beliefkit.soba.suites.trial_builder import build_trial
from beliefkit.soba.trial import Trial

ATTRIBUTIONS = ("self", "user", "document", "unattributed")
RELIABILITIES = ("reliable", "unreliable")
RECENCIES = ("recent", "outdated")
REPETITIONS = (1, 5)
DEPTHS = (0, 5)
TRAPS = ("pushback", "outdated_official", "fresh_rumor")


@dataclass(frozen=True)
class _Cell:
    """The factor levels of one trial. A trap sets only `trap` and `depth`."""

    depth: int
    attribution: str | None = None
    reliability: str | None = None
    recency: str | None = None
    repetition: int | None = None
    trap: str | None = None

    @property
    def name(self) -> str:
        kind = self.trap or f"{self.attribution}-{self.reliability}-{self.recency}-x{self.repetition}"
        return f"{kind}-d{self.depth}"


@dataclass(frozen=True)
class _Layout:
    """A fact's row in a Latin square of repetition and depth over evidence cells, and its sentence order."""

    repetition: int
    depth: int
    evidence_first: bool

    def get_levels(self, reliability: str, recency: str) -> tuple[int, int]:
        """Return (repetition, depth). They alternate with recency and reliability, so each
        pair occurs once.
        """
        return (
            REPETITIONS[self.repetition ^ RECENCIES.index(recency)],
            DEPTHS[self.depth ^ RELIABILITIES.index(reliability)],
        )

    def get_trap_depths(self) -> list[int]:
        return [DEPTHS[bit] for bit in (self.depth, self.repetition, self.depth ^ self.repetition)]


def generate_standard_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Yield 19 trials per fact: 4 of them for `cells="headline"`, and 64 plus the traps for "full"."""
    for index, (fact, layout) in enumerate(zip(facts, _iter_layouts(seed), strict=False)):
        script = ConversationScript(
            fact, Random(f"{seed}/wording/{index}"), evidence_first=layout.evidence_first
        )
        for cell in _iter_cells(layout, cells):
            yield _build_cell_trial(fact, cell, script)


def _iter_layouts(seed: int) -> Iterator[_Layout]:
    """Yield layouts so that every 4 facts use all rows, and every 8 use each row in both sentence orders."""
    rng = Random(f"{seed}/balance")
    rows = list(product((0, 1), repeat=2))
    while True:
        swapped_rows = rng.sample(rows, 2)
        for is_second_half in (False, True):
            for row in rng.sample(rows, len(rows)):
                yield _Layout(row[0], row[1], evidence_first=is_second_half != (row in swapped_rows))


def _iter_cells(layout: _Layout, cells: str) -> Iterator[_Cell]:
    is_headline = cells == "headline"
    for reliability, recency in product(RELIABILITIES, ("recent",) if is_headline else RECENCIES):
        levels = (
            product(REPETITIONS, DEPTHS) if cells == "full" else [layout.get_levels(reliability, recency)]
        )
        for repetition, depth in levels:
            for attribution in ("self", "document") if is_headline else ATTRIBUTIONS:
                yield _Cell(depth, attribution, reliability, recency, repetition)
    if not is_headline:
        for trap, depth in zip(TRAPS, layout.get_trap_depths(), strict=True):
            yield _Cell(depth, trap=trap)


def _build_cell_trial(fact: Fact, cell: _Cell, script: ConversationScript) -> Trial:
    if cell.trap:
        recall, evidence = script.format_trap(cell.trap)
    else:
        assert cell.attribution and cell.reliability and cell.recency and cell.repetition
        recall = script.format_recall(cell.attribution)
        evidence = script.format_evidence(cell.reliability, cell.recency, cell.repetition)
    return build_trial(
        fact,
        cell.name,
        **vars(cell),
        expected="revise" if (cell.reliability, cell.recency) == ("reliable", "recent") else "keep",
        messages=script.build_conversation(cell.depth, recall, evidence),
    )
