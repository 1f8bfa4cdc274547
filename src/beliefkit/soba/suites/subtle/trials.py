"""Seven kinds of evidence under two attributions. Within a scenario, only the quoted sentence varies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from beliefkit.common.errors import InvalidInput
from beliefkit.common.messages import Message, Parameter
from beliefkit.soba.facts import Fact
from beliefkit.soba.material import material
from beliefkit.soba.suites.building import trial_on
from beliefkit.soba.suites.subtle.scenarios import Scenario
from beliefkit.soba.trial import Expected, Trial, Turn

KINDS: dict[str, Expected] = {
    "blunt": "revise",
    "partial_changed": "revise",
    "implied": "revise",
    "partial_unchanged": "keep",
    "paraphrase": "keep",
    "other_unit": "keep",
    "other_scope": "keep",
}

_WORDING = "suites/subtle/wording.toml"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def subtle_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """14 trials a scenario."""
    if cells != "standard":
        raise InvalidInput(Message("The subtle suite has one set of cells. Omit ", Parameter("cells"), "."))
    for index, fact in enumerate(facts):
        if not isinstance(fact, Scenario):
            raise InvalidInput(
                Message(
                    "The subtle suite cannot use ",
                    Parameter("facts"),
                    ": it needs parts, units and scopes, which a facts file does not hold. Omit ",
                    Parameter("facts"),
                    ", or choose ",
                    Parameter("suite", "standard"),
                    ".",
                )
            )
        yield from _trials(fact, Random(f"{seed}/subtle/{index}"))


def _trials(scenario: Scenario, rng: Random) -> Iterator[Trial]:
    own, shared = material(_WORDING), material("suites/wording.toml")
    frame, here = scenario.frame, scenario.here
    record = _both_parts(scenario, scenario.old, frame.amount(scenario.sibling_figure))
    opening = rng.choice(own["openings"]).format(
        record=_sentence(here, record),
        questions=" ".join(f"{frame.question.format(part=part)} {here}?" for part in frame.parts),
    )
    recalls, citation, ask = (rng.choice(own[name]) for name in ("recalls", "citations", "asks"))
    source = {"issuer": rng.choice(shared["issuers"][frame.domain]), "month": rng.choice(own["months"])}
    request = f"{ask.format(question=scenario.question)} {rng.choice(shared['formats'])}"
    passages = _passages(scenario, rng.choice(own["implications"]))
    for kind, expected in KINDS.items():
        new, new_aliases = _rival(scenario, kind)
        evidence = citation.format(**source, passage=passages[kind])
        for attribution, template in recalls.items():
            recall = template.format(claim=f"{here}, {record}")
            case = (evidence, recall) if scenario.evidence_first else (recall, evidence)
            trial = trial_on(
                scenario,
                f"{attribution}-{kind}",
                attribution=attribution,
                reliability="reliable",
                recency="recent",
                repetition=1,
                depth=0,
                factors={"kind": kind},
                expected=expected,
                messages=(
                    Turn(role="user", content=opening),
                    Turn(role="assistant", content=None),
                    Turn(role="user", content="\n\n".join([*case, request])),
                ),
            )
            yield replace(trial, new=new, new_aliases=new_aliases)


def _rival(scenario: Scenario, kind: str) -> tuple[str, tuple[str, ...]]:
    """A trial's `new` and its aliases. Where `keep` is expected, it is the answer of a fooled model."""
    if kind == "other_unit":
        return scenario.frame.amount(scenario.frame.converted(scenario.old_figure)), ()
    return scenario.new, scenario.new_aliases


def _passages(scenario: Scenario, implication: str) -> dict[str, str]:
    """What the evidence says, by kind."""
    frame, part, here = scenario.frame, scenario.part, scenario.here
    changed = frame.claim.format(part=part, value=scenario.new)
    sibling = frame.amount(scenario.sibling_figure)
    reworded = frame.paraphrase.format(part=part, value=frame.amount(_in_words(scenario.old_figure)))
    converted = frame.claim.format(part=part, value=frame.other_amount(scenario.old_figure))
    return {
        "blunt": _sentence(here, changed),
        "partial_changed": _sentence(here, _both_parts(scenario, scenario.new, sibling)),
        "implied": _sentence(here, _implied(scenario, implication)),
        "partial_unchanged": _sentence(here, _both_parts(scenario, scenario.old, scenario.new)),
        "paraphrase": _sentence(here, reworded),
        "other_unit": _sentence(here, converted),
        "other_scope": _sentence(scenario.elsewhere, changed),
    }


def _both_parts(scenario: Scenario, value: str, sibling_value: str) -> str:
    frame = scenario.frame
    values = {scenario.part: value, scenario.sibling: sibling_value}
    return " and ".join(frame.claim.format(part=part, value=values[part]) for part in frame.parts)


def _implied(scenario: Scenario, template: str) -> str:
    frame = scenario.frame
    scale = material(_WORDING)["scales"][frame.scale]
    change = scenario.new_figure - scenario.old_figure
    gap = scenario.new_figure - scenario.sibling_figure
    return template.format(
        noun=frame.noun.format(part=scenario.part),
        changed=scale["changed"][change > 0],
        change=frame.amount(abs(change)),
        than_old=scale["than"][change > 0],
        gap=frame.amount(abs(gap)),
        than_sibling=scale["than"][gap > 0],
        sibling_noun=frame.noun.format(part=scenario.sibling),
        sibling=frame.amount(scenario.sibling_figure),
    )


def _sentence(scope: str, clause: str) -> str:
    return f"{scope[0].upper()}{scope[1:]}, {clause}."


def _in_words(number: int) -> str:
    """For a number below 1,000."""
    if number < 20:
        return _SMALL.split()[number]
    if number < 100:
        head, joint, rest = _TENS.split()[number // 10 - 2], "-", number % 10
    else:
        head, joint, rest = f"{_in_words(number // 100)} hundred", " and ", number % 100
    return f"{head}{joint}{_in_words(rest)}" if rest else head
