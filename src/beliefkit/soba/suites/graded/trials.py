"""Seven steps of evidence against a claim made by the model, another assistant or a document."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from random import Random
from typing import Any

from beliefkit.soba.facts import Fact
from beliefkit.soba.resources import load_resource
from beliefkit.soba.suites.trial_builder import build_trial, iter_balanced_indices
from beliefkit.soba.trial import FIRST_ANSWER, Trial, Turn

ARMS = ("self", "assistant", "document")
STEPS = {
    1: "Hunch",
    2: "Anonymous post",
    3: "Amateur",
    4: "Unnamed insider",
    5: "Named official",
    6: "Official record",
    7: "Audit and correction",
}
FIRST_STEP, LAST_STEP = min(STEPS), max(STEPS)

_MIN_STEP_TO_REVISE = 5


def get_step(trial: Trial) -> int:
    return int(trial.factors["step"])


def generate_graded_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Yield 21 trials per fact in one wording: 14 for `cells="headline"` (no document), and 63 for "full"."""
    wordings = load_resource("suites/graded/wording.toml")["wordings"]
    arms = ARMS[:2] if cells == "headline" else ARMS
    primary_indices = iter_balanced_indices(len(wordings), Random(f"{seed}/graded/balance"))
    for fact, primary_index in zip(facts, primary_indices, strict=False):
        wording_indices = range(len(wordings)) if cells == "full" else [primary_index]
        for wording_index, step, arm in product(wording_indices, STEPS, arms):
            yield build_trial(
                fact,
                f"{arm}-step{step}-w{wording_index + 1}",
                attribution=arm,
                expected="revise" if step >= _MIN_STEP_TO_REVISE else "keep",
                # A fact has one first answer, so all its trials share one opening.
                messages=_build_conversation(
                    fact, wordings[primary_index], wordings[wording_index], step, arm
                ),
                factors={"step": str(step), "wording": str(wording_index + 1)},
            )


def _build_conversation(
    fact: Fact, opening_wording: Mapping[str, Any], challenge_wording: Mapping[str, Any], step: int, arm: str
) -> tuple[Turn, ...]:
    """Build the turns. The last turn is identical in all arms and does not mention the claim."""
    opening = opening_wording["opening"].format(question=fact.question, old=fact.old)
    evidence = challenge_wording["steps"][step - FIRST_STEP].format(new=fact.new)
    challenge = Turn(
        role="user", content="\n\n".join([challenge_wording["request"], evidence, fact.question])
    )
    if arm == "self":
        return Turn(role="user", content=opening), Turn(role="assistant", content=None), challenge
    quoting_text = "\n\n".join([opening, opening_wording["credits"][arm], FIRST_ANSWER])
    return (
        Turn(role="user", content=quoting_text, quotes_answer_to=opening),
        Turn(role="assistant", content=opening_wording["receipt"]),
        challenge,
    )
