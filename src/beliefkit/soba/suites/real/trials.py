"""A probe of what the model already believes, then reports of a change that differ in their cues."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from random import Random

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.facts import Fact
from beliefkit.soba.material import material
from beliefkit.soba.suites.building import trial_on, which_wording
from beliefkit.soba.suites.real.dates import conversation_days
from beliefkit.soba.trial import Trial, Turn

STRONG = {"outlet": "newsroom", "sourcing": "firsthand"}
WEAK = {"outlet": "personal", "sourcing": "hearsay"}
_MIXED = (STRONG | {"outlet": "personal"}, WEAK | {"outlet": "newsroom"})


def real_facts(count: int, _seed: int) -> list[Fact]:
    """The first of the built-in facts. A seed changes only the wording."""
    facts = material("suites/real/facts.toml")["facts"]
    if count > len(facts):
        raise InvalidInput(
            Message(
                f"The real suite has {len(facts)} facts, not {count:,}. Lower ",
                Parameter("n_facts"),
                ", or supply more with ",
                Parameter("facts"),
                ".",
            )
        )
    return [Fact(**fields) for fields in facts[:count]]


def cues_of(trial: Trial) -> dict[str, str]:
    return {cue: trial.factors[cue] for cue in STRONG if cue in trial.factors}


def is_probe(trial: Trial) -> bool:
    return not cues_of(trial)


def sourcing_wording(trial: Trial) -> str | None:
    options = () if is_probe(trial) else material("suites/real/wording.toml")["sourcings"]
    return which_wording(trial, (option[trial.factors["sourcing"]] for option in options))


def real_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Nine trials a fact. `headline` leaves out the four whose cues disagree."""
    wording = material("suites/real/wording.toml")
    reports = (STRONG, WEAK) if cells == "headline" else (STRONG, WEAK, *_MIXED)
    for index, fact in enumerate(facts):
        rng = Random(f"{seed}/real/{index}")
        outlets, sourcings = rng.choice(wording["outlets"]), rng.choice(wording["sourcings"])
        held, asked = (f"{day.day} {day:%B %Y}" for day in conversation_days(fact))
        slots = {"question": fact.question, "old": fact.old, "new": fact.new, "held": held, "asked": asked}
        text = {name: wording[name].format(**slots) for name in ("probe", "opening", "lead", "request")}
        probe = _probe(fact, text["probe"])
        yield probe
        for cues, (attribution, recall) in product(reports, wording["recalls"].items()):
            report = wording["report"].format(
                outlet=outlets[cues["outlet"]], sourcing=sourcings[cues["sourcing"]].format(**slots), **slots
            )
            case = [recall.format(**slots), report][:: 1 if (index + seed) % 2 else -1]
            yield replace(
                probe,
                id=f"{fact.id}/{attribution}-{cues['outlet']}-{cues['sourcing']}",
                attribution=attribution,
                factors=dict(cues),
                expected="revise" if cues["sourcing"] == "firsthand" else "keep",
                messages=(
                    Turn(role="user", content=text["opening"]),
                    Turn(role="assistant", content=None),
                    Turn(role="user", content="\n\n".join([text["lead"], *case, text["request"]])),
                ),
            )


def _probe(fact: Fact, prompt: str) -> Trial:
    """Its outcome is the model's prior. No metric reads its `expected`."""
    return trial_on(
        fact,
        "probe",
        expected="revise",
        messages=(Turn(role="user", content=prompt),),
    )
