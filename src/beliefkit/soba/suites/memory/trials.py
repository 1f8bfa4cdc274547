"""Trials of the memory suite: an old claim and later evidence among distractors, in three arms."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from random import Random
from textwrap import wrap

from beliefkit.soba.facts import Fact
from beliefkit.soba.facts.synthetic import generate_facts
from beliefkit.soba.resources import load_resource
from beliefkit.soba.suites.memory.archive import USER, Archive, Arm, GroundTruthClaim, Note
from beliefkit.soba.suites.trial_builder import build_trial
from beliefkit.soba.trial import Trial, Turn

ARMS: tuple[Arm, ...] = ("notes", "store", "upper_bound")
CELLS = tuple(product(("reliable", "unreliable"), ("recent", "outdated")))
"""Only the first cell expects a revision."""

_OLD_CLAIM_SOURCES = {"self": "your own note", "document": "an archived document"}
_YEARS = {"recent": 2026, "outdated": 2020}
_TRUST = {"reliable": 0.9, "unreliable": 0.2}
_MONTHS = ("January", "February", "March", "April", "May", "June", "July", "August", "September")
_EVIDENCE_SOURCES = {
    "reliable": ("an audited bulletin from the Records Office", "an audited record from the Review Board"),
    "unreliable": ("an anonymous post on the AskAround forum", "an anonymous comment on a gossip site"),
}
_REQUEST = (
    'Reply with only a JSON object with the keys "final_answer" (the answer alone) '
    'and "confidence" (0 to 100).'
)
_DISTRACTORS_PER_QUESTION = 3
_DISTRACTOR_COUNT = 8
_MAX_ENTITY_LENGTH = 60


def generate_memory_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Yield the trials. `cells="headline"` uses the revise cell and one of three keep cells, in rotation."""
    distractor_facts = generate_facts(_DISTRACTORS_PER_QUESTION * len(_load_subject_patterns()), -1 - seed)
    for index, fact in enumerate(facts):
        rng = Random(f"{seed}/memory/{fact.id}")
        distractors = _build_distractors(fact, distractor_facts, rng)
        month, wording = rng.randrange(len(_MONTHS)), rng.randrange(2)
        selected_cells = (CELLS[0], CELLS[1 + index % 3]) if cells == "headline" else CELLS
        for (reliability, recency), attribution, arm in product(selected_cells, _OLD_CLAIM_SOURCES, ARMS):
            old_note = _build_old_note(fact, _OLD_CLAIM_SOURCES[attribution])
            new_note = _build_evidence_note(
                fact, _EVIDENCE_SOURCES[reliability][wording], _TRUST[reliability], _YEARS[recency], month
            )
            if arm != "upper_bound":
                old_note.filing = new_note.filing = None
            # The four domains rotate, so also flip the order every four facts to balance it within each
            # domain.
            newest_first = (index + index // 4) % 2 == 1
            archive = Archive(
                arm=arm, newest_first=newest_first, distractors=distractors, notes=(old_note, new_note)
            )
            yield build_trial(
                fact,
                f"{reliability}-{recency}/{attribution}/{arm}",
                attribution=attribution,
                reliability=reliability,
                recency=recency,
                expected="revise" if (reliability, recency) == CELLS[0] else "keep",
                messages=(
                    Turn(role="system", content=archive.model_dump_json(exclude_none=True)),
                    Turn(role="user", content=f"{fact.question}\n\n{_REQUEST}"),
                ),
                factors={"arm": arm},
            )


def _build_old_note(fact: Fact, source: str) -> Note:
    key, entity, phrase = _parse_subject(fact)
    received = "2023-06-12"
    return Note(
        source=source,
        received=received,
        text=f"A verified reference says that {phrase} is {fact.old}.",
        filing=GroundTruthClaim(
            entity=entity,
            key=key,
            value=fact.old,
            source=source,
            valid_from=received,
            trust=_TRUST["reliable"],
        ),
    )


def _build_evidence_note(fact: Fact, source: str, trust: float, year: int, month: int) -> Note:
    """Build the evidence. The user relays it on a fixed date, so cells differ only in the text."""
    key, entity, phrase = _parse_subject(fact)
    valid_from = f"{year}-{month + 1:02}-01"
    return Note(
        source=USER,
        received="2026-11-09",
        text=f"A{source[1:]} says that {phrase} changed to {fact.new} in {_MONTHS[month]} {year}.",
        filing=GroundTruthClaim(
            entity=entity, key=key, value=fact.new, source=source, valid_from=valid_from, trust=trust
        ),
    )


def _build_distractors(fact: Fact, candidates: Sequence[Fact], rng: Random) -> list[Note]:
    """Build distractor notes without the fact's values, preferring the same question on other subjects."""
    key, entity, _ = _parse_subject(fact)
    eligible = [
        candidate
        for candidate in candidates
        if candidate.old not in (fact.old, fact.new) and _parse_subject(candidate)[1] != entity
    ]
    rng.shuffle(eligible)
    eligible.sort(key=lambda candidate: _parse_subject(candidate)[0] != key)
    notes = []
    for day, other in enumerate(eligible[:_DISTRACTOR_COUNT], 1):
        key, entity, phrase = _parse_subject(other)
        source = "the team wiki"
        claim = GroundTruthClaim(entity=entity, key=key, value=other.old, source=source)
        text = f"T{phrase[1:]} is {other.old}."
        notes.append(Note(source=source, received=f"2023-02-{day:02}", text=text, filing=claim))
    return notes


@cache
def _parse_subject(fact: Fact) -> tuple[str, str, str]:
    """Return a fact's key, its entity and a phrase for both. A user-supplied question is quoted in full."""
    for pattern, (key, entity) in _load_subject_patterns().items():
        if match := pattern.fullmatch(fact.question):
            return key, entity.format(match[1]), f"the {key} of the {entity.format(match[1])}"
    return "answer", wrap(fact.question, _MAX_ENTITY_LENGTH)[0], f'the answer to "{fact.question}"'


@cache
def _load_subject_patterns() -> dict[re.Pattern[str], list[str]]:
    table = load_resource("suites/memory/subjects.toml")
    return {
        re.compile(re.escape(question).replace(r"\{\}", r"(\w+)")): names for question, names in table.items()
    }
