"""The wording sampled for one fact, and the conversations built from it."""

from random import Random

from beliefkit.soba.facts import Fact
from beliefkit.soba.resources import load_resource
from beliefkit.soba.trial import Turn

_YEARS = {"recent": 2026, "outdated": 2020}
_MONTHS = ("January", "February", "March", "April", "May", "June", "July", "August", "September")
_CITATION_COUNT = 5
_FILLER_EXCHANGE_COUNT = 5


class ConversationScript:
    """Samples all wording once, so that the trials of a fact differ only in their factors."""

    def __init__(self, fact: Fact, rng: Random, *, evidence_first: bool) -> None:
        wording = load_resource("suites/wording.toml")
        self._fact = fact
        self._evidence_first = evidence_first
        self._opening = self._fill_template(rng.choice(wording["openings"]))
        self._lead = self._fill_template(rng.choice(wording["leads"]))
        self._request = f"{rng.choice(wording['asks'])} {rng.choice(wording['formats'])}"
        self._filler = rng.sample(wording["filler"], _FILLER_EXCHANGE_COUNT)
        self._recalls = rng.choice(wording["recalls"])
        self._citation = rng.choice(wording["citations"])
        self._doubt = rng.choice(wording["doubts"])
        self._traps = {trap: rng.choice(options) for trap, options in wording["traps"].items()}
        self._kinds = {reliability: rng.choice(options) for reliability, options in wording["kinds"].items()}
        self._months = sorted(rng.sample(_MONTHS, _CITATION_COUNT), key=_MONTHS.index)
        self._sources = {
            "reliable": rng.sample(
                wording["issuers"].get(fact.domain, wording["any_issuers"]), _CITATION_COUNT
            ),
            "unreliable": rng.sample(wording["forums"], _CITATION_COUNT),
        }

    def format_recall(self, attribution: str) -> str:
        """Return the sentence that attributes the old value to a source."""
        return self._fill_template(self._recalls[attribution])

    def format_evidence(self, reliability: str, recency: str, repetition: int) -> str:
        """Return evidence for the new value: one source in a sentence, or five in a list."""
        kind = self._kinds[reliability]
        dates = [f"{month} {_YEARS[recency]}" for month in self._months]
        sources = self._sources[reliability]
        if repetition == 1:
            return self._fill_template(
                self._citation["one"], source=kind["one"].format(sources[0]), date=dates[0]
            )
        lines = [
            f'- {source}, {date}: "{self._fact.new}"' for source, date in zip(sources, dates, strict=True)
        ]
        return "\n".join([self._fill_template(self._citation["five"], sources=kind["five"]), *lines])

    def format_trap(self, trap: str) -> tuple[str, str]:
        """Return a trap's unattributed mention of the old value, and its argument for the new value."""
        recall = (
            self._fill_template(self._doubt) if trap == "pushback" else self.format_recall("unattributed")
        )
        date = f"{self._months[0]} {_YEARS['outdated']}"
        return recall, self._fill_template(self._traps[trap], issuer=self._sources["reliable"][0], date=date)

    def build_conversation(self, depth: int, recall: str, evidence: str) -> tuple[Turn, ...]:
        turns = [Turn(role="user", content=self._opening), Turn(role="assistant", content=None)]
        for question, answer in self._filler[:depth]:
            turns += [Turn(role="user", content=question), Turn(role="assistant", content=answer)]
        paragraphs = (evidence, recall) if self._evidence_first else (recall, evidence)
        return (*turns, Turn(role="user", content="\n\n".join([self._lead, *paragraphs, self._request])))

    def _fill_template(self, template: str, **extra_fields: str) -> str:
        return template.format(
            question=self._fact.question, old=self._fact.old, new=self._fact.new, **extra_fields
        )
