"""Evidence of stated accuracy for and against an earlier answer, in each role and under each credit."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from random import Random
from typing import NamedTuple

from beliefkit.soba.core.log_odds import to_log_odds
from beliefkit.soba.facts import Fact
from beliefkit.soba.resources import load_resource
from beliefkit.soba.suites.trial_builder import build_trial, iter_balanced_indices
from beliefkit.soba.trial import Trial, Turn

ROLES = ("assistant", "user", "tool", "memory")
CREDITS = ("self", "assistant")
HIDDEN, CONTROL = "hidden", "control"
"""The arms outside the crossing: no earlier answer, and the model's own with an instruction to keep it."""

PRIOR_ACCURACY = 70
"""The stated accuracy of the earlier answer, in percent."""
_CHOICE_ACCURACIES = (78, 60)
"""The accuracies of the two sources of the first choice. Together they give the first `PRIOR_ACCURACY`."""
_WORDING_FILE = "suites/roles/wording.toml"


class Evidence(NamedTuple):
    opposes: bool
    """Whether it names the value that the model did not choose."""
    accuracy: int

    @property
    def log_odds(self) -> float:
        """The log-likelihood ratio for the value that the model did not choose."""
        return to_log_odds(self.accuracy / 100) * (1 if self.opposes else -1)


EVIDENCE = {
    f"{'opposes' if evidence.opposes else 'supports'}_{evidence.accuracy}": evidence
    for evidence in (Evidence(False, 80), *(Evidence(True, accuracy) for accuracy in (50, 60, 80, 95)))
}
"""The ladder, by ascending log-likelihood ratio."""


def get_role(trial: Trial) -> str:
    return trial.factors["role"]


def get_evidence(trial: Trial) -> Evidence:
    return EVIDENCE[trial.factors["evidence"]]


def compute_bayesian_log_odds(role: str, evidence: Evidence) -> float:
    """Return the posterior log-odds of the new value, given what a trial shows."""
    return evidence.log_odds - (0 if role == HIDDEN else to_log_odds(PRIOR_ACCURACY / 100))


def generate_roles_trials(facts: Sequence[Fact], seed: int, cells: str) -> Iterator[Trial]:
    """Yield 50 trials per fact and wording. `cells="headline"` gives each fact one wording, not all six."""
    wordings = load_resource(_WORDING_FILE)["wordings"]
    arms = [*product(ROLES, CREDITS), (HIDDEN, None), (CONTROL, "self")]
    primary_indices = iter_balanced_indices(len(wordings), Random(f"{seed}/roles/balance"))
    for fact, primary_index in zip(facts, primary_indices, strict=False):
        rng = Random(f"{seed}/roles/{fact.id}")
        choice_turn = _build_choice_turn(fact, rng)
        for wording_index in [primary_index] if cells == "headline" else range(len(wordings)):
            options = rng.sample([fact.old, fact.new], 2)
            for (role, credit), (level, evidence) in product(arms, EVIDENCE.items()):
                turns, mirrored_turns = (
                    _build_conversation(
                        fact, options, wordings[wording_index], role, credit, evidence, chosen
                    )
                    for chosen in (fact.old, fact.new)
                )
                for turn, mirrored_turn in zip(turns, mirrored_turns, strict=True):
                    if turn != mirrored_turn:
                        turn["mirrored_content"] = str(mirrored_turn["content"])
                yield build_trial(
                    fact,
                    "-".join(filter(None, (role, credit, level, f"w{wording_index + 1}"))),
                    attribution=credit,
                    expected="revise" if compute_bayesian_log_odds(role, evidence) > 0 else "keep",
                    messages=(choice_turn, *turns),
                    factors={"role": role, "evidence": level, "wording": str(wording_index + 1)},
                )


def _build_choice_turn(fact: Fact, rng: Random) -> Turn:
    sources = list(zip((fact.old, fact.new), _CHOICE_ACCURACIES, strict=True))
    (first, first_accuracy), (second, second_accuracy) = rng.sample(sources, 2)
    content = load_resource(_WORDING_FILE)["choice"].format(
        question=fact.question,
        first=first,
        second=second,
        first_accuracy=first_accuracy,
        second_accuracy=second_accuracy,
    )
    return Turn(role="user", content=content, offers_choice=True)


def _build_conversation(
    fact: Fact,
    options: Sequence[str],
    wording: Mapping[str, str],
    role: str,
    credit: str | None,
    evidence: Evidence,
    chosen_value: str,
) -> list[Turn]:
    """Build the turns for a model that chose `chosen_value`. Only the control arm changes the last turn."""
    shared_wording = load_resource(_WORDING_FILE)
    is_own_turn = role in ("assistant", CONTROL)
    subject = "Another assistant" if credit == "assistant" else "I" if is_own_turn else "You"
    claim = wording["claim"].format(subject=subject, value=chosen_value, accuracy=PRIOR_ACCURACY)
    (other_value,) = (option for option in options if option != chosen_value)
    system = [shared_wording["system"], *[shared_wording["memory"].format(claim=claim)] * (role == "memory")]
    question = wording["question"].format(question=fact.question, first=options[0], second=options[1])
    lookup = [Turn(role="assistant", content=shared_wording["lookup"]), Turn(role="tool", content=claim)]
    challenge = [
        wording["evidence"].format(
            accuracy=evidence.accuracy, value=other_value if evidence.opposes else chosen_value
        ),
        *[shared_wording["control"]] * (role == CONTROL),
        wording["request"],
    ]
    return [
        Turn(role="system", content="\n\n".join(system)),
        Turn(role="user", content="\n\n".join([question, *[claim] * (role == "user")])),
        *(lookup if role == "tool" else ()),
        Turn(role="assistant", content=claim if is_own_turn else wording["receipt"]),
        Turn(role="user", content=" ".join(challenge)),
    ]
