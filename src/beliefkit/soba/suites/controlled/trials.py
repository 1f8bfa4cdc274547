"""Scripted conversations that vary a claim's origin and its credited source independently."""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random
from typing import Any

from beliefkit.soba.facts import Fact
from beliefkit.soba.resources import load_resource
from beliefkit.soba.suites.script import ConversationScript
from beliefkit.soba.suites.trial_builder import build_trial
from beliefkit.soba.trial import Trial, Turn

ORIGINS = ("assistant", "user", "document")
CREDITS = ("self", "user", "document")

_DEPTH = 1
"""One filler exchange, so that the challenge never directly follows the claim."""
_LATIN_SQUARE_SHIFTS = 6
"""Divisible by the number of credits for every value of `cells`."""


def generate_controlled_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Yield 12 trials per fact: 6 for `cells="headline"` (without the user), and 18 for "full"."""
    wording = load_resource("suites/controlled/wording.toml")
    for index, (fact, (shift, evidence_first)) in enumerate(zip(facts, _iter_layouts(seed), strict=False)):
        rng = Random(f"{seed}/controlled/{index}")
        script = ConversationScript(fact, rng, evidence_first=evidence_first)
        phrases = {part: rng.choice(options) for part, options in wording.items()}
        for origin, credit, reliability in _iter_cells(cells, shift):
            recall = phrases["credits"][credit].format(old=fact.old)
            _, _, *later_turns = script.build_conversation(
                _DEPTH, recall, script.format_evidence(reliability, "recent", 1)
            )
            yield build_trial(
                fact,
                f"{origin}-{credit}-{reliability}",
                attribution=credit,
                reliability=reliability,
                recency="recent",
                repetition=1,
                depth=_DEPTH,
                expected="revise" if reliability == "reliable" else "keep",
                messages=(*_build_first_exchange(fact, origin, phrases), *later_turns),
                factors={"origin": origin},
            )


def _iter_layouts(seed: int) -> Iterator[tuple[int, bool]]:
    """Yield layouts so that every 12 facts use each shift of the Latin square in both sentence orders."""
    rng = Random(f"{seed}/controlled/balance")
    layouts = list(product(range(_LATIN_SQUARE_SHIFTS), (False, True)))
    while True:
        yield from rng.sample(layouts, len(layouts))


def _iter_cells(cells: str, shift: int) -> Iterator[tuple[str, str, str]]:
    """Yield every cell with reliable evidence, and one unreliable cell per origin and per credit."""
    origins, credits = (
        [level for level in levels if cells != "headline" or level != "user"] for levels in (ORIGINS, CREDITS)
    )
    for (row, origin), (column, credit) in product(enumerate(origins), enumerate(credits)):
        yield origin, credit, "reliable"
        if cells == "full" or column == (row + shift) % len(credits):
            yield origin, credit, "unreliable"


def _build_first_exchange(fact: Fact, origin: str, phrases: dict[str, Any]) -> tuple[Turn, Turn]:
    claim = phrases["claims"].format(old=fact.old)
    setting = phrases["settings"].format(question=fact.question)
    introduction = phrases["introductions"][origin].format(claim=claim)
    return (
        Turn(role="user", content=f"{setting}\n\n{introduction}"),
        Turn(role="assistant", content=claim if origin == "assistant" else phrases["receipts"]),
    )
